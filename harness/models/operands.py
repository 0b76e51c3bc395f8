"""Which inputs of which operators are weights, and where their scales and zero points are."""

from typing import NamedTuple


class Operand(NamedTuple):
    """Input indices, and the axis of the weight along which a list of zero points runs."""

    weight: int
    scale: int | None = None
    zero_point: int | None = None
    axis: int = -1


QUANTIZERS = frozenset({"FakeQuantize", "FakeConvert", "QuantizeLinear", "DequantizeLinear"})

# The classical models of ai.onnx.ml. Their weights are attributes, which no layer stands for.
CLASSICAL = frozenset(
    {
        "TreeEnsemble",
        *(kind + task for kind in ("Linear", "SVM", "TreeEnsemble") for task in ("Classifier", "Regressor")),
    }
)

SHAPE_READERS = frozenset({"Shape", "ShapeOf", "Size"})
RESHAPES = frozenset({"Reshape", "Flatten", "Squeeze", "Unsqueeze"})
# These only pick or move the elements of their first input, which they can do to codes as well.
MOVERS = RESHAPES | {"MaxPool", "Transpose", "Slice"}

_FIRST, _SECOND, _THIRD = Operand(0), Operand(1), Operand(2)

WEIGHT_OPERANDS: dict[str, tuple[Operand, ...]] = {
    # Both formats
    **dict.fromkeys(("MatMul", "Einsum"), (_FIRST, _SECOND)),
    # ONNX, with ONNX Runtime's own operators
    **dict.fromkeys(("Conv", "ConvTranspose", "DeformConv", "FusedConv", "NhwcConv", "Attention"), (_SECOND,)),
    **dict.fromkeys(("Gemm", "FusedGemm", "FusedMatMul"), (_FIRST, _SECOND)),
    **dict.fromkeys(("LSTM", "GRU", "RNN"), (_SECOND, _THIRD)),
    "QLinearConv": (Operand(3, 4, 5, axis=0),),
    "QLinearMatMul": (Operand(0, 1, 2, axis=-2), Operand(3, 4, 5)),
    "QGemm": (Operand(0, 1, 2), Operand(3, 4, 5)),
    "ConvInteger": (Operand(1, None, 3, axis=0),),
    "MatMulInteger": (Operand(0, None, 2, axis=-2), Operand(1, None, 3)),
    "MatMulIntegerToFloat": (Operand(1, 3, 5),),
    "DynamicQuantizeMatMul": (Operand(1, 2, 3),),
    "DynamicQuantizeLSTM": (Operand(1, 8, 9), Operand(2, 10, 11)),
    "QAttention": (Operand(1, 4, 7),),
    "MatMulNBits": (Operand(1, 2, 3),),
    "GatherBlockQuantized": (Operand(0, 2, 3),),
    # OpenVINO
    **dict.fromkeys(
        ("Convolution", "GroupConvolution", "ConvolutionBackpropData", "GroupConvolutionBackpropData"), (_SECOND,)
    ),
    "BinaryConvolution": (_SECOND,),
    **dict.fromkeys(("GRUSequence", "RNNSequence", "LSTMCell"), (Operand(3), Operand(4))),
    "LSTMSequence": (Operand(4), Operand(5)),
}

# Any other operator has a weight where it reads a constant matrix, as an embedding or an operator that we do
# not know does. These are the inputs of such operators that have a scale and a zero point beside them.
MATRIX_OPERANDS: dict[str, tuple[Operand, ...]] = {
    **dict.fromkeys(("QLinearAdd", "QLinearMul"), (Operand(0, 1, 2), Operand(3, 4, 5))),
    # Such a node runs, and is not part of a weight, only where its scale is no constant.
    **dict.fromkeys(QUANTIZERS, (_FIRST,)),
    "QEmbedLayerNormalization": (Operand(2, 8, 13), Operand(3, 9, 14), Operand(4, 10, 15)),
}
