"""Data that do not fit the range for which the second model's input was calibrated."""

import numpy as np
import pytest
from PIL import Image

from tests.support import models
from tests.support.models import node


@pytest.mark.parametrize(
    ("highest", "warns"), [(2.55, False), (2.7, False), (0.5, False), (255, True), (0.01, True), (0, False)]
)
def test_only_data_of_another_scaling_get_a_warning(project, compare, highest, warns):
    shapes = {"x": ["n", 40]}, {"y": ["n", 40]}
    models.save(project.model, [node("Identity", "x", "y")], *shapes)
    nodes = [node("QuantizeLinear", "x step zero", "codes"), node("DequantizeLinear", "codes step zero", "y")]
    models.save(project.shipped, nodes, *shapes, {"step": np.float32(0.01), "zero": np.uint8(0)})
    np.save("x.npy", np.tile(np.linspace(0, highest, 40, dtype="f"), (4, 1)))

    notes = " ".join(compare("model.onnx", "shipped.onnx", "--data", "x.npy")["notes"])
    warning = f"calibrated for values from 0 to 2.55, but the first of these samples lie from 0 to {highest:g}."
    assert (warning in notes) == warns


@pytest.mark.parametrize(("step", "is_noted"), [(1 / 255, False), (1 / 4, True)])
def test_a_poor_calibrated_model_of_images_gets_a_note_on_their_resizing(project, compare, step, is_noted):
    shapes = {"x": ["n", 3, 8, 8]}, {"y": ["n", 3, 8, 8]}
    models.save(project.model, [node("Identity", "x", "y")], *shapes)
    nodes = [node("QuantizeLinear", "x step zero", "codes"), node("DequantizeLinear", "codes step zero", "y")]
    models.save(project.shipped, nodes, *shapes, {"step": np.float32(step), "zero": np.uint8(0)})
    (project.path / "photos").mkdir()
    for level in (90, 160):
        Image.new("RGB", (20, 20), (level,) * 3).save(f"photos/{level}.png")

    notes = " ".join(compare("model.onnx", "shipped.onnx", "--data", "photos", "--scale", "1/255")["notes"])
    assert ("Pillow resizes" in notes) == is_noted
