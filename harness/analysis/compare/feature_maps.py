"""The outputs that are maps of features, which a model gives beside the results that it computes from them.

The inner activations of a sound model often have a few dB less than its results, so such a map may be noisier.
"""

from harness.models.file import ModelFile
from harness.models.graph import Graph
from harness.models.operands import SHAPE_READERS, WEIGHT_OPERANDS

_MAP_RANK = 4
# A map with fewer channels may be a first guess at the result, which later layers refine.
_MIN_CHANNELS = 64
# These operators, of either format, gather activations into an output.
_JOINING_OP = "Concat"
_PASSING_OPS = frozenset({"Cast", "Convert", "Identity", "Interpolate", "Resize", "Result", "Upsample"})


def find_inner_outputs(model: ModelFile) -> set[str]:
    """Return the names of the outputs that consist of activations which later layers of the model read."""
    graph = model.reader.read_graph(model.path)
    inner_tensors = _find_tensors_before_layers(graph)
    names = set()
    # The graph of a stateful IR has further outputs at its end, which the signature lacks.
    for name, tensor in zip(model.signature.outputs, graph.outputs, strict=False):
        if _find_sources(graph, tensor) <= inner_tensors:
            names.add(name)
    return names


def has_many_channels(shape: tuple[int, ...]) -> bool:
    """Return whether a batch of this shape is maps with many channels, whether those come first or last."""
    if len(shape) != _MAP_RANK:
        return False
    _, first_size, middle_size, last_size = shape
    has_channels_first = middle_size == last_size
    return first_size >= _MIN_CHANNELS and (has_channels_first or last_size >= _MIN_CHANNELS)


def _find_tensors_before_layers(graph: Graph) -> set[str]:
    """Return the tensors whose values reach a layer that has weights."""
    tensors: set[str] = set()
    for node in reversed(graph.steps):
        leads_to_layer = node.op not in SHAPE_READERS and not tensors.isdisjoint(node.outputs)
        if node.op in WEIGHT_OPERANDS or leads_to_layer:
            tensors.update(node.reads)
    return tensors


def _find_sources(graph: Graph, output: str) -> set[str]:
    """Return the tensors that were resized and joined to make an output, or else that output itself."""
    sources = set()
    seen = set()
    waiting = [output]
    while waiting:
        tensor = waiting.pop()
        if tensor in seen:
            continue
        seen.add(tensor)
        node = graph.producers.get(tensor)
        if node is not None and node.op == _JOINING_OP:
            waiting.extend(node.inputs)
        elif node is not None and node.op in _PASSING_OPS:
            waiting.append(node.inputs[0])
        else:
            sources.add(tensor)
    return sources
