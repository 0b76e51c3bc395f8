"""The five grades of `harness compare`, and the words for each."""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

from harness.analysis.compare.outputs import FLOAT_NOISE_DB
from harness.checks.poor_models import MIN_SOUND_SNR_DB, MIN_USABLE_SNR_DB


class Grade(IntEnum):
    """How much harm was done, with the least first."""

    SAME = 0
    CLOSE = 1
    NOISY = 2
    DAMAGED = 3
    BROKEN = 4


class Judgement(NamedTuple):
    """The grade of an output, which is None if its figures do not tell, and the words for it."""

    grade: Grade | None
    words: str


WORDS = {
    Grade.SAME: "the same, apart from float noise",
    Grade.CLOSE: "close, as after good quantization",
    Grade.NOISY: "a little noisy, as is usual after quantizing",
    Grade.DAMAGED: "far off: check its accuracy",
    Grade.BROKEN: "broken: little of it is left",
}
# The lowest ratio for SAME, CLOSE, NOISY and DAMAGED.
_MIN_RATIOS_DB = (FLOAT_NOISE_DB, 30, MIN_SOUND_SNR_DB, MIN_USABLE_SNR_DB)


def grade_ratio(snr_db: float) -> Grade:
    """Grade a signal-to-noise ratio."""
    return Grade(sum(snr_db < lowest_db for lowest_db in _MIN_RATIOS_DB))


def grade_figure(figure: float, limits: Sequence[float]) -> Grade:
    """Grade a figure for which less is better, by the highest that it may be for close, noisy and damaged."""
    return Grade(Grade.CLOSE + sum(figure > limit for limit in limits))
