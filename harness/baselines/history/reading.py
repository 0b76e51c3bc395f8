"""The history of each baseline, as a list of the commits that changed its figures or gave it a reason."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from harness.baselines import removals
from harness.baselines.branch.git import LINK_MODE, Entry, Repository
from harness.baselines.history.lineage import Commit, FileChange, trace_files
from harness.baselines.history.versions import Version, iter_row_changes, parse_version

_FOLDER = "baselines"
_LFS_POINTER = b"version https://git-lfs"


@dataclass(frozen=True)
class HistoryEntry:
    """One commit in the history of a baseline.

    Attributes:
        commit: The commit.
        path: The path that the baseline had there.
        version: What it held, or None if that cannot be read.
        previous: The last version before it that can be read, if there is one.
        former_path: The path that it had before, if this commit renamed it.
    """

    commit: Commit
    path: str
    version: Version | None
    previous: Version | None
    former_path: str | None = None

    @property
    def reason(self) -> str | None:
        """The reason that was accepted with this commit. One that the file only carries on does not count."""
        if self.version is None or "reason" not in self.version.accepted:
            return None
        if self.previous is not None and self.previous.acceptance_id == self.version.acceptance_id:
            return None
        return str(self.version.accepted["reason"])

    @property
    def has_other_data(self) -> bool:
        """Whether the evaluation data changed, so that the figures cannot be compared closely with the last ones."""
        return self.version is not None and self.previous is not None and self.version.data != self.previous.data


@dataclass(frozen=True)
class BaselineHistory:
    """A baseline's path from the top of the repository, and its entries with the oldest first."""

    path: str
    entries: list[HistoryEntry]

    @property
    def versions(self) -> list[Version]:
        """The versions that can be read."""
        return [entry.version for entry in self.entries if entry.version is not None]

    def measure_drift(self) -> dict[str, tuple[float, float]]:
        """Return the first and the last value of each metric that it has ever had."""
        ends: dict[str, tuple[float, float]] = {}
        for version in self.versions:
            for name, value in version.metrics.items():
                first_value, _ = ends.get(name, (value, value))
                ends[name] = (first_value, value)
        return ends


def list_committed_baselines(repository: Repository) -> dict[str, str]:
    """Return the hash of each baseline's content in the commit that is checked out, by its path."""
    if not repository.has_commit("HEAD"):
        return {}
    content_ids = {}
    for entry in repository.list_commit_entries("HEAD"):
        if entry.path.endswith(".json") and f"/{_FOLDER}/" in f"/{entry.path}" and entry.mode != LINK_MODE:
            content_ids[entry.path] = entry.object_id
    return {path: content_id for path, content_id in content_ids.items() if f"/{removals.FOLDER}/" not in path}


def is_of_folder(path: str, folder: str) -> bool:
    """Return whether a baseline is of a project that lies in a folder, or in which that folder lies."""
    project, _, _ = f"/{path}".rpartition(f"/{_FOLDER}/")
    return folder == "." or path.startswith(f"{folder}/") or f"/{folder}/".startswith(f"{project}/")


def read_histories(repository: Repository, is_wanted: Callable[[str], bool]) -> list[BaselineHistory]:
    """Return the history of each committed baseline whose path is wanted. Other tools' files are passed over."""
    current_ids = {path: found for path, found in list_committed_baselines(repository).items() if is_wanted(path)}
    if not current_ids:
        return []
    reader = _VersionReader(repository)
    lineages = trace_files(repository, current_ids, reader.find_renames)
    reader.load(Entry(change.path, object_id=change.new_id) for lineage in lineages.values() for change in lineage)
    histories = [BaselineHistory(path, _make_entries(lineage, reader)) for path, lineage in lineages.items()]
    return [history for history in histories if history.versions]


class _VersionReader:
    """The reader of versions by the hashes of their content. It parses each once, and asks git for many at a time."""

    def __init__(self, repository: Repository) -> None:
        self._repository = repository
        self.versions: dict[str, Version | None] = {}

    def load(self, entries: Iterable[Entry]) -> None:
        """Add these files to `versions`."""
        new_entries = list(
            {entry.object_id: entry for entry in entries if entry.object_id not in self.versions}.values()
        )
        if not new_entries:
            return
        for entry, content in zip(new_entries, self._repository.read_blobs(new_entries), strict=True):
            if content.startswith(_LFS_POINTER):
                content = self._repository.read_lfs_object(content, entry.path) or b""
            self.versions[entry.object_id] = parse_version(content)

    def find_renames(self, added: Sequence[FileChange], deleted: Sequence[FileChange]) -> dict[str, FileChange]:
        """Pair the new files of a commit with those that it deleted, with the most alike first.

        git's own search goes by content alone. That mixes up the baselines of two recipes, which are often equal.
        """
        new_entries = [Entry(change.path, object_id=change.new_id) for change in added]
        old_entries = [Entry(change.path, object_id=change.old_id) for change in deleted]
        self.load([*new_entries, *old_entries])
        candidates = []
        for addition in added:
            for deletion in deleted:
                if self._may_be_rename(deletion, addition):
                    candidates.append((self._measure_likeness(deletion, addition), addition.path, deletion))

        renames: dict[str, FileChange] = {}
        taken_paths = set()
        for _, path, deletion in sorted(candidates, reverse=True):
            if path not in renames and deletion.path not in taken_paths:
                renames[path] = deletion
                taken_paths.add(deletion.path)
        return renames

    def _measure_likeness(self, deletion: FileChange, addition: FileChange) -> tuple[int, bool, bool]:
        """Return how alike two files are: first by their paths, then by their content, and then by their recipes."""
        old, new = self.versions[deletion.old_id], self.versions[addition.new_id]
        has_same_recipe = old is not None and new is not None and old.recipe == new.recipe
        return _count_shared_parts(deletion.path, addition.path), deletion.old_id == addition.new_id, has_same_recipe

    def _may_be_rename(self, deletion: FileChange, addition: FileChange) -> bool:
        """Return whether a new file has the content of a deleted one, or holds like figures under a like name.

        In doubt they are paired, as `harness diff` pairs them. Otherwise a new name could hide a drift.
        """
        if deletion.old_id == addition.new_id:
            return True
        old, new = self.versions[deletion.old_id], self.versions[addition.new_id]
        if old is None or new is None or old.tolerances.keys().isdisjoint(new.tolerances):
            return False
        _, _, key = f"/{addition.path}".rpartition(f"/{_FOLDER}/")
        _, _, old_key = f"/{deletion.path}".rpartition(f"/{_FOLDER}/")
        return _count_shared_parts(old_key, key) >= key.count("/")


def _count_shared_parts(first_path: str, second_path: str) -> int:
    """Count the names that two paths have in the same place, from their ends."""
    part_pairs = zip(reversed(first_path.split("/")), reversed(second_path.split("/")), strict=False)
    return sum(first == second for first, second in part_pairs)


def _make_entries(lineage: Sequence[FileChange], reader: _VersionReader) -> list[HistoryEntry]:
    """Make an entry for each change that is worth showing. One of the layout or the provenance alone is not."""
    entries = []
    previous = None
    previous_path: str | None = None
    for change in lineage:
        version = reader.versions[change.new_id]
        former_path = previous_path if previous_path != change.path else None
        entry = HistoryEntry(change.commit, change.path, version, previous, former_path)
        if former_path or entry.reason or entry.has_other_data or _has_other_figures(previous, version):
            entries.append(entry)
        previous = version or previous
        previous_path = change.path
    return entries


def _has_other_figures(before: Version | None, after: Version | None) -> bool:
    if before is None or after is None:
        return True
    return before.metrics != after.metrics or next(iter_row_changes(before, after), None) is not None
