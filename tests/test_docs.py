"""The manual's examples run, and its links lead somewhere."""

import re

import pytest

from tests.support.models import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLES = [
    pytest.param(code, id=f"{page.stem}-{number}")
    for page in PAGES
    for number, code in enumerate(re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL))
]


@pytest.mark.parametrize("code", EXAMPLES)
def test_an_example_records_its_baselines(project, code):
    (project.path / "test_example.py").write_text(code, encoding="utf-8")
    assert len(project.record().passed) == len(project.files()) > 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links(page):
    for file, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text(encoding="utf-8")):
        target = (page.parent / file if file else page).read_text(encoding="utf-8")
        headings = [text.lower().replace(" ", "-") for text in re.findall(r"^#+ (.*)", target, re.MULTILINE)]
        assert anchor in ("", *headings), f"{file}#{anchor}"
