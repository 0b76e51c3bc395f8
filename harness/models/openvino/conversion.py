"""Converting OpenVINO's objects to the `Graph`, `Node` and `Port` objects that serve every format.

OpenVINO calls a node an *op*, and one output of an op a *port*. It has no type annotations that we can use, so its
objects are `Any` here.

A tensor of an IR need not have a name, so the `Graph` names each one "POSITION:INDEX": the position of its op in
`get_ordered_ops()`, and the index of the output. Those are the same each time the file is read.
"""

import math
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import openvino as ov
import openvino.opset13 as opset

from harness.core import limits
from harness.core.tensors import Port
from harness.models.codes import Array
from harness.models.graph import Graph, Node, TensorType
from harness.models.openvino import tensors

# Attributes and shapes are copied only for the operators whose weights or state cannot be understood without them.
_OPS_WITH_ATTRIBUTES = ("BatchNormInference", "FakeQuantize", "FakeConvert", "MatMul", "ReadValue")
_OPS_WITH_SHAPE = ("Reshape", "Squeeze", "Unsqueeze", "Transpose")


def convert_graph(model: Any) -> Graph:
    """Convert an `openvino.Model`, which is a whole model or one body."""
    ops = model.get_ordered_ops()
    positions = {op.get_instance_id(): position for position, op in enumerate(ops)}
    nodes = []
    constants = {}
    for position, op in enumerate(ops):
        op_type = op.get_type_name()
        if op_type == "Constant":
            tensor_type = TensorType(get_dtype(op), _get_output_shape(op))
            constants[make_tensor_name(position, 0)] = tensors.read_constant(op, tensor_type)
        elif op_type not in ("Parameter", "Result"):
            nodes.append(_convert_node(op, position, positions))
    # A sink stores what a stateful model keeps for its next run, which is as much a result as its outputs are.
    output_ports = [op.input_value(0) for op in (*model.get_results(), *model.get_sinks())]
    return Graph(
        nodes=tuple(nodes),
        constants=constants,
        inputs=_name_tensors(model.inputs, positions),
        outputs=_name_tensors(output_ports, positions),
        evaluate=partial(_evaluate_node, ops),
    )


def make_tensor_name(op_position: int, output_index: int) -> str:
    """Return the name that a `Graph` has for one output of the op at this position."""
    return f"{op_position}:{output_index}"


def get_bodies(op: Any) -> list[Any]:
    """Return the models inside an If, Loop or TensorIterator. Any other op has none."""
    op_type = op.get_type_name()
    if op_type == "If":
        return [op.get_then_body(), op.get_else_body()]
    if op_type in ("Loop", "TensorIterator"):
        return [op.get_function()]
    return []


def convert_port(port: Any) -> Port:
    """Convert the name, element type and shape of a model's input or output."""
    partial_shape = port.get_partial_shape()
    shape = None
    if not partial_shape.rank.is_dynamic:
        shape = tuple(_get_fixed_size(dimension) for dimension in partial_shape)
    name = get_port_name(port)
    aliases = tuple(sorted(port.get_names() - {name}))
    return Port(name, get_dtype(port), shape, aliases)


def convert_metadata(model: Any) -> dict[str, str]:
    """Return the `rt_info` of a whole model as text, by keys such as "model_info/labels"."""
    metadata = _flatten_sections(model.get_rt_info(), prefix="")
    # This entry is not in the file's `rt_info`. OpenVINO puts the IR version there as it reads the file.
    metadata.pop("version", None)
    return metadata


def _flatten_sections(section: Any, prefix: str) -> dict[str, str]:
    """Return the entries of one section of an `rt_info`, and of those inside it, with `prefix` before each key."""
    entries = {}
    for key, entry in section.items():
        content = entry
        if isinstance(entry, ov.OVAny):
            content = entry.value
        if isinstance(content, dict):
            entries.update(_flatten_sections(content, f"{prefix}{key}/"))
        else:
            entries[prefix + key] = str(content)
    return entries


def get_port_name(port: Any) -> str:
    """Return the name that users know an input or output by: the first of its names in sorted order, or its op's."""
    return str(min(port.get_names(), default=port.get_node().get_friendly_name()))


def get_dtype(port_or_op: Any) -> str:
    """Return our name for the element type of a port, or of an op's only output."""
    name = str(port_or_op.get_element_type().get_type_name())
    if name == "boolean":
        return "bool"
    return name


def _get_fixed_size(dimension: Any) -> int | None:
    """Return the size of a dimension, or None if it is free."""
    if dimension.is_static:
        return int(dimension.get_length())
    return None


def _get_output_shape(op: Any) -> tuple[int, ...]:
    """Return the shape of an op's first output, which must have no free dimension."""
    shape = op.get_output_shape(0)
    # By index, since iterating over a Shape ends in a C++ exception, which takes far longer.
    return tuple(shape[axis] for axis in range(len(shape)))


def _name_tensors(ports: Iterable[Any], positions: dict[int, int]) -> tuple[str, ...]:
    """Return the tensor name of each port. `positions` has the position of each op by its instance ID."""
    names = []
    for port in ports:
        op_position = positions[port.get_node().get_instance_id()]
        names.append(make_tensor_name(op_position, port.get_index()))
    return tuple(names)


def _convert_node(op: Any, position: int, positions: dict[int, int]) -> Node:
    """Convert the op at `position`. `positions` has the position of each op by its instance ID."""
    op_type = op.get_type_name()
    attributes = {}
    if op_type in _OPS_WITH_ATTRIBUTES:
        attributes = op.get_attributes()
    shape = None
    if op_type in _OPS_WITH_SHAPE and op.get_output_partial_shape(0).is_static:
        shape = _get_output_shape(op)
    output_count = op.get_output_size()
    # Every MaxPool of an IR has a last output for its indices, which is computed only if it is used.
    if op_type == "MaxPool" and not op.output(output_count - 1).get_target_inputs():
        output_count = 1
    return Node(
        name=op.get_friendly_name(),
        op=op_type,
        inputs=_name_tensors(op.input_values(), positions),
        outputs=tuple(make_tensor_name(position, index) for index in range(output_count)),
        attributes=attributes,
        bodies=tuple(convert_graph(body) for body in get_bodies(op)),
        shape=shape,
    )


def _evaluate_node(ops: list[Any], node: Node, get_value: Callable[[str], Array]) -> list[Array]:
    """Compute the outputs of a node whose inputs are all constant, as float32.

    `get_value` is not needed, because the op is still linked to the ops before it, and OpenVINO computes those too.
    """
    op_position, _, _ = node.outputs[0].partition(":")
    ports = ops[int(op_position)].outputs()
    results = [opset.result(opset.convert(port, "f32")) for port in ports]
    elements = math.prod(_get_output_shape(results[0]))
    limits.UNSTORED_TENSOR.require(elements, f"The result of the node {node.name!r}")
    output_tensors = [ov.Tensor(ov.Type.f32, result.get_output_shape(0)) for result in results]
    model_without_inputs = ov.Model(results, [])
    if not model_without_inputs.evaluate(output_tensors, []):
        raise NotImplementedError(f"OpenVINO cannot fold {node.op}")
    return [tensor.data.copy() for tensor in output_tensors]
