"""`harness compare` on ResNet-18 and its int8 copy, beside a script that loads both and runs as many samples.

    python -m benchmarks.compare

Each is timed as a whole process, and again inside one that has its libraries loaded. It needs HARNESS_DATA, Hugging
Face and an idle machine, and exits with 1 if a target is missed.
"""

import contextlib
import io
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.targets import load_example_suite, measure_seconds, report_targets
from harness import cli, data
from harness.engine.runner import ModelRunner

ROUNDS = 3
SAMPLES = 32
MAX_RATIO = 10

PLAIN_SCRIPT = """
import numpy as np
import onnxruntime as ort

images = np.load("images.npy")
for path in ("float.onnx", "int8.onnx"):
    session = ort.InferenceSession(path)
    for image in images:
        session.run(None, {session.get_inputs()[0].name: image[None]})
"""
COMMAND = ["compare", "float.onnx", "int8.onnx"]


def write_files(folder: Path) -> None:
    """Write both models, and as many synthetic samples as the command runs."""
    suite = load_example_suite("resnet18")
    runner = ModelRunner(folder / "scratch")
    for recipe_name, file_name in (("original", "float.onnx"), ("int8", "int8.onnx")):
        shutil.copyfile(runner.get_or_build_model(suite, recipe_name).file.path, folder / file_name)
    np.save(folder / "images.npy", np.stack(list(data.Synthetic(folder / "float.onnx", samples=SAMPLES))))


def run_python(*arguments: str) -> None:
    subprocess.run([sys.executable, *arguments], check=True, stdout=subprocess.DEVNULL)


def compare_here() -> None:
    with contextlib.redirect_stdout(io.StringIO()):
        assert cli.main(COMMAND) == 0


def time_pair(title: str, ours: Callable[[], object], plain: Callable[[], object]) -> int:
    rounds = [(measure_seconds(ours), measure_seconds(plain)) for _ in range(ROUNDS)]
    ratio = statistics.median(our_seconds / plain_seconds for our_seconds, plain_seconds in rounds)
    seconds = statistics.median(our_seconds for our_seconds, _ in rounds)
    return report_targets({f"{title}: {seconds:.1f} s, which is {ratio:.1f} times the script": ratio <= MAX_RATIO})


def main() -> int:
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        write_files(Path(folder))
        whole_command = partial(run_python, "-m", "harness", *COMMAND)
        status = time_pair("whole processes", whole_command, partial(run_python, "-c", PLAIN_SCRIPT))
        return status | time_pair("with the libraries loaded", compare_here, partial(exec, PLAIN_SCRIPT, {}))


if __name__ == "__main__":
    sys.exit(main())
