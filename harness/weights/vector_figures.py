"""The figures of a stored vector with a value for each channel, such as a bias or the gain of a normalization."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from harness.core.tensors import WIDE_FLOAT_DTYPES
from harness.models.operands import QUANTIZERS
from harness.weights.constant_resolver import CASTS, LAYOUT_OPS
from harness.weights.layers import Layer


class VectorFigures(NamedTuple):
    """A vector's finite elements in one row, their root mean square, and their mean."""

    values: NDArray[np.float64]
    rms: float
    mean: float


def measure_vector(vector: Layer | None) -> VectorFigures | None:
    """Return the figures of a vector, or None unless there is one and it is stored as plain floats."""
    values = read_plain_floats(vector)
    if values is None:
        return None
    return summarize_values(values)


def read_plain_floats(vector: Layer | None) -> NDArray[np.float64] | None:
    """Return the elements of a vector, or None if there is none or it is quantized.

    The codes of a quantized bias follow from the calibration, and so may move a lot while the model stays as good.
    """
    if vector is None or vector.source is None or vector.source.type.dtype not in WIDE_FLOAT_DTYPES:
        return None
    name = vector.node.inputs[vector.operand.weight]
    ops = {step.node.op for step in vector.resolver.iter_chain(name)}
    if not ops.isdisjoint(QUANTIZERS):
        return None
    # Casts and reshapes change no value, and evaluating them is slow.
    values = vector.source.read() if ops <= CASTS | LAYOUT_OPS else vector.resolver.compute_value(name)
    return values.astype(np.float64)


def summarize_values(values: NDArray[np.float64]) -> VectorFigures | None:
    """Return the figures of a vector's finite elements, or None if it has none."""
    finite_values = values[np.isfinite(values)]
    if not finite_values.size:
        return None
    rms = float(np.sqrt(np.mean(np.square(finite_values))))
    return VectorFigures(finite_values, rms, mean=float(np.mean(finite_values)))
