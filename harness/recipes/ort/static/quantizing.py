"""The steps of static quantization, in order.

1. Choose the nodes to quantize, bring their layers into plain forms, and apply SmoothQuant if it was asked for.
2. Calibrate: find the range of each of their activations. Nodes for which no range is right are left in float.
3. Run ONNX Runtime's quantizer with those ranges.
4. Repair what the quantizer, or the session that later loads its result, would get wrong.

Throughout, `options` are those of the `Static` recipe.
"""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from onnx import helper
from onnxruntime.quantization import CalibrationMethod
from onnxruntime.quantization.calibrate import TensorData, TensorsData
from onnxruntime.quantization.onnx_quantizer import ONNXQuantizer
from onnxruntime.quantization.qdq_quantizer import QDQQuantizer
from onnxruntime.quantization.quant_utils import QuantizationMode, add_infer_metadata
from onnxruntime.quantization.registry import QDQRegistry, QLinearOpsRegistry

from harness.core.errors import HarnessError
from harness.core.text import pluralize, quote_names
from harness.models.graph import Graph, Node
from harness.models.onnx import reader
from harness.models.onnx.editor import FLOAT_TYPES, OnnxEditor
from harness.recipes.calibration import count_usable_samples
from harness.recipes.ort.indexing import use_indexed_lookups
from harness.recipes.ort.quantizer import QUANT_TYPES, to_ort_quant_type
from harness.recipes.ort.static import fp8_scales, override_validation, repairs
from harness.recipes.ort.static.attention_masks import find_mask_nodes
from harness.recipes.ort.static.float_nodes import LAYER_OPS, drop_unquantizable_nodes, leave_in_float
from harness.recipes.ort.static.overrides import TensorSettings
from harness.recipes.ort.static.plain_layers import make_layers_plain
from harness.recipes.ort.static.ranges import Range, calibrate_ranges
from harness.recipes.ort.static.smoothing import apply_smooth_quant
from harness.recipes.probe import ActivationProbe
from harness.recipes.protocol import Calibration

# What a recipe logs at the INFO level is collected as a note for the user.
_logger = logging.getLogger(__name__)

_Options = Mapping[str, Any]
_Ranges = Mapping[str, Range | None]

_KEEP_CLAMPS = {"QDQKeepRemovableActivations": True}


def quantize(model: Path, result: Path, calibration: Calibration, options: _Options, extra_options: _Options) -> None:
    """Quantize the ONNX file `model`, and write it to `result`. `extra_options` go to ONNX Runtime's quantizer."""
    graph = reader.read_graph(model)
    _check_layers_in_bodies(graph, options)
    _require_channel_axes(graph, options)
    count_usable_samples(calibration)  # This refuses data that are empty, constant or not finite.

    op_types = _get_op_types(options)
    other_nodes = {node.name for node in graph.nodes if node.op not in op_types}
    model = make_layers_plain(model, _find_excluded_nodes(graph, options) | other_nodes, options)
    graph = reader.read_graph(model)
    excluded = _find_excluded_nodes(graph, options)
    selected = {node.name for node in graph.nodes if node.op in op_types} - excluded
    mask_nodes = find_mask_nodes(graph)
    if options["smooth_quant"]:
        smoothed = apply_smooth_quant(model, calibration, selected, options["smooth_quant_alpha"])
        model = smoothed.path
        graph = reader.read_graph(model)
        selected -= smoothed.float_nodes

    activations = _find_activations_to_calibrate(model, selected, options)
    ranges = calibrate_ranges(ActivationProbe(model, activations, calibration), options)
    selected = drop_unquantizable_nodes(selected, graph, ranges, mask_nodes, options)
    _note_unexpected_weight_types(graph, selected, options)

    quantized = _quantize_keeping_clamps(model, graph, selected, ranges, options, extra_options)
    clipped_layers = repairs.find_layers_with_clipped_biases(quantized)
    if clipped_layers and not options["qdq_disable_weight_adjust_for_int32_bias"]:
        del quantized  # Free the first model before the second is loaded.
        selected = leave_in_float(selected, clipped_layers, "have a bias too large for int32 at their scales")
        excluded |= clipped_layers
        quantized = _quantize_keeping_clamps(model, graph, selected, ranges, options, extra_options)

    overrides = _get_overrides(options)
    override_validation.require_effect(overrides, quantized)
    if options["quant_format"] == "qdq":
        fp8_scales.rescale(quantized, graph, ranges, overrides)
        repairs.protect_float_nodes(quantized, excluded)
        repairs.protect_leading_weights(quantized)
        repairs.prevent_narrow_fusions(quantized)
    repairs.protect_captured_tensors(quantized)
    quantized.save(result)


def _get_op_types(options: _Options) -> list[str]:
    """Return the op types to quantize, which by default are all that the quantizer knows."""
    return options["op_types_to_quantize"] or sorted({*QLinearOpsRegistry, *QDQRegistry})


def _get_overrides(options: _Options) -> TensorSettings:
    overrides = options["tensor_quant_overrides"]
    if overrides is None:
        return {}
    return dict(overrides.settings)


def _check_layers_in_bodies(graph: Graph, options: _Options) -> None:
    """Note that layers inside bodies stay float. `enable_subgraph` has dealt with an If, and is refused for a loop."""
    inner_layers: list[str] = []
    for node in graph.nodes:
        if node.op != "If" or not options["enable_subgraph"]:
            for body in node.bodies:
                inner_layers += [inner.name for inner in body.all_nodes if inner.op in LAYER_OPS]
    if not inner_layers:
        return
    if options["enable_subgraph"]:
        raise HarnessError(
            "Static quantization cannot calibrate inside a Loop or a Scan, "
            f"where the model has {quote_names(inner_layers)}.",
            "Leave enable_subgraph out to keep them in float, or use recipes.Dynamic(enable_subgraph=True).",
        )
    _logger.info(f"Left {pluralize(len(inner_layers), 'layer')} in float inside If, Loop or Scan nodes.")


def _require_channel_axes(graph: Graph, options: _Options) -> None:
    """Refuse an `op_per_channel_axis` that differs from an operator's own axis, since the quantizer would ignore it."""
    if not options["per_channel"]:
        return
    for node in graph.nodes:
        fixed_axis = _get_fixed_channel_axis(node)
        requested_axis = options["op_per_channel_axis"].get(node.op, fixed_axis)
        if fixed_axis is not None and requested_axis != fixed_axis:
            raise HarnessError(
                f"The channels of the {node.op} node {node.name!r} can lie only on axis {fixed_axis}, "
                f"and op_per_channel_axis gives {requested_axis}.",
                f"Leave {node.op} out of op_per_channel_axis.",
            )


def _get_fixed_channel_axis(node: Node) -> int | None:
    """Return the axis of the output channels in a node's weight, or None if the user may choose it."""
    if node.op == "Conv":
        return 0
    if node.op == "ConvTranspose":
        return 1
    if node.op == "Gemm":
        return 0 if node.attributes.get("transB") else 1
    return None


def _find_excluded_nodes(graph: Graph, options: _Options) -> set[str]:
    """Return the names of the nodes that the options ask to keep in float."""
    excluded = set(options["nodes_to_exclude"])
    if options["nodes_to_quantize"]:
        all_names = {node.name for node in graph.nodes}
        excluded |= all_names - set(options["nodes_to_quantize"])
    if options["matmul_const_b_only"]:
        # The quantizer heeds this option only in the qoperator format.
        constant_tensors = graph.find_static_tensors()
        for node in graph.nodes:
            if node.op == "MatMul" and node.inputs[1] not in constant_tensors:
                excluded.add(node.name)
    return excluded


def _find_activations_to_calibrate(model: Path, selected: set[str], options: _Options) -> set[str]:
    """Return the float activations that the selected nodes read or write."""
    editor = OnnxEditor(model, weights=False)
    # The result is not needed yet. This call refuses wrong overrides before the long work of calibrating.
    override_validation.convert_overrides(_get_overrides(options), editor, options)
    tensors: set[str] = set()
    for node in editor.graph.node:
        if node.name in selected:
            tensors.update(node.input, node.output)
    element_types = editor.get_activation_types()
    return {name for name in tensors if element_types.get(name) in FLOAT_TYPES}


def _note_unexpected_weight_types(graph: Graph, selected: set[str], options: _Options) -> None:
    """Tell the user about weights that will not have the `weight_type` that was asked for."""
    if options["quant_format"] == "qoperator" and options["weight_type"] == "quint8" and options["per_channel"]:
        _logger.info("In the qoperator format, ONNX Runtime stores per-channel weights as qint8.")
    computed_weights = graph.find_static_tensors() - graph.constants.keys()
    layer_names = []
    for node in graph.nodes:
        if node.op in LAYER_OPS and node.name in selected and node.inputs[1] in computed_weights:
            layer_names.append(node.name)
    if layer_names:
        _logger.info(
            f"The weights of {quote_names(layer_names)} are computed in the graph, "
            "and were quantized as activations are."
        )


def _quantize_keeping_clamps(
    model: Path, graph: Graph, selected: set[str], ranges: _Ranges, options: _Options, extra_options: _Options
) -> OnnxEditor:
    """Run the quantizer, and run it again with its Relu and Clip nodes kept if it wrongly removed one.

    The quantizer removes such a node because the quantized range is meant to clip in its place.
    """
    is_qdq = options["quant_format"] == "qdq"
    if QUANT_TYPES[options["activation_type"]].bits == 16:
        # OpenVINO does not clip 16-bit types at the ends of their range.
        extra_options = {**extra_options, **_KEEP_CLAMPS}
    clamps = repairs.find_clamps(graph)
    quantized = _run_quantizer(model, selected, ranges, options, extra_options)
    lost_clamps = repairs.find_lost_clamps(clamps, quantized, is_qdq)
    if not lost_clamps:
        return quantized

    _logger.info("Kept Relu and Clip nodes, since their ranges would not clip in their place.")
    del quantized  # Free the first model before the second is loaded.
    if not is_qdq:
        # In the qoperator format, only leaving such a node in float keeps it.
        selected = selected - lost_clamps
    return _run_quantizer(model, selected, ranges, options, {**extra_options, **_KEEP_CLAMPS})


def _run_quantizer(
    model: Path, selected: set[str], ranges: _Ranges, options: _Options, extra_options: _Options
) -> OnnxEditor:
    """Load the float model, have ONNX Runtime quantize the selected nodes in memory, and return it unsaved."""
    editor = OnnxEditor(model)
    float_nodes = {node.name for node in editor.graph.node} - selected
    editor.unshare_initializers(float_nodes)
    arguments = {
        "per_channel": options["per_channel"],
        "reduce_range": options["reduce_range"],
        "weight_qType": to_ort_quant_type(options["weight_type"]),
        "activation_qType": to_ort_quant_type(options["activation_type"]),
        "tensors_range": _convert_ranges(ranges, editor.get_activation_types()),
        "nodes_to_quantize": [],
        "nodes_to_exclude": float_nodes,
        "op_types_to_quantize": _get_op_types(options),
        "extra_options": {
            **extra_options,
            "EnableSubgraph": False,
            "QuantizeBias": not options["disable_quantize_bias"],
            "TensorQuantOverrides": override_validation.convert_overrides(_get_overrides(options), editor, options),
        },
    }
    # Without this mark, the quantizer would save the model and infer its shapes again.
    add_infer_metadata(editor.model)
    with use_indexed_lookups():
        if options["quant_format"] == "qdq":
            QDQQuantizer(editor.model, **arguments).quantize_model()
        else:
            # This quantizer quantizes a Where even if it is excluded, so those are hidden under another op type.
            _change_op_type(editor, float_nodes, "Where", "FloatWhere")
            ONNXQuantizer(editor.model, mode=QuantizationMode.QLinearOps, static=True, **arguments).quantize_model()
            _change_op_type(editor, float_nodes, "FloatWhere", "Where")
    return editor


def _change_op_type(editor: OnnxEditor, node_names: set[str], old: str, new: str) -> None:
    for node in editor.graph.node:
        if node.op_type == old and node.name in node_names:
            node.op_type = new


def _convert_ranges(ranges: _Ranges, element_types: Mapping[str, int]) -> Any:
    """Return the ranges in the form that ONNX Runtime's own calibration gives."""
    tensor_data = {}
    for name, tensor_range in ranges.items():
        if tensor_range is None:
            continue
        dtype = helper.tensor_dtype_to_np_dtype(element_types[name])
        tensor_data[name] = TensorData(
            lowest=np.array(tensor_range.lowest, dtype),
            highest=np.array(tensor_range.highest, dtype),
            # The quantizer needs these two for an FP8 scale, which `fp8_scales` replaces later.
            avg=np.array(0, dtype),
            std=np.array(1, dtype),
        )
    return TensorsData(CalibrationMethod.MinMax, tensor_data)
