"""Columns of text."""

import unicodedata
from collections.abc import Sequence

from harness.core.text import printable


def table(rows: Sequence[Sequence[str]]) -> list[str]:
    """Aligned lines. Nothing is cut or wrapped, so that a name can be searched for and copied."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]
    padded = ([cell + " " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True)] for row in cells)
    return ["   ".join(row).rstrip() for row in padded]


def _width(text: str) -> int:
    wide = sum(unicodedata.east_asian_width(character) in "WF" for character in text)
    return len(text) + wide - sum(map(bool, map(unicodedata.combining, text)))
