import pytest

RECIPES = '{name: recipes.Prebuilt("shipped.onnx") for name in "abcd"}'


@pytest.fixture
def whole(project):
    project.suite("def test_plain():\n    pass", recipes=RECIPES, checks="[checks.Weights(), checks.Memory()]")
    project.record()
    return project.gate().passed


def test_each_test_runs_on_one_shard_with_the_others_of_its_recipe(project, whole):
    shards = [project.gate(f"--harness-shard={n}/3").passed for n in (1, 2, 3)]
    assert sorted(name for shard in shards for name in shard) == sorted(whole)
    recipes = [{name.partition("[")[2] for name in shard} for shard in shards]
    assert [len(names) for names in recipes] == [2, 2, 2]


def test_the_report_merges_shards_and_notices_what_is_wrong(project, command, whole):
    def shard(part, *arguments):
        assert project.gate("--harness-shard", part, f"--harness-results=out/{part[0]}/r.json", *arguments).status == 0

    shard("1/3")
    shard("3/3")
    status, out, _ = command("report", "out")
    assert (status, "shard 2 of 3 are missing" in out, "is incomplete" in out) == (2, True, True)
    shard("2/3")
    status, out, _ = command("report", "out")
    assert (status, out.splitlines()[-1]) == (0, "The model gate passed: 10 passed, of 10 tests.")
    shard("2/3", "-k", "weights")
    assert "collected different tests" in command("report", "out")[1]
    shard("2/3", "-k", "original")
    assert "collected different tests" in command("report", "out")[1]
    shard("2/2")
    assert "of different runs" in command("report", "out")[1]


@pytest.mark.slow
def test_a_shard_with_no_test_passes_only_if_others_have_some(project, whole):
    assert project.gate("--harness-shard=9/9").status == 0
    assert project.command("check", "--harness-shard=9/9", "-p", "xdist", "-n", "1").returncode == 0
    assert project.gate("--harness-shard=1/2", "-k", "nothing").status == 5


@pytest.mark.parametrize("text", ["0/2", "3/2", "1", "a/b"])
def test_a_wrong_shard(project, text):
    assert "Give I/N" in project.gate(f"--harness-shard={text}").output


def test_a_shard_from_an_earlier_commit(project, command, whole):
    for part in ("1/2", "2/2"):
        project.commit()
        project.gate(f"--harness-shard={part}")
    assert command("report")[:1] == (2,)
    project.gate("--harness-shard=1/2")
    assert command("report")[0] == 0
