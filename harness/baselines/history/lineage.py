"""The commits from which each baseline descends, through merges and renames.

One call of `git log` lists every change to every baseline, with the hashes of the content before and after. A file is
then followed by its content, from the newest commit to the oldest. So a change on a branch that a merge threw away is
no part of its history.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from harness.baselines.branch.git import Repository

# The hash that stands for a file that does not exist.
ABSENT = ""

_ALL_BASELINES = ":(glob)**/baselines/**/*.json"
_LOG_FORMAT = "--format=%H %cs %s"


class Commit(NamedTuple):
    """A commit's hash, the day on which it was committed, and the first line of its message."""

    hash: str
    date: str
    subject: str


class FileChange(NamedTuple):
    """What one commit did to one file: the hashes of its content before and after. Either may be `ABSENT`."""

    commit: Commit
    path: str
    old_id: str
    new_id: str


# A function that is given the added and the deleted files of a commit, and returns the deletion behind each new path.
RenameFinder = Callable[[Sequence[FileChange], Sequence[FileChange]], Mapping[str, FileChange]]


def trace_files(
    repository: Repository, current_ids: Mapping[str, str], find_renames: RenameFinder
) -> dict[str, list[FileChange]]:
    """Return the changes that gave each file its content, with the oldest first.

    A file that was deleted and later recorded afresh keeps its earlier history, or deleting it would hide its drift.

    Args:
        repository: The repository.
        current_ids: The hash of each file's content in the commit that is checked out, by its path.
        find_renames: The function that pairs a commit's new files with those that it deleted.
    """
    lineages: dict[str, list[FileChange]] = {path: [] for path in current_ids}
    # Each lineage waits for the change that put some content at some path.
    waiting = {(path, content_id): lineages[path] for path, content_id in current_ids.items()}
    for changes in _iter_commits(repository):
        added = [change for change in changes if change.old_id == ABSENT]
        deleted = [change for change in changes if change.new_id == ABSENT]
        renames = find_renames(added, deleted) if added and deleted else {}
        renamed_paths = {deletion.path for deletion in renames.values()}
        next_waiting = {}
        for change in changes:
            if change.path in renamed_paths or (change.path, change.new_id) not in waiting:
                continue
            lineage = waiting.pop((change.path, change.new_id))
            if change.new_id != ABSENT:
                lineage.append(change)
            origin = renames.get(change.path, change)
            next_waiting[origin.path, origin.old_id] = lineage
        waiting.update(next_waiting)
    return {path: lineage[::-1] for path, lineage in lineages.items()}


def _iter_commits(repository: Repository) -> Iterator[list[FileChange]]:
    """Yield each commit's changes, with no commit before its descendants.

    A merge counts only for the files in which it differs from all of its parents.
    """
    parts = iter(repository.read_log("--topo-order", "--raw", "-c", _LOG_FORMAT, "HEAD", "--", _ALL_BASELINES))
    commit = Commit("", "", "")
    changes: list[FileChange] = []
    for part in parts:
        line = part.lstrip("\n")
        if line.startswith(":"):
            changes.append(_parse_change(commit, line, path=next(parts)))
        elif line:
            yield changes
            commit = Commit(*line.split(" ", maxsplit=2))
            changes = []
    yield changes


def _parse_change(commit: Commit, line: str, path: str) -> FileChange:
    """Read a line such as ":MODE MODE OLD NEW STATUS". A merge has a colon, a mode and an old hash for each parent."""
    parent_count = len(line) - len(line.lstrip(":"))
    *old_ids, new_id = line.split()[parent_count + 1 : -1]
    # git writes a hash of zeros for a file that does not exist.
    old_id = next((content_id for content_id in old_ids if content_id.strip("0")), ABSENT)
    return FileChange(commit, path, old_id, new_id if new_id.strip("0") else ABSENT)
