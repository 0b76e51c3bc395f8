"""Reading ONNX files, and writing the copies of them with which their inner tensors are observed.

This module is the `FormatReader` (see `harness.models.file`) for ONNX. It also has a few functions that only ONNX
needs, starting with `load_model`.

The body of an If, Loop or Scan node has tensor names of its own. Where a function here names the tensors of a whole
model, those of a body start with a prefix, its *scope*, which `make_body_scope` gives.
"""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import cast

import onnx
from google.protobuf.message import DecodeError
from onnx import helper

from harness.core import limits
from harness.core.errors import HarnessError
from harness.core.files import require_file
from harness.core.tensors import Port, Signature
from harness.core.text import display_path
from harness.models.graph import Graph, TensorType, make_body_scope
from harness.models.interface import ModelInterface
from harness.models.onnx import annotations, interface, skim, tensors
from harness.models.onnx.conversion import convert_graph, convert_port, list_fed_inputs
from harness.models.onnx.limits import require_within_limits

# Protobuf refuses messages that are nested more deeply than this. A body takes three levels.
_PROTOBUF_MAX_DEPTH = 100


def load_model(path: Path, lean: bool = True) -> onnx.ModelProto:
    """Parse an ONNX file, without loading its external data.

    Args:
        path: The model's file.
        lean: Whether to leave the large tensors of that file on disk too, which is much faster. They then appear as
            external data whose file is the model's own.

    Raises:
        HarnessError: The file is cut short, is not an ONNX file, or has bodies that are nested too deeply.
    """
    model = onnx.ModelProto()
    try:
        if lean:
            model.ParseFromString(skim.read_without_large_tensors(path))
        else:
            model.ParseFromString(path.read_bytes())
    except DecodeError as error:
        if "MaxDepth" in str(error):
            # Such a model is past our own limit too, whose error names the cause.
            limits.NESTING.require(_PROTOBUF_MAX_DEPTH, f"The model {display_path(path)}")
        # Drop what was parsed, so that the test below fails.
        model.Clear()
    # A file that is cut between two fields still parses. But it lacks the opsets, which come after the graph.
    if not model.opset_import or not model.graph.output:
        raise HarnessError(
            f"The model {display_path(path)} ({path.stat().st_size:,} bytes) is cut short, or is not an ONNX file.",
            "Download or export it again.",
        )
    return model


def find_weight_files(path: Path) -> tuple[Path, ...]:
    """Return the files of a model's external data, after checking that the model and each of them is whole."""
    model = load_model(path)
    require_within_limits(model, path)
    needed_bytes: dict[Path, int] = {}
    for tensor in tensors.iter_tensors(model):
        location = tensors.locate_external_data(tensor, path)
        if location is not None:
            end = location.offset + tensors.count_tensor_bytes(tensor)
            needed_bytes[location.file] = max(needed_bytes.get(location.file, 0), end)
    # `load_model` made the model's own large tensors look external.
    needed_bytes.pop(path, None)
    for weights_path, needed in needed_bytes.items():
        require_file(weights_path, "weights file", needed)
    return tuple(sorted(needed_bytes))


def read_signature(path: Path) -> Signature:
    """Return a model's inputs and outputs, as it declares them."""
    graph = load_model(path).graph
    outputs = [convert_port(value) for value in graph.output]
    return Signature(
        inputs=tuple(convert_port(value) for value in list_fed_inputs(graph)),
        outputs=tuple(port.name for port in outputs),
        output_dtypes=tuple(port.dtype for port in outputs),
    )


def read_interface(path: Path) -> ModelInterface:
    """Return a model's inputs and outputs with the shapes of both, its versions and its metadata."""
    model = load_model(path)
    declared_outputs = [convert_port(value) for value in model.graph.output]
    return ModelInterface(
        inputs=tuple(convert_port(value) for value in list_fed_inputs(model.graph)),
        format_name="ONNX",
        ir_version=model.ir_version,
        opset=interface.find_standard_opset(model),
        domains=interface.find_used_domains(model),
        metadata=interface.read_metadata(model),
        outputs=interface.infer_outputs(strip_inner_shapes(model), declared_outputs),
    )


def read_graph(path: Path) -> Graph:
    """Return a model's graph, with its local functions inlined."""
    model = inline_functions(load_model(path))
    opsets = {opset.domain: opset.version for opset in model.opset_import}
    return convert_graph(model.graph, opsets, path)


def count_weight_bytes(path: Path) -> int:
    """Return the number of bytes that a model's stored tensors take, in its own file or outside it."""
    model = load_model(path)
    return sum(tensors.count_tensor_bytes(tensor) for tensor in tensors.iter_tensors(model))


def count_annotation_bytes(path: Path) -> int:
    """Return the number of bytes that the doc strings and metadata of a model's nodes, tensors and graphs take."""
    return annotations.remove_annotations(load_model(path))


def infer_types(path: Path, shapes: Mapping[str, tuple[int, ...]]) -> dict[str, TensorType]:
    """Return the type of each tensor whose whole shape follows from these shapes of the inputs, by scoped name."""
    types = {}
    for name, port in infer_ports(path, shapes).items():
        if port.shape is not None and None not in port.shape:
            types[name] = TensorType(port.dtype, cast(tuple[int, ...], port.shape))
    return types


def infer_ports(path: Path, shapes: Mapping[str, tuple[int, ...]]) -> dict[str, Port]:
    """Return as much of each tensor's type and shape as ONNX's shape inference finds, by scoped name.

    `shapes` replaces the declared shapes of the inputs that it names. If the inference fails, the result is empty.
    """
    model = strip_inner_shapes(load_model(path))
    for value in list_fed_inputs(model.graph):
        shape = shapes.get(value.name)
        if shape is not None and value.type.HasField("tensor_type"):
            value.CopyFrom(helper.make_tensor_value_info(value.name, value.type.tensor_type.elem_type, shape))
    try:
        inferred_model = onnx.shape_inference.infer_shapes(model, data_prop=True)
    except (onnx.shape_inference.InferenceError, onnx.checker.ValidationError):
        return {}
    return _collect_ports(inferred_model.graph)


def read_declared_ports(path: Path) -> dict[str, Port]:
    """Return the types and shapes that the exporter noted for tensors, by scoped name. They may be out of date."""
    return _collect_ports(load_model(path).graph)


def expose_tensors(path: Path, tensor_names: list[str], target: Path) -> None:
    """Write a copy of a model whose outputs are these tensors, in order.

    The copy shares the model's external data, so `target` must be in the same folder.
    """
    model = strip_inner_shapes(load_model(path, lean=False))
    del model.graph.output[:]
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in tensor_names)
    target.write_bytes(model.SerializeToString())


def number_nodes(path: Path, target: Path) -> dict[str, list[str]]:
    """Write a copy of a model in which the nodes, in bodies too, have the unique names "node0", "node1" and so on.

    A profiler reports nodes by name, and the model's own names may be missing or repeated. The copy shares the
    model's external data, so `target` must be in the same folder.

    Returns:
        The scoped names of each node's outputs, by the node's new name.
    """
    model = strip_inner_shapes(load_model(path, lean=False))
    outputs_by_node: dict[str, list[str]] = {}
    for scope, graph in _iter_scoped_graphs(model.graph):
        for node in graph.node:
            node.name = f"node{len(outputs_by_node)}"
            outputs_by_node[node.name] = [scope + name for name in node.output if name]
    target.write_bytes(model.SerializeToString())
    return outputs_by_node


def strip_inner_shapes(model: onnx.ModelProto) -> onnx.ModelProto:
    """Return the model with its functions inlined, and with no declared shapes but those of the inputs.

    An exporter's notes on shapes may be for another batch size, or simply out of date. A model that has no functions
    is changed in place.
    """
    model = inline_functions(model)
    for _, graph in _iter_scoped_graphs(model.graph):
        del graph.value_info[:]
        for value in graph.output:
            if value.type.HasField("tensor_type"):
                value.type.tensor_type.ClearField("shape")
    return model


def inline_functions(model: onnx.ModelProto) -> onnx.ModelProto:
    """Return a copy of a model with its local functions inlined, or the model itself if it has none."""
    from onnx.inliner import inline_local_functions

    if not model.functions:
        return model
    return inline_local_functions(model)


def _iter_scoped_graphs(graph: onnx.GraphProto, scope: str = "") -> Iterator[tuple[str, onnx.GraphProto]]:
    """Yield a graph and every body inside it, each as a pair of its scope and itself."""
    yield scope, graph
    for node in graph.node:
        for index, body in enumerate(tensors.get_bodies(node)):
            yield from _iter_scoped_graphs(body, make_body_scope(scope, node.output[0], index))


def _collect_ports(main_graph: onnx.GraphProto) -> dict[str, Port]:
    """Return the inner tensors and outputs for which a graph or its bodies note an element type, by scoped name."""
    ports = {}
    for scope, graph in _iter_scoped_graphs(main_graph):
        for value in (*graph.value_info, *graph.output):
            if value.type.tensor_type.elem_type:
                ports[scope + value.name] = convert_port(value)
    return ports
