"""A detector whose heads give scores and boxes as outputs of their own, with names that tell nothing."""

import numpy as np
import pytest
from onnx import TensorProto

from tests.support import models
from tests.support.models import node
from tests.support.recipes import normal

ANCHORS = 2000


@pytest.fixture
def compare_heads(project, compare):
    """Compare two models that give these logits and boxes, in 16 bits. Each is anchors by values."""

    def compare_heads(first, second, is_map=False):
        for name, arrays in (("a.onnx", first), ("b.onnx", second)):
            if is_map:
                arrays = [array.T.reshape(-1, 40, 50) for array in arrays]
            nodes = [
                node("Cast", "stored_logits", "logits", to=TensorProto.FLOAT),
                node("Cast", "stored_boxes", "boxes", to=TensorProto.FLOAT),
                node("Add", "x logits", "h"),
                node("Sigmoid", "h", "out_0"),
                node("Add", "x boxes", "out_1"),
            ]
            weights = {"stored_logits": np.float16(arrays[0]), "stored_boxes": np.float16(arrays[1])}
            inputs = {"x": ["n", *[1] * arrays[0].ndim]}
            models.save(project.path / name, nodes, inputs, {"out_0": None, "out_1": None}, weights)
        np.save("x.npy", normal(1, 8, *[1] * arrays[0].ndim) / 1e3)
        return compare("a.onnx", "b.onnx", "--data", "x.npy")

    return compare_heads


def make_logits(best_logit):
    logits = np.full((ANCHORS, 2), -8.0)
    logits[0, 1] = best_logit
    return logits


@pytest.mark.parametrize("is_map", [False, True])
@pytest.mark.parametrize("best_logit", [3, -2])
@pytest.mark.parametrize(("best_box", "verdict"), [(10.1, "noisy"), (15, "damaged")])
def test_boxes_count_only_where_the_scores_beside_them_are_highest(
    compare_heads, is_map, best_logit, best_box, verdict
):
    boxes = np.full((ANCHORS, 4), 10.0)
    moved_boxes = boxes + 3
    moved_boxes[0] = best_box
    report = compare_heads([make_logits(best_logit), boxes], [make_logits(best_logit), moved_boxes], is_map)
    assert report["outputs"][1]["confident_snr_db"] == pytest.approx(20 * np.log10(10 / (best_box - 10)), abs=0.3)
    assert report["verdict"] == verdict


@pytest.fixture
def save_cells(project):
    """Save two models that give a map for each of these names, in 16 bits."""

    def save_cells(first, second):
        for path, maps in ((project.model, first), (project.shipped, second)):
            nodes = [node("Cast", f"stored_{name}", f"float_{name}", to=TensorProto.FLOAT) for name in maps]
            nodes += [node("Add", f"x float_{name}", name) for name in maps]
            weights = {f"stored_{name}": np.float16(values) for name, values in maps.items()}
            models.save(path, nodes, {"x": ["n", 1, 1, 1]}, dict.fromkeys(maps), weights)
        np.save("x.npy", normal(1, 8, 1, 1, 1) / 1e3)

    return save_cells


def fill_cells(channels, value, first_cell):
    cells = np.full((channels, 40, 50), float(value))
    cells[:, 0, 0] = first_cell
    return cells


@pytest.mark.parametrize(
    ("name", "best_box", "verdict"), [("ctr", 10.1, "noisy"), ("ctr", 15, "damaged"), ("log_spectrum", 10.1, "damaged")]
)
def test_a_map_of_logits_is_a_confidence_if_its_name_says_so(save_cells, compare, name, best_box, verdict):
    logits = fill_cells(1, -8, first_cell=3)
    save_cells({name: logits, "reg": fill_cells(4, 10, 10)}, {name: logits, "reg": fill_cells(4, 13, best_box)})
    assert compare("model.onnx", "shipped.onnx", "--data", "x.npy")["verdict"] == verdict


@pytest.mark.parametrize(("channels", "value"), [(4, -8), (1, -8), (1, 8)])
def test_a_map_of_logits_excuses_no_map_but_one_of_boxes(save_cells, compare, channels, value):
    classes = fill_cells(20, -8, first_cell=3)
    first, second = fill_cells(channels, value, 3), fill_cells(channels, 1, 3)
    save_cells({"y": first, "cls": classes}, {"y": second, "cls": classes})
    assert compare("model.onnx", "shipped.onnx", "--data", "x.npy")["verdict"] == "broken"


@pytest.mark.parametrize(
    ("other_value", "sentence"),
    [(10.5, "That is for 'a' alone: its other outputs are no worse than noisy."), (12, "Its worst output is 'a'.")],
)
def test_the_verdict_says_if_only_the_first_output_is_poor(save_cells, command, other_value, sentence):
    tens = fill_cells(4, 10, 10)
    save_cells({"a": tens, "b": tens}, {"a": tens + 3, "b": fill_cells(4, other_value, other_value)})
    assert sentence in command("compare", "model.onnx", "shipped.onnx", "--data", "x.npy")[1]


@pytest.mark.parametrize(("new_logit", "is_sound"), [(0.5, True), (-1, False)])
def test_the_rare_high_scores_of_a_head_may_move_while_they_stay_high(compare_heads, new_logit, is_sound):
    boxes = np.full((ANCHORS, 4), 10.0)
    report = compare_heads([make_logits(2), boxes], [make_logits(new_logit), boxes])
    assert (report["outputs"][0]["snr_db"] < 20, "not broken" in report["words"]) == (True, is_sound)


@pytest.mark.parametrize(("width", "is_text"), [(8, False), (32, True)])
def test_anchors_that_are_mostly_background_spell_no_text(project, compare, width, is_text):
    classes = np.arange(600) % 2 * (np.arange(600) // 2 % 20 + 1)
    for name, gain in (("a.onnx", 9), ("b.onnx", 8)):
        nodes = [node("ReduceMax", "x", "peak", axes=[1, 2, 3], keepdims=0), node("Mul", "peak rows", "logits")]
        weights = {"rows": np.float32(gain * np.eye(21)[None, classes])}
        outputs = {"logits": None, "peak": None}
        models.save(project.path / name, nodes, {"x": [1, 3, 8, width]}, outputs, weights, opset=17)
    np.save("x.npy", np.ones((1, 3, 8, width), "f"))
    assert (compare("a.onnx", "b.onnx", "--data", "x.npy")["outputs"][0]["texts"] is not None) == is_text


@pytest.mark.parametrize(("gain", "verdict"), [(1, "same"), (1 + 1 / 64, "close"), (1.5, None)])
def test_detectors_that_find_nothing_are_compared_before_their_nms(project, compare, gain, verdict):
    for name, factor in (("a.onnx", 1), ("b.onnx", gain)):
        nodes = [
            node("Cast", "stored", "factor", to=TensorProto.FLOAT),
            node("Mul", "x factor", "scores", "head"),
            node("NonMaxSuppression", "boxes scores most half threshold", "kept"),
            node("Cast", "kept", "found", to=TensorProto.FLOAT),
        ]
        weights = {"stored": np.float16(factor), "boxes": normal(0, 1, 9, 4), "most": [9]}
        weights |= {"half": np.float32(0.5), "threshold": np.float32(99)}
        models.save(project.path / name, nodes, {"x": [1, 1, 9]}, {"found": ["rows", 3]}, weights)
    report = compare("a.onnx", "b.onnx", "--samples", "4")
    expected_db = 100 if gain == 1 else -20 * np.log10(gain - 1)
    assert report["outputs"][0]["candidate_snr_db"] == pytest.approx(expected_db, abs=0.01)
    assert (report["verdict"], "are not judged" in " ".join(report["notes"])) == (verdict, True)


@pytest.mark.parametrize(("error", "verdict"), [(0.05, "noisy"), (0.25, "damaged")])
@pytest.mark.parametrize("background", [-8, 2])
def test_offsets_from_anchors_count_where_the_logits_beside_them_are_high(project, compare, background, error, verdict):
    logits = make_logits(3)
    logits[:, 0] = background
    offsets = np.tile([1.0, -1, 1, -1], (ANCHORS, 1))
    moved_offsets = offsets + 0.4
    moved_offsets[0] = offsets[0] + error
    for name, stored in (("a.onnx", offsets), ("b.onnx", moved_offsets)):
        nodes = [
            node("Cast", "stored", "offsets", to=TensorProto.FLOAT),
            node("Add", "x offsets", "out_0"),
            node("Add", "x logits", "out_1"),
        ]
        weights = {"stored": np.float16(stored), "logits": np.float32(logits)}
        models.save(project.path / name, nodes, {"x": ["n", 1, 1]}, {"out_0": None, "out_1": None}, weights)
    np.save("x.npy", normal(1, 8, 1, 1) / 1e3)
    report = compare("a.onnx", "b.onnx", "--data", "x.npy")
    assert report["outputs"][0]["confident_snr_db"] == pytest.approx(-20 * np.log10(error), abs=0.1)
    assert report["verdict"] == verdict
