"""The guess of `harness init` at how to read the user's data, from the path and from the model's inputs.

| the path is                                | the dataset                      |
|--------------------------------------------|----------------------------------|
| an `.npz` file, or a folder of them        | `data.Npz`                       |
| an `.npy` file, or a folder of them        | `data.Npy`                       |
| a Parquet table, or a folder of its shards | `data.ImageTable` or `data.Text` |
| another table, for a model of images       | `data.ImageTable`                |
| a folder of `test_data_set_*`              | `data.TestDataSets`              |
| any other folder                           | `data.ImageFolder`               |
| any other file                             | `data.Text`                      |

`annotated_data` is asked first, and recognises the data of detection, segmentation and speech.

The functions write their guess into a `SuiteSource`, which holds the parts of the new suite as source text. They add a
note for each guess that the user should check.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from harness.analysis.compare.output_kinds import is_named_as_features
from harness.core.errors import HarnessError
from harness.core.text import display_path, quote_names
from harness.data.readers.columns import Column
from harness.data.readers.image_listing import list_folder
from harness.data.readers.npy import NPY_SUFFIX
from harness.data.readers.npz import NPZ_SUFFIX
from harness.data.readers.parquet import is_parquet
from harness.data.readers.table import is_plain_text, read_rows
from harness.data.readers.test_data_sets import holds_test_data_sets
from harness.data.readers.text_labels import is_word_label
from harness.models.file import ModelFile
from harness.scaffold.array_guessing import guess_npy, guess_npz, holds_npy, holds_npz
from harness.scaffold.class_guessing import guess_class_options, read_config_classes
from harness.scaffold.image_guessing import guess_classifier_options, guess_detector_options, may_read_lines
from harness.scaffold.image_settings import CONFIG
from harness.scaffold.input_roles import find_main_input
from harness.scaffold.label_tables import (
    LabelTable,
    add_classes,
    find_label_fault,
    find_label_table,
    inspect_label_table,
)
from harness.scaffold.lifelike.masked_words import fills_gaps
from harness.scaffold.output_guessing import (
    count_row_values,
    find_sentence_output,
    gives_embeddings,
    gives_one_rating,
    guess_decoder,
    read_outputs,
    takes_images,
)
from harness.scaffold.parquet_guessing import inspect_table
from harness.scaffold.source import DatasetGuess, NoteKind, SuiteSource
from harness.scaffold.text_columns import find_class_column, find_rated_pairs, find_rating_column, find_text_columns

_RATINGS_GAP = (
    "It gates no accuracy, and reads only the first text of each pair. For the ratings in {column!r}, give data.Text "
    'both texts and pair="stacked", give the suite {pooling}, and add '
    "checks.Accuracy(metrics.Spearman())."
)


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


def configure_with_data(suite_source: SuiteSource, path: Path, columns: TextOptions) -> bool:
    """Give the suite a dataset that reads the data at `path`, and return whether those data have labels."""
    guess = _guess_dataset(suite_source, path, columns)
    suite_source.set_dataset(guess.class_name, [guess.path or path], guess.options)
    return guess.has_labels


def _guess_dataset(suite_source: SuiteSource, path: Path, columns: TextOptions) -> DatasetGuess:
    if is_parquet(path):
        return _guess_parquet(suite_source, path, columns)
    if not path.exists():
        raise HarnessError(f"The data {display_path(path)} do not exist.", "Correct the path.")
    if holds_npz(path):
        return guess_npz(suite_source, path)
    if holds_npy(path):
        return guess_npy(suite_source, path)
    if path.is_file() and not is_plain_text(path) and not columns.text and _takes_only_images(suite_source.model):
        table = add_classes(inspect_label_table(path, columns.label), suite_source.model)
        return _guess_image_list(suite_source, table, path, is_label_named=columns.label is not None)
    if not path.is_dir():
        return _guess_text(suite_source, path, columns)
    if holds_test_data_sets(path):
        return DatasetGuess("TestDataSets", options={}, has_labels=False)
    return _guess_image_folder(suite_source, path)


def _guess_image_folder(suite_source: SuiteSource, path: Path) -> DatasetGuess:
    if guess_decoder(suite_source.model) is not None:
        return DatasetGuess("ImageFolder", guess_detector_options(suite_source, path), has_labels=False)
    folder_names = [folder.name for folder in list_folder(path).folders]
    may_have_table = not folder_names and _gives_classes(suite_source.model)
    table = find_label_table(path, suite_source.model) if may_have_table else None
    if table is not None:
        suite_source.add_note(NoteKind.GUESS, f"The labels are taken to be those in {table.path.name}.")
        return _guess_image_list(suite_source, table, path, is_label_named=False)
    options = guess_classifier_options(suite_source, path)
    if folder_names:
        options |= guess_class_options(suite_source, path, folder_names)
    return DatasetGuess("ImageFolder", options, has_labels=bool(folder_names) and options.get("labelled", True))


def _guess_image_list(suite_source: SuiteSource, table: LabelTable, path: Path, is_label_named: bool) -> DatasetGuess:
    options: dict[str, Any] = {"image": table.image}
    if guess_decoder(suite_source.model) is not None:
        options |= guess_detector_options(suite_source, path)
        return DatasetGuess("ImageTable", options, has_labels=False, path=table.path)
    image_options = guess_classifier_options(suite_source, path)
    has_labels = table.label is not None and _gives_classes(suite_source.model)
    if may_read_lines(suite_source.model, image_options):
        # A model of lines that declares no shape for its output may read them, or classify them.
        has_labels = has_labels and find_label_fault(table) is None
    elif has_labels and not is_label_named:
        has_labels = _check_guessed_labels(suite_source, table)
    if has_labels:
        options["label"] = table.label
    if has_labels and table.classes is not None:
        origin = display_path(table.classes) if isinstance(table.classes, Path) else CONFIG
        suite_source.add_note(NoteKind.FINDING, f"The order of the classes is from {origin}.")
        options["classes"] = table.classes
    return DatasetGuess("ImageTable", options | image_options, has_labels, table.path)


def _check_guessed_labels(suite_source: SuiteSource, table: LabelTable) -> bool:
    """Return whether a table gives each image a class. If it has other labels, tell the user."""
    fault = find_label_fault(table)
    if fault is not None:
        suite_source.add_note(
            NoteKind.WARNING,
            f"The column {table.label!r} is not used, so no accuracy is measured. {fault} To use it, give every row a "
            "number from 0, or list the model's classes in order in a classes.txt beside it.",
        )
    return fault is None


def _takes_only_images(model: ModelFile) -> bool:
    return takes_images(model) and find_main_input(model) is not None


def _gives_classes(model: ModelFile) -> bool:
    """Return whether a model's first output may be a row of scores. Some exports declare no shape for it."""
    output = read_outputs(model)[0]
    is_row = len(output.shape or ()) <= 2 or count_row_values(output) is not None
    return is_row and not gives_embeddings(model)


def _guess_parquet(suite_source: SuiteSource, path: Path, columns: TextOptions) -> DatasetGuess:
    table = inspect_table(path)
    label = columns.label if columns.label is not None else table.label_column
    if columns.label is None and label is not None and gives_embeddings(suite_source.model):
        note = f"The model's output is taken for an embedding. If it is the scores of classes, give --label {label}."
        suite_source.add_note(NoteKind.GUESS, note)
        label = None
    if table.image_column is None or columns.text:
        text = columns.text or table.choose_text_columns()
        return _guess_text(suite_source, path, replace(columns, text=text, label=label))
    options: dict[str, Any] = {"image": table.image_column}
    if guess_decoder(suite_source.model) is not None:
        return DatasetGuess("ImageTable", options | guess_detector_options(suite_source, path), has_labels=False)
    if label is not None:
        options["label"] = label
    return DatasetGuess("ImageTable", options | guess_classifier_options(suite_source, path), label is not None)


def _guess_text(suite_source: SuiteSource, path: Path, columns: TextOptions) -> DatasetGuess:
    model = suite_source.model
    tokenizer = find_tokenizer(model.path, path, columns)
    options: dict[str, Any] = {"tokenizer": tokenizer}

    rated_pairs = find_rated_pairs(model, path, columns.text, columns.label)
    if rated_pairs is not None:
        suite_source.add_note(NoteKind.GAP, _describe_unused_ratings(model, rated_pairs.rating))
        return DatasetGuess("Text", options | {"text": rated_pairs.first} | choose_text_length(model), has_labels=False)

    text_columns: Sequence[Column] | None = columns.text
    if text_columns is None and not is_plain_text(path):
        text_columns = _guess_text_columns(suite_source, path)
    if text_columns is not None:
        options["text"] = text_columns[0] if len(text_columns) == 1 else text_columns

    label = columns.label
    if label is None and not is_plain_text(path) and not fills_gaps(model):
        label = _guess_label_column(suite_source, path)
    if label is not None and fills_gaps(model):
        # Its labels are words, and no classes. A comparison reads them itself.
        suite_source.add_note(NoteKind.GAP, f"It gates no accuracy, so the suite does not read the column {label!r}.")
        label = None
    if label is not None:
        options["label"] = label
        options |= _guess_text_classes(suite_source, path, label)
    elif not is_plain_text(path) and _may_give_several_scores(model):
        suite_source.add_note(
            NoteKind.GAP, "It gates no accuracy. If the table has labels, name their column with --label."
        )
    return DatasetGuess("Text", options | choose_text_length(model), has_labels=label is not None)


def _describe_unused_ratings(model: ModelFile, column: Column) -> str:
    sentence_output = find_sentence_output(model)
    if sentence_output is None:
        return _RATINGS_GAP.format(column=column, pooling="postprocess.mean_pooling")
    return _RATINGS_GAP.format(column=column, pooling=f"a postprocess that returns only {sentence_output!r}")


def choose_text_length(model: ModelFile) -> dict[str, Any]:
    """Return the options of `data.Text` that cut or pad every text, if the model takes a fixed number of tokens."""
    input_shape = model.signature.inputs[0].shape
    if not input_shape or input_shape[-1] is None:
        return {}
    return {"max_length": input_shape[-1], "pad": True}


def _guess_text_columns(suite_source: SuiteSource, path: Path) -> list[str] | None:
    """Return the columns of text by their usual names, and tell the user unless that is the default column."""
    names = find_text_columns(suite_source.model, path)
    if names is not None:
        suite_source.add_note(NoteKind.GUESS, f"The text is from {quote_names(names)}. Name other columns with --text.")
    return names


def _may_give_several_scores(model: ModelFile) -> bool:
    """Return whether a model may be a classifier, and gives no embedding, words or single rating."""
    output = read_outputs(model)[0]
    has_one_value = all(size == 1 for size in (output.shape or (None, None))[1:])
    has_score_per_token = output.shape is not None and output.shape[1:] == (None,) and len(model.signature.outputs) > 1
    if has_one_value or has_score_per_token or fills_gaps(model):
        return False
    return not is_named_as_features(output.name) and not gives_embeddings(model)


def _guess_label_column(suite_source: SuiteSource, path: Path) -> str | None:
    model = suite_source.model
    name = find_rating_column(path) if gives_one_rating(model) else find_class_column(model, path)
    if name is not None:
        suite_source.add_note(NoteKind.GUESS, f"The labels are from {name!r}. Name another column with --label.")
    return name


def _guess_text_classes(suite_source: SuiteSource, path: Path, label: str | int) -> dict[str, Any]:
    """Return the option `classes` if the first word among a table's labels is the name of one of the model's classes.

    Raises:
        HarnessError: That label is another word.
    """
    if is_plain_text(path) or not isinstance(label, str):
        return {}
    labels = (str(row.cells[0]).strip() for row in read_rows(path, [label], header=False))
    first_label = next(filter(is_word_label, labels), "")
    classes = read_config_classes(suite_source.model) or []
    if first_label.casefold() in map(str.casefold, classes):
        suite_source.add_note(NoteKind.FINDING, f"The order of the classes is from {CONFIG}.")
        return {"classes": classes}
    if is_word_label(first_label):
        raise HarnessError(
            f"The column {label!r} of {display_path(path)} has the label {first_label!r}, which is neither a number "
            f"nor a class that a {CONFIG} beside the model names.",
            f"Give --label a column of numbers, or list the classes under id2label in {CONFIG}. Or leave --label "
            "out, since the original's answers are enough to judge another model.",
        )
    return {}


def is_text_file(path: Path) -> bool:
    """Return whether the data at a path are read as text."""
    return is_parquet(path) or (path.is_file() and path.suffix.lower() not in (NPZ_SUFFIX, NPY_SUFFIX))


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
        "Give --tokenizer; or give an .npz or .npy file, a folder of images or a folder of test_data_set_* as the "
        "data.",
    )
