"""The int8 recipes with which `harness init` starts for a float ONNX model that has data."""

from harness.data.dataset import count_samples
from harness.models.graph import Graph
from harness.recipes.validation import count_quantized_constants
from harness.scaffold.source import NoteKind, RecipeSource, SuiteSource
from harness.weights.layers import find_layers

_MAX_CALIBRATION_SAMPLES = 128
_PRODUCTS = ("MatMul", "Gemm")
_FUSED_ATTENTION = ("Attention", "MultiHeadAttention", "GroupQueryAttention")

# The plain options suit convolutional networks, but cost a transformer much of its score.
_PLAIN_RECIPE = RecipeSource("int8", ["int8 = recipes.Static(per_channel=True)"])
_TRANSFORMER_RECIPE = RecipeSource(
    "int8",
    [
        'int8 = recipes.Static(op_types_to_quantize=["MatMul", "Gemm"], matmul_const_b_only=True, per_channel=True,',
        '                      op_types_to_exclude_output_quantization=["MatMul", "Gemm"],',
        "                      smooth_quant=True, smooth_quant_alpha=0.8)",
    ],
)


def add_static_recipe(suite_source: SuiteSource) -> None:
    """Add an int8 recipe that is calibrated on a third of the samples, if the model is a float ONNX model."""
    sample_count = count_samples(*suite_source.execute_dataset())
    suite_source.calibration_samples = min(sample_count // 3, _MAX_CALIBRATION_SAMPLES)

    model = suite_source.model
    graph = model.reader.read_graph(model.path)
    if suite_source.calibration_samples == 0 or count_quantized_constants(graph) > 0:
        return
    if model.format != "onnx":
        suite_source.add_note(
            NoteKind.GAP, "A recipe that quantizes the model. For an IR, that is recipes.Nncf() of the extra nncf."
        )
        return
    if _is_transformer(graph):
        # The options for transformers do not suit every such model, so the plain recipe gets a try too.
        suite_source.recipe_choices = [_TRANSFORMER_RECIPE, _PLAIN_RECIPE]
    else:
        suite_source.recipe_choices = [_PLAIN_RECIPE]


def _is_transformer(graph: Graph) -> bool:
    """Return whether a model has attention, and more weights in matrix products than in convolutions.

    Either alone misleads. A detector may have one block of attention, and VGG has most weights in its last layers.
    """
    product_weights = 0
    convolution_weights = 0
    for layer in find_layers(graph):
        weight_count = layer.source.type.numel if layer.source else 0
        if layer.node.op in (*_PRODUCTS, *_FUSED_ATTENTION):
            product_weights += weight_count
        elif "Conv" in layer.node.op:
            convolution_weights += weight_count
    return product_weights > convolution_weights and _has_attention(graph)


def _has_attention(graph: Graph) -> bool:
    """Return whether a model has a fused attention, or a Softmax and a product of two activations."""
    ops = {node.op for node in graph.all_nodes}
    static_tensors = graph.find_static_tensors()
    products = [node for node in graph.all_nodes if node.op in ("MatMul", "Einsum")]
    multiplies_activations = any(static_tensors.isdisjoint(node.inputs) for node in products)
    return not ops.isdisjoint(_FUSED_ATTENTION) or ("Softmax" in ops and multiplies_activations)
