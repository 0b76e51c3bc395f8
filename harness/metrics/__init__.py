"""The task metrics, which score a model's outputs. Give them to `checks.Accuracy`, or to `checks.Agreement`."""

from harness.metrics.classification import F1, Top1, TopK
from harness.metrics.detection import MeanAveragePrecision
from harness.metrics.images import Psnr
from harness.metrics.language import Perplexity
from harness.metrics.protocol import Metric
from harness.metrics.regression import MeanAbsoluteError, Spearman
from harness.metrics.segmentation import MeanIoU
from harness.metrics.text import Bleu, Cer, Wer

__all__ = [
    "F1",
    "Bleu",
    "Cer",
    "MeanAbsoluteError",
    "MeanAveragePrecision",
    "MeanIoU",
    "Metric",
    "Perplexity",
    "Psnr",
    "Spearman",
    "Top1",
    "TopK",
    "Wer",
]
