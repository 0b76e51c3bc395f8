import json

import pytest

SUITE = 'Suite("{}", "model.onnx", checks=[checks.Weights(){}])\n'
HAND_WRITTEN = "def test_{}(model_baseline):\n    model_baseline.check({{'f': 1}})\n"


@pytest.fixture
def recorded(project):
    project.write(
        SUITE.format("a", ", checks.Memory()") + HAND_WRITTEN.format("x") + HAND_WRITTEN.format("y"), "test_a.py"
    )
    project.write(SUITE.format("b", "") + HAND_WRITTEN.format("z"), "test_b.py")
    project.record()
    return set(project.files())


@pytest.mark.slow
@pytest.mark.parametrize(
    "arguments", ["", "-k nothing", "test_a.py", "test_a.py::test_x", "--ignore test_b.py", "-p xdist -n 2", "--lf"]
)
def test_a_selection_removes_only_what_has_no_test(project, command, recorded, arguments):
    project.write(SUITE.format("a", "") + HAND_WRITTEN.format("x") + HAND_WRITTEN.format("y"), "test_a.py")
    status, out, _ = command("prune", *arguments.split())
    assert (status, recorded - set(project.files())) == (0, {"a/original/memory.json"})
    assert "removing baselines/a/original/memory.json" in out


@pytest.mark.parametrize("skip", ['pytest.importorskip("no_such_library")\n', "pytestmark = pytest.mark.skip\n"])
def test_skipped_tests_keep_their_baselines(project, command, recorded, skip):
    project.write(skip + SUITE.format("b", "") + HAND_WRITTEN.format("z"), "test_b.py")
    assert (command("prune")[0], set(project.files())) == (0, recorded)


def test_nothing_goes_after_an_error_in_collection(project, command, recorded):
    (project.path / "test_a.py").unlink()
    project.write("1 / 0", "test_b.py")
    status, _, error = command("prune")
    assert (status, "ZeroDivisionError" in error, set(project.files())) == (2, True, recorded)


def test_check_notices_a_file_that_was_deleted_whole_beside_a_skipped_one(project, command, recorded):
    (project.path / "test_b.py").unlink()
    (project.path / "test_gpu.py").write_text('import pytest\npytest.importorskip("no_such_library")')
    status, out, _ = command("prune", "--check", "--json")
    gone = ["baselines/_tests/test_b/test_z.json", "baselines/b/original/weights.json"]
    assert (status, json.loads(out)["unowned"], set(project.files())) == (1, gone, recorded)
    assert command("prune")[0] == 0
    assert not (project.path / "baselines/b").exists()


def test_variants_and_the_files_of_other_tools_stay(project, command, recorded):
    folder = project.path / "baselines"
    (folder / "b/original/weights@arm.json").write_bytes((folder / "b/original/weights.json").read_bytes())
    (folder / "images").mkdir()
    (folder / "images/plot.json").write_text("{}")
    before = set(project.files())
    assert (command("prune", "--harness-variant", "x86")[0], set(project.files())) == (0, before)
    command("prune", "--drop-variant", "arm")
    assert before - set(project.files()) == {"b/original/weights@arm.json"}


@pytest.mark.slow
def test_a_suite_that_a_skipped_file_imports_or_that_is_run_by_its_path(project, command, recorded):
    project.write(SUITE.format("b", ""), "zoo.py")
    (project.path / "test_b.py").write_text('import pytest\npytest.importorskip("no_such_library")\nimport zoo')
    assert (command("prune")[0], command("prune", "--check")[0], set(project.files())) == (0, 0, recorded)
    project.write(HAND_WRITTEN.format("z"), "test_b.py")
    assert (command("prune")[0], command("prune", "--check")[0], set(project.files())) == (0, 1, recorded)
    assert command("prune", "--check", "zoo.py", "test_a.py", "test_b.py")[0] == 0


def test_a_list_of_parameters_that_is_empty_here(project, command):
    source = "@pytest.mark.parametrize('n', {})\ndef test_a(model_baseline, n):\n    model_baseline.check({{'f': 1}})"
    project.write(source.format("['a.onnx', 'B']"))
    project.record()
    project.write(source.format("[]"))
    assert (command("prune")[0], len(project.files())) == (0, 2)
