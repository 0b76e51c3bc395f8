"""A git repository, and the `git` commands that are run in it.

Paths are from the top of the repository, with forward slashes.
"""

import io
import os
import shlex
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from harness.core.errors import HarnessError
from harness.core.text import display_path

# The modes by which git tells a symbolic link and a submodule from a file.
LINK_MODE = "120000"
SUBMODULE_MODE = "160000"

FULL_CLONE_HINT = "In GitHub Actions, give actions/checkout `fetch-depth: 0`. In GitLab, set `GIT_DEPTH: 0`."

# The attributes under which git stores other bytes than the working tree has, beyond the ends of lines.
_CONVERTING_ATTRIBUTES = ("filter", "working-tree-encoding")
# The settings that keep a temporary index whole and in one file.
_PLAIN_INDEX = ("-c", "core.sparseCheckout=false", "-c", "index.sparse=false", "-c", "core.splitIndex=false")


class Entry(NamedTuple):
    """A file, link or submodule that git lists.

    Attributes:
        path: Its path.
        mode: Its mode, such as `LINK_MODE`. It is empty if git does not track it.
        object_id: The hash of its content, or of a submodule's commit. It is empty if git does not track it.
        is_sparse: Whether a sparse checkout may leave it out of the working tree.
    """

    path: str
    mode: str = ""
    object_id: str = ""
    is_sparse: bool = False


class Repository:
    """The git repository that a folder is in.

    Args:
        folder: A folder of its working tree.
        environment: The environment variables for git, if not those of this process.

    Attributes:
        top: The top folder of its working tree.

    Raises:
        HarnessError: If git is not installed, or the folder is not in a repository.
    """

    def __init__(self, folder: Path, environment: Mapping[str, str] | None = None) -> None:
        self._environment = dict(environment or os.environ)
        self.top = folder
        process = self._run("rev-parse", "--show-toplevel")
        if process.returncode != 0:
            raise HarnessError(f"git cannot use this folder: {_decode(process.stderr)}", "Run this in your repository.")
        self.top = Path(_decode(process.stdout))

    def open_submodule(self, path: str) -> "Repository | None":
        """Return the repository of a submodule, or None if it is not checked out."""
        if not (self.top / path / ".git").exists():
            return None
        # In a hook, variables such as GIT_INDEX_FILE would send git back to the outer repository.
        local_names = _decode(self._read_output("rev-parse", "--local-env-vars")).split()
        environment = dict(self._environment)
        for name in local_names:
            if not name.startswith("GIT_CONFIG_"):
                environment.pop(name, None)
        return Repository(self.top / path, environment)

    def make_path_from_top(self, path: str | Path) -> str:
        """Turn a path from the working folder into one from the top of the repository."""
        return Path(os.path.relpath(path, self.top)).as_posix()

    def format_command(self) -> str:
        """Write the start of a command that runs git in this repository from the working folder."""
        if self.top == Path.cwd():
            return "git"
        return f"git -C {shlex.quote(os.path.relpath(self.top))}"

    def find_merge_base(self, ref: str) -> str:
        """Return the hash of the last commit that the working tree shares with `ref`, such as "origin/main".

        Raises:
            HarnessError: If `ref` names no commit, or has no history in common with the working tree.
        """
        commit = self._query("rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}")
        if commit is None:
            remedy = f"Correct it, or run `git fetch origin {_format_refspec(ref)}`."
            raise self._make_history_error(ref, f"There is no commit {ref!r}", remedy)

        heads = ["HEAD"]
        # While a merge is being committed, the working tree already holds the other side.
        merge_head = self._query("rev-parse", "--verify", "--quiet", "MERGE_HEAD")
        if merge_head is not None:
            heads += merge_head.split()
        merge_base = self._query("merge-base", commit, *heads)
        if merge_base is None:
            remedy = "Give the branch that this one will join."
            raise self._make_history_error(ref, f"HEAD has no history in common with {ref!r}", remedy)
        return merge_base

    def _make_history_error(self, ref: str, problem: str, remedy: str) -> HarnessError:
        """Return the error for a missing merge base. A shallow clone is the likely cause, and has its own remedy."""
        if not self.is_shallow():
            return HarnessError(f"{problem}.", remedy)
        remote_branch = shlex.quote("origin/" + ref.removeprefix("origin/"))
        return HarnessError(
            f"{problem} in this shallow clone.",
            f"Run `git fetch --unshallow origin {_format_refspec(ref)}`, and give --base {remote_branch}.\n"
            f"{FULL_CLONE_HINT}",
        )

    def is_shallow(self) -> bool:
        """Return whether this clone lacks the early commits."""
        return self._query("rev-parse", "--is-shallow-repository") == "true"

    def read_log(self, *arguments: str) -> list[str]:
        """Run `git log -z` in a way that the user's settings cannot change, and return the parts of its output."""
        plain_flags = (
            "-z",
            "--root",
            "--no-abbrev",
            "--no-renames",
            "--no-follow",
            "--no-show-signature",
            "--no-color",
        )
        return _split_at_nul(self._read_output("log", *plain_flags, "--encoding=UTF-8", *arguments))

    def has_commit(self, commit: str) -> bool:
        """Return whether this clone has a commit."""
        return self._query("cat-file", "-e", f"{commit}^{{commit}}") is not None

    def is_merged(self, commit: str) -> bool:
        """Return whether a commit is the one that is checked out, or is in its history."""
        return self._query("merge-base", "--is-ancestor", commit, "HEAD") is not None

    def is_history_cut_at(self, commit: str) -> bool:
        """Return whether a commit has parents that this clone lacks, because it is shallow."""
        header, _, _ = self._read_output("cat-file", "commit", commit).partition(b"\n\n")
        return b"\nparent " in header and not self.has_commit(f"{commit}^")

    def list_commits(self, commit: str, path: str) -> list[str]:
        """Return the commits up to `commit` that changed a file, with the latest first."""
        return _decode(self._read_output("rev-list", commit, "--", f":(literal){path}")).split()

    def list_commit_entries(self, commit: str, *paths: str) -> list[Entry]:
        """List what a commit holds: everything, or only these paths."""
        patterns = [f":(literal){path}" for path in paths]
        entries = []
        for line in _split_at_nul(self._read_output("ls-tree", "-r", "-z", commit, "--", *patterns)):
            facts, _, path = line.partition("\t")
            mode, _, object_id = facts.split()
            entries.append(Entry(path, mode, object_id))
        return entries

    def list_working_entries(self) -> list[Entry]:
        """List what git tracks now, and the untracked files that it does not ignore."""
        entries = []
        for line in _split_at_nul(self._read_output("ls-files", "-z", "--stage", "-t")):
            facts, _, path = line.partition("\t")
            tag, mode, object_id, _ = facts.split()
            entries.append(Entry(path, mode, object_id, is_sparse=tag == "S"))
        untracked_paths = _split_at_nul(self._read_output("ls-files", "-z", "--others", "--exclude-standard"))
        return entries + [Entry(path) for path in untracked_paths]

    def read_blobs(self, entries: Sequence[Entry]) -> list[bytes]:
        """Read files as git stores them, with one call of git.

        Raises:
            HarnessError: If one is missing, as in a partial clone that cannot reach its remote.
        """
        requests = "".join(f"{entry.object_id}\n" for entry in entries)
        process = self._run("cat-file", "--batch", "--buffer", stdin=requests.encode())
        answers = io.BytesIO(process.stdout)
        contents = []
        for entry in entries:
            # An answer is a line "HASH blob SIZE", the content, and a line break.
            header = answers.readline().split()
            if b"blob" not in header:
                raise HarnessError(
                    f"git does not have a stored version of {display_path(self.top / entry.path)}. "
                    f"{_decode(process.stderr)}".strip(),
                    "If this is a partial clone, let it reach its remote, or clone without --filter.",
                )
            contents.append(answers.read(int(header[-1])))
            answers.readline()
        return contents

    def read_converted_files(self, commit: str | None, paths: Sequence[str]) -> dict[str, bytes]:
        """Read those of these files that a filter or an encoding applies to, as a checkout would write them.

        The attributes are those of the commit, which a branch may have changed since. If `commit` is None, the files
        and the attributes are those of the index. Files in Git LFS are left out.
        """
        with tempfile.TemporaryDirectory() as folder:
            variables = {}
            if commit is not None:
                variables["GIT_INDEX_FILE"] = str(Path(folder, "index"))
                self._read_output(*_PLAIN_INDEX, "read-tree", commit, variables=variables)
            converted_paths = self._select_converted_paths(paths, variables)
            if not converted_paths:
                return {}
            checkout = Path(folder, "files")
            flags = ["-z", "--stdin", "--ignore-skip-worktree-bits", f"--prefix={checkout.as_posix()}/"]
            self._read_output("checkout-index", *flags, stdin=_join_with_nul(converted_paths), variables=variables)
            return {path: (checkout / path).read_bytes() for path in converted_paths}

    def _select_converted_paths(self, paths: Sequence[str], variables: Mapping[str, str]) -> list[str]:
        arguments = ["check-attr", "--cached", "-z", "--stdin", *_CONVERTING_ATTRIBUTES]
        answers = _split_at_nul(self._read_output(*arguments, stdin=_join_with_nul(paths), variables=variables))
        # Each answer has three parts: the path, the attribute and its value.
        converted_paths = set()
        for path, value in zip(answers[0::3], answers[2::3], strict=True):
            if value not in ("unspecified", "unset", "lfs"):
                converted_paths.add(path)
        return sorted(converted_paths)

    def read_lfs_object(self, pointer: bytes, path: str) -> bytes | None:
        """Return the content behind a pointer of Git LFS, which downloads it if need be, or None if that fails."""
        # The user's settings for leaving pointers in a checkout must not apply here.
        settings = ["-c", "lfs.fetchinclude=", "-c", "lfs.fetchexclude="]
        variables = {"GIT_LFS_SKIP_SMUDGE": "0"}
        process = self._run(*settings, "lfs", "smudge", "--", path, stdin=pointer, variables=variables)
        if process.returncode != 0:
            return None
        return process.stdout

    def _query(self, *arguments: str) -> str | None:
        """Run a git command that may fail, and return its output as text, or None if it failed."""
        process = self._run(*arguments)
        if process.returncode != 0:
            return None
        return _decode(process.stdout)

    def _read_output(self, *arguments: str, stdin: bytes = b"", variables: Mapping[str, str] | None = None) -> bytes:
        """Run a git command that must succeed, and return its output."""
        process = self._run(*arguments, stdin=stdin, variables=variables)
        if process.returncode != 0:
            command = shlex.join(["git", *arguments])
            raise HarnessError(f"`{command}` failed: {_decode(process.stderr)}", "Fix the repository.")
        return process.stdout

    def _run(
        self, *arguments: str, stdin: bytes = b"", variables: Mapping[str, str] | None = None
    ) -> "subprocess.CompletedProcess[bytes]":
        """Run git, with `variables` added to its environment."""
        environment = {**self._environment, **(variables or {})}
        try:
            return subprocess.run(
                ["git", *arguments], cwd=self.top, env=environment, input=stdin, capture_output=True, check=False
            )
        except FileNotFoundError:
            raise HarnessError("This needs git, which is not on the PATH.", "Install git.") from None


def find_head_commit(folder: Path) -> str | None:
    """Return the hash of the commit that is checked out in a folder, or None if git cannot tell."""
    try:
        return Repository(folder).find_merge_base("HEAD")
    except HarnessError:
        return None


def _split_at_nul(output: bytes) -> list[str]:
    """Split the output of a command with `-z`, in which a NUL byte ends each part."""
    return os.fsdecode(output).split("\0")[:-1]


def _join_with_nul(paths: Sequence[str]) -> bytes:
    return b"".join(os.fsencode(path) + b"\0" for path in paths)


def _format_refspec(ref: str) -> str:
    """Write the argument with which `git fetch origin` fetches this branch, quoted for a shell."""
    branch = ref.removeprefix("origin/")
    return shlex.quote(f"+refs/heads/{branch}:refs/remotes/origin/{branch}")


def _decode(output: bytes) -> str:
    return os.fsdecode(output).strip()
