import json
import os
import pty
import shlex
import subprocess
import sys

import pytest

from harness.cli import main
from harness.report.failure.suggestions import quote_for_shell
from tests.support import models


@pytest.fixture
def harness(project, capfd):
    """The command in this process: its exit status, standard output and standard error."""

    def call(*arguments):
        modules = set(sys.modules)
        capfd.readouterr()
        try:
            status = main([*arguments, "-p", "no:cacheprovider"])
        except SystemExit as stop:
            status = stop.code
        for name in set(sys.modules) - modules:
            if name.startswith("test_"):
                del sys.modules[name]
        return status, *capfd.readouterr()

    return call


@pytest.mark.slow
def test_the_command_in_a_failure_mends_it(project, harness):
    project.suite(checks="[checks.Memory()]")
    assert [harness(command)[0] for command in ("check", "refresh", "check")] == [1, 0, 0]
    models.hold_an_activation(project.model)
    status, output, _ = harness("check")
    assert (status, harness("refresh")[0], harness("refresh", "--accept", "why")[0]) == (1, 1, 1)
    suggested = shlex.split(output.partition("If this is intended: ")[2].splitlines()[0])
    assert (suggested[0], harness(*suggested[1:])[0], harness("check")[0]) == ("harness", 0, 0)


@pytest.mark.parametrize("text", ["a b.py::t[x]", "t[$(echo no)]", "t[`echo no`]", "t[\"'\\]", "t[!x;*]"])
def test_a_shell_reads_a_quoted_id_back(text):
    assert subprocess.check_output(["sh", "-c", f"printf %s {quote_for_shell(text)}"], text=True) == text


@pytest.mark.parametrize(
    "arguments",
    [
        ["check", "-k", "nothing"],
        ["check", "absent.py"],
        ["check", "--accept", "why"],
        ["check", "--harness-refresh"],
        ["refresh", "--allow_worse"],
        ["refresh", "--accept", ""],
        ["list", "-k", "nothing"],
        ["chek"],
    ],
    ids=" ".join,
)
def test_a_call_that_cannot_be_used_exits_with_2(project, harness, arguments):
    project.suite()
    status, _, errors = harness(*arguments)
    assert (status, bool(errors.strip()), project.files()) == (2, True, {})


@pytest.mark.slow
def test_an_input_that_cannot_be_used_exits_with_2_unless_something_regressed_too(project, harness):
    project.suite(checks="[checks.Memory()]", recipes='{"shipped": recipes.Prebuilt("shipped.onnx")}')
    project.record()
    project.shipped.unlink()
    assert (harness("check")[0], harness("refresh")[0]) == (2, 1)
    models.hold_an_activation(project.model)
    assert harness("check")[0] == 1
    project.write("import absent_module")
    assert [harness(command)[0] for command in ("check", "refresh", "list")] == [2, 2, 2]


def test_json_is_all_that_stdout_holds(project):
    noisy = "import os\nos.write(1, b'noise')\ndef test_own(model_baseline):\n    assert False"
    project.suite(noisy, checks="[checks.Memory()]")
    result = project.command("refresh", "--json", "-s")
    document = json.loads(result.stdout)
    assert (result.returncode, document["exit_status"], "noise" in result.stderr) == (1, 1, True)
    assert sorted((entry["id"], entry["status"], entry["written"]) for entry in document["results"]) == [
        ("test_gate.py::net::memory[original]", "missing", True),
        ("test_gate.py::test_own", "error", False),
    ]
    assert document["results"][0]["metrics"]["peak_activation_bytes"] == 16384


def test_list_shows_each_case_and_its_baseline_without_reading_a_model(project, harness):
    project.suite(checks="[checks.Weights(), checks.Memory()]")
    project.record()
    project.model.unlink()
    project.suite("def test_unrelated(): pass", checks="[checks.Accuracy(), checks.Weights()]")
    status, output, _ = harness("list")
    assert (status, [line.split()[:2] for line in output.splitlines()[1:]]) == (
        0,
        [
            ["test_gate.py::net::accuracy[original]", "missing"],
            ["test_gate.py::net::weights[original]", "recorded"],
            ["test_gate.py::net::memory[original]", "orphaned"],
        ],
    )
    assert json.loads(harness("list", "--json", "-k", "weights")[1])["cases"] == [
        {
            "id": "test_gate.py::net::weights[original]",
            "suite": "net",
            "recipe": "original",
            "check": "weights",
            "runtime": None,
            "state": "recorded",
            "baseline": "baselines/net/original/weights.json",
        }
    ]


@pytest.mark.slow
def test_progress_shows_on_a_terminal_and_only_there(project, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    project.suite(checks="[checks.Fidelity()]")
    assert "running original" not in project.command("refresh").stdout
    ours, theirs = pty.openpty()
    subprocess.run(
        [sys.executable, "-m", "harness", "check", "--harness-no-cache"], stdout=theirs, check=True, timeout=60
    )
    assert b"running original on onnxruntime: sample 1" in os.read(ours, 1 << 16)
    for descriptor in (ours, theirs):
        os.close(descriptor)


@pytest.mark.parametrize("name", ["check", "refresh", "list"])
def test_a_suite_file_that_pytest_passes_over_is_named(project, command, name):
    project.write('net = Suite("net", "model.onnx")', name="gate.py")
    status, _, error = command(name)
    assert status == 2
    assert "gate.py seems to declare a suite, but pytest collects only files named test_*.py" in error
