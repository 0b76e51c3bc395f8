"""A model's outputs for a batch of samples, in the form in which metrics and checks receive them."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from harness.core.errors import HarnessError
from harness.core.text import did_you_mean

if TYPE_CHECKING:
    from numpy.typing import NDArray


class Outputs(Mapping[str, "NDArray[Any]"]):
    """A model's output arrays, which can be looked up by name or by position: `outputs["logits"]` or `outputs[0]`."""

    def __init__(self, arrays: "dict[str, NDArray[Any]]") -> None:
        self._arrays = arrays

    def __getitem__(self, key: str | int) -> "NDArray[Any]":
        if isinstance(key, int):
            return list(self._arrays.values())[key]
        if key not in self._arrays:
            raise _NoSuchOutputError(f"The model has no output {key!r}.", did_you_mean(key, self._arrays))
        return self._arrays[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._arrays)

    def __len__(self) -> int:
        return len(self._arrays)


# A suite's `postprocess`. It takes one sample's outputs and inputs, and returns what the checks get instead.
Postprocess = Callable[[Outputs, Mapping[str, "NDArray[Any]"]], Any]
# A suite's `pipeline`. It takes a function for each part of the model and one sample's inputs, and returns the outputs.
Pipeline = Callable[[Mapping[str, Any], Mapping[str, "NDArray[Any]"]], Any]


class _NoSuchOutputError(HarnessError, KeyError):
    """The error for an unknown output name. It is a `KeyError` too, because `in` and `get` rely on that."""


@dataclass(frozen=True)
class Batch:
    """The outputs and labels of some consecutive samples of the evaluation data.

    Attributes:
        start: The number of samples before this batch.
        size: The number of samples in this batch.
        outputs: The model's outputs. The first axis of each array counts the samples.
        labels: The label of each sample, or None if the data have no labels. Labels that are dicts, such as those of
            detection, are an array of objects, so `labels[0]["boxes"]` is the boxes of the first sample.
    """

    start: int
    size: int
    outputs: Outputs
    labels: "NDArray[Any] | None"
