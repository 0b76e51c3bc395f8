"""The applying of patches to an ONNX model. `harness.models.patching` describes them.

The two branches of a merged decoder have the same names for their tensors, and a patch applies to both.
"""

from collections.abc import Sequence
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import GraphProto, NodeProto, TensorProto, helper, numpy_helper

from harness.core.errors import HarnessError
from harness.models import patching
from harness.models.codes import Array
from harness.models.file import ModelFile
from harness.models.graph import Node
from harness.models.onnx import reader
from harness.models.onnx.editor import (
    is_dense_constant,
    iter_graphs,
    iter_nodes,
    list_tensors_read,
    load_external_tensors,
)

_DATA_FIELDS = ("float_data", "int32_data", "int64_data", "double_data", "uint64_data")
_BIAS_OF_QLINEAR_CONV = 8
_BIAS_OF_MATMUL_NBITS = 5


def write_patched_onnx(model: ModelFile, patches: Sequence[patching.Patch], target: Path) -> None:
    """Write a patched copy of an ONNX model. It has external data if the model has."""
    proto = reader.inline_functions(reader.load_model(model.path))
    load_external_tensors(proto, model.path)
    patcher = OnnxPatcher(proto)
    for patch in patches:
        patcher.apply(patch)
    onnx.save_model(
        proto, target, "protobuf", save_as_external_data=bool(model.weight_files), location=f"{target.name}.data"
    )


class OnnxPatcher:
    """The maker of changes to a model that is in memory with all of its tensors."""

    def __init__(self, model: onnx.ModelProto) -> None:
        self._graph = model.graph
        self._numbers = count()

    def apply(self, patch: patching.Patch) -> None:
        """Change the model in place."""
        match patch:
            case patching.SetBytes(tensor, data):
                self._set_bytes(tensor, data)
            case patching.SetInput(node, index, values):
                self._set_input(node, index, values)
            case patching.Bypass(node):
                for graph, proto in self._find_nodes(node):
                    self._replace_node(graph, proto, [helper.make_node("Identity", proto.input[:1], [""])])
            case patching.ScaleTensor(tensor, factor):
                self._scale_input(tensor, factor)
            case patching.SwapTensors(first, second):
                self._rename_reads({first: second, second: first})
            case patching.UseFloatWeight(node, weight):
                for graph, proto in self._find_nodes(node):
                    self._replace_node(graph, proto, self._make_float_nodes(graph, proto, weight))

    def _set_bytes(self, name: str, data: bytes) -> None:
        stored = []
        for graph in iter_graphs(self._graph):
            stored += [tensor for tensor in graph.initializer if tensor.name == name]
            stored += [node.attribute[0].t for node in graph.node if is_dense_constant(node) and name in node.output]
        if not stored:
            raise HarnessError(f"The tensor {name!r} is not stored as a plain one.", "Change another.")
        for tensor in stored:
            for data_field in _DATA_FIELDS:
                tensor.ClearField(data_field)
            tensor.raw_data = data

    def _set_input(self, node: Node, index: int, values: Array) -> None:
        for graph, proto in self._find_nodes(node):
            old_name = proto.input[index]
            proto.input[index] = self._store(graph, values)
            self._remove_if_unread(old_name)

    def _scale_input(self, name: str, factor: float) -> None:
        (value,) = [value for value in self._graph.input if value.name == name]
        dtype = helper.tensor_dtype_to_np_dtype(value.type.tensor_type.elem_type)
        scaled_name = self._make_name()
        self._rename_reads({name: scaled_name})
        factor_name = self._store(self._graph, np.array(factor, dtype))
        self._graph.node.insert(0, helper.make_node("Mul", [name, factor_name], [scaled_name]))

    def _make_float_nodes(self, graph: GraphProto, node: NodeProto, weight: Array) -> list[NodeProto]:
        """Return the float nodes that compute what an integer operator does. The last one's result is the node's."""
        nodes: list[NodeProto] = []

        def add(op: str, inputs: list[str], **attributes: Any) -> str:
            nodes.append(helper.make_node(op, inputs, [self._make_name()], **attributes))
            return str(nodes[-1].output[0])

        def add_layer(activation: str) -> str:
            result = add("Conv" if "Conv" in node.op_type else "MatMul", [activation, self._store(graph, weight)])
            if "Conv" in node.op_type:
                nodes[-1].attribute.extend(node.attribute)
            return result

        inputs = [*node.input, *[""] * _BIAS_OF_QLINEAR_CONV]
        if node.op_type == "MatMulNBits":
            result = add_layer(inputs[0])
            if inputs[_BIAS_OF_MATMUL_NBITS]:
                add("Add", [result, inputs[_BIAS_OF_MATMUL_NBITS]])
        elif node.op_type.endswith("Integer"):
            centred = add("DequantizeLinear", [inputs[0], self._store(graph, np.ones((), np.float32)), inputs[2]])
            add("Cast", [add_layer(centred)], to=TensorProto.INT32)
        else:
            activation = add("DequantizeLinear", inputs[:3])
            bias = []
            if inputs[_BIAS_OF_QLINEAR_CONV]:
                bias_codes = add("Cast", [inputs[_BIAS_OF_QLINEAR_CONV]], to=TensorProto.FLOAT)
                bias = [add("Mul", [bias_codes, add("Mul", [inputs[1], inputs[4]])])]
            result = add_layer(activation)
            nodes[-1].input.extend(bias)
            add("QuantizeLinear", [result, *inputs[6:8]])
        return nodes

    def _replace_node(self, graph: GraphProto, old_node: NodeProto, new_nodes: list[NodeProto]) -> None:
        """Put nodes in the place of one. The layer among them, or else the last, takes its name."""
        layers = [node for node in new_nodes if node.op_type in ("Conv", "MatMul")]
        (layers or new_nodes)[-1].name = old_node.name
        new_nodes[-1].output[0] = old_node.output[0]
        old_inputs = list(old_node.input)
        position = list(graph.node).index(old_node)
        del graph.node[position]
        for node in reversed(new_nodes):
            graph.node.insert(position, node)
        for name in old_inputs:
            self._remove_if_unread(name)

    def _find_nodes(self, node: Node) -> list[tuple[GraphProto, NodeProto]]:
        found = []
        for graph in iter_graphs(self._graph):
            for proto in graph.node:
                if proto.op_type == node.op and tuple(proto.output) == node.outputs:
                    found.append((graph, proto))
        if not found:
            raise HarnessError(f"The model has no node {node.name!r}.", "Change another.")
        return found

    def _rename_reads(self, new_names: dict[str, str]) -> None:
        for node in iter_nodes(self._graph):
            node.input[:] = [new_names.get(name, name) for name in node.input]

    def _remove_if_unread(self, name: str) -> None:
        """Remove a tensor of the main graph that nothing reads any more, and all that only it needed."""
        is_port = any(value.name == name for value in (*self._graph.input, *self._graph.output))
        if not name or is_port or any(name in list_tensors_read(node) for node in self._graph.node):
            return
        for index, tensor in enumerate(self._graph.initializer):
            if tensor.name == name:
                del self._graph.initializer[index]
                return
        for index, node in enumerate(self._graph.node):
            if list(node.output) == [name]:
                inputs = list(node.input)
                del self._graph.node[index]
                for input_name in inputs:
                    self._remove_if_unread(input_name)
                return

    def _store(self, graph: GraphProto, values: Array) -> str:
        """Add a Constant node, and return its name. An old model would need an input for an initializer."""
        name = self._make_name()
        graph.node.insert(0, helper.make_node("Constant", [], [name], value=numpy_helper.from_array(values)))
        return name

    def _make_name(self) -> str:
        return f"harness_patch_{next(self._numbers)}"
