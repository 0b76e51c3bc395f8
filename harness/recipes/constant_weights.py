"""Constant folding of ONNX weights: a weight that the graph computes from constants becomes an initializer.

ONNX Runtime's weight-only quantizer passes over a layer whose weight is not an initializer, such as one that is
stored transposed behind a Transpose node.
"""

from collections.abc import Collection, Iterable

import numpy as np
from onnx import GraphProto, NodeProto, numpy_helper

from harness.models.graph import Graph
from harness.models.onnx import tensors
from harness.models.onnx.editor import OnnxEditor
from harness.weights.constant_resolver import ConstantResolver

# The operators whose second input is a weight that some quantizer takes.
_LAYER_OPS = ("Conv", "Gemm", "MatMul")


def fold_weights(editor: OnnxEditor, graph: Graph, nodes: Iterable[NodeProto]) -> None:
    """Make the second input of each node an initializer, if the graph computes it from constants alone.

    A weight that is quantized already is left as it is.

    Args:
        editor: The model to edit.
        graph: The same model as a `Graph`, which can compute the weights.
        nodes: The MatMul and Gemm nodes of `editor` whose weights are to be folded.
    """
    _fold_in_graph(editor, ConstantResolver(graph), nodes, editor.get_initializers().keys())


def fold_all_weights(editor: OnnxEditor, graph: Graph) -> bool:
    """Fold the weight of every layer, in bodies too, and return whether there was one to fold."""
    initializer_count = len(editor.graph.initializer)
    _fold_with_bodies(editor, editor.graph, ConstantResolver(graph), outer_initializers=set())
    return len(editor.graph.initializer) > initializer_count


def store_computed_constants(editor: OnnxEditor, graph: Graph, tensor_names: Collection[str]) -> None:
    """Turn those of these tensors that the main graph computes from constants alone into initializers of that name."""
    resolver = ConstantResolver(graph)
    for node in editor.graph.node:
        for index, name in enumerate(node.output):
            is_computed = name in tensor_names and name in resolver.static and name not in graph.constants
            if is_computed and not _is_quantized(resolver, name):
                editor.graph.initializer.append(numpy_helper.from_array(np.asarray(resolver.compute_value(name)), name))
                node.output[index] = editor.reserve_name(f"{name}_unused")


def _fold_with_bodies(
    editor: OnnxEditor, proto: GraphProto, resolver: ConstantResolver, outer_initializers: set[str]
) -> None:
    initializers = outer_initializers | {tensor.name for tensor in proto.initializer}
    _fold_in_graph(editor, resolver, [node for node in proto.node if node.op_type in _LAYER_OPS], initializers)
    # A `Graph` has the same nodes in the same order, but for the constants.
    nodes = [node for node in proto.node if node.op_type != "Constant"]
    for node, described_node in zip(nodes, resolver.graph.nodes, strict=True):
        for body, described_body in zip(tensors.get_bodies(node), described_node.bodies, strict=True):
            _fold_with_bodies(editor, body, ConstantResolver(described_body, resolver), initializers)


def _fold_in_graph(
    editor: OnnxEditor, resolver: ConstantResolver, nodes: Iterable[NodeProto], initializers: Collection[str]
) -> None:
    folded_names: dict[str, str] = {}
    for node in nodes:
        weight_name = node.input[1]
        is_computed = weight_name in resolver.static and weight_name not in initializers
        if not is_computed or _is_quantized(resolver, weight_name):
            continue
        if weight_name not in folded_names:
            values = resolver.compute_value(weight_name)
            folded_names[weight_name] = editor.add_initializer(f"{weight_name}_folded", values)
        node.input[1] = folded_names[weight_name]


def _is_quantized(resolver: ConstantResolver, weight_name: str) -> bool:
    """Return whether a QuantizeLinear node or the like is on the way from the stored tensor to this weight."""
    return any("Quantize" in node.op for node, _ in resolver.iter_chain(weight_name))
