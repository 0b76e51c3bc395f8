"""`harness history` shows how each figure moved over the commits, and with which reasons.

It reads only git. A selection by the paths or the names of baselines needs nothing else either. A selection by pytest's
arguments collects the tests, as `harness list` does, to learn which baselines are theirs.
"""

import argparse
import gc
import json
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from harness.baselines.branch.git import Repository
from harness.baselines.history.reading import is_of_folder, list_committed_baselines, read_histories
from harness.cli.flags import CommandParser
from harness.cli.status import PASS
from harness.core.errors import HarnessError
from harness.core.files import write_text_atomically
from harness.core.text import display_path, escape_unprintable
from harness.report.commands.history import SHALLOW_NOTE, format_histories, history_to_dict

# A function that says whether to show the baseline with this path from the top of the repository.
_Filter = Callable[[str], bool]


def add_arguments(parser: CommandParser) -> None:
    """Declare the flags of `harness history`. All other arguments select the baselines."""
    parser.add_flag("html", type=Path, metavar="FILE", help="write a page with a chart for each figure that moved")
    parser.add_flag("verbose", "-v", action="store_true", help="show every baseline, and every layer that changed")


@contextmanager
def _pause_garbage_collection() -> Iterator[None]:
    """Spare Python the search for cycles among thousands of parsed baselines, which have none."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@_pause_garbage_collection()
def run(args: argparse.Namespace) -> int:
    """Print the history of the selected baselines."""
    if args.html is not None and args.html.suffix.lower() in (".json", ".py"):
        raise HarnessError(f"--html would overwrite {display_path(args.html)}.", "Name the page after --html.")
    repository = Repository(Path.cwd())
    histories = read_histories(repository, _make_filter(args.pytest_arguments, repository))
    if not histories:
        place = "of that selection" if args.pytest_arguments else "of this folder"
        raise HarnessError(
            f"No baseline {place} is committed.",
            "Record baselines with `harness refresh`, and commit them. If they lie in a submodule, run this there.",
        )
    is_shallow = repository.is_shallow()
    if args.html is not None:
        from harness.report.formats.page import format_history_html

        write_text_atomically(args.html, format_history_html(histories, is_shallow), "report")
        print(escape_unprintable(f"Wrote {display_path(args.html)}."), file=sys.stderr)
    if args.json:
        entries = [history_to_dict(history) for history in histories]
        notes = [SHALLOW_NOTE] if is_shallow else []
        print(json.dumps({"exit_status": PASS, "shallow": is_shallow, "notes": notes, "baselines": entries}))
    else:
        print(format_histories(histories, args.verbose, is_shallow))
    return PASS


def _make_filter(words: Sequence[str], repository: Repository) -> _Filter:
    here = repository.make_path_from_top(Path.cwd())
    if not words:
        return lambda path: is_of_folder(path, here)
    committed_paths = list(list_committed_baselines(repository))
    chosen_paths = set()
    for word in words:
        prefix = repository.make_path_from_top(word or ".")
        named_paths = [path for path in committed_paths if _is_named(path, word, prefix, here)]
        if word.startswith("-"):
            return _make_filter_of_tests(words, repository)
        if not named_paths:
            _require_test_path(word)
            return _make_filter_of_tests(words, repository)
        chosen_paths.update(named_paths)
    return chosen_paths.__contains__


def _require_test_path(word: str) -> None:
    path, _, _ = word.partition("::")
    if not Path(path).exists():
        raise HarnessError(
            f"{word!r} names no committed baseline, and no file or folder of tests.",
            "Give the start of a path inside baselines/, such as SUITE/RECIPE, or select tests as for pytest.",
        )


def _is_named(path: str, word: str, prefix: str, here: str) -> bool:
    """Return whether a word is a baseline's file or folder, or the start of its key, such as "digits/int8"."""
    _, _, key = f"/{path}".rpartition("/baselines/")
    return _starts_with(path, prefix) or (_starts_with(key, word.rstrip("/")) and is_of_folder(path, here))


def _starts_with(path: str, start: str) -> bool:
    """Return whether a path is `start`, lies in that folder, or is that test's file of any runtime and variant."""
    return path == start or path.startswith((f"{start}/", f"{start}.", f"{start}@"))


def _make_filter_of_tests(arguments: Sequence[str], repository: Repository) -> _Filter:
    """Return the filter for the baselines, of all variants, of the tests that pytest selects."""
    from harness.cli.session import collect_tests
    from harness.plugin.run_state import RUN_STATE

    files = set()
    folders: set[str] = set()
    for item in collect_tests(arguments).items:
        run_state = item.config.stash[RUN_STATE]
        top = repository.make_path_from_top(run_state.store.folder)
        files.add(f"{top}/{run_state.get_baseline_key(item)}")
        folders.update(f"{top}/{folder}/" for folder in run_state.list_gate_folders(item))

    def is_selected(path: str) -> bool:
        stem = path.removesuffix(".json")
        return stem in files or stem.rpartition("@")[0] in files or path.startswith(tuple(folders))

    return is_selected
