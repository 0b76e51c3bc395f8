"""The guess of `harness init` at what a Parquet table holds, from its files' names and its first row."""

import re
from pathlib import Path
from typing import NamedTuple

from harness.core.errors import HarnessError
from harness.core.text import display_path, quote_names
from harness.data.readers.image_table import get_image_bytes
from harness.data.readers.parquet import PARQUET_SUFFIX, is_parquet, read_first_record
from harness.scaffold.label_tables import LABEL_NAMES
from harness.scaffold.text_columns import TEXT_NAMES

# The end of a shard's name, as in "test-00001-of-00004" or "0001".
_SHARD_NUMBER = re.compile(r"\d+(-of-\d+(-[0-9a-f]+)?)?$")
_NAMES_OF_NO_TEXT = ("id", "idx", "uid", "label_text", *LABEL_NAMES)


class TableContents(NamedTuple):
    """The columns of a table by what they hold. Labels that are hidden count as none."""

    path: Path
    image_column: str | None
    text_columns: list[str]
    label_column: str | None

    def choose_text_columns(self) -> list[str | int]:
        """Return the column with a usual name for text, or else the only column of text or the only two."""
        for name in self.text_columns:
            if name.lower() in TEXT_NAMES:
                return [name]
        if len(self.text_columns) in (1, 2):
            return list(self.text_columns)
        if not self.text_columns:
            raise HarnessError(
                f"The table {display_path(self.path)} has no column of text, and none with the bytes of images.",
                "Save its arrays with numpy.savez, and give that file.",
            )
        raise HarnessError(
            f"The table {display_path(self.path)} has several columns of text: {quote_names(self.text_columns)}.",
            "Name one of them, or a pair, with --text.",
        )


def inspect_table(path: Path) -> TableContents:
    """Find what the columns of a table hold."""
    record = read_first_record(path)
    image_columns = [name for name, cell in record.items() if get_image_bytes(cell) is not None]
    text_columns = [name for name, cell in record.items() if isinstance(cell, str)]
    label_column = None
    for name, cell in record.items():
        # The test split of a benchmark has -1 in place of each label.
        if name.lower() in LABEL_NAMES and isinstance(cell, int | float) and cell >= 0:
            label_column = label_column or name
    usable_text_columns = [name for name in text_columns if name.lower() not in _NAMES_OF_NO_TEXT]
    return TableContents(path, next(iter(image_columns), None), usable_text_columns, label_column)


def find_shard_pattern(path: Path) -> Path:
    """Return the path with a `*` of the table whose shards a folder holds. Any other path is returned as it is."""
    if not path.is_dir():
        return path
    # A repository on the hub has its tables in a folder "data".
    for folder in (path, path / "data"):
        shards = [file for file in folder.glob("[!.]*") if is_parquet(file)]
        patterns = sorted({_make_pattern(shard) for shard in shards})
        if len(shards) == 1:
            return shards[0]
        if len(patterns) == 1:
            return folder / patterns[0]
        if patterns:
            raise HarnessError(
                f"The folder {display_path(folder)} holds several tables: {quote_names(patterns)}.",
                f'Give one of them, as in --data "{display_path(folder / patterns[-1])}".',
            )
    return path


def _make_pattern(shard: Path) -> str:
    return _SHARD_NUMBER.sub("*", shard.stem, count=1) + PARQUET_SUFFIX
