"""The rules that are particular to the interface table: which of its changes break no caller and no runtime.

`table_comparison` compares the rows as it does those of any table, and so finds every difference to be a change. Some
are not. A model is better if an input takes more shapes, if more is known of an output, or if it needs less of a
runtime. And a baseline says nothing about the kinds of facts that the release which recorded it did not hold.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from harness.core.names import drop_part
from harness.core.observation import DOMAIN_ROW_PREFIX, METADATA_TEXT, OUTPUT_SHAPE, VERSION, Observation, Row
from harness.core.verdict import Shift, Status

_FREE_DIMENSION = -1


def list_judged_rows(observed: Observation, stored: Observation) -> list[Row]:
    """Return the observed rows of the interface, without the kinds of rows that the baseline never held.

    The tolerances say which kinds it holds. So a baseline that has lost a row still fails, and one that has lost a
    tolerance too is seen by `harness diff`.
    """
    unheld_columns = {VERSION, METADATA_TEXT} - stored.tolerances.keys()
    return [row for row in observed.interface if unheld_columns.isdisjoint(row)]


def mark_improvements(shifts: Sequence[Shift], rows: Sequence[Row]) -> Iterator[Shift]:
    """Yield the shifts of the interface again, with the status IMPROVED for those that break nothing.

    Args:
        shifts: The differences between the observed interface and the stored one.
        rows: The observed rows.
    """
    has_freed_input = any(_is_freed_input(shift) for shift in shifts)
    has_free_batch = any(_has_free_first_axis(row.get("shape")) for row in rows)
    for shift in shifts:
        if shift.figure == OUTPUT_SHAPE:
            is_better = _is_better_output(shift.observed, shift.baseline, has_freed_input, has_free_batch)
        else:
            is_better = _is_freed_input(shift) or _needs_less_of_a_runtime(shift)
        if is_better:
            yield replace(shift, status=Status.IMPROVED)
        else:
            yield shift


def _is_freed_input(shift: Shift) -> bool:
    return shift.figure == "shape" and _covers(shift.observed, shift.baseline)


def _is_better_output(shape: Any, stored_shape: Any, has_freed_input: bool, has_free_batch: bool) -> bool:
    """Return whether an output's shape only follows an input that was freed, or is only known more exactly."""
    if _covers(shape, stored_shape):
        return has_freed_input
    # An output that has stopped following the batch of its inputs has lost something, and is not just known better.
    lost_its_batch = has_free_batch and _has_free_first_axis(stored_shape) and not _has_free_first_axis(shape)
    return _covers(stored_shape, shape) and not lost_its_batch


def _needs_less_of_a_runtime(shift: Shift) -> bool:
    """Return whether a shift is that of a version that fell, or of a domain of operators that is no longer used."""
    if shift.figure == VERSION:
        are_numbers = isinstance(shift.observed, int) and isinstance(shift.baseline, int)
        return are_numbers and shift.observed < shift.baseline
    has_vanished = shift.observed is False
    return has_vanished and drop_part(shift.row).startswith(DOMAIN_ROW_PREFIX)


def _has_free_first_axis(shape: Any) -> bool:
    return isinstance(shape, list) and shape[:1] == [_FREE_DIMENSION]


def _covers(shape: Any, other: Any) -> bool:
    """Return whether every array that has the shape `other` also has `shape`. A shape of None has any rank."""
    if shape is None:
        return True
    if not (isinstance(shape, list) and isinstance(other, list)) or len(shape) != len(other):
        return False
    return all(size in (_FREE_DIMENSION, other_size) for size, other_size in zip(shape, other, strict=True))
