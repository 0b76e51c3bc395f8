"""The scratch folder, through which a piece of work is done once in a run, however many tests and workers need it.

A piece of work is known by its *key*, which is a digest of what it is made from. So two suites with the same model and
the same recipe share one build. Work whose inputs cannot all be known has no key, and is known by its *name* instead,
such as that of its suite and its recipe. Either gives these paths in the scratch folder:

    DIGEST/       the files that the work wrote
    DIGEST.json   its record, with the value that it returned
    DIGEST.lock   the lock on which other processes wait while one does the work

The record is written last, so work that has one is complete. An error is recorded under the name, in `DIGEST.error`,
because its message speaks of one suite's files.
"""

import hashlib
import json
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock

from harness.core.errors import HarnessError, format_full_disk_remedy
from harness.engine.cache.storage import Cache

_DIGEST_LENGTH = 32
# A disk with less free space than this counts as full.
_MIN_FREE_BYTES = 64 * 1024


class ScratchResult(NamedTuple):
    """The folder that a piece of work filled, and its value as read back from JSON, in which a tuple is a list."""

    folder: Path
    value: Any


class ScratchFolder:
    """A folder of finished work that the workers of one run share.

    Args:
        folder: Where the work goes. It is created if need be, and the caller removes it at the end of the run.
        cache: The cache that keeps work between runs, or None if it is turned off.
        parent: A scratch folder whose finished work counts here too. Nothing is added to it.
    """

    def __init__(self, folder: Path, cache: Cache | None, parent: "ScratchFolder | None" = None) -> None:
        self._folder = folder
        self._cache = cache
        self._parent = parent

    @property
    def has_cache(self) -> bool:
        """Whether work is kept between runs. That decides the keys of some work, so the parent's answer holds."""
        if self._parent is not None:
            return self._parent.has_cache
        return self._cache is not None

    def make_once(
        self, name: tuple[str, ...], make: Callable[[Path], Any], cache_key: str | None = None
    ) -> ScratchResult:
        """Return the result of a piece of work, and do the work first if no process of this run has done it.

        Args:
            name: Who asks for the work, such as `("build", "digits", "int8")`.
            make: The work. It gets an empty folder to write into, and returns a JSON value.
            cache_key: What the work is made from. Without it, the work is known by its name, and is not cached.

        Raises:
            HarnessError: If `make` raised one, now or earlier in this run. That work is not tried again. Any other
                exception, apart from a full disk, is not recorded, so the next caller tries again.
        """
        if self._parent is not None and self._parent._make_path(cache_key or name).with_suffix(".json").exists():
            return self._parent.make_once(name, make, cache_key)
        folder = self._make_path(cache_key or name)
        record_path = folder.with_suffix(".json")
        error_path = self._make_path(name).with_suffix(".error")
        if not record_path.exists():
            self._folder.mkdir(mode=0o700, exist_ok=True)
            with FileLock(folder.with_suffix(".lock")):
                if not record_path.exists() and not error_path.exists():
                    record = self._do_work(folder, make, cache_key)
                    _write_record(error_path if "error" in record else record_path, record)
                if not record_path.exists():
                    raise HarnessError(*json.loads(error_path.read_text())["error"])
        return ScratchResult(folder, json.loads(record_path.read_text())["value"])

    def _make_path(self, identity: object) -> Path:
        digest = hashlib.sha256(repr(identity).encode()).hexdigest()
        return self._folder / digest[:_DIGEST_LENGTH]

    def _do_work(self, folder: Path, make: Callable[[Path], Any], cache_key: str | None) -> dict[str, Any]:
        """Fill a folder from the cache or by calling `make`, and return the record of that."""
        # A worker that died during this work may have left some of its files.
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        try:
            if self._cache is not None and cache_key is not None:
                return {"value": self._cache.restore_or_make(cache_key, folder, make)}
            return {"value": make(folder)}
        except (HarnessError, OSError) as error:
            # A full disk also shows as a recipe that crashes or a model that is cut short, with no word of the cause.
            if shutil.disk_usage(self._folder).free < _MIN_FREE_BYTES:
                # This makes room for the record, and for the work of the other tests.
                shutil.rmtree(folder, ignore_errors=True)
                return {"error": _make_full_disk_error(error).args}
            if isinstance(error, OSError):
                raise
            return {"error": error.args}


def _write_record(path: Path, record: dict[str, Any]) -> None:
    """Write a record in one step, so that a worker that dies here cannot leave half of one."""
    temporary_path = path.with_suffix(".tmp")
    temporary_path.write_text(json.dumps(record))
    temporary_path.replace(path)


def _make_full_disk_error(error: HarnessError | OSError) -> HarnessError:
    """Return an error that has the problem of this one, and the remedy for a full disk."""
    if isinstance(error, HarnessError):
        return HarnessError(error.problem, format_full_disk_remedy())
    return HarnessError(f"A file cannot be written: {error}", format_full_disk_remedy())
