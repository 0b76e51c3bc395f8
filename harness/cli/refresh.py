"""`harness refresh` runs the gate's tests, and records their figures as baselines.

By itself it records only baselines that are missing or improved. To record figures that failed, it needs a reason
(`--accept`), and to record a regression it needs `--allow-worse` as well.

Our pytest plugin does an ordinary refresh, and this command only translates its flags. With `--from` or `--review`, the
command records the results of a check instead, through `harness.gate.replay`.
"""

import argparse
from collections.abc import Sequence
from pathlib import Path

from harness.baselines.refresh import RefreshPolicy
from harness.cli.flags import CommandParser
from harness.cli.gate import print_json_results, run_gate
from harness.cli.result_selection import Selection, select_results
from harness.cli.review import require_terminal, review_results
from harness.cli.status import PASS, REGRESSION, UNUSABLE
from harness.core.errors import HarnessError
from harness.core.text import display_path, escape_unprintable
from harness.core.verdict import Status
from harness.gate import replay
from harness.gate.writing import write_baseline
from harness.plugin.options import describe_wrong_reason
from harness.report import results_file, summary
from harness.report.result import Result

_NOT_RECORDABLE = "That run cannot record it, since it had an error in collection, or the test did not end well."


def add_arguments(parser: CommandParser) -> None:
    """Declare the flags of `harness refresh`. All other arguments go to pytest."""
    parser.add_flag("accept", metavar="REASON", help="record changed and stale baselines too")
    parser.add_flag("allow_worse", action="store_true", help="with --accept: record regressions too")
    parser.add_flag(
        "from",
        type=Path,
        metavar="RESULTS",
        help="record the figures of a results file, or of a folder of shards, and run no model",
    )
    parser.add_flag("review", action="store_true", help="show each change, and ask whether to accept it and why")


def run(args: argparse.Namespace) -> int:
    """Record baselines, and return the exit status, which is not a pass if a test is left failing."""
    results_path = vars(args)["from"]
    if results_path is None and not args.review:
        return _refresh_with_pytest(args)

    policy = _read_policy(args)
    selection = _read_results(results_path, args) if results_path else _check_for_review(args)
    if selection is None:
        return UNUSABLE
    results = replay.fit_results(selection.results, selection.root)
    if args.review:
        results = review_results(results, selection.root)
    else:
        results = [replay.refresh_result(result, selection.root, policy) for result in results]
        for result in results:
            write_baseline(selection.root, result)

    status = REGRESSION if any(result.failed for result in results) else PASS
    if args.json:
        print_json_results(status, results)
    else:
        print(_format_summary(results, results_path))
    return status


def _refresh_with_pytest(args: argparse.Namespace) -> int:
    plugin_flags = ["--harness-refresh"]
    if args.accept is not None:
        plugin_flags.append(f"--harness-accept={args.accept}")
    if args.allow_worse:
        plugin_flags.append("--harness-allow-worse")
    status, observer = run_gate(plugin_flags, args)
    if args.json:
        print_json_results(status, observer.results)
    return status


def _read_policy(args: argparse.Namespace) -> RefreshPolicy:
    """Return what the flags allow, and refuse those that do not go together."""
    if args.review and args.accept is not None:
        raise HarnessError("--review asks for each reason, so it takes no --accept.", "Leave out one of the two.")
    if args.review:
        require_terminal()
    if args.accept is None:
        return RefreshPolicy()
    problem = describe_wrong_reason(args.accept)
    if problem:
        raise HarnessError(*problem)
    return RefreshPolicy(args.accept.strip(), args.allow_worse)


def _read_results(path: Path, args: argparse.Namespace) -> Selection:
    stored = results_file.read([path], for_recording=True)
    replay.require_complete(stored)
    return select_results(stored.results, args.pytest_arguments)


def _check_for_review(args: argparse.Namespace) -> Selection | None:
    """Run the gate with no messages, since the review shows them. Return None if pytest could not run its tests."""
    status, observer = run_gate(["--harness-check", "-q", "--tb=no"], args)
    if status != UNUSABLE:
        return Selection(observer.results, observer.root)
    if args.json:
        print_json_results(status, observer.results)
    return None


def _format_summary(results: Sequence[Result], results_path: Path | None) -> str:
    """Write a line for each test that is left failing, what was recorded, and the command that records the rest."""
    lines = []
    for result in results:
        if result.failed and result.can_be_recorded:
            lines.append(f"FAILED {result.title}: {result.status}. {result.changes}")
        elif result.failed and result.status != Status.ERROR and result.metrics:
            lines.append(f"FAILED {result.title}: {result.status}. {_NOT_RECORDABLE}")
        elif result.failed:
            lines += [f"FAILED {result.title}, which no refresh can record:", *result.message.splitlines(), ""]
    lines = [escape_unprintable(line) for line in lines]
    lines += summary.format_refresh_summary(results)
    command = summary.format_refresh_from_results(results, display_path(results_path)) if results_path else None
    if command:
        lines.append(escape_unprintable(f"If the rest is intended, give the same tests to: {command}"))
    return "\n".join(lines)
