"""The warnings of `harness init` for a recipe that measures well, but may still be ruined where it is used."""

from collections.abc import Iterator

from harness.core.tensors import Port, is_integer
from harness.models.file import ModelFile
from harness.recipes import Static
from harness.scaffold.output_guessing import read_outputs
from harness.scaffold.source import NoteKind, SuiteSource

# Exporters name the next value of the input `h` as one of these, in any letter case.
_NEXT_STATE_NAMES = ("{}n", "{}_n", "{}_out", "{}_new", "{}_next", "out_{}", "new_{}", "next_{}")
_FIRST_STATE_SUFFIXES = ("_in", "_0", "0")


def warn_of_unproven_calibration(suite_source: SuiteSource) -> None:
    """Warn if the suite's recipe is calibrated on inputs that may be unlike those of an application."""
    if not suite_source.recipe_choices:
        return
    name = suite_source.recipe_choices[0].name
    if suite_source.has_guessed_scaling and "accuracy" not in suite_source.checks:
        suite_source.add_note(
            NoteKind.WARNING,
            f"The {name} recipe is calibrated with the guessed scaling. If the model takes another, such as pixels "
            "from 0 to 255, the recipe is ruined however well it measures here. Set `scale`, `mean` and `std` in the "
            "suite before you refresh.",
        )
    state = next(_iter_state_inputs(suite_source.model), None)
    if state is not None and isinstance(suite_source.execute().recipes[name], Static):
        suite_source.add_note(
            NoteKind.WARNING,
            f"The model gives the next value of its input {state!r}, and the {name} recipe is calibrated only on those "
            "in your data. Unless these come from all steps of real runs, the recipe may be ruined after the first "
            "step, however well it measures here. recipes.Dynamic() needs no calibration.",
        )


def _iter_state_inputs(model: ModelFile) -> Iterator[str]:
    """Yield the name of each float input whose next value is one of the model's outputs, to go by their names."""
    output_names = {port.name.lower() for port in read_outputs(model)}
    for port in model.signature.inputs:
        if not is_integer(port.dtype) and port.dtype != "bool" and not output_names.isdisjoint(_name_next_states(port)):
            yield port.name


def _name_next_states(port: Port) -> list[str]:
    stem = port.name.lower()
    for suffix in _FIRST_STATE_SUFFIXES:
        stem = stem.removesuffix(suffix)
    return [pattern.format(stem) for pattern in _NEXT_STATE_NAMES]
