"""The recipe that `harness init` starts people from."""

import json

import numpy as np
import pytest

from harness.models.file import open_model
from harness.scaffold.output_guessing import MASK_METRIC, MetricGuess, guess_agreement_metric, guess_decoder
from harness.scaffold.static_recipe import _is_transformer
from tests.support import models
from tests.support.models import node
from tests.support.ordinary_graphs import has_exact_int8_kernels
from tests.support.recipes import attention, normal


def init(project, command, nodes, weights, *shipped):
    models.save(project.model, nodes, {"x": ["n", 8]}, {"y": None}, weights)
    np.savez("x.npz", x=normal(1, 60, 8))
    report = json.loads(command("init", "model.onnx", *shipped, "--data", "x.npz", "--json")[1])
    return (project.path / "test_model.py").read_text(), report


@pytest.mark.slow
def test_a_poor_recipe_is_tuned(project, command):
    nodes = [node("MatMul", "x w", "h", "fc"), node("Add", "h up", "a", "raise"), node("Add", "a down", "y", "lower")]
    weights = {"w": normal(0, 8, 8) / 3, "up": np.float32(300), "down": np.float32(-300)}
    _, report = init(project, command, nodes, weights)
    assert "so it was tuned" in " ".join(report["gated"])
    assert "far from its original" not in project.record().output
    assert project.baseline("model/int8/fidelity")["metrics"]["snr_db[y]"] > 20


@pytest.mark.slow
@pytest.mark.parametrize(("shipped", "leaves_layers_in_float"), [([], True), (["shipped.onnx"], False)])
def test_a_recipe_is_tuned_only_without_a_shipped_model(project, command, shipped, leaves_layers_in_float):
    # One huge row takes up the whole range of the second weight, and it meets only zeros.
    weights = {"w": normal(0, 8, 8) / 3, "v": normal(2, 8, 8) / 3}
    weights["w"][:, 0] = 0
    weights["v"][0] = 1000
    nodes = [
        node("Sign", "x", "s"),
        node("MatMul", "s w", "a", "first"),
        node("Tanh", "a", "t"),
        node("MatMul", "t v", "y", "wide"),
    ]
    models.save(project.path / "shipped.onnx", nodes, {"x": ["n", 8]}, {"y": None}, weights)
    source, _ = init(project, command, nodes, weights, *shipped)
    assert ('"wide"' in source) == leaves_layers_in_float
    assert ("recipes.Static" in source) == leaves_layers_in_float


@pytest.mark.slow
def test_a_recipe_that_stays_poor_is_left_out(project, command):
    nodes = [node("MatMul", "x w", "h", "fc"), node("Sin", "h", "y")]
    source, report = init(project, command, nodes, {"w": normal(0, 8, 8) * 300})
    assert "recipes" not in source
    assert report["not_gated"][0].startswith("Left out the int8 recipe: it gives")


@pytest.mark.slow
def test_a_recipe_gets_a_warning_only_where_it_saturates(project, command):
    # All inputs and weights have their highest code.
    nodes = [node("Abs", "x", "a"), node("Sign", "a", "s"), node("MatMul", "s w", "h", "fc"), node("Add", "h x", "y")]
    _, report = init(project, command, nodes, {"w": np.ones((8, 8), "f")})
    assert "The int8 recipe gives" in " ".join(report["gated"])
    assert ("reduce_range=True" in " ".join(report["warnings"])) == (not has_exact_int8_kernels())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("state", "next_state", "is_fed_back"), [("hidden", "hidden_out", True), ("h0", "hn", True), ("mel", "y", False)]
)
def test_a_recipe_gets_a_warning_if_an_input_is_fed_back(project, command, state, next_state, is_fed_back):
    nodes = [node("MatMul", f"{state} w", "h", "fc"), node("Tanh", "h", next_state)]
    models.save(project.model, nodes, {state: ["n", 8]}, {next_state: None}, {"w": normal(0, 8, 8) / 3})
    np.save("x.npy", np.sign(normal(1, 60, 8)))
    report = json.loads(command("init", "model.onnx", "--data", "x.npy", "--json")[1])
    assert (f"the next value of its input {state!r}" in " ".join(report["warnings"])) == is_fed_back


@pytest.mark.slow
@pytest.mark.parametrize(("score_gain", "is_lost"), [(1e-3, True), (1, False)])
def test_a_recipe_gets_a_warning_if_its_ratio_hides_lost_scores(project, command, score_gain, is_lost):
    # With one scale for the whole output, the scores in the last column are rounded to 0 beside the corners.
    weight = np.abs(normal(0, 8, 5)) * np.float32([30, 30, 30, 30, 30 * score_gain])
    nodes = [node("Abs", "x", "a"), node("MatMul", "a w", "y", "fc")]
    models.save(project.model, nodes, {"x": ["n", 20, 8]}, {"y": ["n", 20, 5]}, {"w": weight})
    np.save("x.npy", normal(1, 60, 20, 8))
    report = json.loads(command("init", "model.onnx", "--data", "x.npy", "--json")[1])
    assert "The int8 recipe gives" in " ".join(report["gated"])
    assert ("is lost, which the larger values beside it hide" in " ".join(report["warnings"])) == is_lost


@pytest.mark.slow
@pytest.mark.parametrize(("gap", "changes_answers"), [(0.02, True), (1, False)])
def test_a_recipe_gets_a_warning_if_it_changes_many_answers(project, command, gap, changes_answers):
    # The first two classes lead, and with a small gap they often differ by less than the rounding of their logits.
    weights = {"w": normal(0, 8, 4) * np.float32([gap, gap, 0.1, 0.1]), "b": np.float32([9, 9, -12, -12])}
    _, report = init(project, command, [node("Gemm", "x w b", "y", "fc")], weights)
    assert ("of the original's answers" in " ".join(report["warnings"])) == changes_answers


@pytest.mark.slow
@pytest.mark.parametrize(("width", "words"), [(40_000, "Its file is still 100% of"), (4_000, "% of")])
def test_a_recipe_that_leaves_most_weights_in_float_says_so(project, command, width, words):
    nodes = [
        node("Tanh", "x", "t"),
        node("MatMul", "t w", "h", "fc"),
        node("Einsum", "h wide", "y", equation="ni,ij->nj"),
    ]
    _, report = init(project, command, nodes, {"w": normal(0, 8, 8) / 3, "wide": normal(2, 8, width)})
    assert f"{words} the original's size. Most of its weights stay in float." in " ".join(report["gated"])


@pytest.mark.parametrize(("last_op", "metric"), [("Softmax", MetricGuess("metrics.Top1()")), ("Sigmoid", None)])
def test_the_highest_score_of_a_sigmoid_is_no_class_to_agree_on(tmp_path, last_op, metric):
    path = models.save(tmp_path / "m.onnx", [node(last_op, "x", "y")], {"x": ["n", 8]}, {"y": ["n", 8]})
    assert guess_agreement_metric(open_model(path)) == metric


@pytest.mark.parametrize(("last_op", "metric"), [("Sigmoid", MASK_METRIC), ("Relu", "metrics.Psnr()")])
def test_the_map_of_a_sigmoid_is_a_mask_and_no_image(tmp_path, last_op, metric):
    shape = ["n", 1, 64, 64]
    path = models.save(tmp_path / "m.onnx", [node(last_op, "x", "y")], {"x": shape}, {"y": shape})
    assert guess_agreement_metric(open_model(path)) == MetricGuess(metric)


@pytest.mark.parametrize(
    ("sides", "last_op", "is_detector"),
    [([640, 640], "Identity", True), ([640, 640], "Softmax", False), ([48, "width"], "Identity", False)],
)
def test_a_recognizer_of_text_is_not_taken_for_a_detector(tmp_path, sides, last_op, is_detector):
    nodes = [node("Reshape", "x shape", "rows"), node(last_op, "rows", "y")]
    inputs, outputs = {"x": ["n", 3, *sides]}, {"y": ["n", "rows", 96]}
    path = models.save(tmp_path / "m.onnx", nodes, inputs, outputs, {"shape": np.int64([0, -1, 96])})
    assert (guess_decoder(open_model(path)) is not None) == is_detector


def test_a_model_is_a_transformer_by_where_its_weights_are(tmp_path):
    def is_transformer(path):
        model = open_model(path)
        return _is_transformer(model.reader.read_graph(model.path))

    def save_convolutions(kernel_side, *last_nodes):
        nodes = [node("Conv", "x k", "c"), node("Flatten", "c", "f"), node("MatMul", "f w", "h"), *last_nodes]
        weights = {"k": normal(0, 8, 8, kernel_side, kernel_side), "w": normal(1, 8, 16)}
        return models.save(tmp_path / "m.onnx", nodes, {"x": ["n", 8, kernel_side, kernel_side]}, {"y": None}, weights)

    attends = [
        node("Transpose", "h", "t"),
        node("MatMul", "t h", "s"),
        node("Softmax", "s", "p"),
        node("Neg", "p", "y"),
    ]
    assert is_transformer(attention(tmp_path / "a.onnx", "fed"))
    assert is_transformer(save_convolutions(1, *attends))
    assert not is_transformer(save_convolutions(5, *attends))
    assert not is_transformer(save_convolutions(1, node("Softmax", "h", "p"), node("Neg", "p", "y")))


def test_a_large_model_gets_no_recipe_beside_the_shipped_one(project, command, monkeypatch):
    monkeypatch.setattr("harness.scaffold.first_suite._MAX_QUICK_BUILD_BYTES", 1000)
    report = json.loads(command("init", "model.onnx", "shipped.onnx", "--data", "test.npz", "--json")[1])
    assert 'recipes={"shipped": shipped}' in (project.path / "test_model.py").read_text()
    assert "without the shipped model" in report["not_gated"][0]


@pytest.mark.parametrize(("output", "has_classes"), [("logits", True), ("feature_output", False)])
def test_a_first_refresh_counts_no_top_classes_of_features(project, command, output, has_classes):
    for path, seed in ((project.model, 0), (project.shipped, 1)):
        models.save(
            path, [node("MatMul", "x w", output)], {"x": ["n", 8]}, {output: ["n", 8]}, {"w": normal(seed, 8, 8)}
        )
    np.savez("x.npz", x=normal(2, 60, 8))
    project.suite(
        evaluation='data.Npz("x.npz")', recipes='{"r": recipes.Prebuilt("shipped.onnx")}', checks="[checks.Fidelity()]"
    )
    out = command("refresh")[1]
    assert ("far from its original" in out, "its top class differs" in out) == (True, has_classes)
