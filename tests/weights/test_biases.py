"""The biases and the gains that `Weights` holds for each layer."""

import numpy as np
import openvino
import pytest

from harness import recipes
from tests.support import models
from tests.support.models import node
from tests.support.recipes import build, layers, normal, stored

# Its RMS is 2.5.
BIAS = np.float32([3, -4, 0, 0])


@pytest.mark.parametrize(
    ("nodes", "expected"),
    [
        ([node("Gemm", "x w b", "y")], 2.5),
        ([node("MatMul", "x w", "h"), node("Add", "b h", "y")], 2.5),
        ([node("MatMul", "x w", "y")], None),
        ([node("MatMul", "x w", "h"), node("Add", "h x", "sum"), node("Add", "sum b", "y")], None),
        ([node("MatMul", "x w", "h"), node("Relu", "h", "r"), node("Add", "r b", "y")], None),
    ],
    ids=["its own input", "added", "none", "after a skip connection", "after an activation"],
)
def test_where_a_bias_is_found(tmp_path, nodes, expected):
    path = models.save(tmp_path / "m.onnx", nodes, {"x": ["n", 4]}, {"y": ["n", 4]}, {"w": normal(0, 4, 4), "b": BIAS})
    assert [row.get("bias") for row in layers(path)] == [expected]


def test_it_is_held_wherever_it_stays_in_float(tmp_path):
    tensors = stored(models.DIGITS)
    expected = [np.sqrt(np.mean(tensors[f"{layer}.bias"] ** 2)) for layer in ("conv1", "conv2", "fc")]
    for path in (
        models.DIGITS,
        build(recipes.Dynamic(), tmp_path),
        models.to_ir(models.DIGITS, tmp_path / "m.xml", True),
    ):
        assert [row["bias"] for row in layers(path)] == pytest.approx(expected, rel=2e-3)
    assert [row.get("bias") for row in layers(build(recipes.Static(), tmp_path))] == [None] * 3


def test_a_wrong_bias_fails_with_its_layer_and_an_older_baseline_passes(project):
    project.suite(checks="[checks.Weights()]")
    project.record()
    models.edit_weight(project.model, "conv2.bias", lambda bias: bias + 1)
    assert "conv2   bias" in project.gate().only_failure()

    def forget_biases(baseline):
        for row in (baseline["tolerances"], *baseline["layers"]):
            del row["bias"], row["bias_mean"], row["bias_profile"]

    project.edit_baseline("net/original/weights", forget_biases)
    assert project.gate().status == 0


def save_biased_layer(path, bias):
    tensors = {"w": normal(0, 4, 4), "b": np.float32(bias)}
    return models.save(path, [node("Gemm", "x w b", "y", "dense")], {"x": ["n", 4]}, {"y": ["n", 4]}, tensors)


def test_a_shift_that_keeps_the_size_of_a_bias_fails_by_its_mean(project):
    save_biased_layer(project.model, [0, 0, -3, -4])
    project.suite(checks="[checks.Weights()]", evaluation=None, calibration=None)
    project.record()
    save_biased_layer(project.model, [3.5, 3.5, 0.5, -0.5])
    words = " ".join(project.gate().only_failure().split())
    assert "dense bias_mean -0.7 0.7 ±0.1" in words
    assert "divided by its root mean square" in words


def test_a_bias_that_keeps_its_size_and_its_mean_fails_by_its_profile(project):
    save_biased_layer(project.model, [1, 2, -3, -4])
    project.suite(checks="[checks.Weights()]", evaluation=None, calibration=None)
    project.record()
    save_biased_layer(project.model, [-3, 1, -4, 2])
    words = " ".join(project.gate().only_failure().split())
    assert ("dense bias_profile 0%" in words, "distance from the recorded bias" in words) == (True, True)

    def forget_profiles(baseline):
        for row in (baseline["tolerances"], *baseline["layers"]):
            del row["bias_profile"]

    project.edit_baseline("net/original/weights", forget_profiles)
    assert project.gate().status == 0


@pytest.mark.parametrize("size", [12, 640])
@pytest.mark.parametrize(("error", "is_far"), [(0.03, False), (0.3, True)])
def test_profiles_lie_about_as_far_apart_as_their_biases(tmp_path, size, error, is_far):
    def measure_profile(bias):
        tensors = {"w": normal(0, 4, size), "b": np.float32(bias)}
        path = models.save(tmp_path / "m.onnx", [node("Gemm", "x w b", "y")], {"x": ["n", 4]}, {"y": None}, tensors)
        return np.array(layers(path)[0]["bias_profile"])

    bias = normal(1, size) / 3 - 1
    profile = measure_profile(bias)
    for seed in range(2, 12):
        noise = normal(seed, size)
        noise *= error * np.linalg.norm(bias) / np.linalg.norm(noise)
        distance = np.sqrt(np.mean((measure_profile(bias + noise) - profile) ** 2))
        assert (distance > 0.1) == is_far


def test_the_mean_of_a_bias_that_is_next_to_nothing_may_turn(project):
    save_biased_layer(project.model, [3e-5] * 4)
    project.suite(checks="[checks.Weights()]", evaluation=None, calibration=None)
    project.record()
    save_biased_layer(project.model, [-3e-5] * 4)
    assert project.gate().status == 0


def test_a_batch_normalization_has_the_bias_of_the_layer_before_it(tmp_path):
    nodes = [node("Conv", "x w", "c", "conv"), node("BatchNormalization", "c one shift zero one", "y")]
    tensors = {"w": np.ones((2, 1, 3, 3)), "one": np.ones(2), "shift": np.array([3, -3]), "zero": np.zeros(2)}
    tensors = {name: np.float32(values) for name, values in tensors.items()}
    (row,) = layers(models.save(tmp_path / "m.onnx", nodes, {"x": [1, 1, 4, 4]}, {"y": None}, tensors))
    assert row["bias"] == 3


def save_normalized_layer(path, nodes, bias=BIAS):
    """Save a model whose nodes turn "x" into "h", which the layer "dense" reads."""
    tensors = {"w": normal(0, 4, 4), "v": normal(1, 4, 4), "b": bias, "ones": np.ones(4, "f"), "one": np.float32(1)}
    tensors |= {"zeros": np.zeros(4, "f"), "threes": np.full(4, 3, "f")}
    nodes = [*nodes, node("MatMul", "h w", "y", "dense")]
    return models.save(path, nodes, {"x": ["n", 4]}, {"y": ["n", 4]}, tensors, opset=17)


LAYER_NORM = [node("Add", "x x", "sum"), node("LayerNormalization", "sum ones b", "h")]


@pytest.mark.parametrize(
    ("nodes", "expected"),
    [
        (LAYER_NORM, 2.5),
        ([node("BatchNormalization", "x ones b zeros ones", "normal"), node("Relu", "normal", "h")], 2.5),
        ([node("Mul", "x ones", "scaled"), node("Add", "scaled b", "moved"), node("Add", "moved one", "h")], 2.5),
        ([node("Add", "x b", "moved"), node("Sigmoid", "moved", "gate"), node("Mul", "gate moved", "h")], 2.5),
        ([node("MatMul", "x v", "product"), node("Add", "product b", "h")], None),
        ([node("Add", "x b", "moved"), node("Add", "moved x", "h")], None),
    ],
    ids=["layer norm", "batch norm", "as Mul and Add", "before SiLU", "another layer's", "behind a sum"],
)
def test_where_the_bias_before_a_layer_is_found(tmp_path, nodes, expected):
    *_, row = layers(save_normalized_layer(tmp_path / "m.onnx", nodes))
    assert row.get("input_bias") == expected


def test_the_bias_of_a_layer_norm_is_held_in_an_ir_and_in_a_quantized_model(tmp_path):
    path = save_normalized_layer(tmp_path / "m.onnx", LAYER_NORM)
    for copy in (models.to_ir(path, tmp_path / "m.xml", True), build(recipes.Dynamic(), tmp_path, [], path)):
        assert [row["input_bias"] for row in layers(copy)] == [2.5]


@pytest.mark.parametrize(
    ("wrong_bias", "words"), [(2 * BIAS, "dense input_bias 2.5 5 "), (BIAS[::-1], "dense input_bias_profile 0%")]
)
def test_a_wrong_bias_of_a_normalization_fails_and_an_older_baseline_passes(project, wrong_bias, words):
    save_normalized_layer(project.model, LAYER_NORM)
    project.suite(checks="[checks.Weights()]", evaluation=None, calibration=None)
    project.record()
    save_normalized_layer(project.model, LAYER_NORM, wrong_bias)
    assert words in " ".join(project.gate().only_failure().split())

    def forget_input_biases(baseline):
        for row in (baseline["tolerances"], *baseline["layers"]):
            del row["input_bias"], row["input_bias_profile"]

    project.edit_baseline("net/original/weights", forget_input_biases)
    assert project.gate().status == 0


RMS_NORM = [
    node("Mul", "x x", "squares"),
    node("ReduceMean", "squares", "variance", axes=[-1]),
    node("Sqrt", "variance", "deviation"),
    node("Div", "one deviation", "factor"),
    node("Mul", "x factor", "normal"),
]


@pytest.mark.parametrize("is_ir", [False, True])
@pytest.mark.parametrize(
    ("nodes", "expected"),
    [
        ([node("LayerNormalization", "x b ones", "h")], 2.5),
        ([*RMS_NORM, node("Mul", "b normal", "h")], 2.5),
        ([*RMS_NORM, node("Mul", "normal b", "scaled"), node("Mul", "scaled ones", "h")], 2.5),
        ([node("Sigmoid", "x", "gate"), node("Mul", "gate x", "gated"), node("Mul", "gated b", "h")], None),
        ([*RMS_NORM, node("Mul", "ones normal", "h")], 1),
    ],
    ids=["layer norm", "RMS norm", "before a smoothing factor", "a smoothing factor alone", "ones"],
)
def test_where_the_gain_before_a_layer_is_found(tmp_path, nodes, expected, is_ir):
    path = save_normalized_layer(tmp_path / "m.onnx", nodes)
    if is_ir:
        path = models.to_ir(path, tmp_path / "m.xml", True)
    assert [row.get("input_gain") for row in layers(path)] == [expected]


@pytest.mark.parametrize(
    ("wrong_gain", "words"), [(2 * BIAS, "dense input_gain 2.5 5 "), (BIAS[::-1], "dense input_gain_profile 0%")]
)
def test_a_wrong_gain_of_a_normalization_fails_with_the_layer_that_reads_it(project, wrong_gain, words):
    nodes = [*RMS_NORM, node("Mul", "b normal", "h")]
    save_normalized_layer(project.model, nodes)
    project.suite(checks="[checks.Weights()]", evaluation=None, calibration=None)
    project.record()
    save_normalized_layer(project.model, nodes, wrong_gain)
    assert words in " ".join(project.gate().only_failure().split())


def test_a_group_norm_has_one_gain_however_it_is_exported(tmp_path):
    tensors = {"w": normal(0, 2, 4, 1), "b": BIAS, "column": BIAS[:, None], "zeros": np.zeros(4, "f")}
    tensors |= {"groups": np.int64([1, 2, -1]), "channels": np.int64([1, 4, -1])}
    tensors |= {"two_ones": np.ones(2, "f"), "two_zeros": np.zeros(2, "f")}
    fused = [node("GroupNormalization", "x b zeros", "h", num_groups=2)]
    spelled_out = [
        node("Reshape", "x groups", "grouped"),
        node("InstanceNormalization", "grouped two_ones two_zeros", "normal"),
        node("Reshape", "normal channels", "ungrouped"),
        node("Mul", "ungrouped column", "h"),
    ]
    for nodes in (fused, spelled_out):
        nodes = [*nodes, node("Conv", "h w", "y")]
        path = models.save(tmp_path / "m.onnx", nodes, {"x": [1, 4, 6]}, {"y": None}, tensors, opset=21)
        assert [row["input_gain"] for row in layers(path)] == [2.5]


def test_a_batch_normalization_has_the_figures_of_its_folded_form(tmp_path):
    """The gain is BIAS / sqrt(3 + 1), and the bias is 0 - 3 times that."""
    nodes = [node("BatchNormalization", "x b zeros threes threes", "h", epsilon=1.0)]
    path = save_normalized_layer(tmp_path / "m.onnx", nodes)
    unfolded = tmp_path / "unfolded.xml"
    openvino.save_model(openvino.Core().read_model(path), unfolded)
    for model in (path, unfolded):
        assert [(row["input_gain"], row["input_bias"]) for row in layers(model)] == [(1.25, 3.75)]


def test_a_normalization_that_is_no_longer_recognized_passes_and_a_lost_bias_fails(project):
    save_normalized_layer(project.model, [node("Add", "x b", "h")])
    project.suite(checks="[checks.Weights()]", evaluation=None, calibration=None)
    project.record()
    save_normalized_layer(project.model, [node("Sub", "x b", "h")], -BIAS)
    assert project.gate().status == 0
    save_normalized_layer(project.model, [node("Add", "x b", "h")], 0 * BIAS)
    assert "dense input_bias 2.5 0 " in " ".join(project.gate().only_failure().split())
