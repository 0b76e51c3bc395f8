"""Expected figures come from hand-made tensors, or from running the model on an identity matrix."""

import ml_dtypes
import numpy as np
import onnx
import openvino as ov
import openvino.opset13 as ops
import pytest
from onnx import TensorProto, numpy_helper

from harness import HarnessError, checks
from tests.support import models
from tests.support.models import node
from tests.support.subjects import measure

RANDOM = np.random.default_rng(0)


def rows(path):
    return {row["name"]: row for row in measure(checks.Weights(), path).layers}


def dense(path, nodes, weights, size=(4, 3)):
    return models.save(path / "m.onnx", nodes, {"x": ["n", size[0]]}, {"y": ["n", size[1]]}, weights)


def zeros_when_run(path, size):
    return round(float(np.mean(models.run(path, {"x": np.eye(size, dtype=np.float32)})[0] == 0)), 4)


def test_a_float_layer_and_no_bias(tmp_path):
    weight = np.array([[0, 0, 0], [-0.0, 2, 2], [2, 2, 0], [0, 0, 2]], np.float32)
    path = dense(tmp_path, [node("Gemm", "x w b", "y", "fc")], {"w": weight, "b": np.ones(3, np.float32)})
    assert rows(path) == {
        "fc": {
            "name": "fc",
            "dtype": "f32",
            "shape": [4, 3],
            "numel": 12,
            "sparsity": 0.5833,
            "special_val_ratio": None,
            "top1_val_ratio": None,
            "magnitude": 1.291,
            "pattern": "2:4",
        }
    }


@pytest.mark.parametrize(
    ("dtype", "name"),
    [(np.int8, "i8"), (np.uint8, "u8"), (np.int16, "i16"), (ml_dtypes.int4, "i4"), (ml_dtypes.uint4, "u4")],
)
@pytest.mark.parametrize(
    ("shape", "attributes"),
    [((), {}), ((5,), {"axis": 1}), ((7,), {"axis": 0}), ((2, 5), {"axis": 0, "block_size": 4})],
    ids=["tensor", "columns", "rows", "blocks"],
)
def test_each_code_is_held_against_its_own_zero_point(tmp_path, dtype, name, shape, attributes):
    weights = {
        "q": RANDOM.integers(0, 3, (7, 5)).astype(dtype),
        "s": np.full(shape, 0.5, np.float32),
        "z": RANDOM.integers(0, 3, shape).astype(dtype),
    }
    nodes = [node("DequantizeLinear", "q s z", "w", **attributes), node("MatMul", "x w", "y", "fc")]
    path = dense(tmp_path, nodes, weights, (7, 5))
    row = rows(path)["fc"]
    assert (row["dtype"], row["magnitude"], row["sparsity"]) == (name, 0.5, zeros_when_run(path, 7))


def test_codes_that_are_transposed_before_they_are_dequantized(tmp_path):
    weights = {
        "q": np.array([[1] * 4, [2] * 4, [3] * 4], np.int8),
        "s": np.ones(3, "f"),
        "z": np.array([1, 2, 0], np.int8),
    }
    nodes = [node("Transpose", "q", "t"), node("DequantizeLinear", "t s z", "w"), node("MatMul", "x w", "y", "fc")]
    assert rows(dense(tmp_path, nodes, weights))["fc"]["sparsity"] == 0.6667


def test_floats_behind_a_quantize_and_dequantize_pair(tmp_path):
    weights = {"f": np.linspace(-0.3, 0.8, 12, dtype="f").reshape(4, 3), "s": np.float32(0.5), "z": np.uint8(9)}
    nodes = [
        node("QuantizeLinear", "f s z", "q"),
        node("DequantizeLinear", "q s z", "w"),
        node("MatMul", "x w", "y", "fc"),
    ]
    row = rows(dense(tmp_path, nodes, weights))["fc"]
    # -0.2 to 0.2 round to zero.
    assert (row["dtype"], row["sparsity"]) == ("u8", 0.4167)


@pytest.mark.parametrize("bits", [4, 8])
@pytest.mark.parametrize("zero_points", [False, True])
def test_matmul_n_bits_without_its_padding(tmp_path, bits, zero_points):
    middle = 0x88 if bits == 4 else 0x80
    weights = {"q": RANDOM.choice([middle, 0x08, 0x31], (3, 3, 2 * bits)).astype(np.uint8), "s": np.ones(9, "f")}
    if zero_points:
        weights["z"] = RANDOM.choice([middle, 0x31], 3 * (2 if bits == 4 else 3)).astype(np.uint8)
    attributes = {"domain": "com.microsoft", "K": 37, "N": 3, "bits": bits, "block_size": 16}
    path = dense(tmp_path, [node("MatMulNBits", " ".join(["x", *weights]), "y", "fc", **attributes)], weights, (37, 3))
    row = rows(path)["fc"]
    assert (row["dtype"], row["numel"], row["sparsity"]) == (f"u{bits}", 111, zeros_when_run(path, 37))


def test_weights_in_constant_nodes_subgraphs_and_nameless_nodes(tmp_path):
    def branch(name, weight, stored):
        return models.graph([node("MatMul", f"x {weight}", name)], {}, {name: ["n", 3]}, stored)

    nodes = [
        node("Constant", "", "outer", value=numpy_helper.from_array(np.zeros((4, 3), "f"))),
        node(
            "If",
            "c",
            "y",
            then_branch=branch("a", "outer", {}),
            else_branch=branch("b", "w", {"w": np.ones((4, 3), "f")}),
        ),
    ]
    path = models.save(tmp_path / "m.onnx", nodes, {"x": ["n", 4], "c": (TensorProto.BOOL, [])}, {"y": ["n", 3]})
    assert {name: row["sparsity"] for name, row in rows(path).items()} == {"MatMul(a)": 1, "MatMul(b)": 0}


def test_a_quantized_embedding_that_is_dequantized_after_the_lookup(tmp_path):
    weights = {"q": np.array([[7, 7, 7], [128, 1, 2]], np.uint8), "s": np.float32(0.25), "z": np.uint8(7)}
    nodes = [node("Gather", "q ids", "g", "embed"), node("DequantizeLinear", "g s z", "y")]
    row = rows(models.save(tmp_path / "m.onnx", nodes, {"ids": (TensorProto.INT64, ["n"])}, {"y": ["n", 3]}, weights))
    assert (row["embed"]["sparsity"], row["embed"]["magnitude"]) == (0.5, 0.25)


@pytest.mark.parametrize("tensor", ["conv2.weight", "conv2.bias"])
def test_a_nan_names_its_layer(tmp_path, tensor):
    onnx.save(onnx.load(models.DIGITS), tmp_path / "m.onnx")
    models.edit_weight(tmp_path / "m.onnx", tensor, lambda values: np.where(values == values.max(), np.nan, values))
    with pytest.raises(HarnessError, match=f"layer 'conv2' has a NaN in its tensor '{tensor}'"):
        rows(tmp_path / "m.onnx")


def ir(tmp_path, weight):
    x = ops.parameter([-1, 4], np.float32, name="x")
    model = ov.Model([ops.matmul(x, weight, False, False, name="fc")], [x])
    ov.save_model(model, tmp_path / "m.xml", compress_to_fp16=False)
    return rows(tmp_path / "m.xml")["fc"]


@pytest.mark.parametrize("dtype", ["u4", "i4", "u8", "i8"])
def test_a_compressed_ir(tmp_path, dtype):
    def widened(numbers, shape):
        return ops.convert(ov.op.Constant(getattr(ov.Type, dtype), ov.Shape(shape), numbers), "f32")

    shifted = ops.subtract(widened([1, 1, 5, 1, 2, 2, 2, 2, 3, 0, 0, 0], [2, 2, 3]), widened([1, 0], [2, 1, 1]))
    row = ir(tmp_path, ops.reshape(ops.multiply(shifted, np.full((2, 1, 1), -2, "f")), [4, 3], False))
    assert [row[key] for key in ("dtype", "sparsity", "special_val_ratio", "top1_val_ratio", "magnitude")] == [
        dtype,
        0.5,
        0.8333,
        0.3333,
        2,
    ]


def test_an_ir_with_floats_behind_fake_quantize(tmp_path):
    values = np.array([0, 0.003, -0.003, 1, -1, 0.5, 0.5, 0.5, 0.5, 0.2, 0.3, 0.4], "f").reshape(4, 3)
    low, high = np.float32(-1), np.float32(1)
    row = ir(tmp_path, ops.fake_quantize(values, low, high, low, high, 255))
    assert (row["dtype"], row["sparsity"], row["top1_val_ratio"], row["magnitude"]) == ("u8", 0.25, 0.3333, 0.007874)


def test_an_ir_has_the_layers_of_the_model_that_it_came_from(tmp_path):
    half = rows(models.to_ir(models.DIGITS, tmp_path / "m.xml", half=True)).values()
    assert [(row["dtype"], row["numel"]) for row in half] == [("f16", 144), ("f16", 4608), ("f16", 5120)]
