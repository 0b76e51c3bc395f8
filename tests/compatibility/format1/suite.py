"""The suite that wrote the files beside it. They stand for what users have stored, so they are never refreshed."""

from harness import Suite, checks, data, metrics, recipes

calibration, evaluation = data.Npz("test.npz", inputs={"image": "images"}, labels="labels").split(100)

digits = Suite(
    "digits",
    model="model.onnx",
    calibration=calibration,
    evaluation=evaluation,
    recipes={"int8": recipes.Static(per_channel=True)},
    checks=[
        checks.Accuracy([metrics.Top1(), metrics.F1()], retain=0.98),
        checks.Fidelity(),
        checks.Weights(),
        checks.Memory(max_peak="1 MiB"),
        checks.Invariants(examples=3),
    ],
)


def test_by_hand(model_baseline):
    model_baseline.check({"bleu": 0.312}, tolerance=0.005, better="higher")
