"""`harness diff` shows what a branch does to the baselines, and fails if it makes one worse without a recorded reason.

It compares the baselines in the working tree with those at the merge base, which is the last commit that this branch
shares with `--base`. It runs no model, and imports neither pytest nor NumPy.
"""

import argparse
import json
from collections.abc import Sequence
from pathlib import Path

from harness.baselines.branch.git import Repository
from harness.baselines.branch.review import BaselineChange, review_baselines
from harness.baselines.branch.sides import BranchSides
from harness.cli.flags import CommandParser
from harness.cli.status import PASS, REGRESSION
from harness.core.errors import HarnessError
from harness.report.commands.diff import change_to_dict, format_changes


def add_arguments(parser: CommandParser) -> None:
    """Declare the flags of `harness diff`."""
    parser.add_flag(
        "base", required=True, metavar="REF", help="the branch that this one will join, such as origin/main"
    )
    parser.add_flag(
        "exclude", action="append", metavar="PATH", help="leave out a folder, such as a submodule with no baselines"
    )


def run(args: argparse.Namespace) -> int:
    """Print each change to the baselines, and return `REGRESSION` if the review objects to any of them."""
    changes, merge_base, sides = review_branch(args.base, args.exclude or ())
    status = PASS
    if any(change.objection for change in changes):
        status = REGRESSION
    if args.json:
        entries = [change_to_dict(change) for change in changes]
        print(json.dumps({"exit_status": status, "merge_base": merge_base, "changes": entries}, indent=2))
    else:
        print(format_changes(changes, args.base, merge_base, sides))
    return status


def review_branch(base: str, excluded_paths: Sequence[str] = ()) -> tuple[list[BaselineChange], str, BranchSides]:
    """Return what the working tree does to the baselines of `base`, the hash of the merge base, and both sides."""
    repository = Repository(Path.cwd())
    merge_base = repository.find_merge_base(base)
    sides = BranchSides(repository, merge_base, [repository.make_path_from_top(path) for path in excluded_paths])
    if not sides.base and not sides.now:
        raise HarnessError(
            "This repository has no baselines, now or at the merge base.",
            "Record them with `harness refresh`, and see that git does not ignore them. If they lie in a submodule, "
            "check it out.",
        )
    return review_baselines(sides.base, sides.now, sides.read_earlier_versions), merge_base, sides
