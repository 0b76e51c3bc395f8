"""`harness audit` plants faults in copies of the project's models, and shows which of them the gate catches.

It collects the tests as `harness list` does, and then audits one model after another. The suite of a test that uses
`model_gate` exists only while that test runs, so it is audited from within the test.
"""

import argparse
import json
import sys
from collections.abc import Callable, Sequence

import pytest

from harness.analysis.audit.auditing import AuditSettings, ModelAudit, audit_model, require_passing
from harness.baselines.store import get_call_suffix
from harness.cli.flags import CommandParser
from harness.cli.session import NO_TESTS_PROBLEM, collect_tests, stdout_to_stderr
from harness.cli.status import PASS, REGRESSION
from harness.cli.terminal import erase_progress, print_notes, show_progress
from harness.core import arguments
from harness.core.errors import HarnessError
from harness.gate.run import RunSettings, open_run
from harness.plugin.collection import CaseItem
from harness.plugin.declaring import DeclarationRunner
from harness.plugin.run_state import RUN_STATE, format_item_argument
from harness.report.commands.audit import audits_to_dict, format_model_audit, format_total, measure_caught_share
from harness.suite import Case, SuiteDeclaration


def add_arguments(parser: CommandParser) -> None:
    """Declare the flags of `harness audit`. All other arguments select the tests."""
    parser.add_flag("min_caught", type=float, metavar="SHARE", help="exit with 1 if less is caught: 0.9 is 90%%")
    parser.add_flag("seed", type=int, default=0, metavar="N", help="choose other layers (default: 0)")
    parser.add_flag("places", type=int, default=1, metavar="N", help="plant each fault in N layers (default: 1)")


def run(args: argparse.Namespace) -> int:
    """Print the audit. Return `REGRESSION` only if `--min-caught` is given, and too few faults are caught."""
    arguments.validate_count("--places", args.places)
    if args.min_caught is not None and not 0 <= args.min_caught <= 1:
        raise HarnessError(f"--min-caught is {args.min_caught:g}.", "Give a share from 0 to 1: 0.9 is 90%.")

    with show_progress() as progress, stdout_to_stderr():
        auditor = _Auditor(AuditSettings(args.seed, args.places), progress)
        auditor.audit_selection(args.pytest_arguments)
    audits = auditor.audits
    if not any(audit.faults for audit in audits):
        raise HarnessError(
            "No fault could be planted, since the selected tests have no model with layers.",
            "Select a suite, or a test that uses model_gate. A test of model_baseline has no model to copy.",
        )

    status = PASS
    if args.min_caught is not None and measure_caught_share(audits) < args.min_caught:
        status = REGRESSION
    if args.json:
        print(json.dumps({"exit_status": status, **audits_to_dict(audits, args.seed)}, indent=2))
        return status
    print("\n\n".join([*map(format_model_audit, audits), format_total(audits, args.seed)]))
    if status == REGRESSION:
        print(f"That is less than the {args.min_caught:.0%} of --min-caught.")
    return status


class _Auditor:
    """The auditor of all models that some arguments of pytest select.

    Attributes:
        audits: The audit of each model so far.
    """

    def __init__(self, settings: AuditSettings, progress: Callable[[str], None]) -> None:
        self.audits: list[ModelAudit] = []
        self._settings = settings
        self._show_progress = progress
        self._error: BaseException | None = None

    def audit_selection(self, pytest_arguments: Sequence[str]) -> None:
        """Collect the tests, and audit their models."""
        gate_tests = DeclarationRunner(self._is_wanted_gate_test, self._audit_gate_call)
        # Without capturing, the audit can show its progress from within a test.
        observer = collect_tests([*pytest_arguments, "--capture=no"], gate_tests)
        if self._error is not None:
            raise self._error
        for node_id, problem in gate_tests.problems.items():
            raise HarnessError(f"{problem}\n{node_id} did not run to its end.", "Fix that, or select other tests.")
        if not observer.items:
            raise HarnessError(NO_TESTS_PROBLEM, observer.no_tests_remedy)

        # pytest has taken back the folders that it added, and a suite's functions may still import from them.
        sys.path[:] = observer.search_path
        items_by_suite: dict[SuiteDeclaration, list[CaseItem]] = {}
        for item in observer.items:
            if isinstance(item, CaseItem) and not _is_skipped(item):
                items_by_suite.setdefault(item.case.suite, []).append(item)
        for suite, items in items_by_suite.items():
            self._audit_cases(suite.name, [item.case for item in items], items[0].config)

    def _is_wanted_gate_test(self, item: pytest.Item) -> bool:
        return "model_gate" in getattr(item, "fixturenames", ()) and not _is_skipped(item)

    def _audit_gate_call(self, item: pytest.Item, suite: SuiteDeclaration) -> None:
        if self._error is not None:
            return
        title = format_item_argument(item) + get_call_suffix(suite.name)
        try:
            self._audit_cases(title, list(suite.iter_cases()), item.config)
        except (Exception, KeyboardInterrupt) as error:  # It is the command's error, and not the test's.
            self._error = error

    def _audit_cases(self, title: str, cases: Sequence[Case], config: pytest.Config) -> None:
        """Audit each model among some cases of one suite."""
        run_state = config.stash[RUN_STATE]
        store = run_state.store
        cases_by_recipe: dict[str, list[Case]] = {}
        for case in cases:
            cases_by_recipe.setdefault(case.recipe_name, []).append(case)
        settings = RunSettings(store, run_state.options.cache_settings, dask_address=run_state.options.dask_address)
        with open_run(settings, self._report_progress) as run:
            require_passing(title, cases, store, run.runner)
            for model_cases in cases_by_recipe.values():
                self.audits.append(audit_model(title, model_cases, store, run.runner, self._settings))
        erase_progress()

    def _report_progress(self, text: str) -> None:
        """Show the line of progress. A log has no such line, so it gets one of its own for each fault."""
        if sys.stderr.isatty():
            self._show_progress(text)
        elif text.startswith("auditing"):
            print_notes([text])


def _is_skipped(item: pytest.Item) -> bool:
    """Return whether a mark skips a test, and say so if it does. A condition that is given as text counts as false."""
    marks = [*item.iter_markers("skip")]
    for mark in item.iter_markers("skipif"):
        conditions = mark.args or [mark.kwargs.get("condition", True)]
        if any(condition and not isinstance(condition, str) for condition in conditions):
            marks.append(mark)
    if marks:
        print_notes([f"{format_item_argument(item)} is marked to be skipped, so it takes no part."])
    return bool(marks)
