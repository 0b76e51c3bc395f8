"""The operators that hold a quantized weight in a way of their own, and how each becomes a `Weight`.

A `Weight` pairs *codes*, the small numbers that a weight is quantized to, with their scales and zero points:
`real = (code - zero_point) * scale`. Two kinds of operator need work to get there:

- ONNX Runtime's MatMulNBits, MatMulBnb4, QMoE and GatherBlockQuantized take plain bytes that pack several codes each.
  They have a scale, and perhaps a zero point, for each *block* of neighbouring codes.
- QuantizeLinear, and OpenVINO's FakeQuantize and FakeConvert, take stored floats and round them. Their codes are
  computed here, one *tile* (a slice of each axis) at a time, so that no copy of the whole weight is made.
"""

import math
from dataclasses import replace

import numpy as np

from harness.core.tensors import BITS, is_integer, load_numpy_type
from harness.models.codes import (
    Array,
    Codes,
    ComputedCodes,
    StoredCodes,
    Tile,
    get_value_table,
    unpack_bits,
    wrap_values,
)
from harness.models.graph import Node
from harness.weights.weight import QuantizationParameter, Weight

# The values that ONNX Runtime takes for attributes that are left out.
_DEFAULT_BITS = 4
_DEFAULT_GATHER_AXIS = 1
_DEFAULT_GATHER_BLOCK_SIZE = 128
# The attribute that gives the width of each of a QMoE's weights, by the index of its input.
_EXPERT_BITS_ATTRIBUTES = {2: "fc1_expert_weight_bits", 5: "fc2_expert_weight_bits", 8: "fc3_expert_weight_bits"}

# The `quant_type` of a MatMulBnb4 with NF4 codes. The other has bitsandbytes' own FP4, whose top bit is the sign.
_BNB_NF4 = 1
_NF4_VALUES = np.array(
    [
        *(-1, -0.6961928, -0.52507305, -0.39491749, -0.28444138, -0.18477343, -0.091050036, 0),
        *(0.0795803, 0.1609302, 0.2461123, 0.33791524, 0.44070983, 0.562617, 0.72295684, 1),
    ]
)
_BNB_FP4_MAGNITUDES = np.array([0, 0.0625, 8, 12, 4, 6, 2, 3], np.float32) / 12

# A code of a FakeQuantize stands for 0 if it is less than this many steps away from it. With an even number of levels
# around 0, the nearest codes are half a step away, and none does.
_MAX_ZERO_DISTANCE = 0.45
# A zero point that no unsigned code equals.
_NO_ZERO_CODE = -1


def read_matmul_nbits(
    node: Node, packed: Codes, scales: Codes, zero_points: Array | None, block_indices: Array | None
) -> Weight:
    """Return the weight of a MatMulNBits, with the shape (N, K): a row for each output, and a column for each input.

    Args:
        node: The MatMulNBits node.
        packed: Its stored bytes. Each row is a whole number of blocks, so its last block may end with padding.
        scales: The scale of each block.
        zero_points: The zero point of each block, packed like the codes if they are bytes. Without them, each is the
            middle code.
        block_indices: The block of each column, if the columns of a block are not neighbours.
    """
    rows = node.attributes["N"]
    columns = node.attributes["K"]
    bits = node.attributes.get("bits", _DEFAULT_BITS)
    block_size = node.attributes["block_size"]
    blocks_per_row = math.ceil(columns / block_size)
    padded_columns = blocks_per_row * block_size
    codes = _reinterpret_bytes(packed, bits, (rows, padded_columns))
    if padded_columns != columns:
        codes = replace(codes, shape=(rows, columns), padded_row_length=padded_columns)

    if zero_points is None:
        zero_point = QuantizationParameter.broadcast(np.array(_get_middle_code(bits)), codes.shape)
        return Weight(codes, zero_point, (scales,))
    zero_points = zero_points.reshape(rows, -1)
    if zero_points.dtype == np.uint8:
        # Each row of packed zero points is padded to whole bytes.
        zero_points = unpack_bits(zero_points, bits)[:, :blocks_per_row]
    if block_indices is not None:
        by_column = zero_points[:, block_indices[:columns]]
        return Weight(codes, QuantizationParameter.broadcast(by_column, codes.shape), (scales,))
    zero_point = QuantizationParameter.align_to_axis(zero_points, codes.shape, axis=1, block_size=block_size)
    return Weight(codes, zero_point, (scales,))


def read_matmul_bnb4(node: Node, packed: Codes, scales: tuple[Codes, ...]) -> Weight:
    """Return the weight of a MatMulBnb4, with the shape (N, K). Its codes are indices into one of two fixed lists."""
    shape = (node.attributes["N"], node.attributes["K"])
    if not isinstance(packed, StoredCodes) or packed.data.size != math.ceil(math.prod(shape) / 2):
        raise ValueError(f"its bytes are not {shape} elements of 4 bits")
    if node.attributes["quant_type"] == _BNB_NF4:
        return Weight(StoredCodes("nf4", shape, _NF4_VALUES, packed.data, 4, high_bits_first=True), scales=scales)
    codes = StoredCodes("u4", shape, get_value_table("u4"), packed.data, 4, high_bits_first=True)
    return Weight(codes, scales=scales, codebook=np.concatenate([_BNB_FP4_MAGNITUDES, -_BNB_FP4_MAGNITUDES]))


def read_experts(node: Node, index: int, packed: Codes, scales: tuple[Codes, ...], zero_points: Array | None) -> Weight:
    """Return one weight of a QMoE, with the shape (experts, outputs, inputs).

    Args:
        node: The QMoE node.
        index: The index of the node's input that is the weight.
        packed: Its stored elements. For integers, those are bytes that pack codes along the last axis.
        scales: The scale of each output, or of each block of an output's inputs.
        zero_points: The zero point for each scale, packed along the last axis. Without them, each is the middle code.
    """
    if node.attributes.get("quant_type", b"int") != b"int":
        return Weight(packed, scales=scales)
    default_bits = node.attributes.get("expert_weight_bits", _DEFAULT_BITS)
    bits = node.attributes.get(_EXPERT_BITS_ATTRIBUTES[index], default_bits)
    codes = _reinterpret_bytes(packed, bits, (*packed.shape[:-1], packed.shape[-1] * 8 // bits))
    if zero_points is None:
        return Weight(codes, QuantizationParameter.broadcast(np.array(_get_middle_code(bits)), codes.shape), scales)
    zero_points = unpack_bits(zero_points, bits)[..., : scales[0].shape[-1]]
    if zero_points.ndim < len(codes.shape):
        return Weight(codes, QuantizationParameter.broadcast(zero_points[..., None], codes.shape), scales)
    block_size = codes.shape[-1] // zero_points.shape[-1]
    return Weight(codes, QuantizationParameter.align_to_axis(zero_points, codes.shape, -1, block_size), scales)


def read_gather_blocks(node: Node, codes: Codes, scales: Codes, zero_points: Array | None) -> Weight:
    """Return the table of a GatherBlockQuantized, which is a quantized embedding.

    Args:
        node: The GatherBlockQuantized node.
        codes: Its stored table. That is either 4-bit elements, or bytes that pack codes along the last axis.
        scales: The scale of each block.
        zero_points: The zero point of each block, stored like the table. Without them, each is 0 for 4-bit elements,
            and the middle code for packed bytes.
    """
    default_zero_point = 0
    if codes.dtype == "u8":
        bits = node.attributes.get("bits", _DEFAULT_BITS)
        unpacked_shape = (*codes.shape[:-1], codes.shape[-1] * 8 // bits)
        codes = _reinterpret_bytes(codes, bits, unpacked_shape)
        default_zero_point = _get_middle_code(bits)
        if zero_points is not None:
            zero_points = unpack_bits(zero_points, bits)[..., : scales.shape[-1]]
    if zero_points is None:
        zero_points = np.array(default_zero_point)
    axis = node.attributes.get("quantize_axis", _DEFAULT_GATHER_AXIS)
    block_size = node.attributes.get("block_size", _DEFAULT_GATHER_BLOCK_SIZE)
    return Weight(codes, QuantizationParameter.align_to_axis(zero_points, codes.shape, axis, block_size), (scales,))


def _reinterpret_bytes(packed: Codes, bits: int, shape: tuple[int, ...]) -> StoredCodes:
    """Return stored bytes as the unsigned codes of `bits` bits that they pack, with no copy."""
    if not isinstance(packed, StoredCodes) or bits not in (2, 4, 8) or packed.data.size * 8 != np.prod(shape) * bits:
        raise ValueError(f"its bytes are not {shape} elements of {bits} bits")
    dtype = f"u{bits}"
    return StoredCodes(dtype, shape, get_value_table(dtype), packed.data, bits)


def _get_middle_code(bits: int) -> int:
    return 1 << (bits - 1)


def apply_fake_quantize(levels: int, floats: Codes, *bounds: Array) -> Weight:
    """Return the weight whose codes are the levels, numbered from 0, to which a FakeQuantize rounds its input.

    The node divides an input range into evenly spaced levels, and maps those onto an output range. Its zeros must be
    counted as codes, because the floats that it gives for them are not exactly 0.

    Args:
        levels: The number of levels.
        floats: The node's first input.
        *bounds: Its other four inputs: the low and high ends of the input range, and then those of the output range.
    """
    input_low, input_high, output_low, output_high = [bound.astype(np.float32) for bound in bounds]
    steps = levels - 1
    bits = _count_bits_for_levels(levels)
    pattern_type = f"u{max(bits // 8, 1)}"  # NumPy counts in bytes.
    scales = np.asarray((output_high - output_low) / steps)
    # An output range of no width has a single value. Dividing by an infinite width makes all of its codes 0.
    input_widths = np.where(scales == 0, np.inf, input_high - input_low)
    start = QuantizationParameter.broadcast(input_low, floats.shape)
    width = QuantizationParameter.broadcast(input_widths, floats.shape)

    def compute_patterns(tile: Tile) -> Array:
        with np.errstate(all="ignore"):
            fraction = (floats.read_values(tile).astype(np.float32) - start.select_tile(tile)) / width.select_tile(tile)
        return np.asarray(np.rint(np.nan_to_num(fraction).clip(0, 1) * steps), pattern_type)

    dtype = f"u{bits}"
    return Weight(
        codes=ComputedCodes(dtype, floats.shape, get_value_table(dtype), compute_patterns),
        zero_point=QuantizationParameter.broadcast(_find_zero_codes(output_low, scales), floats.shape),
        scales=(wrap_values(scales),),
        levels=levels,
    )


def _count_bits_for_levels(levels: int) -> int:
    """Return the width of the narrowest unsigned type that has a code for each level."""
    for bits in (1, 2, 4, 8, 16):
        if levels <= 1 << bits:
            return bits
    return 32


def _find_zero_codes(output_low: Array, scales: Array) -> Array:
    """Return the code that stands for 0 in each output range of a FakeQuantize, or `_NO_ZERO_CODE`."""
    with np.errstate(all="ignore"):
        steps_to_zero = np.where(output_low == 0, 0, -output_low / scales)
        nearest_code = np.rint(steps_to_zero)
        return np.where(np.abs(steps_to_zero - nearest_code) < _MAX_ZERO_DISTANCE, nearest_code, _NO_ZERO_CODE)


def apply_fake_convert(dtype: str, floats: Codes, factor: Array, shift: Array | None = None) -> Weight:
    """Return the weight of a FakeConvert, whose codes are `floats * factor - shift` in the FP8 type `dtype`."""
    with np.errstate(all="ignore"):
        scales = np.asarray(1 / factor.astype(np.float32))
    zero_point = None
    if shift is not None:
        zero_point = QuantizationParameter.broadcast(-shift.astype(np.float32), floats.shape)
    codes = quantize_linear(dtype, floats, QuantizationParameter.broadcast(scales, floats.shape), zero_point)
    return Weight(codes, zero_point, (wrap_values(scales),))


def quantize_linear(
    dtype: str, floats: Codes, scale: QuantizationParameter, zero_point: QuantizationParameter | None = None
) -> Codes:
    """Return `floats / scale + zero_point` as codes of the type `dtype`, as QuantizeLinear does.

    A tie rounds to the even code, and a value out of range saturates.
    """
    value_table = get_value_table(dtype)
    lowest, highest = _find_finite_range(dtype)

    def compute_patterns(tile: Tile) -> Array:
        with np.errstate(all="ignore"):
            values = floats.read_values(tile).astype(np.float32) / scale.select_tile(tile).astype(np.float32)
            values = np.nan_to_num(values)
        # The cast below rounds to a floating-point type, but would truncate to an integer one.
        if is_integer(dtype):
            values = np.rint(values)
        if zero_point is not None:
            values = values + zero_point.select_tile(tile).astype(np.float32)
        codes = np.asarray(np.clip(values, lowest, highest)).astype(load_numpy_type(dtype))
        if value_table is None:
            # A type that is too wide for a table has its values in place of bit patterns.
            return codes
        pattern_mask = (1 << BITS[dtype]) - 1
        return np.asarray(codes.view(f"u{codes.itemsize}") & pattern_mask)

    return ComputedCodes(dtype, floats.shape, value_table, compute_patterns)


def _find_finite_range(dtype: str) -> tuple[float, float]:
    """Return the lowest and the highest finite value of a type that weights are quantized to."""
    value_table = get_value_table(dtype)
    if value_table is None:
        integer_range = np.iinfo(load_numpy_type(dtype))
        return integer_range.min, integer_range.max
    finite_values = value_table[np.isfinite(value_table)]
    return finite_values.min().item(), finite_values.max().item()
