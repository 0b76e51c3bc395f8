"""Errors that are shown as a message, with no traceback of ours."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from harness.core.callers import is_users
from harness.core.text import shown


class HarnessError(Exception):
    """What went wrong, and what to do about it.

    `bad_input` is false where the inputs were usable and the model itself misbehaved.
    """

    def __init__(self, problem: str, remedy: str, bad_input: bool = True) -> None:
        super().__init__(problem, remedy, bad_input)
        self.problem = problem
        self.remedy = remedy
        self.bad_input = bad_input

    def __str__(self) -> str:
        return f"{self.problem}\n{self.remedy}"


class DeclarationError(HarnessError, ValueError):
    """A wrong argument to a suite, or to one of its parts."""


def users_frames(error: BaseException) -> list[traceback.FrameSummary]:
    """The frames of a traceback that are neither ours nor a library's."""
    return [frame for frame in traceback.extract_tb(error.__traceback__) if is_users(frame.filename)]


def described(error: BaseException) -> str:
    """An exception's message, and the lines of the user's code that led to it."""
    lines = [f"{type(error).__name__}: {error}".strip()]
    lines += [f"  at {shown(Path(frame.filename))}:{frame.lineno}: {frame.line}" for frame in users_frames(error)]
    return "\n".join(lines)


@contextmanager
def blamed_on(problem: str, remedy: str) -> Iterator[None]:
    """Turn whatever a library or a user's function raises into a `HarnessError` that starts with `problem`."""
    try:
        yield
    except HarnessError:
        raise
    except Exception as error:
        raise HarnessError(f"{problem}:\n{described(error)}", remedy) from error
