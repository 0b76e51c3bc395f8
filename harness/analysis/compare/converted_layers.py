"""The pairing of a model's layers with those of its copy in the other format.

OpenVINO's converter renames layers, may order parallel branches in another way, and computes what is constant. So
neither the names nor the positions by which the gate pairs the layers of one format are enough.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

from harness.core.observation import ARRANGEMENT, UNDECODED, Observation, Row

_CONVERTER_SUFFIX = "/WithoutBiases"
# Rounding moves the magnitude of a weight by less than this share.
_MAX_ROUNDING_CHANGE = 0.002


def group_converted_layers(first: Observation, second: Observation) -> list[tuple[Observation, Observation]]:
    """Split what `Weights` saw of two models into the layers that have a counterpart, in one order, and the others."""
    first_rows = _flatten(first.layers)
    second_rows = _flatten(second.layers)
    counterparts = _find_counterparts(first_rows, second_rows)
    paired_names = {row["name"] for row in counterparts.values()}

    paired_first = [row for row in first_rows if row["name"] in counterparts]
    paired_second = [{**counterparts[row["name"]], "name": row["name"]} for row in paired_first]
    other_first = [row for row in first_rows if row["name"] not in counterparts]
    other_second = [row for row in second_rows if row["name"] not in paired_names]
    return [
        (replace(first, layers=paired_first), replace(second, layers=paired_second)),
        (replace(first, layers=other_first), replace(second, layers=other_second)),
    ]


def _flatten(rows: Sequence[Row]) -> list[Row]:
    """Return the layers as flat lists, since each format lays out the same weight in its own way."""
    flat_rows: list[Row] = []
    for row in rows:
        if UNDECODED in row:  # Such a tensor is one format's way to compute something, and has no counterpart.
            continue
        flat_row = {column: value for column, value in row.items() if column != ARRANGEMENT}
        flat_rows.append({**flat_row, "shape": [row["numel"]]})
    return flat_rows


def _find_counterparts(first_rows: Sequence[Row], second_rows: Sequence[Row]) -> dict[str, Row]:
    """Return the second model's layers by their names in the first.

    A counterpart has the same name but for the converter's suffix, or else as many values of about the same magnitude.
    """
    second_by_name = {row["name"].removesuffix(_CONVERTER_SUFFIX): row for row in second_rows}
    counterparts = {}
    renamed_rows = []
    for row in first_rows:
        name = row["name"].removesuffix(_CONVERTER_SUFFIX)
        if name in second_by_name:
            counterparts[row["name"]] = second_by_name.pop(name)
        else:
            renamed_rows.append(row)
    for row in renamed_rows:
        twin_name = next((name for name, other in second_by_name.items() if _are_alike(row, other)), None)
        if twin_name is not None:
            counterparts[row["name"]] = second_by_name.pop(twin_name)
    return counterparts


def _are_alike(first: Row, second: Row) -> bool:
    has_same_size = first["numel"] == second["numel"]
    return has_same_size and math.isclose(first["magnitude"], second["magnitude"], rel_tol=_MAX_ROUNDING_CHANGE)
