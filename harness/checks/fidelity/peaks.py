"""The ratio of a heat map at its peaks, which the fidelity check reports beside a poor one, and does not judge.

A model of notes or of keypoints gives scores that are next to 0 at nearly every place. Noise that is far too faint to
make a peak then adds up over all those places, and can outweigh the few values that anybody reads.
"""

import math
from dataclasses import dataclass

import numpy as np

from harness.checks.pairing import OutputPair

# No usual threshold lies below this, so a value that stays under it in both models is no peak.
_FLOOR = 0.1
_MAX_PEAK_SHARE = 0.05
_MIN_PEAK_VALUES = 50
# The highest score lies in this range. It may be over 1, since many such models end in no sigmoid.
_MIN_TOP = 0.5
_MAX_TOP = 1.5
# A sound or a residual swings as far below 0 as above it. Scores do not.
_MAX_UNDERSHOOT = 0.25


def name_peak_ratio(output_name: str) -> str:
    """Return the name under which that ratio of an output is reported."""
    return f"peak_snr_db[{output_name}]"


@dataclass
class PeakTally:
    """The sums over the places where either model has a peak, and the range of the original, in the batches so far."""

    signal: float = 0
    noise: float = 0
    lowest: float = 0
    highest: float = 0
    value_count: int = 0
    peak_count: int = 0

    def add(self, pair: OutputPair) -> None:
        """Take in one batch."""
        self.lowest = min(self.lowest, float(pair.original.min(initial=0)))
        self.highest = max(self.highest, float(pair.original.max(initial=0)))
        if self.highest > _MAX_TOP:
            return  # It is no heat map, so the rest would only cost time.
        is_own_peak = np.abs(pair.original) > _FLOOR
        is_peak = is_own_peak | (np.abs(pair.changed) > _FLOOR)
        original_peaks = pair.original[is_peak]
        self.signal += float(np.square(original_peaks).sum())
        self.noise += float(np.square(pair.changed[is_peak] - original_peaks).sum())
        self.value_count += pair.original.size
        self.peak_count += int(np.count_nonzero(is_own_peak))

    def measure_snr_db(self, cap: float) -> float | None:
        """Return the ratio at those places, up to `cap`, or None if the original gives no heat map."""
        has_few_peaks = _MIN_PEAK_VALUES <= self.peak_count <= _MAX_PEAK_SHARE * self.value_count
        has_scores = _MIN_TOP <= self.highest <= _MAX_TOP and -self.lowest <= _MAX_UNDERSHOOT * self.highest
        if not has_few_peaks or not has_scores:
            return None
        if self.noise == 0:
            return cap
        return min(10 * math.log10(self.signal / self.noise), cap)
