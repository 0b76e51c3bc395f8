"""The layers of a model: each node and input that takes a weight."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from harness.core.errors import blamed_on
from harness.core.tensors import BITS, is_integer
from harness.models import quantized
from harness.models.graph import Array, Graph, Node
from harness.models.operands import MATRIX_OPERANDS, NO_MATRICES, QUANTIZERS, WEIGHT_OPERANDS, Operand
from harness.models.tracing import Tracer
from harness.models.weight import Weight


@dataclass(frozen=True)
class Layer:
    """`name` is the node's, with the index of the input where the node has several weights."""

    name: str
    node: Node
    operand: Operand
    tracer: Tracer

    def weight(self) -> Weight:
        problem = f"The weight of the layer {self.name!r} ({self.node.op}) cannot be decoded"
        with blamed_on(problem, "Export the model again, or leave checks.Weights out of this suite."):
            weight = _decoded(self.node, self.operand, self.tracer)
            if weight.dtype not in BITS:
                raise TypeError(f"there is no decoder for {weight.dtype}")
            return weight


def layers(graph: Graph) -> list[Layer]:
    """In the order of `Graph.steps`, and with names that are unique."""
    found, seen = [], Counter[str]()
    for node, tracer in _nodes(Tracer(graph)):
        operands = [] if tracer.static.issuperset(node.reads) else _operands(node, tracer)
        for operand in operands:
            name = node.name if len(operands) == 1 else f"{node.name}:{operand.weight}"
            seen[name] += 1
            found.append(Layer(name if seen[name] == 1 else f"{name} #{seen[name]}", node, operand, tracer))
    return found


def bytes_by_node(graph: Graph) -> dict[str, int]:
    """The stored bytes behind each node that computes. A tensor that several share counts for the first."""
    sizes, seen = Counter[str](), set()
    for node, tracer in _nodes(Tracer(graph)):
        if tracer.static.issuperset(node.reads) or node.op in QUANTIZERS:
            continue
        pending = [name for name in node.inputs if name in tracer.static]
        while pending:
            name = pending.pop()
            origin = tracer.constants.get(name) or tracer.producers[name]
            if origin in seen:
                continue
            seen.add(origin)
            if isinstance(origin, Node):
                pending += origin.reads
            else:
                sizes[node.name] += origin.type.bytes
    return dict(sizes)


def tensors_with_nan(graph: Graph) -> Iterator[tuple[str, str]]:
    """Each weight, bias or scale that holds a NaN, and the layer that it belongs to."""
    for node, tracer in _nodes(Tracer(graph)):
        for name in node.inputs:
            constant = tracer.constants.get(name)
            if constant and constant.type.dtype.startswith(("f", "bf")) and np.isnan(constant.read()).any():
                user = node
                while tracer.static.issuperset(user.reads) and (after := tracer.graph.consumers[user.outputs[0]]):
                    user = after[0]
                yield constant.name, user.name


def _nodes(tracer: Tracer) -> Iterator[tuple[Node, Tracer]]:
    for node in tracer.graph.steps:
        yield node, tracer
        for body in node.bodies:
            yield from _nodes(Tracer(body, tracer))


def _operands(node: Node, tracer: Tracer) -> list[Operand]:
    if node.op in NO_MATRICES:
        return [operand for operand in WEIGHT_OPERANDS.get(node.op, ()) if node.input(operand.weight) in tracer.static]
    operands = MATRIX_OPERANDS.get(node.op) or [Operand(index) for index in range(len(node.inputs))]
    return [operand for operand in operands if _is_matrix(node.input(operand.weight), tracer)]


def _is_matrix(name: str, tracer: Tracer) -> bool:
    source = tracer.source(name) if name in tracer.static else None
    if source is None or sum(size > 1 for size in source.type.shape) < 2 or 0 in source.type.shape:
        return False
    dtype = source.type.dtype
    return dtype not in ("bool", "string") and not (is_integer(dtype) and BITS[dtype] > 16)


def _decoded(node: Node, operand: Operand, tracer: Tracer) -> Weight:
    name = node.inputs[operand.weight]
    if operand.zero_point is None:
        weight = tracer.weight(name)
        # A quantized embedding is looked up first and dequantized after.
        after = _only_consumer(node, tracer, "DequantizeLinear")
        if after and weight.zero_point is None and operand.weight == 0:
            return tracer.dequantized(after, weight)
        return weight

    weight, stored = tracer.as_laid_out(name), tracer.optional(node.input(operand.zero_point))
    scales = _later_scales(node, tracer) if operand.scale is None else tracer.optional(node.input(operand.scale))
    if node.op == "MatMulNBits":
        return quantized.n_bits(node, weight.codes, tracer.value(node.inputs[2]), stored)
    if node.op == "GatherBlockQuantized":
        return quantized.gathered_blocks(node, weight, tracer.value(node.inputs[2]), stored)
    axis = 0 if node.attributes.get("transB") else operand.axis
    zero_point = np.array(0) if stored is None else quantized.spread(stored, weight.codes.shape, axis)
    return replace(weight, zero_point=zero_point, scales=scales)


def _only_consumer(node: Node, tracer: Tracer, op: str) -> Node | None:
    after = tracer.graph.consumers[node.outputs[0]]
    return after[0] if len(after) == 1 and after[0].op == op else None


def _later_scales(node: Node, tracer: Tracer) -> Array | None:
    """An integer product is cast to float, then multiplied by the input's scale times the weight's."""
    cast = _only_consumer(node, tracer, "Cast") or _only_consumer(
        _only_consumer(node, tracer, "Add") or node, tracer, "Cast"
    )
    rescale = cast and _only_consumer(cast, tracer, "Mul")
    if not (cast and rescale):
        return None
    factors = [name for name in rescale.inputs if name != cast.outputs[0]]
    if (product := tracer.producers.get(factors[0])) and product.op == "Mul":
        factors += product.inputs
    return next((tracer.value(name) for name in factors if name in tracer.static), None)
