"""A model that changes together with its evaluation data."""

import json
from dataclasses import replace

import numpy as np
import pytest

from harness.baselines import file_format
from harness.baselines.compare import compare
from harness.core.observation import Fingerprint, Observation
from harness.core.tolerance import Tolerance
from harness.core.verdict import Status
from tests.support import models

KEY = "net/shipped/accuracy"
TOLERANCES = {
    "top1": Tolerance(absolute=0.01, better="higher"),
    "f1": Tolerance(absolute=0.01, better="higher"),
    "snr_db[y]": Tolerance(absolute=0.5, better="higher"),
    "mismatches[y]": Tolerance(absolute=3, relative=0.12, better="lower"),
    "snr_db": Tolerance(absolute=3, better="higher"),
}


def figures(metrics, model="a", data="old", samples=400, slice_db=30):
    return Observation(
        metrics,
        TOLERANCES,
        slices=[{"name": "y[:, 0]", "snr_db": slice_db}],
        data=Fingerprint(data, samples),
        correct={"top1": bytes(samples // 8)},
        provenance={"model": model},
    )


@pytest.mark.parametrize(
    ("name", "before", "after", "samples", "status"),
    [
        # Two standard errors of the difference are 2 * sqrt(0.9 * 0.1 * 2 / 400) = 0.0424.
        ("top1", 0.9, 0.86, 400, Status.STALE),
        ("top1", 0.9, 0.855, 400, Status.REGRESSED),
        ("top1", 1.0, 0.975, 400, Status.REGRESSED),
        ("top1", 0.5, 0.9, 400, Status.STALE),
        ("snr_db[y]", 30, 29.1, 400, Status.STALE),
        ("snr_db[y]", 30, 28.9, 400, Status.REGRESSED),
        # Ten times the samples have ten times the mismatches, and a tenth of them a tenth.
        ("mismatches[y]", 100, 1100, 4000, Status.STALE),
        ("mismatches[y]", 100, 35, 40, Status.REGRESSED),
    ],
)
def test_what_is_clearly_worse(name, before, after, samples, status):
    stored = figures({name: before})
    assert compare(figures({name: after}, "b", "new", samples), stored).status is status
    assert compare(figures({name: after}, "a", "new", samples), stored).status is Status.STALE


@pytest.mark.parametrize(("model", "data", "warns"), [("b", "new", True), ("a", "new", False), ("b", "old", False)])
def test_a_better_figure_on_other_data_does_not_vouch_for_a_changed_model(model, data, warns):
    verdict = compare(figures({"top1": 0.95}, model, data), figures({"top1": 0.9}))
    assert any("easier data can hide a worse one" in remark.text for remark in verdict.remarks) is warns


def test_a_slice_can_be_clearly_worse():
    stored = figures({"snr_db[y]": 30})
    assert compare(figures({"snr_db[y]": 30}, "b", "new", slice_db=25), stored).status is Status.STALE
    assert compare(figures({"snr_db[y]": 30}, "b", "new", slice_db=0), stored).status is Status.REGRESSED


@pytest.mark.parametrize("data", ["old", "new"])
def test_a_changed_model_cannot_switch_to_another_metric(data):
    stored = figures({"top1": 0.9})
    assert compare(figures({"f1": 0.1}, "a", data), stored).status is Status.STALE
    verdict = compare(figures({"f1": 0.1}, "b", data), stored)
    assert verdict.status is Status.REGRESSED
    assert "Keep top1 until this model is merged" in verdict.remarks[-1].text


def test_a_changed_model_may_drop_one_of_two_metrics():
    stored = figures({"top1": 0.9, "snr_db[y]": 30})
    assert compare(figures({"snr_db[y]": 30}, "b"), stored).status is Status.STALE


def test_other_conditions_count_as_other_data():
    def memory(size, shape, model):
        tolerances = {"peak": Tolerance(relative=0.02, better="lower")}
        return Observation({"peak": size}, tolerances, conditions={"peak": shape}, provenance={"model": model})

    assert compare(memory(900, "[1, 9]", "a"), memory(100, "[1, 8]", "a")).status is Status.STALE
    assert compare(memory(900, "[1, 9]", "b"), memory(100, "[1, 8]", "a")).status is Status.REGRESSED


def test_a_lost_digest_does_not_vouch_for_the_model():
    stored = replace(figures({"top1": 0.9}), provenance={})
    assert compare(figures({"top1": 0.1}, data="new"), stored).status is Status.REGRESSED


@pytest.fixture
def branch(project, command):
    """A shipped model that is recorded on main, and a branch."""

    class Branch:
        def ruin_model(self):
            models.edit_weight(project.shipped, "conv2.weight", models.pruned(0.95))

        def keep_samples(self, selection):
            images, labels = models.digits()
            np.savez(project.data, images=images[selection], labels=labels[selection])

        def spoil_labels(self):
            images, labels = models.digits()
            np.savez(project.data, images=images, labels=np.concatenate([labels[:400], labels[400:][::-1]]))

        def record_anew(self, **flags):
            for path in (project.path / "baselines/net/shipped").iterdir():
                path.unlink()
            assert project.refresh(**flags).status == 0

        def objections(self):
            _, out, _ = command("diff", "--base", "main", "--json")
            changes = json.loads(out)["changes"]
            return {change["baseline"].removeprefix("baselines/net/"): change["objection"] for change in changes}

        def merge(self):
            project.commit()
            project.git("switch", "-qC", "main")
            project.git("switch", "-qC", "work")

    project.suite(recipes='{"shipped": recipes.Prebuilt("shipped.onnx")}', checks="[checks.Accuracy()]")
    project.record()
    branch = Branch()
    branch.merge()
    return branch


def test_removing_a_sample_does_not_hide_a_ruined_model(branch, project):
    before = project.baseline(KEY)
    branch.ruin_model()
    branch.keep_samples(slice(1, None))
    message = project.refresh(accept="new data").only_failure()
    assert "accuracy regressed" in message
    assert "The model has changed too" in message
    assert "--allow-worse" in message
    assert project.baseline(KEY) == before

    branch.record_anew(accept="new data")
    assert branch.objections()["shipped/accuracy.json"] == "Its reason was accepted without --allow-worse."
    branch.record_anew(accept="smaller", allow_worse=True)
    assert not any(branch.objections().values())


def test_an_unchanged_model_on_harder_data_needs_only_a_reason(branch, project):
    branch.spoil_labels()
    assert project.refresh(accept="harder data").status == 0
    assert project.baseline(KEY)["metrics"]["top1"] < 0.6
    assert branch.objections() == {"original/accuracy.json": None, "shipped/accuracy.json": None}


def test_a_sound_model_on_other_data_needs_only_a_reason(branch, project):
    models.rename_nodes(project.shipped)
    branch.keep_samples(slice(None, None, 2))
    assert project.refresh(accept="exported again, and new data").status == 0
    assert not any(branch.objections().values())


@pytest.mark.slow
@pytest.mark.parametrize("edit", ["restored", "removed"])
def test_a_reason_covers_the_digest_of_the_model(branch, project, edit):
    sound_digest = project.baseline(KEY)["provenance"]["model"]
    branch.ruin_model()
    branch.keep_samples(slice(1, None))
    branch.record_anew(accept="new data")
    if edit == "restored":
        project.edit_baseline(KEY, lambda document: document["provenance"].update(model=sound_digest))
    else:
        project.edit_baseline(KEY, lambda document: document["provenance"].pop("model"))
    assert branch.objections()["shipped/accuracy.json"] == "Its figures were edited after its reason was accepted."


def test_the_digest_cannot_be_changed_in_a_branch_of_its_own(branch, project, command):
    project.edit_baseline(KEY, lambda document: document["provenance"].update(model="0123456789abcdef"))
    assert branch.objections() == {"shipped/accuracy.json": "No reason was accepted."}
    assert "to 0123456789abcdef, with no change to its figures" in command("diff", "--base", "main")[1]


def test_last_years_allow_worse_does_not_cover_this_branch(branch, project):
    models.edit_weight(project.shipped, "conv2.weight", models.pruned(0.8))
    assert project.refresh(accept="last year", allow_worse=True).status == 0
    branch.merge()

    # The ruined model is first recorded on the few samples that it gets right, and then on all of them again.
    branch.ruin_model()
    images, labels = models.digits()
    is_right = models.run(project.shipped, {"image": images})[0].argmax(1) == labels
    branch.keep_samples(is_right)
    assert project.refresh(accept="cleaner data").status == 0
    branch.keep_samples(slice(None))
    assert project.refresh(accept="all data again").status == 0
    assert branch.objections()["shipped/accuracy.json"] == "Its reason was accepted without --allow-worse."


def test_a_reason_from_the_first_release_stays_valid(branch, project):
    branch.spoil_labels()
    assert project.refresh(accept="harder data").status == 0
    stored = file_format.loads((project.path / f"baselines/{KEY}.json").read_bytes())
    digest = file_format.digest_figures(stored.figures)
    project.edit_baseline(KEY, lambda document: document["accepted"].update(digest=digest))
    assert not any(branch.objections().values())
