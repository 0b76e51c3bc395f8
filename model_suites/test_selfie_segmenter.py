"""MediaPipe's selfie segmenter on the people in 50 images of COCO, most of which are no selfies."""

from harness import Suite, checks, data, metrics, recipes
from model_suites.public_data import DATA, needs_data

images = data.Masks(DATA / "coco-tiny/images", DATA / "coco-tiny/person-masks", resize=(256, 256), layout="NHWC")
iou = metrics.MeanIoU(decode=lambda outputs, inputs: outputs[0] > 0.5, classes=["background", "person"])

selfie_segmenter = Suite(
    "selfie-segmenter",
    model=DATA / "selfie-segmenter",
    # All of the images are evaluated, so that `original` can be held against the reference figure.
    calibration=images.split(16)[0],
    evaluation=images,
    recipes={"int8": recipes.Static(per_channel=True)},
    checks=[checks.Accuracy(iou), checks.Agreement(iou), checks.Fidelity(), checks.Weights(), checks.Memory()],
    marks=needs_data,
)
