"""The peak memory of two models' activations, which is measured at the sizes of their first sample."""

from collections.abc import Iterable

from harness.analysis.compare.findings import BytesChange
from harness.analysis.compare.model_pair import FIRST, SECOND, ModelPair
from harness.checks import Memory
from harness.core.observation import Observation
from harness.models.file import ModelFile

_PEAK = "peak_activation_bytes"


def measure_peaks(models: ModelPair, is_one_call: bool) -> tuple[BytesChange, str | None]:
    """Return the peaks of both models, and the sizes that they are for if the first model leaves those free.

    `is_one_call` says that each model takes a sample in one call, and has run on those.
    """
    first = _measure_memory(models, FIRST, is_one_call)
    second = _measure_memory(models, SECOND, is_one_call)
    peaks = BytesChange(_find_peak(first), _find_peak(second))
    if not _has_free_sizes(models.list_files(FIRST)):
        return peaks, None
    return peaks, first.conditions.get(_PEAK)


def _measure_memory(models: ModelPair, which: str, is_one_call: bool) -> Observation:
    input_shapes = _choose_input_shapes(models, which) if is_one_call else {}
    return models.observe(which, Memory(input_shapes=input_shapes))


def _choose_input_shapes(models: ModelPair, which: str) -> dict[str, tuple[int, ...]]:
    """Return the shapes of a model's first batch, or those of the other model's if that needs a larger one."""
    own_feed = next(models.make_subject(which).inputs())
    other_feed = next(models.make_subject(SECOND if which == FIRST else FIRST).inputs())
    ports = {port.name: port for port in models.get_file(which).signature.inputs}
    shapes = {}
    for name, own in own_feed.items():
        other = other_feed.get(name, own)
        takes_other = other.size > own.size and ports[name].admits(other.shape)
        shapes[name] = other.shape if takes_other else own.shape
    return shapes


def _find_peak(memory: Observation) -> int:
    """Return the peak memory of a model for one batch. For a pipeline it is that of its hungriest part."""
    return int(max(value for name, value in memory.metrics.items() if _PEAK in name))


def _has_free_sizes(files: Iterable[ModelFile]) -> bool:
    """Return whether an input leaves more than its batch free."""
    ports = [port for file in files for port in file.signature.inputs]
    return any(port.shape is None or None in port.shape[1:] for port in ports)
