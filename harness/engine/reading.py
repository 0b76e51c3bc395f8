"""Passes over a dataset that run no model: one computes its digests, and one saves its decoded samples."""

import pickle
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from harness.data.hashing import DataDigests, DataHasher
from harness.data.sample import Sample

_MAX_SAVED_BYTES = 1 << 30


def compute_digests(samples: Iterable[Sample]) -> DataDigests:
    """Read every sample, and return their digests."""
    hasher = DataHasher()
    for _ in hasher.hash_samples(samples):
        pass
    return hasher.get_digests()


def try_to_save(samples: Iterable[Sample], sample_count: int, path: Path) -> bool:
    """Save samples to a file, and return whether that was done. It is not if they are too large or the disk fails."""
    with suppress(OSError):
        if _write_while_small(samples, sample_count, path):
            return True
    path.unlink(missing_ok=True)
    return False


def _write_while_small(samples: Iterable[Sample], sample_count: int, path: Path) -> bool:
    with path.open("wb") as file:
        for number, sample in enumerate(samples, 1):
            pickle.dump(sample, file, pickle.HIGHEST_PROTOCOL)
            expected_bytes = file.tell() * max(sample_count / number, 1)
            if expected_bytes > _MAX_SAVED_BYTES:
                return False
    return True


def read_saved_samples(path: Path) -> Generator[Sample, None, None]:
    """Yield the samples that `try_to_save` saved.

    Unpickling is safe here. The file is this run's own, in a folder that only its user can enter, and it never goes
    into the cache.
    """
    with path.open("rb") as file:
        while file.peek(1):
            yield pickle.load(file)


def report_progress(samples: Iterable[Sample], progress: Callable[[str], None], activity: str) -> Iterator[Sample]:
    """Yield the samples unchanged, and tell `progress` the number of each, as in "reading data: sample 12"."""
    for number, sample in enumerate(samples, 1):
        progress(f"{activity}: sample {number:,}")
        yield sample
