"""The errors that users see as a problem and a remedy, with no traceback through our code."""

import errno
import linecache
import os
import tempfile
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import FrameType

from harness.core.callers import is_user_file
from harness.core.text import display_path

# A recipe's process has a TMPDIR of its own, inside the user's. This environment variable names the user's.
USER_TEMPORARY_FOLDER = "_HARNESS_USER_TMPDIR"
# The attribute in which an exception from another process has the user's frames there, which its traceback has lost.
REMOTE_FRAMES = "_harness_remote_frames"


class HarnessError(Exception):
    """An error that says what went wrong and what to do about it.

    Raise it from a check, metric, recipe or dataset of your own to fail the test with a message and no traceback.

    Args:
        problem: What went wrong. Name the file or the value that was found.
        remedy: What the reader should do next.
        bad_input: True if an input could not be used, such as a missing file. False if the inputs were usable and
            the model itself misbehaved. `harness check` exits with 2 instead of 1 when every failure is a bad input.

    Example:
        >>> from harness import HarnessError
        >>> print(HarnessError("vocabulary.txt has 9 words, and the model has 10.", "Export both again."))
        vocabulary.txt has 9 words, and the model has 10.
        Export both again.
    """

    def __init__(self, problem: str, remedy: str, bad_input: bool = True) -> None:
        # With all arguments in `args`, the error can be rebuilt after it has been sent to another process.
        super().__init__(problem, remedy, bad_input)
        self.problem = problem
        self.remedy = remedy
        self.bad_input = bad_input

    def __str__(self) -> str:
        return f"{self.problem}\n{self.remedy}"


class DeclarationError(HarnessError, ValueError):
    """The error for a wrong argument to a suite, or to one of its checks, recipes or datasets."""


class CrashError(HarnessError):
    """The error for a runtime that ended its process or hung. It fails the test even if a check catches it."""


@contextmanager
def wrap_errors(problem: str, remedy: str) -> Iterator[None]:
    """Turn whatever a library or a user's function raises in this block into a `HarnessError`.

    The new error starts with `problem`, quotes the exception, and shows the lines of the user's code that led to it.
    A `HarnessError` passes through unchanged.
    """
    try:
        yield
    except HarnessError:
        raise
    except Exception as error:
        if is_full_disk(error):
            remedy = format_full_disk_remedy()
        cause = f"{type(error).__name__}: {error}".strip()
        lines = [f"{problem}:", cause, *format_user_frames(error)]
        raise HarnessError("\n".join(lines), remedy) from error


def is_full_disk(error: BaseException) -> bool:
    """Return whether an exception says that a disk, or the user's quota on it, is full."""
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return True
    # Native libraries raise errors of their own, and only quote the operating system.
    return os.strerror(errno.ENOSPC) in str(error)


def format_full_disk_remedy() -> str:
    """Write the remedy for a full disk. Models and their outputs are written to the temporary folder."""
    folder = os.environ.get(USER_TEMPORARY_FOLDER) or tempfile.gettempdir()
    return f"Free some space in the temporary folder {folder}, or point TMPDIR at a larger disk."


def format_user_frames(error: BaseException) -> list[str]:
    """Return a line of text for each frame of an exception's traceback that is in the user's own code."""
    lines = []
    for file, line_number in list_user_frames(error):
        source = linecache.getline(file, line_number).strip()
        lines.append(f"  at {display_path(Path(file))}:{line_number}: {source}")
    return lines


def list_user_frames(error: BaseException) -> list[tuple[str, int]]:
    """Return the file and the line number of each frame of an exception that is in the user's own code."""
    places = []
    for frame, line_number in traceback.walk_tb(error.__traceback__):
        file = _get_source_file(frame)
        if is_user_file(file):
            places.append((file, line_number))
    return [*places, *getattr(error, REMOTE_FRAMES, ())]


def _get_source_file(frame: FrameType) -> str:
    # Code that cloudpickle sent to a child process has lost the name of its file, but its globals still have it.
    if frame.f_code.co_filename == "<dynamic-code>":
        return str(frame.f_globals.get("__file__", "<none>"))
    return frame.f_code.co_filename


@contextmanager
def name_part_in_errors(part: str) -> Iterator[None]:
    """Start any `HarnessError` in this block with the name of the pipeline's part that it is about."""
    try:
        yield
    except HarnessError as error:
        raise HarnessError(f"In the part {part!r}: {error.problem}", error.remedy, error.bad_input) from error
