"""The HTML report's page, put together from the results of a run.

From top to bottom it has the advice on merging with what got worse, the failures, the table of recipes, the samples
that changed most, the other results that are worth a look, the history, the plots of each suite, and the FP8 sweeps.
Among suites, recipes and rows, those that failed come first.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib import resources
from itertools import groupby
from xml.etree.ElementTree import Element, tostring

from harness.baselines.branch.review import BaselineChange
from harness.baselines.history.reading import BaselineHistory
from harness.core.text import pluralize
from harness.core.verdict import Status
from harness.report.formats.page.first_screen import build_answer, build_findings, build_stored_reasons
from harness.report.formats.page.fp8_plots import plot_sweep
from harness.report.formats.page.history_plots import build_history_section
from harness.report.formats.page.markup import make_details, make_element
from harness.report.formats.page.memory_plot import plot_memory
from harness.report.formats.page.quality_plots import plot_quality_against_size
from harness.report.formats.page.samples import build_samples_section
from harness.report.formats.page.weight_plots import plot_histograms, plot_sparsity
from harness.report.merge_advice import advise_on_merge
from harness.report.overview import OverviewRow, format_cells, format_headline, group_into_rows, sort_failed_first
from harness.report.result import Result
from harness.report.run_records import Results, SweepRecord

# The messages of this many failures are unfolded when the page opens.
_MAX_OPEN_FAILURES = 10
# A suite with no more recipes than this shows the plots of all of them at once.
_MAX_OPEN_RECIPES = 3

# The browser may load nothing and run no script. It may only apply the page's own styles and pictures.
_CONTENT_SECURITY_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"


@dataclass(frozen=True)
class GitFacts:
    """What the repository adds to a report.

    Attributes:
        branch_changes: What the branch does to the baselines, or None if no base was given.
        histories: The histories of the run's baselines.
        is_shallow: Whether the clone lacks early commits.
    """

    branch_changes: Sequence[BaselineChange] | None = None
    histories: Sequence[BaselineHistory] = ()
    is_shallow: bool = False


def format_html(document: Results, git_facts: GitFacts | None = None) -> str:
    """Write the results as one HTML page, with its styles, plots and pictures inside it."""
    git_facts = git_facts or GitFacts()
    rows = group_into_rows(document.results)
    # Results that have no run of pytest come from `harness fp8` alone.
    title = format_headline(document.results, document.find_gaps()) if document.runs else "FP8 sweep"

    body = make_element("body", *_build_first_screen(document, title, git_facts.branch_changes))
    body.extend(_build_failures_section([result for result in document.results if result.failed]))
    body.extend(_build_recipes_section(rows))
    body.extend(build_samples_section(document.results))
    body.extend(_build_other_results_section(document.results))
    body.extend(build_history_section(git_facts.histories, git_facts.is_shallow))
    for suite_rows in _group_rows(rows, by="suite"):
        body.extend(_build_suite_section(suite_rows))
    for sweep in document.sweeps:
        body.extend(_build_sweep_section(sweep))
    return _format_page(title, body)


def format_history_html(histories: Sequence[BaselineHistory], is_shallow: bool) -> str:
    """Write a page that has only the history of some baselines."""
    title = f"The history of {pluralize(len(histories), 'baseline')}"
    section = build_history_section(histories, is_shallow)[1:] or [make_element("p", "None of them has ever changed.")]
    return _format_page(title, make_element("body", make_element("h1", title), *section))


def _format_page(title: str, body: Element) -> str:
    page = make_element("html", _build_head(title), body, lang="en")
    html = tostring(page, "unicode", method="html")
    return f"<!DOCTYPE html>\n{html}\n"


def _build_first_screen(
    document: Results, title: str, branch_changes: Sequence[BaselineChange] | None
) -> list[Element]:
    heading = make_element("h1", title)
    if not document.runs:
        return [heading]
    advice = advise_on_merge(document, branch_changes)
    elements = [build_answer(advice), heading]
    elements += [make_element("p", gap, class_="gap") for gap in document.find_gaps()]
    elements += build_findings(advice.findings)
    if branch_changes is None:
        elements += build_stored_reasons(document.results)
    return elements


def _build_head(title: str) -> Element:
    style_sheet = resources.files(__package__).joinpath("style.css").read_text(encoding="utf-8")
    return make_element(
        "head",
        make_element("meta", charset="utf-8"),
        make_element("meta", name="viewport", content="width=device-width, initial-scale=1"),
        make_element("meta", http_equiv="Content-Security-Policy", content=_CONTENT_SECURITY_POLICY),
        make_element("title", title),
        make_element("style", style_sheet),
    )


def _build_failures_section(failures: Sequence[Result]) -> list[Element]:
    if not failures:
        return []
    elements = [make_element("h2", "Failures")]
    for index, result in enumerate(failures):
        status = make_element("b", result.status, class_="bad")
        test_id = make_element("code", result.title)
        message = make_element("pre", result.message)
        elements.append(make_details([status, " ", test_id], message, is_open=index < _MAX_OPEN_FAILURES))
    return elements


def _build_recipes_section(rows: Sequence[OverviewRow]) -> list[Element]:
    if not rows:
        return []
    sorted_rows = sort_failed_first(rows)
    header, *body = format_cells(sorted_rows)
    table = make_element("table", _build_table_row("th", header))
    for row, cells in zip(sorted_rows, body, strict=True):
        table_row = _build_table_row("td", cells)
        if row.failed:
            table_row.set("class", "failed")
        table.append(table_row)
    return [
        make_element("h2", "Recipes"),
        make_element("div", table, class_="scrolls"),
        make_element("p", "A change from the baseline is in brackets."),
    ]


def _build_table_row(cell_tag: str, cells: Sequence[str]) -> Element:
    cell_elements = [make_element(cell_tag, cell) for cell in cells]
    return make_element("tr", *cell_elements)


def _build_other_results_section(results: Sequence[Result]) -> list[Element]:
    """List the tests that did not fail, but have notes, have improved, or are in no suite and so in no table."""
    items = []
    for result in results:
        is_notable = bool(result.notes) or result.status == Status.IMPROVED or not result.suite
        if is_notable and not result.failed:
            description = " ".join([f"{result.status}.", result.changes, *result.notes])
            items.append(make_element("li", make_element("code", result.title), " ", description))
    if not items:
        return []
    return [make_element("h2", "Other results"), make_element("ul", *items)]


def _group_rows(rows: Sequence[OverviewRow], by: str) -> list[list[OverviewRow]]:
    """Group the neighbouring rows that have the same value of the attribute `by`. Groups with a failure come first."""
    groups = [list(group) for _, group in groupby(rows, key=lambda row: getattr(row, by))]
    return sorted(groups, key=lambda group: not _has_failure(group))


def _has_failure(rows: Sequence[OverviewRow]) -> bool:
    return any(row.failed for row in rows)


def _build_suite_section(suite_rows: Sequence[OverviewRow]) -> list[Element]:
    """Build the plots that compare the recipes of a suite, and then a folding section of plots for each recipe."""
    elements = []
    comparison_plots = plot_quality_against_size(suite_rows)
    if comparison_plots:
        elements.append(_build_plot_grid(comparison_plots))

    recipe_groups = _group_rows(suite_rows, by="recipe")
    for recipe_rows in recipe_groups:
        plots = _plot_recipe(recipe_rows)
        if not plots:
            continue
        failed = _has_failure(recipe_rows)
        name = make_element("b", recipe_rows[0].recipe)
        if failed:
            name.set("class", "bad")
        is_open = failed or len(recipe_groups) <= _MAX_OPEN_RECIPES
        elements.append(make_details([name], _build_plot_grid(plots), is_open))

    if not elements:
        return []
    return [make_element("h2", suite_rows[0].suite), *elements]


def _plot_recipe(recipe_rows: Sequence[OverviewRow]) -> list[Element]:
    """Plot the sparsity, the memory and the histograms of one recipe's model, as far as its results have them."""
    results: list[Result] = []
    for row in recipe_rows:
        results += row.results
    weights_result = next((result for result in results if result.sparsity), None)
    memory_result = _choose_memory_result(results)

    plots = []
    if weights_result:
        plots.append(plot_sparsity(weights_result))
    if memory_result:
        plots.append(plot_memory(memory_result))
    if weights_result and weights_result.histograms:
        plots.append(plot_histograms(weights_result))
    return plots


def _choose_memory_result(results: Sequence[Result]) -> Result | None:
    """Choose one result to plot the memory from, and prefer one that failed.

    One is enough, because the steps are those of the graph, and so the same on every runtime.
    """
    candidates = [result for result in results if result.steps]
    if not candidates:
        return None
    for result in candidates:
        if result.failed:
            return result
    return candidates[0]


def _build_sweep_section(sweep: SweepRecord) -> list[Element]:
    return [
        make_element("h2", f"FP8 sweep of {sweep.name}"),
        _build_plot_grid(plot_sweep(sweep)),
        make_element("pre", sweep.recipe),
    ]


def _build_plot_grid(plots: Sequence[Element]) -> Element:
    return make_element("div", *plots, class_="plots")
