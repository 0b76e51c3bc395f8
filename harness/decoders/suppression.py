"""Non-maximum suppression (NMS), which keeps one of the many boxes that a detector gives for an object."""

import numpy as np
from numpy.typing import ArrayLike

from harness.core.errors import HarnessError
from harness.core.text import format_shape
from harness.data.sample import Array


def nms(
    boxes: ArrayLike, scores: ArrayLike, classes: ArrayLike, *, iou: float = 0.45, max_detections: int = 100
) -> dict[str, Array]:
    """Drop each box that overlaps a better one of its class, and return the rest as `decode` must.

    Args:
        boxes: A row of x1, y1, x2, y2 for each box.
        scores: The score of each box.
        classes: The class of each box.
        iou: A box is dropped if its intersection over union with a better one is more than this.
        max_detections: The most boxes to keep.

    Returns:
        The `boxes`, `scores` and `classes` that are kept, with the best first.

    Example:
        >>> from harness import decoders
        >>> boxes = [[0, 0, 10, 10], [1, 0, 11, 10], [1, 0, 11, 10]]
        >>> decoders.nms(boxes, scores=[0.5, 0.9, 0.7], classes=[0, 0, 1])["scores"].tolist()
        [0.9, 0.7]
    """
    boxes = np.asarray(boxes, np.float64)
    scores = np.asarray(scores)
    classes = np.asarray(classes)
    if boxes.size == 0:
        boxes = boxes.reshape(0, 4)
    if scores.ndim != 1 or boxes.shape != (len(scores), 4) or classes.shape != scores.shape:
        raise HarnessError(
            f"nms got boxes of {format_shape(boxes.shape)}, scores of {format_shape(scores.shape)} "
            f"and classes of {format_shape(classes.shape)}.",
            "Give boxes of [N, 4], and scores and classes of [N].",
        )

    candidates = np.argsort(-scores.astype(np.float64), kind="stable")
    kept: list[int] = []
    while len(candidates) > 0 and len(kept) < max_detections:
        best = candidates[0]
        kept.append(best)
        candidates = candidates[1:]
        is_dropped = classes[candidates] == classes[best]
        if is_dropped.any():
            is_dropped[is_dropped] = overlap_more_than(iou, boxes[best], boxes[candidates[is_dropped]])
            candidates = candidates[~is_dropped]
    return {"boxes": boxes[kept], "scores": scores[kept], "classes": classes[kept]}


def overlap_more_than(iou: float, box: Array, others: Array) -> Array:
    """Return for each of the other boxes whether its intersection over union with this one is more than `iou`."""
    sides = np.minimum(box[2:], others[:, 2:]) - np.maximum(box[:2], others[:, :2])
    np.maximum(sides, 0, out=sides)
    intersections = sides[:, 0] * sides[:, 1]
    area = (box[2] - box[0]) * (box[3] - box[1])
    other_areas = (others[:, 2] - others[:, 0]) * (others[:, 3] - others[:, 1])
    return np.asarray(intersections > iou * (area + other_areas - intersections))
