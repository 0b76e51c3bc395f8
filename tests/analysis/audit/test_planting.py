"""The faults of `harness audit`. The copies are read back with onnx and run with the runtimes themselves."""

import numpy as np
import onnx
import pytest

from harness import recipes
from harness.analysis.audit import activation_faults, weight_faults
from harness.analysis.audit.catalogue import WHOLE, FaultPlanner
from harness.analysis.audit.sensitivity import measure_sensitivity
from harness.core.observation import Fingerprint, Observation
from harness.core.tolerance import Tolerance
from harness.models.file import open_model
from harness.models.patching import write_patched_copy
from harness.runtimes import OnnxRuntime, OpenVINO
from harness.weights.layers import find_layers
from tests.support import models
from tests.support.models import node
from tests.support.recipes import IMAGES, build, decibels, normal, stored

FEED = {"x": normal(9, 16, 64)}


def write_perceptron(folder):
    nodes = [
        node("MatMul", "x w1", "a", "first"),
        node("Add", "a b1", "b"),
        node("Relu", "b", "c"),
        node("MatMul", "c w2", "y", "second"),
    ]
    weights = {"w1": normal(0, 64, 40), "b1": 4 * normal(1, 40), "w2": normal(2, 40, 8)}
    return models.save(folder / "perceptron.onnx", nodes, {"x": ["n", 64]}, {"y": ["n", 8]}, weights)


def plant(path, folder, make_patches, size, layer_name):
    model = open_model(path)
    (layer,) = [layer for layer in find_layers(model.reader.read_graph(path)) if layer.name.startswith(layer_name)]
    return write_patched_copy(model, make_patches(layer, size), folder / "copy")


def run(path, feed):
    return np.array((OpenVINO() if path.suffix == ".xml" else OnnxRuntime()).load(path)(feed)[0])


def as_ir(path):
    return models.to_ir(path, path.with_suffix(".xml"))


QUANTIZERS = {
    "QDQ": lambda path, feeds: build(recipes.Static(per_channel=True), path.parent, feeds, path),
    "QOperator": lambda path, feeds: build(recipes.Static(quant_format="qoperator"), path.parent, feeds, path),
    "dynamic": lambda path, feeds: build(recipes.Dynamic(), path.parent, feeds, path),
    "4 bits": lambda path, feeds: build(recipes.WeightOnly(block_size=32), path.parent, feeds, path),
    "QDQ as an IR": lambda path, feeds: as_ir(build(recipes.Static(), path.parent, feeds, path)),
    "NNCF": lambda path, feeds: build(recipes.Nncf(), path.parent, feeds, as_ir(path)),
    "NNCF with 4 bits": lambda path, feeds: build(
        recipes.NncfWeights(bits=4, symmetric=False, group_size=8, all_layers=True), path.parent, feeds, as_ir(path)
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize(
    "form", [pytest.param(form, marks=[pytest.mark.slow] * form.startswith("NNCF")) for form in QUANTIZERS]
)
def test_each_quantized_form_takes_ten_kinds_and_all_but_one_move_its_outputs(tmp_path, form):
    path = QUANTIZERS[form](write_perceptron(tmp_path), [FEED])
    model = open_model(path)
    expected = run(path, FEED)
    planner = FaultPlanner({WHOLE: model}, seed=0, places_per_type=1, measure_effect=lambda part, patches: None)
    ratios = {}
    for fault_type in planner.fault_types:
        for fault in planner.iter_faults(fault_type):
            copy = write_patched_copy(model, fault.patches, tmp_path / fault.kind / fault.detail)
            ratios.setdefault(fault.kind, decibels(expected, run(copy, FEED)))
    assert len(ratios) >= 10
    assert ratios.pop("layer in float") > 45
    assert max(ratios.values()) < 40, ratios


@pytest.mark.parametrize("recipe", [recipes.Dynamic(), recipes.Static(quant_format="qoperator", per_channel=True)])
def test_an_integer_convolution_falls_back_to_float(tmp_path, recipe):
    feed = {"image": IMAGES}
    path = build(recipe, tmp_path)
    copy = plant(path, tmp_path, weight_faults.restore_float, 0, "conv2")
    assert [entry.op_type for entry in onnx.load(copy).graph.node].count("Conv") == 1
    # ONNX Runtime rounds a float weight between quantized activations again, with one scale for all channels.
    assert decibels(run(path, feed), run(copy, feed)) > 40


@pytest.mark.parametrize(
    ("make_patches", "size", "expected"),
    [
        (weight_faults.prune, 0.5, [[0, 0, 0], [0, -40, 50], [127, 0, -100]]),
        (weight_faults.coarsen, 4, [[0, 0, 0], [32, -32, 48], [127, 0, -96]]),
        (weight_faults.clip, 0.5, [[1, -2, 3], [30, -40, 50], [63, 0, -64]]),
        (weight_faults.kill_channels, 0, [[1, -2, 0], [30, -40, 0], [127, 0, 0]]),
        (weight_faults.swap_channels, 0, [[3, -2, 1], [50, -40, 30], [-100, 0, 127]]),
        (weight_faults.shift_zero_point, 4, [[-3, -6, -1], [26, -44, 46], [123, -4, -104]]),
        (weight_faults.rescale, 2, [[2, -4, 6], [60, -80, 100], [254, 0, -200]]),
    ],
)
def test_the_values_of_a_weight_with_a_zero_point(tmp_path, make_patches, size, expected):
    codes = np.uint8(np.array([[1, -2, 3], [30, -40, 50], [127, 0, -100]]) + 128)
    nodes = [node("DequantizeLinear", "codes scale zero", "w"), node("MatMul", "x w", "y", "dense")]
    weights = {"codes": codes, "scale": np.float32(1), "zero": np.uint8(128)}
    path = models.save(tmp_path / "m.onnx", nodes, {"x": [3, 3]}, {"y": [3, 3]}, weights)
    tensors = stored(plant(path, tmp_path, make_patches, size, "dense"))
    assert ((tensors["codes"].astype(int) - tensors["zero"]) * tensors["scale"]).tolist() == expected


def test_a_relu_that_was_folded_into_a_range_is_lost(tmp_path):
    path = build(recipes.Static(), tmp_path)
    assert "Relu" not in [entry.op_type for entry in onnx.load(path).graph.node]
    without_relu = onnx.load(models.DIGITS)
    without_relu.graph.node[3].op_type = "Identity"
    onnx.save(without_relu, tmp_path / "without.onnx")
    feed = {"image": IMAGES}
    copy = plant(path, tmp_path, activation_faults.remove_activation, 0, "conv2")
    assert (
        decibels(run(tmp_path / "without.onnx", feed), run(copy, feed))
        > 20
        > decibels(run(path, feed), run(copy, feed))
    )


def test_the_smallest_drop_that_fails():
    def measure(samples, **terms):
        figures = Observation(
            {"top1": 0.9}, {"top1": Tolerance(**terms)}, data=Fingerprint("", samples), correct={"top1": b""}
        )
        return measure_sensitivity(figures)[0].smallest_drop

    # Seven losses and no gain have a chance of 1 in 128, and six have 1 in 64.
    assert measure(1000, absolute=0.05, alpha=0.01) == 0.007
    assert measure(1000, absolute=0.05) == 0.051
    assert measure(50, absolute=0.01, alpha=0.01) == 0.02
