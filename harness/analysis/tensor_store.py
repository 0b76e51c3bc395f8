"""A store that keeps a model's tensors on disk, and a function that runs a part of the model from them.

`harness blame` and `harness fp8` run a model many times, each time from a different point in its middle. The tensors
at such a point, for all of the data, may not fit in memory. So a `TensorStore` holds them in files, and `run_submodel`
treats whatever is in a store as given, and runs only the nodes between those tensors and the ones that are asked for.

A *feed* is the input of one call of the model. A store holds one value of each of its tensors for every feed.
"""

import math
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from harness.core.errors import wrap_errors
from harness.core.tensors import FROM_NUMPY, Port
from harness.core.threads import run_ahead
from harness.data.batch_file import to_storable
from harness.data.sample import Array, Tensors
from harness.models.submodels import SubmodelWriter
from harness.runtimes.protocol import Session

# A function that loads a model file into a runtime.
Loader = Callable[[Path], Session]

_FEEDS_AHEAD_PER_THREAD = 3


class _ArrayLayout(NamedTuple):
    """What is needed to turn the stored bytes of one value back into an array."""

    dtype: np.dtype[Any]
    shape: tuple[int, ...]


class TensorStore:
    """Named tensors on disk, each with one value for every feed.

    Each tensor has a file of its own, which holds the raw bytes of its values one after the other.

    Args:
        folder: The folder to create for the files. The caller removes it.

    Attributes:
        ports: The type and shape of each stored tensor, by name. A dimension whose size differs between feeds is free.
        feed_count: The number of feeds.
    """

    def __init__(self, folder: Path) -> None:
        folder.mkdir()
        self.ports: dict[str, Port] = {}
        self.feed_count = 0
        self._folder = folder
        self._files_created = 0
        self._files: dict[str, Path] = {}
        # For each tensor, the layout of its value in each feed.
        self._layouts: dict[str, list[_ArrayLayout]] = {}

    def add(self, tensors_by_feed: Iterable[Mapping[str, Array]]) -> None:
        """Store more tensors, given as one mapping from names to values for each feed.

        The names must not be in the store yet, and every call must cover the same feeds in the same order. A value
        that is not an array, such as an ONNX sequence, is not stored, so a submodel that needs it computes it again.
        """
        feed_count = 0
        for tensors in tensors_by_feed:
            feed_count += 1
            for name, values in tensors.items():
                if isinstance(values, np.ndarray):
                    self._append(name, values)
        # This is set last, because `tensors_by_feed` may be reading from this very store.
        self.feed_count = feed_count

    def keep_only(self, names: Collection[str]) -> None:
        """Delete every tensor but these."""
        for name in self._files.keys() - names:
            self._files.pop(name).unlink()
            del self.ports[name]
            del self._layouts[name]

    def clear(self) -> None:
        """Delete every tensor, to free the disk."""
        self.keep_only(())

    def read(self, names: Sequence[str]) -> Iterator[Tensors]:
        """Yield the values of these tensors for one feed at a time."""
        # No file stays open, since there may be more tensors than a process can have open files.
        offsets = dict.fromkeys(names, 0)
        for feed_index in range(self.feed_count):
            tensors = {}
            for name in names:
                dtype, shape = self._layouts[name][feed_index]
                elements = np.fromfile(self._files[name], dtype, count=math.prod(shape), offset=offsets[name])
                tensors[name] = elements.reshape(shape)
                offsets[name] += elements.nbytes
            yield tensors

    def _append(self, name: str, values: Array) -> None:
        """Write a tensor's value for the next feed."""
        if name not in self._files:
            # The files are numbered, since a tensor's name may have any characters.
            self._files[name] = self._folder / str(self._files_created)
            self._files_created += 1
            self._layouts[name] = []
            self.ports[name] = Port(name, FROM_NUMPY.get(values.dtype.name, "string"), values.shape)
        self.ports[name] = _widen_port(self.ports[name], values.shape)
        values = to_storable(values)
        self._layouts[name].append(_ArrayLayout(values.dtype, values.shape))
        with self._files[name].open("ab") as file:
            file.write(values.tobytes())


def _widen_port(port: Port, shape: tuple[int, ...]) -> Port:
    """Return a port that takes this shape too: dimensions that differ become free, and so does a rank that differs."""
    if port.shape is None or port.admits(shape):
        return port
    if len(port.shape) != len(shape):
        return Port(port.name, port.dtype, None)
    sizes = list(port.shape)
    for axis, size in enumerate(shape):
        if sizes[axis] != size:
            sizes[axis] = None
    return Port(port.name, port.dtype, tuple(sizes))


def run_submodel(
    writer: SubmodelWriter, store: TensorStore, names: Sequence[str], load: Loader, parallel_feeds: int = 1
) -> Iterator[Tensors]:
    """Yield some tensors of a model for each feed, running only the nodes between them and the stored tensors.

    Nothing happens until the first result is asked for.

    Args:
        writer: The writer that cuts submodels out of the model.
        store: The tensors that count as given. Their stored values are used in place of what the model would compute.
        names: The tensors to yield. Those that are in the store are just read from it.
        load: The function that loads the submodel's file.
        parallel_feeds: The number of feeds to run at a time. Above 1, threads must be able to share a session.
    """
    # This is a copy, because the caller may add the results to the same store.
    stored_ports = dict(store.ports)
    names_to_compute = [name for name in dict.fromkeys(names) if name not in stored_ports]
    stored_names = [name for name in names if name in stored_ports]
    if not names_to_compute:
        yield from store.read(stored_names)
        return
    with wrap_errors(
        f"A part of {writer.model.path.name} could not be run", "Check that the model runs on these data."
    ):
        path, input_names = writer.write(stored_ports, names_to_compute, "part")
        session = load(path)

        def run_feed(stored: Tensors) -> Tensors:
            outputs = session({name: stored[name] for name in input_names})
            results = {name: stored[name] for name in stored_names}
            results.update(zip(names_to_compute, outputs, strict=True))
            return results

        feeds = store.read(list(dict.fromkeys([*input_names, *stored_names])))
        if parallel_feeds == 1:
            yield from map(run_feed, feeds)
        else:
            tasks = (partial(run_feed, feed) for feed in feeds)
            yield from run_ahead(tasks, parallel_feeds, _FEEDS_AHEAD_PER_THREAD * parallel_feeds, "harness-submodel")
