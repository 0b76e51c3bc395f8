"""`--input-shapes`, and models for which no usual shape is right."""

import json

import numpy as np
import pytest

from tests.support import models
from tests.support.models import node
from tests.support.recipes import normal


@pytest.fixture
def odd_models(project):
    """Two models that declare any number of frames, and run only on a multiple of 37."""
    nodes = [node("Reshape", "x blocks", "cut"), node("MatMul", "cut w", "y", "fc")]
    for path, gain in ((project.model, 1), (project.shipped, 2)):
        weights = {"blocks": [1, -1, 37 * 4], "w": gain * normal(0, 37 * 4, 3)}
        models.save(path, nodes, {"x": [1, "frames", 4]}, {"y": [1, "blocks", 3]}, weights)


def test_models_that_do_not_run_still_get_their_files_compared(odd_models, command):
    status, out, errors = command("compare", "model.onnx", "shipped.onnx")
    assert (status, "'fc'" in out, "Verdict" in out) == (2, True, False)
    assert "give those with --input-shapes" in errors
    assert json.loads(command("compare", "model.onnx", "shipped.onnx", "--json")[1])["exit_status"] == 2


def test_the_shapes_reach_the_comparison_and_the_suite(odd_models, project, command):
    report = json.loads(command("compare", "model.onnx", "shipped.onnx", "--input-shapes", "x=1,74,4", "--json")[1])
    assert report["outputs"][0]["snr_db"] == 0  # Twice the values have as much noise as signal.
    assert report["gate"].endswith('--input-shapes "x=1,74,4" && harness refresh')
    assert "dimensions are a guess" not in " ".join(report["notes"])

    assert command("init", "model.onnx", "--input-shapes", "x=[1, 74, 4]")[0] == 0
    assert '"x": (1, 74, 4)' in (project.path / "test_model.py").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["z=1,74,4"], "has no input 'z'"),
        (["x=74,4"], "gives 'x' [74, 4], but it takes [1, ?, 4]"),
        (["x=1,0,4"], "a size of 0"),
        (["x=1,75,4"], "does not run on such inputs"),
        (["x=1,74,4", "--data", "x.npy"], "is for synthetic inputs, but the model runs on x.npy"),
    ],
)
def test_shapes_that_do_not_fit_are_refused_and_write_no_suite(odd_models, project, command, arguments, message):
    np.save("x.npy", normal(0, 3, 74, 4))
    status, _, errors = command("init", "model.onnx", "--input-shapes", *arguments)
    assert (status, message in errors) == (2, True), errors
    assert not (project.path / "test_model.py").exists()


def test_a_first_axis_of_frames_gets_the_size_that_the_shipped_model_fixes(project, command):
    nodes = [node("Reshape", "x blocks", "y")]
    models.save(project.model, nodes, {"x": ["frames", 4]}, {"y": ["rows", 2]}, {"blocks": [74, 2]})
    models.save(project.shipped, nodes, {"x": [37, 4]}, {"y": [74, 2]}, {"blocks": [74, 2]})
    assert json.loads(command("compare", "model.onnx", "shipped.onnx", "--json")[1])["verdict"] == "same"


def test_a_free_width_is_that_of_the_recurrent_layer_which_reads_it(project, command):
    nodes = [node("Unsqueeze", "x axis", "steps"), node("GRU", "steps w r", "y", hidden_size=2)]
    weights = {"axis": [1], "w": normal(0, 1, 6, 37), "r": normal(1, 1, 6, 2)}
    models.save(project.model, nodes, {"x": ["frames", "bands"]}, {"y": None}, weights)
    assert "'x' is [128, 37]" in command("compare", "model.onnx", "model.onnx")[1]


def test_no_shapes_are_named_for_a_memory_check_that_is_left_out(odd_models, command):
    out = command("init", "model.onnx")[1]
    assert ("Left out checks.Memory" in out, "It measures memory with" in out) == (True, False)
