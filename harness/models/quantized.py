"""The layouts of quantized weights: each function pairs codes with their own zero points."""

import numpy as np

from harness.models.graph import Array, Node
from harness.models.weight import Weight


def spread(zero_point: Array, shape: tuple[int, ...], axis: int, block: int = 0) -> Array:
    """A zero point for the tensor, for each channel or for each block, made to broadcast against `shape`."""
    if zero_point.size == 1:
        return zero_point.reshape(())
    if block:
        return zero_point.take(np.arange(shape[axis]) // block, axis)
    if zero_point.ndim == 1:
        return zero_point.reshape([-1 if index == axis % len(shape) else 1 for index in range(len(shape))])
    return zero_point if zero_point.ndim == len(shape) else np.expand_dims(zero_point, -2)


def n_bits(node: Node, packed: Array, scales: Array, zero_points: Array | None) -> Weight:
    """The weight of a MatMulNBits: a row of blocks for each output, the last block padded."""
    rows, columns = node.attributes["N"], node.attributes["K"]
    bits, block = node.attributes.get("bits", 4), node.attributes["block_size"]
    codes = _unpacked(packed.reshape(rows, -1), bits)[:, :columns]
    if zero_points is None:
        return Weight(f"u{bits}", codes, np.array(1 << bits - 1), scales)
    by_block = zero_points.reshape(rows, -1)
    by_block = _unpacked(by_block, bits) if by_block.dtype == np.uint8 else by_block
    return Weight(f"u{bits}", codes, spread(by_block, codes.shape, 1, block), scales)


def gathered_blocks(node: Node, stored: Weight, scales: Array, zero_points: Array | None) -> Weight:
    """The table of a GatherBlockQuantized: 4-bit elements, or bytes that pack `bits` each."""
    dtype, codes, default = stored.dtype, stored.codes, 0
    if dtype == "u8":
        bits = node.attributes.get("bits", 4)
        dtype, codes, default = f"u{bits}", _unpacked(codes, bits), 1 << bits - 1
        zero_points = None if zero_points is None else _unpacked(zero_points, bits)
    axis, block = node.attributes.get("quantize_axis", 1), node.attributes.get("block_size", 128)
    zero_point = np.array(default) if zero_points is None else spread(zero_points, codes.shape, axis, block)
    return Weight(dtype, codes, zero_point, scales)


def fake_quantized(levels: int, values: Array, *ranges: Array) -> Weight:
    """The codes that a FakeQuantize rounds floats to. Its dequantized zeros are not exactly 0, but these are."""
    low, high, out_low, out_high = (bound.astype(np.float32) for bound in ranges)
    steps = levels - 1
    share = (values.astype(np.float32) - low) / np.where(high == low, 1, high - low)
    scales = (out_high - out_low) / steps
    bits = next((bits for bits in (1, 2, 4, 8, 16) if levels <= 1 << bits), 32)
    codes = np.rint(np.clip(share, 0, 1) * steps).astype(f"u{max(bits // 8, 1)}")
    return Weight(f"u{bits}", codes, np.rint(-out_low / np.where(scales == 0, 1, scales)), scales)


def _unpacked(packed: Array, bits: int) -> Array:
    """Along the last axis, low bits first."""
    shifts = np.arange(0, 8, bits, dtype=np.uint8)
    codes: Array = (packed[..., None] >> shifts) & np.uint8((1 << bits) - 1)
    return codes.reshape(*packed.shape[:-1], -1)
