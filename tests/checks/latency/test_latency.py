"""Timing on a clock that the work itself advances, and in real runs only where the difference is manyfold."""

import random

import numpy as np
import pytest
from scipy.stats import quantile_test

from harness import HarnessError, checks, runtimes
from harness.checks.latency import timing
from tests.support import models
from tests.support.models import node
from tests.support.subjects import measure


@pytest.mark.parametrize("count", [8, 12, 13, 50, 2000])
def test_the_interval_is_that_of_scipy(count):
    values = np.random.default_rng(count).lognormal(size=count).tolist()
    assert timing.compute_median_interval(values) == tuple(quantile_test(values).confidence_interval(0.99))


def test_a_machine_that_drifts_and_stalls_does_not_move_the_ratio(monkeypatch):
    monkeypatch.setattr(timing, "_TURN_SECONDS", 0)
    now, noise = [1.0], random.Random(0)

    def taking(seconds):
        def work():
            now[0] += seconds * (1 + now[0] / 100) * (10 if noise.random() < 0.15 else 1)

        return work

    found = timing.measure_ratio(taking(0.03), taking(0.01), lambda: now[0], precision=0.01, seconds=60)
    assert 2.97 <= found.low <= 3 <= found.high <= 3.03


def products(path, count):
    nodes = [node("MatMul", f"t{index} w", f"t{index + 1}") for index in range(count)]
    return models.save(path, nodes, {"t0": ["n", 64, 256]}, {f"t{count}": None}, {"w": np.eye(256, dtype=np.float32)})


def test_the_real_settings_are_timed_on_the_threads_that_are_declared(tmp_path):
    loaded = []

    class Watched(runtimes.OpenVINO):
        in_process = True

        def load(self, path):
            loaded.append((self.portable, self.threads))
            return super().load(path)

    pair = products(tmp_path / "a.onnx", 1), products(tmp_path / "b.onnx", 2)
    check = checks.Latency(seconds=0, input_shapes={"t0": (2, 64, 256)})
    observed = [measure(check, *pair, runtimes=[Watched(threads=threads)]) for threads in (None, 2)]
    assert loaded == [(False, 1), (False, 1), (False, 2), (False, 2)]
    assert observed[1].conditions == {"latency_ratio": "inputs of [2, 64, 256] and 2 threads"}


@pytest.mark.slow
def test_a_slower_model_fails_and_no_refresh_lifts_the_floor(project):
    def declare(options):
        shipped = '{"shipped": recipes.Prebuilt("shipped.onnx")}'
        project.suite(evaluation="None", recipes=shipped, checks=f"[checks.Latency(max_slowdown=2, {options})]")

    products(project.model, 2)
    products(project.shipped, 2)
    declare("seconds=0")
    assert project.record().passed == {"latency[original]", "latency[shipped]"}
    products(project.shipped, 40)
    project.edit_baseline("net/shipped/latency", lambda found: found["provenance"].update(processor="Z80"))
    message = project.gate().only_failure()
    assert all(words in message for words in ("latency regressed", "milliseconds", "Z80", "--harness-variant"))
    declare("seconds=0, max_ratio=1")
    assert "asks for at most 1." in project.refresh(accept="please", allow_worse=True).only_failure()


WIDE = """
class Wide:
    name = "wide"

    def measure(self, subject):
        tolerance = checks.Tolerance(relative=0.2, better="lower")
        return checks.Observation({{"t": 1.0}}, {{"t": tolerance}}, intervals={{"t": (0.9, {high})}})
"""


@pytest.mark.parametrize("workers", [(), ("-p", "xdist.plugin", "-n", "1")], ids=["alone", "with a worker"])
def test_a_pass_that_may_hide_a_slowdown_says_so(project, workers):
    project.suite(WIDE.format(high=1.1), checks="[Wide()]")
    assert "Undecided" not in project.record().output
    project.suite(WIDE.format(high=3), checks="[Wide()]")
    run = project.gate(*workers)
    assert (run.status, "Undecided: t is 0.9 to 3, which may or may not be" in run.output) == (0, True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_slowdown": 0}, "no timing can meet"),
        ({"max_ratio": "1"}, "max_ratio is '1'"),
        ({"max_ratio": {"original": 1}}, "always 1"),
        ({"seconds": -1}, "seconds is -1"),
    ],
)
def test_wrong_declarations(options, message):
    with pytest.raises(HarnessError, match=message):
        checks.Latency(**options)
