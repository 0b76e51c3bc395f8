"""Large stored tensors that are not understood: they are listed, and held against the baseline."""

from dataclasses import replace

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from harness import checks, recipes, weight_table
from harness.baselines.table_comparison import compare_tables
from tests.support import models
from tests.support.models import node
from tests.support.recipes import build, normal
from tests.support.subjects import measure

BYTES = (np.arange(4096) % 251).astype(np.uint8)


def save(path, nodes, weights=None, outputs=("y",)):
    graph = models.graph(nodes, {"x": ["n", 64]}, dict.fromkeys(outputs), weights or {})
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("vendor", 1)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=10), path)
    return path


def custom_input(path, values):
    return save(path, [node("PackedLinear", "x blob", "y", name="fc", domain="vendor")], {"blob": values})


def custom_attribute(path, value):
    return save(path, [node("PackedLinear", "x", "y", name="fc", domain="vendor", blob=value)])


def flat_matrix(path, values):
    nodes = [node("Reshape", "blob sizes", "table"), node("Add", "x table", "y", name="fc")]
    return save(path, nodes, {"blob": values.astype("f"), "sizes": np.array([64, 1, 64])})


def custom_unpacking(path, values):
    nodes = [node("Unpack", "blob", "w", domain="vendor"), node("MatMul", "x w", "y", name="fc")]
    return save(path, nodes, {"blob": values})


def branch_output(path, values):
    branch = models.graph([node("Identity", "blob", "z")], {}, {"z": None})
    nodes = [node("Cast", "x", "on", to=9), node("If", "on", "y", name="fc", then_branch=branch, else_branch=branch)]
    return save(path, nodes, {"blob": values.astype("f")})


KINDS = {
    "packed bytes": custom_input,
    "flat floats": lambda path, values: custom_input(path, values.astype("f2")),
    "codes packed in int32": lambda path, values: custom_input(path, values.astype("i4").reshape(64, 64)),
    "a mask": lambda path, values: custom_input(path, values.reshape(64, 64) > 100),
    "texts": lambda path, values: custom_input(path, values.astype(str).astype(object)),
    "a tensor in an attribute": lambda path, values: custom_attribute(path, numpy_helper.from_array(values)),
    "bytes in an attribute": lambda path, values: custom_attribute(path, values.tobytes()),
    "a list in an attribute": lambda path, values: custom_attribute(path, values.tolist()),
    "a list of tensors in an attribute": lambda path, values: custom_attribute(path, [numpy_helper.from_array(values)]),
    "an unknown operator with a known name": lambda path, values: save(
        path, [node("RmsNormLinear", "x blob", "y", name="fc", domain="vendor")], {"blob": values}
    ),
    "a vector that is too long for a bias": lambda path, values: save(
        path, [node("Mul", "x blob", "y", name="fc")], {"blob": values.astype("f")}
    ),
    "a weight that an unknown operator unpacks": custom_unpacking,
    "a matrix that is stored flat": flat_matrix,
    "the result of a branch": branch_output,
}


def list_shifts(observed, stored):
    return [(shift.row, shift.figure) for shift in compare_tables(observed, stored)]


@pytest.mark.parametrize("kind", KINDS)
def test_it_is_listed_and_one_changed_element_fails(tmp_path, kind):
    path = KINDS[kind](tmp_path / "a.onnx", BYTES)
    (record,) = weight_table(path).attrs["undecoded"]
    assert (record["layer"], record["tensor"], record["numel"]) == ("fc", "blob", 4096)
    changed = BYTES.copy()
    changed[-1] = 250
    stored = measure(checks.Weights(), path)
    assert list_shifts(measure(checks.Weights(), KINDS[kind](tmp_path / "b.onnx", BYTES)), stored) == []
    observed = measure(checks.Weights(), KINDS[kind](tmp_path / "c.onnx", changed))
    assert list_shifts(observed, stored) == [("fc:blob", "undecoded")]


def test_an_output_that_is_stored(tmp_path):
    nodes = [node("Relu", "x", "y"), node("Identity", "anchors", "z")]
    path = save(tmp_path / "m.onnx", nodes, {"anchors": normal(0, 512, 4)}, outputs=("y", "z"))
    assert [record["tensor"] for record in weight_table(path).attrs["undecoded"]] == ["anchors"]


def test_a_table_of_indices_in_an_ir(tmp_path):
    def measure_ir(name, indices):
        nodes = [node("Gather", "x indices", "y", axis=1)]
        path = models.save(tmp_path / f"{name}.onnx", nodes, {"x": ["n", 64]}, {"y": None}, {"indices": indices})
        return measure(checks.Weights(), models.to_ir(path, tmp_path / f"{name}.xml"))

    indices = np.arange(2048) % 64
    shifts = list_shifts(measure_ir("a", indices), measure_ir("b", indices[::-1]))
    assert [figure for _, figure in shifts] == ["undecoded"]


def test_the_digest_is_the_same_in_external_data_and_under_other_names(tmp_path):
    path = custom_input(tmp_path / "a.onnx", BYTES)
    model = onnx.load(path)
    model.graph.node[0].name = "renamed"
    onnx.save(model, tmp_path / "b.onnx", save_as_external_data=True)
    assert list_shifts(measure(checks.Weights(), tmp_path / "b.onnx"), measure(checks.Weights(), path)) == []


def test_one_that_appears_fails_unless_the_baseline_is_of_an_earlier_release(tmp_path):
    stored = measure(checks.Weights(), custom_input(tmp_path / "a.onnx", BYTES[:16]))
    observed = measure(checks.Weights(), custom_input(tmp_path / "b.onnx", BYTES))
    assert list_shifts(observed, stored) == [("fc:blob", "present")]
    earlier_tolerances = {name: value for name, value in stored.tolerances.items() if name != "undecoded"}
    assert list_shifts(observed, replace(stored, tolerances=earlier_tolerances)) == []


@pytest.mark.parametrize(
    "recipe",
    [None, recipes.Static(per_channel=True), recipes.Dynamic(per_channel=True), recipes.WeightOnly(block_size=16)],
    ids=repr,
)
def test_wide_biases_and_scales_are_understood(tmp_path, recipe):
    nodes = [node("MatMul", "x w", "h"), node("Add", "h b", "i"), node("LayerNormalization", "i g b", "y")]
    weights = {"w": normal(0, 64, 2048), "b": normal(1, 2048), "g": normal(2, 2048)}
    path = models.save(tmp_path / "m.onnx", nodes, {"x": ["n", 64]}, {"y": ["n", 2048]}, weights)
    if recipe:
        path = build(recipe, tmp_path, [{"x": normal(3, 4, 64)}], path)
    assert weight_table(path).attrs["undecoded"] == []
    assert weight_table(models.to_ir(path, tmp_path / "m.xml")).attrs["undecoded"] == []
