"""A few words on what a long test is doing, after pytest's own line, on a terminal only."""

import math
import os
import time
from contextlib import nullcontext

import pytest

_INTERVAL = 0.2


class Progress:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._last = -math.inf
        self._activity = ""

    def show(self, text: str) -> None:
        """Text of the form "activity: count" is shown a few times a second, and a new activity at once."""
        activity = text.partition(":")[0]
        if activity != self._activity or time.monotonic() - self._last >= _INTERVAL:
            self._activity, self._last = activity, time.monotonic()
            self._write(f" {text}")

    def clear(self) -> None:
        if self._activity:
            self._activity = ""
            self._write("")

    def _write(self, text: str) -> None:
        plugins = self._config.pluginmanager
        reporter, capture = plugins.get_plugin("terminalreporter"), plugins.get_plugin("capturemanager")
        if not getattr(reporter, "isatty", False) or os.environ.get("TERM") == "dumb":
            return
        writer = self._config.get_terminal_writer()
        room = max(writer.fullwidth - writer.width_of_current_line % writer.fullwidth - 1, 0)
        with capture.global_and_fixture_disabled() if capture else nullcontext():
            # Save the cursor, write, erase the rest of the line, and go back. Past the writer, which counts columns.
            print(f"\x1b7{text[:room]}\x1b[K\x1b8", end="", flush=True)
