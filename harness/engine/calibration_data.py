"""The calibration data of a suite, as the feeds that its recipes get.

A digest of the feeds is part of the key of a build. The cache keeps that digest under a *source key*, which stands for
the dataset's files and options, so the feeds themselves are written only if a model has to be built. A dataset that
must be read to know its samples has no source key, and is read in every run.

To estimate how much another draw of the data would move a figure, the engine also builds a model from each quarter of
the samples. It then passes a copy of the suite whose `calibration_quarter` says which quarter.
"""

from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from harness.baselines.recalibration import QUARTERS
from harness.core.files import digest_files
from harness.data.batch_file import BatchFile
from harness.data.dataset import Dataset, stream_samples
from harness.data.sample import Sample
from harness.engine import building, reading
from harness.engine.cache import keys
from harness.engine.evaluation_data import make_source_key, require_unchanged_source
from harness.engine.jobs.job import FileSet
from harness.engine.scratch import ScratchFolder, ScratchResult
from harness.language.layout import find_cached_decoder
from harness.models.file import ModelFile
from harness.suite import SuiteDeclaration

_FEEDS_FILE = "feeds"


class CalibrationDigests(NamedTuple):
    """What identifies calibration data.

    Attributes:
        fingerprint: The fingerprint of the samples as text, for the provenance.
        feeds: A digest of the feeds, after preprocessing, for the key of a build.
    """

    fingerprint: str
    feeds: str


class CalibrationData:
    """The calibration data of one suite.

    Args:
        suite: The suite.
        dataset: Its calibration data.
        original: Its own model, to whose inputs the samples are fitted.
        scratch: The folder through which the run's workers share their work.
        progress: A function that is told what is going on, in a few words.
    """

    def __init__(
        self,
        suite: SuiteDeclaration,
        dataset: Dataset,
        original: ModelFile,
        scratch: ScratchFolder,
        progress: Callable[[str], None],
    ) -> None:
        self._suite = suite
        self._dataset = dataset
        self._original = original
        self._scratch = scratch
        self._progress = progress
        self._work_name = (suite.work_name, "calibration", str(suite.calibration_quarter))

    def get_digests(self) -> CalibrationDigests:
        """Return the digests, from this run or the cache if either has them."""
        root = self._suite.root
        source_key = make_source_key(self._dataset, root, (self._suite.work_name, "calibration"), self._scratch)
        key = None
        if source_key is not None:
            # A language model's feeds include its cache of keys and values, so they depend on how that is laid out.
            model_facts = [self._original.digest, repr(find_cached_decoder(self._original))]
            key = keys.make_key(["feeds", source_key, self._suite.calibration_quarter, model_facts])

        def compute_digests(_folder: Path) -> CalibrationDigests:
            digests = CalibrationDigests(*self._write_feeds().value)
            require_unchanged_source(self._dataset, root, source_key)
            return digests

        result = self._scratch.make_once(("feed digests", *self._work_name), compute_digests, key)
        return CalibrationDigests(*result.value)

    def get_feeds(self) -> FileSet:
        """Return the file of the feeds, which is written once for all of the suite's recipes."""
        folder, digest_fields = self._write_feeds()
        return FileSet(folder, (_FEEDS_FILE,), CalibrationDigests(*digest_fields).feeds)

    def _write_feeds(self) -> ScratchResult:
        def write_feeds(folder: Path) -> CalibrationDigests:
            stream = stream_calibration_samples(self._suite)
            samples = reading.report_progress(stream, self._progress, "reading calibration data")
            fingerprint = building.write_calibration(samples, self._original, BatchFile(folder / _FEEDS_FILE))
            return CalibrationDigests(str(fingerprint), digest_files(folder / _FEEDS_FILE))

        return self._scratch.make_once(("feeds", *self._work_name), write_feeds)


def stream_calibration_samples(suite: SuiteDeclaration) -> Iterator[Sample]:
    """Return the samples of a suite's calibration data, or of the one quarter that the suite asks for."""
    assert suite.calibration is not None
    samples = stream_samples(suite.calibration, suite.root)
    if suite.calibration_quarter is None:
        return samples
    # Every fourth sample is taken, because the samples may be sorted by class.
    return islice(samples, suite.calibration_quarter, None, QUARTERS)
