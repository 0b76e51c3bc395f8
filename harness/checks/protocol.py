"""The protocol that every check follows, and that of the subject which it measures.

`harness.engine.subject` implements `Subject`, and calls a check's `measure` once for each test.
"""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Protocol

from numpy.typing import NDArray

from harness.core.batch import Batch
from harness.core.observation import Observation
from harness.runtimes.protocol import Runtime, Session


class Subject(Protocol):
    """The model that a check measures: one model of a suite, on one runtime.

    The harness makes the subject and passes it to `Check.measure`. A model is built once and run on the evaluation data
    once, however many checks ask for its file or its outputs.

    Example:
        >>> from harness import checks
        >>> def find_largest_output(subject: checks.Subject) -> float:
        ...     return max(batch.outputs[0].max() for batch in subject.batches())
    """

    @property
    def name(self) -> str:
        """The name that the suite gives to the model's recipe, or "original"."""

    @property
    def recipe(self) -> object:
        """The recipe that built the model, or None if this is the original."""

    @property
    def root(self) -> Path:
        """The folder of the suite's file, where relative paths start."""

    @property
    def runtime(self) -> Runtime:
        """The runtime that runs the model in this test."""

    @property
    def path(self) -> Path:
        """The model's file. Other checks read it too, so do not change it. A pipeline has only its `parts`."""

    @property
    def parts(self) -> "Mapping[str, Subject]":
        """A subject for each part of a pipeline, by name. It is empty for a model that is one file."""

    @property
    def original(self) -> "Subject | None":
        """The suite's own model, with no recipe applied, or None if this subject is that model."""

    @property
    def data_name(self) -> str:
        """The name of the evaluation data, for use in messages."""

    def batches(self) -> Iterator[Batch]:
        """Return the model's outputs on the evaluation data, with the labels, one batch at a time.

        Each batch has `outputs`, `labels`, `start` and `size`. Calling this ties the check's baseline to the evaluation
        data, so the baseline becomes stale when they change.
        """

    def inputs(self, batch_size: int | None = 1) -> Iterator[dict[str, NDArray[Any]]]:
        """Return what the model is fed, as a dict of arrays by input name for each batch.

        The samples are the evaluation data, or else the calibration data. A suite with neither gives nothing. A part
        of a pipeline gets what it received as the pipeline ran on them.

        Args:
            batch_size: The most samples in a batch, or None to let the harness choose. A batch size that the model
                fixes overrides it.
        """

    def load(self, runtime: Runtime | None = None) -> Session:
        """Load the model into a new session, which is a function from the inputs by name to the list of outputs.

        The model is in a child process. If that crashes or hangs, the test fails.

        Args:
            runtime: The runtime to load it with. The default is the subject's own.
        """


class Check(Protocol):
    """One kind of measurement of a model. A suite makes a test of it for each recipe and runtime.

    Any object with a `name` and a `measure` method is a check. It needs no base class and no registration. It may also
    have these attributes:

    - `per_runtime` is False if its figures do not depend on the runtime. It then runs only once for each recipe.
    - `per_part` is True if it measures each part of a pipeline on its own. The figures then gain the parts' names.
    - `needs_evaluation` is True if a suite with no evaluation data is to be refused as it is declared.
    - `compares_with_original` is True if it has nothing to say about a suite with no recipes.
    - `vouches_for_original` is True if it runs only on the original, and a refresh may record nothing of its suite
      while it raises an error.
    - `needs_batch_faults` is True if each model is to be tried on a batch of 1 and on a large batch as it runs.
    - `reads_outputs` is "nothing" on a class that never calls `subject.batches()`. If perplexity is then the only
      reader, a language model's logits are not stored whole.
    - `may_be_empty` is True if an observation with no figures is a result, and not a mistake.
    - `cache_key` is text that names its settings, if its figures follow from those, the model's files and the first of
      `subject.inputs()` alone. The observation is then cached.

    Example:
        >>> from harness import Suite, checks
        >>> class FileSize:
        ...     name = "file-size"
        ...     per_runtime = False
        ...
        ...     def measure(self, subject):
        ...         tolerance = checks.Tolerance(relative=0.1, better="lower")
        ...         return checks.Observation({"bytes": subject.path.stat().st_size}, {"bytes": tolerance})
        >>> suite = Suite("digits", "model.onnx", checks=[FileSize()])
    """

    @property
    def name(self) -> str:
        """The name of the check in test ids and in the names of baseline files."""

    def measure(self, subject: Subject) -> Observation:
        """Measure one model, and return its figures with a tolerance for each.

        The harness compares them with the baseline. To fail the test with a message and no traceback instead, raise a
        `HarnessError`.
        """
