"""Each decoder of ONNX against `numpy_helper`, or against the model run on an identity matrix."""

import ml_dtypes
import numpy as np
import onnx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from onnx import TensorProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from harness import HarnessError, weight_table
from harness.analysis.weights import build_weight_report
from harness.models.onnx import reader
from tests.support import models
from tests.support.counting import assert_counted, assert_structure, records
from tests.support.models import node

seeds, sides, tile_sizes = st.integers(0, 2**32), st.integers(1, 13), st.sampled_from([1, 5, 24, 1 << 21])
few = settings(max_examples=20)
INTEGERS = {
    "i8": np.int8,
    "u8": np.uint8,
    "i16": np.int16,
    "u16": np.uint16,
    "i4": ml_dtypes.int4,
    "u4": ml_dtypes.uint4,
    "i2": ml_dtypes.int2,
    "u2": ml_dtypes.uint2,
}
FLOATS = {
    "f64": np.float64,
    "f32": np.float32,
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "f8e4m3": ml_dtypes.float8_e4m3fn,
    "f8e4m3fnuz": ml_dtypes.float8_e4m3fnuz,
    "f8e5m2": ml_dtypes.float8_e5m2,
    "f8e5m2fnuz": ml_dtypes.float8_e5m2fnuz,
    "f6e2m3": ml_dtypes.float6_e2m3fn,
    "f4e2m1": ml_dtypes.float4_e2m1fn,
}


def drawn(dtype, shape, random):
    if dtype in FLOATS:
        return random.choice([0, -0.0, 0.5, -2, 1.5, 3, 0.3], shape).astype(FLOATS[dtype])
    limits = ml_dtypes.iinfo(INTEGERS[dtype])
    return random.choice([limits.min, limits.max, 0, 1, limits.max // 2 + 1], shape).astype(INTEGERS[dtype])


def saved(folder, nodes, weights, inputs, place="external", opset=21):
    path = models.save(folder / "m.onnx", nodes, {"x": ["n", inputs]}, {"y": None}, weights, opset)
    model = onnx.load(path)
    for tensor in model.graph.initializer if place == "fields" else ():
        tensor.CopyFrom(helper.make_tensor(tensor.name, tensor.data_type, tensor.dims, numpy_helper.to_array(tensor)))
    onnx.save(model, path, save_as_external_data=place == "external", location="m.data", size_threshold=0)
    return path


def as_run(path, inputs):
    return models.run(path, {"x": np.eye(inputs, dtype=np.float32)})[0]


@pytest.mark.parametrize("dtype", [*FLOATS, *INTEGERS])
@few
@given(rows=sides, columns=sides, seed=seeds, tile=tile_sizes, place=st.sampled_from(["external", "raw", "fields"]))
def test_every_stored_type(tmp_path_factory, dtype, rows, columns, seed, tile, place):
    nodes = [node("Cast", "q", "w", to=TensorProto.FLOAT), node("MatMul", "x w", "y", "fc")]
    weights = {"q": drawn(dtype, (rows, columns), np.random.default_rng(seed))}
    path = saved(tmp_path_factory.mktemp("onnx"), nodes, weights, rows, place)
    [record], values = records(path, tile), numpy_helper.to_array(onnx.load(path).graph.initializer[0]).astype("d")
    zeros = values == (2 ** (int(dtype[1:]) - 1) if dtype[0] == "u" else 0)
    assert (record["layer"], record["tensor"], record["dtype"]) == ("fc", "q", dtype)
    assert_counted(record, values, zeros, has_histogram=dtype not in ("f32", "f64"))
    assert_structure(record, zeros)


@pytest.mark.slow
@pytest.mark.parametrize("dtype", INTEGERS)
@given(
    shape=st.tuples(st.integers(1, 20), st.integers(1, 20)),
    axis=st.sampled_from([0, 1, -1]),
    block=st.sampled_from([None, 0, 2, 3, 4]),
    transposed=st.booleans(),
    seed=seeds,
    tile=tile_sizes,
)
@settings(max_examples=40)
def test_dequantize_for_the_tensor_a_channel_or_a_block(
    tmp_path_factory, dtype, shape, axis, block, transposed, seed, tile
):
    random, spread = np.random.default_rng(seed), list(shape)
    spread[axis] = -(-shape[axis] // (block or 1))
    spread = () if block is None else spread if block else [shape[axis]]
    weights = {"q": drawn(dtype, shape, random), "s": np.full(spread, 0.5, "f"), "z": drawn(dtype, spread, random)}
    nodes = [
        node("DequantizeLinear", "q s z", "w", axis=axis, block_size=block or 0),
        node("Gemm", "x w", "y", transB=transposed),
    ]
    path = saved(tmp_path_factory.mktemp("onnx"), nodes, weights, shape[transposed], opset=25)
    [record] = records(path, tile)
    zeros = ReferenceEvaluator(onnx.load(path)).run(None, {"x": np.eye(shape[transposed], dtype="f")})[0] == 0
    assert (record["dtype"], record["shape"], record["magnitude"]) == (dtype, shape, 0.5)
    assert_counted(record, weights["q"], zeros)
    assert_structure(record, zeros)


@pytest.mark.parametrize("dtype", ["i8", "u8", "i16", "i4", "u4", "f8e4m3", "f8e5m2"])
@few
@given(rows=sides, columns=st.integers(2, 9), seed=seeds, tile=tile_sizes)
def test_floats_behind_quantize_and_dequantize(tmp_path_factory, dtype, rows, columns, seed, tile):
    random = np.random.default_rng(seed)
    points = (
        np.zeros(columns, FLOATS[dtype]) if dtype in FLOATS else random.integers(0, 7, columns).astype(INTEGERS[dtype])
    )
    floats = random.choice([0, 0.1, 0.25, 0.75, -1.25, 3, 1e6, -1e6], (rows, columns)).astype("f")
    weights = {"f": floats, "s": random.choice([0.5, 2], columns).astype("f"), "z": points}
    nodes = [node("QuantizeLinear", "f s z", "q"), node("DequantizeLinear", "q s z", "w"), node("MatMul", "x w", "y")]
    path = saved(tmp_path_factory.mktemp("onnx"), nodes, weights, rows, "raw")
    codes, result = ReferenceEvaluator(str(path)).run(["q", "w"], {"x": np.eye(rows, dtype="f")})
    [record] = records(path, tile)
    assert record["dtype"] == dtype
    assert_counted(record, codes, result == 0)


@pytest.mark.parametrize("bits", [2, 4, 8])
@given(
    inputs=st.sampled_from([5, 16, 32, 37, 44, 48]), outputs=sides, points=st.booleans(), seed=seeds, tile=tile_sizes
)
@few
def test_matmul_n_bits(tmp_path_factory, bits, inputs, outputs, points, seed, tile):
    random, blocks = np.random.default_rng(seed), -(-inputs // 16)
    weights = {"q": random.choice([0x88, 0x80, 0x31, 0xA2], (outputs, blocks, 2 * bits)).astype("B")}
    weights["s"] = np.ones(outputs * blocks, "f")

    def build(**more):
        options = {"domain": "com.microsoft", "K": inputs, "N": outputs, "bits": bits, "block_size": 16}
        nodes = [node("MatMulNBits", " ".join(["x", *weights, *more]), "y", **options)]
        return saved(tmp_path_factory.mktemp("onnx"), nodes, weights | more, inputs)

    length = outputs * -(-blocks * bits // 8)
    path = build(z=random.choice([0x88, 0x80, 0x31], length).astype("B")) if points else build()
    [record], zeros = records(path, tile), as_run(path, inputs) == 0
    assert (record["dtype"], record["shape"]) == (f"u{bits}", (outputs, inputs))
    assert_counted(record, as_run(build(z=np.zeros(length, "B")), inputs), zeros)
    assert_structure(record, zeros)


@pytest.mark.parametrize("dtype", ["i4", "u4", "u8"])
@pytest.mark.parametrize("points", [False, True])
def test_gather_block_quantized(tmp_path, dtype, points):
    random, packed = np.random.default_rng(0), dtype == "u8"
    weights = {"q": drawn(dtype, (5, 24 if packed else 48), random), "s": np.ones((5, 3), "f")}
    weights |= {"z": drawn(dtype, (5, 2 if packed else 3), random)} if points else {}
    names = " ".join(["q ids", *list(weights)[1:]])
    nodes = [node("GatherBlockQuantized", names, "y", domain="com.microsoft", block_size=16, quantize_axis=1)]
    path = models.save(tmp_path / "m.onnx", nodes, {"ids": (TensorProto.INT64, ["n"])}, {"y": None}, weights)
    [record] = records(path)
    assert (record["numel"], record["sparsity"]) == (240, np.mean(models.run(path, {"ids": np.arange(5)})[0] == 0))


@pytest.mark.parametrize("per_column", [False, True])
def test_the_operators_that_take_their_own_zero_points(tmp_path, per_column):
    codes, points = (
        np.array([[1, 2, 3], [1, 5, 3], [7, 2, 3], [0, 0, 3]], "B"),
        np.array([1, 2, 3] if per_column else 3, "B"),
    )
    weights = {"q": codes, "t": codes.T, "k": codes.T[..., None], "z": points, "s": np.full(points.shape, 0.5, "f")}
    weights |= {"xs": np.float32(1), "xz": np.uint8(9)}
    contrib = {"domain": "com.microsoft"}
    for product in (
        node("QLinearMatMul", "x xs xz q s z xs xz", "y"),
        node("QLinearConv", "x xs xz k s z xs xz", "y"),
        node("QGemm", "x xs xz t s z", "y", transB=1, **contrib),
        node("MatMulInteger", "x q xz z", "y"),
        node("ConvInteger", "x k xz z", "y"),
        node("DynamicQuantizeMatMul", "x q s z", "y", **contrib),
        node("MatMulIntegerToFloat", "x q xs s xz z", "y", **contrib),
    ):
        [record] = records(saved(tmp_path, [product], weights, 4, "raw"))
        assert (record["sparsity"], record["dead_channels"]) == ((8 if per_column else 4) / 12, [2]), product.op_type


def test_channels_are_followed_through_a_reshape_and_a_transposition(tmp_path):
    stored = np.ones((3, 2, 4), "f")
    stored[1], stored[:, :, 1:3] = 0, 0
    nodes = [node("Reshape", "q to", "r"), node("Transpose", "r", "w"), node("MatMul", "x w", "y")]
    [record] = records(saved(tmp_path, nodes, {"q": stored, "to": np.array([0, -1])}, 8, "raw"))
    assert (record["shape"], record["dead_channels"], record["two_four_ratio"]) == ((3, 2, 4), [1], 1)


@pytest.mark.parametrize("along", ["channels", "the flattened filter"])
def test_the_two_ways_to_prune_a_convolution_to_2_of_4(tmp_path, along):
    kernel = np.ones((2, 4, 3, 3), "f")
    (kernel if along == "channels" else kernel.reshape(-1, 4))[:, :2] = 0
    [record] = records(saved(tmp_path, [node("Conv", "x w", "y")], {"w": kernel}, 4, "raw"), tile_bytes=10)
    assert record["two_four_ratio"] == 1


def test_a_sparse_initializer(tmp_path):
    model = onnx.load(saved(tmp_path, [node("MatMul", "x w", "y")], {}, 2))
    parts = numpy_helper.from_array(np.array([3, 4], "f"), "w"), numpy_helper.from_array(np.array([[0, 1], [1, 1]]))
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(*parts, [2, 2]))
    onnx.save(model, tmp_path / "m.onnx")
    [record] = records(tmp_path / "m.onnx")
    assert (record["sparsity"], record["dead_channels"], record["magnitude"]) == (0.5, [0], 2.5)


def test_a_row_for_each_node_and_input_and_none_for_biases_or_shapes(tmp_path):
    weights = {name: np.ones((1, 8, 2), "f") for name in "wr"} | {"b": np.ones((1, 16), "f")}
    weights |= {"table": np.ones((9, 2), "f"), "tied": np.ones((2, 2), "f"), "at": np.array([[0, 1], [1, 0]])}
    nodes = [
        node("Gather", "table at", "positions", "embed"),
        node("Add", "x positions", "a"),
        node("LSTM", "a w r b", "h", "lstm", hidden_size=2),
        node("MatMul", "h tied", "m", "first"),
        node("MatMul", "m tied", "y", "second"),
    ]
    found = [
        (record["layer"], record["input"], record["tensor"]) for record in records(saved(tmp_path, nodes, weights, 2))
    ]
    assert found == [
        ("embed", 0, "table"),
        ("lstm", 1, "w"),
        ("lstm", 2, "r"),
        ("first", 1, "tied"),
        ("second", 1, "tied"),
    ]


def test_a_pruning_mask_is_no_scale(tmp_path):
    weights = {"f": np.full((2, 2), 3, "f"), "mask": np.eye(2, dtype="f")}
    [record] = records(saved(tmp_path, [node("Mul", "f mask", "w"), node("MatMul", "x w", "y")], weights, 2))
    assert record["sparsity"] == 0.5


@pytest.mark.parametrize(("codes", "low"), [([-127, -127, 127, 0], 0.5), ([-128, -127, 127, 0], 0.25)])
def test_the_ends_of_the_range(tmp_path, codes, low):
    [record] = records(saved(tmp_path, [node("MatMulInteger", "x q", "y")], {"q": np.array([codes], "b")}, 1))
    assert (record["low_end_ratio"], record["high_end_ratio"]) == (low, 0.25)


@pytest.mark.parametrize("dtype", ["f32", "f16", "bf16", "f8e5m2"])
def test_nan_and_infinity_in_weights_scales_and_biases(tmp_path, dtype):
    weights = {
        "q": np.array([[np.nan, np.inf], [-np.inf, 2]], FLOATS[dtype]),
        "s": np.array([np.nan, 0], "f"),
        "b": np.array([0, np.nan], "f"),
    }
    nodes = [node("Cast", "q", "c", to=1), node("Mul", "c s", "w"), node("Gemm", "x w b", "y", "fc")]
    report = build_weight_report(saved(tmp_path, nodes, weights, 2))
    assert [report.layers[0][key] for key in ("nan", "infinite", "zero_scales")] == [2, 2, 1]
    assert report.stray_nan == [{"layer": "fc", "tensor": "b"}]


def test_large_tensors_are_read_in_place_and_all_else_is_kept(tmp_path):
    weight = np.random.default_rng(0).integers(-3, 3, (301, 257)).astype("b")
    path = saved(
        tmp_path, [node("MatMulInteger", "x q", "y")], {"small": np.ones(3), "q": weight, "again": weight}, 301, "raw"
    )
    assert_counted(records(path)[0], weight, weight == 0)
    lean, full = reader.load_model(path), onnx.load(path)
    assert lean.ByteSize() < 1000
    for model in (lean, full):
        del model.graph.initializer[1:]
    assert lean == full


@given(st.data())
def test_a_damaged_file_is_read_as_protobuf_reads_it_or_refused(tmp_path_factory, draw):
    path = saved(
        tmp_path_factory.mktemp("onnx"), [node("MatMul", "x w", "y")], {"w": np.ones((150, 150), "f")}, 150, "raw"
    )
    content = bytearray(path.read_bytes())
    content[draw.draw(st.integers(-90, 90))] = draw.draw(st.integers(0, 255))
    path.write_bytes(content[: draw.draw(st.none() | st.integers(1, len(content)))])
    try:
        lean = reader.load_model(path)
    except HarnessError as error:
        lean = error
    if isinstance(lean, HarnessError):
        assert "cut short" in lean.problem
    else:
        assert list(lean.graph.node) == list(onnx.load(path, load_external_data=False).graph.node)


def test_an_omitted_output_is_not_taken_for_an_omitted_input(tmp_path):
    nodes = [
        helper.make_node("Dropout", ["stored_bias"], ["bias", ""]),
        helper.make_node("DequantizeLinear", ["codes", "scale", ""], ["w"]),
        helper.make_node("Gemm", ["x", "w", ""], ["product"], "dense"),
        node("Add", "product bias", "y"),
    ]
    weights = {"stored_bias": np.ones(2, np.float32), "codes": np.eye(2, dtype=np.int8), "scale": np.float32(0.5)}
    table = weight_table(models.save(tmp_path / "m.onnx", nodes, {"x": [1, 2]}, {"y": [1, 2]}, weights))
    assert table[["layer", "sparsity"]].to_numpy().tolist() == [["dense", 0.5]]


@pytest.mark.parametrize(
    ("opset", "stored_shape", "step"),
    [
        (12, (4, 3), node("Unsqueeze", "stored", "w", axes=[0])),
        (12, (1, 4, 3), node("Squeeze", "stored", "w", axes=[0])),
        (12, (2, 4, 3), node("ReduceSum", "stored", "w", axes=[0], keepdims=0)),
        (12, (4, 6), node("Split", "stored", "w rest", axis=1, split=[2, 4])),
        (9, (6, 3), node("Slice", "stored", "w", starts=[1], ends=[5], axes=[0])),
        (10, (4, 3), node("Clip", "stored", "w", min=0.0, max=2.0)),
        (10, (3, 3), node("Pad", "stored", "w", pads=[1, 0, 0, 0])),
    ],
    ids=lambda value: getattr(value, "op_type", None),
)
def test_a_weight_behind_an_operator_whose_attributes_later_became_inputs(tmp_path, opset, stored_shape, step):
    stored = np.arange(np.prod(stored_shape), dtype="f").reshape(stored_shape) - 3
    nodes = [step, node("MatMul", "x w", "y")]
    path = models.save(tmp_path / "m.onnx", nodes, {"x": [4, 4]}, {"y": None}, {"stored": stored}, opset)
    (weight,) = models.run(path, {"x": np.eye(4, dtype="f")})
    [record] = records(path)
    assert record["sparsity"] == pytest.approx(np.mean(weight == 0), abs=1e-4)
