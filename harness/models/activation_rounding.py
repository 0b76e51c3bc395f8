"""Whether a model rounds its activations, which decides how far a sample's result may move with its batch."""

from enum import Enum, auto
from itertools import dropwhile

from harness.models.graph import Graph

_QUANTIZING_OPS = frozenset({"QuantizeLinear", "FakeQuantize", "FakeConvert"})
_ROUNDING_OPS = _QUANTIZING_OPS | {"Round", "MatMulNBits"}
# OpenVINO turns a DequantizeLinear into a Convert, a Subtract and a Multiply.
_DEQUANTIZING_OPS = frozenset({"DequantizeLinear", "Convert", "Subtract", "Multiply"})
_RANGE_OPS = frozenset({"ReduceMin", "ReduceMax"})
# With this value of its attribute, MatMulNBits rounds its input to int8.
_INT8_ACCURACY_LEVEL = 4


class ActivationRounding(Enum):
    """The ways in which a model can round its activations."""

    NONE = auto()
    STATIC = auto()  # The ranges are stored. Rounding amplifies float noise.
    DYNAMIC = auto()  # The ranges are those of the batch, so each sample moves the results of the others a little.


def find_activation_rounding(graph: Graph) -> ActivationRounding:
    """Tell from a graph's operators how it rounds. In doubt, the answer is the one that allows for more."""
    ops = {node.op for node in graph.all_nodes}
    if any(op.startswith("DynamicQuantize") for op in ops):
        return ActivationRounding.DYNAMIC
    if ops.isdisjoint(_ROUNDING_OPS):
        return ActivationRounding.NONE
    # An IR has no operator for dynamic quantization, and spells out the search for the range.
    if ops.isdisjoint(_RANGE_OPS):
        return ActivationRounding.STATIC
    return ActivationRounding.DYNAMIC


def has_activation_quantizers(graph: Graph) -> bool:
    """Return whether a model surely rounds activations to a few bits, and not only its weights."""
    for node in graph.all_nodes:
        if node.op == "MatMulNBits":
            if node.attributes.get("accuracy_level") == _INT8_ACCURACY_LEVEL:
                return True
        elif node.op in _ROUNDING_OPS or node.op.startswith("DynamicQuantize"):
            return True
    return False


def computes_with_rounded_activations(graph: Graph) -> bool:
    """Return whether a model rounds activations on their way, and not just its finished outputs."""
    if not has_activation_quantizers(graph):
        return False
    static_tensors = graph.find_static_tensors()
    nodes = [node for node in graph.steps if not static_tensors.issuperset(node.outputs)]
    later_ops = {node.op for node in dropwhile(lambda node: node.op not in _QUANTIZING_OPS, nodes)}
    # With no such quantizer, it rounds inside a fused operator or a body.
    return not later_ops or not later_ops <= _QUANTIZING_OPS | _DEQUANTIZING_OPS | {"Result"}


def has_calibrated_ranges(graph: Graph) -> bool:
    """Return whether a model quantizes some activation with a range that it stores, as static quantization does."""
    static_tensors = graph.find_static_tensors()
    for node in graph.steps:
        if node.op in _QUANTIZING_OPS and node.inputs[0] not in static_tensors and node.inputs[1] in static_tensors:
            return True
    return any(node.op in _QUANTIZING_OPS for node in graph.inner_nodes)
