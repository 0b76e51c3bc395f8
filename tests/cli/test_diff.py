import json
import shlex
import subprocess
import sys

import pytest

from tests.support import models

KEY = "_tests/test_gate/test_score"


@pytest.fixture
def team(project, command):
    """One figure, recorded on main, and a branch."""

    class Team:
        file = project.path / f"baselines/{KEY}.json"

        def score(self, value, *flags, tolerance=0.01, better="higher", **consent):
            check = f"model_baseline.check({{'f': {value}}}, {tolerance}, {better!r})"
            project.write(f"def test_score(model_baseline):\n    {check}")
            assert project.refresh(*flags, **consent).status == 0

        def diff(self):
            status, out, _ = command("diff", "--base", "main", "--json")
            changes = json.loads(out)["changes"]
            assert status == any(change["failed"] for change in changes)
            return [(change["change"], change["objection"]) for change in changes]

        def merge(self):
            project.commit()
            project.git("switch", "-qC", "main")
            project.git("switch", "-qC", "work")

    team = Team()
    team.score(0.9)
    team.merge()
    return team


NO_REASON = "No reason was accepted."


def test_what_needs_no_reason(team, project):
    assert team.diff() == []
    team.file.write_bytes(team.file.read_bytes().replace(b"\n", b"\r\n"))
    (project.path / "baselines/other-tool.json").write_text('{"schema": 7}')
    assert team.diff() == []
    team.score(0.9, tolerance=0.001)
    assert team.diff() == [("tightened", None)]
    team.score(0.95, tolerance=0.001)
    (team.file.parent / "test_new.json").write_bytes(team.file.read_bytes())
    assert team.diff() == [("improved", None), ("appeared", None)]


@pytest.mark.parametrize(
    ("value", "options", "kind"),
    [(0.5, {}, "worsened"), (0.895, {}, "worsened"), (0.9, {"tolerance": 0.1}, "loosened")],
    ids=["worse", "worse within the tolerance", "loosened"],
)
def test_deleting_and_recording_anew(team, value, options, kind):
    team.file.unlink()
    team.score(value, **options)
    assert team.diff() == [(kind, NO_REASON)]


def test_a_drop_needs_allow_worse_however_it_is_recorded(team):
    team.file.unlink()
    team.score(0.5, accept="retrained")
    assert team.diff() == [("worsened", "Its reason was accepted without --allow-worse.")]
    team.file.unlink()
    team.score(0.5, accept="retrained", allow_worse=True)
    assert team.diff() == [("worsened", None)]


def test_a_reason_outlives_later_refreshes_but_no_edit(team, project):
    team.score(0.5, accept="smaller", allow_worse=True)
    team.score(0.6)
    assert team.diff() == [("worsened", None)]
    team.score(0.6, tolerance=0.02, accept="noisy")
    assert team.diff() == [("worsened", None)]
    project.edit_baseline(KEY, lambda document: document["metrics"].update(f=0.1))
    team.score(0.2, tolerance=0.02)
    assert team.diff() == [("worsened", "Its figures were edited after its reason was accepted.")]


def test_a_reason_from_history_covers_nothing(team):
    team.score(0.5, accept="last year", allow_worse=True)
    old = team.file.read_bytes()
    team.merge()
    team.score(0.9)
    team.merge()
    team.file.write_bytes(old)
    assert team.diff() == [("worsened", "Its reason was accepted before this branch.")]
    team.score(0.6)
    assert team.diff() == [("worsened", "Its reason was accepted before this branch.")]


def test_a_new_variant_is_held_against_the_plain_baseline(team, project):
    variant = team.file.with_name("test_score@ci.json")
    variant.write_text(team.file.read_text().replace("0.9", "0.5"))
    assert team.diff() == [("worsened", NO_REASON)]
    variant.unlink()
    team.score(0.5, "--harness-variant", "ci", accept="another processor", allow_worse=True)
    assert team.diff() == [("worsened", None)]


def test_a_damaged_baseline(team):
    team.file.write_text("<<<<<<< HEAD\n")
    assert team.diff() == [("damaged", "It cannot be read: it holds the markers of a merge conflict.")]


@pytest.mark.slow
def test_a_removal_needs_a_record_of_this_branch(team, project, command):
    project.write("")
    assert command("prune", "--accept", "retired")[0] == 0
    assert team.diff() == [("vanished", None)]
    team.score(0.9)
    team.merge()
    project.write("")
    assert command("prune")[0] == 0
    assert team.diff() == [("vanished", "No reason for its removal is recorded.")]
    project.git("restore", "baselines")
    assert command("prune", "--accept", "retired")[0] == 0
    assert team.diff() == [("vanished", None)]


def test_from_any_folder_and_for_a_project_below_the_top(team, project, monkeypatch):
    (project.path / "sub dir").mkdir()
    project.git("mv", "baselines", "sub dir")
    assert team.diff() == []
    team.merge()
    (project.path / "sub dir/baselines" / f"{KEY}.json").unlink()
    monkeypatch.chdir(project.pytester.mkdir("elsewhere"))
    assert [kind for kind, _ in team.diff()] == ["vanished"]


def test_a_shallow_clone_is_told_what_to_fetch(team, project, command, monkeypatch, tmp_path):
    team.score(0.95)
    project.commit()
    project.git("clone", "-q", "--depth=1", "--branch=work", project.path.as_uri(), str(tmp_path / "clone"))
    monkeypatch.chdir(tmp_path / "clone")
    status, _, error = command("diff", "--base", "origin/main")
    assert (status, "in this shallow clone" in error) == (2, True)
    project.git(*shlex.split(error.split("`")[1])[1:], "-q", cwd=tmp_path / "clone")
    assert command("diff", "--base", "origin/main")[0] == 0


def test_calls_that_cannot_be_used(project, command):
    assert "Run this in your repository" in command("diff", "--base", "main")[2]
    project.commit()
    assert "no baselines" in command("diff", "--base", "main")[2]
    for ref in ("mian", "--output=x"):
        status, _, error = command("diff", f"--base={ref}")
        assert (status, f"There is no commit {ref!r}" in error) == (2, True)


def test_it_imports_neither_pytest_nor_numpy(team):
    code = "import sys; from harness.cli import main; main(['diff', '--base=main']); print(*sys.modules)"
    assert not {"numpy", "pytest"} & set(subprocess.check_output([sys.executable, "-c", code], text=True).split())


def test_a_figure_with_no_direction_cannot_drift(team):
    team.score(0.9, better=None)
    team.merge()
    team.file.unlink()
    team.score(0.904, better=None)
    assert team.diff() == [("changed", NO_REASON)]


@pytest.mark.parametrize(("check", "table", "column"), [("weights", "layers", "numel"), ("fidelity", "slices", "rms")])
def test_a_column_that_only_sets_an_allowance_counts_too(team, project, check, table, column):
    project.suite(checks=f"[checks.{check.title()}()]")
    project.record()
    team.merge()
    project.edit_baseline(f"net/original/{check}", lambda document: document[table][1].update({column: 1}))
    assert team.diff() == [("changed", NO_REASON)]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("suite", "recipe", "more", "path"),
    [
        ("renamed", "shipped", "", "renamed/shipped/accuracy"),
        ("net", "release", "", "net/release/accuracy"),
        ("renamed", "release", "", "renamed/release/accuracy"),
        ("net", "shipped", 'runtimes=["onnxruntime"]', "net/shipped/accuracy.onnxruntime"),
    ],
)
def test_a_new_name_does_not_hide_a_drop(project, command, suite, recipe, more, path):
    def declare(suite, recipe, more=""):
        accuracy = "checks=[checks.Accuracy()]"
        named = f'{{"{recipe}": recipes.Prebuilt("shipped.onnx")}}'
        project.write(f'Suite("{suite}", "model.onnx", evaluation=DATA, recipes={named}, {accuracy}, {more})')
        project.refresh()
        assert project.command("prune", "--accept", "renamed").returncode == 0

    def objections():
        changes = json.loads(command("diff", "--base", "main", "--json")[1])["changes"]
        return [(change["baseline"], change["objection"], change["details"]) for change in changes if change["failed"]]

    declare("net", "shipped")
    project.commit()
    declare(suite, recipe, more)
    assert objections() == []
    (project.path / f"baselines/{path}.json").unlink()
    models.edit_weight(project.shipped, "conv2.weight", models.pruned(0.9))
    project.record()
    ((baseline, objection, details),) = objections()
    assert (baseline, objection) == (f"baselines/{path}.json", NO_REASON)
    assert details.startswith("It replaces net/shipped/accuracy.json. top1 0.9")
    (project.path / baseline).unlink()
    project.refresh(accept="pruned", allow_worse=True)
    assert objections() == []


@pytest.mark.slow
@pytest.mark.parametrize(
    ("max_drop", "pruned", "flags", "expected"),
    [
        (0.01, 0, ["--harness-variant=ci"], []),
        (0.01, 0.9, ["--harness-variant=ci"], ["worsened"]),
        (0.5, 0, [], ["loosened"]),
    ],
)
def test_a_new_name_hides_neither_a_variants_drop_nor_a_looser_tolerance(
    project, command, max_drop, pruned, flags, expected
):
    def declare(recipe, max_drop):
        named = f'{{"{recipe}": recipes.Prebuilt("shipped.onnx")}}'
        project.suite(recipes=named, checks=f"[checks.Accuracy(max_drop={max_drop})]")

    declare("shipped", 0.01)
    project.record()
    project.commit()
    declare("release", max_drop)
    assert project.command("prune", "--accept", "renamed").returncode == 0
    models.edit_weight(project.shipped, "conv2.weight", models.pruned(pruned))
    project.refresh(*flags)
    changes = json.loads(command("diff", "--base", "main", "--json")[1])["changes"]
    assert [change["change"] for change in changes if change["failed"] and "release" in change["baseline"]] == expected
