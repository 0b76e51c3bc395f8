"""The judging of the planted faults for a detector, a segmenter and a model of speech, through the public `Gate`."""

import json
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.detection import task_faults
from benchmarks.targets import load_example_suite
from harness import Gate, Suite, checks, data, metrics, recipes
from harness.engine.runner import ModelRunner
from model_suites.fastestdet import decode
from model_suites.public_data import DATA
from tests.support import exports

TASKS = ("fastestdet", "selfie_segmenter", "whisper")
TASK_CHECKS = ("accuracy", "agreement", "fidelity", "weights", "memory")


class TaskResult(NamedTuple):
    """The checks that failed after one change to the project of one task."""

    task: str
    change_name: str
    is_harmless: bool
    alarms: set[str]

    @property
    def is_misjudged(self) -> bool:
        """Whether the gate missed a fault, or failed a harmless change."""
        return self.is_harmless == bool(self.alarms)


class TaskProject(NamedTuple):
    """How to gate one task.

    Attributes:
        make_dataset: A function from the options of `options.json` to the dataset.
        metric: The task's metric.
        suffix: What follows "original" and "shipped" in the names of the models.
        faults: The planted faults by name.
        edited_file: The file to which the harmless changes are made.
    """

    make_dataset: Callable[..., data.Dataset]
    metric: Any
    suffix: str
    faults: dict[str, task_faults.ProjectEdit]
    edited_file: str


def write_project(task: str, folder: Path, whisper: Path | None) -> TaskProject:
    """Write the models and the options of a task. With no real export of Whisper, that of the tests is used."""
    if task == "whisper":
        clips = DATA / "ljspeech" if whisper else exports.write_clips(folder.with_name("clips"))
        for name in ("original", "shipped"):
            source = whisper or exports.whisper(folder.with_name("export"))
            shutil.copytree(source, folder / name, ignore=shutil.ignore_patterns("*merged*"))
        (folder / "options.json").write_text("{}")
        return TaskProject(
            partial(data.Audio, clips), metrics.Wer(), "", task_faults.SPEECH_FAULTS, "shipped/encoder_model.onnx"
        )

    with tempfile.TemporaryDirectory() as scratch:
        runner = ModelRunner(Path(scratch))
        for recipe_name, name in (("original", "original.onnx"), ("int8", "shipped.onnx")):
            shutil.copyfile(runner.get_or_build_model(load_example_suite(task), recipe_name).file.path, folder / name)
        runner.executors.close()
    images = DATA / "coco-tiny/images"
    if task == "fastestdet":
        (folder / "options.json").write_text(json.dumps({"resize": [352, 352], "channels": "BGR"}))
        make_dataset = partial(data.Coco, images, DATA / "coco-tiny/instances.json")
        metric = metrics.MeanAveragePrecision(decode)
        return TaskProject(make_dataset, metric, ".onnx", task_faults.DETECTOR_FAULTS, "shipped.onnx")
    (folder / "options.json").write_text(json.dumps({"resize": [256, 256], "layout": "NHWC"}))
    make_dataset = partial(data.Masks, images, DATA / "coco-tiny/person-masks")
    metric = metrics.MeanIoU(decode=lambda outputs, inputs: outputs[0] > 0.5)
    return TaskProject(make_dataset, metric, ".onnx", task_faults.SEGMENTER_FAULTS, "shipped.onnx")


def declare_suite(project: TaskProject, folder: Path) -> Suite:
    """Declare the suite of a project, with the default tolerances."""
    task_checks = [checks.Accuracy(project.metric), checks.Agreement(project.metric)]
    return Suite(
        "task",
        folder / f"original{project.suffix}",
        evaluation=project.make_dataset(**json.loads((folder / "options.json").read_text())),
        recipes={"shipped": recipes.Prebuilt(folder / f"shipped{project.suffix}")},
        checks=[*task_checks, checks.Fidelity(), checks.Weights(), checks.Memory()],
    )


def judge_task(task: str, pattern: str, whisper: Path | None) -> Iterator[TaskResult]:
    """Record the baselines of a task, and yield what the gate makes of each change whose name matches a pattern."""
    with tempfile.TemporaryDirectory() as scratch, Gate(scratch) as gate:
        unchanged = Path(scratch, "unchanged")
        unchanged.mkdir()
        project = write_project(task, unchanged, whisper)
        assert not any(result.failed for result in gate.refresh(declare_suite(project, unchanged)))
        baseline = json.loads(Path(scratch, "baselines/task/original/accuracy.json").read_text())
        print(f"The original {task} scores {baseline['metrics']}.")
        harmless_changes = task_faults.list_harmless_changes(project.edited_file)
        for name, edit in (project.faults | harmless_changes).items():
            if not re.search(pattern, name):
                continue
            folder = shutil.copytree(unchanged, Path(scratch, "changed"))
            edit(folder)
            failures = [result for result in gate.check(declare_suite(project, folder)) if result.failed]
            # A model that cannot even be read would prove nothing.
            assert not any(result.bad_input for result in failures), failures
            yield TaskResult(task, name, name in harmless_changes, {result.check for result in failures})
            shutil.rmtree(folder)


def print_task_table(results: list[TaskResult]) -> None:
    """Print a Markdown table of the checks that failed after each change."""
    print("\n| model | change | checks that failed |\n|---|---|---|")
    for result in results:
        failed_checks = ", ".join(check for check in TASK_CHECKS if check in result.alarms)
        print(f"| {result.task} | {result.change_name} | {failed_checks or 'none'} |")
