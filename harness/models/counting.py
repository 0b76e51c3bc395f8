"""Exact counts over the tiles of a weight, at close to the speed of memory."""

import math
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from PIL import Image

from harness.core.tensors import BITS, NUMPY_NAMES, is_integer
from harness.models.codes import Array, Codes, Stored, Tile, shape_of, tiles
from harness.models.weight import Spread, Weight

# The bytes of one job. Each call of Pillow costs as much as counting some 100 KB.
_TILE_BYTES = 1 << 21
# The bytes of one step of work that NumPy does in several passes, which should find them in the cache.
_STEP_BYTES = 1 << 18
# Up to this many bytes, a group's zero point is spread by a look-up. NumPy broadcasts short rows slowly.
_SHORT_GROUP = 512


@dataclass(frozen=True)
class Count:
    """`histogram` is by bit pattern. A type too wide for one has `energy`, `nan` and `infinite` in its place."""

    histogram: Array | None = None
    zeros: int = 0
    energy: float = 0.0
    nan: int = 0
    infinite: int = 0

    def __add__(self, other: "Count") -> "Count":
        both = self.histogram is not None and other.histogram is not None
        return Count(
            np.add(self.histogram, other.histogram) if both else other.histogram,  # type: ignore[arg-type]
            self.zeros + other.zeros,
            self.energy + other.energy,
            self.nan + other.nan,
            self.infinite + other.infinite,
        )


class Counter:
    """Counts one weight. Its tiles may be counted in any order, and on any thread."""

    def __init__(self, weight: Weight) -> None:
        weight = _settled(weight)
        self._codes, self._zero_point = weight.codes, weight.zero_point
        self._bits = BITS[self._codes.dtype]
        # Where one zero point serves the whole tensor, the histogram has the zeros too.
        self._zero_patterns: Array | None = None
        if self._zero_point is not None and self._zero_point.values.size == 1 and self._codes.table is not None:
            values = self._codes.table if weight.codebook is None else codebook_values(weight)
            self._zero_patterns = values == self._zero_point.values.item()

    def tiles(self) -> list[Tile]:
        # Wider types become 64-bit as they are counted, and computed ones are floats first.
        fast = self._bits <= 8 and isinstance(self._codes, Stored)
        return list(tiles(self._codes.shape, _TILE_BYTES * 8 // max(self._bits, 4) if fast else _STEP_BYTES))

    def count(self, tile: Tile) -> Count:
        if self._codes.table is None:
            values = self._codes.values(tile)
            return replace(_moments(values), zeros=int(np.count_nonzero(self._are_zero(values, tile))))
        packed = self._codes.packed(tile)
        if packed is None:
            histogram = _histogram(self._codes.patterns(tile), len(self._codes.table))
        else:
            histogram = _byte_histogram(packed) @ _patterns_in_bytes(self._bits)
        if self._zero_patterns is not None:
            return Count(histogram, int(histogram[self._zero_patterns].sum()))
        zeros = None if packed is None else self._packed_zeros(packed, tile)
        return Count(histogram, int(np.count_nonzero(self.zero_mask(tile))) if zeros is None else zeros)

    def zero_mask(self, tile: Tile) -> Array:
        if self._zero_patterns is None:
            return self._are_zero(self._codes.values(tile), tile)
        patterns = self._codes.patterns(tile)
        mask = np.zeros(patterns.shape, bool)
        for pattern in np.flatnonzero(self._zero_patterns).tolist():
            mask |= patterns == pattern
        return mask

    def _are_zero(self, values: Array, tile: Tile) -> Array:
        assert self._zero_point is not None
        return np.asarray(values == self._zero_point.at(tile))

    def _packed_zeros(self, packed: Array, tile: Tile) -> int | None:
        """Without unpacking, where each zero point serves a run of whole bytes: XOR turns the zeros into 0."""
        assert self._zero_point is not None
        points, shape = self._zero_point.at(tile), shape_of(tile)
        varying = max((axis + 1 for axis, size in enumerate(points.shape) if size > 1), default=0)
        run_bits = math.prod(shape[varying:]) * self._bits
        if run_bits % 8 or points.dtype.kind not in "iu" or not is_integer(self._codes.dtype):
            return None
        mask = (1 << self._bits) - 1
        points = np.broadcast_to(points, shape[:varying] + (1,) * (len(shape) - varying)).reshape(-1)
        filled = (points.astype(np.uint8) & np.uint8(mask)) * np.uint8(255 // mask)
        runs = packed.reshape(len(filled), -1)
        step, others = max(_STEP_BYTES // runs.shape[1], 1), 0
        for start in range(0, len(runs), step):
            part, fills = runs[start : start + step], filled[start : start + step]
            if runs.shape[1] <= _SHORT_GROUP:
                difference = _filled_rows(runs.shape[1]).take(fills, 0)
                difference ^= part
            else:
                difference = part ^ fills[:, None]
            for bit in range(0, 8, self._bits):
                others += int(np.count_nonzero(difference & np.uint8(mask << bit)))
        return math.prod(shape) - others


def codebook_values(weight: Weight) -> Array:
    """For each bit pattern of the codes. One that points past the codebook has no value."""
    assert weight.codebook is not None
    assert weight.codes.table is not None
    entries = np.append(weight.codebook.astype(np.float64), np.nan)
    return entries[np.where(np.abs(weight.codes.table) < len(weight.codebook), weight.codes.table, -1)]


def count_whole(codes: Codes) -> Count:
    counter = Counter(Weight(codes, Spread.broadcast(np.array(0), codes.shape)))
    return sum(map(counter.count, counter.tiles()), Count())


def _settled(weight: Weight) -> Weight:
    """With a zero point that is explicit, no larger than it has to be, and of the codes' own type if it fits."""
    dtype, shape = weight.codes.dtype, weight.codes.shape
    if weight.zero_point is None:
        # An unsigned tensor with no dequantization to read is taken to be centred on its middle code.
        centred = dtype[0] == "u" and not weight.scales and weight.codebook is None
        return replace(weight, zero_point=Spread.broadcast(np.array(1 << BITS[dtype] - 1 if centred else 0), shape))
    points = weight.zero_point.values
    points = points if points.dtype.isbuiltin == 1 else points.astype(np.float32)
    low, high = points.min(), points.max()
    if low == high:
        return replace(weight, zero_point=Spread.broadcast(np.array(low), shape))
    table = weight.codes.table
    if is_integer(dtype) and table is not None and table.min() <= low and high <= table.max():
        narrow = points.astype(NUMPY_NAMES[f"{dtype[0]}{max(BITS[dtype], 8)}"], copy=False)
        points = narrow if narrow is points or np.array_equal(narrow, points) else points.astype(np.float32)
    else:
        points = points.astype(np.float64)
    return replace(weight, zero_point=replace(weight.zero_point, values=points)).in_whole_blocks()


def _histogram(patterns: Array, length: int) -> Array:
    flat = np.ascontiguousarray(patterns).reshape(-1)
    return _byte_histogram(flat)[:length] if flat.itemsize == 1 else np.bincount(flat, minlength=length)


def _byte_histogram(data: Array) -> Array:
    """Pillow counts the four bands of an RGBA image apart and without the GIL, at twice the speed of bincount."""
    pixels = len(data) // 4 if len(data) > 1 << 13 else 0
    counts = np.bincount(data[4 * pixels :], minlength=256)
    if pixels:
        image = Image.frombuffer("RGBA", (pixels, 1), data, "raw", "RGBA", 0, 1)
        counts += np.fromiter(image.histogram(), np.int64, 1024).reshape(4, 256).sum(0)
    return counts


@cache
def _patterns_in_bytes(bits: int) -> Array:
    """How often each byte holds each pattern."""
    held = (np.arange(256)[:, None] >> np.arange(0, 8, bits)) & ((1 << bits) - 1)
    return np.asarray((held[:, :, None] == np.arange(1 << bits)).sum(1))


@cache
def _filled_rows(length: int) -> Array:
    return np.arange(256, dtype=np.uint8).repeat(length).reshape(256, length)


def _moments(values: Array) -> Count:
    with np.errstate(all="ignore"):
        squares = np.square(values, dtype=np.float64)
        if math.isfinite(energy := float(squares.sum())):
            return Count(energy=energy)
        nan, infinite = np.isnan(values), np.isinf(values)
        return Count(energy=float(squares[~(nan | infinite)].sum()), nan=int(nan.sum()), infinite=int(infinite.sum()))
