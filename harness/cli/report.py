"""`harness report` writes reports from the results files of earlier runs. It runs no test.

Several results files are merged, so one call can judge a run that was split into shards. The exit status is that of
the whole run. A *gap* is a reason why the files do not cover every test, such as a missing shard or an interrupted
run, and results with a gap are never a pass.
"""

import argparse
import json
import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from harness.baselines.branch.git import Repository
from harness.baselines.history.reading import is_of_folder, read_histories
from harness.cli.diff import review_branch
from harness.cli.flags import CommandParser
from harness.cli.status import PASS, REGRESSION, UNUSABLE
from harness.core.errors import HarnessError
from harness.core.files import write_text_atomically
from harness.core.text import display_path, escape_unprintable
from harness.report import results_file
from harness.report.formats import exports
from harness.report.formats.markdown import append_markdown, format_markdown
from harness.report.formats.page import GitFacts, format_html
from harness.report.overview import format_headline
from harness.report.result import SKIPPED
from harness.report.run_records import Results
from harness.report.summary import format_overview, format_remote_refresh


class _ReportFormat(NamedTuple):
    """A kind of report: how `--help` describes it, and the function that writes its text."""

    description: str
    format_text: Callable[[Results], str]


# Each key is also the flag that names the report's file.
_REPORT_FORMATS = {
    "html": _ReportFormat("one page with plots", format_html),
    "markdown": _ReportFormat("a comment for a pull request", format_markdown),
    "csv": _ReportFormat("a row for each figure", exports.format_csv),
    "junit": _ReportFormat("JUnit XML, with the figures as properties", exports.format_junit),
}


def add_arguments(parser: CommandParser) -> None:
    """Declare the arguments of `harness report`."""
    parser.add_positional(
        "results",
        nargs="*",
        type=Path,
        metavar="RESULTS",
        help="results files, or folders that hold them, such as one for each shard (default: the last run)",
    )
    for name, report_format in _REPORT_FORMATS.items():
        parser.add_flag(name, type=Path, metavar="FILE", help=f"write {report_format.description}")
    parser.add_flag("base", metavar="REF", help="with --html: show what this branch does to that one's baselines")


def run(args: argparse.Namespace) -> int:
    """Write the reports that are asked for, print an overview, and return the exit status of the merged results."""
    report_paths = _validate_report_paths(args)
    merged = results_file.read(args.results)
    for name, path in report_paths.items():
        if name == "html":
            text = format_html(merged, _read_git_facts(merged, args.base))
        else:
            text = _REPORT_FORMATS[name].format_text(merged)
        write_text_atomically(path, text, "report")
        print(escape_unprintable(f"Wrote {display_path(path)}."), file=sys.stderr)
    # GitHub Actions shows the Markdown in this file on the page of the job.
    step_summary = os.environ.get("GITHUB_STEP_SUMMARY")
    if step_summary:
        append_markdown(Path(step_summary), merged, expects_all_shards=True)

    gaps = merged.find_gaps()
    status = _choose_exit_status(merged, gaps)
    if args.json:
        print(json.dumps({"exit_status": status, "gaps": gaps, **results_file.results_to_dict(merged)}))
    else:
        print("\n".join([_format_summary(merged, gaps), *_suggest_refresh(merged, gaps, args.results)]))
    return status


def _validate_report_paths(args: argparse.Namespace) -> dict[str, Path]:
    """Return the file to write for each format that is asked for."""
    report_paths = {}
    for name in _REPORT_FORMATS:
        path = getattr(args, name)
        if path is None:
            continue
        # In `harness report --html results.json`, the user meant that file to be read.
        if path.suffix.lower() == ".json":
            raise HarnessError(
                f"--{name} {display_path(path)} would overwrite a JSON file.", f"Name the report after --{name}."
            )
        report_paths[name] = path
    if args.base is not None and "html" not in report_paths:
        raise HarnessError("--base is for the HTML report.", "Add --html FILE, or run `harness diff --base`.")
    return report_paths


def _read_git_facts(merged: Results, base: str | None) -> GitFacts:
    """Return the changes of the branch if a base is given, and the history of the run's baselines if git has one."""
    branch_changes = review_branch(base)[0] if base is not None else None
    baselines = {result.baseline for result in merged.results}
    try:
        repository = Repository(Path.cwd())
        here = repository.make_path_from_top(Path.cwd())
        histories = read_histories(
            repository, lambda path: _drop_project(path) in baselines and is_of_folder(path, here)
        )
    except HarnessError:  # A report needs no repository.
        return GitFacts(branch_changes)
    failed_baselines = {result.baseline for result in merged.results if result.failed}
    histories.sort(key=lambda history: _drop_project(history.path) not in failed_baselines)
    return GitFacts(branch_changes, histories, repository.is_shallow())


def _drop_project(path: str) -> str:
    """Turn the path of a baseline from the top of the repository into one from its project, as a result has it."""
    _, _, path_in_folder = f"/{path}".rpartition("/baselines/")
    return f"baselines/{path_in_folder}"


def _choose_exit_status(merged: Results, gaps: Sequence[str]) -> int:
    """Return `REGRESSION` if a test failed, or else `UNUSABLE` if there is a gap or no test ran, or else `PASS`."""
    if any(result.failed for result in merged.results):
        return REGRESSION
    if gaps:
        return UNUSABLE
    # Files that hold only FP8 sweeps have no run of the gate, and so they need no test.
    if merged.runs and all(result.status == SKIPPED for result in merged.results):
        return UNUSABLE
    return PASS


def _suggest_refresh(merged: Results, gaps: Sequence[str], paths: Sequence[Path]) -> list[str]:
    """Return the lines that say how to record the failures, if the results are complete and in one place."""
    if gaps or len(paths) != 1:
        return []
    return format_remote_refresh(merged.results, display_path(paths[0]))


def _format_summary(merged: Results, gaps: list[str]) -> str:
    """Write the overview table, a line for each failure, rerun, FP8 sweep and gap, and the headline."""
    lines = []
    for result in merged.results:
        if result.is_left_out:
            lines.append(f"LEFT OUT {result.title}: {result.message}")
        elif result.failed:
            lines.append(f"FAILED {result.title}: {result.changes or result.status}")
        elif result.passed_on_rerun:
            lines.append(f"RERUN {result.title}: {' '.join(result.notes)}")
    for sweep in merged.sweeps:
        lines.append(f"FP8 sweep of {sweep.name}: {sweep.recipe}")
    if merged.runs:
        lines.extend(gaps)
        lines.append(f"{format_headline(merged.results, gaps)}.")
    escaped_lines = [escape_unprintable(line) for line in lines]
    return "\n".join([*format_overview(merged.results), *escaped_lines])
