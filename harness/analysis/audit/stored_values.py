"""The elements of a stored tensor as plain numbers that can be edited, whatever their type and their packing."""

from dataclasses import dataclass, replace

import numpy as np

from harness.core.tensors import BITS, load_numpy_type
from harness.models.codes import (
    Array,
    StoredCodes,
    UndecodableError,
    UnknownOperatorError,
    is_byte_aligned,
    make_whole_tile,
)
from harness.models.patching import SetBytes
from harness.weights.constant_resolver import ConstantResolver
from harness.weights.layers import Layer
from harness.weights.weight import Weight


@dataclass(frozen=True)
class StoredValues:
    """A stored tensor, whose values are its codes less their zero points. So 0 means zero, and no scale is applied.

    Attributes:
        tensor: Its name in the graph.
        codes: Its elements.
        table: The value of each bit pattern, or None for a type of more than 16 bits.
        zero_points: The zero points, in a shape that broadcasts against the elements.
    """

    tensor: str
    codes: StoredCodes
    table: Array | None
    zero_points: Array | float = 0.0

    @property
    def is_integer(self) -> bool:
        """Whether its values are whole numbers."""
        return self.codes.dtype[0] in "iu" and (self.table is None or self.table.dtype.kind != "f")

    def read(self) -> Array:
        """Return the values as float32."""
        patterns = self._read_patterns()
        values = patterns if self.table is None else self.table[patterns]
        return np.asarray(values.astype(np.float32) - self.zero_points, np.float32)

    def write(self, values: Array) -> list[SetBytes]:
        """Return the patch that stores the nearest values that the type has, or none if they are the stored ones."""
        old_patterns = self._read_patterns()
        # An element that is to stay keeps its very bits, such as the sign of a zero.
        patterns = np.where(values == self.read(), old_patterns, self._find_patterns(values + self.zero_points))
        if np.array_equal(patterns, old_patterns):
            return []
        return [SetBytes(self.tensor, _pack(self.codes, patterns.astype(old_patterns.dtype)))]

    def _read_patterns(self) -> Array:
        return self.codes.read_patterns(make_whole_tile(self.codes.shape))

    def _find_patterns(self, values: Array) -> Array:
        if self.table is None:
            dtype = load_numpy_type(self.codes.dtype)
            if self.is_integer:
                limits = np.iinfo(dtype)
                values = np.rint(values.astype(np.float64)).clip(limits.min, limits.max)
            return np.asarray(values).astype(dtype)
        finite_patterns = np.flatnonzero(np.isfinite(self.table))
        rising_patterns = finite_patterns[np.argsort(self.table[finite_patterns], kind="stable")]
        rising_values = self.table[rising_patterns].astype(np.float64)
        midpoints = (rising_values[1:] + rising_values[:-1]) / 2
        return np.asarray(rising_patterns[np.searchsorted(midpoints, values)])


def open_stored_values(name: str, resolver: ConstantResolver) -> StoredValues | None:
    """Return the stored tensor behind a static one, with no zero points. It is None if it cannot be edited."""
    root = resolver.find_root(name)
    constant = resolver.constants.get(root)
    if constant is None or not constant.type.numel or not is_byte_aligned(constant.type.dtype):
        return None
    try:
        codes = constant.open_codes()
    except UndecodableError:
        return None
    if not isinstance(codes, StoredCodes):
        return None
    return StoredValues(root, codes, codes.value_table)


def open_weight_values(layer: Layer) -> tuple[StoredValues, Weight] | None:
    """Return a layer's weight in the order of its decoded codes, or None if it cannot be edited."""
    stored = open_stored_values(layer.node.inputs[layer.operand.weight], layer.resolver)
    if stored is None:
        return None
    try:
        weight = layer.read_weight()
    except (UndecodableError, UnknownOperatorError):
        return None
    codes = weight.codes
    if not isinstance(codes, StoredCodes):
        # The graph quantizes stored floats, so those are what can be edited.
        return (stored, replace(weight, scales=())) if codes.shape == stored.codes.shape else None

    zero_points: Array | float = 0.0
    if weight.zero_point is not None:
        zero_points = weight.zero_point.select_tile(make_whole_tile(codes.shape)).astype(np.float32)
    decoded = StoredValues(stored.tensor, codes, weight.compute_pattern_values(), zero_points)
    # Decoding may have moved the elements about, and they could then not be written back.
    if not is_byte_aligned(codes.dtype) or _repack(decoded) != _repack(stored):
        return None
    return decoded, weight


def _repack(stored: StoredValues) -> bytes:
    return _pack(stored.codes, stored.codes.read_patterns(make_whole_tile(stored.codes.shape)))


def _pack(codes: StoredCodes, patterns: Array) -> bytes:
    """Return the bytes that hold these patterns in the layout of `codes`. The padding of rows stays as it is."""
    if codes.padded_row_length:
        padded_codes = replace(codes, shape=(*codes.shape[:-1], codes.padded_row_length), padded_row_length=None)
        padded_patterns = np.array(padded_codes.read_patterns(make_whole_tile(padded_codes.shape)))
        padded_patterns[..., : codes.shape[-1]] = patterns
        patterns = padded_patterns
    bits = BITS[codes.dtype]
    if bits >= 8:
        return np.ascontiguousarray(patterns).tobytes()
    per_byte = 8 // bits
    groups = np.pad(patterns.reshape(-1), (0, -patterns.size % per_byte)).reshape(-1, per_byte)
    shifts = np.arange(0, 8, bits, dtype=np.uint8)
    if codes.high_bits_first:
        shifts = shifts[::-1]
    return np.asarray(np.bitwise_or.reduce(groups << shifts, axis=1), np.uint8).tobytes()
