"""A team's week, in a real git repository and with the real command."""

import shlex

import pytest

from tests.support import models

RECIPES = '{"shipped": recipes.Prebuilt("shipped.onnx"), "old": recipes.Prebuilt("model.onnx")}'
CHECKS = "[checks.Accuracy(), checks.Weights()]"


@pytest.mark.slow
def test_a_week(project):
    def harness(*arguments, status):
        done = project.command(*arguments)
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout

    def diff(status):
        return harness("diff", "--base", "main", status=status)

    # Record.
    project.suite(recipes=RECIPES, checks=CHECKS)
    harness("refresh", status=0)
    project.commit()

    # Branch, regress, fail.
    project.git("switch", "-qc", "smaller")
    models.edit_weight(project.shipped, "conv2.weight", models.pruned(0.9))
    assert "net / shipped: accuracy regressed" in harness("check", status=1)

    # A reason alone does not cover a drop, so someone deletes the baseline and records it anew.
    harness("refresh", "--accept", "pruned", status=1)
    (project.path / "baselines/net/shipped/accuracy.json").unlink()
    harness("refresh", status=0)
    project.commit()
    caught = diff(1)
    assert "worsened   baselines/net/shipped/accuracy.json" in caught
    assert "NOT ACCEPTED: No reason was accepted." in caught

    # The commands that it prints lead to an accepted reason.
    restore, accept = (shlex.split(line) for line in caught.splitlines()[-2:])
    project.git(*restore[1:])
    harness(*(word.replace("why", "half the size") for word in accept[1:]), status=0)
    project.commit()
    assert "Reason: half the size" in diff(0)

    # Meanwhile main moves on, which is not this branch's doing. Merge.
    project.git("switch", "-q", "main")
    project.suite(recipes=RECIPES, checks=CHECKS.replace("Accuracy()", "Accuracy(max_drop=0.005)"))
    harness("refresh", "-k", "old", status=0)
    project.commit()
    project.git("switch", "-q", "smaller")
    assert "old" not in diff(0)
    project.git("switch", "-q", "main")
    project.git("merge", "-q", "--no-edit", "smaller")
    harness("check", status=0)

    # A recipe is retired. Prune.
    project.git("switch", "-qc", "tidy")
    project.suite(recipes='{"shipped": recipes.Prebuilt("shipped.onnx")}', checks=CHECKS)
    assert "harness prune --accept" in harness("check", status=1)
    harness("prune", "--check", status=1)
    assert "Removed 2 baselines" in harness("prune", "--accept", "no longer shipped", status=0)
    project.commit()
    assert diff(0).count("Reason: no longer shipped") == 2
    harness("check", status=0)
    assert project.git("status", "--porcelain") == ""
