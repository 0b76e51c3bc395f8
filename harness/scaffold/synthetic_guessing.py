"""The synthetic inputs of a first suite that has no data.

A free dimension seldom takes every size, and a model does not say which it takes. So the model is run with one usual
size after another, starting with any that the files beside it name, and the first that works goes into the suite.
"""

from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from typing import Any, NamedTuple

from harness.analysis.compare import sampling
from harness.core.errors import HarnessError
from harness.core.text import pluralize
from harness.data.synthetic.plan import InputPlan, Range, plan_inputs
from harness.engine.runner import ModelRunner
from harness.models.file import ModelFile
from harness.scaffold.calibrated_ranges import read_calibrated_ranges
from harness.scaffold.frame_axis import list_sequences
from harness.scaffold.image_flags import choose_image_settings
from harness.scaffold.image_settings import ImageSettings
from harness.scaffold.input_roles import is_one_number
from harness.scaffold.lifelike import speech
from harness.scaffold.raw_pixels import takes_raw_pixels
from harness.scaffold.shipped_shapes import ShippedShapes, read_shipped_shapes
from harness.scaffold.source import NoteKind, SuiteSource, format_literal
from harness.scaffold.synthetic_range_notes import note_guessed_ranges
from harness.scaffold.synthetic_ranges import RAW_PIXELS, find_telling_ranges
from harness.scaffold.synthetic_shapes import Shapes, describe_shapes, is_free, list_candidate_shapes
from harness.scaffold.synthetic_trial import SyntheticTrial, TrialResult, start_trial

SUITE_SAMPLES = 8
# A score or two can be at their limit for most samples, so a few samples may miss a fault. A small model gets more.
_SAMPLES_FOR_FEW_VALUES = 128
_MAX_FEW_VALUES = 8
_MAX_SMALL_MODEL_BYTES = 16 << 20
_MAX_QUICK_TRIAL_SECONDS = 0.2


class _WorkingInputs(NamedTuple):
    """Options of `data.Synthetic` on which the original runs, and what it gave."""

    shapes: Shapes
    ranges: dict[str, Range]
    result: TrialResult


def configure_synthetic_data(
    suite_source: SuiteSource, runner: ModelRunner, sample_count: int | None, is_comparison: bool
) -> None:
    """Give the suite synthetic inputs on which its model runs.

    Args:
        suite_source: The suite so far.
        runner: The runner on which the model is tried.
        sample_count: The number of samples, or None for as many as suit the model.
        is_comparison: Whether the inputs are for `harness compare`, which makes them lifelike.

    Raises:
        HarnessError: The model runs on none of those that were tried. The error is that of the first try.
    """
    model = suite_source.model
    settings = choose_image_settings(model, suite_source.image_flags)
    trial = start_trial(model, "the original", runner, is_comparison)
    calibrated_ranges = {} if settings.has_scaling else read_calibrated_ranges(suite_source)
    known_ranges = calibrated_ranges
    if not settings.has_scaling and not calibrated_ranges and takes_raw_pixels(model):
        known_ranges = {model.signature.inputs[0].name: RAW_PIXELS}
    shipped_shapes = read_shipped_shapes(suite_source)
    candidates = list_candidate_shapes(suite_source, settings, shipped_shapes)
    numbers = _choose_numbers(suite_source)
    working_inputs = _iter_working_inputs(trial, candidates, settings, known_ranges, numbers)
    if not suite_source.given_shapes:
        working_inputs = _put_sequences_first(working_inputs, trial, shipped_shapes, numbers)
    shapes, ranges, result = _prefer_inputs_of_shipped_model(working_inputs, suite_source, runner)

    sample_count = sample_count or _choose_sample_count(model, result, is_comparison)
    options: dict[str, Any] = {"samples": sample_count, "shapes": shapes, "ranges": ranges}
    if sample_count == SUITE_SAMPLES:
        del options["samples"]
    suite_source.set_dataset("Synthetic", [], {name: value for name, value in options.items() if value})
    plans = plan_inputs(model, shapes, ranges)
    if any(_needs_larger_batch(plan) for plan in plans):
        suite_source.checks["memory"] = f"checks.Memory(input_shapes={format_literal(shapes)})"
    gets_speech = is_comparison and bool(plans) and speech.takes_speech(plans[0])
    plans_of_noise = plans[1:] if gets_speech else plans
    note_guessed_ranges(suite_source, plans_of_noise, ranges, calibrated_ranges, settings)
    _add_notes(suite_source, shapes, shipped_shapes, ranges, settings, result.is_telling)


def _choose_numbers(suite_source: SuiteSource) -> dict[str, Range]:
    """Return the range of each input that the user has set, or that is one number whose calibration is known."""
    number_names = [port.name for port in suite_source.model.signature.inputs if is_one_number(port)]
    calibrated_ranges = read_calibrated_ranges(suite_source) if number_names else {}
    ranges = {name: ends for name, ends in calibrated_ranges.items() if name in number_names}
    return ranges | {name: (value, value) for name, value in suite_source.given_values.items()}


def _iter_working_inputs(
    trial: SyntheticTrial,
    candidates: list[Shapes],
    settings: ImageSettings,
    known_ranges: dict[str, Range],
    numbers: dict[str, Range],
) -> Iterator[_WorkingInputs]:
    """Yield each of the candidates on which a model runs. If there is none, raise the error of the first."""
    errors = []
    for shapes in candidates:
        try:
            ranges, result = find_telling_ranges(trial, shapes, settings, known_ranges, numbers)
        except HarnessError as error:
            errors.append(error)
        else:
            yield _WorkingInputs(shapes, ranges, result)
    if len(errors) == len(candidates):
        raise _name_tried_shapes(errors[0], candidates)


def _put_sequences_first(
    working_inputs: Iterator[_WorkingInputs],
    trial: SyntheticTrial,
    shipped_shapes: ShippedShapes,
    numbers: dict[str, Range],
) -> Iterator[_WorkingInputs]:
    """Yield the working inputs. Before each that is only one frame, yield the sequences on which the model runs."""
    for inputs in working_inputs:
        for sequence in list_sequences(trial, inputs.shapes, shipped_shapes):
            ranges = inputs.ranges | sequence.lengths | numbers
            try:
                result = trial.run(sequence.shapes, ranges)
            except HarnessError:
                continue  # A table of positions may be shorter.
            yield _WorkingInputs(sequence.shapes, ranges, result)
        yield inputs


def _name_tried_shapes(first_error: HarnessError, candidates: list[Shapes]) -> HarnessError:
    """Return the error of the first try, with the sizes that it had, since a runtime names those of an inner tensor."""
    first_shapes, *other_shapes = candidates
    if not first_shapes:
        return first_error
    tries = f"That is where {describe_shapes(first_shapes)}."
    if other_shapes:
        tries = f"{tries} It also fails with {pluralize(len(other_shapes), 'other size')}."
    return HarnessError(f"{first_error.problem}\n{tries}", first_error.remedy, first_error.bad_input)


def _prefer_inputs_of_shipped_model(
    working_inputs: Iterator[_WorkingInputs], suite_source: SuiteSource, runner: ModelRunner
) -> _WorkingInputs:
    """Return the first inputs that suit the shipped model too. If none do, the first will show its error later."""
    first = next(working_inputs)
    shipped = suite_source.open_shipped_file()
    if shipped is None or not first.shapes or not _has_same_input_names(suite_source.model, shipped):
        return first
    with suppress(HarnessError):
        trial = start_trial(shipped, "the shipped model", runner, is_comparison=False)
        for inputs in chain([first], working_inputs):
            if not trial.can_run(inputs.shapes, inputs.ranges):
                continue
            if inputs is not first:
                suite_source.add_note(
                    NoteKind.WARNING,
                    f"The original runs where {describe_shapes(first.shapes)}, but {shipped.path.name} fails there. "
                    "See whether your real inputs can have such a size.",
                )
            return inputs
    return first


def _has_same_input_names(first: ModelFile, second: ModelFile) -> bool:
    return {port.name for port in first.signature.inputs} == {port.name for port in second.signature.inputs}


def _choose_sample_count(model: ModelFile, result: TrialResult, is_comparison: bool) -> int:
    if result.value_count <= _MAX_FEW_VALUES and model.file_bytes <= _MAX_SMALL_MODEL_BYTES:
        return _SAMPLES_FOR_FEW_VALUES if result.seconds <= _MAX_QUICK_TRIAL_SECONDS else sampling.DEFAULT_SAMPLES
    return sampling.DEFAULT_SAMPLES if is_comparison else SUITE_SAMPLES


def _needs_larger_batch(plan: InputPlan) -> bool:
    return bool(plan.shape) and is_free(plan.port, 0) and plan.shape[0] > 1


def _add_notes(
    suite_source: SuiteSource,
    shapes: Shapes,
    shipped_shapes: ShippedShapes,
    ranges: dict[str, Range],
    settings: ImageSettings,
    is_telling: bool,
) -> None:
    if settings.sources and (shapes or ranges):
        sources = " and ".join(settings.sources)
        suite_source.add_note(NoteKind.FINDING, f"The synthetic images follow {sources}.")
    fixed_names = {name for name, shape in shipped_shapes.items() if None not in shape[1:]}
    fixed_names.update(suite_source.given_shapes)
    guessed_shapes = {name: shape for name, shape in shapes.items() if name not in fixed_names}
    if guessed_shapes and not settings.input_size:
        suite_source.add_note(NoteKind.GUESS, f"The free dimensions are a guess: {describe_shapes(guessed_shapes)}.")
    if not is_telling:
        suite_source.add_note(
            NoteKind.WARNING,
            "For synthetic inputs, the model's outputs are all the same or all next to 0. So they may hide a change, "
            "or make a small one look large. Give --data.",
        )
