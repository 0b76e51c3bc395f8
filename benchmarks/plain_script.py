"""The figures of the ResNet-18 suite, straight from the libraries: the peer of `benchmarks.gate`.

It holds all images in memory, runs each model once on each runtime, and clocks its quantization and inference apart as
the bare cost. No library emulates FP8, so that model comes from our recipe. It finds no peak of activations.
"""

import json
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from benchmarks.targets import example
from harness import recipes, runtimes

BATCH = 13
BARE: list[float] = []


@contextmanager
def bare() -> Iterator[None]:
    start = time.perf_counter()
    yield
    BARE.append(time.perf_counter() - start)


def weight_figures(path: Path) -> list[tuple[float, float]]:
    import onnx

    figures = []
    for tensor in onnx.load(path).graph.initializer:
        if len(tensor.dims) > 1:
            weight = onnx.numpy_helper.to_array(tensor).astype(np.float32)
            figures.append((float(np.mean(weight == 0)), np.unique(weight, return_counts=True)[1].max() / weight.size))
    return figures


def main(folder: Path) -> None:
    from onnxruntime import quantization

    suite = example("resnet18")
    images, labels = map(np.stack, zip(*suite.evaluation, strict=True))
    calibration = iter([{"input": image[None]} for image, _ in suite.calibration])

    class Reader(quantization.CalibrationDataReader):
        def get_next(self):
            return next(calibration, None)

    models = {"original": suite.model(), "int8": folder / "int8.onnx"}
    copies = [shutil.copyfile(models["original"], folder / name) for name in ("a.onnx", "b.onnx")]
    with bare():
        unsigned = quantization.QuantType.QUInt8
        quantization.quantize_static(copies[0], models["int8"], Reader(), per_channel=True, activation_type=unsigned)
        models["fp8"] = recipes.Fp8(scale=-3).build(copies[1], ())
    figures = {name: {"bytes": path.stat().st_size, "layers": weight_figures(path)} for name, path in models.items()}
    for runtime in (runtimes.OnnxRuntime(), runtimes.OpenVINO()):
        outputs = {}
        for name, path in models.items():
            with bare():
                session = runtime.load(path)
                batches = [session({"input": images[at : at + BATCH]})[0] for at in range(0, len(images), BATCH)]
            outputs[name] = scores = np.concatenate(batches)
            right, noise = np.argsort(-scores)[:, :5] == labels[:, None], np.square(scores - outputs["original"]).sum()
            ratio = float(10 * np.log10(np.square(outputs["original"]).sum() / noise)) if noise else None
            figures[name][runtime.name] = right[:, 0].mean(), right.any(1).mean(), ratio
    print(json.dumps({"bare seconds": sum(BARE), **figures}))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
