"""The file that holds a model's outputs and the labels for a whole dataset, so that they need not fit in memory.

It is written from rows. A row is one sample's outputs by name, with no batch axis, and its label. The rows are stacked
into batches of their own, whose sizes do not depend on the batch size with which the model ran.

The arrays of a label that is a dict differ in length from sample to sample, as the boxes of images do. So a batch
stores each of its fields as two arrays: the values of all samples in one row, and the shape for each sample.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from harness.core.batch import Batch, Outputs
from harness.data.batch_file import BatchFile
from harness.data.sample import Array, Label, Tensors, to_object_array

# The key of the labels in a stored batch. It cannot clash with an output, since no output's name is empty.
_LABEL_KEY = ""
# How the two keys of each field of a dict start. No exporter puts a control character in the name of an output.
_FIELD_VALUES_PREFIX = "\x01"
_FIELD_SHAPES_PREFIX = "\x02"

# A stored batch is full when it reaches either of these.
_MAX_BATCH_SAMPLES = 256
_MAX_BATCH_VALUES = 1 << 19


class OutputRow(NamedTuple):
    """The outputs of one sample, and its label if it has one."""

    outputs: Tensors
    label: Label | None


def write_rows(rows: Iterable[OutputRow], path: Path) -> None:
    """Write the row of each sample to a file, holding only one batch in memory at a time."""
    BatchFile(path).write(_group_into_batches(rows))


def read_stored_batches(path: Path) -> Iterator[Batch]:
    """Yield the outputs and labels in a file that `write_rows` wrote, in the order of the samples."""
    start = 0
    for arrays in BatchFile(path):
        labels = _pop_labels(arrays)
        outputs = Outputs(arrays)
        size = len(outputs[0])
        yield Batch(start, size, outputs, labels)
        start += size


def _group_into_batches(rows: Iterable[OutputRow]) -> Iterator[Tensors]:
    """Stack consecutive rows into batches. A new batch starts when one is full, or when the shapes change."""
    pending_rows: list[OutputRow] = []
    pending_form = None
    for row in rows:
        form = _describe_form(row)
        pending_values = len(pending_rows) * _count_values(row)
        is_full = len(pending_rows) >= _MAX_BATCH_SAMPLES or pending_values >= _MAX_BATCH_VALUES
        if pending_rows and (is_full or form != pending_form):
            yield _stack_rows(pending_rows)
            pending_rows = []
        # The outputs are copied, because a runtime may fill the same buffer again for its next batch.
        copies = {name: values.copy() for name, values in row.outputs.items()}
        pending_rows.append(OutputRow(copies, row.label))
        pending_form = form
    if pending_rows:
        yield _stack_rows(pending_rows)


def _describe_form(row: OutputRow) -> list[object]:
    """Return what must be equal for two rows to share a batch."""
    form: list[object] = [(name, values.shape) for name, values in row.outputs.items()]
    if isinstance(row.label, Mapping):
        form += [(name, values.ndim, values.dtype.kind) for name, values in row.label.items()]
    elif row.label is not None:
        form.append(row.label.shape)
    return form


def _count_values(row: OutputRow) -> int:
    arrays = list(row.outputs.values())
    if isinstance(row.label, Mapping):
        arrays += row.label.values()
    elif row.label is not None:
        arrays.append(row.label)
    return sum(array.size for array in arrays)


def _stack_rows(rows: list[OutputRow]) -> Tensors:
    batch = {}
    for name in rows[0].outputs:
        batch[name] = np.stack([row.outputs[name] for row in rows])
    labels: list[Any] = [row.label for row in rows]
    if isinstance(labels[0], Mapping):
        batch.update(_join_fields(labels))
    elif labels[0] is not None:
        batch[_LABEL_KEY] = np.stack(labels)
    return batch


def _join_fields(labels: Sequence[Mapping[str, Array]]) -> Tensors:
    arrays = {}
    for name in labels[0]:
        arrays[_FIELD_VALUES_PREFIX + name] = np.concatenate([label[name].reshape(-1) for label in labels])
        arrays[_FIELD_SHAPES_PREFIX + name] = np.array([label[name].shape for label in labels], np.int64)
    return arrays


def _pop_labels(arrays: Tensors) -> Array | None:
    """Take the labels out of a stored batch, which leaves only the outputs."""
    field_keys = [key for key in arrays if key.startswith(_FIELD_VALUES_PREFIX)]
    if not field_keys:
        return arrays.pop(_LABEL_KEY, None)
    labels: dict[int, Tensors] = {}
    for key in field_keys:
        name = key.removeprefix(_FIELD_VALUES_PREFIX)
        shapes = arrays.pop(_FIELD_SHAPES_PREFIX + name)
        ends = np.cumsum(shapes.prod(axis=1))
        pieces = np.split(arrays.pop(key), ends[:-1])
        for index, (piece, shape) in enumerate(zip(pieces, shapes, strict=True)):
            labels.setdefault(index, {})[name] = piece.reshape(shape)
    return to_object_array(list(labels.values()))
