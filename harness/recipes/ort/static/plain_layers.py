"""The rewriting of layers into the plain forms that ONNX Runtime's quantizer and optimizer get right.

No rewrite changes what the model computes. Each is made only where the layer would come out wrong, or be refused.
"""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper

from harness.models.onnx.editor import FLOAT_TYPES, OnnxEditor, get_attribute

_WEIGHT = 1
_BIAS = 2


def make_layers_plain(model: Path, excluded: Collection[str], options: Mapping[str, Any]) -> Path:
    """Return the path of a model whose layers have plain forms. That is `model` itself if none needed a rewrite."""
    # Most models need none, and a first try on the small tensors alone spares them a copy of their weights.
    if not _Rewriter(OnnxEditor(model, weights=False), excluded, options).list_rewrites():
        return model
    editor = OnnxEditor(model)
    _Rewriter(editor, excluded, options).rewrite()
    return editor.save(model.with_name(f"{model.stem}.plain.onnx"))


class _Rewriter:
    """The rewrites of the nodes of one model that are to be quantized."""

    def __init__(self, editor: OnnxEditor, excluded: Collection[str], options: Mapping[str, Any]) -> None:
        self._editor = editor
        self._nodes = [node for node in editor.graph.node if node.name not in excluded]
        self._per_channel = options["per_channel"]
        self._is_qoperator = options["quant_format"] == "qoperator"
        self._initializers = editor.get_initializers()

    def list_rewrites(self) -> list[NodeProto]:
        """Return the nodes that need a rewrite. This reads no values."""
        layers = [node for node in self._nodes if self._has_factors(node) or self._has_odd_bias(node)]
        return layers + [node for node, _ in self._list_conflicting_reads()]

    def rewrite(self) -> None:
        """Rewrite those nodes."""
        for node in self._nodes:
            if self._has_factors(node):
                self._fold_factor(node, "alpha", _WEIGHT)
                self._fold_factor(node, "beta", _BIAS)
            # A fused Gemm multiplies its bias by `alpha` too.
            if self._has_factors(node) and node.input[_BIAS] in self._initializers:
                self._move_bias_into_add(node, node.input[_BIAS])
            if self._has_odd_bias(node):
                self._make_bias_plain(node)
        copies: dict[tuple[str, str], str] = {}
        for node, index in self._list_conflicting_reads():
            key = (node.input[index], self._describe_scales(node, index))
            if key not in copies:
                copies[key] = self._add_initializer(f"{node.input[index]}_copy", self._read(node.input[index]))
            node.input[index] = copies[key]

    def _has_factors(self, node: NodeProto) -> bool:
        """Return whether a node is a Gemm with a bias, which its `alpha` or `beta` would scale wrongly."""
        if node.op_type != "Gemm" or not _get_bias(node):
            return False
        return bool(get_attribute(node, "alpha", 1) != 1 or get_attribute(node, "beta", 1) != 1)

    def _fold_factor(self, gemm: NodeProto, attribute_name: str, index: int) -> None:
        """Multiply an input of a Gemm by one of its factors, and take that factor away. A computed input keeps it."""
        factor = get_attribute(gemm, attribute_name, 1)
        if factor == 1 or gemm.input[index] not in self._initializers:
            return
        values = self._read(gemm.input[index])
        gemm.input[index] = self._add_initializer(f"{gemm.input[index]}_scaled", values * values.dtype.type(factor))
        (attribute,) = (attribute for attribute in gemm.attribute if attribute.name == attribute_name)
        gemm.attribute.remove(attribute)

    def _has_odd_bias(self, node: NodeProto) -> bool:
        """Return whether a layer's bias has another shape than the scales of its weight's channels."""
        if not self._per_channel or node.op_type not in ("Gemm", "ConvTranspose"):
            return False
        if _get_bias(node) not in self._initializers or node.input[_WEIGHT] not in self._initializers:
            return False
        return list(self._initializers[node.input[_BIAS]].dims) != [self._count_channels(node)]

    def _make_bias_plain(self, node: NodeProto) -> None:
        """Give the bias one value for each scale, or else move it into an Add after the layer."""
        name = node.input[_BIAS]
        bias = self._read(name)
        if node.op_type == "Gemm" and bias.size == max(bias.shape[-1:], default=1):
            row = np.broadcast_to(bias.reshape(-1), self._count_channels(node))
            node.input[_BIAS] = self._add_initializer(f"{name}_row", row)
            return
        if node.op_type == "ConvTranspose":
            image_axes = len(self._initializers[node.input[_WEIGHT]].dims) - 2
            name = self._add_initializer(f"{name}_column", bias.reshape(-1, *[1] * image_axes))
        self._move_bias_into_add(node, name)

    def _move_bias_into_add(self, node: NodeProto, bias_name: str) -> None:
        product = self._editor.reserve_name(f"{node.name}_product")
        add_name = self._editor.reserve_name(f"{node.name}_bias")
        self._editor.graph.node.append(helper.make_node("Add", [product, bias_name], node.output, add_name))
        node.output[0] = product
        del node.input[_BIAS]

    def _count_channels(self, node: NodeProto) -> int:
        axis = _find_channel_axis(node, _WEIGHT)
        assert axis is not None
        return int(self._initializers[node.input[_WEIGHT]].dims[axis])

    def _list_conflicting_reads(self) -> list[tuple[NodeProto, int]]:
        """Return each node and input that needs other scales for a tensor than its first reader does."""
        first_scales: dict[str, str] = {}
        reads = []
        for node in self._nodes:
            for index, name in enumerate(node.input):
                if name in self._initializers and self._initializers[name].data_type in FLOAT_TYPES:
                    scales = self._describe_scales(node, index)
                    if first_scales.setdefault(name, scales) != scales:
                        reads.append((node, index))
        return reads

    def _describe_scales(self, node: NodeProto, index: int) -> str:
        """Return text that is equal for two reads of a tensor only if they can share its quantized form."""
        # The scale of a bias follows from its layer. In the qdq format, the quantizer copies a shared bias itself.
        if index == _BIAS and node.op_type in ("Conv", "ConvTranspose", "Gemm"):
            return f"those of the layer {node.name}" if self._is_qoperator else "those of a layer"
        axis = _find_channel_axis(node, index)
        if self._per_channel and axis is not None:
            return f"along the axis {axis}"
        return "one"

    def _read(self, name: str) -> np.ndarray:
        return numpy_helper.to_array(self._initializers[name])

    def _add_initializer(self, name: str, values: np.ndarray) -> str:
        name = self._editor.add_initializer(name, values)
        tensor: TensorProto = self._editor.graph.initializer[-1]
        self._initializers[name] = tensor
        return name


def _get_bias(node: NodeProto) -> str:
    return str(node.input[_BIAS]) if len(node.input) > _BIAS else ""


def _find_channel_axis(node: NodeProto, index: int) -> int | None:
    """Return the axis along which the quantizer gives scales to an input of a node, or None if it gives one scale."""
    if index != _WEIGHT and node.op_type != "MatMul":
        return None
    if node.op_type == "Conv" or (node.op_type == "Gemm" and get_attribute(node, "transB")):
        return 0
    if node.op_type in ("ConvTranspose", "Gemm", "MatMul"):
        return 1
    return None
