"""The manual's examples run, and its links lead somewhere."""

import re
import shlex

import pytest

from tests.support.models import ROOT, edit_weight, pruned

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


def test_the_three_commands_lead_to_a_green_gate(project, command):
    (lines,) = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/start.md").read_text(encoding="utf-8"), re.DOTALL)
    assert [command(*shlex.split(line, comments=True)[1:])[0] for line in lines.splitlines()] == [0, 0, 0]


def test_the_failure_in_the_readme_is_a_real_one(project):
    readme = PAGES[0].read_text(encoding="utf-8")
    suite, failure = (re.search(f"```{kind}\n(.*?)\n```", readme, re.DOTALL)[1] for kind in ("python", "text"))
    (project.path / "test_digits.py").write_text(suite, encoding="utf-8")
    project.record("-k", "weights and shipped")
    edit_weight(project.shipped, "conv2.weight", pruned(0.25))
    assert project.gate("-k", "weights and shipped").only_failure() == failure
