"""Rewrites of a model that a quantizer could not take as its exporter wrote it.

They are made only after a first try has failed. A model that builds without them keeps its result, and so its baseline.
No rewrite changes what the model computes, apart from rounding less.
"""

import logging
from pathlib import Path

import numpy as np
from onnx import GraphProto, NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

from harness.models.onnx import reader, tensors
from harness.models.onnx.editor import OnnxEditor, iter_graphs, iter_nodes, sort_nodes
from harness.recipes.constant_weights import fold_all_weights
from harness.recipes.ort.gemms import replace_gemm_with_matmul

_logger = logging.getLogger(__name__)

# The attributes that hold an element type.
_TYPE_ATTRIBUTES = ("to", "dtype")


def rewrite_for_second_try(model: Path, needs_plain_weights: bool) -> Path | None:
    """Return the path of a model that is easier to quantize, or None if nothing about this one can be made easier.

    Args:
        model: A private copy of the model.
        needs_plain_weights: Whether the quantizer takes only stored weights, and only the simplest Gemm.
    """
    editor = OnnxEditor(model)
    is_rewritten = False
    if needs_plain_weights:
        is_rewritten |= fold_all_weights(editor, reader.read_graph(model))
        is_rewritten |= _replace_gemms(editor)
        is_rewritten |= _copy_kernels_into_bodies(editor)
    if any(tensor.data_type == TensorProto.FLOAT16 for tensor in tensors.iter_tensors(editor.model)):
        _logger.info("The model cannot be quantized in float16, so the nodes that stay in float compute in float32.")
        _widen_model(editor)
        is_rewritten = True
    if not is_rewritten:
        return None
    for graph in iter_graphs(editor.graph):
        sort_nodes(graph)
    return editor.save(model.with_name(f"{model.stem}.rewritten.onnx"))


def _replace_gemms(editor: OnnxEditor) -> bool:
    """Turn each Gemm that has a stored weight into a MatMul, in bodies too, and return whether there was one."""
    main_weights = editor.get_initializers()
    has_replaced = False
    for graph in iter_graphs(editor.graph):
        weights = main_weights | {tensor.name: tensor for tensor in graph.initializer}
        for node in list(graph.node):
            if node.op_type == "Gemm" and node.input[1] in weights:
                replace_gemm_with_matmul(editor, graph, node, weights[node.input[1]])
                has_replaced = True
    return has_replaced


def _copy_kernels_into_bodies(editor: OnnxEditor) -> bool:
    """Store the weight of each Conv of a body in that body, where the quantizer looks. Return whether there was one."""
    main_weights = editor.get_initializers()
    _, *bodies = iter_graphs(editor.graph)
    has_copied = False
    for body in bodies:
        for node in body.node:
            if node.op_type == "Conv" and node.input[1] in main_weights:
                body.initializer.append(main_weights[node.input[1]])
                node.input[1] = editor.reserve_name(f"{node.input[1]}_inner")
                body.initializer[-1].name = node.input[1]
                has_copied = True
    return has_copied


def _widen_model(editor: OnnxEditor) -> None:
    """Turn all that is float16 into float32. The model's inputs and outputs keep their types, behind casts."""
    main_graph = editor.graph
    stored_names = editor.get_initializers().keys()
    half_inputs = [value for value in _list_half_values(main_graph, "input") if value.name not in stored_names]
    half_outputs = _list_half_values(main_graph, "output")

    for tensor in tensors.iter_tensors(editor.model):
        if tensor.data_type == TensorProto.FLOAT16:
            tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor).astype(np.float32), tensor.name))
    for graph in iter_graphs(main_graph):
        for field in ("input", "value_info", "output"):
            for value in _list_half_values(graph, field):
                value.type.tensor_type.elem_type = TensorProto.FLOAT
    for node in iter_nodes(main_graph):
        _widen_type_attributes(node)

    for value in half_inputs:
        wide_name = _rename_tensor(editor, value.name)
        main_graph.node.append(_make_cast(editor, value.name, wide_name, TensorProto.FLOAT))
    for value in half_outputs:
        wide_name = _rename_tensor(editor, value.name)
        main_graph.node.append(_make_cast(editor, wide_name, value.name, TensorProto.FLOAT16))
    for value in (*half_inputs, *half_outputs):
        value.type.tensor_type.elem_type = TensorProto.FLOAT16


def _list_half_values(graph: GraphProto, field: str) -> list[ValueInfoProto]:
    return [value for value in getattr(graph, field) if value.type.tensor_type.elem_type == TensorProto.FLOAT16]


def _widen_type_attributes(node: NodeProto) -> None:
    for attribute in node.attribute:
        if attribute.name in _TYPE_ATTRIBUTES and attribute.i == TensorProto.FLOAT16:
            attribute.i = TensorProto.FLOAT


def _rename_tensor(editor: OnnxEditor, name: str) -> str:
    """Give a tensor a new name everywhere but among the model's inputs and outputs, and return that name."""
    new_name = editor.reserve_name(f"{name}_wide")
    for depth_first_index, graph in enumerate(iter_graphs(editor.graph)):
        for node in graph.node:
            node.input[:] = [new_name if read == name else read for read in node.input]
            node.output[:] = [new_name if written == name else written for written in node.output]
        values = list(graph.value_info)
        is_body = depth_first_index > 0
        if is_body:
            values += [*graph.input, *graph.output]
        for value in values:
            if value.name == name:
                value.name = new_name
    return new_name


def _make_cast(editor: OnnxEditor, source: str, target: str, element_type: int) -> NodeProto:
    return helper.make_node("Cast", [source], [target], editor.reserve_name(f"{target}_cast"), to=element_type)
