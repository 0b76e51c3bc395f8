"""The output of `harness weights`, as a table, as JSON and as CSV.

The report has a record for each layer, which is a dict from the name of a column, such as "sparsity", to its value. A
value that could not be computed is None. JSON and CSV have every column, and the table has only the main ones.
"""

import json
import math
from collections.abc import Mapping, Sequence
from typing import Any

from harness.analysis.weights import WeightReport
from harness.core.text import escape_unprintable, format_ranges, pluralize
from harness.report.figures import ABSENT
from harness.report.formats.json_layout import format_json_with_records
from harness.report.formats.spreadsheet import format_csv_rows
from harness.report.table import align_columns

# The columns of the table in their order, each with its heading.
_HEADINGS = {
    "layer": "layer",
    "dtype": "dtype",
    "shape": "shape",
    "numel": "numel",
    "sparsity": "sparsity",
    "special_val_ratio": "special",
    "top1_val_ratio": "top1",
    "top1_val": "top1 value",
    "entropy_bits": "bits used",
    "two_four_ratio": "2:4",
    "dead_channels": "dead channels",
}
_TEXT_COLUMNS = ("layer", "dtype", "shape")
_NUMBER_FORMATS = {
    "numel": ",",
    "sparsity": ".2%",
    "special_val_ratio": ".2%",
    "top1_val_ratio": ".2%",
    "top1_val": "g",
    "entropy_bits": ".2f",
    "two_four_ratio": ".2%",
}

# The columns that count faulty values, each with the noun by which a note below the table calls such a value.
_FAULT_NOUNS = {"nan": "NaN", "infinite": "infinite value", "zero_scales": "zero scale"}


def format_table(report: WeightReport) -> str:
    """Write a row for each layer, a row of totals, and a note for each fault that was found, such as a NaN."""
    columns = [column for column in _HEADINGS if column in report.columns]
    rows = [[_HEADINGS[column] for column in columns]]
    for record in report.layers:
        rows.append(_format_row(record, columns))
    layer_count = pluralize(len(report.layers), "layer")
    total_record = {**report.totals, "layer": f"total ({layer_count})"}
    rows.append(_format_row(total_record, columns))

    number_columns = [index for index, column in enumerate(columns) if column not in _TEXT_COLUMNS]
    lines = align_columns(rows, right=number_columns)
    notes = _list_fault_notes(report)
    if notes:
        lines += ["", *notes]
    if report.undecoded:
        lines += ["", *_format_undecoded(report.undecoded)]
    return "\n".join(lines)


def _format_undecoded(records: Sequence[Mapping[str, Any]]) -> list[str]:
    """Write a table of the large tensors that are not understood."""
    columns = ("tensor", "layer", "dtype", "shape", "numel")
    rows = [["undecoded tensor", *columns[1:]]]
    rows += [_format_row(record, columns) for record in records]
    lines = align_columns(rows, right=[columns.index("numel")])
    return [*lines, "The totals leave out what is undecoded, and checks.Weights holds it by a digest."]


def _format_row(record: Mapping[str, Any], columns: Sequence[str]) -> list[str]:
    return [_format_cell(record, column) for column in columns]


def _format_cell(record: Mapping[str, Any], column: str) -> str:
    if column not in record:  # Some columns have no total.
        return ""
    value = record[column]
    if value is None:
        return ABSENT
    if column == "shape":
        return _format_weight_shape(value)
    if column == "dead_channels":  # The record lists their indexes, and the table only counts them.
        return str(len(value))
    return format(value, _NUMBER_FORMATS.get(column, ""))


def _format_weight_shape(shape: tuple[int, ...]) -> str:
    """Write a shape as in "(64 x 3 x 7 x 7)"."""
    sizes = " x ".join(str(size) for size in shape)
    return f"({sizes})"


def _list_fault_notes(report: WeightReport) -> list[str]:
    notes = []
    for record in report.layers:
        for column, noun in _FAULT_NOUNS.items():
            if record[column]:
                notes.append(f"{record['layer']} has {pluralize(record[column], noun)}.")
    # A stray NaN is in a tensor that is not a weight, such as a bias, so no record counts it.
    for stray_nan in report.stray_nan:
        notes.append(f"{stray_nan['layer']} has a NaN in {stray_nan['tensor']}.")
    return [escape_unprintable(note) for note in notes]


def format_json(report: WeightReport) -> str:
    """Write the output of `--json`, with a line for each layer."""
    undecodable_dtypes = {record["dtype"] for record in report.undecodable}
    document = {
        "layers": [_to_json_record(record) for record in report.layers],
        "totals": report.totals,
        "stray_nan": report.stray_nan,
        "undecodable": sorted(undecodable_dtypes),
        "undecoded": report.undecoded,
    }
    return format_json_with_records(document, records_key="layers")


def _to_json_record(record: Mapping[str, Any]) -> dict[str, Any]:
    """Turn NaN and infinity into text. JSON has neither, and a tensor's commonest value may be one of them."""
    json_record = dict(record)
    for column, value in record.items():
        if isinstance(value, float) and not math.isfinite(value):
            json_record[column] = str(value)
    return json_record


def format_csv(report: WeightReport) -> str:
    """Write a row of CSV for each layer."""
    rows = []
    for record in report.layers:
        rows.append([_to_csv_value(column, value) for column, value in record.items()])
    return format_csv_rows(report.columns, rows)


def _to_csv_value(column: str, value: Any) -> Any:
    """Turn a value that has several parts into text for one cell. Any other value stays as it is."""
    if column == "shape":
        return _format_weight_shape(value)
    if isinstance(value, dict):  # The histogram.
        return json.dumps(value)
    if isinstance(value, list):  # The indexes of the dead channels.
        # Without the brackets, a spreadsheet would read 3-5 as a date.
        return f"({format_ranges(value)})"
    return value
