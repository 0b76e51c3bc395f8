"""Tests that did not run: a strict run fails and says why, and any other run counts them."""

import json
import shutil
from xml.etree import ElementTree

import pytest

from tests.support.models import edit_weight, pruned

XDIST = ("-p", "xdist", "-n", "2")
OTHER = "def test_other(model_baseline):\n    model_baseline.check({'a': 1})"
SHIPPED = "test_gate.py::net::weights[shipped]"


def declare(project, before="", **arguments):
    project.suite(
        before, recipes='{"shipped": recipes.Prebuilt("shipped.onnx")}', checks="[checks.Weights()]", **arguments
    )


@pytest.fixture
def recorded(project):
    """A suite with two cases and a hand-written test, all of which pass."""
    declare(project)
    project.write(OTHER, "test_other.py")
    project.record()
    return project


@pytest.fixture
def ruined(recorded):
    edit_weight(recorded.shipped, "conv2.weight", pruned(0.9))
    return recorded


def test_a_whole_run_passes_beside_files_that_do_not_count(recorded):
    baselines = recorded.path / "baselines"
    for name in ("gone/original/weights@arm.json", "_removed/record.json", "net/shipped/weights@arm.json"):
        (baselines / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(baselines / "net/shipped/weights.json", baselines / name)
    (baselines / "timings.json").write_text('{"tool": "another"}')
    recorded.write("def test_plain():\n    pytest.skip()\ndef test_more():\n    pass", "test_plain.py")
    recorded.write("pytest.importorskip('no_such_library')", "test_gpu.py")
    declare(recorded, marks="pytest.mark.xfail")  # Its tests pass all the same.
    run = recorded.gate("--harness-strict", "-k", "not more")
    assert (run.status, "did not run" in run.output) == (0, False), run.output
    run = recorded.gate("--harness-strict", "--harness-variant=arm")
    assert (run.status, "  baselines/gone/original/weights@arm.json" in run.output) == (1, True)
    assert "did not run" not in recorded.gate("test_plain.py").output


@pytest.mark.parametrize(
    ("selection", "count", "listed"),
    [
        (["-o", "addopts=-k 'not shipped'"], "1 case did not run: 1 deselected.", SHIPPED),
        (["--deselect", SHIPPED], "1 case did not run: 1 deselected.", SHIPPED),
        (["test_gate.py::net::weights[original]"], "2 cases did not run: 1 deselected, 1 not collected.", SHIPPED),
        (["--ignore=test_gate.py"], "2 cases did not run: 2 not collected.", "baselines/net/shipped/weights.json"),
        (["test_other.py"], "2 cases did not run: 2 not collected.", "baselines/net/shipped/weights.json"),
    ],
    ids=["addopts", "deselect", "id", "ignore", "path"],
)
def test_a_selection_that_leaves_out_the_ruined_model(ruined, command, selection, count, listed):
    status, out, _ = command("check", *selection)
    assert (status, count in out) == (0, True), out
    status, out, _ = command("check", "--harness-strict", *selection)
    assert (status, f"\n  {listed}\n" in out) == (1, True), out
    status, out, _ = command("report")
    assert (status, f"LEFT OUT {listed}: " in out) == (1, True)


def test_a_file_that_skips_itself(ruined, command):
    declare(ruined, "pytest.importorskip('no_such_library')")
    status, out, _ = command("check")
    assert (status, "test_gate.py did not run." in out, "2 cases did not run" in out) == (0, True, True)
    run = ruined.gate("--harness-strict")
    assert (run.status, "'no_such_library'\n  test_gate.py\n" in run.output) == (1, True), run.output
    shutil.rmtree(ruined.path / "baselines/net")
    assert ruined.gate("--harness-strict").status == 1


@pytest.mark.slow
def test_a_check_in_which_no_test_ran(ruined, command):
    declare(ruined, marks="pytest.mark.skip(reason='no licence')")
    status, out, _ = command("check", "test_gate.py")
    assert (status, "No test of the gate ran" in out, "2 skipped, 1 not collected." in out) == (2, True, True)
    assert "ran no test: 2 skipped" in command("report")[1]
    assert command("check")[0] == 0
    status, out, _ = command("check", "--harness-strict")
    assert (status, "Skipped: no licence\n  test_gate.py::net::" in out) == (1, True)
    assert command("check", "--harness-strict", "-k", "nothing")[0] == 1


@pytest.mark.parametrize("flag", ["--collect-only", "--setup-only"])
def test_a_check_that_addopts_keeps_from_running_tests(ruined, command, flag):
    assert command("check", "-o", f"addopts={flag}")[0] == 2
    assert command("list", "--harness-strict")[0] == 0


def test_an_xfailed_regression_fails_every_report_and_a_strict_run(ruined, command):
    declare(ruined, marks="pytest.mark.xfail")
    status, out, _ = command("check")
    assert (status, command("report")[0], "An xfail mark hides 1 failure" in out) == (0, 1, True)
    _, out, _ = command("report", "--junit=r.xml", "--markdown=r.md", "--html=r.html", "--csv=r.csv")
    headline = "The model gate failed: 1 failed, 2 passed, of 3 tests"
    for text in (out, (ruined.path / "r.md").read_text(), (ruined.path / "r.html").read_text()):
        assert (headline in text, "(xfail): weights" in text) == (True, True)
    assert len(ElementTree.parse("r.xml").findall(".//failure")) == 1
    assert ",True," in (ruined.path / "r.csv").read_text()

    # The first release stored such a result as a pass.
    document = json.loads((ruined.path / ".harness/results/gate.json").read_text())
    for result in document["results"]:
        result.pop("xfailed", None)
        result["failed"] = False
    del document["checksum"]
    (ruined.path / "old.json").write_text(json.dumps(document | {"schema": 1}))
    assert command("report", "old.json")[0] == 1

    status, out, _ = command("check", "--harness-strict")
    assert (status, "Marked xfail, and " in out, f"  {SHIPPED}" in out) == (1, True, True)


def test_a_run_that_stops_early_or_repeats_only_its_failures(ruined):
    run = ruined.pytester.runpytest("-x")
    run.stdout.fnmatch_lines(["1 case did not run: 1 not reached."])
    shutil.copyfile(ruined.model, ruined.shipped)
    run = ruined.pytester.runpytest("--lf", "--harness-strict")
    run.assert_outcomes(passed=1, deselected=2)
    run.stdout.fnmatch_lines(["  test_gate.py::net::weights?original?", "  test_other.py::test_other"])
    assert run.ret == 1


def test_an_error_in_collection_keeps_its_exit_status(recorded, command):
    recorded.write("1 / 0")
    assert command("check", "--harness-strict")[0] == 2
    run = recorded.gate("--harness-strict", "--continue-on-collection-errors")
    assert (run.status, "  baselines/net/shipped/weights.json" in run.output) == (1, True)


@pytest.mark.slow
def test_shards_are_strict_about_what_is_in_none_of_them(recorded, command):
    def run_shards(*arguments):
        return [command("check", "--harness-strict", f"--harness-shard={n}/2", *arguments)[0] for n in (1, 2)]

    assert (run_shards(), command("report")[0]) == ([0, 0], 0)
    assert run_shards("-k", "not shipped") == [1, 1]
    assert command("report")[1].endswith("The model gate failed: 1 left out, 2 passed, of 3 tests.\n")
    assert command("check", "--harness-strict", "--harness-shard=9/9")[0] == 0


@pytest.mark.parametrize("flag", ["--harness-shard 9/9", "--harness_shard=1/2"])
def test_a_shard_in_addopts_is_refused(recorded, command, flag):
    (recorded.path / "pytest.ini").write_text(f"[pytest]\naddopts = {flag}\n")
    status, _, error = command("check", "--harness-strict")
    assert (status, "addopts has --harness-shard" in error) == (2, True)
    assert command("check")[0] == 0


def test_a_suite_that_no_test_file_collects(recorded):
    recorded.write("Suite('lost', 'model.onnx', checks=[checks.Weights()])", "conftest.py")
    assert "1 case did not run: 1 not collected." in recorded.gate().output
    run = recorded.gate("--harness-strict")
    assert (run.status, "  conftest.py::lost::weights[original]" in run.output) == (1, True)


LATE = "def test_late():\n    suite = Suite('late', 'model.onnx')\n"


def test_a_suite_that_is_made_inside_a_test(recorded):
    recorded.write(LATE, "test_late.py")
    warning = "The suite 'late' at test_late.py:7 was made too late to be collected, so it never ran. Declare it at"
    for flags, status in ((["-Wdefault"], 0), (["-Werror"], 1), (["-Wignore", "--harness-strict"], 1)):
        run = recorded.gate(*flags)
        assert (run.status, warning in run.output) == (status, True), run.output


def test_a_late_suite_that_other_code_runs_gives_no_warning(recorded):
    claim = (
        "    from harness.suite import get_declaration, unclaimed\n    unclaimed.claim_suite(get_declaration(suite))"
    )
    recorded.write(LATE + claim, "test_late.py")
    assert recorded.gate("--harness-strict").status == 0


@pytest.mark.slow
def test_workers_give_the_same_account(recorded):
    assert recorded.command("check", "--harness-strict", *XDIST, "--dist=loadgroup").returncode == 0
    assert recorded.command("check", "--harness-strict", *XDIST, "--harness-shard=9/9").returncode == 0
    assert recorded.command("check", "--harness-strict", *XDIST, "-k", "nothing").returncode == 1
    recorded.write(f"pytest.importorskip('no_such_library')\n{OTHER}", "test_other.py")
    recorded.write(LATE, "test_late.py")
    run = recorded.pytester.runpytest_subprocess("--harness-strict", *XDIST, "-k", "not shipped")
    listed = [line.strip() for line in run.outlines if line.startswith(("  test_", "  baselines/"))]
    assert listed == ["test_other.py", SHIPPED, "baselines/_tests/test_other/test_other.json", "test_late.py:7"]
    assert run.ret == 1
