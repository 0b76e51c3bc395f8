"""The average precision of one class, as pycocotools computes it.

pycocotools makes several dicts for each pair of an image and a class. Classes do not affect one another, so it gets one
at a time, with only the images in which that class is labelled or found. The figures are the same, and the memory and
the time are far less.
"""

import io
from collections.abc import Sequence
from contextlib import redirect_stdout
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np

from harness.core.extras import import_extra
from harness.data.sample import Array
from harness.metrics.boxes import Detections, LabelledObjects

# COCO counts the best this many detections of each class in each image.
MAX_DETECTIONS = 100
_CATEGORY_ID = 1


class ClassPrecision(NamedTuple):
    """The average precision of a class: the mean over the IoUs 0.50 to 0.95, and that at 0.50 alone."""

    ap: float
    ap50: float


def evaluate_classes(found: Sequence[Detections], labelled: Sequence[LabelledObjects]) -> dict[int, ClassPrecision]:
    """Return the precision of each class that has a labelled object, given the boxes of each image."""
    import_extra("pycocotools", "metrics.MeanAveragePrecision", extra="detection")
    detections = Detections(*map(np.concatenate, zip(*found, strict=True)))
    objects = LabelledObjects(*map(np.concatenate, zip(*labelled, strict=True)))
    detection_images = _number_images(found)
    object_images = _number_images(labelled)

    precisions = {}
    for class_index in np.unique(objects.classes[~objects.crowd]).tolist():
        is_labelled = objects.classes == class_index
        is_found = detections.classes == class_index
        truths = _list_entries(object_images[is_labelled], objects.boxes[is_labelled])
        for entry, is_crowd in zip(truths, objects.crowd[is_labelled].tolist(), strict=True):
            entry["iscrowd"] = int(is_crowd)
        results = _list_entries(detection_images[is_found], detections.boxes[is_found])
        for entry, score in zip(results, detections.scores[is_found].tolist(), strict=True):
            entry["score"] = score
        precisions[class_index] = _evaluate_class(truths, results)
    return precisions


def _number_images(images: Sequence[Detections | LabelledObjects]) -> Array:
    """Return the number of its image for each box of all these images."""
    return np.repeat(np.arange(len(images)), [len(image.boxes) for image in images])


def _list_entries(image_numbers: Array, boxes: Array) -> list[dict[str, Any]]:
    """Write boxes as COCO's annotations. Their ids start at 1, since pycocotools takes a match with 0 for none."""
    entries = []
    for number, (image, corners) in enumerate(zip(image_numbers.tolist(), boxes.tolist(), strict=True), 1):
        left, top, right, bottom = corners
        width = max(right - left, 0)
        height = max(bottom - top, 0)
        entry = {"id": number, "image_id": image, "category_id": _CATEGORY_ID}
        entries.append({**entry, "bbox": [left, top, width, height], "area": width * height})
    return entries


def _evaluate_class(truths: list[dict[str, Any]], results: list[dict[str, Any]]) -> ClassPrecision:
    image_ids = sorted({entry["image_id"] for entry in (*truths, *results)})
    with redirect_stdout(io.StringIO()):  # It prints its progress.
        truth_index = _make_index(truths, image_ids)
        result_index = _make_index(results, image_ids)
        evaluation = import_module("pycocotools.cocoeval").COCOeval(truth_index, result_index, "bbox")
        # The first range of areas is that of all objects.
        evaluation.params.areaRng = evaluation.params.areaRng[:1]
        evaluation.params.maxDets = [MAX_DETECTIONS]
        evaluation.evaluate()
        evaluation.accumulate()
    # The first axis has the IoUs, from 0.50 on.
    precision = evaluation.eval["precision"]
    return ClassPrecision(ap=float(precision.mean()), ap50=float(precision[0].mean()))


def _make_index(entries: list[dict[str, Any]], image_ids: list[int]) -> Any:
    index = import_module("pycocotools.coco").COCO()
    images = [{"id": image_id} for image_id in image_ids]
    index.dataset = {"images": images, "annotations": entries, "categories": [{"id": _CATEGORY_ID}]}
    index.createIndex()
    return index
