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
_MIN_PEAK_VALUES = 50
# So many of its values lie so near to 0. Those of a dark picture or of a map of depths are small, but not that small.
_MIN_EMPTY_SHARE = 0.9
_MAX_EMPTY_VALUE = 0.01
# A larger error is a peak that is lost or new. The ratio of all peaks would hide that for one class among many.
_MAX_ERROR = 0.2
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
    """What the batches so far show of an output. `signal` and `noise` are sums over the peaks of either model."""

    signal: float = 0
    noise: float = 0
    lowest: float = 0
    highest: float = 0
    largest_error: float = 0
    value_count: int = 0
    peak_count: int = 0
    empty_count: int = 0

    def add(self, pair: OutputPair) -> None:
        """Take in one batch."""
        self.lowest = min(self.lowest, float(pair.original.min(initial=0)))
        self.highest = max(self.highest, float(pair.original.max(initial=0)))
        if self.highest > _MAX_TOP:
            return  # It is no heat map, so the rest would only cost time.
        sizes = np.abs(pair.original)
        errors = np.abs(pair.changed - pair.original)
        is_peak = np.maximum(sizes, np.abs(pair.changed)) > _FLOOR
        self.signal += float(np.square(sizes[is_peak]).sum())
        self.noise += float(np.square(errors[is_peak]).sum())
        self.largest_error = max(self.largest_error, float(errors.max(initial=0)))
        self.value_count += sizes.size
        self.peak_count += int(np.count_nonzero(sizes > _FLOOR))
        self.empty_count += int(np.count_nonzero(sizes < _MAX_EMPTY_VALUE))

    def measure_snr_db(self, cap: float) -> float | None:
        """Return the ratio at those places, up to `cap`. It is None unless this is a heat map that keeps each peak."""
        if not self._is_heat_map() or self.largest_error > _MAX_ERROR:
            return None
        if self.noise == 0:
            return cap
        return min(10 * math.log10(self.signal / self.noise), cap)

    def _is_heat_map(self) -> bool:
        has_scores = _MIN_TOP <= self.highest <= _MAX_TOP and -self.lowest <= _MAX_UNDERSHOOT * self.highest
        is_mostly_empty = self.empty_count >= _MIN_EMPTY_SHARE * self.value_count
        return has_scores and is_mostly_empty and self.peak_count >= _MIN_PEAK_VALUES
