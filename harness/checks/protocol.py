"""What a check is, and what it gets to look at."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, Protocol

from numpy.typing import NDArray

from harness.core.batch import Batch
from harness.core.observation import Observation
from harness.runtimes.protocol import Runtime, Session


class Subject(Protocol):
    """One model of a suite, on one runtime. Whatever is built or run for it is built or run once."""

    @property
    def name(self) -> str:
        """The name of its recipe, or "original"."""

    @property
    def recipe(self) -> object:
        """What made the model, or None if it is the original."""

    @property
    def root(self) -> Path:
        """The folder of the suite's file, where relative paths start."""

    @property
    def runtime(self) -> Runtime: ...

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

    def inputs(self, batch_size: int | None = 1) -> Iterator[dict[str, NDArray[Any]]]:
        """What the model is fed: the evaluation data, or else the calibration data, or else nothing."""

    def load(self, runtime: Runtime | None = None) -> Session:
        """A new session of the model, on its own runtime unless another is given."""


class Check(Protocol):
    """`name` goes into test ids and file names. A check with `per_runtime = False` runs once for each recipe."""

    @property
    def name(self) -> str: ...

    def measure(self, subject: Subject) -> Observation: ...
