"""The dataset that reads text from a table or a plain file, and tokenizes it as it goes.

A sample's digest is made from its decoded text and its label, before it is tokenized. So saving the file in another
encoding does not change the dataset's fingerprint.
"""

import re
from collections.abc import Callable, Container, Iterator, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
import xxhash

from harness.core import arguments
from harness.core.decoding import validate_encoding
from harness.core.errors import DeclarationError, HarnessError, wrap_errors
from harness.core.text import display_path, pluralize
from harness.data.dataset import Dataset, TokenSpeller
from harness.data.readers.columns import Column, is_column
from harness.data.readers.parquet import is_parquet
from harness.data.readers.table import is_plain_text, read_rows
from harness.data.readers.text_labels import parse_class_label, parse_number_label
from harness.data.readers.text_lines import read_lines
from harness.data.readers.tokenizer import Tokenizer, make_token_inputs
from harness.data.sample import Array, Sample, Tensors, digest_sample
from harness.data.splitting import Catalog
from harness.data.task import Task

# Half of a surrogate pair is not a character, but an escape in JSON can give one.
_SURROGATE = re.compile("[\ud800-\udfff]")


class _TextRow(NamedTuple):
    """One row of the file: the words by which messages call it, its one or two texts, and its label."""

    origin: str
    texts: list[str]
    label: Array | None

    @property
    def joined_text(self) -> str:
        """The texts as one string, which identifies the row in the fingerprint and in a split."""
        return "\0".join(self.texts)


class Text(Dataset):
    """A dataset of texts, from a table with a sample in each row or from a plain file with one on each line.

    A sample has `input_ids`, `attention_mask`, `token_type_ids` and `position_ids`, of which the model takes those
    that it has. This dataset needs the extra `tokenizers`.

    Args:
        path: A .csv, .tsv, .jsonl or .parquet table, or a file of any other name, which is plain text. A relative path
            starts at the suite's file. The shards of a Parquet table are given with a `*`, as in "test-*.parquet".
        tokenizer: A tokenizer.json, its folder, or a function that returns such a path.
        text: The column of text, by name or by number from 0, or a pair of columns. The default is "text".
        label: The column of labels, which are numbers or the words in `classes`.
        header: Whether a table has a header. It is needed only if all columns are given by number.
        classes: The labels that are words, in the model's order.
        pair: How two columns of text are fed: "joined" into one sequence, or "stacked" as two rows of one feed.
        max_length: The number of tokens at which a text is cut. The default is the truncation in tokenizer.json, or
            else `model_max_length` in the tokenizer_config.json beside it.
        pad: Whether to fill each sample up to `max_length`. Otherwise samples keep their own lengths.
        window: For a language model, a number of tokens. The samples are then runs of that many tokens of the whole
            text, each labelled with its own tokens.
        encoding: The file's encoding, as the name of any codec that Python knows, such as "cp1252", "shift_jis" or
            "utf-32". It is not needed for UTF-8, or for UTF-16 with a byte-order mark.
        target: For a model that writes text, such as a translator, the column of the text that it should write. It
            takes the place of `label`.
        prefix: Words to put before each text, such as T5's "translate English to German: ".

    Example:
        >>> from harness import data
        >>> reviews = data.Text("reviews.csv", "tokenizer.json", label="mood", classes=["negative", "positive"])
        >>> articles = data.Text("articles.txt", "tokenizer.json", window=128, encoding="cp1252")
        >>> translations = data.Text("pairs.tsv", "tokenizer.json", text="english", target="german")
    """

    _libraries = ("tokenizers",)

    def __init__(
        self,
        path: str | PathLike[str],
        tokenizer: str | PathLike[str] | Callable[[], str | PathLike[str]],
        *,
        text: Column | Sequence[Column] | None = None,
        label: Column | None = None,
        header: bool = False,
        classes: Sequence[str] | None = None,
        pair: Literal["joined", "stacked"] = "joined",
        max_length: int | None = None,
        pad: bool = False,
        window: int | None = None,
        encoding: str | None = None,
        target: Column | None = None,
        prefix: str = "",
    ) -> None:
        super().__init__()
        self._path = arguments.validate_path("path", path)
        if not callable(tokenizer):
            tokenizer = arguments.validate_path("tokenizer", tokenizer)
        self._tokenizer = tokenizer
        self._text_columns = _list_text_columns(text)
        if target is not None and (label is not None or classes is not None):
            raise DeclarationError("A target is the label of its sample.", "Leave out label and classes.")
        self._label_column = label if target is None else target
        if not isinstance(prefix, str) or (prefix and window is not None):
            raise DeclarationError(f"prefix is {prefix!r}.", "Give the words to put before each text, and no window.")
        self._prefix = prefix
        self._classes = classes
        self._has_header = arguments.validate_bool("header", header)
        self._pad = arguments.validate_bool("pad", pad)
        self._is_stacked = arguments.validate_choice("pair", pair, ("joined", "stacked")) == "stacked"
        self._max_length = _validate_optional_count("max_length", max_length)
        self._window = _validate_optional_count("window", window)
        if encoding is not None:
            validate_encoding("encoding", encoding)
        self._encoding = encoding
        self._may_have_labels = self._label_column is not None or window is not None
        if window is not None:
            self._task = Task.NEXT_TOKEN
        elif target is not None:
            self._task = Task.TEXT_TO_TEXT
        self._require_consistent_arguments(text)

    @property
    def _columns(self) -> list[Column]:
        """The columns to read: those of the text, and then that of the label if there is one."""
        if self._label_column is None:
            return self._text_columns
        return [*self._text_columns, self._label_column]

    def _require_consistent_arguments(self, text: object) -> None:
        """Refuse wrong columns and classes, and arguments that do not go together. `text` is as the user gave it."""
        has_label = self._label_column is not None
        if len(self._text_columns) not in (1, 2) or not all(is_column(column) for column in self._columns):
            raise DeclarationError(
                f"text is one column or two, and label is one, but text is {text!r} "
                f"and label is {self._label_column!r}.",
                'Give names or numbers from 0, as in text=("question", "answer"), label=2.',
            )
        expects_table = text is not None or has_label or self._has_header
        if expects_table and is_plain_text(self._path):
            raise DeclarationError(
                f"{self._path.name} is read as plain text, which has no columns.", "Name a table .csv, .tsv or .jsonl."
            )
        if self._is_stacked and len(self._text_columns) != 2:
            raise DeclarationError("Only a pair can be stacked.", "Give `text` two columns.")
        if self._classes is not None and not (has_label and _are_class_names(self._classes)):
            raise DeclarationError(
                f"classes is {self._classes!r}.",
                'Give `label` a column, and list each of its values once, as in ["negative", "positive"].',
            )
        conflicts_with_window = len(self._columns) > 1 or self._max_length is not None or self._pad
        if self._window is not None and (self._window < 2 or conflicts_with_window):
            raise DeclarationError(
                "A window is two tokens or more of one column of text, and is its own label.",
                "Leave out label, max_length and pad.",
            )

    def _describe(self, root: Path) -> str:
        return display_path(root / self._path)

    def _read_catalog(self, root: Path) -> Catalog:
        if self._window:
            return super()._read_catalog(root)
        return ((row.joined_text, row.label) for row in self._read_text_rows(root))

    def _read_samples(self, root: Path, positions: Container[int] | None) -> Iterator[Sample]:
        tokenizer = self._load_tokenizer(root)
        if self._window:
            yield from self._read_windows(root, tokenizer, self._window, positions)
            return
        for position, row in enumerate(self._read_text_rows(root)):
            if positions is None or position in positions:
                with wrap_errors(f"The tokenizer failed on {row.origin}", "Correct the text, or max_length."):
                    inputs = self._tokenize(tokenizer, [self._prefix + row.texts[0], *row.texts[1:]])
                text_bytes = np.frombuffer(row.joined_text.encode(), np.uint8)
                yield Sample(inputs, row.label, digest_sample(text_bytes, row.label), row.origin)

    def _load_token_speller(self, root: Path) -> TokenSpeller:
        return self._load_tokenizer(root).decode

    def _load_tokenizer(self, root: Path) -> Tokenizer:
        if callable(self._tokenizer):
            with wrap_errors("The function that gives the tokenizer failed", "Fix it, so that it returns a path."):
                path = root / self._tokenizer()
        else:
            path = root / self._tokenizer
        tokenizer = Tokenizer(path, self._max_length, truncate=not self._window)
        if self._pad and not tokenizer.max_length:
            raise HarnessError(
                f"The tokenizer {display_path(path)} has no length to pad to.", "Give data.Text a max_length."
            )
        return tokenizer

    def _tokenize(self, tokenizer: Tokenizer, texts: list[str]) -> Tensors:
        """Return the model's inputs for the one or two texts of a row."""
        min_length = 0
        if self._pad and tokenizer.max_length:
            min_length = tokenizer.max_length
        if not self._is_stacked:
            return tokenizer.pad(tokenizer.encode(texts), min_length)

        first = tokenizer.encode([texts[0]])
        second = tokenizer.encode([texts[1]])
        # The two rows of one feed need the same length, even without `pad`.
        length = min_length or max(len(first["input_ids"]), len(second["input_ids"]))
        first = tokenizer.pad(first, length)
        second = tokenizer.pad(second, length)
        return {name: np.stack([first[name], second[name]]) for name in first}

    def _read_windows(
        self, root: Path, tokenizer: Tokenizer, window: int, positions: Container[int] | None
    ) -> Iterator[Sample]:
        """Tokenize the whole text at once, and yield each run of `window` tokens. A shorter last run is left out."""
        dataset_name = self._describe(root)
        whole_text = self._read_whole_text(root)
        token_ids = tokenizer.encode([whole_text], special_tokens=False)["input_ids"]
        if len(token_ids) < window:
            raise HarnessError(
                f"{dataset_name} has {pluralize(len(token_ids), 'token')}, and a window needs {window}.",
                "Use a smaller window.",
            )
        text_digest = xxhash.xxh3_128_digest(whole_text.encode())
        for position in range(len(token_ids) // window):
            if positions is None or position in positions:
                start = position * window
                window_ids = token_ids[start : start + window]
                inputs = make_token_inputs(window_ids, np.zeros_like(window_ids))
                digest = text_digest + digest_sample(np.array([window, position], np.int64), None)
                yield Sample(inputs, window_ids.copy(), digest, f"window {position} of {dataset_name}")

    def _read_whole_text(self, root: Path) -> str:
        """Return all of a plain file, or the text of each row of a table on a line of its own."""
        path = root / self._path
        if is_plain_text(path):
            return "".join(read_lines(path, self._encoding))
        return "".join(f"{row.texts[0]}\n" for row in self._read_text_rows(root))

    def _read_text_rows(self, root: Path) -> Iterator[_TextRow]:
        """Yield the texts and the label of each row, and refuse a row that lacks one of them."""
        dataset_name = self._describe(root)
        unit = "row" if is_parquet(self._path) else "line"
        for line_number, cells in read_rows(root / self._path, self._columns, self._has_header, self._encoding):
            origin = f"{unit} {line_number} of {dataset_name}"
            texts = []
            for index, column in enumerate(self._text_columns):
                texts.append(self._parse_text(cells[index], column, origin))
            label = None
            if self._label_column is not None:
                label = self._parse_label(cells[-1], origin)
            yield _TextRow(origin, texts, label)

    def _parse_text(self, cell: object, column: Column, origin: str) -> str:
        if isinstance(cell, str) and not _SURROGATE.search(cell):
            text = cell.strip()
            # With windows, an empty cell is only an empty line of the whole text.
            if text or self._window:
                return text
        raise HarnessError(f"In {origin}, the column {column!r} holds no text.", "Fix or remove that row.")

    def _parse_label(self, cell: object, origin: str) -> Array:
        word = str(cell).strip()
        if cell is None or not word:
            raise HarnessError(
                f"In {origin}, the column {self._label_column!r} holds no label.", "Fix or remove that row."
            )
        if self._task is Task.TEXT_TO_TEXT:
            return np.array(word)
        if self._classes:
            return parse_class_label(word, self._classes, origin)
        return parse_number_label(word, origin)


def _list_text_columns(text: object) -> list[Any]:
    if text is None:
        return ["text"]
    if isinstance(text, list | tuple):
        return list(text)
    return [text]


def _validate_optional_count(name: str, value: object) -> int | None:
    if value is None:
        return None
    return arguments.validate_count(name, value)


def _are_class_names(classes: object) -> bool:
    """Return whether this is a list of one or more words that differ in more than their letter case."""
    if not isinstance(classes, list | tuple) or not all(isinstance(name, str) for name in classes):
        return False
    distinct_names = {name.casefold() for name in classes}
    return len(classes) > 0 and len(distinct_names) == len(classes)
