"""Finding a layer's bias, which is either an input of its own node or is added by a later one."""

from dataclasses import replace

from harness.models.graph import Node
from harness.models.operands import MATRIX_OPERANDS, MOVERS, QUANTIZERS, SHAPE_READERS, WEIGHT_OPERANDS, Operand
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
_BIAS_OF_NORMALIZATION = 2
# The inputs that each kind of addition adds up.
ADDENDS = {
    **dict.fromkeys(("Add", "BiasAdd", "BiasGelu"), (Operand(0), Operand(1))),
    "QLinearAdd": MATRIX_OPERANDS["QLinearAdd"],
}
# The operators that a quantizer or an exporter puts between a layer and its bias.
_PASSED_OVER = QUANTIZERS | CASTS | MOVERS | MULTIPLICATIONS | SUBTRACTIONS


def find_bias(layer: Layer) -> Layer | None:
    """Return the node and the input at which a stored tensor is added to a layer's result, or None if none is."""
    if layer.node.op not in WEIGHT_OPERANDS:
        return None
    own_index = _BIAS_INPUTS.get(layer.node.op)
    if own_index is not None and layer.node.get_input(own_index):
        return take_if_stored(layer, layer.node, Operand(own_index))
    node = _find_only_reader(layer, layer.node)
    while node is not None and node.op in _PASSED_OVER:
        node = _find_only_reader(layer, node)
    if node is None:
        return None
    if node.op == "BatchNormalization":
        return take_if_stored(layer, node, Operand(_BIAS_OF_NORMALIZATION))
    biases = (take_if_stored(layer, node, operand) for operand in ADDENDS.get(node.op, ()))
    return next(filter(None, biases), None)


def _find_only_reader(layer: Layer, node: Node) -> Node | None:
    """Return the one node that reads the elements of a node's result, or None if there are several."""
    consumers = layer.resolver.graph.consumers[node.outputs[0]]
    readers = [reader for reader in consumers if reader.op not in SHAPE_READERS]
    return readers[0] if len(readers) == 1 else None


def take_if_stored(layer: Layer, node: Node, operand: Operand) -> Layer | None:
    """Return a node and one of its inputs under a layer's name, or None unless that input is a stored tensor."""
    name = node.get_input(operand.weight)
    producer = layer.resolver.producers.get(name)
    # OpenVINO may work out the shape of a bias from that of the layer's result.
    if name not in layer.resolver.static and producer is not None and producer.op == "Reshape":
        return take_if_stored(layer, producer, Operand(0))
    if name not in layer.resolver.static or layer.resolver.find_source(name) is None:
        return None
    return replace(layer, node=node, operand=operand)
