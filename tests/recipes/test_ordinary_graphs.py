"""Patterns of real exports on which ONNX Runtime's own tools give a wrong model, or none."""

import logging

import numpy as np
import onnx
import pytest
from onnx import TensorProto

from harness import recipes
from tests.support import models
from tests.support.models import node
from tests.support.ordinary_graphs import build_and_measure, draw_feeds, measure_worst_ratio
from tests.support.recipes import build, dtypes, normal

STATIC = [
    recipes.Static(),
    recipes.Static(per_channel=True),
    recipes.Static(per_channel=True, quant_format="qoperator"),
]
F16 = TensorProto.FLOAT16


def save(folder, nodes, shape, weights, opset=17, dtype=TensorProto.FLOAT):
    return models.save(folder / "m.onnx", nodes, {"x": (dtype, shape)}, {"y": (dtype, None)}, weights, opset)


LENGTH = [node("Shape", "r", "t", start=2), node("Cast", "t", "length", to=TensorProto.FLOAT)]
DOUBLED = [node("Mul", "length two", "twice"), node("Cast", "twice", "count", to=TensorProto.INT64)]
USES_OF_A_SIZE = {
    "resized": [
        *DOUBLED,
        node("Concat", "channels count", "sizes", axis=0),
        onnx.helper.make_node("Resize", ["r", "", "", "sizes"], ["u"]),
    ],
    "cut": [*DOUBLED, node("Concat", "r r r", "long", axis=2), node("Slice", "long zero count last", "u")],
    "divided": [node("Mul", "length two", "twice"), node("Div", "r twice", "d"), node("Mul", "d twice", "u")],
}


@pytest.mark.parametrize("recipe", [*STATIC, recipes.Fp16()], ids=repr)
@pytest.mark.parametrize("use", USES_OF_A_SIZE)
def test_arithmetic_on_a_size_is_right_at_another_size(tmp_path, use, recipe):
    nodes = [node("Conv", "x w", "c"), node("Relu", "c", "r"), *LENGTH, *USES_OF_A_SIZE[use], node("Conv", "u v", "y")]
    weights = {"w": normal(0, 4, 1, 1), "v": normal(1, 1, 4, 1), "two": np.float32(2)}
    model = save(tmp_path, nodes, [1, 1, "t"], weights | {"channels": [1, 4], "zero": [0], "last": [2]})
    result = build(recipe, tmp_path, draw_feeds(1, 1, 20), model)
    longer = [{"x": feed["x"].clip(-2, 2)} for feed in draw_feeds(1, 1, 2051, count=1)]
    assert measure_worst_ratio(model, result, longer) > 25


@pytest.mark.parametrize("recipe", STATIC, ids=repr)
@pytest.mark.parametrize(
    ("factors", "bias_shape"),
    [
        ({"beta": 2.0, "transB": 1}, (8,)),
        ({"beta": -0.5}, (1, 8)),
        ({"alpha": 3.0}, (8,)),
        ({"alpha": 0.5, "beta": 0.0}, (8,)),
        ({}, (1, 8)),
        ({"transB": 1}, ()),
        ({}, (4, 8)),
        ({"beta": 2.0}, (4, 1)),
    ],
    ids=str,
)
def test_a_gemm_keeps_its_bias(tmp_path, factors, bias_shape, recipe):
    weights = {"w": normal(0, 8, 8), "b": 4 * np.asarray(normal(1, 32)[: int(np.prod(bias_shape))]).reshape(bias_shape)}
    model = save(tmp_path, [node("Gemm", "x w b", "y", **factors)], [4, 8], weights)
    assert build_and_measure(recipe, model, draw_feeds(4, 8)) > 25


@pytest.mark.parametrize(("groups", "outputs", "kernel"), [(2, 4, (2, 2)), (4, 1, (2, 2)), (2, 3, (3,))])
def test_a_grouped_transposed_convolution(tmp_path, groups, outputs, kernel):
    weights = {"w": normal(0, 4, outputs, *kernel), "b": normal(1, groups * outputs)}
    shape = [1, 4, *[5] * len(kernel)]
    model = save(tmp_path, [node("ConvTranspose", "x w b", "y", group=groups)], shape, weights)
    assert build_and_measure(recipes.Static(per_channel=True), model, draw_feeds(*shape)) > 25


# An index that is computed in floats, which must not be rounded either.
IDS = [
    node("Abs", "x", "sizes"),
    node("ReduceSum", "sizes second", "total", keepdims=0),
    node("Mul", "total half", "place"),
    node("Cast", "place", "ids", to=TensorProto.INT64),
]
SHARING = {
    "gemm and its transpose": [
        node("Gemm", "x w b", "a", transB=1),
        node("Tanh", "a", "t"),
        node("Gemm", "t w b", "y"),
    ],
    "matmul and gemm": [node("MatMul", "x w", "a"), node("Tanh", "a", "t"), node("Gemm", "t w", "y", transB=1)],
    "the same way twice": [node("MatMul", "x w", "a"), node("Tanh", "a", "t"), node("MatMul", "t w", "y")],
    "an embedding and a gemm": [
        *IDS,
        node("Gather", "w ids", "e"),
        node("Gemm", "e w", "y", transB=1),
    ],
    "an embedding and a matmul": [
        *IDS,
        node("Gather", "w ids", "e"),
        node("MatMul", "e w", "y"),
    ],
}


@pytest.mark.parametrize("recipe", [*STATIC, recipes.Dynamic(), recipes.Dynamic(per_channel=True)], ids=repr)
@pytest.mark.parametrize("sharing", SHARING)
def test_a_weight_that_two_nodes_share(tmp_path, sharing, recipe):
    weight = normal(0, 16, 16) * np.linspace(0.1, 0.3, 16, dtype="f")[:, None]
    model = save(
        tmp_path, SHARING[sharing], ["n", 16], {"w": weight, "b": normal(1, 16), "second": [1], "half": np.float32(0.5)}
    )
    assert build_and_measure(recipe, model, draw_feeds(4, 16)) > 25


@pytest.mark.parametrize("recipe", STATIC, ids=repr)
@pytest.mark.parametrize(
    "last_nodes",
    [
        [node("Identity", "both", "y")],
        [node("Transpose", "both", "turned"), node("Transpose", "turned", "y")],
        [node("Mul", "both one", "scaled"), node("Concat", "scaled boxes", "y", axis=1)],
    ],
    ids=["alone", "moved", "scaled and joined again"],
)
def test_scores_beside_boxes_survive(tmp_path, last_nodes, recipe, caplog):
    nodes = [
        node("MatMul", "x v", "logits"),
        node("Sigmoid", "logits", "scores"),
        node("MatMul", "x w", "boxes"),
        node("Concat", "scores boxes", "both", "join", axis=1),
        *last_nodes,
    ]
    model = save(
        tmp_path, nodes, ["n", 8], {"v": normal(0, 8, 3) / 2, "w": 100 * normal(1, 8, 4), "one": np.float32(1)}
    )
    with caplog.at_level(logging.INFO, "harness"):
        assert build_and_measure(recipe, model, draw_feeds(4, 8), part=np.s_[:, :3]) > 25
    assert "mix values of very different sizes" in caplog.text
    assert "'join'" in caplog.text


OVERFLOWS = {
    "a square": [
        node("Mul", "a a", "big", "grow"),
        node("ReduceMean", "big", "mean", axes=[1]),
        node("Sqrt", "mean", "size"),
        node("Div", "a size", "y"),
    ],
    "an output": [node("Mul", "a a", "y", "grow")],
    "a layer": [node("MatMul", "a w", "big", "grow"), node("Sign", "big", "y")],
}


def run_in_true_float16(path, feed):
    """ONNX's reference implementation rounds each tensor to its type, as hardware would."""
    from onnx.reference import ReferenceEvaluator

    with np.errstate(all="ignore"):
        return ReferenceEvaluator(str(path)).run(None, feed, intermediate=True)


@pytest.mark.parametrize("overflow", OVERFLOWS)
def test_values_past_float16_stay_in_float32(tmp_path, overflow, caplog):
    nodes = [node("MatMul", "x v", "a"), *OVERFLOWS[overflow]]
    model = save(tmp_path, nodes, ["n", 8], {"v": 200 * normal(0, 8, 8), "w": 200 * normal(1, 8, 8)})
    feeds = draw_feeds(4, 8, count=3)
    for calibration, words, is_finite in [((), "it was not checked", False), (feeds, "'grow'", True)]:
        caplog.clear()
        with caplog.at_level(logging.INFO, "harness"):
            tensors = run_in_true_float16(build(recipes.Fp16(), tmp_path, calibration, model), feeds[0])
        assert words in caplog.text
        assert all(np.isfinite(values).all() for values in tensors.values() if values is not None) == is_finite


def test_refresh_and_check_print_a_recipes_notes_once(project, command):
    project.write('Suite("net", "model.onnx", recipes={"half": recipes.Fp16()})')
    for name in ("refresh", "check"):
        assert command(name)[1].count("it was not checked whether the activations fit in float16") == 1


@pytest.mark.parametrize(
    ("nodes", "shape"),
    [
        ([node("MatMul", "x w", "a"), node("Relu", "a", "r"), node("Gemm", "r w2 b", "y")], (4, 8)),
        ([node("Conv", "x k b", "y")], (1, 2, 6)),
        ([node("ArgMax", "x", "ids", axis=1), node("Gather", "w ids", "e"), node("MatMul", "e w2", "y")], (4, 8)),
    ],
    ids=["dense", "convolution", "embedding"],
)
def test_dynamic_quantization_of_a_float16_model(tmp_path, nodes, shape):
    weights = {"w": normal(0, 8, 8), "w2": normal(1, 8, 8), "k": normal(2, 8, 2, 3), "b": normal(3, 8)}
    model = save(tmp_path, nodes, list(shape), {name: array.astype("e") for name, array in weights.items()}, dtype=F16)
    feeds = [{"x": feed["x"].astype("e")} for feed in draw_feeds(*shape)]
    result = build(recipes.Dynamic(), tmp_path, (), model)
    assert measure_worst_ratio(model, result, feeds) > 25
    assert set(dtypes(result)) <= {"i8", "u8"}


@pytest.mark.parametrize(
    "fused",
    [
        node("Attention", "x qkv qkv_bias", "f", domain="com.microsoft", num_heads=2),
        node("SkipLayerNormalization", "x x b", "f", domain="com.microsoft"),
        node("BiasGelu", "x b", "f", domain="com.microsoft"),
    ],
    ids=lambda fused: fused.op_type,
)
def test_dynamic_quantization_after_a_fused_operator(tmp_path, fused):
    weights = {"qkv": normal(0, 8, 24) / 4, "qkv_bias": normal(1, 24), "b": normal(2, 8), "w": normal(3, 8, 8)}
    model = save(tmp_path, [fused, node("MatMul", "f w", "y")], [1, 5, 8], weights)
    result = build(recipes.Dynamic(), tmp_path, (), model)
    assert measure_worst_ratio(model, result, draw_feeds(1, 5, 8)) > 25
    assert set(dtypes(result)) == {"i8"}


def choose(output, tag, op="MatMul", source="x", is_nested=False):
    """An If whose branches have two layers each. They call their result what the If calls its own."""
    branches = {}
    for name, activation in (("then_branch", "Relu"), ("else_branch", "Tanh")):
        prefix = f"{tag}{name}"
        nodes = [
            node(op, f"{source} w", f"{prefix}_a", f"{prefix}_first"),
            node(activation, f"{prefix}_a", f"{prefix}_h"),
        ]
        if is_nested:
            nodes.append(choose(output, prefix, op, f"{prefix}_h"))
        else:
            nodes.append(node(op, f"{prefix}_h w2", output, f"{prefix}_second"))
        branches[name] = models.graph(nodes, {}, {output: None})
    return node("If", "on", output, f"{tag}choice", **branches)


def save_choice(folder, nodes):
    weights = {"w": normal(0, 32, 32) / 6, "w2": normal(1, 32, 32) / 6, "w0": normal(2, 32, 32) / 6}
    inputs = {"x": ["n", 32], "on": (TensorProto.BOOL, [])}
    return models.save(folder / "m.onnx", nodes, inputs, {"y": ["n", 32]}, weights, 17)


CHOICE_FEEDS = [{**feed, "on": np.array(number % 2 == 0)} for number, feed in enumerate(draw_feeds(4, 32))]


@pytest.mark.parametrize(
    ("recipe", "dtype"),
    [
        (recipes.Dynamic(), "i8"),
        (recipes.Fp16(), "f16"),
        (recipes.WeightOnly(bits=8, block_size=32), "u8"),
        (recipes.Static(), "i8"),
        (recipes.Static(per_channel=True, quant_format="qoperator"), "i8"),
    ],
    ids=str,
)
@pytest.mark.parametrize("op", ["MatMul", "Gemm"])
def test_layers_in_the_branches_of_an_if(tmp_path, op, recipe, dtype):
    model = save_choice(tmp_path, [choose("y", "", op)])
    result = build(recipe, tmp_path, CHOICE_FEEDS, model)
    assert measure_worst_ratio(model, result, CHOICE_FEEDS) > 25
    assert dtypes(result) == [dtype] * 4
    assert result.stat().st_size < model.stat().st_size


@pytest.mark.parametrize("recipe", [recipes.Dynamic(), recipes.Fp16(), recipes.Static()], ids=repr)
def test_an_if_inside_an_if(tmp_path, recipe):
    model = save_choice(tmp_path, [choose("y", "", is_nested=True)])
    assert build_and_measure(recipe, model, CHOICE_FEEDS) > 25


@pytest.mark.parametrize(("enable_subgraph", "inner_dtype"), [(False, "f32"), (True, "i8")])
def test_beside_an_outer_layer_the_branches_are_entered_on_request(tmp_path, enable_subgraph, inner_dtype):
    model = save_choice(tmp_path, [node("MatMul", "x w0", "outer"), choose("y", "", source="outer")])
    result = build(recipes.Static(enable_subgraph=enable_subgraph), tmp_path, CHOICE_FEEDS, model)
    assert measure_worst_ratio(model, result, CHOICE_FEEDS) > 25
    assert dtypes(result) == ["i8", *[inner_dtype] * 4]


def test_a_branch_that_no_sample_takes_stays_in_float(tmp_path, caplog):
    model = save_choice(tmp_path, [choose("y", "")])
    with caplog.at_level(logging.INFO, "harness"):
        result = build(recipes.Static(), tmp_path, CHOICE_FEEDS[::2], model)
    assert "Left the else_branch of 'choice' in float, since no calibration sample takes it" in caplog.text
    assert measure_worst_ratio(model, result, CHOICE_FEEDS) > 25


@pytest.mark.parametrize("recipe", STATIC, ids=repr)
@pytest.mark.parametrize("between", [["Transpose", "Transpose"], ["Identity", "Flatten"], ["Relu", "Sigmoid"]], ids=str)
def test_a_quantized_tensor_that_a_branch_reads(tmp_path, between, recipe):
    nodes = [node("MatMul", "x w0", "a"), node(between[0], "a", "b"), node(between[1], "b", "outer")]
    model = save_choice(tmp_path, [*nodes, choose("y", "", source="outer")])
    assert build_and_measure(recipe, model, CHOICE_FEEDS) > 25


@pytest.mark.parametrize("activation_type", ["quint8", "qint8"])
def test_a_bias_that_an_add_reads_too(tmp_path, activation_type):
    nodes = [node("Add", "x b", "a"), node("Conv", "a k b", "y")]
    model = save(tmp_path, nodes, [1, 8, 8], {"b": normal(0, 8), "k": normal(1, 8, 8, 1)})
    recipe = recipes.Static(activation_type=activation_type, per_channel=True)
    assert build_and_measure(recipe, model, draw_feeds(1, 8, 8)) > 25


@pytest.mark.parametrize("recipe", STATIC, ids=repr)
@pytest.mark.parametrize("source", ["Transpose", "Neg"])
def test_a_gemm_with_alpha_whose_weight_is_computed(tmp_path, source, recipe):
    nodes = [node(source, "w", "v"), node("Gemm", "x v b", "y", alpha=0.5)]
    model = save(tmp_path, nodes, ["n", 8], {"w": normal(0, 8, 8), "b": normal(1, 8) * 3})
    assert build_and_measure(recipe, model, draw_feeds(4, 8)) > 25


@pytest.mark.parametrize(
    ("recipe", "source", "size"),
    [
        (recipes.Static(activation_type="quint16"), "Neg", 0.01),
        (recipes.Static(activation_type="qint16"), "Neg", 0.01),
        (recipes.Static(), "Neg", 1e-7),
        (recipes.Static(quant_format="qoperator"), "Identity", 1e-7),
    ],
    ids=repr,
)
@pytest.mark.parametrize("op", ["Gemm", "Conv"])
def test_a_bias_that_is_too_large_for_int32(tmp_path, op, recipe, source, size):
    tail = [1] * (op == "Conv")
    nodes = [node(op, "x k", "h"), node(source, "w", "v"), node(op, "h v b", "y")]
    weights = {"k": normal(2, 8, 8, *tail), "w": normal(0, 8, 8, *tail) * size, "b": normal(1, 8) * 30}
    assert build_and_measure(recipe, save(tmp_path, nodes, ["n", 8, *tail], weights), draw_feeds(4, 8, *tail)) > 25


@pytest.mark.parametrize("recipe", [recipes.Dynamic(), recipes.Dynamic(per_channel=True)], ids=repr)
@pytest.mark.parametrize(
    "nodes",
    [
        [node("Gemm", "x w b", "y", alpha=0.5, beta=2.0)],
        [node("Transpose", "x", "t"), node("Gemm", "t w", "y", transA=1)],
        [node("Transpose", "w", "v"), node("MatMul", "x v", "y")],
    ],
    ids=["factors", "transA", "transposed weight"],
)
def test_layers_that_the_dynamic_quantizer_passes_over(tmp_path, nodes, recipe):
    model = save(tmp_path, nodes, ["n", 8], {"w": normal(0, 8, 8), "b": normal(1, 8)})
    assert 25 < build_and_measure(recipe, model, draw_feeds(4, 8)) < 60


@pytest.mark.parametrize("weight_type", ["qint8", "quint8"])
@pytest.mark.parametrize("after", ["Erf", "Relu"])
def test_a_weight_that_is_the_first_input_of_a_matmul(tmp_path, after, weight_type):
    model = save(tmp_path, [node("MatMul", "w x", "h"), node(after, "h", "y")], [1, 8, 5], {"w": normal(0, 4, 8) / 3})
    excluded_outputs = ["MatMul"] * (after == "Erf")
    recipe = recipes.Static(
        per_channel=True, weight_type=weight_type, op_types_to_exclude_output_quantization=excluded_outputs
    )
    assert build_and_measure(recipe, model, draw_feeds(1, 8, 5)) > 25


@pytest.mark.parametrize("recipe", STATIC, ids=repr)
@pytest.mark.parametrize(
    "last", [node("Concat", "h x", "y", axis=1), node("Softmax", "h", "y")], ids=["concat", "softmax"]
)
def test_static_quantization_of_a_float16_model(tmp_path, last, recipe):
    weights = {"w": normal(0, 8, 8).astype("f2") / 3}
    model = save(tmp_path, [node("MatMul", "x w", "h"), last], ["n", 8], weights, opset=21, dtype=F16)
    feeds = [{"x": feed["x"].astype("f2")} for feed in draw_feeds(4, 8)]
    result = build(recipe, tmp_path, feeds, model)
    assert models.run(result, feeds[0])[0].dtype == np.float16
    assert measure_worst_ratio(model, result, feeds) > 25


@pytest.mark.parametrize("shape", [(8,), ()])
def test_a_constant_that_two_adds_share_runs_with_the_portable_kernels(tmp_path, shape):
    nodes = [node("MatMul", "x w", "a"), node("Add", "a b", "c"), node("Tanh", "c", "d"), node("Add", "d b", "y")]
    model = save(tmp_path, nodes, ["n", 8], {"w": normal(0, 8, 8) / 3, "b": normal(1, *shape)})
    assert build_and_measure(recipes.Static(activation_type="qint8"), model, draw_feeds(4, 8)) > 25


@pytest.mark.parametrize("recipe", [recipes.Dynamic(), recipes.Static(quant_format="qoperator")], ids=repr)
def test_the_branches_are_entered_if_the_recipe_takes_no_layer_outside(tmp_path, recipe):
    nodes = [node("Einsum", "x w0", "outer", equation="bi,io->bo"), choose("y", "", source="outer")]
    assert 25 < build_and_measure(recipe, save_choice(tmp_path, nodes), CHOICE_FEEDS) < 60


@pytest.mark.parametrize("quant_format", ["qdq", "qoperator"])
def test_a_softmax_in_float64_is_left_as_it_is(tmp_path, quant_format):
    nodes = [
        node("MatMul", "x w", "h"),
        node("Cast", "h", "wide", to=TensorProto.DOUBLE),
        node("Softmax", "wide", "p"),
        node("Cast", "p", "y", to=TensorProto.FLOAT),
    ]
    model = models.save(tmp_path / "m.onnx", nodes, {"x": [4, 8]}, {"y": [4, 8]}, {"w": normal(0, 8, 8) / 3})
    assert build_and_measure(recipes.Static(quant_format=quant_format), model, draw_feeds(4, 8)) > 25


@pytest.mark.parametrize(
    ("shape", "keeps_weight_scales", "is_quantized"),
    [
        ((8,), False, True),
        ((1, 8), False, False),
        ((4, 8), False, False),
        ((8, 8), False, False),
        ((4, 8), True, False),
        ((8, 8), True, True),
    ],
)
def test_a_normalization_over_several_axes_stays_in_float_only_where_the_quantizer_fails(
    tmp_path, shape, keeps_weight_scales, is_quantized
):
    rows = shape[0] if len(shape) > 1 else 4
    nodes = [node("LayerNormalization", "x gain b", "h", axis=-len(shape)), node("MatMul", "h w", "y")]
    weights = {"gain": 1 + normal(1, *shape) / 9, "b": normal(2, *shape) / 9, "w": normal(0, 8, 8) / 3}
    model = save(tmp_path, nodes, ["n", rows, 8], weights, opset=17)
    recipe = recipes.Static(per_channel=True, qdq_disable_weight_adjust_for_int32_bias=keeps_weight_scales)
    feeds = draw_feeds(4, rows, 8)
    result = build(recipe, tmp_path, feeds, model)
    assert 25 < measure_worst_ratio(model, result, feeds) < 60
    assert ("gain_quantized" in {tensor.name for tensor in onnx.load(result).graph.initializer}) == is_quantized
