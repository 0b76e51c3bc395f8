"""Starts pytest in this process for the commands that run or collect tests, and keeps what they need of the run."""

import io
import os
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from pathlib import Path

import pytest

from harness.cli.status import PASS, REGRESSION, UNUSABLE
from harness.core.errors import HarnessError
from harness.core.text import display_path
from harness.plugin.options import PATH_FLAGS
from harness.plugin.ownership import find_misnamed_suite_file
from harness.plugin.run_state import RUN_STATE
from harness.report import results_file
from harness.report.result import Result

NO_TESTS_PROBLEM = "pytest found no test of a suite, and none that uses model_gate or model_baseline."
NO_TESTS_REMEDY = "Write a suite with `harness init`, or check the paths and -k that you gave."

_LOAD_OUR_PLUGIN = ("-p", "harness.plugin")
_RESULTS_FLAG = re.compile(r"--harness[-_]results=")
_STDOUT_DESCRIPTOR = 1
_STDERR_DESCRIPTOR = 2


class RunObserver:
    """A pytest plugin that keeps what a command needs to know after the run.

    Attributes:
        items: The tests that were collected and selected.
        results: Our plugin's result for each of the gate's tests.
        root: pytest's root directory.
        started: Whether the session began. It does not after a wrong flag, or an error in a conftest.py.
        could_run_tests: Whether pytest set out to run tests. It does not with `--collect-only` or `--markers`.
        collection_failed: Whether some file could not be collected.
        search_path: `sys.path` as it was after collection, with the folders that pytest added.
        no_tests_remedy: What the user should do if the run found no test.
    """

    def __init__(self) -> None:
        self.items: list[pytest.Item] = []
        self.results: list[Result] = []
        self.root = Path.cwd()
        self.started = False
        self.could_run_tests = False
        self.collection_failed = False
        self.search_path = sys.path
        self.no_tests_remedy = NO_TESTS_REMEDY

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        """Note that the session began, and where."""
        self.root = session.config.rootpath
        self.started = True

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        """Note that a file could not be collected."""
        if report.failed:
            self.collection_failed = True

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        """Keep the tests, and the search path with which their files were imported."""
        self.items = session.items
        self.search_path = list(sys.path)
        if not session.items and not session.config.stash[RUN_STATE].suites:
            self.no_tests_remedy = _choose_no_tests_remedy(session.config)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> None:
        """Note whether pytest is about to run the tests."""
        self.could_run_tests = not session.config.option.collectonly

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        """Keep the results that our plugin gathered."""
        self.results = session.config.stash[RUN_STATE].results


def run_pytest(arguments: Sequence[str]) -> tuple[int, RunObserver]:
    """Run pytest with our plugin, and return our exit status and the observer of the run."""
    observer = RunObserver()
    arguments = _join_path_flags(arguments)
    exit_code = pytest.main([*_LOAD_OUR_PLUGIN, *arguments], plugins=[observer])
    if not observer.started and exit_code != pytest.ExitCode.OK:
        _withdraw_earlier_results(arguments)
    if exit_code == pytest.ExitCode.NO_TESTS_COLLECTED and not observer.results:
        print(f"harness: {NO_TESTS_PROBLEM}\n{observer.no_tests_remedy}", file=sys.stderr)
    return _choose_exit_status(exit_code, observer), observer


def _choose_no_tests_remedy(config: pytest.Config) -> str:
    """Return the advice for a run that found no suite, which names a suite's file if its name is the cause."""
    path = find_misnamed_suite_file(config)
    if path is None:
        return NO_TESTS_REMEDY
    patterns = " or ".join(config.getini("python_files"))
    return (
        f"{display_path(path)} seems to declare a suite, but pytest collects only files named {patterns}. "
        "Rename the file, or give its path as an argument."
    )


def _withdraw_earlier_results(arguments: Sequence[str]) -> None:
    """Mark the results files of an earlier run as unfinished, so that they cannot pass for those of this run.

    This is for a run that ended before our plugin could write a results file, as after an error in a conftest.py.
    """
    named_files = []
    for argument in arguments:
        if _RESULTS_FLAG.match(argument):
            _, _, path = argument.partition("=")
            named_files.append(Path(path))
    if named_files:
        results_file.mark_all_unfinished(named_files)
    else:
        results_file.mark_all_unfinished(results_file.find_last_folder().glob("gate*.json"))


def _choose_exit_status(exit_code: int, observer: RunObserver) -> int:
    """Translate pytest's exit code into our exit status."""
    if observer.collection_failed:
        return UNUSABLE
    if exit_code == pytest.ExitCode.OK:
        return PASS
    if exit_code == pytest.ExitCode.TESTS_FAILED:
        return REGRESSION
    return UNUSABLE


def collect_tests(arguments: Sequence[str], *plugins: object) -> RunObserver:
    """Collect the gate's tests without running them or printing pytest's output. It is not an error to find none.

    Args:
        arguments: More arguments for pytest, such as paths and `-k`.
        plugins: More pytest plugins for this collection.

    Raises:
        HarnessError: If the collection fails. The error quotes pytest's output.
    """
    observer = RunObserver()
    all_arguments = [*_LOAD_OUR_PLUGIN, "--harness-check", "--collect-only", "-qq", *_join_path_flags(arguments)]
    with stdout_to_stderr(), redirect_stdout(io.StringIO()) as output:
        exit_code = pytest.main(all_arguments, plugins=[observer, *plugins])
    if observer.collection_failed or exit_code not in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED):
        pytest_output = output.getvalue().strip()
        problem = f"{pytest_output}\npytest could not collect the tests."
        raise HarnessError(problem.strip(), "Fix that first.")
    return observer


def _join_path_flags(arguments: Sequence[str]) -> list[str]:
    """Rewrite `--harness-cache PATH` as `--harness-cache=PATH`, and likewise for our other flags that take a path.

    pytest would take a path that is a word of its own for a test, and that misleads its search for the root directory.
    """
    joined_arguments = []
    remaining = iter(arguments)
    for argument in remaining:
        if argument in PATH_FLAGS:
            path = next(remaining, "")
            joined_arguments.append(f"{argument}={path}")
        else:
            joined_arguments.append(argument)
    return joined_arguments


@contextmanager
def stdout_to_stderr() -> Iterator[None]:
    """Send everything that is written to standard output in this block to standard error.

    The file descriptor is redirected as well as `sys.stdout`, since native libraries and child processes write to it.
    """
    sys.stdout.flush()
    saved_descriptor = os.dup(_STDOUT_DESCRIPTOR)
    os.dup2(_STDERR_DESCRIPTOR, _STDOUT_DESCRIPTOR)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        sys.stdout.flush()
        os.dup2(saved_descriptor, _STDOUT_DESCRIPTOR)
        os.close(saved_descriptor)
