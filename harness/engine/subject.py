"""The subject, which is one model of a suite as a check sees it.

A check takes from the subject only what it needs: `Weights` reads the file, while `Accuracy` asks for the outputs, and
only then is the model run. The subject notes what was used, so that the observation can be tied to what is behind it.
"""

from collections.abc import Generator, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from harness.checks.decoding.places import DecodedText
from harness.checks.fidelity.batch_faults import BATCH_OF_ONE, BatchFaults
from harness.checks.isolation import IsolatedCall
from harness.core.batch import Batch
from harness.core.errors import CrashError, HarnessError
from harness.core.names import ORIGINAL
from harness.data.dataset import Dataset, describe_dataset, load_token_speller, read_sample, stream_samples
from harness.data.sample import Array
from harness.engine.built_models import BuiltModel, BuiltPipeline
from harness.engine.decoding import DecodingRun, read_window_scores
from harness.engine.evaluation_data import EvaluationData, make_unrepeatable_error
from harness.engine.inference import take_row
from harness.engine.jobs.run_job import ONLY_PART
from harness.engine.output_file import read_stored_batches
from harness.engine.runner import InferenceResult, ModelRunner
from harness.engine.sessions import LoadOrder, call_beside_sessions
from harness.language.feeding import make_model_feeds
from harness.language.spelling import load_model_speller
from harness.recipes.per_part import get_recipe_of_part
from harness.runtimes.protocol import Runtime, Session
from harness.suite import SuiteDeclaration

_T = TypeVar("_T")


@dataclass
class SubjectUse:
    """What a check has taken from its subject, and from that of the original.

    Attributes:
        results_read: Each set of outputs that it read.
        crashes: The errors of the runtimes that crashed or hung under it.
        read_first_feed: Whether it asked for the first of the model's inputs, with a batch of 1.
        went_beyond_files: Whether it used anything more than that feed and the model's own files.
    """

    results_read: list[InferenceResult] = field(default_factory=list)
    crashes: list[CrashError] = field(default_factory=list)
    read_first_feed: bool = False
    went_beyond_files: bool = False


class CaseSubject:
    """One model of a suite as a check sees it. This is the engine's side of the protocol `checks.Subject`.

    Args:
        runner: The runner that builds and runs the model.
        suite: The model's suite.
        recipe_name: The name of the model's recipe, or "original".
        preferred_runtime: The case's runtime, or None if it names none.
        use: The record of what the check takes. The subject of the original shares it.
        part: The name of one part of a pipeline, if the subject is only that.
    """

    def __init__(
        self,
        runner: ModelRunner,
        suite: SuiteDeclaration,
        recipe_name: str,
        preferred_runtime: Runtime | None,
        use: SubjectUse,
        part: str | None = None,
    ) -> None:
        self._runner = runner
        self._suite = suite
        self._recipe_name = recipe_name
        self._preferred_runtime = preferred_runtime
        self._use = use
        self._part = part

    @property
    def name(self) -> str:
        """The name of the model's recipe, or "original"."""
        return self._recipe_name

    @property
    def recipe(self) -> object:
        """The recipe that made the model, or None for the original."""
        recipe = self._suite.recipes.get(self._recipe_name)
        if self._part is None:
            return recipe
        return get_recipe_of_part(recipe, self._part)

    @property
    def root(self) -> Path:
        """The folder of the suite's file, where relative paths start."""
        return self._suite.root

    @property
    def path(self) -> Path:
        """The model's file."""
        return self._model.file.path

    @property
    def runtime(self) -> Runtime:
        """The runtime of the case, or another one if the case has none that can run this model's format."""
        return self._suite.choose_runtime(self._whole_model.format, self._preferred_runtime)

    @property
    def parts(self) -> dict[str, "CaseSubject"]:
        """A subject for each part if this is a pipeline, and otherwise none."""
        model = self._whole_model
        if self._part is not None or not isinstance(model, BuiltPipeline):
            return {}
        return {part: self._make_relative(self._recipe_name, part) for part in model.parts}

    @property
    def pipeline_inputs(self) -> set[str] | None:
        """The names of the inputs of all parts if this is one part of a pipeline, and otherwise None."""
        model = self._whole_model
        if self._part is None or not isinstance(model, BuiltPipeline):
            return None
        return {port.name for part in model.parts.values() for port in part.file.signature.inputs}

    @property
    def original(self) -> "CaseSubject | None":
        """The suite's original as a subject, or None if this is the original."""
        if self._recipe_name == ORIGINAL:
            return None
        self._use.went_beyond_files = True
        return self._make_relative(ORIGINAL, self._part)

    def _make_relative(self, recipe_name: str, part: str | None) -> "CaseSubject":
        return CaseSubject(self._runner, self._suite, recipe_name, self._preferred_runtime, self._use, part)

    @property
    def data_name(self) -> str:
        """What messages call the evaluation data."""
        if not self._suite.evaluation:
            return "no data"
        return describe_dataset(self._suite.evaluation, self._suite.root)

    @property
    def _model(self) -> BuiltModel:
        return self._runner.get_or_build_model(self._suite, self._recipe_name, self._part)

    @property
    def _whole_model(self) -> BuiltModel | BuiltPipeline:
        return self._runner.get_or_build(self._suite, self._recipe_name)

    def batches(self) -> Iterator[Batch]:
        """Return the model's outputs on the evaluation data, with the labels, batch by batch."""
        if self._part is not None:
            raise HarnessError(
                "The check reads the outputs of one part, and only the whole pipeline has outputs on the data.",
                "Leave `per_part` out of the check, or call the part with `subject.load()` on `subject.inputs()`.",
            )
        result = self._runner.run(self._suite, self._recipe_name, self.runtime)
        self._note_result(result)
        return read_stored_batches(result.path)

    def decode(self) -> DecodedText:
        """Return what a language model made of each window of the evaluation data, as it decoded them."""
        run = DecodingRun(self._runner, self._suite, self._recipe_name, self.runtime)
        result = run.get_scores()
        self._note_result(result)
        assert self._suite.evaluation is not None  # The run has read those data.
        return DecodedText(
            windows=list(read_window_scores(result.path)),
            present_names=[str(tensor.output) for tensor in run.layout.past],
            cache_dtypes=sorted({tensor.dtype for tensor in run.layout.cache}),
            spell=load_token_speller(self._suite.evaluation, self._suite.root) or load_model_speller(self.path),
            rounds_activations=run.rounds_activations(),
        )

    def _note_result(self, result: InferenceResult) -> None:
        self._use.went_beyond_files = True
        self._use.results_read.append(result)
        # A model and its original can be compared only if both ran on the same samples.
        if result.preprocessed_digest != self._use.results_read[0].preprocessed_digest:
            raise make_unrepeatable_error(self.data_name)

    def find_batch_faults(self) -> BatchFaults | None:
        """Return the model's faults on a batch of 1 and on a large batch, or None if the suite holds none."""
        self._use.went_beyond_files = True
        result = self._runner.run(self._suite, self._recipe_name, self.runtime)
        if result.batch_faults is None or not result.mixes_samples:
            return result.batch_faults
        # Running the samples one at a time must not hide that a model has begun to mix them.
        fault = "a sample gives another result alone than in a batch"
        faults = dict.fromkeys(self._model.file.signature.outputs, fault)
        return {**result.batch_faults, BATCH_OF_ONE: faults}

    def inputs(self, batch_size: int | None = 1) -> Iterator[dict[str, Array]]:
        """Yield feeds for the model: from the evaluation data, or else from the calibration data, or else none."""
        self._use.read_first_feed = True
        self._use.went_beyond_files |= batch_size != 1
        dataset = self._suite.evaluation or self._suite.calibration
        if not dataset:
            return
        whole_model = self._whole_model
        if isinstance(whole_model, BuiltPipeline) and self._part is not None:
            yield from self._iter_part_feeds(whole_model, self._part, dataset)
            return
        model = self._model
        # A check may stop after the first feed, and the dataset's files must then be closed.
        with (
            closing(stream_samples(dataset, self._suite.root)) as samples,
            self._runner.explain_changed_inputs(self._suite),
        ):
            for feed in make_model_feeds(samples, model.file, model.title, batch_size):
                yield feed.arrays
                self._use.went_beyond_files = True

    def _iter_part_feeds(self, pipeline: BuiltPipeline, part: str, dataset: Dataset) -> Iterator[dict[str, Array]]:
        """Yield what a part receives. That is taken from the original pipeline if it can be, so all models get it."""
        original = self._runner.get_or_build(self._suite, ORIGINAL)
        if isinstance(original, BuiltPipeline) and _has_same_inputs(original, pipeline, part):
            pipeline = original
        role = "calibration" if dataset is self._suite.calibration else "evaluation"
        for feed in self._runner.get_part_feeds(self._suite, pipeline, dataset, role).iter_feeds(part):
            yield feed
            self._use.went_beyond_files = True

    def iter_sample_inputs(self) -> Generator[Mapping[str, Array], None, None]:
        """Yield the inputs of each sample of the evaluation data, as `postprocess` gets them."""
        model = self._whole_model
        data = EvaluationData(self._suite, self._runner.scratch, self._runner.progress)
        with closing(data.read_samples()) as samples:
            if isinstance(model, BuiltPipeline):
                driver = model.driver
                yield from (driver.name_inputs(driver.make_feed(sample.inputs)) for sample in samples)
                return
            for feed in make_model_feeds(samples, model.file, model.title, batch_size=1):
                for index in range(len(feed.samples)):
                    yield take_row(feed.arrays, index, feed.row_count)

    def name_sample(self, position: int) -> str:
        """Return what messages call the sample at a position of the evaluation data, such as the name of its file."""
        assert self._suite.evaluation is not None  # The check has read the outputs for those data.
        return read_sample(self._suite.evaluation, self._suite.root, position).origin

    def load(self, runtime: Runtime | None = None) -> Session:
        """Return a new session of the model, on its own runtime unless another is given."""
        self._use.went_beyond_files = True
        try:
            session = self._runner.load(self._suite, self._recipe_name, runtime or self.runtime, part=self._part)
        except CrashError as error:
            self._use.crashes.append(error)
            raise
        session.crashes = self._use.crashes
        return session

    def call_isolated(self, call: IsolatedCall[_T]) -> _T:
        """Make a check's call in a child process on this machine, and return its result."""
        model = self._model
        order = LoadOrder({ONLY_PART: model.file}, model.title, self.runtime, self._suite.inference_timeout)
        try:
            return call_beside_sessions(call, order, self._runner.executors)
        except CrashError as error:
            self._use.crashes.append(error)
            raise


def _has_same_inputs(original: BuiltPipeline, changed: BuiltPipeline, part: str) -> bool:
    if part not in original.parts:
        return False
    return original.parts[part].file.signature.inputs == changed.parts[part].file.signature.inputs
