"""Measuring the weight of every layer of a model, on every core.

`harness weights` and `checks.Weights` both call `measure_weights`. The calling thread finds how each layer's weight is
stored, and divides it into *tiles*, which are parts that can be counted alone. A pool of threads counts those, while
the calling thread goes on to the next layers. Threads are enough, because NumPy and Pillow count without the GIL.
"""

from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np

from harness.core.cores import count_usable_cores
from harness.core.errors import HarnessError
from harness.core.observation import WeightHistogram
from harness.models.codes import Tile, UndecodableError, UnknownOperatorError
from harness.models.graph import Constant, Graph, Node
from harness.models.operands import CHOOSING_OPS, CLASSICAL_MODEL_OPS
from harness.weights.arrangement import measure_arrangement
from harness.weights.counting import WeightCounter, WeightCounts, count_moments
from harness.weights.layers import Layer, find_layers, iter_constants
from harness.weights.orientation import find_axes
from harness.weights.sampling import sample_histogram
from harness.weights.statistics import WeightStatistics, compute_statistics
from harness.weights.structure import SparsityStructure, measure_structure
from harness.weights.undecoded import UndecodedTensor, find_undecoded_tensors
from harness.weights.weight import Weight

_Row = TypeVar("_Row")


@dataclass(frozen=True)
class LayerFigures:
    """All that was measured of one layer's weight. The last four fields are measured only on request.

    Attributes:
        layer: The layer.
        dtype: The type of the weight's stored elements.
        shape: The shape in which they are stored.
        statistics: The figures that follow from counting them. It is None if their type cannot be decoded.
        structure: The dead channels, and how close the weight comes to 2:4 sparsity.
        histogram: A rough histogram for a plot.
        mean_zero_point: The mean of the zero points, if the graph gives any.
        arrangement: A digest of the weight as its layer uses it, if one can be made.
    """

    layer: Layer
    dtype: str
    shape: tuple[int, ...]
    statistics: WeightStatistics | None
    structure: SparsityStructure | None = None
    histogram: WeightHistogram | None = None
    mean_zero_point: float | None = None
    arrangement: str | None = None


class StrayNan(NamedTuple):
    """A stored tensor that holds a NaN and is neither a weight nor a weight's scale, such as a bias.

    Attributes:
        tensor: The tensor's name.
        layer: The name of the first node that uses it.
    """

    tensor: str
    layer: str


@dataclass(frozen=True)
class ModelStatistics:
    """The figures of each layer of a model, the NaNs in its other tensors, and the tensors that are not understood."""

    layers: list[LayerFigures]
    stray_nan: list[StrayNan]
    undecoded: list[UndecodedTensor]

    def drop_repeats(self, rows: Sequence[_Row]) -> list[_Row]:
        """Given a row for each layer, leave out those whose tensor an earlier layer has, as with a tied embedding."""
        seen_sources = set()
        distinct_rows = []
        for figures, row in zip(self.layers, rows, strict=True):
            source = figures.layer.source
            if source is None or source not in seen_sources:
                distinct_rows.append(row)
            seen_sources.add(source)
        return distinct_rows


# A function that waits until a layer has been counted, and returns its figures.
_PendingFigures = Callable[[], LayerFigures]


def measure_weights(
    graph: Graph, with_structure: bool, progress: Callable[[str], None] = lambda text: None
) -> ModelStatistics:
    """Measure the weight of every layer of a model, and look through its other tensors.

    Args:
        graph: The model's graph.
        with_structure: Whether to measure each layer's structure, rough histogram, mean zero point and arrangement too.
            That takes two to three times as long.
        progress: A function that is called with a line of text as each layer starts.

    Raises:
        HarnessError: The model is not a neural network, or a weight of a known type cannot be decoded.
    """
    _require_neural_network(graph)
    layers = find_layers(graph)
    thread_count = count_usable_cores()
    figures: list[LayerFigures] = []
    opaque_layers: list[Layer] = []
    counted_constants: set[object] = set()
    pending: deque[_PendingFigures] = deque()
    with ThreadPoolExecutor(thread_count) as pool:
        try:
            for number, layer in enumerate(layers, start=1):
                progress(f"counting weights: layer {number:,} of {len(layers):,}")
                try:
                    pending.append(_start_layer(layer, pool, with_structure, counted_constants))
                except UnknownOperatorError:
                    opaque_layers.append(layer)
                # Only a few layers are under way at a time, so that a weight which had to be decoded whole is soon
                # freed. For the same reason, the entry that is taken off is not kept in a variable.
                if len(pending) > thread_count:
                    figures.append(pending.popleft()())
            figures.extend(wait_for_figures() for wait_for_figures in pending)
        finally:
            # After an error or Ctrl-C, do not wait for the jobs that have not started.
            pool.shutdown(cancel_futures=True)
    undecoded = find_undecoded_tensors(graph, [entry.layer for entry in figures], opaque_layers)
    return ModelStatistics(figures, _find_stray_nan(graph, counted_constants), undecoded)


def _require_neural_network(graph: Graph) -> None:
    """Refuse a classical model, such as a tree ensemble, whose weights are attributes that no layer would show."""
    for node in graph.all_nodes:
        if node.op in CLASSICAL_MODEL_OPS:
            raise HarnessError(
                f"The weights of {node.name!r} ({node.op}) cannot be read, "
                "since it is not a layer of a neural network.",
                "Gate this model with checks.Fidelity, which holds its outputs, and without checks.Weights.",
            )


def _start_layer(
    layer: Layer, pool: ThreadPoolExecutor, with_structure: bool, counted_constants: set[object]
) -> _PendingFigures:
    """Submit the jobs that count a layer's weight, and add the constants that they cover to `counted_constants`."""
    try:
        weight = layer.read_weight()
    except UndecodableError as error:
        return partial(_describe_undecodable_layer, layer, dtype=error.args[0])
    for codes in (weight.codes, *weight.scales):
        counted_constants.add(codes.origin)

    counter = WeightCounter(weight)
    tiles = counter.list_tiles()
    # There is at most one job for each core, so that a weight of many small tiles does not make as many jobs.
    job_count = min(count_usable_cores(), len(tiles))
    count_jobs = [pool.submit(_count_tiles, counter, tiles[first::job_count]) for first in range(job_count)]
    structure_job = None
    if with_structure:
        axes = find_axes(layer, weight)
        structure_job = pool.submit(measure_structure, counter, axes.channels, axes.inputs)
    return partial(_finish_layer, layer, weight, count_jobs, structure_job)


def _describe_undecodable_layer(layer: Layer, dtype: str) -> LayerFigures:
    """Return the type and, if it is known, the shape of a weight that cannot be counted."""
    if layer.source is None:
        return LayerFigures(layer, dtype, shape=(), statistics=None)
    return LayerFigures(layer, dtype, layer.source.type.shape, statistics=None)


def _count_tiles(counter: WeightCounter, tiles: list[Tile]) -> WeightCounts:
    counts = WeightCounts()
    for tile in tiles:
        counts += counter.count_tile(tile)
    return counts


def _finish_layer(
    layer: Layer,
    weight: Weight,
    count_jobs: list[Future[WeightCounts]],
    structure_job: Future[SparsityStructure] | None,
) -> LayerFigures:
    """Wait for a layer's jobs, and turn their results into its figures."""
    counts = WeightCounts()
    for job in count_jobs:
        counts += job.result()
    figures = LayerFigures(layer, weight.codes.dtype, weight.codes.shape, compute_statistics(weight, counts))
    if structure_job is None:
        return figures
    return replace(
        figures,
        mean_zero_point=_compute_mean_zero_point(weight),
        structure=structure_job.result(),
        histogram=sample_histogram(layer.name, weight.codes),
        arrangement=measure_arrangement(layer, weight),
    )


def _compute_mean_zero_point(weight: Weight) -> float | None:
    if weight.zero_point is None or not weight.zero_point.values.size:
        return None
    return float(weight.zero_point.values.mean(dtype=np.float64))


def _find_stray_nan(graph: Graph, counted_constants: set[object]) -> list[StrayNan]:
    """Return the floating-point constants that hold a NaN, out of those that no layer has counted."""
    stray_nan = []
    for constant, node in iter_constants(graph):
        is_float = constant.type.dtype.startswith(("f", "bf"))
        if not is_float or constant in counted_constants or _is_fill_value(constant, node, graph):
            continue
        if count_moments(constant.open_codes()).nan:
            stray_nan.append(StrayNan(constant.name, node.name))
    return stray_nan


def _is_fill_value(constant: Constant, first_reader: Node, graph: Graph) -> bool:
    """Return whether a constant is one number that is only put in place of others, as NaN is to mark missing values."""
    readers = [first_reader, *graph.consumers[constant.name]]
    return constant.type.numel == 1 and all(reader.op in CHOOSING_OPS for reader in readers)
