"""The rule by which `Dataset.split` chooses its samples.

The choice looks random, but it follows from a hash of each sample's name, so it is the same on every machine. Stored
baselines depend on it: any change to this rule would make them stale.
"""

import hashlib
from collections.abc import Iterable, Iterator

import numpy as np

from harness.data.sample import Array, Label

# For each sample of a dataset, in order: a name that does not change when other samples are added, and its label.
Catalog = Iterable[tuple[str, Label | None]]


class PositionSet:
    """The positions of the samples in one part of a split, which a dataset's `_read_samples` gets as `positions`.

    It is made from a boolean mask, and takes one byte for each sample of the dataset.
    """

    def __init__(self, mask: Array) -> None:
        self._flags = mask.tobytes()

    def __contains__(self, position: object) -> bool:
        if not isinstance(position, int | np.integer) or not 0 <= position < len(self._flags):
            return False
        return bool(self._flags[position])


def choose_across_classes(catalog: Catalog, n: int) -> Array:
    """Choose up to `n` samples, equally many of each class as far as possible, and return a boolean for each sample.

    The samples are chosen in rounds. The first round takes one sample of each class, the next a second of each, and
    so on. Within a class, and within a round, the sample whose name has the lower hash comes first.
    """
    hashes = np.fromiter(_hash_catalog(catalog), dtype=(np.uint64, 2))
    name_hashes = hashes[:, 0]
    class_hashes = hashes[:, 1]
    sample_count = len(hashes)

    # A sample's round is its rank within its class. `np.lexsort` sorts by its last key first.
    order_by_class = np.lexsort((name_hashes, class_hashes))
    sorted_classes = class_hashes[order_by_class]
    # Searching a sorted array for its own values gives, for each sample, the index at which its class starts.
    class_starts = np.searchsorted(sorted_classes, sorted_classes)
    rounds = np.empty_like(order_by_class)
    rounds[order_by_class] = np.arange(sample_count) - class_starts

    order_by_round = np.lexsort((name_hashes, rounds))
    is_chosen = np.zeros(sample_count, bool)
    is_chosen[order_by_round[:n]] = True
    return is_chosen


def _hash_catalog(catalog: Catalog) -> Iterator[tuple[int, int]]:
    """Yield the hash of each sample's name, with the hash of its class."""
    for name, label in catalog:
        yield _hash_text(name), _hash_text(_format_class(label))


def _format_class(label: Label | None) -> str:
    """Write a label as the name of a class. All samples whose label is not a single value share one class."""
    if not isinstance(label, np.ndarray | np.generic) or label.size != 1:
        return ""
    return str(label.item())


def _hash_text(text: str) -> int:
    # NumPy's random generators would not do, because their streams may change between its releases.
    digest = hashlib.blake2b(text.encode(errors="backslashreplace"), digest_size=8).digest()
    return int.from_bytes(digest)
