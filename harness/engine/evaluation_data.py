"""The evaluation data of the suites of a run: their identity, and their samples with as little decoding as possible.

The identity of the data is part of the key of a model's outputs, so it is needed before the model runs. For samples
that are slow to decode, it is a digest of the dataset's files and options. For others it is their digests, from a first
pass, so that equal samples share their outputs wherever they come from.
"""

from collections.abc import Callable, Generator, Iterator
from pathlib import Path

from harness.core.errors import HarnessError
from harness.data.dataset import (
    Dataset,
    count_samples,
    describe_dataset,
    digest_source,
    get_dataset_libraries,
    is_slow_to_decode,
    stream_samples,
)
from harness.data.hashing import DataDigests
from harness.data.sample import Sample
from harness.engine import reading
from harness.engine.cache import keys
from harness.engine.scratch import ScratchFolder
from harness.suite import SuiteDeclaration

_SAMPLES_FILE = "samples"


class EvaluationData:
    """The evaluation data of one suite.

    Args:
        suite: The suite.
        scratch: The folder through which the run's workers share their work.
        progress: A function that is told what is going on, in a few words.

    Attributes:
        work_name: What identifies these data within the run.
    """

    def __init__(self, suite: SuiteDeclaration, scratch: ScratchFolder, progress: Callable[[str], None]) -> None:
        if suite.evaluation is None:
            raise HarnessError("The check reads outputs, and the suite has no evaluation data.", "Pass `evaluation=`.")
        self._dataset = suite.evaluation
        self._root = suite.root
        self._scratch = scratch
        self._progress = progress
        # A search for a recipe also runs models on the calibration data. It does so with a copy of the suite that has
        # the same name, and those data as its `evaluation`.
        role = "calibration" if suite.evaluation is suite.calibration else "evaluation"
        self.work_name = (suite.work_name, role)
        self._is_read_again = bool(suite.recipes) or len(suite.runtimes or ()) > 1

    def get_identity(self) -> str | DataDigests | None:
        """Return what identifies the samples, or None if that is not worth the pass over the data that it takes."""
        key = make_source_key(self._dataset, self._root, self.work_name, self._scratch)
        if key is not None and is_slow_to_decode(self._dataset):
            return key
        # Without a cache, the user's own code would run twice only in case another suite has the same samples.
        if key is None and not self._scratch.has_cache:
            return None

        def compute_digests(_folder: Path) -> DataDigests:
            digests = reading.compute_digests(self._stream_with_progress())
            require_unchanged_source(self._dataset, self._root, key)
            return digests

        return DataDigests(*self._scratch.make_once(("digests", *self.work_name), compute_digests, key).value)

    def require_identity(self, identity: str | DataDigests | None, digests: DataDigests) -> None:
        """Refuse the digests of the samples that a model ran on, unless an identity stands for those samples."""
        if isinstance(identity, str):
            require_unchanged_source(self._dataset, self._root, identity)
        elif identity is not None and identity != digests:
            raise make_unrepeatable_error(describe_dataset(self._dataset, self._root))

    def read_samples(self) -> Generator[Sample, None, None]:
        """Return the samples from the start. Those that are slow to decode are decoded once for all models, if few."""
        if is_slow_to_decode(self._dataset) and self._is_read_again:
            folder, is_saved = self._scratch.make_once(("saved samples", *self.work_name), self._save_samples)
            if is_saved:
                return reading.read_saved_samples(folder / _SAMPLES_FILE)
        return stream_samples(self._dataset, self._root)

    def _save_samples(self, folder: Path) -> bool:
        sample_count = count_samples(self._dataset, self._root)
        return reading.try_to_save(self._stream_with_progress(), sample_count, folder / _SAMPLES_FILE)

    def _stream_with_progress(self) -> Iterator[Sample]:
        samples = stream_samples(self._dataset, self._root)
        return reading.report_progress(samples, self._progress, "reading evaluation data")


def make_source_key(dataset: Dataset, root: Path, work_name: tuple[str, ...], scratch: ScratchFolder) -> str | None:
    """Return a key for all that decides a dataset's samples, or None if only reading them can tell. It is made once."""
    key: str | None = scratch.make_once(("source", *work_name), lambda _: _compute_source_key(dataset, root)).value
    return key


def require_unchanged_source(dataset: Dataset, root: Path, source_key: str | None) -> None:
    """Refuse samples whose files changed while they were read, since the cache would keep them under the old key."""
    if source_key is not None and _compute_source_key(dataset, root) != source_key:
        raise HarnessError(
            f"The dataset {describe_dataset(dataset, root)} changed while it was being read.", "Run the gate again."
        )


def _compute_source_key(dataset: Dataset, root: Path) -> str | None:
    source_digest = digest_source(dataset, root)
    if source_digest is None:
        return None
    return keys.make_key(["dataset", source_digest], get_dataset_libraries(dataset))


def make_unrepeatable_error(dataset_name: str) -> HarnessError:
    """Make the error for a dataset that gave different samples on two passes."""
    return HarnessError(
        f"The dataset {dataset_name} gave other samples the second time that it was read.",
        "Turn off its shuffling and random augmentation, or seed them.",
    )
