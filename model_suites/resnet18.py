"""ResNet-18 as an ONNX file, assembled from timm's weights on Hugging Face, with no PyTorch."""

import hashlib
import os
from pathlib import Path
from typing import Any

import numpy as np

REPOSITORY = "timm/resnet18.a1_in1k"
SHA256 = "80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612"
TARGET = Path(__file__).parent.parent / "build" / "models" / "resnet18.onnx"


def resnet18_onnx() -> Path:
    """Download the weights, or find them in the Hugging Face cache, and write the model."""
    from huggingface_hub import hf_hub_download
    from safetensors.numpy import load

    content = Path(hf_hub_download(REPOSITORY, "model.safetensors")).read_bytes()
    if hashlib.sha256(content).hexdigest() != SHA256:
        raise ValueError(f"the weights of {REPOSITORY} are not those that the baselines were recorded with")
    TARGET.parent.mkdir(parents=True, exist_ok=True)
    draft = TARGET.with_suffix(f".{os.getpid()}.tmp")
    draft.write_bytes(_Network(load(content)).serialized())
    return draft.replace(TARGET)


class _Network:
    def __init__(self, weights: dict[str, Any]) -> None:
        self._weights = weights
        self._nodes: list[Any] = []
        self._tensors: dict[str, Any] = {}

    def serialized(self) -> bytes:
        from onnx import TensorProto, helper, numpy_helper

        x = self._node("Relu", "act1", self._conv("conv1", "bn1", "input", stride=2))
        x = self._node("MaxPool", "maxpool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
        for stage in range(1, 5):
            for block in range(2):
                x = self._block(f"layer{stage}.{block}", x, stride=2 if stage > 1 and block == 0 else 1)
        x = self._node("Flatten", "flatten", self._node("GlobalAveragePool", "global_pool", x))
        self._tensors |= {name: self._weights[name] for name in ("fc.weight", "fc.bias")}
        self._nodes.append(helper.make_node("Gemm", [x, "fc.weight", "fc.bias"], ["logits"], "fc", transB=1))
        graph = helper.make_graph(
            self._nodes,
            "resnet18",
            [helper.make_tensor_value_info("input", TensorProto.FLOAT, ["batch", 3, 224, 224])],
            [helper.make_tensor_value_info("logits", TensorProto.FLOAT, ["batch", 1000])],
            [numpy_helper.from_array(values.astype(np.float32), name) for name, values in self._tensors.items()],
        )
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8).SerializeToString()

    def _block(self, name: str, x: str, stride: int) -> str:
        y = self._node("Relu", f"{name}.act1", self._conv(f"{name}.conv1", f"{name}.bn1", x, stride))
        y = self._conv(f"{name}.conv2", f"{name}.bn2", y, stride=1)
        shortcut = x if stride == 1 else self._conv(f"{name}.downsample.0", f"{name}.downsample.1", x, stride)
        return self._node("Relu", f"{name}.act2", self._node("Add", f"{name}.add", y, shortcut))

    def _conv(self, name: str, norm: str, x: str, stride: int) -> str:
        """With its batch normalization folded in, as exporters do."""
        kernel = self._weights[f"{name}.weight"]
        gamma, beta, mean, variance = (
            self._weights[f"{norm}.{part}"].astype(np.float64)
            for part in ("weight", "bias", "running_mean", "running_var")
        )
        gain = gamma / np.sqrt(variance + 1e-5)
        self._tensors |= {f"{name}.weight": kernel * gain[:, None, None, None], f"{name}.bias": beta - mean * gain}
        pads = [kernel.shape[-1] // 2] * 4
        return self._node("Conv", name, x, f"{name}.weight", f"{name}.bias", strides=[stride] * 2, pads=pads)

    def _node(self, op: str, name: str, *inputs: str, **attributes: Any) -> str:
        from onnx import helper

        self._nodes.append(helper.make_node(op, inputs, [f"{name}.out"], name, **attributes))
        return f"{name}.out"
