"""The packed layouts of ONNX Runtime's own operators, against their results or against the codes that were packed."""

import numpy as np
import onnx
import pytest
from onnxruntime.quantization.matmul_bnb4_quantizer import MatMulBnb4Quantizer

from harness import recipes, weight_table
from tests.support import models
from tests.support.models import node
from tests.support.recipes import build, normal


def pack(codes, bits):
    groups = codes.astype(np.uint8).reshape(*codes.shape[:-1], -1, 8 // bits)
    return (groups << np.arange(0, 8, bits, dtype=np.uint8)).sum(axis=-1, dtype=np.uint8)


def compute_weight(path, inputs):
    return models.run(path, {"x": np.eye(inputs, dtype="f")})[0]


@pytest.mark.parametrize("quant_type", [0, 1], ids=["fp4", "nf4"])
@pytest.mark.parametrize(("inputs", "outputs"), [(64, 32), (35, 7)])
def test_bnb4(tmp_path, inputs, outputs, quant_type):
    weight = normal(0, inputs, outputs) * (normal(1, inputs, outputs) > 0.5)
    weight[:, 3] = 0
    quantizer = MatMulBnb4Quantizer(onnx.load(models.linear(tmp_path / "m.onnx", weight)), quant_type, block_size=16)
    quantizer.process()
    onnx.save(quantizer.model.model, tmp_path / "q.onnx")
    row = weight_table(tmp_path / "q.onnx", structure=True).iloc[0]
    assert (tuple(row["shape"]), list(row["dead_channels"])) == ((outputs, inputs), [3])
    assert row["sparsity"] == pytest.approx(np.mean(compute_weight(tmp_path / "q.onnx", inputs) == 0))


def test_the_values_of_bnb4s_codes_are_those_of_the_runtime(tmp_path):
    for quant_type in (0, 1):
        attributes = {"K": 16, "N": 1, "block_size": 16, "quant_type": quant_type, "domain": "com.microsoft"}
        weights = {"w": pack(np.arange(16), 4), "s": np.ones(1, "f")}
        nodes = [node("MatMulBnb4", "x w s", "y", **attributes)]
        path = models.save(tmp_path / "m.onnx", nodes, {"x": ["n", 16]}, {"y": ["n", 1]}, weights)
        wanted = np.sqrt(np.square(compute_weight(path, 16)).mean())
        if quant_type == 0:
            assert weight_table(path).iloc[0]["magnitude"] == pytest.approx(wanted, rel=1e-6)
        else:
            values = [value for value, _ in dict(weight_table(path, histogram=True).iloc[0]["histogram"]).items()]
            np.testing.assert_allclose(np.array(values, "f"), np.sort(compute_weight(path, 16).ravel()), atol=1e-6)


@pytest.mark.parametrize("is_packed", [False, True])
def test_the_blocks_of_g_idx(tmp_path, is_packed):
    random = np.random.default_rng(0)
    blocks = random.permutation(np.arange(64) // 16).astype(np.int32)
    zero_points = random.integers(0, 16, (5, 4))
    codes = np.where(random.random((5, 64)) < 0.5, zero_points[:, blocks], random.integers(0, 16, (5, 64)))
    stored_zero_points = pack(zero_points, 4) if is_packed else zero_points.astype("f")
    weights = {"w": pack(codes, 4).reshape(5, 4, 8), "s": np.ones((5, 4), "f"), "z": stored_zero_points, "g": blocks}
    nodes = [node("MatMulNBits", "x w s z g", "y", K=64, N=5, bits=4, block_size=16, domain="com.microsoft")]
    path = models.save(tmp_path / "m.onnx", nodes, {"x": ["n", 64]}, {"y": ["n", 5]}, weights)
    assert weight_table(path).iloc[0]["sparsity"] == pytest.approx(np.mean(codes == zero_points[:, blocks]))


@pytest.mark.parametrize("bits", [4, 8])
@pytest.mark.parametrize("zero_points_shape", [None, (2, 8), (2, 8, 2)], ids=["none", "by output", "by block"])
def test_experts(tmp_path, zero_points_shape, bits):
    random = np.random.default_rng(0)
    zero_points = np.full((2, 8), 1 << bits - 1)
    if zero_points_shape:
        zero_points = random.integers(0, 1 << bits, zero_points_shape)
    by_code = np.repeat(zero_points.reshape(2, 8, -1), 32 * 16 // zero_points.size, axis=2)
    codes = np.where(random.random((2, 8, 32)) < 0.7, by_code, random.integers(0, 1 << bits, (2, 8, 32)))
    weights = {"w": pack(codes, bits), "s": np.ones(zero_points.shape, "f"), "z": pack(zero_points, bits)}
    inputs = ["x", "p", "w", "s", "", "w", "s", *([""] * 4 + ["z", "z"]) * bool(zero_points_shape)]
    nodes = [onnx.helper.make_node("QMoE", inputs, ["y"], domain="com.microsoft", expert_weight_bits=bits)]
    table = weight_table(models.save(tmp_path / "m.onnx", nodes, {"x": [1, 32], "p": [1, 2]}, {"y": [1, 32]}, weights))
    assert (list(table["dtype"]), tuple(table.iloc[0]["shape"])) == ([f"u{bits}"] * 2, (2, 8, 32))
    assert list(table["sparsity"]) == pytest.approx([np.mean(codes == by_code)] * 2)


@pytest.mark.parametrize("per_channel", [False, True])
@pytest.mark.parametrize("weight_type", ["qint8", "quint8"])
def test_an_lstm_with_a_zero_point_for_each_direction(tmp_path, weight_type, per_channel):
    # The second direction has other signs, and so another zero point.
    sizes = np.float32([1, -1])[:, None, None] * (1 + np.abs(normal(0, 2, 32, 6))) + 0.5
    weights = {"w": sizes * (normal(1, 2, 32, 6) > 0), "r": normal(2, 2, 32, 8)}
    nodes = [node("LSTM", "x w r", "y", direction="bidirectional", hidden_size=8)]
    model = models.save(tmp_path / "m.onnx", nodes, {"x": [5, 1, 6]}, {"y": [5, 2, 1, 8]}, weights)
    result = build(recipes.Dynamic(weight_type=weight_type, per_channel=per_channel), tmp_path, (), model)
    assert weight_table(result).iloc[0]["sparsity"] == pytest.approx(np.mean(weights["w"] == 0))
