import subprocess
import sys
from xml.etree import ElementTree

import pytest

from tests.support import models


def collected(project, *arguments):
    run = project.gate("--collect-only", "-q", *arguments)
    return [line for line in run.output.splitlines() if line.startswith(("test_", "sub/"))]


def test_ids_follow_the_contract_and_no_file_is_read(project):
    project.suite(
        model='"absent.onnx"',
        evaluation='data.ImageFolder("absent").split(5)[1]',
        recipes='{"ir": recipes.Prebuilt("absent.xml")}',
        checks="[checks.Accuracy(), checks.Weights()]",
        runtimes='["onnxruntime", "openvino"]',
    )
    assert collected(project) == [
        "test_gate.py::net::accuracy[original-onnxruntime]",
        "test_gate.py::net::accuracy[original-openvino]",
        "test_gate.py::net::weights[original]",
        "test_gate.py::net::accuracy[ir-openvino]",
        "test_gate.py::net::weights[ir]",
    ]


@pytest.mark.parametrize(
    ("evaluation", "checks"),
    [
        ("DATA", ["accuracy", "fidelity", "weights", "memory"]),
        ('data.TestDataSets(".")', ["fidelity", "weights", "memory"]),
        ("None", ["weights", "memory"]),
    ],
)
def test_the_default_checks_are_those_that_the_data_allow(project, evaluation, checks):
    project.suite(evaluation=evaluation)
    assert collected(project) == [f"test_gate.py::net::{check}[original]" for check in checks]


def test_each_suite_is_collected_once_however_it_is_held(project):
    project.write('imported = [Suite("e", "model.onnx", checks=[checks.Weights()])]', "helper.py")
    project.write("""
        from helper import imported
        def make(name):
            return Suite(name, "model.onnx", checks=[checks.Weights()])
        for name in "ab":
            suite = make(name)
        alias = suite
        make("c")
        table = {"key": make("d")}
    """)
    assert collected(project) == [f"test_gate.py::{name}::weights[original]" for name in "eabcd"]


def test_a_file_that_imports_a_suite_cannot_take_it_from_its_own(project):
    project.suite(checks="[checks.Weights()]")
    project.write("from test_gate import net\npytestmark = pytest.mark.skip", "test_a.py")
    assert "test_gate.py::net::weights[original]" in project.gate().only_failure()


def test_last_failed_runs_the_gates_failures_again(project):
    project.suite(checks="[checks.Weights(), checks.Memory()]")
    project.record("-k", "weights")
    for mended in (False, True):
        project.write(f"def test_other():\n    assert {mended}", "test_other.py")
        result = project.pytester.runpytest("--lf")
    result.assert_outcomes(passed=1, failed=1, deselected=1)


def test_a_run_below_the_baselines_says_where_they_are(project, monkeypatch):
    (project.path / "tox.ini").unlink()
    project.write('Suite("net", "../model.onnx", checks=[checks.Weights()])', "sub/test_a.py")
    project.record()
    monkeypatch.chdir("sub")
    assert f"There are baselines in {project.path / 'baselines'}," in project.gate().only_failure()


def test_nothing_is_written_after_an_error_in_collection(project):
    project.suite()
    project.write('Suite("net", "shipped.onnx")', "test_other.py")
    assert project.refresh("--continue-on-collection-errors").status == 1
    assert not project.files()


@pytest.mark.parametrize("second", ["net", "NET"])
@pytest.mark.parametrize("file", ["test_gate.py", "test_other.py"])
def test_two_suites_with_one_name(project, file, second):
    project.suite()
    first = 'net = Suite("net", "model.onnx")\n' if file == "test_gate.py" else ""
    project.write(f'{first}net = Suite("{second}", "shipped.onnx")', file)
    run = project.refresh()
    assert run.status == pytest.ExitCode.INTERRUPTED
    assert f"Two suites are named '{second}'" in run.failed[file]
    assert "at test_gate.py:" in run.failed[file]
    assert f"and at {file}:" in run.failed[file]
    assert not project.files()


def test_a_wrong_declaration_shows_its_line_and_no_traceback(project):
    project.write("int8 = recipes.Static(per_chanel=True)")
    assert project.gate().failed["test_gate.py"].splitlines() == [
        "recipes.Static has no option 'per_chanel'.",
        "Did you mean 'per_channel'?",
        "  at test_gate.py:6: int8 = recipes.Static(per_chanel=True)",
    ]


def test_paths_start_at_the_suites_file_and_baselines_at_the_root(project, monkeypatch):
    project.write('Suite("net", "../model.onnx", evaluation=data.Npz("../test.npz", "images"))', "sub/test_a.py")
    (project.path / "élan vital").mkdir()
    monkeypatch.chdir(project.path / "élan vital")
    assert 'harness refresh "../sub/test_a.py::net::fidelity[original]"' in project.gate("..").output
    assert project.refresh("../sub/test_a.py::net::fidelity[original]").passed == {"fidelity[original]"}
    assert list(project.files()) == ["net/original/fidelity.json"]


def test_an_ir_runs_on_openvino_against_an_onnx_original(project):
    (project.path / "ir").mkdir()
    models.to_ir(project.model, project.path / "ir/openvino_model.xml", half=True)
    project.suite(recipes='{"fp16": recipes.Prebuilt("ir")}')
    project.record()
    original, half = (project.baseline(f"net/{recipe}/accuracy") for recipe in ("original", "fp16"))
    assert (original["provenance"]["runtime"][:4], half["provenance"]["runtime"][:4]) == ("onnx", "open")
    assert half["metrics"] == original["metrics"]


def test_baseline_names_gain_the_runtime(project):
    project.suite(checks="[checks.Accuracy(), checks.Weights()]", runtimes='[runtimes.OpenVINO(name="ov-fast")]')
    project.record()
    assert sorted(project.files()) == ["net/original/accuracy.ov-fast.json", "net/original/weights.json"]


def test_two_accuracy_checks_are_one_test_with_both_tolerances(project):
    project.suite(checks="[checks.Accuracy(), checks.Accuracy(metrics.TopK(2), max_drop=0.002)]")
    project.record()
    tolerances = project.baseline("net/original/accuracy")["tolerances"]
    assert {name: terms["absolute"] for name, terms in tolerances.items()} == {"top1": 0.01, "top2": 0.002}


def test_marks_and_junit(project):
    project.write("""
        Suite("off", "model.onnx", checks=[checks.Weights()], marks=pytest.mark.skip(reason="no licence"))
        Suite("on", "model.onnx", checks=[checks.Memory()])
    """)
    project.gate("--junitxml=out.xml")
    cases = ElementTree.parse(project.path / "out.xml").findall(".//testcase")
    assert [(case.get("classname"), case.get("name"), case[-1].get("message")) for case in cases] == [
        ("test_gate.off", "weights[original]", "no licence"),
        ("test_gate.on", "memory[original]", "on / original: no baseline yet for memory"),
    ]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("source", "banned"),
    [
        ("", "numpy onnx onnxruntime openvino pandas PIL"),
        (
            "from harness import *\nSuite('net', 'model.onnx', recipes={'a': recipes.Dynamic()})",
            "ml_dtypes onnx onnxruntime openvino pandas",
        ),
    ],
    ids=["no suite", "a suite that is only collected"],
)
def test_no_model_library_is_imported_before_it_is_needed(pytester, source, banned):
    pytester.makepyfile(
        f"import sys\n{source}\n"
        "def test_imports(pytestconfig):\n"
        "    assert pytestconfig.pluginmanager.has_plugin('harness.plugin')\n"
        f"    assert not set({banned.split()}) & set(sys.modules)"
    )
    pytester.runpytest_subprocess("-k", "test_imports", "-W", "error").assert_outcomes(passed=1)


def test_telemetry_is_off_unless_the_user_says_otherwise():
    names = ("ORT_DISABLE_TELEMETRY", "OPENVINO_TELEMETRY_OPTOUT", "NNCF_CI", "HF_HUB_DISABLE_TELEMETRY")
    code = f"import os, harness; print(*map(os.getenv, {names}))"
    assert subprocess.check_output([sys.executable, "-c", code], env={"NNCF_CI": "0"}, text=True) == "1 1 0 1\n"
