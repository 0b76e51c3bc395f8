import pytest

from tests.support import models

ARM = "--harness-variant=arm"


@pytest.fixture
def recorded(project):
    project.suite(checks="[checks.Weights(), checks.Memory()]")
    project.record()
    return project


def test_a_variant_falls_back_to_the_plain_file_and_gets_none_where_that_passes(recorded):
    before = recorded.files()
    recorded.suite(checks="[checks.Weights(max_shift=0.01), checks.Memory()]")
    assert (recorded.gate(ARM).status, recorded.refresh(ARM).status) == (0, 0)
    assert recorded.files() == before


def test_a_variant_gets_its_own_file_by_the_usual_rules(recorded):
    before = recorded.files()
    models.hold_an_activation(recorded.model)
    assert "--allow-worse --harness-variant arm" in recorded.refresh(ARM, accept="other kernels").only_failure()
    assert recorded.refresh(ARM, accept="other kernels", allow_worse=True).status == 0
    after = recorded.files()
    assert after.pop("net/original/memory@arm.json")
    assert after == before
    assert recorded.gate(ARM).status == 0
    assert set(recorded.gate().failed) == set(recorded.gate("--harness-variant=other").failed) == {"memory[original]"}


def test_the_variant_file_of_a_deleted_check_has_no_owner(project):
    project.suite(checks="[checks.Weights(), checks.Memory()]")
    project.record(ARM, "-k", "memory")
    project.suite(checks="[checks.Weights()]")
    assert "memory@arm.json" in project.refresh().only_failure()


def test_a_failure_on_another_architecture_says_so(recorded):
    recorded.edit_baseline("net/original/memory", lambda found: found["provenance"].update(architecture="riscv64"))
    assert recorded.gate().status == 0
    models.hold_an_activation(recorded.model)
    assert "The baseline is from riscv64" in recorded.gate().only_failure()


@pytest.mark.parametrize(
    "flags",
    [
        ["--harness-variant=../up"],
        ["--harness-variant="],
        ["--harness-accept=why"],
        ["--harness-refresh", "--harness-allow-worse"],
        ["--harness-refresh", "--harness-accept= "],
        ["--harness-refresh", "--harness-accept", "test_gate.py::net::weights[original]"],
        ["--harness-refresh", "--harness-accept", "."],
        ["--harness-refresh", "--harness-check"],
    ],
)
def test_flags_that_cannot_be_used(project, flags):
    project.suite()
    assert project.gate(*flags).status == pytest.ExitCode.USAGE_ERROR
    assert not project.files()


def test_a_broken_floor_still_shows_the_baseline_and_its_architecture(project):
    project.suite(recipes='{"shipped": recipes.Prebuilt("shipped.onnx")}', checks="[checks.Accuracy(retain=0.99)]")
    project.record()
    project.edit_baseline("net/shipped/accuracy", lambda found: found["provenance"].update(architecture="riscv64"))
    models.edit_weight(project.shipped, "conv2.weight", models.pruned(0.95))
    message = project.gate().only_failure()
    assert all(words in message for words in ("past its floor", "baseline   observed", "The baseline is from riscv64"))
