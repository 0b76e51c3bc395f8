"""The writing of a run's results file, which `harness report` reads, and of the summary of a GitHub Actions job.

A report must never look green when the run was not. So the results of earlier runs are withdrawn before the first test,
the tests that failed without giving a result are recorded too, and the file holds the run's *plan*: the number of the
gate's tests that it was to run.
"""

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import pytest

from harness.baselines.branch.git import find_head_commit
from harness.core.errors import HarnessError
from harness.plugin.options import PluginOptions
from harness.report import results_file
from harness.report.result import Result, RunPlan, sort_by_suite
from harness.report.run_records import Results, RunRecord


class ResultsRecorder:
    """A pytest plugin that writes the results file. It is active only in the process that started the run.

    Args:
        config: pytest's configuration.
        options: The flags of this run.
        results: The list of the run's results, which another plugin fills as the tests end.
        get_plan: A function that returns the run's plan, or None if it is not known. The report of each of the gate's
            tests carries the plan too, because a pytest-xdist worker that dies sends nothing at its end.
        list_not_run: A function that returns the names of what the run left out with no result.
    """

    def __init__(
        self,
        config: pytest.Config,
        options: PluginOptions,
        results: list[Result],
        get_plan: Callable[[], RunPlan | None],
        list_not_run: Callable[[], list[str]],
    ) -> None:
        self._root = config.rootpath
        self._options = options
        self._results = results
        self._get_plan = get_plan
        self._list_not_run = list_not_run
        self._path = options.results_path or results_file.get_default_path(self._root, options.shard)
        # With one of these flags the file is always written. A plain pytest run writes it only if the gate takes part.
        self._file_was_requested = bool(options.gate_only or options.strict or options.shard or options.results_path)
        self._reported_plan: RunPlan | None = None
        self._old_results_are_withdrawn = False
        self._warning: str | None = None

    def pytest_sessionstart(self) -> None:
        """Withdraw the results of earlier runs, if it is already certain that this run will write its own."""
        if self._file_was_requested:
            self._withdraw_old_results()

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        """Note the plan that a report carries."""
        plan_fields = getattr(report, "harness_plan", None)  # Only the reports of the gate's tests have this.
        if plan_fields:
            self._reported_plan = RunPlan(*plan_fields)
            self._withdraw_old_results()

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        """Write the results file and the summary of the GitHub job. An error in doing so is only a warning."""
        if not self._should_write():
            return
        document = self._build_document(session)
        try:
            results_file.write(self._path, document)
            job_summary_path = os.environ.get("GITHUB_STEP_SUMMARY")
            if job_summary_path:
                from harness.report.formats.markdown import append_markdown

                append_markdown(Path(job_summary_path), document)
        except HarnessError as error:
            self._warning = str(error)

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        """Print the warning about a file that could not be written, if there is one."""
        if self._warning:
            terminalreporter.line(f"harness: {self._warning}", yellow=True)

    def _should_write(self) -> bool:
        if self._file_was_requested or self._reported_plan is not None:
            return True
        # An error may have kept the gate's tests from running. An earlier run's file must then not stand for this run.
        return bool(self._results) and self._path.exists()

    def _build_document(self, session: pytest.Session) -> Results:
        results = sort_by_suite(self._results)
        if not self._options.keeps_samples:
            results = [_leave_out_samples(result) for result in results]
        shard = self._options.shard
        run = RunRecord(
            refresh=self._options.refresh,
            shard=shard,
            plan=self._reported_plan or self._get_plan(),
            finished=session.exitstatus in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED),
            reported=len({result.id for result in results}),
            # `harness report` checks that all shards ran the same commit.
            commit=find_head_commit(self._root) if shard else None,
            not_run=self._list_not_run(),
        )
        return Results([run], results)

    def _withdraw_old_results(self) -> None:
        """Remove outdated results files, and mark this run's file as unfinished. Only the first call does anything.

        Otherwise a run that is killed would leave the results of the last run to be reported as its own.
        """
        if self._old_results_are_withdrawn:
            return
        self._old_results_are_withdrawn = True
        if self._options.results_path is None:
            for path in results_file.find_outdated(self._root, self._options.shard):
                with suppress(OSError):
                    path.unlink()
        results_file.mark_unfinished(self._path, self._options.shard)


def _leave_out_samples(result: Result) -> Result:
    """Return a result whose message quotes no sample. Samples may be private, and reports are passed around."""
    return replace(result, message=result.message_without_samples or result.message)
