"""The entering of an If by a recipe. Each branch is built as a model of its own, and is then put back.

A merged decoder has all of its layers in two such branches, one for the first call and one for the others.
"""

import logging
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from onnx import AttributeProto, GraphProto, NodeProto

from harness.data.batch_file import BatchFile
from harness.data.sample import Tensors
from harness.models.graph import Graph
from harness.models.onnx import reader, upgrade
from harness.models.onnx.branches import list_captured, replace_branch, save_branch, share_equal_weights
from harness.models.onnx.editor import OnnxEditor
from harness.recipes.constant_weights import store_computed_constants
from harness.recipes.probe import ActivationProbe
from harness.recipes.protocol import Calibration
from harness.recipes.runtime_types import declare_missing_types
from harness.weights.layers import find_layers

_logger = logging.getLogger(__name__)

# A recipe's work on one file. It gets that file, the path of its result, and the calibration data.
BuildStep = Callable[[Path, Path, Calibration], None]


def has_layers_only_in_bodies(graph: Graph) -> bool:
    """Return whether a model has layers, and all of them lie inside an If, Loop or Scan."""
    if not graph.inner_nodes:
        return False
    layer_nodes = {layer.node for layer in find_layers(graph)}
    return bool(layer_nodes) and layer_nodes.isdisjoint(graph.nodes)


def build_branches(model: Path, result: Path, calibration: Calibration, step: BuildStep, needs_data: bool) -> None:
    """Apply a step to each branch that has layers, of the If nodes in a model's main graph, and write the result.

    Args:
        model: A private copy of the model, whose nodes have names.
        result: The file to write.
        calibration: The model's feeds. A branch gets what it received for those that took it.
        step: The work on one branch.
        needs_data: Whether a branch that no feed takes has to stay as it is.
    """
    editor = OnnxEditor(model)
    captured_names = _list_captured_by_branches(editor.graph)
    declare_missing_types(editor, model, captured_names)
    store_computed_constants(editor, reader.read_graph(model), captured_names)
    built_branches = []
    for node, attribute in _list_branches(editor.graph):
        with tempfile.TemporaryDirectory(dir=model.parent) as folder:
            branch_model = Path(folder, "branch.onnx")
            input_names = save_branch(editor, attribute.g, branch_model)
            title = f"the {attribute.name} of {node.name!r}"
            if input_names is None:
                _logger.info(f"Left {title} in float, since it reads a tensor of unknown type.")
                continue
            upgrade.upgrade(branch_model, opset=1)
            if not find_layers(reader.read_graph(branch_model)):
                continue
            feeds = BatchFile(Path(folder, "feeds"))
            feeds.write(_iter_branch_feeds(model, calibration, node, attribute.name, input_names))
            if needs_data and next(iter(feeds), None) is None:
                _logger.info(f"Left {title} in float, since no calibration sample takes it.")
                continue
            built_model = Path(folder, "built.onnx")
            step(branch_model, built_model, feeds)
            replace_branch(editor, attribute.g, built_model)
            built_branches.append(attribute.g)
    share_equal_weights(editor, built_branches)
    editor.save(result)


def _list_branches(graph: GraphProto) -> list[tuple[NodeProto, AttributeProto]]:
    branches = []
    for node in graph.node:
        if node.op_type == "If":
            branches += [(node, attribute) for attribute in node.attribute]
    return branches


def _list_captured_by_branches(graph: GraphProto) -> set[str]:
    return {name for _, attribute in _list_branches(graph) for name in list_captured(attribute.g)}


def _iter_branch_feeds(
    model: Path, calibration: Calibration, node: NodeProto, branch_name: str, input_names: list[str]
) -> Iterator[Tensors]:
    """Yield the tensors that a branch captures, for each feed of the model that takes it."""
    if next(iter(calibration), None) is None:
        return
    condition = node.input[0]
    for values in ActivationProbe(model, {condition, *input_names}, calibration):
        if bool(values[condition].item()) == (branch_name == "then_branch"):
            yield {name: values[name] for name in input_names}
