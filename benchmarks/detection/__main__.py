"""The command of the detection benchmark, which prints a table of what each judge makes of each change."""

import argparse
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.detection.cases import HARMLESS, MODELS, Change, list_regressions
from benchmarks.detection.measuring import Figures, find_reason_to_skip, measure_change, measure_on_older_processor
from benchmarks.detection.tasks import TASKS, judge_task, print_task_table
from benchmarks.targets import report_targets
from harness import HarnessError
from harness.baselines import file_format
from harness.baselines.compare import compare
from harness.core.observation import Baseline
from harness.core.verdict import Status

CHECKS = ("accuracy", "fidelity", "weights", "memory")
# The columns of the table. The last two are what the gate is compared with.
JUDGES = (*CHECKS, "the gate", "within one point", "pytest-regressions")
PEER = """
from dataclasses import dataclass
from pathlib import Path
import numpy as np
import pytest

@pytest.mark.parametrize("number", range(len(list(Path().glob("now-*.npy")))))
def test_outputs(ndarrays_regression, number):
    ndarrays_regression.check({{"outputs": np.load(f"{side}-{{number}}.npy")}})
"""


@dataclass
class ChangeResult:
    """The judges that raised an alarm about one change to one suite on one runtime."""

    title: str
    change_name: str
    alarms: set[str]

    @property
    def is_harmless(self) -> bool:
        return self.change_name in HARMLESS

    @property
    def is_misjudged(self) -> bool:
        """Whether the gate missed a regression, or failed a harmless change."""
        if self.is_harmless:
            return "the gate" in self.alarms
        return "the gate" not in self.alarms


def find_alarms(before: Figures, after: Figures, needs_allow_worse: bool) -> set[str]:
    """Return the judges, apart from pytest-regressions, that fail the figures after a change."""
    alarms = set()
    for (check, recipe), observed in after.tests.items():
        # Going through the file format rounds the figures as a real baseline does.
        stored_text = file_format.dumps(Baseline(before.tests[check, recipe]))
        stored = file_format.loads(stored_text.encode()).figures
        if isinstance(observed, HarnessError):
            print(f"  {check}[{recipe}]: {observed.problem}")
            alarms |= {check, "the gate"}
            continue
        status = compare(observed, stored).status
        if status is Status.REGRESSED or (status.fails and not needs_allow_worse):
            alarms |= {check, "the gate"}
    if round(get_accuracy(before) - get_accuracy(after), 9) > 0.01:
        alarms.add("within one point")
    return alarms


def get_accuracy(figures: Figures) -> float:
    """Return the int8 model's figure, which is 0 if it does not run."""
    observed = figures.tests["accuracy", "int8"]
    if isinstance(observed, HarnessError):
        return 0.0
    return max(observed.metrics.values())


def find_peer_failures(folder: Path) -> set[int]:
    """Return the numbers of the saved pairs of outputs that pytest-regressions fails with its default tolerances."""
    # Its first run only records, and fails.
    for side in ("was", "now"):
        (folder / "test_peer.py").write_text(PEER.format(side=side))
        command = [sys.executable, "-B", "-m", "pytest", "-q", "--tb=no", "-rfE"]
        printed = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False).stdout
    assert "ERROR" not in printed, printed
    return set(map(int, re.findall(r"FAILED .*?\[(\d+)\]", printed)))


def judge_changes(suite_names: list[str], pattern: str, folder: Path) -> list[ChangeResult]:
    """Measure and judge each change whose name matches a pattern, on each suite and runtime."""
    cache = folder / ".cache"
    results: list[ChangeResult] = []
    for name in suite_names:
        unchanged = measure_change(name, Change(), cache)
        for change_name, change in (list_regressions(name) | HARMLESS).items():
            if not re.search(pattern, change_name):
                continue
            if change.suites and name not in change.suites:
                continue
            if reason := find_reason_to_skip(name, change):
                print(f"{name}: {change_name} is left out, since {reason}")
                continue
            before = measure_change(name, change.baseline, cache) if change.baseline else unchanged
            if change.instructions:
                after = measure_on_older_processor(name, change.instructions, cache)
            else:
                after = measure_change(name, change, cache)
            for runtime in after:
                np.save(folder / f"was-{len(results)}.npy", before[runtime].outputs)
                np.save(folder / f"now-{len(results)}.npy", after[runtime].outputs)
                title = f"{name} on {runtime}: {change_name}"
                alarms = find_alarms(before[runtime], after[runtime], change.needs_allow_worse)
                results.append(ChangeResult(title, change_name, alarms))
                summary = ", ".join(sorted(alarms - {"the gate"})) or "passes"
                print(f"{title}: {summary}", flush=True)
    for number in find_peer_failures(folder):
        results[number].alarms.add("pytest-regressions")
    return results


def print_table(results: list[ChangeResult]) -> None:
    """Print a Markdown table of the number of alarms that each judge raised about each change."""
    regressions = [result for result in results if not result.is_harmless]
    harmless = [result for result in results if result.is_harmless]
    rows: dict[str, list[ChangeResult]] = {}
    for result in (*regressions, *harmless):
        rows.setdefault(result.change_name, []).append(result)
    rows["**regressions caught**"] = regressions
    rows["**false alarms**"] = harmless

    print(f"\n| change | runs | {' | '.join(JUDGES)} |")
    print("|" + "---|" * (len(JUDGES) + 2))
    for label, members in rows.items():
        cells = [label, str(len(members))]
        for judge in JUDGES:
            cells.append(str(sum(judge in result.alarms for result in members)))
        print(f"| {' | '.join(cells)} |")


def main() -> int:
    parser = argparse.ArgumentParser(description="Which regressions the gate catches, and which false alarms it gives.")
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"of {', '.join([*MODELS, *TASKS])} (default: all)")
    parser.add_argument("-k", default="", metavar="PATTERN", help="only the changes whose names match it")
    parser.add_argument("--whisper", type=Path, metavar="FOLDER", help="an ONNX export of it (default: a tiny model)")
    options = parser.parse_args()
    names = options.suites or [*MODELS, *TASKS]
    misjudged = {}

    classifiers = [name for name in names if name not in TASKS]
    if classifiers:
        with tempfile.TemporaryDirectory() as scratch:
            results = judge_changes(classifiers, options.k, Path(scratch))
        print_table(results)
        misjudged |= {result.title: False for result in results if result.is_misjudged}

    task_results = []
    for task in [name for name in names if name in TASKS]:
        task_results += judge_task(task, options.k, options.whisper)
    if task_results:
        print_task_table(task_results)
    misjudged |= {f"{result.task}: {result.change_name}": False for result in task_results if result.is_misjudged}
    return report_targets(misjudged or {"every regression is caught, and no harmless change fails": True})


if __name__ == "__main__":
    sys.exit(main())
