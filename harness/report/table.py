"""Plain-text tables, whose columns line up in a terminal."""

import re
import unicodedata
from collections.abc import Container, Sequence

from harness.core.text import escape_unprintable

_COLUMN_GAP = "   "
# Unicode's classes "wide" and "fullwidth". A terminal gives such a character, a Chinese one for example, two places.
_DOUBLE_WIDTH_CLASSES = ("W", "F")
_NOT_ASCII = re.compile(r"[^\x00-\x7f]")


def align_columns(rows: Sequence[Sequence[str]], right: Container[int] = ()) -> list[str]:
    """Return a line for each row, with the cells padded so that the columns line up.

    Nothing is cut or wrapped, so a name can be copied from the table. Control characters are escaped.

    Args:
        rows: The cells of each row, including the header if there is one. All rows have the same length.
        right: The indexes of the columns to align to the right. The others are aligned to the left.
    """
    printable_rows = []
    for row in rows:
        printable_rows.append([escape_unprintable(cell) for cell in row])

    column_widths = []
    for column in zip(*printable_rows, strict=True):
        column_widths.append(max(_measure_width(cell) for cell in column))

    return [_format_line(row, column_widths, right) for row in printable_rows]


def _format_line(row: Sequence[str], column_widths: Sequence[int], right: Container[int]) -> str:
    padded_cells = []
    for index, cell in enumerate(row):
        padding = " " * (column_widths[index] - _measure_width(cell))
        if index in right:
            padded_cells.append(padding + cell)
        else:
            padded_cells.append(cell + padding)
    return _COLUMN_GAP.join(padded_cells).rstrip()


def _measure_width(text: str) -> int:
    """Return the number of places that the text takes in a terminal."""
    width = len(text)
    if text.isascii():
        return width
    for character in _NOT_ASCII.findall(text):
        if unicodedata.east_asian_width(character) in _DOUBLE_WIDTH_CLASSES:
            width += 1
        if unicodedata.combining(character):  # An accent, for example, is drawn on the character before it.
            width -= 1
    return width
