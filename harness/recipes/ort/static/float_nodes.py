"""The nodes that static quantization leaves in float, since no range suits them or the quantizer fails on them."""

import logging
from collections.abc import Mapping
from typing import Any

from harness.core.text import pluralize, quote_names
from harness.models.graph import Graph
from harness.recipes.ort.quantizer import QUANT_TYPES
from harness.recipes.ort.static.mixed_ranges import find_flat_softmaxes, find_mixing_nodes
from harness.recipes.ort.static.ranges import Range
from harness.recipes.size_arithmetic import find_size_nodes

# What a recipe logs at the INFO level is collected as a note for the user.
_logger = logging.getLogger(__name__)

_Options = Mapping[str, Any]
_Ranges = Mapping[str, Range | None]

LAYER_OPS = ("Conv", "ConvTranspose", "Gemm", "MatMul")


def drop_unquantizable_nodes(
    selected: set[str], graph: Graph, ranges: _Ranges, mask_nodes: set[str], options: _Options
) -> set[str]:
    """Return the selected nodes without those that must stay in float, and tell the user why each of those does.

    Args:
        selected: The names of the nodes that the options ask to quantize.
        graph: The float model's graph.
        ranges: What calibration found for each float activation of those nodes.
        mask_nodes: The names of the nodes that handle an attention mask.
        options: Those of the `Static` recipe.
    """
    mask_nodes = mask_nodes | _find_nodes_without_range(graph, ranges)
    bits = QUANT_TYPES[options["activation_type"]].bits
    selected = leave_in_float(selected, mask_nodes, "handle masks or infinite values")
    selected = leave_in_float(selected, find_size_nodes(graph, set(ranges)), "compute sizes or indices")
    selected = leave_in_float(selected, find_mixing_nodes(graph, ranges, bits), "mix values of very different sizes")
    selected = leave_in_float(selected, find_flat_softmaxes(graph, ranges, bits), "give only tiny probabilities")
    selected = leave_in_float(
        selected, _find_softmaxes_without_range(graph, ranges), "compute a softmax in float64 or in an unknown type"
    )
    if options["per_channel"] and options["quant_format"] == "qdq" and not options["disable_quantize_bias"]:
        selected = leave_in_float(selected, _find_wide_normalizations(graph, options), "normalize over several axes")
    if options["quant_format"] == "qoperator":
        selected = leave_in_float(selected, _find_nodes_before_bodies(graph), "give a tensor to an If, Loop or Scan")
        selected = leave_in_float(selected, _find_nodes_of_unknown_type(graph, ranges), "follow a fused operator")
    return selected


def leave_in_float(selected: set[str], node_names: set[str], reason: str) -> set[str]:
    """Return the selected nodes without some, and tell the user of those. `reason` says what they do."""
    left_names = sorted(selected & node_names)
    if left_names:
        _logger.info(f"Left {pluralize(len(left_names), 'node')} in float that {reason}: {quote_names(left_names)}.")
    return selected - node_names


def _find_nodes_without_range(graph: Graph, ranges: _Ranges) -> set[str]:
    """Return the nodes that read or write a tensor for which calibration found no usable range."""
    unusable = {name for name, tensor_range in ranges.items() if tensor_range is None}
    return {node.name for node in graph.nodes if unusable.intersection(node.inputs + node.outputs)}


def _find_softmaxes_without_range(graph: Graph, ranges: _Ranges) -> set[str]:
    """Return the Softmax nodes that are in float64, or whose type is not known. The quantizer fails on those."""
    return {node.name for node in graph.nodes if node.op == "Softmax" and node.outputs[0] not in ranges}


def _find_wide_normalizations(graph: Graph, options: _Options) -> set[str]:
    """Return the LayerNormalization nodes whose bias has a second axis, on which quantizing per channel fails."""
    names = set()
    for node in graph.nodes:
        bias = graph.constants.get(node.get_input(2)) if node.op == "LayerNormalization" else None
        if bias is None or len(bias.type.shape) < 2 or bias.type.shape[1] == 1:
            continue
        # The quantizer finds a scale for each row and applies one to each column, which works out for a square.
        is_square = bias.type.shape[0] == bias.type.shape[1]
        if not (is_square and options["qdq_disable_weight_adjust_for_int32_bias"]):
            names.add(node.name)
    return names


def _find_nodes_of_unknown_type(graph: Graph, ranges: _Ranges) -> set[str]:
    """Return the layers whose input has no inferred type, and so no range. The qoperator format fails on those."""
    static_tensors = graph.find_static_tensors()
    names = set()
    for node in graph.nodes:
        is_layer = node.op in (*LAYER_OPS, "Attention")
        if is_layer and node.inputs[0] not in ranges and node.inputs[0] not in static_tensors:
            names.add(node.name)
    return names


def _find_nodes_before_bodies(graph: Graph) -> set[str]:
    """Return the nodes whose results a body reads. The qoperator format would give those only as codes."""
    captured: set[str] = set()
    for node in graph.nodes:
        for body in node.bodies:
            captured.update(body.captured)
    return {node.name for node in graph.nodes if captured.intersection(node.outputs)}
