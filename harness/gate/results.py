"""The step from the engine's `Outcome` of a test to its `Result`, which is plain data for people and reports."""

import math
from dataclasses import replace
from pathlib import Path

from harness.baselines import file_format
from harness.baselines.acceptance import get_valid_acceptance
from harness.baselines.noisy_figures import has_noisy_improvement, is_from_another_processor
from harness.core.observation import Observation
from harness.core.text import pluralize
from harness.engine.judging import Outcome
from harness.gate.plot_data import extract_plot_data
from harness.gate.poor_baselines import remind_of_ruined_model, warn_of_poor_model
from harness.report import figures
from harness.report.failure.context import FailedTest
from harness.report.failure.message import format_failure
from harness.report.result import Result


def make_result(test: FailedTest, outcome: Outcome, baseline: Path | None) -> Result:
    """Make the result of a test, with its message if it fails. `baseline` is a path from the project's root."""
    plot_data = extract_plot_data(outcome)
    return Result(
        id=test.id,
        status=outcome.verdict.status,
        failed=outcome.fails,
        baseline=baseline.as_posix() if baseline else None,
        metrics=_encode_metrics(outcome.observed),
        baseline_metrics=dict(outcome.stored.figures.metrics) if outcome.stored else {},
        changes=_summarize_changes(outcome),
        message=format_failure(test, outcome) if outcome.fails else "",
        notes=_list_notes(test, outcome),
        bad_input=outcome.error is not None and bool(outcome.error.bad_input),
        text=outcome.refreshed_text,
        sparsity=plot_data.sparsity,
        histograms=plot_data.histograms,
        steps=plot_data.steps,
        moved=figures.list_moved_figures(outcome.verdict.shifts),
        reason=_find_reason(outcome),
        message_without_samples=format_failure(replace(test, quotes_samples=False), outcome) if outcome.fails else "",
    )


def _find_reason(outcome: Outcome) -> str:
    """Return the accepted reason of the baseline that a refresh is to write, or else of the one that was read."""
    baseline = outcome.stored
    if outcome.refreshed_text is not None:
        baseline = file_format.loads(outcome.refreshed_text.encode())
    accepted = get_valid_acceptance(baseline)
    return accepted.reason if accepted else ""


def _encode_metrics(observed: Observation | None) -> dict[str, float | None]:
    """Return the observed metrics with None in place of NaN and infinity, which JSON cannot hold."""
    if observed is None:
        return {}
    metrics: dict[str, float | None] = dict(observed.metrics)
    for name, value in observed.metrics.items():
        if not math.isfinite(value):
            metrics[name] = None
    return metrics


def _summarize_changes(outcome: Outcome) -> str:
    """Say in one line what differs from the baseline, for the summary of the run."""
    shifts_text = figures.summarize_shifts(outcome.verdict.shifts)
    if shifts_text:
        return shifts_text
    if outcome.stored is None and outcome.observed is not None and outcome.observed.layers:
        return pluralize(len(outcome.observed.layers), "layer")
    return " ".join(remark.text for remark in outcome.verdict.remarks if remark.status.fails)


def _list_notes(test: FailedTest, outcome: Outcome) -> list[str]:
    """Return what the summary of the run has to say about a test, even if it passes."""
    notes = [f"Undecided: {remark.text}" for remark in outcome.verdict.remarks if remark.kind == "undecided"]
    if notes:
        notes.append("That is not a failure. To decide it, run this test alone on an idle machine.")
    if _has_unrecorded_improvement_on_other_processor(outcome):
        notes.append("The baseline is from another processor, so a refresh records this only with --accept REASON.")
        notes.append("Slower processors then need a variant of their own: --harness-variant NAME.")
    if outcome.observed is not None:
        is_first_baseline = outcome.stored is None and outcome.refreshed_text is not None
        if is_first_baseline:
            notes += warn_of_poor_model(outcome.observed, test)
        elif not outcome.fails and outcome.refreshed_text is None:
            notes += remind_of_ruined_model(outcome.observed, test)
        notes += map(str, outcome.observed.notes)
    return notes


def _has_unrecorded_improvement_on_other_processor(outcome: Outcome) -> bool:
    if outcome.observed is None or outcome.stored is None or outcome.refreshed_text:
        return False
    if not has_noisy_improvement(outcome.verdict):
        return False
    return is_from_another_processor(outcome.observed, outcome.stored.figures)
