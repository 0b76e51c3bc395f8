"""The base class of the built-in metrics, which chooses the output that a metric reads."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harness.core.batch import Outputs
from harness.core.errors import DeclarationError, HarnessError
from harness.core.text import format_shape, quote_names
from harness.data.sample import is_text


@dataclass(frozen=True)
class SingleOutputMetric:
    """A metric that reads one of a model's outputs.

    Attributes:
        output: The name of that output. Without it, the metric reads the only output that fits it.
    """

    output: str | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        if not isinstance(self.output, str | None):
            raise DeclarationError(f"output is {self.output!r}.", "Give the name of one of the model's outputs.")

    def _format_name(self, base_name: str) -> str:
        """Write the name of the figure, which shows the output if the user named one, as in "top1[logits]"."""
        if self.output:
            return f"{base_name}[{self.output}]"
        return base_name

    def _choose_output(self, outputs: Outputs, fits: Callable[[NDArray[Any]], bool], role: str) -> str:
        """Return the name of the output to read.

        A model's only output is chosen even if it does not fit, so that the metric can say what is wrong with it.

        Args:
            outputs: The model's outputs for one batch.
            fits: A function that says whether an output has a type and shape that the metric can use.
            role: What the error calls the output, such as "the class scores".

        Raises:
            HarnessError: The user named no output, and several could be meant.
        """
        if self.output:
            return self.output
        candidates = [name for name in outputs if fits(outputs[name])]
        if not candidates:
            candidates = list(outputs)
        if len(candidates) > 1:
            raise HarnessError(
                f"Any of the outputs {quote_names(candidates)} could be {role}.",
                f"Say which, by giving metrics.{type(self).__name__} its name as `output=`.",
            )
        return candidates[0]

    def _pair_with_labels(self, outputs: Outputs, labels: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        """Return the output that has the shape of the labels, and the labels, each as a row of floats for a sample."""

        def has_shape_of_labels(output: NDArray[Any]) -> bool:
            return squeeze_sample_shape(output) == squeeze_sample_shape(labels)

        output_name = self._choose_output(outputs, has_shape_of_labels, "the prediction")
        output = outputs[output_name]
        self._require_numbers(output_name, output, labels)
        if not has_shape_of_labels(output):
            raise HarnessError(
                f"For a sample, the output {output_name!r} is {format_shape(output.shape[1:])} "
                f"and the label {format_shape(labels.shape[1:])}.",
                "Give them one shape, or name another output with `output=`.",
            )
        predictions = output.reshape(len(labels), -1).astype(np.float64)
        targets = labels.reshape(len(labels), -1).astype(np.float64)
        return predictions, targets

    def _require_numbers(self, output_name: str, output: NDArray[Any], labels: NDArray[Any]) -> None:
        """Refuse an output or labels that are text, unless that text spells numbers."""
        metric = f"metrics.{type(self).__name__}"
        if not _holds_numbers(output):
            raise HarnessError(
                f"{metric} needs numbers, and the output {output_name!r} is text.",
                "Name another output with `output=`, or give the suite a `postprocess` that turns it into numbers.",
            )
        if labels.dtype.hasobject:
            raise HarnessError(f"{metric} needs numbers, and the labels are dicts.", "Choose the metric of the task.")
        if not _holds_numbers(labels):
            raise HarnessError(f"{metric} needs numbers, and the labels are text.", "Give numbers as labels.")


def squeeze_sample_shape(batch: NDArray[Any]) -> list[int]:
    """Return the shape of one sample of a batch, without its axes of length 1."""
    return [size for size in batch.shape[1:] if size != 1]


def _holds_numbers(array: NDArray[Any]) -> bool:
    if not is_text(array):
        return True
    try:
        array.astype(np.float64)
    except ValueError:
        return False
    return True
