"""The choice of the shape, the range and the kind of values for each input of a model.

It goes by an input's type, its rank and its name, and by the first layers that read it. Stored baselines depend on
these choices, so the plan for a model that has one must not change.
"""

import re
from collections.abc import Mapping, Sequence
from enum import Enum, auto
from typing import NamedTuple

from harness.core.errors import HarnessError
from harness.core.tensors import NUMPY_NAMES, Port, takes_floats
from harness.core.text import did_you_mean, display_path, format_shape
from harness.models.file import ModelFile
from harness.models.input_uses import InputUses

Shape = tuple[int, ...]
Range = tuple[float, float]

_TOKEN_COUNT = 32
_IMAGE_SIDE = 224
_VOLUME_SIDE = 32
_SOUND_LENGTH = 16_000
_SEQUENCE_LENGTH = 128
_COLOUR_CHANNELS = 3
_CHANNEL_COUNTS = (1, 2, 3, 4)
_IMAGE_RANK = 4
_SAMPLE_RATE = 16_000
# A fixed axis of floats is taken for a sound from this length on.
MIN_SOUND_LENGTH = 4000
LENGTH_WORDS = frozenset({"len", "lens", "length", "lengths"})

# The inputs of a language model that the harness supplies itself, from its tokens.
_CACHE_INPUT = re.compile("past|use_cache_branch$|beam_idx$")
_WORD = re.compile("[A-Z]?[a-z]+|[A-Z]+")


class ValueKind(Enum):
    """How the values of an input are spread over their range."""

    UNIFORM = auto()
    INDICES = auto()  # They are whole numbers, although the input takes floats.
    BELL = auto()
    IMAGE = auto()
    SOUND = auto()
    POSITIONS = auto()  # They count up along the last axis.
    TEXT = auto()


class InputPlan(NamedTuple):
    """How to make up one input.

    `shape` has the batch axis, and both ends belong to `value_range`. Each row of tokens ends with any `last_token`.
    """

    port: Port
    shape: Shape
    kind: ValueKind
    value_range: Range
    last_token: int | None = None


def plan_inputs(model: ModelFile, shapes: Mapping[str, Shape], ranges: Mapping[str, Range]) -> list[InputPlan]:
    """Return a plan for each input that data must give, with the user's shapes and ranges in place of the defaults."""
    all_ports = model.signature.inputs
    positions = _list_fed_positions(model)
    ports = [all_ports[position] for position in positions]
    _require_usable(model, ports, shapes, ranges)
    uses = InputUses(model.reader.read_graph(model.path))

    chosen_shapes: dict[str, Shape] = {}
    for position, port in zip(positions, ports, strict=True):
        if port.name in shapes:
            chosen_shapes[port.name] = shapes[port.name]
        else:
            chosen_shapes[port.name] = _choose_shape(port, ports, shapes, uses, position)

    plans = []
    for position, port in zip(positions, ports, strict=True):
        shape = chosen_shapes[port.name]
        table_rows = uses.count_table_rows(position)
        kind, value_range = _choose_values(port, shape, chosen_shapes, table_rows)
        last_token = uses.find_sought_token(position) if table_rows and shape else None
        if port.name in ranges:
            value_range = ranges[port.name]
            if kind is ValueKind.POSITIONS:
                kind = ValueKind.UNIFORM
        plans.append(InputPlan(port, shape, kind, value_range, last_token))
    return plans


def has_channels_last(shape: Sequence[int | None]) -> bool:
    """Return whether a batch of images has its channels on the last axis."""
    return shape[-1] in _CHANNEL_COUNTS and shape[1] not in _CHANNEL_COUNTS


def _list_fed_positions(model: ModelFile) -> list[int]:
    names = [port.name for port in model.signature.inputs]
    has_cache = "input_ids" in names and (model.signature.state or any(name.startswith("past") for name in names))
    return [position for position, name in enumerate(names) if not (has_cache and _CACHE_INPUT.match(name))]


def _require_usable(
    model: ModelFile, ports: Sequence[Port], shapes: Mapping[str, Shape], ranges: Mapping[str, Range]
) -> None:
    """Refuse options that fit no input, and inputs that cannot be made up."""
    title = display_path(model.path)
    ports_by_name = {port.name: port for port in ports}
    if not ports:
        raise HarnessError(f"The model {title} takes no input to make up.", "Gate it with no data.")
    for name in (*shapes, *ranges):
        if name not in ports_by_name:
            raise HarnessError(f"The model {title} has no input {name!r}.", did_you_mean(name, ports_by_name))
    for port in ports:
        if port.dtype not in NUMPY_NAMES:
            raise HarnessError(f"The input {port.name!r} of {title} is not a plain tensor.", "Give real data.")
        if port.name in shapes and not port.admits(shapes[port.name]):
            raise HarnessError(
                f"The input {port.name!r} of {title} takes {format_shape(port.shape or ())}, "
                f"and `shapes` gives it {format_shape(shapes[port.name])}.",
                "Give its whole shape, with the batch axis.",
            )
        if port.shape is None and port.name not in shapes:
            raise HarnessError(
                f"The model {title} does not say how many axes its input {port.name!r} has.",
                f"Give data.Synthetic its shape, as in shapes={{{port.name!r}: (1, 3, 224, 224)}}.",
            )


def _choose_shape(
    port: Port, ports: Sequence[Port], given_shapes: Mapping[str, Shape], uses: InputUses, position: int
) -> Shape:
    """Fill in the free dimensions of an input."""
    assert port.shape is not None
    sizes = list(port.shape)
    if None not in sizes:
        return tuple(size or 0 for size in sizes)
    # The state of a recurrent layer has its batch on a later axis than the model's other inputs.
    has_late_batch = (sizes[0] or 1) > 1 and any(other.shape and other.shape[0] is None for other in ports)
    if sizes[0] is None or has_late_batch:
        sizes[sizes.index(None)] = 1
    # A mask takes the sizes that the user gave to its tokens.
    for other in ports:
        if other.name in given_shapes and other.shape == port.shape:
            return given_shapes[other.name]

    rank = len(sizes)
    holds_amounts = takes_floats(port) or port.dtype == "u8"
    if takes_floats(port) and uses.count_table_rows(position) is not None:
        free_size = _TOKEN_COUNT  # Keras exports tokens as floats.
    elif rank >= _IMAGE_RANK and holds_amounts:
        if not has_channels_last(sizes):
            sizes[1] = sizes[1] or uses.count_channels(position) or _COLOUR_CHANNELS
        free_size = _IMAGE_SIDE if rank == _IMAGE_RANK else _VOLUME_SIDE
    elif "pixel" in split_words(port.name):
        free_size = _IMAGE_SIDE
    elif takes_floats(port) and not is_mask(port) and rank > 1:
        sizes[-1] = sizes[-1] or uses.count_features(position)
        if rank > 2:
            sizes[1] = sizes[1] or uses.count_channels(position)
        free_size = _SOUND_LENGTH if _is_one_row(sizes) else _SEQUENCE_LENGTH
    elif is_mask(port) and any(_is_sound(other) for other in ports):
        free_size = _SOUND_LENGTH
    elif is_mask(port) and any(_is_sequence(other) for other in ports):
        free_size = _SEQUENCE_LENGTH
    else:
        free_size = _TOKEN_COUNT
    return tuple(size or free_size for size in sizes)


def _choose_values(
    port: Port, shape: Shape, shapes: Mapping[str, Shape], table_rows: int | None
) -> tuple[ValueKind, Range]:
    words = split_words(port.name)
    if port.dtype == "string":
        return ValueKind.TEXT, (0, 1)
    if is_mask(port):
        return ValueKind.UNIFORM, (1, 1)
    is_image = len(shape) >= _IMAGE_RANK
    if takes_floats(port):
        if table_rows is not None:
            return ValueKind.INDICES, (0, table_rows - 1)
        if is_image:
            return ValueKind.IMAGE, (0, 1)
        if len(shape) <= 1 and not words.isdisjoint({"scale", "scales", "speed", "temperature"}):
            return ValueKind.UNIFORM, (1, 1)
        if len(shape) > 1 and shape[-1] >= MIN_SOUND_LENGTH:
            return ValueKind.SOUND, (-1, 1)
        return ValueKind.BELL, (-2, 2)
    if is_image and port.dtype == "u8":
        return ValueKind.IMAGE, (0, 255)
    return _choose_whole_numbers(words, shape, shapes, table_rows)


def _choose_whole_numbers(
    words: set[str], shape: Shape, shapes: Mapping[str, Shape], table_rows: int | None
) -> tuple[ValueKind, Range]:
    """Choose the values of an input of integers or booleans, whose name has these words."""
    main_shape = max(shapes.values(), key=len)
    if shape and not words.isdisjoint({"position", "positions"}):
        return ValueKind.POSITIONS, (0, shape[-1] - 1)
    if not words.isdisjoint({"type", "segment"}):
        return ValueKind.UNIFORM, (0, 0)
    if table_rows is not None:
        return ValueKind.UNIFORM, (0, table_rows - 1)
    if not words.isdisjoint({"sr", "rate"}):
        return ValueKind.UNIFORM, (_SAMPLE_RATE, _SAMPLE_RATE)
    if len(main_shape) > 1 and not words.isdisjoint(LENGTH_WORDS):
        return ValueKind.UNIFORM, (main_shape[1], main_shape[1])
    if len(main_shape) == _IMAGE_RANK and not words.isdisjoint({"size", "sizes", "shape"}):
        return ValueKind.UNIFORM, (main_shape[2], main_shape[2])
    if "bytes" in words:
        return ValueKind.UNIFORM, (0, 255)
    return ValueKind.UNIFORM, (0, 1)


def split_words(name: str) -> set[str]:
    """Return the words in the name of an input, in lower case."""
    return {word.lower() for word in _WORD.findall(name)}


def is_mask(port: Port) -> bool:
    """Return whether an input is a mask, to go by its name."""
    return "mask" in split_words(port.name)


def _is_one_row(sizes: Sequence[int | None]) -> bool:
    return all(size == 1 for size in sizes[:-1])


def _is_sound(port: Port) -> bool:
    return takes_floats(port) and not is_mask(port) and port.shape is not None and port.shape[1:] == (None,)


def _is_sequence(port: Port) -> bool:
    """Return whether an input is a vector of floats for each of any number of steps."""
    shape = port.shape or ()
    return takes_floats(port) and not is_mask(port) and len(shape) == _IMAGE_RANK - 1 and None in shape[1:]
