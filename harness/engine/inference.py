"""Inference, which runs a loaded model over a dataset and writes each sample's outputs to disk.

The model runs on feeds, which are batches of samples. Each output is then split along its first axis into rows, one for
each sample, so that `postprocess` and the error messages can deal with single samples.

Some outputs have no batch axis, such as a list of detections. That shows only when the model runs. The run then starts
again with one sample in each feed, and the whole of such an output is that sample's row.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np

from harness.core.batch import Outputs, Postprocess
from harness.core.errors import HarnessError, wrap_errors
from harness.core.tensors import Signature
from harness.core.text import format_shape
from harness.data.batching import Feed, OutputGrowth, find_fixed_batch, make_feeds
from harness.data.fitting import fit_sample
from harness.data.hashing import DataDigests, DataHasher
from harness.data.sample import Array, Sample, as_outputs
from harness.engine.output_file import OutputRow, write_rows
from harness.engine.sessions import RemoteSession
from harness.engine.shrinking import shrink_logits

# NumPy's kinds of dtype that can hold NaN: its own floats, and the small floats of ml_dtypes, which it counts as void.
_FLOAT_KINDS = "fV"
_BATCH_REMEDY = "If the model cannot take a batch, give the suite batch_size=1."


class _NoBatchAxisError(Exception):
    """The signal that an output has turned out to have no row for each sample, so that the run must start again."""

    def __init__(self, output_name: str) -> None:
        super().__init__(output_name)
        self.output_name = output_name


@dataclass(frozen=True, kw_only=True)
class InferenceOptions:
    """What an `Inference` does beyond running the model.

    Attributes:
        postprocess: The suite's function that turns one sample's outputs into what the checks get, if it has one.
        shrinks_logits: Whether to store only what perplexity needs of a language model's logits.
        on_feed: A function that is shown each feed with its outputs, before `postprocess` can change either.
        depends_on_batch: A function that says whether the model's results depend on the size of the batch.
    """

    postprocess: Postprocess | None = None
    shrinks_logits: bool = False
    on_feed: Callable[[Feed, dict[str, Array]], None] = lambda feed, outputs: None
    depends_on_batch: Callable[[], bool] = lambda: False


class Inference:
    """A run of one loaded model over a dataset.

    Args:
        session: The loaded model.
        signature: The inputs that the session takes, and the outputs that it gives.
        title: What messages call the model.
        options: What to do beyond running it.

    Attributes:
        unbatched_outputs: The names of the outputs that are known to have no batch axis.
    """

    def __init__(self, session: RemoteSession, signature: Signature, title: str, options: InferenceOptions) -> None:
        self._session = session
        self._signature = signature
        self._title = title
        self._options = options
        self.unbatched_outputs: set[str] = set()

    def run(self, read_samples: Callable[[], Iterator[Sample]], batch_size: int | None, target: Path) -> DataDigests:
        """Run the model on every sample, and write the outputs and labels to a file.

        Args:
            read_samples: A function that gives the samples from the start. It is called again if the run restarts.
            batch_size: The number of samples in a feed, or None for the default.
            target: The file to write. `output_file.read_stored_batches` reads it.

        Returns:
            The digests of the samples that the model ran on.
        """
        while True:
            hasher = DataHasher()
            try:
                feeds = self._make_feeds(hasher.hash_samples(read_samples()), batch_size)
                write_rows(self._iter_rows(feeds), target)
                return hasher.get_digests()
            except _NoBatchAxisError as error:
                self.unbatched_outputs.add(error.output_name)
                batch_size = 1

    def _make_feeds(self, samples: Iterator[Sample], batch_size: int | None) -> Iterator[Feed]:
        """Group the samples into feeds. If those may hold several samples by our choice, try the first one alone."""
        ports = self._signature.inputs
        if batch_size == 1 or find_fixed_batch(ports):
            return make_feeds(samples, ports, self._title, batch_size)
        first_sample = next(samples)
        growth = None
        if fit_sample(first_sample, ports, self._title).is_batchable:
            growth = self._try_alone(first_sample)
        return make_feeds(chain([first_sample], samples), ports, self._title, batch_size, growth)

    def _try_alone(self, sample: Sample) -> OutputGrowth:
        """Run one sample, and return how large its outputs are.

        This also shows an output that has no batch axis. Its first axis may equal one batch size by chance, but not two
        different ones.
        """
        (feed,) = make_feeds([sample], self._signature.inputs, self._title, batch_size=1)
        with self._explain_errors(feed):
            answer = self._session(feed.arrays)
        output_bytes = sum(output.nbytes for output in self._name_outputs(answer, feed).values())
        input_bytes = sum(array.nbytes for array in feed.arrays.values())
        return OutputGrowth(output_bytes / max(input_bytes, 1), self._options.depends_on_batch)

    def _iter_rows(self, feeds: Iterable[Feed]) -> Iterator[OutputRow]:
        """Run the model on each feed, and yield the row of each sample."""
        # The session reads ahead. These are the feeds that it has been given, and has not answered yet.
        open_feeds: deque[Feed] = deque()

        def hand_over_feeds() -> Iterator[dict[str, Array]]:
            for feed in feeds:
                open_feeds.append(feed)
                yield feed.arrays

        with closing(self._session.run_feeds(hand_over_feeds())) as answers:
            while (answer := self._wait_for_answer(answers, open_feeds)) is not None:
                feed = open_feeds.popleft()
                outputs = self._name_outputs(answer, feed)
                self._options.on_feed(feed, outputs)
                yield from self._split_into_rows(outputs, feed)
                # The next feed's outputs need the memory.
                del answer, outputs

    def _wait_for_answer(self, answers: Iterator[Sequence[Array]], open_feeds: deque[Feed]) -> Sequence[Array] | None:
        """Return the outputs of the oldest open feed, or None when there are no more feeds."""
        try:
            return next(answers, None)
        except Exception:
            if not open_feeds:  # The dataset has failed, and not the model.
                raise
            with self._explain_errors(open_feeds[0]):
                raise

    def _is_batched_by_choice(self, feed: Feed) -> bool:
        """Return whether a feed has several rows although the model does not fix its batch size."""
        return feed.row_count > 1 and not find_fixed_batch(self._signature.inputs)

    def _explain_errors(self, feed: Feed) -> AbstractContextManager[None]:
        """Return a context in which an error is put down to the model's run on this feed."""
        remedy = "Check the data against the model's inputs."
        if self._is_batched_by_choice(feed):
            remedy += f" {_BATCH_REMEDY}"
        return wrap_errors(f"Running {self._title} failed at {feed.samples[0].origin}", remedy)

    def _name_outputs(self, answer: Sequence[Array], feed: Feed) -> dict[str, Array]:
        """Return the model's outputs for one feed by name, each with the batch as its first axis."""
        with self._explain_errors(feed):
            outputs = dict(zip(self._signature.outputs, answer, strict=True))
        return {name: self._validate_output(name, output, feed.row_count) for name, output in outputs.items()}

    def _validate_output(self, name: str, output: object, rows: int) -> Array:
        """Return an output as an array with this many rows. One that is known to lack a batch axis gains one."""
        if not isinstance(output, np.ndarray):
            raise HarnessError(
                f"The output {name!r} of {self._title} is a {type(output).__name__}, not a tensor.",
                "Export the model with tensors as its outputs. With skl2onnx, that is `zipmap=False`.",
            )
        if name not in self.unbatched_outputs:
            if not _has_rows(output, rows):
                raise _NoBatchAxisError(name)
            return output
        # We asked for one sample at a time, so a feed with more means that the model fixes its batch size.
        if rows != 1:
            raise HarnessError(
                f"For a batch of {rows}, the output {name!r} of {self._title} is {format_shape(output.shape)}, "
                "so it cannot be told apart by sample.",
                "Export the model with a free batch, or with the batch as the first axis of each output.",
            )
        return output[np.newaxis]

    def _split_into_rows(self, outputs: dict[str, Array], feed: Feed) -> Iterator[OutputRow]:
        """Yield the row of each sample in a feed: its outputs, after `postprocess`, and its label."""
        # One test of the whole batch spares most outputs a test for each sample.
        suspect_names = [name for name, output in outputs.items() if not _is_finite(output)]
        for index, sample in enumerate(feed.samples):
            # With the ellipsis, a row of one number is still an array.
            row = {name: output[index, ...] for name, output in outputs.items()}
            require_numbers({name: row[name] for name in suspect_names}, self._title, sample.origin)
            if self._options.postprocess:
                inputs = take_row(feed.arrays, index, feed.row_count)
                row = apply_postprocess(self._options.postprocess, row, inputs, sample.origin)
                require_numbers(row, f"{self._title}, after `postprocess`,", sample.origin)
            if self._options.shrinks_logits:
                row = shrink_logits(row, sample.label)
            yield OutputRow(row, sample.label)


def is_batch_failure(error: HarnessError) -> bool:
    """Return whether an error is that of a model which failed on a batch, and may run on one sample at a time."""
    return error.remedy.endswith(_BATCH_REMEDY)


def take_row(arrays: Mapping[str, Array], index: int, rows: int) -> dict[str, Array]:
    """Return one sample's part of each array in a batch of this many rows. An array with no batch axis stays whole."""
    row = dict(arrays)
    for name, array in arrays.items():
        if _has_rows(array, rows):
            row[name] = array[index]
    return row


def apply_postprocess(
    function: Postprocess, row: dict[str, Array], inputs: Mapping[str, Array], origin: str
) -> dict[str, Array]:
    """Call a suite's `postprocess` on one sample, and return its result as arrays by name.

    Args:
        function: The user's function. A result that is not a dict gets the name "output".
        row: The sample's outputs.
        inputs: The sample's inputs.
        origin: What messages call the sample.
    """
    with wrap_errors(f"`postprocess` failed on {origin}", "Fix it. It gets one sample, with no batch axis."):
        result = function(Outputs(row), inputs)
    return as_outputs(result, "`postprocess`", origin)


def _has_rows(array: Array, rows: int) -> bool:
    """Return whether an array has a first axis of this length."""
    return array.ndim > 0 and len(array) == rows


def _is_finite(values: Array) -> bool:
    return values.dtype.kind not in _FLOAT_KINDS or bool(np.isfinite(values).all())


def require_numbers(outputs: Mapping[str, Array], source: str, origin: str) -> None:
    """Refuse one sample's output if it has a NaN, or is infinite throughout. `source` gave it for `origin`."""
    for name, values in outputs.items():
        if _is_finite(values):
            continue
        if np.isnan(values).any():
            fault = "NaN"
        elif np.isfinite(values).any():
            continue  # Infinities among finite values may be a mask.
        else:
            fault = "infinite"
        raise HarnessError(
            f"The output {name!r} of {source} is {fault} for {origin}.",
            "Look for a NaN or a zero scale in the weights, or for inputs outside the model's range.",
            bad_input=False,
        )
