"""The protocol that every task metric follows, whether it is built in or a user's own."""

from typing import Any, Protocol

from numpy.typing import ArrayLike, NDArray

from harness.core.batch import Outputs
from harness.core.tolerance import Better


class Metric(Protocol):
    """A task metric, which scores a model's outputs against the labels.

    Any object with the four members below is a metric. It needs no base class and no registration. `checks.Accuracy`
    calls `score` for each batch, and the metric's figure is the mean of the scores of all samples.

    These further members are optional:

    - `reduce(scores) -> float` computes a figure that is not a mean, such as a correlation. It gets what `score`
      returned for all samples, as one array. With it, `score` may return a short row for each sample.
    - `relative = True` makes `tolerance` a share of the baseline.
    - `predict(outputs, labels)` turns the outputs of a batch into labels of the kind that `score` takes, for
      `checks.Agreement`. Its `labels` are the dataset's own, or None.

    Example:
        >>> import numpy as np
        >>> from harness import checks
        >>> class Distance:
        ...     name = "distance"
        ...     better = "lower"
        ...     tolerance = 0.05
        ...
        ...     def score(self, outputs, labels):
        ...         return np.abs(outputs["logits"].argmax(1) - labels)
        >>> check = checks.Accuracy(Distance())
    """

    @property
    def name(self) -> str:
        """The name of the figure in baselines and reports, such as "top1"."""

    @property
    def better(self) -> Better:
        """The direction in which the figure improves: "higher" or "lower"."""

    @property
    def tolerance(self) -> float:
        """How much worse than its baseline the figure may get, unless `checks.Accuracy` is given a `max_drop`."""

    def score(self, outputs: Outputs, labels: NDArray[Any]) -> ArrayLike:
        """Return a number or a boolean for each sample of a batch.

        Booleans say whether each sample is right, or whether it is wrong if lower is better. They let
        `checks.Accuracy` run its paired test on the samples that flipped since the baseline.

        Args:
            outputs: The model's outputs, by name or by position. The first axis of each array counts the samples.
            labels: The label of each sample.
        """
