"""The search around a layer for its bias, its zero points and its activation function, which lie in other nodes."""

from collections.abc import Iterator
from dataclasses import replace

from harness.models.graph import Node
from harness.models.operands import MATRIX_OPERANDS, MOVERS, QUANTIZERS, Operand
from harness.weights.constant_resolver import CASTS, MULTIPLICATIONS, SUBTRACTIONS
from harness.weights.layers import Layer

# The index of the input at which an operator takes its own bias.
_BIAS_INPUTS = {
    **dict.fromkeys(("Conv", "ConvTranspose", "FusedConv", "Gemm", "FusedGemm", "Attention", "QAttention"), 2),
    **dict.fromkeys(("LSTM", "GRU", "RNN", "DynamicQuantizeLSTM"), 3),
    "DynamicQuantizeMatMul": 4,
    "MatMulNBits": 5,
    "MatMulIntegerToFloat": 6,
    "QGemm": 6,
    "QLinearConv": 8,
}
# The inputs that each kind of addition adds up.
_ADDENDS = {
    **dict.fromkeys(("Add", "BiasAdd", "BiasGelu"), (Operand(0), Operand(1))),
    "QLinearAdd": MATRIX_OPERANDS["QLinearAdd"],
}
# In both formats' spellings. An Erf or a Sigmoid is the part of a GELU or a SiLU that bends.
_ACTIVATIONS = {
    *("Relu", "LeakyRelu", "PRelu", "PReLU", "Clip", "Clamp", "Elu", "Selu", "Celu", "Softplus", "SoftPlus"),
    *("Gelu", "FastGelu", "QuickGelu", "BiasGelu", "Erf", "Tanh", "Sigmoid", "Swish", "Mish"),
    *("HardSigmoid", "HardSwish", "HSigmoid", "HSwish", "QLinearSigmoid", "QLinearLeakyRelu"),
}
# The operators that may stand between a layer and its bias or its activation function.
_PASSED_OVER = {*QUANTIZERS, *CASTS, *MOVERS, *MULTIPLICATIONS, *_ADDENDS, "Div", "Divide", "Pow", "Power"}
_PASSED_OVER |= {"BatchNormalization", "BatchNormInference"}
_MAX_DISTANCE = 12
_OPS_WITH_PACKED_ZERO_POINTS = ("MatMulNBits", "GatherBlockQuantized", "QMoE")
_ZERO_POINT_INPUT = 2


def find_bias(layer: Layer) -> Layer | None:
    """Return the node and the input at which a static tensor is added to a layer's result, or None if none is."""
    resolver = layer.resolver
    own_index = _BIAS_INPUTS.get(layer.node.op)
    if own_index is not None and layer.node.get_input(own_index) in resolver.static:
        return replace(layer, operand=Operand(own_index))
    for node in iter_following_nodes(layer):
        for operand in _ADDENDS.get(node.op, ()):
            name = node.get_input(operand.weight)
            source = resolver.find_source(name) if name in resolver.static else None
            if source is not None and source.type.numel > 1:
                return replace(layer, node=node, operand=operand)
    return None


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
    return next((node for node in iter_following_nodes(layer) if node.op in _ACTIVATIONS), None)


def iter_following_nodes(layer: Layer) -> Iterator[Node]:
    """Yield the nodes that a layer's result reaches before any other layer, with the nearest first."""
    consumers = layer.resolver.graph.consumers
    frontier = [layer.node]
    for _ in range(_MAX_DISTANCE):
        following = list(dict.fromkeys(node for earlier in frontier for node in consumers[earlier.outputs[0]]))
        yield from following
        frontier = [node for node in following if node.op in _PASSED_OVER and node.op not in _ACTIVATIONS]
