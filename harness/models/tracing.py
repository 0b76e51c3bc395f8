"""From the input of a node back to the tensor that is stored for it."""

from collections import ChainMap
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from harness.core.tensors import BITS, FROM_NUMPY, is_integer
from harness.models import quantized
from harness.models.graph import Array, Constant, Graph, Node
from harness.models.operands import QUANTIZERS
from harness.models.weight import Weight

# These move elements about, or widen them, which changes no statistic.
_CARRIERS = frozenset({"Identity", "Reshape", "Transpose", "Flatten", "Squeeze", "Unsqueeze", "Cast", "Convert"})
_SUBTRACT, _MULTIPLY = ("Subtract", "Sub"), ("Multiply", "Mul")
_STEPS = _CARRIERS | QUANTIZERS | {*_SUBTRACT, *_MULTIPLY}


class Tracer:
    """Reads the constant tensors of a graph, and of the graphs around it."""

    def __init__(self, graph: Graph, outer: "Tracer | None" = None) -> None:
        self.graph = graph
        self.constants: Mapping[str, Constant] = ChainMap(dict(graph.constants), dict(outer.constants) if outer else {})
        self.producers: Mapping[str, Node] = ChainMap(graph.producers, dict(outer.producers) if outer else {})
        self.static: frozenset[str] = graph.static(outer.static if outer else frozenset())

    def source(self, name: str) -> Constant | None:
        """The stored tensor that `name` is, but for its layout and its dequantization."""
        while name not in self.constants:
            if self.producers[name].op not in _STEPS:
                return None
            name = self.producers[name].inputs[0]
        return self.constants[name]

    def value(self, name: str) -> Array:
        if name in self.constants:
            return self.constants[name].read()
        node = self.producers[name]
        return self.graph.evaluate(node, self.value)[node.outputs.index(name)]

    def optional(self, name: str) -> Array | None:
        return self.value(name) if name in self.static else None

    def weight(self, name: str) -> Weight:
        if name in self.constants:
            return Weight(self.constants[name].type.dtype, self.constants[name].read())
        node = self.producers[name]
        if node.op in _CARRIERS:
            return self.weight(node.inputs[0])
        if node.op == "DequantizeLinear":
            return self.dequantized(node, self.as_laid_out(node.inputs[0]))
        if node.op == "FakeQuantize":
            return quantized.fake_quantized(node.attributes["levels"], *map(self.value, node.inputs))
        if node.op in (*_SUBTRACT, *_MULTIPLY) and (source := self.source(name)) and _is_code(source.type.dtype):
            return self._spelled_out(node)
        # Whatever else makes a weight, such as floats behind a QuantizeLinear, is judged by its result.
        values = self.value(name)
        return Weight(FROM_NUMPY[values.dtype.name], values)

    def as_laid_out(self, name: str) -> Weight:
        """The weight with its codes in the shape of `name`, where a zero point has to line up with them."""
        weight = self.weight(name)
        node = self.producers.get(name)
        while node and node.op in ("Identity", "Cast", "Convert"):
            node = self.producers.get(node.inputs[0])
        moved = node and node.op in _CARRIERS and weight.zero_point is None and weight.scales is None
        return replace(weight, codes=self.value(name).astype(weight.codes.dtype)) if moved else weight

    def dequantized(self, node: Node, weight: Weight) -> Weight:
        """`weight` with the scales and zero points of a DequantizeLinear."""
        stored = self.optional(node.input(2))
        axis, block = node.attributes.get("axis", 1), node.attributes.get("block_size", 0)
        zero_point = np.array(0) if stored is None else quantized.spread(stored, weight.codes.shape, axis, block)
        return replace(weight, zero_point=zero_point, scales=self.optional(node.inputs[1]))

    def _spelled_out(self, node: Node) -> Weight:
        """Dequantization as OpenVINO writes it: Convert, Subtract the zero point, Multiply by the scale."""
        weight, operand = self.as_laid_out(node.inputs[0]), self.value(node.inputs[1])
        if node.op in _SUBTRACT:
            return replace(weight, zero_point=operand) if weight.scales is None else weight
        scales = operand.astype(np.float32)
        if weight.scales is not None:
            scales = weight.scales * np.sqrt(np.square(scales).mean())
        return replace(
            weight, zero_point=np.array(0) if weight.zero_point is None else weight.zero_point, scales=scales
        )


def _is_code(dtype: str) -> bool:
    return BITS.get(dtype, 64) <= (16 if is_integer(dtype) else 8)
