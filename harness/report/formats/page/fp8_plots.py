"""The plots of an FP8 sweep in the HTML report: the score and the signal-to-noise ratio against the FP8 scale.

A sweep has three kinds of rows, and each is drawn in its own way:

- It first evaluates the model at each scale, with the same layers skipped, which means left in fp16. These rows are
  dots on a line.
- At the best scale, it then skips one more layer at a time. These rows are rings.
- Last, it evaluates the whole model in fp16. That row has "fp16" for its scale, and its score is a dashed line.
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple
from xml.etree.ElementTree import Element

from harness.report.formats.page.axis import SNR_TITLE, ChartAxis
from harness.report.formats.page.chart import Chart
from harness.report.formats.page.markup import shorten_name
from harness.report.run_records import SweepRecord

_MAX_LAYER_NAME_LENGTH = 28


class _SweepPoint(NamedTuple):
    """One evaluation in FP8. `has_extra_skips` is whether it skips more layers than the sweep started with."""

    scale: float
    value: float
    skipped_layers: list[str]
    has_extra_skips: bool


def plot_sweep(sweep: SweepRecord) -> list[Element]:
    """Return a plot of the score and a plot of the signal-to-noise ratio. One that has no points is left out."""
    plots = []
    score_points = _list_points(sweep, "score")
    if score_points:
        fp16_rows = [row for row in sweep.rows if not isinstance(row.scale, int)]
        fp16_scores = [row.score or 0 for row in fp16_rows]
        plots.append(_plot_points(score_points, sweep.metric or "", fp16_scores, labels_layers=False))
    snr_points = _list_points(sweep, "snr_db")
    if snr_points:
        plots.append(_plot_points(snr_points, SNR_TITLE, fp16_scores=[], labels_layers=True))
    return plots


def _list_points(sweep: SweepRecord, figure: Literal["score", "snr_db"]) -> list[_SweepPoint]:
    """Return a point for each evaluation in FP8 that has this figure."""
    fp8_rows = [row for row in sweep.rows if isinstance(row.scale, int)]
    fewest_skips = min((len(row.skip) for row in fp8_rows), default=0)
    points = []
    for row in fp8_rows:
        value = getattr(row, figure)
        if value is not None:
            points.append(_SweepPoint(float(row.scale), value, row.skip, has_extra_skips=len(row.skip) > fewest_skips))
    return points


def _plot_points(
    points: Sequence[_SweepPoint], y_title: str, fp16_scores: Sequence[float], labels_layers: bool
) -> Element:
    """Plot one figure against the scale. With `labels_layers`, each ring is labelled with the layer that it adds."""
    scales = [point.scale for point in points]
    values = [point.value for point in points]
    caption = "Fidelity by scale."
    legend = "Each ring has one more layer in fp16."
    if fp16_scores:
        caption = "Accuracy by scale."
        legend += " The dashed line is all fp16."
    x_axis = ChartAxis("scale", scales, whole_numbers=True)
    y_axis = ChartAxis(y_title, [*fp16_scores, *values])
    chart = Chart(caption, x_axis, y_axis)

    for score in fp16_scores:
        chart.draw_line([(min(scales), score), (max(scales), score)], "baseline")
    line_points = [point for point in points if not point.has_extra_skips]
    chart.draw_line([(point.scale, point.value) for point in line_points], "observed")
    for point in points:
        _draw_point(chart, point, labels_layers)
    return chart.build_figure(legend)


def _draw_point(chart: Chart, point: _SweepPoint, labels_layers: bool) -> None:
    layer_names = ", ".join(point.skipped_layers)
    tooltip = f"{point.value:g}: {layer_names}"
    if not point.has_extra_skips:
        chart.draw_dot(point.scale, point.value, "dot", tooltip)
        return
    chart.draw_dot(point.scale, point.value, "ring", tooltip)
    if labels_layers:
        added_layer = shorten_name(point.skipped_layers[-1], _MAX_LAYER_NAME_LENGTH)
        chart.draw_label(point.scale, point.value, f"+ {added_layer}")
