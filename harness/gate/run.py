"""One run of the gate, which measures tests, judges them against their baselines, and gives their results.

A run builds each model once, and assumes that the user's files do not change while it lasts.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from harness.baselines.refresh import RefreshPolicy
from harness.baselines.store import BaselineStore
from harness.checks import Decoding
from harness.core.cache_settings import CacheSettings
from harness.core.observation import Observation
from harness.core.verdict import Status, Verdict
from harness.engine.judging import MeasureQuarters, Outcome, judge
from harness.gate.machine import MachineResources, make_run_token
from harness.gate.measurements import pack_measurement
from harness.gate.results import make_result
from harness.report.failure.context import FailedTest
from harness.report.result import Result

if TYPE_CHECKING:
    from harness.engine.jobs.local import ChildKeeper
    from harness.engine.runner import ModelRunner
    from harness.suite import Case


@dataclass(frozen=True)
class RunSettings:
    """What a run is to do, and with what.

    Attributes:
        store: The project's baselines.
        cache: The settings of the cache.
        policy: What a refresh may record, or None in an ordinary run, which records nothing.
        dask_address: The address of the Dask scheduler that takes the builds and runs, if any.
        keeps_samples: Whether results get previews of the samples that changed most.
    """

    store: BaselineStore
    cache: CacheSettings
    policy: RefreshPolicy | None = None
    dask_address: str | None = None
    keeps_samples: bool = False


class GateRun:
    """One process's part in a run of the gate. Close it to end its child processes.

    Args:
        settings: The settings of the run.
        scratch_folder: The folder through which the run's processes share their work. The caller removes it.
        progress: A function that is told what is going on, in a few words.
        keeper: The holder of a child process that outlives the run, if there is one.
    """

    def __init__(
        self,
        settings: RunSettings,
        scratch_folder: Path,
        progress: Callable[[str], None],
        keeper: "ChildKeeper | None" = None,
    ) -> None:
        self._settings = settings
        self._scratch_folder = scratch_folder
        self._progress = progress
        self._keeper = keeper
        self._cleanups = ExitStack()

    @cached_property
    def runner(self) -> "ModelRunner":
        """The runner of the models. Its first use connects to the cluster, if the run has one."""
        # A run that has only hand-written tests is spared these imports.
        from harness.engine.jobs.executors import Executors
        from harness.engine.runner import ModelRunner

        executors = Executors(self._keeper)
        if self._settings.dask_address is not None:
            from harness.engine.cluster.executor import ClusterExecutor

            cluster = self._cleanups.enter_context(ClusterExecutor(self._settings.dask_address))
            executors = Executors(self._keeper, cluster, cluster.machines)
        self._cleanups.callback(executors.close)
        return ModelRunner(self._scratch_folder, self._progress, self._settings.cache, executors)

    def start(self) -> None:
        """Make the runner now, so that a cluster that cannot be used is an error of the run, and not of each test."""
        _ = self.runner

    def judge_case(self, case: "Case", test: FailedTest) -> Result:
        """Measure a case of a suite, and judge it. `test` has what only the caller knows, such as the id."""
        from harness.data.dataset import is_synthetic
        from harness.engine.observing import observe, observe_quarters, require_vouched_original
        from harness.gate.previews import add_previews
        from harness.recipes.options import has_options

        suite = case.suite
        subject = f"{test.subject} / {case.recipe_name}"
        if case.runtime:
            subject += f" on {case.runtime.name}"
        # `harness tune` needs a recipe with options, and calibration data. A decoding test can do without those.
        has_data_to_tune = bool(suite.calibration) or case.check.name == Decoding.name
        is_tunable = has_options(suite.recipes.get(case.recipe_name)) and has_data_to_tune and not suite.is_pipeline
        test = replace(test, subject=subject, check=case.check.name, recipe=case.recipe_name, tunable=is_tunable)
        test = replace(test, has_synthetic_data=suite.evaluation is not None and is_synthetic(suite.evaluation))
        result, outcome = self._judge(
            case.baseline_key,
            test,
            self._settings.policy,
            measure=lambda: observe(case, self.runner),
            measure_quarters=lambda: observe_quarters(case, self.runner),
            before_recording=lambda: require_vouched_original(suite, self.runner),
        )
        if self._settings.keeps_samples:
            add_previews(result, case, outcome, self.runner)
        return replace(result, **case.parts)  # type: ignore[arg-type]

    def judge_figures(self, key: str, test: FailedTest, figures: Observation, is_partial: bool) -> Result | None:
        """Judge the figures of a hand-written test.

        Args:
            key: The key of its baseline.
            test: What a failure message says about it.
            figures: Its figures.
            is_partial: Whether it skipped itself, so that some figures may be absent. Such figures are never recorded,
                and fail only by what they show themselves. Otherwise there is no result.
        """
        policy = None if is_partial else self._settings.policy
        result, outcome = self._judge(key, test, policy, measure=lambda: figures)
        if not is_partial:
            return result
        if _has_failing_figure(outcome.verdict):
            return replace(result, measurement=None)
        return None

    def close(self) -> None:
        """End the run's child processes, and leave the cluster."""
        self._cleanups.close()

    def _judge(
        self,
        key: str,
        test: FailedTest,
        policy: RefreshPolicy | None,
        measure: Callable[[], Observation],
        measure_quarters: MeasureQuarters | None = None,
        before_recording: Callable[[], None] = lambda: None,
    ) -> tuple[Result, Outcome]:
        store = self._settings.store
        # A test whose baselines are elsewhere is not new, so it is left to fail as missing.
        if test.other_root is not None:
            policy = None
        quarters: list[Observation] = []

        def measure_and_keep_quarters() -> list[Observation]:
            assert measure_quarters is not None
            quarters.extend(measure_quarters())
            return quarters

        get_quarters = measure_and_keep_quarters if measure_quarters else None
        outcome = judge(measure, key, store, policy, get_quarters, before_recording)

        # The result names the baseline that is to be written, or else the one that was read.
        baseline = store.get_write_path(key) if outcome.refreshed_text else outcome.baseline_path
        if baseline is not None:
            baseline = baseline.relative_to(store.folder.parent)
        result = make_result(replace(test, variant=store.variant), outcome, baseline)
        if test.other_root is None:
            result.measurement = pack_measurement(key, store.variant, outcome, quarters, before_recording)
        return result, outcome


@contextmanager
def open_run(
    settings: RunSettings, progress: Callable[[str], None], keeper: "ChildKeeper | None" = None
) -> Iterator[GateRun]:
    """Yield a run that has no other processes beside it, with a scratch folder that is removed when the block ends."""
    machine = MachineResources(make_run_token())
    machine.join()
    try:
        with closing(GateRun(settings, machine.scratch_folder, progress, keeper)) as run:
            yield run
    finally:
        machine.leave(is_last=True)


def _has_failing_figure(verdict: Verdict) -> bool:
    """Return whether a verdict fails for what was measured, and not only for a figure or baseline that is absent."""
    statuses = {shift.status for shift in verdict.shifts}
    statuses.add(verdict.status)
    return not statuses.isdisjoint({Status.ERROR, Status.REGRESSED, Status.CHANGED})
