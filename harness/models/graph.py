"""A read-only description of a model's graph, which is the same for ONNX and for OpenVINO.

A graph has nodes, which read and write tensors. Tensors are referred to by name, and each is an input of the graph, a
stored `Constant`, or an output of a `Node`. An If, Loop or Scan node also has *bodies*, which are graphs themselves.
An ONNX body may read tensors of the graphs around it, and is then said to *capture* them.

The reader of each format builds these objects. Operators keep the names that their format gives them.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from harness.core.tensors import count_stored_bytes
from harness.models.codes import Array, Codes

# From this many elements on, a stored tensor is more than a setting or a shape, and a report must not leave it out.
MIN_LARGE_ELEMENTS = 1024

_DROPOUT_TRAINING_MODE_INPUT = 2
_SCOPE_SEPARATOR = "\0"


@dataclass(frozen=True)
class TensorType:
    """The element type and the fully known shape of a tensor. `dtype` is a short name such as "f32" or "u4"."""

    dtype: str
    shape: tuple[int, ...]

    @property
    def numel(self) -> int:
        """The number of elements."""
        return math.prod(self.shape)

    @property
    def bytes(self) -> int:
        """The size of the elements when they are packed with no gaps."""
        return count_stored_bytes(self.dtype, self.shape)


@dataclass(frozen=True, eq=False)
class Constant:
    """A tensor that is stored in the model's files. Its elements are decoded only on demand.

    Attributes:
        name: The name by which messages call it.
        type: Its element type and shape, as stored.
        read: A function that decodes the whole tensor into an array.
        locate: A function that only finds where and how the elements are stored. Call `open_codes` in its place.
    """

    name: str
    type: TensorType
    read: Callable[[], Array]
    locate: Callable[[], Codes]

    def open_codes(self) -> Codes:
        """Return the stored elements, to be read a part at a time, with this constant noted as their origin."""
        return replace(self.locate(), origin=self)


@dataclass(frozen=True, eq=False)
class Node:
    """One use of an operator in a graph. Nodes are compared and hashed by identity.

    Attributes:
        name: The name by which messages and baselines call it. It need not be unique.
        op: The operator, such as "Conv" in ONNX or "Convolution" in OpenVINO.
        inputs: The names of its input tensors. An optional input that is left out is the empty string.
        outputs: The names of its output tensors.
        attributes: The operator's settings. The OpenVINO reader fills them in for only a few operators.
        bodies: The graphs inside an If, Loop or Scan node.
        shape: The shape of its first output, where the node itself states it.
        dtype: The element type of its first output, where the node itself states it.
        large_attributes: Those of its attributes that are large tensors, lists or bytes, as stored tensors.
        domain: The domain of an ONNX operator. It is empty for the standard ones.
    """

    name: str
    op: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    attributes: Mapping[str, Any] = field(default_factory=dict)
    bodies: tuple["Graph", ...] = ()
    shape: tuple[int, ...] | None = None
    dtype: str | None = None
    large_attributes: tuple[Constant, ...] = ()
    domain: str = ""

    @property
    def is_random(self) -> bool:
        """Whether the operator always draws random numbers. For Dropout, see `Graph.random_nodes`."""
        return self.op.startswith("Random") or self.op in ("Bernoulli", "Multinomial")

    def get_input(self, index: int | None) -> str:
        """Return the name of the input at `index`, or the empty string if there is none or `index` is None."""
        if index is None or index >= len(self.inputs):
            return ""
        return self.inputs[index]

    @cached_property
    def reads(self) -> tuple[str, ...]:
        """The tensors that the node needs, each once: its inputs, and then those that its bodies capture."""
        names = [name for name in self.inputs if name]
        for body in self.bodies:
            names.extend(body.captured)
        return tuple(dict.fromkeys(names))


@dataclass(frozen=True, eq=False)
class Graph:
    """The nodes and stored tensors of a model, or of one body.

    Attributes:
        nodes: Its own nodes, without those in their bodies. A format's Constant nodes are in `constants` instead.
        constants: The stored tensors, by the names under which nodes read them.
        inputs: The names of the tensors that have to be fed.
        outputs: The names of the tensors that it returns.
        evaluate: A function that computes the outputs of a node whose inputs are all constant. It takes the node, and
            a function that gives the value of a tensor from its name.
    """

    nodes: tuple[Node, ...]
    constants: Mapping[str, Constant]
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    evaluate: Callable[[Node, Callable[[str], Array]], list[Array]]

    @cached_property
    def producers(self) -> dict[str, Node]:
        """The node that computes each tensor."""
        producers = {}
        for node in self.nodes:
            for name in node.outputs:
                if name:
                    producers[name] = node
        return producers

    @cached_property
    def consumers(self) -> Mapping[str, list[Node]]:
        """The nodes of `steps` that read each tensor. Indexing with a tensor that none reads gives an empty list."""
        consumers = defaultdict(list)
        for node in self.steps:
            for name in node.reads:
                consumers[name].append(node)
        return consumers

    @cached_property
    def inner_nodes(self) -> tuple[Node, ...]:
        """The nodes inside the bodies of this graph's nodes, at any depth."""
        inner_nodes: list[Node] = []
        for node in self.nodes:
            for body in node.bodies:
                inner_nodes.extend(body.all_nodes)
        return tuple(inner_nodes)

    @property
    def all_nodes(self) -> tuple[Node, ...]:
        """This graph's own nodes, and then those inside their bodies."""
        return self.nodes + self.inner_nodes

    @cached_property
    def captured(self) -> tuple[str, ...]:
        """The tensors that this graph, as a body, takes from the graphs around it, each once."""
        used_names: list[str] = []
        for node in self.steps:
            used_names.extend(node.reads)
        used_names.extend(self.outputs)
        own_names = {*self.inputs, *self.constants, *self.producers}
        return tuple(dict.fromkeys(name for name in used_names if name not in own_names))

    @cached_property
    def steps(self) -> tuple[Node, ...]:
        """The nodes that the outputs need, in an order in which they can run.

        The order is that of a depth-first search from the outputs, so renaming the nodes or reordering them in the
        file does not change it. Stored baselines depend on this order.
        """
        steps: list[Node] = []
        seen: set[Node] = set()
        # A name on the stack is a tensor that is still to be computed. A node lies below the tensors that it reads,
        # so it comes off when all of them are done. Recursion would overflow on a deep model.
        stack: list[str | Node] = list(reversed(self.outputs))
        while stack:
            entry = stack.pop()
            if isinstance(entry, Node):
                steps.append(entry)
                continue
            producer = self.producers.get(entry)
            if producer is not None and producer not in seen:
                seen.add(producer)
                stack.append(producer)
                stack.extend(reversed(producer.reads))
        return tuple(steps)

    @property
    def random_nodes(self) -> list[Node]:
        """The nodes that draw random numbers, in bodies too. A Dropout counts unless it is known not to be training."""
        random_nodes = [node for node in self.nodes if node.is_random or self._is_active_dropout(node)]
        for node in self.nodes:
            for body in node.bodies:
                random_nodes.extend(body.random_nodes)
        return random_nodes

    def _is_active_dropout(self, node: Node) -> bool:
        """Return whether a node is a Dropout whose training mode is on, or may be on."""
        if node.op != "Dropout":
            return False
        mode_name = node.get_input(_DROPOUT_TRAINING_MODE_INPUT)
        if mode_name in self.constants:
            return bool(self.constants[mode_name].read().any())
        # A mode that is left out is off. One that is fed or computed may be on.
        return mode_name != ""

    def find_static_tensors(self, outer: frozenset[str] = frozenset()) -> frozenset[str]:
        """Return the tensors that do not depend on any input: the constants, and what is computed from them alone.

        Args:
            outer: For a body, the static tensors of the graphs around it. They are part of the result.
        """
        static_names = {*outer, *self.constants}
        for node in self.steps:
            if node.reads and not node.is_random and static_names.issuperset(node.reads):
                # An optional output that is left out has an empty name, as an optional input has.
                static_names.update(name for name in node.outputs if name)
        return frozenset(static_names)


def make_body_scope(scope: str, first_output: str, body: int) -> str:
    """Return the prefix that makes the names of a body's tensors unique in the whole model.

    Each body has names of its own, so two bodies may use the same name for different tensors.

    Args:
        scope: The prefix of the graph that holds the body's node. It is empty for the main graph.
        first_output: The name of that node's first output, which identifies the node.
        body: The index of the body among the node's bodies.
    """
    return f"{scope}{first_output}{_SCOPE_SEPARATOR}{body}{_SCOPE_SEPARATOR}"


def strip_scope(tensor: str) -> str:
    """Return a tensor's name without the prefix from `make_body_scope`, if it has one."""
    _, _, name = tensor.rpartition(_SCOPE_SEPARATOR)
    return name
