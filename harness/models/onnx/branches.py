"""The branches of an If as models of their own, so that a tool which knows no bodies can work on them.

A branch *captures* the tensors that it reads from the graph around it. In the branch's model, a captured constant is an
initializer, and any other captured tensor is an input.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path

import onnx
import xxhash
from onnx import GraphProto, TensorProto, ValueInfoProto, helper

from harness.models.onnx import tensors
from harness.models.onnx.editor import (
    FLOAT_TYPES,
    OnnxEditor,
    collect_inputs,
    is_dense_constant,
    iter_graphs,
    iter_nodes,
    keep_only_named,
    sort_nodes,
)

# A smaller tensor stays in each branch that has it, where the optimizer finds it more easily.
_MIN_SHARED_BYTES = 1024


def save_branch(editor: OnnxEditor, branch: GraphProto, path: Path) -> list[str] | None:
    """Write a branch as a model, and return the names of its inputs. The result is None if one has no known type."""
    constants = _find_constants(editor.graph)
    declared = {value.name: value for value in (*editor.graph.input, *editor.graph.value_info, *editor.graph.output)}
    graph = GraphProto()
    graph.CopyFrom(branch)
    for name in list_captured(branch):
        if name in constants:
            graph.initializer.append(constants[name])
            graph.initializer[-1].name = name
        elif name in declared and declared[name].type.tensor_type.elem_type:
            graph.input.append(declared[name])
        else:
            return None
    model = helper.make_model(graph, opset_imports=editor.model.opset_import, ir_version=editor.model.ir_version)
    onnx.save_model(model, path, "protobuf", save_as_external_data=True, location=f"{path.name}.data")
    return [value.name for value in graph.input]


def replace_branch(editor: OnnxEditor, branch: GraphProto, path: Path) -> None:
    """Replace a branch with the graph of a model that was made from its file, and has the same inputs and outputs."""
    graph = OnnxEditor(path).graph
    # The dynamic quantizer sorts nodes with no regard for what their bodies read. Only a main graph may be unsorted.
    sort_nodes(graph)
    # A branch may not repeat a name of the graphs around it, and a tool gives the same names to all that it makes.
    new_names = sorted(_collect_defined(graph) - _collect_defined(branch) - {value.name for value in graph.input})
    _rename(graph, {name: editor.reserve_name(f"{name}_in_branch") for name in new_names})
    del graph.input[:]
    del graph.value_info[:]
    graph.name = branch.name
    branch.CopyFrom(graph)


def share_equal_weights(editor: OnnxEditor, branches: Iterable[GraphProto]) -> None:
    """Move each large tensor that several branches have into the main graph, so that it is stored once."""
    holders = defaultdict[tuple[int, tuple[int, ...], bytes], list[tuple[GraphProto, str]]](list)
    for branch in branches:
        for tensor in branch.initializer:
            if tensors.count_tensor_bytes(tensor) >= _MIN_SHARED_BYTES:
                content = xxhash.xxh3_128_digest(onnx.numpy_helper.to_array(tensor).tobytes())
                holders[tensor.data_type, tuple(tensor.dims), content].append((branch, tensor.name))
    for (first_branch, first_name), *others in holders.values():
        if not others:
            continue
        shared_name = editor.reserve_name(f"{first_name}_shared")
        editor.graph.initializer.append(_find_constants(first_branch)[first_name])
        editor.graph.initializer[-1].name = shared_name
        for branch, name in [(first_branch, first_name), *others]:
            keep_only_named(branch.initializer, {tensor.name for tensor in branch.initializer} - {name})
            _rename(branch, {name: shared_name})


def rename_shadowing_tensors(editor: OnnxEditor) -> None:
    """Give new names to the tensors in bodies that have those of the model's outputs, which tools take for the same."""
    output_names = {value.name for value in editor.graph.output}
    for node in editor.graph.node:
        for body in tensors.get_bodies(node):
            shadowing_names = sorted(_collect_defined(body) & output_names)
            _rename(body, {name: editor.reserve_name(f"{name}_in_body") for name in shadowing_names})


def list_weights_shared_with_bodies(editor: OnnxEditor) -> list[str]:
    """Return the float initializers that both a node of the main graph and a body read."""
    read_in_bodies: set[str] = set()
    for node in editor.graph.node:
        for body in tensors.get_bodies(node):
            read_in_bodies.update(list_captured(body))
    shared_names = read_in_bodies & collect_inputs(editor.graph)
    element_types = editor.get_initializer_types()
    return sorted(name for name in shared_names if element_types.get(name) in FLOAT_TYPES)


def give_bodies_own_weights(editor: OnnxEditor) -> None:
    """Let the bodies read copies of those initializers, so that a tool may replace the main graph's."""
    initializers = editor.get_initializers()
    copy_names = {}
    for name in list_weights_shared_with_bodies(editor):
        copy_names[name] = editor.add_initializer(f"{name}_float", onnx.numpy_helper.to_array(initializers[name]))
    for node in editor.graph.node:
        for body in tensors.get_bodies(node):
            _rename(body, copy_names)


def _find_constants(graph: GraphProto) -> dict[str, TensorProto]:
    constants = {tensor.name: tensor for tensor in graph.initializer}
    for node in graph.node:
        if is_dense_constant(node):
            constants[node.output[0]] = node.attribute[0].t
    return constants


def _collect_defined(graph: GraphProto) -> set[str]:
    """Return the names of the tensors that a graph or its bodies store, compute or take as inputs."""
    names: set[str] = set()
    for graph_or_body in iter_graphs(graph):
        names.update(value.name for value in (*graph_or_body.input, *graph_or_body.initializer))
        names.update(sparse.values.name for sparse in graph_or_body.sparse_initializer)
        for node in graph_or_body.node:
            names.update(node.output)
    return names - {""}


def list_captured(branch: GraphProto) -> list[str]:
    """Return the names of the tensors that a body reads from the graphs around it."""
    read_names = {value.name for value in branch.output}
    for node in iter_nodes(branch):
        read_names.update(node.input)
    return sorted(read_names - _collect_defined(branch) - {""})


def _rename(graph: GraphProto, new_names: Mapping[str, str]) -> None:
    """Rename tensors wherever a graph or its bodies name them."""
    for graph_or_body in iter_graphs(graph):
        entries: list[ValueInfoProto | TensorProto] = [*graph_or_body.input, *graph_or_body.output]
        entries += [*graph_or_body.value_info, *graph_or_body.initializer]
        for entry in entries:
            entry.name = new_names.get(entry.name, entry.name)
        for node in graph_or_body.node:
            node.input[:] = [new_names.get(name, name) for name in node.input]
            node.output[:] = [new_names.get(name, name) for name in node.output]
