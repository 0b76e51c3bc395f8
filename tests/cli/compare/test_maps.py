"""Outputs that have a decision for each pixel or frame."""

import jiwer
import numpy as np
import pytest
from onnx import TensorProto
from sklearn.metrics import jaccard_score

from harness.analysis.compare.class_maps import find_class_axes
from tests.support import models
from tests.support.models import node
from tests.support.recipes import normal


@pytest.fixture
def compare_maps(project, compare):
    """Compare two models that give these logits, in 16 bits, to their last node."""

    def compare_maps(first_logits, second_logits, last_op, output="y", **attributes):
        port = (TensorProto.INT64, None) if last_op == "ArgMax" else None
        for name, logits in (("a.onnx", first_logits), ("b.onnx", second_logits)):
            nodes = [
                node("Cast", "stored", "logits_", to=TensorProto.FLOAT),
                node("Add", "x logits_", "h"),
                node(last_op, "h", output, **attributes),
            ]
            inputs = {"x": ["n", *logits.shape]}
            models.save(project.path / name, nodes, inputs, {output: port}, {"stored": np.float16(logits)})
        np.save("x.npy", normal(1, 2, *first_logits.shape) / 1e4)
        return compare("a.onnx", "b.onnx", "--data", "x.npy")

    return compare_maps


def draw_band(width):
    logits = np.full((1, 20, 100), -9.0)
    logits[..., :width] = 9
    return logits


@pytest.mark.parametrize(("width", "verdict"), [(48, "noisy"), (40, "damaged"), (10, "broken")])
def test_a_mask_goes_by_its_overlap(compare_maps, width, verdict):
    first, second = draw_band(50), draw_band(width)
    report = compare_maps(first, second, "Sigmoid")
    (output,) = report["outputs"]
    assert output["overlap"] == pytest.approx(jaccard_score(first.ravel() > 0, second.ravel() > 0))
    assert (output["snr_db"] < 20, report["verdict"]) == (True, verdict)


@pytest.mark.parametrize(("faint_logit", "verdict"), [(-0.2, "close"), (-0.45, "damaged")])
def test_a_faint_part_of_a_mask_is_lost_only_if_it_falls_clearly_under_the_threshold(
    compare_maps, faint_logit, verdict
):
    first, second = draw_band(50), draw_band(50)
    first[..., 40:50] = 0.05
    second[..., 40:50] = faint_logit
    report = compare_maps(first, second, "Sigmoid")
    assert (report["outputs"][0]["snr_db"] > 20, report["verdict"]) == (True, verdict)


def test_a_mask_of_a_few_pixels_has_no_overlap(compare_maps):
    assert compare_maps(draw_band(2), draw_band(1), "Sigmoid")["outputs"][0]["overlap"] is None


@pytest.mark.parametrize(
    ("shape", "axis", "last_op", "output"),
    [
        ((3, 10, 12), 1, "Softmax", "y"),
        ((10, 12, 3), 3, "Softmax", "y"),
        ((3, 50), 1, "Softmax", "y"),
        ((3, 10, 12), 1, "Identity", "logits"),
    ],
)
def test_a_map_of_classes_has_a_top_class_for_each_place(compare_maps, shape, axis, last_op, output):
    first = np.float16(normal(0, *shape) * 3)
    second = np.float16(first + normal(2, *shape))
    attributes = {"axis": axis} if last_op == "Softmax" else {}
    (change,) = compare_maps(first, second, last_op, output, **attributes)["outputs"]
    assert change["top_class_changed"] == pytest.approx(np.mean(first.argmax(axis - 1) != second.argmax(axis - 1)))


def test_an_image_is_no_map_of_classes(compare_maps):
    image = normal(0, 3, 10, 12)
    assert compare_maps(image, image * 1.01, "Identity")["outputs"][0]["top_class_changed"] is None


def spell(text, delay=0):
    """Return the logits of a recognizer that gives each letter one of three frames. The blank is class 0."""
    logits = np.zeros((3 * len(text), 27))
    logits[:, 0] = 5
    for position, letter in enumerate(text):
        logits[3 * position + delay, ord(letter) - ord("a") + 1] = 10
    return logits


PANGRAM = "thequickbrownfoxjumpsoverthelazydogandallfeeltoogood" * 2


@pytest.mark.parametrize("last_op", ["Identity", "Softmax"])
@pytest.mark.parametrize(
    ("second_text", "verdict"),
    [(PANGRAM, "close"), (PANGRAM.replace("q", "g"), "noisy"), (PANGRAM.replace("o", "q"), "damaged")],
)
def test_a_recognizer_goes_by_its_text_and_not_by_its_frames(compare_maps, last_op, second_text, verdict):
    report = compare_maps(spell(PANGRAM), spell(second_text, delay=1), last_op)
    texts = report["outputs"][0]["texts"]
    assert texts["changed_letters"] == pytest.approx(jiwer.cer(PANGRAM, second_text), abs=1e-4)
    assert (texts["changed_texts"], report["verdict"]) == (second_text != PANGRAM, verdict)
    bound = f"error rate can rise by about {100 * jiwer.cer(PANGRAM, second_text):.1f} points at most"
    assert (bound in report["words"]) == (verdict == "noisy")


@pytest.mark.parametrize("batch", [1, "n"])
def test_a_recognizer_may_give_its_frames_before_its_batch(project, compare, batch):
    second_text = PANGRAM.replace("q", "g")
    for name, words in (("a.onnx", PANGRAM), ("b.onnx", second_text)):
        nodes = [
            node("Cast", "stored", "frames", to=TensorProto.FLOAT),
            node("Add", "x frames", "rows"),
            node("Transpose", "rows", "logits", perm=[1, 0, 2]),
        ]
        outputs = {"logits": [3 * len(PANGRAM), batch, 27]}
        models.save(project.path / name, nodes, {"x": [batch, 1, 1]}, outputs, {"stored": np.float16(spell(words))})
    np.save("x.npy", normal(1, 4, 1, 1))
    (change,) = compare("a.onnx", "b.onnx", "--data", "x.npy")["outputs"]
    assert change["texts"]["changed_letters"] == pytest.approx(jiwer.cer(PANGRAM, second_text), abs=1e-4)
    assert change["mean_iou"] is None


def test_a_recognizer_that_reads_nothing_is_broken(compare_maps):
    assert (
        compare_maps(spell(PANGRAM), np.minimum(spell(PANGRAM), 4.9) + np.eye(27)[0], "Softmax")["verdict"] == "broken"
    )


def test_classes_that_last_for_many_frames_are_no_text(compare_maps):
    frames = np.repeat(spell(PANGRAM), 4, axis=0)
    assert compare_maps(frames, frames * 1.1, "Softmax")["outputs"][0]["texts"] is None


@pytest.mark.parametrize(("width", "changed_share"), [(4, 1), (64, None)])
def test_a_few_values_for_each_token_are_the_scores_of_its_classes(project, compare, width, changed_share):
    table = normal(0, 50, width)
    for name, stored in (("a.onnx", table), ("b.onnx", -table)):
        inputs = {"letters": (TensorProto.INT64, ["n", 12])}
        models.save(project.path / name, [node("Gather", "table letters", "y")], inputs, {"y": None}, {"table": stored})
    assert compare("a.onnx", "b.onnx")["outputs"][0]["top_class_changed"] == changed_share


@pytest.mark.parametrize(("is_one_way", "verdict"), [(True, "damaged"), (False, "noisy")])
def test_answers_that_all_move_one_way_are_a_bias_and_no_noise(compare_maps, is_one_way, verdict):
    first = np.tile([[6.0, 0, -6], [0, 6, -6]], (250, 1))
    second = first.copy()
    near_tie, tipped = [3.2, 2.8, -6], [2.8, 3.2, -6]
    first[:50], second[:50] = near_tie, tipped
    if not is_one_way:
        first[:25], second[:25] = tipped, near_tie
    report = compare_maps(first, second, "Softmax")
    (output,) = report["outputs"]
    assert (output["top_class_changed"], output["scores"]["drift"]) == (0.1, 0.1 if is_one_way else 0)
    assert (report["verdict"], "changes 10.0% of the original's answers" in report["words"]) == (verdict, True)


def test_noise_is_never_read_as_a_text(compare_maps, compare):
    compare_maps(spell(PANGRAM) * 9, spell(PANGRAM, delay=1) * 9, "Softmax")
    assert compare("a.onnx", "b.onnx")["outputs"][0]["texts"] is None


@pytest.mark.parametrize(("faint_part", "verdict"), [(np.s_[:, 0], "close"), (np.s_[0], "damaged")])
def test_a_faint_row_of_pixels_is_no_lost_slice_but_a_faint_channel_is(compare_maps, faint_part, verdict):
    first = 100 + normal(0, 4, 12, 12)
    first[faint_part] = 0.01
    second = first + 0.5
    second[faint_part] = 0
    assert compare_maps(first, second, "Identity")["verdict"] == verdict


@pytest.mark.parametrize(("declared_shape", "class_axis"), [(["n", 3, "frames"], 1), (["n", 3, 50], 2)])
def test_a_free_last_axis_of_logits_is_frames_and_not_classes(project, compare, declared_shape, class_axis):
    offsets = np.float16([[0], [0.5], [0]])
    for name, offset in (("a.onnx", 0 * offsets), ("b.onnx", offsets)):
        nodes = [node("Cast", "stored", "offset", to=TensorProto.FLOAT), node("Add", "x offset", "logits")]
        models.save(project.path / name, nodes, {"x": declared_shape}, {"logits": declared_shape}, {"stored": offset})
    samples = 3 * normal(0, 4, 3, 50)
    np.save("x.npy", samples)
    (output,) = compare("a.onnx", "b.onnx", "--data", "x.npy")["outputs"]
    flips = samples.argmax(class_axis) != (samples + offsets).argmax(class_axis)
    assert output["scores"]["rows"] == flips.size
    assert output["top_class_changed"] == pytest.approx(flips.mean(), abs=1e-4)


def draw_class_logits(class_count, border):
    """Return the logits of a map of class 0, whose columns up to `border` have the last class."""
    logits = np.full((class_count, 20, 100), -4 / (class_count - 1))
    logits[0] = 4
    logits[[0, -1], :, :border] = logits[[-1, 0], :, :border]
    return logits


@pytest.mark.parametrize("class_count", [2, 3, 21])
@pytest.mark.parametrize("class_axis", [0, 2])
def test_logits_with_no_telling_name_go_by_the_iou_of_their_masks(compare_maps, class_count, class_axis):
    first, second = draw_class_logits(class_count, 50), draw_class_logits(class_count, 49)
    report = compare_maps(np.moveaxis(first, 0, class_axis), np.moveaxis(second, 0, class_axis), "Identity")
    iou = jaccard_score(first.argmax(0).ravel(), second.argmax(0).ravel(), average="macro")
    assert report["outputs"][0]["mean_iou"] == pytest.approx(iou, abs=1e-4)
    assert "changes the class of 1.0% of the pixels" in report["words"]


def test_a_large_background_does_not_hide_a_lost_class(compare_maps):
    report = compare_maps(draw_class_logits(2, 2) / 4, draw_class_logits(2, 1) / 4, "Softmax", axis=1)
    assert (report["outputs"][0]["scores"]["kl"] < 0.15, report["verdict"]) == (True, "damaged")


@pytest.mark.parametrize(("first_border", "second_border", "verdict"), [(50, 47, "noisy"), (2, 1, "damaged")])
def test_a_map_of_class_numbers_goes_by_the_iou_of_its_masks_too(compare_maps, first_border, second_border, verdict):
    first, second = draw_class_logits(21, first_border), draw_class_logits(21, second_border)
    report = compare_maps(first, second, "ArgMax", axis=1, keepdims=0)
    iou = jaccard_score(first.argmax(0).ravel(), second.argmax(0).ravel(), average="macro")
    assert (report["outputs"][0]["mean_iou"], report["verdict"]) == (pytest.approx(iou, abs=1e-4), verdict)
    assert f"changes the class of {first_border - second_border:.1f}% of the pixels" in report["words"]


def test_channels_that_vary_each_on_their_own_are_no_classes(compare_maps):
    flow = 5 * normal(0, 2, 20, 20)
    assert compare_maps(flow, flow * 1.01, "Identity")["outputs"][0]["scores"] is None


@pytest.mark.parametrize(("black", "white"), [(0, 1), (-1, 1), (0, 255)])
@pytest.mark.parametrize(("error", "verdict"), [(0.005, "close"), (0.015, "noisy"), (0.03, "damaged")])
def test_a_picture_goes_by_its_psnr(compare_maps, black, white, error, verdict):
    picture = np.broadcast_to(np.linspace(0.1, 0.9, 20), (3, 20, 20))
    width = white - black
    report = compare_maps(black + width * picture, black + width * (picture + error), "Identity")
    (output,) = report["outputs"]
    assert output["psnr_db"] == pytest.approx(-20 * np.log10(error), abs=0.3)
    assert report["verdict"] == verdict


def test_a_sigmoid_of_many_labels_says_how_many_of_the_best_stay(compare_maps):
    first = -np.arange(20) / 4 + 0.5
    second = first.copy()
    second[[4, 10]] = first[[10, 4]]
    report = compare_maps(first, second, "Sigmoid")
    assert "keeps 80% of each sample's 5 best labels" in report["words"]


def test_the_noisiest_picture_has_a_figure_of_its_own(project, compare):
    for name, gain in (("a.onnx", 1), ("b.onnx", 1.1)):
        weights = {"gain": np.float32(gain)}
        models.save(project.path / name, [node("Mul", "x gain", "y")], {"x": ["n", 3, 20, 20]}, {"y": None}, weights)
    np.save("x.npy", np.float32([0.1, 0.1, 0.1, 0.8]).reshape(4, 1, 1, 1) * np.ones((3, 20, 20), "f"))
    (output,) = compare("a.onnx", "b.onnx", "--data", "x.npy")["outputs"]
    assert output["worst_psnr_db"] == pytest.approx(-20 * np.log10(0.08), abs=0.1)


def test_a_few_values_that_overshoot_do_not_widen_the_range_of_a_picture(compare_maps):
    picture = np.tile(np.linspace(0.1, 0.9, 20), (3, 20, 1))
    picture[0, 0, :2] = -0.5, 1.5
    (output,) = compare_maps(picture, picture + 0.02, "Identity")["outputs"]
    assert output["psnr_db"] == pytest.approx(-20 * np.log10(0.02), abs=0.3)


@pytest.mark.parametrize(("changed_count", "verdict"), [(8, "noisy"), (40, "damaged")])
def test_a_tagger_goes_by_the_tags_that_are_not_its_usual_one(compare_maps, changed_count, verdict):
    first = np.tile([6, 0, 0.0], (2000, 1))
    first[:100] = 0, 6, 5.9
    second = first.copy()
    second[:changed_count] = 0, 5.9, 6
    report = compare_maps(first, second, "Identity", "logits")
    assert report["outputs"][0]["changed_rare_tags"] == pytest.approx(changed_count / 100)
    assert report["verdict"] == verdict
    assert f"{changed_count:.1f}% of those outside its commonest class" in report["words"]


def test_a_tagger_that_picks_its_tags_goes_by_the_rarer_ones_too(project, compare):
    first = np.tile([6.0, 0, 0], (100, 1))
    first[:4] = 0, 6, 0
    second = first.copy()
    second[0] = 6, 0, 0
    nodes = [node("Gather", "table words", "scores"), node("ArgMax", "scores", "tags", axis=2, keepdims=0)]
    for name, table in (("a.onnx", first), ("b.onnx", second)):
        ports = {"words": (TensorProto.INT64, ["n", 100])}, {"tags": (TensorProto.INT64, None)}
        models.save(project.path / name, nodes, *ports, {"table": np.float16(table)})
    np.save("x.npy", np.tile(np.arange(100), (20, 1)))
    report = compare("a.onnx", "b.onnx", "--data", "x.npy")
    assert (report["outputs"][0]["changed_rare_tags"], report["verdict"]) == (1 / 4, "damaged")


def test_a_faint_row_of_pixels_is_no_lost_slice_where_the_channels_come_last(compare_maps):
    first = np.full((40, 40, 2), 30.0)
    first[14] = 1
    second = first.copy()
    second[14] = 0
    assert compare_maps(first, second, "Identity")["outputs"][0]["worst_slice"] is None


@pytest.mark.parametrize("class_axis", [0, 1])
@pytest.mark.parametrize(("kept_frames", "is_weak"), [(21, True), (29, False)])
def test_a_common_class_does_not_hide_what_a_rare_one_loses(compare_maps, class_axis, kept_frames, is_weak):
    first = np.full((3, 2000), -9.0)
    first[0] = 9
    first[2, :30] = 9
    second = first.copy()
    second[2, kept_frames:] = -9
    report = compare_maps(np.moveaxis(first, 0, class_axis), np.moveaxis(second, 0, class_axis), "Sigmoid")
    weak_class = {"index": 2, "overlap": jaccard_score(first[2] > 0, second[2] > 0)} if is_weak else None
    assert (report["outputs"][0]["weak_class"], report["verdict"]) == (weak_class, "noisy" if is_weak else "close")
    assert ("at only 70.0% of those in class 2" in report["words"]) == is_weak


@pytest.mark.parametrize(("name", "has_classes"), [("y", True), ("offsets", False)])
def test_a_map_that_is_named_as_offsets_has_no_classes(compare_maps, name, has_classes):
    ends = normal(0, 1, 20, 20)
    first = np.concatenate([ends, -ends])
    (output,) = compare_maps(first, first + normal(1, 2, 20, 20) / 10, "Identity", name)["outputs"]
    assert (output["top_class_changed"] is not None) == has_classes


def test_offsets_among_the_heads_of_a_detector_are_no_classes():
    offsets = normal(0, 1, 1, 20, 20) * np.float32([1, -1]).reshape(1, 2, 1, 1)
    scores = normal(1, 1, 1, 20, 20)
    assert find_class_axes({"a": offsets, "b": scores}) == {"a": 1}
    assert find_class_axes({"a": offsets, "b": scores, "c": scores}) == {}


def test_a_decoder_that_is_fed_its_tokens_beside_features_is_no_recognizer(project, compare):
    tokens = spell(PANGRAM).argmax(axis=1)
    inputs = {"features": ["n", 1, 1], "tokens": (TensorProto.INT64, ["n", len(tokens)])}
    nodes = [
        node("Cast", "stored", "table", to=TensorProto.FLOAT),
        node("Gather", "table tokens", "rows"),
        node("Add", "rows features", "logits"),
    ]
    for name, factor in (("a.onnx", 10), ("b.onnx", 10.1)):
        weights = {"stored": np.float16(factor * np.eye(27))}
        models.save(project.path / name, nodes, inputs, {"logits": ["n", len(tokens), 27]}, weights)
    np.savez("data.npz", features=normal(1, 4, 1, 1), tokens=np.tile(tokens, (4, 1)))
    (change,) = compare("a.onnx", "b.onnx", "--data", "data.npz")["outputs"]
    assert (change["texts"], change["top_class_changed"]) == (None, 0)
