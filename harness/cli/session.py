"""Starting pytest from a command."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout

import pytest

from harness.cli.status import PASS, REGRESSION, UNUSABLE
from harness.plugin.run import RUN
from harness.report.result import Result


class Observer:
    """A plugin that keeps what a command needs of the run."""

    def __init__(self) -> None:
        self.items: list[pytest.Item] = []
        self.results: list[Result] = []
        self.failures: list[pytest.TestReport | pytest.CollectReport] = []
        self.collected = True
        self.search_path = sys.path

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self.collected = False
            self.failures.append(report)

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self.items, self.search_path = session.items, list(sys.path)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.failed:
            self.failures.append(report)

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        self.results = session.config.stash[RUN].results


def run_pytest(arguments: Sequence[str]) -> tuple[int, Observer]:
    """Our exit status, and what the run showed."""
    observer = Observer()
    status = pytest.main(["-p", "harness.plugin", *arguments], plugins=[observer])
    if status == pytest.ExitCode.NO_TESTS_COLLECTED:
        print(
            "harness: found no test of a suite or of the model_baseline fixture.\n"
            "Declare a Suite in a file named test_*.py, or check the paths and -k that you gave.",
            file=sys.stderr,
        )
    known: dict[int, int] = {pytest.ExitCode.OK: PASS, pytest.ExitCode.TESTS_FAILED: REGRESSION}
    return known.get(status, UNUSABLE) if observer.collected else UNUSABLE, observer


@contextmanager
def stdout_to_stderr() -> Iterator[None]:
    """By its descriptor too, since native libraries and child processes write there."""
    sys.stdout.flush()
    saved = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        sys.stdout.flush()
        os.dup2(saved, 1)
        os.close(saved)
