"""Installed into an empty environment outside the checkout, it gates a model."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.support import models

SUITE = """\
from harness import Suite, data, recipes

calibration, evaluation = data.Npz("test.npz", labels="labels").split(50)
Suite("net", "model.onnx", calibration=calibration, evaluation=evaluation, recipes={"int8": recipes.Static()},
      runtimes=["onnxruntime", "openvino"])
"""


def call(*command, cwd, status=0):
    environment = {
        name: value for name, value in os.environ.items() if not name.startswith(("PYTHON", "PYTEST", "GIT"))
    }
    result = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True, check=False)
    assert result.returncode == status, result.stdout + result.stderr
    return result.stdout


def from_a_wheel(folder):
    call(sys.executable, "-m", "build", "--outdir", folder, cwd=models.ROOT)
    return next(folder.glob("*.whl"))


def from_git(folder):
    """The working tree as a repository of its own, so that work which is not committed yet is tested too."""
    for name in call("git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=models.ROOT).splitlines():
        if (models.ROOT / name).exists():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(models.ROOT / name, folder / name)
    for arguments in (["init"], ["add", "."], ["commit", "--message", "All"]):
        call("git", "-c", "user.name=test", "-c", "user.email=test@example.invalid", *arguments, cwd=folder)
    return f"git+{folder.as_uri()}"


@pytest.mark.slow
@pytest.mark.parametrize("source", [from_a_wheel, from_git])
def test_a_fresh_install_gates_a_model(tmp_path, source):
    work, programs = tmp_path / "work", tmp_path / "venv/bin"
    work.mkdir()
    call(sys.executable, "-m", "venv", "venv", cwd=tmp_path)
    call(
        programs / "pip",
        "install",
        "--no-compile",
        "-c",
        models.ROOT / "constraints.txt",
        source(tmp_path / "source"),
        cwd=work,
    )
    for path in (models.DIGITS, models.DIGITS_DATA):
        shutil.copy(path, work)
    (work / "test_net.py").write_text(SUITE)

    call(programs / "harness", "refresh", cwd=work)
    assert "14 passed" in call(programs / "pytest", cwd=work)
    models.edit_weight(work / "model.onnx", "conv2.weight", models.pruned(0.5))
    assert "conv2   sparsity" in call(programs / "harness", "check", cwd=work, status=1)

    first_steps = tmp_path / "first"
    first_steps.mkdir()
    shutil.copy(models.DIGITS, first_steps)
    shutil.copy(work / "model.onnx", first_steps / "pruned.onnx")
    assert "conv2" in call(programs / "harness", "compare", "model.onnx", "pruned.onnx", cwd=first_steps)
    for arguments in (["init", "model.onnx"], ["refresh"], ["check"], ["report", "--html", "report.html"]):
        call(programs / "harness", *arguments, cwd=first_steps)
    shutil.rmtree(tmp_path / "venv")
