"""ResNet-18 as an ONNX file, assembled from timm's weights on Hugging Face."""

from pathlib import Path

import numpy as np

from model_suites.assembly import Network

REPOSITORY = "timm/resnet18.a1_in1k"
SHA256 = "80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612"


def resnet18_onnx() -> Path:
    net = Network(REPOSITORY, SHA256)
    x = net.node("Relu", "act1", _conv(net, "conv1", "bn1", "input", stride=2))
    x = net.node("MaxPool", "maxpool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for stage in range(1, 5):
        for block in range(2):
            x = _block(net, f"layer{stage}.{block}", x, stride=2 if stage > 1 and block == 0 else 1)
    x = net.node("Flatten", "flatten", net.node("GlobalAveragePool", "global_pool", x))
    net.node("Gemm", "fc", x, net.constant("fc.weight"), net.constant("fc.bias"), transB=1)
    return net.save("resnet18", {"input": (np.float32, ["batch", 3, 224, 224])}, ["batch", 1000])


def _block(net: Network, name: str, x: str, stride: int) -> str:
    y = net.node("Relu", f"{name}.act1", _conv(net, f"{name}.conv1", f"{name}.bn1", x, stride))
    y = _conv(net, f"{name}.conv2", f"{name}.bn2", y, stride=1)
    shortcut = x if stride == 1 else _conv(net, f"{name}.downsample.0", f"{name}.downsample.1", x, stride)
    return net.node("Relu", f"{name}.act2", net.node("Add", f"{name}.add", y, shortcut))


def _conv(net: Network, name: str, norm: str, x: str, stride: int) -> str:
    """With its batch normalization folded in, as exporters do."""
    kernel = net.weights[f"{name}.weight"]
    gamma, beta, mean, variance = (
        net.weights[f"{norm}.{part}"].astype(np.float64) for part in ("weight", "bias", "running_mean", "running_var")
    )
    gain = gamma / np.sqrt(variance + 1e-5)
    weight = net.constant(f"{name}.weight", kernel * gain[:, None, None, None])
    bias = net.constant(f"{name}.bias", beta - mean * gain)
    return net.node("Conv", name, x, weight, bias, strides=[stride] * 2, pads=[kernel.shape[-1] // 2] * 4)
