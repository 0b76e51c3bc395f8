"""Converting ONNX's protobuf messages to the `Graph`, `Node` and `Port` objects that serve every format."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, cast

import numpy as np
import onnx
from onnx import helper, numpy_helper

from harness.core.tensors import Port
from harness.models.codes import Array, UnknownOperatorError
from harness.models.graph import MIN_LARGE_ELEMENTS, Constant, Graph, Node
from harness.models.onnx import tensors
from harness.models.onnx.limits import require_computable
from harness.models.operands import KNOWN_DOMAINS

# The attributes in which a Constant node can hold plain numbers or text, with the element type of each.
_PLAIN_CONSTANT_DTYPES = {
    **dict.fromkeys(("value_float", "value_floats"), np.float32),
    **dict.fromkeys(("value_int", "value_ints"), np.int64),
    **dict.fromkeys(("value_string", "value_strings"), object),
}
# The domain of ONNX's standard operators.
_STANDARD_DOMAIN = ""


def convert_graph(proto: onnx.GraphProto, opsets: dict[str, int], model_path: Path) -> Graph:
    """Convert a model's graph, or one of its bodies. Initializers and Constant nodes both become constants.

    Args:
        proto: The graph to convert.
        opsets: The version of each domain of operators that the model imports.
        model_path: The model's file, beside which its external data lie.
    """
    stored_tensors: dict[str, Any] = {tensor.name: tensor for tensor in proto.initializer}
    for sparse in proto.sparse_initializer:
        stored_tensors[sparse.values.name] = sparse
    nodes = []
    for node in proto.node:
        if node.op_type == "Constant":
            stored_tensors[node.output[0]] = _get_constant_tensor(node)
        else:
            nodes.append(_convert_node(node, opsets, model_path))
    return Graph(
        nodes=tuple(nodes),
        constants={name: tensors.read_constant(name, tensor, model_path) for name, tensor in stored_tensors.items()},
        inputs=tuple(value.name for value in list_fed_inputs(proto)),
        outputs=tuple(value.name for value in proto.output),
        evaluate=partial(_evaluate_node, opsets),
    )


def list_fed_inputs(graph: onnx.GraphProto) -> list[onnx.ValueInfoProto]:
    """Return the inputs of a graph that have to be fed. Old exports list their initializers as inputs too."""
    initializer_names = {tensor.name for tensor in graph.initializer}
    return [value for value in graph.input if value.name not in initializer_names]


def get_node_name(node: onnx.NodeProto) -> str:
    """Return a node's name, or `OP_TYPE(FIRST_OUTPUT)` if it has none, as in many exports.

    Stored baselines name their layers this way.
    """
    if node.name:
        return str(node.name)
    for output in node.output:
        if output:
            return f"{node.op_type}({output})"
    return f"{node.op_type}()"


def convert_port(value: onnx.ValueInfoProto) -> Port:
    """Convert the declared name, element type and shape of a tensor."""
    tensor_type = value.type.tensor_type
    shape = None
    if tensor_type.HasField("shape"):
        shape = tuple(_get_fixed_size(dimension) for dimension in tensor_type.shape.dim)
    return Port(value.name, tensors.get_dtype(tensor_type.elem_type), shape)


def _get_fixed_size(dimension: onnx.TensorShapeProto.Dimension) -> int | None:
    """Return the size of a dimension, or None if it is free, as one with a name or a negative size is."""
    if dimension.HasField("dim_value") and dimension.dim_value >= 0:
        return int(dimension.dim_value)
    return None


def _convert_node(node: onnx.NodeProto, opsets: dict[str, int], model_path: Path) -> Node:
    attributes = _read_attributes(node)
    dtype = None
    if attributes.get("output_dtype"):
        dtype = tensors.get_dtype(attributes["output_dtype"])
    return Node(
        name=get_node_name(node),
        op=node.op_type,
        inputs=tuple(node.input),
        outputs=tuple(node.output),
        attributes=attributes,
        bodies=tuple(convert_graph(body, opsets, model_path) for body in tensors.get_bodies(node)),
        dtype=dtype,
        large_attributes=tuple(_iter_large_attributes(attributes, model_path)),
        domain=node.domain,
    )


def _iter_large_attributes(attributes: dict[str, Any], model_path: Path) -> Iterator[Constant]:
    """Yield each attribute that has many elements, as a stored tensor with the attribute's name."""
    for name, value in attributes.items():
        if isinstance(value, onnx.TensorProto):
            value = [value]
        if isinstance(value, list) and value and isinstance(value[0], onnx.TensorProto):
            for tensor in value:
                if math.prod(tensor.dims) >= MIN_LARGE_ELEMENTS:
                    yield tensors.read_constant(name, tensor, model_path)
        elif isinstance(value, bytes | list) and len(value) >= MIN_LARGE_ELEMENTS:
            yield tensors.read_constant(name, numpy_helper.from_array(_to_array(value)), model_path)


def _to_array(value: bytes | list[Any]) -> Array:
    """Turn an attribute that is bytes, or a list of numbers or of texts, into an array."""
    if isinstance(value, bytes):
        return np.frombuffer(value, np.uint8)
    if isinstance(value[0], bytes):
        return np.array(value, object)
    return np.array(value)


def _read_attributes(node: onnx.NodeProto) -> dict[str, Any]:
    return {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}


def _get_constant_tensor(node: onnx.NodeProto) -> Any:
    """Return the value of a Constant node as a dense or sparse tensor message."""
    # The node has a single attribute, whose name says in which form it holds the value.
    attribute_name, value = _read_attributes(node).popitem()
    if attribute_name in _PLAIN_CONSTANT_DTYPES:
        return numpy_helper.from_array(np.array(value, _PLAIN_CONSTANT_DTYPES[attribute_name]))
    return value


def _evaluate_node(opsets: dict[str, int], node: Node, get_value: Callable[[str], Array]) -> list[Array]:
    """Compute the outputs of one node with ONNX's reference implementation. `get_value` gives each input by name."""
    from onnx.reference import ReferenceEvaluator

    if node.op.endswith(("QuantizeLinear", "DequantizeLinear")):
        # The reference implementation lacks the early versions of these, and ONNX Runtime's own. The newest version
        # covers them all.
        version = onnx.defs.onnx_opset_version()
    elif node.domain in KNOWN_DOMAINS and onnx.defs.has(node.op):
        version = opsets.get(_STANDARD_DOMAIN, 1)
    else:
        raise UnknownOperatorError(f"the operator {node.op} of {node.name!r} is not known")
    proto = helper.make_node(node.op, node.inputs, node.outputs, **node.attributes)
    input_values = {name: get_value(name) for name in node.reads}
    require_computable(node, input_values)
    # For a lone node, the evaluator ignores `opsets` and takes the newest version.
    inputs = [helper.make_empty_tensor_value_info(name) for name in input_values]
    outputs = [helper.make_empty_tensor_value_info(name) for name in node.outputs]
    graph = helper.make_graph([proto], "node", inputs, outputs)
    evaluator = ReferenceEvaluator(graph, opsets={_STANDARD_DOMAIN: version})
    return cast(list[Array], evaluator.run(None, input_values))
