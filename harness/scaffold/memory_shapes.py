"""The shapes that a first suite gives its memory check, where the check cannot find them itself."""

from dataclasses import replace

from harness.core.tensors import Port
from harness.engine.runner import ModelRunner
from harness.scaffold.measured_suite import declare_small_suite, make_original_subject
from harness.scaffold.source import Note, NoteKind, SuiteSource, format_literal

_PLAIN_CHECK = "checks.Memory()"
# With no data at all, memory is measured with this size for each free dimension other than the batch.
_FREE_DIMENSION_SIZE = 128
_GUESS = Note(
    NoteKind.GUESS,
    f"It measures memory with {_FREE_DIMENSION_SIZE} for each free dimension. Put in the sizes you serve.",
)


def make_up_memory_shapes(suite_source: SuiteSource) -> None:
    """Give the memory check of a suite that has no data a size for each free dimension."""
    input_shapes = {}
    for port in suite_source.model.signature.inputs:
        if port.shape and None in port.shape[1:]:
            batch_size, *other_sizes = port.shape
            input_shapes[port.name] = (batch_size or 1, *(size or _FREE_DIMENSION_SIZE for size in other_sizes))
    if input_shapes and suite_source.checks["memory"] == _PLAIN_CHECK:
        suite_source.checks["memory"] = f"checks.Memory(input_shapes={format_literal(input_shapes)})"
        suite_source.notes.append(_GUESS)


def drop_note_on_memory_shapes(suite_source: SuiteSource) -> None:
    """Take back the guess at the memory check's shapes, if that check has been left out."""
    if "memory" not in suite_source.checks and _GUESS in suite_source.notes:
        suite_source.notes.remove(_GUESS)


def take_memory_shapes_from_sample(suite_source: SuiteSource, runner: ModelRunner) -> bool:
    """Give the memory check the whole shapes of the first sample, and return whether those are new to it.

    Without them, the check sets each free first axis to 1. That is wrong where the axis counts frames, or the nodes
    of a graph.
    """
    if suite_source.checks.get("memory") != _PLAIN_CHECK or not suite_source.dataset or suite_source.export_folder:
        return False
    suite = replace(declare_small_suite(suite_source, 1), batch_size=1)
    feed = next(make_original_subject(suite, runner).inputs())
    input_shapes = {name: array.shape for name, array in feed.items()}
    if any(0 in shape for shape in input_shapes.values()):
        return False  # An empty sample takes no memory, however much the model grows.
    free_names = [port.name for port in suite_source.model.signature.inputs if _has_free_first_axis(port)]
    if all(input_shapes.get(name, ())[:1] in ((), (1,)) for name in free_names):
        return False
    suite_source.checks["memory"] = f"checks.Memory(input_shapes={format_literal(input_shapes)})"
    return True


def drop_memory_shapes(suite_source: SuiteSource) -> None:
    """Let the memory check find its shapes itself again."""
    suite_source.checks["memory"] = _PLAIN_CHECK


def _has_free_first_axis(port: Port) -> bool:
    return port.shape is None or port.shape[:1] == (None,)
