"""The ONNX Model Zoo's MNIST network: opset 8, a batch fixed at 1, and pixels from 0 to 255."""

from harness import Suite, checks, data, metrics, recipes
from model_suites.public_data import DATA, needs_data

images = data.Npz(DATA / "mnist/test.npz", inputs={"Input3": "images"}, labels="labels")

mnist = Suite(
    "mnist",
    model=DATA / "onnx-mnist8",
    # All of the test set is evaluated, so that `original` can be held against the published figure.
    calibration=images.split(200)[0],
    evaluation=images,
    recipes={"int8": recipes.Static(), "dynamic": recipes.Dynamic()},
    checks=[
        checks.Accuracy(metrics.Top1(), max_drop=0.002, retain=0.99),
        checks.Fidelity(),
        checks.Weights(),
        checks.Memory(),
    ],
    runtimes=["onnxruntime", "openvino"],
    marks=needs_data,
)
