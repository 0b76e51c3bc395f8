"""The judging of one test: measure it, compare it with its baseline, and work out what a refresh is to write.

Nothing is written here. Tests may run in several workers, and only the process that controls the run writes baselines.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from harness.baselines import file_format, noisy_figures, recalibration, store
from harness.baselines.compare import compare
from harness.baselines.refresh import RefreshPolicy, refresh_baseline
from harness.core.errors import HarnessError, format_full_disk_remedy, is_full_disk, wrap_errors
from harness.core.observation import Baseline, Observation
from harness.core.quantities import format_interval
from harness.core.verdict import Remark, Status, Verdict

# A function that measures a test once for each quarter of its calibration data, with a model built from that quarter.
MeasureQuarters = Callable[[], list[Observation]]


@dataclass(frozen=True)
class Outcome:
    """All that is known about one test once it has been judged.

    Attributes:
        verdict: The result of comparing the observation with the baseline.
        baseline_path: The file of the baseline, or None if there is none yet.
        error: The error that kept the test from being judged, if there was one. The fields below are then None.
        observed: The figures that were measured.
        stored: The baseline that they were compared with, if there is one.
        refreshed_text: The content of the baseline that a refresh is to write, or None if it is to write nothing.
    """

    verdict: Verdict
    baseline_path: Path | None
    error: HarnessError | None = None
    observed: Observation | None = None
    stored: Baseline | None = None
    refreshed_text: str | None = None

    @property
    def fails(self) -> bool:
        """Whether the test fails. It does not if a refresh is about to record its figures."""
        return self.verdict.status.fails and self.refreshed_text is None


def judge(
    measure: Callable[[], Observation],
    key: str,
    baselines: store.BaselineStore,
    policy: RefreshPolicy | None,
    measure_quarters: MeasureQuarters | None = None,
    before_recording: Callable[[], None] = lambda: None,
) -> Outcome:
    """Measure one test and judge it against its baseline. A `HarnessError` or `OSError` becomes part of the outcome.

    Args:
        measure: A function that measures the figures. It is called a second time if a noisy figure is in doubt.
        key: The name of the test's baseline in the store.
        baselines: The store of the project's baselines.
        policy: What a refresh may record, or None in an ordinary run, which records nothing.
        measure_quarters: It is called only if a recalibrated model has regressed. A hand-written test has none.
        before_recording: It is called if a refresh has something to write, and may forbid that with an error.
    """
    source = baselines.find(key)
    try:
        stored = baselines.read(source) if source else None
        observed, verdict = _measure_and_compare(measure, stored)
        if stored is not None and measure_quarters is not None:
            verdict = allow_for_recalibration(verdict, observed, stored, measure_quarters)
        # A variant gets a file of its own only where the plain baseline does not pass.
        may_record = verdict.status.fails or source == baselines.get_write_path(key)
        text = None
        if policy is not None and may_record:
            text = _format_refreshed_baseline(observed, stored, verdict, policy)
        if text is not None:
            before_recording()
        return Outcome(verdict, source, observed=observed, stored=stored, refreshed_text=text)
    except HarnessError as error:
        return Outcome(Verdict(Status.ERROR), source, error)
    except OSError as error:
        remedy = "Check its permissions, and the free disk space."
        if is_full_disk(error):
            remedy = format_full_disk_remedy()
        problem = HarnessError(f"A file could not be used: {error}", remedy)
        return Outcome(Verdict(Status.ERROR), source, problem)


def _measure_and_compare(measure: Callable[[], Observation], stored: Baseline | None) -> tuple[Observation, Verdict]:
    """Return the observation and its verdict. A noisy figure must be measured twice to fail or to be recorded."""
    stored_figures = stored.figures if stored else None
    observed = measure()
    verdict = compare(observed, stored_figures)
    if noisy_figures.needs_second_measurement(observed, verdict):
        observed = noisy_figures.merge_measurements(observed, measure())
        verdict = compare(observed, stored_figures)
    return observed, verdict


def allow_for_recalibration(
    verdict: Verdict, observed: Observation, stored: Baseline, measure_quarters: MeasureQuarters
) -> Verdict:
    """Judge a regression again by the spread of calibration draws, if the model differs only by another such draw."""
    if verdict.status is not Status.REGRESSED or not recalibration.is_recalibration(observed, stored.figures):
        return verdict
    try:
        quarters = measure_quarters()
    except HarnessError as error:
        # The whole draw gave a model, so the test is not in error. But with no spread, the regression stands.
        text = f"The spread of calibration draws could not be estimated from quarters of the data: {error.problem}"
        return replace(verdict, remarks=(*verdict.remarks, Remark(Status.REGRESSED, "recalibration", text)))
    spreads = recalibration.estimate_spreads(verdict, quarters)
    return recalibration.excuse_chance_drops(verdict, spreads, stored)


def _format_refreshed_baseline(
    observed: Observation, stored: Baseline | None, verdict: Verdict, policy: RefreshPolicy
) -> str | None:
    """Return the text of the baseline that a refresh is to write, or None to leave the file as it is."""
    with wrap_errors("The figures cannot be stored", "Give only names and finite numbers from the check."):
        refreshed = refresh_baseline(observed, stored, verdict, policy)
        if refreshed is None:
            return None
        _require_certain_figures(observed, refreshed, verdict)
        text = file_format.dumps(refreshed)
        # Reading the text back refuses anything that a later run could not read.
        file_format.loads(text.encode())
        return text


def _require_certain_figures(observed: Observation, refreshed: Baseline, verdict: Verdict) -> None:
    """Refuse to record, for a test that fails, a noisy figure that is less certain than its tolerance."""
    for name in noisy_figures.find_uncertain_metrics(observed):
        # Where the two figures differ, the refresh is not recording this measurement.
        if verdict.status.fails and refreshed.figures.metrics[name] == observed.metrics[name]:
            interval = format_interval(name, observed.intervals[name])
            raise HarnessError(
                f"{name} is anywhere from {interval}, which is too uncertain to record.",
                "Refresh it on an idle machine and without -n, or give the check a wider tolerance.",
            )
