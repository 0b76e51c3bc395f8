"""The decoder of the detectors that give a box for each anchor in one output, and its class scores in another."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from harness.core import arguments
from harness.core.errors import HarnessError
from harness.data.sample import Array
from harness.decoders.coordinates import describe_outputs, scale_to_pixels
from harness.decoders.suppression import nms

_BOX_NAME = re.compile(r"box|loc", re.IGNORECASE)
_SCORE_NAME = re.compile(r"score|conf|prob|class|cls", re.IGNORECASE)
_BOX_VALUES = 4
# The anchors cover the image. So boxes in pixels reach far beyond this, and shares of the image stay below it.
_MAX_SHARE = 8
# Of the offsets from anchors, a quarter look like corners by chance.
_MIN_ORDERED_SHARE = 0.75
# A quantized sigmoid or softmax is not exact.
_MAX_SCORE_ERROR = 0.02
# COCO's 80 categories have ids from 1 to this.
_LAST_COCO_ID = 90
_REMEDY = "Write a `decode` function that works out the corners and the probabilities, and end it with decoders.nms."


@dataclass(frozen=True, kw_only=True)
class Ssd:
    """The decoder of corners of [anchors, 4] and probabilities of [anchors, classes] or [classes, anchors].

    SSD and EfficientDet have this layout if the graph applies their anchors, and so do UltraFace, YOLO-NAS and
    PP-YOLOE. The corners may be in pixels or be shares of the image. If each anchor's probabilities sum to 1, the most
    likely class is the background, and is left out. Ninety classes are taken for COCO's ids, which start at 1.

    Args:
        min_score: Boxes with a score up to this are dropped.
        iou: NMS drops a box that overlaps a better one of its class by more than this.
        max_detections: The most boxes to keep for an image.
        order: "xyxy", or "yxyx" as in TensorFlow's models.

    Example:
        >>> from harness import decoders, metrics
        >>> metric = metrics.MeanAveragePrecision(decode=decoders.Ssd(order="yxyx"))
    """

    min_score: float = 0.01
    iou: float = 0.6
    max_detections: int = 100
    order: str = "xyxy"

    def __post_init__(self) -> None:
        arguments.validate_number("min_score", self.min_score, below=1)
        arguments.validate_number("iou", self.iou, below=1)
        arguments.validate_count("max_detections", self.max_detections)
        arguments.validate_choice("order", self.order, ("xyxy", "yxyx"))

    def __call__(self, outputs: Mapping[str, Array], inputs: Mapping[str, Array]) -> dict[str, Array]:
        boxes, class_scores = _find_boxes_and_scores(outputs)
        _require_corners(boxes)
        _require_probabilities(class_scores)
        if self.order == "yxyx":
            boxes = boxes[:, [1, 0, 3, 2]]
        if boxes.max() <= _MAX_SHARE:
            boxes = scale_to_pixels(boxes, inputs)

        class_scores = _drop_background(class_scores)
        scores = class_scores.max(axis=1)
        is_kept = scores > self.min_score
        classes = class_scores[is_kept].argmax(axis=1)
        found = nms(boxes[is_kept], scores[is_kept], classes, iou=self.iou, max_detections=self.max_detections)
        if class_scores.shape[1] == _LAST_COCO_ID:
            found["category_ids"] = found.pop("classes") + 1
        return found


def _find_boxes_and_scores(outputs: Mapping[str, Array]) -> tuple[Array, Array]:
    """Return the two outputs with a row for each anchor. Where their shapes do not tell, their names do."""
    tables = {name: np.squeeze(output) for name, output in outputs.items()}
    box_names = [name for name, table in tables.items() if table.ndim == 2 and table.shape[1] == _BOX_VALUES]
    box_name = _choose_name(box_names, _BOX_NAME)
    if box_name is not None:
        boxes = tables.pop(box_name)
        score_names = [name for name, table in tables.items() if table.ndim <= 2 and len(boxes) in table.shape]
        score_name = _choose_name(score_names, _SCORE_NAME)
        if score_name is not None:
            scores = tables[score_name]
            rows = np.moveaxis(scores, scores.shape.index(len(boxes)), 0)
            return boxes.astype(np.float64), rows.reshape(len(boxes), -1)
    raise HarnessError(
        "decoders.Ssd needs boxes of [anchors, 4] and scores of [anchors, classes], "
        f"and a sample has {describe_outputs(outputs)}.",
        "Choose the decoder for this model, or write a `decode` function.",
    )


def _choose_name(names: list[str], pattern: re.Pattern[str]) -> str | None:
    """Return the only name, or the only one that fits the pattern."""
    if len(names) > 1:
        names = [name for name in names if pattern.search(name)]
    return names[0] if len(names) == 1 else None


def _require_corners(boxes: Array) -> None:
    is_ordered = np.all(boxes[:, 2:] >= boxes[:, :2], axis=1)
    if is_ordered.mean() < _MIN_ORDERED_SHARE:
        raise HarnessError(
            f"decoders.Ssd needs corners, and {1 - is_ordered.mean():.0%} of the boxes end before they start. "
            "They may be offsets from anchors, or centres and sizes.",
            _REMEDY,
        )


def _require_probabilities(scores: Array) -> None:
    if scores.min() < -_MAX_SCORE_ERROR or scores.max() > 1 + _MAX_SCORE_ERROR:
        raise HarnessError(
            f"decoders.Ssd needs scores from 0 to 1, and these go from {scores.min():.3g} to {scores.max():.3g}.",
            _REMEDY,
        )


def _drop_background(class_scores: Array) -> Array:
    """Leave out the class that most anchors have, if the scores are a softmax."""
    is_softmax = class_scores.shape[1] > 1 and abs(np.median(class_scores.sum(axis=1)) - 1) <= _MAX_SCORE_ERROR
    if not is_softmax:
        return class_scores
    return np.delete(class_scores, class_scores.sum(axis=0).argmax(), axis=1)
