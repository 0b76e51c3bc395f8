"""Which baseline a new one takes the place of, after a suite or a recipe was renamed, or its runtimes were named."""

from collections.abc import Collection, Iterable
from pathlib import PurePosixPath

# By folder of baselines, suite, recipe, check and runtime: a path.
_Tree = dict[str, "_Tree"]


def predecessors(before: Collection[str], now: Collection[str]) -> dict[str, str]:
    """For some paths that are new, a path that is gone. A rename is where one name went and one came."""
    old, new = _tree(before), _tree(now)
    found = {}
    for folder in old.keys() & new.keys():
        for old_suite, suite in _paired(old[folder], new[folder]):
            for old_recipe, recipe in _paired(old_suite, suite):
                for check in old_recipe.keys() & recipe.keys():
                    gone = {runtime: path for runtime, (path,) in old_recipe[check].items() if path not in now}
                    for runtime, (path,) in recipe[check].items():
                        if gone and path not in before:
                            found[path] = gone.get(runtime) or gone[min(gone)]
    return found


def _paired(old: _Tree, new: _Tree) -> list[tuple[_Tree, _Tree]]:
    went, came = old.keys() - new.keys(), new.keys() - old.keys()
    renamed = [(old[min(went)], new[min(came)])] if len(went) == len(came) == 1 else []
    return [*((old[name], new[name]) for name in old.keys() & new.keys()), *renamed]


def _tree(paths: Iterable[str]) -> _Tree:
    """Of the plain baselines of suites."""
    tree: _Tree = {}
    for path in paths:
        *folders, name = PurePosixPath(path).parts
        if folders[-3:-2] == ["baselines"] and not folders[-2].startswith("_") and "@" not in name:
            check, _, runtime = name.removesuffix(".json").partition(".")
            branch = tree
            for key in ("/".join(folders[:-2]), *folders[-2:], check, runtime, path):
                branch = branch.setdefault(key, {})
    return tree
