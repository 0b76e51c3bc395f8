"""The reading of chosen columns from a CSV, TSV, JSON Lines, Parquet or plain text file, for `data.Text`.

The suffix of the file's name decides its format. Files are read as people and spreadsheets save them: a table may
have a title above its header, empty rows, a last row of totals, and column names in another letter case. Every file
is read as a stream.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path

from harness.core.errors import HarnessError
from harness.core.text import display_path, pluralize
from harness.data.readers.columns import Column, MissingColumnError, find_column
from harness.data.readers.delimited import DIALECTS_BY_SUFFIX, Dialect, TableRow, find_layout, split_rows
from harness.data.readers.header import choose_header, drop_header, has_names, refuse_heading
from harness.data.readers.parquet import is_parquet, read_parquet_rows
from harness.data.readers.text_lines import read_lines
from harness.data.readers.totals import drop_totals

_JSON_LINES_SUFFIXES = (".jsonl", ".ndjson", ".json")
# How far down a header may lie, below a title and notes.
_MAX_HEADER_ROW = 20


def is_json_lines(path: Path) -> bool:
    """Return whether a file's suffix is that of a table with a JSON value on each line."""
    return path.suffix.lower() in _JSON_LINES_SUFFIXES


def is_plain_text(path: Path) -> bool:
    """Return whether a file is read as plain text, because its suffix is not that of a table."""
    suffix = path.suffix.lower()
    return suffix not in DIALECTS_BY_SUFFIX and suffix not in _JSON_LINES_SUFFIXES and not is_parquet(path)


def read_rows(path: Path, columns: Sequence[Column], header: bool, encoding: str | None = None) -> Iterator[TableRow]:
    """Yield the cells of some columns, for each row that is not empty.

    Args:
        path: The file.
        columns: The columns, in the order in which each row is to have them. Plain text ignores this: its rows have
            one cell, which is the whole line.
        header: Whether a CSV or TSV file has a header. A column that is given by name implies that it has.
        encoding: The name of a Python codec. Without it the file is UTF-8, or UTF-16 if its byte-order mark says so.
    """
    if is_parquet(path):
        return read_parquet_rows(path, columns)
    if is_json_lines(path):
        return drop_totals(_read_json_rows(path, columns, encoding), path)
    if is_plain_text(path):
        return _read_plain_rows(path, encoding)
    return _read_delimited_rows(path, columns, header, encoding)


def has_columns(path: Path, names: Sequence[str]) -> bool:
    """Return whether a table has columns with all of these names. Any other fault of it is raised."""
    try:
        next(read_rows(path, names, header=False), None)
    except MissingColumnError:
        return False
    return True


def _read_plain_rows(path: Path, encoding: str | None) -> Iterator[TableRow]:
    for line_number, line in enumerate(read_lines(path, encoding), 1):
        if line.strip():
            yield TableRow(line_number, [line])


def _read_json_rows(path: Path, columns: Sequence[Column], encoding: str | None) -> Iterator[TableRow]:
    """Yield the rows of a JSON Lines file. A line holds an object, a list of cells, or a single cell."""
    file_name = display_path(path)
    for line_number, line in enumerate(read_lines(path, encoding), 1):
        if not line.strip():
            continue
        subject = f"Line {line_number} of {file_name}"
        try:
            record = json.loads(line)
        except (ValueError, RecursionError):
            raise HarnessError(f"{subject} is not JSON.", "Put one whole JSON object on each line.") from None

        names: list[str] = []
        if isinstance(record, Mapping) and record:
            names = list(record)
            cells = list(record.values())
        elif isinstance(record, list):
            cells = record
            if any(isinstance(cell, dict) for cell in cells):
                raise HarnessError(
                    f"{subject} holds a list of records.", "Put each on a line of its own, as JSON Lines."
                )
        else:
            cells = [record]
        chosen_cells = []
        for column in columns:
            index = find_column(column, names, len(cells), subject)
            chosen_cells.append(cells[index])
        yield TableRow(line_number, chosen_cells)


def _read_delimited_rows(
    path: Path, columns: Sequence[Column], has_header: bool, encoding: str | None
) -> Iterator[TableRow]:
    """Yield the rows of a CSV or TSV file that lie below its header, and refuse a row of the wrong width."""
    column_names = [column for column in columns if isinstance(column, str)]

    def read_top_rows(dialect: Dialect) -> list[TableRow]:
        return list(islice(split_rows(path, dialect, encoding), _MAX_HEADER_ROW))

    def finds_header(dialect: Dialect) -> bool:
        return bool(column_names) and any(has_names(row, column_names) for row in read_top_rows(dialect))

    layout = find_layout(path, encoding, finds_header)
    top_rows = read_top_rows(layout.dialect)
    header = TableRow(line_number=0, cells=[])
    width = layout.width
    width_source = "the table"
    if has_header or column_names:
        if top_rows:
            header = choose_header(top_rows, column_names, layout.width)
        width_source = f"the header in line {header.line_number}"
        width = len(header.cells)

    subject = f"The dataset {display_path(path)}"
    if path.suffix.lower() != ".csv" and width == 1 and len(set(columns)) > 1:
        raise HarnessError(
            f"{subject} is named as a table with tabs between its columns, but its rows have none.",
            "If commas or semicolons separate them, give the file the suffix .csv.",
        )
    indices = [find_column(column, header.cells, width, subject) for column in columns]
    if not header.cells:
        refuse_heading(top_rows, path)
    last_index = max(indices)
    body_rows = drop_header(split_rows(path, layout.dialect, encoding), header)
    for line_number, cells in drop_totals(body_rows, path):
        # A row may have extra cells if they are empty, and may lack cells that are not needed.
        has_extra_text = any(cells[width:])
        lacks_a_column = len(cells) <= last_index
        if has_extra_text or lacks_a_column:
            column_count = pluralize(len(cells), "column")
            raise HarnessError(
                f"Line {line_number} of {display_path(path)} has {column_count}, and {width_source} has {width}.",
                "Put quotes around text that holds the separator, and remove what is not a sample.",
            )
        yield TableRow(line_number, [cells[index] for index in indices])
