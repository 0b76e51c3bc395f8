"""ONNX graphs written out from published weights, so that no suite needs PyTorch."""

from pathlib import Path
from typing import Any

import numpy as np

from model_suites.hub import downloaded, written


class Network:
    """Each node's one output is its name and `.out`."""

    def __init__(self, repository: str, sha256: str) -> None:
        from safetensors.numpy import load_file

        self.weights: dict[str, Any] = load_file(downloaded(repository, "model.safetensors", sha256))
        self._nodes: list[Any] = []
        self._tensors: dict[str, Any] = {}

    def constant(self, name: str, values: Any = None, dtype: Any = np.float32) -> str:
        """The published weight of that name, unless `values` are given."""
        self._tensors[name] = np.asarray(self.weights[name] if values is None else values, dtype)
        return name

    def whole(self, *values: int) -> str:
        return self.constant(f"ints{list(values)}", values, np.int64)

    def node(self, op: str, name: str, *inputs: str, **attributes: Any) -> str:
        from onnx import helper

        self._nodes.append(helper.make_node(op, inputs, [f"{name}.out"], name, **attributes))
        return f"{name}.out"

    def save(self, name: str, inputs: dict[str, tuple[Any, list[Any]]], logits: list[Any]) -> Path:
        """The last node gives the model's `logits`."""
        from onnx import TensorProto, helper, numpy_helper

        self._nodes[-1].output[0] = "logits"
        fed = [(key, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape) for key, (dtype, shape) in inputs.items()]
        graph = helper.make_graph(
            self._nodes,
            name,
            [helper.make_tensor_value_info(*port) for port in fed],
            [helper.make_tensor_value_info("logits", TensorProto.FLOAT, logits)],
            [numpy_helper.from_array(values, tensor) for tensor, values in self._tensors.items()],
        )
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
        return written(f"{name}.onnx", model.SerializeToString())
