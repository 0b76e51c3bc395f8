"""Synthetic sequences for a model whose first axis counts frames or tokens, as that of PyTorch's LSTM does.

Such a model also runs with 1 on that axis, as if it were a batch. But one frame never reaches the weights that link
it to the next. A run tells the two apart, since a change to one row of a batch leaves the other rows' results alone.
"""

import math
from typing import NamedTuple

import numpy as np

from harness.core.errors import HarnessError, wrap_errors
from harness.core.tensors import is_integer
from harness.data import Synthetic
from harness.data.dataset import stream_samples
from harness.data.sample import Array, Tensors
from harness.data.synthetic.plan import LENGTH_WORDS, InputPlan, Range, ValueKind, plan_inputs, split_words
from harness.language.feeding import make_model_feeds
from harness.scaffold.shipped_shapes import ShippedShapes
from harness.scaffold.synthetic_shapes import Shapes, is_free
from harness.scaffold.synthetic_trial import SyntheticTrial

_TRIAL_FRAMES = 8
# The next to last frame has a neighbour on each side, and is not forgotten by the end of the sequence.
_CHANGED_ROW = _TRIAL_FRAMES - 2
_FRAME_COUNTS = (128, 16, _TRIAL_FRAMES)
# Any other free axis grows with the frames, since it may be the batch or a second axis of frames, as a mask has.
_FRAME_COUNTS_WITH_OTHER_AXES = (16, _TRIAL_FRAMES)
# A larger row is a whole sample, and would make the trial slow.
_MAX_FRAME_VALUES = 10_000
# As a share of an output's standard deviation.
_FLOAT_NOISE = 1e-4


class SequenceInputs(NamedTuple):
    """The options of `data.Synthetic` for a sequence. `lengths` has the range of each input that gives its length."""

    shapes: Shapes
    lengths: dict[str, Range]


def list_sequences(trial: SyntheticTrial, shapes: Shapes, shipped_shapes: ShippedShapes) -> list[SequenceInputs]:
    """Return sequences to try in place of these shapes, with the longest first. There are none for a true batch."""
    model = trial.model
    if model.random_node or model.signature.state:
        return []  # No two of its runs are alike.
    plans = plan_inputs(model, shapes, {})
    axes = {plan.port.name: _list_counting_axes(plan, shipped_shapes) for plan in plans}
    row_plans = [plan for plan in plans if 0 in axes[plan.port.name]]
    if not row_plans or not all(_may_be_one_frame(plan, axes[plan.port.name]) for plan in row_plans):
        return []
    short_sequence = _make_sequence(plans, axes, shapes, _TRIAL_FRAMES)
    try:
        if not _links_rows(trial, short_sequence, [plan.port.name for plan in row_plans]):
            return []
    except HarnessError:
        return []
    has_other_axes = any(len(input_axes) > 1 for input_axes in axes.values())
    frame_counts = _FRAME_COUNTS_WITH_OTHER_AXES if has_other_axes else _FRAME_COUNTS
    return [_make_sequence(plans, axes, shapes, frame_count) for frame_count in frame_counts]


def _list_counting_axes(plan: InputPlan, shipped_shapes: ShippedShapes) -> list[int]:
    """Return the axes of an input that both models leave free, apart from that of its features."""
    if plan.port.shape is None:
        return []
    rank = len(plan.shape)
    has_features = rank > 1 and plan.kind is ValueKind.BELL
    shipped_shape = shipped_shapes.get(plan.port.name, plan.port.shape)
    axes = range(rank - 1 if has_features else rank)
    return [axis for axis in axes if is_free(plan.port, axis) and shipped_shape[axis] is None]


def _may_be_one_frame(plan: InputPlan, counting_axes: list[int]) -> bool:
    if plan.shape[0] != 1 or plan.kind in (ValueKind.IMAGE, ValueKind.SOUND):
        return False
    frame_sizes = [size for axis, size in enumerate(plan.shape) if axis not in counting_axes]
    return math.prod(frame_sizes) <= _MAX_FRAME_VALUES


def _make_sequence(
    plans: list[InputPlan], counting_axes: dict[str, list[int]], shapes: Shapes, frame_count: int
) -> SequenceInputs:
    sequence = SequenceInputs(dict(shapes), {})
    for plan in plans:
        name = plan.port.name
        axes = counting_axes[name]
        if axes:
            sizes = [frame_count if axis in axes else size for axis, size in enumerate(plan.shape)]
            sequence.shapes[name] = tuple(sizes)
        if is_integer(plan.port.dtype) and split_words(name) & LENGTH_WORDS:
            sequence.lengths[name] = (frame_count, frame_count)
    return sequence


def _links_rows(trial: SyntheticTrial, sequence: SequenceInputs, names: list[str]) -> bool:
    """Return whether a change to one row of these inputs reaches the results of other rows."""
    model = trial.model
    dataset = Synthetic(model.path.absolute(), samples=1, shapes=sequence.shapes, ranges=sequence.lengths)
    samples = stream_samples(dataset, model.path.parent)
    feed = next(make_model_feeds(samples, model, model.path.name, batch_size=1)).arrays
    # Both feeds have the same set of rows, so a model that is quantized dynamically finds the same ranges in them.
    first_outputs = _compute_numbers(trial, _repeat_row(feed, names, 0))
    second_outputs = _compute_numbers(trial, _repeat_row(feed, names, 1))
    return any(map(_differs_beyond_one_row, first_outputs, second_outputs))


def _repeat_row(feed: Tensors, names: list[str], row: int) -> Tensors:
    """Return the feed with a copy of this row in place of `_CHANGED_ROW`, in each of these inputs."""
    rows = np.arange(_TRIAL_FRAMES)
    rows[_CHANGED_ROW] = row
    return feed | {name: feed[name][rows] for name in names}


def _compute_numbers(trial: SyntheticTrial, feed: Tensors) -> list[Array]:
    """Run the model, and return a copy of each output that is a tensor of numbers."""
    with wrap_errors(f"{trial.model.path.name} failed", "Give real data."):
        outputs = trial.session(feed)
    tensors = [output for output in outputs if isinstance(output, np.ndarray)]
    return [np.array(tensor, np.float64, ndmin=1) for tensor in tensors if tensor.dtype.kind in "biuf"]


def _differs_beyond_one_row(first: Array, second: Array) -> bool:
    """Return whether two outputs differ in more than one row's share of each axis, since any may hold the rows."""
    finite_values = first[np.isfinite(first)]
    if first.shape != second.shape or finite_values.size == 0:
        return False
    is_same = np.isclose(first, second, rtol=0, atol=_FLOAT_NOISE * finite_values.std(), equal_nan=True)
    changed_places = np.nonzero(~is_same)
    changed_shares = [len(np.unique(places)) / size for places, size in zip(changed_places, first.shape, strict=True)]
    return all(share > 1 / _TRIAL_FRAMES for share in changed_shares)
