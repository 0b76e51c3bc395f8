"""Class folders whose sorted order is not the model's."""

import json

import numpy as np
import pytest
from PIL import Image

from tests.support import models
from tests.support.models import node

COLOURS = {"red": (200, 0, 0), "green": (0, 200, 0), "blue": (0, 0, 200)}


@pytest.fixture
def save_folders(project):
    """Save a model whose class is the brightest of red, green and blue, and folders with images of these colours."""

    def save_folders(colours_by_folder):
        for path in (project.model, project.shipped):
            nodes = [node("GlobalAveragePool", "x", "mean"), node("Flatten", "mean", "logits")]
            models.save(path, nodes, {"x": ["n", 3, 8, 8]}, {"logits": ["n", 3]})
        for folder, colours in colours_by_folder.items():
            (project.path / "photos" / folder).mkdir(parents=True)
            for number, colour in enumerate(colours.split()):
                pixel = tuple(np.add(COLOURS[colour], number).tolist())
                Image.new("RGB", (8, 8), pixel).save(project.path / f"photos/{folder}/{number}.png")

    return save_folders


def measure_top1(command, *flags):
    _, out, _ = command("compare", "model.onnx", "shipped.onnx", "--data", "photos", "--json", *flags)
    return json.loads(out)["accuracy"]["first"]


def test_init_writes_the_order_that_the_original_has_and_says_so(project, command, save_folders):
    save_folders({colour: f"{colour} " * 5 for colour in COLOURS})
    status, out, _ = command("init", "model.onnx", "shipped.onnx", "--data", "photos")
    assert (status, 'classes=["red", "green", "blue"]' in out) == (0, True)
    # Of blue, green and red, only the middle one is in its place.
    assert "gets 100% of 15 images right, and 33% in sorted order" in out
    project.record()
    (baseline,) = project.path.glob("baselines/*/original/accuracy.json")
    assert json.loads(baseline.read_text())["metrics"]["top1"] == 1


@pytest.mark.parametrize(
    ("colours_by_folder", "top1"),
    [
        ({"a": "green green", "b": "blue blue", "c": "red red"}, 1),
        ({"a": "green green", "b": "", "c": "red red"}, 1),
        ({"a": "red red", "b": "green green", "c": "blue blue"}, 1),
        ({"a": "green green", "b": "green green", "c": "red red"}, 1 / 3),
        ({"a": "green green red", "b": "red red green", "c": "blue blue red"}, 4 / 9),
    ],
    ids=["rotated", "an empty folder", "sorted", "two folders of one class", "a weak model"],
)
def test_compare_takes_another_order_only_if_it_clearly_fits(command, save_folders, colours_by_folder, top1):
    save_folders(colours_by_folder)
    assert measure_top1(command) == pytest.approx(top1, abs=1e-3)


@pytest.mark.parametrize(
    ("file", "text", "top1"),
    [
        ("config.json", json.dumps({"id2label": {0: "blue", 1: "green", 2: "red"}}), 1 / 3),
        ("classes.txt", "blue\ngreen\nred\n", 1 / 3),
        ("classes.txt", "green\nblue\nred\n", 0),
    ],
)
def test_an_order_that_a_file_gives_is_kept_however_badly_it_fits(project, command, save_folders, file, text, top1):
    save_folders({colour: colour for colour in COLOURS})
    (project.path / file).write_text(text)
    assert measure_top1(command) == pytest.approx(top1, abs=1e-3)


def test_the_order_is_found_for_a_model_with_a_second_input(project, command, save_folders):
    save_folders({colour: colour for colour in COLOURS})
    for path in (project.model, project.shipped):
        nodes = [node("GlobalAveragePool", "x", "mean"), node("Flatten", "mean", "row")]
        nodes.append(node("Mul", "row scale_factor", "logits"))
        models.save(path, nodes, {"x": ["n", 3, 8, 8], "scale_factor": ["n", 1]}, {"logits": ["n", 3]})
    assert measure_top1(command, "--input-values", "scale_factor=1") == 1
