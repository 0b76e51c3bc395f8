"""The inputs with which a model's memory and latency are measured.

Both depend on the size of the inputs, and a model may leave some dimensions free. So `checks.Memory`, `checks.Latency`
and `harness memory` all settle on one shape for each input, by the rules of `MeasurementInputs`.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harness.checks.parts import drop_other_parts
from harness.checks.protocol import Subject
from harness.core import arguments
from harness.core.errors import DeclarationError, HarnessError
from harness.core.tensors import Port, load_numpy_type, resolve_aliases
from harness.core.text import did_you_mean, display_path, format_shape
from harness.data.sample import Tensors
from harness.language.feeding import SuppliedFeed
from harness.language.layout import TOKENS, DecoderLayout, find_cached_decoder
from harness.models.file import ModelFile, open_model

# The shapes of inputs, by name.
Shapes = dict[str, tuple[int, ...]]


class FreeDimensionsError(HarnessError):
    """The error for an input whose size is known from neither the model, the user nor the data."""


def validate_input_shapes(shapes: object) -> None:
    """Refuse an `input_shapes` option that is not a dict from names to lists or tuples of sizes."""
    if not isinstance(shapes, Mapping) or not all(isinstance(shape, list | tuple) for shape in shapes.values()):
        raise DeclarationError(f"input_shapes is {shapes!r}.", 'Give a dict, as in {"input_ids": (1, 128)}.')
    for name, shape in shapes.items():
        for size in shape:
            # A size of 0 is valid too: a language model's empty cache of keys and values has one.
            if size != 0:
                arguments.validate_count(f"A dimension of {name!r}", size)


@dataclass(frozen=True)
class MeasurementInputs:
    """The one shape of each input at which a model is measured, and arrays of those shapes.

    An input has the first of these shapes that exists:

    1. Its shape in `input_shapes`.
    2. The shape that the model declares, if nothing but the batch is free. A free batch is 1.
    3. Its shape in the first sample of the data. The data are read only when they are needed.

    Attributes:
        model: The model to measure.
        input_shapes: The shapes that the user gave, by input name.
        format_remedy: A function that gets the inputs which have no shape, and tells the user how to give them one.
        read_first_sample: A function that returns the inputs of the first sample, or None if there are no data.
        subject: The subject whose model this is, if a check is measuring it.
    """

    model: ModelFile
    input_shapes: Mapping[str, Sequence[int]]
    format_remedy: Callable[[list[Port]], str]
    read_first_sample: Callable[[], Tensors | None] = lambda: None
    subject: Subject | None = None

    @classmethod
    def from_subject(
        cls, subject: Subject, input_shapes: Mapping[str, Sequence[int]], check_name: str
    ) -> "MeasurementInputs":
        """Make the inputs for a check's subject. `check_name` is the class that errors name, such as "Memory"."""

        def format_remedy(ports: list[Port]) -> str:
            entries = ", ".join(f"{port.name!r}: (...)" for port in ports)
            return f"Give the suite data, or use checks.{check_name}(input_shapes={{{entries}}})."

        def read_first_sample() -> Tensors | None:
            return next(subject.inputs(), None)

        model = open_model(subject.path)
        input_shapes = resolve_aliases(input_shapes, model.signature.inputs)
        own_shapes = drop_other_parts(input_shapes, subject, model.signature.inputs)
        return cls(model, own_shapes, format_remedy, read_first_sample, subject)

    @cached_property
    def sample(self) -> Tensors | None:
        """The inputs of the first sample, with their batch axis, or None if there are no data."""
        return self.read_first_sample()

    @cached_property
    def known_shapes(self) -> Shapes:
        """The shapes that are known without a sample. The other inputs are left out."""
        self._require_valid_input_shapes()
        shapes = {}
        for port in self.model.signature.inputs:
            shape = self.input_shapes.get(port.name, port.for_one_sample)
            if shape is not None:
                shapes[port.name] = tuple(int(size) for size in shape)
        return shapes

    @cached_property
    def shapes(self) -> Shapes:
        """The shape of every input, in the model's order.

        Raises:
            FreeDimensionsError: A shape must come from the first sample, and there are no data.
        """
        known_shapes = self.known_shapes
        shapes = {}
        for port in self.model.signature.inputs:
            if port.name in known_shapes:
                shapes[port.name] = known_shapes[port.name]
            elif self.sample is not None:
                shapes[port.name] = self.sample[port.name].shape
            else:
                ports = self.model.signature.inputs
                raise self._make_free_dimensions_error([free for free in ports if free.name not in known_shapes])
        return shapes

    @property
    def condition(self) -> str:
        """A description of the shapes that the suite chose, or "" if the model fixes them all.

        It is stored with the figures, and figures that were measured under different conditions are not compared.
        Shapes that the model fixes are left out, because a change in those is a change of the model, to be judged.
        """
        ports = self.model.signature.inputs
        chosen_shapes = []
        for port in ports:
            shape = self.shapes[port.name]
            if shape != port.for_one_sample:
                chosen_shapes.append(format_shape(shape))
        if chosen_shapes:
            return "inputs of " + " and ".join(chosen_shapes)
        if any(_has_free_batch(port) for port in ports):
            # The default is a condition too. Otherwise, removing `input_shapes` would pass as an improvement.
            return "a batch of 1"
        return ""

    def make_feed(self) -> Tensors:
        """Make arrays to run the model on: the first sample, repeated or cut to fit, or zeros if there are no data."""
        if self.sample:
            return {name: np.resize(self.sample[name], shape) for name, shape in self.shapes.items()}
        return {port.name: _make_zeros(self.shapes[port.name], port.dtype) for port in self.model.signature.inputs}

    @cached_property
    def decoder(self) -> DecoderLayout | None:
        """The model's layout if it is a decoder whose cache neither `input_shapes` nor the data take care of."""
        layout = find_cached_decoder(self.model)
        if layout is None or len(self.known_shapes) == len(self.model.signature.inputs):
            return None
        if self.sample is not None and not isinstance(self.sample, SuppliedFeed):
            return None
        return layout

    @property
    def token_rows(self) -> int:
        """The number of sequences that a decoder reads at once."""
        return self.known_shapes.get(TOKENS, (1,))[0]

    def count_tokens(self) -> int | None:
        """Return the length of a decoder's `input_ids`, or None if neither `input_shapes` nor the data give one."""
        if TOKENS in self.known_shapes:
            return self.known_shapes[TOKENS][-1]
        if self.sample is not None:
            return int(self.sample[TOKENS].shape[-1])
        return None

    def make_token_inputs(self, layout: DecoderLayout, length: int) -> Tensors:
        """Make the inputs that a decoder requires for so many tokens: the first sample's, or zeros with no data."""
        token_inputs = {}
        for port in layout.required_inputs:
            shape = self._choose_token_input_shape(port, length)
            if self.sample is None:
                token_inputs[port.name] = _make_zeros(shape, port.dtype)
            else:
                token_inputs[port.name] = np.resize(self.sample[port.name], shape)
        return token_inputs

    def with_feed(self, model: ModelFile, feed: Tensors) -> "MeasurementInputs":
        """Return the inputs with which a model, which may be a copy of this one, is measured on exactly this feed."""
        shapes = {name: array.shape for name, array in feed.items()}
        return replace(self, model=model, input_shapes=shapes, read_first_sample=lambda: feed)

    def _choose_token_input_shape(self, port: Port, length: int) -> tuple[int, ...]:
        if port.name in (TOKENS, "token_type_ids"):
            return (self.token_rows, length)
        if port.name in self.known_shapes:
            return self.known_shapes[port.name]
        if self.sample is None:
            raise self._make_free_dimensions_error([port])
        shape = self.sample[port.name].shape
        if shape == self.sample[TOKENS].shape:
            return (self.token_rows, length)
        return shape

    def _require_valid_input_shapes(self) -> None:
        """Refuse a shape of the user's that names no input, or that its input cannot take."""
        ports = {port.name: port for port in self.model.signature.inputs}
        for name, shape in self.input_shapes.items():
            if name not in ports:
                raise HarnessError(
                    f"input_shapes names {name!r}, but no input of the model has that name.", did_you_mean(name, ports)
                )
            if not ports[name].admits(shape):
                declared_shape = format_shape(ports[name].shape or ())
                raise HarnessError(
                    f"input_shapes gives the input {name!r} the shape {format_shape(shape)}, "
                    f"but it takes {declared_shape}.",
                    "Correct `input_shapes`.",
                )

    def _make_free_dimensions_error(self, free_ports: list[Port]) -> FreeDimensionsError:
        first = free_ports[0]
        declared_shape = "any shape" if first.shape is None else format_shape(first.shape)
        return FreeDimensionsError(
            f"The input {first.name!r} of {display_path(self.model.path)} has free dimensions: "
            f"it takes {declared_shape}.",
            self.format_remedy(free_ports),
        )


def _has_free_batch(port: Port) -> bool:
    if not port.shape:
        return False
    return port.shape[0] is None


def _make_zeros(shape: tuple[int, ...], dtype: str) -> NDArray[Any]:
    """Make an array of zeros, or of empty strings for an input that is text."""
    if dtype == "string":
        return np.full(shape, "", object)
    return np.zeros(shape, load_numpy_type(dtype))
