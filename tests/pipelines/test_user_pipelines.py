"""Pipelines with a function of the user's."""

import json
import shutil

import numpy as np
import pytest

from harness import HarnessError, Suite, checks, recipes
from harness.engine.output_file import read_stored_batches
from harness.engine.runner import ModelRunner
from harness.pipelines import recording
from harness.runtimes import OnnxRuntime
from harness.suite import get_declaration
from tests.support import models
from tests.support.cluster import Cluster
from tests.support.models import edit_weight, node, pruned
from tests.support.recipes import normal
from tests.support.subjects import measure

EMBED, FIRST, SECOND = normal(0, 6, 16), normal(1, 16, 16) / 4, normal(2, 16, 16) / 8
SAMPLES = normal(3, 12, 6)
SUITE = """
def denoise(parts, inputs):
    {first_line}
    state = parts["embed"]({{"x": inputs["x"][None]}})["y"]
    for _ in range({steps}):
        state = state + parts["step"]({{"x": state}})["y"]
    return state[0]

{after}
calibration, evaluation = data.Npz("samples.npz").split(4)
Suite(
    "net", {{"embed": "embed.onnx", "step": "step.onnx"}}, pipeline=denoise,
    calibration=calibration, evaluation=evaluation, recipes={{"r": {recipe}}}, {options}
)
"""
SHIPPED = 'recipes.PerPart(step=recipes.Prebuilt("shipped.onnx"))'


def denoise(parts, inputs):
    state = parts["embed"]({"x": inputs["x"][None]})["y"]
    for _ in range(3):
        state += parts["step"]({"x": state})["y"]
    return state[0]


def list_states(sample):
    states = [sample @ EMBED]
    for _ in range(3):
        states.append(states[-1] + np.tanh(states[-1] @ FIRST) @ SECOND)
    return states


def write_parts(folder):
    nodes = [node("MatMul", "x first", "h", "widen"), node("Tanh", "h", "t"), node("MatMul", "t second", "y", "mix")]
    step = models.save(
        folder / "step.onnx", nodes, {"x": ["n", 16]}, {"y": ["n", 16]}, {"first": FIRST, "second": SECOND}
    )
    return {"embed": models.linear(folder / "embed.onnx", EMBED), "step": step}


@pytest.fixture
def write(project):
    shutil.copyfile(write_parts(project.path)["step"], project.shipped)
    np.savez(project.path / "samples.npz", x=SAMPLES)

    def write(recipe=SHIPPED, options="", steps=3, first_line="", after=""):
        project.write(SUITE.format(recipe=recipe, options=options, steps=steps, first_line=first_line, after=after))

    return write


def declare(folder, **options):
    return get_declaration(Suite("net", write_parts(folder), **{"pipeline": denoise, **options}))


def test_the_checks_see_what_the_function_returns(tmp_path):
    suite = declare(tmp_path, evaluation=list(SAMPLES.astype(np.float64)))
    (batch,) = read_stored_batches(ModelRunner(tmp_path / "scratch").run(suite, "original", OnnxRuntime()).path)
    np.testing.assert_allclose(batch.outputs["output"], list_states(SAMPLES)[-1], atol=1e-4)


class SaveFeeds:
    calibrates = True

    def __init__(self, folder):
        self.folder = folder

    def build(self, model, calibration):
        np.save(self.folder / f"{model.stem}.npy", [feed["x"] for feed in calibration])
        return model


@pytest.mark.parametrize("is_per_part", [False, True])
def test_a_part_is_calibrated_on_what_it_received(tmp_path, is_per_part):
    recipe = recipes.PerPart(step=SaveFeeds(tmp_path)) if is_per_part else SaveFeeds(tmp_path)
    ModelRunner(tmp_path / "scratch").get_or_build(
        declare(tmp_path, calibration=list(SAMPLES), recipes={"r": recipe}), "r"
    )
    expected = [state[None] for sample in SAMPLES for state in list_states(sample)[:3]]
    np.testing.assert_allclose(np.load(tmp_path / "step.npy"), expected, atol=1e-4)
    assert (tmp_path / "embed.npy").exists() != is_per_part


def test_of_very_many_calls_evenly_spaced_ones_are_kept(monkeypatch):
    monkeypatch.setattr(recording, "_MAX_RECORDED_BYTES", 8 * 5)
    record = recording._CallRecord()
    for number in range(20):
        record.add({"x": np.array(number, np.int64)})
    assert [int(feed["x"]) for feed in record.feeds] == [0, 4, 8, 12, 16]


def test_an_int8_part_and_the_sizes_of_all(project, write):
    write(
        recipe="recipes.PerPart(step=recipes.Static())",
        options="checks=[checks.Fidelity(), checks.Weights(), checks.Memory()]",
    )
    assert project.record().passed == {
        f"{c}[{r}]" for c in ("fidelity", "weights", "memory") for r in ("original", "r")
    }
    layers = project.baseline("net/r/weights")["layers"]
    assert [(row["name"], row["dtype"]) for row in layers] == [
        ("embed: dense", "f32"),
        ("step: widen", "i8"),
        ("step: mix", "i8"),
    ]
    memory = project.baseline("net/original/memory")["metrics"]
    assert memory["weight_bytes"] == EMBED.nbytes + FIRST.nbytes + SECOND.nbytes
    assert memory["step: weight_bytes"] == FIRST.nbytes + SECOND.nbytes
    assert memory["peak_activation_bytes"] == memory["step: peak_activation_bytes"]
    assert 25 < project.baseline("net/r/fidelity")["metrics"]["snr_db[output]"] < 60


@pytest.mark.slow
def test_a_damaged_part_is_named_with_its_layer(project, write, command):
    write(options="checks=[checks.Fidelity(), checks.Weights(), checks.Memory()]")
    project.record()
    edit_weight(project.shipped, "second", pruned(0.5))
    failed = project.gate().failed
    assert set(failed) == {"fidelity[r]", "weights[r]"}
    assert "step: mix" in failed["weights[r]"]
    assert ("part step" in failed["fidelity[r]"], "part embed" in failed["fidelity[r]"]) == (True, False)
    for arguments in (["test_gate.py::net::fidelity[r]"], ["shipped.onnx", "test_gate.py::net::fidelity[original]"]):
        status, out, _ = command("blame", *arguments, "--json")
        worst = json.loads(out)["layers"][0]
        assert (status, worst["layer"], worst["share"]) == (0, "step: mix", 1)
    assert "has several parts" in command("fp8", "test_gate.py::net")[2]


def test_a_budget_is_for_all_parts_together(project, write):
    write(options='checks=[checks.Memory(max_weights={"r": 2200}, input_shapes={"x": (2, 16)})]')
    assert "In the part 'embed': input_shapes gives the input 'x'" in project.refresh().failed["memory[r]"]
    write(options='checks=[checks.Memory(max_weights={"r": 2200})]')
    assert "(the part step)    2 KiB" in project.refresh().only_failure()


@pytest.mark.slow
def test_an_edited_function_is_seen_and_one_with_a_key_is_cached(project, write):
    count_call = f'open({str(project.path / "calls")!r}, "a").close()'
    options = {
        "options": "checks=[checks.Fidelity(), checks.Memory()]",
        "first_line": count_call,
        "after": 'denoise.key = "1"',
    }
    write(recipe="recipes.PerPart(step=recipes.Static())", **options)
    project.record()
    (project.path / "calls").unlink()
    assert (project.gate().status, (project.path / "calls").exists()) == (0, False)
    write(recipe="recipes.PerPart(step=recipes.Static())", steps=2, **options)
    assert "fidelity[original]" in project.gate().failed


@pytest.mark.own_children
def test_a_function_that_crashes_fails_only_its_tests(project, write):
    write(options="checks=[checks.Fidelity(), checks.Weights()]", first_line="__import__('os').abort()")
    run = project.refresh()
    assert run.passed == {"weights[original]", "weights[r]"}
    assert "SIGABRT while running the original pipeline" in run.failed["fidelity[original]"]


@pytest.mark.slow
def test_a_cluster_gives_the_same_baselines(project, write, tmp_path):
    write(recipe="recipes.Static()", options="checks=[checks.Fidelity(), checks.Weights(), checks.Memory()]")
    project.record("--harness-no-cache")
    local_files = project.files()
    shutil.rmtree(project.path / "baselines")
    with Cluster(tmp_path) as cluster:
        (worker,) = cluster.add_workers(1)
        is_on_worker = f'os.environ.get("TMPDIR", "").startswith({str(worker.folder)!r})'
        mark = f'{is_on_worker} and open({str(tmp_path / "ran")!r}, "a").close()'
        write(
            recipe="recipes.Static()",
            options="checks=[checks.Fidelity(), checks.Weights(), checks.Memory()]",
            first_line=mark,
            after="import os",
        )
        project.record("--harness-no-cache", f"--harness-dask={cluster.address}")
    assert (project.files(), (tmp_path / "ran").exists()) == (local_files, True)


@pytest.mark.slow
def test_parts_of_two_formats_and_the_other_checks(tmp_path):
    parts = write_parts(tmp_path)
    changed = {**parts, "step": models.to_ir(parts["step"], tmp_path / "step.xml")}
    options = {"pipeline": denoise, "evaluation": list(SAMPLES)}
    assert measure(checks.Fidelity(), parts, changed, **options).metrics == {"snr_db[output]": 60}
    assert measure(checks.Invariants(examples=3), parts, **options).metrics["step: repeatable"] == 1
    assert set(measure(checks.Latency(seconds=0), parts, parts, **options).metrics) == {
        "embed: latency_ratio",
        "step: latency_ratio",
    }


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda parts, inputs: parts["stop"], "no part 'stop'.\nDid you mean 'step'"),
        (lambda parts, inputs: parts["embed"]({"x": inputs["x"]}), r"takes f32 \[\?, 6\], and .* float32 \[6\]"),
        (lambda parts, inputs: parts["embed"]({"y": inputs["x"]}), "needs the input 'x'"),
        (lambda parts, inputs: parts["embed"](inputs["x"]), "gave it a ndarray"),
        (lambda parts, inputs: inputs["image"], "The sample has no input 'image'"),
        (lambda parts, inputs: None, "`pipeline` gave a NoneType"),
        (lambda parts, inputs: inputs["x"][9], "(?s)`pipeline` failed.*IndexError.*test_user_pipelines.py"),
    ],
)
def test_a_wrong_function_names_the_sample(tmp_path, function, words):
    with pytest.raises(HarnessError, match=words) as caught:
        measure(checks.Fidelity(), write_parts(tmp_path), pipeline=function, evaluation=[{"x": SAMPLES[0]}])
    assert "failed at sample 0 of" in str(caught.value)


def test_a_part_that_is_never_called_cannot_be_calibrated(tmp_path):
    suite = declare(tmp_path, pipeline=lambda parts, inputs: 1, calibration=[0], recipes={"r": recipes.Static()})
    with pytest.raises(HarnessError, match="never called the part 'embed'"):
        ModelRunner(tmp_path / "scratch").get_or_build(suite, "r")


PARTS = {"embed": "embed.onnx", "step": "step.onnx"}


@pytest.mark.parametrize(
    ("declare_wrongly", "words"),
    [
        (lambda: Suite("net", PARTS), "Pass `pipeline=`"),
        (lambda: Suite("net", {}, pipeline=denoise), "empty dict"),
        (lambda: Suite("net", {"a b": "a.onnx"}, pipeline=denoise), "cannot be the name of a part"),
        (lambda: Suite("net", "model.onnx", pipeline=denoise), "its model is one file"),
        (lambda: Suite("net", "model.onnx", recipes={"r": recipes.PerPart(a=recipes.Fp16())}), "is for parts"),
        (
            lambda: Suite("net", PARTS, pipeline=denoise, recipes={"r": recipes.PerPart(stop=recipes.Fp16())}),
            "mean 'step'",
        ),
        (
            lambda: Suite("net", PARTS, pipeline=denoise, recipes={"r": recipes.PerPart(step=recipes.Static())}),
            "needs calibration",
        ),
        (lambda: recipes.PerPart(step=recipes.Static), "Call it"),
        (lambda: recipes.Chain(recipes.PerPart(step=recipes.Static())), "Put the chain inside"),
    ],
)
def test_wrong_declarations(declare_wrongly, words):
    with pytest.raises(HarnessError, match=words):
        declare_wrongly()


def test_the_order_of_a_prebuilt_models_parts_does_not_matter(tmp_path):
    add = models.save(tmp_path / "add.onnx", [node("Add", "u v", "y")], {"u": [6], "v": [6]}, {"y": [6]}, {})
    parts = {"add": add, "embed": write_parts(tmp_path)["embed"]}
    options = {
        "pipeline": lambda parts, inputs: parts["add"]({"u": inputs["u"], "v": inputs["v"]})[0],
        "evaluation": [((SAMPLES[0], SAMPLES[1]), 0)],
    }
    assert measure(checks.Fidelity(), parts, dict(reversed(parts.items())), **options).metrics == {"snr_db[output]": 60}


def test_one_part_in_place_of_the_whole_points_to_per_part(tmp_path):
    parts = write_parts(tmp_path)
    with pytest.raises(HarnessError, match=r"write recipes\.PerPart"):
        measure(checks.Fidelity(), parts, parts["step"], pipeline=denoise, evaluation=list(SAMPLES))
