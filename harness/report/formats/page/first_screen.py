"""The top of the HTML report, which tells a reviewer what got worse, by how much, where, and with which reason."""

from collections.abc import Sequence
from xml.etree.ElementTree import Element

from harness.core.text import pluralize
from harness.report.formats.page.markup import make_details, make_element
from harness.report.merge_advice import Finding, MergeAdvice
from harness.report.result import MovedFigure, Result

# So many findings fit on the first screen of a laptop. The others are folded.
_MAX_OPEN_FINDINGS = 6
_MAX_NAMED_TESTS = 3
_CLASS_BY_VERDICT = {"stop": "bad", "review": "warning", "go": "good"}


def build_answer(advice: MergeAdvice) -> Element:
    """Build the sentence that opens the page."""
    return make_element("p", advice.sentence, class_=f"answer {_CLASS_BY_VERDICT[advice.verdict]}")


def build_findings(findings: Sequence[Finding]) -> list[Element]:
    """Build the table of what got worse or changed."""
    if not findings:
        return []
    elements = [_build_table(findings[:_MAX_OPEN_FINDINGS])]
    other_findings = findings[_MAX_OPEN_FINDINGS:]
    if other_findings:
        elements.append(make_details([f"{len(other_findings):,} more"], _build_table(other_findings), is_open=False))
    return elements


def build_stored_reasons(results: Sequence[Result]) -> list[Element]:
    """List the reasons that the baselines carry, for a report that does not know which of them a branch has added."""
    titles_by_reason: dict[str, list[str]] = {}
    for result in results:
        if result.reason and not result.written:
            titles_by_reason.setdefault(result.reason, []).append(result.title.rpartition(".py::")[2])
    if not titles_by_reason:
        return []
    items = []
    for reason, titles in titles_by_reason.items():
        named_titles = ", ".join(titles[:_MAX_NAMED_TESTS])
        if len(titles) > _MAX_NAMED_TESTS:
            named_titles += f" and {len(titles) - _MAX_NAMED_TESTS:,} more"
        items.append(make_element("li", make_element("q", reason), " for ", make_element("code", named_titles)))
    summary = f"The baselines were last accepted with {pluralize(len(items), 'reason')}"
    hint = make_element(
        "p", "To see what this branch accepts, make the report with ", make_element("code", "--base"), "."
    )
    content = make_element("div", make_element("ul", *items), hint)
    return [make_details([summary], content, is_open=len(items) <= _MAX_OPEN_FINDINGS)]


def _build_table(findings: Sequence[Finding]) -> Element:
    headings = [make_element("th", heading) for heading in ("what", "where, and by how much", "reason")]
    rows = [_build_row(finding) for finding in findings]
    return make_element("table", make_element("tr", *headings), *rows, class_="findings")


def _build_row(finding: Finding) -> Element:
    status = make_element("b", finding.status, class_="bad" if finding.reason is None else "warning")
    moves = [_build_move(figure) for figure in finding.figures]
    if finding.remark:
        moves.append(make_element("div", finding.remark))
    reason = make_element("td", "not accepted", class_="unaccepted")
    if finding.reason is not None:
        reason = make_element("td", make_element("q", finding.reason))
    return make_element("tr", make_element("td", status, " ", finding.title), make_element("td", *moves), reason)


def _build_move(figure: MovedFigure) -> Element:
    """Build a line such as "conv2 sparsity 0 → 0.25 +0.25"."""
    parts: list[Element | str] = []
    if figure.place:
        parts += [make_element("code", figure.place), " "]
    parts.append(f"{figure.figure} {figure.baseline} → {figure.observed}")
    if figure.change:
        parts += [" ", make_element("b", figure.change)]
    return make_element("div", *parts)
