"""An editor for ONNX models, with which the recipes add nodes and initializers and save the result.

It works on the protobuf messages directly, because ONNX Runtime's quantizers take and change those. The library
onnx-ir offers similar edits, but it costs time and memory in every recipe's process, and it drops sparse
initializers. `benchmarks/graph_editing.py` measures the two side by side.
"""

import math
from collections.abc import Collection, Iterator, MutableSequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import GraphProto, NodeProto, TensorProto, helper, numpy_helper

from harness.models.codes import Array
from harness.models.onnx import reader, tensors

# The most bytes of weights in a model that is one file. Protobuf holds 2 GiB, of which the graph needs a little.
LARGEST_SINGLE_FILE = (1 << 31) - (1 << 26)

# The element types that the recipes can quantize or convert.
FLOAT_TYPES = (TensorProto.FLOAT, TensorProto.FLOAT16)

# From this version of the file format on, an initializer does not have to be listed as a graph input too.
IR_VERSION_WITH_PLAIN_INITIALIZERS = 4

# Shape inference needs the values of the small tensors that hold shapes, and cannot read them from external data.
_SMALL_TENSOR_BYTES = 1024


class OnnxEditor:
    """An ONNX model in memory, with its types inferred, that is edited and then saved once.

    Nodes may be added in any order, and unused ones may be left behind. `save` sorts the nodes and removes the rest.

    Args:
        path: The model's file.
        weights: Whether to load the large tensors. Without them, the model refers to the file at `path` for their
            values, so it can be saved only in the same folder.
    """

    def __init__(self, path: Path, weights: bool = True) -> None:
        model = reader.load_model(path)
        load_external_tensors(model, path, max_bytes=_SMALL_TENSOR_BYTES)
        self.model: onnx.ModelProto = onnx.shape_inference.infer_shapes(model)
        if weights:
            load_external_tensors(self.model, path)
        self._used_names = _collect_names(self.graph)

    @property
    def graph(self) -> GraphProto:
        """The model's main graph."""
        return self.model.graph

    def get_initializers(self) -> dict[str, TensorProto]:
        """Return the initializers of the main graph, by name."""
        return {tensor.name: tensor for tensor in self.graph.initializer}

    def get_initializer_types(self) -> dict[str, int]:
        """Return the element type of each initializer of the main graph."""
        return {tensor.name: tensor.data_type for tensor in self.graph.initializer}

    def get_activation_types(self) -> dict[str, int]:
        """Return the element type of each tensor that is not an initializer, as far as shape inference found them."""
        initializers = self.get_initializers()
        element_types = {}
        for value in (*self.graph.input, *self.graph.value_info, *self.graph.output):
            if value.name not in initializers:
                element_types[value.name] = value.type.tensor_type.elem_type
        return element_types

    def reserve_name(self, name: str) -> str:
        """Return `name`, with a number added if a node or tensor has it already. No later call returns it again."""
        unique_name = name
        number = 1
        while unique_name in self._used_names:
            number += 1
            unique_name = f"{name}_{number}"
        self._used_names.add(unique_name)
        return unique_name

    def add_initializer(self, name: str, values: Array) -> str:
        """Add an initializer with a name like `name`, and return the name that it got."""
        name = self.reserve_name(name)
        self.graph.initializer.append(numpy_helper.from_array(np.asarray(values), name))
        return name

    def add_node(self, op: str, inputs: list[str], name: str, **attributes: Any) -> str:
        """Add a node with one output and a name like `name`, and return that name. The output has the same one."""
        name = self.reserve_name(name)
        self.graph.node.append(helper.make_node(op, inputs, [name], name, **attributes))
        return name

    def unshare_initializers(self, node_names: Collection[str]) -> None:
        """Give these nodes their own copies of the float initializers that other nodes read too.

        A library that quantizes or converts an initializer rewires all of its readers. The copies keep it from
        touching the nodes that are to stay as they are.
        """
        read_by_others: set[str] = set()
        for node in self.graph.node:
            if node.name not in node_names:
                read_by_others.update(node.input)
        shared = {}
        for tensor in self.graph.initializer:
            if tensor.data_type in FLOAT_TYPES and tensor.name in read_by_others:
                shared[tensor.name] = tensor

        copy_names: dict[str, str] = {}
        for node in self.graph.node:
            if node.name not in node_names:
                continue
            for index, name in enumerate(node.input):
                if name not in shared:
                    continue
                if name not in copy_names:
                    copy_names[name] = self.add_initializer(f"{name}_float", numpy_helper.to_array(shared[name]))
                node.input[index] = copy_names[name]

    def save(self, path: Path) -> Path:
        """Write the model to `path`, and return that path. Weights that do not fit into it go to `PATH.data`."""
        sort_nodes(self.graph)
        _remove_unused(self.graph)
        weight_bytes = sum(tensors.count_tensor_bytes(tensor) for tensor in tensors.iter_tensors(self.model))
        needs_data_file = weight_bytes > LARGEST_SINGLE_FILE
        data_path = path.with_name(f"{path.name}.data")
        if needs_data_file:
            data_path.unlink(missing_ok=True)  # onnx would append to an existing file.
        onnx.save_model(self.model, path, "protobuf", save_as_external_data=needs_data_file, location=data_path.name)
        return path


def iter_graphs(graph: GraphProto) -> Iterator[GraphProto]:
    """Yield a graph, and then the bodies of its If, Loop and Scan nodes at any depth."""
    yield graph
    for node in graph.node:
        for body in tensors.get_bodies(node):
            yield from iter_graphs(body)


def iter_nodes(graph: GraphProto) -> Iterator[NodeProto]:
    """Yield the nodes of a graph, and then those of its bodies at any depth."""
    for graph_or_body in iter_graphs(graph):
        yield from graph_or_body.node


def get_attribute(node: NodeProto, name: str, default: Any = None) -> Any:
    """Return the value of a node's attribute, or `default` if the node does not have it."""
    for attribute in node.attribute:
        if attribute.name == name:
            return helper.get_attribute_value(attribute)
    return default


def is_dense_constant(node: NodeProto) -> bool:
    """Return whether a node is a Constant that holds an ordinary tensor, which is then `node.attribute[0].t`."""
    return node.op_type == "Constant" and node.attribute[0].HasField("t")


def list_tensors_read(node: NodeProto) -> list[str]:
    """Return the names of a node's inputs, and of every tensor that is read inside its bodies."""
    names = [name for name in node.input if name]
    for body in tensors.get_bodies(node):
        for inner_node in body.node:
            names += list_tensors_read(inner_node)
        names += [value.name for value in body.output]
    return names


def collect_inputs(graph: GraphProto) -> set[str]:
    """Return the names of the tensors that are an input of some node of this graph, not counting its bodies."""
    names: set[str] = set()
    for node in graph.node:
        names.update(node.input)
    return names


def sort_nodes(graph: GraphProto) -> None:
    """Sort a graph's nodes so that each comes after the nodes whose outputs it reads. Their order is otherwise kept."""
    nodes = list(graph.node)
    producer_indices = {}
    for index, node in enumerate(nodes):
        for name in node.output:
            if name:
                producer_indices[name] = index

    # This is a depth-first search with its own stack, since a deep model would pass Python's recursion limit. A node
    # comes to the top twice: first to push its producers, and then, with those placed, to be placed itself.
    order: list[int] = []
    expanded: set[int] = set()
    placed: set[int] = set()
    stack = list(reversed(range(len(nodes))))
    while stack:
        index = stack[-1]
        if index not in expanded:
            expanded.add(index)
            for name in reversed(list_tensors_read(nodes[index])):
                if name in producer_indices and producer_indices[name] not in expanded:
                    stack.append(producer_indices[name])
            continue
        stack.pop()
        if index not in placed:
            placed.add(index)
            order.append(index)

    if order != sorted(order):
        sorted_copy = GraphProto(node=[nodes[index] for index in order])
        del graph.node[:]
        graph.node.extend(sorted_copy.node)


def keep_only_named(entries: MutableSequence[Any], names: Collection[str]) -> None:
    """Delete from a list of initializers or graph inputs, in place, each entry whose name is not in `names`."""
    for index in reversed(range(len(entries))):
        if entries[index].name not in names:
            del entries[index]


def _remove_unused(graph: GraphProto) -> None:
    """Remove the nodes and initializers that no output of a sorted graph depends on."""
    needed = {value.name for value in graph.output}
    for index in reversed(range(len(graph.node))):
        node = graph.node[index]
        if needed.isdisjoint(node.output):
            del graph.node[index]
        else:
            needed.update(list_tensors_read(node))
    keep_only_named(graph.initializer, needed)


def _collect_names(graph: GraphProto) -> set[str]:
    """Return the name of every node and tensor in a graph and its bodies."""
    names: set[str] = set()
    for graph_or_body in iter_graphs(graph):
        names.update(value.name for value in graph_or_body.input)
        names.update(tensor.name for tensor in graph_or_body.initializer)
        for node in graph_or_body.node:
            names.add(node.name)
            names.update(node.output)
    return names


def load_external_tensors(model: onnx.ModelProto, path: Path, max_bytes: float = math.inf) -> None:
    """Read into the model each tensor of up to `max_bytes` whose values are still in a file."""
    # onnx's own loader refuses external data behind a link, which is how the Hugging Face cache stores it.
    for tensor in tensors.iter_tensors(model):
        location = tensors.locate_external_data(tensor, path)
        if location is None:
            continue
        size = tensors.count_tensor_bytes(tensor)
        if size > max_bytes:
            continue
        data_path, offset = location
        with data_path.open("rb") as file:
            file.seek(offset)
            tensor.raw_data = file.read(size)
        tensor.ClearField("external_data")
        tensor.ClearField("data_location")
