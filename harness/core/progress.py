"""A line that says what long work is doing, without being redrawn for every step."""

import math
import os
import time
from collections.abc import Callable

_INTERVAL = 0.2


class StatusLine:
    """`draw` replaces the line with some text, if there is a terminal to draw on."""

    def __init__(self, draw: Callable[[str], None]) -> None:
        self._draw = draw
        self._last = -math.inf
        self._activity = ""

    def show(self, text: str) -> None:
        """Text of the form "activity: count" is shown a few times a second, and a new activity at once."""
        activity = text.partition(":")[0]
        due = activity != self._activity or time.monotonic() - self._last >= _INTERVAL
        if due and os.environ.get("TERM") != "dumb":
            self._activity, self._last = activity, time.monotonic()
            self._draw(text)

    def clear(self) -> None:
        if self._activity:
            self._activity = ""
            self._draw("")
