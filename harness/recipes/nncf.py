"""The recipes that wrap NNCF, OpenVINO's compression library: `Nncf` for int8, and `NncfWeights` for weights alone."""

from collections.abc import Collection, Mapping
from copy import copy
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from harness.core.errors import DeclarationError, HarnessError, wrap_errors
from harness.core.extras import import_extra
from harness.language.layout import is_causal_language_model
from harness.models.file import open_model
from harness.recipes.calibration import count_usable_samples
from harness.recipes.openvino_faults import note_faulty_default_session, refuse_ranges_spoiled_by_an_if
from harness.recipes.options import (
    ConfigurableRecipe,
    Option,
    bool_option,
    choice_option,
    float_option,
    get_changed_options,
    int_choice_option,
    names_option,
    stores_options,
)
from harness.recipes.protocol import Calibration
from harness.recipes.validation import (
    count_quantized_constants,
    make_no_effect_error,
    require_real_names,
    verify_result,
)

if TYPE_CHECKING:
    from harness.models.graph import Graph

_EXCLUSION_OPTIONS = {"nodes_to_exclude": names_option(), "op_types_to_exclude": names_option()}
_FOUR_BIT_OPTIONS = ("group_size", "ratio", "all_layers")


class _NncfRecipe(ConfigurableRecipe):
    """The steps that both NNCF recipes share. They take an ONNX model or an IR, and give an IR."""

    calibrates: bool
    produces = "ir"
    libraries = ("nncf", "openvino")

    def build(self, model: Path, calibration: Calibration) -> Path:
        """Write the compressed IR beside `model`, and return its path."""
        import openvino as ov

        from harness.models.openvino import reader

        nncf = import_extra("nncf", f"recipes.{type(self).__name__}")
        source = _convert_to_ir(model)
        graph_before = reader.read_graph(source)
        require_real_names(self._options, graph_before, allow_any_onnx_op=False)
        ignored_scope = nncf.IgnoredScope(
            self._find_excluded_nodes(graph_before), types=self._options["op_types_to_exclude"]
        )

        result = model.with_name(f"{model.stem}.nncf.xml")
        network = ov.Core().read_model(source)
        with wrap_errors(f"NNCF could not compress the model as {self!r}", "Change the recipe's options."):
            network = self._compress(nncf, network, calibration, ignored_scope)
            ov.save_model(network, result, compress_to_fp16=False)

        graph_after = reader.read_graph(result)
        if count_quantized_constants(graph_after) <= count_quantized_constants(graph_before):
            raise make_no_effect_error(self)
        self._require_requested_types(graph_after)
        verify_result(self, result, calibration)
        if self.calibrates and any(node.op == "If" for node in graph_before.all_nodes):
            refuse_ranges_spoiled_by_an_if(source, result, calibration)
        if self.calibrates:
            note_faulty_default_session(result, calibration)
        return result

    def _find_excluded_nodes(self, graph: "Graph") -> list[str]:
        """Return the names that the excluded nodes have in the IR."""
        candidates = set()
        for name in self._options["nodes_to_exclude"]:
            # The conversion splits a layer that has a bias, and leaves its name to the node that adds the bias.
            candidates.update([name, f"{name}/WithoutBiases"])
        node_names = {node.name for node in graph.all_nodes}
        return sorted(candidates & node_names)

    def _compress(self, nncf: Any, network: Any, calibration: Calibration, ignored_scope: Any) -> Any:
        """Call NNCF on an `openvino.Model`, and return the compressed one."""
        raise NotImplementedError

    def _require_requested_types(self, graph: "Graph") -> None:
        """Refuse a result in which no constant has the type that was asked for."""


def _convert_to_ir(model: Path) -> Path:
    """Return the path of the model as an IR. An ONNX model is converted first."""
    import openvino as ov

    if model.suffix.lower() != ".onnx":
        return model
    converted = model.with_name(f"{model.stem}.converted.xml")
    with wrap_errors("OpenVINO cannot convert the model", "Export it with operators that OpenVINO supports."):
        ov.save_model(ov.convert_model(model), converted, compress_to_fp16=False)
    return converted


class Nncf(_NncfRecipe):
    """A recipe that quantizes weights and activations to int8 with NNCF, on all of the suite's calibration data.

    It takes an ONNX model or an IR, gives an IR, and needs the `nncf` extra.

    Args:
        preset: "performance" makes all ranges symmetric, and "mixed" makes those of activations asymmetric. By
            default NNCF chooses.
        model_type: "transformer" turns on NNCF's special handling of transformers. A language model always gets that,
            unless it is a stateful IR.
        fast_bias_correction: Whether to use NNCF's fast bias correction instead of its slower and more exact one.
        nodes_to_exclude: The names of nodes that stay in float.
        op_types_to_exclude: The op types, as OpenVINO names them, whose nodes stay in float.

    Example:
        >>> from harness import recipes
        >>> int8 = recipes.Nncf(preset="mixed", nodes_to_exclude=["fc"])
    """

    calibrates = True

    _option_table: ClassVar[Mapping[str, Option]] = {
        "preset": choice_option("performance", "mixed"),
        "model_type": choice_option("transformer"),
        "fast_bias_correction": bool_option(),
        **_EXCLUSION_OPTIONS,
    }

    @stores_options
    def __init__(
        self,
        *,
        preset: Literal["performance", "mixed"] | None = None,
        model_type: Literal["transformer"] | None = None,
        fast_bias_correction: bool = True,
        nodes_to_exclude: Collection[str] = (),
        op_types_to_exclude: Collection[str] = (),
    ) -> None:
        """Validate and store the options."""

    def build(self, model: Path, calibration: Calibration) -> Path:
        """Write the quantized IR beside `model`, and return its path."""
        if self._options["model_type"] or not _has_open_attention_mask(model):
            return super().build(model, calibration)
        recipe = copy(self)
        recipe._options = {**self._options, "model_type": "transformer"}
        return _NncfRecipe.build(recipe, model, calibration)

    def _compress(self, nncf: Any, network: Any, calibration: Calibration, ignored_scope: Any) -> Any:
        preset = None
        if self._options["preset"]:
            preset = nncf.QuantizationPreset(self._options["preset"])
        model_type = None
        if self._options["model_type"]:
            model_type = nncf.ModelType(self._options["model_type"])
        return nncf.quantize(
            network,
            nncf.Dataset(calibration),
            subset_size=count_usable_samples(calibration),
            preset=preset,
            model_type=model_type,
            fast_bias_correction=self._options["fast_bias_correction"],
            ignored_scope=ignored_scope,
        )


def _has_open_attention_mask(model: Path) -> bool:
    """Return whether a model is a language model whose mask NNCF would quantize, and so ruin, by default.

    A stateful IR has its mask inside a fused attention node.
    """
    file = open_model(model)
    return is_causal_language_model(file) and not file.signature.state


def _parse_group_size(name: str, value: Any) -> int:
    if type(value) is not int or not (value == -1 or value > 0):
        raise DeclarationError(f"{name} is {value!r}.", "Give a whole number above 0, or -1 for whole channels.")
    return value


class NncfWeights(_NncfRecipe):
    """A recipe that compresses weights to 8 or 4 bits with NNCF. Activations stay float, so it does not calibrate.

    It takes an ONNX model or an IR, gives an IR, and needs the `nncf` extra.

    Args:
        bits: The width of a weight. With 4, NNCF still keeps convolutions at 8 bits.
        symmetric: Whether each range is symmetric about zero, so that it needs no zero point.
        group_size: With 4 bits, the number of weights that share a scale, or -1 for a whole channel.
        ratio: With 4 bits, the share of the weights that get them. The rest get 8 bits.
        all_layers: With 4 bits, whether the embeddings and the last layer get them too.
        nodes_to_exclude: The names of nodes that stay in float.
        op_types_to_exclude: The op types, as OpenVINO names them, whose nodes stay in float.

    Example:
        >>> from harness import recipes
        >>> int4 = recipes.NncfWeights(bits=4, group_size=64, all_layers=True)
    """

    calibrates = False

    _option_table: ClassVar[Mapping[str, Option]] = {
        "bits": int_choice_option(8, 4),
        "symmetric": bool_option(),
        "group_size": Option(_parse_group_size),
        "ratio": float_option(1e-9, 1),
        "all_layers": bool_option(),
        **_EXCLUSION_OPTIONS,
    }

    @stores_options
    def __init__(
        self,
        *,
        bits: Literal[8, 4] = 8,
        symmetric: bool = False,
        group_size: int | None = None,
        ratio: float | None = None,
        all_layers: bool = False,
        nodes_to_exclude: Collection[str] = (),
        op_types_to_exclude: Collection[str] = (),
    ) -> None:
        """Validate and store the options."""

    def _require_compatible_options(self) -> None:
        for option in _FOUR_BIT_OPTIONS:
            if option in get_changed_options(self) and self._options["bits"] != 4:
                raise DeclarationError(f"{option} has no effect here.", "Give bits=4, or leave it out.")

    def _compress(self, nncf: Any, network: Any, calibration: Calibration, ignored_scope: Any) -> Any:
        symmetry = "sym" if self._options["symmetric"] else "asym"
        mode = nncf.CompressWeightsMode(f"int{self._options['bits']}_{symmetry}")
        changed_options = get_changed_options(self)
        four_bit_options = {name: changed_options[name] for name in _FOUR_BIT_OPTIONS if name in changed_options}
        return nncf.compress_weights(network, mode=mode, ignored_scope=ignored_scope, **four_bit_options)

    def _require_requested_types(self, graph: "Graph") -> None:
        has_four_bits = any(constant.type.dtype in ("i4", "u4") for constant in graph.constants.values())
        if self._options["bits"] == 4 and not has_four_bits:
            raise HarnessError(
                f"{self!r} gave no layer 4 bits: NNCF keeps convolutions, embeddings and the last layer at 8.",
                "Use bits=8, or give all_layers=True or a higher ratio.",
            )
