"""Outputs that have a class for each pixel."""

import numpy as np
import pytest
from onnx import TensorProto

from harness import checks
from harness.baselines.compare import compare
from harness.core.observation import ORIGINAL_MODEL, Observation
from harness.gate.poor_baselines import remind_of_ruined_model
from harness.report.failure.context import FailedTest
from tests.support import models
from tests.support.models import node
from tests.support.subjects import measure

CLASSES = 250
# Each image is a row of 100 pixels, with a score for each class.
SCORES = np.random.default_rng(3).normal(size=(20, CLASSES, 100)).astype("f")
SWAPPED = [*range(200), 201, 200, *range(202, CLASSES)]
SWAPPED_PIXELS = np.isin(SCORES.argmax(axis=1), [200, 201]).sum()

PICK = node("ArgMax", "scores", "map", axis=1, keepdims=0)
# The nodes from the scores to y, the type of y, and how many of its values each pixel gives.
ENDINGS = {
    "plain": ([PICK, node("Identity", "map", "y")], TensorProto.INT64, 1),
    "as floats": ([PICK, node("Cast", "map", "y", to=TensorProto.FLOAT)], TensorProto.FLOAT, 1),
    "counted from 1": ([PICK, node("Add", "one map", "y")], TensorProto.INT64, 1),
    "enlarged": (
        [PICK, node("Cast", "map", "small", to=TensorProto.UINT8), node("Tile", "small repeats", "y")],
        TensorProto.UINT8,
        2,
    ),
}


def segmenter(path, order=range(CLASSES), nodes=ENDINGS["plain"][0], output_type=TensorProto.INT64):
    weights = {"order": np.int64(order), "one": np.int64(1), "repeats": np.int64([1, 2])}
    nodes = [node("Gather", "x order", "scores", axis=1), *nodes]
    return models.save(path, nodes, {"x": ["n", CLASSES, 100]}, {"y": (output_type, None)}, weights)


def fidelity(original, changed=None, **arguments):
    return measure(checks.Fidelity(), original, changed, evaluation=list(SCORES), **arguments)


@pytest.mark.parametrize(("nodes", "output_type", "copies"), ENDINGS.values(), ids=ENDINGS)
def test_two_neighbouring_classes_that_are_swapped(tmp_path, nodes, output_type, copies):
    original = segmenter(tmp_path / "a.onnx", range(CLASSES), nodes, output_type)
    swapped = segmenter(tmp_path / "b.onnx", SWAPPED, nodes, output_type)
    observed = fidelity(original, swapped)
    assert observed.metrics["mismatches[y]"] == SWAPPED_PIXELS * copies
    assert observed.reported["flips[y]"] == pytest.approx(SWAPPED_PIXELS / (20 * 100), abs=1e-6)
    assert compare(observed, fidelity(original, original)).status == "regressed"
    assert compare(fidelity(swapped), fidelity(original)).status == "changed"
    assert compare(fidelity(original, batch_size=3, runtimes=["openvino"]), fidelity(original)).status == "passed"


def test_classes_that_postprocess_picks(tmp_path):
    ending = ([node("Identity", "scores", "y")], TensorProto.FLOAT)
    original = segmenter(tmp_path / "a.onnx", range(CLASSES), *ending)
    swapped = segmenter(tmp_path / "b.onnx", SWAPPED, *ending)
    observed = fidelity(original, swapped, postprocess=lambda outputs, inputs: outputs[0].argmax(axis=0))
    assert observed.metrics["mismatches[output]"] == SWAPPED_PIXELS


def test_a_first_refresh_goes_by_the_share_of_classes_that_differ(project):
    np.savez(project.path / "x.npz", x=SCORES)
    segmenter(project.model)
    # The first has a poor ratio and few changes, and the second a good ratio and no class left.
    segmenter(project.path / "few.onnx", [*range(243, CLASSES), *range(7, 243), *range(7)])
    segmenter(project.path / "all.onnx", np.arange(CLASSES) ^ 1)
    recipes = '{name: recipes.Prebuilt(f"{name}.onnx") for name in ("few", "all")}'
    project.suite(evaluation='data.Npz("x.npz")', recipes=recipes, checks="[checks.Fidelity()]")
    output = project.record().output
    assert output.count("far from its original") == 1
    assert "100% of the classes in 'y' differ" in output


def test_a_baseline_without_the_count_passes_and_gains_it(project, command):
    def remove_count(document):
        del document["metrics"]["mismatches[y]"], document["tolerances"]["mismatches[y]"]

    def remove_sketch(document):
        del document["slices"][0]["class_sketch"], document["tolerances"]["class_sketch"]

    np.savez(project.path / "x.npz", x=SCORES)
    project.suite(
        evaluation='data.Npz("x.npz")', recipes='{"s": recipes.Prebuilt("shipped.onnx")}', checks="[checks.Fidelity()]"
    )
    segmenter(project.model)
    segmenter(project.shipped, SWAPPED)
    project.record()
    whole = project.files()
    project.edit_baseline("net/s/fidelity", remove_count)
    project.edit_baseline("net/original/fidelity", remove_sketch)
    project.commit()
    assert project.gate().status == 0
    project.record()
    assert project.files() == whole
    assert command("diff", "--base=main")[0] == 0


@pytest.mark.parametrize("other_snr_db", [15, 25])
def test_a_ruined_map_is_recalled_whatever_another_output_has(other_snr_db):
    metrics = {"snr_db[mask]": 3, "mismatches[mask]": 900, "snr_db[depth]": other_snr_db}
    observed = Observation(metrics, {}, reported={"flips[mask]": 0.9}, provenance={ORIGINAL_MODEL: "digest"})
    (line,) = remind_of_ruined_model(observed, FailedTest("net / int8", "fidelity", "id"))
    assert line.endswith("90% of the classes in 'mask' differ.")
