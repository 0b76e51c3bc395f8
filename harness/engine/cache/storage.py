"""The cache's folder, which keeps built models and their outputs between runs.

An entry is the result of one piece of work: some files and a JSON value. It is stored as one uncompressed zip file,
`KEY.zip`. Its first member is a note, `.entry.json`, which holds the key, the names of the files and the value.

An entry appears in one step, and is copied out before it is used. So any number of processes can share the folder with
no lock: a reader gets a whole entry with the right checksums, or nothing.
"""

import json
import os
import re
import shutil
import time
import zipfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from harness.core.errors import HarnessError
from harness.core.files import HARNESS_FOLDER, make_harness_folder, replace_atomically

_ENTRY_NAME = re.compile(r"[0-9a-f]{32}\.zip")
# The name that `replace_atomically` gives an entry while it is being written.
_TEMPORARY_NAME = re.compile(r"\.[0-9a-f]{16}\.tmp")
# A temporary file that nothing has written to for this long was left by a process that was killed.
_ABANDONED_AFTER_SECONDS = 600
_COPY_BYTES = 1 << 20
_NOTE_NAME = ".entry.json"
# The bit in the flags of a zip file's member that marks it as encrypted.
_ENCRYPTED_FLAG = 0x1


class _DamagedEntryError(Exception):
    """The error for an entry that opens as a zip file, but does not hold what was stored."""


# What reading a missing or damaged entry raises. Any other exception is a bug, and must not pass for a cache miss.
_UNUSABLE_ENTRY_ERRORS = (
    OSError,  # The file is missing or unreadable, or an offset in it is negative.
    zipfile.BadZipFile,  # It is cut short, or a checksum or a header is wrong.
    EOFError,  # A member's size reaches past the end of the file.
    NotImplementedError,  # A version or a flag asks for a feature that zipfile does not have.
    UnicodeDecodeError,  # A member's name is not UTF-8.
    _DamagedEntryError,
)


class _EntryFile(NamedTuple):
    """An entry on disk. These sort by the time of their last use."""

    last_used: float
    size: int
    path: Path


@dataclass(frozen=True)
class Cache:
    """A folder of entries that is limited in size, and drops the entries that were used longest ago.

    Attributes:
        folder: The folder of the entries. Any other files in it are left alone.
        limit: The most bytes that the entries may take together.
    """

    folder: Path
    limit: int

    def restore_or_make(self, key: str, target: Path, make: Callable[[Path], Any]) -> Any:
        """Fill a folder from the cache, or else do the work that fills it and store the result.

        Args:
            key: The key of the work, from `harness.engine.cache.keys`.
            target: The empty folder to fill.
            make: The work. It writes files into the folder that it is given, and returns a JSON value.

        Returns:
            The value that `make` returned, now or in an earlier run.
        """
        entry = self.folder / f"{key}.zip"
        try:
            return _restore_entry(entry, key, target)
        except _UNUSABLE_ENTRY_ERRORS:
            # Some files may have been copied out before the damage showed.
            shutil.rmtree(target)
            target.mkdir()
        value = make(target)
        # A cache that is full or read-only costs time, and fails no test.
        with suppress(HarnessError, OSError):
            self._store_entry(entry, key, target, value)
        return value

    def _store_entry(self, entry: Path, key: str, source: Path, value: Any) -> None:
        """Store a value and the files in the folder `source`, unless they alone are over the limit."""
        paths = [path for path in sorted(source.rglob("*")) if path.is_file()]
        if sum(path.stat().st_size for path in paths) > self.limit:
            return
        if self.folder.parent.name == HARNESS_FOLDER:
            make_harness_folder(self.folder.parent.parent)
        names = [path.relative_to(source).as_posix() for path in paths]
        with (
            replace_atomically(entry, "cache entry") as temporary_path,
            zipfile.ZipFile(temporary_path, "w", strict_timestamps=False) as archive,
        ):
            archive.writestr(_NOTE_NAME, json.dumps({"key": key, "files": names, "value": value}))
            for name in names:
                # `archive.write` would copy 8 KiB at a time, which is slow for the outputs of a large dataset.
                member = zipfile.ZipInfo.from_file(source / name, name, strict_timestamps=False)
                with (source / name).open("rb") as file, archive.open(member, "w") as member_file:
                    shutil.copyfileobj(file, member_file, _COPY_BYTES)
        self._trim()

    def _trim(self) -> None:
        """Remove abandoned temporary files, and the entries that were used longest ago until the rest fit the limit."""
        entries = []
        for path in self.folder.glob("*"):
            # Another process may remove a file at any moment.
            with suppress(OSError):
                status = path.stat()
                if _ENTRY_NAME.fullmatch(path.name):
                    entries.append(_EntryFile(status.st_mtime, status.st_size, path))
                elif _TEMPORARY_NAME.fullmatch(path.name) and time.time() - status.st_mtime > _ABANDONED_AFTER_SECONDS:
                    path.unlink()
        total_bytes = 0
        for entry in sorted(entries, reverse=True):
            total_bytes += entry.size
            if total_bytes > self.limit:
                with suppress(OSError):
                    entry.path.unlink()


def _restore_entry(entry: Path, key: str, target: Path) -> Any:
    """Copy an entry's files into the folder `target`, and return its value."""
    with zipfile.ZipFile(entry) as archive:
        _require_plain_members(archive, entry.stat().st_size)
        note = _read_note(archive, key)
        archive.extractall(target, note["files"])
    # The time of modification serves as the time of last use.
    with suppress(OSError):
        os.utime(entry)
    return note["value"]


def _require_plain_members(archive: zipfile.ZipFile, archive_bytes: int) -> None:
    """Refuse the damaged members for which zipfile would raise an error that a bug could raise too."""
    for member in archive.infolist():
        if member.compress_type != zipfile.ZIP_STORED or member.flag_bits & _ENCRYPTED_FLAG:
            raise _DamagedEntryError(f"The member {member.filename!r} is marked as compressed or encrypted.")
        if not 0 <= member.header_offset < archive_bytes:
            raise _DamagedEntryError(f"The member {member.filename!r} starts outside the file.")


def _read_note(archive: zipfile.ZipFile, key: str) -> dict[str, Any]:
    """Return an entry's note, and refuse one that does not have this key or does not list the entry's files."""
    file_names = archive.namelist()
    if _NOTE_NAME not in file_names:
        raise _DamagedEntryError("The entry has no note.")
    file_names.remove(_NOTE_NAME)
    content = archive.read(_NOTE_NAME)
    try:
        note = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise _DamagedEntryError("The note is not JSON.") from error
    if not isinstance(note, dict) or "value" not in note:
        raise _DamagedEntryError("The note has no value.")
    if note.get("key") != key or note.get("files") != file_names:
        raise _DamagedEntryError("The note is that of another entry.")
    return note
