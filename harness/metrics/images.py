"""The metric of models that give an image: the peak signal-to-noise ratio (PSNR)."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from harness.core import arguments
from harness.core.batch import Outputs
from harness.core.errors import DeclarationError
from harness.core.tolerance import Better
from harness.data.sample import Array
from harness.metrics.outputs import SingleOutputMetric

# Float images from 0 to 1 overshoot a little, but never as far as this.
_MAX_OVERSHOOT = 8
_8_BIT_PEAK = 255
_16_BIT_PEAK = 65535


@dataclass(frozen=True, kw_only=True)
class Psnr(SingleOutputMetric):
    """The peak signal-to-noise ratio in dB between a model's image and the label, as a mean over the samples.

    A label must have the shape of the output, apart from axes of length 1. By default the figure may drop by 0.1 dB,
    and in `checks.Agreement` by 0.5 dB.

    Args:
        output: The name of the output to read. It is needed only if several outputs have the shape of the labels.
        peak: The distance from black to white. By default it is 1, or 255 or 65535 if the labels reach towards those.
        cap: An image's ratio above this many dB counts as this, so that float noise is not a change.

    Example:
        >>> from harness import checks, metrics
        >>> check = checks.Accuracy(metrics.Psnr(peak=255))
    """

    peak: float | None = None
    cap: float = 60.0

    better: ClassVar[Better] = "higher"
    tolerance: ClassVar[float] = 0.1
    agreement_tolerance: ClassVar[float] = 0.5

    def __post_init__(self) -> None:
        super().__post_init__()
        if arguments.validate_number("cap", self.cap) <= self.agreement_tolerance:
            raise DeclarationError(f"cap is {self.cap!r}, which is so low that no drop could fail.", "Give more dB.")
        if self.peak is not None and arguments.validate_number("peak", self.peak) == 0:
            raise DeclarationError("peak is 0.", "Give the distance from black to white, such as 1 or 255.")

    @property
    def name(self) -> str:
        """The name of the figure: "psnr", followed by the output if one was named."""
        return self._format_name("psnr")

    def score(self, outputs: Outputs, labels: Array) -> Array:
        """Return a row for each sample of a batch, with its mean squared error and the highest value of its label."""
        predictions, targets = self._pair_with_labels(outputs, labels)
        highest_values = np.abs(targets).max(axis=1, initial=0)
        if labels.dtype == np.uint8:
            highest_values[:] = _8_BIT_PEAK
        return np.stack([np.square(predictions - targets).mean(axis=1), highest_values], axis=1)

    def predict(self, outputs: Outputs, labels: Array | None) -> Array:
        """Return the image of each sample of a batch."""
        return outputs[self._choose_output(outputs, lambda output: output.ndim >= 3, "the image")]

    def reduce(self, scores: Array) -> float:
        """Compute the figure from the rows that `score` returned for all samples."""
        squared_errors, highest_values = scores.T
        peak = self.peak or _guess_peak(highest_values.max())
        with np.errstate(divide="ignore"):
            ratios = 10 * np.log10(peak**2 / squared_errors)
        return float(np.minimum(ratios, self.cap).mean())


def _guess_peak(highest_value: float) -> float:
    if highest_value <= _MAX_OVERSHOOT:
        return 1
    if highest_value <= _MAX_OVERSHOOT * _8_BIT_PEAK:
        return _8_BIT_PEAK
    return _16_BIT_PEAK
