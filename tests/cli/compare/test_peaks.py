"""A heat map that no sigmoid bounds, which is next to 0 but for a few peaks."""

import numpy as np
import pytest
from onnx import TensorProto

from tests.support import models
from tests.support.models import node
from tests.support.recipes import decibels

PEAK_COUNT = 150


def draw_peaks(height=1.0):
    heat_map = np.zeros((200, 100), "f2")
    heat_map[:PEAK_COUNT, 7] = height
    return heat_map


def add_floor(heat_map, level=3 / 32):
    return np.where(heat_map == 0, np.float16(level), heat_map)


@pytest.fixture
def save_maps(project):
    """Save two models that give these maps for each of two samples."""

    def save_maps(first, second):
        for path, heat_map in ((project.model, first), (project.shipped, second)):
            nodes = [node("Cast", "stored", "map", to=TensorProto.FLOAT), node("Add", "x map", "y")]
            models.save(path, nodes, {"x": ["n", 1, 1]}, {"y": None}, {"stored": heat_map})
        np.save("x.npy", np.float32([0, 1e-6]).reshape(2, 1, 1))

    return save_maps


@pytest.fixture
def compare_peaks(save_maps, compare):
    def compare_peaks(first, second):
        save_maps(first, second)
        return compare("model.onnx", "shipped.onnx", "--data", "x.npy")

    return compare_peaks


def test_noise_between_the_peaks_is_no_harm_while_it_makes_no_peak(compare_peaks):
    first, second = draw_peaks(), add_floor(draw_peaks(1 - 1 / 32))
    report = compare_peaks(first, second)
    (output,) = report["outputs"]
    assert output["snr_db"] == pytest.approx(decibels(np.float64(first), np.float64(second)), abs=0.1)
    assert output["peak_snr_db"] == pytest.approx(20 * np.log10(32), abs=0.1)
    assert (output["snr_db"] < 0, report["verdict"], "do not sum them" in report["words"]) == (True, "noisy", True)


@pytest.mark.parametrize(
    "second",
    [
        add_floor(draw_peaks(0.5)),
        add_floor(draw_peaks(), level=1 / 8),
        add_floor(draw_peaks() + np.roll(draw_peaks(), 1, axis=1)),
    ],
    ids=["lower peaks", "noise over the floor", "new peaks"],
)
def test_peaks_that_fall_or_are_added_are_harm(compare_peaks, second):
    assert compare_peaks(draw_peaks(), second)["verdict"] in ("damaged", "broken")


def test_one_lost_peak_among_many_is_harm(compare_peaks):
    second = add_floor(draw_peaks())
    second[0, 7] = 0
    assert compare_peaks(draw_peaks(), second)["verdict"] in ("damaged", "broken")


@pytest.mark.parametrize(
    "first",
    [draw_peaks(2), draw_peaks() - np.roll(draw_peaks(), 1, axis=1), add_floor(draw_peaks(), level=1 / 64)],
    ids=["too high for scores", "as far below 0", "small but not empty"],
)
def test_the_small_values_of_other_outputs_count(compare_peaks, first):
    report = compare_peaks(first, first + np.float16(1 / 16))
    assert (report["outputs"][0]["peak_snr_db"], report["verdict"] in ("damaged", "broken")) == (None, True)


@pytest.mark.parametrize(("height", "is_ruined"), [(1 - 1 / 32, False), (7 / 8, True)])
def test_the_gate_calls_a_heat_map_ruined_only_if_its_peaks_are_poor(project, save_maps, height, is_ruined):
    save_maps(draw_peaks(), add_floor(draw_peaks(height)))
    shipped = '{"shipped": recipes.Prebuilt("shipped.onnx")}'
    project.suite(evaluation='data.Npy("x.npy")', recipes=shipped, checks="[checks.Fidelity()]")
    warning = project.record().output
    assert ("far from its original" in warning, "Mend it" in warning) == (True, is_ruined)
    assert ("passes only because" in project.gate().output) == is_ruined
    reported = project.baseline("net/shipped/fidelity")["reported"]
    assert reported["peak_snr_db[y]"] == pytest.approx(-20 * np.log10(1 - height), abs=0.1)
