"""The fidelity figures of the original model, which record its outputs so that a later run can see them change.

All of the outputs would be too large for a baseline. So for each output, and for each slice of one such as
`boxes[:, :, 4]`, the baseline stores the root mean square (RMS) and a *sketch*: a few weighted sums of all the values.
Two sketches lie about as far apart as their outputs do. `harness.baselines` measures that distance as a share of the
row's `rms`, so the tolerances here are shares too.

An output of class numbers, such as the result of an ArgMax, has a second sketch. For that one, `scatter_classes` maps
each class to a random-looking number from -1 to 1, so that neighbouring classes lie as far apart as any others.
"""

import math

import numpy as np

from harness.checks.fidelity.classes import holds_classes, scatter_classes
from harness.checks.fidelity.sketch import SKETCH_LENGTH, sketch_by_axis, sketch_whole
from harness.checks.fidelity.slices import OutputSums, Slice
from harness.checks.pairing import to_numbers
from harness.checks.protocol import Subject
from harness.checks.stored_shapes import to_stored_shape
from harness.core.observation import Observation, Row, round_significant
from harness.core.tolerance import Tolerance
from harness.data.mask_values import compress_mask_values, find_mask_values
from harness.data.sample import Array

# The sketch of a slice may move this many times as far as that of a whole output. A slice has fewer values than its
# output, and there are many slices, so chance moves the worst of them further.
_SLICE_TOLERANCE_FACTOR = 10
# With this many significant digits, rounding stays well below what the highest `cap`, 100 dB, lets through.
_OUTPUT_DIGITS = 7
_SLICE_DIGITS = 6


def sketch_outputs(subject: Subject, cap: float) -> Observation:
    """Measure the RMS, the shape and the sketch of each output, and the sketch of each slice.

    Args:
        subject: The original model.
        cap: How close the outputs must stay to their baseline, as a signal-to-noise ratio in dB.
    """
    metrics = {}
    rows: list[Row] = []
    output_sums, class_sketches = _sum_outputs(subject)
    for name, sums in output_sums.items():
        whole = sums.get_whole()
        metrics[f"rms[{name}]"] = round_significant(whole.rms, _OUTPUT_DIGITS)
        whole_row = _make_sketch_row(whole, "sketch", _OUTPUT_DIGITS)
        whole_row = {**whole_row, "shape": to_stored_shape(sums.sample_shape)}
        if name in class_sketches:
            # The comparison divides every sketch by its row's RMS, so multiplying by it leaves this one as it is.
            # It has the tolerance of a slice, and so needs no more digits than one.
            class_sketch = _scale_sketch(class_sketches[name] * whole.rms, whole.numel, _SLICE_DIGITS)
            whole_row = {**whole_row, "class_sketch": class_sketch}
        rows.append(whole_row)
        for part in sums.list_slices():
            rows.append(_make_sketch_row(part, "slice_sketch", _SLICE_DIGITS))

    # This is `cap` as a share of the RMS. For example, 60 dB is 0.001.
    allowed_share = round_significant(10 ** (-cap / 20), 6)
    allowed_slice_share = round_significant(allowed_share * _SLICE_TOLERANCE_FACTOR, 6)
    tolerances = {
        **dict.fromkeys(metrics, Tolerance(relative=allowed_share)),
        "shape": Tolerance(),
        "sketch": Tolerance(absolute=allowed_share),
        "slice_sketch": Tolerance(absolute=allowed_slice_share),
    }
    if class_sketches:
        tolerances["class_sketch"] = Tolerance(absolute=allowed_slice_share)
    return Observation(metrics, tolerances, slices=rows)


def _sum_outputs(subject: Subject) -> tuple[dict[str, OutputSums], dict[str, Array]]:
    """Sum each output over the evaluation data.

    Returns:
        The sums of each output, whose `extra_sums` are its sketch. And for each output that holds classes,
        the sketch of the scattered classes.
    """
    sums: dict[str, OutputSums] = {}
    class_sketches: dict[str, Array] = {}
    for batch in subject.batches():
        for name, output in batch.outputs.items():
            values = to_numbers(output)
            # A mask value, such as the -1e9 of a logit that is ruled out, would outweigh all the other values.
            is_mask = find_mask_values(values)
            values[is_mask] = compress_mask_values(values[is_mask])
            if name not in sums:
                sums[name] = OutputSums(name)
                if holds_classes(subject, name, output.dtype.kind, values):
                    class_sketches[name] = np.zeros(SKETCH_LENGTH)
            sums[name].add(values, sketch_by_axis(values, batch.start))
            if name in class_sketches:
                class_sketches[name] += sketch_whole(scatter_classes(values), batch.start)
    return sums, class_sketches


def _make_sketch_row(part: Slice, column: str, digits: int) -> Row:
    """Make the row of a slice or a whole output, with its sketch under `column`."""
    return {
        "name": part.name,
        "rms": round_significant(part.rms, 3),
        column: _scale_sketch(part.extra_sums, part.numel, digits),
    }


def _scale_sketch(sums: Array, numel: int, digits: int) -> list[float]:
    """Return the sketch of this many values as it is stored."""
    # A sum of n values with random signs grows as sqrt(n). Dividing by that brings the sketch to the scale of the RMS.
    sketch = sums / math.sqrt(max(numel, 1))
    return [round_significant(value, digits) for value in sketch.tolist()]
