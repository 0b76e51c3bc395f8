"""Tables of what is known about operators: their kinds, and which of their inputs are weights.

The names of ONNX and of OpenVINO operators are mixed in these tables, so that the code which looks them up serves both
formats.
"""

from typing import NamedTuple


class Operand(NamedTuple):
    """The positions of one weight and of its quantization parameters among the inputs of an operator.

    Attributes:
        weight: The index of the input that is the weight.
        scale: The index of the input that holds its scales, or None if the operator takes none.
        zero_point: The index of the input that holds its zero points, or None if the operator takes none.
        axis: The axis of the weight along which a list of zero points runs.
    """

    weight: int
    scale: int | None = None
    zero_point: int | None = None
    axis: int = -1


# The operators that quantize or dequantize their first input, or both.
QUANTIZERS = frozenset({"FakeQuantize", "FakeConvert", "QuantizeLinear", "DequantizeLinear"})

# The operators of ai.onnx.ml that are whole classical models. Their weights are attributes, so they have no layers.
CLASSICAL_MODEL_OPS = frozenset(
    {
        "LinearClassifier",
        "LinearRegressor",
        "SVMClassifier",
        "SVMRegressor",
        "TreeEnsemble",
        "TreeEnsembleClassifier",
        "TreeEnsembleRegressor",
    }
)

# The operators that read only the shape of their input, and none of its elements.
SHAPE_READERS = frozenset({"Shape", "ShapeOf", "Size"})
# The operators that change the shape of their first input, and keep its elements in order.
RESHAPES = frozenset({"Reshape", "Flatten", "Squeeze", "Unsqueeze"})
# The operators that only pick or move the elements of their first input, which they can do to quantized codes as well.
MOVERS = RESHAPES | {"MaxPool", "Transpose", "Slice"}
# The operators whose first input only chooses between the other two.
CHOOSING_OPS = frozenset({"Where", "Select"})

_FIRST_INPUT = Operand(weight=0)
_SECOND_INPUT = Operand(weight=1)
_THIRD_INPUT = Operand(weight=2)

# The convolutions, matrix products, recurrent cells and the like. Each input that is listed is a weight if it is
# constant, whatever its shape.
WEIGHT_OPERANDS: dict[str, tuple[Operand, ...]] = {
    # Both formats
    **dict.fromkeys(("MatMul", "Einsum"), (_FIRST_INPUT, _SECOND_INPUT)),
    # ONNX, with ONNX Runtime's own operators
    **dict.fromkeys(("Conv", "ConvTranspose", "DeformConv", "FusedConv", "NhwcConv", "Attention"), (_SECOND_INPUT,)),
    **dict.fromkeys(("Gemm", "FusedGemm", "FusedMatMul"), (_FIRST_INPUT, _SECOND_INPUT)),
    **dict.fromkeys(("LSTM", "GRU", "RNN"), (_SECOND_INPUT, _THIRD_INPUT)),
    "QLinearConv": (Operand(weight=3, scale=4, zero_point=5, axis=0),),
    "QLinearMatMul": (Operand(weight=0, scale=1, zero_point=2, axis=-2), Operand(weight=3, scale=4, zero_point=5)),
    "QGemm": (Operand(weight=0, scale=1, zero_point=2), Operand(weight=3, scale=4, zero_point=5)),
    "ConvInteger": (Operand(weight=1, zero_point=3, axis=0),),
    "MatMulInteger": (Operand(weight=0, zero_point=2, axis=-2), Operand(weight=1, zero_point=3)),
    "MatMulIntegerToFloat": (Operand(weight=1, scale=3, zero_point=5),),
    "DynamicQuantizeMatMul": (Operand(weight=1, scale=2, zero_point=3),),
    # A plain list of zero points has one for each direction.
    "DynamicQuantizeLSTM": (
        Operand(weight=1, scale=8, zero_point=9, axis=0),
        Operand(weight=2, scale=10, zero_point=11, axis=0),
    ),
    "QAttention": (Operand(weight=1, scale=4, zero_point=7),),
    "MatMulNBits": (Operand(weight=1, scale=2, zero_point=3),),
    "MatMulBnb4": (Operand(weight=1, scale=2),),
    "QMoE": (
        Operand(weight=2, scale=3, zero_point=11),
        Operand(weight=5, scale=6, zero_point=12),
        Operand(weight=8, scale=9, zero_point=13),
    ),
    "GatherBlockQuantized": (Operand(weight=0, scale=2, zero_point=3),),
    # OpenVINO
    **dict.fromkeys(
        ("Convolution", "GroupConvolution", "ConvolutionBackpropData", "GroupConvolutionBackpropData"), (_SECOND_INPUT,)
    ),
    "BinaryConvolution": (_SECOND_INPUT,),
    **dict.fromkeys(("GRUSequence", "RNNSequence", "LSTMCell"), (Operand(weight=3), Operand(weight=4))),
    "LSTMSequence": (Operand(weight=4), Operand(weight=5)),
}

# Any other operator has a weight wherever it reads a constant matrix, as an embedding or an operator that we do not
# know does. For the operators below, only the listed inputs are candidates. Most have a scale and a zero point too.
MATRIX_OPERANDS: dict[str, tuple[Operand, ...]] = {
    **dict.fromkeys(
        ("QLinearAdd", "QLinearMul"),
        (Operand(weight=0, scale=1, zero_point=2), Operand(weight=3, scale=4, zero_point=5)),
    ),
    # A quantizer is normally part of the weight of a later node. It is a layer only if its scale is not constant.
    **dict.fromkeys(QUANTIZERS, (_FIRST_INPUT,)),
    "QEmbedLayerNormalization": (
        Operand(weight=2, scale=8, zero_point=13),
        Operand(weight=3, scale=9, zero_point=14),
        Operand(weight=4, scale=10, zero_point=15),
    ),
}

# The other operators that take a list of values for the channels, such as a bias.
_ELEMENTWISE_OPS = frozenset({"Add", "Sub", "Mul", "Div", "PRelu", "Subtract", "Multiply", "Divide", "PReLU"})
_ELEMENTWISE_OPS |= {"Sum", "Concat", "Expand", "Broadcast", "Tile"}
_FUSED_OPS_WITH_BIASES = frozenset({"BiasAdd", "BiasGelu", "BiasSplitGelu", "FastGelu", "MultiHeadAttention"})
_FUSED_OPS_WITH_BIASES |= {"GemmFastGelu", "BiasDropout", "BiasSoftmax", "QLinearConcat"}
# The domains whose operators these tables are about. Those of an IR have none.
KNOWN_DOMAINS = ("", "ai.onnx", "com.microsoft")


def takes_biases(op: str, domain: str) -> bool:
    """Return whether an operator is known to take lists of values for its channels: biases, factors or statistics."""
    if domain not in KNOWN_DOMAINS:
        return False
    is_normalization = "Norm" in op
    tables = (WEIGHT_OPERANDS, MATRIX_OPERANDS, _ELEMENTWISE_OPS, _FUSED_OPS_WITH_BIASES)
    return is_normalization or any(op in table for table in tables)
