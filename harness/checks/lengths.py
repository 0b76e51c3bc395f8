"""The comparison of an output whose length depends on the values, such as the boxes that are left after NMS.

Two models then give arrays of different lengths for the same sample. They are brought to one length, with zeros where
a model has nothing. So a box that is lost or gained counts as noise in full.
"""

import numpy as np

from harness.checks.parts import get_parts
from harness.checks.protocol import Subject
from harness.data.sample import Array, is_text
from harness.models.file import open_model
from harness.models.varying_shapes import find_varying_outputs

# Matching takes a distance for each pair of rows, so longer tables are compared in their order.
_MAX_MATCHED_VALUES = 1 << 22


def may_vary_in_length(original: Subject, output_name: str) -> bool:
    """Return whether two right models may differ in the length of an output. What a function made always may."""
    if get_parts(original):
        return True
    model = open_model(original.path)
    return output_name not in model.signature.outputs or output_name in find_varying_outputs(model)


def align_lengths(original: Array, changed: Array) -> tuple[Array, Array]:
    """Bring two batches of an output to one shape. If they differ in more than one axis, return them as they are."""
    # A list of one box looks like a batch of one, so a model that always finds one box has lost that axis.
    if original.ndim == changed.ndim + 1:
        changed = changed[:, np.newaxis]
    elif changed.ndim == original.ndim + 1:
        original = original[:, np.newaxis]
    if original.ndim != changed.ndim or is_text(original) != is_text(changed):
        return original, changed
    axes = [axis for axis in range(original.ndim) if original.shape[axis] != changed.shape[axis]]
    if len(axes) != 1:
        return original, changed

    (axis,) = axes
    original_rows = np.moveaxis(original, axis, 1)
    changed_rows = np.moveaxis(changed, axis, 1)
    aligned = [_align_sample(*rows) for rows in zip(original_rows, changed_rows, strict=True)]
    original_batch, changed_batch = (np.stack(samples) for samples in zip(*aligned, strict=True))
    return np.moveaxis(original_batch, 1, axis), np.moveaxis(changed_batch, 1, axis)


def _align_sample(original: Array, changed: Array) -> tuple[Array, Array]:
    """Spread the rows of the shorter array over the length of the longer one."""
    if len(original) < len(changed):
        return _spread_rows(original, changed), changed
    return original, _spread_rows(changed, original)


def _spread_rows(shorter: Array, longer: Array) -> Array:
    spread = np.zeros(longer.shape, shorter.dtype)
    spread[_match_rows(shorter, longer)] = shorter
    return spread


def _match_rows(shorter: Array, longer: Array) -> Array:
    """Return a row of the longer array for each row of the shorter one.

    One box more would shift all the boxes after it. So each row in turn takes the nearest that is still free, unless
    that fits worse than their own order does.
    """
    in_order = np.arange(len(shorter))
    is_table = shorter.dtype.kind in "fiu" and shorter.size > len(shorter)
    if not is_table or shorter.size * len(longer) > _MAX_MATCHED_VALUES:
        return in_order
    rows = np.nan_to_num(shorter.reshape(len(shorter), 1, -1).astype(np.float32)).astype(np.float64)
    other_rows = np.nan_to_num(longer.reshape(1, len(longer), -1).astype(np.float32)).astype(np.float64)
    distances = np.square(rows - other_rows).sum(axis=2)

    matches = in_order.copy()
    is_taken = np.zeros(len(longer), bool)
    for row in np.argsort(distances.min(axis=1), kind="stable"):
        matches[row] = np.where(is_taken, np.inf, distances[row]).argmin()
        is_taken[matches[row]] = True
    if distances[in_order, matches].sum() < distances[in_order, in_order].sum():
        return matches
    return in_order
