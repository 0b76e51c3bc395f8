"""The repairs of a statically quantized model, for three kinds of fault.

- ONNX Runtime's quantizer removes Relu and Clip nodes, because the quantized range is meant to clip in their place.
  With some options it does not. `find_lost_clamps` finds those nodes, so that the model can be quantized again.
- The quantizer clips a bias that does not fit into int32. `find_layers_with_clipped_biases` serves the same end.
- The optimizer of the session that loads the model fuses Quantize and Dequantize nodes with their neighbours, even
  where that is not wanted. A *barrier*, which is a node that only copies a tensor, keeps them apart.
"""

import math
from collections.abc import Collection, Mapping
from typing import NamedTuple

import ml_dtypes
import numpy as np
from onnx import GraphProto, NodeProto, TensorProto, helper, numpy_helper

from harness.models.graph import Graph, Node
from harness.models.onnx.editor import OnnxEditor, collect_inputs, list_tensors_read, sort_nodes
from harness.models.operands import MOVERS

# The optimizer moves Quantize and Dequantize nodes across these operators, which only rearrange or pick values.
_TRANSPARENT_OPS = MOVERS | {"Identity"}
# The optimizer quantizes the float weights of these operators as it loads the model.
_OPS_QUANTIZED_AT_LOAD = frozenset({"Conv", "ConvTranspose", "Gemm"})
_OPS_WITH_BIASES = _OPS_QUANTIZED_AT_LOAD | {"QLinearConv", "QGemm"}
_NARROW_TYPES = (TensorProto.FLOAT8E4M3FN, TensorProto.INT4, TensorProto.UINT4)
# Rounding the zero point moves both ends of a range by up to half a step.
_SLACK_IN_STEPS = 0.51


class Clamp(NamedTuple):
    """A Relu or Clip node, which limits its input to the bounds `low` and `high`. A bound that varies is NaN."""

    name: str
    input: str
    output: str
    low: float
    high: float


def find_clamps(graph: Graph) -> list[Clamp]:
    """Return the Relu and Clip nodes of a float model."""
    clamps = []
    for node in graph.steps:
        if node.op == "Relu":
            clamps.append(Clamp(node.name, node.inputs[0], node.outputs[0], 0.0, math.inf))
        elif node.op == "Clip":
            low = _read_bound(graph, node, index=1, default=-math.inf)
            high = _read_bound(graph, node, index=2, default=math.inf)
            clamps.append(Clamp(node.name, node.inputs[0], node.outputs[0], low, high))
    return clamps


def _read_bound(graph: Graph, clip: Node, index: int, default: float) -> float:
    name = clip.get_input(index)
    if not name:
        return default
    if name not in graph.constants:
        return math.nan
    return float(graph.constants[name].read().item())


def find_lost_clamps(clamps: Collection[Clamp], quantized: OnnxEditor, is_qdq: bool) -> set[str]:
    """Return the names of the clamps that the quantizer removed, although no quantized range clips in their place."""
    initializers = quantized.get_initializers()
    remaining_nodes = {node.name for node in quantized.graph.node}
    tensors_read = collect_inputs(quantized.graph)
    read_as_float = _find_tensors_read_as_float(quantized.graph)
    lost_names = set()
    for clamp in clamps:
        if clamp.name in remaining_nodes:
            continue
        # This is the tensor whose range stands in for the clamp.
        tensor = clamp.output if is_qdq else clamp.input
        is_always_quantized = f"{tensor}_scale" in tensors_read and tensor not in read_as_float
        if not is_always_quantized or not _range_is_within_bounds(tensor, clamp, initializers):
            lost_names.add(clamp.name)
    return lost_names


def _find_tensors_read_as_float(graph: GraphProto) -> set[str]:
    """Return the tensors that some node reads without their being quantized first, as the body of an If does."""
    tensors = set()
    dequantized = set()
    for node in graph.node:
        if node.op_type != "QuantizeLinear":
            tensors.update(list_tensors_read(node))
        if node.op_type == "DequantizeLinear":
            dequantized.add(node.output[0])
    return tensors - dequantized


def _range_is_within_bounds(tensor: str, clamp: Clamp, initializers: Mapping[str, TensorProto]) -> bool:
    """Return whether every value that a quantized tensor can take lies within the bounds of a clamp."""
    zero_point_tensor = initializers[f"{tensor}_zero_point"]
    if zero_point_tensor.data_type == TensorProto.FLOAT8E4M3FN:
        return False  # The range of FP8 is always symmetric about zero.
    zero_point = numpy_helper.to_array(zero_point_tensor)
    step = float(numpy_helper.to_array(initializers[f"{tensor}_scale"]).item())
    codes = ml_dtypes.iinfo(zero_point.dtype)  # type: ignore[no-untyped-call]
    lowest: float = (codes.min - int(zero_point.item())) * step
    highest: float = (codes.max - int(zero_point.item())) * step
    slack = _SLACK_IN_STEPS * step
    return clamp.low - slack <= lowest and highest <= clamp.high + slack


def find_layers_with_clipped_biases(editor: OnnxEditor) -> set[str]:
    """Return the names that the layers had before quantizing, if their int32 biases end at the limits of that type.

    A bias has the product of its layer's two scales as its own, and that can be too small for it.
    """
    limits = np.iinfo(np.int32)
    biases = set()
    for tensor in editor.graph.initializer:
        if tensor.data_type != TensorProto.INT32:
            continue
        if np.isin(numpy_helper.to_array(tensor), (limits.min, limits.max)).any():
            biases.add(tensor.name)
    for node in editor.graph.node:
        if node.op_type == "DequantizeLinear" and node.input[0] in biases:
            biases.add(node.output[0])

    names = set()
    for node in editor.graph.node:
        if node.op_type in _OPS_WITH_BIASES and biases.intersection(node.input):
            names.add(node.name.removesuffix("_quant") if node.op_type.startswith("Q") else node.name)
    return names


def protect_float_nodes(editor: OnnxEditor, excluded: Collection[str]) -> None:
    """Keep a session from running an excluded node, or a layer whose weight is float, as an integer kernel.

    It would do that if the node's inputs came straight from Dequantize nodes, so one of them gets a barrier.
    """
    producers = {}
    for node in editor.graph.node:
        for name in node.output:
            producers[name] = node
    initializers = editor.get_initializers()

    def is_dequantized(name: str) -> bool:
        while name in producers and producers[name].op_type in _TRANSPARENT_OPS:
            name = producers[name].input[0]
        return name in producers and producers[name].op_type == "DequantizeLinear"

    for node in list(editor.graph.node):
        has_float_weight = node.op_type in _OPS_QUANTIZED_AT_LOAD and not is_dequantized(node.input[1])
        if has_float_weight:
            if is_dequantized(node.input[0]):
                _insert_barrier(editor, node, 0)
        elif node.name in excluded and node.op_type not in _TRANSPARENT_OPS:
            for index, name in enumerate(node.input):
                if name and name not in initializers and is_dequantized(name):
                    _insert_barrier(editor, node, index)
                    break


def protect_leading_weights(editor: OnnxEditor) -> None:
    """Keep a session from fusing a MatMul with a float result, if its first input is a weight with several scales.

    The fused kernel takes only one scale and zero point for that input, and fails as it runs.
    """
    initializers = editor.get_initializers()
    per_channel_weights = set()
    read_as_float = {value.name for value in editor.graph.output}
    for node in editor.graph.node:
        scales = initializers.get(node.input[1]) if node.op_type == "DequantizeLinear" else None
        if scales is not None and math.prod(scales.dims) > 1:
            per_channel_weights.add(node.output[0])
        if node.op_type != "QuantizeLinear":
            read_as_float.update(list_tensors_read(node))
    for node in list(editor.graph.node):
        if node.op_type == "MatMul" and node.input[0] in per_channel_weights and node.output[0] in read_as_float:
            _insert_barrier(editor, node, 1)


def protect_captured_tensors(editor: OnnxEditor) -> None:
    """Put a barrier after each node that only moves dequantized values, if a body reads its result.

    The optimizer would move a Dequantize node across it and onto the edge into the body, and abort the process.
    """
    read_in_bodies: set[str] = set()
    for node in editor.graph.node:
        read_in_bodies.update(set(list_tensors_read(node)) - set(node.input))
    if not read_in_bodies:
        return
    sort_nodes(editor.graph)
    dequantized = set()
    for node in list(editor.graph.node):
        is_moved = node.op_type in _TRANSPARENT_OPS and node.input[0] in dequantized
        if is_moved or node.op_type == "DequantizeLinear":
            dequantized.add(node.output[0])
        if is_moved and node.output[0] in read_in_bodies:
            moved_name = editor.reserve_name(f"{node.name}_moved")
            editor.graph.node.append(helper.make_node("Sum", [moved_name], node.output[:1], f"{moved_name}_barrier"))
            node.output[0] = moved_name


def prevent_narrow_fusions(editor: OnnxEditor) -> None:
    """Put barriers before and after each Quantize and Dequantize pair of an FP8 or 4-bit activation.

    Otherwise the optimizer would drop a Relu before the pair, and make kernels that do not take those types.
    """
    initializers = editor.get_initializers()
    nodes = list(editor.graph.node)
    narrow_codes = set()
    for node in nodes:
        if _quantizes_narrow_activation(node, initializers):
            _insert_barrier(editor, node, 0)
            narrow_codes.add(node.output[0])

    dequantized = set()
    for node in nodes:
        if node.op_type == "DequantizeLinear" and node.input[0] in narrow_codes:
            dequantized.add(node.output[0])
    for node in nodes:
        for index, name in enumerate(node.input):
            if name in dequantized:
                _insert_barrier(editor, node, index)


def _quantizes_narrow_activation(node: NodeProto, initializers: Mapping[str, TensorProto]) -> bool:
    if node.op_type != "QuantizeLinear" or len(node.input) < 3 or node.input[0] in initializers:
        return False
    zero_point = initializers.get(node.input[2])
    return zero_point is not None and zero_point.data_type in _NARROW_TYPES


def _insert_barrier(editor: OnnxEditor, node: NodeProto, index: int) -> None:
    """Put a Sum of one tensor before an input of a node. Unlike an Identity or a Mul by 1, no optimizer removes it."""
    node.input[index] = editor.add_node("Sum", [node.input[index]], f"{node.name}_float_input")
