"""The model runner, which gives tests and commands the models of a suite and their outputs.

Many tests need the same model and the same outputs, and both are slow to make. So each model is built once in a run,
and run once on each runtime, when a test first asks for it. Every slow step is written as a small function that fills a
folder, and is handed to `ScratchFolder.make_once`. That shares the result with the run's other workers and, if the step
has a key, with other suites and with later runs.

A model is named by its suite and by `recipe_name`, which is "original" for the suite's own model.
"""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from harness.checks.fidelity.batch_faults import BatchFaults
from harness.core.cache_settings import CacheSettings
from harness.core.errors import HarnessError
from harness.core.names import ORIGINAL
from harness.core.observation import Fingerprint
from harness.data.dataset import Dataset
from harness.data.fitting import SampleMismatchError, fits_inputs
from harness.data.hashing import DataDigests
from harness.data.sample import Sample
from harness.engine import reading
from harness.engine.batch_probe import BatchProbe
from harness.engine.built_models import BuiltModel, BuiltPipeline
from harness.engine.cache import keys
from harness.engine.cache.storage import Cache
from harness.engine.evaluation_data import EvaluationData
from harness.engine.inference import Inference, InferenceOptions
from harness.engine.jobs.executors import Executors
from harness.engine.jobs.run_job import call_once
from harness.engine.loading import ModelLoader
from harness.engine.model_builder import ModelBuilder
from harness.engine.part_feeds import PartFeeds
from harness.engine.pipeline_runs import make_pipeline_key, write_pipeline_outputs
from harness.engine.scratch import ScratchFolder
from harness.engine.sessions import RemoteSession
from harness.engine.shrinking import needs_only_token_probabilities
from harness.language.feeding import find_full_pass, list_data_ports
from harness.language.layout import DecoderLayout, find_cached_decoder
from harness.runtimes.protocol import Driver, Runtime
from harness.suite import SuiteDeclaration

_OUTPUTS_FILE = "outputs"


@dataclass(frozen=True)
class InferenceResult:
    """The outputs of one model on one dataset.

    Attributes:
        path: The file of the outputs and labels, which `output_file.read_stored_batches` reads.
        fingerprint: The fingerprint of the dataset.
        preprocessed_digest: A digest of the samples after preprocessing.
        differs_alone: Whether some sample gave another result alone than in its batch.
        mixes_samples: Whether that is more than noise or dynamic quantization explain. In a result of
            `ModelRunner.run`, whether the samples ran one at a time because that is true of the original.
        batch_faults: The faults on a batch of 1 and on a large batch. They are None if no check holds them.
    """

    path: Path
    fingerprint: Fingerprint
    preprocessed_digest: str
    differs_alone: bool = False
    mixes_samples: bool = False
    batch_faults: BatchFaults | None = None


class _RunSettings(NamedTuple):
    """What decides a run over the evaluation data, beside the model, the runtime, the data and `postprocess`."""

    batch_size: int | None
    holds_batch_faults: bool
    shrinks_logits: bool
    is_batch_dependent: bool
    layout: DecoderLayout | None


class ModelRunner:
    """The builder, loader and runner of models for one process of a run.

    Args:
        folder: The run's scratch folder. Runners with the same folder share their work. The caller removes it.
        progress: A function that is told what is going on, in a few words.
        cache_settings: The settings of the cache. Without them, nothing is kept between runs.
        executors: The executors of the jobs, which the caller closes. By default the runner has its own.
        parent: The scratch folder of another runner, whose finished work this one may read.
    """

    def __init__(
        self,
        folder: Path,
        progress: Callable[[str], None] = lambda text: None,
        cache_settings: CacheSettings | None = None,
        executors: Executors | None = None,
        parent: ScratchFolder | None = None,
    ) -> None:
        cache = None
        if cache_settings is not None and cache_settings.folder is not None:
            cache = Cache(cache_settings.folder, cache_settings.limit)
        self.scratch = ScratchFolder(folder, cache, parent)
        self.executors = executors or Executors()
        self._builder = ModelBuilder(self.scratch, self.executors, progress)
        self._loader = ModelLoader(self.scratch, self.executors)
        self.progress = progress

    @property
    def has_cache(self) -> bool:
        """Whether work is kept between runs."""
        return self.scratch.has_cache

    def get_or_build(self, suite: SuiteDeclaration, recipe_name: str) -> BuiltModel | BuiltPipeline:
        """Return a model of a suite, which may be a pipeline, and build it first if that has not been done."""
        return self._builder.get_or_build(suite, recipe_name)

    def get_or_build_model(self, suite: SuiteDeclaration, recipe_name: str, part: str | None = None) -> BuiltModel:
        """Return a model that is one file, or one part of a pipeline. This is for work that needs a single file."""
        model = self.get_or_build(suite, recipe_name)
        if isinstance(model, BuiltPipeline) and part is not None and part in model.parts:
            return model.parts[part]
        if isinstance(model, BuiltModel) and part is None:
            return model
        if part is not None:
            raise HarnessError(
                f"The model {recipe_name!r} has no part {part!r} to compare with.",
                "Give both models the same parts, or leave this check out.",
            )
        raise HarnessError(
            f"This needs a model that is one file, and {model.title} has several parts.",
            "Give one part a suite of its own. In a check of your own, set `per_part = True` or use `subject.parts`.",
        )

    def load(
        self,
        suite: SuiteDeclaration,
        recipe_name: str,
        runtime: Runtime,
        may_use_cluster: bool = False,
        driver: Driver = call_once,
        part: str | None = None,
    ) -> RemoteSession:
        """Load a model or one part on a runtime, in a child process or on the cluster, and return a new session."""
        model = self.get_or_build_model(suite, recipe_name, part)
        self.progress(f"loading {recipe_name} on {runtime.name}")
        return self._loader.load(suite, model, runtime, driver, may_use_cluster)

    def get_part_feeds(
        self, suite: SuiteDeclaration, pipeline: BuiltPipeline, dataset: Dataset, role: str
    ) -> PartFeeds:
        """Return the source of what a pipeline's parts receive on a dataset. `role` names those data in this run."""
        suite = replace(suite, calibration=dataset, calibration_quarter=None)
        return PartFeeds(suite, pipeline, role, self._loader, self.scratch, self.progress)

    def run(self, suite: SuiteDeclaration, recipe_name: str, runtime: Runtime) -> InferenceResult:
        """Return a model's outputs on the suite's evaluation data, and run it first if that has not been done.

        If the suite's original mixes the samples of a batch, they run one at a time. If only a recipe's model does,
        that is its own fault, which its figures must show.
        """
        model = self.get_or_build(suite, recipe_name)
        if isinstance(model, BuiltPipeline):
            return self.run_pipeline(suite, recipe_name, model, runtime)
        result = self._run_in_batches(suite, recipe_name, runtime, suite.batch_size)
        # Most models give the same results either way, so the original need not be asked.
        if not result.differs_alone or not self._does_original_mix_samples(suite, runtime):
            return replace(result, mixes_samples=False)
        result = self._run_in_batches(suite, recipe_name, runtime, batch_size=1)
        return replace(result, mixes_samples=True)

    def _does_original_mix_samples(self, suite: SuiteDeclaration, preferred_runtime: Runtime) -> bool:
        original = self.get_or_build(suite, ORIGINAL)
        if isinstance(original, BuiltPipeline):
            return False
        runtime = suite.choose_runtime(original.file.format, preferred_runtime)
        return self._run_in_batches(suite, ORIGINAL, runtime, suite.batch_size).mixes_samples

    def _run_in_batches(
        self, suite: SuiteDeclaration, recipe_name: str, runtime: Runtime, batch_size: int | None
    ) -> InferenceResult:
        """Run a model on the evaluation data with this batch size, unless this run or the cache has the result."""
        model = self.get_or_build_model(suite, recipe_name)
        settings = _RunSettings(
            batch_size,
            holds_batch_faults=any(getattr(check, "needs_batch_faults", False) for check in suite.checks),
            shrinks_logits=needs_only_token_probabilities(suite),
            is_batch_dependent=getattr(suite.recipes.get(recipe_name), "batch_dependent", False),
            layout=find_cached_decoder(model.file),
        )
        model_key = None
        if self.has_cache or keys.are_built_in(runtime, suite.postprocess):
            model_key = keys.make_inference_key(model.file, runtime, batch_size, suite.postprocess)
        run_model = partial(self._write_outputs, suite, recipe_name, runtime, settings)
        return self._run_once(suite, (recipe_name, runtime.name), model_key, repr(settings), run_model)

    def run_pipeline(
        self, suite: SuiteDeclaration, recipe_name: str, pipeline: BuiltPipeline, runtime: Runtime
    ) -> InferenceResult:
        """Run a pipeline on the evaluation data, unless this run or the cache has the result.

        The pipeline need not be one that the suite declares, but `recipe_name` must stand for it throughout the run.
        """

        def run_model(target: Path) -> list[Any]:
            self.progress(f"loading {recipe_name} on {runtime.name}")
            session = self._loader.load(suite, pipeline, runtime, pipeline.driver, may_use_cluster=True)
            samples = EvaluationData(suite, self.scratch, self.progress).read_samples()
            shown_samples = reading.report_progress(samples, self.progress, f"running {recipe_name} on {runtime.name}")
            return [write_pipeline_outputs(pipeline, session, shown_samples, suite.postprocess, target)]

        model_key = make_pipeline_key(pipeline, runtime, suite.postprocess, self.has_cache)
        return self._run_once(suite, (recipe_name, runtime.name), model_key, "", run_model)

    def _run_once(
        self,
        suite: SuiteDeclaration,
        name: tuple[str, ...],
        model_key: str | None,
        settings: str,
        run_model: Callable[[Path], list[Any]],
    ) -> InferenceResult:
        """Return the result of a run over the evaluation data, from this run or the cache if either has it.

        Args:
            suite: The suite.
            name: The names of the recipe and the runtime.
            model_key: The key of the model with its runtime, or None if its outputs cannot be cached.
            settings: Whatever else decides the outputs, apart from the data.
            run_model: The run. It writes a file, and returns the digests of the data and any later fields of
                `InferenceResult`.
        """
        data = EvaluationData(suite, self.scratch, self.progress)
        data_identity = data.get_identity() if model_key else None
        key = None
        if data_identity is not None:
            key = keys.make_key([model_key, data_identity, settings])
            key = keys.add_machines(key, self.executors.cluster_machines)

        def write_outputs(folder: Path) -> list[Any]:
            digests, *findings = run_model(folder / _OUTPUTS_FILE)
            data.require_identity(data_identity, digests)
            return [digests, *findings]

        # A search for a recipe may run a copy of the suite that has gained a `postprocess`.
        variant = repr((settings, suite.postprocess is None))
        result = self.scratch.make_once(("run", *data.work_name, *name, variant), write_outputs, key)
        digest_fields, *findings = result.value
        digests = DataDigests(*digest_fields)
        return InferenceResult(result.folder / _OUTPUTS_FILE, digests.fingerprint, digests.fed, *findings)

    def _write_outputs(
        self, suite: SuiteDeclaration, recipe_name: str, runtime: Runtime, settings: _RunSettings, target: Path
    ) -> list[Any]:
        """Run a model on the evaluation data. Return their digests, and the later fields of `InferenceResult`."""
        model = self.get_or_build_model(suite, recipe_name)
        data = EvaluationData(suite, self.scratch, self.progress)
        full_pass = None
        if settings.layout is not None:
            full_pass = find_full_pass(model.file, next(data.read_samples()))
        signature = full_pass.signature if full_pass else model.file.signature
        session = self.load(suite, recipe_name, runtime, may_use_cluster=True, driver=full_pass or call_once)
        probe = BatchProbe(session, model.file, signature)

        def read_samples() -> Iterator[Sample]:
            activity = f"running {recipe_name} on {runtime.name}"
            return reading.report_progress(data.read_samples(), self.progress, activity)

        def depends_on_batch() -> bool:
            # This keeps the figures of older baselines. None of those is of a decoder whose cache the harness feeds.
            return full_pass is None and (settings.is_batch_dependent or probe.rounds_by_batch())

        options = InferenceOptions(
            postprocess=suite.postprocess,
            shrinks_logits=settings.shrinks_logits,
            on_feed=probe.keep_samples,
            depends_on_batch=depends_on_batch,
        )
        inference = Inference(session, signature, model.title, options)
        with self.explain_changed_inputs(suite):
            digests = inference.run(read_samples, settings.batch_size, target)
        batch_faults = None
        if settings.holds_batch_faults:
            batch_faults = probe.find_faults(inference.unbatched_outputs, settings.batch_size)
        return [digests, probe.differs_alone, probe.mixes_samples, batch_faults]

    @contextmanager
    def explain_changed_inputs(self, suite: SuiteDeclaration) -> Iterator[None]:
        """Correct the remedy of an error, raised in this block, that says that a sample does not fit a model.

        The usual remedy is to change the data. But if the sample fits the suite's original, then the data are right,
        and it is the other model whose inputs have changed.
        """
        try:
            yield
        except SampleMismatchError as error:
            original = self.get_or_build(suite, ORIGINAL)
            if isinstance(original, BuiltPipeline):
                raise
            if not fits_inputs(error.sample, list_data_ports(original.file, error.sample)):
                raise
            raise HarnessError(
                error.problem,
                f"They do fit the original, {original.title}. Build or export this model with the same inputs.",
            ) from error

    def compute_cached(self, parts: Any, compute: Callable[[Path], Any], asker: tuple[str, ...] = ()) -> Any:
        """Return the value of a slow computation, from this run or the cache if either already has it.

        Args:
            parts: Everything that decides the value, from which its cache key is made.
            compute: The computation. It gets a folder for temporary files, and returns a JSON value.
            asker: Who asks for it. An error of the computation is repeated only to the same asker.
        """

        def compute_and_clean_up(folder: Path) -> Any:
            value = compute(folder)
            # Files that stayed in the folder would go into the cache.
            shutil.rmtree(folder)
            return value

        key = keys.make_key(parts)
        return self.scratch.make_once(("value", key, *asker), compute_and_clean_up, key).value
