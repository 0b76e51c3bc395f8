"""The search for the nodes that compute shapes, sizes and indices in floats, which no recipe may round.

Calibration shows such a number at a few input sizes only. At another size its range clips it, and the output has the
wrong length. Even within the range, a rounded index picks another element.
"""

from harness.models.graph import Graph, Node
from harness.models.operands import SHAPE_READERS, WEIGHT_OPERANDS

_FROM_SECOND_ON = slice(1, None)
_SECOND = slice(1, 2)
# The inputs of each operator that are a shape, a size or an index.
_SIZE_INPUTS = {
    **dict.fromkeys(("Reshape", "Expand", "Tile", "Slice", "Split", "TopK", "Resize", "Upsample"), _FROM_SECOND_ON),
    **dict.fromkeys(("Gather", "GatherElements", "GatherND", "ScatterElements", "ScatterND", "Pad"), _SECOND),
    **dict.fromkeys(("Range", "ConstantOfShape"), slice(None)),
    **dict.fromkeys(("GridSample", "RoiAlign"), _SECOND),
    "OneHot": slice(0, 2),
}
# These choose among values by comparing them. What goes into them is the network's ordinary signal.
_CHOOSING_OPS = frozenset(
    {"ArgMax", "ArgMin", "TopK", "NonMaxSuppression", "NonZero", "Multinomial"}
    | {"Greater", "GreaterOrEqual", "Less", "LessOrEqual", "Equal"}
)


def find_size_nodes(graph: Graph, float_tensors: set[str]) -> set[str]:
    """Return the names of the nodes, other than layers, that read or write a float which is a size or an index."""
    size_tensors = (_find_tensors_from_shapes(graph) | _find_tensors_for_shapes(graph)) & float_tensors
    size_tensors -= graph.find_static_tensors()
    names = set()
    for node in graph.steps:
        if not _ends_search(node) and size_tensors.intersection(node.inputs + node.outputs):
            names.add(node.name)
    return names


def _ends_search(node: Node) -> bool:
    return node.op in WEIGHT_OPERANDS or node.op in _CHOOSING_OPS or node.op in SHAPE_READERS


def _find_tensors_from_shapes(graph: Graph) -> set[str]:
    """Return the tensors whose values follow from shapes and constants alone, such as a length to divide by."""
    static_tensors = graph.find_static_tensors()
    from_shapes: set[str] = set()
    # The tensors that have a constant's values, in a shape that varies.
    filled: set[str] = set()
    for node in graph.steps:
        varying_inputs = set(node.reads) - static_tensors
        # The sizes that these take do not reach their values.
        takes_only_a_shape = node.op in ("ConstantOfShape", "Expand", "Reshape", "Tile", "Slice", "Gather")
        if takes_only_a_shape and (node.op == "ConstantOfShape" or node.inputs[0] in static_tensors):
            if varying_inputs <= from_shapes:
                filled.update(node.outputs)
            continue
        if varying_inputs and varying_inputs <= filled:
            filled.update(node.outputs)
            if node.op == "CumSum":  # A running sum of ones counts positions.
                from_shapes.update(node.outputs)
        is_from_shapes = bool(varying_inputs) and varying_inputs <= from_shapes and not _ends_search(node)
        if node.op in SHAPE_READERS or is_from_shapes:
            from_shapes.update(node.outputs)
    return from_shapes


def _find_tensors_for_shapes(graph: Graph) -> set[str]:
    """Return the tensors from which a shape or an index is computed, back to the last layer or choice."""
    for_shapes: set[str] = set()
    for node in reversed(graph.steps):
        if node.op in _SIZE_INPUTS:
            for_shapes.update(node.inputs[_SIZE_INPUTS[node.op]])
        if not _ends_search(node) and for_shapes.intersection(name for name in node.outputs if name):
            for_shapes.update(node.inputs)
    return for_shapes
