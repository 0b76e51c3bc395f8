"""The `model_gate` fixture, and `pytest.param` among a suite's recipes."""

import json

import pytest

from tests.support import models

# The example of the design.
EXAMPLE = """
    import shutil

    calibration, evaluation = DATA.split(100)

    @pytest.fixture
    def exported_model(tmp_path):
        yield shutil.copyfile("model.onnx", tmp_path / "exported.onnx")
        (tmp_path / "exported.onnx").unlink()

    @pytest.mark.parametrize("per_channel", [False, True])
    def test_int8(model_gate, exported_model, per_channel):
        model_gate.check(exported_model, recipes.Static(per_channel=per_channel),
                         calibration=calibration, evaluation=evaluation)
"""
FOLDER = "_gates/test_gate/test_net"
SHIPPED = 'model_gate.check("model.onnx", recipes.Prebuilt("shipped.onnx"), evaluation=DATA)'


def declare(project, *lines, name="test_net"):
    project.write(f"def {name}(model_gate):\n" + "".join(f"    {line}\n" for line in lines))


def ruin(path):
    models.edit_weight(path, "conv2.weight", models.pruned(0.5))


@pytest.mark.slow
def test_the_example_fails_with_the_layer_and_its_commands_work(project, command):
    project.write(EXAMPLE)
    assert project.gate().failed.keys() == {"test_int8[False]", "test_int8[True]"}
    project.record()
    assert (len(project.files()), project.gate("--harness-strict").status) == (16, 0)

    status, out, _ = command("blame", "test_gate.py::test_int8[True]", "--json")
    assert (status, len(json.loads(out)["layers"]) > 0) == (0, True)
    status, out, _ = command("tune", "test_gate.py::test_int8[False]", "--retain", "0.9", "--json")
    assert status == 0

    ruin(project.model)
    message = project.gate("-k", "True").only_failure()
    assert "test_int8[True] / recipe: weights changed" in message
    assert "conv2   sparsity" in message
    assert 'harness blame EARLIER_MODEL "test_gate.py::test_int8[True]::fidelity[original]"' in message
    status, out, _ = command("blame", "shipped.onnx", "test_gate.py::test_int8[True]::fidelity[original]", "--json")
    assert json.loads(out)["layers"][0]["layer"] == "conv2"
    assert project.refresh("test_gate.py::test_int8[True]", accept="pruned", allow_worse=True).status == 0
    assert project.gate().failed.keys() == {"test_int8[False]"}


def test_the_baselines_are_those_of_a_suite(project):
    declare(project, SHIPPED)
    project.write('Suite("net", "model.onnx", evaluation=DATA, recipes={"recipe": recipes.Prebuilt("shipped.onnx")})',
                  "test_suite.py")  # fmt: skip
    project.record()
    files = project.files()
    from_fixture = {name.replace(FOLDER, "net"): text for name, text in files.items() if name.startswith(FOLDER)}
    assert (len(from_fixture), from_fixture.items() <= files.items()) == (8, True)


def test_a_refresh_writes_what_it_may_although_another_case_fails(project):
    declare(project, SHIPPED)
    project.record()
    ruin(project.shipped)
    assert "fidelity regressed" in project.refresh(accept="pruned").only_failure()
    assert project.baseline(f"{FOLDER}/recipe/weights")["accepted"]["reason"] == "pruned"
    assert "accepted" not in project.baseline(f"{FOLDER}/recipe/fidelity")


def test_nothing_is_written_for_a_test_that_fails_by_itself(project, command):
    declare(project, SHIPPED, "assert 1 == 2")
    assert (project.refresh().status, project.files(), command("report")[0]) == (1, {}, 1)


@pytest.mark.parametrize(
    "workers", [[], pytest.param(["-p", "xdist", "-n", "2"], marks=pytest.mark.slow)], ids=["alone", "with xdist"]
)
def test_reports_have_each_case(project, command, workers):
    declare(project, SHIPPED)
    project.record()
    ruin(project.shipped)
    assert project.gate(*workers).status == 1
    status, out, _ = command("report", "--json", "--junit", "junit.xml", "--markdown", "summary.md")
    results = json.loads(out)["results"]
    assert (status, len(results), {result["id"] for result in results}) == (1, 8, {"test_gate.py::test_net"})
    assert 'name="test_net weights[recipe]"' in (project.path / "junit.xml").read_text()
    assert "test_net fidelity[recipe]" in (project.path / "summary.md").read_text()


def test_diff_follows_a_renamed_test(project, command):
    declare(project, SHIPPED)
    project.record()
    project.commit()
    project.git("switch", "-qc", "work")
    declare(project, SHIPPED, name="test_other")
    ruin(project.shipped)
    project.record()
    assert command("prune", "--accept", "renamed")[0] == 0
    assert not any(name.startswith(f"{FOLDER}/") for name in project.files())
    status, out, _ = command("diff", "--base", "main")
    assert (status, "snr_db" in out) == (1, True)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("lines", "left"),
    [
        (['model_gate.check("model.onnx", checks=[checks.Weights()])', 'model_gate.check("shipped.onnx")'], 3),
        (['model_gate.check("model.onnx")'], 2),
        (["pass"], 0),
    ],
    ids=["a check", "a call", "every call"],
)
def test_what_is_dropped_fails_until_it_is_pruned(project, command, lines, left):
    declare(project, 'model_gate.check("model.onnx")', 'model_gate.check("shipped.onnx")')
    project.record()
    assert (command("prune", "--check")[0], len(json.loads(command("list", "--json")[1])["cases"])) == (0, 4)
    declare(project, *lines)
    assert "a baseline has no test" in project.gate().only_failure()
    assert (command("prune", "--check")[0], len(project.files())) == (1, 4)
    assert (command("prune")[0], len(project.files())) == (0, left)
    assert project.gate().status == (0 if left else 1)


def test_a_test_that_loses_the_fixture_fails(project):
    declare(project, 'model_gate.check("model.onnx")')
    project.record()
    project.write("def test_net(): pass")
    assert "a baseline has no test" in project.gate("--harness-check").only_failure()


@pytest.mark.parametrize("line", ["pytest.skip('no data')", "1 / 0"])
def test_prune_keeps_the_baselines_of_a_test_that_does_not_finish(project, command, line):
    declare(project, 'model_gate.check("model.onnx")')
    project.record()
    declare(project, line)
    status, out, _ = command("prune")
    assert (status, "Kept the baselines of test_gate.py::test_net" in out, len(project.files())) == (0, True, 2)


def test_a_strict_run_sees_a_skip_between_two_calls(project):
    declare(project, 'model_gate.check("model.onnx")', 'model_gate.check("shipped.onnx", name="shipped")')
    project.record()
    assert f"{FOLDER}@shipped/original/weights.json" in project.files()
    declare(project, 'model_gate.check("model.onnx")', "pytest.skip()")
    assert (project.gate().status, project.gate("--harness-strict").status) == (0, 1)


def test_a_failure_that_the_test_catches_still_fails_it(project):
    declare(project, "with pytest.raises(pytest.fail.Exception):", '    model_gate.check("model.onnx")')
    assert "no baseline yet for weights" in project.gate().only_failure()


@pytest.mark.skipif(not hasattr(pytest, "Subtests"), reason="Subtests came with pytest 9.")
def test_calls_in_subtests(project, command):
    project.write(
        """
        def test_net(model_gate, subtests):
            for name in ("model", "shipped"):
                with subtests.test(name):
                    model_gate.check(f"{name}.onnx", checks=[checks.Weights()], name=name)
        """
    )
    project.record()
    assert (len(project.files()), project.gate("--harness-strict").status) == (2, 0)
    ruin(project.model)
    ruin(project.shipped)
    assert project.gate().status == 1
    out = command("report")[1]
    assert ("weights[original]@model" in out, "weights[original]@shipped" in out) == (True, True)


@pytest.mark.parametrize(
    ("lines", "said"),
    [
        (["pass"], "takes model_gate but checked nothing"),
        (['model_gate.check("model.onnx", recipes.Static())'], "needs calibration data"),
        (['model_gate.check("model.onnx", marks=pytest.mark.skip)'], "Mark the test"),
        (['model_gate.check("model.onnx", name="a")'] * 2, "Two calls of model_gate.check are named 'a'"),
        (['model_gate.check("model.onnx", evalution=DATA)'], "evalution"),
    ],
)
def test_a_wrong_call(project, lines, said):
    declare(project, *lines)
    assert (said in project.refresh().only_failure(), project.files()) == (True, {})


def test_marks_of_one_recipe(project):
    marked = 'pytest.param(recipes.Prebuilt("nowhere.onnx"), marks=[pytest.mark.skip(reason="not yet")])'
    project.suite(recipes=f'{{"later": {marked}, "fp16": pytest.param(recipes.Fp16())}}', checks="[checks.Weights()]")
    run = project.record()
    assert (run.passed, run.skipped) == ({"weights[original]", "weights[fp16]"}, {"weights[later]"})
    assert project.gate("-m", "skip").skipped == {"weights[later]"}


@pytest.mark.parametrize(
    ("param", "said"), [("recipes.Fp16(), recipes.Fp16()", "has 2 values"), ("recipes.Fp16(), id='b'", "Remove the id")]
)
def test_a_wrong_param(project, param, said):
    project.suite(recipes=f'{{"a": pytest.param({param})}}')
    assert said in project.gate().output
