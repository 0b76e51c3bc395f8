"""`harness fp8` finds the best FP8 scale for a model, and the layers that must stay in fp16.

A scale is an exponent: at scale s, values are divided by 2**s before they are rounded to FP8. The model and its data
come from a suite, or else from `--model-path` and a folder of images. `harness.analysis.fp8.sweep` does the search.
This module prints the result, writes it as CSV, and leaves a copy for the page of `harness report`.
"""

import argparse
import json
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from harness.analysis.fp8.sweep import Fp8Sweep, run_sweep
from harness.analysis.trials import TrialRunner
from harness.cli import lookup
from harness.cli.flags import CommandParser, format_flag, parse_shapes
from harness.cli.status import PASS
from harness.cli.terminal import show_progress
from harness.core import arguments
from harness.core.errors import HarnessError
from harness.core.files import require_writable, write_text_atomically
from harness.core.tensors import Port
from harness.core.text import did_you_mean, display_path, format_shape, quote_names
from harness.data import ImageFolder
from harness.data.readers.images import IMAGENET_MEAN, IMAGENET_STD, guess_image_options
from harness.models.file import FORMATS as MODEL_FORMATS
from harness.models.file import open_model
from harness.recipes import Fp8
from harness.recipes.fp8.formats import FORMATS as FP8_FORMATS
from harness.report import results_file
from harness.report.commands.fp8 import format_sweep, format_sweep_csv, sweep_to_dict
from harness.report.run_records import Results, SweepRecord
from harness.report.typed_json import parse_as
from harness.scaffold import choose_suite_name
from harness.suite import Suite, SuiteDeclaration, get_declaration

_DEFAULT_BATCH_SIZE = 8
# The flags that describe a model and a folder of images, and so cannot be given together with a suite.
_IMAGE_FOLDER_FLAGS = ("model_path", "val_dir", "input_shapes", "mean", "std", "resize", "classes")


def add_arguments(parser: CommandParser) -> None:
    """Declare the arguments of `harness fp8`."""
    parser.add_positional(
        "suite", nargs="?", metavar="SUITE", help="FILE or FILE::SUITE, for its model, data and metric"
    )
    parser.add_flag("model_path", type=Path, metavar="MODEL", help="without a suite: the ONNX model")
    parser.add_flag("val_dir", type=Path, metavar="FOLDER", help="without a suite: images, in a folder for each class")
    parser.add_flag("input_shapes", nargs="+", action="extend", metavar="SHAPES", help='as in "input=8,3,224,224"')
    parser.add_flag(
        "batch_size", type=int, metavar="N", help=f"where the model's batch is free (default: {_DEFAULT_BATCH_SIZE})"
    )
    parser.add_flag("output_path", type=Path, default=Path("output.csv"), metavar="FILE", help="(default: output.csv)")
    parser.add_flag(
        "default_skip_layer",
        nargs="?",
        const="",
        default="both",
        choices=["first", "last", "both", ""],
        help="the layers that stay in fp16 from the start; none if no value follows (default: both)",
    )
    parser.add_flag(
        "format",
        choices=list(FP8_FORMATS),
        default="F143",
        help="the bits of sign, exponent and mantissa (default: F143)",
    )
    parser.add_flag("scales", nargs=2, type=int, default=[-5, 2], metavar=("LOW", "HIGH"), help="(default: -5 2)")
    for name in ("mean", "std"):
        parser.add_flag(name, nargs="+", type=float, metavar="N", help="of pixels from 0 to 1 (default: ImageNet's)")
    parser.add_flag(
        "resize",
        type=int,
        metavar="N",
        help="the shorter side, before the crop (default: 256 for an input of 224 pixels)",
    )
    parser.add_flag(
        "classes", type=Path, metavar="FILE", help="all of the model's classes, if the folder has only some"
    )
    lookup.add_cache_flags(parser)


def run(args: argparse.Namespace) -> int:
    """Run the sweep, write its CSV file, and print its result."""
    scales = _validate_scales(args.scales)
    if args.batch_size is not None:
        arguments.validate_count("--batch-size", args.batch_size)
    _require_csv_path(args.output_path)
    if args.suite:
        _refuse_image_folder_flags(args)
        sweep = lookup.work_on_suite(args.suite, lambda found: _sweep(found.cases[0].suite, found.root, scales, args))
    else:
        sweep = _sweep(_make_image_suite(args), Path.cwd(), scales, args)

    write_text_atomically(args.output_path, format_sweep_csv(sweep), "CSV file")
    print(f"Wrote {display_path(args.output_path)}.", file=sys.stderr)
    if args.json:
        print(json.dumps({"exit_status": PASS, **sweep_to_dict(sweep)}))
    else:
        print(format_sweep(sweep))
    return PASS


def _sweep(suite: SuiteDeclaration, root: Path, scales: range, args: argparse.Namespace) -> Fp8Sweep:
    """Run the sweep on a suite, and keep it for `harness report`. `root` is the project's folder."""
    suite = replace(suite, batch_size=args.batch_size or suite.batch_size)
    skip = args.default_skip_layer or []
    with show_progress() as progress, lookup.open_runner(args, root, progress) as runner:
        sweep = run_sweep(TrialRunner(runner, suite), args.format, scales, skip, progress)
    # The name of a suite of `model_gate` is a path.
    _save_for_report(sweep, Path(suite.name).name, root)
    return sweep


def _validate_scales(ends: Sequence[int]) -> range:
    """Return the scales between the two values of `--scales`, which may be in either order, with both included."""
    low, high = sorted(ends)
    # The recipe is made only so that it refuses a scale that is out of range, before the long work begins.
    Fp8(scale=(low, high))
    return range(low, high + 1)


def _require_csv_path(path: Path) -> None:
    """Refuse an output path that cannot be written, or that looks like a model or a suite's file."""
    if path.suffix.lower() in (*MODEL_FORMATS, ".py"):
        raise HarnessError(
            f"--output-path {display_path(path)} names a model or a Python file, and the output is a CSV table.",
            "Name a .csv file.",
        )
    require_writable(path, "CSV file")


def _save_for_report(sweep: Fp8Sweep, suite_name: str, root: Path) -> None:
    """Write the sweep as a results file, so that `harness report` can plot it."""
    record = parse_as({"name": suite_name, **sweep_to_dict(sweep)}, SweepRecord)
    path = root / results_file.FOLDER / f"fp8-{suite_name}.json"
    # The command's answer does not depend on this file, so a failure to write it is not an error.
    with suppress(HarnessError):
        results_file.write(path, Results(sweeps=[record]))


def _refuse_image_folder_flags(args: argparse.Namespace) -> None:
    """Refuse the flags that describe a model and its images, which have no meaning beside a suite."""
    needless_flags = []
    for name in _IMAGE_FOLDER_FLAGS:
        if getattr(args, name) is not None:
            needless_flags.append(format_flag(name))
    if needless_flags:
        raise HarnessError(
            "A suite has a model and data of its own.", f"Leave out {quote_names(needless_flags)}, or the suite."
        )


def _make_image_suite(args: argparse.Namespace) -> SuiteDeclaration:
    """Make a suite that evaluates the model at `--model-path` on the images in `--val-dir`."""
    if not (args.model_path and args.val_dir):
        raise HarnessError("There is no model, or no data.", "Give --model_path and --val_dir, or a suite's file.")
    model = open_model(args.model_path)
    ports = {port.name: port for port in model.signature.inputs}
    shapes = parse_shapes(args.input_shapes or [])
    _require_fitting_shapes(shapes, ports)
    if len(ports) != 1:
        raise HarnessError(
            f"The model takes {quote_names(ports)}, and a folder gives only images.", "Give a suite instead."
        )
    (port,) = ports.values()
    requested_shape = shapes.get(port.name)
    images = _make_image_folder(args, port.name, requested_shape or port.shape)
    batch_size = _choose_batch_size(args.batch_size, requested_shape)
    suite = Suite(choose_suite_name(model.path), model.path.absolute(), evaluation=images, batch_size=batch_size)
    return get_declaration(suite)


def _require_fitting_shapes(shapes: Mapping[str, tuple[int, ...]], ports: Mapping[str, Port]) -> None:
    """Refuse a shape from `--input-shapes` that names no input of the model, or that its input does not take."""
    for name, shape in shapes.items():
        if name not in ports:
            raise HarnessError(f"--input-shapes names {name!r}, which is not an input.", did_you_mean(name, ports))
        if not shape:
            raise HarnessError(
                f"--input-shapes gives {name!r} the shape {format_shape(shape)}, which holds no image.",
                f'Give all of its sizes, as in "{name}=8,3,224,224".',
            )
        port = ports[name]
        if port.shape is None:
            continue
        # The batch is not compared, because a model's fixed batch overrides the one that is given.
        shape_with_own_batch = (*port.shape[:1], *shape[1:])
        if not port.admits(shape_with_own_batch):
            raise HarnessError(
                f"The input {name!r} is {format_shape(port.shape)}, not {format_shape(shape)}.", "Correct it."
            )


def _make_image_folder(args: argparse.Namespace, input_name: str, shape: Sequence[int | None] | None) -> ImageFolder:
    """Declare the images of `--val-dir`, prepared for an input of this shape. The flags override what is guessed."""
    options = guess_image_options(shape)
    if options is None:
        raise HarnessError(
            f"The input {input_name!r} is {format_shape(shape or ())}, which is not a batch of images.",
            "Give a suite instead.",
        )
    is_grey = options.get("channels") == "L"
    if is_grey:
        options["mean"] = args.mean or 0
        options["std"] = args.std or 1
    else:
        options["mean"] = args.mean or IMAGENET_MEAN
        options["std"] = args.std or IMAGENET_STD
    if args.resize is not None:
        # The flag replaces the guessed size. Where that was the size of the model's input, it stays as the crop.
        options.setdefault("crop", options["resize"])
        options["resize"] = args.resize
    classes_file = None
    if args.classes is not None:
        classes_file = args.classes.absolute()
    return ImageFolder(args.val_dir.absolute(), classes=classes_file, **options)


def _choose_batch_size(requested_size: int | None, requested_shape: tuple[int, ...] | None) -> int:
    """Return the value of `--batch-size`, or else the first size in `--input-shapes`, or else the default."""
    if requested_size:
        return requested_size
    if requested_shape is not None:
        return requested_shape[0]
    return _DEFAULT_BATCH_SIZE
