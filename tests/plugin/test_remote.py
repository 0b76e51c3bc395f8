"""Workers behind a real sshd on loopback, which `.ci/sshd` starts. Each has a folder of its own."""

import os
import shutil
import sys

import pytest

from tests.support import models

CONFIG = os.environ.get("HARNESS_TEST_SSH_CONFIG")
pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not CONFIG, reason="HARNESS_TEST_SSH_CONFIG is not set: see .ci/sshd"),
]

LOGGED = """
    import os
    from pathlib import Path

    class Logged(recipes.Static):
        def build(self, model, calibration):
            with open({log!r}, "a") as log:
                print("SSH_CONNECTION" in os.environ, os.environ.get("HARNESS_THREADS"), file=log)
            return super().build(model, calibration)

    def test_figure(model_baseline):
        model_baseline.check({{"a": 1}})
"""


def test_remote_workers_refresh_and_gate_as_a_serial_run_does(project, tmp_path, monkeypatch):
    named = '{"int8": Logged(), "shipped": recipes.Prebuilt("shipped.onnx")}'
    project.suite(LOGGED.format(log=str(tmp_path / "log")), calibration="DATA.split(20)[0]", recipes=named)
    folders = [shutil.copytree(project.path, tmp_path / name) for name in ("one", "two")]
    workers = [f"--tx=ssh=loopback//ssh_config={CONFIG}//python={sys.executable}//chdir={path}" for path in folders]

    def remotely(*arguments):
        return project.command(*arguments, "--dist=worksteal", *workers)

    project.record()
    serial = project.files()
    shutil.rmtree(project.path / "baselines")
    monkeypatch.delenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD")
    done = remotely("refresh")
    assert (done.returncode, project.files()) == (0, serial), done.stdout + done.stderr
    assert not any((folder / "baselines").exists() for folder in folders)
    # The two share a machine, so they build once and halve its cores.
    assert (tmp_path / "log").read_text().splitlines()[1:] == [f"True {max(len(os.sched_getaffinity(0)) // 2, 1)}"]

    # The controller's baselines count, whatever a worker has.
    assert remotely("check").returncode == 0
    for folder in folders:
        models.edit_weight(folder / "shipped.onnx", "conv2.weight", models.pruned(0.9))
        assert project.command("refresh", "-k", "shipped", cwd=folder).returncode == 0
    done = remotely("check")
    assert (done.returncode, "net / shipped: accuracy regressed" in done.stdout) == (1, True)
    assert project.command("report").returncode == 1
