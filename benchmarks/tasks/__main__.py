"""The command of the benchmark, which runs the gate and the script in turns, each in a new process."""

import json
import math
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from benchmarks.targets import report_targets
from model_suites.public_data import DATA

ROOT = Path(__file__).parents[2]
# A run on few images is repeated until this many have been timed.
MIN_TIMED_IMAGES = 1500
MAX_RATIO = 1.2
# The pixels of the further images take 1.5 MB each, and their annotations and detections a few kB.
MAX_GROWTH_PER_IMAGE = 50_000
SECONDS_BETWEEN_LOOKS = 0.25

HEADER = f"""
import sys

sys.path.append({str(ROOT)!r})
from harness import Suite, checks, data, metrics
from model_suites.fastestdet import decode
"""
DETECTION = """
images = data.Coco("images", "instances.json", resize=(352, 352), channels="BGR")
Suite("net", "detection.onnx", evaluation=images, checks=[checks.Accuracy(metrics.MeanAveragePrecision({decode}))])
"""
SEGMENTATION = """
images = data.Masks("images", "masks", resize=(256, 256), layout="NHWC")
metric = metrics.MeanIoU(decode=lambda outputs, inputs: outputs[0] > 0.5)
Suite("net", "segmentation.onnx", evaluation=images, checks=[checks.Accuracy(metric)])
"""
# The task of the plain script, and the suite, for each row of the table.
CASES = {
    "detection": ("detection", DETECTION.format(decode="decode")),
    "detection, whose `decode` reads its inputs": (
        "detection",
        DETECTION.format(decode="lambda outputs, inputs: decode(outputs, dict(inputs))"),
    ),
    "segmentation": ("segmentation", SEGMENTATION),
}


class Cost(NamedTuple):
    """The seconds that a command took, and the most memory that it and its children held together."""

    seconds: float
    peak_bytes: int
    output: str


def write_project(folder: Path, image_count: int) -> None:
    """Fill a folder with the two models, and with copies of the 50 public images and their annotations."""
    shutil.copyfile(DATA / "fastestdet/model.onnx", folder / "detection.onnx")
    shutil.copyfile(DATA / "selfie-segmenter/model.onnx", folder / "segmentation.onnx")
    (folder / "pytest.ini").write_text("[pytest]")
    (folder / "images").mkdir()
    (folder / "masks").mkdir()
    source = json.loads((DATA / "coco-tiny/instances.json").read_text())
    document = {"info": {}, "categories": source["categories"], "images": [], "annotations": []}
    for number in range(image_count):
        image = source["images"][number % len(source["images"])]
        mask_name = Path(image["file_name"]).with_suffix(".png")
        shutil.copyfile(DATA / "coco-tiny/images" / image["file_name"], folder / f"images/{number}.jpg")
        shutil.copyfile(DATA / "coco-tiny/person-masks" / mask_name, folder / f"masks/{number}.png")
        document["images"].append({**image, "id": number, "file_name": f"{number}.jpg"})
        for annotation in source["annotations"]:
            if annotation["image_id"] == image["id"]:
                document["annotations"].append(
                    {**annotation, "id": len(document["annotations"]) + 1, "image_id": number}
                )
    (folder / "instances.json").write_text(json.dumps(document))


def measure_cost(arguments: list[str], folder: Path) -> Cost:
    """Run `python -m` with these arguments, and look at its memory from time to time."""
    start = time.perf_counter()
    with tempfile.TemporaryFile("w+") as output:
        process = subprocess.Popen([sys.executable, "-m", *arguments], cwd=folder, stdout=output)
        peak_bytes = 0
        while process.returncode is None:
            with suppress(psutil.NoSuchProcess):
                parent = psutil.Process(process.pid)
                family = [parent, *parent.children(recursive=True)]
                peak_bytes = max(peak_bytes, sum(member.memory_info().rss for member in family))
            with suppress(subprocess.TimeoutExpired):
                process.wait(SECONDS_BETWEEN_LOOKS)
        seconds = time.perf_counter() - start
        output.seek(0)
        text = output.read()
    assert process.returncode == 0, text
    return Cost(seconds, peak_bytes, text)


def measure_round(folder: Path, task: str) -> tuple[Cost, Cost]:
    """Return the costs of the gate, with an empty cache, and of the script. They must give the same figure."""
    for name in (".harness", "baselines"):
        shutil.rmtree(folder / name, ignore_errors=True)
    gate = measure_cost(["harness", "refresh"], folder)
    script = measure_cost(["benchmarks.tasks.plain_script", task, str(folder)], ROOT)
    (figure,) = json.loads((folder / "baselines/net/original/accuracy.json").read_text())["metrics"].values()
    assert abs(figure - float(script.output.split()[-1])) < 1e-4, (figure, script.output)
    return gate, script


def main() -> int:
    counts = [int(word) for word in sys.argv[1:]] or [500, 5000]
    targets = {}
    peaks: dict[str, list[int]] = {name: [] for name in CASES}
    print("| suite | images | gate, s | script, s | ratio | gate, MB | script, MB |\n" + "|---" * 7 + "|")
    for count in counts:
        with tempfile.TemporaryDirectory() as folder_name:
            folder = Path(folder_name)
            write_project(folder, count)
            for name, (task, suite) in CASES.items():
                (folder / "test_net.py").write_text(HEADER + suite)
                rounds = [measure_round(folder, task) for _ in range(math.ceil(MIN_TIMED_IMAGES / count))]
                gates, scripts = zip(*rounds, strict=True)
                ratio = statistics.median(
                    gate.seconds / script.seconds for gate, script in zip(gates, scripts, strict=True)
                )
                seconds = [statistics.median(cost.seconds for cost in costs) for costs in (gates, scripts)]
                sizes = [max(cost.peak_bytes for cost in costs) for costs in (gates, scripts)]
                cells = (
                    f"{seconds[0]:.1f} | {seconds[1]:.1f} | {ratio:.2f} | {sizes[0] / 1e6:.0f} | {sizes[1] / 1e6:.0f}"
                )
                print(f"| {name} | {count:,} | {cells} |", flush=True)
                targets[f"{name}, {count:,} images: at most {MAX_RATIO} times the script"] = ratio <= MAX_RATIO
                peaks[name].append(sizes[0])
    for name, sizes in peaks.items():
        allowed_growth = MAX_GROWTH_PER_IMAGE * (counts[-1] - counts[0])
        targets[f"{name}: memory grows by at most 50 kB for an image"] = sizes[-1] - sizes[0] <= allowed_growth
    return report_targets(targets)


if __name__ == "__main__":
    sys.exit(main())
