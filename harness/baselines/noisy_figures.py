"""The rules for measuring and recording a noisy figure, which is one that differs from run to run, such as latency.

A noisy metric comes with an interval in `Observation.intervals`: the lowest and the highest that it may truly be.
"""

from dataclasses import replace

from harness.core.observation import PROCESSOR, Observation, round_significant
from harness.core.verdict import Status, Verdict

_SIGNIFICANT_DIGITS = 4


def needs_second_measurement(observed: Observation, verdict: Verdict) -> bool:
    """Return whether a noisy metric would fail, improve, be undecided or be recorded, and so must be measured again.

    An interval covers the noise within one measurement, but not an unlucky session of the runtime or a busy minute. A
    check is as careful as a refresh, since `refresh --from` may record its figures.
    """
    # A shift is the comparison of one figure with its baseline, and a remark is any other finding about the test.
    for shift in verdict.shifts:
        is_of_whole_model = not shift.row
        is_noisy_metric = is_of_whole_model and shift.figure in observed.intervals
        if is_noisy_metric and shift.status is not Status.PASSED:
            return True
    for remark in verdict.remarks:
        if remark.kind in ("limit", "undecided") and remark.figure in observed.intervals:
            return True
    return False


def merge_measurements(first: Observation, second: Observation) -> Observation:
    """Combine two measurements of one test.

    Each noisy metric lies midway between the two, and its interval covers both of theirs. All else is from `second`.
    """
    metrics = dict(second.metrics)
    intervals = dict(second.intervals)
    for name in first.intervals.keys() & second.intervals.keys():
        metrics[name] = _compute_midpoint(first.metrics[name], second.metrics[name])
        ends = (*first.intervals[name], *second.intervals[name])
        intervals[name] = (min(ends), max(ends))
    return replace(second, metrics=metrics, intervals=intervals)


def _compute_midpoint(first: float, second: float) -> float:
    total = first + second
    if isinstance(total, int):  # A count, such as one of bytes, stays a whole number.
        return total // 2
    return round_significant(total / 2, _SIGNIFICANT_DIGITS)


def find_uncertain_metrics(observed: Observation) -> list[str]:
    """Return the names of the noisy metrics whose interval is wider, each way, than their tolerance.

    As baselines, such figures would raise false alarms or hide real ones.
    """
    names = []
    for name, (low, high) in observed.intervals.items():
        half_width = (high - low) / 2
        if half_width > observed.tolerances[name].allowance(observed.metrics[name]):
            names.append(name)
    return names


def has_noisy_improvement(verdict: Verdict) -> bool:
    """Return whether any noisy metric improved."""
    return any(shift.interval and shift.status is Status.IMPROVED for shift in verdict.shifts)


def get_worse_end(observed: Observation, name: str) -> float:
    """Return the worse end of a noisy metric's interval, which is what a refresh records of an improvement.

    If the best of many runs were recorded, the usual run would come to fail.
    """
    low, high = observed.intervals[name]
    if observed.tolerances[name].better == "lower":
        return high
    return low


def is_from_another_processor(observed: Observation, stored: Observation) -> bool:
    """Return whether the baseline names a processor, and this run names a different one or none."""
    if PROCESSOR not in stored.provenance:
        return False
    return observed.provenance.get(PROCESSOR) != stored.provenance[PROCESSOR]
