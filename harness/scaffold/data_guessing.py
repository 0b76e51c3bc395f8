"""The guess of `harness init` at how to read the user's data, from the path and from the model's inputs.

| the path is                   | the dataset         |
|-------------------------------|---------------------|
| an `.npz` file                | `data.Npz`          |
| a folder of `test_data_set_*` | `data.TestDataSets` |
| any other folder              | `data.ImageFolder`  |
| any other file                | `data.Text`         |

`annotated_data` is asked first, and recognises the data of detection, segmentation and speech.

The functions write their guess into a `SuiteSource`, which holds the parts of the new suite as source text. They add a
note for each guess that the user should check.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from harness.core.errors import HarnessError
from harness.core.tensors import Port
from harness.core.text import display_path
from harness.data.readers.npz import guess_arrays
from harness.data.readers.table import is_plain_text
from harness.data.readers.test_data_sets import holds_test_data_sets
from harness.language.layout import find_cached_decoder, is_causal_language_model, list_supplied_inputs
from harness.models.file import ModelFile
from harness.scaffold.image_guessing import guess_classifier_options, guess_detector_options
from harness.scaffold.language_model import format_memory_check
from harness.scaffold.output_guessing import guess_decoder
from harness.scaffold.source import SuiteSource, format_literal

# With no data, memory is measured with this size for each free dimension other than the batch.
_FREE_DIMENSION_SIZE = 128


@dataclass(frozen=True)
class TextOptions:
    """What the flags of `harness init` say about data that are text. A flag that was not given is None.

    Attributes:
        tokenizer: The path of the `tokenizer.json`.
        text: The column of the text, or the two columns of a pair. A column is a name or a number from 0.
        label: The column of the labels.
    """

    tokenizer: Path | None = None
    text: list[str | int] | None = None
    label: str | int | None = None

    @property
    def is_running_text(self) -> bool:
        """Whether the data may be one long text, as opposed to pairs or labelled rows."""
        return self.label is None and len(self.text or ()) <= 1


class _DatasetGuess(NamedTuple):
    """A class in `harness.data`, the keyword arguments that follow its path, and whether its samples have labels."""

    class_name: str
    options: dict[str, Any]
    has_labels: bool


def configure_without_data(suite_source: SuiteSource) -> None:
    """Set up a suite that has no data. Its memory check gets made-up shapes for the inputs that need them."""
    suite_source.notes.append(
        "With no data, it gates weights and memory, and misses a wrong bias or operator. "
        "Give --data to gate the outputs too."
    )
    if find_cached_decoder(suite_source.model) or is_causal_language_model(suite_source.model):
        suite_source.checks["memory"] = format_memory_check(suite_source.model.path)
        return
    input_shapes = _guess_input_shapes(suite_source.model.signature.inputs)
    if input_shapes:
        suite_source.checks["memory"] = f"checks.Memory(input_shapes={format_literal(input_shapes)})"
        suite_source.notes.append(
            f"It measures memory with {_FREE_DIMENSION_SIZE} for each free dimension. Put in the sizes you serve."
        )


def _guess_input_shapes(ports: Sequence[Port]) -> dict[str, tuple[int, ...]]:
    """Make up a shape for each input that has a free dimension other than the batch. A free batch becomes 1."""
    input_shapes = {}
    for port in ports:
        if not port.shape:
            continue
        batch_size, *other_sizes = port.shape
        if None in other_sizes:
            fixed_sizes = [size or _FREE_DIMENSION_SIZE for size in other_sizes]
            input_shapes[port.name] = (batch_size or 1, *fixed_sizes)
    return input_shapes


def configure_with_data(suite_source: SuiteSource, path: Path, columns: TextOptions) -> bool:
    """Give the suite a dataset that reads the data at `path`, and return whether those data have labels."""
    guess = _guess_dataset(suite_source, path, columns)
    suite_source.set_dataset(guess.class_name, [path], guess.options)
    return guess.has_labels


def _guess_dataset(suite_source: SuiteSource, path: Path, columns: TextOptions) -> _DatasetGuess:
    if not path.exists():
        raise HarnessError(f"The data {display_path(path)} do not exist.", "Correct the path.")
    if path.suffix.lower() == ".npz":
        return _guess_npz(path, suite_source.model)
    if not path.is_dir():
        return _guess_text(suite_source, path, columns)
    if holds_test_data_sets(path):
        return _DatasetGuess("TestDataSets", options={}, has_labels=False)
    return _guess_image_folder(suite_source, path)


def _guess_npz(path: Path, model: ModelFile) -> _DatasetGuess:
    input_names = [port.name for port in model.signature.inputs]
    array_by_input, labels_array = guess_arrays(path, input_names, list_supplied_inputs(model))
    if not labels_array:
        return _DatasetGuess("Npz", {"inputs": array_by_input}, has_labels=False)
    return _DatasetGuess("Npz", {"inputs": array_by_input, "labels": labels_array}, has_labels=True)


def _guess_image_folder(suite_source: SuiteSource, path: Path) -> _DatasetGuess:
    if guess_decoder(suite_source.model) is not None:
        return _DatasetGuess("ImageFolder", guess_detector_options(suite_source, path), has_labels=False)
    options = guess_classifier_options(suite_source, path)
    has_class_folders = any(entry.is_dir() for entry in path.iterdir())
    return _DatasetGuess("ImageFolder", options, has_labels=has_class_folders)


def _guess_text(suite_source: SuiteSource, path: Path, columns: TextOptions) -> _DatasetGuess:
    model = suite_source.model
    tokenizer = find_tokenizer(model.path, path, columns)
    options: dict[str, Any] = {"tokenizer": tokenizer}

    if columns.text and len(columns.text) == 1:
        options["text"] = columns.text[0]
    elif columns.text is not None:
        options["text"] = columns.text

    if columns.label is not None:
        options["label"] = columns.label
    elif not is_plain_text(path):
        suite_source.notes.append("It gates no accuracy. If the table has labels, name their column with --label.")

    # If the model takes a fixed number of tokens, every text must be cut or padded to that length.
    input_shape = model.signature.inputs[0].shape
    if input_shape and input_shape[-1] is not None:
        options["max_length"] = input_shape[-1]
        options["pad"] = True
    return _DatasetGuess("Text", options, has_labels=columns.label is not None)


def is_text_file(path: Path) -> bool:
    """Return whether the data at a path are read as text."""
    return path.is_file() and path.suffix.lower() != ".npz"


def find_tokenizer(model_path: Path, data_path: Path, columns: TextOptions) -> Path:
    """Return the tokenizer that the user named, or else a `tokenizer.json` beside the model or one folder up."""
    if columns.tokenizer:
        return columns.tokenizer
    for folder in model_path.absolute().parents[:2]:
        tokenizer = folder / "tokenizer.json"
        if tokenizer.exists():
            return tokenizer
    raise HarnessError(
        f"The data {display_path(data_path)} are read as text, but there is no tokenizer.json beside the model "
        f"{display_path(model_path)} or one folder up.",
        "Give --tokenizer; or give an .npz file, a folder of images or a folder of test_data_set_* as the data.",
    )
