"""Helpers that write paths, names, shapes and counts in messages."""

import difflib
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

_MAX_QUOTED_NAMES = 8
_SORTED_NUMBER_WIDTH = 20


def display_path(path: Path) -> str:
    """Write a path relative to the working folder if it lies below that folder, and in full otherwise."""
    absolute = Path(os.path.normpath(path.absolute()))
    if absolute.is_relative_to(Path.cwd()):
        return absolute.relative_to(Path.cwd()).as_posix()
    return absolute.as_posix()


def escape_unprintable(text: str) -> str:
    """Escape line breaks and control characters, so that text from a user or a model cannot act on a terminal."""
    if text.isprintable():
        return text
    pieces = []
    for character in text:
        if character.isprintable():
            pieces.append(character)
        else:
            pieces.append(character.encode("unicode_escape").decode("ascii"))
    return "".join(pieces)


def quote_names(names: Iterable[str], limit: int = _MAX_QUOTED_NAMES) -> str:
    """List the first few names in quotes, and count the rest."""
    quoted = [repr(name) for name in names]
    if not quoted:
        return "none"
    text = ", ".join(quoted[:limit])
    if len(quoted) > limit:
        text += f" and {len(quoted) - limit} more"
    return text


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """Write the remedy for an unknown name: the closest known name if one is close, and otherwise a list of them."""
    known_names = list(known)
    close_names = difflib.get_close_matches(name, known_names, n=1)
    if close_names:
        return f"Did you mean {close_names[0]!r}?"
    return f"Choose from {quote_names(known_names)}."


def format_shape(shape: Sequence[int | None]) -> str:
    """Write a shape with `?` for each free dimension, as in "[?, 3, 224, 224]"."""
    sizes = ["?" if size is None else str(size) for size in shape]
    return f"[{', '.join(sizes)}]"


def pluralize(count: int, noun: str) -> str:
    """Write a count with its noun, as in "1 layer" or "2,000 layers"."""
    if count == 1:
        return f"1 {noun}"
    return f"{count:,} {noun}s"


def sort_by_numbers(names: Iterable[str]) -> list[str]:
    """Sort names as people do, with "layer2" before "layer10"."""

    def pad_numbers(name: str) -> str:
        return re.sub(r"\d+", lambda number: number[0].zfill(_SORTED_NUMBER_WIDTH), name)

    return sorted(names, key=pad_numbers)


def format_ranges(numbers: Sequence[int]) -> str:
    """Write rising numbers with each run of consecutive ones as a range, as in "3, 7-9"."""
    runs: list[list[int]] = []
    previous = None
    for number in numbers:
        if number - 1 != previous:
            runs.append([])
        runs[-1].append(number)
        previous = number
    return ", ".join(_format_run(run) for run in runs)


def _format_run(run: list[int]) -> str:
    if len(run) == 1:
        return str(run[0])
    return f"{run[0]}-{run[-1]}"
