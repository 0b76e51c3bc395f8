"""Reading the stored elements of a tensor a part at a time, so that no tensor has to be decoded whole.

A weight can take gigabytes, and its elements can be narrower than a byte. A `Codes` object wraps the bytes where they
lie, usually in a memory-mapped file, and decodes only the part that is asked for. These are its terms:

- A *code* is one stored element.
- Its *pattern* is its bits, read as an unsigned integer.
- Its *value* is the number that those bits mean in the tensor's type, before any scale or zero point. For example,
  the pattern 15 has the value 15 in "u4", -1 in "i4" and -6.0 in "f4e2m1".
- A *tile* is a box of elements that are neighbours in memory, so it can be read as one range of bytes.

A type of up to 16 bits has few enough patterns for a table of all their values. So a caller can count patterns, which
needs no decoding, and look up their values afterwards.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harness.core.tensors import BITS, FROM_NUMPY, NUMPY_NAMES, is_integer, load_numpy_type

Array = NDArray[Any]
# A slice for each axis, with its start and its stop given.
Tile = tuple[slice, ...]

_MAX_TABLE_BITS = 16


class UndecodableError(TypeError):
    """The error for an element type that has no decoder. Its one argument is the name of that type."""


class UnknownOperatorError(NotImplementedError):
    """The error for a constant tensor that cannot be computed, since its operator has no reference implementation."""


def split_into_tiles(shape: tuple[int, ...], max_elements: int) -> Iterator[Tile]:
    """Yield tiles of at most `max_elements` elements that cover a tensor, in the order of memory.

    One axis is cut into ranges. A tile has a single index on each axis before that one, and the whole of each axis
    after it, which is what keeps its elements together in memory.
    """
    if math.prod(shape) <= max_elements:
        yield make_whole_tile(shape)
        return
    # Cut the outermost axis of which one index fits in a tile.
    axis = 0
    while math.prod(shape[axis + 1 :]) > max_elements:
        axis += 1
    inner_shape = shape[axis + 1 :]
    step = max_elements // math.prod(inner_shape)
    if step > 8:
        # Eight elements of any width fill whole bytes, so this keeps the tiles of a packed type on byte boundaries.
        step -= step % 8
    inner_slices = make_whole_tile(inner_shape)
    for outer_indices in np.ndindex(shape[:axis]):
        outer_slices = [slice(index, index + 1) for index in outer_indices]
        for start in range(0, shape[axis], step):
            stop = min(start + step, shape[axis])
            yield (*outer_slices, slice(start, stop), *inner_slices)


def make_whole_tile(shape: tuple[int, ...]) -> Tile:
    """Return the tile that covers all of a tensor."""
    return tuple(slice(0, size) for size in shape)


def get_tile_shape(tile: Tile) -> tuple[int, ...]:
    """Return the size of a tile along each axis."""
    return tuple(axis_slice.stop - axis_slice.start for axis_slice in tile)


def require_decodable(dtype: str) -> None:
    """Raise `UndecodableError` for a type whose elements cannot be read as real numbers."""
    is_known = dtype in BITS and (is_integer(dtype) or dtype in NUMPY_NAMES)
    is_complex = dtype.startswith("c")
    if not is_known or is_complex:
        raise UndecodableError(dtype)


@cache
def get_value_table(dtype: str) -> Array | None:
    """Return the value of each bit pattern of a type, indexed by pattern. A type of more than 16 bits gives None.

    Raises:
        UndecodableError: The type has no decoder.
    """
    require_decodable(dtype)
    bits = BITS[dtype]
    if bits > _MAX_TABLE_BITS:
        return None
    patterns = np.arange(1 << bits)
    if dtype.startswith("i"):
        # Two's complement: a pattern whose top bit is set is negative.
        top_bits = patterns >> (bits - 1)
        return np.where(top_bits, patterns - (1 << bits), patterns)
    if is_integer(dtype) or dtype == "bool":
        return patterns
    # Some patterns of a floating-point type are NaNs, of which the conversion would warn.
    with np.errstate(invalid="ignore"):
        return patterns.astype(_get_pattern_type(bits)).view(load_numpy_type(dtype)).astype(np.float64)


def _get_pattern_type(bits: int) -> type[np.unsignedinteger[Any]]:
    """Return the smallest NumPy type that holds a pattern of up to 16 bits."""
    if bits <= 8:
        return np.uint8
    return np.uint16


@dataclass(frozen=True, eq=False)
class Codes:
    """The elements of a tensor, which can be read a tile at a time. Subclasses say where they come from.

    Attributes:
        dtype: The element type, such as "u4" or "f32".
        shape: The tensor's shape.
        value_table: The value of each bit pattern. It is None for a type of more than 16 bits.
        origin: The `graph.Constant` whose elements these are, or None if they were computed.
    """

    dtype: str
    shape: tuple[int, ...]
    value_table: Array | None
    origin: object = field(default=None, kw_only=True)

    def read_patterns(self, tile: Tile) -> Array:
        """Return the bit pattern of each element of a tile. A type with no value table gives its values instead."""
        raise NotImplementedError

    def read_packed_bytes(self, tile: Tile) -> Array | None:
        """Return a tile's bytes, with no copy, if each holds several of its elements and nothing else. Else None."""
        return None

    def read_values(self, tile: Tile) -> Array:
        """Return the value of each element of a tile."""
        patterns = self.read_patterns(tile)
        if self.value_table is None or self.dtype.startswith("u"):
            return patterns
        if not self.dtype.startswith("i"):
            return self.value_table.take(patterns)
        # A signed integer needs no look-up, and so stays as narrow as its patterns.
        signed = patterns.view(f"i{patterns.itemsize}")
        spare_bits = 8 * patterns.itemsize - BITS[self.dtype]
        if not spare_bits:
            return signed
        # Shifting the sign bit to the top and back copies it into the spare bits.
        return np.asarray((signed << spare_bits) >> spare_bits)


@dataclass(frozen=True, eq=False)
class StoredCodes(Codes):
    """Elements that lie one after another in a buffer, in row-major order.

    Attributes:
        data: The buffer, as a flat array of bytes. It may be a memory-mapped file.
        stored_bits: The room that each element takes in `data`. That is more than its type's width if the elements
            have been unpacked to a byte each.
        high_bits_first: Whether the first of the elements that share a byte is in its high bits.
        padded_row_length: The stored length of the last axis, where each row ends with padding. Otherwise None.
    """

    data: Array
    stored_bits: int
    high_bits_first: bool = False
    padded_row_length: int | None = None

    def read_patterns(self, tile: Tile) -> Array:
        """Return the bit pattern of each element of a tile. Elements of a byte or more are not copied."""
        stored_shape = self._get_stored_shape(tile)
        patterns = self._read_range(self._find_start(tile), math.prod(stored_shape)).reshape(stored_shape)
        if not self.padded_row_length:
            return patterns
        row_length = get_tile_shape(tile)[-1]
        return patterns[..., :row_length]

    def read_packed_bytes(self, tile: Tile) -> Array | None:
        """Return a tile's bytes, with no copy, if each holds several of its elements and nothing else. Else None."""
        tile_shape = get_tile_shape(tile)
        has_padding = self._get_stored_shape(tile) != tile_shape
        if self.stored_bits >= 8 or has_padding:
            return None
        start_bit = self._find_start(tile) * self.stored_bits
        stop_bit = start_bit + math.prod(tile_shape) * self.stored_bits
        if start_bit % 8 or stop_bit % 8:
            return None
        return self.data[start_bit // 8 : stop_bit // 8]

    def _read_range(self, start: int, count: int) -> Array:
        """Return the patterns of `count` stored elements from the position `start`, as a flat array."""
        stop = start + count
        if self.stored_bits >= 8:
            data = self.data[start * self.stored_bits // 8 : stop * self.stored_bits // 8]
            if self.value_table is None:
                return data.view(load_numpy_type(self.dtype))
            return data.view(_get_pattern_type(self.stored_bits))
        # The range may start or stop inside a byte. Unpack every byte that it touches, and drop the extra elements.
        per_byte = 8 // self.stored_bits
        start_byte, skipped = divmod(start, per_byte)
        stop_byte = (stop + per_byte - 1) // per_byte
        patterns = unpack_bits(self.data[start_byte:stop_byte], self.stored_bits, self.high_bits_first)
        return patterns[skipped : skipped + count]

    def _find_start(self, tile: Tile) -> int:
        """Return the number of stored elements, padding included, that come before a tile."""
        sizes = list(self.shape)
        if self.padded_row_length:
            sizes[-1] = self.padded_row_length
        start = 0
        for axis_slice, size in zip(tile, sizes, strict=True):
            start = start * size + axis_slice.start
        return start

    def _get_stored_shape(self, tile: Tile) -> tuple[int, ...]:
        """Return a tile's shape with the padding of its rows. A tile that is only part of a row has no padding."""
        shape = get_tile_shape(tile)
        if self.padded_row_length and shape[-1] == self.shape[-1]:
            return (*shape[:-1], self.padded_row_length)
        return shape


@dataclass(frozen=True, eq=False)
class ComputedCodes(Codes):
    """Codes that the model does not store, but makes by quantizing stored floats.

    Attributes:
        compute_patterns: A function that returns the patterns of a tile. Each read calls it anew.
    """

    compute_patterns: Callable[[Tile], Array]

    def read_patterns(self, tile: Tile) -> Array:
        """Compute the bit pattern of each element of a tile."""
        return self.compute_patterns(tile)


def wrap_bytes(dtype: str, shape: tuple[int, ...], data: Array) -> StoredCodes:
    """Return the codes in a buffer that is little-endian, and has the first element of a byte in its low bits."""
    return StoredCodes(dtype, shape, get_value_table(dtype), data, BITS[dtype])


def wrap_values(values: Array) -> StoredCodes:
    """Return the elements of an array as codes of the array's own type."""
    dtype = FROM_NUMPY.get(values.dtype.name, values.dtype.name)
    return wrap_patterns(dtype, get_value_table(dtype), values)


def wrap_patterns(dtype: str, value_table: Array | None, patterns: Array) -> StoredCodes:
    """Return the codes of the type `dtype` whose bits are those of an array's elements."""
    data = np.ascontiguousarray(patterns).reshape(-1).view(np.uint8)
    if BITS[dtype] < 8:
        # The array has a whole byte for each element, and its spare bits need not be 0.
        data = data & np.uint8((1 << BITS[dtype]) - 1)
    return StoredCodes(dtype, patterns.shape, value_table, data, 8 * patterns.itemsize)


def is_byte_aligned(dtype: str) -> bool:
    """Return whether a type is known to pack evenly into bytes. An element of 3 or 6 bits may straddle two."""
    return dtype in BITS and BITS[dtype] not in (3, 6)


def unpack_bits(data: Array, bits: int, high_bits_first: bool = False) -> Array:
    """Unpack bytes that hold several elements of `bits` bits into a byte for each element, along the last axis."""
    if bits == 4 and not high_bits_first:
        # Widen each byte 0xHL to 0x0H0L, which little-endian memory holds as the bytes 0x0L and 0x0H. That is twice
        # as fast as writing every other byte, as the loop below does.
        wide = data.astype("<u2", order="C")
        return np.asarray((wide | (wide << 4)) & 0x0F0F).view(np.uint8)
    per_byte = 8 // bits
    shifts = [position * bits for position in range(per_byte)]
    if high_bits_first:
        shifts.reverse()
    patterns = np.empty((*data.shape, per_byte), np.uint8)
    for position, shift in enumerate(shifts):
        np.bitwise_and(data >> shift, (1 << bits) - 1, out=patterns[..., position])
    return patterns.reshape(*data.shape[:-1], data.shape[-1] * per_byte)
