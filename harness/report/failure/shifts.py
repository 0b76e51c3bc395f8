"""The main table of a failure message, which shows each figure beside its baseline.

A shift is the comparison of one figure with its baseline. The table has a row for each metric, which is a figure of the
whole model. Below those come the figures that failed in single layers, in slices of an output, or in the model's
interface. For example:

    output        metric   baseline   observed   allowed   change
    boxes         snr_db   40         39.9       -0.5      -0.1
    boxes[:, 4]   snr_db   35         12         -0.5      -23      <- regressed
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from harness.baselines.transposed_weights import has_reordered_axes
from harness.core.observation import (
    ARRANGEMENT,
    BIAS_PROFILE,
    INPUT_BIAS,
    INPUT_BIAS_PROFILE,
    INPUT_GAIN,
    INPUT_GAIN_PROFILE,
    INTERFACE,
    UNDECODED,
)
from harness.core.verdict import Shift, Status, Verdict
from harness.report.failure.interface import list_changed_parts
from harness.report.figures import ABSENT, format_shift, sort_worst_first
from harness.report.table import align_columns

# The rows below the metrics that are shown without -v.
_MAX_ROWS = 15
# Where a whole output has moved, most of its slices have, and a few show where it is worst.
_MAX_SLICES_BESIDE_A_METRIC = 3

# The name of a metric of one output, as in `snr_db[logits]`.
_OUTPUT_METRIC = re.compile(r"(?P<metric>\w+)\[(?P<output>.*)\]", re.DOTALL)

# A legend is a sentence below the table that explains its terms.
_SLICE_LEGENDS = {
    "snr_db": "snr_db is the signal-to-noise ratio against the original model, in dB.",
    "difference": "difference is the distance from the recorded outputs, as a share of their RMS.",
}
_MISMATCHES_LEGEND = "mismatches counts the values that are not the original model's."
_BIAS_LEGENDS = {
    "bias": "bias is the root mean square of the layer's bias.",
    "bias_mean": "bias_mean is the mean of the layer's bias, divided by its root mean square.",
    BIAS_PROFILE: "bias_profile is the distance from the recorded bias, as a share of its size.",
    INPUT_BIAS: "input_bias is the root mean square of the bias before the layer, such as that of a normalization.",
    INPUT_BIAS_PROFILE: "input_bias_profile is how far the bias before the layer moved, as a share of its size.",
    INPUT_GAIN: "input_gain is the root mean square of the factors of the normalization before the layer.",
    INPUT_GAIN_PROFILE: "input_gain_profile is how far the factors of the normalization before the layer moved.",
}
_ARRANGEMENT_LEGEND = "A new arrangement means that the layer has the same weight as before, but uses it transposed."
_UNDECODED_LEGEND = (
    "undecoded is the digest of a tensor that has no decoder, so any change of its elements counts.",
    "Check that the model's outputs are right before you accept this.",
)
_REORDERED_AXES_LEGEND = (
    "A weight that is only stored transposed passes if the baseline's `arrangement` shows that its layer is the same.",
    "Here it does not, or the baseline has none. Check that the model's outputs are right before you accept this.",
)


class _ShiftRow(NamedTuple):
    """The cells of one row. `place` names the layer, slice, input or output, and `mark` is as in "<- regressed"."""

    place: str
    metric: str
    baseline: str
    observed: str
    allowed: str
    change: str
    mark: str


def format_shift_table(verdict: Verdict, verbose: bool) -> list[str]:
    """Return the lines of the table and its legends: every metric, and then the rows that failed, worst first.

    There are no lines if there is nothing to list, or if the baseline is stale although no figure failed.
    """
    failed_shifts = [shift for shift in verdict.shifts if shift.status.fails]
    if verdict.status is Status.STALE and not failed_shifts:
        return []
    metric_shifts = [shift for shift in verdict.shifts if not shift.row]
    row_shifts = sort_worst_first([shift for shift in failed_shifts if shift.row])
    if not metric_shifts and not row_shifts:
        return []

    failed_tables = {shift.table for shift in row_shifts}
    has_slices = "slices" in failed_tables
    shown_row_shifts = row_shifts
    if not verbose:
        shown_row_shifts = row_shifts[: _choose_row_limit(metric_shifts, has_slices)]
    shown_shifts = metric_shifts + shown_row_shifts

    # Beside figures that passed, a mark shows which did not.
    needs_marks = not all(shift.status.fails for shift in shown_shifts)
    rows = [_format_row(shift, has_slices, needs_marks) for shift in shown_shifts]
    lines = _align_used_columns(_make_header(failed_tables), rows, verdict.status)
    hidden_count = len(row_shifts) - len(shown_row_shifts)
    if hidden_count:
        lines.append(f"... and {hidden_count:,} more, which -v shows")

    legends = _choose_legends(shown_shifts, rows, failed_tables)
    if legends:
        lines += ["", *legends]
    return lines


def _choose_row_limit(metric_shifts: Sequence[Shift], has_slices: bool) -> int:
    has_failed_metric = any(shift.status.fails for shift in metric_shifts)
    if has_slices and has_failed_metric:
        return _MAX_SLICES_BESIDE_A_METRIC
    return _MAX_ROWS


def _make_header(failed_tables: set[str]) -> _ShiftRow:
    if "slices" in failed_tables:
        place = "output"
    elif INTERFACE in failed_tables:
        place = "where"
    else:
        place = "layer"
    return _ShiftRow(place, "metric", "baseline", "observed", "allowed", "change", mark="")


def _format_row(shift: Shift, has_slices: bool, needs_marks: bool) -> _ShiftRow:
    cells = format_shift(shift)
    place = shift.row
    metric = cells.metric
    if has_slices and not shift.row:
        # Above its slices, the figure of a whole output reads better with the output in the first column.
        match = _OUTPUT_METRIC.fullmatch(shift.figure)
        if match:
            place = match["output"]
            metric = match["metric"]
    mark = ""
    if needs_marks and shift.status is not Status.PASSED:
        mark = f"<- {shift.status}"
    return _ShiftRow(place, metric, cells.baseline, cells.observed, cells.allowed, cells.change, mark)


def _align_used_columns(header: _ShiftRow, rows: Sequence[_ShiftRow], status: Status) -> list[str]:
    """Return the lines of the table, without the columns in which no row has anything to show."""
    used_columns = []
    for column in _ShiftRow._fields:
        has_content = any(getattr(row, column) not in ("", ABSENT) for row in rows)
        # That a figure is gone, or new, shows only beside an empty cell. A missing baseline needs no such column.
        is_required = column in ("baseline", "observed") and status is not Status.MISSING
        if has_content or is_required:
            used_columns.append(column)

    table = []
    for row in (header, *rows):
        table.append([getattr(row, column) for column in used_columns])
    return align_columns(table)


def _choose_legends(shown_shifts: Sequence[Shift], rows: Sequence[_ShiftRow], failed_tables: set[str]) -> list[str]:
    legends = []
    if "slices" in failed_tables:
        shown_metrics = {row.metric for row in rows}
        for metric, legend in _SLICE_LEGENDS.items():
            if metric in shown_metrics:
                legends.append(legend)
    if any(shift.figure.startswith("mismatches[") for shift in shown_shifts):
        legends.append(_MISMATCHES_LEGEND)
    for figure, legend in _BIAS_LEGENDS.items():
        if any(shift.row and shift.figure == figure for shift in shown_shifts):
            legends.append(legend)
    if any(shift.figure == ARRANGEMENT for shift in shown_shifts):
        legends.append(_ARRANGEMENT_LEGEND)
    if any(shift.figure == UNDECODED for shift in shown_shifts):
        legends.extend(_UNDECODED_LEGEND)
    if any(has_reordered_axes(shift) for shift in shown_shifts):
        legends.extend(_REORDERED_AXES_LEGEND)
    for part in list_changed_parts(shown_shifts):
        legends.extend(part.legend)
    return legends
