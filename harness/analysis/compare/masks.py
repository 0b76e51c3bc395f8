"""The overlap of two models' masks, for a sigmoid that says yes or no to each pixel, frame or anchor.

Such an output is nearly 0 or 1 everywhere. So a border that moves by one pixel costs it many dB, and does little harm.
"""

from dataclasses import dataclass

import numpy as np

from harness.checks.pairing import OutputPair

_THRESHOLD = 0.5
# Any noise tips some values over the threshold, so the other model only has to come near it.
_NEAR_THRESHOLD = 0.4
_MIN_MARKED_VALUES = 200
_MAX_SPARSE_SHARE = 0.001
_MAX_LOST_SHARE = 0.1
_DECIMALS = 4


@dataclass
class MaskTally:
    """The counts of the values to which both models say yes, and to which either does, in the batches so far."""

    both_count: int = 0
    either_count: int = 0

    def add(self, pair: OutputPair) -> None:
        """Take in one batch."""
        is_marked = np.maximum(pair.original, pair.changed) > _THRESHOLD
        is_shared = is_marked & (np.minimum(pair.original, pair.changed) > _NEAR_THRESHOLD)
        self.both_count += int(np.count_nonzero(is_shared))
        self.either_count += int(np.count_nonzero(is_marked))

    def keeps_rare_marks(self, value_count: int) -> bool:
        """Return whether the models say yes to a few of very many values, and to nearly the same ones."""
        is_sparse = 0 < self.either_count < min(_MIN_MARKED_VALUES, _MAX_SPARSE_SHARE * value_count)
        return is_sparse and self.either_count - self.both_count <= _MAX_LOST_SHARE * self.either_count

    def summarize(self) -> float | None:
        """Return the share of the values marked by either model that both mark, or None if there are too few."""
        if self.either_count < _MIN_MARKED_VALUES:
            return None
        return round(self.both_count / self.either_count, _DECIMALS)
