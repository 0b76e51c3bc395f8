"""Dynamic quantization with ONNX Runtime."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

from harness.recipes.options import Option, one_of, switch
from harness.recipes.protocol import Calibration
from harness.recipes.quantizer import SHARED_OPTIONS, Quantizer


class Dynamic(Quantizer):
    """Quantizes weights, and finds the ranges of activations as the model runs. It needs no calibration data.

    The ranges are those of a whole batch, so a sample's result depends a little on its neighbours.
    """

    calibrates = False

    _table: ClassVar[Mapping[str, Option]] = {
        "weight_type": one_of("qint8", "quint8"),
        **SHARED_OPTIONS,
        "matmul_const_b_only": switch("MatMulConstBOnly", default=True),
    }

    def _quantize(self, model: Path, result: Path, calibration: Calibration, arguments: dict[str, Any]) -> None:
        from onnxruntime import quantization

        # It turns each Gemm into a MatMul with a longer name before it looks at these lists.
        for option in ("nodes_to_quantize", "nodes_to_exclude"):
            arguments[option] = [*arguments[option], *(f"{name}_MatMul" for name in arguments[option])]
        if "Gemm" in arguments["op_types_to_quantize"]:
            arguments["op_types_to_quantize"] = [*arguments["op_types_to_quantize"], "MatMul"]
        quantization.quantize_dynamic(model, result, **arguments)
