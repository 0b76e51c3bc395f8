"""The reading of an array in NumPy's .npy format, one row at a time.

Such a file, or a member of an .npz archive, has a short header with the array's shape and type, and then its raw
elements. `numpy.load` would read the array whole. A row is the part of an array at one index of its first axis.
"""

import math
from collections.abc import Iterator, Sequence
from typing import IO, NamedTuple

import numpy as np

from harness.core import limits
from harness.core.errors import HarnessError
from harness.core.text import pluralize
from harness.data.sample import Array


class _Header(NamedTuple):
    """What the start of an .npy file says of its array."""

    shape: tuple[int, ...]
    is_fortran_order: bool
    dtype: np.dtype[np.generic]

    def count_bytes(self, shape: tuple[int, ...]) -> int:
        """Return the size of a part of the array that has this shape."""
        return math.prod(shape) * self.dtype.itemsize


class RowReader:
    """One array, as a stream of its rows.

    Args:
        file: The open file, at its start.
        file_bytes: Its size.
        array_name: What messages call the array among the others of its dataset.
        subject: The start of a sentence about the array.

    Raises:
        ValueError: The file is damaged. The caller says which file that is.
    """

    def __init__(self, file: IO[bytes], file_bytes: int, array_name: str, subject: str) -> None:
        self.array_name = array_name
        self._file = file
        self._header = _read_header(file, file_bytes, array_name, subject)
        self.shape = self._header.shape
        if not self.shape:
            raise HarnessError(
                f"{subject} is a single value, not a value for each sample.",
                "Name the arrays to use with `inputs` and `labels`.",
            )

        self._loaded_rows: Iterator[Array] | None = None
        if self._header.is_fortran_order:
            # Each row is spread over the whole file, so this kind of array has to be read at once.
            self._loaded_rows = iter(_read_all_values(file, self._header, subject))
        else:
            limits.ARRAY_READ.require(self._header.count_bytes(self.shape[1:]), subject)

    @property
    def row_count(self) -> int:
        """The size of the first axis."""
        return self.shape[0]

    def read_row(self) -> Array:
        """Return the next row."""
        if self._loaded_rows is None:
            return _read_values(self._file, self._header, self.shape[1:])
        return np.array(next(self._loaded_rows), order="C")


def read_whole_array(file: IO[bytes], file_bytes: int, array_name: str, subject: str) -> Array:
    """Read an array at once, which may be a single value. The arguments and the errors are those of `RowReader`."""
    header = _read_header(file, file_bytes, array_name, subject)
    return np.array(_read_all_values(file, header, subject), order="C")


def _read_header(file: IO[bytes], file_bytes: int, array_name: str, subject: str) -> _Header:
    """Read the header, and refuse one that claims pickled objects, or other bytes than the file has."""
    if np.lib.format.read_magic(file) == (1, 0):
        header = _Header(*np.lib.format.read_array_header_1_0(file))
    else:
        header = _Header(*np.lib.format.read_array_header_2_0(file))
    if header.dtype.hasobject:
        raise HarnessError(
            f"{subject} holds pickled objects, which are never loaded.",
            "Save it as an array of numbers. For samples of several shapes, use data.Samples.",
        )
    if header.count_bytes(header.shape) != file_bytes - file.tell():
        raise ValueError(f"the array {array_name!r} is not the size that it claims")
    return header


def _read_all_values(file: IO[bytes], header: _Header, subject: str) -> Array:
    limits.ARRAY_READ.require(header.count_bytes(header.shape), subject)
    if header.is_fortran_order:
        return _read_values(file, header, header.shape[::-1]).T
    return _read_values(file, header, header.shape)


def _read_values(file: IO[bytes], header: _Header, shape: tuple[int, ...]) -> Array:
    # An array over `bytes` would be read-only.
    content = bytearray(file.read(header.count_bytes(shape)))
    return np.frombuffer(content, header.dtype).reshape(shape)


def require_equal_row_counts(readers: Sequence[RowReader], dataset_name: str) -> None:
    """Refuse arrays that do not all have a row for each sample."""
    first = readers[0]
    for reader in readers:
        if reader.row_count != first.row_count:
            raise HarnessError(
                f"In {dataset_name}, {first.array_name!r} has {pluralize(first.row_count, 'row')} "
                f"but {reader.array_name!r} has {reader.row_count:,}.",
                "Give each sample one row of every input, and one label.",
            )
