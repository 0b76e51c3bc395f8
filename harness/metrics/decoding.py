"""The base class of the metrics that take a `decode` function, which turns one sample's outputs into a prediction."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from harness.core import arguments
from harness.core.batch import Outputs, Postprocess
from harness.core.errors import DeclarationError, wrap_errors
from harness.core.tolerance import Better
from harness.data.sample import Array
from harness.metrics.summary import SummarizingMetric, take_sample_outputs


@dataclass(frozen=True)
class DecodingMetric(SummarizingMetric):
    """A metric from 0 to 1 of predictions that a function makes of each sample's outputs.

    Its `score` and `predict` take a third argument, which gives the inputs of each sample of the batch.

    Attributes:
        decode: That function, or None for the metric's own.
    """

    decode: Postprocess | None = None

    better: ClassVar[Better] = "higher"
    tolerance: ClassVar[float] = 0.005
    is_share: ClassVar[bool] = True

    def __post_init__(self) -> None:
        arguments.require_instance("decode", self.decode)
        if self.decode is not None and not callable(self.decode):
            raise DeclarationError(f"decode is {self.decode!r}.", "Give a function of `outputs` and `inputs`.")

    def _decode_sample(self, outputs: Outputs, index: int, inputs: Mapping[str, Array], default: Postprocess) -> Any:
        """Return what `decode`, or else `default`, makes of the sample at an index of a batch."""
        decode = self.decode or default
        with wrap_errors("`decode` failed", "Fix it. It gets one sample, with no batch axis."):
            return decode(take_sample_outputs(outputs, index), inputs)
