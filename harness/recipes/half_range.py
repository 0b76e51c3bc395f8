"""The keeping of nodes in float32 whose values float16 cannot hold.

A CPU computes a float16 model in float32, so its outputs do not show the overflow that other hardware would suffer.
"""

import logging
from pathlib import Path

import numpy as np
from onnx import NodeProto, TensorProto

from harness.core.text import pluralize, quote_names
from harness.data.mask_values import find_mask_values
from harness.data.sample import Array
from harness.models.graph import Graph
from harness.models.onnx.editor import OnnxEditor, get_attribute
from harness.recipes.probe import ActivationProbe
from harness.recipes.protocol import Calibration
from harness.recipes.size_arithmetic import find_size_nodes

_logger = logging.getLogger(__name__)

_LARGEST_FLOAT16 = float(np.finfo(np.float16).max)
# A huge negative number or a power such as 1e9 at these is an attention mask, which clamping does not harm.
_MASKING_OPS = frozenset({"Add", "Sub", "Mul"})
_SMALLEST_POSITIVE_MASK = 1e9
_OPS_THAT_COMPUTE_WITH_CONSTANTS = _MASKING_OPS | {"Div", "Pow", "Mod", "Sum", "Gemm", "Conv", "ConvTranspose"}
_OPS_THAT_COMPUTE_WITH_CONSTANTS |= {"BatchNormalization", "InstanceNormalization", "LayerNormalization"}


def find_nodes_out_of_range(model: Path, graph: Graph, calibration: Calibration, excluded: set[str]) -> set[str]:
    """Return the names of the nodes that have to stay in float32, and tell the user of those not yet excluded.

    They read a constant or touch an activation that passes float16's range, or they compute sizes, which float16 holds
    exactly only up to 2,048.
    """
    element_types = OnnxEditor(model, weights=False).get_activation_types()
    tensors = {*graph.inputs, *(name for node in graph.steps for name in node.outputs if name)}
    activations = {name for name in tensors if element_types.get(name) == TensorProto.FLOAT}
    # Shape inference gives no type to what follows a fused operator.
    untyped_tensors = {name for name in tensors if not element_types.get(name)}
    peaks = _measure_peaks(model, activations | untyped_tensors, calibration)
    if peaks and any(node.bodies for node in graph.steps):
        _logger.info("Inside If, Loop and Scan nodes, it was not checked whether the activations fit in float16.")

    peaks_by_node = _measure_constant_peaks(graph)
    for node in graph.steps:
        own_peaks = [peaks.get(name, 0) for name in node.inputs + node.outputs]
        peaks_by_node[node.name] = max(peaks_by_node.get(node.name, 0), *own_peaks)
    overflowing_nodes = [node.name for node in graph.steps if peaks_by_node[node.name] > _LARGEST_FLOAT16]
    newly_kept = [name for name in overflowing_nodes if name not in excluded]
    if newly_kept:
        _logger.info(
            f"Kept {pluralize(len(newly_kept), 'node')} in float32, whose values reach "
            f"{max(peaks_by_node.values()):,.0f} where float16 ends at {_LARGEST_FLOAT16:,.0f}: "
            f"{quote_names(newly_kept)}."
        )
    return {*overflowing_nodes, *find_size_nodes(graph, activations)}


def _measure_constant_peaks(graph: Graph) -> dict[str, float]:
    """Return the largest magnitude among the constants that each node computes with, apart from masks and bounds."""
    peaks: dict[str, float] = {}
    for node in graph.steps:
        if node.op not in _OPS_THAT_COMPUTE_WITH_CONSTANTS:
            continue
        for name in node.inputs:
            constant = graph.constants.get(name)
            if constant is None or constant.type.dtype != "f32":
                continue
            values = constant.read()
            if node.op in _MASKING_OPS:
                values = values[(values > 0) & (values < _SMALLEST_POSITIVE_MASK)]
            peak = float(np.abs(values[np.isfinite(values)]).max(initial=0))
            peaks[node.name] = max(peaks.get(node.name, 0), peak)
    return peaks


def _measure_peaks(model: Path, activations: set[str], calibration: Calibration) -> dict[str, float]:
    """Return the largest magnitude of each activation. With no calibration data the result is empty."""
    peaks: dict[str, float] = {}
    if next(iter(calibration), None) is None:
        return peaks
    for sample in ActivationProbe(model, activations, calibration):
        for name, values in sample.items():
            if isinstance(values, np.ndarray) and values.dtype == np.float32:
                peaks[name] = max(peaks.get(name, 0), _measure_peak(values))
    return peaks


def _measure_peak(values: Array) -> float:
    """Return the largest magnitude, apart from masks. The converter clamps those, which does them no harm."""
    peak = float(np.abs(values).max(initial=0))
    if peak <= _LARGEST_FLOAT16:
        return peak
    values = values.reshape(1, -1)
    # A tensor that has only zeros beside its huge negative values is a mask too.
    is_mask = find_mask_values(values)
    if not values[values >= -_LARGEST_FLOAT16].any():
        is_mask = np.ones(values.shape, bool)
    return float(np.abs(values[~is_mask]).max(initial=0))


def remove_needless_casts(editor: OnnxEditor, wide_nodes: set[str]) -> None:
    """Let the nodes that stay in float32 read and write their tensors directly.

    The converter casts each of their outputs to float16 and back again, which is the very overflow to avoid.
    """
    producers = {name: node for node in editor.graph.node for name in node.output}
    output_names = {value.name for value in editor.graph.output}

    def find_wide_source(name: str) -> str | None:
        """Return the tensor of which this one is a cast to float16 and back, if it is."""
        if not _is_cast(producers.get(name), TensorProto.FLOAT):
            return None
        narrowing = producers.get(producers[name].input[0])
        if narrowing is None or not _is_cast(narrowing, TensorProto.FLOAT16):
            return None
        return str(narrowing.input[0])

    for node in editor.graph.node:
        if node.name in wide_nodes:
            node.input[:] = [find_wide_source(name) or name for name in node.input]
        elif output_names.intersection(node.output):
            source = find_wide_source(node.output[0])
            if source is not None:
                node.input[0] = source


def _is_cast(node: NodeProto | None, element_type: int) -> bool:
    return node is not None and node.op_type == "Cast" and get_attribute(node, "to") == element_type
