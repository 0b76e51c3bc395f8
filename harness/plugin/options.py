"""The `--harness-*` flags that the plugin adds to pytest: their declaration, and the checking of their values."""

import os
import re
from argparse import Namespace
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import pytest

from harness.core import names
from harness.core.cache_settings import CacheSettings, read_cache_settings
from harness.core.errors import HarnessError
from harness.report.result import Shard

# The flags whose value is a path, in both spellings.
PATH_FLAGS = ("--harness-cache", "--harness_cache", "--harness-results", "--harness_results")

_SHARD = re.compile(r"(?P<number>\d{1,4})/(?P<total>\d{1,4})")
_TEST_FILE_OR_ID = re.compile(r"\S+\.py(::.*)?")


@dataclass(frozen=True)
class PluginOptions:
    """The checked values of the plugin's flags.

    Attributes:
        gate_only: Whether to run only the gate's tests, and leave out the project's other tests.
        refresh: Whether to record baselines.
        reason: The reason for recording figures that failed, from `--harness-accept`.
        allow_worse: Whether regressions may be recorded too.
        strict: Whether every declared case and every stored baseline must be run and pass.
        variant: The name of the set of baselines to use on this hardware.
        shard: The part of the tests to run.
        results_path: Where to write the results file, if not in the default place.
        cache_settings: Where the cache is and how large it may grow, or that it is off.
        dask_address: The address of the Dask scheduler that takes the builds and runs, if any.
        keeps_samples: Whether the results get previews of the samples that changed most.
    """

    gate_only: bool
    refresh: bool
    reason: str | None
    allow_worse: bool
    strict: bool
    variant: str | None
    shard: Shard | None
    results_path: Path | None
    cache_settings: CacheSettings
    dask_address: str | None
    keeps_samples: bool


def add_options(parser: pytest.Parser) -> None:
    """Declare the flags. Each may be spelled with hyphens or with underscores."""
    group = parser.getgroup("harness", "model regression gate")

    def add_flag(name: str, help_text: str, metavar: str | None = None) -> None:
        """Declare a flag that takes a value if it has a `metavar`, and is a switch otherwise."""
        with_hyphens = f"--harness-{name}"
        with_underscores = "--harness_" + name.replace("-", "_")
        if metavar:
            group.addoption(with_hyphens, with_underscores, metavar=metavar, help=help_text)
        else:
            group.addoption(with_hyphens, with_underscores, action="store_true", help=help_text)

    add_flag("check", "Run only the gate's tests, as `harness check` does.")
    add_flag("refresh", "Run only the gate's tests, and record missing and improved baselines.")
    add_flag("accept", "With --harness-refresh: record changed and stale baselines too, for this reason.", "REASON")
    add_flag("allow-worse", "With --harness-accept: record regressions too.")
    add_flag("variant", "Use the baselines of this variant where it has any, and write only those.", "NAME")
    add_flag("shard", "Run the Ith of N parts of the tests, counting from 1.", "I/N")
    add_flag("results", "Write the results for `harness report` here (default: in .harness/results).", "FILE")
    add_flag("cache", "Keep models and outputs here between runs (default: .harness/cache).", "FOLDER")
    add_flag("cache-size", "The most that the cache may hold (default: 4GiB).", "SIZE")
    add_flag("no-cache", "Neither read nor write the cache.")
    add_flag("strict", "Fail unless every declared case and every stored baseline is run and passes.")
    add_flag("dask", "Send builds and runs to the Dask scheduler at this address.", "ADDRESS")
    add_flag("samples", "Keep the samples that changed most in the results, for the HTML report. They may be private.")


def read_options(config: pytest.Config) -> PluginOptions:
    """Read the flags of this run.

    Raises:
        pytest.UsageError: If a value is wrong, or the flags contradict each other.
    """
    flags = config.option
    _require_valid_refresh_flags(flags)
    if flags.harness_strict:
        _refuse_configured_shard(config)
    variant = flags.harness_variant
    try:
        if variant is not None:
            variant = names.validate_name("variant", variant)
        cache_folder = _resolve_path(config, flags.harness_cache)
        cache_settings = read_cache_settings(
            config.rootpath, cache_folder, flags.harness_cache_size, flags.harness_no_cache
        )
    except HarnessError as error:
        raise pytest.UsageError(str(error)) from None
    return PluginOptions(
        gate_only=flags.harness_check or flags.harness_refresh,
        refresh=flags.harness_refresh,
        reason=flags.harness_accept.strip() if flags.harness_accept else None,
        allow_worse=flags.harness_allow_worse,
        strict=flags.harness_strict,
        variant=variant,
        shard=_parse_shard(flags.harness_shard),
        results_path=_read_results_path(config),
        cache_settings=cache_settings,
        dask_address=flags.harness_dask,
        keeps_samples=flags.harness_samples,
    )


def _require_valid_refresh_flags(flags: Namespace) -> None:
    """Refuse a wrong combination of the flags for check, refresh, accept and allow-worse, or a reason that is none."""
    reason = flags.harness_accept
    if flags.harness_check and flags.harness_refresh:
        raise pytest.UsageError("A check never writes baselines. Drop --harness-refresh, from addopts too.")
    if (reason is not None or flags.harness_allow_worse) and not flags.harness_refresh:
        raise pytest.UsageError("--harness-accept and --harness-allow-worse need --harness-refresh.")
    problem = describe_wrong_reason(reason) if reason is not None else None
    if problem:
        raise pytest.UsageError(" ".join(problem))
    if flags.harness_allow_worse and reason is None:
        raise pytest.UsageError("Recording worse figures needs a reason: add --harness-accept REASON.")


def describe_wrong_reason(reason: str) -> tuple[str, str] | None:
    """Return the problem and the remedy if some text cannot be the reason to accept, and otherwise None."""
    if not reason.strip():
        return "The reason to accept is empty.", "Say why the figures changed."
    # If the user forgets the reason, the test id after it takes its place, and every other test would be accepted too.
    if _is_test_selection(reason):
        return f"{reason!r} names tests, so it cannot be the reason.", "Put the reason before it."
    return None


def _refuse_configured_shard(config: pytest.Config) -> None:
    """Refuse a shard in `addopts`, since every run would then be that one shard, and pass without the others."""
    for argument in config.getini("addopts"):
        if argument.replace("_", "-").startswith("--harness-shard"):
            raise pytest.UsageError(
                "addopts has --harness-shard, so no run of this project would be complete. "
                "Remove it there, and give each job its shard on the command line."
            )


def _is_test_selection(text: str) -> bool:
    """Return whether some text is a test file, a test id, or a folder that has test files."""
    if _TEST_FILE_OR_ID.fullmatch(text):
        return True
    is_folder = os.path.isdir(text)  # noqa: PTH112  Unlike Path.is_dir, it takes any text without an error.
    return is_folder and any(Path(text).rglob("test_*.py"))


def _parse_shard(text: str | None) -> Shard | None:
    if text is None:
        return None
    match = _SHARD.fullmatch(text.strip())
    if match:
        number = int(match["number"])
        total = int(match["total"])
        if 1 <= number <= total:
            return Shard(number, total)
    raise pytest.UsageError(f"--harness-shard is {text!r}. Give I/N with I from 1 to N, as in 1/3.")


def _read_results_path(config: pytest.Config) -> Path | None:
    """Read `--harness-results`, and refuse a path at which the results could overwrite a test or a baseline."""
    text = config.option.harness_results
    path = _resolve_path(config, text)
    if path is None:
        return None
    if path.suffix.lower() != ".json" or path.is_relative_to(config.rootpath / "baselines"):
        raise pytest.UsageError(
            f"--harness-results names the file to write, and is {text!r}. Give a .json file outside baselines/."
        )
    return path


def _resolve_path(config: pytest.Config, text: str | None) -> Path | None:
    """Make the value of a path flag absolute, starting from the folder where pytest was started.

    pytest looks for its root directory before it knows our flags, and takes their values for paths of tests. So a path
    outside that folder is refused if it was given as a word of its own, and must be joined to its flag with `=`.
    """
    if not text:
        return None
    start_folder = config.invocation_params.dir
    path = Path(os.path.normpath(start_folder / Path(text).expanduser()))
    if path.is_relative_to(start_folder):
        return path
    for flag, value in pairwise(config.invocation_params.args):
        if flag in PATH_FLAGS and value == text:
            raise pytest.UsageError(f"Write {flag}={text}, or pytest will look for its configuration there.")
    return path
