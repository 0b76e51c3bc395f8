"""The comparison of a single figure with its stored value.

A figure is one measured value: a metric of the whole model, or one column of a row (a layer, a slice of an output, or
an input or output of the model). Up to two tolerances apply to it, the one in the baseline and the one that the suite
declares now. The harsher result counts, so loosening a tolerance cannot by itself make a test pass.

A figure whose name ends in "sketch" is a random projection of many outputs onto a short list of numbers. Two sketches
lie about as far apart as the outputs that they stand for. The profile of a bias is a sketch too.
"""

import math
from typing import Any, NamedTuple

from harness.core.observation import PROFILES, Observation, Row
from harness.core.tolerance import Better, Tolerance
from harness.core.verdict import Shift, Status

# The room for rounding errors, in units in the last place of a float.
_ROUNDING_ULPS = 4


class FigureId(NamedTuple):
    """The place of one figure in an observation. `table` and `row` are empty for a metric of the whole model."""

    figure: str
    table: str = ""
    row: str = ""

    @classmethod
    def from_shift(cls, shift: Shift) -> "FigureId":
        """Return the place of the figure that a shift is about."""
        return cls(shift.figure, shift.table, shift.row)


class MoveJudgement(NamedTuple):
    """What one tolerance makes of the move of one number.

    Attributes:
        status: PASSED, IMPROVED or REGRESSED, or CHANGED if the number moved too far and has no better direction.
        allowed: How far the tolerance lets the number move.
        better: The direction in which the tolerance says that the number improves.
    """

    status: Status
    allowed: float
    better: Better | None


def list_tolerances(figure: str, observed: Observation, stored: Observation) -> list[Tolerance]:
    """Return the tolerances that apply to a metric or column: the stored one, and then the declared one."""
    tolerances = []
    if figure in stored.tolerances:
        tolerances.append(stored.tolerances[figure])
    if figure in observed.tolerances:
        tolerances.append(observed.tolerances[figure])
    return tolerances


def compare_figure(figure: str, value: Any, stored_value: Any, tolerances: list[Tolerance], stored_row: Row) -> Shift:
    """Compare a figure with its stored value, and return the harshest result that any of the tolerances gives.

    A value that is neither a number nor a sketch, such as a dtype or a shape, has no tolerance and is always CHANGED.
    The caller must therefore leave out such a value if it equals the stored one.

    Args:
        figure: The name of the metric or column.
        value: The value in this run.
        stored_value: The value in the baseline.
        tolerances: The tolerances that apply. There must be at least one.
        stored_row: The baseline's row that holds the figure. It is empty for a metric of the whole model.
    """
    if _are_comparable_sketches(figure, value, stored_value):
        # What is judged is their distance, as a share of the RMS of the stored outputs. That RMS is never zero.
        # A profile is of values that have been scaled already.
        rms_distance = math.dist(value, stored_value) / math.sqrt(len(value))
        relative_distance = rms_distance if figure in PROFILES else rms_distance / stored_row["rms"]
        return _compare_numbers(figure, relative_distance, 0.0, tolerances, stored_row)
    if isinstance(value, int | float) and isinstance(stored_value, int | float):
        return _compare_numbers(figure, value, stored_value, tolerances, stored_row)
    return Shift(Status.CHANGED, figure, stored_value, value)


def _compare_numbers(
    figure: str, value: float, stored_value: float, tolerances: list[Tolerance], stored_row: Row
) -> Shift:
    for tolerance in tolerances:
        # Values above the cap count as equal, so that float noise in a very high SNR is not a change.
        if tolerance.cap:
            value = min(value, tolerance.cap)
            stored_value = min(stored_value, tolerance.cap)

    size = stored_row.get("numel", 1)
    judgements = [judge_move(value, stored_value, tolerance, size) for tolerance in tolerances]
    # A more severe status has a lower rank.
    harshest = min(judgements, key=lambda judgement: (judgement.status.rank, judgement.allowed))
    return Shift(harshest.status, figure, stored_value, value, harshest.allowed, harshest.better)


def judge_move(value: float, reference: float, tolerance: Tolerance, size: int = 1) -> MoveJudgement:
    """Judge the move of a number from `reference` to `value`. `size` counts the elements of its layer or slice."""
    allowed = tolerance.allowance(reference, size)
    direction = "higher" if value > reference else "lower"
    if _is_within(value, reference, allowed):
        status = Status.PASSED
    elif tolerance.better is None:
        status = Status.CHANGED
    elif tolerance.better == direction:
        status = Status.IMPROVED
    else:
        status = Status.REGRESSED
    return MoveJudgement(status, allowed, tolerance.better)


def _is_within(value: float, reference: float, allowed: float) -> bool:
    """Return whether two numbers differ by no more than `allowed`, apart from rounding errors.

    In binary, 0.8 - 0.79 is a little more than 0.01, and yet a move of exactly the tolerance must be within it.
    """
    distance = abs(value - reference)
    if isinstance(distance, int):
        # The difference of two ints is exact, so only the allowance can have been rounded.
        return distance <= allowed + _ROUNDING_ULPS * math.ulp(allowed)
    magnitude = max(abs(value), abs(reference))
    return distance <= allowed + _ROUNDING_ULPS * math.ulp(magnitude)


def _are_comparable_sketches(figure: str, value: Any, stored_value: Any) -> bool:
    if not figure.endswith("sketch") and figure not in PROFILES:
        return False
    if not isinstance(value, list) or not isinstance(stored_value, list):
        return False
    return len(value) > 0 and len(value) == len(stored_value)
