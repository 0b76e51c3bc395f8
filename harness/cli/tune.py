"""`harness tune` finds the cheapest change with which the recipe of a test meets a target.

The target is a share of the original model's metrics (`--retain`), a signal-to-noise ratio (`--snr-db`), a language
model's divergence (`--max-kl`), or several of those. `harness.analysis.tune` does the search. The suite's file is not
changed: the command prints a recipe to paste into it.
"""

import argparse
import json
import math
from dataclasses import replace
from functools import partial

from harness.analysis.trials import TrialRunner
from harness.analysis.tune.tuning import TuningReport, TuningTarget, tune_recipe
from harness.checks import Accuracy, Decoding, by_recipe
from harness.checks.task.base import get_highest_retain
from harness.cli import lookup
from harness.cli.flags import CommandParser
from harness.cli.status import PASS, REGRESSION
from harness.cli.terminal import print_notes, show_progress
from harness.core import arguments
from harness.core.errors import HarnessError
from harness.data.dataset import get_task, is_synthetic
from harness.data.task import Task
from harness.engine.synthetic_caveat import SYNTHETIC_CAVEAT
from harness.metrics import Perplexity
from harness.report.commands.tune import format_tuning, tuning_to_dict
from harness.suite import Case, SuiteDeclaration

_DEFAULT_RETAIN = 0.99
# A share a little over 1 asks for a model that beats the original. One this large was meant as a percentage.
_RETAIN_LIMIT = 2


def add_arguments(parser: CommandParser) -> None:
    """Declare the arguments of `harness tune`."""
    parser.add_positional("test", metavar="TEST_ID", help="any test of the recipe, as `harness list` shows it")
    parser.add_flag(
        "retain",
        type=float,
        metavar="SHARE",
        help=f"the share of the original's metrics to keep (default: the suite's `retain`, or {_DEFAULT_RETAIN})",
    )
    parser.add_flag("snr_db", type=float, metavar="DB", help="the signal-to-noise ratio to reach")
    parser.add_flag(
        "max_kl", type=float, metavar="NATS", help="a language model's highest `kl` (default: a decoding test's own)"
    )
    parser.add_flag(
        "hold",
        nargs="+",
        action="extend",
        default=[],
        metavar="OPTION",
        help="options that must stay as they are, such as per_channel",
    )
    parser.add_flag(
        "max_float_layers", type=int, default=10, metavar="N", help="the most to leave in float (default: 10)"
    )
    lookup.add_cache_flags(parser)


def run(args: argparse.Namespace) -> int:
    """Run the search and print its steps. Return `REGRESSION` if none of them meets the target."""
    _require_valid_numbers(args)
    report = lookup.work_on_case(args.test, partial(_tune_case, args=args))
    status = PASS if report.best.met else REGRESSION
    if args.json:
        print(json.dumps({"exit_status": status, **tuning_to_dict(report)}))
    else:
        print(format_tuning(report))
    return status


def _tune_case(selection: lookup.FoundCases, args: argparse.Namespace) -> TuningReport:
    case = selection.cases[0]
    recipe = case.suite.recipes.get(case.recipe_name)
    held_options = [option.replace("-", "_") for option in args.hold]
    with show_progress() as progress, lookup.open_runner(args, selection.root, progress) as runner:
        measures_decoding = isinstance(case.check, Decoding) or args.max_kl is not None
        suite = _complete_decoding_suite(case.suite) if measures_decoding else case.suite
        trials = TrialRunner(runner, suite, case.runtime, measures_decoding)
        target = _choose_target(args, trials, case)
        report = tune_recipe(trials, recipe, target, held_options, args.max_float_layers, progress)
    if case.suite.calibration is None:
        print_notes(["The suite has no calibration data, so the search was scored on the text that it ran on."])
    if case.suite.evaluation is not None and is_synthetic(case.suite.evaluation):
        print_notes([SYNTHETIC_CAVEAT])
    return report


def _complete_decoding_suite(suite: SuiteDeclaration) -> SuiteDeclaration:
    """Add what a search needs, and the suite of a language model may well lack: data to search on, and perplexity."""
    checks = list(suite.checks)
    has_windows = suite.evaluation is not None and get_task(suite.evaluation) is Task.NEXT_TOKEN
    if has_windows and not any(isinstance(check, Accuracy) for check in checks):
        checks.append(Accuracy(Perplexity()))
    return replace(suite, calibration=suite.calibration or suite.evaluation, checks=checks)


def _require_valid_numbers(args: argparse.Namespace) -> None:
    """Refuse a flag whose number is out of range."""
    if args.retain is not None and not 0 < args.retain < _RETAIN_LIMIT:
        raise HarnessError(
            f"--retain is {args.retain:g}, and it must be above 0 and below {_RETAIN_LIMIT}.",
            "Give a share: 0.99 is 99%.",
        )
    if args.snr_db is not None and not math.isfinite(args.snr_db):
        raise HarnessError(f"--snr-db is {args.snr_db}, and it must be finite.", "Give a number of decibels.")
    if args.max_kl is not None:
        arguments.validate_number("--max-kl", args.max_kl)
    if args.max_float_layers < 0:
        raise HarnessError(
            f"--max-float-layers is {args.max_float_layers}, and it cannot be negative.", "Give 0 or more."
        )


def _choose_target(args: argparse.Namespace, trials: TrialRunner, case: Case) -> TuningTarget:
    """Return the target of the flags, or else the test's `max_kl`, the suite's highest `retain` or the default."""
    flag_target = TuningTarget(retain=args.retain, snr_db=args.snr_db, max_kl=args.max_kl)
    if flag_target != TuningTarget():
        return flag_target
    if isinstance(case.check, Decoding):
        max_kl = by_recipe.get_for_recipe(case.check.max_kl, case.recipe_name)
        if max_kl is not None:
            return TuningTarget(max_kl=max_kl)
    suite_retain = None
    if trials.accuracy:
        suite_retain = get_highest_retain(trials.accuracy)
    return TuningTarget(retain=suite_retain or _DEFAULT_RETAIN)
