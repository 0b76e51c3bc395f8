"""Flags that take both spellings."""

import argparse
from typing import Any


def flag(parser: "argparse._ActionsContainer", name: str, *aliases: str, **settings: Any) -> None:
    """Add `--per-channel` and `--per_channel` for the name `per_channel`. The help shows only the first."""
    action = parser.add_argument(*aliases, f"--{name.replace('_', '-')}", dest=name, **settings)
    if "_" in name:
        parser._option_string_actions[f"--{name}"] = action


def spellings(parser: argparse.ArgumentParser) -> list[str]:
    return list(parser._option_string_actions)
