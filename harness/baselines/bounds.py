"""The rules that an observation must meet whatever its baseline is, and that no refresh can lift.

- Every figure must be finite.
- A metric must keep its floor, which is a share (`retain`) of the original model's figure in the same run.
- A metric must stay within its limit, which is a fixed bound such as a memory budget.

`compare` turns a breach of any of them into the status ERROR.
"""

import math
from collections.abc import Iterator
from typing import Any

from harness.baselines.figure_comparison import judge_move
from harness.core.observation import Observation
from harness.core.quantities import format_figure, format_interval
from harness.core.tolerance import Tolerance
from harness.core.verdict import Remark, Status

# The range of significant digits with which a figure and its limit are shown.
_MIN_DIGITS = 4
_MAX_DIGITS = 13


def find_non_finite_figures(observed: Observation) -> Iterator[Remark]:
    """Yield a remark for each metric, interval, or figure of a layer or slice that is NaN or infinite."""
    for label, value in _iter_labelled_figures(observed):
        number = _find_non_finite_number(value)
        if number is None:
            continue
        if math.isnan(number):
            yield Remark(Status.ERROR, "not finite", f"{label} is NaN.")
        else:
            yield Remark(Status.ERROR, "not finite", f"{label} is {number}.")


def _iter_labelled_figures(observed: Observation) -> Iterator[tuple[str, Any]]:
    """Yield the words by which a message calls each figure, and its value."""
    yield from observed.metrics.items()
    for name, interval in observed.intervals.items():
        yield f"The interval of {name}", list(interval)
    for row in (*observed.layers, *observed.slices):
        for column, value in row.items():
            yield f"{column} of {row['name']}", value


def _find_non_finite_number(value: Any) -> float | None:
    """Return the first NaN or infinity in a single value or a list of values."""
    entries = value if isinstance(value, list) else [value]
    for entry in entries:
        if isinstance(entry, float) and not math.isfinite(entry):
            return entry
    return None


def find_broken_floors(observed: Observation) -> Iterator[Remark]:
    """Yield a remark for each metric that keeps less of the original model's figure than `retain` asks for."""
    for name, original in observed.original.items():
        tolerance = observed.tolerances[name]
        value = observed.metrics[name]
        floor = tolerance.floor(original)
        if floor is None:
            continue
        if not math.isfinite(floor):
            yield Remark(Status.ERROR, "not finite", f"{name} of the original model is {original}.")
            continue
        # A tolerance of zero lets a figure that is exactly at its floor pass despite rounding errors.
        zero_tolerance = Tolerance(better=tolerance.better or "higher")
        if judge_move(value, floor, zero_tolerance).status is Status.REGRESSED:
            text = (
                f"{name} is {value:g}, and the original model has {original:g}. "
                f"retain={tolerance.retain:g} asks for {_describe_direction(tolerance)} {floor:g}."
            )
            yield Remark(Status.ERROR, "floor", text, name)


def find_broken_limits(observed: Observation) -> Iterator[Remark]:
    """Yield a remark for each metric that is past its limit, or may be.

    A noisy metric, such as latency, comes with an interval. It fails only if both ends are past the limit. If one end
    is, the remark is of the kind "undecided", and does not fail the test.
    """
    for name, value in observed.metrics.items():
        tolerance = observed.tolerances[name]
        if tolerance.limit is None:
            continue
        interval = observed.intervals.get(name)
        ends = interval or (value,)
        ends_past_limit = [end for end in ends if tolerance.breaks_limit(end)]
        if not ends_past_limit:
            continue

        digits = _choose_digits(name, value, tolerance.limit)
        value_text = format_figure(name, value, digits)
        if interval:
            value_text += f" ({format_interval(name, interval)})"
        limit_text = f"{_describe_direction(tolerance)} {format_figure(name, tolerance.limit, digits)}"
        if len(ends_past_limit) == len(ends):
            text = f"{name} is {value_text}, and the suite asks for {limit_text}."
            yield Remark(Status.ERROR, "limit", text, name)
        else:
            text = f"{name} is {value_text}, which may or may not be {limit_text}, as the suite asks."
            yield Remark(Status.PASSED, "undecided", text, name)


def _choose_digits(name: str, value: float, limit: float) -> int:
    """Return the fewest significant digits with which a figure and its limit do not look the same."""
    for digits in range(_MIN_DIGITS, _MAX_DIGITS + 1):
        if format_figure(name, value, digits) != format_figure(name, limit, digits):
            return digits
    return _MIN_DIGITS


def _describe_direction(tolerance: Tolerance) -> str:
    if tolerance.better == "lower":
        return "at most"
    return "at least"
