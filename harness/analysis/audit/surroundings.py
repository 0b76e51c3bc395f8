"""The search around a layer for its zero points and its activation function, which lie in other nodes."""

from collections.abc import Iterator

from harness.models.graph import Node
from harness.models.operands import MOVERS, QUANTIZERS
from harness.weights.biases import ADDENDS
from harness.weights.constant_resolver import CASTS, MULTIPLICATIONS, SUBTRACTIONS
from harness.weights.layers import Layer

# In both formats' spellings. An Erf or a Sigmoid is the part of a GELU or a SiLU that bends.
_ACTIVATIONS = {
    *("Relu", "LeakyRelu", "PRelu", "PReLU", "Clip", "Clamp", "Elu", "Selu", "Celu", "Softplus", "SoftPlus"),
    *("Gelu", "FastGelu", "QuickGelu", "BiasGelu", "Erf", "Tanh", "Sigmoid", "Swish", "Mish"),
    *("HardSigmoid", "HardSwish", "HSigmoid", "HSwish", "QLinearSigmoid", "QLinearLeakyRelu"),
}
# The operators that may stand between a layer and its activation function.
_PASSED_OVER = {*QUANTIZERS, *CASTS, *MOVERS, *MULTIPLICATIONS, *ADDENDS, "Div", "Divide", "Pow", "Power"}
_PASSED_OVER |= {"BatchNormalization", "BatchNormInference"}
_MAX_DISTANCE = 12
_OPS_WITH_PACKED_ZERO_POINTS = ("MatMulNBits", "GatherBlockQuantized", "QMoE")
_ZERO_POINT_INPUT = 2


def find_zero_point(layer: Layer) -> str | None:
    """Return the name of the tensor that has a weight's zero points, one in each element, or None if there is none."""
    if layer.operand.zero_point is not None:
        is_packed = layer.node.op in _OPS_WITH_PACKED_ZERO_POINTS
        return None if is_packed else layer.node.get_input(layer.operand.zero_point) or None
    for step in layer.resolver.iter_chain(layer.node.inputs[layer.operand.weight]):
        if step.node.op == "DequantizeLinear" and layer.resolver.find_step(step.data_input) is None:
            return step.node.get_input(_ZERO_POINT_INPUT) or None
        if step.node.op in SUBTRACTIONS:
            return step.node.inputs[1]
    return None


def find_activation(layer: Layer) -> Node | None:
    """Return the node of the activation function that follows a layer, or None if there is none."""
    return next((node for node in iter_following_nodes(layer, layer.node) if node.op in _ACTIVATIONS), None)


def iter_following_nodes(layer: Layer, start: Node) -> Iterator[Node]:
    """Yield the nodes that the result of a node near a layer reaches before any other layer, with the nearest first."""
    consumers = layer.resolver.graph.consumers
    frontier = [start]
    for _ in range(_MAX_DISTANCE):
        following = list(dict.fromkeys(node for earlier in frontier for node in consumers[earlier.outputs[0]]))
        yield from following
        frontier = [node for node in following if node.op in _PASSED_OVER and node.op not in _ACTIVATIONS]
