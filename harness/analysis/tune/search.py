"""Proposes changes to a quantization recipe for `harness tune`, with the cheapest first.

The search is greedy. It tries one change at a time on top of those that it has kept, builds the model, and keeps the
change if the outputs' signal-to-noise ratio on the calibration data rises enough. It has two phases:

1. It tries other values for the recipe's options, such as per-channel weights. These cost almost no bytes.
2. It leaves single layers unquantized, which makes the file larger. `harness blame` gives their order, with the most
   harmful first. The nodes that follow a layer, such as Add and Sigmoid, are tried with it and in its place.

The search does not know the target, and never sees the evaluation data. Its caller stops it when a recipe will do.
"""

import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any

from harness.analysis.blame.attribution import DEFAULT_SAMPLES
from harness.analysis.blame.suites import blame_on_suite_data
from harness.analysis.trials import TrialRunner
from harness.analysis.tune.between_layers import find_following_nodes
from harness.core.errors import HarnessError
from harness.core.text import did_you_mean, pluralize
from harness.recipes import Chain, Fp8, Nncf, Recipe, Static
from harness.recipes.chain import flatten_steps
from harness.recipes.fp8.recipe import resolve_skipped_layers
from harness.recipes.options import ConfigurableRecipe, get_options, replace_options

# A gain on the calibration data of less than this is not worth a change of options, or an evaluation.
_WORTHWHILE_GAIN_DB = 0.5
# A layer is left in float for a far smaller gain, since those of several layers add up.
_MIN_LAYER_GAIN_DB = 0.01
# Some layers gain nothing in float, as when their input is quantized for a neighbour. So for each layer that may be
# left in float, this many are tried.
_CANDIDATES_PER_FLOAT_LAYER = 2
# Finding which nodes of a group are needed takes a build for each, so a larger group is kept whole.
_MAX_NODES_TO_THIN_OUT = 32
# The description of a change names this many layers at most, and otherwise gives their number.
_MAX_NAMED_LAYERS = 3

# New values for some of a recipe's options, by the options' names.
_OptionChange = Mapping[str, Any]

_MATRIX_PRODUCTS = ["Gemm", "MatMul"]
# Groups of alternative changes, each under its description. The groups are tried in this order, and the best change
# of a group is kept. The list serves all recipes, so a change is passed over if the recipe lacks its options.
_CHANGE_GROUPS: list[dict[str, _OptionChange]] = [
    {"per-channel weights": {"per_channel": True}},
    {
        "only products with weights, and float outputs": {
            "op_types_to_quantize": _MATRIX_PRODUCTS,
            "op_types_to_exclude_output_quantization": _MATRIX_PRODUCTS,
            "matmul_const_b_only": True,
        }
    },
    {
        "SmoothQuant at 0.5": {"smooth_quant": True, "smooth_quant_alpha": 0.5},
        "SmoothQuant at 0.8": {"smooth_quant": True, "smooth_quant_alpha": 0.8},
    },
    {
        "minmax calibration": {"calibration_method": "minmax"},
        "percentile calibration": {"calibration_method": "percentile"},
        "entropy calibration": {"calibration_method": "entropy"},
    },
    {"a scale for each tensor": {"scale": "auto"}},
    {"the mixed preset": {"preset": "mixed"}},
    {"asymmetric weights": {"symmetric": False}},
    {"blocks of 32": {"block_size": 32}},
    {"groups of 32": {"group_size": 32}},
]
# A change that sets one of these is tried only for the static quantization of a transformer.
_TRANSFORMER_OPTIONS = {"matmul_const_b_only", "smooth_quant"}


class RecipeSearch:
    """A search for better and better versions of one recipe.

    Args:
        trials: The runner of trials on the suite.
        recipe: The recipe to start from. Of a chain, only the last step is changed, and it must be one of ours.
        held_options: The names of the options that must stay as they are.
        progress: A function that shows a line of progress.

    Attributes:
        recipe: The best recipe so far.
        calibration_db: The signal-to-noise ratio of that recipe's worst output on the calibration data.
        float_layers: The names of the layers that the search has left in float so far.
    """

    def __init__(
        self, trials: TrialRunner, recipe: Any, held_options: Collection[str], progress: Callable[[str], None]
    ) -> None:
        *earlier_steps, last_step = flatten_steps(recipe)
        if not isinstance(last_step, ConfigurableRecipe):
            raise HarnessError(
                "Only a recipe of this package has options to tune.", "To find its most harmful layers, use `blame`."
            )
        options = get_options(last_step)
        for option in held_options:
            if option not in options:
                raise HarnessError(f"The recipe has no option {option!r} to hold.", did_you_mean(option, options))
        self.recipe: Recipe = recipe
        self.calibration_db = float("-inf")
        self.float_layers: list[str] = []
        self._trials = trials
        self._earlier_steps: list[Any] = earlier_steps
        self._last_step = last_step
        self._held_options = set(held_options)
        self._progress = progress

    def iter_changes(self, max_float_layers: int) -> Iterator[str]:
        """Run the search, and yield a description of each change that it keeps. The first is "as declared".

        At each yield, `recipe` and `calibration_db` are those with the change. No more work is done until the caller
        asks for the next.
        """
        self.calibration_db = self._trials.measure_calibration_snr_db(self.recipe)
        yield "as declared"
        for group in _CHANGE_GROUPS:
            changes = {description: change for description, change in group.items() if self._is_applicable(change)}
            kept_description = self._keep_best_change(changes, _WORTHWHILE_GAIN_DB)
            if kept_description:
                yield kept_description
        yield from self._iter_float_layer_changes(max_float_layers)

    def _is_applicable(self, change: _OptionChange) -> bool:
        """Return whether a change suits this recipe and model, alters some option, and alters none that is held."""
        options = get_options(self._last_step)
        if not set(change).issubset(options):
            return False
        is_for_transformers = not _TRANSFORMER_OPTIONS.isdisjoint(change)
        if is_for_transformers and not (isinstance(self._last_step, Static) and self._is_transformer()):
            return False
        altered_options = {option for option, value in change.items() if options[option] != value}
        return bool(altered_options) and altered_options.isdisjoint(self._held_options)

    def _is_transformer(self) -> bool:
        """Return whether the model looks like a transformer, by having more matrix products than convolutions."""
        op_types = [node.op for node in self._trials.read_original_graph().all_nodes]
        product_count = sum(op_types.count(op_type) for op_type in _MATRIX_PRODUCTS)
        return product_count > op_types.count("Conv")

    def _keep_best_change(self, changes: Mapping[str, _OptionChange], min_gain_db: float) -> str | None:
        """Try each of these alternatives on the best recipe so far, and keep the best if it gains over `min_gain_db`.

        Returns:
            The key of the change that was kept, or None if none was.
        """
        starting_step = self._last_step
        db_to_beat = self.calibration_db + min_gain_db
        kept_description = None
        for description, change in changes.items():
            calibration_db = self._measure_change(starting_step, change)
            if calibration_db > db_to_beat:
                self._last_step = replace_options(starting_step, **change)
                self.recipe = self._make_recipe(self._last_step)
                self.calibration_db = calibration_db
                db_to_beat = calibration_db
                kept_description = description
        return kept_description

    def _measure_change(self, last_step: Any, change: _OptionChange) -> float:
        """Return the signal-to-noise ratio on the calibration data of the recipe that ends with this step, changed."""
        try:
            return self._trials.measure_calibration_snr_db(self._make_recipe(replace_options(last_step, **change)))
        except HarnessError:
            # The recipe refuses these options, or their model is broken. Either way they are no improvement.
            return -math.inf

    def _make_recipe(self, last_step: Any) -> Any:
        """Return the whole recipe that ends with this step: the step itself, or a chain with the earlier steps."""
        if self._earlier_steps:
            return Chain(*self._earlier_steps, last_step)
        return last_step

    def _iter_float_layer_changes(self, max_float_layers: int) -> Iterator[str]:
        """Leave the most harmful layers in float one by one, and yield a description of each worthwhile batch of them.

        The caller runs an evaluation for each yield. So layers are gathered until together they have gained enough to
        be worth one, and any that are left over are yielded at the end.
        """
        if isinstance(self._last_step, Fp8):
            option = "skip"
            precision = "fp16"
        else:
            option = "nodes_to_exclude"
            precision = "float"
        if max_float_layers == 0 or option in self._held_options:
            return
        float_nodes = self._list_declared_float_layers(option)
        candidates = self._rank_harmful_layers()
        if not self._quantizes_between_layers():
            candidates = [layer for layer in candidates if layer not in float_nodes]

        unreported_nodes: list[str] = []
        reported_db = self.calibration_db
        for layer in candidates[: _CANDIDATES_PER_FLOAT_LAYER * max_float_layers]:
            if len(self.float_layers) >= max_float_layers:
                break
            new_nodes = self._choose_float_nodes(layer, float_nodes)
            change = {option: [*float_nodes, *new_nodes]}
            if not self._keep_best_change({layer: change}, _MIN_LAYER_GAIN_DB):
                continue
            if layer in new_nodes:
                self.float_layers.append(layer)
            float_nodes += new_nodes
            unreported_nodes += new_nodes
            if self.calibration_db - reported_db >= _WORTHWHILE_GAIN_DB:
                yield _describe_float_nodes(unreported_nodes, self.float_layers, precision)
                unreported_nodes = []
                reported_db = self.calibration_db
        if unreported_nodes:
            yield _describe_float_nodes(unreported_nodes, self.float_layers, precision)

    def _choose_float_nodes(self, layer: str, float_nodes: Sequence[str]) -> list[str]:
        """Return what is best left in float at one layer: the layer, some of the nodes that follow it, or both.

        Args:
            layer: The layer's name.
            float_nodes: The nodes that are left in float already. None of them is in the result.
        """
        if not self._quantizes_between_layers():
            return [layer]

        def measure(nodes: Sequence[str]) -> float:
            return self._measure_change(self._last_step, {"nodes_to_exclude": [*float_nodes, *nodes]})

        following_nodes = find_following_nodes(self._trials.read_original_graph(), layer)
        chosen_nodes = [node for node in (layer, *following_nodes) if node not in float_nodes]
        layer_alone = [node for node in chosen_nodes if node == layer]
        if measure(chosen_nodes) == -math.inf:
            # With its last layer in float too, the recipe may have nothing left to quantize.
            chosen_nodes = [node for node in chosen_nodes if node != layer]
        best_db = measure(chosen_nodes)
        if best_db <= max(measure(layer_alone), self.calibration_db) + _WORTHWHILE_GAIN_DB:
            return layer_alone
        if len(chosen_nodes) > _MAX_NODES_TO_THIN_OUT:
            return chosen_nodes
        # Give back each node that the gain does not need. The layer goes first, since only it costs bytes.
        for node in list(chosen_nodes):
            other_nodes = [other for other in chosen_nodes if other != node]
            if measure(other_nodes) > best_db - _WORTHWHILE_GAIN_DB:
                chosen_nodes = other_nodes
        return chosen_nodes

    def _quantizes_between_layers(self) -> bool:
        """Return whether the recipe is one that quantizes the activations of nodes that are no layers."""
        return isinstance(self._last_step, Static | Nncf)

    def _list_declared_float_layers(self, option: str) -> list[str]:
        """Return the names of the layers that this option of the recipe already leaves unquantized."""
        value = get_options(self._last_step)[option]
        if not isinstance(self._last_step, Fp8):
            return list(value)
        # The import is here because it loads the onnx library.
        from harness.recipes.fp8.emulation import find_fp8_layers

        # `skip` may be a word such as "first", which has to be turned into names.
        layer_names = [layer.name for layer in find_fp8_layers(self._trials.read_original_graph())]
        return resolve_skipped_layers(value, layer_names)

    def _rank_harmful_layers(self) -> list[str]:
        """Return the names of the layers that add noise under the best recipe so far, with the most harmful first."""
        suite = self._trials.suite
        original = self._trials.build_model(None)
        changed = self._trials.build_model(self.recipe)
        report = blame_on_suite_data(original, changed, suite, DEFAULT_SAMPLES, self._progress)
        return [entry.layer for entry in report.layers if entry.share]


def _describe_float_nodes(nodes: Sequence[str], layers: Collection[str], precision: str) -> str:
    """Describe a change that leaves these nodes unquantized, as in "conv1, fc in float" or "5 more layers in fp16"."""
    if len(nodes) <= _MAX_NAMED_LAYERS:
        return f"{', '.join(nodes)} in {precision}"
    noun = "more layer" if set(nodes).issubset(layers) else "more node"
    return f"{pluralize(len(nodes), noun)} in {precision}"
