"""The packing of a test's figures into its result, and their unpacking for a later refresh that has no model.

The result keeps what was measured, and not what a refresh would write. So the later refresh judges the figures with the
same code as any other does, and the same rules apply to it.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

from harness.baselines import file_format
from harness.baselines.refresh import RefreshPolicy, refresh_baseline
from harness.baselines.store import BaselineStore
from harness.baselines.strict_json import DamagedBaselineError
from harness.core.errors import HarnessError
from harness.core.observation import Observation
from harness.engine.judging import Outcome, judge
from harness.report.result import Measurement

# Between them, these record all that any refresh can.
_POLICIES = (RefreshPolicy("any reason", allow_worse=True), RefreshPolicy())


def pack_measurement(
    key: str,
    variant: str | None,
    outcome: Outcome,
    quarters: Sequence[Observation],
    before_recording: Callable[[], None],
) -> Measurement | None:
    """Return what a later refresh needs of a test, or None if it has no figures that a baseline could hold.

    Args:
        key: The key of its baseline.
        variant: The variant of the run.
        outcome: Its outcome.
        quarters: Its figures for the quarters of the calibration data, if those were measured.
        before_recording: A function that may forbid recording the figures, with an error.
    """
    observed = outcome.observed
    if observed is None:
        return None
    try:
        baseline_digest = file_format.digest_baseline(outcome.stored) if outcome.stored else None
        measurement = Measurement(key, variant, baseline_digest)
        refreshed_digests = _list_refreshed_digests(observed, outcome)
        if not refreshed_digests:
            return measurement
        figures = file_format.dumps_in_order(observed)
        file_format.loads(figures.encode())
        quarter_figures = [file_format.dumps_in_order(quarter) for quarter in quarters]
    except (TypeError, ValueError):  # A check of the user's gave something that JSON cannot hold.
        return None
    return replace(
        measurement,
        figures=figures,
        intervals={name: list(interval) for name, interval in observed.intervals.items()},
        original=dict(observed.original),
        quarters=quarter_figures,
        refreshed_digests=refreshed_digests,
        objection=_find_objection(before_recording),
    )


def _list_refreshed_digests(observed: Observation, outcome: Outcome) -> list[str]:
    digests = []
    for policy in _POLICIES:
        refreshed = refresh_baseline(observed, outcome.stored, outcome.verdict, policy)
        if refreshed is None:
            break
        digests.append(file_format.digest_figures(refreshed.figures))
    return list(dict.fromkeys(digests))


def _find_objection(before_recording: Callable[[], None]) -> list[str]:
    try:
        before_recording()
    except HarnessError as error:
        return [error.problem, error.remedy]
    return []


def judge_measurement(measurement: Measurement, store: BaselineStore, policy: RefreshPolicy) -> Outcome:
    """Judge packed figures against their baseline in a store, as a refresh does. There must be figures."""
    assert measurement.figures is not None
    intervals = {name: (min(ends), max(ends)) for name, ends in measurement.intervals.items() if ends}
    observed = replace(_unpack_figures(measurement.figures), intervals=intervals, original=measurement.original)
    quarters = [_unpack_figures(text) for text in measurement.quarters]

    def raise_objection() -> None:
        if measurement.objection:
            raise HarnessError(measurement.objection[0], measurement.objection[-1])

    get_quarters = quarters.copy if quarters else None
    return judge(lambda: observed, measurement.key, store, policy, get_quarters, raise_objection)


def _unpack_figures(text: str) -> Observation:
    try:
        return file_format.loads(text.encode(errors="replace")).figures
    except DamagedBaselineError as error:
        raise HarnessError(f"The figures in the results are damaged: {error}.", "Run the check again.") from None
