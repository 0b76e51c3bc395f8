"""The synthetic inputs of a first suite that has no data.

A free dimension seldom takes every size, and a model does not say which it takes. So the model is run with one usual
size after another, starting with any that the files beside it name, and the first that works goes into the suite.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from harness.core.errors import HarnessError, wrap_errors
from harness.core.names import ORIGINAL
from harness.core.tensors import Port
from harness.core.text import format_shape
from harness.data import Synthetic
from harness.data.dataset import stream_samples
from harness.data.synthetic.plan import InputPlan, Range, Shape, ValueKind, has_channels_last, plan_inputs
from harness.engine.runner import ModelRunner
from harness.language.companions import find_companion_folder, read_config
from harness.language.feeding import make_model_feeds
from harness.models.file import ModelFile
from harness.runtimes.protocol import Session
from harness.scaffold.image_settings import PREPROCESSOR_CONFIG, ImageSettings, read_image_settings
from harness.scaffold.source import NoteKind, SuiteSource
from harness.suite import Suite, get_declaration

DEFAULT_SAMPLES = 8
# The wide ones are for models that read a line of text.
_IMAGE_SIZES = ((224, 224), (256, 256), (320, 320), (384, 384), (512, 512), (640, 640), (48, 320), (32, 320), (28, 28))
_LENGTHS = (512, 128, 16, 8, 4, 3000, 16_000)
_SHAPES_OF_UNKNOWN_RANK: tuple[Shape, ...] = ((1, 3, 224, 224), (1, 32), (1, 128, 128), (1,))

_WIDER_IMAGE_RANGES: tuple[Range, ...] = ((-2.5, 2.5), (0, 255))
# Below this, a probability is mostly the error of a runtime's sigmoid.
_MIN_TELLING_PEAK = 1e-3

_Shapes = dict[str, Shape]


def configure_synthetic_data(suite_source: SuiteSource, runner: ModelRunner, sample_count: int) -> None:
    """Give the suite synthetic inputs on which its model runs.

    Raises:
        HarnessError: The model runs on none of those that were tried. The error is that of the first try.
    """
    model = suite_source.model
    settings = read_image_settings(model)
    plain_suite = replace(get_declaration(Suite("synthetic", model.path.absolute())), token="trial of shapes")
    session = runner.load(plain_suite, ORIGINAL, plain_suite.choose_runtime(model.format, None))
    errors = []
    for shapes in _iter_candidate_shapes(model, settings):
        try:
            ranges, is_telling = _find_telling_ranges(session, model, shapes, settings)
        except HarnessError as error:
            errors.append(error)
            continue
        options: dict[str, Any] = {"samples": sample_count, "shapes": shapes, "ranges": ranges}
        if sample_count == DEFAULT_SAMPLES:
            del options["samples"]
        suite_source.set_dataset("Synthetic", [], {name: value for name, value in options.items() if value})
        _add_notes(suite_source, shapes, ranges, settings, is_telling)
        return
    raise errors[0]


def _iter_candidate_shapes(model: ModelFile, settings: ImageSettings) -> Iterator[_Shapes]:
    """Yield shapes for the inputs that have a free dimension other than the batch, with the likeliest first."""
    unranked_names = [port.name for port in model.signature.inputs if port.shape is None]
    if unranked_names:
        yield from (dict.fromkeys(unranked_names, shape) for shape in _SHAPES_OF_UNKNOWN_RANK)
        return
    free_plans = [plan for plan in plan_inputs(model, {}, {}) if None in (plan.port.shape or ())[1:]]
    usual_shapes = {plan.port.name: plan.shape for plan in free_plans}
    images = [plan for plan in free_plans if plan.kind is ValueKind.IMAGE and len(plan.shape) == 4]
    others = [plan for plan in free_plans if plan not in images]

    if images and settings.input_size:
        yield usual_shapes | {plan.port.name: _resize_image(plan, settings.input_size) for plan in images}
    yield usual_shapes | _read_feature_shapes(model, others)
    for sides in _IMAGE_SIZES[1:] if images else ():
        yield usual_shapes | {plan.port.name: _resize_image(plan, sides) for plan in images}
    for length in _LENGTHS if others else ():
        yield usual_shapes | {plan.port.name: _set_length(plan, length) for plan in others}


def _read_feature_shapes(model: ModelFile, plans: list[InputPlan]) -> _Shapes:
    """Return the shape of the log-mel features of a speech model, if its configuration gives their size."""
    config = read_config(find_companion_folder(model.path) / PREPROCESSOR_CONFIG)
    shape = (1, config.get("feature_size"), config.get("nb_max_frames"))
    if not all(type(size) is int for size in shape):
        return {}
    return {plan.port.name: (1, shape[1] or 1, shape[2] or 1) for plan in plans if plan.port.admits(shape)}


def _resize_image(plan: InputPlan, sides: tuple[int, int]) -> Shape:
    sizes = list(plan.shape)
    for axis, side in enumerate(sides, start=1 if has_channels_last(plan.shape) else 2):
        if _is_free(plan.port, axis):
            sizes[axis] = side
    return tuple(sizes)


def _set_length(plan: InputPlan, length: int) -> Shape:
    """Return an input's shape with this length on each free axis that is not a batch."""
    sizes = list(plan.shape)
    for axis, size in enumerate(plan.shape):
        if _is_free(plan.port, axis) and size > 1:
            sizes[axis] = length
    return tuple(sizes)


def _is_free(port: Port, axis: int) -> bool:
    return port.shape is not None and port.shape[axis] is None


def _find_telling_ranges(
    session: Session, model: ModelFile, shapes: _Shapes, settings: ImageSettings
) -> tuple[dict[str, Range], bool]:
    """Return the ranges of the inputs, and whether the outputs for those would show a change.

    A detector finds nothing in a gentle made-up image. Where nothing says how its images are scaled, a wider range
    often wakes it.
    """
    plans = plan_inputs(model, shapes, {})
    usual_ranges = _choose_ranges(plans, settings)
    if _has_telling_outputs(session, model, shapes, usual_ranges):
        return usual_ranges, True
    image_names = [plan.port.name for plan in plans if _is_float_image(plan)]
    if image_names and not settings.has_scaling:
        for image_range in _WIDER_IMAGE_RANGES:
            ranges = dict.fromkeys(image_names, image_range)
            with suppress(HarnessError):
                if _has_telling_outputs(session, model, shapes, ranges):
                    return ranges, True
    return usual_ranges, False


def _is_float_image(plan: InputPlan) -> bool:
    return plan.kind is ValueKind.IMAGE and plan.port.dtype != "u8"


def _choose_ranges(plans: list[InputPlan], settings: ImageSettings) -> dict[str, Range]:
    """Return the range of each input of float images, where the settings give another than the default."""
    ranges = {}
    for plan in plans:
        if _is_float_image(plan) and settings.has_scaling and settings.value_range != plan.value_range:
            ranges[plan.port.name] = settings.value_range
    return ranges


def _has_telling_outputs(session: Session, model: ModelFile, shapes: _Shapes, ranges: dict[str, Range]) -> bool:
    """Run a model on two samples, and return whether its outputs differ between them and are not all next to 0."""
    dataset = Synthetic(model.path.absolute(), samples=2, shapes=shapes, ranges=ranges)
    first_outputs = []
    for feed in make_model_feeds(stream_samples(dataset, model.path.parent), model, model.path.name, batch_size=1):
        with wrap_errors(f"{model.path.name} failed", "Give real data."):
            outputs = [output for output in session(feed.arrays) if isinstance(output, np.ndarray)]
        if any(output.dtype.kind == "f" and np.isnan(output).any() for output in outputs):
            raise HarnessError(f"{model.path.name} gives NaN for synthetic inputs.", "Give real data.")
        first_outputs.append([np.array(output) for output in outputs])
    floats = [output for outputs in first_outputs for output in outputs if output.dtype.kind == "f"]
    if floats and all(np.abs(output).max(initial=0) < _MIN_TELLING_PEAK for output in floats):
        return False
    if len(first_outputs) < 2:  # A fixed batch held both samples.
        return True
    return not all(map(np.array_equal, *first_outputs))


def _add_notes(
    suite_source: SuiteSource, shapes: _Shapes, ranges: dict[str, Range], settings: ImageSettings, is_telling: bool
) -> None:
    if settings.sources and (shapes or ranges):
        sources = " and ".join(settings.sources)
        suite_source.add_note(NoteKind.FINDING, f"The synthetic images follow {sources}.")
    if ranges and not settings.has_scaling:
        suite_source.add_note(NoteKind.GUESS, "The images' range is one for which the model gives outputs that tell.")
    if shapes and not settings.input_size:
        sizes = ", ".join(f"{name!r} is {format_shape(shape)}" for name, shape in shapes.items())
        suite_source.add_note(NoteKind.GUESS, f"The free dimensions are a guess: {sizes}.")
    if not is_telling:
        suite_source.add_note(
            NoteKind.WARNING,
            "For synthetic inputs, the model's outputs are all the same or all next to 0. So they may hide a change, "
            "or make a small one look large. Give --data.",
        )
