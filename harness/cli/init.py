"""`harness init` writes a first suite for a model, or with `--example` for a small model that it writes too.

`harness.scaffold` decides what the suite says. This module chooses the files, never overwrites one, and prints the
suite with the commands to run next.
"""

import argparse
import json
import os
from collections.abc import Sequence
from pathlib import Path

from harness.cli.flags import CommandParser
from harness.cli.status import PASS
from harness.cli.terminal import show_progress
from harness.core.errors import HarnessError
from harness.core.files import require_writable, write_text_atomically
from harness.core.text import display_path, escape_unprintable
from harness.report.failure.suggestions import quote_for_shell
from harness.scaffold import TextOptions, build_first_suite, choose_suite_name, open_main_model


def add_arguments(parser: CommandParser) -> None:
    """Declare the arguments of `harness init`."""
    model_or_example = parser.add_mutually_exclusive_group(required=True)
    parser.add_positional(
        "model",
        group=model_or_example,
        nargs="?",
        type=Path,
        metavar="MODEL",
        help="an .onnx or .xml file, or its folder",
    )
    parser.add_flag("example", group=model_or_example, action="store_true", help="write a small model and its data too")
    parser.add_flag(
        "data",
        type=Path,
        metavar="PATH",
        help="an .npz file; a folder of images, masks or test_data_set_*; a COCO file or a data.yaml; "
        "or a table of sound files or of text",
    )
    parser.add_flag("output", "-o", type=Path, metavar="FILE", help="the suite's file (default: test_MODEL.py)")
    parser.add_flag(
        "tokenizer", type=Path, metavar="FILE", help="for text (default: the tokenizer.json beside the model)"
    )
    parser.add_flag(
        "text", nargs="+", type=_parse_column, metavar="COLUMN", help="the column of a table's text, or a pair"
    )
    parser.add_flag("label", type=_parse_column, metavar="COLUMN", help="the column of a table's labels")


def _parse_column(word: str) -> str | int:
    """Read a table's column from the command line: digits are its number, and anything else is its name."""
    if word.isdecimal():
        return int(word)
    return word


def run(args: argparse.Namespace) -> int:
    """Write the suite's file, and the example's model and data if they are asked for, and print what was written."""
    if args.example:
        if args.data:
            raise HarnessError("The example has data of its own.", "Leave --data out, or give a model.")
        suite_file = args.output or Path("test_example.py")
        model_file, data_path = _write_example(suite_file)
        written_files = [model_file, data_path, suite_file]
    else:
        model_file = args.model
        main_path = open_main_model(model_file).path
        suite_file = args.output or Path(f"test_{choose_suite_name(main_path)}.py")
        _prepare_folder(suite_file)
        data_path = args.data
        written_files = [suite_file]

    with show_progress() as progress:
        columns = TextOptions(args.tokenizer, args.text, args.label)
        first_suite = build_first_suite(model_file, data_path, columns, suite_file, progress)
    source = first_suite.format_source()
    write_text_atomically(suite_file, source, "suite")

    file_names = [display_path(path) for path in written_files]
    if args.json:
        print(json.dumps({"exit_status": PASS, "files": file_names, "notes": first_suite.notes}))
    else:
        print(_format_summary(file_names, source, first_suite.notes, suite_file))
    return PASS


def _write_example(suite_file: Path) -> tuple[Path, Path]:
    """Write the example's model and data beside the place of the suite's file, and return their two paths."""
    model_file = suite_file.with_name("example.onnx")
    data_file = suite_file.with_name("example.npz")
    _prepare_folder(suite_file, model_file, data_file)
    # This loads the onnx library, which a suite for an OpenVINO model does not need.
    from harness.scaffold.example import write_example

    write_example(model_file, data_file)
    return model_file, data_file


def _prepare_folder(suite_file: Path, *other_files: Path) -> None:
    """Create the folder of the suite's file, once it is clear that pytest would collect it and nothing is lost."""
    has_test_name = suite_file.name.startswith("test_") or suite_file.stem.endswith("_test")
    if suite_file.suffix != ".py" or not has_test_name:
        raise HarnessError(f"pytest would not collect {display_path(suite_file)}.", "Name it test_SOMETHING.py.")
    for path in (suite_file, *other_files):
        # Unlike `Path.exists`, this also sees a link whose target is missing.
        if os.path.lexists(path):
            raise HarnessError(f"{display_path(path)} exists already.", "Remove it, or give --output another place.")
    require_writable(suite_file, "suite")
    suite_file.parent.mkdir(parents=True, exist_ok=True)


def _format_summary(file_names: Sequence[str], source: str, notes: Sequence[str], suite_file: Path) -> str:
    """Write the names of the new files, the suite's source, the notes about it, and the next two commands."""
    lines = [f"Wrote {', '.join(file_names)}:", ""]
    for source_line in source.splitlines():
        lines.append(f"  {source_line}".rstrip())
    lines.append("")
    for note in notes:
        lines.extend(note.splitlines())
    lines.append(f"Record its baselines: harness refresh {quote_for_shell(display_path(suite_file))}")
    lines.append("From then on, the gate: harness check")
    return "\n".join(escape_unprintable(line) for line in lines)
