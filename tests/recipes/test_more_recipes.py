"""Fp16, WeightOnly, NNCF, Prune, chains and grids."""

import sys
from functools import partial

import numpy as np
import pytest
from onnx import numpy_helper

from harness import HarnessError, recipes, runtimes
from tests.support import models
from tests.support.models import node
from tests.support.recipes import IMAGES, attention, build, decibels, dtypes, layers, normal, ratio, stored

WANTED = models.run(models.DIGITS, {"image": IMAGES})[0]
ROWS = normal(5, 16, 128)


def on_openvino(path, feed=None):
    return runtimes.OpenVINO().load(path)(feed or {"image": IMAGES})[0]


@pytest.fixture
def digits_ir(tmp_path):
    return models.to_ir(models.DIGITS, tmp_path / "digits.xml")


@pytest.fixture
def two_layers(tmp_path):
    nodes = [node("MatMul", "x a", "h", "first"), node("MatMul", "h b", "y", "last")]
    weights = {"a": normal(0, 128, 128), "b": normal(1, 128, 128)}
    return models.save(tmp_path / "two.onnx", nodes, {"x": ["n", 128]}, {"y": ["n", 128]}, weights)


def test_fp16_of_both_formats(tmp_path, digits_ir):
    path = build(recipes.Fp16(nodes_to_exclude=["conv2"]), tmp_path, ())
    assert dtypes(path) == ["f16", "f32", "f16"]
    np.testing.assert_array_equal(stored(path)["fc.weight"], stored(models.DIGITS)["fc.weight"].astype("e"))
    assert ratio(path) > 55
    path = build(recipes.Fp16(), tmp_path, (), digits_ir)
    assert (dtypes(path), decibels(WANTED, on_openvino(path)) > 55) == (["f16"] * 3, True)
    with pytest.raises(HarnessError, match="converted nothing"):
        build(recipes.Fp16(), tmp_path, (), path)


def test_fp16_keeps_a_mask_and_refuses_a_weight_that_overflows(tmp_path):
    model = attention(tmp_path / "attention.onnx", "multiplied")
    feed = {"x": normal(0, 1, 4, 8), "mask": np.array([[[1, 1, 0, 0]]], "f")}
    assert ratio(build(recipes.Fp16(), tmp_path, (), model), feed, model) > 50
    with pytest.raises(HarnessError, match=r"'dense' reaches 100000(.|\n)*nodes_to_exclude=\['dense'\]"):
        build(recipes.Fp16(), tmp_path, (), models.linear(tmp_path / "large.onnx", np.eye(4) * -1e5))


@pytest.mark.parametrize(("bits", "least"), [(4, 16), (8, 40)])
@pytest.mark.parametrize("symmetric", [False, True])
def test_weight_only(tmp_path, two_layers, bits, least, symmetric):
    recipe = recipes.WeightOnly(bits=bits, block_size=32, symmetric=symmetric, nodes_to_exclude=["last"])
    path = build(recipe, tmp_path, (), two_layers)
    assert [(row["name"], row["dtype"]) for row in layers(path)] == [("first", f"u{bits}"), ("last", "f32")]
    assert least < ratio(path, {"x": ROWS}, two_layers) < least + 10


@pytest.mark.parametrize("attributes", [{}, {"transB": 1, "alpha": 0.5, "beta": 2.0}, {"transA": 1}], ids=str)
def test_weight_only_takes_a_gemm_and_a_weight_that_the_graph_computes(tmp_path, attributes):
    nodes = [
        node("Constant", "", "flat", value=numpy_helper.from_array(normal(0, 32 * 32))),
        node("Reshape", "flat shape", "w"),
        node("Gemm", "x w b", "y", "dense", **attributes),
    ]
    model = models.save(
        tmp_path / "m.onnx", nodes, {"x": [32, 32]}, {"y": [32, 32]}, {"shape": [32, 32], "b": normal(1, 32)}
    )
    path = build(recipes.WeightOnly(bits=8, block_size=32), tmp_path, (), model)
    assert (dtypes(path), ratio(path, {"x": normal(2, 32, 32)}, model) > 40) == (["u8"], True)
    assert path.stat().st_size < model.stat().st_size / 2


def test_nncf_quantizes_either_format(tmp_path, digits_ir):
    for model in (models.DIGITS, digits_ir):
        path = build(recipes.Nncf(nodes_to_exclude=["conv2"]), tmp_path, model=model)
        assert dtypes(path) == ["i8", "f32", "i8"]
        assert 30 < decibels(WANTED, on_openvino(path)) < 60


@pytest.mark.parametrize(
    ("options", "types", "least"),
    [
        ({}, ["u8", "u8"], 38),
        ({"bits": 4, "symmetric": True}, ["i4", "u8"], 15),
        ({"bits": 4, "all_layers": True}, ["u4"] * 2, 14),
    ],
)
def test_nncf_weights(tmp_path, two_layers, options, types, least):
    path = build(recipes.NncfWeights(**options), tmp_path, (), two_layers)
    assert dtypes(path) == types
    assert decibels(ROWS @ normal(0, 128, 128) @ normal(1, 128, 128), on_openvino(path, {"x": ROWS})) > least


@pytest.mark.parametrize(
    ("recipe", "message"),
    [
        (recipes.NncfWeights(bits=4), "gave no layer 4 bits"),
        (recipes.Nncf(nodes_to_exclude=["conv_1"]), "Did you mean 'conv1'"),
        (recipes.WeightOnly(nodes_to_exclude=["fc"]), "quantized nothing"),
        (recipes.Prune(sparsity=0.5, nodes_to_prune=["relu1"]), "pruned nothing"),
        (recipes.Chain(recipes.Static(), recipes.Prune(sparsity=0.5)), "Prune first"),
    ],
    ids=repr,
)
def test_a_recipe_that_would_not_do_as_asked_is_refused(tmp_path, recipe, message):
    with pytest.raises(HarnessError, match=message):
        build(recipe, tmp_path)


def test_a_missing_extra_gives_the_command(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "nncf", None)
    with pytest.raises(HarnessError, match=r'pip install "pytest-model-harness\[nncf\]"'):
        build(recipes.Nncf(), tmp_path)


def test_pruning_by_magnitude(tmp_path):
    after = stored(build(recipes.Prune(sparsity=0.25, nodes_to_exclude=["fc"]), tmp_path, ()))
    for name, weight in stored(models.DIGITS).items():
        wanted = models.pruned(0.25)(weight) if name in ("conv1.weight", "conv2.weight") else weight
        np.testing.assert_array_equal(after[name], wanted)


def test_two_of_four_along_the_input_channels(tmp_path):
    before, after = stored(models.DIGITS), stored(build(recipes.Prune(pattern="2:4"), tmp_path, ()))
    fours = before["conv2.weight"].transpose(0, 2, 3, 1).reshape(-1, 4)
    wanted = np.where(abs(fours) > np.median(abs(fours), 1, keepdims=True), fours, 0)
    np.testing.assert_array_equal(after["conv2.weight"].transpose(0, 2, 3, 1).reshape(-1, 4), wanted)
    # It has one input channel.
    np.testing.assert_array_equal(after["conv1.weight"], before["conv1.weight"])


@pytest.mark.parametrize("half", [False, True])
def test_pruning_an_ir_gives_what_pruning_its_onnx_model_gives(tmp_path, half):
    recipe = recipes.Prune(pattern="2:4")
    path = build(recipe, tmp_path, (), models.to_ir(models.DIGITS, tmp_path / "m.xml", half))
    assert [row.get("pattern") for row in layers(path)] == [None, "2:4", "2:4"]
    assert decibels(models.run(build(recipe, tmp_path, ()), {"image": IMAGES})[0], on_openvino(path)) > 35


def test_a_chain_and_a_grid_in_a_suite(project):
    before = """
        class Copy:
            def build(self, model, calibration):
                return model
    """
    chain = 'recipes.Chain(Copy(), recipes.Prune(pattern="2:4"), recipes.Static())'
    grid = 'recipes.grid("w", recipes.WeightOnly(block_size=16), bits=[4, 8])'
    project.suite(
        before, recipes=f'{{"sparse": {chain}, **{grid}}}', checks="[checks.Weights()]", calibration="DATA.split(9)[0]"
    )
    assert project.record().passed == {f"weights[{name}]" for name in ("original", "sparse", "w-bits_4", "w-bits_8")}
    row = project.baseline("net/sparse/weights")["layers"][1]
    assert (row["dtype"], row["pattern"]) == ("i8", "2:4")
    assert project.baseline("net/w-bits_8/weights")["provenance"]["recipe"] == "WeightOnly(bits=8, block_size=16)"


def test_a_chain_declares_what_its_steps_do():
    chain = recipes.Chain(recipes.Prune(sparsity=0.5), recipes.Dynamic(), recipes.NncfWeights())
    assert (chain.accepts, chain.produces, chain.calibrates, chain.batch_dependent) == ("onnx", "ir", False, True)
    assert chain.key == "Chain(Prune(sparsity=0.5), Dynamic(), NncfWeights())"
    assert recipes.Chain(recipes.Fp16(), recipes.Static()).calibrates


def test_the_names_of_a_grid():
    make = partial(recipes.Static, reduce_range=True)
    cases = recipes.grid("a", make, per_channel=[False, True], nodes_to_exclude={"": [], "nofc": ["fc"]})
    assert list(cases) == ["a-no_per_channel", "a-no_per_channel-nofc", "a-per_channel", "a-per_channel-nofc"]
    assert repr(cases["a-per_channel-nofc"]) == "Static(per_channel=True, reduce_range=True, nodes_to_exclude=['fc'])"
