"""The report of `harness compare`, which the gate's own checks and `harness blame` measure.

The two models become a suite, with the first as its original and the second as a prebuilt recipe. Each part of the
report is measured on its own, so that one which fails leaves the others, and a note.
"""

import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from harness.analysis.blame.attribution import BlameReport, LayerBlame
from harness.analysis.blame.pipelines import blame_pipelines
from harness.analysis.blame.suites import blame_on_suite_data
from harness.analysis.compare.outputs import (
    FLOAT_NOISE_DB,
    MAX_SNR_DB,
    OutputChange,
    describe_outputs,
)
from harness.analysis.compare.parts import rank_parts
from harness.analysis.compare.structure import describe_interface_changes, describe_weight_changes
from harness.analysis.trials import thin_out_tokens
from harness.checks import Check, Decoding, Fidelity, Memory, Weights
from harness.core.errors import HarnessError
from harness.core.names import ORIGINAL
from harness.core.observation import Observation
from harness.data import TestDataSets
from harness.data.dataset import Dataset, describe_dataset, is_synthetic, take_at_most
from harness.engine.built_models import BuiltModel, BuiltPipeline
from harness.engine.observing import observe
from harness.engine.runner import ModelRunner
from harness.engine.subject import CaseSubject, SubjectUse
from harness.engine.synthetic_caveat import SYNTHETIC_CAVEAT, add_synthetic_caveat
from harness.language.layout import find_cached_decoder, is_causal_language_model
from harness.recipes import Prebuilt
from harness.suite import Case, SuiteDeclaration

_SECOND = "second"
# Blame runs the rest of the model once for each layer, and a few samples are enough to rank them.
_BLAME_SAMPLES = 4
# A window of text, or a text that is written token by token, takes seconds.
_MAX_SLOW_SAMPLES = 4
_SECONDS_FOR_SAMPLES = 10
_LARGE_MODEL_BYTES = 100 << 20
_ROUGH_FIGURES_NOTE = "Real inputs can give 10 to 20 dB more or less than synthetic ones. Give --data before you ship."
_PEAK = "peak_activation_bytes"


class BytesChange(NamedTuple):
    """A size in the first model and in the second."""

    first: int
    second: int


class CompareSettings(NamedTuple):
    """How two models are to be compared.

    Attributes:
        max_samples: The most samples to run.
        always_rank: Whether to rank the layers of a large model even for float noise, or within a pipeline's parts.
        may_take_fewer: Whether slow models run on only as many samples as they manage in some seconds.
        has_made_up_texts: Whether the data are sentences of ours, which count as synthetic.
    """

    max_samples: int
    always_rank: bool
    may_take_fewer: bool
    has_made_up_texts: bool = False


@dataclass
class Comparison:
    """How a second model differs from a first.

    Attributes:
        data: What messages call the data.
        is_synthetic: Whether they are made up.
        has_made_up_texts: Whether they are made-up sentences, which are much like real data.
        samples: The number of samples that both models ran on.
        is_slow: Whether the models take so long that they ran on fewer samples than were wanted.
        outputs: How far each output moved. It is empty if there is a `problem`.
        random_node: The name of a node of the first model that draws random numbers, if it has one.
        problem: Why the second model's outputs could not be compared, if they could not.
        decoding: For a language model with a cache, the figures of `checks.Decoding`.
        layers: The layers that cause the difference, with the most harmful first.
        interface: A phrase for each change of the interface, or None if that could not be read.
        weights: The same for the weights.
        file_bytes: The sizes of the models' files.
        peak_activation_bytes: Their peaks of activation memory, or None if those could not be measured.
        notes: Sentences about the limits of these figures.
    """

    data: str
    is_synthetic: bool
    has_made_up_texts: bool = False
    samples: int = 0
    is_slow: bool = False
    outputs: list[OutputChange] = field(default_factory=list)
    random_node: str | None = None
    problem: HarnessError | None = None
    decoding: Mapping[str, float] = field(default_factory=dict)
    layers: list[LayerBlame] = field(default_factory=list)
    interface: list[str] | None = None
    weights: list[str] | None = None
    file_bytes: BytesChange = field(default=BytesChange(0, 0))
    peak_activation_bytes: BytesChange | None = None
    notes: list[str] = field(default_factory=list)


def compare_models(
    suite: SuiteDeclaration,
    second: Path,
    settings: CompareSettings,
    runner: ModelRunner,
    on_outputs: Callable[[Comparison], None],
) -> Comparison:
    """Compare a second model with the original of a suite, on the suite's evaluation data.

    `on_outputs` is shown the comparison as soon as it has the outputs, since the layers of a large model take minutes.

    Raises:
        HarnessError: A model cannot be read, or the first does not run on the data.
    """
    assert suite.evaluation is not None  # The command has chosen some.
    data_name = describe_dataset(suite.evaluation, suite.root)
    if isinstance(suite.evaluation, TestDataSets):
        data_name = f"the test_data_set_* folders in {data_name}"
    comparison = Comparison(data_name, is_synthetic(suite.evaluation))
    if settings.has_made_up_texts:
        comparison = Comparison("synthetic sentences", is_synthetic=True, has_made_up_texts=True)
    suite = replace(suite, recipes={_SECOND: Prebuilt(second)}, checks=(), calibration=None, token="comparison")
    models = [runner.get_or_build(suite, name) for name in (ORIGINAL, _SECOND)]
    comparison.file_bytes = BytesChange(*map(_count_file_bytes, models))
    comparison.random_node = models[0].random_node or None
    if comparison.random_node:
        comparison.notes.append(f"The node {comparison.random_node!r} draws random numbers, which count as noise too.")
    max_samples = settings.max_samples
    if settings.may_take_fewer:
        affordable_samples = _count_affordable_samples(suite, models, runner)
        comparison.is_slow = affordable_samples < max_samples
        max_samples = min(max_samples, affordable_samples)
    suite = _fit_data(suite, models, max_samples)

    _measure_outputs(comparison, suite, runner, is_language_model=_is_language_model(models[0]))
    if comparison.is_slow and comparison.samples == max_samples:
        comparison.notes.append("These models are slow, so they ran on fewer samples. --samples sets the number.")
    on_outputs(comparison)
    with _note_failure(comparison, "The layers"):
        _rank_layers(comparison, suite, models, runner, settings.always_rank)
    with _note_failure(comparison, "The interface and the weights"):
        first_weights, second_weights = _observe_both(suite, Weights(), runner)
        comparison.interface = describe_interface_changes(first_weights, second_weights)
        comparison.weights = describe_weight_changes(first_weights, second_weights)
    with _note_failure(comparison, "The peak memory"):
        comparison.peak_activation_bytes = BytesChange(*map(_find_peak, _observe_both(suite, Memory(), runner)))
    return comparison


def _count_affordable_samples(
    suite: SuiteDeclaration, models: list[BuiltModel | BuiltPipeline], runner: ModelRunner
) -> int:
    """Time both models on one sample, and return how many they manage. Some kinds have a low limit of their own."""
    if any(isinstance(model, BuiltPipeline) or _is_language_model(model) for model in models):
        return sys.maxsize
    one_sample_suite = _fit_data(suite, models, max_samples=1)
    seconds = 0.0
    for name in (ORIGINAL, _SECOND):
        subject = CaseSubject(runner, one_sample_suite, name, None, SubjectUse())
        with suppress(HarnessError):  # Measuring the outputs reports that.
            feed = next(subject.inputs())
            session = subject.load()
            start = time.monotonic()
            session(feed)
            seconds += time.monotonic() - start
    return max(int(_SECONDS_FOR_SAMPLES / max(seconds, 1e-6)), _MAX_SLOW_SAMPLES)


def _fit_data(suite: SuiteDeclaration, models: list[BuiltModel | BuiltPipeline], max_samples: int) -> SuiteDeclaration:
    """Return the suite with no more samples than are wanted, in a form that both models take."""
    assert suite.evaluation is not None
    first, second = models
    is_slow = isinstance(first, BuiltPipeline) or _is_language_model(first)
    if is_slow and not is_synthetic(suite.evaluation):
        max_samples = min(max_samples, _MAX_SLOW_SAMPLES)
    dataset = take_at_most(suite.evaluation, max_samples)
    if isinstance(first, BuiltModel) and isinstance(second, BuiltModel) and not is_slow:
        dataset = _drop_names_if_renamed(dataset, first, second)
    return replace(suite, evaluation=dataset)


def _drop_names_if_renamed(dataset: Dataset, first: BuiltModel, second: BuiltModel) -> Dataset:
    """Return a dataset whose inputs go by their order, if a conversion has given them other names."""
    first_names = [port.name for port in first.file.signature.inputs]
    second_names = [port.name for port in second.file.signature.inputs]
    if len(first_names) != len(second_names) or set(first_names) == set(second_names):
        return dataset

    def put_in_order(inputs: Any) -> Any:
        if isinstance(inputs, Mapping) and all(name in inputs for name in first_names):
            return tuple(inputs[name] for name in first_names)
        return inputs

    return dataset.map(put_in_order)


def _measure_outputs(
    comparison: Comparison, suite: SuiteDeclaration, runner: ModelRunner, is_language_model: bool
) -> None:
    """Fill in the figures of the outputs, or the problem of the second model. One of the first model is raised."""
    stored_suite = replace(suite, postprocess=thin_out_tokens) if is_language_model else suite
    first = CaseSubject(runner, stored_suite, ORIGINAL, None, SubjectUse())
    comparison.samples = sum(batch.size for batch in first.batches())
    try:
        fidelity = _observe(stored_suite, _SECOND, Fidelity(cap=MAX_SNR_DB), runner)
        second = CaseSubject(runner, stored_suite, _SECOND, None, SubjectUse())
        comparison.outputs = describe_outputs(fidelity, second)
    except HarnessError as error:
        comparison.problem = error
        return
    for output in comparison.outputs:
        if output.is_sure:
            note = f"The first model is all but sure of {output.output!r} on these samples, which hides noise."
            comparison.notes.append(note)
    is_rough = comparison.is_synthetic and not comparison.has_made_up_texts
    if comparison.has_made_up_texts:
        comparison.notes.append("The sentences are short and in English. Give --data with texts like your own.")
        fidelity = add_synthetic_caveat(fidelity, runner.get_or_build(suite, _SECOND))
    if SYNTHETIC_CAVEAT in fidelity.notes:
        comparison.notes.append(SYNTHETIC_CAVEAT)
    elif is_rough and any(output.snr_db < FLOAT_NOISE_DB for output in comparison.outputs):
        comparison.notes.append(_ROUGH_FIGURES_NOTE)
    if is_language_model:
        with _note_failure(comparison, "Decoding"):
            comparison.decoding = _observe(suite, _SECOND, Decoding(), runner).metrics


def _rank_layers(
    comparison: Comparison,
    suite: SuiteDeclaration,
    models: list[BuiltModel | BuiltPipeline],
    runner: ModelRunner,
    always_rank: bool,
) -> None:
    """Fill in the layers that cause the difference, if there is one that is worth the time."""
    worst_snr_db = min((output.snr_db for output in comparison.outputs), default=MAX_SNR_DB)
    if worst_snr_db >= MAX_SNR_DB:
        return
    takes_shortcuts = comparison.file_bytes.first > _LARGE_MODEL_BYTES and not always_rank
    if takes_shortcuts and worst_snr_db >= FLOAT_NOISE_DB:
        comparison.notes.append("The layers of so large a model are not ranked for float noise. -v ranks them.")
        return
    samples = 1 if comparison.is_slow and not always_rank else _BLAME_SAMPLES
    report = _blame(suite, models, runner, takes_shortcuts, samples)
    comparison.layers = report.layers
    comparison.notes += [note for note in report.list_all_notes() if note not in comparison.notes]


def _blame(
    suite: SuiteDeclaration,
    models: list[BuiltModel | BuiltPipeline],
    runner: ModelRunner,
    parts_only: bool,
    samples: int,
) -> BlameReport:
    first, second = models
    if isinstance(first, BuiltPipeline) and isinstance(second, BuiltPipeline):
        if parts_only:
            return rank_parts(suite, _SECOND, runner)
        return blame_pipelines(first, second, suite, 1, runner)
    if isinstance(first, BuiltModel) and isinstance(second, BuiltModel):
        return blame_on_suite_data(first.file, second.file, suite, samples, runner.progress)
    raise HarnessError("One model has several parts, and the other is one file.", "Compare one part with it.")


def _observe_both(suite: SuiteDeclaration, check: Check, runner: ModelRunner) -> list[Observation]:
    return [_observe(suite, name, check, runner) for name in (ORIGINAL, _SECOND)]


def _observe(suite: SuiteDeclaration, recipe_name: str, check: Check, runner: ModelRunner) -> Observation:
    return observe(Case(suite, recipe_name, check, None), runner)


@contextmanager
def _note_failure(comparison: Comparison, subject: str) -> Iterator[None]:
    """Turn an error in this block into a note, so that the rest of the report is still shown."""
    try:
        yield
    except HarnessError as error:
        comparison.notes.append(f"{subject} could not be compared. {error.problem}")


def _is_language_model(model: BuiltModel | BuiltPipeline) -> bool:
    if isinstance(model, BuiltPipeline):
        return False
    return find_cached_decoder(model.file) is not None or is_causal_language_model(model.file)


def _count_file_bytes(model: BuiltModel | BuiltPipeline) -> int:
    parts = model.parts.values() if isinstance(model, BuiltPipeline) else [model]
    return sum(part.file.file_bytes for part in parts)


def _find_peak(memory: Observation) -> int:
    """Return the peak of a model, which for a pipeline is that of its hungriest part."""
    return int(max(value for name, value in memory.metrics.items() if _PEAK in name))
