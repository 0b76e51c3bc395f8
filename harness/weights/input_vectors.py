"""Finding the bias and the gain that are applied to a layer's input, and that are no layer's own.

They mostly belong to a normalization, as in DenseNet and in transformers. Its *gain* is the factor for each channel. A
normalization is no layer, so both are held with each layer that reads its result.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain, islice

from harness.models.graph import Node
from harness.models.operands import RESHAPES, SHAPE_READERS, WEIGHT_OPERANDS, Operand
from harness.weights.biases import ADDENDS, find_bias, take_if_stored
from harness.weights.constant_resolver import CASTS, MULTIPLICATIONS, ConstantResolver
from harness.weights.layers import Layer

# The index of the input at which each normalization takes its bias.
_NORMALIZATION_BIASES = {
    **dict.fromkeys(("BatchNormalization", "BatchNormInference", "InstanceNormalization", "LayerNormalization"), 2),
    **dict.fromkeys(("GroupNormalization", "GroupNorm"), 2),
    "SkipLayerNormalization": 3,
    "EmbedLayerNormalization": 6,
}
# The same for its gain.
_NORMALIZATION_GAINS = {
    **{op: index - 1 for op, index in _NORMALIZATION_BIASES.items()},
    **dict.fromkeys(("RMSNormalization", "SimplifiedLayerNormalization"), 1),
    "SkipSimplifiedLayerNormalization": 2,
}
_PRODUCTS = MULTIPLICATIONS | {"Div", "Divide"}
# A normalization that is spelled out may invert and cast the root of its variance, before it multiplies by that.
_MAX_NODES_FROM_ROOT = 3
# Behind one of these with several inputs, no single bias leads to the layer.
_JOINING_OPS = frozenset({*ADDENDS, "Sum", "Concat", "QLinearConcat"})


def find_input_biases(layers: Sequence[Layer]) -> dict[str, Layer]:
    """Return the node and the input that add such a bias, by the name of each layer that has one before it."""
    own_biases = filter(None, map(find_bias, layers))
    nodes_with_own_biases = {bias.node for bias in own_biases}
    input_biases = {}
    for layer in layers:
        bias = _find_nearest_vector(layer, _list_bias_operands)
        if bias is not None and bias.node not in nodes_with_own_biases:
            input_biases[layer.name] = bias
    return input_biases


def find_input_gain(layer: Layer) -> Layer | None:
    """Return the node and the input that are the gain of a normalization before a layer, or None if it has none."""
    return _find_nearest_vector(layer, partial(_list_gain_operands, resolver=layer.resolver))


def _find_nearest_vector(layer: Layer, list_operands: Callable[[Node], Sequence[Operand]]) -> Layer | None:
    if layer.node.op not in WEIGHT_OPERANDS:
        return None
    for node in _iter_nodes_before(layer.node, layer.resolver):
        for operand in list_operands(node):
            vector = take_if_stored(layer, node, operand)
            if vector is not None and _is_vector(vector):
                return vector
    return None


def _iter_nodes_before(node: Node, resolver: ConstantResolver) -> Iterator[Node]:
    """Yield the nodes through which a node's first running input comes, nearest first, up to a layer or a join."""
    while True:
        running_inputs = _list_running_inputs(node, resolver)
        if not running_inputs or (node.op in _JOINING_OPS and len(running_inputs) > 1):
            return
        producer = resolver.graph.producers.get(running_inputs[0])
        if producer is None or _ends_search(producer):
            return
        yield producer
        node = producer


def _ends_search(node: Node) -> bool:
    """Return whether a node's result has other channels than its input, as that of a layer or of attention has."""
    return node.op in WEIGHT_OPERANDS or node.op in SHAPE_READERS or "Attention" in node.op


def _list_running_inputs(node: Node, resolver: ConstantResolver) -> list[str]:
    return [name for name in node.inputs if name and name not in resolver.static]


def _list_bias_operands(node: Node) -> Sequence[Operand]:
    if node.op in _NORMALIZATION_BIASES:
        return [Operand(_NORMALIZATION_BIASES[node.op])]
    return ADDENDS.get(node.op, ())


def _list_gain_operands(node: Node, resolver: ConstantResolver) -> Sequence[Operand]:
    """Return the inputs of a node that may be a gain. Other factors, as SmoothQuant's, follow from the calibration."""
    if node.op in _NORMALIZATION_GAINS:
        return [Operand(_NORMALIZATION_GAINS[node.op])]
    if node.op not in MULTIPLICATIONS:
        return []
    earlier_nodes = _iter_nodes_before(node, resolver)
    source = next((earlier for earlier in earlier_nodes if earlier.op not in CASTS | RESHAPES), None)
    if source is None or not _normalizes(source, resolver):
        return []
    return [Operand(0), Operand(1)]


def _normalizes(node: Node, resolver: ConstantResolver) -> bool:
    """Return whether a node divides its input by a deviation, as the last step of a normalization with no gain."""
    # PyTorch exports a GroupNorm as an InstanceNormalization with a gain of ones, and multiplies afterwards.
    if node.op in ("MVN", "InstanceNormalization"):
        return True
    running_inputs = _list_running_inputs(node, resolver)
    if node.op not in _PRODUCTS or len(running_inputs) == 1:
        return False
    for producer in filter(None, map(resolver.graph.producers.get, running_inputs)):
        nearest_nodes = islice(chain([producer], _iter_nodes_before(producer, resolver)), _MAX_NODES_FROM_ROOT)
        if any(earlier.op == "Sqrt" for earlier in nearest_nodes):
            return True
    return False


def _is_vector(vector: Layer) -> bool:
    """Return whether a stored tensor has a value for each channel. One number is a constant of some formula."""
    assert vector.source is not None
    return sum(size > 1 for size in vector.source.type.shape) == 1
