"""A few words on what a long test is doing, after pytest's own line, on a terminal only."""

from contextlib import nullcontext

import pytest


def draw(config: pytest.Config, text: str) -> None:
    plugins = config.pluginmanager
    reporter, capture = plugins.get_plugin("terminalreporter"), plugins.get_plugin("capturemanager")
    if not getattr(reporter, "isatty", False):
        return
    writer = config.get_terminal_writer()
    room = max(writer.fullwidth - writer.width_of_current_line % writer.fullwidth - 1, 0)
    with capture.global_and_fixture_disabled() if capture else nullcontext():
        # Save the cursor, write, erase the rest of the line, and go back. Past the writer, which counts columns.
        print(f"\x1b7{f' {text}'[:room]}\x1b[K\x1b8", end="", flush=True)
