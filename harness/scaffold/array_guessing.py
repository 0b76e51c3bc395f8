"""The guess of `harness init` at which of the user's arrays feed which inputs, and which one has the labels."""

from pathlib import Path
from typing import Any

from harness.core.errors import HarnessError
from harness.core.tensors import Port
from harness.core.text import format_shape
from harness.data.readers.image_listing import find_images, list_folder
from harness.data.readers.npy import NPY_SUFFIX, list_array_files, list_npy_files, open_rows
from harness.data.readers.npz import NPZ_SUFFIX, find_label_array, list_array_names, match_arrays
from harness.data.readers.test_data_sets import holds_test_data_sets
from harness.language.layout import list_supplied_inputs
from harness.models.file import ModelFile, open_model
from harness.scaffold.input_roles import find_input_roles
from harness.scaffold.source import DatasetGuess, NoteKind, SuiteSource

NPZ_REMEDY = (
    "Give an .npz file of the inputs as your own code prepares them, with the samples along the first axis of each: "
    'np.savez("inputs.npz", **arrays_by_name).'
)


def describe_inputs(model: ModelFile) -> str:
    """List the name and the shape of each input of a model, for an error about data that do not fit."""
    return ", ".join(map(_describe_input, model.signature.inputs)) or "no input"


def _describe_input(port: Port) -> str:
    if port.shape is None:
        return repr(port.name)
    return f"{port.name!r} {format_shape(port.shape)}"


def holds_npz(path: Path) -> bool:
    """Return whether a path is an .npz file, or a folder with some in it and no other kind of data."""
    if not path.is_dir():
        return path.suffix.lower() == NPZ_SUFFIX
    if not list_array_files(path, NPZ_SUFFIX):
        return False
    return not (holds_npy(path) or holds_test_data_sets(path) or find_images(path))


def guess_npz(suite_source: SuiteSource, path: Path) -> DatasetGuess:
    """Guess how to read an .npz file, or a folder of them."""
    if path.is_dir():
        first_file, *other_files = list_array_files(path, NPZ_SUFFIX)
        if not other_files:
            path = first_file  # Nobody keeps a folder for one sample, so this file has them all.
    array_by_input, labels_array = _match_to_inputs(suite_source.model, path, list_array_names(path))
    options: dict[str, Any] = {"inputs": array_by_input}
    if len(array_by_input) == 1 and _has_renamed_input(suite_source):
        (options["inputs"],) = array_by_input.values()
    if labels_array:
        options["labels"] = labels_array
    return DatasetGuess("Npz", options, bool(labels_array), path)


def _match_to_inputs(model: ModelFile, path: Path, array_names: list[str]) -> tuple[dict[str, str], str | None]:
    """Pair arrays with inputs as `match_arrays` does. If there are too few for all, the side inputs get none."""
    input_names = [port.name for port in model.signature.inputs]
    try:
        return match_arrays(path, array_names, input_names, list_supplied_inputs(model))
    except HarnessError:
        roles = find_input_roles(model)
        if roles is None or len(array_names) > len(input_names):
            raise
    return match_arrays(path, array_names, input_names, [side.port.name for side in roles.sides])


def _has_renamed_input(suite_source: SuiteSource) -> bool:
    """Return whether the shipped model calls its first input otherwise. Only an array with no name feeds both."""
    if suite_source.shipped is None:
        return False
    shipped_names = [port.name for port in open_model(suite_source.shipped.path).signature.inputs]
    return suite_source.model.signature.inputs[0].name not in shipped_names


def holds_npy(path: Path) -> bool:
    """Return whether a path is an .npy file, or a folder with some in it or in its first subfolder and no image."""
    if not path.is_dir():
        return path.suffix.lower() == NPY_SUFFIX
    for folder in (path, *list_folder(path).folders[:1]):
        if list_folder(folder).images:
            return False
        if list_npy_files(folder):
            return True
    return False


def guess_npy(suite_source: SuiteSource, path: Path) -> DatasetGuess:
    """Guess how to read an .npy file, or a folder whose files are either the samples or the columns of a dataset."""
    if not path.is_dir():
        return _guess_single_file(suite_source, path)
    model = suite_source.model
    files = {file.stem: file for file in list_npy_files(path)}
    input_names = [port.name for port in model.signature.inputs]
    has_columns = find_label_array(list(files)) is not None or not files.keys().isdisjoint(input_names)
    if not has_columns:
        return DatasetGuess("Npy", options={}, has_labels=not files)
    array_by_input, labels_array = _match_to_inputs(model, path, list(files))
    paths = {name: files[array_name] for name, array_name in array_by_input.items()}
    options = {"labels": files[labels_array]} if labels_array else {}
    if len(input_names) == 1:
        return DatasetGuess("Npy", options, bool(labels_array), paths[input_names[0]])
    return DatasetGuess("Npy", options, bool(labels_array), paths)


def _guess_single_file(suite_source: SuiteSource, path: Path) -> DatasetGuess:
    """Take a file beside this one for its labels, if that has a usual name and as many rows."""
    siblings = {file.stem: file for file in list_npy_files(path.parent) if file.name != path.name}
    labels_name = find_label_array(list(siblings))
    if labels_name is None or _count_rows(siblings[labels_name]) != _count_rows(path):
        return DatasetGuess("Npy", options={}, has_labels=False)
    suite_source.add_note(NoteKind.GUESS, f"The labels are taken to be those in {siblings[labels_name].name}.")
    return DatasetGuess("Npy", {"labels": siblings[labels_name]}, has_labels=True)


def _count_rows(path: Path) -> int:
    with open_rows(path) as reader:
        return reader.row_count
