import tempfile
from pathlib import Path

import numpy as np
import onnx
import pytest

from harness import HarnessError, recipes
from harness.analysis.blame.attribution import blame_layers
from harness.models.file import open_model
from tests.support import models, residual
from tests.support.ordinary_graphs import has_exact_int8_kernels
from tests.support.recipes import CALIBRATION, attention, build, decibels, normal
from tests.support.residual import FEEDS, LAYERS, WEIGHTS


def blamed(original, changed, feeds=FEEDS):
    with tempfile.TemporaryDirectory() as folder:
        return blame_layers(open_model(original), open_model(changed), feeds, Path(folder))


def damaged(path, *layers):
    return residual.save(path, {**WEIGHTS, **{name: WEIGHTS[name] + normal(7, 16, 16) / 16 for name in layers}})


@pytest.fixture
def original(tmp_path):
    return residual.save(tmp_path / "original.onnx")


def test_the_figures_are_those_of_changing_one_layer_after_the_other(tmp_path, original):
    def outputs(*layers):
        return residual.forward(lambda name, x, w: x @ (w + normal(7, 16, 16) / 16 if name in layers else w))

    none, one, both = outputs(), outputs("a1"), outputs("a1", "b2")
    noise = {"a1": np.square(one - none).sum(), "b2": np.square(both - one).sum()}
    found = blamed(original, damaged(tmp_path / "changed.onnx", "a1", "b2"))
    assert found.snr_db == pytest.approx(decibels(none, both), abs=0.01)
    expected = {name: noise.get(name, 0) / sum(noise.values()) for name in LAYERS}
    assert {entry.layer: entry.share for entry in found.layers} == pytest.approx(expected, abs=1e-4)
    assert [entry.layer for entry in found.layers[:2]] == sorted(noise, key=noise.get, reverse=True)


RECIPES = {
    "qdq": recipes.Static(),
    "qoperator": recipes.Static(quant_format="qoperator"),
    "16 bits": recipes.Static(activation_type="quint16"),
    "dynamic": recipes.Dynamic(),
    "weight only": recipes.WeightOnly(bits=8, block_size=16),
    "fp16": recipes.Fp16(),
    "fp8": recipes.Fp8(),
    "pruned": recipes.Prune(sparsity=0.05),
    "nncf": recipes.Nncf(fast_bias_correction=False),
    "nncf weights": recipes.NncfWeights(),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", [pytest.param(n, marks=[pytest.mark.slow] * ("nncf" in n)) for n in RECIPES])
def test_damage_stands_out_under_every_recipe(tmp_path, original, name):
    release = build(RECIPES[name], tmp_path, [{"x": residual.X}], original)
    for layer in ("stem", "a2", "head"):
        changed = build(RECIPES[name], tmp_path, [{"x": residual.X}], damaged(tmp_path / "damaged.onnx", layer))
        for before in (original, release):
            found = blamed(before, changed)
            assert (found.layers[0].layer.startswith(layer), found.layers[0].share > 0.6) == (True, True), found
            assert all(any(entry.layer.startswith(name) for entry in found.layers) for name in LAYERS)
            # Without VNNI, OpenVINO's own int8 kernels saturate on NNCF's model, and a note rightly says so.
            may_saturate = name == "nncf" and not has_exact_int8_kernels()
            assert all(may_saturate and "OpenVINO's default session" in note for note in found.notes)


@pytest.mark.parametrize("formats", ["onnx ir", "ir onnx", "ir ir"])
def test_both_formats(tmp_path, original, formats):
    paths = [original, damaged(tmp_path / "changed.onnx", "b1")]
    paths = [
        models.to_ir(p, p.with_suffix(".xml")) if f == "ir" else p for p, f in zip(paths, formats.split(), strict=True)
    ]
    first = blamed(*paths).layers[0]
    assert (first.layer.removesuffix("/WithoutBiases"), round(first.share, 3)) == ("b1", 1)


def test_names_need_not_agree(tmp_path, original):
    model = onnx.load(damaged(tmp_path / "changed.onnx", "b1"))
    for entry in model.graph.node:
        entry.name = ""
        for names in (entry.input, entry.output):
            names[:] = [f"new {name}" for name in names]
    for value in (*model.graph.input, *model.graph.output, *model.graph.initializer):
        value.name = f"new {value.name}"
    onnx.save(model, tmp_path / "changed.onnx")
    first = blamed(original, tmp_path / "changed.onnx").layers[0]
    assert (first.layer, first.share) == ("b1", 1)


@pytest.mark.parametrize(
    "damage", [np.zeros_like, lambda w: w * np.nan, lambda w: w * 1e6], ids=["dead", "NaN", "huge"]
)
def test_gross_damage(tmp_path, original, damage):
    changed = residual.save(tmp_path / "changed.onnx", {**WEIGHTS, "a2": damage(WEIGHTS["a2"])})
    assert blamed(original, changed).layers[0].layer == "a2"


def test_a_lost_activation_counts_for_the_layer_before_it(tmp_path, original):
    model = onnx.load(original)
    next(entry for entry in model.graph.node if entry.name == "b.relu").op_type = "Identity"
    onnx.save(model, tmp_path / "changed.onnx")
    assert blamed(original, tmp_path / "changed.onnx").layers[0].layer == "b1"


def test_a_large_error_that_does_not_reach_the_outputs_is_not_to_blame(tmp_path):
    # Nothing reads the first channel of a1.
    weights = {**WEIGHTS, "a2": WEIGHTS["a2"] * np.float32(np.arange(16) > 0)[:, None]}
    broken = {**weights, "a1": weights["a1"] + np.float32(np.arange(16) == 0) * 50, "b1": weights["b1"] * 1.02}
    found = blamed(residual.save(tmp_path / "a.onnx", weights), residual.save(tmp_path / "b.onnx", broken))
    assert (found.layers[0].layer, round(found.layers[0].share, 3)) == ("b1", 1)


def test_attention_with_ragged_samples_and_a_mask(tmp_path):
    original, changed = (attention(tmp_path / name, "multiplied") for name in ("a.onnx", "b.onnx"))
    models.edit_weight(changed, "wk", lambda weight: weight * 1.3)
    feeds = [{"x": normal(t, 1, t, 8), "mask": np.float32([[np.arange(t) < t - 1]])} for t in range(3, 12)]
    assert blamed(original, changed, feeds).layers[0].layer == "to_k"


def test_the_same_model_twice(original):
    found = blamed(original, original)
    assert (found.snr_db, {entry.share for entry in found.layers}) == (None, {0})


def test_a_convolutional_network_in_the_qoperator_format(tmp_path):
    (changed := tmp_path / "changed.onnx").write_bytes(models.DIGITS.read_bytes())
    models.edit_weight(changed, "conv2.weight", models.pruned(0.6))
    found = blamed(models.DIGITS, build(RECIPES["qoperator"], tmp_path, model=changed), CALIBRATION)
    assert found.layers[0].layer == "conv2"


def test_models_with_other_inputs_are_refused_for_their_inputs(tmp_path, original):
    nodes = [models.node("Add", "a b", "y")]
    other = models.save(tmp_path / "other.onnx", nodes, {"a": [1, 16], "b": [1, 16]}, {"y": None})
    with pytest.raises(HarnessError, match="One model takes 'x', and the other 'a', 'b'") as caught:
        blamed(original, other)
    assert "output" not in str(caught.value)


def test_models_with_other_outputs_are_refused(tmp_path, original):
    with pytest.raises(HarnessError, match="in one model and"):
        blamed(original, models.linear(tmp_path / "other.onnx", normal(0, 16, 3)))


def test_what_postprocessing_drops_is_not_to_blame(tmp_path, original):
    weights = {**WEIGHTS, "head": WEIGHTS["head"] + np.float32(np.arange(16) == 0), "a1": WEIGHTS["a1"] * 1.02}
    files = open_model(original), open_model(residual.save(tmp_path / "changed.onnx", weights))
    assert blame_layers(*files, FEEDS, tmp_path / "raw").layers[0].layer == "head"
    assert blame_layers(*files, FEEDS, tmp_path / "cut", postprocess=lambda y, x: y[0][1:]).layers[0].layer == "a1"


def test_numbered_names_that_shifted(tmp_path, original):
    for start, path in ((0, original), (1, damaged(tmp_path / "changed.onnx", "b1"))):
        model = onnx.load(path)
        for number, entry in enumerate((entry for entry in model.graph.node if entry.op_type == "Gemm"), start):
            entry.name = f"Gemm_{number}"
        onnx.save(model, path)
    first = blamed(original, tmp_path / "changed.onnx").layers[0]
    assert (first.layer, first.share) == ("Gemm_3", 1)


def test_a_recurrent_layer_across_formats(tmp_path):
    def saved(name, factor):
        lstm = onnx.helper.make_node("LSTM", ["x", "w", "r"], ["", "last"], "lstm", hidden_size=4)
        nodes = [lstm, models.node("MatMul", "last head", "y", "head")]
        weights = {"w": factor * normal(1, 1, 16, 3), "r": normal(2, 1, 16, 4), "head": normal(3, 4, 2)}
        return models.save(tmp_path / name, nodes, {"x": [5, 1, 3]}, {"y": [1, 1, 2]}, weights, 17)

    changed = models.to_ir(saved("b.onnx", 1.2), tmp_path / "b.xml")
    found = blamed(saved("a.onnx", 1), changed, [{"x": normal(4, 5, 1, 3)}])
    assert (found.layers[0].layer, round(found.layers[0].share, 3), found.notes) == ("lstm", 1, [])
