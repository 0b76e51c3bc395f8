"""Probabilities that are rounded, that stay at their limits, or that say which values of another output matter."""

import math

import numpy as np
import pytest
from onnx import TensorProto

from harness.analysis.compare.confident_values import measure_best_boxes_snr_db
from harness.checks.pairing import OutputPair
from tests.support import models
from tests.support.models import node
from tests.support.recipes import normal


@pytest.fixture
def save_pair(project):
    """Save two dense layers that differ in their biases, of which the second rounds its probabilities to 8 bits."""

    def save_pair(first_bias, second_bias, last_op, second_last_op=None):
        rounding = [node("QuantizeLinear", "p step zero", "code"), node("DequantizeLinear", "code step zero", "y")]
        tails = {
            "a.onnx": (first_bias, [node(last_op, "h", "y")]),
            "b.onnx": (second_bias, [node(second_last_op or last_op, "h", "p"), *rounding]),
        }
        for name, (bias, tail) in tails.items():
            weights = {"w": normal(0, 8, len(bias)) / 1e4, "b": np.float32(bias)}
            if name == "b.onnx":
                weights |= {"step": np.float32(1 / 255), "zero": np.uint8(0)}
            nodes = [node("Gemm", "x w b", "h", "fc"), *tail]
            models.save(project.path / name, nodes, {"x": ["n", 8]}, {"y": None}, weights)
        models.to_ir(project.path / "b.onnx", "b.xml")
        np.save("x.npy", normal(1, 4, 8))

    return save_pair


@pytest.mark.parametrize("second", ["b.onnx", "b.xml"])
@pytest.mark.parametrize("flags", [[], ["--data", "x.npy"]])
def test_unlikely_classes_that_are_rounded_to_0_raise_no_alarm(save_pair, compare, second, flags):
    # Each of the last five has a probability of 0.0013, which is under half a step.
    bias = [0, -3, *[-6.6] * 5]
    save_pair(bias, bias, "Softmax")
    assert compare("a.onnx", second, *flags)["verdict"] == "close"


def test_rounding_does_not_excuse_a_likely_class_that_is_lost(save_pair, compare):
    save_pair([0, -1, -3], [0, -30, -3], "Softmax")
    assert compare("a.onnx", "b.onnx", "--data", "x.npy")["verdict"] in ("damaged", "broken")


@pytest.mark.parametrize(("second_bias", "verdict"), [(-8.1, "close"), (-12, "damaged")])
def test_a_sigmoid_that_is_rounded_to_0_goes_by_its_logits(save_pair, compare, second_bias, verdict):
    save_pair([-8], [second_bias], "Sigmoid")
    report = compare("a.onnx", "b.onnx")
    wanted = 20 * math.log10(8 / (-8 - second_bias))
    assert (report["outputs"][0]["saturated_snr_db"], report["verdict"]) == (pytest.approx(wanted, abs=0.1), verdict)


@pytest.mark.parametrize(("error", "verdict"), [(1, "close"), (30, "damaged")])
def test_a_softmax_that_is_always_sure_goes_by_its_logits(save_pair, compare, error, verdict):
    save_pair([100, 0], [100, error], "Softmax")
    report = compare("a.onnx", "b.onnx")
    wanted = 20 * math.log10(100 / error)
    assert (report["outputs"][0]["saturated_snr_db"], report["verdict"]) == (pytest.approx(wanted, abs=0.1), verdict)
    assert compare("a.onnx", "b.onnx", "--data", "x.npy")["verdict"] == "same"


def test_a_sure_model_with_no_logits_to_read_gets_no_verdict(save_pair, compare):
    save_pair([100, 0], [100, 30], "Hardmax")
    assert compare("a.onnx", "b.onnx")["verdict"] is None


def test_the_same_logits_do_not_excuse_another_last_operator(save_pair, compare):
    save_pair([100, 0], [100, 0], "Softmax", second_last_op="Sigmoid")
    assert compare("a.onnx", "b.onnx")["verdict"] == "damaged"


@pytest.mark.parametrize(("confident_error", "verdict"), [(1, "noisy"), (30, "damaged")])
def test_numbers_beside_a_confidence_go_by_the_places_where_it_is_high(project, compare, confident_error, verdict):
    voicing = np.repeat(np.float32([0.9, 0.1]), 20)
    errors = np.repeat([confident_error, 60], 20)
    for name, pitch in (("a.onnx", np.full(40, 100)), ("b.onnx", 100 + errors)):
        nodes = [
            node("Mul", "x small", "wobble"),
            node("Cast", "stored", "mean", to=TensorProto.FLOAT),
            node("Add", "wobble mean", "pitch"),
            node("Add", "wobble voicing", "confidence"),
        ]
        weights = {"small": np.float32(1e-3), "stored": np.float16(pitch), "voicing": voicing}
        models.save(project.path / name, nodes, {"x": ["n", 40]}, {"pitch": None, "confidence": None}, weights)
    report = compare("a.onnx", "b.onnx")
    wanted = 20 * math.log10(100 / confident_error)
    assert (report["outputs"][0]["confident_snr_db"], report["verdict"]) == (pytest.approx(wanted, abs=0.1), verdict)


@pytest.mark.parametrize(("score_gain", "verdict"), [(0.99, "noisy"), (0.5, "broken")])
def test_the_best_boxes_of_a_detector_may_come_in_another_order(project, compare, score_gain, verdict):
    boxes = np.hstack([np.abs(normal(0, 40, 4)) * 300, np.full((40, 1), 0.8), np.zeros((40, 1))])
    # The inputs reorder the first 30, but never lift one of the others among them.
    ranks = np.float32([*range(130, 100, -1), *range(10)])
    changed_boxes = boxes * [1, 1, 1, 1, score_gain, 1]
    for name, table, order in (
        ("a.onnx", boxes, ranks),
        ("b.onnx", changed_boxes, np.hstack([ranks[29::-1], ranks[30:]])),
    ):
        nodes = [
            node("Add", "x order", "merit"),
            node("TopK", "merit count", "best_merits best"),
            node("Cast", "stored", "table", to=TensorProto.FLOAT),
            node("Gather", "table best", "rows"),
        ]
        weights = {"order": order, "count": np.int64([30]), "stored": np.float16(table)}
        models.save(project.path / name, nodes, {"x": ["n", 40]}, {"rows": None}, weights)
    report = compare("a.onnx", "b.onnx")
    (output,) = report["outputs"]
    mean_square = (1 + score_gain**2) / 2
    assert output["confident_snr_db"] == pytest.approx(10 * math.log10(mean_square / (1 - score_gain) ** 2), abs=0.3)
    assert (output["snr_db"] < 20, report["verdict"]) == (True, verdict)


@pytest.mark.parametrize("is_gained", [False, True])
def test_boxes_after_the_first_ten_count_whether_they_are_lost_or_gained(is_gained):
    many = np.hstack([np.abs(normal(0, 30, 4)) * 300, np.full((30, 1), 0.8), np.zeros((30, 1))])[None]
    few = many.copy()
    few[0, 15:, 4] = 0
    pair = OutputPair("rows", "f", *((few, many) if is_gained else (many, few)))
    # Of the 30 and 15 boxes that count, 15 have no score in the other model.
    assert measure_best_boxes_snr_db([pair]) == pytest.approx(10 * math.log10(45 / 15), abs=0.1)
