"""The CI examples and the pre-commit hook: their commands run, and their files are valid."""

import shlex
import shutil
import subprocess
from string import Template

import pytest
import yaml

from tests.support.models import ROOT


def loaded(name):
    return yaml.safe_load((ROOT / name).read_text())


def scripts(service):
    jobs = loaded(f"examples/{service}.yml")
    if service == "github":
        return {name: [step.get("run", "") for step in job["steps"]] for name, job in jobs["jobs"].items()}
    return {name: job["script"] for name, job in jobs.items() if "script" in job}


@pytest.mark.parametrize("service", ["github", "gitlab"])
def test_the_jobs_commands(project, command, service):
    project.suite(recipes='{"shipped": recipes.Prebuilt("shipped.onnx")}', checks="[checks.Weights()]")
    project.record()
    project.commit()
    project.git("update-ref", "refs/remotes/origin/main", "HEAD")

    def run(job, shard=None):
        values = dict.fromkeys(("SHARD", "CI_NODE_INDEX"), shard) | dict.fromkeys(("SHARDS", "CI_NODE_TOTAL"), 2)
        values |= {"GITHUB_BASE_REF": "main", "CI_MERGE_REQUEST_DIFF_BASE_SHA": "main"}
        lines = [Template(line).substitute(values) for line in scripts(service)[job] if line.startswith("harness")]
        return [command(*shlex.split(line)[1:])[0] for line in lines]

    assert [run("gate", 1), run("report"), run("gate", 2), run("report"), run("pre-merge")] == [
        [0],
        [2],
        [0],
        [0],
        [0, 0],
    ]
    (hook,) = loaded(".pre-commit-hooks.yaml")
    (project.path / "baselines/net/shipped/weights.json").unlink()
    assert command(*hook["entry"].split()[1:], *hook["args"])[0] == 1


@pytest.mark.slow
def test_the_workflow_passes_actionlint():
    assert shutil.which("actionlint"), "Install actionlint."
    done = subprocess.run(["actionlint", ROOT / "examples/github.yml"], capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout) == (0, "")
