"""The entry point of the `harness` command: it parses the command line, runs one command and reports its errors.

Each command, such as `harness check`, is a module of this package with two functions:

- `add_arguments(parser)` declares the command's own flags and positional arguments.
- `run(args)` does the work, and returns the exit status.

To add a command, write such a module and list it in `COMMANDS`. Only the chosen command's module is imported, because
some need pytest and others need the model libraries, and both are slow to load.

The exit status is 0 for a pass, 1 for a regression, and 2 for a call or an input that could not be used.
"""

import argparse
import difflib
import io
import json
import os
import sys
from collections.abc import Sequence
from importlib import import_module, metadata
from typing import NamedTuple

from harness.cli.flags import CommandParser
from harness.cli.status import UNUSABLE
from harness.core.errors import HarnessError, format_full_disk_remedy, is_full_disk
from harness.core.text import escape_unprintable

_PYTEST_EPILOG = "Other arguments go to pytest: paths, test ids, -k, -x, -n, --harness-variant NAME and the rest."


class Command(NamedTuple):
    """What is known of a command before its module is imported.

    Attributes:
        module: The full name of the module that has the command's `add_arguments` and `run`.
        summary: The sentence that `--help` shows.
        starts_pytest: Whether the command hands the arguments that it does not know to pytest. Its `run` finds them
            in `args.pytest_arguments`. Any other command refuses them.
    """

    module: str
    summary: str
    starts_pytest: bool = False


COMMANDS = {
    "check": Command("harness.cli.check", "Hold the models against their baselines.", starts_pytest=True),
    "refresh": Command("harness.cli.refresh", "Record baselines that are missing or improved.", starts_pytest=True),
    "list": Command("harness.cli.listing", "Show the gate's tests, and which have baselines.", starts_pytest=True),
    "compare": Command("harness.cli.compare", "Show how a second model differs from a first, with or without data."),
    "init": Command("harness.cli.init", "Write a first suite for a model."),
    "diff": Command("harness.cli.diff", "Show what this branch does to the baselines, and whether it says why."),
    "history": Command("harness.cli.history", "Show each figure over the commits that changed it.", starts_pytest=True),
    "audit": Command("harness.cli.audit", "Plant faults in the models, and show which are caught.", starts_pytest=True),
    "prune": Command("harness.cli.prune", "Remove the baselines that no test owns.", starts_pytest=True),
    "report": Command("harness.cli.report", "Write reports from the results of a run, or of all its shards."),
    "weights": Command("harness.cli.weights", "Show the statistics of each layer's weight."),
    "memory": Command("harness.cli.memory", "Show the memory that a model's weights and activations take."),
    "quantize": Command("harness.cli.quantize", "Quantize an ONNX model statically, and prove that it runs."),
    "blame": Command(
        "harness.cli.blame", "Rank the layers by how much of the difference between two models each causes."
    ),
    "tune": Command("harness.cli.tune", "Find the cheapest change with which a recipe meets a target."),
    "fp8": Command("harness.cli.fp8", "Find the best FP8 scale, and the layers that must stay in fp16."),
}


def main(argv: Sequence[str] | None = None) -> int:
    """Run the `harness` command with these arguments, or with those of the process, and return its exit status.

    Raises:
        SystemExit: After `--help` or `--version`, and for a command line that cannot be parsed.
    """
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A pipe on Windows, for one, cannot take every character of a table or of a layer's name.
        sys.stdout.reconfigure(errors="backslashreplace")
    if argv is None:
        argv = sys.argv[1:]
    args = parse_command_line(argv)
    try:
        status = int(args.run(args))
        sys.stdout.flush()
    except HarnessError as error:
        _print_error(error, as_json=args.json)
        return UNUSABLE
    except KeyboardInterrupt:
        return UNUSABLE
    except BrokenPipeError:
        # The reader has gone, as under `| head`. Python would complain again when it flushes the output on exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return UNUSABLE
    except OSError as error:
        if not is_full_disk(error):
            raise
        _print_error(HarnessError(f"A file cannot be written: {error}", format_full_disk_remedy()), as_json=args.json)
        return UNUSABLE
    return status


def parse_command_line(words: Sequence[str]) -> argparse.Namespace:
    """Parse the words after `harness`, of which the first names the command. Exit with 2 if they are wrong."""
    parser, command_parsers = build_parsers()
    if words and words[0] in COMMANDS:
        command_parser = command_parsers[words[0]]
        load_command(words[0], command_parser)
        words = command_parser.hyphenate_flags(words)
    args, unknown_words = parser.parse_known_args(words)
    if words[0] != args.command:
        parser.error(escape_unprintable(f"the command comes first: put {words[0]} after `harness {args.command}`"))
    if unknown_words and not COMMANDS[args.command].starts_pytest:
        parser.error(_format_unknown_words(unknown_words, args.known_flags))
    if args.command == "refresh" and args.allow_worse and args.accept is None:
        parser.error("--allow-worse needs a reason: add --accept REASON")
    args.pytest_arguments = unknown_words
    return args


def build_parsers() -> tuple[argparse.ArgumentParser, dict[str, CommandParser]]:
    """Return the parser of `harness` itself, and the parser of each command by name.

    A command's parser has only `--json` until it is given to `load_command`.
    """
    parser = argparse.ArgumentParser(
        prog="harness", description="A regression gate for ONNX and OpenVINO models.", allow_abbrev=False
    )
    parser.add_argument("--version", action="version", version=metadata.version("pytest-model-harness"))
    subparsers = parser.add_subparsers(dest="command", required=True, metavar="COMMAND", parser_class=CommandParser)
    command_parsers = {}
    for name, command in COMMANDS.items():
        command_parser = subparsers.add_parser(
            name, help=command.summary, description=command.summary, allow_abbrev=False
        )
        if command.starts_pytest:
            command_parser.epilog = _PYTEST_EPILOG
        command_parser.add_flag("json", action="store_true", help="print one JSON document, and all else on stderr")
        command_parsers[name] = command_parser
    return parser, command_parsers


def load_command(name: str, parser: CommandParser) -> None:
    """Import a command's module, add its arguments to its parser, and make its `run` available as `args.run`."""
    module = import_module(COMMANDS[name].module)
    module.add_arguments(parser)
    parser.set_defaults(run=module.run, known_flags=parser.list_flag_spellings())


def _format_unknown_words(unknown_words: Sequence[str], known_flags: Sequence[str]) -> str:
    """Write the error for words that a command does not take, with the flag that is closest to the first of them."""
    message = f"unrecognized arguments: {' '.join(unknown_words)}"
    unknown_flag, _, _ = unknown_words[0].partition("=")
    close_flags = difflib.get_close_matches(unknown_flag, known_flags, n=1)
    if close_flags:
        message += f". Did you mean {close_flags[0]!r}?"
    return escape_unprintable(message)


def _print_error(error: HarnessError, as_json: bool) -> None:
    """Print an error on standard error, and with `as_json` also as a JSON document on standard output."""
    lines = [escape_unprintable(line) for line in str(error).splitlines()]
    print("harness:", "\n".join(lines), file=sys.stderr)
    if as_json:
        print(json.dumps({"exit_status": UNUSABLE, "error": str(error)}))
