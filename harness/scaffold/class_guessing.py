"""The guess of `harness init` at which of a model's classes each folder of images holds, or each label names."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from harness.core.errors import HarnessError
from harness.core.text import display_path, quote_names
from harness.data.readers.class_file import read_class_lines
from harness.data.readers.image_classes import Classes, find_class_indices, index_labels, normalize_name
from harness.language.companions import read_companion_config
from harness.models.file import ModelFile
from harness.scaffold.image_settings import CONFIG
from harness.scaffold.output_guessing import count_row_values, gives_embeddings, read_outputs
from harness.scaffold.source import NoteKind, SuiteSource

# A longer list of classes would bury the rest of the suite.
_MAX_LISTED_CLASSES = 100
_CLASS_FILE_WORDS = ("class", "label", "synset", "categor")

# The rule by which a dataset looks up the names of its folders or its labels. It raises if one is not listed.
_IndexFinder = Callable[[list[str], Path, str], object]


def guess_class_options(suite_source: SuiteSource, path: Path, folder_names: list[str]) -> dict[str, Any]:
    """Return the options of `data.ImageFolder` that give the folders in `path` their labels, or that give them none."""
    model = suite_source.model
    classes = read_config_classes(model)
    if folder_names != classes and set(folder_names) <= set(classes):
        suite_source.add_note(NoteKind.FINDING, f"The order of the classes is from {CONFIG}.")
        return {"classes": classes}

    width = count_row_values(read_outputs(model)[0])
    if width == len(folder_names) and _are_numbers_of_other_things(folder_names):
        classes = sorted(folder_names, key=int)
        suite_source.add_note(NoteKind.GUESS, f"The classes are taken to be in the order {quote_names(classes)}.")
        return {"classes": classes}
    if width is None:
        return {}
    names = [normalize_name(name) for name in folder_names]
    are_numbered = all(name.isdecimal() for name in names)
    has_all_classes = width == len(names)
    if has_all_classes and (are_numbered or folder_names == classes):
        return {}
    class_file = _find_class_file([model.path.parent, path, path.parent], names, width, find_class_indices)
    if class_file is not None:
        suite_source.add_note(NoteKind.FINDING, f"The order of the classes is from {display_path(class_file)}.")
        return {"classes": class_file}
    if has_all_classes:
        suite_source.sorted_classes = sorted(names)
        return {}
    if gives_embeddings(model):
        note = f"The model's {width:,} values are taken for an embedding, so the folders are not read as its classes."
    elif width > len(names) and not are_numbered:
        note = (
            f"The model has {width:,} classes, and there are folders for only {len(folder_names):,}, so they are not "
            "read as labels. For its accuracy, list all of its classes in order in a classes.txt beside it."
        )
    else:
        return {}
    suite_source.add_note(NoteKind.GUESS, note)
    return {"labelled": False}


def _are_numbers_of_other_things(folder_names: list[str]) -> bool:
    """Return whether the folders of all classes have numbers that cannot be their indices, as angles or ages have."""
    if len(folder_names) > _MAX_LISTED_CLASSES or not all(name.isdecimal() for name in folder_names):
        return False
    return max(map(int, folder_names)) >= len(folder_names)


def find_classes_of_labels(model: ModelFile, table: Path, labels: list[str]) -> Classes | None:
    """Return the model's list of classes, from its configuration or a text file, if that has each of these labels."""
    classes = read_config_classes(model)
    folded_classes = {normalize_name(name).casefold() for name in classes}
    if classes and all(label.casefold() in folded_classes for label in labels):
        return classes
    width = count_row_values(read_outputs(model)[0])
    if width is None:
        return None
    return _find_class_file([model.path.parent, table.parent], labels, width, index_labels)


def read_config_classes(model: ModelFile) -> list[str]:
    """Return the names of a model's classes in order, if its configuration has them and they are not too many."""
    names_by_index = read_companion_config(model.path, CONFIG).get("id2label")
    if not isinstance(names_by_index, dict) or len(names_by_index) > _MAX_LISTED_CLASSES:
        return []
    return [str(names_by_index.get(str(index))) for index in range(len(names_by_index))]


def _find_class_file(
    folders: Sequence[Path], names: list[str], class_count: int, find_indices: _IndexFinder
) -> Path | None:
    """Return a text file in some folders that has a line for each class, and that lists each of these names."""
    for folder in folders:
        for file in sorted(folder.glob("*.txt")):
            is_named_so = any(word in file.stem.lower() for word in _CLASS_FILE_WORDS)
            if is_named_so and _lists_classes(file, names, class_count, find_indices):
                return file
    return None


def _lists_classes(file: Path, names: list[str], class_count: int, find_indices: _IndexFinder) -> bool:
    try:
        find_indices(names, file, display_path(file))
        return len(read_class_lines(file, names)) == class_count
    except HarnessError:
        return False
