"""The recognition of weights that were rounded to 8 or 16 bits, and then stored as float32 again.

Some loaders and converters do that. The noise of such a model is that of rounding, and no fault of its conversion.
"""

from collections.abc import Iterable
from contextlib import suppress

import numpy as np

from harness.core.errors import HarnessError
from harness.data.sample import Array
from harness.models.codes import UndecodableError, UnknownOperatorError, make_whole_tile
from harness.models.file import ModelFile
from harness.weights.layers import find_layers

_INSPECTED_LAYERS = 8
_MIN_ELEMENTS = 256
_MAX_ELEMENTS = 1 << 22
_INSPECTED_CHANNELS = 4
# Fewer different values are no sign of rounding. They are what is left of a weight that a fault has wiped out.
_MIN_LEVELS = 8
_MAX_STEPS = 255
# This is a share of one step.
_MAX_GRID_ERROR = 0.02
_BFLOAT16_DROPPED_BITS = 0xFFFF


def has_rounded_floats(files: Iterable[ModelFile]) -> bool:
    """Return whether most of a model's largest float32 weights have values that fit in 16 bits or fewer."""
    layers = [layer for file in files for layer in find_layers(file.reader.read_graph(file.path))]
    sizes = {layer.name: layer.source.type.numel for layer in layers if layer.source is not None}
    layers = [layer for layer in layers if _MIN_ELEMENTS <= sizes.get(layer.name, 0) <= _MAX_ELEMENTS]
    layers.sort(key=lambda layer: -sizes[layer.name])
    findings = []
    for layer in layers[:_INSPECTED_LAYERS]:
        with suppress(UndecodableError, UnknownOperatorError, HarnessError):
            codes = layer.read_weight().codes
            if codes.dtype == "f32":
                findings.append(_is_rounded(codes.read_values(make_whole_tile(codes.shape))))
    return 2 * sum(findings) > len(findings)


def _is_rounded(weight: Array) -> bool:
    """Return whether a weight's values are those of a 16-bit float, or of integers with a scale for each channel."""
    weight = np.ascontiguousarray(weight, np.float32)
    if len(np.unique(weight.ravel()[:_MIN_ELEMENTS])) < _MIN_LEVELS:
        return False
    with np.errstate(over="ignore"):
        is_float16 = np.array_equal(weight.astype(np.float16), weight)
    is_bfloat16 = not np.any(weight.view(np.uint32) & _BFLOAT16_DROPPED_BITS)
    if is_float16 or is_bfloat16:
        return True
    for axis in (0, -1):
        channels = np.moveaxis(weight, axis, 0)[:_INSPECTED_CHANNELS]
        if any(map(_lies_on_grid, channels)):
            return True
    return False


def _lies_on_grid(channel: Array) -> bool:
    """Return whether some values are all whole steps apart, with no more steps than 8 bits have."""
    levels = np.unique(channel).astype(np.float64)
    if len(levels) < _MIN_LEVELS:
        return False
    steps = np.diff(levels) / np.diff(levels).min()
    return bool(steps.sum() < _MAX_STEPS + 1 and np.abs(steps - steps.round()).max() <= _MAX_GRID_ERROR)
