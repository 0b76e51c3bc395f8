"""The steps of `harness compare`, which the gate's own checks and `harness blame` measure.

The two models become a suite, with the first as its original and the second as a prebuilt recipe. Each part of the
report is measured on its own, so that one which fails leaves the others, and a note.
"""

from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from harness.analysis.blame.whole_model import is_about_processor
from harness.analysis.compare import sampling
from harness.analysis.compare.accuracy import AccuracyMeter, compare_accuracy
from harness.analysis.compare.conversion import describe_mixed_batches, find_conversion_fault
from harness.analysis.compare.findings import BytesChange, ComparedData, Comparison
from harness.analysis.compare.generation import compare_texts, write_texts
from harness.analysis.compare.grades import Grade
from harness.analysis.compare.input_ranges import describe_range_mismatch
from harness.analysis.compare.layers import rank_layers
from harness.analysis.compare.limits import list_limits
from harness.analysis.compare.measuring import measure_outputs, run_first_model
from harness.analysis.compare.model_pair import FIRST, SECOND, ModelPair
from harness.analysis.compare.non_finite import describe_nan_source
from harness.analysis.compare.peak_memory import measure_peaks
from harness.analysis.compare.pictures import takes_pictures
from harness.analysis.compare.rounded_floats import has_rounded_floats
from harness.analysis.compare.sampling import SampleLimit
from harness.analysis.compare.structure import (
    describe_interface_changes,
    describe_weight_changes,
    has_channel_scales,
    list_synonyms,
)
from harness.analysis.compare.usual_kernels import find_kernel_loss
from harness.analysis.compare.verdict import reach_verdict
from harness.analysis.trials import find_accuracy_check
from harness.checks import Decoding, Weights
from harness.core.batch import Postprocess
from harness.core.errors import HarnessError
from harness.data import Samples
from harness.data.dataset import Dataset, count_samples, is_synthetic, stream_samples, take_at_most
from harness.engine.built_models import BuiltPipeline
from harness.engine.runner import ModelRunner
from harness.engine.synthetic_caveat import is_statically_quantized
from harness.models.activation_rounding import computes_with_rounded_activations
from harness.models.file import ModelFile
from harness.recipes import Prebuilt
from harness.recipes.validation import is_quantized, rounds_coarsely
from harness.suite import SuiteDeclaration

# A step of a stream covers only a few hundredths of a second, so more of them are needed than of other samples.
_STEPS_PER_SAMPLE = 4


class ModelComparer:
    """Compares a second model with the original of a suite, on the suite's evaluation data.

    Making one measures the outputs, and the accuracy if the right answers are known. These give the verdict.
    `add_details` finds the rest, which can take minutes. `decode` is one of `harness.decoders`, for a detector.

    Attributes:
        comparison: What has been found so far.

    Raises:
        HarnessError: A model cannot be read, or the first does not run on the data.
    """

    def __init__(
        self,
        suite: SuiteDeclaration,
        second: Path,
        data: ComparedData,
        limit: SampleLimit,
        runner: ModelRunner,
        decode: Postprocess | None = None,
    ) -> None:
        self._decode = decode
        self._has_tried_usual_kernels = False
        self._models = _pair_models(suite, second, data, runner)
        self.comparison = _start_record(self._models, data)
        self._is_language_model = self._models.is_language_model()
        self._are_plain_models = not self._models.has_parts() and not self._is_language_model
        if not data.is_synthetic:
            assert suite.evaluation is not None
            self.comparison.available_samples = count_samples(suite.evaluation, suite.root)
        sample_count = self._choose_sample_count(limit)
        self._models = self._fit_data(sample_count)
        if data.stream is not None:
            self._fit_stream(data.stream, sample_count * _STEPS_PER_SAMPLE)
        self._measure_outputs()
        self._look_for_rounded_floats()
        meter = data.meter or _make_meter_of_labels(suite)
        has_valid_classes = self.comparison.output_with_quantized_classes is None
        if meter is not None and self.comparison.problem is None and has_valid_classes:
            self._measure_accuracy(meter)
        self._try_usual_kernels(meter)
        if self._are_plain_models:
            self.comparison.conversion_fault = find_conversion_fault(self._models, self.comparison)
            self._add_warnings()
        is_cut_short = self.comparison.samples == sample_count and sample_count != self.comparison.available_samples
        self.comparison.notes += list_limits(self.comparison, is_cut_short)

    def add_details(self, is_thorough: bool) -> None:
        """Find the layers, and the changes of the interface, the weights and the peak memory."""
        comparison = self.comparison
        if comparison.conversion_fault is None or is_thorough:
            with self._note_failure("The layers"):
                self._find_layers(is_thorough)
        with self._note_failure("The interface and the weights"):
            _compare_structure(self._models, comparison)
        with self._note_failure("The scales of the weights"):
            comparison.has_channel_scales = any(map(has_channel_scales, self._models.list_files(SECOND)))
        with self._note_failure("The peak memory"):
            is_one_call = self._are_plain_models and comparison.problem is None
            comparison.peak_activation_bytes, comparison.peak_condition = measure_peaks(self._models, is_one_call)

    def _find_layers(self, is_thorough: bool) -> None:
        """Rank the layers, or name the node in which a NaN starts."""
        comparison = self.comparison
        if comparison.problem is None:
            report = rank_layers(comparison, self._models, is_thorough)
            comparison.layers = report.layers
            comparison.ranked_samples = report.samples
            if reach_verdict(comparison).is_sound and not is_thorough:
                report = replace(report, runtime_faults=[])  # Nobody need cure one that leaves the model sound.
            for note in report.list_all_notes():
                is_told = note in comparison.notes or (self._has_tried_usual_kernels and is_about_processor(note))
                if not is_told:
                    comparison.detail_notes.append(note)
        elif not comparison.problem.bad_input and self._are_plain_models:
            nan_source = describe_nan_source(self._models)
            if nan_source is not None:
                comparison.detail_notes.append(nan_source)

    def _choose_sample_count(self, limit: SampleLimit) -> int:
        dataset = self._models.suite.evaluation
        assert dataset is not None
        if limit.max_count is not None:
            return limit.max_count
        if self._is_language_model and is_synthetic(dataset):
            return sampling.DEFAULT_SAMPLES  # These prompts are short.
        if self._is_language_model:
            return sampling.SLOW_SAMPLES
        if self._models.has_parts():
            return sampling.WRITTEN_TEXTS
        on_one_sample = self._fit_data(1)
        cost = sampling.measure_sample_cost(on_one_sample.make_subject(which) for which in (FIRST, SECOND))
        if self._models.suite.postprocess is not None:
            cost = cost._replace(output_bytes=0)  # Only the scores of a text's gap are stored.
        count = sampling.count_affordable_samples(cost, limit.may_take_fewer)
        self.comparison.sample_seconds = cost.seconds
        self.comparison.is_slow = count < sampling.DEFAULT_SAMPLES
        return sampling.round_up_to_all_samples(count, self.comparison.available_samples)

    def _fit_data(self, sample_count: int) -> ModelPair:
        """Return the models with no more samples than these, in a form that both take."""
        models = self._models
        assert models.suite.evaluation is not None
        dataset = take_at_most(models.suite.evaluation, sample_count)
        if self._are_plain_models:
            dataset = _drop_names_if_renamed(dataset, models.get_file(FIRST), models.get_file(SECOND))
        return models.change_suite(evaluation=dataset)

    def _fit_stream(self, stream: Dataset, max_steps: int) -> None:
        """Cut the stream to this length. If the first model does not take back its state, do without the stream."""
        comparison = self.comparison
        with closing(stream_samples(stream, self._models.suite.root)) as samples:
            steps = Samples([sample.inputs for sample in islice(samples, max_steps)])
        try:
            comparison.stream_steps = run_first_model(self._models.start_stream(steps))
            comparison.data = comparison.data._replace(stream=steps)
        except HarnessError:
            comparison.data = comparison.data._replace(stream=None)

    def _measure_outputs(self) -> None:
        """Fill in the figures of the outputs, or the problem of the second model. One of the first model is raised."""
        comparison = self.comparison
        models = self._models
        first = models.get_model(FIRST)
        second = models.get_model(SECOND)
        if isinstance(first, BuiltPipeline) and isinstance(second, BuiltPipeline):
            texts = write_texts(models.suite, first, models.runner)
            comparison.samples = len(texts)
            comparison.writes_texts = True
            with self._keep_problem():
                comparison.outputs, notes = compare_texts(models.suite, first, second, texts, models.runner)
                comparison.notes += notes
            return

        comparison.samples = run_first_model(models)
        with self._keep_problem():
            comparison.outputs, comparison.objects = measure_outputs(models, comparison.data, self._decode)
        if self._is_language_model and comparison.problem is None:
            self._measure_decoding()

    def _look_for_rounded_floats(self) -> None:
        """Count the second model as rounded if its weights are, although they are stored as float32."""
        comparison = self.comparison
        if comparison.is_rounded or reach_verdict(comparison).is_sound:
            return
        first_files = self._models.list_files(FIRST)
        second_files = self._models.list_files(SECOND)
        if has_rounded_floats(second_files) and not has_rounded_floats(first_files):
            comparison.is_rounded = True
            comparison.notes.append("Its weights are stored as float32, but were rounded to 16 bits or fewer before.")

    def _add_warnings(self) -> None:
        """Add a note for each way in which the second model may do otherwise in use than on these samples."""
        comparison = self.comparison
        if comparison.problem is not None:
            return
        warnings = [describe_mixed_batches(self._models, comparison)]
        if comparison.is_calibrated and not comparison.data.is_synthetic:
            warnings.append(describe_range_mismatch(self._models))
        comparison.notes += filter(None, warnings)

    def _measure_accuracy(self, meter: AccuracyMeter) -> None:
        try:
            self.comparison.accuracy = meter(self._models)
        except HarnessError as error:
            self.comparison.notes.append(f"The accuracy could not be measured. {error.problem}")

    def _measure_decoding(self) -> None:
        """Fill in the figures of cached decoding. If only the second model cannot decode, that is a problem."""
        try:
            self._models.observe(FIRST, Decoding())
        except HarnessError as error:
            self.comparison.notes.append(f"That is for one full pass, since decoding failed. {error.problem}")
            return
        with self._keep_problem():
            self.comparison.decoding = self._models.observe(SECOND, Decoding()).metrics

    def _try_usual_kernels(self, meter: AccuracyMeter | None) -> None:
        """Fill in the loss of a model that is clearly better with the portable kernels."""
        comparison = self.comparison
        # The outputs of a model that draws random numbers differ between any two sessions.
        if not self._are_plain_models or not comparison.rounds_activations or comparison.random_node is not None:
            return
        if comparison.problem is None and reach_verdict(comparison).grade is not Grade.BROKEN:
            with self._note_failure("The usual kernels"):
                comparison.kernel_loss = find_kernel_loss(self._models, comparison, self._decode, meter)
                self._has_tried_usual_kernels = True

    @contextmanager
    def _keep_problem(self) -> Iterator[None]:
        """Turn an error in this block into the reason why the outputs cannot be compared."""
        try:
            yield
        except HarnessError as error:
            self.comparison.problem = error

    @contextmanager
    def _note_failure(self, subject: str) -> Iterator[None]:
        """Turn an error in this block into a note, so that the rest of the report is still shown."""
        try:
            yield
        except HarnessError as error:
            self.comparison.detail_notes.append(f"{subject} could not be compared. {error.problem}")


def compare_files(suite: SuiteDeclaration, second: Path, runner: ModelRunner) -> Comparison:
    """Compare the interfaces, the weights and the sizes of two models, which takes no data and runs neither."""
    no_data = ComparedData(None, is_synthetic=True, is_lifelike=False)
    models = _pair_models(suite, second, no_data, runner)
    comparison = _start_record(models, no_data)
    _compare_structure(models, comparison)
    return comparison


def _pair_models(suite: SuiteDeclaration, second: Path, data: ComparedData, runner: ModelRunner) -> ModelPair:
    token = f"comparison on {data.name} in batches of {suite.batch_size}"
    own_suite = replace(suite, recipes={SECOND: Prebuilt(second)}, checks=(), calibration=None, token=token)
    return ModelPair(own_suite, runner)


def _compare_structure(models: ModelPair, comparison: Comparison) -> None:
    """Fill in the changes of the interface and of the weights."""
    first_weights = models.observe(FIRST, Weights())
    second_weights = models.observe(SECOND, Weights())
    synonyms = list_synonyms([*models.list_files(FIRST), *models.list_files(SECOND)])
    comparison.interface = describe_interface_changes(first_weights, second_weights, synonyms)
    comparison.weights = describe_weight_changes(first_weights, second_weights)


def _make_meter_of_labels(suite: SuiteDeclaration) -> AccuracyMeter | None:
    check = find_accuracy_check(suite)
    return None if check is None else partial(compare_accuracy, check=check)


def _start_record(models: ModelPair, data: ComparedData) -> Comparison:
    """Return a record with all that the files of the two models show before they run."""
    first_files = models.list_files(FIRST)
    second_files = models.list_files(SECOND)
    first_bytes = sum(file.file_bytes for file in first_files)
    second_bytes = sum(file.file_bytes for file in second_files)
    return Comparison(
        data,
        is_rounded=any(map(rounds_coarsely, second_files)),
        is_quantized=any(map(is_quantized, second_files)),
        is_ir=models.get_model(SECOND).format == "ir",
        has_one_format=models.get_model(FIRST).format == models.get_model(SECOND).format,
        was_quantized=any(map(_rounds_activations, first_files)),
        rounds_activations=any(map(_rounds_activations, second_files)),
        is_calibrated=any(map(is_statically_quantized, second_files)),
        takes_pictures=any(map(takes_pictures, first_files)),
        random_node=models.get_model(FIRST).random_node or None,
        file_bytes=BytesChange(first_bytes, second_bytes),
    )


def _drop_names_if_renamed(dataset: Dataset, first: ModelFile, second: ModelFile) -> Dataset:
    """Return a dataset whose inputs go by their order, if a conversion has given them other names."""
    first_names = [port.name for port in first.signature.inputs]
    second_names = [port.name for port in second.signature.inputs]
    if len(first_names) != len(second_names) or set(first_names) == set(second_names):
        return dataset

    def put_in_order(inputs: Any) -> Any:
        if isinstance(inputs, Mapping) and all(name in inputs for name in first_names):
            return tuple(inputs[name] for name in first_names)
        return inputs

    return dataset.map(put_in_order)


def _rounds_activations(model: ModelFile) -> bool:
    return computes_with_rounded_activations(model.reader.read_graph(model.path))
