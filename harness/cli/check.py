"""`harness check` runs the gate's tests, which compare each model with its baselines. It never writes a baseline."""

import argparse
import sys

from harness.cli.flags import CommandParser
from harness.cli.gate import print_json_results, run_gate
from harness.cli.session import RunObserver
from harness.cli.status import PASS, REGRESSION, UNUSABLE

_COLLECT_ONLY_FLAGS = {"--collect-only", "--collectonly", "--co"}


def add_arguments(parser: CommandParser) -> None:
    """Declare nothing, since every argument but `--json` goes to pytest."""


def run(args: argparse.Namespace) -> int:
    """Run the gate, and return the exit status.

    If tests failed only because an input could not be used, such as a missing model, nothing is known to have
    regressed. The status is then `UNUSABLE` instead of `REGRESSION`.
    """
    status, observer = run_gate(["--harness-check"], args)
    if status == REGRESSION and _is_every_failure_a_bad_input(observer):
        status = UNUSABLE
    asked_only_to_collect = not _COLLECT_ONLY_FLAGS.isdisjoint(args.pytest_arguments)
    if status == PASS and not observer.could_run_tests and not asked_only_to_collect:
        print("harness: pytest ran no test. Look for a flag such as --collect-only in addopts.", file=sys.stderr)
        status = UNUSABLE
    if args.json:
        print_json_results(status, observer.results)
    return status


def _is_every_failure_a_bad_input(observer: RunObserver) -> bool:
    failures = [result for result in observer.results if result.failed]
    return bool(failures) and all(result.bad_input and not result.xfailed for result in failures)
