"""The comparison of an output whose length depends on the values, such as the boxes that are left after NMS.

Two models then give arrays of different lengths for the same sample. They are brought to one length, with zeros where
a model has nothing. So a box that is lost or gained counts as noise in full.
"""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from harness.checks.parts import get_parts
from harness.checks.protocol import Subject
from harness.data.sample import Array, is_text
from harness.models.file import open_model
from harness.models.varying_shapes import find_nms_outputs, find_varying_outputs

# Matching takes a distance for each pair of rows, so longer tables are compared in their order.
_MAX_MATCHED_VALUES = 1 << 22
# A row of boxes has four corners, and may have a score, a class and the number of its image.
_BOX_WIDTHS = range(4, 8)


class BatchPair(NamedTuple):
    """One output of the original and of the changed model, for the same samples."""

    original: Array
    changed: Array


def may_vary_in_length(original: Subject, output_name: str) -> bool:
    """Return whether two right models may differ in the length of an output. What a function made always may."""
    if get_parts(original):
        return True
    model = open_model(original.path)
    return output_name not in model.signature.outputs or output_name in find_varying_outputs(model)


def list_nms_outputs(original: Subject) -> set[str]:
    """Return the names of the outputs that come from NMS in the graph, whose order therefore does not matter."""
    if get_parts(original):
        return set()
    return find_nms_outputs(open_model(original.path))


def align_boxes(pairs: Mapping[str, BatchPair], get_nms_outputs: Callable[[], set[str]]) -> dict[str, BatchPair]:
    """Put each box from NMS beside the nearest of the other model, and its score and its class with it.

    NMS sorts by score, so float noise can swap two boxes even where both models find the same ones.
    """
    aligned = dict(pairs)
    box_names = [name for name, pair in pairs.items() if _holds_boxes(pair) and name in get_nms_outputs()]
    if not box_names:
        return aligned
    boxes = pairs[box_names[0]]
    for name, pair in pairs.items():
        has_row_for_each_box = all(one.shape[:2] == box.shape[:2] for one, box in zip(pair, boxes, strict=True))
        if name in get_nms_outputs() and has_row_for_each_box and pair.original.shape[2:] == pair.changed.shape[2:]:
            aligned[name] = _align_rows(pair, guide=boxes)
    return aligned


def align_lengths(original: Array, changed: Array) -> BatchPair:
    """Bring two batches of an output to one shape. If they differ in more than one axis, return them as they are."""
    original = _shape_empty_list(original, like=changed)
    changed = _shape_empty_list(changed, like=original)
    # A list of one box looks like a batch of one, so a model that always finds one box has lost that axis.
    if original.ndim == changed.ndim + 1:
        changed = changed[:, np.newaxis]
    elif changed.ndim == original.ndim + 1:
        original = original[:, np.newaxis]
    if original.ndim != changed.ndim or is_text(original) != is_text(changed):
        return BatchPair(original, changed)
    axes = [axis for axis in range(original.ndim) if original.shape[axis] != changed.shape[axis]]
    if len(axes) != 1:
        return BatchPair(original, changed)

    (axis,) = axes
    rows = BatchPair(np.moveaxis(original, axis, 1), np.moveaxis(changed, axis, 1))
    aligned = _align_rows(rows, guide=rows)
    return BatchPair(np.moveaxis(aligned.original, 1, axis), np.moveaxis(aligned.changed, 1, axis))


def _holds_boxes(pair: BatchPair) -> bool:
    original, changed = pair
    return original.ndim == changed.ndim == 3 and original.shape[2] == changed.shape[2] in _BOX_WIDTHS


def _shape_empty_list(batch: Array, like: Array) -> Array:
    """Give a batch of empty Python lists, which NumPy takes for floats with one axis, the form of the other batch."""
    if batch.shape[1:] == (0,) and like.ndim > 1:
        return np.zeros((len(batch), 0, *like.shape[2:]), like.dtype)
    return batch


def _align_rows(pair: BatchPair, guide: BatchPair) -> BatchPair:
    """Spread each sample's rows of the shorter batch over the longer one, as the rows of `guide` fit best."""
    if pair.original.shape[1] < pair.changed.shape[1]:
        changed, original = _align_rows(BatchPair(*reversed(pair)), BatchPair(*reversed(guide)))
        return BatchPair(original, changed)
    longer, shorter = pair
    spread = np.zeros(longer.shape, shorter.dtype)
    if shorter.dtype.kind in "iub":
        # A lost class 0 would equal the zero that takes its place.
        spread[longer == 0] = 1
    for index in range(len(longer)):
        spread[index, _match_rows(guide.changed[index], guide.original[index])] = shorter[index]
    return BatchPair(longer, spread)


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
