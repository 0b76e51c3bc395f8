"""Finding the bias that is added to a layer's input, and that is no layer's own.

Such a bias mostly belongs to a normalization that follows a Concat or a skip connection, as in DenseNet and in
transformers. A normalization is no layer, so its bias is held with each layer that reads its result.
"""

from collections.abc import Iterator, Sequence

from harness.models.graph import Node
from harness.models.operands import SHAPE_READERS, WEIGHT_OPERANDS, Operand
from harness.weights.biases import ADDENDS, find_bias, take_if_stored
from harness.weights.layers import Layer

# The index of the input at which each normalization takes its bias.
_NORMALIZATION_BIASES = {
    **dict.fromkeys(("BatchNormalization", "BatchNormInference", "InstanceNormalization", "LayerNormalization"), 2),
    **dict.fromkeys(("GroupNormalization", "GroupNorm"), 2),
    "SkipLayerNormalization": 3,
    "EmbedLayerNormalization": 6,
}
# Behind one of these with several inputs, no single bias leads to the layer.
_JOINING_OPS = frozenset({*ADDENDS, "Sum", "Concat", "QLinearConcat"})


def find_input_biases(layers: Sequence[Layer]) -> dict[str, Layer]:
    """Return the node and the input that add such a bias, by the name of each layer that has one before it."""
    own_biases = filter(None, map(find_bias, layers))
    nodes_with_own_biases = {bias.node for bias in own_biases}
    input_biases = {}
    for layer in layers:
        bias = _find_nearest_bias(layer)
        if bias is not None and bias.node not in nodes_with_own_biases:
            input_biases[layer.name] = bias
    return input_biases


def _find_nearest_bias(layer: Layer) -> Layer | None:
    if layer.node.op not in WEIGHT_OPERANDS:
        return None
    for node in _iter_nodes_before(layer):
        for operand in _list_bias_operands(node):
            bias = take_if_stored(layer, node, operand)
            if bias is not None and _is_vector(bias):
                return bias
    return None


def _iter_nodes_before(layer: Layer) -> Iterator[Node]:
    """Yield the nodes through which a layer's input comes, nearest first, up to another layer or a join."""
    node = layer.node
    while True:
        running_inputs = [name for name in node.inputs if name and name not in layer.resolver.static]
        if not running_inputs or (node.op in _JOINING_OPS and len(running_inputs) > 1):
            return
        producer = layer.resolver.graph.producers.get(running_inputs[0])
        if producer is None or producer.op in WEIGHT_OPERANDS or producer.op in SHAPE_READERS:
            return
        yield producer
        node = producer


def _list_bias_operands(node: Node) -> Sequence[Operand]:
    if node.op in _NORMALIZATION_BIASES:
        return [Operand(_NORMALIZATION_BIASES[node.op])]
    return ADDENDS.get(node.op, ())


def _is_vector(bias: Layer) -> bool:
    """Return whether a stored tensor has a value for each channel. One number is a constant of some formula."""
    assert bias.source is not None
    return sum(size > 1 for size in bias.source.type.shape) == 1
