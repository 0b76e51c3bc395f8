"""`harness history`, in real repositories."""

import json

import pytest

from tests.support import models

PATH = "baselines/net/int8/accuracy.json"


@pytest.fixture
def store(project):
    """A function that commits a baseline, and returns the commit's hash."""

    def store(top1, reason=None, path=PATH, **more):
        document = {"schema": 1, "metrics": {"top1": top1}, "tolerances": {"top1": {"absolute": 0.01}}, **more}
        if reason:
            document["accepted"] = {"reason": reason, "digest": reason, "allow_worse": True}
        (project.path / path).parent.mkdir(parents=True, exist_ok=True)
        (project.path / path).write_text(json.dumps(document))
        project.commit()
        return project.git("rev-parse", "HEAD").strip()

    return store


@pytest.fixture
def history(command):
    """A function that gives the top-1 and the reason of each entry, by the baseline's path."""

    def history(*selection):
        status, out, errors = command("history", "--json", *selection)
        assert status == 0, errors
        return {
            baseline["baseline"]: [
                ((entry["metrics"] or {}).get("top1"), entry["reason"]) for entry in baseline["entries"]
            ]
            for baseline in json.loads(out)["baselines"]
        }

    return history


def test_each_figure_with_its_commit_date_and_reason_and_the_drift(store, command, monkeypatch):
    monkeypatch.setenv("GIT_COMMITTER_DATE", "2026-03-04T12:00:00")
    commits = [store(0.95), store(0.9, "4 bits\x1b[2J"), store(0.92, "4 bits\x1b[2J")]
    store(0.92, "4 bits\x1b[2J", provenance={"onnx": "1.21"})
    assert [line.split() for line in command("history")[1].splitlines()] == [
        [PATH],
        ["date", "commit", "top1", "reason"],
        ["2026-03-04", commits[0][:10], "0.95"],
        ["2026-03-04", commits[1][:10], "0.9", "4", "bits\\x1b[2J"],
        ["2026-03-04", commits[2][:10], "0.92"],
        ["drift", "-0.03"],
    ]
    (baseline,) = json.loads(command("history", "--json")[1])["baselines"]
    assert ([entry["commit"] for entry in baseline["entries"]], baseline["drift"]) == (commits, {"top1": -0.03})


def test_renames_keep_apart_two_recipes_that_are_equal_now(project, store, history):
    store(0.7, path="baselines/net/a/accuracy.json")
    store(0.8, path="baselines/net/b/accuracy.json")
    for recipe in "ab":
        store(0.9, path=f"baselines/net/{recipe}/accuracy.json")
    (project.path / "vision").mkdir()
    project.git("mv", "baselines", "vision")
    project.git("mv", "vision/baselines/net", "vision/baselines/digits")
    project.commit()
    project.git("rm", "-rq", "vision/baselines/digits/b")
    store(0.5, "renamed and worse", path="vision/baselines/digits/c/accuracy.json")
    store(0.1, path="baselines/net/a/accuracy.json")
    assert history() == {
        "baselines/net/a/accuracy.json": [(0.1, None)],
        "vision/baselines/digits/a/accuracy.json": [(0.7, None), (0.9, None), (0.9, None)],
        "vision/baselines/digits/c/accuracy.json": [(0.8, None), (0.9, None), (0.9, None), (0.5, "renamed and worse")],
    }


def test_a_recipe_that_is_renamed_and_changed_in_one_commit_keeps_its_drift(project, store, history, command):
    store(0.9, provenance={"recipe": "Static()"})
    project.git("rm", "-q", PATH)
    store(0.5, "7 bits", "baselines/net/q7/accuracy.json", provenance={"recipe": "Static(reduce_range=True)"})
    assert history() == {"baselines/net/q7/accuracy.json": [(0.9, None), (0.5, "7 bits")]}
    assert "'net/q8' names no committed baseline" in command("history", "net/q8")[2]


def test_a_merge_keeps_the_reasons_of_its_branch_and_drops_what_it_threw_away(project, store, history):
    store(0.95)
    project.git("switch", "-qc", "kept")
    store(0.9, "first")
    store(0.85, "second")
    project.git("switch", "-q", "main")
    store(0.5, "thrown away")
    store(0.3, path="baselines/net/int4/accuracy.json")
    project.git("merge", "-q", "-X", "theirs", "-m", "Merge", "kept")
    assert history("net/int8") == {PATH: [(0.95, None), (0.9, "first"), (0.85, "second")]}

    project.git("switch", "-q", "kept")
    store(0.8, "third")
    project.git("switch", "-q", "main")
    store(0.7, "fourth")
    project.git("merge", "-q", "-s", "ours", "--no-commit", "kept")
    store(0.75, "resolved")
    assert history(PATH)[PATH][-2:] == [(0.7, "fourth"), (0.75, "resolved")]


def test_deleting_or_damaging_a_baseline_does_not_hide_its_past(project, store, history):
    store(0.95)
    (project.path / PATH).write_text("<<<<<<< HEAD")
    project.commit()
    (project.path / PATH).unlink()
    project.commit()
    store(0.5)
    assert history() == {PATH: [(0.95, None), (None, None), (0.5, None)]}


def test_a_shallow_clone_and_a_project_with_no_history(project, store, command, tmp_path, monkeypatch):
    assert command("history")[0] == 2
    project.commit()
    assert "No baseline of this folder is committed" in command("history")[2]
    store(0.95)
    store(0.9)
    assert "shallow" not in command("history")[1]
    project.git("clone", "-q", "--depth=1", project.path.as_uri(), tmp_path / "clone")
    monkeypatch.chdir(tmp_path / "clone")
    assert (
        "git fetch --unshallow" in command("history")[1],
        json.loads(command("history", "--json")[1])["shallow"],
    ) == (True, True)


def test_layers_and_a_selection_by_tests(project, command, history):
    project.suite(recipes='{"shipped": recipes.Prebuilt("shipped.onnx")}', checks="[checks.Weights()]")
    project.record()
    project.commit()
    models.edit_weight(project.shipped, "conv2.weight", models.pruned(0.25))
    project.refresh(accept="pruned")
    project.commit()
    for selection in (["test_gate.py::net::weights[shipped]"], ["-k", "shipped"], ["baselines/net/shipped/"]):
        assert history(*selection) == {"baselines/net/shipped/weights.json": [(None, None), (None, "pruned")]}
    out = command("history")[1]
    assert ("conv2 sparsity 0 → 0.25" in out, "1 other baseline never changed" in out) == (True, True)


def test_the_page_has_a_chart_and_a_reason_stays_text(project, store, command):
    store(0.95)
    store(0.9, "<script>alert(1)</script>")
    assert command("history", "--html", "history.html")[0] == 0
    page = (project.path / "history.html").read_text()
    assert (page.count("<svg"), page.count("<circle"), "<script" in page, "&lt;script&gt;" in page) == (
        1,
        2,
        False,
        True,
    )
