"""The search for the nodes that would give one scale to values of very different sizes.

A detector concatenates scores from 0 to 1 with boxes of hundreds of pixels. One scale for both rounds every score to 0,
and the whole output still has a good signal-to-noise ratio.

That is harmless where the small values only go into sums with the large ones, as hidden features do in the next layer.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from harness.models.graph import Graph, Node
from harness.models.operands import MOVERS, SHAPE_READERS, WEIGHT_OPERANDS
from harness.recipes.ort.static.ranges import Range

# An input of a Concat is lost if it would span fewer steps of the output's scale than this, which is about 24 dB.
_MIN_STEPS = 8
# With 4 bits, nearly every input would count as lost.
_MIN_BITS = 8
# A layer makes up for small inputs if its weights for some inputs are this many times those for others.
_MAX_EVEN_WEIGHT_RATIO = 8

_SUMS = frozenset({"Add", "Sub"})
# These leave small values beside large ones, and do not single them out.
_PASSING_OPS = (MOVERS - {"Slice"}) | _SUMS | {"Concat", "Identity", "Resize", "Pad", "Cast", "Expand", "Tile"}
_PASSING_OPS |= {"Relu", "LeakyRelu", "Clip", "Abs", "Neg", "Max", "Min", "AveragePool", "GlobalAveragePool"}
# After these, they may still lie side by side.
_KEEPING_OPS = _PASSING_OPS | {"Slice", "Split", "Gather", "GatherElements", "GatherND", "Mul", "Div", "Where", "Round"}


class _Spread(NamedTuple):
    """The names of the nodes that a mixed tensor reaches, and whether its small values matter to any of them."""

    node_names: set[str]
    is_harmful: bool


def find_mixing_nodes(graph: Graph, ranges: Mapping[str, Range | None], bits: int) -> set[str]:
    """Return the names of the nodes that write or read a tensor in which a part that matters would be lost."""
    max_ratio = 2 ** max(bits, _MIN_BITS) / _MIN_STEPS
    # The width of the narrowest part of each tensor that is put together from several.
    narrowest_parts: dict[str, float] = {}
    names: set[str] = set()
    for node in graph.steps:
        if node.op in MOVERS and node.inputs[0] in narrowest_parts:
            narrowest_parts[node.outputs[0]] = narrowest_parts[node.inputs[0]]
        if node.op != "Concat":
            continue
        widths = [narrowest_parts.get(name) or _measure_width(ranges.get(name)) for name in node.inputs]
        narrowest = min((width for width in widths if width > 0), default=0)
        narrowest_parts[node.outputs[0]] = narrowest
        if 0 < max_ratio * narrowest < _measure_width(ranges.get(node.outputs[0])):
            spread = _follow_mixed_tensor(graph, node)
            if spread.is_harmful:
                names |= spread.node_names
    return names


def find_flat_softmaxes(graph: Graph, ranges: Mapping[str, Range | None], bits: int) -> set[str]:
    """Return the names of the Softmax nodes whose results are all too small for the scale from 0 to 1 that they get."""
    smallest_peak = _MIN_STEPS / 2 ** max(bits, _MIN_BITS)
    softmaxes = [node for node in graph.steps if node.op == "Softmax"]
    return {node.name for node in softmaxes if 0 < _measure_width(ranges.get(node.outputs[0])) < smallest_peak}


def _follow_mixed_tensor(graph: Graph, concat: Node) -> _Spread:
    """Follow the result of a Concat for as long as its small values lie beside its large ones."""
    static_tensors = graph.find_static_tensors()
    mixed_tensors = set(concat.outputs)
    names = {concat.name}
    is_harmful = False
    for node in graph.steps:
        if node.op in SHAPE_READERS or mixed_tensors.isdisjoint(node.reads):
            continue
        names.add(node.name)
        if node.op in WEIGHT_OPERANDS:
            is_harmful |= _has_uneven_weights(graph, node)
        elif node.op not in _PASSING_OPS:
            is_harmful = True
        is_sum_with_other_values = node.op in _SUMS and not set(node.inputs) <= mixed_tensors | static_tensors
        if node.op in _KEEPING_OPS and not is_sum_with_other_values:
            mixed_tensors.update(node.outputs)
    return _Spread(names, is_harmful or not mixed_tensors.isdisjoint(graph.outputs))


def _has_uneven_weights(graph: Graph, layer: Node) -> bool:
    """Return whether a layer may weigh some of its inputs far more than others, or keep them apart."""
    constant = graph.constants.get(layer.get_input(1))
    if constant is None or len(constant.type.shape) < 2 or layer.attributes.get("group", 1) != 1:
        return True
    has_inputs_second = layer.op == "Conv" or layer.attributes.get("transB")
    weights_by_input = np.moveaxis(constant.read().astype(np.float64), 1 if has_inputs_second else 0, 0)
    sizes = np.sqrt(np.square(weights_by_input).reshape(len(weights_by_input), -1).mean(axis=1))
    return bool(sizes.max() > _MAX_EVEN_WEIGHT_RATIO * sizes.min())


def _measure_width(tensor_range: Range | None) -> float:
    """Return the width of a range once it holds 0, as every quantized range does. With no range it is 0."""
    if tensor_range is None:
        return 0
    return max(tensor_range.highest, 0) - min(tensor_range.lowest, 0)
