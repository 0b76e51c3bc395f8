"""What changed between two models in their interfaces and their weights, as short phrases."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from harness.analysis.compare.converted_layers import group_converted_layers
from harness.baselines.matching import match_layers
from harness.baselines.table_comparison import PRESENCE, compare_tables
from harness.core.names import drop_part
from harness.core.observation import (
    BIAS_PROFILE,
    INPUT_COLUMNS,
    METADATA_ROW_PREFIX,
    OUTPUT_SHAPE,
    PORT_NAME,
    PROFILES,
    VERSION,
    Observation,
    Row,
)
from harness.core.text import format_shape, pluralize, quote_names
from harness.models.codes import UndecodableError, UnknownOperatorError
from harness.models.file import ModelFile
from harness.weights.layers import find_layers

# A smaller move of the share of zeros comes from rounding, and not from pruning.
_MIN_SPARSITY_MOVE = 0.05
_MAX_NAMED_LAYERS = 3
_CACHE_TENSOR = re.compile("past|present|beam_idx$|use_cache_branch$")
_FIGURE_WORDS = {
    "bias": "another bias",
    "bias_mean": "another bias",
    BIAS_PROFILE: "another bias",
    **dict.fromkeys(INPUT_COLUMNS, "another normalization before"),
    "magnitude": "larger or smaller values",
    "sparsity": "another share of zeros",
    "input_dtype": "activations that are rounded otherwise",
    "special_val_ratio": "other codes",
    "top1_val_ratio": "other codes",
    "undecoded": "undecoded elements",
}


def list_synonyms(files: Iterable[ModelFile]) -> list[set[str]]:
    """Return the names of each input and output that has several, as a tensor of an IR may."""
    synonyms = []
    for file in files:
        interface = file.reader.read_interface(file.path)
        synonyms += [{port.name, *port.aliases} for port in (*interface.inputs, *interface.outputs) if port.aliases]
    return synonyms


def describe_interface_changes(first: Observation, second: Observation, synonyms: Sequence[set[str]]) -> list[str]:
    """Return a phrase for each input, output, version and key of metadata that differs, given what `Weights` saw."""
    first_rows, second_rows = _index_rows(first.interface), _index_rows(second.interface)
    first_format, second_format = _find_format(first.interface), _find_format(second.interface)
    phrases = []
    if first_format != second_format:
        phrases.append(f"{first_format} → {second_format}")
    metadata_keys_by_fate: dict[str, list[str]] = {}
    has_other_cache = False
    for name in {**first_rows, **second_rows}:
        before, after = first_rows.get(name), second_rows.get(name)
        if before and after and _have_same_tensor(before, after, synonyms):
            after = {**after, PORT_NAME: before[PORT_NAME]}
        is_version = VERSION in (before or after or {})
        if before == after or (is_version and first_format != second_format):
            continue
        if all(row is None or _CACHE_TENSOR.match(row.get(PORT_NAME, "")) for row in (before, after)):
            has_other_cache = True
        elif drop_part(name).startswith(METADATA_ROW_PREFIX):
            key = drop_part(name).removeprefix(METADATA_ROW_PREFIX)
            metadata_keys_by_fate.setdefault(_describe_fate(before, after), []).append(key)
        else:
            phrases.append(f"{name}: {_describe_row(before)} → {_describe_row(after)}")
    if has_other_cache:
        phrases.append("the inputs and outputs of the cache")
    for fate, keys in metadata_keys_by_fate.items():
        phrases.append(f"the metadata {quote_names(keys)}: {fate}")
    return phrases


def _have_same_tensor(before: Row, after: Row, synonyms: Sequence[set[str]]) -> bool:
    return any({before.get(PORT_NAME), after.get(PORT_NAME)} <= names for names in synonyms)


def _index_rows(rows: Sequence[Row]) -> dict[str, Row]:
    """Return rows by name. A conversion to an IR moves the metadata into a section, which loses none of them."""
    rows_by_name: dict[str, Row] = {}
    for row in rows:
        name = row["name"].replace(f"{METADATA_ROW_PREFIX}framework/", METADATA_ROW_PREFIX)
        rows_by_name[name] = {**row, "name": name}
    return rows_by_name


def _describe_fate(before: Row | None, after: Row | None) -> str:
    if before is None:
        return "new"
    return "lost" if after is None else "changed"


def has_channel_scales(model: ModelFile) -> bool:
    """Return whether some weight of a model has a scale for each channel or block, and not one for all of it."""
    for layer in find_layers(model.reader.read_graph(model.path)):
        with suppress(UndecodableError, UnknownOperatorError):
            if any(math.prod(scale.shape) > 1 for scale in layer.read_weight().scales):
                return True
    return False


def describe_weight_changes(first: Observation, second: Observation) -> list[str]:
    """Return phrases for the layers that changed their type or their values, and for those that came or went."""
    groups = [(first, second)]
    has_one_format = _find_format(first.interface) == _find_format(second.interface)
    if not has_one_format:
        groups = group_converted_layers(first, second)
    type_changes: Counter[str] = Counter()
    layers_by_figure: dict[str, list[str]] = {}
    for first_group, second_group in groups:
        changes_by_layer = _find_type_changes(first_group, second_group)
        type_changes.update(changes_by_layer.values())
        # A quantizer corrects biases, and the other format may have their elements in another order.
        are_profiles_comparable = has_one_format and not changes_by_layer
        for words, name in _iter_changed_figures(first_group, second_group, are_profiles_comparable):
            if name not in changes_by_layer:  # A new type changes all of a layer's figures.
                layers_by_figure.setdefault(words, []).append(name)

    total = pluralize(sum(len(group.layers) for group, _ in groups), "layer")
    phrases = [f"{change} in {count:,} of {total}" for change, count in type_changes.most_common()]
    for words, names in layers_by_figure.items():
        phrases.append(f"{words}: {quote_names(dict.fromkeys(names), limit=_MAX_NAMED_LAYERS)}")
    first_sparsity, second_sparsity = first.reported.get("sparsity", 0), second.reported.get("sparsity", 0)
    if abs(second_sparsity - first_sparsity) >= _MIN_SPARSITY_MOVE:
        phrase = f"weights that are exactly 0: {first_sparsity:.1%} → {second_sparsity:.1%}"
        if type_changes and second_sparsity > first_sparsity:
            phrase += ", with those too small for the new type"
        phrases.append(phrase)
    return phrases


def _find_type_changes(first: Observation, second: Observation) -> dict[str, str]:
    """Return a phrase such as "f32 → i8" for each layer of the second model that has a new type."""
    changes = {}
    for second_index, first_index in match_layers(first.layers, second.layers).items():
        before, after = first.layers[first_index], second.layers[second_index]
        if before["dtype"] != after["dtype"]:
            changes[after["name"]] = f"{before['dtype']} → {after['dtype']}"
    return changes


def _iter_changed_figures(
    first: Observation, second: Observation, are_profiles_comparable: bool
) -> Iterator[tuple[str, str]]:
    """Yield the words for each figure that `Weights` would fail, with the name of its layer."""
    for shift in compare_tables(second, first):
        # A bias that only one side has was quantized, or lies where the other format puts it.
        is_moved_bias = shift.figure in ("bias", "bias_mean") and None in (shift.baseline, shift.observed)
        if shift.table != "layers" or is_moved_bias:
            continue
        if shift.figure in PROFILES and not are_profiles_comparable:
            continue
        words = _FIGURE_WORDS.get(shift.figure, shift.figure.replace("_", " "))
        if shift.figure == PRESENCE:
            words = "only in the second model" if shift.observed else "only in the first model"
        yield words, shift.row


def _find_format(rows: Sequence[Row]) -> str:
    is_ir = any(drop_part(row["name"]) == "OpenVINO IR" for row in rows)
    return "OpenVINO IR" if is_ir else "ONNX"


def _describe_row(row: Row | None) -> str:
    if row is None:
        return "none"
    if VERSION in row:
        return str(row[VERSION])
    shape = row.get("shape", row.get(OUTPUT_SHAPE))
    if shape is None:
        return f"{row[PORT_NAME]!r} {row['dtype']}"
    sizes = [None if size < 0 else size for size in shape]
    return f"{row[PORT_NAME]!r} {row['dtype']} {format_shape(sizes)}"
