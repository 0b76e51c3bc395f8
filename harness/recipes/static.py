"""Static quantization with ONNX Runtime."""

from collections.abc import Mapping
from pathlib import Path
from types import SimpleNamespace
from typing import Any, ClassVar

import numpy as np

from harness.core import arguments as validate
from harness.core.errors import DeclarationError, HarnessError
from harness.recipes.options import Option, names, one_of, switch
from harness.recipes.protocol import Calibration
from harness.recipes.quantizer import SHARED_OPTIONS, Quantizer, quant_type

_METHODS = {"minmax": "MinMax", "percentile": "Percentile"}
_FORMATS = {"qdq": "QDQ", "qoperator": "QOperator"}


def _axes(name: str, value: Any) -> dict[str, int]:
    if not isinstance(value, Mapping) or not all(type(axis) is int for axis in value.values()):
        raise DeclarationError(f"{name} is {value!r}.", 'Give an axis for each op type, as in {"MatMul": 1}.')
    return dict(sorted(value.items()))


class Static(Quantizer):
    """Quantizes weights and activations, with ranges from the suite's calibration data.

    The options have the names and defaults of ONNX Runtime's `static_quantize_runner`.
    """

    calibrates = True

    _table: ClassVar[Mapping[str, Option]] = {
        "activation_type": one_of("quint8", "qint8", "quint16", "qint16"),
        "weight_type": one_of("qint8", "quint8", "qint16", "quint16", "qint4", "quint4"),
        "quant_format": one_of(*_FORMATS),
        "calibration_method": one_of(*_METHODS),
        **SHARED_OPTIONS,
        "op_types_to_exclude_output_quantization": names("OpTypesToExcludeOutputQuantization"),
        "op_per_channel_axis": Option({}, _axes, "QDQOpTypePerChannelSupportToAxis"),
        "force_quantize_no_input_check": switch("ForceQuantizeNoInputCheck"),
        "matmul_const_b_only": switch("MatMulConstBOnly"),
        "add_qdq_pair_to_weight": switch("AddQDQPairToWeight"),
        "dedicated_qdq_pair": switch("DedicatedQDQPair"),
        "calib_tensor_range_symmetric": switch("CalibTensorRangeSymmetric"),
        "calib_moving_average": switch("CalibMovingAverage"),
        "disable_quantize_bias": switch(),
        "use_qdq_contrib_ops": switch("UseQDQContribOps"),
        "minimum_real_range": Option(0.0001, validate.amount, "MinimumRealRange"),
        "qdq_keep_removable_activations": switch("QDQKeepRemovableActivations"),
        "qdq_disable_weight_adjust_for_int32_bias": switch("QDQDisableWeightAdjustForInt32Bias"),
    }

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        chosen = self._options
        if (chosen["activation_type"], chosen["weight_type"]) == ("qint8", "quint8"):
            raise DeclarationError(
                "ONNX Runtime cannot pair qint8 activations with quint8 weights.", 'Use weight_type="qint8".'
            )
        if chosen["quant_format"] == "qoperator" and not self._all_8_bit():
            raise DeclarationError("The qoperator format has 8-bit types only.", 'Use quant_format="qdq".')
        if chosen["quant_format"] == "qoperator" and chosen["calib_tensor_range_symmetric"]:
            raise DeclarationError(
                "With a symmetric range, the qoperator format loses every Relu.", 'Use quant_format="qdq".'
            )

    def _all_8_bit(self) -> bool:
        return all(self._options[name].endswith("int8") for name in ("activation_type", "weight_type"))

    def _least_opset(self) -> int:
        if not self._all_8_bit():
            return 21
        return 13 if self._options["per_channel"] and self._options["quant_format"] == "qdq" else 11

    def _quantize(self, model: Path, result: Path, calibration: Calibration, arguments: dict[str, Any]) -> None:
        from onnxruntime import quantization

        chosen = self._options
        _require_ranges(calibration, one_shape=chosen["calibration_method"] != "minmax")
        arguments["extra_options"]["QuantizeBias"] = not chosen["disable_quantize_bias"]
        # The quantizer drops a Relu and trusts the range to clip at zero. A symmetric range does not, and
        # OpenVINO does not clip 16-bit types.
        if chosen["calib_tensor_range_symmetric"] or chosen["activation_type"].endswith("16"):
            arguments["extra_options"]["QDQKeepRemovableActivations"] = True
        feeds = iter(calibration)
        quantization.quantize_static(
            model,
            result,
            SimpleNamespace(get_next=lambda: next(feeds, None)),
            quant_format=quantization.QuantFormat[_FORMATS[chosen["quant_format"]]],
            activation_type=quant_type(chosen["activation_type"]),
            calibrate_method=quantization.CalibrationMethod[_METHODS[chosen["calibration_method"]]],
            **arguments,
        )


def _require_ranges(calibration: Calibration, one_shape: bool) -> None:
    """The quantizer takes a range of no width, or of no end, without a word, and gives a ruined model."""
    first: dict[str, Any] = {}
    varied = False
    for number, feed in enumerate(calibration):
        for name, array in feed.items():
            if array.dtype.kind == "f" and not np.isfinite(array).all():
                raise HarnessError(
                    f"Calibration sample {number} has an infinite value in {name!r}, so it shows no range.",
                    "Mend the data, or their preprocessing.",
                )
            if one_shape and array.shape != first.setdefault(name, array).shape:
                raise HarnessError(
                    f"The calibration samples of {name!r} differ in shape, which only the minmax method allows.",
                    'Pad them to one shape, or use calibration_method="minmax".',
                )
            varied = varied or bool(array.size and np.any(array != first.setdefault(name, array).flat[0]))
    if not varied:
        raise HarnessError(
            "The calibration data are all one value, so they show no range.",
            "Calibrate on real samples, and check their preprocessing.",
        )
