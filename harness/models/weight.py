"""A layer's weight, the same for every format, and its statistics."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from harness.core.tensors import BITS, is_integer
from harness.models.graph import Array

# Elements in one step of a pass, so that the wider copies that NumPy makes stay in the processor's cache.
_STEP = 1 << 16


@dataclass(frozen=True)
class Weight:
    """`codes` are the stored values, and `zero_point` broadcasts against them. Floats have no `scales`."""

    dtype: str
    codes: Array
    zero_point: Array | None = None
    scales: Array | None = None


@dataclass(frozen=True)
class Statistics:
    """The shares that need a histogram are None for types of more than 16 bits."""

    sparsity: float
    special_val_ratio: float | None
    top1_val_ratio: float | None
    magnitude: float
    infinite: int


def statistics(weight: Weight) -> Statistics:
    codes = weight.codes
    zero_point = weight.zero_point
    if zero_point is None:
        # An unsigned tensor with no dequantization to read is taken to be centred on its middle code.
        unsigned = is_integer(weight.dtype) and weight.dtype.startswith("u")
        zero_point = np.array(1 << BITS[weight.dtype] - 1 if unsigned else 0)
    special = commonest = None
    if BITS[weight.dtype] <= 16:
        values, counts = _histogram(codes)
        power_of_two = np.abs(np.frexp(values)[0]) == 0.5
        special = float(counts[power_of_two | (values == 0)].sum() / codes.size)
        commonest = float(counts.max() / codes.size)
    magnitude, infinite = _root_mean_square(codes if weight.scales is None else weight.scales)
    return Statistics(np.count_nonzero(codes == zero_point) / codes.size, special, commonest, magnitude, infinite)


def _pieces(array: Array) -> Iterator[Array]:
    flat = array.reshape(-1)
    return (flat[start : start + _STEP] for start in range(0, flat.size, _STEP))


def _histogram(codes: Array) -> tuple[Array, Array]:
    if codes.itemsize > 2:
        return np.unique(codes, return_counts=True)
    raw = np.dtype(f"u{codes.itemsize}")
    counts = np.zeros(256**codes.itemsize, np.int64)
    for piece in _pieces(codes.view(raw)):
        counts += np.bincount(piece, minlength=counts.size)
    used = np.flatnonzero(counts)
    # Two bit patterns can be one value, as 0.0 and -0.0 are.
    values, merged = np.unique(used.astype(raw).view(codes.dtype).astype(np.float64), return_inverse=True)
    return values, np.bincount(merged, counts[used])


def _root_mean_square(array: Array) -> tuple[float, int]:
    """Over the values that are not infinite, and how many are. A mask rightly holds infinities."""
    energy, infinite = 0.0, 0
    for piece in _pieces(array):
        values = piece.astype(np.float64)
        kept = values[~np.isinf(values)]
        energy += float(np.square(kept).sum())
        infinite += values.size - kept.size
    return math.sqrt(energy / max(array.size - infinite, 1)), infinite
