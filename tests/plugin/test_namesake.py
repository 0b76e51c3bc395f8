"""A project that has a package of its own named `harness`, and does not use ours."""

import subprocess
import sys
from pathlib import Path

import pytest

AS_MODULE = [sys.executable, "-m", "pytest"]
AS_PROGRAM = [str(Path(sys.executable).with_name("pytest"))]


def run(command, folder):
    done = subprocess.run([*command, "-W", "error"], cwd=folder, capture_output=True, text=True, check=False)
    assert (done.returncode, "1 passed" in done.stdout) == (0, True), done.stdout + done.stderr


@pytest.mark.parametrize("command", [AS_MODULE, AS_PROGRAM], ids=["python -m pytest", "pytest"])
def test_their_package_is_the_one_that_their_tests_get(tmp_path, command):
    (tmp_path / "harness").mkdir()
    for name in ("__init__", "suite", "core"):
        (tmp_path / f"harness/{name}.py").write_text("THEIRS = True")
    test = "import harness.core, harness.suite\ndef test_it(): assert harness.THEIRS and harness.core.THEIRS"
    (tmp_path / "test_theirs.py").write_text(test)
    run(command, tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("autoload", ["", "1"], ids=["with autoload", "without"])
def test_naming_our_plugin_still_works(tmp_path, monkeypatch, autoload):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", autoload)
    (tmp_path / "test_ours.py").write_text("def test_it(model_baseline): model_baseline.check({'a': 1})")
    run([*AS_PROGRAM, "-p", "harness.plugin", "--harness-refresh"], tmp_path)
    assert (tmp_path / "baselines/_tests/test_ours/test_it.json").exists()
