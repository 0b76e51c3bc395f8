"""The search for the nodes that would give one scale to values of very different sizes.

A detector concatenates scores from 0 to 1 with boxes of hundreds of pixels. One scale for both rounds every score to 0,
and the whole output still has a good signal-to-noise ratio.
"""

from collections.abc import Mapping

from harness.models.graph import Graph, Node
from harness.models.operands import MOVERS, SHAPE_READERS
from harness.recipes.ort.static.ranges import Range

# An input of a Concat is lost if it would span fewer steps of the output's scale than this, which is about 24 dB.
_MIN_STEPS = 8
# With 4 bits, nearly every input would count as lost.
_MIN_BITS = 8
# After these operators, small values still lie beside large ones.
_KEEPING_OPS = MOVERS | {"Concat", "Split", "Gather", "GatherElements", "GatherND", "Identity", "Resize", "Pad"}
_KEEPING_OPS |= {"Add", "Sub", "Mul", "Div", "Relu", "Cast", "Where", "Expand", "Tile"}


def find_mixing_nodes(graph: Graph, ranges: Mapping[str, Range | None], bits: int) -> set[str]:
    """Return the names of the nodes that write or read a tensor in which a part would be lost to rounding."""
    max_ratio = 2 ** max(bits, _MIN_BITS) / _MIN_STEPS
    mixed_tensors: set[str] = set()
    names = set()
    for node in graph.steps:
        reads_mixed = node.op not in SHAPE_READERS and not mixed_tensors.isdisjoint(node.inputs)
        if reads_mixed or (node.op == "Concat" and _loses_an_input(node, ranges, max_ratio)):
            names.add(node.name)
            if node.op in _KEEPING_OPS:
                mixed_tensors.update(node.outputs)
    return names


def _loses_an_input(concat: Node, ranges: Mapping[str, Range | None], max_ratio: float) -> bool:
    whole_width = _measure_width(ranges.get(concat.outputs[0]))
    return any(0 < max_ratio * _measure_width(ranges.get(name)) < whole_width for name in concat.inputs)


def _measure_width(tensor_range: Range | None) -> float:
    """Return the width of a range once it holds 0, as every quantized range does. With no range it is 0."""
    if tensor_range is None:
        return 0
    return max(tensor_range.highest, 0) - min(tensor_range.lowest, 0)
