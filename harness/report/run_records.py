"""What a results file holds, and the search for the gaps in it.

The names of the fields in this module are the keys of that file, so they may not change.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from harness.core.text import format_ranges, pluralize
from harness.report.result import SKIPPED, Result, RunPlan, Shard

# The version of the file's format.
SCHEMA = 2


@dataclass(frozen=True)
class RunRecord:
    """The facts about one run of pytest that show whether its results are complete.

    Attributes:
        refresh: Whether the run recorded baselines.
        shard: The part of the tests that it ran, or None if they were not split.
        plan: The tests that it was to run, or None if it did not get as far as collecting them.
        finished: Whether pytest came to its normal end.
        reported: The number of tests for which it has results.
        commit: The git commit that it ran on. Only a shard records it.
        not_run: The ids of the cases, and the paths of the baselines and files, that it left out with no result.
    """

    refresh: bool
    shard: Shard | None
    plan: RunPlan | None
    finished: bool
    reported: int
    commit: str | None = None
    not_run: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class SweepRow:
    """One evaluation in an FP8 sweep.

    Attributes:
        scale: The exponent of the FP8 scale, or "fp16" for the whole model in fp16.
        skip: The layers that stayed in fp16.
        score: The value of the sweep's metric, if it has one.
        snr_db: The signal-to-noise ratio of the worst output.
    """

    scale: int | str
    skip: list[str]
    score: float | None
    snr_db: float | None


@dataclass(frozen=True)
class SweepRecord:
    """What `harness fp8` found, for the plots of the HTML report.

    Attributes:
        name: The name of the suite.
        metric: The name of the task metric, if the suite has one.
        recipe: The source text of the recipe that the sweep chose.
        rows: The evaluations, in their order.
    """

    name: str
    metric: str | None
    recipe: str
    rows: list[SweepRow]


@dataclass(frozen=True)
class Results:
    """The content of one results file, or of several that were merged. `schema` is then the oldest format."""

    runs: list[RunRecord] = field(default_factory=list)
    results: list[Result] = field(default_factory=list)
    sweeps: list[SweepRecord] = field(default_factory=list)
    schema: int = SCHEMA

    def find_gaps(self, expects_all_shards: bool = True) -> list[str]:
        """Return a sentence for each reason why these are not the results of all tests.

        Args:
            expects_all_shards: Whether all shards should be here. Pass False for the report of one shard alone.
        """
        return _describe_unfinished_runs(self.runs) + _describe_shard_problems(self.runs, expects_all_shards)

    def count_cases_not_run(self) -> int:
        """Count what was skipped, deselected or not collected. What one run left out, another may have checked."""
        not_run = {name for run in self.runs for name in run.not_run}
        not_run.update(result.id for result in self.results if result.status == SKIPPED)
        for result in self.results:
            if result.status != SKIPPED:
                not_run.difference_update((result.id, result.baseline))
        return len(not_run)


def _describe_unfinished_runs(runs: Sequence[RunRecord]) -> list[str]:
    gaps = []
    for run in runs:
        name = f"Shard {run.shard}" if run.shard else "The run"
        if run.plan and run.reported < run.plan.tests:
            gaps.append(f"{name} ended after {run.reported:,} of {pluralize(run.plan.tests, 'test')}.")
        elif not run.finished:
            gaps.append(f"{name} was interrupted, or could not start its tests.")
    return gaps


def _describe_shard_problems(runs: Sequence[RunRecord], expects_all_shards: bool) -> list[str]:
    """Return a sentence for each way in which the shards do not add up to one run."""
    runs_per_shard = Counter(run.shard for run in runs if run.shard)
    shard_totals = sorted({shard.of for shard in runs_per_shard})
    if len(shard_totals) > 1:
        totals_text = " and in ".join(str(total) for total in shard_totals)
        return [f"The shards are of different runs, split in {totals_text}."]

    gaps = []
    for shard, run_count in runs_per_shard.items():
        if run_count > 1:
            gaps.append(f"Shard {shard} is here {run_count} times.")

    plan_digests = {run.plan.digest for run in runs if run.shard and run.plan}
    if len(plan_digests) > 1:
        gaps.append("The shards collected different tests, so some may have run on none. Give all the same options.")

    commits = {run.commit for run in runs if run.commit}
    if len(commits) > 1:
        gaps.append("The shards ran on different commits.")

    if expects_all_shards and shard_totals:
        (total,) = shard_totals
        missing_numbers = [number for number in range(1, total + 1) if Shard(number, total) not in runs_per_shard]
        if missing_numbers:
            noun = "shard" if len(missing_numbers) == 1 else "shards"
            gaps.append(f"The results of {noun} {format_ranges(missing_numbers)} of {total} are missing.")
    return gaps
