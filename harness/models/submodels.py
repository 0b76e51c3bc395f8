"""Submodels: the nodes between some inner tensors of a model, written as a model of their own.

`harness blame` and `harness fp8` use them to run a model from the middle, on activations that they have stored.
"""

from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from harness.core.tensors import Port, load_numpy_type
from harness.models.file import ModelFile
from harness.models.graph import Graph

if TYPE_CHECKING:
    from onnx import ModelProto, ValueInfoProto


class Submodel(NamedTuple):
    """The file of a submodel, and the names of the tensors that it takes as inputs."""

    path: Path
    inputs: list[str]


class SubmodelWriter:
    """A writer of submodels of one model, in that model's format.

    Args:
        model: A private copy of the model, since the submodels are written beside it.

    Attributes:
        graph: The model's graph. All tensors are called by the names that they have in it.
        inputs: The graph's name of each input, by the name under which the model is fed. They differ in an IR.
    """

    def __init__(self, model: ModelFile) -> None:
        self.model = model
        self.graph = model.reader.read_graph(model.path)
        fed_names = [port.name for port in model.signature.inputs]
        self.inputs = dict(zip(fed_names, self.graph.inputs, strict=True))

    def write(self, available: Mapping[str, Port], outputs: Sequence[str], name: str) -> Submodel:
        """Write the submodel that computes some tensors from others.

        Args:
            available: The tensors whose values the caller has, with their types. Those that the outputs depend on
                become the submodel's inputs, and it computes everything else that it needs.
            outputs: The tensors that the submodel gives, in order.
            name: A word for the file's name. A later submodel with the same name replaces this one.
        """
        needed = _find_needed_tensors(self.graph, available, outputs)
        inputs = {tensor: port for tensor, port in available.items() if tensor in needed}
        source = self.model.path
        target = source.with_name(f"{source.stem}.{name}{source.suffix}")
        if self.model.format == "onnx":
            _write_onnx(self._whole_onnx_model, inputs, needed, outputs, target)
        else:
            _write_ir(source, inputs, outputs, target)
        return Submodel(target, list(inputs))

    @cached_property
    def _whole_onnx_model(self) -> "ModelProto":
        """The parsed ONNX model without its large weights, from which every submodel is cut."""
        from harness.models.onnx import reader

        return reader.strip_inner_shapes(reader.load_model(self.model.path))


def _find_needed_tensors(graph: Graph, available: Collection[str], outputs: Sequence[str]) -> set[str]:
    """Walk back from the outputs, stop at the available tensors, and return every tensor on the way."""
    needed = set(outputs)
    pending = list(outputs)
    while pending:
        name = pending.pop()
        if name in available or name not in graph.producers:
            continue
        for source in graph.producers[name].reads:
            if source not in needed:
                needed.add(source)
                pending.append(source)
    return needed


def _write_onnx(
    whole_model: "ModelProto", inputs: Mapping[str, Port], needed: set[str], outputs: Sequence[str], target: Path
) -> None:
    """Write an ONNX submodel. Its large weights are not copied: it refers to the whole model's file for them."""
    import onnx

    from harness.models.onnx.conversion import get_node_name
    from harness.models.onnx.editor import IR_VERSION_WITH_PLAIN_INITIALIZERS, sort_nodes

    model = onnx.ModelProto()
    model.CopyFrom(whole_model)
    graph = model.graph
    internal = needed - inputs.keys()
    nodes = [node for node in graph.node if not internal.isdisjoint(node.output)]
    for node in nodes:
        node.name = get_node_name(node)
        # A node with several outputs may be needed for one of them while another is an input of the submodel.
        for index, name in enumerate(node.output):
            if name in inputs:
                node.output[index] = f"{name}/unused"

    subgraph = onnx.helper.make_graph(
        nodes,
        "submodel",
        inputs=[_make_value_info(name, port) for name, port in inputs.items()],
        outputs=[onnx.ValueInfoProto(name=name) for name in outputs],
        initializer=[tensor for tensor in graph.initializer if tensor.name in internal],
        sparse_initializer=[tensor for tensor in graph.sparse_initializer if tensor.values.name in internal],
    )
    sort_nodes(subgraph)
    graph.CopyFrom(subgraph)
    model.ir_version = max(model.ir_version, IR_VERSION_WITH_PLAIN_INITIALIZERS)
    target.write_bytes(model.SerializeToString())


def _make_value_info(name: str, port: Port) -> "ValueInfoProto":
    import numpy as np
    from onnx import helper

    element_type = helper.np_dtype_to_tensor_dtype(np.dtype(load_numpy_type(port.dtype)))
    return helper.make_tensor_value_info(name, element_type, port.shape)


def _write_ir(path: Path, inputs: Mapping[str, Port], outputs: Sequence[str], target: Path) -> None:
    """Write a submodel of an OpenVINO IR, in which a new Parameter node takes the place of each input tensor."""
    import openvino as ov
    import openvino.opset13 as ops

    from harness.models.openvino import reader

    network = reader.read_model(path)
    tensors = reader.map_ports(network)
    results = [ops.result(tensors[name]) for name in outputs]
    parameters: list[Any] = []
    for name, port in inputs.items():
        sizes = [-1 if size is None else size for size in port.shape or ()]
        parameter = ops.parameter(ov.PartialShape(sizes), tensors[name].get_element_type())
        parameter.output(0).get_tensor().set_names({name})
        for consumer in tensors[name].get_target_inputs():
            consumer.replace_source_output(parameter.output(0))
        parameters.append(parameter)
    # A session of the last submodel may still have this file mapped, so it is removed and not overwritten.
    target.with_suffix(".bin").unlink(missing_ok=True)
    ov.save_model(ov.Model(results, parameters), target, compress_to_fp16=False)
