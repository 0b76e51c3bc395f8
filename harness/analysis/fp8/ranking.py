"""Ranks the layers of an ONNX model by the noise that each causes at the outputs when it alone computes in FP8.

`harness fp8` uses the ranking to choose the layers that stay in fp16. A layer here is a Conv, MatMul or Gemm, and FP8
is emulated by rounding its input and its weight. Its noise is measured against the float model: for each sample and
each output, the sum of the squared errors divided by the sum of the squared float values. The layer's figure is the
mean of those ratios, so higher is worse. Since only one layer is rounded at a time, the figures are independent of
each other and do not add up to the noise of a model that is all FP8.

The plain way would be one run of the whole model for each layer. But everything before the rounded layer is float,
and gives the same values every time. So the layers are visited in the order in which they run, and a store on disk
holds the *frontier*: the float tensors that the nodes before the current layer hand to the rest of the model. For
each layer:

1. The frontier moves up to the layer, by running only the float nodes between the old frontier and the new.
2. The rest of the model is cut out as a submodel, the one layer in it is rounded, and it runs from the frontier.
3. Its outputs are compared with those of the float model.

On average, that runs half of the model for each layer. Each core runs feeds of its own, since a small feed cannot keep
several busy, and one core can then compare outputs while the others go on.
"""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import numpy as np

from harness.analysis.noise import is_numeric, to_finite_floats
from harness.analysis.tensor_store import TensorStore, run_submodel
from harness.core.cores import count_usable_cores
from harness.data.sample import Array, Tensors
from harness.models.file import ModelFile, open_model
from harness.models.graph import Graph, Node
from harness.models.onnx import upgrade
from harness.models.onnx.editor import OnnxEditor
from harness.models.submodels import SubmodelWriter
from harness.recipes.fp8 import emulation
from harness.recipes.fp8.formats import Rounding
from harness.runtimes import OnnxRuntime
from harness.runtimes.protocol import Session

_MIN_FEEDS_PER_CORE = 8


class LayerNoise(NamedTuple):
    """A layer's name, and the noise over signal at the model's outputs when only that layer is FP8."""

    layer: str
    noise_to_signal: float


def rank_layers(
    model: ModelFile,
    feeds: Iterable[Mapping[str, Array]],
    rounding: Rounding,
    folder: Path,
    progress: Callable[[str], None],
) -> list[LayerNoise]:
    """Measure the noise of each layer when it alone is FP8, and return the layers with the worst first.

    Args:
        model: The float ONNX model. It is not changed.
        feeds: The input arrays for each call of the model. They are read once.
        rounding: The FP8 format and the scale to round to.
        folder: An existing folder for a copy of the model and for the stored tensors. The caller removes it.
        progress: A function that shows a line of progress.
    """
    model_copy = model.copy_to(folder / "model")
    upgrade.upgrade(model_copy, emulation.OPSET)
    writer = SubmodelWriter(open_model(model_copy))
    graph = writer.graph
    layers = set(emulation.find_fp8_layers(graph))
    # These depend on no input, so each submodel computes them from the weights and they are never stored.
    static_tensors = graph.find_static_tensors()

    frontier_store = TensorStore(folder / "frontier")
    frontier_store.add(feeds)
    parallel_feeds = _count_parallel_feeds(frontier_store.feed_count)
    runtime = OnnxRuntime(threads=1) if parallel_feeds > 1 else OnnxRuntime()
    run = partial(run_submodel, writer, frontier_store, parallel_feeds=parallel_feeds)
    float_outputs = TensorStore(folder / "float-outputs")
    float_outputs.add(run(graph.outputs, runtime.load))

    noise_by_layer: dict[str, float] = {}
    for position, node in enumerate(graph.steps):
        if node not in layers:
            continue
        progress(f"ranking layers: {len(noise_by_layer) + 1:,} of {len(layers):,}")

        frontier = _find_frontier(graph, position) - static_tensors
        missing_tensors = sorted(frontier - frontier_store.ports.keys())
        if missing_tensors:
            frontier_store.add(run(missing_tensors, runtime.load))
        frontier_store.keep_only({*frontier, *graph.inputs})

        load_rounded = partial(_load_with_fp8_layer, runtime, graph, node, rounding)
        rounded_outputs = run(graph.outputs, load_rounded)
        noise_by_layer[node.name] = _measure_mean_noise(float_outputs, rounded_outputs)

    ranking = [LayerNoise(name, noise) for name, noise in noise_by_layer.items()]
    return sorted(ranking, key=lambda entry: -entry.noise_to_signal)


def _count_parallel_feeds(feed_count: int) -> int:
    """Return the number of cores if there are enough feeds to keep each busy, and else 1."""
    core_count = count_usable_cores()
    if feed_count >= _MIN_FEEDS_PER_CORE * core_count:
        return core_count
    return 1


def _find_frontier(graph: Graph, position: int) -> set[str]:
    """Return the tensors that are computed before `graph.steps[position]` and still needed from that node on."""
    computed_before: set[str] = set()
    for node in graph.steps[:position]:
        computed_before.update(node.outputs)
    needed_later = set(graph.outputs)
    for node in graph.steps[position:]:
        needed_later.update(node.reads)
    return needed_later & computed_before


def _load_with_fp8_layer(
    runtime: OnnxRuntime, graph: Graph, layer: Node, rounding: Rounding, submodel_path: Path
) -> Session:
    """Rewrite the file of a submodel of `graph` so that this one layer is rounded to FP8, and load it."""
    editor = OnnxEditor(submodel_path, weights=False)
    # The last argument chooses the rounding of each of the layer's inputs. Here they all get the same.
    emulation.emulate(editor, graph, {layer.name}, lambda *_: rounding)
    return runtime.load(editor.save(submodel_path))


def _measure_mean_noise(float_outputs: TensorStore, rounded_outputs: Iterable[Tensors]) -> float:
    """Return the mean noise over signal of all samples and outputs, reading one feed's outputs at a time."""
    expected_outputs = float_outputs.read(list(float_outputs.ports))
    ratios = []
    for expected, actual in zip(expected_outputs, rounded_outputs, strict=True):
        ratios.extend(_measure_noise_by_sample(expected, actual))
    return fmean(ratios)


def _measure_noise_by_sample(expected: Tensors, actual: Tensors) -> list[float]:
    """Return noise over signal for each sample of each numeric output of one feed.

    A sample whose float output is all zeros has no signal, and is left out. A feed with nothing left counts as one
    ratio of 0, so that there is always something to take the mean of.
    """
    ratios: list[float] = []
    for name, float_values in expected.items():
        if not is_numeric(float_values) or float_values.size == 0:
            continue
        signal = to_finite_floats(float_values, reference=float_values)
        error = to_finite_floats(actual[name], reference=float_values) - signal
        signal_sums = _sum_squares_by_sample(signal)
        error_sums = _sum_squares_by_sample(error)
        has_signal = signal_sums > 0
        ratios.extend((error_sums[has_signal] / signal_sums[has_signal]).tolist())
    return ratios or [0.0]


def _sum_squares_by_sample(values: Array) -> Array:
    """Return the sum of squares at each index of the first axis, which is taken to be the batch."""
    sums: Array = np.square(values).reshape(len(values), -1).sum(axis=1)
    return sums
