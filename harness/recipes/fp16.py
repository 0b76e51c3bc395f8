"""The `Fp16` recipe, which converts a model to half precision."""

import logging
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from harness.core.errors import HarnessError, wrap_errors
from harness.recipes.options import ConfigurableRecipe, Option, names_option, stores_options
from harness.recipes.protocol import Calibration
from harness.recipes.validation import make_no_effect_error, require_real_names, verify_result

if TYPE_CHECKING:
    from harness.models.graph import Graph

_logger = logging.getLogger(__name__)

_LARGEST_FLOAT16 = 65504
# Operators of earlier opsets, such as Upsample, take no float16.
_MIN_OPSET = 11


class Fp16(ConfigurableRecipe):
    """A recipe that converts a model to float16. The model's inputs and outputs keep their types.

    In an ONNX model, both the weights and the computation become float16, and a weight past float16's range is
    refused. If the suite has calibration data, each node whose activations pass that range stays in float32. In an
    OpenVINO IR only the weights become float16, and nothing can be excluded.

    Args:
        nodes_to_exclude: The names of nodes that stay in float32.
        op_types_to_exclude: The op types whose nodes stay in float32.

    Example:
        >>> from harness import Suite, recipes
        >>> suite = Suite("digits", "model.onnx", recipes={"fp16": recipes.Fp16(nodes_to_exclude=["fc"])})
    """

    # It needs no calibration data, but uses them if the suite has any.
    calibrates = None
    libraries = ("onnx", "onnxruntime", "openvino")

    _option_table: ClassVar[Mapping[str, Option]] = {
        "nodes_to_exclude": names_option(),
        "op_types_to_exclude": names_option(),
    }

    @stores_options
    def __init__(self, *, nodes_to_exclude: Collection[str] = (), op_types_to_exclude: Collection[str] = ()) -> None:
        """Validate and store the options."""

    def build(self, model: Path, calibration: Calibration) -> Path:
        """Write the float16 model beside `model`, and return its path."""
        from harness.models.file import open_model

        file = open_model(model)
        result = model.with_name(f"{model.stem}.fp16{model.suffix.lower()}")
        half_count_before = _count_half_elements(file.reader.read_graph(model))
        with wrap_errors(f"The model could not be converted as {self!r}", "Exclude the node that it names."):
            if file.format == "onnx":
                self._convert_onnx(model, result, calibration)
            else:
                self._convert_ir(model, result)
        if _count_half_elements(file.reader.read_graph(result)) <= half_count_before:
            raise make_no_effect_error(self, "converted")
        return verify_result(self, result, calibration)

    def _convert_onnx(self, model: Path, result: Path, calibration: Calibration) -> None:
        from harness.models.onnx import reader, upgrade

        upgrade.upgrade(model, _MIN_OPSET)
        require_real_names(self._options, reader.read_graph(model))
        if next(iter(calibration), None) is None:
            _logger.info(
                "With no calibration data, it was not checked whether the activations fit in float16. "
                "A CPU hides an overflow, since it computes in float32."
            )
        self._convert_graph(model, result, calibration)

    def _convert_graph(self, model: Path, result: Path, calibration: Calibration) -> None:
        """Convert a whole model, or one branch of an If that has been made a model."""
        from onnxruntime.transformers import float16

        from harness.models.onnx import reader
        from harness.models.onnx.branches import rename_shadowing_tensors
        from harness.models.onnx.editor import OnnxEditor
        from harness.recipes.branches import build_branches, has_layers_only_in_bodies
        from harness.recipes.half_range import find_nodes_out_of_range, remove_needless_casts
        from harness.recipes.runtime_types import declare_missing_types

        graph = reader.read_graph(model)
        if has_layers_only_in_bodies(graph) and any(node.op == "If" for node in graph.nodes):
            build_branches(model, result, calibration, self._convert_graph, needs_data=False)
            return
        excluded_ops = [*float16.DEFAULT_OP_BLOCK_LIST, *self._options["op_types_to_exclude"]]
        excluded_nodes = {node.name for node in graph.nodes if node.op in excluded_ops}
        excluded_nodes.update(self._options["nodes_to_exclude"])
        _require_weights_in_range(graph, excluded_nodes)
        wide_nodes = find_nodes_out_of_range(model, graph, calibration, excluded_nodes)
        excluded_nodes |= wide_nodes

        editor = OnnxEditor(model)
        wide_tensors = {name for node in graph.steps if node.name in wide_nodes for name in node.inputs + node.outputs}
        declare_missing_types(editor, model, wide_tensors)
        editor.unshare_initializers(excluded_nodes)
        rename_shadowing_tensors(editor)
        float16.convert_float_to_float16(
            editor.model,
            keep_io_types=True,
            disable_shape_infer=True,
            op_block_list=excluded_ops,
            node_block_list=excluded_nodes,
        )
        if wide_nodes:
            remove_needless_casts(editor, wide_nodes)
        editor.save(result)

    def _convert_ir(self, model: Path, result: Path) -> None:
        import openvino as ov

        if any(self._options.values()):
            raise HarnessError("OpenVINO compresses all the weights of an IR, or none.", "Use Fp16() with no options.")
        network = ov.Core().read_model(model)
        ov.save_model(network, result, compress_to_fp16=True)


def _count_half_elements(graph: "Graph") -> int:
    """Return the number of float16 elements that a model stores, in its bodies too."""
    constants = list(graph.constants.values())
    for node in graph.all_nodes:
        for body in node.bodies:
            constants.extend(body.constants.values())
    return sum(constant.type.numel for constant in constants if constant.type.dtype == "f16")


def _require_weights_in_range(graph: "Graph", excluded_nodes: set[str]) -> None:
    """Refuse a float32 weight that float16 cannot hold, since the converter would silently clamp it."""
    from harness.weights.layers import find_layers

    for layer in find_layers(graph):
        # A matrix that is added is an attention mask, which clamping does not harm.
        if layer.node.name in excluded_nodes or layer.node.op == "Add":
            continue
        if layer.source is None or layer.source.type.dtype != "f32":
            continue
        values = layer.source.read()
        largest = max(values.max(initial=0), -values.min(initial=0))
        if largest > _LARGEST_FLOAT16 and np.isfinite(largest):
            raise HarnessError(
                f"The weight of {layer.name!r} reaches {largest:g}, and float16 ends at {_LARGEST_FLOAT16}.",
                f"Keep it in float32, with nodes_to_exclude=[{layer.node.name!r}].",
            )
