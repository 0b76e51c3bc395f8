"""The `Dynamic` recipe, which wraps ONNX Runtime's dynamic quantization."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, Literal

from harness.recipes.options import Option, bool_option, choice_option, stores_options
from harness.recipes.ort.quantizer import SHARED_OPTIONS, OrtQuantizer, to_ort_quant_type
from harness.recipes.protocol import Calibration

if TYPE_CHECKING:
    from onnx import NodeProto

    from harness.models.graph import Graph


class Dynamic(OrtQuantizer):
    """A recipe that quantizes an ONNX model's weights now, and its activations each time that the model runs.

    It needs no calibration data. The ranges of activations are those of a whole batch, so a sample's result depends
    a little on the other samples in its batch.

    Args:
        weight_type: The type of the quantized weights.
        per_channel: Whether each output channel of a weight gets a scale of its own.
        reduce_range: Whether weights use only 7 bits, which avoids saturation on processors without VNNI.
        nodes_to_quantize: The names of the only nodes to quantize. By default, all are.
        nodes_to_exclude: The names of nodes that stay in float.
        op_types_to_quantize: The only op types to quantize. By default, all that ONNX Runtime supports are.
        enable_subgraph: Whether to quantize the bodies of If, Loop and Scan nodes too. The branches of an If are
            quantized in any case if the model has no layer outside them.
        matmul_const_b_only: Whether a MatMul is quantized only if its second input is a weight.

    Example:
        >>> from harness import Suite, recipes
        >>> suite = Suite("digits", "model.onnx", recipes={"dynamic": recipes.Dynamic(per_channel=True)})
    """

    calibrates = False
    batch_dependent = True

    _needs_plain_weights = True
    _layers_taken = (
        "a Conv, an LSTM, an Attention, an embedding, and a MatMul or Gemm whose second input is a weight. "
        "For those inside a Loop, it needs enable_subgraph=True"
    )
    _option_table: ClassVar[Mapping[str, Option]] = {
        "weight_type": choice_option("qint8", "quint8"),
        **SHARED_OPTIONS,
        "matmul_const_b_only": bool_option(extra_option="MatMulConstBOnly"),
    }

    @stores_options
    def __init__(
        self,
        *,
        weight_type: Literal["qint8", "quint8"] = "qint8",
        per_channel: bool = False,
        reduce_range: bool = False,
        nodes_to_quantize: Collection[str] | None = None,
        nodes_to_exclude: Collection[str] = (),
        op_types_to_quantize: Collection[str] | None = None,
        enable_subgraph: bool = False,
        matmul_const_b_only: bool = True,
    ) -> None:
        """Validate and store the options."""

    def _enters_branches(self, graph: "Graph") -> bool:
        from harness.recipes.branches import has_layers_only_in_bodies

        # With `enable_subgraph`, the quantizer enters all bodies itself.
        return not self._options["enable_subgraph"] and has_layers_only_in_bodies(graph)

    def _is_selected(self, node: "NodeProto") -> bool:
        """Return whether the options let a node be quantized. The quantizer takes a Gemm for a MatMul too."""
        options = self._options
        op_types = {node.op_type, "MatMul"} if node.op_type == "Gemm" else {node.op_type}
        has_listed_type = not options["op_types_to_quantize"] or op_types.intersection(options["op_types_to_quantize"])
        is_listed = not options["nodes_to_quantize"] or node.name in options["nodes_to_quantize"]
        return bool(has_listed_type) and is_listed and node.name not in options["nodes_to_exclude"]

    def _quantize(self, model: Path, result: Path, calibration: Calibration) -> None:
        from onnx import TensorProto
        from onnxruntime.quantization import quantize_dynamic

        from harness.models.onnx import editor, reader
        from harness.recipes.ort.indexing import use_indexed_lookups
        from harness.recipes.ort.widening import widen_half_layers

        options = self._options
        model = widen_half_layers(model, self._is_selected)
        if not options["enable_subgraph"]:
            model = _keep_weights_of_bodies(model)
        # Shape inference gives no type to the output of a fused operator, such as Attention.
        extra_options = {**self._collect_extra_options(), "DefaultTensorType": TensorProto.FLOAT}
        # The quantizer turns each Gemm into a MatMul with a longer name before it looks at the lists of op types and
        # of nodes. So those lists must hold what the Gemm becomes too.
        op_types = list(options["op_types_to_quantize"])
        if "Gemm" in op_types:
            op_types.append("MatMul")
        needs_data_file = reader.count_weight_bytes(model) > editor.LARGEST_SINGLE_FILE
        with use_indexed_lookups():
            quantize_dynamic(
                model,
                result,
                op_types_to_quantize=op_types,
                per_channel=options["per_channel"],
                reduce_range=options["reduce_range"],
                weight_type=to_ort_quant_type(options["weight_type"]),
                nodes_to_quantize=_add_matmul_names(options["nodes_to_quantize"]),
                nodes_to_exclude=_add_matmul_names(options["nodes_to_exclude"]),
                use_external_data_format=needs_data_file,
                extra_options=extra_options,
            )


def _keep_weights_of_bodies(model: Path) -> Path:
    """Return the path of a model whose bodies have their own weights. The quantizer removes those that it takes."""
    from harness.models.onnx import branches
    from harness.models.onnx.editor import OnnxEditor

    if not branches.list_weights_shared_with_bodies(OnnxEditor(model, weights=False)):
        return model
    editor = OnnxEditor(model)
    branches.give_bodies_own_weights(editor)
    return editor.save(model.with_name(f"{model.stem}.unshared.onnx"))


def _add_matmul_names(node_names: list[str]) -> list[str]:
    """Return these names, and the names that the nodes get if the quantizer turns them from Gemm into MatMul."""
    return node_names + [f"{name}_MatMul" for name in node_names]
