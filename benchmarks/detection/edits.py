"""Damage to the computation of an ONNX model in memory.

An edit is a function that changes a `ModelProto` in place. The faults of a layer are planted by the code of
`harness audit`.
"""

from pathlib import Path

import numpy as np
from onnx import ModelProto, TensorProto, helper, numpy_helper

from harness.models.onnx.conversion import convert_graph
from harness.models.onnx.patching import OnnxPatcher
from harness.models.operands import WEIGHT_OPERANDS
from harness.weights.layers import find_layers


def find_node(model: ModelProto, name: str):
    return next(node for node in model.graph.node if node.name == name)


def plant(make_patches, size: float = 0, layer_name: str | None = None):
    """Make the edit that plants one of the faults of `harness audit` in a layer, or else in the middle one."""

    def edit(model: ModelProto) -> None:
        opsets = {opset.domain: opset.version for opset in model.opset_import}
        layers = find_layers(convert_graph(model.graph, opsets, Path("model.onnx")))
        layers = [layer for layer in layers if layer.node.op in WEIGHT_OPERANDS and layer_name in (None, layer.name)]
        patches = make_patches(layers[len(layers) // 2], size)
        assert patches, f"{make_patches.__name__} changes nothing"
        patcher = OnnxPatcher(model)
        for patch in patches:
            patcher.apply(patch)

    return edit


# The names of the nodes that `pack_outputs` adds, and of their results.
PACKING = ("large", "small", "both", "steps", "codes", "packed")


def pack_outputs(model: ModelProto) -> None:
    """Put large values beside small ones in one output, as a detector packs boxes beside scores."""
    graph = model.graph
    scores = graph.output[0].name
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
    """Round the packed output to a step that suits its large values, so that the small ones are lost."""
    find_node(model, "codes").op_type = "Round"
