"""The result of holding an observation against a baseline."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any, Literal

from harness.core.tolerance import Better


class Status(StrEnum):
    """In order of precedence: the first that applies decides."""

    ERROR = "error"
    MISSING = "missing"
    REGRESSED = "regressed"
    STALE = "stale"
    CHANGED = "changed"
    IMPROVED = "improved"
    PASSED = "passed"

    @property
    def rank(self) -> int:
        return list(Status).index(self)

    @property
    def fails(self) -> bool:
        return self not in (Status.IMPROVED, Status.PASSED)


@dataclass(frozen=True)
class Shift:
    """One figure beside its baseline. `table` and `row` are empty for a figure of the whole model."""

    status: Status
    figure: str
    baseline: Any
    observed: Any
    allowed: float | None = None
    better: Better | None = None
    table: str = ""
    row: str = ""
    interval: tuple[float, float] | None = None


@dataclass(frozen=True)
class Remark:
    """A finding that is no pair of figures."""

    status: Status
    kind: Literal["not finite", "floor", "limit", "undecided", "paired test", "data", "loosened", "removed", "renamed"]
    text: str
    figure: str = ""


@dataclass(frozen=True)
class Verdict:
    status: Status
    shifts: tuple[Shift, ...] = ()
    remarks: tuple[Remark, ...] = ()
