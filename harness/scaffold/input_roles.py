"""The guess at which input of a model takes the data, where it has others that only go with that one.

Those *side inputs* are a recurrent state, the size of the image, the rate of the sound and the like. Nobody stores them
with their images or sounds. They are told by their names, or by being one number beside an image. A model with any
other input has no such roles.
"""

from collections.abc import Container
from enum import Enum
from typing import NamedTuple

from harness.core.tensors import Port, takes_floats
from harness.data.synthetic.plan import LENGTH_WORDS, split_words
from harness.models.file import ModelFile
from harness.models.states import find_next_states

_IMAGE_RANK = 4
_SOUND_RANK = 2
_STATE_WORDS = {"state", "cache", "h", "c", "hx", "cx"}
_FACTOR_WORDS = {"scale", "ratio", "speed", "temperature"}
_SIZE_WORDS = {"size", "sizes", "shape"}
_RATE_WORDS = {"sr", "rate"}


class Role(Enum):
    """What a side input is. Each value says what it is given, for a note."""

    STATE = "zeros, as at the start of a stream"
    FACTOR = "1"
    MASK = "ones"
    LENGTH = "the sample's length"
    IMAGE_SIZE = "the height and the width of the model's input"
    RATE = "the sound's rate"
    SETTING = "the user's value"  # This is any other single number beside an image, such as the strength of its noise.


class SideInput(NamedTuple):
    """An input that goes with the main one."""

    port: Port
    role: Role


class InputRoles(NamedTuple):
    """The input that takes the data, and all the others."""

    main: Port
    sides: list[SideInput]

    @property
    def has_state(self) -> bool:
        """Whether the model reads a stream piece by piece."""
        return any(side.role is Role.STATE for side in self.sides)


def find_input_roles(model: ModelFile) -> InputRoles | None:
    """Return the roles of a model's inputs, or None unless one takes the data and the rest go with it."""
    ports = model.signature.inputs
    if len(ports) == 1:
        return InputRoles(ports[0], sides=[])
    state_names = find_next_states(model)
    candidates = []
    for main in filter(_takes_amounts, ports):
        roles = {port: _find_role(port, main, state_names) for port in ports if port is not main}
        sides = [SideInput(port, role) for port, role in roles.items() if role is not None]
        if len(sides) == len(roles) and main.name not in state_names:
            candidates.append(InputRoles(main, sides))
    return candidates[0] if len(candidates) == 1 else None


def find_main_input(model: ModelFile) -> Port | None:
    """Return the only input of a model, or the one with which all the others go."""
    roles = find_input_roles(model)
    return None if roles is None else roles.main


def find_length_axis(port: Port) -> int | None:
    """Return the one free axis of an input other than its batch, counted from the end, if it has just one."""
    shape = port.shape or ()
    free_axes = [axis - len(shape) for axis in range(1, len(shape)) if shape[axis] is None]
    return free_axes[0] if len(free_axes) == 1 else None


def _find_role(port: Port, main: Port, state_names: Container[str]) -> Role | None:
    """Return what an input is beside this main one, or None if its name and its shape do not tell."""
    if port.shape is None:
        return None
    words = split_words(port.name)
    rank = len(port.shape)
    main_rank = len(main.shape or ())
    if takes_floats(port) and (port.name in state_names or words & _STATE_WORDS):
        return Role.STATE
    if takes_floats(port) and words & _FACTOR_WORDS and rank <= 2:
        return Role.FACTOR
    if words & _RATE_WORDS and rank <= 1:
        return Role.RATE
    if words & LENGTH_WORDS and rank <= 1 and find_length_axis(main) is not None:
        return Role.LENGTH
    if words & _SIZE_WORDS and main_rank == _IMAGE_RANK and port.shape[-1:] == (2,):
        return Role.IMAGE_SIZE
    # Any other mask may be one that says where to paint.
    is_pixel_mask = port.name == "pixel_mask" and (main_rank, rank) == (_IMAGE_RANK, _IMAGE_RANK - 1)
    is_sound_mask = port.name == "attention_mask" and main_rank == rank == _SOUND_RANK
    if is_pixel_mask or is_sound_mask:
        return Role.MASK
    is_setting = main_rank == _IMAGE_RANK and is_one_number(port) and not is_one_number(main)
    return Role.SETTING if is_setting else None


def is_one_number(port: Port) -> bool:
    """Return whether an input takes one value for each sample, or one for all."""
    return port.shape is not None and port.shape[:1] in ((), (1,), (None,)) and set(port.shape[1:]) <= {1}


def _takes_amounts(port: Port) -> bool:
    return (takes_floats(port) or port.dtype == "u8") and len(port.shape or ()) > 1
