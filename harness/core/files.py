"""The accidents that can befall any file that we read or write."""

import os
import secrets
from pathlib import Path

from harness.core.errors import HarnessError
from harness.core.text import shown

_LFS_POINTER = b"version https://git-lfs"
_PLACE_IT = "Put it there, or correct the path. Relative paths start at the suite's file."


def require_file(path: Path, what: str, needed: int = 0) -> None:
    """Refuse a file that is missing, unreadable, empty, a Git LFS pointer, or shorter than `needed` bytes."""
    try:
        with path.open("rb") as file:
            head = file.read(64)
    except FileNotFoundError:
        raise HarnessError(f"The {what} {shown(path)} {_absent(path)}.", _PLACE_IT) from None
    except OSError as error:
        raise HarnessError(
            f"The {what} {shown(path)} cannot be read: {error.strerror}.", "Correct the path or its permissions."
        ) from None
    if not head:
        raise HarnessError(f"The {what} {shown(path)} is empty.", "Download or export it again.")
    if _LFS_POINTER in head:
        raise HarnessError(
            f"The {what} {shown(path)} is a Git LFS pointer, not the file itself.",
            "Run `git lfs install && git lfs pull`. In GitHub Actions, give actions/checkout `lfs: true`.",
        )
    if (size := path.stat().st_size) < needed:
        raise HarnessError(
            f"The {what} {shown(path)} is cut short: it has {size:,} of {needed:,} bytes.",
            "Download or export it again.",
        )


def require_folder(path: Path, what: str) -> None:
    if not path.is_dir():
        raise HarnessError(
            f"The {what} {shown(path)} {'is not a folder' if path.exists() else _absent(path)}.", _PLACE_IT
        )


def write_whole(path: Path, text: str, what: str) -> None:
    """Replace the file in one step, so that it is wholly old or wholly new whatever happens."""
    draft = path.parent / f".{secrets.token_hex(8)}.tmp"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("x", encoding="utf-8", newline="\n") as file:
                file.write(text)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise HarnessError(
            f"The {what} {shown(path)} cannot be written: {error.strerror}.",
            "Make its folder writable, or free some space, and try again.",
        ) from error


def _absent(path: Path) -> str:
    return f"is a link to {path.readlink()}, which does not exist" if path.is_symlink() else "does not exist"
