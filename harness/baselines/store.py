"""The `baselines` folder of a project: where the baseline of each test lies, and how it is read.

Each test has a *key*, which is the path of its baseline inside the folder, without the variant and `.json`:

    SUITE/RECIPE/CHECK[.RUNTIME]    for a case of a suite
    _tests/FILE/TEST                for a hand-written test, which uses the `model_baseline` fixture
    _gates/FILE/TEST[@CALL]/RECIPE/CHECK[.RUNTIME]
                                    for a case of a call of `model_gate.check`. The first call needs no name.

The plain baseline is `KEY.json`. A variant, which is a set of baselines for other hardware, has `KEY@VARIANT.json`.
"""

import hashlib
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from harness.baselines import file_format
from harness.baselines.strict_json import DamagedBaselineError
from harness.core import limits
from harness.core.errors import HarnessError
from harness.core.observation import Baseline
from harness.core.text import display_path

# The folder for the baselines of hand-written tests. No suite's name starts with an underscore, so it cannot clash.
HAND_WRITTEN = "_tests"
# The same for the tests that use the `model_gate` fixture.
GATES = "_gates"

# `_gates`, a file, a test, a recipe and a check.
_MIN_GATE_KEY_PARTS = 5

# The names that can serve as the name of a folder or file just as they are. A test's own name and parameters must be in
# lower case, because ids that differ only in letter case would share a file on macOS and Windows.
_SAFE_FOLDER_NAME = re.compile(r"[\w-][\w.-]*", re.ASCII)
_SAFE_TEST_NAME = re.compile(r"(Test\w*\.)*[a-z0-9_]+(\[[a-z0-9_.+=,-]*\])?", re.ASCII)
_MAX_SAFE_NAME_LENGTH = 100

# One folder or file name in a key. It cannot be "..", hide a file, or name a drive.
_KEY_PART = re.compile(r"(?!\.)[\w.\[\]+=,@~-]+")

# Any other name is cleaned, cut short, and made unique by a digest.
_UNSAFE_CHARACTER = re.compile(r"[^\w.\[\]-]", re.ASCII)
_MAX_CLEANED_NAME_LENGTH = 80
_NAME_DIGEST_LENGTH = 8


@dataclass(frozen=True)
class BaselineStore:
    """The baselines of a project, which it finds and reads. It never writes.

    Attributes:
        folder: The `baselines` folder.
        variant: The variant that this run uses, if any.
        sent_files: The content of each file, by its path inside the folder. A remote worker is sent these and reads
            them in place of its own copy of the folder, which may be out of date. It is None in every other process.
    """

    folder: Path
    variant: str | None = None
    sent_files: Mapping[str, bytes] | None = None

    def get_write_path(self, key: str) -> Path:
        """Return the path that a refresh writes for a test, which is the variant's if the run uses one."""
        if self.variant:
            return self.folder / f"{key}@{self.variant}.json"
        return self.folder / f"{key}.json"

    def find(self, key: str) -> Path | None:
        """Return the file that a test is compared with: the variant's if it exists, or else the plain one, or None."""
        for path in (self.get_write_path(key), self.folder / f"{key}.json"):
            if self._exists(path):
                return path
        return None

    def list_files_by_key(self, subfolder: str = "") -> dict[str, list[Path]]:
        """Return the files of each key, of all variants, in the whole folder or in a subfolder such as a suite's."""
        files_by_key: dict[str, list[Path]] = {}
        for path in self._iter_files(self.folder / subfolder):
            test_name, _, _ = path.name.removesuffix(".json").partition("@")
            key = self._make_relative(path.parent / test_name)
            files_by_key.setdefault(key, []).append(path)
        return files_by_key

    def read_all_files(self) -> dict[str, bytes]:
        """Return the content of every file, to be sent to a remote worker as its `sent_files`."""
        contents = {}
        for path in self._iter_files(self.folder):
            try:
                content = path.read_bytes()
            except OSError:
                content = b""  # An empty file is a damaged baseline, so its test fails.
            contents[self._make_relative(path)] = content
        return contents

    def read(self, path: Path) -> Baseline:
        """Read and parse one baseline.

        Raises:
            HarnessError: If the file is unreadable, too large, damaged, or in the format of a later release.
        """
        try:
            return file_format.loads(self._read_bytes(path))
        except OSError as error:
            raise HarnessError(
                f"The baseline {display_path(path)} cannot be read: {error.strerror}.", "Make it a readable file."
            ) from error
        except file_format.NewerSchemaError as error:
            raise HarnessError(
                f"The baseline {display_path(path)} is too new: {error}.", "Upgrade pytest-model-harness."
            ) from error
        except DamagedBaselineError as error:
            raise HarnessError(
                f"The baseline {display_path(path)} is damaged: {error}.",
                "Restore it from version control. To start afresh instead, delete it and run `harness refresh`.",
            ) from error

    def _read_bytes(self, path: Path) -> bytes:
        if self.sent_files is not None:
            return self.sent_files[self._make_relative(path)]
        limits.JSON_FILE.require(path.stat().st_size, f"The baseline {display_path(path)}")
        return path.read_bytes()

    def _exists(self, path: Path) -> bool:
        if self.sent_files is not None:
            return self._make_relative(path) in self.sent_files
        # A broken link counts, so that it is reported as unreadable and not taken for a missing baseline.
        return os.path.lexists(path)

    def _iter_files(self, top: Path) -> Iterator[Path]:
        """Yield the path of each `.json` file below `top`, apart from hidden files and those in hidden folders."""
        if self.sent_files is None:
            yield from _walk_json_files(top)
            return
        prefix = "" if top == self.folder else f"{self._make_relative(top)}/"
        for name in self.sent_files:
            if name.startswith(prefix):
                yield self.folder / name

    def _make_relative(self, path: Path) -> str:
        return path.relative_to(self.folder).as_posix()


def _walk_json_files(top: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(top, followlinks=True):
        # Changing this list in place tells `os.walk` which folders to enter, and in which order.
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for name in sorted(names):
            if name.endswith(".json") and not name.startswith("."):
                yield Path(parent, name)


def make_case_key(suite: str, recipe: str, check: str, runtime: str | None) -> str:
    """Return the key of a suite's case."""
    if runtime:
        return f"{suite}/{recipe}/{check}.{runtime}"
    return f"{suite}/{recipe}/{check}"


def is_valid_key(key: str) -> bool:
    """Return whether some text could be the key of a test, and so names a file inside the `baselines` folder."""
    top_folder, *other_parts = key.split("/")
    is_reserved = top_folder.startswith("_") and top_folder not in (HAND_WRITTEN, GATES)
    if is_reserved or not other_parts:
        return False
    return all(_KEY_PART.fullmatch(part) for part in (top_folder, *other_parts))


def make_hand_written_key(file: str, test: str) -> str:
    """Return the key of a hand-written test.

    Args:
        file: The path of the test's file from pytest's root directory, as in "tests/test_text.py".
        test: The test's name in that file, as in "TestBleu::test_score[de]".
    """
    path_parts = file.removesuffix(".py").split("/")
    folders = [_make_safe_name(part, _SAFE_FOLDER_NAME) for part in path_parts]
    name = _make_safe_name(test.replace("::", "."), _SAFE_TEST_NAME)
    return "/".join([HAND_WRITTEN, *folders, name])


def make_gate_folder(test_key: str, call_name: str | None) -> str:
    """Return the folder for one call of `model_gate.check`, from the key that its test would have as hand-written."""
    folder = GATES + test_key.removeprefix(HAND_WRITTEN)
    if call_name is None:
        return folder
    return f"{folder}@{call_name}"


def get_gate_folder(key: str) -> str | None:
    """Return the folder of the call of `model_gate.check` that a key belongs to, or None if it is another kind."""
    parts = key.split("/")
    if parts[0] != GATES or len(parts) < _MIN_GATE_KEY_PARTS:
        return None
    return "/".join(parts[:-2])


def get_call_suffix(gate_folder: str) -> str:
    """Return the end of a call's folder that tells it from the other calls of its test, such as "@2", or ""."""
    _, at_sign, call_name = gate_folder.partition("@")
    return at_sign + call_name


def get_test_key(key: str) -> str:
    """Return the key by which a baseline's test is known. Only for a test of `model_gate` is that another key."""
    gate_folder = get_gate_folder(key)
    if gate_folder is None:
        return key
    test_folder, _, _ = gate_folder.partition("@")
    return HAND_WRITTEN + test_folder.removeprefix(GATES)


def get_owner_folder(key: str) -> str:
    """Return the start of a key that one Python file owns as a whole: `SUITE`, `_tests/FILE` or `_gates/FILE`."""
    top_folder, _, _ = key.partition("/")
    if top_folder not in (HAND_WRITTEN, GATES):
        return top_folder
    file_folder, _, _ = (get_gate_folder(key) or key).rpartition("/")
    return file_folder


def make_owner_folder(top_folder: str, file: str) -> str:
    """Return the folder of a test file's baselines below `_tests` or `_gates`. `file` starts at the root directory."""
    hand_written_folder = get_owner_folder(make_hand_written_key(file, "test"))
    return top_folder + hand_written_folder.removeprefix(HAND_WRITTEN)


def _make_safe_name(text: str, safe_pattern: re.Pattern[str]) -> str:
    """Turn any text into a file name of its own. Text that is short and fits the pattern stays as it is."""
    if safe_pattern.fullmatch(text) and len(text) <= _MAX_SAFE_NAME_LENGTH:
        return text
    cleaned = _UNSAFE_CHARACTER.sub("_", text).lstrip(".")
    digest = hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()
    return f"{cleaned[:_MAX_CLEANED_NAME_LENGTH]}~{digest[:_NAME_DIGEST_LENGTH]}"
