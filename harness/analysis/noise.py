"""The arithmetic with which commands such as `harness blame` measure how far outputs are from a reference.

The *signal* is the sum of the squares of the reference, and the *noise* is the sum of the squares of the difference
from it. The analyses compare these sums between layers, so the sums must be finite even when a model is broken.
"""

import math
from collections.abc import Sequence

import numpy as np

from harness.core.errors import HarnessError
from harness.core.text import format_shape
from harness.data.mask_values import HIGHEST_MASK, find_mask_values
from harness.data.sample import Array

# This stands for a NaN or an infinity. It is so large that the layer which first gives one outweighs all others.
_HUGE_VALUE = 1e15
# NumPy's kinds for booleans, signed integers, unsigned integers and floats.
_NUMERIC_KINDS = "biuf"


def to_finite_floats(values: Array, reference: Array) -> Array:
    """Return an output as finite float64 values with at least one axis, so that it can be squared and summed.

    The result is 0 wherever `reference` has a mask value, since one of those would outweigh all the real signal. A mask
    value is an infinity, or a number such as the -1e9 of a logit that is ruled out, which lies far below the rest of
    its sample. The first axis counts the samples. Any other NaN or infinity in `values` becomes a huge finite number,
    and larger numbers are clipped to that size.

    Args:
        values: The output to convert.
        reference: The same output of the model that is taken to be right. It may be `values` itself.

    Raises:
        HarnessError: If the two have different shapes.
    """
    if values.shape != reference.shape:
        raise HarnessError(
            f"An output is {format_shape(values.shape)} in one model and {format_shape(reference.shape)} in the other.",
            "Where a shape depends on the values, as after non-maximum suppression, cut the models before that step.",
        )
    floats = np.atleast_1d(values).astype(np.float64)
    if floats.size == 0 or _is_ordinary(floats, reference):
        return floats
    floats = np.nan_to_num(floats, nan=_HUGE_VALUE, posinf=_HUGE_VALUE, neginf=-_HUGE_VALUE)
    is_mask = find_mask_values(np.atleast_1d(reference).astype(np.float64))
    floats[is_mask] = 0
    return floats.clip(-_HUGE_VALUE, _HUGE_VALUE)


def _is_ordinary(floats: Array, reference: Array) -> bool:
    """Return whether a quick test shows that no value needs replacing. A NaN fails each comparison, and so the test."""
    # The sum is quicker to find than the maximum. It is stricter than need be, but that only costs the slower path.
    has_only_small_values = sum_of_squares(floats) < _HUGE_VALUE
    return has_only_small_values and bool(reference.min() > HIGHEST_MASK and reference.max() < np.inf)


def sum_of_squares(values: Array) -> float:
    """Return the sum of the squares of all elements."""
    # Unlike `vdot`, this starts no threads of BLAS, which would spin beside those of the runtime.
    flat_values = np.ravel(values)
    return float(np.einsum("i,i", flat_values, flat_values))


def measure_noise(expected_outputs: Sequence[Array], outputs: Sequence[Array]) -> float:
    """Return noise over signal for one output, given its values for each feed. Text has none."""
    signal = noise = 0.0
    for expected, output in zip(expected_outputs, outputs, strict=True):
        if is_numeric(expected):
            reference = to_finite_floats(expected, expected)
            signal += sum_of_squares(reference)
            noise += sum_of_squares(to_finite_floats(output, expected) - reference)
    return noise / (signal or 1)


def is_numeric(values: object) -> bool:
    """Return whether a model's result is an array of numbers or booleans, and not text, a sequence or a map."""
    return isinstance(values, np.ndarray) and values.dtype.kind in _NUMERIC_KINDS


def to_snr_db(noise_to_signal: float) -> float | None:
    """Turn noise over signal into the signal-to-noise ratio in dB, to two decimals. It is None if there is no noise."""
    if not noise_to_signal:
        return None
    snr_db = round(-10 * math.log10(noise_to_signal), 2)
    # Adding zero turns -0.0 into 0.0, which prints without a sign.
    return snr_db + 0.0
