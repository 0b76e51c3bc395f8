"""The metric of detectors: COCO's mean average precision."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import ClassVar, NamedTuple

import numpy as np

from harness.core.batch import Outputs
from harness.core.errors import HarnessError
from harness.core.observation import Itemized
from harness.data.sample import Array, Tensors, to_object_array
from harness.decoders import FinalBoxes
from harness.metrics.boxes import Detections, LabelledObjects, map_to_image, read_detections, read_label
from harness.metrics.coco_evaluation import MAX_DETECTIONS, ClassPrecision, evaluate_classes
from harness.metrics.decoding import DecodingMetric
from harness.metrics.summary import ITEM_DECIMALS, InputsByIndex, Summary, blame_sample, get_no_inputs, name_classes

# A share of an image may pass 1 a little. If no coordinate of any box passes this, they are not pixels.
_MAX_SHARE = 2
# An untrained model may give a few boxes whose corners are the wrong way round, but not this share of them.
_MAX_INVERTED_SHARE = 0.25
_SPARE_INVERTED_BOXES = 2
# This is four times the default tolerance. No detector that works scores less.
_MIN_USEFUL_MAP = 0.02
_USELESS_NOTE = (
    "map is so near 0 that this test can hardly fail. "
    "Check the preprocessing, the boxes that `decode` gives, and that its classes are numbered as the dataset's are."
)
# The fields of a dataset's label that say what its classes are.
_CLASS_FIELDS = ("class_names", "category_ids")
# The field that only a label made of another model's detections has, with their scores.
_PREDICTED_SCORES = "predicted_scores"


class _ScoredImage(NamedTuple):
    """All that is kept of one image.

    Attributes:
        found: The detections, in the pixels of the label.
        labelled: The objects of the label.
        class_names: The dataset's names of the classes. Most images share one tuple.
        reach: The largest coordinate of a detection as `decode` gave it, or 0 if there is none.
        labelled_scores: The scores of the objects, if they are another model's detections, and otherwise none.
    """

    found: Detections
    labelled: LabelledObjects
    class_names: tuple[str, ...]
    reach: float
    labelled_scores: Sequence[float]


@dataclass(frozen=True)
class MeanAveragePrecision(DecodingMetric):
    """COCO's average precision (AP) at the IoUs 0.50 to 0.95, from 0 to 1, as pycocotools computes it.

    Its figure is `map`, which by default may drop by 0.005. A baseline also has `ap50` and the AP of each class, and a
    failure names the classes that lost most. It needs the extra `detection`.

    Args:
        decode: One of `harness.decoders`, or a function of one sample's `outputs` and `inputs`. It returns a dict with
            `boxes` as x1, y1, x2, y2 in the pixels of the model's input, `scores`, and `classes` as indices into the
            dataset's categories sorted by id. In place of `classes` it may give `category_ids`. The default is
            `decoders.FinalBoxes()`.

    Example:
        >>> from harness import checks, decoders, metrics
        >>> check = checks.Accuracy(metrics.MeanAveragePrecision(decode=decoders.YoloV8()))
    """

    name: ClassVar[str] = "map"

    def score(self, outputs: Outputs, labels: Array, inputs: InputsByIndex = get_no_inputs) -> Array:
        """Return a record for each sample of a batch, with its detections and its labelled objects."""
        images: list[_ScoredImage] = []
        for index, label in enumerate(labels):
            with blame_sample(index):
                labelled = read_label(label)
                found = self._detect(outputs, index, inputs, label)
                class_names = _read_class_names(label, images)
                reach = float(np.abs(found.boxes).max(initial=0))
                labelled_scores = label.get(_PREDICTED_SCORES, ())
                images.append(_ScoredImage(map_to_image(found, label), labelled, class_names, reach, labelled_scores))
        return to_object_array(images)

    def predict(self, outputs: Outputs, labels: Array | None, inputs: InputsByIndex = get_no_inputs) -> Array:
        """Return the detections of each sample of a batch as a label, in the pixels of the model's input."""
        predictions = []
        for index in range(len(outputs[0])):
            class_fields = _take_class_fields(None if labels is None else labels[index])
            with blame_sample(index):
                found = _keep_countable(self._detect(outputs, index, inputs, class_fields))
            predictions.append(
                {"boxes": found.boxes, "classes": found.classes, **class_fields, _PREDICTED_SCORES: found.scores}
            )
        return to_object_array(predictions)

    def summarize(self, scores: Array) -> Summary:
        """Compute the figure, the AP at an IoU of 0.50, and the AP of each class."""
        images: list[_ScoredImage] = scores.tolist()
        _require_pixel_corners(images)
        precisions = evaluate_classes([image.found for image in images], [image.labelled for image in images])
        if not precisions:
            raise HarnessError(
                "No image has an object to find, so map has no value.",
                "Give images with objects in them. For checks.Agreement the original model must find some, so check "
                "the preprocessing and the threshold of `decode`.",
            )
        for class_index in _find_invented_classes(images):
            precisions[class_index] = ClassPrecision(ap=0, ap50=0)
        names = name_classes(list(precisions), images[0].class_names)
        by_class = {names[index]: round(precision.ap, ITEM_DECIMALS) for index, precision in precisions.items()}
        ap50 = fmean(precision.ap50 for precision in precisions.values())
        figure = fmean(precision.ap for precision in precisions.values())
        return Summary(
            figure=figure,
            reported={"ap50": round(ap50, ITEM_DECIMALS)},
            itemized=Itemized(by_class, kind="class", unit="AP"),
            notes=[_USELESS_NOTE] if figure < _MIN_USEFUL_MAP else [],
        )

    def _detect(self, outputs: Outputs, index: int, inputs: InputsByIndex, label: Mapping[str, Array]) -> Detections:
        found = read_detections(self._decode_sample(outputs, index, inputs(index), default=FinalBoxes()), label)
        if _PREDICTED_SCORES in label:
            return _keep_countable(found)
        return found


def _find_invented_classes(images: list[_ScoredImage]) -> list[int]:
    """Return the classes that a model is sure of, although the model whose detections are the labels never finds them.

    COCO's mean leaves out a class with no label. A box counts as sure if its score is at least the labels' median, so
    that noise about the threshold of `decode` does not count.
    """
    labelled_scores = np.concatenate([image.labelled_scores for image in images])
    if len(labelled_scores) == 0:
        return []
    sure_score = np.median(labelled_scores)
    sure_classes = np.concatenate([image.found.classes[image.found.scores >= sure_score] for image in images])
    labelled_classes = np.concatenate([image.labelled.classes for image in images])
    return [int(index) for index in np.setdiff1d(sure_classes, labelled_classes)]


def _read_class_names(label: Mapping[str, Array], earlier_images: list[_ScoredImage]) -> tuple[str, ...]:
    if earlier_images:
        return earlier_images[0].class_names
    return tuple(sys.intern(str(name)) for name in label.get("class_names", ()))


def _take_class_fields(label: object) -> Tensors:
    if not isinstance(label, Mapping):
        return {}
    return {field: label[field] for field in _CLASS_FIELDS if field in label}


def _keep_countable(found: Detections) -> Detections:
    """Keep the detections that could match themselves: those with an area, and among the best of their class."""
    _require_ordered_corners([found])
    left, top, right, bottom = found.boxes.T
    found = found.select((right > left) & (bottom > top))
    found = found.select(np.argsort(-found.scores, kind="stable"))
    is_kept = np.ones(len(found.scores), bool)
    for class_index in np.unique(found.classes):
        is_kept[np.flatnonzero(found.classes == class_index)[MAX_DETECTIONS:]] = False
    return found.select(is_kept)


def _require_pixel_corners(images: list[_ScoredImage]) -> None:
    """Refuse boxes in another form than corners in pixels, which would give a figure near 0 with no word of why."""
    reach = max(image.reach for image in images)
    label_reach = max(image.labelled.boxes.max(initial=0) for image in images)
    if 0 < reach <= _MAX_SHARE < label_reach:
        raise HarnessError(
            f"The boxes from `decode` look like shares of the image, and not pixels: none reaches past {reach:.3g}.",
            "Multiply them by the width and the height of the model's input. The built-in decoders take relative=True.",
        )
    _require_ordered_corners([image.found for image in images])


def _require_ordered_corners(found: list[Detections]) -> None:
    boxes = np.concatenate([detections.boxes for detections in found])
    inverted_count = int((boxes[:, 2:] < boxes[:, :2]).any(axis=1).sum())
    if inverted_count > max(_MAX_INVERTED_SHARE * len(boxes), _SPARE_INVERTED_BOXES):
        raise HarnessError(
            f"{inverted_count:,} of {len(boxes):,} boxes from `decode` end before they begin.",
            "Give the corners x1, y1, x2, y2, and not a width and a height. If `decode` does, check the model.",
        )
