"""A shipped model that fixes the sizes which its original leaves free."""

import json

import numpy as np
import pytest

from harness.models.file import open_model
from harness.scaffold.calibrated_ranges import read_calibrated_ranges
from harness.scaffold.source import ShippedModel, SuiteSource
from tests.scaffold.test_image_guesses import save_photos
from tests.support import models
from tests.support.models import node
from tests.support.recipes import normal


def save_filter(path, sides):
    nodes = [node("Conv", "x w", "y", "filter")]
    return models.save(path, nodes, {"x": [1, 3, *sides]}, {"y": [1, 4, *sides]}, {"w": normal(0, 4, 3, 1, 1)})


@pytest.mark.parametrize(
    ("arguments", "expected"), [((), '"x": (1, 3, 24, 40)'), (("--data", "photos"), "resize=(24, 40)")]
)
@pytest.mark.slow
def test_both_models_get_the_sizes_of_the_shipped_one(project, command, arguments, expected):
    save_filter(project.model, ["height", "width"])
    models.to_ir(save_filter(project.path / "fixed.onnx", [24, 40]), project.path / "fixed.xml")
    save_photos(project.path / "photos")

    status, out, _ = command("compare", "model.onnx", "fixed.xml", *arguments)
    assert (status, "not broken" in out) == (0, True)
    assert "size is a guess" not in out
    assert "dimensions are a guess" not in out
    status, out, _ = command("init", "model.onnx", "fixed.xml", *arguments)
    assert (status, expected in out) == (0, True), out


def test_a_size_that_both_leave_free_is_still_a_guess(project, command):
    save_filter(project.model, ["height", "width"])
    save_filter(project.path / "strip.onnx", [24, "width"])
    status, out, _ = command("compare", "model.onnx", "strip.onnx")
    assert (status, "The free dimensions are a guess: 'x' is [1, 3, 24, " in out) == (0, True)


def test_a_calibrated_range_goes_with_its_input_in_any_order(project):
    nodes = [
        node("QuantizeLinear", "b step zero", "codes"),
        node("DequantizeLinear", "codes step zero", "rounded"),
        node("Add", "a rounded", "y"),
    ]
    weights = {"step": np.float32(2), "zero": np.uint8(0)}
    shipped = models.save(project.path / "int8.onnx", nodes, {"b": [1, 4], "a": [1, 4]}, {"y": [1, 4]}, weights)
    models.save(project.model, [node("Add", "a b", "y")], {"a": [1, 4], "b": [1, 4]}, {"y": [1, 4]})
    suite_source = SuiteSource(project.path / "test_m.py", open_model(project.model), shipped=ShippedModel(shipped))
    assert read_calibrated_ranges(suite_source) == {"b": (0, 510)}


def test_a_size_on_which_only_the_shipped_model_fails_is_reported_and_another_is_taken(project, command):
    shapes = {"x": [1, "frames", 4]}, {"y": [1, "frames", 4]}
    models.save(project.model, [node("Abs", "x", "y")], *shapes)
    nodes = [node("Reshape", "x blocks", "cut"), node("Abs", "cut", "sizes"), node("Reshape", "sizes rows", "y")]
    models.save(project.path / "blocks.onnx", nodes, *shapes, {"blocks": [-1, 256, 4], "rows": [1, -1, 4]})
    report = json.loads(command("compare", "model.onnx", "blocks.onnx", "--json")[1])
    notes = " ".join(report["notes"])
    assert (report["verdict"], "a guess: 'x' is [1, 512, 4]" in notes) == ("same", True)
    assert "where 'x' is [1, 128, 4], but blocks.onnx fails there" in notes
