"""The plugin's flags."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

import pytest

from harness.core import names
from harness.core.errors import HarnessError


@dataclass(frozen=True)
class Options:
    gate_only: bool
    refresh: bool
    reason: str | None
    allow_worse: bool
    variant: str | None


def add(parser: pytest.Parser) -> None:
    group = parser.getgroup("harness", "model regression gate")

    def flag(name: str, text: str, metavar: str | None = None) -> None:
        spellings = dict.fromkeys((f"--harness-{name}", f"--harness_{name.replace('-', '_')}"))
        if metavar:
            group.addoption(*spellings, metavar=metavar, help=text)
        else:
            group.addoption(*spellings, action="store_true", help=text)

    flag("check", "Run only the gate's tests, as `harness check` does.")
    flag("refresh", "Run only the gate's tests, and record missing and improved baselines.")
    flag("accept", "With --harness-refresh: record changed and stale baselines too, for this reason.", "REASON")
    flag("allow-worse", "With --harness-accept: record regressions too.")
    flag("variant", "Use the baselines of this variant where it has any, and write only those.", "NAME")


def read(config: pytest.Config) -> Options:
    given = config.option
    reason, variant = given.harness_accept, given.harness_variant
    if given.harness_check and given.harness_refresh:
        raise pytest.UsageError("A check never writes baselines. Drop --harness-refresh, from addopts too.")
    if (reason is not None or given.harness_allow_worse) and not given.harness_refresh:
        raise pytest.UsageError("--harness-accept and --harness-allow-worse need --harness-refresh.")
    if reason is not None and not reason.strip():
        raise pytest.UsageError("The reason to accept is empty. Say why the figures changed.")
    if reason and _names_tests(reason):
        raise pytest.UsageError(f"{reason!r} names tests, and is no reason. Put the reason before it.")
    if given.harness_allow_worse and reason is None:
        raise pytest.UsageError("Recording worse figures needs a reason: add --harness-accept REASON.")
    try:
        variant = None if variant is None else names.valid("variant", variant)
    except HarnessError as error:
        raise pytest.UsageError(str(error)) from None
    gate_only = given.harness_check or given.harness_refresh
    return Options(gate_only, given.harness_refresh, reason and reason.strip(), given.harness_allow_worse, variant)


def _names_tests(reason: str) -> bool:
    """With the reason forgotten, the test id takes its place, and every other test would be accepted too."""
    is_folder = os.path.isdir(reason)  # noqa: PTH112  It takes any text without an error.
    return bool(re.fullmatch(r"\S+\.py(::.*)?", reason)) or (is_folder and any(Path(reason).rglob("test_*.py")))
