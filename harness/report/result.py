"""What is kept of a test once it has run. It travels from a worker as JSON."""

import json
from dataclasses import asdict, dataclass, field


@dataclass
class Result:
    """`baseline` is a path from pytest's root directory, and `text` is what a refresh is to write there."""

    id: str
    status: str
    failed: bool
    baseline: str | None = None
    metrics: dict[str, float | None] = field(default_factory=dict)
    baseline_metrics: dict[str, float] = field(default_factory=dict)
    changes: str = ""
    message: str = ""
    # What a test that passes has to say all the same.
    notes: list[str] = field(default_factory=list)
    bad_input: bool = False
    written: bool = False
    text: str | None = None

    def dumps(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def loads(cls, text: str) -> "Result":
        return cls(**json.loads(text))
