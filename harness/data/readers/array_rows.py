"""The reading of an array in NumPy's .npy format, one row at a time.

Such a file, or a member of an .npz archive, has a short header with the array's shape and type, and then its raw
elements. `numpy.load` would read the array whole. A row is the part of an array at one index of its first axis.
"""

import math
from collections.abc import Iterator, Sequence
from typing import IO

import numpy as np

from harness.core import limits
from harness.core.errors import HarnessError
from harness.core.text import pluralize
from harness.data.sample import Array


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
        if np.lib.format.read_magic(file) == (1, 0):
            shape, is_fortran_order, self._dtype = np.lib.format.read_array_header_1_0(file)
        else:
            shape, is_fortran_order, self._dtype = np.lib.format.read_array_header_2_0(file)

        if self._dtype.hasobject:
            raise HarnessError(
                f"{subject} holds pickled objects, which are never loaded.",
                "Save it as an array of numbers. For samples of several shapes, use data.Samples.",
            )
        if not shape:
            raise HarnessError(
                f"{subject} is a single value, not a value for each sample.",
                "Name the arrays to use with `inputs` and `labels`.",
            )
        stored_bytes = file_bytes - file.tell()
        if self._count_bytes(shape) != stored_bytes:
            raise ValueError(f"the array {array_name!r} is not the size that it claims")

        self.shape = shape
        self._row_bytes = self._count_bytes(shape[1:])
        self._loaded_rows: Iterator[Array] | None = None
        if is_fortran_order:
            # Each row is spread over the whole file, so this kind of array has to be read at once.
            limits.ARRAY_READ.require(stored_bytes, subject)
            transposed = self._read_array(shape[::-1], stored_bytes)
            self._loaded_rows = iter(transposed.T)
        else:
            limits.ARRAY_READ.require(self._row_bytes, subject)

    @property
    def row_count(self) -> int:
        """The size of the first axis."""
        return self.shape[0]

    def read_row(self) -> Array:
        """Return the next row."""
        if self._loaded_rows is None:
            return self._read_array(self.shape[1:], self._row_bytes)
        return np.array(next(self._loaded_rows), order="C")

    def _read_array(self, shape: tuple[int, ...], byte_count: int) -> Array:
        # An array over `bytes` would be read-only.
        content = bytearray(self._file.read(byte_count))
        return np.frombuffer(content, self._dtype).reshape(shape)

    def _count_bytes(self, shape: tuple[int, ...]) -> int:
        return math.prod(shape) * self._dtype.itemsize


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
