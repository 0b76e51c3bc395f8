"""Relatives of the patterns in `test_ordinary_graphs.py`: the same kinds of fault, in other operators and places."""

import logging

import numpy as np
import pytest
from onnx import TensorProto, numpy_helper

from harness import HarnessError, recipes
from tests.support import models
from tests.support.models import node
from tests.support.ordinary_graphs import build_and_measure, draw_feeds, measure_worst_ratio
from tests.support.recipes import build, dtypes, normal

ROWS = draw_feeds(4, 8)
CHOICES = [{**feed, "on": np.array(number % 2 == 0)} for number, feed in enumerate(ROWS)]


def save(folder, nodes, weights, shape=("n", 8), **other_inputs):
    return models.save(folder / "m.onnx", nodes, {"x": list(shape), **other_inputs}, {"y": None}, weights, opset=17)


@pytest.mark.parametrize(
    ("last", "constants"),
    [
        (node("Div", "h k", "y", name="wide"), {"k": np.float32(1e6)}),
        (node("Div", "h k", "y", name="wide"), {"k": np.float32(-1e6)}),
        (node("BatchNormalization", "h one one one k", "y", name="wide"), {"k": np.full(8, 3e5, "f")}),
    ],
    ids=["divisor", "negative divisor", "variance"],
)
def test_fp16_keeps_a_constant_that_is_past_its_range(tmp_path, last, constants, caplog):
    weights = {"w": normal(0, 8, 8) * 300, "one": np.ones(8, "f"), **constants}
    model = save(tmp_path, [node("MatMul", "x w", "h"), last], weights)
    with caplog.at_level(logging.INFO, "harness"):
        result = build(recipes.Fp16(), tmp_path, (), model)
    assert measure_worst_ratio(model, result, ROWS) > 45
    assert "'wide'" in caplog.text


def test_fp16_finds_an_overflow_after_a_fused_operator(tmp_path, caplog):
    nodes = [node("MatMul", "x w", "h"), node("Gelu", "h", "g", domain="com.microsoft")]
    nodes += [node("Mul", "g g", "q", name="square"), node("Sqrt", "q", "y")]
    with caplog.at_level(logging.INFO, "harness"):
        assert build_and_measure(recipes.Fp16(), save(tmp_path, nodes, {"w": normal(0, 8, 8) * 200}), ROWS) > 45
    assert "'square'" in caplog.text


def test_fp16_converts_a_weight_that_an_identity_shares(tmp_path):
    nodes = [node("Identity", "w", "v"), node("MatMul", "x w", "h"), node("MatMul", "h v", "y")]
    assert dtypes(build(recipes.Fp16(), tmp_path, (), save(tmp_path, nodes, {"w": normal(0, 8, 8)}))) == ["f16", "f16"]


@pytest.mark.parametrize(
    ("recipe", "dtype"), [(recipes.Static(), "i8"), (recipes.Dynamic(), "i8"), (recipes.Fp16(), "f16")]
)
@pytest.mark.parametrize(
    "before",
    [
        [node("Gelu", "x", "a", domain="com.microsoft"), node("Identity", "w", "v")],
        [node("Relu", "x", "a"), node("Transpose", "w", "v")],
    ],
    ids=["fused operator", "transposed weight"],
)
def test_branches_that_read_what_is_computed_before_them(tmp_path, before, recipe, dtype):
    branches = {}
    for name, op in (("then_branch", "Tanh"), ("else_branch", "Relu")):
        nodes = [node("MatMul", "a v", f"{name}_h"), node(op, f"{name}_h", name)]
        branches[name] = models.graph(nodes, {}, {name: None})
    nodes = [*before, node("If", "on", "y", **branches)]
    model = save(tmp_path, nodes, {"w": normal(0, 8, 8) / 3}, on=(TensorProto.BOOL, []))
    result = build(recipe, tmp_path, CHOICES, model)
    assert measure_worst_ratio(model, result, CHOICES) > 25
    assert dtypes(result) == [dtype, dtype]


def test_small_hidden_features_cost_a_residual_network_no_layer(tmp_path):
    nodes = [node("MatMul", "x w", "large"), node("MatMul", "x v", "small"), node("Concat", "large small", "a", axis=1)]
    nodes += [node("MatMul", "a u", "b"), node("Add", "a b", "c"), node("Relu", "c", "d"), node("MatMul", "d u", "y")]
    model = save(tmp_path, nodes, {"w": normal(0, 8, 4), "v": normal(1, 8, 4) / 100, "u": normal(2, 8, 8) / 3})
    result = build(recipes.Static(), tmp_path, ROWS, model)
    assert dtypes(result) == ["i8"] * 4
    assert measure_worst_ratio(model, result, ROWS) > 25


@pytest.mark.parametrize(
    "last_nodes",
    [
        [node("Concat", "scores boxes", "c", axis=1), node("Abs", "c", "d"), node("Concat", "d d", "y", axis=1)],
        [node("Concat", "scores middle", "c", axis=1), node("Concat", "c boxes", "y", axis=1)],
        [node("Concat", "scores boxes", "c", axis=1), node("MatMul", "c pick", "y")],
    ],
    ids=["after Abs", "in two steps", "before a layer that weighs them evenly"],
)
def test_scores_survive_beside_boxes(tmp_path, last_nodes):
    nodes = [node("MatMul", "x v", "logits"), node("Sigmoid", "logits", "scores"), node("MatMul", "x w", "boxes")]
    nodes += [node("MatMul", "x m", "middle"), *last_nodes]
    weights = {"v": normal(0, 8, 3) / 2, "w": 25 * normal(1, 8, 4), "m": normal(2, 8, 4)}
    model = save(tmp_path, nodes, weights | {"pick": np.diag(np.float32([1, 1, 1, *[0.01] * 4]))})
    assert build_and_measure(recipes.Static(), model, ROWS, part=np.s_[:, :3]) > 25


def test_positions_that_are_a_running_sum_of_ones(tmp_path):
    one = numpy_helper.from_array(np.ones(1, "f"))
    nodes = [node("Conv", "x w", "c"), node("Shape", "c", "sizes"), node("ConstantOfShape", "sizes", "ones", value=one)]
    nodes += [node("CumSum", "ones last", "places"), node("Mul", "places half", "a"), node("Sin", "a", "code")]
    weights = {"w": normal(0, 2, 1, 1), "last": np.array(2), "half": np.float32(0.5)}
    model = save(tmp_path, [*nodes, node("Add", "c code", "y")], weights, shape=(1, 1, "t"))
    result = build(recipes.Static(), tmp_path, draw_feeds(1, 1, 20), model)
    assert measure_worst_ratio(model, result, draw_feeds(1, 1, 64, count=2)) > 25


def test_the_coordinates_of_a_grid(tmp_path):
    nodes = [node("Conv", "x w", "c"), node("Conv", "x v", "flow"), node("Transpose", "flow", "f", perm=[0, 2, 3, 1])]
    nodes += [node("Add", "f base", "grid"), node("GridSample", "c grid", "y")]
    base = np.stack(np.meshgrid(*[np.linspace(-1, 1, 48, dtype="f")] * 2), -1)[None]
    model = save(
        tmp_path, nodes, {"w": normal(0, 2, 2, 1, 1), "v": normal(1, 2, 2, 1, 1) / 100, "base": base}, (1, 2, 48, 48)
    )
    assert build_and_measure(recipes.Static(), model, draw_feeds(1, 2, 48, 48, count=4)) > 25


def test_the_qoperator_format_after_a_fused_operator(tmp_path):
    nodes = [node("MatMul", "x w", "h"), node("Gelu", "h", "g", domain="com.microsoft")]
    nodes += [node("Attention", "g qkv bias", "y", domain="com.microsoft", num_heads=2)]
    weights = {"w": normal(0, 8, 8) / 3, "qkv": normal(1, 8, 24) / 4, "bias": normal(2, 24)}
    model = save(tmp_path, nodes, weights, shape=(1, 5, 8))
    assert build_and_measure(recipes.Static(quant_format="qoperator"), model, draw_feeds(1, 5, 8)) > 25


@pytest.mark.parametrize("quant_format", ["qdq", "qoperator"])
def test_a_softmax_over_many_like_values(tmp_path, quant_format):
    model = save(tmp_path, [node("MatMul", "x w", "h"), node("Softmax", "h", "y")], {"w": normal(0, 8, 800) / 10})
    assert build_and_measure(recipes.Static(quant_format=quant_format), model, ROWS) > 25


@pytest.mark.parametrize("activation_type", ["quint8", "qint8"])
def test_a_leading_weight_that_is_also_transposed(tmp_path, activation_type):
    nodes = [node("MatMul", "w x", "h"), node("Transpose", "w", "v"), node("MatMul", "v h", "y")]
    model = save(tmp_path, nodes, {"w": normal(0, 8, 8) * np.geomspace(0.1, 1, 8, dtype="f")}, shape=(1, 8, 5))
    recipe = recipes.Static(per_channel=True, activation_type=activation_type)
    assert build_and_measure(recipe, model, draw_feeds(1, 8, 5)) > 25


def test_a_leading_weight_whose_result_only_branches_read(tmp_path):
    branches = {
        name: models.graph([node("Tanh", "h", name)], {}, {name: None}) for name in ("then_branch", "else_branch")
    }
    nodes = [node("MatMul", "w x", "h"), node("If", "on", "y", **branches)]
    model = save(tmp_path, nodes, {"w": normal(0, 4, 4) / 2}, shape=(4, 8), on=(TensorProto.BOOL, []))
    assert build_and_measure(recipes.Static(per_channel=True), model, CHOICES) > 25


def test_a_weight_that_is_quantized_for_one_branch_and_dequantized_for_other_readers(tmp_path):
    first = models.graph([node("MatMul", "x w", "a")], {}, {"a": None})
    second = models.graph([node("Gemm", "x w", "b", alpha=0.5)], {}, {"b": None})
    nodes = [node("If", "on", "h", then_branch=first, else_branch=second), node("Gemm", "h w", "y", alpha=0.5)]
    model = save(tmp_path, nodes, {"w": normal(0, 8, 8) / 3}, on=(TensorProto.BOOL, []))
    assert build_and_measure(recipes.Dynamic(enable_subgraph=True), model, CHOICES) > 25


def test_a_model_with_an_if_is_refused_if_its_ranges_are_stray_values(tmp_path):
    branches = {
        name: models.graph([node(op, "x", name)], {}, {name: None})
        for name, op in (("then_branch", "Tanh"), ("else_branch", "Relu"))
    }
    nodes = [node("If", "on", "h", **branches), node("Sin", "h", "s"), node("Add", "s x", "a")]
    nodes.append(node("MatMul", "a w", "y"))
    model = save(tmp_path, nodes, {"w": normal(0, 8, 8)}, shape=(4, 8), on=(TensorProto.BOOL, []))
    assert measure_worst_ratio(model, build(recipes.Nncf(), tmp_path, CHOICES, model), CHOICES) > 20

    # What OpenVINO reads from stray memory differs from run to run, so one huge sample stands in for it.
    stray_feed = {**CHOICES[0], "x": CHOICES[0]["x"] * 1e30}
    with pytest.raises(HarnessError, match="The usual cause is an If"):
        build(recipes.Nncf(), tmp_path, [*CHOICES, stray_feed], model)
