"""A rewrite of the convolutions that OpenVINO computes wrongly only when its int8 kernels are turned off.

OpenVINO turns a 1x1 convolution with integer weights into a matrix product if it reads a Transpose, and takes any
order of that Transpose for the usual one. The box decoder of a YOLOv8 is such a convolution. With the int8 kernels on,
one whose input is quantized is spared, so the portable runtime must spare it too. It does that by giving it the same
weights as floats. One whose input is not quantized stays as it is, since it is just as wrong in an application.
"""

from typing import Any

import openvino as ov
import openvino.opset13 as ops

_MOVING_OPS = ("Transpose", "Reshape", "Squeeze", "Unsqueeze")


def widen_weights_after_transposes(model: Any, core: Any) -> None:
    """Replace the weight of each such convolution with a constant of its values. Only the model in memory changes."""
    for node in model.get_ordered_ops():
        if node.get_type_name() != "Convolution" or not _reads_transposed_codes(node):
            continue
        weight = node.input_value(1)
        if weight.get_node().get_type_name() != "Constant" and _is_static(weight.get_node()):
            values = core.compile_model(ov.Model([weight], []), "CPU", {"INFERENCE_PRECISION_HINT": "f32"})()[0]
            node.input(1).replace_source_output(ops.constant(values).output(0))


def _reads_transposed_codes(convolution: Any) -> bool:
    """Return whether a convolution reads a Transpose of quantized activations."""
    source = convolution.input_value(0).get_node()
    if source.get_type_name() != "Transpose":
        return False
    while source.get_type_name() in _MOVING_OPS:
        source = source.input_value(0).get_node()
    return bool(source.get_type_name() == "FakeQuantize")


def _is_static(node: Any) -> bool:
    """Return whether a node's value follows from constants alone."""
    sources = [port.get_node() for port in node.input_values()]
    return node.get_type_name() == "Constant" or (bool(sources) and all(map(_is_static, sources)))
