"""Finding the outputs of a model that are class labels, such as the result of an ArgMax.

A label is either the same as another or not, while two counts can be close. Both may be integers, so an output's type
does not tell them apart. This module follows values through the graph from the node that chose them.
"""

from harness.models.file import ModelFile
from harness.models.graph import Graph, Node
from harness.models.operands import CHOOSING_OPS, MOVERS

# The operators that choose a class, each with the index of the output that holds it.
_CLASS_OUTPUT_INDEX = {
    **dict.fromkeys(("ArgMax", "ArgMin", "LinearClassifier", "SVMClassifier", "TreeEnsembleClassifier"), 0),
    "TopK": 1,
}
# The operators whose output is a class if their first input is one.
_PASS_THROUGH_OPS = MOVERS | {"Cast", "Convert", "Identity", "LabelEncoder"}
# The operators that look up their second input in a table, which is their first.
_LOOKUP_OPS = frozenset({"Gather", "ArrayFeatureExtractor"})
# The operators whose result is one of two classes.
_COMPARISON_OPS = frozenset({"Equal", "Greater", "GreaterEqual", "GreaterOrEqual", "Less", "LessEqual", "LessOrEqual"})
# The further operators that a map of classes may go through as their first input. They resize, crop or combine it.
_MAP_OPS = frozenset(
    {
        *("Resize", "Upsample", "Interpolate", "Expand", "Broadcast", "Tile", "Pad", "StridedSlice"),
        *("Split", "VariadicSplit", "Gather", "GatherElements", "GatherND", "Compress"),
        *("Mod", "FloorMod", "Clip", "Clamp", "And", "Or", "Not", "LogicalAnd", "LogicalOr", "LogicalNot"),
    }
)
_ARITHMETIC_OPS = frozenset({"Add", "Sub", "Subtract", "Mul", "Multiply"})


def find_class_outputs(model: ModelFile) -> set[str]:
    """Return the names of the model's outputs that hold classes, even if those were resized, joined or renumbered."""
    graph = model.reader.read_graph(model.path)
    static_tensors = graph.find_static_tensors()
    class_tensors: set[str] = set()
    for node in graph.steps:
        if node.op in _CLASS_OUTPUT_INDEX:
            index = _CLASS_OUTPUT_INDEX[node.op]
            class_tensors.update(node.outputs[index : index + 1])
        elif node.op in _COMPARISON_OPS or _passes_on_classes(node, class_tensors, static_tensors):
            class_tensors.update(node.outputs)
    return {name for name, tensor in _map_output_tensors(model, graph).items() if tensor in class_tensors}


def find_picked_outputs(model: ModelFile) -> set[str]:
    """Return the names of the outputs that are beyond doubt a node's choice of class, because little was done to it.

    Which figures a baseline has depends on this set, so it must not change between releases.
    """
    graph = model.reader.read_graph(model.path)
    return {name for name, tensor in _map_output_tensors(model, graph).items() if _is_picked(graph, tensor)}


def _map_output_tensors(model: ModelFile, graph: Graph) -> dict[str, str]:
    # An IR's graph has names of its own for its outputs, and the graph of a stateful IR has extra outputs at the end.
    return dict(zip(model.signature.outputs, graph.outputs, strict=False))


def _passes_on_classes(node: Node, class_tensors: set[str], static_tensors: frozenset[str]) -> bool:
    """Return whether a node's outputs hold classes because its inputs do."""
    if node.op in _LOOKUP_OPS and node.get_input(0) in static_tensors:
        return node.get_input(1) in class_tensors
    if node.op in CHOOSING_OPS:
        return not class_tensors.isdisjoint(node.inputs[1:])
    if node.op == "Concat":
        return not class_tensors.isdisjoint(node.inputs)
    if node.op in _ARITHMETIC_OPS:
        # A mask times an amount is an amount.
        computed_inputs = set(node.inputs) - static_tensors
        return bool(computed_inputs) and computed_inputs <= class_tensors
    passes_on_first_input = node.op in _PASS_THROUGH_OPS or node.op in _MAP_OPS
    return passes_on_first_input and node.get_input(0) in class_tensors


def _is_picked(graph: Graph, tensor: str) -> bool:
    """Return whether a tensor is a node's choice of class, perhaps moved, cast or looked up in a constant table."""
    # A producer comes before its consumers, so one pass from the end meets each node on the way back.
    for node in reversed(graph.steps):
        if tensor not in node.outputs:
            continue
        if node.op in _PASS_THROUGH_OPS:
            tensor = node.get_input(0)
        elif node.op in _LOOKUP_OPS:
            # An entry of a table of activations may be an amount, wherever its index comes from.
            if node.get_input(0) not in graph.find_static_tensors():
                return False
            tensor = node.get_input(1)
        else:
            return _CLASS_OUTPUT_INDEX.get(node.op) == node.outputs.index(tensor)
    return False
