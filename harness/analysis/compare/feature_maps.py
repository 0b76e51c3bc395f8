"""The outputs that are maps of features, which a model gives beside the results that it computes from them.

Inner activations bear more noise than results do, so such a map is graded by its cosine, as embeddings are.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from harness.analysis.compare.neighbours import compute_cosines
from harness.checks.pairing import OutputPair
from harness.models.file import ModelFile
from harness.models.graph import Graph
from harness.models.operands import SHAPE_READERS, WEIGHT_OPERANDS

_MAP_RANK = 4
# A map with fewer channels may be a first guess at the result, which later layers refine.
_MIN_CHANNELS = 64
# These operators, of either format, gather activations into an output.
_JOINING_OP = "Concat"
_PASSING_OPS = frozenset({"Cast", "Convert", "Identity", "Interpolate", "Resize", "Result", "Upsample"})
_DECIMALS = 4


def find_inner_outputs(model: ModelFile) -> set[str]:
    """Return the names of the outputs that consist of activations which later layers of the model read."""
    graph = model.reader.read_graph(model.path)
    inner_tensors = _find_tensors_before_layers(graph)
    names = set()
    # The graph of a stateful IR has further outputs at its end, which the signature lacks.
    for name, tensor in zip(model.signature.outputs, graph.outputs, strict=False):
        if inner_tensors.issuperset(_iter_sources(graph, tensor)):
            names.add(name)
    return names


def measure_map_cosine(pairs: Iterable[OutputPair]) -> float | None:
    """Return the mean cosine between the two models' channels at each place, or None unless those are many."""
    cosines = []
    for pair in pairs:
        if pair.original.ndim != _MAP_RANK or pair.original.shape[1] < _MIN_CHANNELS:
            return None
        cosines.append(compute_cosines(np.moveaxis(pair.original, 1, -1), np.moveaxis(pair.changed, 1, -1)))
    return round(float(np.concatenate(cosines).mean()), _DECIMALS)


def _find_tensors_before_layers(graph: Graph) -> set[str]:
    """Return the tensors whose values reach a layer that has weights."""
    tensors: set[str] = set()
    for node in reversed(graph.steps):
        leads_to_layer = node.op not in SHAPE_READERS and not tensors.isdisjoint(node.outputs)
        if node.op in WEIGHT_OPERANDS or leads_to_layer:
            tensors.update(node.reads)
    return tensors


def _iter_sources(graph: Graph, tensor: str) -> Iterator[str]:
    """Yield the tensors that were resized and joined to make this one, or else itself."""
    node = graph.producers.get(tensor)
    if node is not None and node.op == _JOINING_OP:
        for name in node.inputs:
            yield from _iter_sources(graph, name)
    elif node is not None and node.op in _PASSING_OPS:
        yield from _iter_sources(graph, node.inputs[0])
    else:
        yield tensor
