"""How much of the difference between two models' outputs each layer causes.

A hybrid takes the changed model's results up to some layer, and lets the original do the rest. From one hybrid to the
next only one layer changes sides, so what the outputs move is that layer's doing, and the moves add up to the whole
difference. A layer's own error is a poor guide, since the layers after it may damp it or amplify it.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

from harness.analysis import anchors, regions
from harness.analysis.anchors import Anchors, Side
from harness.analysis.noise import decibels, energy, is_numeric, plain
from harness.analysis.shelf import Loader, Shelf, Tensors, run_part
from harness.checks.pairing import counterparts
from harness.core.errors import HarnessError
from harness.core.text import listed
from harness.data.sample import Array
from harness.models.file import ModelFile, open_model
from harness.models.graph import Graph, Node
from harness.models.parts import Cutter
from harness.runtimes import OnnxRuntime, OpenVINO
from harness.runtimes.onnx_runtime import load_as_written

SAMPLES = 32

# A hybrid with this many times the noise of the changed model has taken a tensor that only looks like the right one.
_IMPLAUSIBLE = 4
_MOST_BYTES = 4 << 30
# ONNX's numbers of the types that NumPy lacks: bfloat16, and the small floats and integers.
_FIRST_RARE_TYPE = 16


@dataclass(frozen=True)
class Culprit:
    """`share` is of the noise that all layers cause. `snr_db` is the ratio that this layer's noise alone would give."""

    layer: str
    op_type: str
    share: float
    snr_db: float | None


@dataclass(frozen=True)
class Blame:
    """`snr_db` is None where the two models give the same outputs."""

    layers: list[Culprit]
    snr_db: float | None
    samples: int
    notes: list[str]


def blame(
    original: ModelFile,
    changed: ModelFile,
    feeds: Iterable[Mapping[str, Array]],
    folder: Path,
    progress: Callable[[str], None] = lambda text: None,
) -> Blame:
    """`feeds` are the original's."""
    progress("matching the two models")
    first, second = (_Model(file, folder / name) for file, name in ((original, "original"), (changed, "changed")))
    names = _input_names(original, changed)
    feeds = iter(feeds)
    sample = next(feeds)
    values = first.inner(sample), second.inner({names[name]: array for name, array in sample.items()})
    pairs = regions.paired(first.layers, second.layers, values)
    ours, theirs = (
        Side(model.graph, values[side], regions.regions(model.graph, [pair[side] for pair in pairs]))
        for side, model in enumerate((first, second))
    )
    choices = {region: anchors.choices(ours, theirs, region) for region in range(regions.BEFORE, len(pairs))}
    outputs = _outputs(first, second, values[0])

    wanted = {*outputs.values(), *(name for found in choices.values() for choice in found for name in choice.values())}
    room = max(_MOST_BYTES // max(sum(values[1][name].nbytes for name in wanted if name in values[1]), 1), 1)
    first.shelf.add(first.renamed(feed) for feed in islice(chain([sample], feeds), room))
    own = {inner: names[name] for name, inner in first.cutter.inputs.items()}
    second.shelf.add(second.renamed({own[n]: x for n, x in feed.items()}) for feed in first.shelf.read(list(own)))
    progress("running the changed model")
    second.shelf.add(second.run(sorted(wanted - second.shelf.ports.keys())))

    walk = _Walk(first, second, (ours, theirs), outputs, folder)
    noise: dict[Node, float] = {}
    unplaced = []
    for region, found in choices.items():
        progress(f"running hybrids: {region + 2:,} of {len(choices):,}")
        node = pairs[region][0] if region >= 0 else first.graph.producers[min(found[0])] if found else None
        moved = walk.take(region, found)
        if node and moved is None:
            unplaced.append(node.name)
        elif node and (moved or region >= 0):
            noise[node] = moved or 0.0
    total = sum(noise.values()) or 1
    culprits = [Culprit(node.name, node.op, round(size / total, 6), decibels(size)) for node, size in noise.items()]
    lonely = [node.name for node in first.layers if node not in dict(pairs)]
    notes = [
        f"{text} {listed(layers)}. What changed there counts for the layers {where}."
        for layers, text, where in (
            (lonely, "The changed model has no counterpart of", "around"),
            (unplaced, "No tensor of the changed model matches the result of", "after"),
        )
        if layers
    ]
    order = sorted(zip(noise.values(), culprits, strict=True), key=lambda entry: -entry[0])
    if not order and walk.whole:
        raise HarnessError("The two models have no layer in common.", "Give two versions of one network.")
    return Blame([culprit for _, culprit in order], decibels(walk.whole), first.shelf.feeds, notes)


class _Model:
    def __init__(self, file: ModelFile, folder: Path) -> None:
        self.cutter, self._folder = Cutter(open_model(file.copy_to(folder))), folder
        self.graph = self.cutter.graph
        self.layers = regions.layers_in(self.graph)
        self.shelf = Shelf(folder / ".shelf")
        self._load = _loader(file.format, self.graph)

    def renamed(self, feed: Mapping[str, Array]) -> Tensors:
        return {self.cutter.inputs[name]: array for name, array in feed.items()}

    def run(self, wanted: Sequence[str]) -> Iterator[Tensors]:
        return run_part(self.cutter, self.shelf, wanted, self._load)

    def inner(self, feed: Mapping[str, Array]) -> Tensors:
        """Every tensor that NumPy can hold, for one feed."""
        shelf, static = Shelf(self._folder / ".sample"), self.graph.static()
        shelf.add([self.renamed(feed)])
        names = [name for node in self.graph.steps if self._is_plain(node) for name in node.outputs if name]
        (values,) = run_part(self.cutter, shelf, [name for name in names if name not in static], self._load)
        return {name: array for name, array in values.items() if is_numeric(array)}

    def _is_plain(self, node: Node) -> bool:
        if node.op == "QuantizeLinear":
            return any(reader.op != "DequantizeLinear" for reader in self.graph.consumers[node.outputs[0]])
        return node.op != "Cast" or node.attributes["to"] < _FIRST_RARE_TYPE


class _Walk:
    """From the original to the changed model, a region at a time."""

    def __init__(self, first: _Model, second: _Model, sides: tuple[Side, Side], outputs: Anchors, folder: Path) -> None:
        self._first, self._second, self._sides, self._outputs, self._folder = first, second, sides, outputs, folder
        self._tried = 0
        self._reference = self._last = self._hybrid()
        self._signal = dict.fromkeys(outputs, 0.0)
        for feed in self._reference.read(list(outputs)):
            self._signal = {name: self._signal[name] + energy(plain(x, x)) for name, x in feed.items()}
        self.whole = self._distance(self._taken(outputs), self._reference)

    def take(self, region: int, choices: Sequence[Anchors]) -> float | None:
        """What the outputs move as the region changes sides, or None if it cannot."""
        shelf, names = self._first.shelf, list(self._outputs)
        ends = {name: other for name, other in self._outputs.items() if self._sides[0].regions.get(name) == region}
        for choice in [*choices, *([{}] if ends else [])]:
            before = set(shelf.ports)
            shelf.add(self._taken({**choice, **ends}))
            hybrid = self._hybrid()
            if self._distance(hybrid.read(names), self._reference) <= _IMPLAUSIBLE * self.whole:
                moved = self._distance(hybrid.read(names), self._last)
                if self._last is not self._reference:
                    self._last.keep_only(())
                self._last = hybrid
                return moved
            shelf.keep_only(before)
            hybrid.keep_only(())
        return None

    def _taken(self, chosen: Anchors) -> Iterator[Tensors]:
        ours, theirs = self._sides
        for feed in self._second.shelf.read(sorted(set(chosen.values()))):
            yield {name: ours.own(name, theirs.real(other, feed[other])) for name, other in chosen.items()}

    def _hybrid(self) -> Shelf:
        self._tried += 1
        shelf = Shelf(self._folder / f"hybrid-{self._tried}")
        shelf.add(self._first.run(list(self._outputs)))
        return shelf

    def _distance(self, got: Iterable[Tensors], other: Shelf) -> float:
        """Noise over signal, averaged over the outputs, so that a small output counts as much as a large one."""
        names, total = list(self._outputs), 0.0
        for left, right, reference in zip(got, other.read(names), self._reference.read(names), strict=True):
            for name, signal in self._signal.items():
                total += energy(plain(left[name], reference[name]) - plain(right[name], reference[name])) / (
                    signal or 1
                )
        return total / len(names)


def _loader(model_format: str, graph: Graph) -> Loader:
    """As written, a part rounds just as the whole model does. Only an optimized session keeps integer kernels exact."""
    if model_format == "ir":
        return OpenVINO().load
    integer = any(node.op.startswith(("QLinear", "QGemm")) or "Integer" in node.op for node in graph.nodes)
    return OnnxRuntime().load if integer else load_as_written


def _input_names(original: ModelFile, changed: ModelFile) -> dict[str, str]:
    ours, theirs = ([port.name for port in file.signature.inputs] for file in (original, changed))
    if len(ours) != len(theirs):
        raise HarnessError(
            f"One model takes {listed(ours)}, and the other {listed(theirs)}.", "Give two versions of one network."
        )
    return counterparts(ours, theirs)


def _outputs(first: _Model, second: _Model, values: Tensors) -> Anchors:
    ours, theirs = (
        dict(zip(model.cutter.model.signature.outputs, model.graph.outputs, strict=False)) for model in (first, second)
    )
    pairs = {ours[name]: theirs[other] for name, other in counterparts(list(ours), list(theirs)).items()}
    numeric = {name: other for name, other in pairs.items() if name in values}
    if not numeric:
        raise HarnessError("The model has no output of numbers to compare.", "Export it with its scores as an output.")
    # Scores show every change, and the classes that are picked from them only a few.
    return {name: other for name, other in numeric.items() if values[name].dtype.kind == "f"} or numeric
