"""The noise in an output of a few numbers, such as ratings, held against what those numbers differ by."""

from collections.abc import Sequence

import numpy as np

from harness.analysis.noise import sum_of_squares, to_snr_db
from harness.checks.pairing import OutputPair

_MIN_SAMPLES_FOR_SPREAD = 4
_MIN_SAMPLES_FOR_ORDER = 20
# The order of all pairs of samples is held in memory.
_MAX_SAMPLES_FOR_ORDER = 1000
_DECIMALS = 4


def measure_spread_db(pairs: Sequence[OutputPair]) -> float | None:
    """Return the ratio of an output's variance over the samples to its noise, or None if either is 0 or not known."""
    if len({pair.original.shape[1:] for pair in pairs}) != 1:
        return None
    original = np.concatenate([pair.original for pair in pairs])
    changed = np.concatenate([pair.changed for pair in pairs])
    spread = sum_of_squares(original - original.mean(axis=0))
    if len(original) < _MIN_SAMPLES_FOR_SPREAD or not spread:
        return None
    return to_snr_db(sum_of_squares(changed - original) / spread)


def measure_swapped_pairs(pairs: Sequence[OutputPair]) -> float | None:
    """Return the share of the pairs of samples whose order changes, or None unless each sample has one number.

    A pair that the first model ties does not count, and one that only the second ties counts as half.
    """
    sample_count = sum(len(pair.original) for pair in pairs)
    if sample_count < _MIN_SAMPLES_FOR_ORDER or any(pair.original[0].size != 1 for pair in pairs):
        return None
    original = np.concatenate([pair.original.ravel() for pair in pairs])[:_MAX_SAMPLES_FOR_ORDER]
    changed = np.concatenate([pair.changed.ravel() for pair in pairs])[:_MAX_SAMPLES_FOR_ORDER]
    is_above = np.greater.outer(original, original)
    if not is_above.any():
        return None
    directions = np.sign(np.subtract.outer(changed, changed))[is_above]
    return round(float(np.mean(1 - directions)) / 2, _DECIMALS)
