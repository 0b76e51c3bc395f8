"""Runs the hybrids of `harness blame`: models that are the changed one up to some layer, and the original from there.

Both models are cut into numbered *regions*, each of which is one layer and the nodes after it up to the next layers.
The first hybrid is simply the original model. Each step swaps one more region over to the changed model, and measures
how far that moves the outputs. That move is the noise that the region is blamed for.

No hybrid exists as a file. The changed model has been run once, and its tensors are in its store. To swap a region, the
tensors that leave it are copied into the original model's store, under the original's names. The mapping between the
names is called the region's *anchors*. The original takes whatever is in its store as given, so when it runs again, it
computes only what comes after the swapped regions.

Every distance here is noise over signal: the sum of the squared differences between two sets of outputs, divided by the
sum of the squares of the original model's outputs.
"""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from harness.analysis.blame.anchors import Anchors, ModelTensors
from harness.analysis.blame.model_copy import ModelCopy
from harness.analysis.noise import sum_of_squares, to_finite_floats
from harness.analysis.tensor_store import Loader, TensorStore
from harness.core.batch import Postprocess
from harness.data.sample import Tensors

# A hybrid with over this many times the noise of the whole changed model is taken to have a wrong anchor: a tensor that
# only looks like the right one.
_MAX_PLAUSIBLE_NOISE_FACTOR = 4


class HybridRunner:
    """Turns the original model into the changed model one region at a time, and measures each step at the outputs.

    Making one runs the original model on all feeds. Then call `swap_region` for each region, in rising order.

    Args:
        original: The original model, whose store holds its inputs and nothing else. This class adds to that store.
        changed: The changed model, whose store holds its outputs and every tensor that an anchor may name.
        original_tensors: The regions of the original's tensors, and the form in which it holds each.
        changed_tensors: The same for the changed model.
        outputs: The original's outputs that are compared, each with the name of the same output in the changed model.
        postprocess: A function to apply to the outputs before they are compared, if any.
        folder: An existing folder for the hybrids' outputs. The caller removes it.

    Attributes:
        total_noise: The distance between the outputs of the whole changed model and those of the original.
    """

    def __init__(
        self,
        original: ModelCopy,
        changed: ModelCopy,
        original_tensors: ModelTensors,
        changed_tensors: ModelTensors,
        outputs: Anchors,
        postprocess: Postprocess | None,
        folder: Path,
    ) -> None:
        self._original = original
        self._changed = changed
        self._original_tensors = original_tensors
        self._changed_tensors = changed_tensors
        self._outputs = outputs
        self._postprocess = postprocess
        self._folder = folder
        self._stores_created = 0

        # No region is swapped yet, so this hybrid is the original model.
        self._original_outputs = self._run_hybrid()
        self._previous_outputs = self._original_outputs
        self._signal_by_output = _measure_signals(self._original_outputs)
        self.total_noise = self._measure_outputs(self._read_counterparts(outputs))

    def swap_region(self, region: int, anchor_choices: Sequence[Anchors]) -> float | None:
        """Take one more region from the changed model, and return how far that moves the outputs.

        Args:
            region: The number of the region.
            anchor_choices: The ways to hand over the region's results. The first that gives a plausible hybrid is kept.

        Returns:
            The distance between the outputs of the new hybrid and those of the one before. It is None if no way works.
            The region then stays the original's, and whatever changed in it shows when a later region is swapped.
        """
        # An output of the model that lies in this region is handed over with every choice, and as a last resort alone.
        output_anchors = self._find_output_anchors(region)
        attempts = [anchors | output_anchors for anchors in anchor_choices]
        if output_anchors:
            attempts.append(output_anchors)

        given_tensors = self._original.store
        for anchors in attempts:
            names_before = set(given_tensors.ports)
            given_tensors.add(self._read_counterparts(anchors))
            hybrid_outputs = self._run_hybrid()
            noise = self._measure_distance(hybrid_outputs, self._original_outputs)
            if noise <= _MAX_PLAUSIBLE_NOISE_FACTOR * self.total_noise:
                return self._accept_hybrid(hybrid_outputs)
            # Undo this attempt.
            given_tensors.keep_only(names_before)
            hybrid_outputs.clear()
        return None

    def measure_whole_original(self, load: Loader) -> float:
        """Return the distance of the uncut original, in the session that `load` opens, from the original's parts."""
        outputs = self._original.run_whole(load)
        return self._measure_outputs({name: tensors[name] for name in self._outputs} for tensors in outputs)

    def measure_whole_changed(self, load: Loader) -> float:
        """Return the distance of the uncut changed model, in the session that `load` opens, from the same."""
        return self._measure_outputs(self._convert_counterparts(self._outputs, self._changed.run_whole(load)))

    def _measure_outputs(self, outputs_by_feed: Iterator[Tensors]) -> float:
        outputs = self._store_outputs(outputs_by_feed)
        distance = self._measure_distance(outputs, self._original_outputs)
        outputs.clear()
        return distance

    def _find_output_anchors(self, region: int) -> Anchors:
        """Return those of the compared outputs that the original computes in this region, with their counterparts."""
        regions = self._original_tensors.regions
        return {name: counterpart for name, counterpart in self._outputs.items() if regions.get(name) == region}

    def _accept_hybrid(self, hybrid_outputs: TensorStore) -> float:
        """Make this the hybrid that the next is compared with, and return its distance from the one before."""
        distance = self._measure_distance(hybrid_outputs, self._previous_outputs)
        if self._previous_outputs is not self._original_outputs:
            self._previous_outputs.clear()
        self._previous_outputs = hybrid_outputs
        return distance

    def _read_counterparts(self, anchors: Anchors) -> Iterator[Tensors]:
        """Return the changed model's values of these anchors for each feed, named and encoded as in the original."""
        counterpart_names = sorted(set(anchors.values()))
        return self._convert_counterparts(anchors, self._changed.store.read(counterpart_names))

    def _convert_counterparts(self, anchors: Anchors, values_by_feed: Iterable[Tensors]) -> Iterator[Tensors]:
        for changed_values in values_by_feed:
            tensors = {}
            for name, counterpart in anchors.items():
                real_values = self._changed_tensors.decode(counterpart, changed_values[counterpart])
                tensors[name] = self._original_tensors.encode(name, real_values)
            yield tensors

    def _run_hybrid(self) -> TensorStore:
        """Run the original model from the tensors that are now in its store, and return a store of its outputs."""
        return self._store_outputs(self._original.run(list(self._outputs)))

    def _store_outputs(self, outputs_by_feed: Iterator[Tensors]) -> TensorStore:
        """Postprocess these outputs if there is a function for that, and put them in a new store."""
        store = TensorStore(self._folder / f"hybrid-{self._stores_created}")
        self._stores_created += 1
        if self._postprocess:
            outputs_by_feed = self._original.postprocess_outputs(outputs_by_feed, self._postprocess)
        store.add(outputs_by_feed)
        return store

    def _measure_distance(self, first: TensorStore, second: TensorStore) -> float:
        """Return noise over signal between two sets of outputs, over all feeds.

        Each output is divided by its own signal before they are averaged, so a small one counts as much as a large one.
        """
        names = list(self._signal_by_output)
        feeds = zip(first.read(names), second.read(names), self._original_outputs.read(names), strict=True)
        total = 0.0
        for first_outputs, second_outputs, original_outputs in feeds:
            for name, signal in self._signal_by_output.items():
                first_values = to_finite_floats(first_outputs[name], reference=original_outputs[name])
                second_values = to_finite_floats(second_outputs[name], reference=original_outputs[name])
                total += sum_of_squares(first_values - second_values) / (signal or 1)
        return total / len(names)


def _measure_signals(outputs: TensorStore) -> dict[str, float]:
    """Return the sum of the squares of each output, over all feeds."""
    signals = dict.fromkeys(outputs.ports, 0.0)
    for tensors in outputs.read(list(signals)):
        for name, values in tensors.items():
            signals[name] += sum_of_squares(to_finite_floats(values, reference=values))
    return signals
