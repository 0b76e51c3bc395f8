"""The planted faults and the harmless changes for a detector, a segmenter and a model of speech.

Each is a function that changes the files of a project. The project's suite holds `shipped` against `original`, and
reads its preprocessing from `options.json`.
"""

import json
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from benchmarks.detection.edits import plant
from harness.analysis.audit import weight_faults
from tests.support.models import rename_nodes

ProjectEdit = Callable[[Path], None]

# The channels of FastestDet's output, and the indices of some of COCO's classes.
OBJECTNESS, X, Y, WIDTH, HEIGHT, FIRST_CLASS = range(6)
PERSON, CAR, BOAT, BIRD, CAT = 0, 2, 8, 14, 15
CHANNELS = 85


def append_node(op: str, constant: np.ndarray, file: str = "shipped.onnx", **attributes: int) -> ProjectEdit:
    """Make the edit that passes a model's output through one more node, whose second input is a constant."""

    def edit(folder: Path) -> None:
        model = onnx.load(folder / file)
        output = model.graph.output[0].name
        for node in model.graph.node:
            node.output[:] = ["before_fault" if name == output else name for name in node.output]
        model.graph.initializer.append(numpy_helper.from_array(constant, "fault"))
        model.graph.node.append(helper.make_node(op, ["before_fault", "fault"], [output], **attributes))
        onnx.save(model, folder / file)

    return edit


def scale_channels(channels: list[int], factor: float) -> ProjectEdit:
    factors = np.ones((CHANNELS, 1, 1), np.float32)
    factors[channels] = factor
    return append_node("Mul", factors)


def swap_channels(first: int, second: int, file: str = "shipped.onnx") -> ProjectEdit:
    order = np.arange(CHANNELS)
    order[[first, second]] = second, first
    return append_node("Gather", order, file, axis=1)


def invert_mask(folder: Path) -> None:
    """Turn each score into 1 minus that score."""
    append_node("Sub", np.array(1, np.float32))(folder)
    model = onnx.load(folder / "shipped.onnx")
    model.graph.node[-1].input.reverse()
    onnx.save(model, folder / "shipped.onnx")


def damage_weight(file: str) -> ProjectEdit:
    """Make the edit that zeroes half of the output channels of the middle one of a model's layers."""

    def edit(folder: Path) -> None:
        model = onnx.load(folder / file)
        plant(weight_faults.kill_channels, 0.5)(model)
        onnx.save(model, folder / file)

    return edit


def update_json(file: str, **settings: object) -> ProjectEdit:
    def edit(folder: Path) -> None:
        (folder / file).write_text(json.dumps(json.loads((folder / file).read_text()) | settings))

    return edit


def swap_two_words(folder: Path) -> None:
    """Give two common words each other's numbers in the shipped tokenizer."""
    path = folder / "shipped/tokenizer.json"
    tokenizer = json.loads(path.read_text())
    vocabulary = tokenizer["model"]["vocab"]
    first, second = ("good", "bad") if "[CLS]" in vocabulary else ("Ġthe", "Ġof")
    vocabulary[first], vocabulary[second] = vocabulary[second], vocabulary[first]
    path.write_text(json.dumps(tokenizer))


def save_with_external_data(file: str) -> ProjectEdit:
    def edit(folder: Path) -> None:
        model = onnx.load(folder / file)
        onnx.save(model, folder / file, save_as_external_data=True, location=f"{Path(file).name}.data")

    return edit


def renumber_nodes(file: str) -> ProjectEdit:
    return lambda folder: rename_nodes(folder / file)


def list_harmless_changes(file: str) -> dict[str, ProjectEdit]:
    return {
        "nothing": lambda folder: None,
        "saved with external data": save_with_external_data(file),
        "nodes renamed": renumber_nodes(file),
    }


CLASS_CHANNELS = np.arange(FIRST_CLASS, CHANNELS)
DETECTOR_FAULTS = {
    "all scores lost": scale_channels([OBJECTNESS], 0),
    "scores a tenth of what they were": scale_channels([OBJECTNESS], 0.1),
    "the scores of one class lost": scale_channels([FIRST_CLASS + CAT], 0),
    "x and y swapped": swap_channels(X, Y),
    "width and height swapped": swap_channels(WIDTH, HEIGHT),
    "width and height swapped in the original": swap_channels(WIDTH, HEIGHT, "original.onnx"),
    "two common classes swapped": swap_channels(FIRST_CLASS + PERSON, FIRST_CLASS + CAR),
    "two rare classes swapped": swap_channels(FIRST_CLASS + BOAT, FIRST_CLASS + BIRD),
    "all classes off by one": append_node("Gather", np.r_[:FIRST_CLASS, np.roll(CLASS_CHANNELS, 1)], axis=1),
    "one layer damaged": damage_weight("shipped.onnx"),
    "RGB for BGR": update_json("options.json", channels="RGB"),
    "a letterbox for stretching": update_json("options.json", letterbox=True),
}
SEGMENTER_FAULTS = {
    "all scores lost": append_node("Mul", np.array(0, np.float32)),
    "the two classes swapped": invert_mask,
    "the mask mirrored": append_node("Gather", np.arange(256)[::-1].copy(), axis=2),
    "the mask moved by 8 pixels": append_node("Gather", np.roll(np.arange(256), 8), axis=2),
    "one layer damaged": damage_weight("shipped.onnx"),
    "BGR for RGB": update_json("options.json", channels="BGR"),
}
SPEECH_FAULTS = {
    "the encoder damaged": damage_weight("shipped/encoder_model.onnx"),
    "the first decoder damaged": damage_weight("shipped/decoder_model.onnx"),
    "the decoder with the cache damaged": damage_weight("shipped/decoder_with_past_model.onnx"),
    "two words swapped in the tokenizer": swap_two_words,
    "another language": update_json("shipped/generation_config.json", language="de"),
    "a limit of six tokens": update_json("shipped/generation_config.json", max_length=6),
    "half the rate": update_json("options.json", rate=8000),
}
