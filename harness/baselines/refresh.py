"""The rules for what a refresh (`harness refresh`) may record in a baseline.

A missing or improved figure is recorded freely. A stale or changed one needs a reason (`--accept REASON`), and a worse
one needs `--allow-worse` too. The reason is stored in the baseline as an `Acceptance`, with a digest of the figures
that it covers, so that `harness diff` can notice a later edit by hand. Nothing here reads or writes a file.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TypeVar

from harness.baselines import noisy_figures
from harness.baselines.acceptance import cover_figures, get_first_digest, get_valid_acceptance
from harness.baselines.figure_comparison import FigureId
from harness.baselines.file_format import digest_figures
from harness.baselines.matching import find_renamed_metrics, match_rows, rename_metrics
from harness.baselines.recalibration import carry_chance_drops
from harness.core.observation import INTERFACE, PROCESSOR, Acceptance, Baseline, Observation, Row
from harness.core.verdict import Status, Verdict

_T = TypeVar("_T")


@dataclass(frozen=True)
class RefreshPolicy:
    """What the user allowed a refresh to record.

    Attributes:
        reason: The text that was given to `--accept`, if any.
        allow_worse: Whether `--allow-worse` was given.
    """

    reason: str | None = None
    allow_worse: bool = False

    def allows(self, status: Status) -> bool:
        """Return whether the figures of a test with this status may be recorded."""
        if status is Status.REGRESSED:
            return bool(self.reason) and self.allow_worse
        if status in (Status.STALE, Status.CHANGED):
            return bool(self.reason)
        return status is not Status.ERROR


def refresh_baseline(
    observed: Observation, stored: Baseline | None, verdict: Verdict, policy: RefreshPolicy
) -> Baseline | None:
    """Return the baseline that a refresh is to write for one test, or None to leave its file as it is.

    Args:
        observed: The figures of this run.
        stored: The test's baseline, if it has one.
        verdict: The result of comparing the two.
        policy: What the user allowed.
    """
    if not policy.allows(verdict.status):
        return None
    figures = _choose_figures(observed, stored, verdict, policy)
    if policy.reason and verdict.status.fails:
        accepted = _make_acceptance(policy.reason, policy.allow_worse, stored, figures, verdict)
        return Baseline(figures, cover_figures(accepted, figures))

    if stored is None:
        return Baseline(figures)
    if digest_figures(figures) == digest_figures(stored.figures):
        return None
    valid_acceptance = get_valid_acceptance(stored)
    if valid_acceptance is None:
        return Baseline(figures, stored.accepted)
    # Figures that only got better, or have a tighter tolerance, keep their reason. So its digest moves along with them.
    chance_drops = carry_chance_drops(stored, figures, spreads={})
    accepted = replace(valid_acceptance, first=get_first_digest(valid_acceptance), chance_drops=chance_drops)
    return Baseline(figures, cover_figures(accepted, figures))


def _make_acceptance(
    reason: str, allow_worse: bool, stored: Baseline | None, figures: Observation, verdict: Verdict
) -> Acceptance:
    """Make the record of a new reason, with what it takes over from the earlier one. It has no digest yet."""
    accepted = Acceptance(reason, digest="", allow_worse=allow_worse)
    # A regression that is accepted is a fresh start.
    if stored is None or verdict.status is Status.REGRESSED:
        return accepted
    accepted = replace(accepted, chance_drops=carry_chance_drops(stored, figures, verdict.spreads))

    # One branch may accept worse figures and then some other change. The second must not undo `--allow-worse`. We note
    # where the flag was really given, so that `harness diff` can refuse one that is older than the branch.
    earlier = get_valid_acceptance(stored)
    if allow_worse or earlier is None or not earlier.allow_worse:
        return accepted
    return replace(accepted, allow_worse=True, inherited=earlier.inherited or get_first_digest(earlier))


def _choose_figures(
    observed: Observation, stored: Baseline | None, verdict: Verdict, policy: RefreshPolicy
) -> Observation:
    """Return the figures to record: all of the observed ones for a fresh start, and otherwise a mix of old and new."""
    if stored is None or verdict.status is Status.REGRESSED or observed.data != stored.figures.data:
        return observed
    renames = find_renamed_metrics(stored.figures, observed)
    return _merge_figures(observed, rename_metrics(stored.figures, renames), verdict, policy)


def _merge_figures(observed: Observation, stored: Observation, verdict: Verdict, policy: RefreshPolicy) -> Observation:
    """Take the observed figures that improved, are new or were accepted, and keep every other stored figure.

    A figure that drifted within its tolerance keeps its stored value, or small drifts would add up over many refreshes.
    """
    moved_shifts = [shift for shift in verdict.shifts if shift.status is not Status.PASSED]
    updated = {FigureId.from_shift(shift) for shift in moved_shifts}
    noisy_improvements = _find_noisy_improvements(observed, verdict)
    if noisy_figures.is_from_another_processor(observed, stored) and not policy.reason:
        # A faster laptop must not set the figure that a slower CI machine has to meet.
        updated -= {FigureId(name) for name in noisy_improvements}
    kept_metrics = {name for name in observed.metrics if FigureId(name) not in updated}

    # `reported` and `provenance` only explain the figures, so they are replaced only if some figure is.
    explanation_source = observed if updated else stored
    provenance = dict(explanation_source.provenance)
    keeps_noisy_metric = not kept_metrics.isdisjoint(observed.intervals)
    if keeps_noisy_metric and PROCESSOR in stored.provenance:
        # The processor stays with the figures that were measured on it.
        provenance[PROCESSOR] = stored.provenance[PROCESSOR]

    return replace(
        observed,
        metrics=_keep_stored({**observed.metrics, **noisy_improvements}, stored.metrics, kept_metrics),
        correct=_keep_stored(observed.correct, stored.correct, kept_metrics),
        conditions=_keep_stored(observed.conditions, stored.conditions, kept_metrics),
        breakdown=_keep_stored(observed.breakdown, stored.breakdown, kept_metrics),
        groups=_keep_stored(observed.groups, stored.groups, kept_metrics),
        itemized=_keep_stored(observed.itemized, stored.itemized, kept_metrics),
        layers=_merge_rows("layers", observed, stored, updated, verdict.status),
        slices=_merge_rows("slices", observed, stored, updated, verdict.status),
        interface=_merge_rows(INTERFACE, observed, stored, updated, verdict.status),
        reported=explanation_source.reported,
        provenance=provenance,
    )


def _find_noisy_improvements(observed: Observation, verdict: Verdict) -> dict[str, float]:
    """Return the value to record for each noisy metric that improved, which is the worse end of its interval."""
    values = {}
    for shift in verdict.shifts:
        if shift.interval and shift.status is Status.IMPROVED:
            values[shift.figure] = noisy_figures.get_worse_end(observed, shift.figure)
    return values


def _keep_stored(observed: Mapping[str, _T], stored: Mapping[str, _T], kept_metrics: set[str]) -> dict[str, _T]:
    """Return the observed entry of each metric, but the stored one for those in `kept_metrics`."""
    kept_entries = {name: value for name, value in stored.items() if name in kept_metrics}
    return {**observed, **kept_entries}


def _merge_rows(
    table: str, observed: Observation, stored: Observation, updated: set[FigureId], status: Status
) -> list[Row]:
    """Return the observed rows of a table, with the stored value put back for each figure that is not to be updated.

    Where a change to this table is being accepted, the rows are recorded as they are now, names included. Even then a
    column that has a better direction keeps its stored value unless it is in `updated`, so that it cannot drift down.
    """
    stored_rows = getattr(stored, table)
    observed_rows = getattr(observed, table)
    matches = match_rows(table, stored_rows, observed_rows)
    accepts_table = status.fails and any(figure.table == table for figure in updated)
    directed_columns = {column for column, tolerance in observed.tolerances.items() if tolerance.better}

    merged_rows: list[Row] = []
    for index, row in enumerate(observed_rows):
        merged_row = dict(row)
        if index in matches:
            stored_row = stored_rows[matches[index]]
            for column, stored_value in stored_row.items():
                is_updated = FigureId(column, table, row["name"]) in updated
                is_accepted = accepts_table and column not in directed_columns
                if not is_updated and not is_accepted:
                    merged_row[column] = stored_value
        merged_rows.append(merged_row)
    return merged_rows
