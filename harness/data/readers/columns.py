"""The columns of a table, which a user gives by name or by number."""

from collections.abc import Sequence

from harness.core.errors import HarnessError
from harness.core.text import did_you_mean, pluralize
from harness.data.readers.header import find_similar_names

# A column's name, or its number counted from 0.
Column = str | int


class MissingColumnError(HarnessError):
    """The error for a table that has no column of the name that was asked for."""


def is_column(column: object) -> bool:
    """Return whether a value is the name of a column, or its number from 0."""
    if isinstance(column, str):
        return column != ""
    # `isinstance` would let True and False through.
    return type(column) is int and column >= 0


def find_column(column: Column, names: Sequence[str], width: int, subject: str) -> int:
    """Return the index of a column in a row of `width` cells. `subject` starts the sentence of an error.

    A name matches exactly if it can, and otherwise whatever its letter case and the separators between its words.
    """
    if isinstance(column, int):
        if column >= width:
            raise HarnessError(
                f"{subject} has {pluralize(width, 'column')}, and no column {column}.", "Count them from 0."
            )
        return column
    indices = [index for index, name in enumerate(names) if name == column]
    if not indices:
        indices = find_similar_names(column, names)
    if not indices:
        raise MissingColumnError(
            f"{subject} has no column {column!r}.",
            f"{did_you_mean(column, names)} With no header, give columns by number.",
        )
    if len(indices) > 1:
        raise HarnessError(f"{subject} has {len(indices)} columns named {column!r}.", "Rename one, or give its number.")
    return indices[0]
