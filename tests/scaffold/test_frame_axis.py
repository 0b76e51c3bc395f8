"""With no data, a model whose first axis counts frames gets a sequence, so that a fault between frames shows."""

import json

import numpy as np
import onnx
import pytest
from onnxruntime.quantization import quantize_dynamic

from tests.support import models
from tests.support.models import node
from tests.support.recipes import normal

# The declared shape of the input, the nodes that make frames by batch by features of it, and the shape to expect.
LAYOUTS = {
    "no batch": (["frames", 6], [node("Unsqueeze", "x axis", "steps")], "[128, 6]"),
    "a batch of one": (["frames", 1, 6], [node("Identity", "x", "steps")], "[128, 1, 6]"),
    "a free batch": (["frames", "batch", 6], [node("Identity", "x", "steps")], "[16, 16, 6]"),
    "the batch first": (["batch", "frames", 6], [node("Transpose", "x", "steps", perm=[1, 0, 2])], "[1, 128, 6]"),
    "tokens": (
        ["tokens", "batch"],
        [node("Cast", "x", "ids", to=7), node("Gather", "table ids", "steps")],
        "[16, 16]",
    ),
}


def save_recurrent_model(path, layout, has_fault=False):
    shape, first_nodes, _ = LAYOUTS[layout]
    recurrence = normal(1, 1, 12, 4)
    if has_fault:
        recurrence = recurrence[:, ::-1].copy()  # The figures of the weight stay, and the first frame never reads it.
    weights = {"axis": [1], "table": normal(2, 20, 6), "w": normal(0, 1, 12, 6), "r": recurrence}
    nodes = [
        *first_nodes,
        node("GRU", "steps w r", "states", "gru", hidden_size=4),
        node("Squeeze", "states axis", "y"),
    ]
    models.save(path, nodes, {"x": shape}, {"y": None}, weights)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_compare_sees_wrong_recurrent_weights(project, command, layout):
    save_recurrent_model(project.model, layout)
    save_recurrent_model(project.shipped, layout, has_fault=True)
    report = json.loads(command("compare", "model.onnx", "shipped.onnx", "--json")[1])
    assert report["verdict"] in ("damaged", "broken")
    assert f"'x' is {LAYOUTS[layout][2]}" in " ".join(report["notes"])


def test_the_first_suite_fails_on_wrong_recurrent_weights(project, command):
    save_recurrent_model(project.model, "a free batch")
    assert command("init", "model.onnx")[0] == 0
    assert command("refresh")[0] == 0
    save_recurrent_model(project.model, "a free batch", has_fault=True)
    status, out, _ = command("check")
    assert (status, "fidelity[original]" in out) == (1, True), out


def test_a_batch_of_rows_stays_a_batch(project, command):
    models.linear(project.model, normal(0, 6, 3))
    assert command("init", "model.onnx")[0] == 0
    assert "shapes" not in (project.path / "test_model.py").read_text()


def test_a_shape_that_the_user_gives_stays(project, command):
    save_recurrent_model(project.model, "no batch")
    assert command("init", "model.onnx", "--input-shapes", "x=1,6")[0] == 0
    assert '"x": (1, 6)' in (project.path / "test_model.py").read_text()


def test_a_shipped_model_that_is_fixed_to_one_frame_gets_a_warning(project, command):
    save_recurrent_model(project.model, "a batch of one")
    weights = {"axis": [1], "w": normal(0, 1, 12, 6), "r": normal(1, 1, 12, 4)}
    nodes = [node("GRU", "x w r", "states", "gru", hidden_size=4), node("Squeeze", "states axis", "y")]
    models.save(project.shipped, nodes, {"x": [1, 1, 6]}, {"y": None}, weights)
    out = " ".join(command("compare", "model.onnx", "shipped.onnx")[1].split())
    assert "The original runs where 'x' is [128, 1, 6], but shipped.onnx fails there." in out


def save_pair(project, nodes, inputs, outputs, weights, faulty_name):
    """Save a model, and a copy in which one weight has its rows reversed."""
    models.save(project.model, nodes, inputs, outputs, weights)
    faulty_weight = np.flip(weights[faulty_name], axis=-2).copy()
    models.save(project.shipped, nodes, inputs, outputs, weights | {faulty_name: faulty_weight})


def read_finding(command):
    """Return whether compare takes the copy for harmed, and its notes."""
    report = json.loads(command("compare", "model.onnx", "shipped.onnx", "--json")[1])
    return report["verdict"] in ("damaged", "broken"), " ".join(report["notes"])


GRU = node("GRU", "steps w r", "states", "gru", hidden_size=4)
GRU_WEIGHTS = {"w": normal(0, 1, 12, 6), "r": normal(1, 1, 12, 4)}


def test_a_model_that_gives_only_the_first_row_of_its_batch_keeps_its_frames(project, command):
    nodes = [node("Transpose", "x", "steps", perm=[1, 0, 2]), GRU, node("Gather", "states zero", "y", axis=2)]
    save_pair(project, nodes, {"x": ["batch", "frames", 6]}, {"y": None}, GRU_WEIGHTS | {"zero": [0]}, "r")
    is_harmed, notes = read_finding(command)
    assert (is_harmed, "'x' is [1, 128, 6]" in notes) == (True, True)


@pytest.mark.parametrize("position_count", [None, 100])
def test_attention_gets_as_many_tokens_as_it_takes(project, command, position_count):
    nodes = [node("Identity", "x", "tokens")]
    weights = {"query": normal(0, 6, 6)}
    if position_count:
        nodes = [node("Shape", "x", "count", end=1), node("Slice", "table zero count", "positions")]
        nodes.append(node("Add", "x positions", "tokens"))
        weights |= {"table": normal(1, position_count, 6), "zero": [0]}
    nodes += [
        node("MatMul", "tokens query", "queries"),
        node("Gemm", "queries tokens", "scores", transB=1),
        node("Softmax", "scores", "shares"),
        node("MatMul", "shares tokens", "y"),
    ]
    save_pair(project, nodes, {"x": ["tokens", 6]}, {"y": None}, weights, "query")
    is_harmed, notes = read_finding(command)
    assert (is_harmed, f"'x' is [{16 if position_count else 128}, 6]" in notes) == (True, True)


def test_an_input_of_lengths_counts_the_frames(project, command):
    nodes = [node("GRU", "x w r bias lengths", "states y", "gru", hidden_size=4)]
    inputs = {"x": ["frames", 1, 6], "lengths": (onnx.TensorProto.INT32, [1])}
    save_pair(project, nodes, inputs, {"y": None}, GRU_WEIGHTS | {"bias": normal(2, 1, 24)}, "r")
    assert read_finding(command)[0]


def test_a_model_that_gives_only_classes_gets_a_sequence(project, command):
    nodes = [node("Identity", "x", "steps"), GRU, node("ArgMax", "states", "y", axis=3, keepdims=0)]
    outputs = {"y": (onnx.TensorProto.INT64, None)}
    save_pair(project, nodes, {"x": ["frames", "batch", 6]}, outputs, GRU_WEIGHTS, "r")
    assert read_finding(command)[0]


def test_the_batch_of_a_dynamically_quantized_model_stays_a_batch(project, command):
    quantize_dynamic(models.linear(project.shipped, normal(0, 6, 3)), project.model)
    assert command("init", "model.onnx")[0] == 0
    assert "shapes" not in (project.path / "test_model.py").read_text()
