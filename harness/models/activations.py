"""Which activations are alive at each step of a graph, with quantization folded as runtimes fold it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import accumulate

from harness.models.graph import Graph, Node, TensorType

# What a quantized kernel applies to its result before it writes it: a bias, an activation function.
_EPILOGUES = frozenset({"Add", "Relu", "Clip", "Clamp", "PRelu", "PReLU"})
_QUANTIZE = ("QuantizeLinear", "FakeQuantize")
_DEQUANTIZE = ("DequantizeLinear", "FakeQuantize")


@dataclass(frozen=True)
class Buffer:
    """A tensor in memory from the step `first` to the step `last`. `dtype` overrides the graph's."""

    tensor: str
    node: str
    first: int
    last: int
    dtype: str | None = None

    def bytes(self, types: Mapping[str, TensorType]) -> int:
        return TensorType(self.dtype or types[self.tensor].dtype, types[self.tensor].shape).bytes


def buffers(graph: Graph) -> list[Buffer]:
    """The node outputs that take memory. Graph outputs count; inputs, and what follows from weights alone, do not.

    A node whose inputs are all dequantized and whose result is only quantized is one integer kernel: it reads
    the quantized tensors and writes a quantized one, and the floats around it never exist.
    """
    static = graph.static()
    steps = [node for node in graph.steps if not static.issuperset(node.outputs)]
    kernels = {node: chain for node in steps if (chain := _kernel(node, graph, static))}
    absorbed = {follower for chain in kernels.values() for follower in chain}
    alive: dict[str, Buffer] = {}
    for step, node in enumerate(steps):
        if node in absorbed or (node.op == "DequantizeLinear" and _only_kernels_read(node, graph, kernels)):
            continue
        for name in node.reads:
            if node in kernels and (source := graph.producers.get(name)) and source.op == "DequantizeLinear":
                name = source.inputs[0]
            if name in alive:
                alive[name] = replace(alive[name], last=step)
        for writer in [after for after in kernels[node] if after.op in _QUANTIZE] if node in kernels else [node]:
            narrow = "u8" if writer.op == "FakeQuantize" and writer.attributes["levels"] <= 256 else None
            for name in filter(None, writer.outputs):
                alive[name] = Buffer(name, node.name, step, step, narrow)
    return [replace(buffer, last=len(steps)) if name in graph.outputs else buffer for name, buffer in alive.items()]


def peak(alive: list[Buffer], types: Mapping[str, TensorType]) -> dict[str, int]:
    """At the first step that needs the most memory: the bytes alive, by the node that made them."""
    changes = [0] * (max((buffer.last for buffer in alive), default=0) + 2)
    for buffer in alive:
        changes[buffer.first] += buffer.bytes(types)
        changes[buffer.last + 1] -= buffer.bytes(types)
    totals = list(accumulate(changes))
    step = totals.index(max(totals))
    sizes: dict[str, int] = {}
    for buffer in alive:
        if buffer.first <= step <= buffer.last:
            sizes[buffer.node] = sizes.get(buffer.node, 0) + buffer.bytes(types)
    return sizes


def _kernel(node: Node, graph: Graph, static: frozenset[str]) -> list[Node]:
    """The nodes after `node` that fold into it, ending with those that quantize. Empty if it runs in float."""
    sources = [graph.producers.get(name) for name in node.reads if name not in static]
    if node.op in _QUANTIZE + _DEQUANTIZE or node.bodies or len(node.outputs) != 1:
        return []
    if not sources or not all(source and source.op in _DEQUANTIZE for source in sources):
        return []
    chain: list[Node] = []
    result = node.outputs[0]
    while result not in graph.outputs:
        after = graph.consumers[result]
        if not all(static.issuperset(set(follower.reads) - {result}) for follower in after):
            break
        if after and all(follower.op in _QUANTIZE for follower in after):
            return chain + after
        if len(after) != 1 or after[0].op not in _EPILOGUES:
            break
        chain += after
        result = after[0].outputs[0]
    return []


def _only_kernels_read(node: Node, graph: Graph, kernels: Mapping[Node, list[Node]]) -> bool:
    return node.outputs[0] not in graph.outputs and all(user in kernels for user in graph.consumers[node.outputs[0]])
