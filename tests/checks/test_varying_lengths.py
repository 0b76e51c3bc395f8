"""A detector with NMS in its graph, whose outputs have another length for each image and each model."""

import json
import shutil

import numpy as np
import pytest
from onnx import TensorProto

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


@pytest.mark.slow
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


def test_two_boxes_that_change_places_after_nms_are_no_noise(tmp_path):
    boxes = np.float32([[[0, 0, 9, 9], [20, 20, 30, 40], [50, 50, 70, 60]]])
    nodes = [
        node("Mul", "x gain", "scores"),
        node("NonMaxSuppression", "boxes scores most half half", "kept"),
        node("Gather", "kept two", "labels", axis=1),
        node("Gather", "table labels", "found"),
    ]
    weights = {"boxes": boxes, "table": boxes[0], "most": [9], "half": np.float32(0.5), "two": 2}
    outputs = {"found": ["k", 4], "labels": (TensorProto.INT64, ["k"])}
    paths = []
    for nudge in (1e-6, -1e-6):
        gain = np.float32([1 + nudge, 1, 1])
        paths.append(
            models.save(tmp_path / f"{nudge}.onnx", nodes, {"x": [1, 1, 3]}, outputs, weights | {"gain": gain})
        )
    sample = np.float32([[0.9, 0.9, 0.7]])
    assert [models.run(path, {"x": sample[None]})[1].tolist() for path in paths] == [[0, 1, 2], [1, 0, 2]]
    figures = measure(checks.Fidelity(), *paths, evaluation=[sample]).metrics
    assert (figures["snr_db[found]"], figures["snr_db[labels]"]) == (60, 60)


@pytest.mark.parametrize("is_gained", [False, True])
@pytest.mark.parametrize(
    "list_classes",
    [np.flatnonzero, lambda found: np.flatnonzero(found).tolist(), lambda found: ["cat"] * int(found.sum())],
    ids=["array", "list", "words"],
)
def test_a_lost_class_0_is_a_mismatch(tmp_path, list_classes, is_gained):
    paths = [models.linear(tmp_path / f"{gain}.onnx", gain * np.eye(2)) for gain in (1, -1)]
    options = {"evaluation": [np.float32([1, 0])], "postprocess": lambda outputs, inputs: list_classes(outputs[0] > 0)}
    observed = measure(checks.Fidelity(), *paths[:: -1 if is_gained else 1], **options)
    assert observed.metrics["mismatches[output]"] == 1


def test_blame_does_not_call_models_the_same_that_differ_after_their_selection(tmp_path, command):
    nodes = [node("MatMul", "x w", "h", "fc"), node("Relu", "h", "r"), node("NonZero", "r", "places")]
    nodes += [node("Cast", "places", "p", to=TensorProto.FLOAT), node("Add", "p bias", "y", "late")]
    for name, bias in (("a.onnx", 0), ("b.onnx", 1)):
        weights = {"w": np.eye(4, dtype="f"), "bias": np.float32(bias)}
        models.save(tmp_path / name, nodes, {"x": [1, 4]}, {"y": [2, "k"]}, weights)
    np.savez(tmp_path / "x.npz", x=np.float32([[1, -1, 2, 3]]))
    status, out, errors = command(
        "blame", *(str(tmp_path / name) for name in ("a.onnx", "b.onnx")), "--data", str(tmp_path / "x.npz")
    )
    assert (status, "The outputs may still differ" in out) == (0, True)
    assert "The stored values of 'late' differ." in errors
