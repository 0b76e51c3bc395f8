"""Ready-made `decode` functions for `metrics.MeanAveragePrecision`, which turn a detector's outputs into boxes.

For a model with another layout, write a function of one sample's `outputs` and `inputs`, and end it with `nms`.
"""

from harness.decoders.detr import Detr
from harness.decoders.final_boxes import FinalBoxes
from harness.decoders.ssd import Ssd
from harness.decoders.suppression import nms
from harness.decoders.yolo import YoloV5, YoloV8

__all__ = ["Detr", "FinalBoxes", "Ssd", "YoloV5", "YoloV8", "nms"]
