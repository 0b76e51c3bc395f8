"""What commands print on standard error beside their result: a line of progress, and notes."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from harness.core.progress import StatusLine
from harness.core.text import escape_unprintable

# The terminal's control sequence that erases from the cursor to the end of the line.
_ERASE_REST_OF_LINE = "\x1b[K"
_SECONDS_BETWEEN_LOG_LINES = 20


class _ProgressLog:
    """The progress for a log, which shows that a long command is alive and adds nothing to a short one."""

    def __init__(self) -> None:
        self._last_time = time.monotonic()

    def show(self, text: str) -> None:
        """Print the text as a note, if the last one was long enough ago."""
        if time.monotonic() - self._last_time >= _SECONDS_BETWEEN_LOG_LINES:
            self._last_time = time.monotonic()
            print_notes([text])


@contextmanager
def show_progress() -> Iterator[Callable[[str], None]]:
    """Yield a function that shows a line of progress, and erase that line when the block ends.

    Each text replaces the one before. If standard error is no terminal, it gets a line only now and then.
    """
    if not sys.stderr.isatty():
        yield _ProgressLog().show
        return
    status_line = StatusLine(_draw_line)
    try:
        yield status_line.show
    finally:
        status_line.clear()


def erase_progress() -> None:
    """Erase the line of progress, so that a result can be printed while the work goes on."""
    _draw_line("")


def _draw_line(text: str) -> None:
    if sys.stderr.isatty():
        print(f"\r{escape_unprintable(text)}{_ERASE_REST_OF_LINE}\r", end="", file=sys.stderr, flush=True)


def print_notes(notes: Iterable[str]) -> None:
    """Print each note on a line of standard error, so that standard output holds only the command's result."""
    for note in notes:
        print("harness:", escape_unprintable(note), file=sys.stderr)
