"""The overlap of two models' masks, for a sigmoid that says yes or no to each pixel, frame or anchor.

Such an output is nearly 0 or 1 everywhere. So a border that moves by one pixel costs it many dB, and does little harm.
"""

from dataclasses import dataclass

import numpy as np

from harness.checks.pairing import OutputPair

_THRESHOLD = 0.5
_MIN_MARKED_VALUES = 200
_DECIMALS = 4


@dataclass
class MaskTally:
    """The counts of the values to which both models say yes, and to which either does, in the batches so far."""

    both_count: int = 0
    either_count: int = 0

    def add(self, pair: OutputPair) -> None:
        """Take in one batch."""
        original_mask = pair.original > _THRESHOLD
        changed_mask = pair.changed > _THRESHOLD
        self.both_count += int(np.count_nonzero(original_mask & changed_mask))
        self.either_count += int(np.count_nonzero(original_mask | changed_mask))

    def summarize(self) -> float | None:
        """Return the intersection over the union, or None if the models say yes too seldom for that to tell."""
        if self.either_count < _MIN_MARKED_VALUES:
            return None
        return round(self.both_count / self.either_count, _DECIMALS)
