"""The way from a position in the evaluation data back to that sample's inputs and name, which outputs do not carry."""

from collections.abc import Generator, Iterator, Mapping
from functools import cached_property
from typing import Protocol, runtime_checkable

from harness.checks.protocol import Subject
from harness.data.sample import Array


@runtime_checkable
class _SampleSubject(Protocol):
    """A subject that the engine made. One that a user made need not know its samples."""

    def iter_sample_inputs(self) -> Generator[Mapping[str, Array], None, None]:
        """Yield the inputs of each sample of the evaluation data, as `postprocess` gets them."""

    def name_sample(self, position: int) -> str:
        """Return what messages call the sample at a position, such as the name of its file."""


def name_sample(subject: Subject, position: int) -> str:
    """Return what messages call a sample of the subject's evaluation data."""
    if isinstance(subject, _SampleSubject):
        return subject.name_sample(position)
    return f"sample {position} of {subject.data_name}"


class InputReader:
    """A second pass over the evaluation data, which is made only if a `decode` function looks at its inputs.

    The outputs may come from the cache, and decoding every image again would then be most of a test's time.
    """

    def __init__(self, subject: Subject) -> None:
        self._subject = subject
        self._stream: Generator[Mapping[str, Array], None, None] | None = None
        self._position = -1
        self._inputs: Mapping[str, Array] = {}

    def get_lazily(self, position: int) -> Mapping[str, Array]:
        """Return the inputs of the sample at a position, as a mapping that reads them on its first use."""
        return _LazyInputs(self, position)

    def read(self, position: int) -> Mapping[str, Array]:
        """Return the inputs of the sample at a position. That is quick if positions never fall."""
        if not isinstance(self._subject, _SampleSubject):
            return {}
        if self._stream is None or position < self._position:
            self.close()
            self._stream = self._subject.iter_sample_inputs()
            self._position = -1
        while self._position < position:
            self._inputs = next(self._stream)
            self._position += 1
        return self._inputs

    def close(self) -> None:
        """Close the dataset's files."""
        if self._stream is not None:
            self._stream.close()


class _LazyInputs(Mapping[str, Array]):
    def __init__(self, reader: InputReader, position: int) -> None:
        self._reader = reader
        self._position = position

    @cached_property
    def _arrays(self) -> Mapping[str, Array]:
        return self._reader.read(self._position)

    def __getitem__(self, name: str) -> Array:
        return self._arrays[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._arrays)

    def __len__(self) -> int:
        return len(self._arrays)
