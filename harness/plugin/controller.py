"""The part of the plugin that gathers the results of a run, writes refreshed baselines and sums them up.

It is active only in the controller, which is the process that started the run. The tests may run there too, or in
pytest-xdist's workers. Either way a test only measures and judges. It sends its results as JSON in the attribute
`harness_results` of its report, together with the text of any baseline that is to be written.
"""

import os
from pathlib import Path

import pytest

from harness.core.text import display_path
from harness.core.verdict import Status
from harness.gate.writing import write_baseline
from harness.plugin.attempts import Attempt, format_rerun_note, is_from_dead_worker, will_be_rerun
from harness.plugin.options import PluginOptions
from harness.report import results_file, summary
from harness.report.result import SKIPPED, Result


class Controller:
    """A pytest plugin that gathers the results of the gate's tests, and writes their baselines in a refresh.

    Args:
        root: pytest's root directory.
        options: The flags of this run.
        results: The list to which it adds each result. Others read the same list.

    Attributes:
        results_by_node_id: The last result of each test, by the id in pytest's reports.
    """

    def __init__(self, root: Path, options: PluginOptions, results: list[Result]) -> None:
        self.results_by_node_id: dict[str, Result] = {}
        self._root = root
        self._options = options
        self._results = results
        self._collection_failed = False
        self._gate_took_part = False
        # The tests that are running, by their id and their worker. With `--dist each`, every worker runs every test.
        self._attempts: dict[tuple[str, object], Attempt] = {}
        # By id: what to say of a test that has failed, if it passes on a rerun.
        self._rerun_notes: dict[str, str] = {}

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        """Record an error in collection as a failed result. After it, no baseline is written."""
        if report.failed:
            self._collection_failed = True
            self._results.append(Result(report.nodeid, Status.ERROR, failed=True, message=report.longreprtext))

    # This goes first because it may turn the report into a failure, which the other plugins must see.
    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        """Take in the report of one phase of a test."""
        if hasattr(report, "harness_plan"):  # Only the reports of the gate's tests have this.
            self._gate_took_part = True
        running_test = (report.nodeid, getattr(report, "node", None))
        if will_be_rerun(report):
            self._attempts.pop(running_test, None)
            self._rerun_notes.setdefault(report.nodeid, format_rerun_note(report))
            return

        # The test of a dead worker may have been the gate's. One that asks for the fixture late shows it only then.
        belongs_to_gate = hasattr(report, "harness_plan") or is_from_dead_worker(report)
        if not belongs_to_gate and running_test not in self._attempts:
            return
        self._attempts.setdefault(running_test, Attempt()).add(report)
        if report.when == "teardown" or is_from_dead_worker(report):
            self._finish_test(self._attempts.pop(running_test), report)

    def _finish_test(self, attempt: Attempt, report: pytest.TestReport) -> None:
        """Keep a test's results. Write their new baselines, if both the collection and the test itself went well."""
        for result in attempt.make_results():
            result.node_id = getattr(report, "harness_node_id", report.nodeid)
            result.marks = getattr(report, "harness_marks", [])
            if attempt.may_write_baselines and not self._collection_failed:
                self._write_baseline(result, report)
            else:
                _forbid_recording(result)
            if report.nodeid in self._rerun_notes and not result.failed and result.status != SKIPPED:
                result.passed_on_rerun = True
                result.notes.append(self._rerun_notes[report.nodeid])
            self._results.append(result)
            self.results_by_node_id[report.nodeid] = result

    def _write_baseline(self, result: Result, report: pytest.TestReport) -> None:
        """Write the baseline that a result carries, if any, and fail the test if that cannot be done."""
        if result.text is None or not self._options.refresh:
            return
        write_baseline(self._root, result)
        if result.failed:
            report.outcome = "failed"
            report.longrepr = result.message

    def format_summary(self) -> list[str]:
        """Return the lines that sum up the results, or none if no test of the gate was started."""
        if not self._gate_took_part:
            return []
        if self._options.refresh:
            return summary.format_refresh_summary(self._results)
        lines = summary.format_gate_summary(self._results, self._options.variant)
        if self._options.results_path or _is_in_ci():
            lines += summary.format_remote_refresh(self._results, self._name_results())
        return lines

    def _name_results(self) -> str:
        """Return the path that `refresh --from` is to be given: the results file, or the folder of all shards."""
        path = self._options.results_path or results_file.get_default_path(self._root, self._options.shard)
        return display_path(path.parent if self._options.shard else path)


def _forbid_recording(result: Result) -> None:
    result.measurement = None
    if result.text:
        # The result counted as a pass only because its baseline was going to be written.
        result.failed = True


def _is_in_ci() -> bool:
    """Return whether this is a job of a CI service, by the variables that pytest goes by."""
    return bool(os.environ.get("CI") or os.environ.get("BUILD_NUMBER"))
