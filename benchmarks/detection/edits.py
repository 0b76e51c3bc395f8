"""Changes to an ONNX model in memory, made with the onnx library alone."""

import random

import numpy as np
from onnx import ModelProto, TensorProto, helper, numpy_helper


def _named(model: ModelProto, name: str):
    return next(node for node in model.graph.node if node.name == name)


def _producer(model: ModelProto, tensor: str):
    return next(node for node in model.graph.node if tensor in node.output)


def _change(model: ModelProto, name: str, function) -> None:
    tensor = next(tensor for tensor in model.graph.initializer if tensor.name == name)
    before = numpy_helper.to_array(tensor)
    tensor.CopyFrom(numpy_helper.from_array(np.asarray(function(before.astype(np.float64))).astype(before.dtype), name))


def dequantizer(layer: str, operand: int, part: int, function):
    """Of a layer's input (0) or weight (1): its codes (0), its scale (1) or its zero point (2), when it is read."""

    def edit(model: ModelProto) -> None:
        node = _producer(model, _named(model, layer).input[operand])
        if sum(node.input[part] in other.input for other in model.graph.node) > 1:
            # Its own copy, since the node that quantizes reads the same scale and zero point.
            source = next(tensor for tensor in model.graph.initializer if tensor.name == node.input[part])
            node.input[part] = f"{source.name}_planted"
            model.graph.initializer.append(numpy_helper.from_array(numpy_helper.to_array(source), node.input[part]))
        _change(model, node.input[part], function)

    return edit


def pruned(codes):
    return np.where(np.abs(codes) <= np.quantile(np.abs(codes), 0.3), 0, codes)


def coarsened(codes):
    return np.round(codes / 18) * 18


def without_channel(axis: int):
    return lambda codes: (
        codes * np.expand_dims(np.arange(codes.shape[axis]) != 1, [n for n in range(codes.ndim) if n != axis])
    )


def identity_for(name: str):
    def edit(model: ModelProto) -> None:
        _named(model, name).op_type = "Identity"

    return edit


PACKING = ("large", "small", "both", "steps", "codes", "packed")


def packed(model: ModelProto) -> None:
    """Large values beside small ones in one output, as a detector packs boxes beside scores."""
    graph, scores = model.graph, model.graph.output[0].name
    for name, value in (("gain", 100), ("step", 2)):
        graph.node.append(
            helper.make_node("Constant", [], [name], name, value=numpy_helper.from_array(np.float32(value)))
        )
    nodes = [
        ("Mul", [scores, "gain"], {}),
        ("Softmax", [scores], {"axis": 1}),
        ("Concat", ["large", "small"], {"axis": 1}),
        ("Div", ["both", "step"], {}),
        ("Identity", ["steps"], {}),
        ("Mul", ["codes", "step"], {}),
    ]
    for name, (op, inputs, attributes) in zip(PACKING, nodes, strict=True):
        graph.node.append(helper.make_node(op, inputs, [name], name, **attributes))
    batch, classes = (dim.dim_value or dim.dim_param for dim in graph.output[0].type.tensor_type.shape.dim)
    graph.output[0].CopyFrom(helper.make_tensor_value_info("packed", TensorProto.FLOAT, [batch, 2 * classes]))


def round_packed(model: ModelProto) -> None:
    """To a step that suits the large values."""
    _named(model, "codes").op_type = "Round"


def output_through(op: str, name: str | None, **attributes):
    """One more node at the end, whose result has this name, or else the output's own."""

    def edit(model: ModelProto) -> None:
        output = model.graph.output[0]
        for names in (names for node in model.graph.node for names in (node.input, node.output)):
            names[:] = ["inner" if old == output.name else old for old in names]
        stale = [value for value in model.graph.value_info if value.name == output.name]
        for value in stale:
            model.graph.value_info.remove(value)
        output.name = name or output.name
        output.type.tensor_type.elem_type = attributes.get("to", TensorProto.FLOAT)
        model.graph.node.append(helper.make_node(op, ["inner"], [output.name], "last", **attributes))

    return edit


def in_constants(model: ModelProto) -> None:
    graph, stored = model.graph, {tensor.name for tensor in model.graph.initializer}
    for tensor in graph.initializer:
        graph.node.insert(0, helper.make_node("Constant", [], [tensor.name], value=tensor))
    del graph.initializer[:]
    for value in [value for value in graph.input if value.name in stored]:
        graph.input.remove(value)


def renamed(model: ModelProto) -> None:
    for number, node in enumerate(reversed(model.graph.node)):
        node.name = f"{node.op_type}_{number}"


def reordered(model: ModelProto) -> None:
    """Another order in which each node still follows those that it reads."""
    draws, waiting, order = random.Random(0), list(model.graph.node), []
    known = {"", *(value.name for value in (*model.graph.input, *model.graph.initializer))}
    while waiting:
        node = waiting.pop(draws.choice([n for n, node in enumerate(waiting) if known.issuperset(node.input)]))
        known.update(node.output)
        order.append(type(node).FromString(node.SerializeToString()))
    del model.graph.node[:]
    model.graph.node.extend(order)


def saved_again(model: ModelProto) -> None:
    model.producer_name, model.producer_version, model.doc_string = "another tool", "2", "Saved again."
