"""Finding the large stored tensors that are not understood, so that none is left out in silence.

Such a tensor is neither a layer's weight, nor one of its scales or zero points, nor a bias. It may be the packed weight
of an operator that we do not know, a table of indices or a mask. It gets no statistics, but a digest of its elements
can hold it against a baseline. Stored baselines depend on the order, the names and the digests.
"""

import hashlib
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from harness.models.codes import UndecodableError, split_into_tiles
from harness.models.graph import MIN_LARGE_ELEMENTS, Constant, Graph, Node
from harness.models.operands import SHAPE_READERS, takes_biases
from harness.weights.constant_resolver import ConstantResolver
from harness.weights.layers import Layer, iter_running_nodes

_TILE_ELEMENTS = 1 << 20
_DIGEST_LENGTH = 12
# A recurrent layer has a row of biases for each direction.
_MAX_BIAS_ROWS = 2
# A bias is as long as some axis of a layer's weight, or twice as long in a recurrent layer.
_MAX_BIAS_LENGTH_PER_AXIS = 2


class UndecodedTensor(NamedTuple):
    """A large stored tensor that is not understood.

    Attributes:
        name: A name that is unique in the model, as in "NODE:TENSOR".
        node: The first node that reads it, or None if only an output of the model has it.
        constant: The tensor.
    """

    name: str
    node: Node | None
    constant: Constant


def find_undecoded_tensors(
    graph: Graph, decoded_layers: Sequence[Layer], opaque_layers: Sequence[Layer]
) -> list[UndecodedTensor]:
    """Return the large tensors that the outputs depend on, but that are no biases and no part of a decoded layer.

    Args:
        graph: The model's graph.
        decoded_layers: The layers that have a row of their own.
        opaque_layers: The layers whose weights an unknown operator computes. Their tensors count whatever their size.
    """
    known_constants = {constant for layer in decoded_layers for constant in _iter_layer_sources(layer)}
    uses: list[tuple[Node | None, Constant]] = []
    for layer in opaque_layers:
        uses.extend((layer.node, constant) for constant in _iter_layer_sources(layer))
    longest_axis = max((size for constant in known_constants for size in constant.type.shape), default=0)
    for node, constant in _iter_tensors_but_biases(graph, _MAX_BIAS_LENGTH_PER_AXIS * longest_axis):
        if constant.type.numel >= MIN_LARGE_ELEMENTS:
            uses.append((node, constant))

    undecoded = []
    name_counts: Counter[str] = Counter()
    for node, constant in uses:
        if constant in known_constants:
            continue
        known_constants.add(constant)
        name = f"{node.name}:{constant.name}" if node else constant.name
        name_counts[name] += 1
        if name_counts[name] > 1:
            name += f" #{name_counts[name]}"
        undecoded.append(UndecodedTensor(name, node, constant))
    return undecoded


def digest_elements(constant: Constant) -> str:
    """Return a digest of a tensor's elements, which is the same wherever the file keeps them."""
    digest = hashlib.sha256()
    try:
        codes = constant.open_codes()
    except UndecodableError:
        # Text and complex numbers have no codes, but can be read whole.
        digest.update(repr(constant.read().tolist()).encode())
    else:
        for tile in split_into_tiles(codes.shape, _TILE_ELEMENTS):
            digest.update(np.ascontiguousarray(codes.read_patterns(tile)).data)
    return digest.hexdigest()[:_DIGEST_LENGTH]


def _iter_layer_sources(layer: Layer) -> Iterator[Constant]:
    """Yield the stored tensors behind a layer's weight, its scales and its zero points."""
    for index in (layer.operand.weight, layer.operand.scale, layer.operand.zero_point):
        yield from _iter_sources(layer.node.get_input(index), layer.resolver)


def _iter_tensors_but_biases(graph: Graph, max_bias_length: int) -> Iterator[tuple[Node | None, Constant]]:
    """Yield each use of a stored tensor that is not as a bias, with the node that it is for."""
    for node, resolver in iter_running_nodes(graph):
        if node.op in SHAPE_READERS:
            continue
        for name in node.inputs:
            for constant in _iter_sources(name, resolver):
                is_too_long = max(constant.type.shape, default=1) > max_bias_length
                if is_too_long or not _is_bias(constant, name, node, resolver):
                    yield node, constant
        for constant in node.large_attributes:
            yield node, constant
        for body in node.bodies:
            for constant in _iter_returned_constants(ConstantResolver(body, resolver)):
                yield node, constant
    for constant in _iter_returned_constants(ConstantResolver(graph)):
        yield None, constant


def _iter_returned_constants(resolver: ConstantResolver) -> Iterator[Constant]:
    """Yield the stored tensors behind those outputs of a graph that depend on no input."""
    for name in resolver.graph.outputs:
        yield from _iter_sources(name, resolver)


def _iter_sources(name: str, resolver: ConstantResolver) -> Iterator[Constant]:
    """Yield the stored tensors whose elements a tensor is computed from. There are none if it depends on an input."""
    if name not in resolver.static:
        return
    pending = [name]
    seen = {name}
    while pending:
        definition = resolver.get_definition(pending.pop())
        if isinstance(definition, Constant):
            yield definition
        elif definition.op not in SHAPE_READERS:
            yield from definition.large_attributes
            new_names = [read for read in definition.reads if read not in seen]
            seen.update(new_names)
            pending.extend(new_names)


def _is_bias(constant: Constant, input_name: str, node: Node, resolver: ConstantResolver) -> bool:
    """Return whether a stored tensor behind an input of a node is a bias, or a like list of values for the channels."""
    if not takes_biases(node.op, node.domain) or not _is_list(constant.type.shape):
        return False
    is_large_source = constant.type.numel >= MIN_LARGE_ELEMENTS and resolver.find_source(input_name) is constant
    if not is_large_source:
        return True
    # A matrix may be stored flat, and get its shape from the graph.
    return _is_list(resolver.find_shape(input_name))


def _is_list(shape: tuple[int, ...]) -> bool:
    return math.prod(shape) <= _MAX_BIAS_ROWS * max(shape, default=1)
