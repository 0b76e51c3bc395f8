"""The state of a recurrent model that takes it as an input, and gives its next value as an output."""

from harness.core.tensors import takes_floats
from harness.models.file import ModelFile

# Exporters name the next value of the input `h` as one of these, in any letter case.
_NEXT_STATE_NAMES = ("{}n", "{}_n", "{}o", "{}_out", "{}_new", "{}_next", "out_{}", "new_{}", "next_{}")
_FIRST_STATE_SUFFIXES = ("_in", "_0", "0")


def find_next_states(model: ModelFile) -> dict[str, str]:
    """Map each input of floats whose next value is an output to that output, to go by their names."""
    outputs_by_lower_name = {name.lower(): name for name in model.signature.outputs}
    next_states = {}
    for port in filter(takes_floats, model.signature.inputs):
        for name in _name_next_states(port.name.lower()):
            if name in outputs_by_lower_name:
                next_states[port.name] = outputs_by_lower_name[name]
    return next_states


def _name_next_states(name: str) -> list[str]:
    stem = name
    for suffix in _FIRST_STATE_SUFFIXES:
        stem = stem.removesuffix(suffix)
    names = [pattern.format(stem) for pattern in _NEXT_STATE_NAMES]
    if name.endswith("i"):
        names.append(f"{name[:-1]}o")
    if name.startswith("in_"):
        names.append(f"out_{name.removeprefix('in_')}")
    return names
