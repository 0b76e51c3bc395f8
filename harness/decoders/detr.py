"""The decoder of DETR and its relatives, which give logits and a box for each of a fixed number of queries."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from harness.core import arguments
from harness.core.errors import HarnessError
from harness.data.sample import Array
from harness.decoders.coordinates import convert_centres_to_corners, describe_outputs, scale_to_pixels
from harness.decoders.suppression import nms

# COCO's 80 categories have ids from 1 to 90, and the first DETR has a class for each number from 0 on.
_COCO_ID_COUNT = 91


@dataclass(frozen=True, kw_only=True)
class Detr:
    """The decoder of logits of [queries, classes] and boxes of [queries, 4], which are a centre and a size as shares.

    Args:
        min_score: Boxes with a score up to this are dropped.
        sigmoid: False if the last class means "no object" and the scores are a softmax, as in DETR and YOLOS. True if
            each class has a sigmoid of its own, as in RT-DETR and Deformable DETR.
        category_ids: Whether the number of a class is the id of its category, and not its index. By default that is so
            for a model with 91 classes, as those trained on COCO's ids have.
        iou: NMS drops a box that overlaps a better one of its class by more than this. These models need no NMS.
        max_detections: The most boxes to keep for an image.

    Example:
        >>> from harness import decoders, metrics
        >>> metric = metrics.MeanAveragePrecision(decode=decoders.Detr())
    """

    min_score: float = 0.0
    sigmoid: bool = False
    category_ids: bool | None = None
    iou: float | None = None
    max_detections: int = 300

    def __post_init__(self) -> None:
        arguments.validate_number("min_score", self.min_score, below=1)
        arguments.validate_bool("sigmoid", self.sigmoid)
        arguments.validate_count("max_detections", self.max_detections)
        if self.category_ids is not None:
            arguments.validate_bool("category_ids", self.category_ids)
        if self.iou is not None:
            arguments.validate_number("iou", self.iou, below=1)

    def __call__(self, outputs: Mapping[str, Array], inputs: Mapping[str, Array]) -> dict[str, Array]:
        logits, centres = _find_logits_and_boxes(outputs)
        class_scores = self._compute_class_scores(logits.astype(np.float64))
        queries, classes = self._choose_candidates(class_scores)
        scores = class_scores[queries, classes]
        is_kept = scores > self.min_score
        boxes = scale_to_pixels(convert_centres_to_corners(centres[queries[is_kept]]), inputs)
        iou = 1 if self.iou is None else self.iou
        found = nms(boxes, scores[is_kept], classes[is_kept], iou=iou, max_detections=self.max_detections)

        has_ids = self.category_ids
        if has_ids is None:
            has_ids = class_scores.shape[1] == _COCO_ID_COUNT
        if has_ids:
            found["category_ids"] = found.pop("classes")
        return found

    def _compute_class_scores(self, logits: Array) -> Array:
        if self.sigmoid:
            return np.asarray((1 + np.tanh(logits / 2)) / 2)  # Unlike exp(), this cannot overflow.
        exponentials = np.exp(logits - logits.max(axis=1, keepdims=True))
        probabilities = exponentials / exponentials.sum(axis=1, keepdims=True)
        return np.asarray(probabilities[:, :-1])

    def _choose_candidates(self, class_scores: Array) -> tuple[Array, Array]:
        """Return the query and the class of each candidate. With a sigmoid, a query may have several classes."""
        if not self.sigmoid:
            return np.arange(len(class_scores)), class_scores.argmax(axis=1)
        best = np.argsort(-class_scores.reshape(-1), kind="stable")[: self.max_detections]
        queries, classes = np.unravel_index(best, class_scores.shape)
        return queries, classes


def _find_logits_and_boxes(outputs: Mapping[str, Array]) -> tuple[Array, Array]:
    """Return the two outputs by their usual names, or else by their shapes."""
    tables = {name: output for name, output in outputs.items() if output.ndim == 2}
    box_names = [name for name, table in tables.items() if table.shape[1] == 4]
    box_names = [name for name in box_names if "box" in name.lower()] or box_names
    logit_names = [name for name in tables if name not in box_names]
    logit_names = [name for name in logit_names if "logit" in name.lower()] or logit_names
    if len(box_names) == len(logit_names) == 1 and len(tables[box_names[0]]) == len(tables[logit_names[0]]):
        return tables[logit_names[0]], tables[box_names[0]]
    raise HarnessError(
        "decoders.Detr needs logits of [queries, classes] and boxes of [queries, 4], "
        f"and a sample has {describe_outputs(outputs)}.",
        "Choose the decoder for this model, or write a `decode` function.",
    )
