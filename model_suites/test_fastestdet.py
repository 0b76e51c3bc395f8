"""FastestDet on 50 images of COCO, on which it was trained: the figures are for differences only."""

from harness import Suite, checks, data, metrics, recipes
from model_suites.fastestdet import SIDE, decode
from model_suites.public_data import DATA, needs_data

images = data.Coco(DATA / "coco-tiny/images", DATA / "coco-tiny/instances.json", resize=(SIDE, SIDE), channels="BGR")
average_precision = metrics.MeanAveragePrecision(decode=decode)

fastestdet = Suite(
    "fastestdet",
    model=DATA / "fastestdet",
    # All of the images are evaluated, so that `original` can be held against the reference figure.
    calibration=images.split(16)[0],
    evaluation=images,
    recipes={"int8": recipes.Static(per_channel=True)},
    checks=[
        checks.Accuracy(average_precision),
        checks.Agreement(average_precision),
        checks.Fidelity(),
        checks.Weights(),
        checks.Memory(),
    ],
    marks=needs_data,
)
