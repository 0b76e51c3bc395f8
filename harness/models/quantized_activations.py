"""Finding the activations of an ONNX model that are integer codes, and the real numbers that they stand for.

Integer operators such as QLinearConv hand codes to each other. To compare such a tensor with its counterpart in a float
model, or to put one in place of the other, a caller needs its scale and its zero point:
`real = (code - zero_point) * scale`.
"""

from dataclasses import dataclass

import numpy as np

from harness.models.codes import Array
from harness.models.graph import Graph, Node
from harness.models.operands import MOVERS

# The index of the input that is the scale of a node's output. The zero point is the next input.
_OUTPUT_SCALE_INDEX = {"QuantizeLinear": 1, "QLinearConcat": 0, "QLinearConv": 6, "QGemm": 7}
# The operators whose outputs have the same scale and zero point as their first input.
_SCALE_PRESERVING_OPS = MOVERS | {"Split", "Resize", "Pad"}
_CODE_DTYPES = ("u8", "i8", "u16", "i16")


@dataclass(frozen=True)
class ActivationQuantization:
    """The scale and the zero point of a quantized activation.

    Attributes:
        scale: An array of one element.
        zero_point: An array of one element, whose type is that of the codes.
    """

    scale: Array
    zero_point: Array

    def dequantize(self, codes: Array) -> Array:
        """Return the real numbers that these codes stand for, as float32."""
        zero_point = np.float32(self.zero_point.item())
        return np.asarray((codes.astype(np.float32) - zero_point) * self.scale.item())

    def quantize(self, values: Array) -> Array:
        """Return the nearest code to each real number. Numbers out of range saturate, and NaN counts as 0."""
        code_range = np.iinfo(self.zero_point.dtype)
        codes = np.rint(np.nan_to_num(values) / self.scale.item()) + self.zero_point.item()
        return np.asarray(codes.clip(code_range.min, code_range.max), self.zero_point.dtype)


def find_activation_quantizations(graph: Graph) -> dict[str, ActivationQuantization]:
    """Return the quantization of each tensor that has one stored scale and 8-bit or 16-bit integer codes."""
    quantizations: dict[str, ActivationQuantization] = {}
    for node in graph.steps:
        if node.op in _SCALE_PRESERVING_OPS and node.inputs[0] in quantizations:
            for output in node.outputs:
                quantizations[output] = quantizations[node.inputs[0]]
        elif quantization := read_output_quantization(graph, node):
            quantizations[node.outputs[0]] = quantization
    return quantizations


def read_output_quantization(graph: Graph, node: Node) -> ActivationQuantization | None:
    """Return the quantization that a node's own inputs state for its output, or None if they state no usable one."""
    if node.op in _OUTPUT_SCALE_INDEX:
        scale_index = _OUTPUT_SCALE_INDEX[node.op]
    elif node.op.startswith("QLinear"):
        # The other QLinear operators have the scale and the zero point of their output as their last two inputs.
        scale_index = len(node.inputs) - 2
    else:
        return None
    scale = graph.constants.get(node.get_input(scale_index))
    zero_point = graph.constants.get(node.get_input(scale_index + 1))
    if scale is None or zero_point is None:
        return None
    if scale.type.numel != 1 or zero_point.type.dtype not in _CODE_DTYPES:
        return None
    return ActivationQuantization(scale.read(), zero_point.read())
