import math

import numpy as np
import onnx
import pytest
from scipy.spatial.distance import cdist

from harness.analysis.compare.waveforms import measure_warped_distance
from tests.support import models
from tests.support.models import node
from tests.support.recipes import normal


def save_hiss(path, gain, length=8000):
    """Save a model whose sound is white noise, so that no two runs have the same waveform."""
    nodes = [
        node("RandomNormal", "", "noise", "draw", shape=[1, length]),
        node("Mul", "noise gain", "hiss", "volume"),
        node("Add", "hiss x", "sound"),
    ]
    models.save(path, nodes, {"x": [1, 1]}, {"sound": None}, {"gain": np.float32([100 * gain])})


@pytest.mark.parametrize(("gain", "verdict"), [(1, "same"), (1.1, "close"), (2, "damaged"), (10, "broken")])
def test_a_random_sound_goes_by_its_spectrogram(project, compare, gain, verdict):
    save_hiss(project.path / "a.onnx", 1)
    save_hiss(project.path / "b.onnx", gain)
    report = compare("a.onnx", "b.onnx", "--samples", "8")
    sound = report["outputs"][0]["waveform"]
    assert sound["distance_db"] == pytest.approx(20 * math.log10(gain), abs=1)
    assert (report["verdict"], sound["own_distance_db"] > 1) == (verdict, True)


def save_voice(path, gain, repeats):
    """Save a model with the inputs of Piper, whose sound is a fixed one with some noise."""
    inputs = {
        "input": (onnx.TensorProto.INT64, ["n", "phonemes"]),
        "input_lengths": (onnx.TensorProto.INT64, ["n"]),
        "scales": [3],
    }
    nodes = [
        node("Gather", "table input", "pieces", "look"),
        node("Reshape", "pieces one_row", "clean"),
        node("RandomNormalLike", "clean", "noise", "draw"),
        node("Gather", "scales zero", "noise_scale"),
        node("Mul", "noise noise_scale", "hiss"),
        node("Add", "clean hiss", "noisy"),
        node("Gather", "scales one", "length_scale"),
        node("Mul", "length_scale length", "wanted_length"),
        node("Cast", "wanted_length", "end", to=onnx.TensorProto.INT64),
        node("Slice", "noisy zero end one", "sound"),
    ]
    weights = {"table": gain * np.tile(normal(0, 1, 160), (5, 2)), "length": np.float32([160 * repeats])}
    weights |= {"one_row": np.int64([1, -1]), "zero": np.int64([0]), "one": np.int64([1])}
    models.save(path, nodes, inputs, {"sound": None}, weights)


@pytest.mark.parametrize(
    ("gain", "repeats", "verdict", "words"),
    [(1, 32, "same", "the same"), (1.2, 32, "damaged", "1.6 dB off"), (1, 64, "damaged", "lasts 2 times as long")],
)
def test_a_voice_of_piper_is_compared_with_its_noise_off(project, compare, gain, repeats, verdict, words):
    save_voice(project.path / "a.onnx", 1, 32)
    save_voice(project.path / "b.onnx", gain, repeats)
    report = compare("a.onnx", "b.onnx", "--samples", "2")
    (output,) = report["outputs"]
    assert (report["verdict"], output["waveform"]["own_distance_db"], "random" in str(report["notes"])) == (
        verdict,
        0,
        False,
    )
    assert words in output["words"]


@pytest.mark.parametrize("lengths", [(1, 5), (7, 1), (6, 9), (9, 6)])
def test_the_warped_distance_is_that_of_the_textbook(lengths):
    first, second = (normal(seed, length, 4).astype(float) for seed, length in enumerate(lengths))
    distances = cdist(first, second) / math.sqrt(4)
    costs = np.full(np.add(lengths, 1), np.inf)
    costs[0, 0] = 0
    for row, column in np.ndindex(lengths):
        before = min(costs[row, column], costs[row, column + 1], costs[row + 1, column])
        costs[row + 1, column + 1] = distances[row, column] + before
    assert measure_warped_distance(first, second) == pytest.approx(costs[-1, -1] / max(lengths))


def test_the_first_refresh_says_that_the_ratio_of_a_random_model_says_little(project, command):
    save_hiss(project.path / "a.onnx", 1)
    save_hiss(project.path / "b.onnx", 2)
    assert "Its spectrogram is" in command("init", "a.onnx", "b.onnx")[1]
    assert "It draws random numbers, so its ratio says little." in command("refresh", "test_a.py")[1]


@pytest.mark.parametrize(("gain", "verdict"), [(-1, "close"), (-2, "damaged")])
def test_a_synthesizer_with_no_random_numbers_goes_by_its_spectrogram_too(project, compare, gain, verdict):
    # A sound with the other sign has -6 dB, and sounds the same.
    for name, factor in (("a.onnx", 1), ("b.onnx", gain)):
        nodes = [
            node("Cast", "stored", "table", to=onnx.TensorProto.FLOAT),
            node("Gather", "table tokens", "pieces", "look"),
            node("Reshape", "pieces one_row", "sound"),
        ]
        weights = {"stored": np.float16(factor * normal(0, 5, 160)), "one_row": np.int64([1, -1])}
        inputs = {"tokens": (onnx.TensorProto.INT64, [1, "length"])}
        models.save(project.path / name, nodes, inputs, {"sound": [1, "samples"]}, weights)
    report = compare("a.onnx", "b.onnx", "--samples", "2")
    (output,) = report["outputs"]
    assert output["waveform"]["distance_db"] == pytest.approx(20 * math.log10(-gain), abs=0.1)
    assert (report["verdict"], output["top_class_changed"]) == (verdict, None)
