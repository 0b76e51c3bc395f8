"""Helpers that read and write files, with a clear error for each common accident.

The argument `what` is the noun by which an error calls the file, such as "model" or "baseline".
"""

import json
import os
import re
import secrets
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from harness.core import limits
from harness.core.errors import HarnessError
from harness.core.text import display_path

# The folder in a project for files that are worth keeping but not committing, such as the cache.
HARNESS_FOLDER = ".harness"

_LFS_POINTER = b"version https://git-lfs"
_MERGE_CONFLICT_MARKER = re.compile(rb"^<{7} ", re.MULTILINE)
_MISSING_FILE_REMEDY = "Put it there, or correct the path. Relative paths start at the suite's file."
_DIGEST_BLOCK_BYTES = 1 << 20


def require_file(path: Path, what: str, needed: int = 0) -> None:
    """Refuse a file that is missing, unreadable, empty, a Git LFS pointer, or shorter than `needed` bytes."""
    try:
        with path.open("rb") as file:
            head = file.read(64)
    except FileNotFoundError:
        raise _make_missing_error(path, what) from None
    except OSError as error:
        raise HarnessError(
            f"The {what} {display_path(path)} cannot be read: {error.strerror}.", "Correct the path or its permissions."
        ) from None
    if not head:
        raise HarnessError(f"The {what} {display_path(path)} is empty.", "Download or export it again.")
    if _LFS_POINTER in head:
        raise HarnessError(
            f"The {what} {display_path(path)} is a Git LFS pointer, not the file itself.",
            "Run `git lfs install && git lfs pull`. In GitHub Actions, give actions/checkout `lfs: true`.",
        )
    size = path.stat().st_size
    if size < needed:
        raise HarnessError(
            f"The {what} {display_path(path)} is cut short: it has {size:,} of {needed:,} bytes.",
            "Download or export it again.",
        )


def require_folder(path: Path, what: str) -> None:
    """Refuse a path that is missing or is not a folder."""
    if not path.exists():
        raise _make_missing_error(path, what)
    if not path.is_dir():
        raise HarnessError(f"The {what} {display_path(path)} is not a folder.", _MISSING_FILE_REMEDY)


def _make_missing_error(path: Path, what: str) -> HarnessError:
    if path.is_symlink():
        problem = f"The {what} {display_path(path)} is a link to {path.readlink()}, which does not exist."
    else:
        problem = f"The {what} {display_path(path)} does not exist."
    return HarnessError(problem, _MISSING_FILE_REMEDY)


def read_json(path: Path, what: str, remedy: str = "Correct it.") -> Any:
    """Parse a JSON file, and refuse one in which an object has the same key twice.

    The file may be in UTF-8, UTF-16 or UTF-32, with or without a byte-order mark. `remedy` is for one that is no JSON.
    """
    require_file(path, what)
    subject = f"The {what} {display_path(path)}"
    limits.JSON_FILE.require(path.stat().st_size, subject)

    def build_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        members = dict(pairs)
        if len(members) < len(pairs):
            key_counts = Counter(key for key, _ in pairs)
            repeated_key = max(key_counts, key=key_counts.__getitem__)
            raise HarnessError(f"{subject} has the key {repeated_key!r} twice.", "Keep one of the two.")
        return members

    content = path.read_bytes()
    try:
        return json.loads(content, object_pairs_hook=build_object)
    except (ValueError, RecursionError) as error:
        if _MERGE_CONFLICT_MARKER.search(content):
            raise HarnessError(f"{subject} holds the markers of a merge conflict.", "Resolve it.") from None
        raise HarnessError(f"{subject} is not JSON: {error}.", remedy) from None


def digest_files(*paths: Path) -> str:
    """Return one hexadecimal digest of the contents of these files, in this order."""
    import xxhash

    digest = xxhash.xxh3_64()
    for path in paths:
        with path.open("rb") as file:
            while block := file.read(_DIGEST_BLOCK_BYTES):
                digest.update(block)
    return digest.hexdigest()


def make_harness_folder(root: Path) -> Path:
    """Create the folder `.harness` in `root`, with a file that makes git ignore it, and return its path."""
    folder = root / HARNESS_FOLDER
    ignore_file = folder / ".gitignore"
    # If the folder cannot be made, the code that then writes a file there reports it.
    with suppress(OSError):
        folder.mkdir(exist_ok=True)
        if not ignore_file.exists():
            ignore_file.write_text("*\n")
    return folder


def require_writable(path: Path, what: str) -> None:
    """Refuse a path at which no file can be written. Call it before long work, whose result would be lost."""
    existing_parent = next(parent for parent in path.absolute().parents if parent.exists())
    if path.is_dir() or not existing_parent.is_dir() or not os.access(existing_parent, os.W_OK):
        raise HarnessError(f"The {what} {display_path(path)} cannot be written.", "Name a file in a writable folder.")


def write_text_atomically(path: Path, text: str, what: str) -> None:
    """Replace a file with this text in one step, in UTF-8 and with Unix line ends."""
    with replace_atomically(path, what) as temporary_path:
        temporary_path.write_text(text, encoding="utf-8", newline="\n")


@contextmanager
def replace_atomically(path: Path, what: str) -> Iterator[Path]:
    """Yield a temporary path to write to, and move that file onto `path` when the block ends without an error.

    Whatever happens to the process, `path` then holds either all of the old content or all of the new.
    """
    temporary_path = path.parent / f".{secrets.token_hex(8)}.tmp"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield temporary_path
            with temporary_path.open("r+b") as file:
                os.fsync(file.fileno())
            temporary_path.replace(path)
        finally:
            temporary_path.unlink(missing_ok=True)
    except OSError as error:
        raise HarnessError(
            f"The {what} {display_path(path)} cannot be written: {error.strerror}.",
            "Make its folder writable, or free some space, and try again.",
        ) from error
