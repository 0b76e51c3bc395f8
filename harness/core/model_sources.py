"""The forms in which a user may give a model: a path, the paths of a pipeline's parts, or a function for either."""

from collections.abc import Callable, Mapping
from os import PathLike
from pathlib import Path

from harness.core import arguments, names
from harness.core.errors import DeclarationError

ModelPaths = str | PathLike[str] | Mapping[str, str | PathLike[str]]
ModelSource = ModelPaths | Callable[[], ModelPaths]
# A `ModelSource` once it has been validated.
ValidModelSource = Path | dict[str, Path] | Callable[[], ModelPaths]


def validate_model_source(name: str, source: object) -> ValidModelSource:
    """Return a function as it is, and otherwise the path or paths. An error calls the value `name`."""
    if callable(source):
        return source
    return validate_model_paths(name, source)


def validate_model_paths(name: str, paths: object) -> Path | dict[str, Path]:
    """Return the path of a model, or that of each of its parts by name."""
    if not isinstance(paths, Mapping):
        return arguments.validate_path(name, paths)
    if not paths:
        raise DeclarationError(f"{name} is an empty dict.", "Give a path, or the path of each part by its name.")
    parts = {}
    for part, path in paths.items():
        parts[names.validate_part_name(part)] = arguments.validate_path(f"The path of the part {part!r}", path)
    return parts
