"""The results of a run in forms that other programs read: a table of metrics as a DataFrame or CSV, and JUnit XML."""

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple
from xml.etree import ElementTree

from harness.core.text import escape_unprintable
from harness.core.verdict import Status
from harness.report import results_file
from harness.report.formats.spreadsheet import format_csv_rows
from harness.report.result import SKIPPED, Result
from harness.report.run_records import Results

if TYPE_CHECKING:
    from pandas import DataFrame


class _MetricRow(NamedTuple):
    """One metric of one test. The fields are the columns of the CSV file and the DataFrame, so they may not change."""

    id: str
    suite: str | None
    recipe: str | None
    check: str | None
    runtime: str | None
    status: str
    failed: bool
    metric: str | None
    observed: float | None
    baseline: float | None


def results_table(*paths: str | PathLike[str]) -> "DataFrame":
    """Return the results of a run as a pandas DataFrame, with a row for each metric of each test.

    The columns are `id`, `suite`, `recipe`, `check`, `runtime`, `status`, `failed`, `metric`, `observed` and
    `baseline`, as in the file that `harness report --csv` writes. A test that has no metric gets one row, in which the
    last three are empty.

    Args:
        *paths: Results files, or folders that hold them at any depth, such as one for each shard. With no path, the
            results are those of the last run.

    Raises:
        HarnessError: If there is no results file at a path, or if a file is damaged.

    Example:
        Write a suite and run it, and then look at its figures:

        >>> import subprocess, sys
        >>> from harness import results_table
        >>> _ = subprocess.check_output([sys.executable, "-m", "harness", "init", "model.onnx"])
        >>> _ = subprocess.check_output([sys.executable, "-m", "harness", "refresh"])
        >>> table = results_table()
        >>> table.loc[table.metric == "peak_activation_bytes", "observed"].tolist()
        [16384.0]
    """
    from pandas import DataFrame

    document = results_file.read([Path(path) for path in paths])
    return DataFrame(_list_metric_rows(document), columns=_MetricRow._fields)


def format_csv(document: Results) -> str:
    """Write the results as CSV, with the rows and columns of `results_table`."""
    return format_csv_rows(_MetricRow._fields, _list_metric_rows(document))


def _list_metric_rows(document: Results) -> list[_MetricRow]:
    """Return a row for each metric that a test observed or has in its baseline."""
    rows = []
    for result in document.results:
        metric_names = list(result.metrics | result.baseline_metrics)
        if not metric_names:
            metric_names = [""]  # A test with no metric still gets a row, which shows its status.
        for name in metric_names:
            row = _MetricRow(
                id=result.id,
                suite=result.suite,
                recipe=result.recipe,
                check=result.check,
                runtime=result.runtime,
                status=result.status,
                failed=result.failed,
                metric=name or None,
                observed=result.metrics.get(name),
                baseline=result.baseline_metrics.get(name),
            )
            rows.append(row)
    return rows


def list_junit_properties(result: Result) -> list[tuple[str, Any]]:
    """Return the name and value of each JUnit property of a test: `status`, each metric, and `baseline.METRIC`.

    The plugin attaches the same properties to its tests, for pytest's own `--junitxml`.
    """
    properties: list[tuple[str, Any]] = [("status", str(result.status))]
    for name, value in result.metrics.items():
        properties.append((escape_unprintable(name), value))
    for name, value in result.baseline_metrics.items():
        properties.append((escape_unprintable(f"baseline.{name}"), value))
    if result.xfailed:
        properties.append(("xfailed", True))
    if result.passed_on_rerun:
        properties.append(("passed_on_rerun", True))
    return properties


def format_junit(document: Results) -> str:
    """Write the results as JUnit XML.

    Each reason why the results are incomplete, such as a missing shard, becomes a failed test of its own. Otherwise a
    CI system would show an incomplete run as a pass.
    """
    gap_results = [Result("complete results", Status.ERROR, failed=True, message=gap) for gap in document.find_gaps()]
    results = gap_results + document.results
    failure_count = sum(result.failed for result in results)

    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(
        root, "testsuite", tests=str(len(results)), failures=str(failure_count), name="harness"
    )
    for result in results:
        suite.append(_build_test_case(result))
    return ElementTree.tostring(root, "unicode") + "\n"


def _build_test_case(result: Result) -> ElementTree.Element:
    class_name, _, test_name = escape_unprintable(result.title).rpartition("::")
    test_case = ElementTree.Element("testcase", classname=class_name, name=test_name)
    properties = ElementTree.SubElement(test_case, "properties")
    for name, value in list_junit_properties(result):
        ElementTree.SubElement(properties, "property", name=name, value=escape_unprintable(str(value)))
    if result.failed:
        test_case.append(_build_message_element("failure", result.message))
    elif result.status == SKIPPED:
        test_case.append(_build_message_element("skipped", result.message))
    return test_case


def _build_message_element(tag: str, message: str) -> ElementTree.Element:
    """Build an element that has the whole message as its text, and the first line as its `message` attribute."""
    text = "\n".join(escape_unprintable(line) for line in message.splitlines())
    first_line, _, _ = text.partition("\n")
    element = ElementTree.Element(tag, message=first_line)
    element.text = text
    return element
