"""The choice of how many samples `harness compare` runs, which keeps its answer both steady and quick."""

import time
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from harness.engine.subject import CaseSubject

DEFAULT_SAMPLES = 32
# A few samples decide a verdict near a limit by chance, and cannot show a loss of accuracy.
MAX_SAMPLES = 256
# A window of text takes seconds, and so does a text that is written token by token.
SLOW_SAMPLES = 4
WRITTEN_TEXTS = 8

_SECONDS_FOR_SAMPLES = 30
_MAX_REPEATED_SECONDS = 2
# Data that exceed the chosen number of samples by no more than this share of it are run whole.
_MAX_EXTRA_SHARE = 0.5
# The outputs of both models are stored.
_MAX_SMALL_OUTPUT_BYTES = 1 << 20


class SampleLimit(NamedTuple):
    """How many samples the models run on.

    Attributes:
        max_count: The most samples, or None for the default, which is lower for models that write text.
        may_take_fewer: Whether slow models run on only as many samples as they manage in some seconds.
    """

    max_count: int | None = None
    may_take_fewer: bool = True


class SampleCost(NamedTuple):
    """The time that both models together take for one sample, and the size of the outputs of the larger."""

    seconds: float
    output_bytes: int


def measure_sample_cost(subjects: Iterable[CaseSubject]) -> SampleCost:
    """Run each model on its first sample. The seconds are never 0."""
    seconds = 1e-6
    output_bytes = 0
    for subject in subjects:
        with suppress(Exception):  # Measuring the outputs meets any error again, and explains it.
            feed = next(subject.inputs())
            session = subject.load()
            start = time.monotonic()
            outputs = session(feed)
            elapsed = time.monotonic() - start
            if elapsed < _MAX_REPEATED_SECONDS:
                # A runtime sets much up in its first call.
                start = time.monotonic()
                session(feed)
                elapsed = time.monotonic() - start
            seconds += elapsed
            output_bytes = max(output_bytes, sum(getattr(output, "nbytes", 0) for output in outputs))
    return SampleCost(seconds, output_bytes)


def count_affordable_samples(cost: SampleCost, may_take_fewer: bool) -> int:
    """Return the most samples to run. It is a power of two, so that it seldom differs between two runs."""
    has_small_outputs = cost.output_bytes <= _MAX_SMALL_OUTPUT_BYTES
    count = MAX_SAMPLES if has_small_outputs else DEFAULT_SAMPLES
    while may_take_fewer and count > SLOW_SAMPLES and count * cost.seconds > _SECONDS_FOR_SAMPLES:
        count //= 2
    return count


def round_up_to_all_samples(count: int, available_count: int | None) -> int:
    """Return the number of all of the user's samples if that is only a little more than `count`, and else `count`."""
    if available_count is not None and count < available_count <= count * (1 + _MAX_EXTRA_SHARE):
        return available_count
    return count
