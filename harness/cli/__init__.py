"""The `harness` command. It exits with 0 for a pass, 1 for a regression and 2 for a call or input it could not use."""

import argparse
import sys
from collections.abc import Sequence
from importlib import metadata

from harness.cli import gate, listing

_TO_PYTEST = "Other arguments go to pytest: paths, test ids, -k, -x, -n, --harness-variant NAME and the rest."


def main(argv: Sequence[str] | None = None) -> int:
    parser = _parser()
    given, for_pytest = parser.parse_known_args(sys.argv[1:] if argv is None else argv)
    if given.command == "refresh" and given.allow_worse and given.accept is None:
        parser.error("--allow-worse needs a reason: add --accept REASON")
    return int(given.run(given, for_pytest))


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="harness", description="A regression gate for ONNX and OpenVINO models.", allow_abbrev=False
    )
    parser.add_argument("--version", action="version", version=metadata.version("pytest-model-harness"))
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    added = {}
    for name, run, text in (
        ("check", gate.check, "Hold the models against their baselines."),
        ("refresh", gate.refresh, "Record baselines that are missing or improved."),
        ("list", listing.list_cases, "Show the gate's tests, and which have baselines."),
    ):
        command = commands.add_parser(name, help=text, description=text, epilog=_TO_PYTEST, allow_abbrev=False)
        command.add_argument("--json", action="store_true", help="print one JSON document, and all else on stderr")
        command.set_defaults(run=run)
        added[name] = command
    added["refresh"].add_argument("--accept", metavar="REASON", help="record changed and stale baselines too")
    added["refresh"].add_argument(
        "--allow-worse", "--allow_worse", action="store_true", help="with --accept: record regressions too"
    )
    return parser
