"""A model's inputs, outputs, versions and metadata, on which its callers rely."""

import onnx
import pytest
from onnx import TensorProto, helper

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


@pytest.mark.slow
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
    assert recorded.baseline("ir/original/weights")["interface"][:4] == before[:4]


def test_a_baseline_that_never_held_it_passes_and_gains_it_but_one_that_lost_it_fails(recorded):
    whole = recorded.files()
    recorded.edit_baseline("net/original/weights", lambda document: document.pop("interface"))
    assert "appeared" in recorded.gate().only_failure()
    recorded.edit_baseline("net/original/weights", lambda document: document["tolerances"].pop("tensor"))
    assert (recorded.gate().status, recorded.refresh().status, recorded.files()) == (0, 0, whole)


KEY = "net/original/weights"
CLASSES = ", ".join(f"class {number}" for number in range(80))


def edit_model(path, metadata=None, opset=None, ir_version=None):
    model = onnx.load(path)
    helper.set_model_props(model, metadata or {})
    model.opset_import[0].version = opset or model.opset_import[0].version
    model.ir_version = ir_version or model.ir_version
    onnx.save(model, path)


def read_failure(project):
    return " ".join(project.gate().only_failure().split())


def test_metadata_are_held_by_key_apart_from_those_that_change_with_every_export(project):
    project.write('Suite("net", "model.onnx", checks=[checks.Weights()])')
    held = {"names": CLASSES, "stride": "32", "task": "detect"}
    edit_model(project.model, {**held, "date": "2026-03-01", "version": "8.3.1"})
    project.record()
    edit_model(project.model, {"version": "8.4.0", "date": "2026-04-01", **dict(reversed(held.items()))})
    assert project.gate().status == 0

    swapped = CLASSES.replace("class 78, class 79", "class 79, class 78")
    edit_model(project.model, {"names": swapped, "stride": "16", "channels": "BGR"})
    message = read_failure(project)
    assert message.startswith("net / original: the metadata changed")
    for row in ("names text class 0, class 1", "stride text 32 16", "task vanished", "channels appeared"):
        assert f"metadata {row}" in message
    assert "ignore_metadata" in message
    assert (project.refresh().status, project.refresh(accept="new classes").status, project.gate().status) == (1, 0, 0)


def test_the_rt_info_of_an_ir_is_held(project):
    import openvino as ov

    def convert(labels, converter_version):
        model = ov.Core().read_model(project.model)
        model.set_rt_info(labels, ["model_info", "labels"])
        model.set_rt_info(converter_version, ["optimum", "transformers_version"])
        ov.save_model(model, project.path / "model.xml")

    project.write('Suite("net", "model.xml", checks=[checks.Weights()])')
    convert("cat dog", "4.1")
    project.record()
    assert ov.get_version() not in str(project.baseline(KEY)["interface"])
    convert("dog cat", "4.2")
    message = read_failure(project)
    assert "metadata model_info/labels text cat dog dog cat" in message
    assert "transformers_version" not in message


def test_higher_versions_fail_and_lower_ones_pass_and_are_then_held(recorded, command):
    recorded.commit()
    edit_model(recorded.model, opset=22, ir_version=11)
    message = read_failure(recorded)
    assert message.startswith("net / original: the opsets or IR version changed")
    assert "ONNX opset version 21 22" in message
    assert "ONNX IR version 10 11" in message

    edit_model(recorded.model, opset=17, ir_version=8)
    assert (recorded.gate().status, recorded.refresh().status, command("diff", "--base", "main")[0]) == (0, 0, 0)
    save(recorded.model)
    assert "ONNX opset version 17 21" in read_failure(recorded)


def test_a_new_domain_fails(project):
    def save_with(domain):
        models.save(project.model, [node("Gelu", "x", "y", domain=domain)], {"x": FREE}, {"y": FREE})

    project.write('Suite("net", "model.onnx", checks=[checks.Weights()])')
    save_with("")
    project.record()
    save_with("com.microsoft")
    assert "domain com.microsoft appeared" in read_failure(project)


def test_an_output_that_has_its_channels_last_fails(project):
    def save_with(order):
        nodes = [node("Transpose", "x", "y", perm=order)]
        models.save(project.model, nodes, {"x": ["n", 3, "height", "width"]}, {"y": None})

    project.write('Suite("net", "model.onnx", checks=[checks.Weights()])')
    save_with([0, 1, 2, 3])
    project.record()
    save_with([0, 2, 3, 1])
    assert "output 0 output_shape [?, 3, ?, ?] [?, ?, ?, 3]" in read_failure(project)


def drop_later_facts(document):
    """Make a baseline as the first release wrote it."""
    document["interface"] = [row for row in document["interface"] if "tensor" in row]
    for column in ("output_shape", "version", "text"):
        del document["tolerances"][column]
        for row in document["interface"]:
            row.pop(column, None)


def test_the_first_releases_baseline_gains_the_later_facts_freely_and_cannot_lose_them(project, command):
    project.write('Suite("net", "model.onnx", checks=[checks.Weights()])')
    edit_model(project.model, {"names": "cat dog"})
    project.record()
    whole = project.files()
    project.edit_baseline(KEY, drop_later_facts)
    project.commit()
    assert (project.gate().status, project.refresh().status, project.files()) == (0, 0, whole)
    assert command("diff", "--base", "main")[0] == 0

    project.commit()
    hand_edits = [
        drop_later_facts,
        lambda document: document["interface"][1].pop("output_shape"),
        lambda document: document["interface"][1].update(output_shape=[-1, -1]),
        lambda document: document["interface"][3].update(version=30),
        lambda document: document["interface"].pop(3),
        lambda document: document["interface"].pop(),
        lambda document: document["tolerances"].pop("text"),
    ]
    for number, hand_edit in enumerate(hand_edits):
        project.edit_baseline(KEY, hand_edit)
        assert command("diff", "--base", "main")[0] == 1, number
        project.git("checkout", "baselines")
