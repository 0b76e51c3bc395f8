"""The traps of ONNX Runtime's static quantizer, each mended or refused."""

import json
import logging

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper
from onnxruntime.quantization import QuantType

from harness import HarnessError, recipes
from tests.support import models
from tests.support.models import node
from tests.support.recipes import (
    CALIBRATION,
    IMAGES,
    attention,
    build,
    decibels,
    dtypes,
    normal,
    optimized_ops,
    ratio,
    stored,
)

ROWS = normal(9, 64, 8)
FEEDS = [{"x": row[None]} for row in ROWS]


def small(folder, nodes, weights=None):
    weights = {"w": normal(0, 8, 8), **(weights or {})}
    return models.save(folder / "small.onnx", nodes, {"x": ["n", 8]}, {"y": ["n", 8]}, weights, opset=17)


@pytest.mark.parametrize("recipe", [recipes.Static, recipes.Dynamic])
def test_nodes_are_chosen_by_their_names(tmp_path, recipe):
    assert dtypes(build(recipe(nodes_to_exclude=["fc"]), tmp_path)) == ["i8", "i8", "f32"]
    assert dtypes(build(recipe(nodes_to_quantize=["fc"]), tmp_path)) == ["f32", "f32", "i8"]
    assert dtypes(build(recipe(op_types_to_quantize=["Gemm"]), tmp_path)) == ["f32", "f32", "i8"]


def test_an_excluded_layer_runs_in_float_in_a_default_session(tmp_path):
    nodes = [node("Gemm", f"{x} w{y} b", y, y) for x, y in zip("xac", "acy", strict=True)]
    weights = {"wa": np.eye(8, dtype="f"), "wy": np.eye(8, dtype="f"), "b": np.zeros(8, "f"), "wc": normal(1, 8, 8)}
    # A large weight on an input that is always zero: harmless in float, and the ruin of one int8 scale.
    weights["wc"][0, 0] = 1000
    model, rows = small(tmp_path, nodes, weights), ROWS * (np.arange(8) > 0)
    feeds = [{"x": row[None]} for row in rows]
    path = build(recipes.Static(nodes_to_exclude=["c"]), tmp_path, feeds, model)
    assert (optimized_ops(path).count("QGemm"), optimized_ops(path).count("Gemm")) == (2, 1)
    assert ratio(path, {"x": rows}, model) > 30
    assert ratio(build(recipes.Static(), tmp_path, feeds, model), {"x": rows}, model) < 5


@pytest.mark.parametrize(("op", "inputs"), [("Add", "a a"), ("Sigmoid", "a"), ("Softmax", "a"), ("MatMul", "a w")])
def test_no_excluded_node_becomes_an_integer_kernel(tmp_path, op, inputs):
    model = small(tmp_path, [node("MatMul", "x w", "a"), node(op, inputs, "b", "odd"), node("MatMul", "b w", "y")])
    path = build(recipes.Static(nodes_to_exclude=["odd"]), tmp_path, FEEDS, model)
    assert op in optimized_ops(path)
    # The excluded MatMul shares its weight with two that are quantized.
    assert dtypes(path) == (["i8", "f32", "i8"] if op == "MatMul" else ["i8", "i8"])


@pytest.mark.parametrize("quant_format", ["qdq", "qoperator"])
@pytest.mark.parametrize(("low", "high"), [(0.5, 2), (-2, -0.5), (0, 6)])
def test_a_clip_keeps_both_bounds(tmp_path, quant_format, low, high):
    bounds = {"low": np.float32(low), "high": np.float32(high)}
    model = small(tmp_path, [node("MatMul", "x w", "a"), node("Clip", "a low high", "y")], bounds)
    path = build(recipes.Static(quant_format=quant_format), tmp_path, FEEDS, model)
    assert ratio(path, {"x": ROWS}, model) > 30


def test_a_relu_is_not_lost_to_a_reader_that_has_no_dedicated_pair(tmp_path):
    readers = [node("MatMul", "r wb", "b"), node("MatMul", "r wc", "c"), node("Sum", "r b c", "y")]
    weights = {"wb": normal(1, 8, 8), "wc": normal(2, 8, 8)}
    model = small(tmp_path, [node("MatMul", "x w", "a"), node("Relu", "a", "r"), *readers], weights)
    assert ratio(build(recipes.Static(dedicated_qdq_pair=True), tmp_path, FEEDS, model), {"x": ROWS}, model) > 30


def test_a_relu_whose_input_has_another_reader_is_not_lost(tmp_path):
    model = small(tmp_path, [node("MatMul", "x w", "a"), node("Relu", "a", "r"), node("Add", "a r", "y")])
    assert ratio(build(recipes.Static(quant_format="qoperator"), tmp_path, FEEDS, model), {"x": ROWS}, model) > 30


@pytest.mark.parametrize(
    ("masking", "value"), [("multiplied", -3e38), ("multiplied", -1e4), ("chosen", -np.inf), ("fed", 0)]
)
@pytest.mark.parametrize("padded", [True, False], ids=["padded calibration", "calibration with no padding"])
@pytest.mark.parametrize("quant_format", ["qdq", "qoperator"])
def test_attention_masks_stay_out_of_quantization(tmp_path, masking, value, padded, quant_format):
    def feed(seed, real):
        mask = (np.arange(6) < real).reshape(1, 1, 6)
        return {"x": normal(seed, 1, 6, 8), "mask": (np.where(mask, 0, -1e9) if masking == "fed" else mask).astype("f")}

    model = attention(tmp_path / "attention.onnx", masking, value)
    calibration = [feed(seed, 3 + seed % 4 if padded else 6) for seed in range(30)]
    path = build(recipes.Static(quant_format=quant_format), tmp_path, calibration, model)
    assert dtypes(path) == ["i8"] * 3
    assert ratio(path, feed(0, 2), model) > 25


def test_matmul_const_b_only_is_heeded_in_the_qdq_format(tmp_path):
    model = attention(tmp_path / "attention.onnx", "fed")
    feeds = [{"x": normal(seed, 1, 6, 8), "mask": np.zeros((1, 1, 6), "f")} for seed in range(9)]
    ops = optimized_ops(build(recipes.Static(matmul_const_b_only=True), tmp_path, feeds, model))
    assert (ops.count("QLinearMatMul"), ops.count("MatMul") + ops.count("FusedMatMul")) == (3, 2)


@pytest.mark.parametrize("op", ["MatMul", "Gemm"])
def test_smooth_quant_saves_small_channels_beside_a_large_one(tmp_path, op):
    sizes = np.array([300, 1, 1, 1, 1, 1, 1, 1], "f")
    weight, rows = normal(0, 8, 8) / sizes[:, None], ROWS * sizes
    product = node("MatMul", "x w", "y") if op == "MatMul" else node("Gemm", "x w", "y", transB=1)
    model, feeds = small(tmp_path, [product], {"w": weight if op == "MatMul" else weight.T}), [{"x": rows}]
    plain, smoothed = (build(recipes.Static(smooth_quant=on), tmp_path, feeds, model) for on in (False, True))
    assert ratio(plain, {"x": rows}, model) < 10 < 33 < ratio(smoothed, {"x": rows}, model)
    # The paper's factors, with alpha at a half.
    factors = np.sqrt(abs(rows).max(0) / abs(weight).max(1))
    np.testing.assert_allclose(stored(smoothed)["x_smooth_factors"], 1 / factors, rtol=1e-5)


def test_an_old_export_is_upgraded_for_per_channel_weights(tmp_path):
    weight = normal(0, 4, 3)
    graph = models.graph([node("MatMul", "x w", "y")], {"x": [1, 4], "w": [4, 3]}, {"y": [1, 3]}, {"w": weight})
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 8)], ir_version=3), tmp_path / "m.onnx")
    feeds = [{"x": row[None]} for row in np.eye(4, dtype=np.float32)]
    path = recipes.Static(per_channel=True, nodes_to_quantize=["MatMul(y)"]).build(tmp_path / "m.onnx", feeds)
    np.testing.assert_allclose([models.run(path, feed)[0][0] for feed in feeds], weight, atol=0.03)


def test_layers_inside_a_body_are_reported(tmp_path, caplog):
    def body(name):
        return models.graph([node("MatMul", "r w2", name, f"in_{name}")], {}, {name: ["n", 8]})

    choice = node("If", "on", "y", then_branch=body("t"), else_branch=body("e"))
    nodes = [node("MatMul", "x w", "a"), node("Relu", "a", "r"), choice]
    model = small(tmp_path, nodes, {"on": np.array(True), "w2": normal(3, 8, 8)})
    with caplog.at_level(logging.INFO, "harness"):
        assert ratio(build(recipes.Static(), tmp_path, FEEDS, model), {"x": ROWS}, model) > 30
    assert "Left 2 layers in float" in caplog.text


def test_layers_inside_a_loop_cannot_be_calibrated(tmp_path):
    nodes = [node("MatMul", "state w2", "next", "inner"), node("Identity", "go", "again")]
    inputs = {"turn": (TensorProto.INT64, []), "go": (TensorProto.BOOL, []), "state": ["n", 8]}
    body = models.graph(nodes, inputs, {"again": (TensorProto.BOOL, []), "next": ["n", 8]})
    nodes = [node("MatMul", "x w", "a"), node("Loop", "turns on a", "y", body=body)]
    model = small(tmp_path, nodes, {"turns": np.array(2), "on": np.array(True), "w2": normal(3, 8, 8)})
    with pytest.raises(HarnessError, match="cannot calibrate inside a Loop or a Scan, where the model has 'inner'"):
        build(recipes.Static(enable_subgraph=True), tmp_path, FEEDS, model)


def test_a_half_precision_model(tmp_path):
    half, weights = (TensorProto.FLOAT16, ["n", 8]), {"w": normal(0, 8, 8).astype("e")}
    model = models.save(tmp_path / "m.onnx", [node("MatMul", "x w", "y")], {"x": half}, {"y": half}, weights, 14)
    feed = {"x": ROWS.astype("e")}
    path = build(recipes.Static(calibration_method="percentile"), tmp_path, [feed], model)
    assert decibels(ROWS @ normal(0, 8, 8), models.run(path, feed)[0].astype("f")) > 30


def test_overrides_beyond_scale_and_zero_point(tmp_path):
    overrides = {
        "r1": {"rmin": 0, "rmax": 5.1},
        "image": [{"scale": np.array(0.125, "f"), "zero_point": np.array(3)}],
        "conv2.weight": [{"axis": 0, "quant_type": QuantType.QInt16}],
        "fc.weight": {"quant_type": "qint4"},
        "logits": {"quant_type": "quint8", "convert": {"quant_type": "QUInt16"}},
    }
    path = build(recipes.Static(tensor_quant_overrides=overrides), tmp_path)
    tensors = stored(path)
    assert (tensors["r1_scale"], tensors["image_scale"], tensors["image_zero_point"]) == (pytest.approx(0.02), 0.125, 3)
    assert (tensors["conv2.weight_scale"].shape, tensors["logits_zero_point_convert"].dtype) == ((32,), np.uint16)
    assert dtypes(path) == ["i8", "i16", "i4"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_key_follows_the_content_of_a_file_of_overrides(tmp_path, encoding):
    def key(highest):
        (tmp_path / "o.json").write_text(json.dumps({"r1": [{"rmax": highest}]}), encoding=encoding)
        return recipes.Static(tensor_quant_overrides=tmp_path / "o.json").key

    assert key(6) == recipes.Static(tensor_quant_overrides={"r1": {"rmax": 6.0}}).key != key(7)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"r1": {"scale": 0, "zero_point": 0}}, "scale is 0"),
        ({"r1": {"zero_point": 0}}, "must come together"),
        ({"r1": {"rmaks": 1}}, "Did you mean 'rmax'"),
        ({"r1": {"rmin": 2, "rmax": 1}}, "not below"),
        ({"r1": {"rmax": float("nan")}}, "one finite number"),
        ({"r1": {"scale": 1, "zero_point": 300}}, "quint8 cannot have"),
        ({"conv1.weigth": {"rmax": 1}}, "Did you mean 'conv1.weight'"),
        ({"image": {"rmax": 9}, "r1": {"axis": 1}}, "not an initializer"),
        ({"c1": {"rmax": 1}}, "have no effect"),
        ({"r1": {"convert": {"quant_type": "quint16", "recv_nodes": ["conv_2"]}}}, "Did you mean 'conv2'"),
        ("absent.json", "does not exist"),
    ],
)
def test_wrong_overrides(tmp_path, overrides, message):
    with pytest.raises(HarnessError, match=message):
        build(recipes.Static(tensor_quant_overrides=overrides), tmp_path)


def filled(value):
    return {"image": np.full((1, 1, 8, 8), value, "f")}


@pytest.mark.parametrize(
    ("recipe", "calibration", "message"),
    [
        (recipes.Static(nodes_to_exclude=["conv_2"]), CALIBRATION, "Did you mean 'conv2'"),
        (recipes.Dynamic(op_types_to_quantize=["Matmul"]), (), "Did you mean 'MatMul'"),
        (recipes.Static(op_types_to_quantize=["LSTM"]), CALIBRATION, "quantized nothing"),
        (recipes.Static(nodes_to_quantize=["pool"]), CALIBRATION, "quantized nothing"),
        (recipes.Dynamic(nodes_to_quantize=["relu1"]), (), "quantized nothing"),
        (recipes.Static(per_channel=True, op_per_channel_axis={"Conv": 1}), CALIBRATION, "only on axis 0"),
        (recipes.Static(smooth_quant=True, nodes_to_exclude=["fc"]), CALIBRATION, "found no MatMul"),
        (recipes.Static(), [], "no calibration samples"),
        (recipes.Static(), [filled(0)] * 3, "all one value"),
        (recipes.Nncf(), [filled(7)] * 3, "all one value"),
        (recipes.Static(), [*CALIBRATION, filled(np.inf)], "sample 40 has an infinite"),
        (recipes.Static(), [filled(np.nan), *CALIBRATION], "sample 0 has a NaN"),
        (recipes.Static(), [*CALIBRATION, {"image": IMAGES[0]}], "failed on calibration sample 40"),
    ],
)
def test_what_cannot_be_built_rightly_is_refused(tmp_path, recipe, calibration, message):
    with pytest.raises(HarnessError, match=message):
        build(recipe, tmp_path, calibration)


def test_a_nan_in_the_model_is_refused(tmp_path):
    model = small(tmp_path, [node("MatMul", "x w", "y")], {"w": np.full((8, 8), np.nan, "f")})
    with pytest.raises(HarnessError, match="output 'y' is NaN"):
        build(recipes.Static(), tmp_path, FEEDS, model)


@pytest.mark.parametrize("recipe", [recipes.Static(per_channel=True), recipes.Dynamic()], ids=repr)
@pytest.mark.parametrize("holder", ["Constant", "Identity", "both"])
def test_weights_that_nodes_hold_are_quantized_as_initializers_are(tmp_path, recipe, holder):
    model = onnx.load(models.DIGITS)
    for tensor in model.graph.initializer:
        name, tensor.name = tensor.name, f"{tensor.name}.held"
        if holder != "Constant":
            model.graph.node.insert(0, node("Identity", tensor.name, name))
        if holder != "Identity":
            model.graph.node.insert(
                0, node("Constant", "", name if holder == "Constant" else tensor.name, value=tensor)
            )
    if holder != "Identity":
        del model.graph.initializer[:]
    onnx.save(model, tmp_path / "held.onnx")
    usual, built = build(recipe, tmp_path), build(recipe, tmp_path, model=tmp_path / "held.onnx")
    assert built.stat().st_size < 1.1 * usual.stat().st_size
    assert ratio(built, model=usual) > 100


def test_an_opset_that_is_named_twice(tmp_path):
    model = onnx.load(models.DIGITS)
    model.opset_import.append(model.opset_import[0])
    onnx.save(model, tmp_path / "twice.onnx")
    assert ratio(build(recipes.Static(), tmp_path, model=tmp_path / "twice.onnx")) > 25


def test_a_constant_on_the_left_of_a_product(tmp_path):
    weight = onnx.numpy_helper.from_array(normal(0, 512, 8))
    nodes = [node("Constant", "", "w", value=weight), node("Transpose", "x", "t"), node("MatMul", "w t", "y", "fc")]
    model = models.save(tmp_path / "m.onnx", nodes, {"x": ["n", 8]}, {"y": [512, "n"]})
    assert build(recipes.Static(), tmp_path, FEEDS, model).stat().st_size < 0.4 * model.stat().st_size


def test_smooth_quant_takes_a_model_whose_weights_are_all_stored_transposed(tmp_path):
    random = np.random.default_rng(0)
    weight = random.normal(size=(8, 4)).astype(np.float32)
    rows = random.normal(size=(16, 8)).astype(np.float32)
    transposing = [models.node("Transpose", "w", "turned", perm=[1, 0]), models.node("MatMul", "x turned", "y")]
    outputs = []
    for name, nodes, matrix in [("a", [models.node("MatMul", "x w", "y")], weight), ("b", transposing, weight.T)]:
        model = models.save(tmp_path / f"{name}.onnx", nodes, {"x": ["n", 8]}, {"y": ["n", 4]}, {"w": matrix})
        built = recipes.Static(smooth_quant=True, per_channel=True).build(model, [{"x": rows}])
        outputs.append(models.run(built, {"x": rows})[0])
    np.testing.assert_array_equal(*outputs)
