"""The faults of the tensors that flow into a layer and out of it. The functions work as those of `weight_faults` do."""

from collections.abc import Sequence

import numpy as np

from harness.analysis.audit.stored_values import open_stored_values
from harness.analysis.audit.surroundings import find_activation, iter_following_nodes
from harness.models.codes import Array
from harness.models.graph import Node
from harness.models.operands import MOVERS
from harness.models.patching import Bypass, Patch, SetInput
from harness.weights.layers import Layer

# The operators whose second and third inputs are the scale and the zero point of their first.
_DEQUANTIZING_OPS = ("DequantizeLinear", "QLinearConv", "QLinearMatMul", "QGemm")
_SCALE = 1
_ZERO_POINT = 2
# The inputs of a FakeQuantize that bound its input and its result.
_INPUT_LOW = 1
_INPUT_HIGH = 2
_OUTPUT_LOW = 3
_OUTPUT_HIGH = 4
# The input at which each operator takes the scale of the codes that it gives. The zero point comes next.
_RESULT_SCALES = {"QuantizeLinear": 1, "QLinearConv": 6, "QLinearMatMul": 6, "QLinearAdd": 6, "QGemm": 7}


def remove_activation(layer: Layer, _size: float) -> Sequence[Patch]:
    """Take out the activation function after a layer, which a quantizer may have folded into a range."""
    activation = find_activation(layer)
    patches: list[Patch] = [Bypass(activation)] if activation else []
    start = activation or layer.node
    # A range that starts at zero acts as a ReLU. A MaxPool or a Reshape after the layer has that range again.
    for node in (start, *iter_following_nodes(layer, start)):
        if node.op == "FakeQuantize":
            patches += _open_fake_range_to_negatives(layer, node)
        else:
            patches += _open_range_to_negatives(layer, node)
    return patches


def _open_fake_range_to_negatives(layer: Layer, node: Node) -> Sequence[Patch]:
    """If a FakeQuantize gives real numbers from zero up, give it a range that is as wide below zero."""
    low, high, output_high = (
        _read_static_input(layer, node, index) for index in (_INPUT_LOW, _INPUT_HIGH, _OUTPUT_HIGH)
    )
    if low is None or high is None or output_high is None or low.any() or not np.array_equal(high, output_high):
        return []
    return [SetInput(node, index, np.asarray(-high)) for index in (_INPUT_LOW, _OUTPUT_LOW)]


def _open_range_to_negatives(layer: Layer, node: Node) -> Sequence[Patch]:
    """If a node's codes start at zero, give them a range that is as wide below zero."""
    scale_index = _RESULT_SCALES.get(node.op)
    zero_point = _read_static_input(layer, node, scale_index + 1) if scale_index else None
    if scale_index is None or zero_point is None or zero_point.dtype.kind not in "iu":
        return []
    limits = np.iinfo(zero_point.dtype)
    if not np.all(zero_point == limits.min):
        return []
    # The nodes that dequantize these codes read the same two stored tensors.
    stored_scale = open_stored_values(node.inputs[scale_index], layer.resolver)
    stored_zero_point = open_stored_values(node.inputs[scale_index + 1], layer.resolver)
    if stored_scale is None or stored_zero_point is None:
        return []
    middle = np.full(zero_point.shape, (int(limits.min) + int(limits.max) + 1) // 2)
    return [*stored_scale.write(2 * stored_scale.read()), *stored_zero_point.write(middle)]


def rescale_input(layer: Layer, factor: float) -> Sequence[Patch]:
    """Dequantize a layer's input with another scale than it was quantized with."""
    node = _find_input_dequantizer(layer)
    if node is None:
        return []
    patches = []
    for index in (_OUTPUT_LOW, _OUTPUT_HIGH) if node.op == "FakeQuantize" else (_SCALE,):
        values = _read_static_input(layer, node, index)
        if values is None:
            return []
        patches.append(SetInput(node, index, np.asarray(values * factor, values.dtype)))
    return patches


def shift_input(layer: Layer, codes: float) -> Sequence[Patch]:
    """Dequantize a layer's input with a zero point that is off by so many codes."""
    node = _find_input_dequantizer(layer)
    if node is None:
        return []
    if node.op == "FakeQuantize":
        low, high = (_read_static_input(layer, node, index) for index in (_OUTPUT_LOW, _OUTPUT_HIGH))
        if low is None or high is None:
            return []
        shift = codes * (high - low) / (node.attributes["levels"] - 1)
        return [
            SetInput(node, _OUTPUT_LOW, np.asarray(low - shift)),
            SetInput(node, _OUTPUT_HIGH, np.asarray(high - shift)),
        ]
    if node.op == "Multiply":
        subtraction = layer.resolver.producers[node.inputs[0]]
        zero_point = _read_static_input(layer, subtraction, 1) if subtraction.op == "Subtract" else None
        return [] if zero_point is None else [SetInput(subtraction, 1, np.asarray(zero_point + codes))]
    zero_point = _read_static_input(layer, node, _ZERO_POINT)
    if zero_point is None or zero_point.dtype.kind not in "iu":
        return []
    has_room_above = int(zero_point.max()) + codes <= np.iinfo(zero_point.dtype).max
    shifted = zero_point.astype(np.int64) + int(codes if has_room_above else -codes)
    return [SetInput(node, _ZERO_POINT, np.asarray(shifted, zero_point.dtype))]


def _find_input_dequantizer(layer: Layer) -> Node | None:
    """Return the node that turns the codes of a layer's input into real numbers. It may be the layer's own."""
    node: Node | None = layer.node
    while node is not None and node.inputs[0] not in layer.resolver.static:
        if node.op == "FakeQuantize" or node.op in _DEQUANTIZING_OPS or _is_spelled_out_dequantizer(layer, node):
            return node
        if node is not layer.node and node.op not in MOVERS:
            return None
        node = layer.resolver.producers.get(node.inputs[0])
    return None


def _is_spelled_out_dequantizer(layer: Layer, node: Node) -> bool:
    """Return whether a node is the Multiply that ends what OpenVINO makes of a DequantizeLinear."""
    if node.op != "Multiply":
        return False
    earlier = layer.resolver.producers.get(node.inputs[0])
    while earlier is not None and earlier.op in ("Subtract", "Convert"):
        earlier = layer.resolver.producers.get(earlier.inputs[0])
    return earlier is not None and earlier.op == "FakeQuantize"


def _read_static_input(layer: Layer, node: Node, index: int) -> Array | None:
    name = node.get_input(index)
    if name not in layer.resolver.static:
        return None
    return layer.resolver.compute_value(name)
