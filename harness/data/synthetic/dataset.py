"""The dataset of inputs that are made up to fit a model."""

import copy
import math
from collections.abc import Container, Iterator, Mapping, Sequence
from numbers import Integral, Real
from os import PathLike
from pathlib import Path

import numpy as np

from harness.core import arguments, limits
from harness.core.errors import DeclarationError, HarnessError
from harness.core.tensors import is_integer, load_numpy_type
from harness.data.dataset import Dataset
from harness.data.sample import Array, Inputs, Sample, digest_sample
from harness.data.splitting import Catalog
from harness.data.synthetic.plan import InputPlan, Range, Shape, ValueKind, has_channels_last, plan_inputs
from harness.data.synthetic.values import NumberStream
from harness.models.file import open_model

_WORDS = ("a", "good", "model", "reads", "the", "short", "text", "very", "badly", "today")
_WORDS_PER_TEXT = 6
_MAX_SEED = 2**63


class Synthetic(Dataset):
    """A dataset of made-up inputs that fit a model, and that are the same on every machine.

    Images are smooth, tokens lie inside the vocabulary, masks are ones, and free dimensions get usual sizes. Such
    inputs show that a model has changed. They say little about the quality of a statically quantized one, since they
    may lie outside the ranges that it was calibrated for.

    Args:
        model: The model's file or folder. The default is the model of the suite that gets this dataset. A relative
            path starts at the suite's file.
        samples: The number of samples.
        shapes: The whole shapes of some inputs by name, each with its batch axis.
        ranges: The lowest and the highest value of some inputs, by name.
        seed: A number that chooses other values.

    Example:
        >>> from harness import Suite, data
        >>> suite = Suite("digits", "model.onnx", evaluation=data.Synthetic(ranges={"image": (0, 16)}))
    """

    _may_have_labels = False
    _is_synthetic = True

    def __init__(
        self,
        model: str | PathLike[str] | None = None,
        *,
        samples: int = 8,
        shapes: Mapping[str, Sequence[int]] | None = None,
        ranges: Mapping[str, Sequence[float]] | None = None,
        seed: int = 0,
    ) -> None:
        super().__init__()
        self._model = None if model is None else arguments.validate_path("model", model)
        self._sample_count = arguments.validate_count("samples", samples)
        self._shapes = {name: _validate_shape(name, shape) for name, shape in _list_items("shapes", shapes)}
        self._ranges = {name: _validate_range(name, ends) for name, ends in _list_items("ranges", ranges)}
        if type(seed) is not int or not 0 <= seed < _MAX_SEED:
            raise DeclarationError(f"seed is {seed!r}.", "Give a whole number from 0 up.")
        self._seed = seed

    def _bind_model(self, model: Path) -> Dataset:
        if self._model is not None:
            return self
        bound = copy.copy(self)
        bound._model = model
        return bound

    def _describe(self, root: Path) -> str:
        return "the synthetic inputs"

    def _read_catalog(self, root: Path) -> Catalog:
        return [(str(position), None) for position in range(self._sample_count)]

    def _plan_inputs(self, root: Path) -> list[InputPlan]:
        if self._model is None:
            raise HarnessError(
                "data.Synthetic has no model to fit. It takes that of its suite only where that is one path.",
                'Give it the file that takes the inputs, as in data.Synthetic("model.onnx").',
            )
        return plan_inputs(open_model(root / self._model), self._shapes, self._ranges)

    def _read_samples(self, root: Path, positions: Container[int] | None) -> Iterator[Sample]:
        plans = self._plan_inputs(root)
        for position in range(self._sample_count):
            if positions is None or position in positions:
                inputs = self._make_inputs(plans, position)
                yield Sample(inputs, None, digest_sample(inputs, None), f"synthetic sample {position}")

    def _make_inputs(self, plans: Sequence[InputPlan], position: int) -> Inputs:
        """Make one sample. It has no batch axis if all inputs agree on one, and is a whole feed otherwise."""
        are_rows = _have_common_batch_axis(plans)
        arrays = {}
        for input_number, plan in enumerate(plans):
            stream = NumberStream(self._seed, position, input_number)
            if are_rows:
                arrays[plan.port.name] = _make_array(plan._replace(shape=(1, *plan.shape[1:])), stream)[0, ...]
            else:
                arrays[plan.port.name] = _make_array(plan, stream)
        if len(arrays) == 1 and "input_ids" not in arrays:
            # An array with no name also fits a converted model whose input was renamed.
            (only_array,) = arrays.values()
            return only_array
        return arrays


def plan_first_input(dataset: Synthetic, root: Path) -> InputPlan:
    """Return how a dataset makes up the first input of its model."""
    return dataset._plan_inputs(root)[0]


def _have_common_batch_axis(plans: Sequence[InputPlan]) -> bool:
    """Return whether the first axis of every input counts the samples."""
    declared_sizes = set()
    for plan in plans:
        if plan.port.shape is None:
            continue  # With no rank to go by, the gate adds a batch axis to whatever it gets.
        if not plan.port.shape or (plan.port.shape[0] is None and plan.shape[0] != 1):
            return False
        declared_sizes.add(plan.port.shape[0] or 1)
    return len(declared_sizes) <= 1


def _make_array(plan: InputPlan, stream: NumberStream) -> Array:
    port = plan.port
    limits.ARRAY_READ.require(8 * math.prod(plan.shape), f"The synthetic input {port.name!r}")
    if plan.kind is ValueKind.TEXT:
        return _make_texts(plan.shape, stream)
    numpy_type = load_numpy_type(port.dtype)
    if plan.kind is ValueKind.POSITIONS:
        return np.broadcast_to(np.arange(plan.shape[-1]), plan.shape).astype(numpy_type)

    fractions = _draw_fractions(plan, stream)
    low, high = plan.value_range
    if not is_integer(port.dtype) and port.dtype != "bool" and plan.kind is not ValueKind.INDICES:
        return np.asarray(low + fractions * (high - low)).astype(numpy_type)
    first, last = math.ceil(low), math.floor(high)
    if first > last or not np.array_equal(np.array([first, last]).astype(numpy_type), [first, last]):
        raise HarnessError(
            f"The input {port.name!r} is {port.dtype}, which does not fit the range from {low:g} to {high:g}.",
            "Give `ranges` two values of that type.",
        )
    numbers = np.asarray(np.minimum(first + np.floor(fractions * (last - first + 1)), last)).astype(numpy_type)
    if plan.last_token is not None:
        numbers[..., -1] = plan.last_token
    return numbers


def _draw_fractions(plan: InputPlan, stream: NumberStream) -> Array:
    """Return the place of each value in its range, from 0 to 1."""
    shape = plan.shape
    if plan.kind is ValueKind.IMAGE and has_channels_last(shape):
        return stream.draw_image(shape, image_axes=tuple(range(1, len(shape) - 1)), channel_axis=-1)
    if plan.kind is ValueKind.IMAGE:
        return stream.draw_image(shape, image_axes=tuple(range(2, len(shape))), channel_axis=1)
    if plan.kind is ValueKind.SOUND:
        return stream.draw_sound(shape)
    if plan.kind is ValueKind.BELL:
        return stream.draw_bell(shape)
    return stream.draw_uniform(shape)


def _make_texts(shape: Shape, stream: NumberStream) -> Array:
    choices = (stream.draw_uniform((math.prod(shape), _WORDS_PER_TEXT)) * len(_WORDS)).astype(int)
    texts = [" ".join(_WORDS[choice] for choice in row) for row in choices]
    return np.array(texts).reshape(shape)


def _list_items(name: str, option: object) -> list[tuple[str, object]]:
    if option is None:
        return []
    if not isinstance(option, Mapping) or not all(isinstance(key, str) for key in option):
        raise DeclarationError(f"{name} is {option!r}.", "Give a dict whose keys are the names of inputs.")
    return list(option.items())


def _validate_shape(name: str, shape: object) -> Shape:
    if not isinstance(shape, list | tuple) or not all(isinstance(size, Integral) and int(size) > 0 for size in shape):
        raise DeclarationError(f"The shape of {name!r} is {shape!r}.", "Give all of its sizes, as in (1, 3, 224, 224).")
    return tuple(int(size) for size in shape)


def _validate_range(name: str, ends: object) -> Range:
    if isinstance(ends, list | tuple) and len(ends) == 2 and all(isinstance(end, Real) for end in ends):
        low, high = float(ends[0]), float(ends[1])
        if -math.inf < low <= high < math.inf:
            return low, high
    raise DeclarationError(f"The range of {name!r} is {ends!r}.", "Give its lowest and highest value, as in (0, 255).")
