"""The section of the HTML report that plots each figure over the commits that changed its baseline."""

from collections.abc import Sequence
from xml.etree.ElementTree import Element

from harness.baselines.history.reading import BaselineHistory, HistoryEntry
from harness.core.quantities import format_figure
from harness.report.commands.history import SHALLOW_NOTE, SHORT_COMMIT_LENGTH, format_drift, format_history
from harness.report.formats.page.axis import ChartAxis, make_bytes_axis
from harness.report.formats.page.chart import DOT_RADIUS, Chart
from harness.report.formats.page.markup import make_details, make_element

_MAX_OPEN_BASELINES = 4
# With more points than this, only those that have a reason get a dot of the full size.
_MAX_FULL_DOTS = 40
_SMALL_DOT_RADIUS = 1.5


def build_history_section(histories: Sequence[BaselineHistory], is_shallow: bool) -> list[Element]:
    """Build a folding part for each baseline that has changed, with its charts and its table."""
    changed_histories = [history for history in histories if len(history.entries) > 1]
    elements = []
    for index, history in enumerate(changed_histories):
        metrics = [name for name in history.measure_drift() if _has_moved(history, name)]
        plots = make_element("div", *(_plot_metric(history, name) for name in metrics), class_="plots")
        _, _, table = format_history(history, verbose=False).partition("\n")
        content = make_element("div", plots, make_element("pre", table))
        elements.append(make_details([make_element("code", history.path)], content, index < _MAX_OPEN_BASELINES))
    if is_shallow and histories:
        elements.insert(0, make_element("p", SHALLOW_NOTE))
    return [make_element("h2", "History"), *elements] if elements else []


def _has_moved(history: BaselineHistory, name: str) -> bool:
    return len({version.metrics[name] for version in history.versions if name in version.metrics}) > 1


def _plot_metric(history: BaselineHistory, name: str) -> Element:
    points: list[tuple[int, float, HistoryEntry]] = []
    for number, entry in enumerate(history.entries):
        if entry.version is not None and name in entry.version.metrics:
            points.append((number, entry.version.metrics[name], entry))
    values = [value for _, value, _ in points]
    dates = f"{points[0][2].commit.date} to {points[-1][2].commit.date}"
    x_axis = ChartAxis(f"changes, {dates}", [number for number, _, _ in points], whole_numbers=True)
    y_axis = make_bytes_axis("size", values) if name.endswith("_bytes") else ChartAxis("", values)
    chart = Chart(f"{name}.", x_axis, y_axis)
    chart.draw_line([(points[0][0], values[0]), (points[-1][0], values[0])], "baseline")
    chart.draw_line([(number, value) for number, value, _ in points], "observed")
    for number, value, entry in points:
        tooltip = f"{entry.commit.date} {entry.commit.hash[:SHORT_COMMIT_LENGTH]}: {format_figure(name, value)}"
        if entry.reason:
            chart.draw_dot(number, value, "accepted", f"{tooltip}, {entry.reason}")
        else:
            chart.draw_dot(
                number, value, "dot", tooltip, DOT_RADIUS if len(points) <= _MAX_FULL_DOTS else _SMALL_DOT_RADIUS
            )
    drift = format_drift(name, values[0], values[-1])
    return chart.build_figure(f"It has drifted by {drift}. An orange dot was accepted with a reason.")
