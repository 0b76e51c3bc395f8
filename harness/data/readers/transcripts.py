"""The table of a `data.Audio`, which names sound files and gives the transcript of each.

Transcripts are full of commas and quotation marks, so counting cells would be a poor guide to the separator. But one
column names files. The right separator is the one that gives the most names of files that exist.
"""

import json
from collections import Counter
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from harness.core.errors import HarnessError
from harness.core.files import require_folder
from harness.core.text import display_path, pluralize, quote_names
from harness.data.readers.columns import Column, find_column
from harness.data.readers.delimited import Dialect, TableRow, split_rows
from harness.data.readers.header import drop_header, find_similar_names
from harness.data.readers.image_classes import normalize_name
from harness.data.readers.table import is_json_lines, read_rows
from harness.data.readers.text_lines import read_lines

SOUND_SUFFIXES = (".wav", ".flac", ".WAV", ".FLAC")
TABLE_SUFFIXES = (".csv", ".tsv", ".jsonl")
# Where published datasets keep their sound files, seen from the table.
_SOUND_FOLDERS = (".", "wavs", "wav", "clips", "audio", "flac")
# The usual headers of the two columns, with the likeliest first.
_FILE_HEADERS = (
    "file_name",
    "filename",
    "file",
    "path",
    "audio_filepath",
    "audio_path",
    "wav_filename",
    "audio",
    "wav",
)
_TEXT_HEADERS = ("text", "transcript", "transcription", "sentence", "utterance", "normalized_text")
_DELIMITERS = ("|", "\t", ",", ";")
# This many rows at the top of a table decide its separator and its columns.
_TOP_ROWS = 30
_MAX_NAME_LENGTH = 240


class TranscriptColumns(NamedTuple):
    """The columns that the user chose for the files and for their transcripts. None stands for a column to find."""

    file: Column | None = None
    text: Column | None = None


class Clip(NamedTuple):
    """A sound file, and its transcript if the dataset has a table."""

    path: Path
    transcript: str | None


def list_clips(path: Path, columns: TranscriptColumns, encoding: str | None) -> list[Clip]:
    """Return the clips of the dataset at a path, which is a table or a folder."""
    table: Path | None = path
    if path.is_dir() or not path.suffix:
        require_folder(path, "dataset")
        table = find_table(path)
    if table is None:
        return [Clip(sound, None) for sound in list_sound_files(path)]
    if is_json_lines(table):
        rows = _read_json_rows(table, columns, encoding)
    else:
        rows = _read_delimited_rows(table, columns, encoding)
    return [_make_clip(row, table) for row in rows]


def find_table(folder: Path) -> Path | None:
    """Return the table of transcripts in a folder, or None if it has none."""
    files = sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    tables = [path for path in files if path.suffix.lower() in TABLE_SUFFIXES]
    tables = [path for path in tables if path.stem.lower() == "metadata"] or tables
    if len(tables) > 1:
        names = quote_names(path.name for path in tables)
        raise HarnessError(f"The folder {display_path(folder)} holds several tables: {names}.", "Name the one to use.")
    return next(iter(tables), None)


def list_sound_files(folder: Path) -> list[Path]:
    """Return the sound files in a folder at any depth, without hidden ones, in the same order on every machine."""
    sounds = []
    for path in folder.rglob("*"):
        is_hidden = any(part.startswith((".", "__MACOSX")) for part in path.relative_to(folder).parts)
        if path.suffix.lower() in SOUND_SUFFIXES and not is_hidden:
            sounds.append(path)
    return sorted(sounds, key=lambda path: normalize_name(path.as_posix()))


def names_sound_files(table: Path) -> bool:
    """Return whether a file is a table in which some cell names a sound file that exists."""
    with suppress(HarnessError, OSError):
        if is_json_lines(table):
            rows = _read_json_rows(table, TranscriptColumns(), None)
        else:
            rows = _split_top_rows(table, _choose_delimiter(table, None), None)
        return bool(_count_files_by_column(rows[:_TOP_ROWS], table))
    return False


def _find_sound_file(name: object, table: Path) -> Path | None:
    """Return the sound file that a cell names, with or without its folder and its suffix, or None if there is none."""
    if not isinstance(name, str) or not 0 < len(name.encode(errors="replace")) <= _MAX_NAME_LENGTH or "\0" in name:
        return None
    name = name.replace("\\", "/")
    for folder in _SOUND_FOLDERS:
        for suffix in ("", *SOUND_SUFFIXES):
            path = table.parent / folder / f"{name}{suffix}"
            if path.is_file():
                return path
    return None


def _make_clip(row: TableRow, table: Path) -> Clip:
    """Make the clip of a row whose two cells are the name of a file and its transcript."""
    name, transcript = row.cells
    subject = f"Line {row.line_number} of {display_path(table)}"
    path = _find_sound_file(name, table)
    if path is None:
        raise HarnessError(
            f"{subject} names the sound file {name!r}, which is neither beside the table nor in a folder such as wavs.",
            "Put the file there, or remove the line. If the line is a header, name its columns with `file` and `text`.",
        )
    if not isinstance(transcript, str) or not transcript.strip():
        raise HarnessError(f"{subject} has no transcript for {name!r}.", "Fix or remove that line.")
    return Clip(path, transcript.strip())


def _read_json_rows(table: Path, columns: TranscriptColumns, encoding: str | None) -> list[TableRow]:
    first_line = next((line for line in read_lines(table, encoding) if line.strip()), "")
    names: list[str] = []
    with suppress(ValueError, TypeError):  # `read_rows` says what is wrong with such a line.
        names = list(dict(json.loads(first_line)))
    file_column = _choose_by_header(columns.file, _FILE_HEADERS, names)
    text_column = _choose_by_header(columns.text, _TEXT_HEADERS, names)
    chosen_columns = [
        _FILE_HEADERS[0] if file_column is None else file_column,
        _TEXT_HEADERS[0] if text_column is None else text_column,
    ]
    return list(read_rows(table, chosen_columns, header=False, encoding=encoding))


def _read_delimited_rows(table: Path, columns: TranscriptColumns, encoding: str | None) -> list[TableRow]:
    """Return the name of the file and the transcript for each row below any title and header."""
    rows = _split_all_rows(table, _choose_delimiter(table, encoding), encoding)
    header = _find_header(rows[:_TOP_ROWS], columns, table)
    if header is None:
        rows = _drop_title(rows, table)
        header = TableRow(line_number=0, cells=[])
    rows = list(drop_header(rows, header))
    if not rows:
        return []
    width = len(header.cells) or Counter(len(row.cells) for row in rows).most_common(1)[0][0]
    file_index, text_index = _find_columns(rows, header, width, columns, table)

    chosen_rows = []
    for line_number, cells in rows:
        if any(cells[width:]) or len(cells) <= max(file_index, text_index):
            raise HarnessError(
                f"Line {line_number} of {display_path(table)} has {pluralize(len(cells), 'column')}, "
                f"and the table has {width}.",
                "Put quotes around a transcript that holds the separator, and remove what is not a sample.",
            )
        chosen_rows.append(TableRow(line_number, [cells[file_index], cells[text_index]]))
    return chosen_rows


def _choose_delimiter(table: Path, encoding: str | None) -> str:
    """Return the separator with which the most cells name sound files. If none does, the commonest one is taken."""

    def rank(delimiter: str) -> tuple[int, int]:
        rows = [row for row in _split_top_rows(table, delimiter, encoding) if len(row.cells) > 1]
        return _count_files_by_column(rows, table).total(), len(rows)

    return max(_DELIMITERS, key=rank)


def _split_top_rows(table: Path, delimiter: str, encoding: str | None) -> list[TableRow]:
    """Split the first lines at a separator, whatever their quotation marks mean."""
    rows = islice(split_rows(table, Dialect(delimiter, has_quoting=False), encoding), _TOP_ROWS)
    return [TableRow(line_number, [cell.strip('"') for cell in cells]) for line_number, cells in rows]


def _split_all_rows(table: Path, delimiter: str, encoding: str | None) -> list[TableRow]:
    """Split a whole table. With pipes or tabs, quotation marks are often only text, as they are in LJ Speech."""
    if delimiter in ",;":
        return list(split_rows(table, Dialect(delimiter), encoding))
    plain_rows = list(split_rows(table, Dialect(delimiter, has_quoting=False), encoding))
    try:
        quoted_rows = list(split_rows(table, Dialect(delimiter), encoding))
    except HarnessError:
        return plain_rows
    # A quotation that goes on in the next clip would swallow the separators up to there.
    if any(delimiter in cell for row in quoted_rows for cell in row.cells):
        return plain_rows
    return quoted_rows


def _find_header(top_rows: list[TableRow], columns: TranscriptColumns, table: Path) -> TableRow | None:
    """Return the row that names the columns, if one lies above the first sample."""
    user_names = [column for column in columns if isinstance(column, str)]
    usual_names = (*user_names, *_TEXT_HEADERS, *_FILE_HEADERS)
    for row in top_rows:
        if _count_files_by_column([row], table):
            break
        has_usual_name = any(find_similar_names(name, row.cells) for name in usual_names)
        if has_usual_name and sum(1 for cell in row.cells if cell) > 1:
            return row
    return None


def _drop_title(rows: list[TableRow], table: Path) -> list[TableRow]:
    """Leave out the rows at the top that have one filled cell, which names no sound file."""
    for index, row in enumerate(rows):
        if sum(1 for cell in row.cells if cell) > 1 or _count_files_by_column([row], table):
            return rows[index:]
    return rows


def _find_columns(
    rows: list[TableRow], header: TableRow, width: int, columns: TranscriptColumns, table: Path
) -> tuple[int, int]:
    """Return the indices of the column of the files, and of that of the transcripts."""
    subject = f"The table {display_path(table)}"
    if width < len(columns):
        raise HarnessError(
            f"{subject} has only one column.", "Give a file and its transcript on each line, with a pipe between them."
        )
    file_column = _choose_by_header(columns.file, _FILE_HEADERS, header.cells)
    if file_column is None:
        file_counts = _count_files_by_column(rows[:_TOP_ROWS], table)
        file_column = max(file_counts, key=file_counts.__getitem__, default=0)
    file_index = find_column(file_column, header.cells, width, subject)
    text_column = _choose_by_header(columns.text, _TEXT_HEADERS, header.cells)
    if text_column is None:
        text_column = 1 if file_index == 0 else 0
        _require_words(rows, text_column, subject)
    return file_index, find_column(text_column, header.cells, width, subject)


def _require_words(rows: list[TableRow], index: int, subject: str) -> None:
    """Refuse to guess that a column has the transcripts if it has single words, and a later one has sentences."""
    filled_rows = [row for row in rows[:_TOP_ROWS] if len(row.cells) > index]
    has_only_single_words = all(" " not in row.cells[index] for row in filled_rows)
    has_sentences_further_on = any(" " in cell for row in filled_rows for cell in row.cells[2:])
    if has_only_single_words and has_sentences_further_on:
        raise HarnessError(
            f"{subject} has no column named 'text' or the like, and its column {index} does not look like transcripts.",
            "Give data.Audio the name of their column, or its number counted from 0, as in text=2.",
        )


def _choose_by_header(column: Column | None, usual_names: tuple[str, ...], header: list[str]) -> Column | None:
    """Return the column that the user chose, or else the likeliest usual name that the header has."""
    if column is not None:
        return column
    return next((name for name in usual_names if find_similar_names(name, header)), None)


def _count_files_by_column(rows: list[TableRow], table: Path) -> Counter[int]:
    counts = Counter[int]()
    for row in rows:
        for index, cell in enumerate(row.cells):
            path = _find_sound_file(cell, table)
            if path is not None and path.suffix.lower() in SOUND_SUFFIXES:
                counts[index] += 1
    return counts
