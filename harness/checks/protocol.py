"""What a check is, and what it gets to look at."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, Protocol

from numpy.typing import NDArray

from harness.core.batch import Batch
from harness.core.observation import Observation


class Subject(Protocol):
    """One model of a suite, on one runtime. Whatever is built or run for it is built or run once."""

    @property
    def path(self) -> Path:
        """The model's file, which is not to be changed."""

    @property
    def original(self) -> "Subject | None":
        """The untouched model, or None if this is it."""

    @property
    def data_name(self) -> str:
        """How messages call the evaluation data."""

    def batches(self) -> Iterator[Batch]:
        """The outputs and labels on the evaluation data. Reading them ties the baseline to those data."""

    def example(self) -> dict[str, NDArray[Any]] | None:
        """The model's inputs for the suite's first sample, or None if the suite has no data."""


class Check(Protocol):
    """`name` goes into test ids and file names. A check with `per_runtime = False` runs once for each recipe."""

    @property
    def name(self) -> str: ...

    def measure(self, subject: Subject) -> Observation: ...
