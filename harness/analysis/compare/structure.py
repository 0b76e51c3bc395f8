"""What changed between two models in their interfaces and their weights, as short phrases."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace

from harness.baselines.matching import match_layers
from harness.baselines.table_comparison import PRESENCE, compare_tables
from harness.core.names import drop_part
from harness.core.observation import (
    ARRANGEMENT,
    METADATA_ROW_PREFIX,
    OUTPUT_SHAPE,
    PORT_NAME,
    UNDECODED,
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
# Rounding moves the magnitude of a weight by less than this share.
_MAX_ROUNDING_CHANGE = 0.002
_CONVERTER_SUFFIX = "/WithoutBiases"
_MAX_NAMED_LAYERS = 3
_CACHE_TENSOR = re.compile("past|present|beam_idx$|use_cache_branch$")
_FIGURE_WORDS = {
    "bias_mean": "bias",
    "special_val_ratio": "codes",
    "top1_val_ratio": "codes",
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
    if _find_format(first.interface) != _find_format(second.interface):
        first, second = _forget_layouts(first), _forget_layouts(second)
        second = _follow_first_model(second, first)
    matches = match_layers(first.layers, second.layers)
    type_changes: Counter[str] = Counter()
    retyped_names = set()
    for second_index, first_index in matches.items():
        before, after = first.layers[first_index], second.layers[second_index]
        if before["dtype"] != after["dtype"]:
            type_changes[f"{before['dtype']} → {after['dtype']}"] += 1
            retyped_names.add(after["name"])
    total = pluralize(len(first.layers), "layer")
    phrases = [f"{change} in {count:,} of {total}" for change, count in type_changes.most_common()]

    # A new type changes all of a layer's figures, so those count only where it kept its type.
    layers_by_figure: dict[str, list[str]] = {}
    for shift in compare_tables(second, first):
        # A bias that only one side has was quantized, or lies where the other format puts it.
        is_moved_bias = shift.figure in ("bias", "bias_mean") and None in (shift.baseline, shift.observed)
        if shift.table == "layers" and shift.row not in retyped_names and not is_moved_bias:
            words = _FIGURE_WORDS.get(shift.figure, shift.figure.replace("_", " "))
            if shift.figure == PRESENCE:
                words = "only in the second model" if shift.observed else "only in the first model"
            layers_by_figure.setdefault(words, []).append(shift.row)
    for words, names in layers_by_figure.items():
        phrases.append(f"{words}: {quote_names(dict.fromkeys(names), limit=_MAX_NAMED_LAYERS)}")

    first_sparsity, second_sparsity = first.reported.get("sparsity", 0), second.reported.get("sparsity", 0)
    if abs(second_sparsity - first_sparsity) >= _MIN_SPARSITY_MOVE:
        phrases.append(f"the share that is 0: {first_sparsity:.1%} → {second_sparsity:.1%}")
    return phrases


def _forget_layouts(weights: Observation) -> Observation:
    """Return the layers as flat lists, since each format lays out the same weight in its own way."""
    rows = []
    for row in weights.layers:
        if UNDECODED in row:  # Such a tensor is one format's way to compute something, and has no counterpart.
            continue
        flat_row = {column: value for column, value in row.items() if column != ARRANGEMENT}
        rows.append({**flat_row, "shape": [row["numel"]]})
    return replace(weights, layers=rows)


def _follow_first_model(second: Observation, first: Observation) -> Observation:
    """Return the second model's layers with the names and the order that their counterparts have in the first.

    OpenVINO's converter renames layers, and may order parallel branches in another way. A counterpart has the same
    name but for a suffix, or else as many values of about the same magnitude.
    """
    open_rows = {row["name"]: row for row in first.layers}
    rows_by_first_name = {}
    renamed_rows = []
    for row in second.layers:
        name = row["name"].removesuffix(_CONVERTER_SUFFIX)
        if open_rows.pop(name, None) is None:
            renamed_rows.append(row)
        else:
            rows_by_first_name[name] = row
    other_rows = []
    for row in renamed_rows:
        twin_name = next((name for name, other in open_rows.items() if _are_alike(row, other)), None)
        if twin_name is None:
            other_rows.append(row)
        else:
            del open_rows[twin_name]
            rows_by_first_name[twin_name] = row
    first_names = [row["name"] for row in first.layers if row["name"] in rows_by_first_name]
    paired_rows = [{**rows_by_first_name[name], "name": name} for name in first_names]
    return replace(second, layers=paired_rows + other_rows)


def _are_alike(first: Row, second: Row) -> bool:
    has_same_size = first["numel"] == second["numel"]
    return has_same_size and math.isclose(first["magnitude"], second["magnitude"], rel_tol=_MAX_ROUNDING_CHANGE)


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
