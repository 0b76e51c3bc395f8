"""The end of a run: the account of what it left out, the exit status that follows from that, and the summary.

pytest's exit status says only that no test failed. It is green too when the gate's tests were skipped, deselected or
marked as expected to fail. This plugin is active only in the controller.
"""

from collections.abc import Callable
from typing import Any

import pytest

from harness.baselines.store import BaselineStore
from harness.plugin.controller import Controller
from harness.plugin.inventory import Inventory
from harness.plugin.omissions import Omission, find_omissions, format_omission_counts
from harness.plugin.options import PluginOptions
from harness.report import summary
from harness.report.result import SKIPPED, Result

_NO_TEST_RAN = "No test of the gate ran, so nothing was checked."
_GREEN_OR_EMPTY = (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED)


class RunCloser:
    """A pytest plugin that holds a run to what it should have run, and prints the gate's section of the output.

    Args:
        options: The flags of this run.
        store: The project's baselines.
        controller: The plugin that gathers the results.
        results: The list of the run's results. A strict run adds one for each thing that it left out.
        inventory: The run's inventory, which is complete by the time that the session finishes.
        is_empty_shard: A function that returns whether all of the gate's tests are in other shards.
    """

    def __init__(
        self,
        options: PluginOptions,
        store: BaselineStore,
        controller: Controller,
        results: list[Result],
        inventory: Inventory,
        is_empty_shard: Callable[[], bool],
    ) -> None:
        self._options = options
        self._store = store
        self._controller = controller
        self._results = results
        self._inventory = inventory
        self._is_empty_shard = is_empty_shard
        self._omissions: list[Omission] = []
        self._no_test_ran = False

    def account_for_omissions(self, session: pytest.Session) -> None:
        """Find what the run left out, and fail a strict run for it. Call this before the results file is written."""
        # A run of the project's other tests says nothing about the gate.
        if self._options.strict or self._options.gate_only or self._inventory.cases or self._inventory.skipped_files:
            self._omissions = find_omissions(self._inventory, self._controller.results_by_node_id, self._store)
        if self._options.strict:
            for omission in self._omissions:
                self._add_failure(omission.result)
        for place, name in self._inventory.late_suites.items():
            self._warn_of_late_suite(session.config, name, place)

        must_fail = any(result.is_left_out or (result.failed and self._options.strict) for result in self._results)
        if must_fail and session.exitstatus in _GREEN_OR_EMPTY:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def list_not_run(self) -> list[str]:
        """Return the names of what the run left out and has no result for. A strict run has a result for each."""
        if self._options.strict:
            return []
        return [omission.result.id for omission in self._omissions if omission.cause != SKIPPED]

    def _add_failure(self, result: Result) -> None:
        """Fail the result that stands for an omission. That of a skipped test is among the results already."""
        result.failed = True
        if not any(known is result for known in self._results):
            self._results.append(result)

    def _warn_of_late_suite(self, config: pytest.Config, name: str, place: str) -> None:
        message = (
            f"The suite {name!r} at {place} was made too late to be collected, so it never ran. "
            "Declare it at module level in a test file, outside any test function or fixture."
        )
        is_error = self._options.strict
        try:
            config.issue_config_time_warning(pytest.PytestCollectionWarning(message), stacklevel=2)
        except pytest.PytestCollectionWarning:  # The user's filters turn warnings into errors.
            is_error = True
        if is_error:
            self._add_failure(Result(place, SKIPPED, failed=True, message=message))

    # This goes last, since the results file must show a run that came to its normal end.
    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        """Fail a check in which no test of the gate ran."""
        is_check = self._options.gate_only and not self._options.refresh
        if not (is_check or self._options.strict) or session.exitstatus != pytest.ExitCode.OK:
            return
        if all(result.status == SKIPPED for result in self._results) and not self._is_empty_shard():
            self._no_test_ran = True
            session.exitstatus = pytest.ExitCode.NO_TESTS_COLLECTED

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        """Print the gate's own section at the end of pytest's output."""
        lines = self._controller.format_summary()
        if not self._options.strict:
            lines += format_omission_counts(self._omissions)
        problems = summary.format_left_out(self._results, self._options.strict)
        if self._no_test_ran:
            problems.append(_NO_TEST_RAN)
        if not lines and not problems:
            return
        terminalreporter.section("harness refresh" if self._options.refresh else "harness")
        for line in lines:
            terminalreporter.line(line)
        for line in problems:
            terminalreporter.line(line, red=True)
