"""Working out from the graph how a layer's weight is stored: its codes, its scales and its zero points.

A *code* is a stored element, and stands for the real number `(code - zero_point) * scale`. The graph gives the scales
and the zero points in one of two places:

- In the nodes between the stored tensor and the layer, such as ONNX's DequantizeLinear, or OpenVINO's Subtract and
  Multiply. `_decode_tensor` goes back along those nodes to the stored tensor, and each adds its part to a `Weight`.
- In further inputs of the layer's own node, if that is an integer operator such as QLinearConv.

The codes themselves are normally left where they are stored. Only a weight that the graph computes in a way that is not
known here is evaluated whole, and its values are then taken as its codes.
"""

import math
from dataclasses import replace

import numpy as np

from harness.models.codes import Array, Codes, wrap_values
from harness.models.graph import Node
from harness.models.operands import Operand
from harness.weights import quantized_layouts
from harness.weights.constant_resolver import (
    CASTS,
    LAYOUT_OPS,
    MULTIPLICATIONS,
    SUBTRACTIONS,
    ConstantResolver,
    is_quantized_type,
)
from harness.weights.weight import LayoutChange, QuantizationParameter, Weight

# The inputs of QuantizeLinear and DequantizeLinear that follow the data.
_SCALE_INPUT = 1
_ZERO_POINT_INPUT = 2
# The input `g_idx` of MatMulNBits.
_BLOCK_INDEX_INPUT = 4


def decode_weight(node: Node, operand: Operand, resolver: ConstantResolver) -> Weight:
    """Return the weight that a node takes at one of its inputs.

    Args:
        node: The layer's node.
        operand: The indices of the node's inputs that are the weight, and its scale and zero point if it takes them.
        resolver: The resolver of the constants in the graph that holds the node.
    """
    weight = _decode_tensor(node.inputs[operand.weight], resolver)
    if node.op == "MatMulBnb4":
        scales = _open_scales(node.get_input(operand.scale), resolver)
        return quantized_layouts.read_matmul_bnb4(node, weight.apply_layout_changes().codes, scales)
    if operand.zero_point is not None:
        return _add_operator_parameters(weight, node, operand, resolver)

    # A quantized embedding is looked up first and dequantized after.
    dequantizer = _find_only_consumer(node, "DequantizeLinear", resolver)
    if dequantizer is not None and weight.zero_point is None and operand.weight == 0:
        # The dequantizer's axis counts those of the indices too. Of the table's axes, only the last is in the result.
        along_last_axis = replace(dequantizer, attributes={**dequantizer.attributes, "axis": -1})
        return _add_dequantizer_parameters(weight, along_last_axis, resolver)
    return weight


def _decode_tensor(name: str, resolver: ConstantResolver) -> Weight:
    """Return a constant tensor as a weight, by decoding the input of the node that gives it and adding that node."""
    step = resolver.find_step(name)
    if step is None:
        return Weight(resolver.open_codes(name))
    node, data_input = step
    if node.op in CASTS:
        # A cast widens the elements, which changes no statistic.
        return _decode_tensor(data_input, resolver)
    if node.op in LAYOUT_OPS:
        weight = _decode_tensor(data_input, resolver)
        change = _read_layout_change(node, name, resolver)
        return replace(weight, layout_changes=(*weight.layout_changes, change))
    if node.op == "DequantizeLinear":
        return _add_dequantizer_parameters(_decode_tensor(data_input, resolver), node, resolver)
    if node.op == "QuantizeLinear":
        return Weight(_quantize_input(node, resolver))
    if node.op == "FakeQuantize":
        floats = resolver.open_codes(data_input)
        bounds = [resolver.read_value(bound) for bound in node.inputs[1:]]
        return quantized_layouts.apply_fake_quantize(node.attributes["levels"], floats, *bounds)
    if node.op == "FakeConvert":
        # The codes come from the node's result and not from its input. As OpenVINO folds a weight, it cuts subnormals
        # off, where we would round them.
        floats = resolver.open_codes(name)
        parameters = [resolver.read_value(parameter) for parameter in node.inputs[1:]]
        return quantized_layouts.apply_fake_convert(node.attributes["destination_type"], floats, *parameters)
    if node.op == "Gather":
        weight = _decode_tensor(data_input, resolver)
        return replace(weight, codebook=resolver.read_value(node.inputs[0]).astype(np.float32))
    return _decode_arithmetic(node, name, resolver)


def _read_layout_change(node: Node, output: str, resolver: ConstantResolver) -> LayoutChange:
    """Return what a Transpose or a reshaping node does to the axes. `output` is the name of its result."""
    if node.op != "Transpose":
        return LayoutChange(shape=resolver.find_shape(output))
    # ONNX gives the order as an attribute, and OpenVINO as an input. With no order, the axes are reversed.
    order = node.attributes.get("perm")
    if order is None and node.get_input(1):
        order = resolver.read_value(node.inputs[1]).tolist()
    if not order:
        rank = len(resolver.find_shape(node.inputs[0]))
        order = reversed(range(rank))
    return LayoutChange(axis_order=tuple(int(axis) for axis in order))


def _decode_arithmetic(node: Node, output: str, resolver: ConstantResolver) -> Weight:
    """Decode the `output` of a subtraction or multiplication.

    OpenVINO spells dequantization out as Convert, Subtract the zero point, and Multiply by the scale. Arithmetic that
    does not fit that form is evaluated.
    """
    data_input, parameter = resolver.split_operands(node)
    weight = _decode_tensor(data_input, resolver)
    if node.op in SUBTRACTIONS and _has_bare_codes(weight):
        weight = weight.apply_layout_changes()
        zero_point = QuantizationParameter.broadcast(resolver.read_value(parameter), weight.codes.shape)
        return replace(weight, zero_point=zero_point)
    if node.op in MULTIPLICATIONS and not _is_mask(parameter, weight, resolver):
        return replace(weight, scales=(*weight.scales, resolver.open_codes(parameter)))
    return Weight(wrap_values(resolver.read_value(output)))


def _has_bare_codes(weight: Weight) -> bool:
    """Return whether a weight is of a quantized type, and has no zero point, scale or codebook yet."""
    if weight.zero_point is not None or weight.scales or weight.codebook is not None:
        return False
    return is_quantized_type(weight.codes.dtype)


def _is_mask(factor: str, weight: Weight, resolver: ConstantResolver) -> bool:
    """Return whether a factor is a mask, as pruning leaves, and not a scale: it has an element for each float."""
    source = resolver.find_source(factor)
    if source is None or is_quantized_type(weight.codes.dtype):
        return False
    numel = math.prod(weight.codes.shape)
    return numel > 1 and source.type.numel == numel


def _quantize_input(node: Node, resolver: ConstantResolver) -> Codes:
    """Return the codes that a QuantizeLinear makes of its constant input."""
    floats = resolver.open_codes(node.inputs[0])
    zero_points = resolver.read_optional_value(node.get_input(_ZERO_POINT_INPUT))
    if zero_points is None:
        dtype = node.dtype or "u8"
        zero_point = None
    else:
        dtype = wrap_values(zero_points).dtype
        zero_point = _align_parameter(zero_points, node, floats)
    scale = _align_parameter(resolver.read_value(node.inputs[_SCALE_INPUT]), node, floats)
    return quantized_layouts.quantize_linear(dtype, floats, scale, zero_point)


def _add_dequantizer_parameters(weight: Weight, node: Node, resolver: ConstantResolver) -> Weight:
    """Return the weight with the scales and the zero points of a DequantizeLinear."""
    weight = weight.apply_layout_changes()
    zero_points = resolver.read_optional_value(node.get_input(_ZERO_POINT_INPUT))
    if zero_points is None:
        zero_points = np.array(0)
    return replace(
        weight,
        zero_point=_align_parameter(zero_points, node, weight.codes),
        scales=_open_scales(node.inputs[_SCALE_INPUT], resolver),
    )


def _align_parameter(values: Array, node: Node, codes: Codes) -> QuantizationParameter:
    """Line the scales or zero points of a QuantizeLinear or DequantizeLinear up with its data."""
    axis = node.attributes.get("axis", 1)
    block_size = node.attributes.get("block_size", 0)
    return QuantizationParameter.align_to_axis(values, codes.shape, axis, block_size)


def _add_operator_parameters(weight: Weight, node: Node, operand: Operand, resolver: ConstantResolver) -> Weight:
    """Return the weight with the scales and the zero points that an integer operator takes as inputs of its own."""
    weight = weight.apply_layout_changes()
    zero_points = resolver.read_optional_value(node.get_input(operand.zero_point))
    if operand.scale is None:
        scales = _find_later_scales(node, resolver)
    else:
        scales = _open_scales(node.get_input(operand.scale), resolver)
    if node.op == "MatMulNBits":
        block_indices = resolver.read_optional_value(node.get_input(_BLOCK_INDEX_INPUT))
        return quantized_layouts.read_matmul_nbits(node, weight.codes, scales[0], zero_points, block_indices)
    if node.op == "QMoE":
        return quantized_layouts.read_experts(node, operand.weight, weight.codes, scales, zero_points)
    if node.op == "GatherBlockQuantized":
        return quantized_layouts.read_gather_blocks(node, weight.codes, scales[0], zero_points)

    if zero_points is None:
        zero_points = np.array(0)
    # There is a zero point for each output, and a transposed weight has its outputs in its rows.
    axis = 0 if node.attributes.get("transB") else operand.axis
    zero_point = QuantizationParameter.align_to_axis(zero_points, weight.codes.shape, axis)
    return replace(weight, zero_point=zero_point, scales=scales)


def _find_later_scales(node: Node, resolver: ConstantResolver) -> tuple[Codes, ...]:
    """Return the scales of the weight of a MatMulInteger or ConvInteger, which takes none itself.

    Dynamic quantization applies them to the node's result, perhaps after it has added a bias:
    `Mul(Cast(result), Mul(input_scale, weight_scale))`. The weight's scale is the factor that is constant. If the graph
    does not have this form, there are no scales.
    """
    bias_addition = _find_only_consumer(node, "Add", resolver)
    cast = _find_only_consumer(bias_addition or node, "Cast", resolver)
    if cast is None:
        return ()
    rescaling = _find_only_consumer(cast, "Mul", resolver)
    if rescaling is None:
        return ()
    factors = [name for name in rescaling.inputs if name != cast.outputs[0]]
    if factors:
        scale_product = resolver.producers.get(factors[0])
        if scale_product is not None and scale_product.op == "Mul":
            factors.extend(scale_product.inputs)
    for factor in factors:
        if factor in resolver.static:
            return _open_scales(factor, resolver)
    return ()


def _open_scales(name: str, resolver: ConstantResolver) -> tuple[Codes, ...]:
    """Return a tensor as the scales of a `Weight`. There are none if it depends on the model's inputs."""
    if name not in resolver.static:
        return ()
    return (resolver.open_codes(name),)


def _find_only_consumer(node: Node, op: str, resolver: ConstantResolver) -> Node | None:
    """Return the node that reads a node's first output, if there is exactly one and it has the operator `op`."""
    consumers = resolver.graph.consumers[node.outputs[0]]
    if len(consumers) == 1 and consumers[0].op == op:
        return consumers[0]
    return None
