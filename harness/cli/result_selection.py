"""The selection of stored results by pytest's arguments, such as test ids, `-k` and `-m`.

The project's tests are not collected, since their files may need the models, the data or libraries that are not here.
Each result becomes a stand-in for its test instead, and pytest selects among those.
"""

import io
import os
import re
from collections.abc import Sequence
from contextlib import redirect_stdout
from pathlib import Path
from typing import NamedTuple

import pytest

from harness.core.errors import HarnessError
from harness.core.text import did_you_mean
from harness.report.result import Result

# A conftest.py may import the same things as a test, and `addopts` may have the flags that it declares.
_PYTEST_FLAGS = ("-p", "harness.plugin", "--noconftest", "-o", "addopts=", "--collect-only", "-qq")
_ID_SEPARATOR = re.compile("::|/")


class Selection(NamedTuple):
    """The selected results, and pytest's root directory, which holds `baselines/`."""

    results: list[Result]
    root: Path


def select_results(results: Sequence[Result], arguments: Sequence[str]) -> Selection:
    """Return the results whose tests pytest would select, if it were started here with these arguments."""
    selector = _Selector(results)
    with redirect_stdout(io.StringIO()):
        exit_code = pytest.main([*_PYTEST_FLAGS, *arguments], plugins=[selector])
    if selector.error is not None:
        raise selector.error
    if selector.selection is None or exit_code == pytest.ExitCode.USAGE_ERROR:
        raise HarnessError("pytest could not use the arguments.", "Give only paths, test ids, -k, -m and the like.")
    if not selector.selection.results:
        raise HarnessError("No test in the results is selected.", "Check the paths, -k and -m that you gave.")
    return selector.selection


class _StandIn(pytest.Item):
    """The stand-in for the test of one result."""

    result: Result

    def runtest(self) -> None:
        """Do nothing, since a stand-in is only ever selected."""


class _Selector:
    """A pytest plugin that takes the place of the collection."""

    def __init__(self, results: Sequence[Result]) -> None:
        self.selection: Selection | None = None
        self.error: HarnessError | None = None
        self._results = results

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self, session: pytest.Session) -> bool:
        """Make the stand-ins, and let pytest and its plugins deselect some."""
        config = session.config
        try:
            results = _select_variant(_select_by_paths(self._results, config), config.option.harness_variant)
        except HarnessError as error:
            self.error = error
            return True
        items = [_make_stand_in(session, result) for result in results]
        config.hook.pytest_collection_modifyitems(session=session, config=config, items=items)
        self.selection = Selection([item.result for item in items], config.rootpath)
        return True


def _get_node_id(result: Result) -> str:
    return result.node_id or result.id


def _make_stand_in(session: pytest.Session, result: Result) -> _StandIn:
    node_id = _get_node_id(result)
    item = _StandIn.from_parent(session, name=node_id.rpartition("::")[2], nodeid=node_id)
    item.result = result
    item.extra_keyword_matches.update(_ID_SEPARATOR.split(node_id))
    for name in result.marks:
        if name.isidentifier() and not name.startswith("_"):
            session.config.addinivalue_line("markers", name)
            item.add_marker(name)
    return item


def _select_by_paths(results: Sequence[Result], config: pytest.Config) -> list[Result]:
    """Return the results of the files, folders and ids that were given. With none, return those of this folder."""
    if config.args_source is not pytest.Config.ArgsSource.ARGS and config.invocation_params.dir == config.rootpath:
        return list(results)
    prefixes = [_make_prefix(argument, config) for argument in config.args]
    node_ids = [_get_node_id(result) for result in results]
    for argument, prefix in zip(config.args, prefixes, strict=True):
        if not any(_is_within(node_id, prefix) for node_id in node_ids):
            raise HarnessError(f"The results have no test in {argument!r}.", did_you_mean(prefix, node_ids))
    return [result for result in results if any(_is_within(_get_node_id(result), prefix) for prefix in prefixes)]


def _make_prefix(argument: str, config: pytest.Config) -> str:
    """Turn a path or an id that starts at the working folder into one that starts at the root directory."""
    path, separator, names = argument.partition("::")
    path_from_root = Path(os.path.relpath(config.invocation_params.dir / path, config.rootpath))
    return path_from_root.as_posix() + separator + names


def _is_within(node_id: str, prefix: str) -> bool:
    return prefix in (".", node_id) or node_id.startswith((f"{prefix}/", f"{prefix}::", f"{prefix}["))


def _select_variant(results: list[Result], variant: str | None) -> list[Result]:
    """Return the results of the variant that was asked for. If none was, each keeps the variant of its own run."""
    if variant is None:
        return results
    if not any(result.measurement and result.measurement.variant == variant for result in results):
        raise HarnessError(
            f"The results are not those of the variant {variant!r}.",
            "Leave out --harness-variant, or run the check with it.",
        )
    return [result for result in results if result.measurement is None or result.measurement.variant == variant]
