"""The faults of a layer's weight and bias.

Each function takes a layer and the size of the fault, and returns the patches that plant it. It returns none if the
layer cannot have such a fault, or if the fault would change nothing.
"""

from collections.abc import Callable, Sequence

import numpy as np

from harness.analysis.audit.stored_values import StoredValues, open_stored_values, open_weight_values
from harness.analysis.audit.surroundings import find_zero_point
from harness.models.codes import Array, make_whole_tile
from harness.models.patching import REPLACEABLE_INTEGER_OPS, Patch, SetInput, UseFloatWeight
from harness.weights.biases import find_bias
from harness.weights.constant_resolver import is_quantized_type
from harness.weights.layers import Layer
from harness.weights.orientation import find_axes

# A float weight has no codes, so one code is taken to be as large as it would be in int8.
_INT8_STEPS = 127


def prune(layer: Layer, share: float) -> Sequence[Patch]:
    """Set that share of the weights to zero which is smallest, of those that are not zero already."""

    def zero_smallest(values: Array, _: StoredValues) -> Array:
        flat_values = values.reshape(-1).copy()
        positions = np.flatnonzero(flat_values)
        by_magnitude = positions[np.argsort(np.abs(flat_values[positions]), kind="stable")]
        flat_values[by_magnitude[: round(share * len(positions))]] = 0
        return flat_values.reshape(values.shape)

    return _edit_weight(layer, zero_smallest)


def coarsen(layer: Layer, bits: float) -> Sequence[Patch]:
    """Round the weights to a grid that has so many bits fewer. The grid keeps at least three levels."""

    def round_to_grid(values: Array, stored: StoredValues) -> Array:
        step = min(_measure_code(values, stored) * 2**bits, np.abs(values).max())
        return np.asarray(np.rint(values / step) * step)

    return _edit_weight(layer, round_to_grid)


def clip(layer: Layer, share: float) -> Sequence[Patch]:
    """Saturate the weights at a share of their largest magnitude, as a range that is too narrow does."""

    def saturate(values: Array, _: StoredValues) -> Array:
        bound = share * np.abs(values).max()
        return np.asarray(values.clip(-bound, bound))

    return _edit_weight(layer, saturate)


def rescale(layer: Layer, factor: float) -> Sequence[Patch]:
    """Multiply the weight's scale, or the weight itself if it has no stored scale."""
    opened = open_weight_values(layer)
    if opened is None:
        return []
    _, weight = opened
    names: dict[object, str] = {constant: name for name, constant in layer.resolver.constants.items()}
    for scale in weight.scales:
        stored_scale = open_stored_values(names[scale.origin], layer.resolver) if scale.origin in names else None
        if stored_scale is not None and not stored_scale.is_integer:
            return stored_scale.write(stored_scale.read() * factor)
    return _edit_weight(layer, lambda values, _: values * factor)


def shift_zero_point(layer: Layer, codes: float) -> Sequence[Patch]:
    """Raise the weight's zero points by so many codes. If it stores none, lower its codes, which has that effect."""
    name = find_zero_point(layer)
    stored = open_stored_values(name, layer.resolver) if name in layer.resolver.static else None
    if stored is not None and stored.is_integer:
        return stored.write(stored.read() + codes)
    return _edit_weight(layer, lambda values, stored: values - codes * _measure_code(values, stored))


def kill_channels(layer: Layer, share: float) -> Sequence[Patch]:
    """Set the weights of a share of the output channels to zero, and those of at least one."""

    def zero_channels(channels: Array, live_channels: Array) -> None:
        channels[:, live_channels[: max(round(share * len(live_channels)), 1)]] = 0

    return _edit_channels(layer, zero_channels)


def swap_channels(layer: Layer, _size: float) -> Sequence[Patch]:
    """Exchange the weights of two output channels, which changes no statistic of the weight."""

    def exchange(channels: Array, live_channels: Array) -> None:
        pair = live_channels[:2]
        channels[:, pair] = channels[:, pair[::-1]]

    return _edit_channels(layer, exchange)


def enlarge_bias(layer: Layer, share: float) -> Sequence[Patch]:
    """Let the layer's bias grow by a share of itself."""
    bias = find_bias(layer)
    if bias is None or bias.source is None:
        return []
    # The kernels ignore the scale of a bias in int32. In a narrower type, the codes have no room to grow.
    if is_quantized_type(bias.source.type.dtype):
        return rescale(bias, 1 + share)
    return _edit_weight(bias, lambda values, _: values * (1 + share))


def restore_float(layer: Layer, _size: float) -> Sequence[Patch]:
    """Give a quantized layer the same weight in float, which costs size and speed and hardly moves its outputs."""
    opened = open_weight_values(layer)
    if opened is None or not is_quantized_type(opened[1].codes.dtype):
        return []
    node = layer.node
    if node.op in REPLACEABLE_INTEGER_OPS:
        weight = _dequantize_for_float_operator(layer) if layer.operand.weight > 0 else None
        return [] if weight is None else [UseFloatWeight(node, weight)]
    if layer.operand.scale is not None or layer.operand.zero_point is not None:
        return []
    values = layer.resolver.compute_value(node.inputs[layer.operand.weight])
    return [SetInput(node, layer.operand.weight, values)] if values.dtype.kind == "f" else []


def _dequantize_for_float_operator(layer: Layer) -> Array | None:
    """Return the weight that the float twin of an integer operator needs, or None if its layout is an unusual one."""
    opened = open_weight_values(layer)
    assert opened is not None  # The caller has opened it.
    stored, weight = opened
    values = stored.read()
    op = layer.node.op
    if op.endswith("Integer"):  # The graph applies the scales afterwards.
        return values
    scales = weight.scales[0].read_values(make_whole_tile(weight.scales[0].shape))
    if op == "QLinearConv":
        return np.asarray(values * scales.reshape(-1, *[1] * (values.ndim - 1)), np.float32)
    if op == "QLinearMatMul":
        return np.asarray(values * scales, np.float32)
    rows, columns = layer.node.attributes["N"], layer.node.attributes["K"]
    if values.size != rows * columns:
        return None
    scales = scales.reshape(rows, -1).repeat(layer.node.attributes["block_size"], axis=1)[:, :columns]
    float_type = np.float16 if weight.scales[0].dtype == "f16" else np.float32
    return np.asarray((values.reshape(rows, columns) * scales).T, float_type)


def _edit_weight(layer: Layer, edit: Callable[[Array, StoredValues], Array]) -> Sequence[Patch]:
    opened = open_weight_values(layer)
    if opened is None:
        return []
    stored, _ = opened
    values = stored.read()
    if not values.any() or not np.isfinite(values).all():
        return []
    return stored.write(edit(values, stored))


def _edit_channels(layer: Layer, edit: Callable[[Array, Array], None]) -> Sequence[Patch]:
    """Edit a weight in place, as an array whose axis 1 counts the output channels.

    `edit` also gets the channels that are not all zero. They start at the one of median size, which is a typical one.
    """
    opened = open_weight_values(layer)
    if opened is None:
        return []
    stored, weight = opened
    axis = find_axes(layer, weight).channels
    if axis is None:
        return []
    values = stored.read()
    channels = values.reshape(-1, axis.size, axis.stride).copy()
    sizes = np.abs(channels).sum(axis=(0, 2))
    by_size = np.argsort(sizes, kind="stable")
    live_channels = by_size[sizes[by_size] > 0]
    edit(channels, np.roll(live_channels, -(len(live_channels) // 2)))
    return stored.write(channels.reshape(values.shape))


def _measure_code(values: Array, stored: StoredValues) -> float:
    """Return the distance between two neighbouring codes."""
    if stored.is_integer:
        return 1
    levels = len(stored.table) // 2 if stored.table is not None else _INT8_STEPS
    return float(np.abs(values).max()) / min(levels, _INT8_STEPS)
