"""The dataset that wraps samples from a user's own code, such as a list or a generator function."""

from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from itertools import count
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from harness.core.errors import DeclarationError, wrap_errors
from harness.data.dataset import Dataset
from harness.data.sample import Sample, as_inputs, copy_label, digest_sample

# What a user may give in place of a built-in dataset.
Source = Iterable[Any] | Callable[[], Iterable[Any]]

_END = object()
_OPENING_REMEDY = "Correct the code that opens it. A function must take no arguments, and return an iterable."
_SAMPLE_REMEDY = (
    "Correct the code or the data of that sample, which is counted from 0. "
    "To see the error again without a model, loop over the dataset in Python."
)


class Samples(Dataset):
    """A dataset of your own samples.

    Each sample is `inputs` or the tuple `(inputs, label)`. Inputs are an array, or a dict of arrays by the model's
    input names, without the batch axis. A label is a number, an array, a text or a dict of arrays. The samples are
    fingerprinted as they are yielded, so they must come in the same order each time.

    Args:
        source: Anything that can be iterated again and again, such as a list, or a function that returns an iterable.
        key: Text that stands for the inputs in the fingerprint. Change it when the data change. The labels still
            count. The default is the attribute `key` of `source`, if it has one.

    Example:
        >>> import numpy as np
        >>> from harness import data
        >>> def make_blots():
        ...     for label in range(10):
        ...         yield {"image": np.full((1, 8, 8), label)}, label
        >>> blots = data.Samples(make_blots, key="blots, version 1")
        >>> len(list(blots))
        10
    """

    def __init__(self, source: Source, *, key: str | None = None) -> None:
        super().__init__()
        _require_source(source)
        if key is None:
            key = getattr(source, "key", None)
        if not isinstance(key, str | int | None):
            raise DeclarationError(f"The dataset's key is {key!r}.", "Give text that changes when the data do.")
        self._source = source
        self._key = key

    def _describe(self, root: Path) -> str:
        name = getattr(self._source, "__name__", type(self._source).__name__)
        return f"`{name}`"

    def _read_samples(self, root: Path, positions: Container[int] | None) -> Iterator[Sample]:
        name = self._describe(root)
        with wrap_errors(f"The dataset {name} failed before its first sample", _OPENING_REMEDY):
            entries = iter(_open_source(self._source))
        for position in count():
            with wrap_errors(f"The dataset {name} failed on sample {position}", _SAMPLE_REMEDY):
                entry = next(entries, _END)
                if entry is _END:
                    return
                if positions is not None and position not in positions:
                    continue
                sample = self._make_sample(entry, origin=f"sample {position} of {name}")
            yield sample

    def _make_sample(self, entry: Any, origin: str) -> Sample:
        """Convert what the source yielded, which is `inputs` or `(inputs, label)`, to a sample."""
        raw_inputs = entry
        raw_label = None
        if isinstance(entry, tuple) and len(entry) == 2:
            raw_inputs, raw_label = entry
        inputs = as_inputs(raw_inputs, origin)
        label = None
        if raw_label is not None:
            label = copy_label(raw_label, origin)
        fingerprinted_inputs = inputs
        if self._key is not None:
            fingerprinted_inputs = np.array(str(self._key))
        return Sample(inputs, label, digest_sample(fingerprinted_inputs, label), origin)


def as_dataset(source: Dataset | Source) -> Dataset:
    """Return a dataset as it is, and wrap anything else in `Samples`."""
    if isinstance(source, Dataset):
        return source
    return Samples(source)


def _require_source(source: object) -> None:
    """Refuse what cannot be read as samples again and again, with a remedy for each common mistake."""
    if isinstance(source, Iterator):
        raise DeclarationError(
            f"A {type(source).__name__} can be read only once, and a dataset is read for each model.",
            "Give a list, or the generator function itself, without calling it.",
        )
    if isinstance(source, str | bytes | PathLike):
        raise DeclarationError(
            f"{source!r} is a path, not a dataset.",
            "Use data.Npz, data.ImageFolder, data.Text or another dataset of harness.data.",
        )
    is_readable = isinstance(source, Iterable) or hasattr(source, "__getitem__") or callable(source)
    if isinstance(source, Mapping) or not is_readable:
        raise DeclarationError(f"A {type(source).__name__} is not a dataset.", "Give an iterable of samples.")
    if isinstance(source, tuple) and any(isinstance(part, Dataset) for part in source):
        raise DeclarationError("split gives two datasets.", "Unpack them: `calibration, evaluation = ...split(n)`.")


def _open_source(source: Any) -> Any:
    """Return an iterable that goes through a source from its start."""
    if isinstance(source, Iterable) and not isinstance(source, type):
        return source
    if callable(source):
        return source()
    # The source has only `__getitem__`, as a PyTorch dataset does. Such a class need not raise IndexError at its end.
    if hasattr(source, "__len__"):
        return (source[position] for position in range(len(source)))
    return iter(source)
