"""The faults of a decoder's cache. They leave a full pass as it was, so only decoding shows them."""

from collections.abc import Sequence
from typing import NamedTuple

from harness.core.text import sort_by_numbers
from harness.language.layout import list_past_inputs
from harness.models.file import ModelFile
from harness.models.graph import Graph
from harness.models.patching import Patch, ScaleTensor, SwapTensors


class CachePair(NamedTuple):
    """Two neighbouring tensors of the cache, which are one layer's keys and values, by their names in the graph.

    Attributes:
        name: What reports call the place.
        keys: The first tensor.
        values: The second tensor.
    """

    name: str
    keys: str
    values: str


def find_cache_pairs(model: ModelFile, graph: Graph) -> list[CachePair]:
    """Return the cache of a model, which is its past inputs or its state. Most models have none."""
    signature = model.signature
    graph_names = dict(zip((port.name for port in signature.inputs), graph.inputs, strict=True))
    float_ports = [port for port in list_past_inputs(signature) if port.dtype.startswith(("f", "bf"))]
    tensors = {port.name: graph_names[port.name] for port in float_ports}
    if signature.state:
        reads = [node for node in graph.nodes if node.op == "ReadValue"]
        tensors = {node.attributes["variable_id"]: node.outputs[0] for node in reads}
    names = sort_by_numbers(tensors)
    name_pairs = zip(names[::2], names[1::2], strict=False)
    return [CachePair(first, tensors[first], tensors[second]) for first, second in name_pairs]


def lose_cache(pair: CachePair, _size: float) -> Sequence[Patch]:
    """Let a layer read zeros in place of its cache."""
    return [ScaleTensor(pair.keys, 0), ScaleTensor(pair.values, 0)]


def swap_cache(pair: CachePair, _size: float) -> Sequence[Patch]:
    """Let a layer read its cached keys as values, and its values as keys."""
    return [SwapTensors(pair.keys, pair.values)]


def rescale_cache(pair: CachePair, factor: float) -> Sequence[Patch]:
    """Multiply a layer's cached values at each step, as a wrong scale of a quantized cache does."""
    return [ScaleTensor(pair.values, factor)]
