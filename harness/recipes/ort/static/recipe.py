"""The `Static` recipe and its options. The steps of the quantization itself are in `quantizing.py`."""

from collections.abc import Collection, Mapping
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple

from harness.core.errors import DeclarationError
from harness.recipes.options import (
    Option,
    bool_option,
    choice_option,
    float_option,
    get_changed_options,
    int_option,
    names_option,
    stores_options,
)
from harness.recipes.ort.quantizer import FP8, MIN_OPSET, QUANT_TYPES, SHARED_OPTIONS, OrtQuantizer, QuantTypeName
from harness.recipes.ort.static.overrides import parse_overrides
from harness.recipes.protocol import Calibration

if TYPE_CHECKING:
    from harness.models.graph import Graph

# The opsets from which QuantizeLinear and DequantizeLinear take each feature.
_OPSET_FOR_PER_CHANNEL = 13
_OPSET_FOR_FP8_AND_FLOAT16 = 19
_OPSET_FOR_4_AND_16_BITS = 21


class _Prerequisite(NamedTuple):
    """An option, and those of its values with which another option has an effect."""

    option: str
    values: tuple[Any, ...]


# The options that have an effect only together with another. Those of ONNX Runtime's runner are not listed, since its
# command lines must keep working.
_PREREQUISITES = {
    "calib_moving_average_constant": _Prerequisite("calib_moving_average", (True,)),
    "calib_percentile": _Prerequisite("calibration_method", ("percentile",)),
    "calib_num_bins": _Prerequisite("calibration_method", ("entropy", "percentile")),
    "smooth_quant_alpha": _Prerequisite("smooth_quant", (True,)),
}


def _parse_channel_axes(name: str, value: Any) -> dict[str, int]:
    """Validate `op_per_channel_axis`, which is a dict, or pairs of words as a command line gives them."""
    try:
        axes = dict(value)
        # Going through `str` accepts "1" and refuses 1.5.
        return {op_type: int(str(axes[op_type])) for op_type in sorted(axes)}
    except (TypeError, ValueError):
        raise DeclarationError(
            f"{name} is {value!r}.", 'Give a whole number for each op type, as in {"MatMul": 1}.'
        ) from None


class Static(OrtQuantizer):
    """A recipe that quantizes an ONNX model's weights and activations, with ranges from the calibration data.

    The options have the names and defaults of ONNX Runtime's `static_quantize_runner`, and are also the flags of
    `harness quantize`. The defaults suit convolutional networks. The manual lists the options for transformers.

    Args:
        activation_type: The type of the quantized activations.
        weight_type: The type of the quantized weights.
        quant_format: "qdq" for pairs of Quantize and Dequantize nodes, or "qoperator" for 8-bit integer operators.
        per_channel: Whether each output channel of a weight gets a scale of its own.
        reduce_range: Whether weights use one bit less, which avoids saturation on processors without VNNI.
        nodes_to_quantize: The names of the only nodes to quantize. By default, all are.
        nodes_to_exclude: The names of nodes that stay in float.
        op_types_to_quantize: The only op types to quantize. By default, all that ONNX Runtime supports are.
        enable_subgraph: Whether to quantize the branches of If nodes too, which is done in any case if the model has no
            layer outside them. It is refused for a model with layers in a Loop or a Scan.
        op_types_to_exclude_output_quantization: The op types whose outputs stay in float.
        matmul_const_b_only: Whether a MatMul is quantized only if its second input is a weight.
        op_per_channel_axis: With `per_channel`, the channel axis of each op type's weights, as in `{"MatMul": 1}`.
        tensor_quant_overrides: Settings for single tensors, as in `{"conv1.out": [{"rmin": 0, "rmax": 6}]}`, or the
            path of a JSON file that holds them.
        calibration_method: How the range of an activation is found. "minmax" takes its extremes, "percentile" leaves
            out the outliers, "entropy" loses the least information, and "distribution" is symmetric about zero.
        calib_tensor_range_symmetric: Whether each range is made symmetric about zero.
        calib_moving_average: With "minmax", whether to average the extremes of the samples.
        calib_moving_average_constant: The weight of each new sample in that average. By default it is a plain mean.
        calib_percentile: With "percentile", the percent of the values that the range holds.
        calib_num_bins: With "entropy" or "percentile", the number of bins in a histogram.
        minimum_real_range: The least width of a range.
        smooth_quant: Whether to move the outliers of a MatMul's or Gemm's input into its weight, as SmoothQuant does.
        smooth_quant_alpha: How much of those outliers is moved, from 0 to 1.
        force_quantize_no_input_check: Whether to quantize MaxPool, Reshape and the like even if their input is float.
        add_qdq_pair_to_weight: Whether weights are stored in float, behind a Quantize and a Dequantize node.
        dedicated_qdq_pair: Whether each reader of a tensor gets its own pair of those nodes.
        disable_quantize_bias: Whether biases are stored in float.
        use_qdq_contrib_ops: Whether to use the Quantize and Dequantize nodes of the com.microsoft domain.
        qdq_keep_removable_activations: Whether to keep Relu and Clip nodes even where a range clips in their place.
        qdq_disable_weight_adjust_for_int32_bias: Whether to forbid widening a weight's scale to make its bias fit.

    Example:
        >>> from harness import Suite, data, recipes
        >>> calibration, evaluation = data.Npz("test.npz", labels="labels").split(100)
        >>> int8 = recipes.Static(per_channel=True, nodes_to_exclude=["fc"])
        >>> suite = Suite("net", "model.onnx", calibration=calibration, evaluation=evaluation, recipes={"int8": int8})
    """

    calibrates = True

    _option_table: ClassVar[Mapping[str, Option]] = {
        "activation_type": choice_option(*QUANT_TYPES, help="the type of the quantized activations"),
        "weight_type": choice_option(*QUANT_TYPES, help="the type of the quantized weights"),
        "quant_format": choice_option("qdq", "qoperator", help="Quantize and Dequantize pairs, or integer operators"),
        **SHARED_OPTIONS,
        "op_types_to_exclude_output_quantization": names_option(
            "leave the outputs of these op types in float", "OpTypesToExcludeOutputQuantization"
        ),
        "matmul_const_b_only": bool_option(
            "quantize a MatMul only where its second input is a weight", "MatMulConstBOnly"
        ),
        "op_per_channel_axis": Option(
            _parse_channel_axes,
            help="the channel axis of an op type's weights; may be repeated",
            flag={"nargs": 2, "action": "append", "metavar": ("OP_TYPE", "AXIS")},
            extra_option="QDQOpTypePerChannelSupportToAxis",
            unset={},
        ),
        "tensor_quant_overrides": Option(
            parse_overrides, help="a JSON file of settings for single tensors", flag={"metavar": "FILE", "type": Path}
        ),
        "calibration_method": choice_option(
            "minmax", "entropy", "percentile", "distribution", help="how ranges are found"
        ),
        "calib_tensor_range_symmetric": bool_option("make each range symmetric about zero"),
        "calib_moving_average": bool_option("with minmax: average the extremes of the samples"),
        "calib_moving_average_constant": float_option(1e-9, 1, "the weight of each new sample (default: a plain mean)"),
        "calib_percentile": float_option(50, 100, "the percent of values that a percentile range holds"),
        "calib_num_bins": int_option(512, 16384, "the bins of a histogram"),
        "minimum_real_range": float_option(0, 1e30, "the least width of a range", "MinimumRealRange"),
        "smooth_quant": bool_option("move the outliers of a MatMul's or Gemm's input into its weight"),
        "smooth_quant_alpha": float_option(0, 1, "how much of them SmoothQuant moves"),
        "force_quantize_no_input_check": bool_option(
            "quantize MaxPool, Reshape and the like where their input is float", "ForceQuantizeNoInputCheck"
        ),
        "add_qdq_pair_to_weight": bool_option("store weights in float, behind a pair of nodes", "AddQDQPairToWeight"),
        "dedicated_qdq_pair": bool_option("give each reader of a tensor its own pair of nodes", "DedicatedQDQPair"),
        "disable_quantize_bias": bool_option("store biases in float"),
        "use_qdq_contrib_ops": bool_option("use the pair of the com.microsoft domain", "UseQDQContribOps"),
        "qdq_keep_removable_activations": bool_option("keep Relu and Clip nodes", "QDQKeepRemovableActivations"),
        "qdq_disable_weight_adjust_for_int32_bias": bool_option(
            "never widen a weight's scale to make its bias fit", "QDQDisableWeightAdjustForInt32Bias"
        ),
    }

    @stores_options
    def __init__(
        self,
        *,
        activation_type: QuantTypeName = "quint8",
        weight_type: QuantTypeName = "qint8",
        quant_format: Literal["qdq", "qoperator"] = "qdq",
        per_channel: bool = False,
        reduce_range: bool = False,
        nodes_to_quantize: Collection[str] | None = None,
        nodes_to_exclude: Collection[str] = (),
        op_types_to_quantize: Collection[str] | None = None,
        enable_subgraph: bool = False,
        op_types_to_exclude_output_quantization: Collection[str] = (),
        matmul_const_b_only: bool = False,
        op_per_channel_axis: Mapping[str, int] | None = None,
        tensor_quant_overrides: Mapping[str, Any] | str | PathLike[str] | None = None,
        calibration_method: Literal["minmax", "entropy", "percentile", "distribution"] = "minmax",
        calib_tensor_range_symmetric: bool = False,
        calib_moving_average: bool = False,
        calib_moving_average_constant: float | None = None,
        calib_percentile: float = 99.999,
        calib_num_bins: int = 2048,
        minimum_real_range: float = 0.0001,
        smooth_quant: bool = False,
        smooth_quant_alpha: float = 0.5,
        force_quantize_no_input_check: bool = False,
        add_qdq_pair_to_weight: bool = False,
        dedicated_qdq_pair: bool = False,
        disable_quantize_bias: bool = False,
        use_qdq_contrib_ops: bool = False,
        qdq_keep_removable_activations: bool = False,
        qdq_disable_weight_adjust_for_int32_bias: bool = False,
    ) -> None:
        """Validate and store the options."""

    def _require_compatible_options(self) -> None:
        options = self._options
        changed_options = get_changed_options(self)
        for name, prerequisite in _PREREQUISITES.items():
            if name in changed_options and options[prerequisite.option] not in prerequisite.values:
                raise DeclarationError(
                    f"{name} has no effect here.",
                    f"Give {prerequisite.option}={prerequisite.values[0]!r}, or leave it out.",
                )

        activation_type = options["activation_type"]
        weight_type = options["weight_type"]
        if activation_type == "qint8" and weight_type == "quint8":
            raise DeclarationError(
                "ONNX Runtime cannot pair qint8 activations with quint8 weights.", "Use weight_type='qint8'."
            )
        if (activation_type == FP8) != (weight_type == FP8):
            raise DeclarationError(
                "ONNX Runtime takes FP8 for both activations and weights, or for neither.",
                f"Give both activation_type and weight_type as {FP8!r}.",
            )

        used_types = self._collect_quant_types()
        if options["quant_format"] == "qoperator" and not used_types <= {"qint8", "quint8"}:
            raise DeclarationError("The qoperator format has 8-bit integers only.", "Use quant_format='qdq'.")
        if FP8 in used_types and options["reduce_range"]:
            raise DeclarationError("FP8 has no reduced range.", "Leave reduce_range out.")

    def _collect_quant_types(self) -> set[str]:
        """Return the name of each quantized type that the options or the overrides ask for."""
        type_names = {self._options["activation_type"], self._options["weight_type"]}
        overrides = self._options["tensor_quant_overrides"]
        if overrides:
            type_names |= overrides.quant_types
        return type_names

    def _find_min_opset(self, graph: "Graph") -> int:
        options = self._options
        used_types = self._collect_quant_types()
        has_other_widths = any(QUANT_TYPES[name].bits != 8 for name in used_types)
        if has_other_widths and not options["use_qdq_contrib_ops"]:
            return _OPSET_FOR_4_AND_16_BITS
        has_float16 = any(constant.type.dtype == "f16" for constant in graph.constants.values())
        if FP8 in used_types or has_float16:
            return _OPSET_FOR_FP8_AND_FLOAT16
        overrides = options["tensor_quant_overrides"]
        is_per_channel = options["per_channel"] or (overrides is not None and overrides.is_per_channel)
        if is_per_channel and options["quant_format"] == "qdq":
            return _OPSET_FOR_PER_CHANNEL
        return MIN_OPSET

    def _enters_branches(self, graph: "Graph") -> bool:
        from harness.recipes.branches import has_layers_only_in_bodies

        return self._options["enable_subgraph"] or has_layers_only_in_bodies(graph)

    def _quantize(self, model: Path, result: Path, calibration: Calibration) -> None:
        from harness.recipes.ort.static.quantizing import quantize

        quantize(model, result, calibration, self._options, self._collect_extra_options())
