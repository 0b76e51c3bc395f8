"""What a metric is."""

from typing import Any, Protocol

from numpy.typing import ArrayLike, NDArray

from harness.core.batch import Outputs
from harness.core.tolerance import Better


class Metric(Protocol):
    """`score` gives a value for each sample of a batch, and the figure is their mean.

    Booleans mean right or wrong, and bring the paired test. For a figure that is no mean, add
    `reduce(scores) -> float`: it gets what `score` gave for all samples, which may be a short row for each.
    With `relative = True`, `tolerance` is a share of the baseline.
    """

    @property
    def name(self) -> str: ...

    @property
    def better(self) -> Better: ...

    @property
    def tolerance(self) -> float: ...

    def score(self, outputs: Outputs, labels: NDArray[Any]) -> ArrayLike: ...
