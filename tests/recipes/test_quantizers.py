"""Static and Dynamic, built in this process. tests/engine has the child process."""

import shutil

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from harness import HarnessError, checks, recipes
from tests.support import models
from tests.support.models import node
from tests.support.subjects import measure

IMAGES = models.digits()[0]
CALIBRATION = [{"image": image[None]} for image in IMAGES[:40]]
FLOATS = {tensor.name: numpy_helper.to_array(tensor) for tensor in onnx.load(models.DIGITS).graph.initializer}


def build(recipe, folder, calibration=CALIBRATION):
    shutil.copyfile(models.DIGITS, folder / "model.onnx")
    return recipe.build(folder / "model.onnx", calibration)


def ratio(path, runtime="onnxruntime"):
    observed = measure(checks.Fidelity(), models.DIGITS, path, evaluation=list(IMAGES[:40]), runtimes=[runtime])
    return observed.metrics["snr_db[logits]"]


def dtypes(path):
    return [row["dtype"] for row in measure(checks.Weights(), path).layers]


def test_static_gives_what_the_librarys_runner_gives(tmp_path, monkeypatch):
    from onnxruntime.quantization import static_quantize_runner

    ours = build(recipes.Static(per_channel=True), tmp_path)
    for index, feed in enumerate(CALIBRATION):
        (tmp_path / f"test_data_set_{index}").mkdir()
        onnx.save_tensor(numpy_helper.from_array(feed["image"]), tmp_path / f"test_data_set_{index}/input_0.pb")
    shutil.copyfile(models.DIGITS, tmp_path / "in.onnx")
    monkeypatch.setattr(
        "sys.argv", ["", "-i", str(tmp_path / "in.onnx"), "-o", str(tmp_path / "theirs.onnx"), "--per_channel"]
    )
    static_quantize_runner.main()
    np.testing.assert_array_equal(*(models.run(path, {"image": IMAGES}) for path in (ours, tmp_path / "theirs.onnx")))


@pytest.mark.parametrize(
    ("recipe", "dtype", "least"),
    [
        (recipes.Static(), "i8", 30),
        (recipes.Static(activation_type="qint8"), "i8", 30),
        (recipes.Static(weight_type="quint8", per_channel=True), "u8", 30),
        (recipes.Static(calibration_method="percentile"), "i8", 30),
        (recipes.Static(calib_tensor_range_symmetric=True), "i8", 30),
        (recipes.Static(add_qdq_pair_to_weight=True, per_channel=True), "i8", 30),
        (recipes.Static(use_qdq_contrib_ops=True), "i8", 30),
        (recipes.Static(activation_type="quint16", weight_type="qint16"), "i16", 55),
        (recipes.Static(weight_type="qint4", per_channel=True), "i4", 12),
        (recipes.Dynamic(), "i8", 30),
    ],
    ids=repr,
)
@pytest.mark.parametrize("runtime", ["onnxruntime", "openvino"])
def test_the_result_is_as_close_as_its_bits_allow(tmp_path, recipe, dtype, least, runtime):
    # About 6 dB for each bit, less what three layers add up to. A lost Relu gives under 10 dB.
    path = build(recipe, tmp_path)
    assert dtypes(path) == [dtype] * 3
    assert ratio(path, runtime) > least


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
    weight = FLOATS["conv2.weight"]
    scales = np.abs(weight).max(axes, keepdims=True) / 127
    row = measure(checks.Weights(), build(recipe, tmp_path)).layers[1]
    assert row["name"].startswith("conv2")
    assert row["sparsity"] == round(np.mean(np.rint(weight / scales) == 0), 4)
    assert row["magnitude"] == pytest.approx(np.sqrt(np.mean(scales**2)), rel=1e-3)


def test_the_scale_of_a_dynamic_gemm_is_found(tmp_path):
    row = measure(checks.Weights(), build(recipes.Dynamic(), tmp_path)).layers[2]
    assert row["magnitude"] == pytest.approx(np.abs(FLOATS["fc.weight"]).max() / 127, rel=1e-3)


@pytest.mark.parametrize("quant_format", ["qdq", "qoperator"])
def test_memory_sees_int8_activations_in_either_format(tmp_path, quant_format):
    metrics = measure(checks.Memory(), build(recipes.Static(quant_format=quant_format), tmp_path)).metrics
    # conv2 reads 16 x 8 x 8 bytes and writes 32 x 8 x 8.
    assert metrics["peak_activation_bytes"] == 1024 + 2048
    assert 0 < metrics["weight_bytes"] - (144 + 4608 + 5120 + 4 * 58) < 100


@pytest.mark.parametrize("recipe", [recipes.Static, recipes.Dynamic])
def test_nodes_are_chosen_by_their_names(tmp_path, recipe):
    assert dtypes(build(recipe(nodes_to_exclude=["fc"]), tmp_path)) == ["i8", "i8", "f32"]
    assert dtypes(build(recipe(nodes_to_quantize=["fc"]), tmp_path)) == ["f32", "f32", "i8"]
    assert dtypes(build(recipe(op_types_to_quantize=["Gemm"]), tmp_path)) == ["f32", "f32", "i8"]


def test_an_old_export_is_upgraded_for_per_channel_weights(tmp_path):
    weight = np.random.default_rng(0).normal(size=(4, 3)).astype(np.float32)
    graph = models.graph([node("MatMul", "x w", "y")], {"x": [1, 4], "w": [4, 3]}, {"y": [1, 3]}, {"w": weight})
    onnx.save(
        onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 8)], ir_version=3),
        tmp_path / "m.onnx",
    )
    feeds = [{"x": row[None]} for row in np.eye(4, dtype=np.float32)]
    path = recipes.Static(per_channel=True).build(tmp_path / "m.onnx", feeds)
    np.testing.assert_allclose([models.run(path, feed)[0][0] for feed in feeds], weight, atol=0.03)


@pytest.mark.parametrize(
    ("recipe", "calibration", "message"),
    [
        (recipes.Static(nodes_to_exclude=["conv_2"]), CALIBRATION, "Did you mean 'conv2'"),
        (recipes.Dynamic(op_types_to_quantize=["Matmul"]), (), "Did you mean 'MatMul'"),
        (recipes.Static(op_types_to_quantize=["LSTM"]), CALIBRATION, "quantized nothing"),
        (recipes.Dynamic(nodes_to_quantize=["relu1"]), (), "quantized nothing"),
        (recipes.Static(), [{"image": np.zeros((1, 1, 8, 8), np.float32)}] * 3, "all one value"),
        (recipes.Static(), [*CALIBRATION, {"image": np.full((1, 1, 8, 8), np.inf, "f")}], "sample 40 has an infinite"),
        (recipes.Static(calibration_method="percentile"), [*CALIBRATION, {"image": IMAGES[:2]}], "differ in shape"),
    ],
)
def test_what_cannot_be_built_rightly_is_refused(tmp_path, recipe, calibration, message):
    with pytest.raises(HarnessError, match=message):
        build(recipe, tmp_path, calibration)
