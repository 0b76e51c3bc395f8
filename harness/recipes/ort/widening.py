"""The widening of a float16 model's layers to float32, which is the only type that dynamic quantization takes."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper

from harness.models.onnx.editor import OnnxEditor

# The input of each operator that is its weight.
_WEIGHT_INPUTS = {"MatMul": 1, "Gemm": 1, "Conv": 1, "LSTM": 1, "Attention": 1, "Gather": 0}


def widen_half_layers(model: Path, is_selected: Callable[[NodeProto], bool]) -> Path:
    """Return the path of a model whose selected layers compute in float32, between casts. All else stays float16."""
    if not _list_half_layers(OnnxEditor(model, weights=False), is_selected):
        return model
    editor = OnnxEditor(model)
    initializers = editor.get_initializers()
    element_types = editor.get_activation_types() | editor.get_initializer_types()
    wide_names: dict[str, str] = {}
    for node in _list_half_layers(editor, is_selected):
        for index, name in enumerate(node.input):
            # Shape inference gives no type to the output of a fused operator. A layer's first input has its weight's.
            if element_types.get(name, TensorProto.FLOAT16 if index == 0 else None) != TensorProto.FLOAT16:
                continue
            if name in initializers and name not in wide_names:
                values = numpy_helper.to_array(initializers[name]).astype(np.float32)
                wide_names[name] = editor.add_initializer(f"{name}_wide", values)
            elif name not in wide_names:
                wide_names[name] = editor.add_node("Cast", [name], f"{name}_wide", to=TensorProto.FLOAT)
            node.input[index] = wide_names[name]
        _narrow_outputs(editor, node)
    return editor.save(model.with_name(f"{model.stem}.wide.onnx"))


def _list_half_layers(editor: OnnxEditor, is_selected: Callable[[NodeProto], bool]) -> list[NodeProto]:
    initializer_types = editor.get_initializer_types()
    layers = []
    for node in editor.graph.node:
        if node.op_type in _WEIGHT_INPUTS and is_selected(node):
            weight_name = node.input[_WEIGHT_INPUTS[node.op_type]]
            if initializer_types.get(weight_name) == TensorProto.FLOAT16:
                layers.append(node)
    return layers


def _narrow_outputs(editor: OnnxEditor, node: NodeProto) -> None:
    for index, name in enumerate(node.output):
        if name:
            wide_name = editor.reserve_name(f"{name}_wide_result")
            cast = helper.make_node("Cast", [wide_name], [name], f"{wide_name}_cast", to=TensorProto.FLOAT16)
            editor.graph.node.append(cast)
            node.output[index] = wide_name
