"""A detector with NMS in its graph, whose outputs have another length for each image and each model."""

import json
import shutil

import numpy as np
import pytest

from harness import HarnessError, checks, data
from harness.checks.lengths import align_lengths
from tests.support import models, scenes
from tests.support.models import edit_weight, node
from tests.support.subjects import measure

SUITE = """
Suite(
    "net",
    "model.onnx",
    evaluation=data.Coco("images", "instances.json", resize=(64, 64)),
    recipes={"shipped": recipes.Prebuilt("shipped.onnx")},
    runtimes=["onnxruntime", "openvino"],
    checks=[
        checks.Accuracy(), checks.Agreement(), checks.Fidelity(), checks.Weights(), checks.Memory(),
        checks.Invariants(examples=4), checks.Latency(seconds=0, max_slowdown=50),
    ],
)
"""


def test_every_check_works_and_a_lost_class_is_named(project, command):
    scenes.write_coco(project.path)
    shutil.copyfile(scenes.nms_detector(project.model), project.shipped)
    project.write(SUITE)
    assert len(project.record().passed) == 26
    edit_weight(project.shipped, "colours", scenes.lose_blue)
    run = project.gate("-k", "shipped and not latency and not openvino")
    assert set(run.failed) == {"weights[shipped]"} | {
        f"{check}[shipped-onnxruntime]" for check in ("accuracy", "agreement", "fidelity")
    }
    assert "fidelity regressed" in run.failed["fidelity[shipped-onnxruntime]"]
    losses = "Where map lost most:\n    class   baseline AP   observed AP\n    blue    1             0\n\n"
    assert losses in run.failed["accuracy[shipped-onnxruntime]"]
    status, out, _ = command("blame", "test_gate.py::net::accuracy[shipped-onnxruntime]", "--json")
    assert (status, json.loads(out)["layers"][0]["layer"]) == (0, "find_colours")


def test_a_lost_box_counts_as_noise_in_full(tmp_path):
    model = scenes.nms_detector(tmp_path / "m.onnx")
    changed = shutil.copyfile(model, tmp_path / "changed.onnx")
    edit_weight(changed, "colours", lambda weight: weight * np.float32([0, 1, 1])[:, None, None, None])
    dataset = data.Coco(*scenes.write_coco(tmp_path), resize=(64, 64))
    signal = noise = 0
    for (width, height), objects in scenes.SCENES:
        for index, box in objects:
            power = np.square(np.array(box) * 64 / [width, height, width, height]).sum()
            signal += power
            noise += power * (index == 0)
    observed = measure(checks.Fidelity(), model, changed, evaluation=dataset)
    assert observed.metrics["snr_db[final_boxes]"] == pytest.approx(10 * np.log10(signal / noise), abs=0.01)


def test_a_model_that_always_finds_one_box_has_lost_an_axis():
    original, changed = align_lengths(np.array([[[1, 1], [5, 5]]]), np.array([[5, 6]]))
    assert (original.tolist(), changed.tolist()) == ([[[1, 1], [5, 5]]], [[[0, 0], [5, 6]]])


def test_a_length_that_follows_from_the_inputs_size_may_not_differ(tmp_path):
    paths = []
    for end in (-1, -2):
        weights = {"start": [0], "end": [end], "axis": [1]}
        nodes = [node("Slice", "x start end axis", "y")]
        paths.append(models.save(tmp_path / f"{-end}.onnx", nodes, {"x": ["n", "t"]}, {"y": ["n", "u"]}, weights))
    with pytest.raises(HarnessError, match=r"the output 'y' is \[7\], and the original model's is \[8\]"):
        measure(checks.Fidelity(), *paths, evaluation=[np.ones(9)])
