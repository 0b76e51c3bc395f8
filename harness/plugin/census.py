"""Which baselines have a test, whatever was selected to run."""

import fnmatch
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import pytest

from harness.baselines import removals, store
from harness.core.errors import HarnessError
from harness.plugin.run import RUN


@dataclass
class Unowned:
    """`doubtful` has, for a folder that is left alone, the file that was not collected and may own it."""

    files: list[Path] = field(default_factory=list)
    doubtful: dict[str, Path] = field(default_factory=dict)


class Census:
    """A plugin for a run that only collects. It counts tests as they are found, before any is deselected."""

    def __init__(self) -> None:
        self._owned: set[str] = set()
        self._modules: dict[str, Path] = {}
        self._collected: set[Path] = set()

    @pytest.hookimpl(tryfirst=True)
    def pytest_configure(self, config: pytest.Config) -> None:
        self._config = config
        # Either would leave out a part of a file.
        config.option.lf = False
        config.args[:] = [argument.partition("::")[0] for argument in config.args]

    def pytest_collectstart(self, collector: pytest.Collector) -> None:
        if isinstance(collector, pytest.Module):
            self._modules[collector.nodeid] = collector.path

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.passed and report.nodeid in self._modules:
            self._collected.add(self._modules[report.nodeid])

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        if not hasattr(item, "files"):
            self._owned.add(item.config.stash[RUN].key_of(item))

    @property
    def folder(self) -> Path:
        return self._config.stash[RUN].store.folder

    def unowned(self, variant: str | None) -> Unowned:
        """With the files of `variant`, owned or not."""
        run, found = self._config.stash[RUN], Unowned()
        unseen = [path for path in self._test_files() if path not in self._collected]
        for key, files in run.store.files_of("").items():
            top = key.partition("/")[0]
            if key in self._owned:
                found.files += [path for path in files if variant and path.stem.endswith(f"@{variant}")]
            elif top.casefold() in run.suites:
                found.files += files
            elif top != removals.FOLDER and (baselines := list(filter(self._is_baseline, files))):
                name = key.rpartition("/")[0] if top == store.HAND_WRITTEN else top
                if owner := found.doubtful.get(name) or next((p for p in unseen if self._may_own(p, name)), None):
                    found.doubtful[name] = owner
                else:
                    found.files += baselines
        return found

    def _is_baseline(self, path: Path) -> bool:
        """Another tool may keep its files in a folder of the same name."""
        try:
            return bool(self._config.stash[RUN].store.read(path))
        except HarnessError:
            return False

    def _may_own(self, file: Path, folder: str) -> bool:
        if folder.startswith(store.HAND_WRITTEN):
            relative = file.relative_to(self._config.rootpath).as_posix()
            return store.hand_written_key(relative, "test").rpartition("/")[0] == folder
        source = file.read_text(encoding="utf-8", errors="replace")
        named = re.findall(r"""Suite\(\s*(?:name\s*=\s*)?["']([^"']+)["']\s*,""", source)
        # A name that is computed, or a suite that is imported, could be any.
        vague = source.count("Suite(") > len(named) or (not named and "suite" in source.lower())
        return vague or any(f"{mark}{folder}{mark}" in source for mark in "'\"")

    def _test_files(self) -> Iterator[Path]:
        def matches(name: str, option: str) -> bool:
            return any(fnmatch.fnmatch(name, pattern.rpartition("/")[2]) for pattern in self._config.getini(option))

        for parent, folders, names in os.walk(self._config.rootpath):
            folders[:] = [
                name
                for name in folders
                if not name.startswith(".") and name not in ("node_modules", "site-packages", "__pycache__")
            ]
            paths = (Path(parent, name) for name in names if name.endswith(".py") and matches(name, "python_files"))
            yield from filter(Path.is_file, paths)
