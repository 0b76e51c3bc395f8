"""ResNet-18 on a sample of ImageNet, one image for each class."""

from harness import Suite, checks, data, metrics, recipes
from model_suites.public_data import DATA, needs_data
from model_suites.resnet18 import resnet18_onnx

images = data.ImageFolder(
    DATA / "imagenet-sample/images", resize=256, crop=224, mean=(0.485, 0.456, 0.406), std=(0.229, 0.224, 0.225)
)

resnet18 = Suite(
    "resnet18",
    model=resnet18_onnx,
    # The whole sample is evaluated, so that `original` can be held against the reference figure.
    calibration=images.split(128)[0],
    evaluation=images,
    recipes={"int8": recipes.Static(per_channel=True), "fp8": recipes.Fp8(scale=-3)},
    checks=[
        checks.Accuracy([metrics.Top1(), metrics.TopK(5)], retain=0.98),
        checks.Fidelity(),
        checks.Weights(),
        checks.Memory(),
    ],
    runtimes=["onnxruntime", "openvino"],
    marks=needs_data,
)
