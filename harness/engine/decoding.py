"""The run behind `checks.Decoding`, in which a language model decodes each window of the evaluation data.

The original decodes the text once for all recipes. Its predictions are kept on disk as a *reference*, and each window's
part travels with the feed to the process of a recipe's model, which sends back only a few numbers for each token.
"""

import shutil
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path

from harness.core.errors import HarnessError, wrap_errors
from harness.core.names import ORIGINAL
from harness.data.batch_file import BatchFile
from harness.data.hashing import DataDigests, DataHasher
from harness.data.sample import Array, Sample, Tensors
from harness.engine import reading
from harness.engine.cache import keys
from harness.engine.evaluation_data import EvaluationData
from harness.engine.runner import InferenceResult, ModelRunner
from harness.engine.scratch import ScratchResult
from harness.engine.sessions import RemoteSession
from harness.language.feeding import fit_tokens
from harness.language.layout import TOKENS, require_decoder
from harness.language.scoring import REFERENCE_KEYS, WindowDecoding, WindowScores
from harness.models.activation_rounding import has_activation_quantizers
from harness.runtimes.protocol import Runtime
from harness.suite import SuiteDeclaration

_SCORES_FILE = "scores"
_REFERENCE_FILE = "reference"
# One token to start from, and one to decode.
_MIN_TOKENS = 2


class DecodingRun:
    """The decoding of a suite's evaluation data by one of its models. It is done once in a run, and is cached.

    Args:
        runner: The runner that builds and loads the model.
        suite: The model's suite.
        recipe_name: The name of the model's recipe, or "original".
        preferred_runtime: The runtime to use if it can run the model's format.
    """

    def __init__(
        self, runner: ModelRunner, suite: SuiteDeclaration, recipe_name: str, preferred_runtime: Runtime | None
    ) -> None:
        self._runner = runner
        self._suite = suite
        self._recipe_name = recipe_name
        self._model = runner.get_or_build_model(suite, recipe_name)
        self._runtime = suite.choose_runtime(self._model.file.format, preferred_runtime)
        self._data = EvaluationData(suite, runner.scratch, runner.progress)
        self.layout = require_decoder(self._model.file, self._model.title, "checks.Decoding")
        self._original = None
        if recipe_name != ORIGINAL:
            self._original = DecodingRun(runner, suite, ORIGINAL, self._runtime)
        self._makes_reference = recipe_name == ORIGINAL and bool(suite.recipes)
        self._key = self._make_key()

    def get_scores(self) -> InferenceResult:
        """Return the result of the run. `read_window_scores` reads its file."""

        def copy_scores(folder: Path) -> DataDigests:
            whole_result = self._get_all_files()
            shutil.copyfile(whole_result.folder / _SCORES_FILE, folder / _SCORES_FILE)
            return DataDigests(*whole_result.value)

        if self._makes_reference:
            # The scores have an entry of their own, so that an unchanged run does not restore the large reference.
            key = self._key and keys.make_key([self._key, _SCORES_FILE])
            result = self._runner.scratch.make_once((_SCORES_FILE, *self._work_name), copy_scores, key)
        else:
            result = self._get_all_files()
        digests = DataDigests(*result.value)
        return InferenceResult(result.folder / _SCORES_FILE, digests.fingerprint, digests.fed)

    def rounds_activations(self) -> bool:
        """Return whether the model quantizes its activations. The answer is cached, since it takes the whole graph."""
        file = self._model.file
        answer = self._runner.compute_cached(
            ["quantizes activations", file.format, file.digest],
            lambda _: has_activation_quantizers(file.reader.read_graph(file.path)),
        )
        return bool(answer)

    @property
    def _work_name(self) -> tuple[str, ...]:
        return ("decode", *self._data.work_name, self._recipe_name, self._runtime.name, str(self._makes_reference))

    def _make_key(self) -> str | None:
        if not self._runner.has_cache and not keys.are_built_in(self._runtime):
            return None
        source_keys = [keys.make_inference_key(self._model.file, self._runtime, batch_size=1, postprocess=None)]
        if self._original is not None:
            source_keys.append(self._original._key)
        if None in source_keys:
            return None
        data_identity = self._data.get_identity()
        if data_identity is None:
            return None
        key = keys.make_key(["decode", source_keys, data_identity, repr(self.layout), self._makes_reference])
        return keys.add_machines(key, self._runner.executors.cluster_machines)

    def _get_all_files(self) -> ScratchResult:
        return self._runner.scratch.make_once(self._work_name, self._decode, self._key)

    def _decode(self, folder: Path) -> DataDigests:
        """Decode every window, write the scores and any reference into a folder, and return the data's digests."""
        data_identity = self._data.get_identity() if self._key else None
        references: Iterator[Tensors] = iter(())
        if self._original is not None:
            original_result = self._original._get_all_files()
            data_identity = DataDigests(*original_result.value)
            references = iter(BatchFile(original_result.folder / _REFERENCE_FILE))

        driver = WindowDecoding(self.layout, self._model.title, self._makes_reference)
        session = self._runner.load(self._suite, self._recipe_name, self._runtime, may_use_cluster=True, driver=driver)
        hasher = DataHasher()
        activity = f"decoding with {self._recipe_name} on {self._runtime.name}"
        samples = reading.report_progress(self._data.read_samples(), self._runner.progress, activity)
        scores_file = BatchFile(folder / _SCORES_FILE)
        reference_file = BatchFile(folder / _REFERENCE_FILE)
        with self._runner.explain_changed_inputs(self._suite):
            for arrays in self._iter_answers(session, hasher.hash_samples(samples), references):
                score_count = len(WindowScores._fields)
                scores_file.append(WindowScores(*arrays[:score_count])._asdict())
                if self._makes_reference:
                    reference_file.append(dict(zip(REFERENCE_KEYS, arrays[score_count:], strict=True)))

        if not scores_file.path.exists():
            raise HarnessError("No sample has a second token to decode.", "Give longer samples.")
        self._data.require_identity(data_identity, hasher.get_digests())
        return hasher.get_digests()

    def _iter_answers(
        self, session: RemoteSession, samples: Iterable[Sample], references: Iterator[Tensors]
    ) -> Iterator[list[Array]]:
        """Yield the driver's arrays for each sample that has enough tokens."""
        # The session reads ahead. These are the samples that it has been given, and has not answered yet.
        open_origins: deque[str] = deque()

        def iter_feeds() -> Iterator[Tensors]:
            for sample in samples:
                inputs = fit_tokens(self.layout, sample, self._model.title)
                if inputs[TOKENS].shape[1] >= _MIN_TOKENS:
                    open_origins.append(sample.origin)
                    yield {**inputs, **next(references, {})}

        with closing(session.run_feeds(iter_feeds())) as answers:
            try:
                for answer in answers:
                    open_origins.popleft()
                    yield list(answer)
            except Exception:
                if not open_origins:  # The dataset has failed, and not the model.
                    raise
                problem = f"Decoding with {self._model.title} failed at {open_origins[0]}"
                with wrap_errors(problem, "Check that the export can go on from its cache, and export it again."):
                    raise


def read_window_scores(path: Path) -> Iterator[WindowScores]:
    """Yield the scores of each window from the file of a `DecodingRun`."""
    for arrays in BatchFile(path):
        yield WindowScores(**arrays)
