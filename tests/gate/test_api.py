"""`Gate`, in a script, in a test and in this very process."""

import json
import shutil
import subprocess
import sys

import psutil
import pytest

import harness
from harness import HarnessError, Suite, checks, data, recipes
from tests.support import models

SCRIPT = """
import sys
import harness

suite = harness.Suite("net", "model.onnx", evaluation=DATA, recipes={"fp16": recipes.Fp16()})

if __name__ == "__main__":
    with harness.Gate(".") as gate:
        results = gate.refresh(suite)
    sys.exit(any(result.failed for result in results))
"""


@pytest.fixture
def suite(project):
    evaluation = data.Npz(project.data, inputs={"image": "images"}, labels="labels")
    return Suite("net", project.model, evaluation=evaluation, recipes={"shipped": recipes.Prebuilt(project.shipped)})


@pytest.fixture
def gate(project):
    with harness.Gate(project.path) as gate:
        yield gate


def list_failed(results):
    return {result.id.rpartition("::")[2]: result for result in results if result.failed}


@pytest.mark.slow
def test_a_script_writes_the_baselines_of_harness_refresh(project):
    project.write(SCRIPT)
    # The script has no guard around its suite, and must not be run again by a child process.
    subprocess.run([sys.executable, "test_gate.py"], check=True)
    from_script = project.files()
    shutil.rmtree(project.path / "baselines")
    project.record("--harness-no-cache")
    assert (len(from_script), project.files()) == (8, from_script)


@pytest.mark.slow
def test_the_results_are_those_of_check_json(project, command, gate):
    project.write(SCRIPT)
    project.record()
    _, out, _ = command("check", "--json")
    printed = json.loads(out)["results"]
    namespace = {"__name__": "script", "__file__": str(project.path / "test_gate.py")}
    exec(compile((project.path / "test_gate.py").read_text(), namespace["__file__"], "exec"), namespace)
    results = gate.check(namespace["suite"])
    assert [{field: getattr(result, field) for field in printed[0]} for result in results] == printed


def test_a_check_never_writes(project, gate, suite):
    results = gate.check(suite)
    assert ({result.status for result in results}, len(list_failed(results)), project.files()) == ({"missing"}, 8, {})
    assert "To record it: gate.refresh(suite)" in results[0].message


def test_damage_names_the_layer_and_needs_allow_worse(project, gate, suite):
    assert all(result.written and not result.failed for result in gate.refresh(suite))
    models.edit_weight(project.shipped, "conv2.weight", models.pruned(0.5))

    failed = list_failed(gate.check(suite))
    assert "conv2   sparsity" in failed["weights[shipped]"].message
    assert 'gate.refresh(suite, accept="why", allow_worse=True)' in failed["fidelity[shipped]"].message
    assert list_failed(gate.refresh(suite)).keys() == failed.keys()
    assert list_failed(gate.refresh(suite, accept="pruned")).keys() == failed.keys() - {"weights[shipped]"}
    assert not list_failed(gate.refresh(suite, accept="pruned", allow_worse=True))
    assert not list_failed(gate.check(suite))
    assert project.baseline("net/shipped/fidelity")["accepted"]["reason"] == "pruned"


def test_two_suites_of_one_name_do_not_share_their_models(project, gate):
    gate.refresh(Suite("net", project.model))
    models.edit_weight(project.shipped, "conv2.weight", models.pruned(0.5))
    assert list_failed(gate.check(Suite("net", project.shipped))).keys() == {"weights[original]"}


def test_a_dropped_check_fails(project, gate):
    gate.refresh(Suite("net", project.model))
    failed = list_failed(gate.refresh(Suite("net", project.model, checks=[checks.Weights()]), accept="fewer"))
    assert "a baseline has no test" in failed["memory[original]"].message


def test_a_missing_model_is_a_result_and_no_exception(gate):
    results = gate.check(Suite("net", "nowhere.onnx"))
    assert [(result.status, "nowhere.onnx" in result.message) for result in results] == [("error", True)] * 2


def test_a_variant_and_the_cache(project, suite):
    with harness.Gate(project.path, variant="arm", cache=False) as gate:
        gate.refresh(suite)
    assert all(name.endswith("@arm.json") for name in project.files())
    assert not (project.path / ".harness").exists()
    with harness.Gate(project.path, cache="kept") as gate:
        gate.check(suite)
    assert list((project.path / "kept").glob("*.zip"))


@pytest.mark.parametrize(
    ("call", "said"),
    [
        (lambda gate, suite: gate.refresh(suite, allow_worse=True), "needs a reason"),
        (lambda gate, suite: gate.refresh(suite, accept=" "), "Say in words why"),
        (lambda gate, suite: gate.refresh(suite, accept=True), "Say in words why"),
        (lambda gate, suite: gate.check([suite]), "Give one harness.Suite"),
        (lambda gate, suite: harness.Gate("model.onnx"), "which is a file"),
        (lambda gate, suite: harness.Gate(".", variant="../up"), "cannot be the name of a variant"),
    ],
)
def test_wrong_arguments(project, gate, suite, call, said):
    with pytest.raises(HarnessError, match=said):
        call(gate, suite)
    assert project.files() == {}


@pytest.mark.own_children
def test_the_child_is_reused_between_calls_and_ends_with_the_block(project, suite):
    def list_new_children():
        return {child.pid for child in psutil.Process().children() if "harness.engine.jobs.child" in child.cmdline()}

    older_children = list_new_children()
    with harness.Gate(project.path, cache=False) as gate:
        gate.check(suite)
        children = list_new_children() - older_children
        gate.check(suite)
        assert (len(children), list_new_children() - older_children) == (1, children)
    assert list_new_children() == older_children


def test_a_suite_in_a_test_function_starts_at_its_file_and_gives_no_warning(project):
    project.write(
        """
        import harness

        def test_by_hand(tmp_path):
            with harness.Gate(tmp_path) as gate:
                assert not any(result.failed for result in gate.refresh(Suite("net", "model.onnx")))
        """
    )
    run = project.gate()
    assert (run.status, "too late" in run.output) == (0, False), run.output
