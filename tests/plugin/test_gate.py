"""The gate through real pytest runs: each kind of damage fails the test that it should, and only that."""

import re
import shutil

import numpy as np
import onnx
import pytest

from tests.support import models

SHIPPED = '{"shipped": recipes.Prebuilt("shipped.onnx")}'
ALL = {f"{check}[{r}]" for check in ("accuracy", "fidelity", "weights", "memory") for r in ("original", "shipped")}


@pytest.fixture
def recorded(project):
    project.suite(recipes=SHIPPED)
    project.record()
    return project


def test_without_baselines_all_fails_and_nothing_is_written(project):
    project.suite(recipes=SHIPPED)
    run = project.gate()
    assert set(run.failed) == ALL
    assert 'harness refresh "test_gate.py::net::memory[shipped]"' in run.failed["memory[shipped]"]
    assert not (project.path / "baselines").exists()


def test_the_unchanged_model_passes_and_a_refresh_leaves_every_byte(recorded):
    before = recorded.files()
    assert sorted(before) == sorted(f"net/{test[:-1].split('[')[1]}/{test.split('[')[0]}.json" for test in ALL)
    run = recorded.gate()
    assert (run.status, run.passed) == (0, ALL)
    assert recorded.refresh(accept="nothing", allow_worse=True).status == 0
    assert recorded.files() == before
    assert not any(str(recorded.path).encode() in content for content in before.values())


def test_an_accuracy_drop(recorded):
    models.edit_weight(recorded.shipped, "fc.bias", lambda bias: bias + 30 * np.eye(10)[3])
    images, labels = models.digits()
    top1 = np.mean(models.run(recorded.shipped, {"image": images})[0].argmax(1) == labels)
    run = recorded.gate()
    assert set(run.failed) == {"accuracy[shipped]", "fidelity[shipped]", "weights[shipped]"}
    assert run.failed["accuracy[shipped]"].startswith("net / shipped: accuracy regressed")
    assert f"{top1:.4g}" in run.failed["accuracy[shipped]"]
    assert "logits[:, 3]" in run.failed["fidelity[shipped]"]


def test_a_sparsity_shift_reads_as_the_manual_shows_it(project):
    project.suite(recipes=SHIPPED, checks="[checks.Accuracy(), checks.Weights(), checks.Memory()]")
    project.record()
    was = project.baseline("net/shipped/weights")["provenance"]["model"]
    models.edit_weight(project.shipped, "conv2.weight", models.pruned(0.25))
    message = project.gate().only_failure()
    now = message.partition(" → ")[2][:16]
    assert message.splitlines() == [
        "net / shipped: weights changed",
        "",
        "  layer   metric     baseline   observed   allowed   change",
        "  conv2   sparsity   0          0.25       ±0.02     +0.25",
        "",
        "  Changed since the baseline:",
        f"    model   {was} → {now}",
        "",
        "  Baseline: baselines/net/shipped/weights.json",
        '  If this is intended: harness refresh --accept "why" "test_gate.py::net::weights[shipped]"',
    ]


def test_memory_growth(recorded):
    models.hold_an_activation(recorded.shipped)
    run = recorded.gate()
    assert set(run.failed) == {"memory[shipped]"}
    assert "+8 KiB (+50%)" in run.only_failure()
    assert "needless_max" in run.only_failure()


def test_renamed_nodes_are_no_change(recorded):
    before = recorded.files()
    models.rename_nodes(recorded.shipped)
    models.rename_nodes(recorded.model)
    assert recorded.record().passed == ALL
    assert recorded.files() == before


def test_models_that_break_together_fail_on_the_original(recorded):
    for path in (recorded.model, recorded.shipped):
        models.edit_weight(path, "fc.bias", lambda bias: bias + 0.5)
    failed = recorded.gate().failed
    assert failed.keys() == {"fidelity[original]", "weights[original]", "weights[shipped]"}
    assert "net / original: fidelity changed" in failed["fidelity[original]"]


def test_a_recipe_that_gets_worse_shows_its_changed_options(project):
    project.suite(calibration="DATA.split(30)[0]", recipes='{"int8": recipes.Static(per_channel=True)}')
    project.record()
    project.suite(calibration="DATA.split(30)[0]", recipes='{"int8": recipes.Static(weight_type="qint4")}')
    failed = project.gate().failed
    assert "Static(per_channel=True) → Static(weight_type='qint4')" in failed["fidelity[int8]"]
    assert re.search(r"conv1 +dtype +i8 +i4", failed["weights[int8]"])
    assert sorted(path.name for path in project.path.glob("*.onnx")) == ["model.onnx", "shipped.onnx"]


def test_broken_preprocessing_regresses_and_new_data_are_stale(project):
    project.suite(checks="[checks.Accuracy()]")
    project.record()
    project.suite(checks="[checks.Accuracy()]", evaluation="DATA.map(lambda x: {'image': x['image'][..., ::-1]})")
    message = project.gate().only_failure()
    assert "accuracy regressed" in message
    assert "preprocessed data" in message

    project.suite(checks="[checks.Accuracy()]", evaluation="DATA.split(200)[0]")
    assert "were 797 samples" in project.refresh().only_failure()
    old = project.baseline("net/original/accuracy")["metrics"]["top1"]
    run = project.refresh(accept="a smaller set")
    assert f"top1 {old:.4g} → {project.baseline('net/original/accuracy')['metrics']['top1']:.4g}" in run.output
    assert project.gate().status == 0


def test_accept_cannot_swallow_a_drop_in_accuracy(recorded):
    before = recorded.files()
    models.edit_weight(recorded.shipped, "conv2.weight", models.pruned(0.95))
    assert len(recorded.refresh().failed) == 3
    assert recorded.files() == before

    run = recorded.refresh(accept="retrained")
    assert (run.status, set(run.failed)) == (1, {"accuracy[shipped]", "fidelity[shipped]"})
    assert [name for name, content in recorded.files().items() if content != before[name]] == [
        "net/shipped/weights.json"
    ]

    assert recorded.refresh(accept="pruned on purpose", allow_worse=True).status == 0
    assert recorded.baseline("net/shipped/accuracy")["accepted"]["reason"] == "pruned on purpose"
    assert recorded.gate().status == 0


def test_an_improvement_passes_says_so_and_is_kept_only_by_a_refresh(project):
    project.suite(recipes=SHIPPED, checks="[checks.Accuracy()]")
    models.edit_weight(project.shipped, "conv2.weight", models.pruned(0.95))
    project.record()
    before = project.files()
    shutil.copyfile(project.model, project.shipped)
    run = project.gate()
    assert (run.status, project.files()) == (0, before)
    assert "improved   test_gate.py::net::accuracy[shipped]   top1 " in run.output
    project.record()
    assert project.baseline("net/shipped/accuracy")["correct"] == project.baseline("net/original/accuracy")["correct"]


def test_no_refresh_lifts_a_floor(project):
    project.suite(recipes=SHIPPED, checks="[checks.Accuracy(retain=0.98)]")
    models.edit_weight(project.shipped, "conv2.weight", models.pruned(0.95))
    assert "accuracy is past its floor" in project.refresh(accept="please", allow_worse=True).only_failure()
    assert list(project.files()) == ["net/original/accuracy.json"]


@pytest.mark.parametrize(
    ("check", "said"),
    [
        ("Accuracy(max_drop=0.05)", "absolute tolerance of top1 went from 0.01 to 0.05"),
        ("Accuracy(alpha=None)", "`alpha` of top1 (0.01) was removed"),
        ("Accuracy(metrics.TopK(2))", "top1 is in the baseline, but is no longer checked"),
        ("Fidelity(cap=30)", "tolerance of sketch went from 0.001 to 0.0316"),
        ("Weights(max_shift=0.5)", "tolerance of sparsity went from 0.02 to 0.5"),
        ("Memory(max_growth=0.5)", "relative tolerance of weight_bytes went from 0.02 to 0.5"),
    ],
)
def test_a_loosened_check_needs_a_reason(project, check, said):
    project.suite(checks=f"[checks.{check.partition('(')[0]}()]")
    project.record()
    project.suite(checks=f"[checks.{check}]")
    message = project.refresh().only_failure()
    assert "is stale" in message
    assert said in message
    assert (project.refresh(accept="noisy").status, project.gate().status) == (0, 0)


def test_deleting_a_check_or_a_recipe_fails_until_its_baseline_goes(recorded):
    before = recorded.files()
    recorded.suite(checks="[checks.Accuracy(), checks.Weights(), checks.Memory()]")
    run = recorded.refresh(accept="tidy", allow_worse=True)
    assert set(run.failed) == {test for test in ALL if "shipped" in test or "fidelity" in test}
    assert "baselines/net/original/fidelity.json belongs to" in run.failed["fidelity[original]"]
    assert recorded.files() == before
    shutil.rmtree(recorded.path / "baselines/net/shipped")
    (recorded.path / "baselines/net/original/fidelity.json").unlink()
    assert recorded.gate().status == 0


def test_a_selection_leaves_the_other_baselines_alone(recorded):
    run = recorded.gate("-k", "weights and shipped")
    assert (run.status, run.passed) == (0, {"weights[shipped]"})


def test_a_baseline_that_cannot_be_written_fails_the_refresh(project):
    project.suite(checks="[checks.Weights()]")
    (project.path / "baselines").write_text("in the way")
    assert "weights.json cannot be written" in project.refresh().only_failure()


def test_names_from_a_model_stay_text(project):
    project.suite(model='"odd.onnx"', checks="[checks.Weights()]")
    nodes, shape = [models.node("MatMul", "x w", "y", "a\x1b[2J\nb")], ["n", 20]
    for fill, action in ((1, project.record), (0, project.gate)):
        models.save(project.path / "odd.onnx", nodes, {"x": shape}, {"y": shape}, {"w": np.full((20, 20), fill, "f")})
        run = action()
    assert r"a\x1b[2J\nb   sparsity" in run.only_failure()
    assert "\x1b" not in run.output


def test_a_renamed_output_needs_a_reason_and_cannot_hide_a_drop(project):
    def export(output):
        project.suite(recipes=SHIPPED, checks=f"[checks.Accuracy(metrics.Top1(output={output!r})), checks.Fidelity()]")
        for path in (project.model, project.shipped):
            model = onnx.load(path)
            model.graph.node[-1].output[0] = model.graph.output[0].name = output
            onnx.save(model, path)

    export("logits")
    project.record()
    export("scores")
    assert "snr_db[logits] is now snr_db[scores]" in project.refresh().failed["fidelity[shipped]"]
    assert (project.refresh(accept="renamed").status, project.gate().status) == (0, 0)
    export("output_0")
    models.edit_weight(project.shipped, "conv2.weight", models.pruned(0.95))
    assert set(project.refresh(accept="renamed").failed) == {"accuracy[shipped]", "fidelity[shipped]"}


def test_another_cap_is_no_change_of_the_model(project):
    project.suite(recipes=SHIPPED, checks="[checks.Fidelity()]")
    project.record()
    project.suite(recipes=SHIPPED, checks="[checks.Fidelity(cap=90)]")
    assert project.gate().status == 0
    project.suite(recipes=SHIPPED, checks="[checks.Fidelity(cap=50)]")
    assert "is stale" in project.gate().failed["fidelity[shipped]"]
    assert (project.refresh(accept="noisy").status, project.gate().status) == (0, 0)


@pytest.mark.parametrize("length", [50, 200])
def test_a_peak_at_another_length_of_input_is_stale_not_better_or_worse(project, length):
    models.save(project.model, [models.node("Relu", "x", "y")], {"x": ["n", "t"]}, {"y": None})
    project.suite(evaluation="[np.ones(100)]", checks="[checks.Memory()]")
    project.record()
    project.suite(evaluation=f"[np.ones({length})]", checks="[checks.Memory()]")
    assert f"with inputs of [1, 100], and now with inputs of [1, {length}]" in project.refresh().only_failure()
    assert (project.refresh(accept="new data").status, project.gate().status) == (0, 0)
    assert project.baseline("net/original/memory")["metrics"]["peak_activation_bytes"] == 4 * length


def test_paths_with_spaces_and_accents_and_data_in_float64(project):
    (folder := project.path / "modèles finaux/été 2").mkdir(parents=True)
    project.model.rename(folder / "mon réseau.onnx")
    images, labels = models.digits()
    np.savez(folder / "données.npz", image=images.astype(np.float64), labels=labels)
    source = """
        few, rest = data.Npz("données.npz", labels="labels").split(10)
        named = {"réduit": recipes.Static()}
        Suite("été", "mon réseau.onnx", calibration=few, evaluation=rest, recipes=named, runtimes=["openvino"])
    """
    project.write(source, "modèles finaux/été 2/test_été.py")
    project.record()
    assert len(project.gate().passed) == 8
    assert project.baseline("été/réduit/accuracy.openvino")["metrics"]["top1"] > 0.9
