"""Finding the layers of a model. A *layer* is a node together with one of its inputs that is a weight.

A tensor is *static* if it does not depend on the model's inputs: it is a stored constant, or is computed from constants
alone, as a dequantized weight is. A node is *running* if it reads some tensor that is not static. A weight is a static
input of a running node. For a known operator, such as a convolution, a table says which inputs can be weights. For any
other operator, each static input that comes from a stored matrix is one, as an embedding is.

Stored baselines depend on the order and the names of the layers.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from harness.core.errors import HarnessError, wrap_errors
from harness.core.tensors import BITS, is_integer
from harness.models.codes import UndecodableError, UnknownOperatorError
from harness.models.graph import Constant, Graph, Node
from harness.models.operands import MATRIX_OPERANDS, QUANTIZERS, WEIGHT_OPERANDS, Operand
from harness.weights.constant_resolver import ConstantResolver
from harness.weights.decoding import decode_weight
from harness.weights.weight import Weight

# A matrix of wider integers holds indices or shapes, and is not a weight.
_MAX_INTEGER_WEIGHT_BITS = 16


@dataclass(frozen=True)
class Layer:
    """A node, together with one of its inputs that is a weight.

    Attributes:
        name: A name that is unique in the model. It is the node's name, followed by ":INPUT_INDEX" if the node has
            several weights, and by " #2", " #3" and so on if earlier layers have the same name.
        node: The node.
        operand: The indices of the node's inputs that are the weight, and its scale and zero point if it takes them.
        resolver: The resolver of the constants in the graph or body that holds the node.
    """

    name: str
    node: Node
    operand: Operand
    resolver: ConstantResolver

    @property
    def source(self) -> Constant | None:
        """The stored tensor that holds the weight's elements, or None if the graph computes them."""
        return self.resolver.find_source(self.node.inputs[self.operand.weight])

    @property
    def tensor(self) -> str:
        """The name of the stored tensor, or else of the node that computes the weight."""
        root = self.resolver.find_root(self.node.inputs[self.operand.weight])
        return self.resolver.get_definition(root).name

    def read_weight(self) -> Weight:
        """Return the layer's weight, with its scales and zero points.

        Raises:
            UndecodableError: The weight is of a type that has no decoder.
            UnknownOperatorError: The graph computes the weight with an operator that is not known.
            HarnessError: The weight cannot be decoded for any other reason.
        """
        problem = f"The weight of the layer {self.name!r} ({self.node.op}) cannot be decoded"
        try:
            with wrap_errors(problem, "Check that the model runs, and export it again if it does not."):
                return decode_weight(self.node, self.operand, self.resolver)
        except HarnessError as error:
            # `wrap_errors` wraps everything, but callers handle these errors and carry on.
            if isinstance(error.__cause__, UndecodableError | UnknownOperatorError):
                raise error.__cause__ from None
            raise error from None


def find_layers(graph: Graph) -> list[Layer]:
    """Return the layers of a model, including those in bodies, in the order of `Graph.steps`."""
    layers = []
    name_counts: Counter[str] = Counter()
    visited: set[Node] = set()
    for running_node, resolver in iter_running_nodes(graph):
        for node in _iter_candidate_nodes(running_node, resolver, visited):
            operands = _find_weight_operands(node, resolver)
            for operand in operands:
                name = node.name
                if len(operands) > 1:
                    name += f":{operand.weight}"
                name_counts[name] += 1
                if name_counts[name] > 1:
                    name += f" #{name_counts[name]}"
                layers.append(Layer(name, node, operand, resolver))
    return layers


def iter_constants(graph: Graph) -> Iterator[tuple[Constant, Node]]:
    """Yield each stored tensor once, with the first running node that reads it or something computed from it."""
    seen: set[Constant | Node] = set()
    for node, resolver in iter_running_nodes(graph):
        pending = [name for name in node.inputs if name in resolver.static]
        while pending:
            definition = resolver.get_definition(pending.pop())
            if definition in seen:
                continue
            seen.add(definition)
            if isinstance(definition, Node):
                pending.extend(definition.reads)
            else:
                yield definition, node


def count_bytes_by_node(graph: Graph) -> dict[str, int]:
    """Return the number of stored bytes behind each running node, by the node's name.

    A tensor that several nodes share counts for the first. The nodes that quantize activations are left out.
    """
    bytes_by_node: Counter[str] = Counter()
    for constant, node in iter_constants(graph):
        if node.op not in QUANTIZERS:
            bytes_by_node[node.name] += constant.type.bytes
    return dict(bytes_by_node)


def iter_running_nodes(graph: Graph, outer: ConstantResolver | None = None) -> Iterator[tuple[Node, ConstantResolver]]:
    """Yield each node that depends on an input, in bodies too, with the resolver of the graph that holds it."""
    resolver = ConstantResolver(graph, outer)
    for node in graph.steps:
        if not resolver.static.issuperset(node.reads):
            yield node, resolver
        for body in node.bodies:
            yield from iter_running_nodes(body, resolver)


def _iter_candidate_nodes(running_node: Node, resolver: ConstantResolver, visited: set[Node]) -> Iterator[Node]:
    """Yield a running node, and then the static nodes before it that may have weights of their own.

    A position embedding is such a weight: it is sliced or looked up by constants, and only then added. Static nodes
    that are in `visited` are passed over, and each node that is yielded is added to it.
    """
    pending = [running_node]
    while pending:
        node = pending.pop()
        visited.add(node)
        # The static inputs of a known operator are its own weights, however they were computed.
        if node.op not in WEIGHT_OPERANDS:
            earlier_nodes = []
            for operand in _list_static_operands(node, resolver):
                producer = resolver.producers.get(resolver.find_root(node.inputs[operand.weight]))
                if producer is not None and producer not in visited:
                    earlier_nodes.append(producer)
            pending.extend(dict.fromkeys(earlier_nodes))
        yield node


def _find_weight_operands(node: Node, resolver: ConstantResolver) -> list[Operand]:
    """Return the inputs of a node that are weights."""
    if node.op in ("Shape", "ShapeOf"):
        return []
    operands = _list_static_operands(node, resolver)
    if node.op in WEIGHT_OPERANDS:
        return operands
    return [operand for operand in operands if _is_weight_matrix(resolver.find_source(node.inputs[operand.weight]))]


def _list_static_operands(node: Node, resolver: ConstantResolver) -> list[Operand]:
    """Return the static inputs of a node, out of those at which its operator can take a weight."""
    operands = WEIGHT_OPERANDS.get(node.op) or MATRIX_OPERANDS.get(node.op)
    if operands is not None:
        return [operand for operand in operands if node.get_input(operand.weight) in resolver.static]
    return [Operand(index) for index, name in enumerate(node.inputs) if name in resolver.static]


def _is_weight_matrix(constant: Constant | None) -> bool:
    """Return whether a stored tensor has at least two axes longer than 1, and a type that a weight can have."""
    if constant is None or not constant.type.numel:
        return False
    long_axes = sum(size > 1 for size in constant.type.shape)
    if long_axes < 2:
        return False
    dtype = constant.type.dtype
    if is_integer(dtype):
        return BITS[dtype] <= _MAX_INTEGER_WEIGHT_BITS
    return dtype not in ("bool", "string")
