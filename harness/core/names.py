"""The rules for the names of suites, recipes, checks and runtimes, which become test ids and file names.

The argument `kind` is the noun by which an error calls the thing that is named, such as "suite".
"""

import re
from collections.abc import Iterable

from harness.core.errors import DeclarationError

# The name under which a suite tests its own model, with no recipe applied.
ORIGINAL = "original"

_MAX_LENGTH = 80


def validate_name(kind: str, name: object, dots: bool = True) -> str:
    """Return the name, if it is safe to use in a baseline's path and in a test id.

    A safe name cannot lead out of `baselines/`, and cannot be mistaken for a variant or for another part of an id.
    Pass `dots=False` for the names that a baseline's file name joins with dots: those of checks and runtimes.
    """
    punctuation = "_-+=,"
    if dots:
        punctuation += "."
    # It starts with a letter or a digit, and does not end with a dot.
    pattern = rf"[^\W_][\w{re.escape(punctuation)}]*(?<!\.)"
    if not isinstance(name, str) or not re.fullmatch(pattern, name) or len(name) > _MAX_LENGTH:
        raise DeclarationError(
            f"{name!r} cannot be the name of a {kind}, since it becomes a file name.",
            f"Use up to {_MAX_LENGTH} letters, digits and {' '.join(punctuation)} and start with a letter or a digit.",
        )
    return name


def require_distinct(kind: str, names: Iterable[str], remedy: str) -> None:
    """Refuse two names that are equal or differ only in letter case, which macOS and Windows take for one file."""
    seen: dict[str, str] = {}
    for name in names:
        earlier = seen.get(name.casefold())
        if earlier == name:
            raise DeclarationError(f"Two {kind}s are named {name!r}, so they would share a baseline.", remedy)
        if earlier is not None:
            raise DeclarationError(
                f"Two {kind}s ({earlier!r}, {name!r}) differ only in letter case, so they would share a baseline.",
                remedy,
            )
        seen[name.casefold()] = name


def format_case_name(recipe: str, check: str, runtime: str | None) -> str:
    """Write a case's name from the names of its parts, as in "accuracy[int8]" or "accuracy[int8-openvino]"."""
    if runtime:
        return f"{check}[{recipe}-{runtime}]"
    return f"{check}[{recipe}]"


def validate_part_name(name: object) -> str:
    """Return the name of a pipeline's part, if it can be a keyword argument of `recipes.PerPart`."""
    if not isinstance(name, str) or not name.isidentifier():
        raise DeclarationError(
            f"{name!r} cannot be the name of a part.", "Use letters, digits and underscores, and start with a letter."
        )
    return name


def add_part(part: str, name: str) -> str:
    """Write the name of a layer, figure or input of a pipeline's part, as in "encoder: conv1". Baselines store it."""
    return f"{part}: {name}"


def drop_part(name: str) -> str:
    """Return the name of a row of the interface without its part, if it has one."""
    return re.sub(r"^\w+: ", "", name)
