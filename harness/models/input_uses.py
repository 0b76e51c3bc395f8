"""What a graph's first layers show about an input: how many rows its embedding has, or how many channels it needs."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from harness.models.graph import Constant, Graph, Node
from harness.models.operands import QUANTIZERS, RESHAPES

# These pass their first input on with the same axes.
_AXIS_KEEPERS = QUANTIZERS | {"Identity", "Cast", "Convert", "DynamicQuantizeLinear"}
_SCALING_OPS = frozenset({"Add", "Sub", "Subtract", "Mul", "Multiply", "Div", "Divide"})
# These pass on the values of their first input, which may be indices.
_VALUE_KEEPERS = RESHAPES | {"Identity", "Cast", "Convert", "Transpose", "Slice", "StridedSlice", "Expand"}
# For each operator that looks indices up, the position of the table by that of the indices.
_TABLE_BY_INDICES = {
    "Gather": {1: 0},
    "GatherBlockQuantized": {1: 0},
    "EmbedLayerNormalization": {0: 2, 1: 4},
    "QEmbedLayerNormalization": {0: 2, 1: 4},
}


class _Use(NamedTuple):
    """A node, and the position among its inputs at which it reads some tensor."""

    node: Node
    position: int


class InputUses:
    """The first uses of a model's inputs, in bodies too. An input is given by its position among them."""

    def __init__(self, graph: Graph) -> None:
        self._inputs = graph.inputs
        self._constants = dict(graph.constants)
        self._producers: dict[str, Node] = {}
        self._uses: dict[str, list[_Use]] = defaultdict(list)
        for node in graph.all_nodes:
            self._producers.update(dict.fromkeys(node.outputs, node))
            for position, name in enumerate(node.inputs):
                self._uses[name].append(_Use(node, position))
            for body in node.bodies:
                self._constants = {**body.constants, **self._constants}

    def count_table_rows(self, input_position: int) -> int | None:
        """Return the number of rows of the smallest table in which an input is looked up, or None if there is none."""
        row_counts = []
        for node, position in self._iter_uses(input_position, _VALUE_KEEPERS):
            table = self._find_stored(node.get_input(_TABLE_BY_INDICES.get(node.op, {}).get(position)))
            if table is not None and table.type.shape and not node.attributes.get("axis"):
                row_counts.append(table.type.shape[0])
        return min(row_counts, default=None)

    def count_channels(self, input_position: int) -> int | None:
        """Return the size of the second axis that a convolution needs of an input, or None if none reads it."""
        for node, position in self._iter_uses(input_position, _AXIS_KEEPERS | _SCALING_OPS):
            weight = self._find_stored(node.get_input(1))
            if node.op in ("Conv", "ConvInteger", "Convolution") and position == 0 and weight is not None:
                return int(weight.type.shape[1] * node.attributes.get("group", 1))
        return None

    def count_features(self, input_position: int) -> int | None:
        """Return the size of the last axis that a matrix product needs of an input, or None if none reads it."""
        for node, position in self._iter_uses(input_position, _AXIS_KEEPERS | _SCALING_OPS):
            weight = self._constants.get(node.get_input(1))
            if node.op in ("MatMul", "Gemm") and position == 0 and weight is not None and len(weight.type.shape) == 2:
                is_transposed = node.attributes.get("transB") or node.attributes.get("transpose_b")
                return weight.type.shape[1 if is_transposed else 0]
        return None

    def _iter_uses(self, input_position: int, passing_ops: frozenset[str]) -> Iterator[_Use]:
        """Yield the uses of an input, and those of what some operators make of it."""
        pending = [self._inputs[input_position]]
        seen = set(pending)
        while pending:
            for use in self._uses[pending.pop()]:
                yield use
                result = use.node.outputs[0] if use.node.outputs else ""
                if use.node.op in passing_ops and use.position == 0 and result not in seen:
                    seen.add(result)
                    pending.append(result)

    def _find_stored(self, name: str) -> Constant | None:
        """Return the stored tensor that a tensor is, or from which it is cast or dequantized."""
        while name and name not in self._constants:
            node = self._producers.get(name)
            if node is None or node.op not in _AXIS_KEEPERS | _SCALING_OPS | {"Reshape"}:
                return None
            name = node.inputs[0]
        return self._constants.get(name)
