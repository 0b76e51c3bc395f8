"""The boxes that a detector found in an image, and those of its label, validated and brought into the same pixels."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from harness.core.errors import HarnessError
from harness.core.text import format_shape, quote_names
from harness.data.placement import PLACEMENT_FIELD, Placement
from harness.data.sample import Array

_DECODE_REMEDY = "Return a dict with `boxes` as [N, 4] of x1, y1, x2, y2, and `scores` and `classes` as [N]."


class Detections(NamedTuple):
    """The objects that a model found in one image: a row of x1, y1, x2, y2, a score and a class index for each."""

    boxes: Array
    scores: Array
    classes: Array

    def select(self, chosen: Array) -> "Detections":
        """Return those of the detections that a mask or some indices choose."""
        return Detections(self.boxes[chosen], self.scores[chosen], self.classes[chosen])


class LabelledObjects(NamedTuple):
    """The objects that are in one image: a row of x1, y1, x2, y2, a class index and whether it is a crowd for each."""

    boxes: Array
    classes: Array
    crowd: Array


def read_label(label: object) -> LabelledObjects:
    """Return the objects of a label, which may come from a user's own dataset."""
    remedy = "Use data.Coco or data.Yolo. With no annotations, use checks.Agreement in place of checks.Accuracy."
    if not isinstance(label, Mapping) or not {"boxes", "classes"} <= label.keys():
        raise HarnessError("The metric map needs a dict with `boxes` and `classes` as the label.", remedy)
    classes = label["classes"].reshape(-1)
    crowd = label.get("crowd", np.zeros(len(classes))).reshape(-1)
    boxes = label["boxes"]
    if boxes.size != 4 * len(classes) or len(crowd) != len(classes):
        raise HarnessError(
            f"The label has boxes of {format_shape(boxes.shape)} for classes of {format_shape(classes.shape)}.",
            "Give a row of x1, y1, x2, y2 for each object.",
        )
    return LabelledObjects(boxes.reshape(-1, 4).astype(np.float64), classes.astype(np.int64), crowd.astype(bool))


def read_detections(result: object, label: Mapping[str, Array]) -> Detections:
    """Validate what `decode` returned for a sample, and give its classes as indices into those of the label."""
    if not isinstance(result, Mapping):
        raise HarnessError(f"`decode` returned a {type(result).__name__}.", _DECODE_REMEDY)
    class_key = "category_ids" if "category_ids" in result else "classes"
    missing_keys = [key for key in ("boxes", "scores", class_key) if key not in result]
    if missing_keys:
        raise HarnessError(
            f"`decode` returned {quote_names(map(str, result))}, and no {missing_keys[0]!r}.", _DECODE_REMEDY
        )
    boxes = _to_numbers(result, "boxes")
    scores = _to_numbers(result, "scores")
    classes = _to_numbers(result, class_key)
    if boxes.size == scores.size == classes.size == 0:
        return Detections(np.zeros((0, 4)), np.zeros(0), np.zeros(0, np.int64))
    if scores.ndim != 1 or boxes.shape != (len(scores), 4) or classes.shape != scores.shape:
        raise HarnessError(
            f"`decode` returned boxes of {format_shape(boxes.shape)}, scores of {format_shape(scores.shape)} "
            f"and {class_key} of {format_shape(classes.shape)}.",
            _DECODE_REMEDY,
        )
    is_whole = (classes >= 0) & (classes == np.floor(classes))
    if not is_whole.all():
        raise HarnessError(
            f"`decode` returned the class {classes[~is_whole][0]:g}.",
            "Give whole numbers from 0, and leave out the rows that are only padding.",
        )
    detections = Detections(boxes, scores, classes.astype(np.int64))
    if class_key == "category_ids":
        return _convert_ids(detections, label)
    _require_known_classes(detections.classes, label)
    return detections


def map_to_image(detections: Detections, label: Mapping[str, Array]) -> Detections:
    """Move the boxes into the pixels of the label's image, and clip them to it. A user's own label needs neither."""
    if PLACEMENT_FIELD not in label:
        return detections
    if np.isnan(label[PLACEMENT_FIELD]).any():
        raise HarnessError(
            "`map` changed the size of the image, so its boxes cannot be taken back to the image that was annotated.",
            "Give the dataset `resize`, `crop` or `letterbox`, and keep the size in `map`.",
        )
    boxes = Placement(*label[PLACEMENT_FIELD]).to_image(detections.boxes)
    return detections._replace(boxes=boxes.clip(0, np.tile(label["image_size"], 2)))


def _to_numbers(result: Mapping[str, Any], key: str) -> Array:
    try:
        values = np.array(result[key], np.float64)
    except (TypeError, ValueError):
        raise HarnessError(f"`decode` returned {key} that are not an array of numbers.", _DECODE_REMEDY) from None
    if not np.isfinite(values).all():
        raise HarnessError(f"`decode` returned {key} that are NaN or infinite.", "Look for an overflow in it.")
    return values


def _require_known_classes(classes: Array, label: Mapping[str, Array]) -> None:
    class_count = len(label.get("class_names", ()))
    if class_count and classes.max() >= class_count:
        raise HarnessError(
            f"`decode` returned the class {classes.max()}, and the dataset's classes are 0 to {class_count - 1}.",
            "Check that the decoder is the one for this model, and that the dataset lists all of the model's classes. "
            "If these numbers are the ids of categories, and not their indices, return them as `category_ids`.",
        )


def _convert_ids(detections: Detections, label: Mapping[str, Array]) -> Detections:
    """Turn the ids of categories into indices. An id that the dataset lacks is left out, as pycocotools does."""
    category_ids = label.get("category_ids")
    if category_ids is None or len(category_ids) == 0:
        return detections
    known = detections.select(np.isin(detections.classes, category_ids))
    return known._replace(classes=np.searchsorted(category_ids, known.classes))
