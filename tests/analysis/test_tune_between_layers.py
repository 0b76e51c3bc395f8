"""`tune` on models whose noise comes from the nodes between their layers."""

import numpy as np
import pytest

from harness import Suite, data, recipes
from harness.analysis.trials import TrialRunner
from harness.analysis.tune.between_layers import find_following_nodes
from harness.analysis.tune.tuning import TuningTarget, tune_recipe
from harness.engine.runner import ModelRunner
from harness.models.file import open_model
from harness.recipes.options import get_options
from harness.suite import get_declaration
from tests.support import models
from tests.support.models import node
from tests.support.ordinary_graphs import measure_worst_ratio
from tests.support.recipes import normal

# Each follows the layer `fc`, and leaves one tensor far wider than the part of it that the output shows.
TAILS = {
    "add": (
        [node("Add", "h offset", "up", name="raise"), node("Add", "up back", "y", name="lower")],
        {"offset": np.float32(100), "back": np.float32(-100)},
    ),
    "sigmoid": (
        [node("Mul", "h steep", "wide", name="widen"), node("Sigmoid", "wide", "y", name="squash")],
        {"steep": np.float32([300] + [1] * 7)},
    ),
}
HELD = ["per_channel", "op_types_to_quantize", "smooth_quant", "calibration_method"]


def save(path, tail, weights):
    nodes = [node("MatMul", "x w", "h", name="fc"), *tail]
    return models.save(path, nodes, {"x": ["n", 8]}, {"y": None}, {"w": normal(0, 8, 8) / 3, **weights})


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "needed"), [("add", {"raise", "lower"}), ("sigmoid", {"widen", "squash"})])
def test_the_nodes_that_cause_the_noise_are_left_in_float(tmp_path, kind, needed):
    path = save(tmp_path / "m.onnx", *TAILS[kind])
    np.savez(tmp_path / "x.npz", x=normal(1, 64, 8))
    samples = data.Npz(tmp_path / "x.npz")
    suite = get_declaration(Suite("net", path, calibration=samples, evaluation=samples))
    trials = TrialRunner(ModelRunner(tmp_path / "scratch"), suite)
    report = tune_recipe(trials, recipes.Static(), TuningTarget(snr_db=25), HELD, 10, lambda text: None)

    recipe = report.best.trial.recipe
    assert needed <= set(get_options(recipe)["nodes_to_exclude"])
    feeds = [{"x": normal(1, 64, 8)}]
    assert measure_worst_ratio(path, trials.build_model(recipes.Static()).path, feeds) < 22
    assert measure_worst_ratio(path, trials.build_model(recipe).path, feeds) > 25


def test_a_concat_of_two_heads_follows_both_and_sizes_follow_neither(tmp_path):
    nodes = [
        node("MatMul", "x w", "a", name="boxes"),
        node("Sigmoid", "a", "s", name="squash"),
        node("MatMul", "x w", "b", name="scores"),
        node("Shape", "b", "sizes", name="measure"),
        node("Reshape", "b sizes", "r", name="flatten"),
        node("Concat", "s r", "y", name="join", axis=1),
    ]
    model = open_model(models.save(tmp_path / "m.onnx", nodes, {"x": ["n", 8]}, {"y": None}, {"w": normal(0, 8, 8)}))
    graph = model.reader.read_graph(model.path)
    assert find_following_nodes(graph, "boxes") == ["squash", "join"]
    assert find_following_nodes(graph, "scores") == ["flatten", "join"]
