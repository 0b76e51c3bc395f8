"""The feeds of a pipeline's parts, which are recorded while the whole pipeline runs on a dataset.

A part's recipe is calibrated on them, and `Memory` measures a part on the first. They are written to a file for each
part, once in a run.
"""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any

from harness.core.errors import HarnessError
from harness.core.files import digest_files
from harness.data.batch_file import BatchFile
from harness.data.dataset import describe_dataset
from harness.data.hashing import DataHasher
from harness.data.sample import Sample, Tensors
from harness.engine import reading
from harness.engine.built_models import BuiltPipeline
from harness.engine.cache import keys
from harness.engine.calibration_data import CalibrationDigests, stream_calibration_samples
from harness.engine.evaluation_data import make_source_key, require_unchanged_source
from harness.engine.jobs.job import FileSet
from harness.engine.loading import ModelLoader
from harness.engine.pipeline_runs import iter_results, make_pipeline_key
from harness.engine.scratch import ScratchFolder, ScratchResult
from harness.pipelines.recording import RecordingDriver
from harness.suite import SuiteDeclaration

_FeedsByPart = dict[str, list[Tensors]]


class PartFeeds:
    """The feeds that the parts of one pipeline receive on the calibration data of a suite.

    To record them on other data, give a copy of the suite that has those as its `calibration`, and another `role`.

    Args:
        suite: The suite.
        pipeline: The pipeline that runs.
        role: What the data are for, which tells them from other data of the suite within a run.
        loader: The loader of the pipeline.
        scratch: The folder through which the run's workers share their work.
        progress: A function that is told what is going on, in a few words.
    """

    def __init__(
        self,
        suite: SuiteDeclaration,
        pipeline: BuiltPipeline,
        role: str,
        loader: ModelLoader,
        scratch: ScratchFolder,
        progress: Callable[[str], None],
    ) -> None:
        assert suite.calibration is not None
        self._suite = suite
        self._dataset = suite.calibration
        self._pipeline = pipeline
        self._role = role
        self._loader = loader
        self._scratch = scratch
        self._progress = progress
        self._runtime = suite.choose_runtime(pipeline.format, preferred=None)
        self._work_name = (suite.work_name, role, str(suite.calibration_quarter), pipeline.digest)

    def get_digests(self, part: str, recorded_parts: Sequence[str]) -> CalibrationDigests:
        """Return the digests of a part's feeds, from this run or the cache. `recorded_parts` are recorded with it."""
        result = self._make_once("part digests", recorded_parts, lambda _: self._record(recorded_parts).value)
        fingerprint, digests = result.value
        if part not in digests:
            raise HarnessError(
                f"The pipeline never called the part {part!r} on {describe_dataset(self._dataset, self._suite.root)}.",
                "Give data on which it does, or leave that part as it is with recipes.PerPart.",
            )
        return CalibrationDigests(fingerprint, digests[part])

    def get_file(self, part: str, recorded_parts: Sequence[str]) -> FileSet:
        """Return the `BatchFile` of a part's feeds. The pipeline must have called the part."""
        folder, (_, digests) = self._record(recorded_parts)
        return FileSet(folder, (self._name_file(part),), digests[part])

    def iter_feeds(self, part: str) -> Iterator[Tensors]:
        """Yield the feeds of a part, if it has any. The first is quick to get, and is all that most checks need."""
        folder, called_parts = self._make_once("first feeds", list(self._pipeline.parts), self._write_first_feeds)
        if part in called_parts:
            yield from BatchFile(folder / self._name_file(part))
            yield from islice(BatchFile(self.get_file(part, [part]).main_path), 1, None)

    def _make_once(self, what: str, parts: Sequence[str], make: Callable[[Path], Any]) -> ScratchResult:
        """Do a piece of work once in a run, and cache it if the data and the pipeline's function can be known."""
        root = self._suite.root
        source_key = make_source_key(self._dataset, root, (self._suite.work_name, self._role), self._scratch)
        pipeline_key = make_pipeline_key(self._pipeline, self._runtime, None, self._scratch.has_cache)
        key = None
        if source_key is not None and pipeline_key is not None:
            key = keys.make_key([what, source_key, pipeline_key, self._suite.calibration_quarter, list(parts)])

        def make_and_verify(folder: Path) -> Any:
            value = make(folder)
            require_unchanged_source(self._dataset, root, source_key)
            return value

        return self._scratch.make_once((what, *self._work_name, *parts), make_and_verify, key)

    def _record(self, parts: Sequence[str]) -> ScratchResult:
        """Record all feeds of some parts. The value is the fingerprint of the data, and the digest of each file."""

        def write_feeds(folder: Path) -> tuple[str, dict[str, str]]:
            paths = {part: folder / self._name_file(part) for part in parts}
            hasher = DataHasher()
            samples = hasher.hash_samples(stream_calibration_samples(self._suite))
            for feeds_by_part in self._run(samples, RecordingDriver(self._pipeline.driver, parts)):
                for part, feeds in feeds_by_part.items():
                    for feed in feeds:
                        BatchFile(paths[part]).append(feed)
            digests = {part: digest_files(path) for part, path in paths.items() if path.exists()}
            return str(hasher.get_digests().fingerprint), digests

        return self._scratch.make_once(("part feeds", *self._work_name, *parts), write_feeds)

    def _write_first_feeds(self, folder: Path) -> list[str]:
        """Run the pipeline until it has called every part, write the first feed of each, and return their names."""
        called_parts: list[str] = []
        driver = RecordingDriver(self._pipeline.driver, list(self._pipeline.parts), first_only=True)
        with closing(self._run(stream_calibration_samples(self._suite), driver)) as records:
            for feeds_by_part in records:
                for part, feeds in feeds_by_part.items():
                    if feeds and part not in called_parts:
                        BatchFile(folder / self._name_file(part)).write(feeds)
                        called_parts.append(part)
                if len(called_parts) == len(self._pipeline.parts):
                    break
        return called_parts

    def _run(self, samples: Iterable[Sample], driver: RecordingDriver) -> Generator[_FeedsByPart, None, None]:
        # The feeds are far larger than the samples, so they are not worth fetching from a cluster.
        session = self._loader.load(self._suite, self._pipeline, self._runtime, driver, may_use_cluster=False)
        samples = reading.report_progress(samples, self._progress, "recording what the parts receive")
        for _, feeds_by_part in iter_results(self._pipeline, session, samples):
            yield feeds_by_part

    def _name_file(self, part: str) -> str:
        # Two names may differ only in letter case, which some file systems ignore.
        return f"feeds-{sorted(self._pipeline.parts).index(part)}"
