"""The order, names and types of a model's inputs and outputs, on which its callers rely."""

import pytest
from onnx import TensorProto

from tests.support import models
from tests.support.models import node
from tests.support.recipes import normal

HALF, FREE = TensorProto.FLOAT16, ["n", 4]


def save(path, inputs=None, outputs=("start", "end"), end=TensorProto.FLOAT):
    inputs = inputs or {"a": FREE, "b": FREE}
    first, second = sorted(inputs)
    nodes = [
        node("Cast", first, "wide", to=TensorProto.FLOAT),
        node("Add", f"wide {second}", "sum"),
        node("MatMul", "sum w", "product", "dense"),
        *(node("Cast", "product", name, to=end if name == "end" else TensorProto.FLOAT) for name in outputs),
    ]
    typed = {name: (end if name == "end" else TensorProto.FLOAT, FREE) for name in outputs}
    return models.save(path, nodes, inputs, typed, {"w": normal(0, 4, 4)})


@pytest.fixture
def recorded(project):
    project.write('Suite("net", "model.onnx", checks=[checks.Weights()])')
    save(project.model)
    project.record()
    return project


@pytest.mark.parametrize(
    ("change", "row"),
    [
        ({"outputs": ("end", "start")}, "output 0 tensor start end"),
        ({"outputs": ("begin", "end")}, "output 0 tensor start begin"),
        ({"outputs": ("start", "end", "more")}, "output 2 appeared absent present"),
        ({"outputs": ("start",)}, "output 1 vanished present absent"),
        ({"end": HALF}, "output 1 dtype f32 f16"),
        ({"inputs": {"b": FREE, "a": FREE}}, "input 0 tensor a b"),
        ({"inputs": {"a": FREE, "c": FREE}}, "input 1 tensor b c"),
        ({"inputs": {"a": (HALF, FREE), "b": FREE}}, "input 0 dtype f32 f16"),
        ({"inputs": {"a": [1, 4], "b": FREE}}, "input 0 shape [?, 4] [1, 4]"),
    ],
    ids=str,
)
def test_what_would_break_a_caller_is_a_change(recorded, change, row):
    save(recorded.model, **change)
    message = " ".join(recorded.gate().only_failure().split())
    assert message.startswith("net / original: the inputs or outputs changed")
    assert row in message
    assert recorded.refresh().status == 1
    assert (recorded.refresh(accept="new export").status, recorded.gate().status) == (0, 0)


def test_another_name_of_a_free_dimension_is_no_change(recorded):
    before = recorded.files()
    save(recorded.model, inputs={"a": ["batch", 4], "b": FREE})
    assert (recorded.gate().status, recorded.refresh().status, recorded.files()) == (0, 0, before)


@pytest.mark.parametrize("shape", [["n", "width"], None])
def test_an_input_that_takes_more_passes_and_is_then_held_to_it(recorded, command, shape):
    recorded.commit()
    save(recorded.model, inputs={"a": shape, "b": FREE})
    assert (recorded.gate().status, recorded.refresh().status) == (0, 0)
    status, printed, _ = command("diff", "--base", "main")
    assert (status, printed.split()[0]) == (0, "improved")
    save(recorded.model)
    assert "the inputs or outputs changed" in recorded.gate().only_failure()


def test_an_ir_has_the_interface_of_the_model_that_it_was_converted_from(recorded):
    before = recorded.baseline("net/original/weights")["interface"]
    assert before[0] == {"name": "input 0", "tensor": "a", "dtype": "f32", "shape": [-1, 4]}
    models.to_ir(recorded.model, recorded.path / "model.xml")
    recorded.write('Suite("ir", "model.xml", checks=[checks.Weights()])')
    recorded.record()
    assert recorded.baseline("ir/original/weights")["interface"] == before


def test_a_baseline_that_never_held_it_passes_and_gains_it_but_one_that_lost_it_fails(recorded):
    whole = recorded.files()
    recorded.edit_baseline("net/original/weights", lambda document: document.pop("interface"))
    assert "appeared" in recorded.gate().only_failure()
    recorded.edit_baseline("net/original/weights", lambda document: document["tolerances"].pop("tensor"))
    assert (recorded.gate().status, recorded.refresh().status, recorded.files()) == (0, 0, whole)
