"""Task metrics, for `checks.Accuracy`."""

from dataclasses import dataclass, field
from typing import Any, ClassVar, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from harness.core import arguments
from harness.core.batch import Outputs
from harness.core.errors import HarnessError
from harness.core.text import listed, shape_text
from harness.core.tolerance import Better

__all__ = ["Metric", "Top1", "TopK"]


class Metric(Protocol):
    """`score` gives a value for each sample of a batch, and the figure is their mean.

    Booleans mean right or wrong, and bring the paired test. For a figure that is no mean, add
    `reduce(scores) -> float`: it gets what `score` gave for all samples, which may be a short row for each.
    """

    @property
    def name(self) -> str: ...

    @property
    def better(self) -> Better: ...

    @property
    def tolerance(self) -> float: ...

    def score(self, outputs: Outputs, labels: NDArray[Any]) -> ArrayLike: ...


@dataclass(frozen=True)
class TopK:
    """The share of samples whose label is among the `k` highest scores. Of equal scores, the lower index wins.

    `output` names the scores, where a model has several outputs that could be them.
    """

    k: int
    output: str | None = field(default=None, kw_only=True)

    better: ClassVar[Better] = "higher"
    tolerance: ClassVar[float] = 0.01

    def __post_init__(self) -> None:
        arguments.count("k", self.k)

    @property
    def name(self) -> str:
        return f"top{self.k}" + (f"[{self.output}]" if self.output else "")

    def score(self, outputs: Outputs, labels: NDArray[Any]) -> NDArray[np.bool_]:
        name = self.output or _only_candidate(outputs)
        scores = class_scores(outputs[name])
        if scores is None:
            return self._score_classes(name, outputs[name], labels)
        classes = scores.shape[1]
        if self.k >= classes:
            raise HarnessError(
                f"{self.name} is always right, since the output {name!r} has {classes} classes.", "Use a smaller k."
            )
        indices = _indices(labels, classes)[:, None]
        own = np.take_along_axis(scores, indices, 1)
        ahead = (scores > own) | ((scores == own) & (np.arange(classes) < indices))
        return np.asarray(ahead.sum(1) < self.k)

    def _score_classes(self, name: str, output: NDArray[Any], labels: NDArray[Any]) -> NDArray[np.bool_]:
        """For a model that ends in ArgMax."""
        if self.k > 1 or output.dtype.kind not in "iub" or output.size != len(output):
            raise HarnessError(
                f"{self.name} needs a score for each class, but the output {name!r} has "
                f"{output.dtype.name} {shape_text(output.shape[1:])} for a sample.",
                "Give one sample at a time, name another output with `output=`, or write a metric of your own.",
            )
        return np.asarray(output.reshape(-1) == _indices(labels, np.iinfo(np.int64).max))


@dataclass(frozen=True)
class Top1(TopK):
    """The share of samples whose label has the highest score."""

    k: int = field(default=1, init=False)


def class_scores(output: NDArray[Any]) -> NDArray[Any] | None:
    """The output as a row of scores for each sample, if that is its shape."""
    long_axes = [size for size in output.shape[1:] if size != 1]
    is_scores = len(long_axes) == 1 and long_axes[0] > 1 and output.dtype.kind in "fiu"
    return output.reshape(len(output), -1) if is_scores else None


def _only_candidate(outputs: Outputs) -> str:
    candidates = [name for name in outputs if class_scores(outputs[name]) is not None] or list(outputs)
    if len(candidates) > 1:
        raise HarnessError(
            f"Any of the outputs {listed(candidates)} could be the class scores.",
            f"Say which, as in metrics.Top1(output={candidates[0]!r}).",
        )
    return candidates[0]


def _indices(labels: NDArray[Any], classes: int) -> NDArray[np.int64]:
    if labels.size != len(labels) or labels.dtype.kind not in "iubf":
        raise HarnessError(
            f"A label must be one class index, but these are {labels.dtype.name} {shape_text(labels.shape[1:])}.",
            "Store each label as a whole number. For one-hot labels, that is `labels.argmax(1)`.",
        )
    values = labels.reshape(-1).astype(np.float64)
    wrong = ~((values >= 0) & (values < classes) & (values == np.floor(values)))
    if wrong.any():
        span = f"from 0 to {classes - 1}" if classes < np.iinfo(np.int64).max else "from 0"
        raise HarnessError(
            f"The label {values[wrong][0]:g} is no class of the model, whose classes are whole numbers {span}.",
            "Count the classes from 0, and check that the labels belong to this model.",
        )
    return values.astype(np.int64)
