"""The best tags of a model that scores many labels of a sample each on its own, as a tagger of music or photos does.

Few of its scores reach 0.5, so its users read the highest ones.
"""

from dataclasses import dataclass

import numpy as np

from harness.checks.pairing import OutputPair
from harness.data.sample import Array

TAG_COUNT = 5
_DECIMALS = 4


@dataclass
class TagTally:
    """The counts of the first model's best tags, and of those that are among the second's, in the batches so far."""

    best_count: int = 0
    kept_count: int = 0

    def add(self, pair: OutputPair) -> None:
        """Take in one batch of a sigmoid, if it is a row for each sample."""
        if pair.original.ndim != 2 or pair.original.shape[1] <= TAG_COUNT:
            return
        for original, changed in zip(pair.original, pair.changed, strict=True):
            self.best_count += TAG_COUNT
            self.kept_count += len(_find_best(original) & _find_best(changed))

    def summarize(self) -> float | None:
        """Return the share of the best tags that stay among the best, or None if the output has no tags."""
        if not self.best_count:
            return None
        return round(self.kept_count / self.best_count, _DECIMALS)


def _find_best(scores: Array) -> set[int]:
    return set(np.argsort(-scores, kind="stable")[:TAG_COUNT].tolist())
