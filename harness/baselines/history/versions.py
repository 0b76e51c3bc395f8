"""One stored version of a baseline, with only the parts that its history shows.

A history has thousands of versions and decides no verdict, so they are spared the strict reading of `file_format`.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from harness.baselines.table_comparison import PRESENCE
from harness.core.observation import RECIPE, TABLES, Row

# A JSON integer can be larger than any float.
_NUMBER_BOUND = 1e308


@dataclass(frozen=True)
class Version:
    """What a baseline held at one commit. `recipe` is from its provenance, and `tables` has its rows."""

    metrics: Mapping[str, float]
    tolerances: Mapping[str, Any]
    accepted: Mapping[str, Any]
    data: object
    recipe: object
    tables: Mapping[str, Sequence[Row]] = field(repr=False)

    @property
    def acceptance_id(self) -> tuple[object, object]:
        """What tells one acceptance from the next. It stays the same while later refreshes only improve the figures."""
        return self.accepted.get("reason"), self.accepted.get("first") or self.accepted.get("digest")


class RowChange(NamedTuple):
    """A figure of a layer, slice, input or output that differs between two versions."""

    table: str
    row: str
    figure: str
    before: Any
    after: Any


def parse_version(content: bytes) -> Version | None:
    """Read a version, or return None if it is damaged or is no baseline."""
    try:
        document = json.loads(content)
        version = Version(
            metrics=dict(document["metrics"]),
            tolerances=dict(document["tolerances"]),
            accepted=dict(document.get("accepted", {})),
            data=document.get("data"),
            recipe=document.get("provenance", {}).get(RECIPE),
            tables={table: document[table] for table in TABLES if table in document},
        )
        has_named_rows = all(type(row["name"]) is str for rows in version.tables.values() for row in rows)
    except (ValueError, RecursionError, KeyError, TypeError, AttributeError):
        return None
    has_finite_metrics = all(
        type(value) in (int, float) and abs(value) < _NUMBER_BOUND for value in version.metrics.values()
    )
    return version if has_named_rows and has_finite_metrics else None


def iter_row_changes(before: Version, after: Version) -> Iterator[RowChange]:
    """Yield each judged figure of a row that differs, and each row that appeared or vanished."""
    for table in TABLES:
        old_rows = before.tables.get(table, ())
        new_rows = after.tables.get(table, ())
        if old_rows == new_rows:
            continue
        old_rows_by_name = {row["name"]: row for row in old_rows}
        for row in new_rows:
            old_row = old_rows_by_name.pop(row["name"], None)
            if old_row is None:
                yield RowChange(table, row["name"], PRESENCE, before=False, after=True)
            elif old_row != row:
                yield from _iter_column_changes(table, old_row, row, before, after)
        for name in old_rows_by_name:
            yield RowChange(table, name, PRESENCE, before=True, after=False)


def _iter_column_changes(table: str, old_row: Row, row: Row, before: Version, after: Version) -> Iterator[RowChange]:
    for column in after.tolerances:
        if column in before.tolerances and old_row.get(column) != row.get(column):
            yield RowChange(table, row["name"], column, old_row.get(column), row.get(column))
