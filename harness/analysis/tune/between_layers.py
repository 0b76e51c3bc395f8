"""Finds the nodes between a model's layers that `harness tune` tries to leave in float, such as Add and Sigmoid.

A tensor stays in float only if the node that gives it and all nodes that read it do. So leaving out a single node
mostly gains nothing, and the nodes are tried in groups: those that follow one layer, up to the next layers.
"""

from harness.analysis.blame.regions import BEFORE_LAYERS, assign_regions, find_layer_nodes
from harness.models.graph import Graph
from harness.models.operands import SHAPE_READERS, WEIGHT_OPERANDS


def find_following_nodes(graph: Graph, layer_name: str) -> list[str]:
    """Return the names of the nodes that are no layers and that give or read a tensor of one layer's region.

    Args:
        graph: The original model's graph.
        layer_name: A name from the report of blame. One that is not a layer's stands for what comes before the layers.
    """
    layers = find_layer_nodes(graph)
    layer_names = [layer.name for layer in layers]
    region = layer_names.index(layer_name) if layer_name in layer_names else BEFORE_LAYERS
    tensors = {name for name, number in assign_regions(graph, layers).items() if number == region}
    tensors -= _find_sizes(graph)

    names = []
    for node in graph.steps:
        if node.name in layer_names or node.name == layer_name or node.op in SHAPE_READERS:
            continue
        if not tensors.isdisjoint((*node.reads, *node.outputs)):
            names.append(node.name)
    if region != BEFORE_LAYERS:
        # Blame takes a whole If for one layer.
        for body in layers[region].bodies:
            names += [node.name for node in body.all_nodes if node.op not in WEIGHT_OPERANDS]
    return list(dict.fromkeys(names))


def _find_sizes(graph: Graph) -> set[str]:
    """Return the tensors that are computed from shapes and constants alone, which no recipe quantizes."""
    sizes = set(graph.find_static_tensors())
    for node in graph.steps:
        if node.op in SHAPE_READERS or sizes.issuperset(node.reads):
            sizes.update(node.outputs)
    return sizes
