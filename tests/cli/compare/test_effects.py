"""What the noise does to a model's task: to its answers, its neighbours, its order and its objects."""

import numpy as np
import pytest
from onnx import TensorProto
from scipy.spatial.distance import pdist
from scipy.special import expit, softmax
from scipy.stats import kendalltau, pearsonr
from sklearn.neighbors import kneighbors_graph

from harness.analysis.compare.accuracy import AccuracyChange
from harness.analysis.compare.class_scores import ScoreChange
from harness.analysis.compare.costs import describe_cost
from harness.analysis.compare.findings import ComparedData, Comparison
from harness.analysis.compare.outputs import OutputChange
from tests.support import models
from tests.support.models import node
from tests.support.recipes import normal


@pytest.fixture
def compare_outputs(project, compare):
    """Compare two models that give these outputs, in 16 bits, for as many samples. Each sample holds its own number."""

    def compare_outputs(first, second, output="y", picks_classes=False, **other_inputs):
        inputs = {"x": ["n", 3, 4, 4]} | {name: ["n", *values.shape[1:]] for name, values in other_inputs.items()}
        for name, values in (("a.onnx", first), ("b.onnx", second)):
            nodes = [
                node("ReduceMax", "x", "number", axes=[1, 2, 3], keepdims=0),
                node("Cast", "number", "index", to=TensorProto.INT64),
                node("Cast", "stored", "table", to=TensorProto.FLOAT),
                node("Gather", "table index", output),
            ]
            outputs = {output: ["n", *values.shape[1:]]}
            if picks_classes:
                nodes.append(node("ArgMax", output, "classes", axis=-1, keepdims=0))
                outputs = {"classes": (TensorProto.INT64, ["n", *values.shape[1:-1]])}
            models.save(project.path / name, nodes, inputs, outputs, {"stored": np.float16(values)}, opset=17)
        numbers = np.arange(len(first), dtype="f").reshape(-1, 1, 1, 1)
        np.savez("data.npz", x=np.tile(numbers, (1, 3, 4, 4)), **other_inputs)
        return compare("a.onnx", "b.onnx", "--data", "data.npz")

    return compare_outputs


@pytest.mark.parametrize(("noise", "verdict"), [(0.05, "close"), (0.15, "noisy"), (0.4, "damaged")])
def test_embeddings_go_by_their_neighbours(compare_outputs, noise, verdict):
    first = np.float16(normal(0, 40, 24))
    second = np.float16(first + noise * normal(1, 40, 24))
    report = compare_outputs(first, second, "embedding")
    graphs = [kneighbors_graph(np.float64(vectors), 5, metric="cosine") for vectors in (first, second)]
    kept = graphs[0].multiply(graphs[1]).sum() / (40 * 5)
    correlation = pearsonr(pdist(first, "cosine"), pdist(second, "cosine")).statistic
    assert report["outputs"][0]["neighbours"] == pytest.approx({"kept": kept, "correlation": correlation}, abs=1e-3)
    assert (report["verdict"], f"keeps {kept:.0%} of each sample's 5 nearest" in report["words"]) == (verdict, True)


def test_a_high_cosine_does_not_excuse_embeddings_that_all_lie_close_together(compare_outputs):
    report = compare_outputs(50 + normal(0, 40, 24), 50 + normal(1, 40, 24), "embedding")
    assert (report["outputs"][0]["cosine"] > 0.999, report["verdict"]) == (True, "broken")


def test_embeddings_that_keep_their_neighbours_but_turn_away_are_not_sound(compare_outputs):
    first = normal(0, 40, 24)
    second = first * np.where(np.arange(24) < 2, -1, 1)
    report = compare_outputs(first, second, "embedding")
    assert (report["outputs"][0]["neighbours"]["kept"], report["verdict"]) == (1, "damaged")


@pytest.mark.parametrize("padded_step", [0, 5])
def test_padding_has_no_part_in_the_neighbours(compare_outputs, padded_step):
    first = normal(0, 40, 6, 24)
    second = first.copy()
    second[:, padded_step] += normal(1, 40, 24)
    mask = np.tile(np.float32(np.arange(6) != padded_step), (40, 1))
    (output,) = compare_outputs(first, second, "last_hidden_state", attention_mask=mask)["outputs"]
    assert output["neighbours"] == {"kept": 1, "correlation": 1}
    assert (output["snr_db"], output["cosine"]) == (100, 1)


@pytest.mark.parametrize(
    ("width", "name", "is_embedding"), [(128, "y", True), (100, "y", False), (128, "logits", False)]
)
def test_an_unnamed_output_as_wide_as_a_network_is_an_embedding(compare_outputs, width, name, is_embedding):
    first = normal(0, 24, width)
    (output,) = compare_outputs(first, first + normal(1, 24, width) / 20, name)["outputs"]
    assert (output["neighbours"] is not None, output["scores"] is None) == (is_embedding, is_embedding)


def test_ratings_say_how_many_pairs_change_their_order(compare_outputs):
    first = np.float16(np.arange(30)[:, None] - 15)
    second = np.float16(first + normal(1, 30, 1) / 2)
    report = compare_outputs(first, second)
    swapped = (1 - kendalltau(first, second).statistic) / 2
    assert 0 < report["outputs"][0]["swapped_pairs"] == pytest.approx(swapped, abs=1e-4)
    assert f"ranks two samples the other way round in {swapped:.1%} of the cases" in report["words"]


@pytest.mark.parametrize(("lead", "count", "verdict"), [(0.1, 10, "noisy"), (0.9, 16, "damaged")])
def test_changed_answers_cost_what_the_original_thinks_of_them(compare_outputs, lead, count, verdict):
    first = np.tile([[5.0, 0], [0, 5]], (50, 1))
    first[:count] *= lead / 5
    second = first.copy()
    second[:count] = first[:count, ::-1]
    report = compare_outputs(first + 20, second + 20, "logits")
    likely, unlikely = softmax([lead, 0])
    loss = (likely - unlikely) * count / 100
    assert report["outputs"][0]["scores"]["expected_loss"] == pytest.approx(loss, abs=1e-3)
    assert (report["verdict"], "about 0.5 points" in report["words"]) == (verdict, verdict == "noisy")


def detect(scores, shift=0):
    """Return the output of a YOLOv8 with two classes, which finds a row of boxes of the first in each image."""
    table = np.zeros((len(scores), 6, 120))
    table[:, 0] = 20 * (np.arange(120) % 10) + shift
    table[:, 1:4] = 10
    table[:, 4, : scores.shape[1]] = scores
    return table


@pytest.mark.parametrize(
    ("changed_count", "new_score", "lost", "verdict"),
    [
        (0, 0, 0, "close"),
        (3, 0.1, 3, "noisy"),
        (9, 0.1, 9, "damaged"),
        (9, 0.22, 9, "damaged"),
        (100, 0, 100, "broken"),
    ],
)
def test_a_detector_goes_by_the_objects_that_it_loses(compare_outputs, changed_count, new_score, lost, verdict):
    scores = np.full((10, 10), 0.9)
    new_scores = scores - 0.01
    new_scores.flat[:changed_count] = new_score
    report = compare_outputs(detect(scores), detect(new_scores, shift=1))
    counts = {"decoder": "YoloV8", "found": 100, "lost": lost, "shifted": 0, "added": 0}
    assert report["objects"] == {**counts, "changed_share": lost / 100}
    assert (report["verdict"], f"loses {lost} of the original's 100 objects" in report["words"]) == (verdict, True)


def test_faint_objects_weigh_as_little_as_their_scores(compare_outputs):
    scores = np.full((10, 10), 0.9)
    scores[0] = 0.3
    report = compare_outputs(detect(scores), detect(np.where(scores > 0.5, scores, 0)))
    assert (report["objects"]["lost"], report["verdict"]) == (10, "noisy")
    assert report["objects"]["changed_share"] == pytest.approx(3 / 84, abs=1e-3)


def test_a_box_that_overlaps_by_little_over_half_is_shifted_and_not_lost(compare_outputs):
    scores = np.full((10, 10), 0.9)
    report = compare_outputs(detect(scores), detect(scores, shift=2.5))
    assert "It loses 0 of the original's 100 objects, shifts the boxes of 100, and adds 0." in report["words"]
    assert (report["objects"]["changed_share"], report["verdict"]) == (0.5, "damaged")


def test_a_box_that_moves_far_is_lost_and_added(compare_outputs):
    scores = np.full((10, 10), 0.9)
    report = compare_outputs(detect(scores), detect(scores, shift=4))
    assert (report["objects"]["lost"], report["objects"]["added"], report["verdict"]) == (100, 100, "broken")


def test_lost_scores_are_not_hidden_by_the_ratio_of_the_boxes_beside_them(compare_outputs):
    scores = np.full((10, 10), 0.9)
    report = compare_outputs(detect(scores, shift=2000), detect(scores * 0, shift=2000))
    assert (report["outputs"][0]["snr_db"] > 55, report["verdict"]) == (True, "broken")


def test_an_object_that_was_only_just_found_may_fall_just_under_the_threshold(compare_outputs):
    report = compare_outputs(detect(np.full((10, 10), 0.26)), detect(np.full((10, 10), 0.22)))
    assert (report["objects"]["found"], report["objects"]["lost"]) == (100, 0)


def test_a_table_that_only_has_the_shape_of_a_detector_has_no_objects(compare_outputs):
    first = 3 * normal(0, 10, 6, 120)
    assert compare_outputs(first, first * 1.01)["objects"] is None


def test_a_few_answers_are_counted(compare_outputs):
    first = np.tile([[5.0, 0], [0, 5]], (16, 1))
    first[:2] /= 50
    second = np.concatenate([first[:2, ::-1], first[2:]])
    assert "It changes 2 of the original's 32 answers." in compare_outputs(first, second, "logits")["words"]


def test_sound_boxes_do_not_vouch_for_the_landmarks_beside_them(project, compare):
    boxes = np.float16([[[20 * index, 0, 20 * index + 10, 10, 0.9, 0] for index in range(30)]])
    for name, sign in (("a.onnx", 1), ("b.onnx", -1)):
        nodes = [
            node("ReduceMin", "x", "zero", keepdims=0),
            node("Cast", "stored", "table", to=TensorProto.FLOAT),
            node("Add", "zero table", "boxes"),
            node("Add", "zero points", "landmarks"),
        ]
        weights = {"stored": boxes, "points": sign * normal(0, 1, 30, 10)}
        outputs = {"boxes": [1, 30, 6], "landmarks": [1, 30, 10]}
        models.save(project.path / name, nodes, {"x": [1, 3, 4, 4]}, outputs, weights)
    np.save("x.npy", np.zeros((2, 3, 4, 4), "f"))
    report = compare("a.onnx", "b.onnx", "--data", "x.npy")
    assert (report["objects"]["found"], report["objects"]["lost"], report["verdict"]) == (60, 0, "broken")


def make_sequences(end_class):
    """Return the logits of 30 words of 3 to 7 letters in 12 steps, and a mask of the steps after each one's end."""
    lengths = 3 + np.arange(30) % 5
    tokens = np.random.default_rng(0).integers(4, 22, (30, 12))
    tokens[np.arange(30), lengths] = end_class
    return 10 * np.eye(24)[tokens] + normal(0, 30, 12, 24), np.arange(12) > lengths[:, None]


@pytest.mark.parametrize("end_class", [2, 23])
def test_the_steps_after_an_end_token_do_not_count(compare_outputs, end_class):
    first, is_after_end = make_sequences(end_class)
    second = np.where(is_after_end[..., None], np.roll(first, 1, axis=2), first + 0.02 * normal(1, 30, 12, 24))
    report = compare_outputs(first, second, "logits")
    (output,) = report["outputs"]
    assert (report["verdict"], output["end_class"], output["top_class_changed"]) == ("close", end_class, 0)
    assert output["scores"]["rows"] == np.count_nonzero(~is_after_end)


def test_the_steps_up_to_an_end_token_do_count(compare_outputs):
    first, is_after_end = make_sequences(2)
    second = np.where(is_after_end[..., None], first, np.roll(first, 1, axis=2))
    assert compare_outputs(first, second, "logits")["verdict"] == "broken"


@pytest.mark.parametrize(("end_class", "other_inputs"), [(10, {}), (2, {"words": np.zeros((30, 12), "f")})])
def test_every_step_counts_with_no_special_token_or_with_one_for_each_input(compare_outputs, end_class, other_inputs):
    first, is_after_end = make_sequences(end_class)
    second = np.where(is_after_end[..., None], np.roll(first, 1, axis=2), first)
    report = compare_outputs(first, second, "logits", **other_inputs)
    assert (report["verdict"], report["outputs"][0]["end_class"]) == ("broken", None)


@pytest.mark.parametrize("picks_classes", [False, True])
@pytest.mark.parametrize("marks_padding", [False, True])
def test_padding_does_not_water_down_the_changed_tags(compare_outputs, picks_classes, marks_padding):
    mask = np.float32(np.arange(100) < 2 + np.arange(30)[:, None] % 5)
    tags = np.random.default_rng(0).integers(0, 5, (30, 100)) * mask.astype(int)
    changed_tags = tags.copy()
    changed_tags[:, 0] = (tags[:, 0] + 1) % 5
    first, second = 10 * np.eye(5)[tags], 10 * np.eye(5)[changed_tags]
    masks = {"pad_mask": 1 - mask} if marks_padding else {"second_input": mask}
    report = compare_outputs(first, second, "logits", picks_classes, **masks)
    assert report["outputs"][0]["top_class_changed"] == pytest.approx(30 / mask.sum())
    assert report["verdict"] in ("damaged", "broken")


def test_scores_that_share_a_scale_with_boxes_lead_to_the_node_that_joins_them(project, compare, command):
    table = np.float32(detect(np.full((1, 30), 0.9), shift=0.5))
    nodes = [
        node("ReduceMin", "x", "nothing", keepdims=0),
        node("Add", "nothing stored_boxes", "boxes"),
        node("Add", "nothing stored_scores", "scores"),
        node("Concat", "boxes scores", "joined", "join", axis=1),
    ]
    rounding = [node("QuantizeLinear", "joined step zero", "code"), node("DequantizeLinear", "code step zero", "y")]
    weights = {"stored_boxes": table[:, :4], "stored_scores": table[:, 4:], "step": np.float32(2), "zero": np.uint8(0)}
    for name, ending in (("a.onnx", [node("Identity", "joined", "y")]), ("b.onnx", rounding)):
        models.save(project.path / name, nodes + ending, {"x": [1, 3, 4, 4]}, {"y": [1, 6, 120]}, weights)
    np.save("x.npy", np.zeros((4, 3, 4, 4), "f"))
    report = compare("a.onnx", "b.onnx", "--data", "x.npy")
    assert (report["verdict"], report["outputs"][0]["worst_slice_snr_db"]) == ("broken", 0)
    screen = command("compare", "a.onnx", "b.onnx", "--data", "x.npy")[1]
    assert "mostly the last Concat, in float" in " ".join(screen.split())


def test_plain_numbers_get_their_error_as_a_share(compare_outputs):
    first = np.float16(normal(0, 4, 7, 9))
    assert "moves its values by 25% of their size" in compare_outputs(first, first * 1.25)["words"]


def test_a_number_that_says_yes_or_no_is_described_by_the_samples_that_cross_over(compare_outputs):
    first = np.float16([[-0.02], [0.01], [0.97], [1.03]] * 9 + [[0.49], [0.45], [0.55], [0.6]])
    second = first + np.float16(0.04)
    report = compare_outputs(first, second)
    assert report["outputs"][0]["crossed_share"] == 1 / 40
    assert "moves 2.5% of the samples to the other side of 0.5. Read as yes or no, it can lose 2.5" in report["words"]
    assert compare_outputs(first + 3, second + 3)["outputs"][0]["crossed_share"] is None


def test_one_class_of_a_softmax_is_judged_by_the_frames_that_say_yes(project, compare):
    nodes = [
        node("MatMul", "x w", "logits", "dense"),
        node("Softmax", "logits", "both"),
        node("Split", "both", "silence speech", axis=2, num_outputs=2),
    ]
    outputs = {"silence": ["n", 50, 1], "speech": ["n", 50, 1]}
    for path, weight in ((project.model, [[0, 4]]), (project.shipped, [[0, 4.4]])):
        models.save(path, nodes, {"x": ["n", 50, 1]}, outputs, {"w": np.float32(weight)})
    np.save("x.npy", normal(0, 20, 50, 1))
    report = compare("model.onnx", "shipped.onnx", "--data", "x.npy")
    assert [output["overlap"] for output in report["outputs"]] == [1, 1]


@pytest.mark.parametrize(
    ("name", "is_embedding"),
    [
        ("StatefulPartitionedCall:0", False),
        ("StatefulPartitionedCall/model/dense/BiasAdd", False),
        ("net/global_pool/Logits", False),
        ("StatefulPartitionedCall/model/embedding/BiasAdd", True),
        ("last_hidden_state", True),
    ],
)
def test_the_scopes_in_a_name_do_not_make_a_classifier_an_embedder(compare_outputs, name, is_embedding):
    first = normal(0, 24, 7)
    (output,) = compare_outputs(first, first + normal(1, 24, 7) / 20, name)["outputs"]
    assert (output["cosine"] is not None, output["top_class_changed"] is None) == (is_embedding, is_embedding)


def test_a_model_that_always_gives_one_class_is_said_to(compare_outputs):
    first = 5 * np.eye(3)[np.arange(30) % 3]
    report = compare_outputs(first, 5 * np.eye(3)[np.ones(30, int)], "logits")
    assert "It gives every sample the same class, which changes 20 of the original's 30 answers." in report["words"]


def test_more_noise_than_signal_is_not_given_as_a_share(compare_outputs):
    first = np.float16(normal(0, 4, 7, 9))
    assert "It gives values whose error is 20 times their size." in compare_outputs(first, first * 21)["words"]


@pytest.mark.parametrize(("sign", "lost_slice"), [(-1, None), (1, "points[:, 2]")])
def test_a_column_that_is_0_by_design_is_not_lost_but_faint_scores_are(compare_outputs, sign, lost_slice):
    first = 100 + 10 * normal(0, 24, 9)
    first[:, 2] = sign * np.linspace(0.0001, 0.001, 24)
    (output,) = compare_outputs(first, np.round(first), "points")["outputs"]
    assert output["worst_slice"] == lost_slice


def compare_sigmoids(project, compare, logits):
    """Compare a sigmoid of some logits with one of the same logits in 16 bits, which are 0.05 higher."""
    shapes = {"x": ["n", 10]}, {"y": ["n", 10]}
    models.save(project.model, [node("Sigmoid", "x", "y")], *shapes)
    nodes = [
        node("Cast", "half", "shift", to=TensorProto.FLOAT),
        node("Add", "x shift", "shifted"),
        node("Sigmoid", "shifted", "y"),
    ]
    models.save(project.shipped, nodes, *shapes, {"half": np.full(10, 0.05, np.float16)})
    np.save("x.npy", logits)
    return compare("model.onnx", "shipped.onnx", "--data", "x.npy")


def test_coordinates_from_a_sigmoid_are_no_answers_and_go_by_their_spread(project, compare):
    logits = normal(0, 40, 10) / 3
    report = compare_sigmoids(project, compare, logits)
    points = expit(logits)
    share = np.sqrt(np.mean(np.square(expit(logits + 0.05) - points)) / points.var(axis=0).mean())
    (output,) = report["outputs"]
    assert (output["top_class_changed"], output["snr_db"] > 30, report["verdict"]) == (None, True, "noisy")
    assert f"which is {share:.0%} of what they vary by" in report["words"]


def test_a_sigmoid_that_says_no_at_times_has_answers(project, compare):
    logits = 3 * normal(0, 40, 10)
    report = compare_sigmoids(project, compare, logits)
    share = np.mean((logits > 0) != (logits + 0.05 > 0))
    assert f"changes {share:.1%} of the original's answers, which are yes or no at 0.5" in report["words"]


@pytest.mark.parametrize(("scatter", "verdict"), [(0.05, "damaged"), (1, "close")])
def test_values_near_whole_numbers_go_by_those_that_round_to_another(compare_outputs, scatter, verdict):
    first = np.float16(np.arange(480).reshape(6, 20, 4) % 40 + 20 + scatter * normal(0, 6, 20, 4))
    second = np.float16(first + 0.4 * normal(1, 6, 20, 4))
    report = compare_outputs(first, second)
    (output,) = report["outputs"]
    share = pytest.approx(np.mean(np.rint(first) != np.rint(second)), abs=1e-4) if verdict == "damaged" else None
    assert (output["snr_db"] > 30, output["changed_whole_numbers"], report["verdict"]) == (True, share, verdict)


def test_a_large_expected_loss_is_held_against_an_accuracy_that_shows_none():
    scores = ScoreChange(
        200, 0.1, 0.5, 20, 2, 5, False, expected_loss=0.024, drift=0, has_one_top_class=False, has_collapsed=False
    )
    data = ComparedData("x.npz", is_synthetic=False, is_lifelike=True)
    comparison = Comparison(data, accuracy=AccuracyChange("top1", 0.88, 0.88, lost=6, gained=6))
    words = describe_cost(OutputChange("y", 20, scores=scores), comparison)
    assert "about 2.4 points of accuracy. Its top1 shows no clear loss here" in words


@pytest.mark.parametrize(("data", "verdict"), [([], None), (["--data", "x.npy"], "broken")])
def test_faint_numbers_get_no_grade_on_made_up_inputs(project, compare, data, verdict):
    models.linear(project.model, normal(0, 4, 1) / 1e4)
    models.linear(project.shipped, normal(1, 4, 1) / 1e4)
    np.save("x.npy", normal(2, 8, 4))
    assert compare("model.onnx", "shipped.onnx", *data)["verdict"] == verdict


def test_an_output_that_ignores_its_inputs_is_not_called_the_same(project, command):
    models.linear(project.model, np.zeros((4, 1)))
    out = command("compare", "model.onnx", "model.onnx")[1]
    assert ("not judged" in out, "it is the same for every sample" in out) == (True, True)


@pytest.mark.parametrize(("changed_count", "verdict"), [(6, "noisy"), (24, "damaged")])
def test_huge_logits_go_by_their_answers(compare_outputs, changed_count, verdict):
    classes = np.arange(200) % 4
    first = 100 * np.eye(4)[classes]
    rivals = (classes + 1) % 4
    first[np.arange(200), rivals] = 90
    second = first.copy()
    second[np.arange(changed_count), rivals[:changed_count]] = 110
    report = compare_outputs(first, second, "logits")
    # Each changed answer has a divergence of 10 nats.
    assert report["outputs"][0]["scores"]["kl"] == pytest.approx(10 * changed_count / 200, abs=0.01)
    assert report["verdict"] == verdict


@pytest.fixture
def compare_spans(project, compare):
    """Compare two models that give these scores, which are samples by start and end by tokens."""

    def compare_spans(first, second, **masks):
        inputs = {"number": (TensorProto.INT64, ["n"])} | {name: ["n", 40] for name in masks}
        nodes = [
            node("Cast", "stored", "table", to=TensorProto.FLOAT),
            node("Gather", "table number", "scores"),
            node("Gather", "scores zero", "start_logits", axis=1),
            node("Gather", "scores one", "end_logits", axis=1),
        ]
        outputs = {"start_logits": ["n", 40], "end_logits": ["n", 40]}
        for name, values in (("a.onnx", first), ("b.onnx", second)):
            weights = {"stored": np.float16(values), "zero": np.int64(0), "one": np.int64(1)}
            models.save(project.path / name, nodes, inputs, outputs, weights)
        np.savez("data.npz", number=np.arange(len(first)), **masks)
        return compare("a.onnx", "b.onnx", "--data", "data.npz")

    return compare_spans


def test_spans_that_change_while_the_best_start_and_end_stay_are_damage(compare_spans):
    first = np.full((100, 2, 40), -5, "f")
    first[:, 0, 20] = first[:, 1, 0] = 5  # That end lies before that start, so the next best decide.
    first[:, 1, [21, 22]] = [0, -0.1]
    second = first.copy()
    second[:40, 1, 22] = 0.1
    report = compare_spans(first, second)
    assert (report["outputs"][0]["changed_spans"], report["verdict"]) == (0.4, "damaged")


def test_a_model_of_answers_goes_by_its_spans(compare_spans):
    first = np.full((100, 2, 40), -5, "f")
    rows = np.arange(100)
    first[rows, 0, rows % 5 + 1] = first[rows, 1, rows % 5 + 7] = 5
    first[rows, 0, rows % 5 + 2] = first[rows, 1, rows % 5 + 8] = 4.75
    second = first.copy()
    second[rows[:2], 0, rows[:2] % 5 + 2] = 5.25  # Two other starts.
    second[rows[2:5], 1, rows[2:5] % 5 + 8] = 5.25  # Three other ends.
    first[5, 1, [0, 39]] = 4.75
    second[5, 1, [0, 39]] = 5.25  # An end before the start, or too far after it, makes no span.
    report = compare_spans(first, second)
    assert [output["changed_spans"] for output in report["outputs"]] == [0.05, 0.05]
    assert "marks another span as the answer for 5.0% of the questions" in report["words"]


def test_a_mask_of_global_tokens_marks_no_padding(compare_outputs):
    first = normal(0, 40, 6, 24)
    second = first.copy()
    second[:, 1:] *= -1
    mask = np.tile(np.float32([1, 0, 0, 0, 0, 0]), (40, 1))
    (output,) = compare_outputs(first, second, "last_hidden_state", global_attention_mask=mask)["outputs"]
    assert output["cosine"] == pytest.approx((1 - 5) / 6, abs=1e-3)


def test_the_tokens_of_a_first_text_are_no_padding(compare_outputs):
    first = normal(0, 40, 6, 24)
    second = first.copy()
    second[:, :2] *= -1
    segments = np.tile(np.float32([0, 0, 1, 1, 1, 1]), (40, 1))
    (output,) = compare_outputs(first, second, "last_hidden_state", token_type_ids=segments)["outputs"]
    assert output["cosine"] == pytest.approx((4 - 2) / 6, abs=1e-3)


def test_a_span_in_the_padding_hides_no_changed_answer(compare_spans):
    first = np.full((100, 2, 40), -5, "f")
    first[:, :, 35] = 9
    first[:, :, [3, 4]] = [5, 4.75]
    second = first.copy()
    second[:30, :, 4] = 5.25
    mask = np.tile(np.float32(np.arange(40) < 30), (100, 1))
    assert compare_spans(first, second, attention_mask=mask)["outputs"][0]["changed_spans"] == 0.3


def test_the_advice_to_ship_gives_the_figure_that_it_rests_on():
    data = ComparedData("text.txt", is_synthetic=False, is_lifelike=True)
    comparison = Comparison(data, accuracy=AccuracyChange("perplexity", 16.75, 18.8))
    assert describe_cost(OutputChange("y", 20), comparison) == "Ship it if its perplexity of 18.8 is enough for you."
