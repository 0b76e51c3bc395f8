"""The steps of `harness compare`, which the gate's own checks and `harness blame` measure.

The two models become a suite, with the first as its original and the second as a prebuilt recipe. Each part of the
report is measured on its own, so that one which fails leaves the others, and a note.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from harness.analysis.compare import confident_values, sampling, waveforms
from harness.analysis.compare.accuracy import compare_accuracy
from harness.analysis.compare.findings import BytesChange, ComparedData, Comparison
from harness.analysis.compare.generation import compare_texts, write_texts
from harness.analysis.compare.grading import Grade
from harness.analysis.compare.inner_logits import measure_logit_snr_db
from harness.analysis.compare.layers import rank_layers
from harness.analysis.compare.outputs import MAX_SNR_DB, OutputChange, describe_outputs
from harness.analysis.compare.sampling import SampleLimit
from harness.analysis.compare.structure import describe_interface_changes, describe_weight_changes
from harness.analysis.compare.verdict import reach_verdict
from harness.analysis.trials import find_accuracy_check, thin_out_tokens
from harness.checks import Accuracy, Check, Decoding, Fidelity, Memory, Weights
from harness.checks.pairing import OutputPair, match_output_names, pair_outputs
from harness.checks.poor_models import MIN_SOUND_SNR_DB
from harness.core.errors import HarnessError
from harness.core.names import ORIGINAL
from harness.core.observation import Observation
from harness.data.dataset import Dataset, is_synthetic, take_at_most
from harness.engine.built_models import BuiltModel, BuiltPipeline
from harness.engine.observing import observe
from harness.engine.runner import ModelRunner
from harness.engine.subject import CaseSubject, SubjectUse
from harness.engine.synthetic_caveat import SYNTHETIC_CAVEAT, is_statically_quantized
from harness.language.layout import find_cached_decoder, is_causal_language_model
from harness.models.activation_rounding import has_activation_quantizers
from harness.models.file import ModelFile
from harness.models.probability_outputs import find_rounding_steps, find_sigmoid_outputs
from harness.recipes import Prebuilt
from harness.recipes.validation import is_quantized, rounds_coarsely
from harness.runtimes import OnnxRuntime
from harness.suite import Case, SuiteDeclaration

_SECOND = "second"
_SOUND_NOTE = "Real inputs can move the verdict by a step. To confirm it, give --data."
_UNSOUND_NOTE = "Real inputs may show less harm, or more. To settle it, give --data."
_NOTHING_FOUND_NOTE = (
    "The model finds nothing in these inputs, which can make its other outputs look far worse than they are. "
    "To settle it, give --data in which it finds something."
)
# The first run has the seed 0. ONNX Runtime draws the same numbers for that as for 1.
_OTHER_SEED = 100_000
_PEAK = "peak_activation_bytes"


class ModelComparer:
    """Compares a second model with the original of a suite, on the suite's evaluation data.

    Making one measures the outputs, and the suite's `Accuracy` if it has that check. These give the verdict.
    `add_details` finds the rest, which can take minutes.

    Attributes:
        comparison: What has been found so far.

    Raises:
        HarnessError: A model cannot be read, or the first does not run on the data.
    """

    def __init__(
        self, suite: SuiteDeclaration, second: Path, data: ComparedData, limit: SampleLimit, runner: ModelRunner
    ) -> None:
        self._runner = runner
        self._suite = replace(
            suite, recipes={_SECOND: Prebuilt(second)}, checks=(), calibration=None, token=f"comparison on {data.name}"
        )
        self._first = runner.get_or_build(self._suite, ORIGINAL)
        self._second = runner.get_or_build(self._suite, _SECOND)
        self._is_language_model = _is_language_model(self._first)
        has_parts = isinstance(self._first, BuiltPipeline) or isinstance(self._second, BuiltPipeline)
        self._are_plain_models = not has_parts and not self._is_language_model
        self.comparison = Comparison(
            data,
            is_rounded=any(map(rounds_coarsely, _list_files(self._second))),
            is_quantized=any(map(is_quantized, _list_files(self._second))),
            has_one_format=self._first.format == self._second.format,
            was_quantized=any(map(_rounds_activations, _list_files(self._first))),
            random_node=self._first.random_node or None,
            file_bytes=BytesChange(_count_file_bytes(self._first), _count_file_bytes(self._second)),
        )
        sample_count = self._choose_sample_count(limit)
        self._suite = self._fit_data(sample_count)
        self._measure_outputs()
        accuracy = find_accuracy_check(suite)
        if accuracy is not None and self.comparison.problem is None:
            self._measure_accuracy(accuracy)
        self._note_limits(sample_count)

    def add_details(self, is_thorough: bool) -> None:
        """Find the layers, and the changes of the interface, the weights and the peak memory."""
        comparison = self.comparison
        with self._note_failure("The layers"):
            report = rank_layers(comparison, self._suite, _SECOND, self._runner, is_thorough)
            comparison.layers = report.layers
            comparison.detail_notes += [note for note in report.list_all_notes() if note not in comparison.notes]
        with self._note_failure("The interface and the weights"):
            first_weights = self._observe(ORIGINAL, Weights())
            second_weights = self._observe(_SECOND, Weights())
            comparison.interface = describe_interface_changes(first_weights, second_weights)
            comparison.weights = describe_weight_changes(first_weights, second_weights)
        with self._note_failure("The peak memory"):
            comparison.peak_activation_bytes = BytesChange(self._measure_peak(ORIGINAL), self._measure_peak(_SECOND))

    def _choose_sample_count(self, limit: SampleLimit) -> int:
        assert self._suite.evaluation is not None
        if limit.max_count is not None:
            return limit.max_count
        if self._is_language_model and is_synthetic(self._suite.evaluation):
            return sampling.DEFAULT_SAMPLES  # These prompts are short.
        if self._is_language_model:
            return sampling.SLOW_SAMPLES
        if isinstance(self._first, BuiltPipeline) or isinstance(self._second, BuiltPipeline):
            return sampling.WRITTEN_TEXTS
        one_sample_suite = self._fit_data(1)
        cost = sampling.measure_sample_cost(self._make_subject(one_sample_suite, name) for name in (ORIGINAL, _SECOND))
        count = sampling.count_affordable_samples(cost, limit.may_take_fewer)
        self.comparison.is_slow = count < sampling.DEFAULT_SAMPLES
        return count

    def _fit_data(self, sample_count: int) -> SuiteDeclaration:
        """Return the suite with no more samples than these, in a form that both models take."""
        assert self._suite.evaluation is not None
        dataset = take_at_most(self._suite.evaluation, sample_count)
        if self._are_plain_models:
            dataset = _drop_names_if_renamed(dataset, _list_files(self._first)[0], _list_files(self._second)[0])
        return replace(self._suite, evaluation=dataset)

    def _measure_outputs(self) -> None:
        """Fill in the figures of the outputs, or the problem of the second model. One of the first model is raised."""
        comparison = self.comparison
        if isinstance(self._first, BuiltPipeline) and isinstance(self._second, BuiltPipeline):
            texts = write_texts(self._suite, self._first, self._runner)
            comparison.samples = len(texts)
            with self._keep_problem():
                comparison.outputs = compare_texts(self._suite, self._first, self._second, texts, self._runner)
            return

        suite = replace(self._suite, postprocess=thin_out_tokens) if self._is_language_model else self._suite
        first = self._make_subject(suite, ORIGINAL)
        comparison.samples = sum(batch.size for batch in first.batches())
        first_file, second_file = _list_files(self._first)[0], _list_files(self._second)[0]
        with self._keep_problem():
            fidelity = observe(Case(suite, _SECOND, Fidelity(cap=MAX_SNR_DB), None), self._runner)
            pairs = pair_outputs(first, self._make_subject(suite, _SECOND))
            steps = _match_rounding_steps(first_file, second_file)
            comparison.outputs = describe_outputs(fidelity, pairs, find_sigmoid_outputs(first_file), steps)
        if self._is_language_model and comparison.problem is None:
            self._measure_decoding()
        may_shift_sound = comparison.random_node is not None or waveforms.may_be_synthesizer(first_file)
        if may_shift_sound and comparison.problem is None:
            self._measure_waveforms()
        self._measure_inner_logits()
        self._measure_confident_values()

    def _measure_inner_logits(self) -> None:
        """Fill in the ratio of the logits behind each output that stays at its limits."""
        for position, output in enumerate(self.comparison.outputs):
            # On samples that are like real ones, a sure class that stays is an answer in itself.
            if output.is_blank or (output.is_sure and not self.comparison.data.is_lifelike):
                logit_snr_db = measure_logit_snr_db(self._suite, _SECOND, output.output, self._runner)
                self.comparison.outputs[position] = replace(output, quiet_snr_db=logit_snr_db)

    def _measure_confident_values(self) -> None:
        """Fill in the ratio that each poor output has where the model is confident, if anything tells where that is."""
        confidence = confident_values.find_confidence_output(self.comparison.outputs)
        for position, output in enumerate(self.comparison.outputs):
            if output.output == confidence or output.snr_db >= MIN_SOUND_SNR_DB or output.is_discrete:
                continue
            pairs = self._iter_pairs(output.output)
            if confidence is not None:
                snr_db = confident_values.measure_confident_snr_db(self._iter_pairs(confidence), pairs)
            elif confident_values.sorts_by_score(_list_files(self._first)[0]):
                snr_db = confident_values.measure_best_boxes_snr_db(pairs)
            else:
                continue
            self.comparison.outputs[position] = replace(output, confident_snr_db=snr_db)

    def _iter_pairs(self, output_name: str) -> Iterator[OutputPair]:
        pairs = pair_outputs(self._make_subject(self._suite, ORIGINAL), self._make_subject(self._suite, _SECOND))
        return (pair for pair in pairs if pair.name == output_name)

    def _measure_waveforms(self) -> None:
        """Fill in the figures of each output that is a sound, for which a random first model runs again."""
        first = self._make_subject(self._suite, ORIGINAL)
        second = self._make_subject(self._suite, _SECOND)
        first_again = first
        if self.comparison.random_node is not None:
            suite_again = replace(self._suite, token=f"{self._suite.token} again")
            first_again = CaseSubject(self._runner, suite_again, ORIGINAL, OnnxRuntime(seed=_OTHER_SEED), SubjectUse())
        first_outputs = next(first.batches()).outputs
        second_names = match_output_names(list(first_outputs), list(next(second.batches()).outputs))
        for position, output in enumerate(self.comparison.outputs):
            name = output.output
            if waveforms.is_waveform(first_outputs[name]):
                # The two models may have drawn the same numbers, so both are held against the run that drew others.
                change = waveforms.compare_waveforms(
                    waveforms.iter_waveforms(first_again.batches(), name),
                    waveforms.iter_waveforms(first.batches(), name),
                    waveforms.iter_waveforms(second.batches(), second_names[name]),
                )
                self.comparison.outputs[position] = OutputChange(name, output.snr_db, waveform=change)

    def _measure_accuracy(self, check: Accuracy) -> None:
        try:
            self.comparison.accuracy = compare_accuracy(self._suite, _SECOND, check, self._runner)
        except HarnessError as error:
            self.comparison.notes.append(f"The accuracy could not be measured. {error.problem}")

    def _measure_decoding(self) -> None:
        """Fill in the figures of cached decoding. If only the second model cannot decode, that is a problem."""
        try:
            self._observe(ORIGINAL, Decoding())
        except HarnessError as error:
            self.comparison.notes.append(f"That is for one full pass, since decoding failed. {error.problem}")
            return
        with self._keep_problem():
            self.comparison.decoding = self._observe(_SECOND, Decoding()).metrics

    def _note_limits(self, sample_count: int) -> None:
        """Add a note for each thing that limits what the figures of the outputs say."""
        comparison = self.comparison
        if comparison.is_random:
            comparison.notes.append(
                f"The node {comparison.random_node!r} draws random numbers, which count as noise too."
            )
        verdict = reach_verdict(comparison)
        if comparison.samples == sample_count and comparison.is_slow:
            comparison.notes.append("These models are slow, so they ran on fewer samples. --samples sets the number.")
        elif comparison.samples == sample_count and comparison.accuracy is not None and not verdict.is_sound:
            comparison.notes.append("More samples give a surer accuracy. --samples sets the number.")
        scores = verdict.output.scores if verdict.output else None
        if scores is not None and scores.has_one_top_class and not verdict.is_sound:
            comparison.notes.append(
                "The first model gives all samples one class, so the share that changed says little."
            )
        if not comparison.data.is_synthetic or comparison.problem is not None:
            return
        if any(map(is_statically_quantized, _list_files(self._second))):
            comparison.notes.append(SYNTHETIC_CAVEAT)
        if comparison.is_rounded and verdict.grade not in (None, Grade.SAME):
            unsound_note = _NOTHING_FOUND_NOTE if comparison.finds_nothing else _UNSOUND_NOTE
            comparison.notes.append(_SOUND_NOTE if verdict.is_sound else unsound_note)

    def _make_subject(self, suite: SuiteDeclaration, recipe_name: str) -> CaseSubject:
        return CaseSubject(self._runner, suite, recipe_name, None, SubjectUse())

    def _observe(self, recipe_name: str, check: Check) -> Observation:
        return observe(Case(self._suite, recipe_name, check, None), self._runner)

    def _measure_peak(self, recipe_name: str) -> int:
        """Return the peak memory of a model for one sample. For a pipeline it is that of its hungriest part."""
        input_shapes = {}
        if self._are_plain_models and self.comparison.problem is None:
            # One sample may be a whole batch, for a model that takes no smaller one.
            feed = next(self._make_subject(self._suite, recipe_name).inputs())
            input_shapes = {name: array.shape for name, array in feed.items()}
        memory = self._observe(recipe_name, Memory(input_shapes=input_shapes))
        return int(max(value for name, value in memory.metrics.items() if _PEAK in name))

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


def _match_rounding_steps(first: ModelFile, second: ModelFile) -> dict[str, float]:
    """Return the step to which the second model rounds each output, by the output's name in the first."""
    steps = find_rounding_steps(second)
    if not steps:
        return {}
    second_names = match_output_names(list(first.signature.outputs), list(second.signature.outputs))
    return {name: steps[second_name] for name, second_name in second_names.items() if second_name in steps}


def _is_language_model(model: BuiltModel | BuiltPipeline) -> bool:
    if isinstance(model, BuiltPipeline):
        return False
    return find_cached_decoder(model.file) is not None or is_causal_language_model(model.file)


def _rounds_activations(model: ModelFile) -> bool:
    return has_activation_quantizers(model.reader.read_graph(model.path))


def _list_files(model: BuiltModel | BuiltPipeline) -> list[ModelFile]:
    parts = model.parts.values() if isinstance(model, BuiltPipeline) else [model]
    return [part.file for part in parts]


def _count_file_bytes(model: BuiltModel | BuiltPipeline) -> int:
    return sum(file.file_bytes for file in _list_files(model))
