"""The reading of chosen columns from Parquet files, as Hugging Face datasets store them, a few rows at a time.

A large table is several files, its *shards*. A path may therefore have a `*` in its name, as in "data/test-*.parquet".
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from harness.core.errors import HarnessError
from harness.core.extras import import_extra
from harness.core.files import require_file
from harness.core.text import display_path, sort_by_numbers
from harness.data.readers.columns import Column, find_column
from harness.data.readers.delimited import TableRow

PARQUET_SUFFIX = ".parquet"
_ROWS_PER_BATCH = 32
_BUFFER_BYTES = 1 << 20


def is_parquet(path: Path) -> bool:
    """Return whether a path has the suffix of a Parquet table."""
    return path.suffix.lower() == PARQUET_SUFFIX


def list_shards(path: Path) -> list[Path]:
    """Return the files that a path stands for, in order."""
    if "*" not in path.name or path.exists():
        require_file(path, "dataset")
        return [path]
    names = sorted(shard.name for shard in path.parent.glob(path.name) if not shard.name.startswith("."))
    if not names:
        raise HarnessError(f"No file matches the dataset {display_path(path)}.", "Correct the path.")
    return [path.with_name(name) for name in sort_by_numbers(names)]


def read_parquet_rows(path: Path, columns: Sequence[Column]) -> Iterator[TableRow]:
    """Yield the cells of some columns for each row, numbered from 1, unless all of those cells are null."""
    row_number = 0
    for shard in list_shards(path):
        with _open_shard(shard) as file:
            names = file.schema_arrow.names
            subject = f"The dataset {display_path(shard)}"
            chosen_names = [names[find_column(column, names, len(names), subject)] for column in columns]
            for batch in file.iter_batches(_ROWS_PER_BATCH, columns=list(dict.fromkeys(chosen_names))):
                for record in batch.to_pylist():
                    row_number += 1
                    cells = [record[name] for name in chosen_names]
                    if any(cell is not None for cell in cells):
                        yield TableRow(row_number, cells)


def read_first_record(path: Path) -> dict[str, Any]:
    """Return the first row of a table by the names of its columns, which shows what each holds."""
    with _open_shard(list_shards(path)[0]) as file:
        for batch in file.iter_batches(batch_size=1):
            record: dict[str, Any] = batch.to_pylist()[0]
            return record
    raise HarnessError(f"The dataset {display_path(path)} has no samples.", "Give the suite data to run on.")


@contextmanager
def _open_shard(path: Path) -> Iterator[Any]:
    """Open one file. Damage that shows while the block reads it becomes a `HarnessError` too."""
    pyarrow = import_extra("pyarrow", "A Parquet table", extra="parquet")
    from pyarrow import parquet

    require_file(path, "dataset")
    try:
        # With a buffer, a column of a row group is read in pieces, and not whole.
        with parquet.ParquetFile(path, buffer_size=_BUFFER_BYTES, pre_buffer=False) as file:
            yield file
    except (pyarrow.ArrowException, OSError, UnicodeDecodeError) as error:
        raise HarnessError(
            f"The dataset {display_path(path)} is damaged, or is not a Parquet file ({error}).",
            "Download or save it again.",
        ) from error
