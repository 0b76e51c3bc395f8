"""The decoders of the YOLO family, whose one output has a box and class scores for each of thousands of anchors."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from harness.core import arguments
from harness.core.errors import HarnessError
from harness.data.sample import Array
from harness.decoders.coordinates import convert_centres_to_corners, describe_outputs, scale_to_pixels
from harness.decoders.suppression import nms

_BOX_VALUES = 4


@dataclass(frozen=True, kw_only=True)
class _YoloDecoder:
    """The options and the steps that the versions of YOLO share."""

    min_score: float = 0.001
    iou: float = 0.7
    max_detections: int = 300
    relative: bool = False
    class_count: int | None = None

    def __post_init__(self) -> None:
        arguments.validate_number("min_score", self.min_score, below=1)
        arguments.validate_number("iou", self.iou, below=1)
        arguments.validate_count("max_detections", self.max_detections)
        arguments.validate_bool("relative", self.relative)
        if self.class_count is not None:
            arguments.validate_count("class_count", self.class_count)

    def _find_table(self, outputs: Mapping[str, Array], value_axis: int, min_values: int, layout: str) -> Array:
        """Return the first output that has two axes, with a row for each anchor."""
        for output in outputs.values():
            if output.ndim == 2 and output.shape[value_axis] >= min_values:
                return np.moveaxis(output, value_axis, 1)
        raise HarnessError(
            f"decoders.{type(self).__name__} needs an output of {layout}, "
            f"and a sample has {describe_outputs(outputs)}.",
            "Choose the decoder for this model, or write a `decode` function.",
        )

    def _select(self, centres: Array, class_scores: Array, inputs: Mapping[str, Array]) -> dict[str, Array]:
        """Give each anchor its best class, and keep the boxes that pass the threshold and NMS."""
        class_scores = class_scores[:, : self.class_count]
        scores = class_scores.max(axis=1)
        is_kept = scores > self.min_score
        boxes = convert_centres_to_corners(centres[is_kept])
        if self.relative:
            boxes = scale_to_pixels(boxes, inputs)
        classes = class_scores[is_kept].argmax(axis=1)
        return nms(boxes, scores[is_kept], classes, iou=self.iou, max_detections=self.max_detections)


@dataclass(frozen=True, kw_only=True)
class YoloV5(_YoloDecoder):
    """The decoder of an output of [anchors, 5 + classes]: a centre, a size, an objectness and the class scores.

    YOLOv5 and YOLOv7 have this layout. A box's score is its objectness times its best class score.

    Args:
        min_score: Boxes with a score up to this are dropped. The default is that of the model's own validation.
        iou: NMS drops a box that overlaps a better one of its class by more than this.
        max_detections: The most boxes to keep for an image.
        relative: Whether the model gives boxes as shares of the image, and not in pixels.
        class_count: The number of classes, if other values follow their scores, as in a model that also gives masks.

    Example:
        >>> from harness import decoders, metrics
        >>> metric = metrics.MeanAveragePrecision(decode=decoders.YoloV5(min_score=0.25))
    """

    iou: float = 0.6

    def __call__(self, outputs: Mapping[str, Array], inputs: Mapping[str, Array]) -> dict[str, Array]:
        table = self._find_table(outputs, value_axis=1, min_values=_BOX_VALUES + 2, layout="[anchors, 5 + classes]")
        objectness = table[:, _BOX_VALUES, None]
        return self._select(table[:, :_BOX_VALUES], objectness * table[:, _BOX_VALUES + 1 :], inputs)


@dataclass(frozen=True, kw_only=True)
class YoloV8(_YoloDecoder):
    """The decoder of an output of [4 + classes, anchors]: a centre, a size and the class scores.

    YOLOv8, YOLOv9 and YOLO11 have this layout. A box's score is its best class score.

    Args:
        min_score: Boxes with a score up to this are dropped. The default is that of the model's own validation.
        iou: NMS drops a box that overlaps a better one of its class by more than this.
        max_detections: The most boxes to keep for an image.
        relative: Whether the model gives boxes as shares of the image, and not in pixels.
        class_count: The number of classes, if other values follow their scores, as in a model that also gives masks.

    Example:
        >>> from harness import decoders, metrics
        >>> metric = metrics.MeanAveragePrecision(decode=decoders.YoloV8(min_score=0.25))
    """

    def __call__(self, outputs: Mapping[str, Array], inputs: Mapping[str, Array]) -> dict[str, Array]:
        table = self._find_table(outputs, value_axis=0, min_values=_BOX_VALUES + 1, layout="[4 + classes, anchors]")
        return self._select(table[:, :_BOX_VALUES], table[:, _BOX_VALUES:], inputs)
