"""Which stored row is which observed row, when exporters renumber nodes."""

from collections.abc import Sequence
from difflib import SequenceMatcher

from harness.core.observation import Row


def match_layers(stored: Sequence[Row], observed: Sequence[Row]) -> dict[int, int]:
    """For each observed layer that the baseline has, the index of its stored row.

    Rows are in an order that depends on the graph alone. So where the shapes line up, place is a better
    guide than name: renumbering can hand one layer's name to another.
    """
    old, new = [str(row.get("shape")) for row in stored], [str(row.get("shape")) for row in observed]
    same_names = {row["name"] for row in stored} == {row["name"] for row in observed}
    if old == new and not same_names:
        return {index: index for index in range(len(new))}

    by_name = match_names(stored, observed)
    pairs = {now: was for now, was in by_name.items() if old[was] == new[now]}
    old_left = sorted(set(range(len(old))) - set(pairs.values()))
    new_left = sorted(set(range(len(new))) - set(pairs))
    matcher = SequenceMatcher(None, [old[i] for i in old_left], [new[i] for i in new_left], autojunk=False)
    for was, now, length in matcher.get_matching_blocks():
        pairs.update(zip(new_left[now : now + length], old_left[was : was + length], strict=True))
    taken = set(pairs.values())
    return {now: was for now, was in by_name.items() if was not in taken} | pairs


def match_names(stored: Sequence[Row], observed: Sequence[Row]) -> dict[int, int]:
    places = {row["name"]: index for index, row in enumerate(stored)}
    return {index: places[row["name"]] for index, row in enumerate(observed) if row["name"] in places}


MATCHERS = {"layers": match_layers, "slices": match_names}
