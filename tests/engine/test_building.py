"""Recipes of a user's own, defined in a test file and run in a child process."""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress

import psutil
import pytest

from tests.support import models


def recipe(project, body, checks="[checks.Weights()]", **arguments):
    lines = "".join(f"\n        {line}" for line in body.splitlines())
    before = f"import os, subprocess, time\nSHARE = 0.5\nclass Mine:\n    def build(self, model, calibration):{lines}"
    project.suite(before, recipes='{"mine": Mine()}', checks=checks, **arguments)


def has_ended(pid):
    deadline = time.monotonic() + 20
    with suppress(psutil.NoSuchProcess):
        while psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE:
            if time.monotonic() > deadline:
                return False
            time.sleep(0.05)
    return True


@pytest.mark.parametrize("mode", ["prepend", "importlib"])
def test_a_recipe_may_spoil_its_copy_and_its_folder(project, mode):
    body = f"""\
import onnx
assert os.getpid() != {os.getpid()}
assert [feed["image"].shape for feed in calibration] == [(1, 1, 8, 8)] * 3 == [f["image"].shape for f in calibration]
proto = onnx.load(model)
weight = onnx.numpy_helper.to_array(proto.graph.initializer[0]).copy()
weight[: int(SHARE * len(weight))] = 0
proto.graph.initializer[0].CopyFrom(onnx.numpy_helper.from_array(weight, "conv1.weight"))
onnx.save(proto, model)
open("litter", "w").close()
return model"""
    recipe(project, body, calibration="DATA.split(3)[0]")
    project.record(f"--import-mode={mode}")
    assert project.baseline("net/mine/weights")["layers"][0]["sparsity"] == 0.5
    assert project.model.read_bytes() == models.DIGITS.read_bytes()
    assert not (project.path / "litter").exists()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("body", "said"),
    [
        ("print('last words', flush=True)\nos.kill(os.getpid(), 11)", ["killed by SIGSEGV", "last words"]),
        ("raise SystemExit(0)", ["exited with status 0 before it gave a model"]),
        ("return 1 / 0", ["ZeroDivisionError", "return 1 / 0"]),
        ("pass", ["returned a NoneType"]),
        ("model.write_bytes(b'')\nreturn model", ["model.onnx is empty"]),
    ],
)
def test_a_recipe_that_goes_wrong_fails_its_own_tests_only(project, body, said):
    recipe(project, body)
    run = project.refresh()
    assert run.passed == {"weights[original]"}
    assert all(words in run.only_failure() for words in said), run.output


def hanging(project):
    pids = project.path / "pids"
    start = "child = subprocess.Popen(['sleep', '100'])"
    return pids, f"{start}\nopen({str(pids)!r}, 'w').write(f'{{os.getpid()}} {{child.pid}}')\ntime.sleep(100)"


@pytest.mark.slow
def test_a_recipe_that_hangs_is_ended_with_its_children(project):
    pids, body = hanging(project)
    recipe(project, body, recipe_timeout=4)
    assert "did not finish in 4 seconds" in project.refresh().only_failure()
    assert all(map(has_ended, pids.read_text().split()))


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
@pytest.mark.slow
def test_a_recipe_does_not_outlive_the_run(project, tmp_path, how):
    pids, body = hanging(project)
    recipe(project, body)
    with subprocess.Popen(
        [sys.executable, "-m", "harness", "refresh"],
        env={**os.environ, "TMPDIR": str(tmp_path)},
        stdout=subprocess.DEVNULL,
        # A shell starts its background jobs with SIGINT ignored, and children inherit that.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as run:
        while run.poll() is None and not (pids.exists() and pids.read_text()):
            time.sleep(0.05)
        run.send_signal(how)
    assert run.returncode != 0
    assert all(map(has_ended, pids.read_text().split()))
