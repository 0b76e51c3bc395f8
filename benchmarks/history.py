"""`harness history` on 1,000 commits of 200 baselines, beside `git log -p` on the same files.

    python -m benchmarks.history

Each baseline is one of ResNet-18's, and each commit changes the figures of five and gives them a reason. Both commands
are timed as whole processes. It needs an idle machine, and exits with 1 if a target is missed.
"""

import json
import random
import statistics
import subprocess
import sys
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

from benchmarks.targets import measure_seconds, report_targets
from harness.baselines import file_format
from harness.core.observation import Acceptance, Baseline

COMMITS = 1000
SUITES = 50
CHECKS = ("accuracy.onnxruntime", "fidelity.onnxruntime", "memory.onnxruntime", "weights")
CHANGES_PER_COMMIT = 5
ROUNDS = 5
MAX_RATIO = 3
EXAMPLES = Path(__file__).parents[1] / "baselines/resnet18/int8"


def change_figures(baseline: Baseline, reason: str, generator: random.Random) -> Baseline:
    """Move each metric a little, and the sparsity of a fifth of the layers."""
    figures = baseline.figures
    metrics = {
        name: type(value)(round(value * generator.uniform(0.99, 1.01), 4)) for name, value in figures.metrics.items()
    }
    layers = [dict(row) for row in figures.layers]
    for row in generator.sample(layers, len(layers) // 5):
        row["sparsity"] = round(generator.random(), 4)
    return Baseline(replace(figures, metrics=metrics, layers=layers), Acceptance(reason, reason, allow_worse=True))


def write_repository(folder: Path) -> None:
    """Make the commits with `git fast-import`, and pack them as a clone has them."""
    generator = random.Random(0)
    examples = {check: file_format.loads((EXAMPLES / f"{check}.json").read_bytes()) for check in CHECKS}
    baselines = {
        f"baselines/net{suite}/int8/{check}.json": examples[check] for suite in range(SUITES) for check in CHECKS
    }
    stream = bytearray()
    for number in range(COMMITS):
        committer = f"committer benchmark <benchmark@example.invalid> {1_700_000_000 + 3600 * number} +0000"
        stream += f"commit refs/heads/main\n{committer}\ndata 6\nChange\n".encode()
        for path in generator.sample(sorted(baselines), CHANGES_PER_COMMIT) if number else baselines:
            baselines[path] = change_figures(baselines[path], f"change {number}", generator)
            content = file_format.dumps(baselines[path]).encode()
            stream += f"M 100644 inline {path}\ndata {len(content)}\n".encode() + content + b"\n"
    git = partial(subprocess.run, cwd=folder, check=True)
    git(["git", "init", "-q", "-b", "main"])
    git(["git", "fast-import", "--quiet"], input=stream)
    git(["git", "repack", "-adfq"])
    git(["git", "reset", "-q", "--hard"])


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        write_repository(Path(folder))
        run = partial(subprocess.run, cwd=folder, check=True, stdout=subprocess.PIPE)
        history = [sys.executable, "-m", "harness", "history"]
        document = json.loads(run([*history, "--json"]).stdout)
        entry_count = sum(len(baseline["entries"]) for baseline in document["baselines"])
        assert entry_count == SUITES * len(CHECKS) + (COMMITS - 1) * CHANGES_PER_COMMIT

        targets = {}
        for title, command in (("the tables", history), ("--json", [*history, "--json"])):
            peer = partial(run, ["git", "log", "-p", "--", "baselines"])
            rounds = [(measure_seconds(partial(run, command)), measure_seconds(peer)) for _ in range(ROUNDS)]
            ratio = statistics.median(ours / theirs for ours, theirs in rounds)
            seconds = statistics.median(ours for ours, _ in rounds)
            targets[f"{title}: {seconds:.2f} s, which is {ratio:.1f} times `git log -p`"] = ratio <= MAX_RATIO
    return report_targets(targets)


if __name__ == "__main__":
    sys.exit(main())
