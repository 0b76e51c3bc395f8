"""A user's folder, and real pytest runs in it."""

import json
import shutil
import subprocess
import sys
import textwrap
from dataclasses import dataclass

from tests.support.models import DIGITS, DIGITS_DATA

HEADER = """\
import numpy as np
import pytest
from harness import Suite, checks, data, metrics, recipes, runtimes

DATA = data.Npz("test.npz", inputs={"image": "images"}, labels="labels")
"""


@dataclass
class Run:
    """Tests are named by the last part of their id, as in `weights[shipped]`."""

    status: int
    output: str
    passed: set
    failed: dict
    skipped: set

    def only_failure(self):
        assert self.status == 1
        assert len(self.failed) == 1, self.output
        return next(iter(self.failed.values()))


class Project:
    def __init__(self, pytester):
        self.pytester, self.path = pytester, pytester.path
        self.model, self.shipped, self.data = (self.path / name for name in ("model.onnx", "shipped.onnx", "test.npz"))
        for source, target in ((DIGITS, self.model), (DIGITS, self.shipped), (DIGITS_DATA, self.data)):
            shutil.copyfile(source, target)
        pytester.makeini("[pytest]\nfilterwarnings = error")

    def write(self, source, name="test_gate.py"):
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        (self.path / name).write_text(HEADER + textwrap.dedent(source), encoding="utf-8")

    def suite(self, before="", **arguments):
        """A suite named "net". The arguments are source text."""
        given = {"model": '"model.onnx"', "evaluation": "DATA", **arguments}
        listed = ", ".join(f"{name}={value}" for name, value in given.items())
        self.write(f'{textwrap.dedent(before)}\nnet = Suite("net", {listed})\n')

    def gate(self, *arguments):
        result = self.pytester.runpytest_inprocess("-p", "no:cacheprovider", *arguments)
        passed, skipped, failed = result.reprec.listoutcomes() if hasattr(result.reprec, "listoutcomes") else [()] * 3

        def name(report):
            return report.nodeid.rpartition("::")[2]

        return Run(
            int(result.ret),
            result.stdout.str() + result.stderr.str(),
            set(map(name, passed)),
            {name(report): report.longreprtext for report in failed},
            set(map(name, skipped)),
        )

    def refresh(self, *arguments, accept=None, allow_worse=False):
        flags = [f"--harness-accept={accept}"] * bool(accept) + ["--harness-allow-worse"] * allow_worse
        return self.gate("--harness-refresh", *flags, *arguments)

    def record(self, *arguments):
        run = self.refresh(*arguments)
        assert run.status == 0, run.output
        return run

    def command(self, *arguments, cwd=None):
        command = [sys.executable, "-B", "-m", "harness", *arguments]
        return subprocess.run(command, cwd=cwd or self.path, capture_output=True, text=True, timeout=120, check=False)

    def baseline(self, key):
        return json.loads((self.path / "baselines" / f"{key}.json").read_text())

    def edit_baseline(self, key, change):
        document = self.baseline(key)
        change(document)
        (self.path / "baselines" / f"{key}.json").write_text(json.dumps(document))

    def files(self):
        folder = self.path / "baselines"
        return {p.relative_to(folder).as_posix(): p.read_bytes() for p in folder.rglob("*") if p.is_file()}

    def git(self, *arguments, cwd=None):
        identity = ["-c", "user.name=tests", "-c", "user.email=tests@example.invalid", "-c", "commit.gpgsign=false"]
        return subprocess.check_output(["git", *identity, *arguments], cwd=cwd or self.path, text=True)

    def commit(self):
        if not (self.path / ".git").exists():
            self.git("init", "-q", "-b", "main")
        self.git("add", "-A")
        self.git("commit", "-qm", "A step", "--allow-empty")
