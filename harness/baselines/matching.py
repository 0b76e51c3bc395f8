"""The pairing of stored figures with observed ones, which must survive an exporter's renaming of nodes and outputs.

An observation has metrics, and tables of rows: layers, slices of outputs, and the model's inputs and outputs. A new
export of the same model may call the layer `Conv_3` by the name `Conv_5`, or the output `logits` by the name `scores`.
Such a figure must still be compared with its baseline, and not be taken for a new one.
"""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from typing import NamedTuple, TypeVar

from harness.baselines.transposed_weights import sort_sizes
from harness.core.observation import Observation, Row

_T = TypeVar("_T")

# From the index of an observed row to the index of its stored row. A row that is new has no entry.
RowMatches = dict[int, int]


def match_rows(table: str, stored: Sequence[Row], observed: Sequence[Row]) -> RowMatches:
    """Pair the observed rows of a table ("layers", "slices" or "interface") with the stored ones."""
    if table == "layers":
        return match_layers(stored, observed)
    return _match_by_name(stored, observed)


def match_layers(stored: Sequence[Row], observed: Sequence[Row]) -> RowMatches:
    """Pair layers by name or by position, whichever leaves more of them unchanged.

    Names alone can mislead, since renumbering can hand one layer's name to another. Positions are meaningful because
    the rows are in an order that depends on the graph alone.
    """
    same_name = _match_by_name(stored, observed)
    by_name = _match_by_name_and_shape(stored, observed, same_name)
    by_position = _match_by_position(stored, observed)

    unchanged_by_name = _count_unchanged(stored, observed, by_name)
    unchanged_by_position = _count_unchanged(stored, observed, by_position)
    # Where every layer moved a little, the figures cannot decide, and new names are then the sign of renumbering.
    has_new_names = len(same_name) < min(len(stored), len(observed))
    if unchanged_by_position > unchanged_by_name or (unchanged_by_position == unchanged_by_name and has_new_names):
        best = by_position
    else:
        best = by_name

    # A layer that is left over, such as one whose shape changed, is still paired with a stored layer of its name.
    used = set(best.values())
    leftovers = {index: stored_index for index, stored_index in same_name.items() if stored_index not in used}
    return leftovers | best


def _match_by_name(stored: Sequence[Row], observed: Sequence[Row]) -> RowMatches:
    stored_indices = {row["name"]: index for index, row in enumerate(stored)}
    matches = {}
    for index, row in enumerate(observed):
        if row["name"] in stored_indices:
            matches[index] = stored_indices[row["name"]]
    return matches


def _match_by_name_and_shape(stored: Sequence[Row], observed: Sequence[Row], same_name: RowMatches) -> RowMatches:
    """Pair the layers that kept both their name and their shape, and then the rest by the order of their shapes."""
    matches = {}
    for index, stored_index in same_name.items():
        if _make_shape_key(stored[stored_index]) == _make_shape_key(observed[index]):
            matches[index] = stored_index
    return _extend_in_order(stored, observed, matches, _make_shape_key)


def _match_by_position(stored: Sequence[Row], observed: Sequence[Row]) -> RowMatches:
    """Pair layers by their order, without looking at their names."""
    stored_shapes = [_make_shape_key(row) for row in stored]
    observed_shapes = [_make_shape_key(row) for row in observed]
    if stored_shapes == observed_shapes:
        return {index: index for index in range(len(observed))}
    # Layers were added, removed or reshaped. Those whose figures are unchanged are the surest pairs, so they go first.
    unchanged = _extend_in_order(stored, observed, {}, _make_figures_key)
    return _extend_in_order(stored, observed, unchanged, _make_shape_key)


def _extend_in_order(
    stored: Sequence[Row], observed: Sequence[Row], matches: RowMatches, make_key: Callable[[Row], Hashable]
) -> RowMatches:
    """Return `matches` together with pairs of the remaining rows, which are aligned by key as a diff aligns lines."""
    stored_indices = sorted(set(range(len(stored))) - set(matches.values()))
    observed_indices = sorted(set(range(len(observed))) - set(matches))
    stored_keys = [make_key(stored[index]) for index in stored_indices]
    observed_keys = [make_key(observed[index]) for index in observed_indices]
    matcher = SequenceMatcher(None, stored_keys, observed_keys, autojunk=False)

    extended = dict(matches)
    for stored_start, observed_start, length in matcher.get_matching_blocks():
        for offset in range(length):
            extended[observed_indices[observed_start + offset]] = stored_indices[stored_start + offset]
    return extended


def _count_unchanged(stored: Sequence[Row], observed: Sequence[Row], matches: RowMatches) -> int:
    count = 0
    for index, stored_index in matches.items():
        if _make_figures_key(stored[stored_index]) == _make_figures_key(observed[index]):
            count += 1
    return count


def _make_shape_key(layer: Row) -> Hashable:
    """Return the sizes of a layer's axes in sorted order, since an exporter may store its weight transposed."""
    return sort_sizes(layer.get("shape"))


def _make_figures_key(layer: Row) -> Hashable:
    figures = [str(layer.get(column)) for column in ("dtype", "magnitude", "sparsity")]
    return (_make_shape_key(layer), *figures)


class _MetricName(NamedTuple):
    """The parts of a name such as `snr_db[logits]`. `output` is empty if the name has no brackets."""

    stem: str
    output: str


def find_renamed_metrics(stored: Observation, observed: Observation) -> dict[str, str]:
    """Return the new name, by the old one, of each metric such as `snr_db[logits]` whose output was renamed.

    A rename must not make a figure new, or a drop in it would pass unseen. Where several metrics with the same stem are
    gone and several are new, they are paired in the order of their values.
    """
    gone_by_stem = _group_unshared_metrics(stored.metrics, observed.metrics)
    new_by_stem = _group_unshared_metrics(observed.metrics, stored.metrics)
    renames: dict[str, str] = {}
    for stem, old_names in gone_by_stem.items():
        new_names = new_by_stem.get(stem, [])
        renames.update(zip(old_names, new_names, strict=False))
    return dict(sorted(renames.items()))


def _group_unshared_metrics(metrics: Mapping[str, float], others: Mapping[str, float]) -> dict[str, list[str]]:
    """Group the names that are in `metrics` and not in `others` by their stem, each group from the lowest value up."""
    names = sorted(metrics.keys() - others.keys(), key=lambda name: (metrics[name], name))
    names_by_stem: dict[str, list[str]] = {}
    for name in names:
        names_by_stem.setdefault(_split_metric_name(name).stem, []).append(name)
    return names_by_stem


def rename_metrics(stored: Observation, renames: Mapping[str, str]) -> Observation:
    """Return a copy of the stored figures in which these metrics, and the slices of their outputs, have new names."""
    return replace(
        stored,
        metrics=_rename_keys(stored.metrics, renames),
        tolerances=_rename_keys(stored.tolerances, renames),
        correct=_rename_keys(stored.correct, renames),
        itemized=_rename_keys(stored.itemized, renames),
        slices=[_rename_slice(row, renames) for row in stored.slices],
    )


def _rename_keys(values: Mapping[str, _T], renames: Mapping[str, str]) -> dict[str, _T]:
    return {renames.get(name, name): value for name, value in values.items()}


def _rename_slice(row: Row, renames: Mapping[str, str]) -> Row:
    """Give a slice the new name of its output. A slice is named like `logits` or `logits[:, 3]`."""
    name = row["name"]
    for old_metric, new_metric in renames.items():
        old_output = _split_metric_name(old_metric).output
        new_output = _split_metric_name(new_metric).output
        if old_output and (name == old_output or name.startswith(f"{old_output}[:")):
            return {**row, "name": new_output + name.removeprefix(old_output)}
    return row


def _split_metric_name(name: str) -> _MetricName:
    stem, _, rest = name.partition("[")
    return _MetricName(stem, rest.removesuffix("]"))
