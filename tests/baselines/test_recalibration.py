"""A model that is calibrated on another draw of the same data."""

import json
from dataclasses import replace

import numpy as np
import pytest

from harness.baselines import file_format
from harness.baselines.compare import compare
from harness.baselines.recalibration import review_chance_drops
from harness.baselines.refresh import RefreshPolicy, refresh_baseline
from harness.core.errors import HarnessError
from harness.core.observation import Baseline, Fingerprint, Observation
from harness.core.tolerance import Tolerance
from harness.core.verdict import Status
from harness.engine.judging import allow_for_recalibration
from tests.support import models

# Quarters that fall short of the whole draw by this much add 2 dB to the tolerance of 0.5 dB.
SHORTFALL_DB = 2 / 3
# The seeds of two draws of digits. The second gives a lower SNR, by more than the tolerance.
GOOD_DRAW = 0
UNLUCKY_DRAW = 1


def figures(snr_db, draw="a", samples=100, **facts):
    provenance = {
        "model": f"built from {draw}",
        "original model": "float",
        "recipe": "Static()",
        "calibration data": f"{samples:,} samples ({draw})",
        **facts,
    }
    tolerances = {"snr_db[y]": Tolerance(absolute=0.5, better="higher")}
    return Observation({"snr_db[y]": snr_db}, tolerances, data=Fingerprint("test", 400), provenance=provenance)


def judge(observed, stored, quarters_db=None):
    if quarters_db is None:
        quarters_db = [max(observed.metrics.values()) - SHORTFALL_DB] * 4
    verdict = compare(observed, stored.figures)
    return allow_for_recalibration(verdict, observed, stored, lambda: [figures(snr_db) for snr_db in quarters_db])


def record(observed, stored, allow_worse=False):
    """Refresh with a reason, and read the baseline back from its file. It is None if the refresh refuses."""
    policy = RefreshPolicy("recalibrated", allow_worse)
    baseline = refresh_baseline(observed, stored, judge(observed, stored), policy)
    return baseline and file_format.loads(file_format.dumps(baseline).encode())


def review(old, new):
    return review_chance_drops(compare(new.figures, old.figures), old, new).status


@pytest.mark.parametrize(
    ("observed", "status"),
    [
        (figures(39.6, "b"), Status.PASSED),
        (figures(37.6, "b"), Status.STALE),
        (figures(37.4, "b"), Status.REGRESSED),
        (figures(38, "b", samples=2000), Status.STALE),
        (figures(38, "b", samples=50), Status.STALE),
        (figures(38, "b", samples=49), Status.REGRESSED),
        (figures(38, "b", samples=1), Status.REGRESSED),
        (figures(38, "a", model="edited"), Status.REGRESSED),
        (figures(38, "b", recipe="Static(reduce_range=True)"), Status.REGRESSED),
        (figures(38, "b", **{"original model": "retrained"}), Status.REGRESSED),
        (figures(38, "b", **{"pytest-model-harness": "9.0"}), Status.STALE),
    ],
)
def test_what_another_draw_explains(observed, status):
    assert judge(observed, Baseline(figures(40))).status is status


@pytest.mark.parametrize(
    ("quarters_db", "spread_db"),
    [
        pytest.param((28, 28, 28, 28), 6.5, id="three times the shortfall"),
        pytest.param((26, 30, 30, 30), 6.5, id="one quarter falls short"),
        pytest.param((10, 10, 10, 10), 10.5, id="the bound of the shortfall"),
        pytest.param((28, 60, 60, 60), 3.5, id="a corrupt sample spoils one quarter and the whole"),
    ],
)
def test_the_spread_of_an_snr(quarters_db, spread_db):
    observed = figures(30, "b")
    assert judge(observed, Baseline(figures(30 + spread_db - 0.1)), quarters_db).status is Status.STALE
    assert judge(observed, Baseline(figures(30 + spread_db + 0.1)), quarters_db).status is Status.REGRESSED


def test_another_draw_does_not_excuse_a_switch_to_another_metric():
    tolerances = {"kl[y]": Tolerance(absolute=0.1, better="lower")}
    switched = replace(figures(0, "b"), metrics={"kl[y]": 5.0}, tolerances=tolerances)
    assert judge(switched, Baseline(figures(40))).status is Status.REGRESSED


def test_a_quarter_that_cannot_be_built_leaves_the_regression():
    def measure_quarters():
        raise HarnessError("The calibration data are all zero.", "Give other data.")

    observed = figures(38, "b")
    verdict = allow_for_recalibration(compare(observed, figures(40)), observed, Baseline(figures(40)), measure_quarters)
    assert verdict.status is Status.REGRESSED
    assert verdict.remarks[-1].text.endswith("The calibration data are all zero.")


def test_drops_do_not_add_up_to_more_than_one_spread():
    first = Baseline(figures(40))
    second = record(figures(39, "b"), first)
    third = record(figures(38, "c"), second)
    assert not third.accepted.allow_worse
    assert (review(first, second), review(second, third), review(first, third)) == (Status.STALE,) * 3

    assert record(figures(37, "d"), third) is None
    assert "earlier recalibrations have used 2" in judge(figures(37, "d"), third).remarks[-1].text


def test_a_recovery_pays_a_drop_back():
    dropped = record(figures(38, "b"), Baseline(figures(40)))
    recovered = record(figures(39.5, "c"), dropped)
    assert judge(figures(37.6, "d"), recovered).status is Status.STALE
    assert judge(figures(37.4, "d"), recovered).status is Status.REGRESSED


def test_allow_worse_starts_afresh():
    dropped = record(figures(38, "b"), Baseline(figures(40)))
    accepted = record(figures(30, "c"), dropped, allow_worse=True)
    assert judge(figures(28, "d"), accepted).status is Status.STALE


def test_diff_sees_a_baseline_that_forgot_its_earlier_drop():
    dropped = record(figures(38, "b"), Baseline(figures(40)))
    forgetful = record(figures(36, "c"), Baseline(dropped.figures))
    assert review(dropped, forgetful) is Status.REGRESSED
    assert review(dropped, Baseline(dropped.figures)) is Status.REGRESSED


def test_diff_grants_no_spread_that_was_not_measured():
    assert review(Baseline(figures(40)), Baseline(figures(39, "b"))) is Status.REGRESSED


def draw(seed):
    images, _ = models.digits()
    return images[np.random.default_rng(seed).choice(len(images), 64, replace=False)]


@pytest.fixture
def calibrate(project):
    """A function that replaces the calibration data of a suite that is recorded on main."""

    def calibrate(images):
        np.savez(project.path / "calibration.npz", image=images)

    project.suite(
        calibration='data.Npz("calibration.npz")',
        recipes='{"int8": recipes.Static(per_channel=True)}',
        checks="[checks.Fidelity()]",
    )
    calibrate(draw(GOOD_DRAW))
    project.record()
    project.commit()
    project.git("switch", "-qc", "work")
    return calibrate


@pytest.mark.slow
def test_an_unlucky_draw_needs_only_a_reason(project, command, calibrate):
    before = project.baseline("net/int8/fidelity")["metrics"]["snr_db[logits]"]
    calibrate(draw(UNLUCKY_DRAW))
    message = project.gate().only_failure()
    assert "the baseline for fidelity is stale" in message
    assert "within the spread of such draws" in message
    assert "--allow-worse" not in message

    assert project.refresh(accept="a new draw").status == 0
    assert project.baseline("net/int8/fidelity")["metrics"]["snr_db[logits]"] < before - 0.5
    status, out, _ = command("diff", "--base", "main", "--json")
    assert (status, [change["reason"] for change in json.loads(out)["changes"]]) == (0, ["a new draw"])

    project.edit_baseline("net/int8/fidelity", lambda document: document["accepted"].pop("chance_drops"))
    assert command("diff", "--base", "main")[0] == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    "spoil", [lambda images: images[:1], lambda images: images * 2, lambda images: images / 2], ids=["one", "2", "0.5"]
)
def test_a_bad_draw_stays_regressed(project, calibrate, spoil):
    calibrate(spoil(draw(UNLUCKY_DRAW)))
    assert "fidelity regressed" in project.refresh(accept="a new draw").only_failure()
