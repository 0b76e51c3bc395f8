"""Finding which way a weight's output channels and its inputs run through its stored elements.

The operator decides what each axis of a weight means: a convolution has its output channels first, and a matrix product
usually has them last. But the graph may also transpose or reshape the stored tensor before the operator takes it. So an
axis is described here by its size and its stride in the *stored* order, and no element has to be moved.

The axes are used to find dead channels and 2:4 sparsity, which is two zeros in each group of four neighbouring inputs,
and to prune a weight to that pattern.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from harness.weights.layers import Layer
from harness.weights.weight import Weight

# The weight of these has the axes (outputs, inputs, *kernel).
_CONVOLUTIONS = {"Conv", "QLinearConv", "ConvInteger", "FusedConv", "DeformConv", "Convolution", "BinaryConvolution"}
# The weight of these has the axes (inputs, outputs, *kernel).
_TRANSPOSED_CONVOLUTIONS = {"ConvTranspose", "ConvolutionBackpropData"}
# An operator is a matrix product if its name contains one of these, as "QLinearMatMul" does.
_PRODUCT_NAME_PARTS = ("MatMul", "Gemm", "Attention", "DynamicQuantizeLSTM")


@dataclass(frozen=True)
class StridedAxis:
    """An axis of a weight. The stored element at the flat position `p` has the index `p // stride % size` on it."""

    size: int
    stride: int


class WeightAxes(NamedTuple):
    """The axes of a weight that matter for its sparsity.

    Attributes:
        channels: The axis of the output channels, or None if there is no single such axis.
        inputs: The axes along which a 2:4 pattern may lie, with the one that hardware needs first.
    """

    channels: StridedAxis | None
    inputs: list[StridedAxis]


def find_axes(layer: Layer, weight: Weight) -> WeightAxes:
    """Return the axis of a weight's output channels, and those along which a 2:4 pattern may lie."""
    axes = _list_operator_axes(weight)
    if len(axes) < 2:
        return WeightAxes(None, [])
    op = layer.node.op
    if op in _CONVOLUTIONS:
        return WeightAxes(axes[0], _list_filter_axes(axes[1:]))
    if op in _TRANSPOSED_CONVOLUTIONS:
        return WeightAxes(axes[1], [axes[0]])
    if op == "GroupConvolution":
        # Its weight has the axes (groups, outputs, inputs, *kernel).
        return WeightAxes(_merge_axes(axes[:2]), _list_filter_axes(axes[2:]))
    if _is_matrix_product(op):
        rows, columns = axes[-2:]
        if _has_outputs_in_columns(layer):
            return WeightAxes(columns, [rows])
        return WeightAxes(rows, [columns])
    # Anything else, such as an embedding, a recurrent cell or MatMulNBits, has a row for each output.
    return WeightAxes(_merge_axes(axes[:-1]), [axes[-1]])


def find_axis_order(layer: Layer, weight: Weight) -> list[int] | None:
    """Return the stored axes of a weight in the order in which its layer uses them, or None if that is not known.

    A matrix product has its inputs before its outputs in that order, whichever way round its operator takes them. So
    the order undoes all that an exporter may do to store the same layer transposed.
    """
    # An Einsum has the order in its equation.
    if layer.node.op == "Einsum":
        return None
    order = list(range(len(weight.codes.shape)))
    for change in weight.layout_changes:
        if change.axis_order is None:
            return None
        order = [order[index] for index in change.axis_order]
    if _is_matrix_product(layer.node.op) and not _has_outputs_in_columns(layer):
        order[-2:] = reversed(order[-2:])
    return order


def _list_filter_axes(filter_axes: Sequence[StridedAxis]) -> list[StridedAxis]:
    """Return the axes along which a convolution's 2:4 pattern may lie, given the axes (inputs, *kernel) of a filter."""
    # Hardware wants the pattern along the input channels. Many tools prune the flattened filter instead.
    input_channels = filter_axes[0]
    flattened_filter = _merge_axes(filter_axes)
    if flattened_filter is None:
        return [input_channels]
    return [input_channels, flattened_filter]


def _is_matrix_product(op: str) -> bool:
    """Return whether an operator multiplies by its weight as a plain matrix. Two have a packed layout of their own."""
    return op not in ("MatMulNBits", "MatMulBnb4") and any(part in op for part in _PRODUCT_NAME_PARTS)


def _has_outputs_in_columns(layer: Layer) -> bool:
    """Return whether each column of a product's weight is an output, as in `x @ W`, and not each row, as in `W @ x`."""
    attributes = layer.node.attributes
    is_right_operand = layer.operand.weight > 0
    # The first name of each attribute is ONNX's, and the second is OpenVINO's.
    if is_right_operand:
        return not (attributes.get("transB") or attributes.get("transpose_b"))
    return bool(attributes.get("transA") or attributes.get("transpose_a"))


def _list_operator_axes(weight: Weight) -> list[StridedAxis]:
    """Return the axes of a weight as its operator takes it, after any transpositions and reshapes.

    The list is empty if the weight has no elements. It is also empty if a reshape follows a transposition, since an
    axis may then have no single stride.
    """
    axes = _list_row_major_axes(weight.codes.shape)
    for change in weight.layout_changes:
        if change.axis_order is not None:
            axes = [axes[index] for index in change.axis_order]
            continue
        is_in_stored_order = _merge_axes(axes) is not None
        if not is_in_stored_order:
            return []
        axes = _list_row_major_axes(change.shape)
    if any(axis.size == 0 for axis in axes):
        return []
    return axes


def _list_row_major_axes(shape: tuple[int, ...]) -> list[StridedAxis]:
    return [StridedAxis(size, stride=math.prod(shape[index + 1 :])) for index, size in enumerate(shape)]


def _merge_axes(axes: Sequence[StridedAxis]) -> StridedAxis | None:
    """Return the axis that flattening these axes gives, or None if they do not lie one inside the next in memory."""
    # The stride of an axis of size 1 does not matter.
    long_axes = [axis for axis in axes if axis.size > 1]
    if not long_axes:
        return StridedAxis(size=1, stride=1)
    for outer, inner in pairwise(long_axes):
        if outer.stride != inner.size * inner.stride:
            return None
    return StridedAxis(size=math.prod(axis.size for axis in long_axes), stride=long_axes[-1].stride)
