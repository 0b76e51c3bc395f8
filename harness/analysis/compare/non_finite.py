"""The search for the node in which a NaN starts, for a second model that gives one."""

import tempfile
from itertools import islice
from pathlib import Path

import numpy as np

from harness.analysis.blame.model_copy import ModelCopy
from harness.analysis.compare.model_pair import SECOND, ModelPair
from harness.data.sample import Array, Tensors
from harness.models.graph import Graph, Node

_MAX_FEEDS = 32


def describe_nan_source(models: ModelPair) -> str | None:
    """Say in which node the second model's NaN starts, or return None if its first feeds give no NaN."""
    subject = models.make_subject(SECOND)
    session = subject.load()
    for feed in islice(subject.inputs(), _MAX_FEEDS):
        if not any(map(_has_nan, session(feed))):
            continue
        with tempfile.TemporaryDirectory(prefix="harness-") as folder:
            model = ModelCopy(models.get_file(SECOND), Path(folder, "second"))
            return _describe_first_nan(model.graph, model.compute_all_tensors(feed))
    return None


def _describe_first_nan(graph: Graph, values: Tensors) -> str | None:
    source = _find_first_nan(graph, values)
    if source is None:
        return None
    cause = _find_first_infinity(source, graph, values)
    finding = f"The first NaN of the second model comes from {_name_node(source)}"
    if cause is source:
        return f"{finding}. Check its constants, or leave it and the layer before it in float32."
    return f"{finding}, which gets an infinity from {_name_node(cause)}. Leave the nodes between them in float32."


def _find_first_nan(graph: Graph, values: Tensors) -> Node | None:
    for node in graph.steps:
        if any(_has_nan(values.get(name)) for name in node.outputs):
            return node
    return None


def _find_first_infinity(node: Node, graph: Graph, values: Tensors) -> Node:
    """Follow the infinite inputs of a node back to the node that gave the first. With none, that is the node itself."""
    while True:
        infinite_inputs = [name for name in node.inputs if name in values and np.isinf(values[name]).any()]
        if not infinite_inputs:
            return node
        node = graph.producers[infinite_inputs[0]]


def _has_nan(values: Array | None) -> bool:
    return isinstance(values, np.ndarray) and values.dtype.kind == "f" and bool(np.isnan(values).any())


def _name_node(node: Node) -> str:
    return f"{node.name!r} ({node.op})"
