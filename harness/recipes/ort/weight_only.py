"""The `WeightOnly` recipe, which stores weights in blocks of 4 or 8 bits for ONNX Runtime's MatMulNBits operator."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, Literal

from harness.recipes.options import Option, bool_option, int_choice_option, stores_options
from harness.recipes.ort.quantizer import NODE_OPTIONS, OrtQuantizer
from harness.recipes.protocol import Calibration

if TYPE_CHECKING:
    from harness.models.graph import Graph


class WeightOnly(OrtQuantizer):
    """A recipe that quantizes the weights of an ONNX model's MatMul and Gemm nodes, in blocks.

    Activations stay float, so it needs no calibration data.

    Args:
        bits: The width of a weight.
        block_size: The number of neighbouring weights that share a scale. Smaller blocks are more exact, and larger
            ones take fewer bytes.
        symmetric: Whether each block's range is symmetric about zero, so that it needs no zero point.
        nodes_to_quantize: The names of the only nodes to quantize. By default, all are.
        nodes_to_exclude: The names of nodes that stay in float.

    Example:
        >>> from harness import Suite, recipes
        >>> suite = Suite("digits", "model.onnx", recipes={"int4": recipes.WeightOnly(block_size=32)})
    """

    calibrates = False

    _needs_plain_weights = True
    _layers_taken = "a MatMul or Gemm whose second input is a weight"
    _option_table: ClassVar[Mapping[str, Option]] = {
        "bits": int_choice_option(4, 8),
        "block_size": int_choice_option(16, 32, 64, 128, 256),
        "symmetric": bool_option(),
        **NODE_OPTIONS,
    }

    @stores_options
    def __init__(
        self,
        *,
        bits: Literal[4, 8] = 4,
        block_size: Literal[16, 32, 64, 128, 256] = 128,
        symmetric: bool = False,
        nodes_to_quantize: Collection[str] | None = None,
        nodes_to_exclude: Collection[str] = (),
    ) -> None:
        """Validate and store the options."""

    def _enters_branches(self, graph: "Graph") -> bool:
        from harness.recipes.branches import has_layers_only_in_bodies
        from harness.weights.layers import find_layers

        # The quantizer enters bodies itself, but takes only the MatMul nodes there.
        return has_layers_only_in_bodies(graph) and not any(layer.node.op == "MatMul" for layer in find_layers(graph))

    def _quantize(self, model: Path, result: Path, calibration: Calibration) -> None:
        from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

        from harness.models.onnx import reader
        from harness.models.onnx.editor import OnnxEditor, iter_nodes
        from harness.recipes.constant_weights import fold_weights
        from harness.recipes.ort.gemms import replace_gemm_with_matmul

        options = self._options
        editor = OnnxEditor(model)
        all_names = {node.name for node in iter_nodes(editor.graph)}
        selected_names = set(options["nodes_to_quantize"] or all_names) - set(options["nodes_to_exclude"])

        # The quantizer takes only a MatMul whose weight is an initializer, so the layers are brought into that form.
        products = [node for node in editor.graph.node if node.op_type in ("MatMul", "Gemm")]
        selected_products = [node for node in products if node.name in selected_names]
        fold_weights(editor, reader.read_graph(model), selected_products)
        initializers = editor.get_initializers()
        for node in selected_products:
            if node.op_type == "Gemm" and node.input[1] in initializers:
                replace_gemm_with_matmul(editor, editor.graph, node, initializers[node.input[1]])

        MatMulNBitsQuantizer(
            editor.model,
            bits=options["bits"],
            block_size=options["block_size"],
            is_symmetric=options["symmetric"],
            nodes_to_exclude=all_names - selected_names,
        ).process()

        # The quantizer adds a suffix to each name. Without it, a layer has the name that it has in the original.
        for node in iter_nodes(editor.graph):
            if node.op_type == "MatMulNBits":
                node.name = node.name.removesuffix(f"_Q{options['bits']}")
        editor.save(result)
