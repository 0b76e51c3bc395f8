"""What `harness check` and `harness refresh` share: running the gate's tests, and printing their results as JSON."""

import argparse
import json
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from harness.cli.session import RunObserver, run_pytest, stdout_to_stderr
from harness.report.result import Result, sort_by_suite

# The fields of a test's result that `--json` prints, in this order.
_JSON_KEYS = ("id", "status", "failed", "baseline", "written", "metrics", "baseline_metrics", "message", "notes")


def run_gate(plugin_flags: Sequence[str], args: argparse.Namespace) -> tuple[int, RunObserver]:
    """Run pytest with these flags of our plugin and the user's own arguments.

    With `--json`, pytest's output goes to standard error, which leaves standard output for the JSON document.

    Returns:
        Our exit status, and the observer that holds the run's results.
    """
    pytest_arguments = [*plugin_flags, *args.pytest_arguments]
    if not args.json:
        return run_pytest(pytest_arguments)
    with stdout_to_stderr():
        return run_pytest(pytest_arguments)


def print_json_results(status: int, results: Sequence[Result]) -> None:
    """Print the exit status and the result of every test as one JSON document."""
    entries = [_result_to_dict(result) for result in sort_by_suite(results)]
    print(json.dumps({"exit_status": status, "results": entries}, indent=2))


def _result_to_dict(result: Result) -> dict[str, Any]:
    fields = asdict(result)
    return {key: fields[key] for key in _JSON_KEYS}
