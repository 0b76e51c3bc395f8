"""Train the digits CNN with NumPy, and write model.onnx and test.npz beside this file.

The data are the "Optical Recognition of Handwritten Digits" set, by E. Alpaydin and C. Kaynak (UCI Machine
Learning Repository, CC BY 4.0), as scikit-learn ships it: 1797 images of 8 x 8 pixels, from 0 to 16.
The first 1000 train the network. The rest go into test.npz.
"""

from pathlib import Path

import numpy as np
import onnx
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from sklearn.datasets import load_digits

Array = NDArray[np.float64]

TRAINING_IMAGES = 1000
EPOCHS = 40
BATCH = 50
SHAPES = {"conv1": (16, 1, 3, 3), "conv2": (32, 16, 3, 3), "fc": (10, 512)}


def windows(images: Array) -> Array:
    return sliding_window_view(np.pad(images, ((0, 0), (0, 0), (1, 1), (1, 1))), (3, 3), axis=(2, 3))


def convolve(images: Array, kernels: Array) -> Array:
    return np.einsum("nchwij,ocij->nohw", windows(images), kernels, optimize=True)


def gradients(parameters: dict[str, Array], images: Array, labels: NDArray[np.int64]) -> dict[str, Array]:
    """Of the mean cross-entropy."""
    first = np.maximum(convolve(images, parameters["conv1.weight"]) + parameters["conv1.bias"][:, None, None], 0)
    second = np.maximum(convolve(first, parameters["conv2.weight"]) + parameters["conv2.bias"][:, None, None], 0)
    cells = second.reshape(-1, 32, 4, 2, 4, 2)
    pooled = cells.max((3, 5), keepdims=True)
    features = pooled.reshape(-1, 512)
    logits = features @ parameters["fc.weight"].T + parameters["fc.bias"]
    shares = np.exp(logits - logits.max(1, keepdims=True))

    d_logits = (shares / shares.sum(1, keepdims=True) - np.eye(10)[labels]) / len(labels)
    d_pooled = (d_logits @ parameters["fc.weight"]).reshape(pooled.shape)
    d_second = (d_pooled * (cells == pooled)).reshape(second.shape) * (second > 0)
    d_first = convolve(d_second, parameters["conv2.weight"].transpose(1, 0, 2, 3)[..., ::-1, ::-1]) * (first > 0)
    found = {"fc.weight": d_logits.T @ features, "fc.bias": d_logits.sum(0)}
    for name, inputs, d_outputs in (("conv1", images, d_first), ("conv2", first, d_second)):
        found[f"{name}.weight"] = np.einsum("nchwij,nohw->ocij", windows(inputs), d_outputs, optimize=True)
        found[f"{name}.bias"] = d_outputs.sum((0, 2, 3))
    return found


def train(images: Array, labels: NDArray[np.int64]) -> dict[str, Array]:
    """Stochastic gradient descent with momentum."""
    random = np.random.default_rng(0)
    parameters = {}
    for name, shape in SHAPES.items():
        parameters[f"{name}.weight"] = random.normal(0, np.sqrt(2 / np.prod(shape[1:])), shape)
        parameters[f"{name}.bias"] = np.zeros(shape[0])
    velocities = {name: np.zeros_like(values) for name, values in parameters.items()}
    for epoch in range(EPOCHS):
        rate = 0.05 * (1 - epoch / EPOCHS)
        for batch in random.permutation(len(images)).reshape(-1, BATCH):
            for name, gradient in gradients(parameters, images[batch], labels[batch]).items():
                velocities[name] = 0.9 * velocities[name] + gradient + 1e-3 * parameters[name]
                parameters[name] -= rate * velocities[name]
    return parameters


def export(parameters: dict[str, Array]) -> onnx.ModelProto:
    nodes = [
        helper.make_node("Conv", ["image", "conv1.weight", "conv1.bias"], ["c1"], "conv1", pads=[1] * 4),
        helper.make_node("Relu", ["c1"], ["r1"], "relu1"),
        helper.make_node("Conv", ["r1", "conv2.weight", "conv2.bias"], ["c2"], "conv2", pads=[1] * 4),
        helper.make_node("Relu", ["c2"], ["r2"], "relu2"),
        helper.make_node("MaxPool", ["r2"], ["pooled"], "pool", kernel_shape=[2, 2], strides=[2, 2]),
        helper.make_node("Flatten", ["pooled"], ["features"], "flatten"),
        helper.make_node("Gemm", ["features", "fc.weight", "fc.bias"], ["logits"], "fc", transB=1),
    ]
    graph = helper.make_graph(
        nodes,
        "digits",
        [helper.make_tensor_value_info("image", TensorProto.FLOAT, ["batch", 1, 8, 8])],
        [helper.make_tensor_value_info("logits", TensorProto.FLOAT, ["batch", 10])],
        [numpy_helper.from_array(values.astype(np.float32), name) for name, values in parameters.items()],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


def main() -> None:
    digits, here = load_digits(), Path(__file__).parent
    images, labels = digits.images[:, None], digits.target
    parameters = train(images[:TRAINING_IMAGES] / 16, labels[:TRAINING_IMAGES])
    # The model takes pixels as they are stored.
    parameters["conv1.weight"] /= 16
    onnx.save(export(parameters), here / "model.onnx")
    held_out = slice(TRAINING_IMAGES, None)
    np.savez_compressed(here / "test.npz", images=images[held_out].astype(np.uint8), labels=labels[held_out])


if __name__ == "__main__":
    main()
