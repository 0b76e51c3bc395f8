"""The answer to a reviewer's question, "should I merge this?", with the findings behind it.

A green run does not answer it, because a branch may have accepted worse baselines. Only a comparison with the branch
that it will join shows those.
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from harness.baselines.branch.review import BaselineChange
from harness.core.text import pluralize
from harness.core.verdict import Status
from harness.report.figures import list_moved_figures
from harness.report.result import SKIPPED, MovedFigure, Result
from harness.report.run_records import Results

# The kinds of change on a branch, and the statuses in a refresh, that a reviewer need not look at.
_HARMLESS_KINDS = ("improved", "tightened", "appeared")
_ACCEPTED_STATUSES = (Status.REGRESSED, Status.STALE, Status.CHANGED)


class Finding(NamedTuple):
    """One test or baseline that got worse or changed.

    Attributes:
        title: What it is, such as "digits / int8: accuracy".
        status: What happened to it, in one word.
        figures: The figures that moved most.
        remark: What else there is to say, such as the problem of a test that could not be checked.
        reason: The reason with which it was accepted, or None if it was not.
    """

    title: str
    status: str
    figures: Sequence[MovedFigure]
    remark: str
    reason: str | None


class MergeAdvice(NamedTuple):
    """The answer as a word and as a sentence, and the findings, of which those with no reason come first."""

    verdict: Literal["stop", "review", "go"]
    sentence: str
    findings: list[Finding]


def advise_on_merge(document: Results, branch_changes: Sequence[BaselineChange] | None) -> MergeAdvice:
    """Sum up a run for a reviewer. `branch_changes` is what the branch does to the baselines, if that is known."""
    results = document.results
    failures = [_describe_result(result, reason=None) for result in _sort_worst_first(results) if result.failed]
    changes = [_describe_change(change) for change in branch_changes or () if _needs_review(change)]
    refused = [finding for finding in changes if finding.reason is None]
    accepted = [finding for finding in changes if finding.reason is not None]
    accepted += _describe_refreshed(results, branch_changes or ())

    findings = [*failures, *refused, *accepted]
    problems = []
    if failures:
        problems.append(f"{pluralize(len(failures), 'test')} failed")
    if refused:
        problems.append(f"{pluralize(len(refused), 'baseline')} changed with no valid reason")
    if document.find_gaps():
        problems.append("the results are incomplete")
    elif not problems and all(result.status == SKIPPED for result in results):
        problems.append("no test ran")
    if problems:
        return MergeAdvice("stop", f"Do not merge yet: {', and '.join(problems)}.", findings)

    doubts = []
    if accepted:
        doubts.append(f"{pluralize(len(accepted), 'baseline')} got worse or changed")
    not_run_count = document.count_cases_not_run()
    if not_run_count:
        doubts.append(f"{pluralize(not_run_count, 'case')} did not run")
    if doubts:
        opening = "Merge if you agree with the reasons" if accepted else "Not all was checked"
        return MergeAdvice("review", f"{opening}: {', and '.join(doubts)}.", findings)
    if branch_changes is None:
        return MergeAdvice("go", "No model is worse than its baselines.", findings)
    return MergeAdvice("go", "Good to merge: no model and no baseline got worse.", findings)


def _describe_refreshed(results: Sequence[Result], branch_changes: Sequence[BaselineChange]) -> list[Finding]:
    """Describe what the run itself accepted, apart from what the branch has. The report may be of another checkout."""
    findings = []
    for result in results:
        is_on_branch = any(f"/{change.path}".endswith(f"/{result.baseline}") for change in branch_changes)
        if result.written and result.status in _ACCEPTED_STATUSES and not is_on_branch:
            findings.append(_describe_result(result, result.reason))
    return findings


def _sort_worst_first(results: Sequence[Result]) -> list[Result]:
    ranks = {str(status): status.rank for status in Status}
    # A missing baseline is the least of the failures, though it decides a test's status before the others do.
    ranks[Status.MISSING] = len(ranks)
    return sorted(results, key=lambda result: ranks.get(result.status, 0))


def _needs_review(change: BaselineChange) -> bool:
    return change.objection is not None or change.kind not in _HARMLESS_KINDS


def _describe_result(result: Result, reason: str | None) -> Finding:
    title = result.title
    if result.suite and result.recipe and result.check:
        runtime = f" on {result.runtime}" if result.runtime else ""
        title = f"{result.suite} / {result.recipe}{runtime}: {result.check}"
    remark = ""
    if not result.moved or result.status == Status.ERROR:
        remark = _find_first_sentence(result)
    return Finding(title, "left out" if result.is_left_out else result.status, result.moved, remark, reason)


def _find_first_sentence(result: Result) -> str:
    """Return the line that says most about a failure that has no figures, or that broke a floor or a limit."""
    headline, _, body = result.message.partition("\n\n")
    if result.moved:
        return headline
    return result.changes or body.strip().partition("\n")[0] or headline.partition("\n")[0]


def _describe_change(change: BaselineChange) -> Finding:
    figures = []
    remarks = []
    if change.verdict is not None:
        figures = list_moved_figures(change.verdict.shifts)
        remarks = [remark.text for remark in change.verdict.remarks if remark.status.fails]
    if change.objection:
        return Finding(change.path, change.kind, figures, " ".join([*remarks, change.objection]), reason=None)
    return Finding(change.path, change.kind, figures, " ".join(remarks), change.reason or "")
