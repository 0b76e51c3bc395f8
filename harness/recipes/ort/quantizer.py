"""The base class, options and element types that the recipes around ONNX Runtime's quantizers share."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from harness.core.errors import HarnessError, is_full_disk, wrap_errors
from harness.recipes.options import ConfigurableRecipe, bool_option, names_option
from harness.recipes.protocol import Calibration
from harness.recipes.validation import (
    NoEffectError,
    count_quantized_constants,
    make_no_effect_error,
    require_real_names,
    verify_result,
)

if TYPE_CHECKING:
    from harness.models.graph import Graph
    from harness.recipes.branches import BuildStep

# The options of all three recipes.
NODE_OPTIONS = {
    "nodes_to_quantize": names_option("quantize only these nodes", allow_empty=False),
    "nodes_to_exclude": names_option("leave these nodes in float"),
}
# The options of both `Static` and `Dynamic`.
SHARED_OPTIONS = {
    "per_channel": bool_option("give each output channel of a weight a scale of its own"),
    "reduce_range": bool_option("use one bit less for weights, which avoids saturation on processors without VNNI"),
    **NODE_OPTIONS,
    "op_types_to_quantize": names_option("quantize only nodes of these op types", allow_empty=False),
    "enable_subgraph": bool_option("quantize the bodies of If, Loop and Scan nodes too", "EnableSubgraph"),
}

# Below this opset, the quantizers write a model that does not load.
MIN_OPSET = 11


class _QuantTypeInfo(NamedTuple):
    """The name of a quantized type in ONNX Runtime's `QuantType` enum, and its width."""

    enum_name: str
    bits: int


# The quantized element types, by the names that users give them.
QuantTypeName = Literal["qint8", "quint8", "qint16", "quint16", "qint4", "quint4", "qfloat8e4m3fn"]
QUANT_TYPES = {
    "qint8": _QuantTypeInfo("QInt8", 8),
    "quint8": _QuantTypeInfo("QUInt8", 8),
    "qint16": _QuantTypeInfo("QInt16", 16),
    "quint16": _QuantTypeInfo("QUInt16", 16),
    "qint4": _QuantTypeInfo("QInt4", 4),
    "quint4": _QuantTypeInfo("QUInt4", 4),
    "qfloat8e4m3fn": _QuantTypeInfo("QFLOAT8E4M3FN", 8),
}
FP8 = "qfloat8e4m3fn"


def to_ort_quant_type(type_name: str) -> Any:
    """Return the member of ONNX Runtime's `QuantType` enum for a name such as "qint8"."""
    from onnxruntime.quantization import QuantType

    return QuantType[QUANT_TYPES[type_name].enum_name]


class OrtQuantizer(ConfigurableRecipe):
    """The base class of the recipes that call one of ONNX Runtime's quantizers. A subclass implements `_quantize`.

    The quantizers accept much that they cannot do. So `build` prepares the model and checks the options first, and
    afterwards makes sure that something was quantized and that the result runs.
    """

    calibrates: bool
    accepts = "onnx"
    produces = "onnx"
    libraries = ("onnx", "onnxruntime")

    # Whether the quantizer passes over a weight that the graph computes, and a Gemm with factors.
    _needs_plain_weights = False
    # The layers that the quantizer takes, in words, if there are common ones that it does not.
    _layers_taken = ""

    def build(self, model: Path, calibration: Calibration) -> Path:
        """Write the quantized model beside `model`, and return its path."""
        from harness.models.onnx import reader, upgrade
        from harness.recipes.ort.second_try import rewrite_for_second_try

        opset = self._find_min_opset(reader.read_graph(model))
        upgrade.upgrade(model, opset)
        require_real_names(self._options, reader.read_graph(model))
        try:
            return self._build_wherever_layers_are(model, calibration)
        except HarnessError as error:
            # A second try would find files that are cut short, and blame the model for that.
            if is_full_disk(error):
                raise
            rewritten_model = rewrite_for_second_try(model, self._needs_plain_weights)
            if rewritten_model is None:
                raise
        return self._build_wherever_layers_are(rewritten_model, calibration)

    def _build_wherever_layers_are(self, model: Path, calibration: Calibration) -> Path:
        """Quantize the model, and go on to the branches of its If nodes if the quantizer takes no layer outside."""
        from harness.models.onnx import reader

        try:
            return self._build_once(model, calibration, self._quantize_with_branches)
        except NoEffectError:
            if not any(node.op == "If" for node in reader.read_graph(model).nodes):
                raise
        return self._build_once(model, calibration, self._quantize_branches)

    def _build_once(self, model: Path, calibration: Calibration, step: "BuildStep") -> Path:
        """Apply a step to the model as it is, and refuse a result that is unchanged or does not run."""
        from harness.models.onnx import reader

        quantized_before = count_quantized_constants(reader.read_graph(model))
        result = model.with_name(f"{model.stem}.quantized.onnx")
        with wrap_errors(
            f"ONNX Runtime could not quantize the model as {self!r}",
            "Change the recipe's options. If an optimizer fused the model's nodes, give the model from before that.",
        ):
            step(model, result, calibration if self.calibrates else ())

        quantized_after = count_quantized_constants(reader.read_graph(result))
        if quantized_after <= quantized_before:
            raise make_no_effect_error(self, layers_taken=self._layers_taken)
        return verify_result(self, result, calibration)

    def _quantize_with_branches(self, model: Path, result: Path, calibration: Calibration) -> None:
        """Quantize the branches of the model's If nodes where that is wanted, and then any layers outside them."""
        from harness.models.onnx import reader
        from harness.recipes.branches import has_layers_only_in_bodies

        graph = reader.read_graph(model)
        if not any(node.op == "If" for node in graph.nodes) or not self._enters_branches(graph):
            self._quantize(model, result, calibration)
        elif has_layers_only_in_bodies(graph):
            self._quantize_branches(model, result, calibration)
        else:
            inner_result = model.with_name(f"{model.stem}.branches.onnx")
            self._quantize_branches(model, inner_result, calibration)
            self._quantize(inner_result, result, calibration)

    def _quantize_branches(self, model: Path, result: Path, calibration: Calibration) -> None:
        from harness.recipes.branches import build_branches

        build_branches(model, result, calibration, self._quantize_with_branches, needs_data=self.calibrates)

    def _enters_branches(self, graph: "Graph") -> bool:
        """Return whether to quantize each branch of an If as a model of its own, which the quantizer cannot do."""
        raise NotImplementedError

    def _find_min_opset(self, graph: "Graph") -> int:
        """Return the lowest opset in which this model can be quantized with these options."""
        return MIN_OPSET

    def _quantize(self, model: Path, result: Path, calibration: Calibration) -> None:
        """Quantize the file `model`, and write it to `result`."""
        raise NotImplementedError

    def _collect_extra_options(self) -> dict[str, Any]:
        """Return the options that the quantizer takes in its `extra_options`, under its own names for them."""
        extra_options = {}
        for name, option in self._option_table.items():
            if option.extra_option:
                extra_options[option.extra_option] = self._options[name]
        return extra_options
