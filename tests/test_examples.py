"""The CI examples and the pre-commit hook: their commands run, and their files are valid."""

import shutil
import subprocess
import tomllib

import pytest
import yaml
from packaging.requirements import Requirement

from tests.support.models import ROOT


def loaded(name):
    return yaml.safe_load((ROOT / name).read_text())


def scripts(service):
    jobs = loaded(f"examples/{service}.yml")
    if service == "github":
        return {name: [step.get("run", "") for step in job["steps"]] for name, job in jobs["jobs"].items()}
    return {name: job["script"] for name, job in jobs.items() if "script" in job}


def list_commands(service, job, variables):
    """The arguments of each `harness` command of a job, as a shell expands them."""
    commands = []
    for line in scripts(service)[job]:
        if line.startswith("harness"):
            words = subprocess.check_output(["/bin/sh", "-c", f"printf '%s\\n' {line}"], env=variables, text=True)
            commands.append(words.splitlines()[1:])
    return commands


@pytest.mark.slow
@pytest.mark.parametrize("service", ["github", "gitlab"])
def test_the_jobs_commands(project, command, service):
    project.suite(recipes='{"shipped": recipes.Prebuilt("shipped.onnx")}', checks="[checks.Weights()]")
    project.record()
    project.commit()
    project.git("update-ref", "refs/remotes/origin/main", "HEAD")

    def run(job, shard=0):
        values = dict.fromkeys(("SHARD", "CI_NODE_INDEX"), str(shard))
        values |= dict.fromkeys(("SHARDS", "CI_NODE_TOTAL"), "2")
        values |= {"GITHUB_BASE_REF": "main", "CI_MERGE_REQUEST_DIFF_BASE_SHA": "main"}
        return [command(*arguments)[0] for arguments in list_commands(service, job, values)]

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


@pytest.mark.parametrize(("target", "base"), [("tip", "tip"), ("", "fork")], ids=["merged results", "plain"])
def test_gitlab_compares_with_the_commit_that_the_pipeline_builds_on(target, base):
    variables = {"CI_MERGE_REQUEST_TARGET_BRANCH_SHA": target, "CI_MERGE_REQUEST_DIFF_BASE_SHA": "fork"}
    assert ["diff", "--base", base] in list_commands("gitlab", "pre-merge", variables)


def test_the_hook_runs_only_where_it_can_stop_a_change():
    (hook,) = loaded(".pre-commit-hooks.yaml")
    assert hook["stages"] == ["pre-commit", "pre-merge-commit", "pre-push", "manual"]


def test_the_dependencies_rule_out_telemetry_that_cannot_be_turned_off():
    dependencies = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    versions = {requirement.name: requirement.specifier for requirement in map(Requirement, dependencies)}
    assert list(versions["openvino-telemetry"].filter(["2025.2.0", "2026.4.0", "2026.5.0"])) == ["2026.5.0"]


@pytest.mark.slow
def test_the_workflow_passes_actionlint():
    assert shutil.which("actionlint"), "Install actionlint."
    done = subprocess.run(["actionlint", ROOT / "examples/github.yml"], capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout) == (0, "")
