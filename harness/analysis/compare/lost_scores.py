"""Scores that a second model rounds away, since they share one quantized output with far larger values.

No layer is to blame for that, and the ranking of the layers cannot see it if it comes after a detector's NMS.
"""

import numpy as np

from harness.data.sample import Array

# A step of this size leaves a score from 0 to 1 with five levels at most.
_MIN_COARSE_STEP = 0.25
# A longer axis has the anchors or the rows, and not the kinds of value.
_MAX_COLUMNS = 128
_MAX_TABLE_RANK = 3
# Fewer values of any kind may lie from 0 to 1 by chance.
_MIN_SCORES = 10


def rounds_scores_away(original: Array, step: float) -> bool:
    """Return whether one batch of an output has a column of scores, and `step` is too coarse for those."""
    if step < _MIN_COARSE_STEP or original.ndim > _MAX_TABLE_RANK or not original.size:
        return False
    for axis in range(1, original.ndim):
        if original.shape[axis] <= _MAX_COLUMNS and any(map(_holds_scores, np.moveaxis(original, axis, 0))):
            return True
    return False


def _holds_scores(column: Array) -> bool:
    """Return whether many values lie from 0 to 1, and are not all whole numbers, as classes are."""
    return bool(column.size >= _MIN_SCORES and column.min() >= 0 and column.max() <= 1 and np.any(column % 1))
