"""The message of a failed test: what moved, by how much, where, what else changed, and what to do next.

A message is a headline and some indented paragraphs. This module chooses the headline and puts the paragraphs in order.
Each paragraph is a list of lines, and an empty list is left out. In order, they are:

1. The table of figures beside their baselines, and the verdict's remarks, which are findings in the form of sentences.
2. The layers and activations in which a number of bytes grew, the classes or samples in which a task metric lost, and
   the check's own explanations of its metrics.
3. The figures that are reported but not judged.
4. What else differs from the baseline, such as the version of a library.
5. The commands to run next.
"""

from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

from harness.core.observation import INTERFACE, Observation
from harness.core.text import display_path, escape_unprintable
from harness.core.verdict import Status
from harness.engine.judging import Outcome
from harness.report.failure.context import FailedTest
from harness.report.failure.growth import format_growth, format_largest
from harness.report.failure.interface import list_changed_parts
from harness.report.failure.items import SAMPLES_LEFT_OUT, format_losses
from harness.report.failure.next_steps import format_diagnosis_commands, format_remedy, has_remark
from harness.report.failure.provenance import format_provenance_changes, format_random_node_warning
from harness.report.failure.shifts import format_shift_table
from harness.report.failure.suggestions import PRUNE_COMMAND
from harness.report.figures import format_value
from harness.report.table import align_columns

_Paragraph = list[str]

_HEADLINES = {
    Status.ERROR: "{check} could not be checked",
    Status.MISSING: "no baseline yet for {check}",
    Status.REGRESSED: "{check} regressed",
    Status.STALE: "the baseline for {check} is stale",
    Status.CHANGED: "{check} changed",
}


def format_failure(test: FailedTest, outcome: Outcome) -> str:
    """Write the message of a test that failed. The outcome holds its figures, baseline and verdict, or an error."""
    headline = f"{test.subject}: {_describe_failure(test.check, outcome)}"
    diagnosis_commands = format_diagnosis_commands(test, outcome)
    if outcome.error:
        problem = outcome.error.problem.splitlines()
        remedy = outcome.error.remedy.splitlines()
        return _join_message(headline, [problem, remedy + diagnosis_commands])

    shift_table = format_shift_table(outcome.verdict, test.verbose)
    remarks = [remark.text for remark in outcome.verdict.remarks]
    paragraphs = [shift_table, remarks]
    if has_remark(outcome, "data"):
        # The reader must know that the data differ before comparing the figures.
        paragraphs = [remarks, shift_table]
    paragraphs += _format_byte_breakdowns(outcome, test.verbose)
    paragraphs += _list_losses(outcome, test)
    paragraphs += _list_explanations(outcome, test.quotes_samples)
    paragraphs += _format_other_changes(test, outcome, has_shift_table=bool(shift_table))
    paragraphs.append(format_remedy(test, outcome) + diagnosis_commands)
    return _join_message(headline, paragraphs)


def format_orphan_failure(suite: str, files: Sequence[Path], can_prune: bool) -> str:
    """Write the message for orphans, which are the baseline files that no case of their suite owns."""
    problems = []
    for file in files:
        path = escape_unprintable(display_path(file))
        problems.append(f"{path} belongs to a check, recipe or runtime that the suite does not declare.")
    removal = PRUNE_COMMAND if can_prune else "delete the file."
    remedy = ["If it went by mistake, declare it again.", f"If this is intended: {removal}"]
    return _join_message(f"{suite}: a baseline has no test", [problems, remedy])


def _describe_failure(check: str, outcome: Outcome) -> str:
    """Say in a few words what went wrong, as in "accuracy regressed"."""
    verdict = outcome.verdict
    if verdict.status is Status.MISSING and outcome.stored:
        return f"no baseline yet for a new figure of {check}"
    failed_tables = {shift.table for shift in verdict.shifts if shift.status.fails}
    if verdict.status is Status.CHANGED and failed_tables == {INTERFACE}:
        titles = [part.title for part in list_changed_parts(verdict.shifts)]
        return f"the {' and the '.join(titles)} changed"
    if has_remark(outcome, "limit"):
        return f"{check} is past its limit"
    if has_remark(outcome, "floor"):
        return f"{check} is past its floor"
    return _HEADLINES[verdict.status].format(check=check)


def _join_message(headline: str, paragraphs: Sequence[_Paragraph]) -> str:
    """Join the headline and the indented paragraphs with empty lines, and escape any control characters."""
    blocks = [escape_unprintable(headline)]
    for paragraph in paragraphs:
        if paragraph:
            blocks.append("\n".join(_indent(line) for line in paragraph))
    return "\n\n".join(blocks)


def _indent(line: str) -> str:
    return ("  " + escape_unprintable(line)).rstrip()


def _format_byte_breakdowns(outcome: Outcome, verbose: bool) -> list[_Paragraph]:
    """Show where the bytes are, for each metric that counts bytes and has regressed or is over its limit."""
    if outcome.observed is None:
        return []
    regressed_metrics = []
    for shift in outcome.verdict.shifts:
        if shift.status is Status.REGRESSED and not shift.row:
            regressed_metrics.append(shift.figure)

    paragraphs = {}
    if outcome.stored:
        for metric in regressed_metrics:
            paragraphs[metric] = format_growth(metric, outcome.observed, outcome.stored.figures, verbose)
    for remark in outcome.verdict.remarks:
        if remark.kind == "limit" and not paragraphs.get(remark.figure):
            paragraphs[remark.figure] = format_largest(remark.figure, outcome.observed, verbose)
    return list(paragraphs.values())


def _list_losses(outcome: Outcome, test: FailedTest) -> list[_Paragraph]:
    """Show the classes or samples that lost most, for each task metric that has regressed or is past its floor."""
    if outcome.observed is None:
        return []
    paragraphs = {}
    for remark in outcome.verdict.remarks:
        if remark.kind == "floor":
            paragraphs[remark.figure] = format_losses(remark.figure, outcome.observed, None, test)
    for shift in outcome.verdict.shifts:
        if outcome.stored and shift.status is Status.REGRESSED and not shift.row:
            paragraphs[shift.figure] = format_losses(shift.figure, outcome.observed, outcome.stored.figures, test)
    return list(paragraphs.values())


def _list_explanations(outcome: Outcome, quotes_samples: bool) -> list[_Paragraph]:
    """Return what the check has to say about each metric that has regressed or is over its limit, without repeats."""
    if outcome.observed is None:
        return []
    failed_metrics = [shift.figure for shift in outcome.verdict.shifts if shift.status is Status.REGRESSED]
    failed_metrics += [remark.figure for remark in outcome.verdict.remarks if remark.kind == "limit"]
    paragraphs = []
    for metric in failed_metrics:
        paragraph = list(outcome.observed.explanations.get(metric, ()))
        if not quotes_samples:
            paragraph = _leave_out_quotes(paragraph)
        if paragraph not in paragraphs:
            paragraphs.append(paragraph)
    return paragraphs


def _leave_out_quotes(explanation: _Paragraph) -> _Paragraph:
    """Put one remark in place of the indented lines of an explanation, which are those that may quote samples."""
    lines = []
    for is_indented, group in groupby(explanation, key=lambda line: line.startswith(" ")):
        if is_indented:
            lines.append(f"  {SAMPLES_LEFT_OUT}")
        else:
            lines += group
    return lines


def _format_other_changes(test: FailedTest, outcome: Outcome, has_shift_table: bool) -> list[_Paragraph]:
    """Show what differs from the baseline besides the judged figures, since it may be the cause."""
    status = outcome.verdict.status
    if outcome.observed is None or outcome.stored is None:
        return []
    if status is Status.MISSING or has_remark(outcome, "not finite"):
        return []

    observed = outcome.observed
    stored = outcome.stored.figures
    paragraphs = []
    if has_shift_table:
        paragraphs.append(_format_reported_figures(observed, stored))
    paragraphs.append(format_provenance_changes(observed.provenance, stored.provenance, status, test.variant))
    if status is not Status.STALE:
        paragraphs.append(format_random_node_warning(observed.provenance))
    return paragraphs


def _format_reported_figures(observed: Observation, stored: Observation) -> _Paragraph:
    """List the figures that are shown but not judged, if any of them moved.

    They are listed only for a check that read evaluation data or has noisy figures.
    """
    has_moved = any(stored.reported.get(name) != value for name, value in observed.reported.items())
    if not has_moved or not (observed.data or observed.intervals):
        return []
    rows = []
    for name, value in observed.reported.items():
        stored_text = format_value(name, stored.reported.get(name))
        observed_text = format_value(name, value)
        rows.append((name, f"{stored_text} → {observed_text}"))
    table = [f"  {line}" for line in align_columns(rows)]
    return ["Reported, not judged:", *table]
