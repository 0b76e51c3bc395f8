import json
import re
import shlex

import numpy as np
import onnx
import pytest
from onnx import helper
from PIL import Image

from harness import recipes
from tests.support import models
from tests.support.recipes import attention, build, normal

# Nearly each plays a whole workflow, from init to a gate.
pytestmark = pytest.mark.slow


def works(project, file):
    assert len((project.path / file).read_text().splitlines()) <= 15
    project.record()
    return project.gate().passed


def test_the_example(project, command):
    assert command("init", "--example")[0] == 0
    assert len(works(project, "test_example.py")) == 8
    assert project.baseline("example/int8/accuracy")["metrics"]["top1"] > 0.9
    status, _, error = command("init", "--example")
    assert (status, "exists already" in error) == (2, True)


def test_arrays_with_labels_and_an_awkward_name(project, command):
    model = project.model.rename(project.path / 'Réseau "v2".onnx')
    assert command("init", model.name, "--data", "test.npz", "-o", "gates/test_net.py")[0] == 0
    assert {"accuracy[int8]", "fidelity[int8]"} <= works(project, "gates/test_net.py")


def test_a_folder_of_images(project, command):
    for number, (image, label) in enumerate(zip(*(part[:30] for part in models.digits()), strict=True)):
        (folder := project.path / "val" / str(label)).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image[0].astype(np.uint8)).save(folder / f"{number}.png")
    out = command("init", "model.onnx", "--data", "val")[1]
    assert ("scaling is a guess" in out, "calibrated with the guessed scaling" in out) == (True, False)
    assert "accuracy[int8]" in works(project, "test_model.py")

    (project.path / "unlabelled").mkdir()
    for path in project.path.glob("val/*/*.png"):
        path.rename(project.path / "unlabelled" / path.name)
    out = command("init", "model.onnx", "--data", "unlabelled", "-o", "test_unlabelled.py", "--json")[1]
    assert "calibrated with the guessed scaling" in json.loads(out)["warnings"][0]


def test_no_data_and_free_dimensions(project, command):
    attention(project.model, "fed")
    assert command("init", "model.onnx")[0] == 0
    assert works(project, "test_model.py") == {"fidelity[original]", "weights[original]", "memory[original]"}
    assert 'shapes={"x": (1, 128, 8), "mask": (1, 1, 128)}' in (project.path / "test_model.py").read_text()


@pytest.mark.parametrize("kind", ["onnx", "ir"])
def test_with_no_data_a_wrong_bias_fails(project, command, kind):
    def export():
        return models.to_ir(project.model, "net.xml") if kind == "ir" else project.model

    out = command("init", export(), "-o", "test_net.py")[1]
    assert all(heading in out for heading in ("Gated:", "Guessed:", "Not gated yet:"))
    works(project, "test_net.py")
    models.edit_weight(project.model, "conv1.bias", lambda bias: bias + 0.05)
    export()
    failed = project.gate().failed
    assert failed.keys() == {"fidelity[original]", "weights[original]"}
    assert re.search(r"conv1\S* +bias", failed["weights[original]"])
    assert "bias is the root mean square" in failed["weights[original]"]


def test_a_size_is_found_that_the_model_takes(project, command):
    nodes = [models.node("Add", "x places", "y")]
    models.save(project.model, nodes, {"x": ["n", 3, "h", "w"]}, {"y": None}, {"places": np.ones((320, 1), "f")})
    assert '"x": (1, 3, 320, 320)' in command("init", "model.onnx")[1]


def test_a_model_that_takes_no_synthetic_input_keeps_its_other_checks(project, command):
    models.save(
        project.model, [models.node("Add", "x b", "y")], {"x": ["n", "t"]}, {"y": None}, {"b": np.ones(77, "f")}
    )
    assert "may miss a wrong bias" in json.loads(command("init", "model.onnx", "--json")[1])["warnings"][0]
    assert "weights[original]" in works(project, "test_model.py")


def test_a_model_that_draws_random_numbers_gets_a_seed(project, command):
    nodes = [models.node("RandomNormalLike", "x", "noise"), models.node("Add", "x noise", "y")]
    models.save(project.model, nodes, {"x": ["n", 4]}, {"y": ["n", 4]})
    assert command("init", "model.onnx")[0] == 0
    assert project.command("refresh").returncode == 0
    assert "fidelity[original-onnxruntime]" in project.gate().passed


def test_the_shipped_model(project, command, tmp_path):
    project.shipped.write_bytes(build(recipes.Dynamic(), tmp_path).read_bytes())
    out = command("init", "model.onnx", "shipped.onnx")[1]
    assert 'recipes.Prebuilt("shipped.onnx", batch_dependent=True)' in out
    assert "Warning" not in out


def test_a_ruined_shipped_model_gets_a_warning_here_and_in_the_first_refresh(project, command):
    models.edit_weight(project.shipped, "fc.weight", models.pruned(0.9))
    assert (
        "The shipped model is damaged"
        in json.loads(command("init", "model.onnx", "shipped.onnx", "--json")[1])["warnings"][0]
    )
    output = project.record().output
    assert (output.count("far from its original"), "Review and commit" in output) == (1, False)
    assert "far from its original" not in project.record().output + project.gate().output


@pytest.mark.parametrize(
    ("swapped_count", "offset", "reminder"),
    [
        (30, 2, None),
        (50, 2, "its top class differs from the original's for 50% of the samples."),
        (30, 0, "'y' has 2.2 dB"),
    ],
)
def test_each_run_says_that_a_ruined_model_passes_only_by_its_baseline(project, swapped_count, offset, reminder):
    """A swap has a noise of 2. A sample has an energy of 1 with no offset, and of 13 with one."""
    models.linear(project.model, np.float32([[1, 0], [1, 0]]) + offset)
    models.linear(project.shipped, np.float32([[1, 0], [0, 1]]) + offset)
    np.savez("x.npz", x=np.eye(2, dtype="f")[(np.arange(100) < swapped_count).astype(int)])
    project.suite(
        evaluation='data.Npz("x.npz")', recipes='{"r": recipes.Prebuilt("shipped.onnx")}', checks="[checks.Fidelity()]"
    )
    assert "passes only because" not in project.record().output
    _, _, line = project.gate().output.partition("It passes only because its baseline is no better: ")
    assert line.startswith(reminder) if reminder else not line


def test_the_first_refresh_suggests_only_commands_that_work_on_its_test(project):
    models.edit_weight(project.shipped, "fc.weight", models.pruned(0.9))
    project.suite(recipes='{"shipped": recipes.Prebuilt("shipped.onnx")}', checks="[checks.Fidelity()]")
    output = project.record().output
    assert "harness tune" not in output
    (line,) = [line for line in output.splitlines() if "To find the layer: " in line]
    _, *arguments = shlex.split(line.partition("To find the layer: ")[2])
    assert project.command(*arguments).stdout.splitlines()[3].startswith("fc ")


def test_the_first_refresh_on_synthetic_inputs_asks_for_real_ones_and_not_for_a_repair(project, command):
    models.edit_weight(project.shipped, "fc.weight", lambda weight: -weight)
    command("init", "model.onnx", "shipped.onnx")
    output = " ".join(project.record().output.split())
    assert "on synthetic inputs, this model is far from its original: 'logits' has more noise than signal" in output
    assert "see what `harness compare` says with --data" in output
    assert "Mend it" not in output


def test_the_warning_of_a_first_refresh_says_how_many_answers_change(project):
    weight = normal(0, 8, 5)
    inputs = normal(1, 200, 8)
    noisy_weight = weight + normal(2, 8, 5) / 3
    models.linear(project.model, weight)
    models.linear(project.shipped, noisy_weight)
    np.save("x.npy", inputs)
    shipped = '{"shipped": recipes.Prebuilt("shipped.onnx")}'
    project.suite(evaluation='data.Npy("x.npy")', recipes=shipped, checks="[checks.Fidelity()]")
    share = np.mean((inputs @ weight).argmax(axis=1) != (inputs @ noisy_weight).argmax(axis=1))
    assert f"differs from the original's for {share:.1%} of the samples" in project.record().output


@pytest.mark.parametrize("kind", ["ir", "quantized"])
def test_a_model_that_takes_no_recipe(project, command, tmp_path, kind):
    model = models.to_ir(project.model, "model.xml") if kind == "ir" else build(recipes.Static(), tmp_path)
    assert command("init", model, "--data", "test.npz", "-o", "test_net.py")[0] == 0
    assert len(works(project, "test_net.py")) == 4


def test_labels_that_are_no_classes_leave_accuracy_out(project, command):
    np.savez("odd.npz", image=models.digits()[0][:2], labels=np.float32([[0.5, 2], [1.5, 3]]))
    notes = json.loads(command("init", "model.onnx", "--data", "odd.npz", "--json")[1])["notes"]
    assert notes[0].startswith("Left out checks.Accuracy().")
    assert len(works(project, "test_model.py")) == 3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("model.onnx --data wide.npz", "do not fit"),
        ("model.onnx --data nowhere", "do not exist"),
        ("model.onnx --data tox.ini", "no tokenizer.json"),
        ("model.onnx -o suite.py", "would not collect"),
    ],
)
def test_nothing_is_written_for_a_call_that_cannot_be_used(project, command, arguments, message):
    np.savez("wide.npz", image=np.ones((9, 1, 9, 9)))
    status, _, error = command("init", *arguments.split())
    assert (status, message in error, list(project.path.glob("*.py"))) == (2, True, [])


def test_a_model_whose_weights_are_attributes(project, command):
    regressor = models.node("LinearRegressor", "x", "y", "fit", domain="ai.onnx.ml", coefficients=[1.0, 2.0])
    graph, opset = models.graph([regressor], {"x": ["n", 2]}, {"y": ["n", 1]}), helper.make_opsetid("ai.onnx.ml", 1)
    onnx.save(helper.make_model(graph, opset_imports=[opset], ir_version=8), project.model)
    np.savez("rows.npz", x=np.arange(12, dtype="f").reshape(6, 2))
    notes = json.loads(command("init", "model.onnx", "--data", "rows.npz", "--json")[1])["notes"]
    assert notes[0].startswith("Left out checks.Weights(). The weights of 'fit' (LinearRegressor) cannot be read")
    assert "quantized nothing" in notes[1]
    assert works(project, "test_model.py") == {"fidelity[original]", "memory[original]"}


def test_a_softmax_in_a_convolutional_network_does_not_cost_the_recipe(project, command):
    nodes = [models.node("Conv", "image w", "a"), models.node("Softmax", "a", "b"), models.node("Neg", "b", "y")]
    models.save(project.model, nodes, {"image": ["n", 1, 8, 8]}, {"y": None}, {"w": np.full((2, 1, 3, 3), 0.01, "f")})
    assert "int8 = recipes.Static(per_channel=True)" in command("init", "model.onnx", "--data", "test.npz")[1]


def test_a_range_is_found_for_which_the_outputs_tell_something(project, command):
    nodes = [models.node("Sub", "x threshold", "h"), models.node("Sigmoid", "h", "y")]
    models.save(project.model, nodes, {"x": ["n", 3, 16, 16]}, {"y": None}, {"threshold": np.float32(100)})
    assert 'ranges={"x": (0, 255)}' in command("init", "model.onnx")[1]


def test_the_memory_of_a_graph_network_is_measured_with_the_shapes_of_its_first_sample(project, command):
    nodes = [
        models.node("Shape", "edges", "count", start=1),
        models.node("Squeeze", "count", "end"),
        models.node("Range", "zero end one", "numbers"),
        models.node("Cast", "numbers", "places", to=onnx.TensorProto.FLOAT),
        models.node("Unsqueeze", "places axis", "column"),
        models.node("Concat", "lengths column", "y", axis=1),
    ]
    inputs = {"edges": [2, "e"], "lengths": ["e", 3]}
    weights = {"zero": np.int64(0), "one": np.int64(1), "axis": [1]}
    models.save(project.path / "graph.onnx", nodes, inputs, {"y": None}, weights)
    (project.path / "pages").mkdir()
    for count in (5, 7):
        np.savez(f"pages/{count}.npz", edges=normal(0, 2, count), lengths=normal(1, count, 3))
    out = command("init", "graph.onnx", "--data", "pages")[1]
    assert 'checks.Memory(input_shapes={"edges": (2, 5), "lengths": (5, 3)})' in out


@pytest.mark.parametrize(("shipped_input", "length", "frames"), [("x", 50, 50), ("renamed", 50, 1), ("x", 0, 1)])
def test_the_memory_of_a_model_with_no_batch_axis_is_that_of_a_whole_sample(
    project, command, shipped_input, length, frames
):
    for path, name in ((project.model, "x"), (project.shipped, shipped_input)):
        nodes = [models.node("MatMul", f"{name} w", "y")]
        models.save(path, nodes, {name: ["frames", 4]}, {"y": ["frames", 6]}, {"w": normal(0, 4, 6)})
    (project.path / "pieces").mkdir()
    np.save("pieces/0.npy", normal(0, length, 4))
    np.save("pieces/1.npy", normal(1, 20, 4))
    assert command("init", "model.onnx", "shipped.onnx", "--data", "pieces")[0] == 0
    project.record()
    (baseline,) = project.path.glob("baselines/*/original/memory.json")
    assert json.loads(baseline.read_text())["metrics"]["peak_activation_bytes"] == frames * 6 * 4
