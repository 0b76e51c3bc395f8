"""Recipes built in this process, and measures of their results that use ONNX Runtime alone."""

import shutil
import tempfile
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, numpy_helper

from harness import checks
from tests.support import models
from tests.support.models import node
from tests.support.subjects import measure

IMAGES = models.digits()[0][:40]
CALIBRATION = [{"image": image[None]} for image in IMAGES]


def build(recipe, folder, calibration=CALIBRATION, model=models.DIGITS):
    private = Path(tempfile.mkdtemp(dir=folder))
    for path in (model, model.with_suffix(".bin"))[: 1 + (model.suffix == ".xml")]:
        shutil.copyfile(path, private / path.name)
    return recipe.build(private / model.name, calibration)


def decibels(wanted, got):
    return 10 * np.log10(np.square(wanted).sum() / max(np.square(got - wanted).sum(), 1e-30))


def ratio(path, feed=None, model=models.DIGITS):
    feed = feed or {"image": IMAGES}
    return decibels(models.run(model, feed)[0], models.run(path, feed)[0])


def layers(path):
    return measure(checks.Weights(), path).layers


def dtypes(path):
    return [row["dtype"] for row in layers(path)]


def stored(path):
    return {tensor.name: numpy_helper.to_array(tensor) for tensor in onnx.load(path).graph.initializer}


def optimized_ops(path):
    """The op types that a user's own default session runs."""
    import onnxruntime as ort

    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(path.with_name("optimized.onnx"))
    ort.InferenceSession(path, options)
    return [entry.op_type for entry in onnx.load(options.optimized_model_filepath).graph.node]


def normal(seed, *shape):
    return np.random.default_rng(seed).normal(size=shape).astype(np.float32)


def attention(path, masking, value=-3e38):
    """One head over `x` [n, t, 8]. `mask` is [n, 1, t]: 1 for a real token, or ready to add if it is "fed"."""
    masks = {
        "multiplied": [node("Sub", "one mask", "gaps"), node("Mul", "gaps huge", "bias"), node("Add", "s bias", "m")],
        "chosen": [node("Cast", "mask", "real", to=TensorProto.BOOL), node("Where", "real s huge", "m")],
        "fed": [node("Add", "s mask", "m")],
    }
    nodes = [
        *(node("MatMul", f"x w{part}", part, f"to_{part}") for part in "qkv"),
        node("Transpose", "k", "kt", perm=[0, 2, 1]),
        node("MatMul", "q kt", "s", "scores"),
        *masks[masking],
        node("Softmax", "m", "p", "softmax"),
        node("MatMul", "p v", "y", "mix"),
    ]
    weights = {f"w{part}": normal(seed, 8, 8) / 4 for seed, part in enumerate("qkv")}
    weights |= {"one": np.float32(1), "huge": np.float32(value)}
    return models.save(path, nodes, {"x": ["n", "t", 8], "mask": ["n", 1, "t"]}, {"y": ["n", "t", 8]}, weights, 17)
