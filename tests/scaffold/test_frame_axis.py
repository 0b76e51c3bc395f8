"""With no data, a model whose first axis counts frames gets a sequence, so that a fault between frames shows."""

import json

import pytest

from tests.support import models
from tests.support.models import node
from tests.support.recipes import normal

# The declared shape of the input, the nodes that make frames by batch by features of it, and the shape to expect.
LAYOUTS = {
    "no batch": (["frames", 6], [node("Unsqueeze", "x axis", "steps")], "[128, 6]"),
    "a batch of one": (["frames", 1, 6], [node("Identity", "x", "steps")], "[128, 1, 6]"),
    "a free batch": (["frames", "batch", 6], [node("Identity", "x", "steps")], "[128, 1, 6]"),
    "the batch first": (["batch", "frames", 6], [node("Transpose", "x", "steps", perm=[1, 0, 2])], "[1, 128, 6]"),
    "tokens": (
        ["tokens", "batch"],
        [node("Cast", "x", "ids", to=7), node("Gather", "table ids", "steps")],
        "[128, 1]",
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
