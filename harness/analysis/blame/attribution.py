"""Works out how much of the difference between two models' outputs each layer causes. This is `harness blame`.

The two models are versions of one network: an *original*, and a *changed* one such as its quantized copy. Comparing
each layer's own result would be a poor guide, since the layers after it may damp its error or amplify it. So every
layer is judged by what it does to the outputs.

A *hybrid* takes the changed model's results up to some layer, and lets the original model do the rest. The first hybrid
is the original, and the last is the changed model. From one to the next only one layer changes sides, so whatever the
outputs move is that layer's doing, and the moves add up to the whole difference. A layer's *noise* is the sum of the
squares of its move, divided by that of the original's outputs. Its *share* is its part of all layers' noise.

`blame_layers` takes these steps:

1. It runs both models on one feed, and reads all of their inner tensors.
2. With those, it pairs the layers of the two models and cuts each model into *regions* (`regions.py`). A region is one
   layer and the nodes after it up to the next layers, and a layer answers for its whole region.
3. For each region it finds the *anchors*: the original's tensors for which the changed model has a counterpart, so that
   the original can carry on from the changed model's values (`anchors.py`).
4. It runs the changed model on all feeds, and keeps those counterparts on disk.
5. It swaps the regions in order, and measures how far each moves the outputs (`hybrids.py`).
6. It runs each model uncut, to see whether the runtime's optimizer does harm that the cuts hide (`whole_model.py`).
"""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from harness.analysis.blame.anchors import Anchors, ModelTensors, find_anchor_choices, find_most_changed_anchor
from harness.analysis.blame.hybrids import HybridRunner
from harness.analysis.blame.model_copy import ModelCopy
from harness.analysis.blame.regions import BEFORE_LAYERS, LayerPair, assign_regions, pair_layers
from harness.analysis.blame.whole_model import RuntimeFault, compare_wholes_with_parts
from harness.analysis.noise import to_snr_db
from harness.checks.pairing import match_output_names
from harness.core.batch import Postprocess
from harness.core.errors import HarnessError
from harness.core.text import quote_names
from harness.data.sample import Array, Tensors
from harness.models.file import ModelFile
from harness.models.graph import Node

# The number of samples that the commands run blame on, unless the user gives another.
DEFAULT_SAMPLES = 32

# Fewer feeds are used if the changed model's stored tensors would take more of the disk than this, which is 4 GiB.
_MAX_STORED_BYTES = 4 << 30
_SHARE_DECIMALS = 6
_MAX_NAMED_LAYERS = 3
_UNRELATED_MODELS_REMEDY = "Give two versions of one network."


@dataclass(frozen=True)
class LayerBlame:
    """What one layer contributes to the difference. The fields are the keys of a layer in the command's JSON.

    Attributes:
        layer: The name of the layer's node in the original model.
        op_type: That node's operator.
        share: The layer's fraction of the noise that all layers cause.
        snr_db: The signal-to-noise ratio that this layer's noise alone would give, or None if it causes no noise.
    """

    layer: str
    op_type: str
    share: float
    snr_db: float | None


@dataclass(frozen=True)
class BlameReport:
    """The result of blame. The fields are the keys of the command's JSON.

    Attributes:
        layers: The layers, with the most harmful first.
        snr_db: The signal-to-noise ratio of the changed model's outputs, or None if they equal the original's.
        samples: How much data the models ran on. `blame_layers` counts feeds, and the command turns that into samples.
        notes: Sentences for the user about the layers that could not be measured.
        runtime_faults: The models that are worse as a whole than in parts. `layers` is about the parts.
        is_cut: Whether the models were compared before a step that selects their results, and not at their outputs.
    """

    layers: list[LayerBlame]
    snr_db: float | None
    samples: int
    notes: list[str]
    runtime_faults: list[RuntimeFault] = field(default_factory=list)
    is_cut: bool = False

    def list_all_notes(self) -> list[str]:
        """Return a note for each fault of the runtime, and then the other notes."""
        fault_notes = [" ".join(fault.describe()) for fault in self.runtime_faults]
        return [*fault_notes, *self.notes]


class ChangedFeeds(NamedTuple):
    """How to run a changed model that does not take the original's feeds as they are.

    Attributes:
        feeds: Its own feed for each of the original's.
        outputs: The original's outputs that are compared, each with the name of the same output in the changed model.
    """

    feeds: Sequence[Tensors]
    outputs: Mapping[str, str]


def blame_layers(
    original: ModelFile,
    changed: ModelFile,
    feeds: Iterable[Mapping[str, Array]],
    folder: Path,
    progress: Callable[[str], None] = lambda text: None,
    postprocess: Postprocess | None = None,
    changed_feeds: ChangedFeeds | None = None,
) -> BlameReport:
    """Rank the layers by how much of the difference between two models' outputs each causes.

    Args:
        original: The model that is taken to be right.
        changed: The model that differs from it. Either may be ONNX or an IR, and quantized in any way.
        feeds: The input arrays for each call, under the names of the original's inputs. There must be at least one.
        folder: A folder for copies of the models and for their stored tensors. The caller removes it.
        progress: A function that shows a line of progress.
        postprocess: A suite's function for the outputs. With it, they are measured as the suite's checks get them.
        changed_feeds: The changed model's own feeds, if it needs them.

    Raises:
        HarnessError: If the models are not versions of one network, or have no numeric output.
    """
    progress("matching the two models")
    original_copy = ModelCopy(original, folder / "original")
    changed_copy = ModelCopy(changed, folder / "changed")
    remaining_feeds = iter(feeds)
    first_feed = next(remaining_feeds)
    if changed_feeds is None:
        changed_input_names = _match_input_names(original, changed)
        changed_feed = {changed_input_names[name]: array for name, array in first_feed.items()}
        output_names: Mapping[str, str] = _match_outputs(original, changed)
    else:
        changed_feed = changed_feeds.feeds[0]
        output_names = changed_feeds.outputs
    original_values = original_copy.compute_all_tensors(first_feed)
    changed_values = changed_copy.compute_all_tensors(changed_feed)

    pairs = pair_layers(original_copy.layers, changed_copy.layers, original_values, changed_values)
    original_regions = assign_regions(original_copy.graph, [pair.original for pair in pairs])
    changed_regions = assign_regions(changed_copy.graph, [pair.changed for pair in pairs])
    original_tensors = ModelTensors(original_copy.graph, original_values, original_regions)
    changed_tensors = ModelTensors(changed_copy.graph, changed_values, changed_regions)

    choices_by_region = {}
    for region in range(BEFORE_LAYERS, len(pairs)):
        choices_by_region[region] = find_anchor_choices(original_tensors, changed_tensors, region)
    outputs = _choose_outputs(
        original_copy, changed_copy, output_names, original_values, keep_all_numeric=postprocess is not None
    )

    counterparts = _collect_counterparts(outputs, choices_by_region)
    feeds_to_use = islice(chain([first_feed], remaining_feeds), _count_storable_feeds(counterparts, changed_values))
    original_copy.store.add(original_copy.to_graph_names(feed) for feed in feeds_to_use)
    if changed_feeds is None:
        _copy_stored_inputs(original_copy, changed_copy, changed_input_names)
    else:
        own_feeds = changed_feeds.feeds[: original_copy.store.feed_count]
        changed_copy.store.add(changed_copy.to_graph_names(feed) for feed in own_feeds)
    progress("running the changed model")
    missing_counterparts = sorted(counterparts - changed_copy.store.ports.keys())
    changed_copy.store.add(changed_copy.run(missing_counterparts))

    hybrids = HybridRunner(original_copy, changed_copy, original_tensors, changed_tensors, outputs, postprocess, folder)
    blamed_nodes = _choose_blamed_nodes(pairs, choices_by_region[BEFORE_LAYERS], original_tensors, changed_tensors)
    noise_by_layer, unswapped_layers = _swap_regions(hybrids, choices_by_region, blamed_nodes, progress)
    if hybrids.total_noise and not noise_by_layer:
        raise HarnessError("The two models have no layer in common.", _UNRELATED_MODELS_REMEDY)

    progress("running the whole models")
    whole_original, whole_changed = compare_wholes_with_parts(hybrids, original.format, changed.format)
    snr_db = to_snr_db(hybrids.total_noise)
    if whole_changed.fault and whole_changed.fault.snr_db is not None:
        snr_db = whole_changed.fault.snr_db
    layer_notes = _list_notes(_drop_products_of_activations(original_copy), pairs, unswapped_layers)
    return BlameReport(
        layers=_rank_by_noise(noise_by_layer),
        snr_db=snr_db,
        samples=original_copy.store.feed_count,
        notes=[*layer_notes, *whole_original.notes, *whole_changed.notes],
        runtime_faults=[whole.fault for whole in (whole_original, whole_changed) if whole.fault],
    )


def _match_input_names(original: ModelFile, changed: ModelFile) -> dict[str, str]:
    """Map the name of each of the original's inputs to the name of the same input in the changed model."""
    original_names = [port.name for port in original.signature.inputs]
    changed_names = [port.name for port in changed.signature.inputs]
    if len(original_names) != len(changed_names):
        raise HarnessError(
            f"One model takes {quote_names(original_names)}, and the other {quote_names(changed_names)}.",
            _UNRELATED_MODELS_REMEDY,
        )
    # Inputs are matched just as outputs are: by name, and those that were renamed by their order.
    return match_output_names(original_names, changed_names)


def _match_outputs(original: ModelFile, changed: ModelFile) -> dict[str, str]:
    return match_output_names(list(original.signature.outputs), list(changed.signature.outputs))


def _choose_outputs(
    original: ModelCopy,
    changed: ModelCopy,
    matched_names: Mapping[str, str],
    original_values: Tensors,
    keep_all_numeric: bool,
) -> Anchors:
    """Return the original's output tensors that are to be compared, each with the same output of the changed model.

    Scores show every change, and the classes that are picked from them show only a few. So only the float outputs are
    compared if there are any, unless `keep_all_numeric` is set because a postprocess function may need the others.
    """
    numeric_outputs = {}
    for original_name, changed_name in matched_names.items():
        tensor = original.output_tensors[original_name]
        # Only numeric tensors have a value there.
        if tensor in original_values:
            numeric_outputs[tensor] = changed.output_tensors[changed_name]
    if not numeric_outputs:
        raise HarnessError("The model has no output of numbers to compare.", "Export it with its scores as an output.")
    if keep_all_numeric:
        return numeric_outputs
    float_outputs = {}
    for tensor, counterpart in numeric_outputs.items():
        if original_values[tensor].dtype.kind == "f":
            float_outputs[tensor] = counterpart
    return float_outputs or numeric_outputs


def _collect_counterparts(outputs: Anchors, choices_by_region: Mapping[int, Sequence[Anchors]]) -> set[str]:
    """Return the name of every tensor of the changed model that some hybrid may need."""
    counterparts = set(outputs.values())
    for choices in choices_by_region.values():
        for anchors in choices:
            counterparts.update(anchors.values())
    return counterparts


def _count_storable_feeds(names: Collection[str], values: Tensors) -> int:
    """Return for how many feeds these tensors may be stored, given their values for one. It is at least 1."""
    bytes_per_feed = sum(values[name].nbytes for name in names if name in values)
    feed_count = _MAX_STORED_BYTES // max(bytes_per_feed, 1)
    return max(feed_count, 1)


def _copy_stored_inputs(original: ModelCopy, changed: ModelCopy, changed_names: Mapping[str, str]) -> None:
    """Copy the feeds from the original's store into the changed model's, under that model's own names."""
    changed_tensor_names = {}
    for input_name, tensor in original.input_tensors.items():
        changed_tensor_names[tensor] = changed.input_tensors[changed_names[input_name]]

    def rename_tensors(feed: Tensors) -> Tensors:
        return {changed_tensor_names[tensor]: array for tensor, array in feed.items()}

    changed.store.add(rename_tensors(feed) for feed in original.store.read(list(changed_tensor_names)))


def _swap_regions(
    hybrids: HybridRunner,
    choices_by_region: Mapping[int, Sequence[Anchors]],
    blamed_nodes: Mapping[int, Node],
    progress: Callable[[str], None],
) -> tuple[dict[Node, float], list[str]]:
    """Swap every region in order.

    Returns:
        The noise of each layer, and the names of the layers whose regions could not be swapped.
    """
    noise_by_layer = {}
    unswapped_layers = []
    for number, (region, choices) in enumerate(choices_by_region.items(), start=1):
        progress(f"ranking the layers: step {number:,} of {len(choices_by_region):,}")
        noise = hybrids.swap_region(region, choices)
        node = blamed_nodes.get(region)
        if node is None:
            continue
        if noise is None:
            unswapped_layers.append(node.name)
        elif noise or region != BEFORE_LAYERS:
            # Every layer is listed, but what comes before the layers is listed only if it causes noise.
            noise_by_layer[node] = noise
    return noise_by_layer, unswapped_layers


def _choose_blamed_nodes(
    pairs: Sequence[LayerPair], first_choices: Sequence[Anchors], original: ModelTensors, changed: ModelTensors
) -> dict[int, Node]:
    """Return the original's node under whose name each region is reported, which is normally the region's layer.

    The region before the layers has no layer, so the node whose result changed most among its anchors, which are in
    `first_choices`, stands for it. If it has no anchors, it has no node.
    """
    nodes = {region: pair.original for region, pair in enumerate(pairs)}
    if first_choices:
        anchor = find_most_changed_anchor(original, changed, first_choices[0])
        nodes[BEFORE_LAYERS] = original.graph.producers[anchor]
    return nodes


def _rank_by_noise(noise_by_layer: Mapping[Node, float]) -> list[LayerBlame]:
    """Return each layer's share of the noise, with the largest first. Equal layers stay in the model's order."""
    summed_noise = sum(noise_by_layer.values()) or 1
    ranking = []
    for node in sorted(noise_by_layer, key=lambda node: -noise_by_layer[node]):
        noise = noise_by_layer[node]
        share = round(noise / summed_noise, _SHARE_DECIMALS)
        ranking.append(LayerBlame(node.name, node.op, share, to_snr_db(noise)))
    return ranking


def _drop_products_of_activations(model: ModelCopy) -> list[Node]:
    """Return a model's layers without the products of attention, which have no weight and are often fused away."""
    static_tensors = model.graph.find_static_tensors()
    return [node for node in model.layers if node.op != "MatMul" or not static_tensors.isdisjoint(node.inputs)]


def _list_notes(layers: Sequence[Node], pairs: Sequence[LayerPair], unswapped_layers: Sequence[str]) -> list[str]:
    """Return notes that name the original's layers which have no figure, and say where their noise is counted."""
    paired_layers = {pair.original for pair in pairs}
    unpaired_layers = [node.name for node in layers if node not in paired_layers]
    notes = []
    if unpaired_layers:
        notes.append(
            f"The changed model has no counterpart of {_name_first(unpaired_layers)}. "
            "In the ranking, what changed there counts for the layers around."
        )
    if unswapped_layers:
        notes.append(
            f"No tensor of the changed model matches the result of {_name_first(unswapped_layers)}. "
            "In the ranking, what changed there counts for the layers after."
        )
    return notes


def _name_first(layers: Sequence[str]) -> str:
    """Name the first layers only, since the names that exporters give are long."""
    return quote_names(layers, limit=_MAX_NAMED_LAYERS)
