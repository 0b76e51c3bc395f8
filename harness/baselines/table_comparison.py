"""The comparison of an observation's tables with its baseline's: the layers, the slices and the interface.

A table is a list of rows, and each row is a dict with a `name` and a value for each column. Rows are paired first,
because an exporter may rename them. Then each column that has a tolerance is compared.
"""

from collections.abc import Iterator
from dataclasses import replace

from harness.baselines import interface_comparison
from harness.baselines.figure_comparison import compare_figure, list_tolerances
from harness.baselines.matching import match_rows
from harness.baselines.transposed_weights import judge_transposition
from harness.core.observation import (
    BROKEN_OUTPUTS,
    INPUT_COLUMNS,
    INTERFACE,
    PORT_NAME,
    PROFILES,
    UNDECODED,
    Observation,
    Row,
)
from harness.core.tolerance import Tolerance
from harness.core.verdict import Shift, Status

# The name of the figure that stands for a whole row, when the row appears or vanishes.
PRESENCE = "present"


def compare_tables(observed: Observation, stored: Observation) -> Iterator[Shift]:
    """Yield a shift for each row that appeared or vanished, and for each figure of a row that did not simply pass."""
    # A baseline that was recorded without the tensors that are not understood still passes.
    if UNDECODED in observed.tolerances and UNDECODED not in stored.tolerances:
        observed = replace(observed, layers=[row for row in observed.layers if UNDECODED not in row])
    yield from _compare_table("layers", observed, stored)
    yield from _compare_table("slices", observed, stored)
    # A baseline that was recorded without the model's interface still passes.
    if PORT_NAME in stored.tolerances:
        judged = replace(observed, interface=interface_comparison.list_judged_rows(observed, stored))
        shifts = list(_compare_table(INTERFACE, judged, stored))
        yield from interface_comparison.mark_improvements(shifts, judged.interface)
    elif BROKEN_OUTPUTS in stored.tolerances:
        yield from _compare_table(INTERFACE, observed, stored)


def _compare_table(table: str, observed: Observation, stored: Observation) -> Iterator[Shift]:
    judged_columns = {**observed.tolerances, **stored.tolerances}.keys()
    tolerances_by_column = {column: list_tolerances(column, observed, stored) for column in judged_columns}

    stored_rows = getattr(stored, table)
    observed_rows = getattr(observed, table)
    matches = match_rows(table, stored_rows, observed_rows)
    for index, row in enumerate(observed_rows):
        if index in matches:
            stored_row = stored_rows[matches[index]]
            shifts = list(_compare_row(table, row, stored_row, stored, tolerances_by_column))
            yield from judge_transposition(_drop_repeated_profile_shifts(shifts), row, stored_row)
        else:
            yield Shift(Status.CHANGED, PRESENCE, baseline=False, observed=True, table=table, row=row["name"])
    matched_indices = set(matches.values())
    for index, row in enumerate(stored_rows):
        if index not in matched_indices:
            yield Shift(Status.CHANGED, PRESENCE, baseline=True, observed=False, table=table, row=row["name"])


def _drop_repeated_profile_shifts(shifts: list[Shift]) -> list[Shift]:
    """Leave out the shift of a profile if a plainer figure of the same vector has failed too."""
    failed_figures = {shift.figure for shift in shifts}
    return [shift for shift in shifts if failed_figures.isdisjoint(PROFILES.get(shift.figure, ()))]


def _compare_row(
    table: str, row: Row, stored_row: Row, stored: Observation, tolerances_by_column: dict[str, list[Tolerance]]
) -> Iterator[Shift]:
    """Yield a shift for each column of a row that has a tolerance and did not simply pass."""
    for column, tolerances in tolerances_by_column.items():
        value = row.get(column)
        stored_value = stored_row.get(column)
        if value == stored_value:
            continue
        # A column that the baseline never held, such as one from a later release, has nothing to be compared with.
        if column not in stored_row and column not in stored.tolerances:
            continue
        # A normalization can be spelled in many ways, and a harmless rewrite may give one that is not recognized.
        if column in INPUT_COLUMNS and None in (value, stored_value):
            continue
        shift = compare_figure(column, value, stored_value, tolerances, stored_row)
        if shift.status is not Status.PASSED:
            yield replace(shift, table=table, row=row["name"])
