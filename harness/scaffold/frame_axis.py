"""Synthetic sequences for a model whose first axis counts frames or tokens, as that of PyTorch's LSTM does.

Such a model also runs with 1 on that axis, as if it were a batch. But one frame never reaches the weights that link
it to the next. A run tells the two apart, since the order of a batch changes only the order of the results.
"""

import math

import numpy as np

from harness.core.errors import HarnessError, wrap_errors
from harness.data import Synthetic
from harness.data.dataset import stream_samples
from harness.data.sample import Array, Tensors
from harness.data.synthetic.plan import MIN_SOUND_LENGTH, InputPlan, ValueKind, plan_inputs
from harness.language.feeding import make_model_feeds
from harness.scaffold.synthetic_shapes import Shapes, is_free
from harness.scaffold.synthetic_trial import SyntheticTrial

_SEQUENCE_FRAMES = 128
_TRIAL_FRAMES = 4
# The most by which the order of a batch moves a result, as a share of the largest one.
_FLOAT_NOISE = 1e-3


def find_sequence_shapes(trial: SyntheticTrial, shapes: Shapes, given_shapes: Shapes) -> Shapes | None:
    """Return the shapes with many frames in place of a batch of 1, or None if the first axis is no axis of frames.

    Args:
        trial: The trial of the model.
        shapes: Shapes on which the model runs.
        given_shapes: Those among them that the user has given, which stay as they are.
    """
    model = trial.model
    if model.random_node or model.signature.state:
        return None  # No two of its runs are alike, whatever the order.
    plans = [plan for plan in plan_inputs(model, shapes, {}) if plan.shape and is_free(plan.port, 0)]
    if not plans or any(plan.port.name in given_shapes or not _may_be_one_frame(plan) for plan in plans):
        return None
    trial_shapes = _set_frame_count(plans, _TRIAL_FRAMES)
    try:
        has_frames = _depends_on_order(trial, shapes | trial_shapes, list(trial_shapes))
    except HarnessError:
        return None
    return shapes | _set_frame_count(plans, _SEQUENCE_FRAMES) if has_frames else None


def _may_be_one_frame(plan: InputPlan) -> bool:
    """Return whether an input has one row, which is too small for a whole picture or sound."""
    return plan.shape[0] == 1 and math.prod(_choose_frame_shape(plan)) < MIN_SOUND_LENGTH


def _choose_frame_shape(plan: InputPlan) -> tuple[int, ...]:
    """Return the shape of one frame, which starts with a batch of 1 if the input has a free axis to spare."""
    rank = len(plan.shape)
    has_spare_axis = rank == 3 or (rank == 2 and plan.kind not in (ValueKind.BELL, ValueKind.SOUND))
    if has_spare_axis and is_free(plan.port, 1):
        return (1, *plan.shape[2:])
    return plan.shape[1:]


def _set_frame_count(plans: list[InputPlan], frame_count: int) -> Shapes:
    return {plan.port.name: (frame_count, *_choose_frame_shape(plan)) for plan in plans}


def _depends_on_order(trial: SyntheticTrial, shapes: Shapes, names: list[str]) -> bool:
    """Return whether the model gives other values when the rows of these inputs are reversed."""
    model = trial.model
    dataset = Synthetic(model.path.absolute(), samples=1, shapes=shapes)
    samples = stream_samples(dataset, model.path.parent)
    feed = next(make_model_feeds(samples, model, model.path.name, batch_size=1)).arrays
    reversed_rows = {name: feed[name][::-1].copy() for name in names}
    forward = _sort_results(trial, feed)
    backward = _sort_results(trial, feed | reversed_rows)
    return not all(map(_are_close, forward, backward))


def _sort_results(trial: SyntheticTrial, feed: Tensors) -> list[Array]:
    """Run the model, and return the sorted values of each output of floats."""
    with wrap_errors(f"{trial.model.path.name} failed", "Give real data."):
        outputs = trial.session(feed)
    arrays = [output for output in outputs if isinstance(output, np.ndarray)]
    return [np.sort(array, axis=None) for array in arrays if array.dtype.kind == "f"]


def _are_close(first: Array, second: Array) -> bool:
    if first.shape != second.shape:
        return False
    peak = np.abs(first[np.isfinite(first)]).max(initial=0)
    return bool(np.allclose(first, second, rtol=0, atol=_FLOAT_NOISE * peak, equal_nan=True))
