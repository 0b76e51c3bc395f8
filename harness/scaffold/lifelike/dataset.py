"""The dataset of synthetic samples whose first input is something more like real data."""

from collections.abc import Callable, Container, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from harness.data import Dataset, Synthetic
from harness.data.sample import Array, Sample, digest_sample
from harness.data.splitting import Catalog


class LifelikeSamples(Dataset):
    """Synthetic samples with other values in their first input.

    Args:
        synthetic: The samples, which give the shapes, the types and any further inputs.
        make_values: A function from the position of a sample to the values, with no batch axis.
    """

    _may_have_labels = False
    _is_synthetic = True
    _is_slow_to_decode = True

    def __init__(self, synthetic: Synthetic, make_values: Callable[[int], Array]) -> None:
        super().__init__()
        self._synthetic = synthetic
        self._make_values = make_values

    def _describe(self, root: Path) -> str:
        return self._synthetic._describe(root)

    def _read_catalog(self, root: Path) -> Catalog:
        return self._synthetic._read_catalog(root)

    def _read_samples(self, root: Path, positions: Container[int] | None) -> Iterator[Sample]:
        all_positions = range(len(list(self._read_catalog(root))))
        wanted_positions = [position for position in all_positions if positions is None or position in positions]
        for position, sample in zip(wanted_positions, self._synthetic._read_samples(root, positions), strict=True):
            inputs = sample.inputs
            first_input = np.asarray(next(iter(inputs.values())) if isinstance(inputs, Mapping) else inputs)
            first_input[...] = self._make_values(position)
            yield replace(sample, stored_digest=digest_sample(inputs, None))
