"""The Markdown report, for a comment on a pull request or the summary of a GitHub job.

It has a headline, the message of each failure, the table of recipes and the FP8 sweeps, cut to fit GitHub's limit on a
comment. Any text from a user or a model is written as code, where Markdown cannot turn it into a link, a mention or
HTML.
"""

import re
from collections.abc import Sequence
from pathlib import Path

from harness.core.errors import HarnessError
from harness.core.text import display_path, escape_unprintable
from harness.report.overview import OverviewRow, format_cells, format_headline, group_into_rows, sort_failed_first
from harness.report.result import Result
from harness.report.run_records import Results

# Lengths in characters. GitHub takes 65,536 in a comment.
_MAX_REPORT_LENGTH = 60_000
_MAX_MESSAGE_LENGTH = 4_000
# Once the report is this long, no more failures are added, which leaves room for the table.
_MAX_LENGTH_FOR_FAILURES = _MAX_REPORT_LENGTH // 2
# The headline counts all tests that passed only on a rerun, and this many are named.
_MAX_RERUN_IDS = 20

_BACKTICK_RUN = re.compile("`+")


def format_markdown(document: Results, expects_all_shards: bool = True) -> str:
    """Write the report. `expects_all_shards` says whether all shards of the run should be in these results."""
    blocks = []
    if document.runs:  # Results that hold only FP8 sweeps have no run.
        gaps = document.find_gaps(expects_all_shards)
        blocks.append(f"## {format_headline(document.results, gaps)}")
        for gap in gaps:
            blocks.append(f"**{gap}**")

    failures = [result for result in document.results if result.failed]
    blocks += _format_failures(failures, room=_MAX_LENGTH_FOR_FAILURES - _count_characters(blocks))

    rerun_ids = [_format_code(result.title) for result in document.results if result.passed_on_rerun]
    if rerun_ids:
        blocks.append(f"Passed only on a rerun: {', '.join(rerun_ids[:_MAX_RERUN_IDS])}")

    rows = sort_failed_first(group_into_rows(document.results))
    if rows:
        blocks += _format_overview(rows, room=_MAX_REPORT_LENGTH - _count_characters(blocks))

    for sweep in document.sweeps:
        blocks.append(f"FP8 sweep of {_format_code(sweep.name)}: {_format_code(sweep.recipe)}")
    return "\n\n".join(blocks) + "\n"


def append_markdown(path: Path, document: Results, expects_all_shards: bool = False) -> None:
    """Append the report to the summary of a GitHub job, which is the file that `GITHUB_STEP_SUMMARY` names.

    A job usually runs only one shard, so here the other shards are expected only if `expects_all_shards` is True.
    """
    try:
        with path.open("a", encoding="utf-8") as file:
            file.write("\n" + format_markdown(document, expects_all_shards))
    except OSError as error:
        raise HarnessError(
            f"The job's summary {display_path(path)} cannot be written: {error.strerror}.", "Check GITHUB_STEP_SUMMARY."
        ) from error


def _count_characters(blocks: Sequence[str]) -> int:
    return sum(len(block) for block in blocks)


def _format_failures(failures: Sequence[Result], room: int) -> list[str]:
    """Return a heading and a message for each failure, until they have taken more than `room` characters."""
    blocks: list[str] = []
    for shown_count, result in enumerate(failures):
        if _count_characters(blocks) > room:
            hidden_count = len(failures) - shown_count
            blocks.append(f"{hidden_count:,} more failures are in the HTML report.")
            break
        blocks.append(f"### {_format_code(result.title)}")
        blocks.append(_format_code_block(result.message))
    return blocks


def _format_overview(rows: Sequence[OverviewRow], room: int) -> list[str]:
    """Return the table of recipes, with as many rows as fit into `room` characters, and a caption for it."""
    header, *body = format_cells(rows)
    body_lines = []
    for cells in body:
        line = _format_table_row([_format_table_cell(cell) for cell in cells])
        room -= len(line) + len("\n")
        if room <= 0:
            break
        body_lines.append(line)
    header_rule = ["---"] * len(header)
    table = "\n".join([_format_table_row(header), _format_table_row(header_rule), *body_lines])

    caption = "A change from the baseline is in brackets."
    hidden_count = len(body) - len(body_lines)
    if hidden_count:
        caption += f" {hidden_count:,} rows did not fit."
    return [table, caption]


def _format_table_row(cells: Sequence[str]) -> str:
    return "| " + " | ".join(cells) + " |"


def _format_table_cell(text: str) -> str:
    # A bar ends the cell even inside code, unless it is escaped.
    return _format_code(text).replace("|", "\\|")


def _format_code(text: str) -> str:
    """Write text as inline code, whatever it holds. Blank text becomes empty."""
    if not text.strip():
        return ""
    delimiter = _make_delimiter(text, min_length=1)
    content = escape_unprintable(text)
    if "`" in text:
        # The spaces keep a backtick at either end apart from the delimiter. Markdown does not show them.
        content = f" {content} "
    return delimiter + content + delimiter


def _format_code_block(text: str) -> str:
    """Write a message as a fenced block. A long one loses its middle, since its end says what to do."""
    if len(text) > _MAX_MESSAGE_LENGTH:
        half = _MAX_MESSAGE_LENGTH // 2
        text = text[:half] + "\n...\n" + text[-half:]
    fence = _make_delimiter(text, min_length=3)
    lines = [escape_unprintable(line) for line in text.splitlines()]
    return "\n".join([f"{fence}text", *lines, fence])


def _make_delimiter(text: str, min_length: int) -> str:
    """Return a run of backticks that is longer than any in the text, so that the text cannot end its own code."""
    longest_run = max((len(run) for run in _BACKTICK_RUN.findall(text)), default=0)
    return "`" * max(min_length, longest_run + 1)
