"""The fingerprint of a dataset, taken as its samples go by."""

from collections.abc import Iterable, Iterator

import xxhash

from harness.data.sample import Sample, digest


class Tally:
    def __init__(self) -> None:
        self._count, self._stored, self._fed = 0, xxhash.xxh3_128(), xxhash.xxh3_128()

    def over(self, samples: Iterable[Sample]) -> Iterator[Sample]:
        for sample in samples:
            self._count += 1
            self._stored.update(sample.stored)
            self._fed.update(digest(sample.inputs, sample.label))
            yield sample

    def summary(self) -> tuple[int, str, str]:
        """The count of the samples, their digest as stored, and their digest after preprocessing."""
        return self._count, self._stored.hexdigest(), self._fed.hexdigest()
