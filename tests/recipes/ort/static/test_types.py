"""Every combination of types and format, on the digits CNN."""

import itertools

import onnx
import pytest

from harness import HarnessError, checks, recipes, runtimes
from tests.support import models
from tests.support.recipes import IMAGES, build, decibels, dtypes, layers, ratio, stored
from tests.support.subjects import measure

# About 6 dB for each bit, less what three layers add up to. FP8 has four bits of precision at any size.
# With its Relu nodes lost, the model stays under 10 dB.
LEAST_DB = {"qint4": 15, "quint4": 15, "qfloat8e4m3fn": 24, "qint8": 38, "quint8": 38, "qint16": 85, "quint16": 85}
WANTED = models.run(models.DIGITS, {"image": IMAGES})[0]


def must_be_refused(activation, weight, quant_format):
    return (
        (activation, weight) == ("qint8", "quint8")
        or ("float" in activation) != ("float" in weight)
        or (quant_format == "qoperator" and not (activation.endswith("int8") and weight.endswith("int8")))
    )


@pytest.mark.slow
@pytest.mark.parametrize("quant_format", ["qdq", "qoperator"])
@pytest.mark.parametrize("activation", LEAST_DB)
def test_each_combination_is_as_close_as_its_bits_allow_or_is_refused(tmp_path, activation, quant_format):
    for weight, per_channel in itertools.product(LEAST_DB, (False, True)):
        options = {"activation_type": activation, "weight_type": weight, "per_channel": per_channel}
        if must_be_refused(activation, weight, quant_format):
            with pytest.raises(HarnessError):
                recipes.Static(quant_format=quant_format, **options)
            continue
        path = build(recipes.Static(quant_format=quant_format, **options), tmp_path)
        onnx.checker.check_model(path)
        runtime = runtimes.OnnxRuntime(portable=(activation, quant_format) != ("qint8", "qoperator"))
        got = runtime.load(path)({"image": IMAGES})[0]
        assert decibels(WANTED, got) > min(LEAST_DB[activation], LEAST_DB[weight]), options
        if quant_format == "qdq":
            dtype = "f8e4m3" if "float" in weight else weight[1] + weight.partition("int")[2]
            assert dtypes(path) == [dtype] * 3


@pytest.mark.parametrize(
    ("activation", "weight"),
    [("quint8", "qint8"), ("qint8", "qint4"), ("quint16", "qint16"), ("quint4", "qint8"), ("qfloat8e4m3fn",) * 2],
)
def test_openvino_keeps_the_relu_at_each_width(tmp_path, activation, weight):
    path = build(recipes.Static(activation_type=activation, weight_type=weight), tmp_path)
    got = runtimes.OpenVINO().load(path)({"image": IMAGES})[0]
    assert decibels(WANTED, got) > min(LEAST_DB[activation], LEAST_DB[weight])


def test_a_kernel_that_is_not_portable_says_what_to_do(tmp_path):
    path = build(recipes.Static(activation_type="qint8", quant_format="qoperator"), tmp_path)
    try:
        got = runtimes.OnnxRuntime().load(path)({"image": IMAGES})[0]
    except HarnessError as error:
        assert "portable=False" in error.remedy  # noqa: PT017  Only processors without VNNI lack the kernel.
    else:
        assert decibels(WANTED, got) > 38


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [
        {"calibration_method": "distribution"},
        {"calibration_method": "entropy", "calib_tensor_range_symmetric": True},
        {"calib_tensor_range_symmetric": True},
        {"calib_tensor_range_symmetric": True, "quant_format": "qoperator"},
        {"op_types_to_exclude_output_quantization": ["Relu"]},
        {"tensor_quant_overrides": {"r2": {"symmetric": True}}},
        {"add_qdq_pair_to_weight": True, "per_channel": True},
        {"use_qdq_contrib_ops": True, "activation_type": "quint16"},
    ],
    ids=str,
)
def test_no_option_loses_a_relu(tmp_path, options):
    assert ratio(build(recipes.Static(**options), tmp_path)) > 28


@pytest.mark.parametrize("options", [{}, {"per_channel": True}, {"add_qdq_pair_to_weight": True}], ids=str)
def test_fp8_scales_put_the_largest_value_at_448(tmp_path, options):
    fp8 = dict.fromkeys(("activation_type", "weight_type"), "qfloat8e4m3fn")
    scales, weight = stored(build(recipes.Static(**fp8, **options), tmp_path)), stored(models.DIGITS)["conv2.weight"]
    assert scales["image_scale"] == pytest.approx(IMAGES.max() / 448)
    largest = abs(weight).max((1, 2, 3) if "per_channel" in options else None)
    assert scales["conv2.weight_scale"] == pytest.approx(largest / 448)


@pytest.mark.parametrize(
    ("recipe", "axes"),
    [
        (recipes.Static(), None),
        (recipes.Static(per_channel=True), (1, 2, 3)),
        (recipes.Static(per_channel=True, add_qdq_pair_to_weight=True), (1, 2, 3)),
        (recipes.Static(quant_format="qoperator"), None),
        (recipes.Static(quant_format="qoperator", per_channel=True), (1, 2, 3)),
        (recipes.Dynamic(), None),
    ],
    ids=repr,
)
def test_weights_measures_what_symmetric_rounding_must_give(tmp_path, recipe, axes):
    weight = stored(models.DIGITS)["conv2.weight"]
    scales = abs(weight).max(axes, keepdims=True) / 127
    row = measure(checks.Weights(), build(recipe, tmp_path)).layers[1]
    assert row["name"].startswith("conv2")
    assert row["sparsity"] == round(((weight / scales).round() == 0).mean(), 4)
    assert row["magnitude"] == pytest.approx((scales**2).mean() ** 0.5, rel=1e-3)


def test_the_scale_of_a_dynamic_gemm_is_found(tmp_path):
    path = build(recipes.Dynamic(), tmp_path, ())
    row = measure(checks.Weights(), path).layers[2]
    assert row["magnitude"] == pytest.approx(abs(stored(models.DIGITS)["fc.weight"]).max() / 127, rel=1e-3)
    assert ratio(path) > 38


@pytest.mark.parametrize("quant_format", ["qdq", "qoperator"])
def test_memory_sees_int8_activations_in_either_format(tmp_path, quant_format):
    metrics = measure(checks.Memory(), build(recipes.Static(quant_format=quant_format), tmp_path)).metrics
    # conv2 reads 16 x 8 x 8 bytes and writes 32 x 8 x 8.
    assert metrics["peak_activation_bytes"] == 1024 + 2048
    assert 0 < metrics["weight_bytes"] - (144 + 4608 + 5120 + 4 * 58) < 100


@pytest.mark.parametrize(("activation_type", "expected"), [("quint8", "u8"), ("qint16", "i16")])
def test_weights_sees_the_type_of_each_layers_input(tmp_path, activation_type, expected):
    built = build(recipes.Static(activation_type=activation_type), tmp_path)
    assert [row["input_dtype"] for row in layers(built)] == [expected] * 3
