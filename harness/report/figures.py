"""Helpers that write figures and shifts as text, for failure messages, summaries and `harness diff`.

A figure is a value that a check measured. A shift is the comparison of one figure with its baseline. A shift of one
layer, slice, input or output has a `table`, such as "layers", and the name of a `row` in it. A shift with neither
belongs to the whole model.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from harness.baselines.table_comparison import PRESENCE
from harness.core.observation import PROFILES
from harness.core.quantities import format_figure, format_interval, format_number
from harness.core.text import format_shape
from harness.core.verdict import Shift, Status
from harness.report.result import MovedFigure

# The text of a figure that has no value.
ABSENT = "-"

# How a stored shape marks a free dimension.
_FREE_DIMENSION = -1

# Significant digits. Two numbers get more, up to the maximum, if that is needed to tell them apart.
_VALUE_DIGITS = 4
_CHANGE_DIGITS = 3
_MAX_DIGITS = 13

# The sign that stands before an allowance, by the direction in which the figure improves.
_ALLOWANCE_SIGNS = {"higher": "-", "lower": "+", None: "±"}

_MAX_SUMMARIZED_SHIFTS = 3
_MAX_SHOWN_DIFFERENCE = 100


class ShiftCells(NamedTuple):
    """One shift as the cells of a table's row. A cell that does not apply is empty.

    Attributes:
        metric: The name of the figure, or a word such as "appeared".
        baseline: The stored value.
        observed: The value in this run, with its interval if it is a noisy figure.
        allowed: How far the figure may move, as in "-0.01".
        change: How far it moved, as in "+2 KiB (+12.5%)".
    """

    metric: str
    baseline: str
    observed: str
    allowed: str = ""
    change: str = ""


def format_shift(shift: Shift) -> ShiftCells:
    """Write a shift as the cells of a table's row."""
    if shift.table and shift.figure == PRESENCE:
        # The shift says whether a whole row, such as a layer, exists.
        if shift.observed:
            return ShiftCells("appeared", baseline="absent", observed="present")
        return ShiftCells("vanished", baseline="present", observed="absent")

    if shift.table and shift.figure.endswith("sketch") and shift.allowed is not None:
        # A sketch is a few sums that stand for the outputs. Its shift holds the distance from the stored sketch, as a
        # share of the outputs' RMS.
        return ShiftCells("difference", "0%", _format_difference(shift.observed), _format_percent(shift.allowed))

    if shift.table and shift.figure in PROFILES and shift.allowed is not None:
        return ShiftCells(shift.figure, "0%", _format_difference(shift.observed), _format_percent(shift.allowed))

    baseline, observed = _format_pair(shift, shift.baseline, shift.observed, _VALUE_DIGITS)
    if shift.interval:
        observed += f" ({format_interval(shift.figure, shift.interval)})"
    if shift.allowed is None:
        return ShiftCells(shift.figure, baseline, observed)

    allowed, distance = _format_pair(shift, shift.allowed, abs(shift.observed - shift.baseline), _CHANGE_DIGITS)
    if shift.allowed:
        allowed = _ALLOWANCE_SIGNS[shift.better] + allowed
    return ShiftCells(shift.figure, baseline, observed, allowed, _format_change(shift, distance))


def _format_pair(shift: Shift, first: Any, second: Any, min_digits: int) -> tuple[str, str]:
    """Write two numbers of a shift. Unless the shift passed, use as many digits as it takes to tell them apart."""
    must_differ = shift.status is not Status.PASSED and first != second
    for digits in range(min_digits, _MAX_DIGITS + 1):
        first_text = format_value(shift.figure, first, digits)
        second_text = format_value(shift.figure, second, digits)
        if first_text != second_text or not must_differ:
            break
    return first_text, second_text


def _format_change(shift: Shift, distance: str) -> str:
    """Write how far a figure moved, given the text of the distance without its sign."""
    change = shift.observed - shift.baseline
    if not change:
        return "0"
    sign = "+" if change > 0 else "-"
    # Sizes, magnitudes and noisy figures such as times are easier to judge as a share of the baseline.
    shows_percent = shift.figure.endswith("_bytes") or shift.figure == "magnitude" or bool(shift.interval)
    if shows_percent and shift.baseline:
        percent = _format_percent(abs(change / shift.baseline))
        return f"{sign}{distance} ({sign}{percent})"
    return f"{sign}{distance}"


def _format_difference(share: float) -> str:
    """Write the distance from a sketch in percent, up to a limit. It is huge if the output was all zeros."""
    if share > _MAX_SHOWN_DIFFERENCE:
        return f"over {_MAX_SHOWN_DIFFERENCE:,.0%}"
    return _format_percent(share)


def _format_percent(share: float) -> str:
    return format_number(share * 100, _CHANGE_DIGITS) + "%"


def format_value(figure: str, value: Any, digits: int = _VALUE_DIGITS) -> str:
    """Write a value of the figure with this name. The value is a number, a text, a shape as a list, or None."""
    if value is None:
        return ABSENT
    if isinstance(value, list):
        return format_shape([None if size == _FREE_DIMENSION else size for size in value])
    if isinstance(value, str):
        return value
    return format_figure(figure, value, digits)


def format_db(snr_db: float | None) -> str:
    """Write a signal-to-noise ratio in dB with one decimal and no unit."""
    if snr_db is None:
        return ABSENT
    return f"{snr_db:z.1f}"


class _Severity(NamedTuple):
    """A sort key that puts the worst shift first: by status, and then by how many allowances the figure moved."""

    status_rank: int
    negated_excess: float


def sort_worst_first(shifts: Sequence[Shift]) -> list[Shift]:
    """Sort the shifts of layers or slices, so that the row that is furthest past its tolerance comes first.

    The shifts of one row stay together, and keep their order.
    """
    severity_by_row: dict[str, _Severity] = {}
    for shift in shifts:
        severity = _compute_severity(shift)
        if shift.row not in severity_by_row or severity < severity_by_row[shift.row]:
            severity_by_row[shift.row] = severity
    return sorted(shifts, key=lambda shift: (severity_by_row[shift.row], shift.row))


def _compute_severity(shift: Shift) -> _Severity:
    if not shift.allowed:  # With no allowance, any move is infinitely far past it.
        return _Severity(shift.status.rank, -math.inf)
    excess = abs(shift.observed - shift.baseline) / shift.allowed
    return _Severity(shift.status.rank, -excess)


def summarize_shifts(shifts: Sequence[Shift]) -> str:
    """Say in one line what moved, as in "top1 0.91 → 0.95". The line is empty if every figure simply passed.

    The figures of the whole model come first, and then those of the worst rows. All but the first few are only counted.
    """
    ordered_shifts = _sort_for_summary([shift for shift in shifts if shift.status is not Status.PASSED])
    summary = ", ".join(_summarize_shift(shift) for shift in ordered_shifts[:_MAX_SUMMARIZED_SHIFTS])
    hidden_count = len(ordered_shifts) - _MAX_SUMMARIZED_SHIFTS
    if hidden_count > 0:
        summary += f" and {hidden_count} more"
    return summary


def list_moved_figures(shifts: Sequence[Shift]) -> list[MovedFigure]:
    """Return the first few figures that got worse or changed beyond their tolerances, in the order of a summary."""
    moved_shifts = [shift for shift in shifts if shift.status.fails and shift.status is not Status.MISSING]
    figures = []
    for shift in _sort_for_summary(moved_shifts)[:_MAX_SUMMARIZED_SHIFTS]:
        cells = format_shift(shift)
        figures.append(MovedFigure(shift.row, cells.metric, cells.baseline, cells.observed, cells.change))
    return figures


def _sort_for_summary(shifts: Sequence[Shift]) -> list[Shift]:
    model_shifts = [shift for shift in shifts if not shift.row]
    row_shifts = [shift for shift in shifts if shift.row]
    return model_shifts + sort_worst_first(row_shifts)


def _summarize_shift(shift: Shift) -> str:
    """Write one shift in a few words, as in "conv2 sparsity 0 → 0.9" or "conv3 vanished"."""
    cells = format_shift(shift)
    if shift.figure == PRESENCE:
        values = ""
    elif shift.baseline is None:
        values = cells.observed
    else:
        values = f"{cells.baseline} → {cells.observed}"
    return " ".join(part for part in (shift.row, cells.metric, values) if part)
