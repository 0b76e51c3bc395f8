"""Expected figures are worked out by hand, or by a naive simulation."""

import numpy as np
import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st
from onnx import TensorProto

from harness import HarnessError, checks
from tests.support import models
from tests.support.models import node
from tests.support.subjects import measure


def peak(path, check=None, **arguments):
    return measure(check or checks.Memory(), path, **arguments).metrics["peak_activation_bytes"]


def test_the_digits_model():
    observed = measure(checks.Memory(), models.DIGITS)
    assert observed.metrics == {
        "file_bytes": models.DIGITS.stat().st_size,
        "weight_bytes": 4 * (144 + 16 + 4608 + 32 + 5120 + 10),
        "peak_activation_bytes": 2 * 4 * 32 * 8 * 8,
    }
    assert observed.breakdown["peak_activation_bytes"] == {"conv2": 8192, "relu2": 8192}
    assert observed.breakdown["weight_bytes"]["fc"] == 4 * 5130


def test_external_data_and_the_bin_of_an_ir_count(tmp_path):
    onnx.save(onnx.load(models.DIGITS), tmp_path / "m.onnx", save_as_external_data=True, location="m.data")
    models.to_ir(models.DIGITS, tmp_path / "m.xml")
    # With a free batch, the IR reshapes conv2's bias as it runs: 32 floats more.
    for names, bias in ((("m.onnx", "m.data"), 0), (("m.xml", "m.bin"), 128)):
        metrics = measure(checks.Memory(), tmp_path / names[0]).metrics
        assert metrics["file_bytes"] == sum((tmp_path / name).stat().st_size for name in names)
        assert metrics["peak_activation_bytes"] == 16384 + bias
    assert metrics["weight_bytes"] == (tmp_path / "m.bin").stat().st_size


@given(st.lists(st.tuples(st.integers(0, 99), st.integers(0, 99)), min_size=1, max_size=7), st.randoms())
def test_random_graphs_against_a_simulation_in_any_order_of_nodes(tmp_path_factory, picks, random):
    # Each node joins the one before it and any earlier one, so the graph has just one order of execution.
    sizes, reads = [1], []
    for index, (pick, _) in enumerate(picks):
        reads.append((index, pick % (index + 1)))
        sizes.append(sum(sizes[source] for source in reads[-1]))
    last_use = {source: step for step, sources in enumerate(reads, 1) for source in sources}
    steps = range(1, len(sizes))
    expected = 4 * max(sum(sizes[t] for t in steps if t <= step <= last_use.get(t, step)) for step in steps)

    nodes = [
        node("Concat", f"t{a} t{b}", f"t{step}", f"n{random.random()}", axis=1) for step, (a, b) in enumerate(reads, 1)
    ]
    path = models.save(tmp_path_factory.mktemp("g") / "m.onnx", nodes, {"t0": ["n", 1]}, {f"t{len(reads)}": None})
    assert peak(path) == expected


def test_the_order_of_independent_nodes_in_the_file_does_not_matter(tmp_path):
    def branch(name):
        return [node("Concat", "x x x x", f"{name}1", axis=1), node("ReduceSum", f"{name}1", f"{name}2")]

    (a1, a2), (b1, b2), join = branch("a"), branch("b"), node("Add", "a2 b2", "y")
    for order in ([a1, a2, b1, b2, join], [b1, a1, a2, b2, join]):
        assert peak(models.save(tmp_path / "m.onnx", order, {"x": [1, 10]}, {"y": None})) == 160 + 4 + 4


@pytest.mark.parametrize(("quantized_after", "expected"), [(True, 100 + 1000), (False, 400 + 4000)])
def test_a_node_between_dequantize_and_quantize_is_one_kernel(tmp_path, quantized_after, expected):
    nodes = [
        node("QuantizeLinear", "x s", "xq"),
        node("DequantizeLinear", "xq s", "xf"),
        node("DequantizeLinear", "w s", "wf"),
        node("MatMul", "xf wf", "wide"),
    ]
    nodes += [node("Relu", "wide", "r"), node("QuantizeLinear", "r s", "y")] if quantized_after else []
    outputs = {"y": (TensorProto.UINT8, None)} if quantized_after else {"wide": None}
    weights = {"w": np.ones((100, 1000), np.int8), "s": np.float32(1)}
    assert peak(models.save(tmp_path / "m.onnx", nodes, {"x": ["n", 100]}, outputs, weights)) == expected


def test_free_dimensions_come_from_the_option_or_the_data_and_are_never_guessed(tmp_path):
    path = models.save(tmp_path / "m.onnx", [node("Relu", "x", "y")], {"x": ["n", "length"]}, {"y": None})
    assert peak(path, checks.Memory(input_shapes={"x": (2, 7)})) == 56
    assert peak(path, evaluation=[np.ones(5), np.ones(5)]) == 20
    with pytest.raises(HarnessError, match=r"'x'.*has free dimensions"):
        peak(path)
    with pytest.raises(HarnessError, match="no input of the model"):
        peak(path, checks.Memory(input_shapes={"xs": (2, 7)}))


@pytest.mark.parametrize("as_ir", [False, True])
def test_a_shape_that_inference_cannot_find_comes_from_a_run(tmp_path, as_ir):
    path = models.save(
        tmp_path / "m.onnx", [node("NonZero", "x", "y")], {"x": ["n", 5]}, {"y": (TensorProto.INT64, None)}
    )
    path = models.to_ir(path, tmp_path / "m.xml") if as_ir else path
    assert peak(path, evaluation=[np.array([1, 0, 1, 1, 0])]) == 2 * 3 * 8


def test_an_exporters_stale_shapes_are_not_believed(tmp_path):
    path = models.save(tmp_path / "m.onnx", [node("Relu", "x", "y")], {"x": ["n", 5]}, {"y": [64, 5]})
    assert peak(path) == 20
