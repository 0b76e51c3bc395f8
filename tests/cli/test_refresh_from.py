"""`harness refresh --from` and `--review`. An ordinary refresh of the same project gives the expected files."""

import io
import json
import os
import shlex
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from harness.report import results_file
from tests.support import models

# Each plays a whole workflow, from a failed check to a refresh.
pytestmark = pytest.mark.slow

SHIPPED = '{"shipped": recipes.Prebuilt("shipped.onnx")}'
CHECKS = "[checks.Accuracy(), checks.Fidelity(), checks.Weights()]"
ACCEPT = ["--accept", "pruned <conv2>", "--allow-worse"]
FORMAT_1 = Path(__file__).parents[1] / "compatibility/format1/results.json"


@pytest.fixture
def failed(project):
    """A project whose shipped model was pruned after its baselines were recorded, with the results of a check."""
    project.suite(recipes=SHIPPED, checks=CHECKS)
    project.record()
    models.edit_weight(project.shipped, "conv2.weight", models.pruned(0.9))
    assert len(project.gate("--harness-results=ci/gate.json").failed) == 3
    return project


def restore(project, files):
    shutil.rmtree(project.path / "baselines", ignore_errors=True)
    for name, content in files.items():
        (project.path / "baselines" / name).parent.mkdir(parents=True, exist_ok=True)
        (project.path / "baselines" / name).write_bytes(content)


def assert_same_as_refresh(project, command, *arguments):
    before = project.files()
    status, out, _ = command("refresh", "--json", *arguments)
    expected = (status, project.files(), {(entry["id"], entry["failed"]) for entry in json.loads(out)["results"]})
    restore(project, before)
    status, out, _ = command("refresh", "--from", "ci", "--json", *arguments)
    assert (
        status,
        project.files(),
        {(entry["id"], entry["failed"]) for entry in json.loads(out)["results"]},
    ) == expected
    changed = {name for name, content in project.files().items() if before.get(name) != content}
    restore(project, before)
    return changed


def rewrite(change, path=Path("ci/gate.json")):
    """Change each result of a file, and give it a valid checksum again."""
    stored = results_file.read([path])
    results_file.write(path, replace(stored, results=[change(result) for result in stored.results]))


def test_the_files_and_the_rules_are_those_of_a_refresh(failed, command):
    weights, accuracy, fidelity = (f"net/shipped/{check}.json" for check in ("weights", "accuracy", "fidelity"))
    assert assert_same_as_refresh(failed, command) == set()
    assert assert_same_as_refresh(failed, command, "--accept", "pruned") == {weights}
    assert assert_same_as_refresh(failed, command, *ACCEPT) == {weights, accuracy, fidelity}
    assert assert_same_as_refresh(failed, command, *ACCEPT, "-k", "net and not fidelity") == {weights, accuracy}
    assert assert_same_as_refresh(failed, command, *ACCEPT, "test_gate.py::net::accuracy[shipped]") == {accuracy}


def test_every_kind_of_test_with_shards_marks_and_a_variant(project, command):
    project.write("""
        calibration, evaluation = DATA.split(100)
        Suite("net", "model.onnx", calibration=calibration, evaluation=evaluation, recipes={"int8": recipes.Static()})

        @pytest.mark.filterwarnings("error")
        @pytest.mark.parametrize("name", ["a/b"])
        def test_fixture(model_gate, name):
            model_gate.check("shipped.onnx", evaluation=DATA)

        def test_by_hand(model_baseline):
            model_baseline.check({"score": 0.25})
    """)
    for variant in ([], ["--harness-variant", "arm"]):
        for shard in (1, 2):
            project.gate(
                "--harness-check", f"--harness-shard={shard}/2", f"--harness-results=ci/{shard}.json", *variant
            )
        assert len(assert_same_as_refresh(project, command, *variant)) == 13
        assert len(assert_same_as_refresh(project, command, "-m", "filterwarnings", *variant)) == 4
    (project.path / "ci/2.json").unlink()
    status, _, errors = command("refresh", "--from", "ci")
    assert (status, "shard 2 of 2 are missing" in errors, project.files()) == (2, True, {})


def test_a_recalibration_and_an_improvement(project, command):
    def declare(start, recipe):
        calibration = f"data.Samples(list(DATA)[{start}:{start} + 32])"
        project.suite(calibration=calibration, recipes=f'{{"int8": {recipe}}}', checks="[checks.Fidelity(max_drop=0)]")

    declare(32, "recipes.Static()")
    project.record()
    statuses = set()
    for start, recipe in [(0, "recipes.Static()"), (32, "recipes.Static(per_channel=True)")]:
        declare(start, recipe)
        project.gate("--harness-results=ci/gate.json")
        statuses.add(results_file.read([Path("ci")]).results[-1].status)
        assert_same_as_refresh(project, command, "--accept", "another draw")
    assert statuses == {"stale", "improved"}


def test_bad_results_are_refused_and_nothing_is_written(failed, command):
    before = failed.files()
    path = failed.path / "ci/gate.json"
    text = path.read_text()

    def read_error(*arguments):
        status, _, errors = command("refresh", *ACCEPT, "--from", *(arguments or ["ci"]))
        path.write_text(text)
        assert (status, failed.files()) == (2, before)
        return errors

    assert "Run the check again with this release" in read_error(FORMAT_1)
    path.write_text(text[: len(text) // 2])
    assert "is not JSON" in read_error()
    document = json.loads(text)
    path.write_text(json.dumps({**document, "results": document["results"][:-1]}))
    assert "is damaged" in read_error()
    results_file.mark_unfinished(path)
    assert "incomplete" in read_error()
    assert "no test in 'test_other.py'" in read_error("ci", "test_other.py")
    assert "not those of the variant" in read_error("ci", "--harness-variant", "arm")

    outside = failed.path / "outside"
    outside.mkdir()
    for key in ("../outside/x", "net/../../outside/x", f"{outside}/x", "net\\..\\x", "C:/x", "_removed/x", "net//x"):
        rewrite(
            lambda result, key=key: (
                replace(result, measurement=replace(result.measurement, key=key))
                if result.check == "weights" and result.failed
                else result
            )
        )
        assert "cannot name a baseline" in read_error()
    rewrite(lambda result: replace(result, measurement=replace(result.measurement, variant="/../../../x")))
    assert "cannot be the name of a variant" in read_error()
    (failed.path / "baselines/link").symlink_to(outside)
    rewrite(
        lambda result: replace(
            result,
            measurement=replace(result.measurement, key=f"link/{result.recipe}/{result.check}", baseline_digest=None),
        )
    )
    assert "leads out of baselines/" in read_error()
    assert list(outside.iterdir()) == []

    failed.edit_baseline("net/original/accuracy", lambda baseline: baseline["metrics"].update(top1=0.95))
    before = failed.files()
    assert "other baselines" in read_error()


def test_the_same_results_serve_again_for_what_is_left(failed, command):
    # git may check the baselines out with other ends of lines.
    restore(failed, {name: content.replace(b"\n", b"\r\n") for name, content in failed.files().items()})
    rewrite(lambda result: replace(result, baseline="../elsewhere.json"))
    status, out, _ = command("refresh", "--from", "ci", "--accept", "pruned")
    assert (status, "Wrote 1 baseline;" in out) == (1, True)
    status, out, _ = command(*shlex.split(out.splitlines()[-1].partition(": ")[2])[1:])
    assert (status, "Wrote 2 baselines;" in out, failed.gate().status) == (0, True, 0)
    assert not (failed.path.parent / "elsewhere.json").exists()


def test_a_note_says_that_the_rest_of_a_test_of_model_gate_did_not_run(project, command):
    project.write("""
        def test_export(model_gate):
            model_gate.check("model.onnx", checks=[checks.Weights()])
            assert False
    """)
    project.gate("--harness-results=out.json")
    assert "whatever follows the call has yet to be run" in command("refresh", "--from", "out.json")[1]


def test_a_floor_and_a_failed_teardown_are_never_recorded(project, command):
    models.edit_weight(project.shipped, "conv2.weight", models.pruned(0.9))
    project.write("""
        Suite("net", "model.onnx", evaluation=DATA, recipes={"shipped": recipes.Prebuilt("shipped.onnx")},
              checks=[checks.Accuracy(retain=0.999)])

        @pytest.fixture
        def broken():
            yield
            raise RuntimeError("teardown")

        def test_by_hand(model_baseline, broken):
            model_baseline.check({"score": 0.25})
    """)
    project.gate("--harness-results=ci/gate.json")
    status, out, _ = command("refresh", "--from", "ci", *ACCEPT)
    assert (status, list(project.files()), "past its floor" in out) == (1, ["net/original/accuracy.json"], True)


class Terminal(io.StringIO):
    def isatty(self):
        return True


def test_a_review_records_each_change_with_its_own_reason(failed, command, monkeypatch):
    before = failed.files()
    status, _, errors = command("refresh", "--review")
    assert (status, "no terminal" in errors, failed.files()) == (2, True, before)

    # Accuracy is accepted after a wrong answer and an empty reason, fidelity is left, and the input ends at the
    # weights.
    monkeypatch.setattr(sys, "stdin", Terminal("maybe\ny\n\nsmaller\nn\ny\n"))
    status, _, errors = command("refresh", "--review", "--from", "ci")
    assert (status, "[1 of 3]" in errors, "WORSE" in errors, "conv2   sparsity" in errors) == (1, True, True, True)
    assert {name for name, content in failed.files().items() if content != before[name]} == {
        "net/shipped/accuracy.json"
    }
    accepted = failed.baseline("net/shipped/accuracy")["accepted"]
    assert (accepted["reason"], accepted["allow_worse"]) == ("smaller", True)


def test_a_review_in_a_real_terminal(failed):
    terminal, its_end = os.openpty()
    os.write(terminal, b"y\nsmaller\ny\n\ny\npruned\n")
    review = [sys.executable, "-m", "harness", "refresh", "--review"]
    done = subprocess.run(review, stdin=its_end, capture_output=True, text=True, timeout=120, check=False)
    os.close(terminal)
    os.close(its_end)
    assert done.returncode == 0, done.stdout + done.stderr
    accepted = [failed.baseline(f"net/shipped/{check}")["accepted"] for check in ("accuracy", "fidelity", "weights")]
    assert [(entry["reason"], entry["allow_worse"]) for entry in accepted] == [
        ("smaller", True),
        ("smaller", True),
        ("pruned", False),
    ]


def test_ci_fails_and_a_clone_with_no_model_accepts(project, tmp_path, monkeypatch):
    project.suite(before="np.load('test.npz').close()", recipes=SHIPPED, checks=CHECKS)
    (project.path / ".gitignore").write_text("*.onnx\n*.npz\n__pycache__\n")
    project.record()
    project.commit()
    laptop = tmp_path / "laptop"
    project.git("clone", "-q", ".", laptop)
    project.git("switch", "-qc", "smaller", cwd=laptop)

    monkeypatch.setenv("CI", "true")
    models.edit_weight(project.shipped, "conv2.weight", models.pruned(0.9))
    check = project.command("check", "--harness-strict")
    (advice,) = [line for line in check.stdout.splitlines() if "--from" in line]
    assert check.returncode == 1
    shutil.copytree(project.path / ".harness/results", laptop / ".harness/results")

    # The laptop has no runtime either.
    for library in ("onnx", "onnxruntime", "openvino"):
        (tmp_path / f"{library}.py").write_text("raise ImportError")
    with monkeypatch.context() as patch:
        patch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
        refresh = project.command(*shlex.split(advice.replace("why", "half the size"))[1:], cwd=laptop)
        assert refresh.returncode == 0, refresh.stdout + refresh.stderr
        project.git("commit", "-qam", "Accept the pruned model", cwd=laptop)
        assert project.command("diff", "--base", "origin/main", cwd=laptop).returncode == 0
        history = project.command("history", "net/shipped/accuracy", cwd=laptop).stdout
    commit = project.git("rev-parse", "--short=10", "HEAD", cwd=laptop).strip()
    assert [line for line in history.splitlines() if commit in line and line.endswith("half the size")]

    project.git("pull", "-q", laptop, "smaller")
    assert project.command("check", "--harness-strict").returncode == 0
