"""A small CNN that needs no network and no data folder. digits/train.py made it, and credits the data."""

from harness import Suite, checks, data, metrics, recipes

images = data.Npz("digits/test.npz", inputs={"image": "images"}, labels="labels")
calibration, evaluation = images.split(100)

digits = Suite(
    "digits",
    model="digits/model.onnx",
    calibration=calibration,
    evaluation=evaluation,
    recipes={"int8": recipes.Static(per_channel=True), "dynamic": recipes.Dynamic()},
    checks=[checks.Accuracy(metrics.Top1(), retain=0.98), checks.Fidelity(), checks.Weights(), checks.Memory()],
    runtimes=["onnxruntime", "openvino"],
)
