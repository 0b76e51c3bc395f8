"""A copy of a model that computes the same, but whose integer operators cannot saturate on a processor without VNNI.

Only the kernels for uint8 activations and int8 weights do that, so those weights become uint8.
"""

from itertools import count

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

# The positions of the activation's zero point, of the weight and of the weight's zero point.
POSITIONS = {
    "MatMulInteger": (2, 1, 3),
    "ConvInteger": (2, 1, 3),
    "QLinearMatMul": (2, 3, 5),
    "QLinearConv": (2, 3, 5),
    "QGemm": (2, 3, 5),
}


def save_with_unsigned_weights(path, copy_path):
    model = onnx.load(path)
    graphs = list(iter_graphs(model.graph))
    signed = {tensor.name for graph in graphs for tensor in graph.initializer if tensor.data_type == TensorProto.INT8}
    numbers = count()
    for graph in graphs:
        nodes = []
        for node in graph.node:
            for position in find_signed_weight(node, signed):
                unsigned = f"unsigned {next(numbers)}"
                nodes += make_unsigned(node.input[position], unsigned)
                node.input[position] = unsigned
            nodes.append(node)
        del graph.node[:]
        graph.node.extend(nodes)
    onnx.save(model, copy_path)
    return copy_path


def iter_graphs(graph):
    """A graph and its bodies, with the innermost first, since rewriting a graph copies its bodies."""
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from iter_graphs(attribute.g)
    yield graph


def find_signed_weight(node, signed):
    """The positions of a node's weight and its zero point, if only those are int8."""
    if node.op_type not in POSITIONS:
        return []
    activation_zero, weight, weight_zero = POSITIONS[node.op_type]
    if len(node.input) <= weight_zero or node.input[activation_zero] in signed or node.input[weight_zero] not in signed:
        return []
    return [weight, weight_zero]


def make_unsigned(signed, unsigned):
    return [
        helper.make_node("Constant", [], [f"{unsigned} offset"], value=numpy_helper.from_array(np.int32(128))),
        helper.make_node("Cast", [signed], [f"{unsigned} wide"], to=TensorProto.INT32),
        helper.make_node("Add", [f"{unsigned} wide", f"{unsigned} offset"], [f"{unsigned} moved"]),
        helper.make_node("Cast", [f"{unsigned} moved"], [unsigned], to=TensorProto.UINT8),
    ]
