"""The output of `harness history`: a table for each baseline, with a row for each commit that changed it."""

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any

from harness.baselines.branch.git import FULL_CLONE_HINT
from harness.baselines.history.reading import BaselineHistory, HistoryEntry
from harness.baselines.history.versions import RowChange, iter_row_changes
from harness.baselines.table_comparison import PRESENCE
from harness.core.observation import PROFILES
from harness.core.quantities import format_figure
from harness.core.text import escape_unprintable, pluralize
from harness.report.figures import ABSENT, format_value
from harness.report.table import align_columns

SHALLOW_NOTE = (
    "This clone is shallow, so earlier commits are missing, and the drift counts only from the oldest one here. "
    f"Run `git fetch --unshallow`. {FULL_CLONE_HINT}"
)
SHORT_COMMIT_LENGTH = 10

_MAX_ROW_CHANGES = 2
_DRIFT_DIGITS = 3


def format_histories(histories: Sequence[BaselineHistory], verbose: bool, is_shallow: bool) -> str:
    """Write the table of each baseline that has changed. If none has, or with `verbose`, write those of all."""
    shown_histories = [history for history in histories if len(history.entries) > 1]
    if verbose or not shown_histories:
        shown_histories = list(histories)
    paragraphs = [format_history(history, verbose) for history in shown_histories]
    hidden_count = len(histories) - len(shown_histories)
    if hidden_count:
        paragraphs.append(f"{pluralize(hidden_count, 'other baseline')} never changed, which -v shows.")
    if is_shallow:
        paragraphs.append(SHALLOW_NOTE)
    return "\n\n".join(paragraphs)


def format_history(history: BaselineHistory, verbose: bool) -> str:
    """Write a baseline's path on a line, and then its table."""
    drift = history.measure_drift()
    rows = [["date", "commit", *drift, "what else", "reason"]]
    for entry in history.entries:
        metrics = entry.version.metrics if entry.version else {}
        values = [format_value(name, metrics.get(name)) for name in drift]
        commit = entry.commit.hash[:SHORT_COMMIT_LENGTH]
        rows.append([entry.commit.date, commit, *values, _describe_entry(entry, verbose), entry.reason or ""])
    if len(history.entries) > 1:
        drift_cells = [format_drift(name, *ends) for name, ends in drift.items()]
        rows.append(["drift", "", *drift_cells, _describe_drift(history, verbose), ""])

    columns = [column for column in zip(*rows, strict=True) if any(column[1:])]
    lines = align_columns(list(zip(*columns, strict=True)))
    return "\n".join([escape_unprintable(history.path), *(f"  {line}" for line in lines)])


def format_drift(name: str, first: float, last: float) -> str:
    """Write how far a metric has moved in all, as in "-0.013" or "+2 KiB (+12.5%)"."""
    if first == last:
        return "0"
    sign = "+" if last > first else "-"
    text = sign + format_figure(name, abs(last - first), _DRIFT_DIGITS)
    if name.endswith("_bytes") and first:
        text += f" ({last / first - 1:+.1%})"
    return text


def _describe_entry(entry: HistoryEntry, verbose: bool) -> str:
    if entry.version is None:
        return "cannot be read"
    phrases = []
    if entry.former_path:
        phrases.append(f"was {entry.former_path}")
    if entry.has_other_data:
        phrases.append("other data")
    if entry.previous is not None:
        phrases += _describe_row_changes(iter_row_changes(entry.previous, entry.version), verbose)
    return ", ".join(phrases)


def _describe_drift(history: BaselineHistory, verbose: bool) -> str:
    first, last = history.versions[0], history.versions[-1]
    phrases = _describe_row_changes(iter_row_changes(first, last), verbose)
    if first.data != last.data:
        phrases.insert(0, "across other data")
    return ", ".join(phrases)


def _describe_row_changes(changes: Iterable[RowChange], verbose: bool) -> list[str]:
    remaining_changes = iter(changes)
    shown_changes = islice(remaining_changes, None if verbose else _MAX_ROW_CHANGES)
    phrases = [_describe_row_change(change) for change in shown_changes]
    if next(remaining_changes, None) is not None:
        phrases.append("and more, which -v shows")
    return phrases


def _describe_row_change(change: RowChange) -> str:
    if change.figure == PRESENCE:
        return f"{change.row} {'appeared' if change.after else 'vanished'}"
    if change.figure in PROFILES:
        return f"{change.row} {change.figure.removesuffix('_profile')} changed"
    if change.figure.endswith("sketch"):
        return f"{change.row} changed"
    before, after = (_format_cell(change.figure, value) for value in (change.before, change.after))
    return f"{change.row} {change.figure} {before} → {after}"


def _format_cell(figure: str, value: Any) -> str:
    """Write a figure of a row. A version that was edited by hand may hold anything there."""
    return ABSENT if isinstance(value, dict) else format_value(figure, value)


def history_to_dict(history: BaselineHistory) -> dict[str, Any]:
    """Return the entry of one baseline in the output of `--json`."""
    first, last = history.versions[0], history.versions[-1]
    return {
        "baseline": history.path,
        "entries": [_entry_to_dict(entry) for entry in history.entries],
        "drift": {name: _round_off_noise(end - start) for name, (start, end) in history.measure_drift().items()},
        "row_drift": [change._asdict() for change in iter_row_changes(first, last)],
    }


def _entry_to_dict(entry: HistoryEntry) -> dict[str, Any]:
    row_changes = []
    if entry.version is not None and entry.previous is not None:
        row_changes = [change._asdict() for change in iter_row_changes(entry.previous, entry.version)]
    return {
        "commit": entry.commit.hash,
        "date": entry.commit.date,
        "subject": entry.commit.subject,
        "reason": entry.reason,
        "path": entry.path,
        "metrics": entry.version.metrics if entry.version else None,
        "other_data": entry.has_other_data,
        "rows": row_changes,
    }


def _round_off_noise(difference: float) -> float:
    """Round the difference of two stored figures, which in binary is seldom as short as they are."""
    return difference if isinstance(difference, int) else float(f"{difference:.10g}")
