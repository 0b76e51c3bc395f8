"""The `harness` command. It exits with 0 for a pass, 1 for a regression and 2 for a call or input it could not use."""

import argparse
import json
import os
import sys
from collections.abc import Sequence
from importlib import import_module, metadata

from harness.cli.status import UNUSABLE
from harness.core.errors import HarnessError
from harness.core.text import printable

_TO_PYTEST = "Other arguments go to pytest: paths, test ids, -k, -x, -n, --harness-variant NAME and the rest."


def main(argv: Sequence[str] | None = None) -> int:
    parser = _parser()
    given, others = parser.parse_known_args(sys.argv[1:] if argv is None else argv)
    if others and not given.starts_pytest:
        parser.error(f"unrecognized arguments: {' '.join(others)}")
    if given.command == "refresh" and given.allow_worse and given.accept is None:
        parser.error("--allow-worse needs a reason: add --accept REASON")
    given.for_pytest = others
    # Each command imports what it needs only as it runs: pytest for some, the model libraries for others.
    module, function = given.run.split(".")
    try:
        status = int(getattr(import_module(f"harness.cli.{module}"), function)(given))
        sys.stdout.flush()
    except HarnessError as error:
        print("harness:", "\n".join(map(printable, str(error).splitlines())), file=sys.stderr)
        if given.json:
            print(json.dumps({"exit_status": UNUSABLE, "error": str(error)}))
        return UNUSABLE
    except KeyboardInterrupt:
        return UNUSABLE
    except BrokenPipeError:
        # As under `| head`. Python would otherwise complain again as it flushes on exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return UNUSABLE
    return status


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="harness", description="A regression gate for ONNX and OpenVINO models.", allow_abbrev=False
    )
    parser.add_argument("--version", action="version", version=metadata.version("pytest-model-harness"))
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, run: str, text: str, starts_pytest: bool = True) -> argparse.ArgumentParser:
        epilog = _TO_PYTEST if starts_pytest else None
        added = commands.add_parser(name, help=text, description=text, epilog=epilog, allow_abbrev=False)
        added.add_argument("--json", action="store_true", help="print one JSON document, and all else on stderr")
        added.set_defaults(run=run, starts_pytest=starts_pytest)
        return added

    command("check", "gate.check", "Hold the models against their baselines.")
    refresh = command("refresh", "gate.refresh", "Record baselines that are missing or improved.")
    refresh.add_argument("--accept", metavar="REASON", help="record changed and stale baselines too")
    refresh.add_argument(
        "--allow-worse", "--allow_worse", action="store_true", help="with --accept: record regressions too"
    )
    command("list", "listing.list_cases", "Show the gate's tests, and which have baselines.")

    weights = command("weights", "weights.weights", "Show the statistics of each layer's weight.", starts_pytest=False)
    weights.add_argument("model", metavar="MODEL", help="an .onnx file, an OpenVINO .xml file, or a folder with one")
    weights.add_argument(
        "--csv", nargs="?", const=True, metavar="FILE", help="write CSV too (default: weight_dist.csv beside the model)"
    )
    weights.add_argument("--structure", action="store_true", help="add dead channels and the 2:4 pattern (slower)")
    weights.add_argument("--histogram", action="store_true", help="add the count of each code to JSON and CSV")
    return parser
