"""The results file, which a run leaves behind and from which every report is made.

It is a JSON object with the keys `kind` and `checksum` and the fields of `Results`. docs/reports.md describes it.

By default the files go to `.harness/results` in pytest's root directory. A whole run writes `gate.json`. A run that is
split over CI jobs writes a file for each part, or shard, such as `gate-2-of-4.json`. `harness fp8` writes its sweep to
`fp8-SUITE.json`. `harness report` merges several files, and must never take incomplete or earlier results for a pass.
"""

import hashlib
import json
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from harness.core.errors import HarnessError
from harness.core.files import HARNESS_FOLDER, make_harness_folder, read_json, write_text_atomically
from harness.core.text import display_path
from harness.core.verdict import Status
from harness.report.result import Result, Shard
from harness.report.run_records import SCHEMA, Results, RunRecord
from harness.report.typed_json import parse_as

# The default folder of results files, from pytest's root directory.
FOLDER = Path(HARNESS_FOLDER, "results")

# The value of the first key, which tells a results file from other JSON, and the bytes within which it is found.
_KIND = "pytest-model-harness results"
_HEAD_BYTES = 200
# This sorts after the names of suites, so that the tests which have no suite come last.
_NO_SUITE = "~"
_KEYS_ONLY_IF_SET = ("xfailed", "passed_on_rerun", "node_id", "marks", "measurement", "moved", "reason", "samples")
# The first format whose results can be recorded as baselines.
_FIRST_RECORDABLE_SCHEMA = 2
_GET_AGAIN = "Download it again, or run the check again."
_FAILING_STATUSES = [status for status in Status if status.fails]


def get_default_path(root: Path, shard: Shard | None) -> Path:
    """Return the path of a run's results file if the user names none. `root` is pytest's root directory."""
    if shard:
        return root / FOLDER / f"gate-{shard.number}-of-{shard.of}.json"
    return root / FOLDER / "gate.json"


def find_outdated(root: Path, shard: Shard | None) -> list[Path]:
    """Return the results files of earlier runs, apart from those that may be other shards of this run."""
    paths = list((root / FOLDER).glob("gate*.json"))
    if not shard:
        return paths
    return [path for path in paths if not path.name.endswith(f"-of-{shard.of}.json")]


def find_last_folder() -> Path:
    """Return the folder with the results of the last run, or where it would be if there is none.

    It is in pytest's root directory, which is the working folder or one above it.
    """
    for root in (Path.cwd(), *Path.cwd().parents):
        if (root / FOLDER).is_dir():
            return root / FOLDER
    return FOLDER


def results_to_dict(results: Results) -> dict[str, Any]:
    """Return the JSON object of a results file."""
    document = {"kind": _KIND, "schema": results.schema, **asdict(results)}
    for run in document["runs"]:
        if not run["not_run"]:
            del run["not_run"]
    for entry in document["results"]:
        del entry["text"]  # The content of a new baseline belongs in the baseline's own file.
        del entry["message_without_samples"]
        for key in _KEYS_ONLY_IF_SET:
            if not entry[key]:
                del entry[key]
    return document


def write(path: Path, results: Results) -> None:
    """Write a results file, and replace any file that is at `path`."""
    folder_above = path.parent.parent
    if folder_above.name == HARNESS_FOLDER:
        make_harness_folder(folder_above.parent)
    document = results_to_dict(results)
    document["checksum"] = _compute_checksum(document)
    write_text_atomically(path, json.dumps(document, separators=(",", ":")) + "\n", "results file")


def _compute_checksum(document: dict[str, Any]) -> str:
    """Return a digest of a file's runs and results. It guards against accidents, and anyone can compute it."""
    text = json.dumps([document.get("runs"), document.get("results")], sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()


def mark_unfinished(path: Path, shard: Shard | None = None) -> None:
    """Write the results of a run that did not finish, so that earlier results at `path` cannot pass for this run's.

    If the file cannot be written, try to delete it instead.
    """
    unfinished_run = RunRecord(refresh=False, shard=shard, plan=None, finished=False, reported=0)
    try:
        write(path, Results(runs=[unfinished_run]))
    except HarnessError:
        with suppress(OSError):
            path.unlink()


def mark_all_unfinished(paths: Iterable[Path]) -> None:
    """Mark each of these files as unfinished if it is a results file, and leave any other file alone."""
    for path in paths:
        with suppress(HarnessError):
            runs = _read_file(path).runs
            shard = runs[0].shard if runs else None
            mark_unfinished(path, shard)


def read(paths: Sequence[Path], for_recording: bool = False) -> Results:
    """Read results files and merge them, with the results in the order of their suites' names.

    Args:
        paths: Results files and folders. A folder stands for the results files at any depth in it. With no path,
            the results are those of the last run. A file that is named twice is read once.
        for_recording: Whether to refuse a file of an old format, or one that has changed since a run wrote it.
    """
    files = []
    for path in paths or [find_last_folder()]:
        files += [file.resolve() for file in _find_files(path)]

    merged = Results()
    left_out_ids: set[str] = set()
    for file in dict.fromkeys(files):
        part = _read_file(file, for_recording)
        merged = replace(merged, schema=min(merged.schema, part.schema))
        merged.runs.extend(part.runs)
        for result in part.results:
            _fail_if_xfailed(result)
            # A case that is in no shard is left out by all of them.
            if not result.is_left_out or result.id not in left_out_ids:
                merged.results.append(result)
            if result.is_left_out:
                left_out_ids.add(result.id)
        merged.sweeps.extend(part.sweeps)
    merged.results.sort(key=lambda result: result.suite or _NO_SUITE)
    return merged


def _fail_if_xfailed(result: Result) -> None:
    """Correct a result from the first release, which stored a failure under an xfail mark as a pass."""
    if result.status in _FAILING_STATUSES and not result.failed and not result.written:
        result.failed = True
        result.xfailed = True


def _find_files(path: Path) -> list[Path]:
    """Return the results files that a path stands for."""
    if path.is_file() or path.suffix.lower() == ".json":
        return [path]
    files = [file for file in sorted(path.rglob("*.json")) if _looks_like_results_file(file)]
    if not files:
        raise HarnessError(
            f"There is no results file in {display_path(path)}.", "Run `harness check` first, or name the file."
        )
    return files


def _looks_like_results_file(path: Path) -> bool:
    """Return whether a file has the name or the start of a results file.

    The name is enough, so that a damaged results file is reported and not passed over.
    """
    if not path.is_file():
        return False
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    # Without its zero bytes, ASCII text in UTF-16 is the same as in UTF-8.
    return path.name.startswith("gate") or _KIND.encode() in head.replace(b"\0", b"")


def _read_file(path: Path, for_recording: bool = False) -> Results:
    """Read one results file, and refuse one that is other JSON, too new or damaged."""
    document = read_json(path, "results file", remedy=_GET_AGAIN)
    has_kind = isinstance(document, dict) and document.get("kind") == _KIND
    if not has_kind or type(document.get("schema")) is not int:
        raise HarnessError(
            f'{display_path(path)} is not a results file, which has "kind": "{_KIND}" and a whole number as "schema".',
            f"Give one from {FOLDER.as_posix()}.",
        )
    schema = document["schema"]
    if schema > SCHEMA:
        raise HarnessError(
            f"The results file {display_path(path)} has format {schema}, and this release reads format {SCHEMA}.",
            "Upgrade pytest-model-harness.",
        )
    # The file of an FP8 sweep has no run, and nothing to record.
    if for_recording and document.get("runs") != []:
        _require_recordable(document, path)
    try:
        return parse_as(document, Results)
    except ValueError as error:
        raise HarnessError(
            f"The results file {display_path(path)} is damaged: {error}.", "Run its tests again."
        ) from None


def _require_recordable(document: dict[str, Any], path: Path) -> None:
    if document["schema"] < _FIRST_RECORDABLE_SCHEMA:
        raise HarnessError(
            f"The results file {display_path(path)} has format {document['schema']}, which lacks the figures that "
            "baselines need.",
            "Run the check again with this release of pytest-model-harness, and give that run's results.",
        )
    if document.get("checksum") != _compute_checksum(document):
        raise HarnessError(
            f"The results file {display_path(path)} is damaged: it is not as `harness check` wrote it.",
            _GET_AGAIN,
        )
