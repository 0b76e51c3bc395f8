"""Made-up values that are the same, bit for bit, on every machine and with every version of NumPy.

NumPy's own generators may change between versions, and functions such as `sin` differ between processors. So the
numbers come from a hash of a counter, and are only added and multiplied. Stored baselines depend on every detail.
"""

import math

import numpy as np

from harness.data.sample import Array

# The constants of the SplitMix64 generator.
_STEP = np.uint64(0x9E3779B97F4A7C15)
_FIRST_FACTOR = np.uint64(0xBF58476D1CE4E5B9)
_SECOND_FACTOR = np.uint64(0x94D049BB133111EB)
_FLOAT64_BITS = 53

_BELL_TERMS = 3
# A smooth array is a sum of grids. These are the numbers of cells along each of their sides, with their weights.
_IMAGE_GRIDS = ((2, 0.5), (6, 0.25), (18, 0.15), (54, 0.1))
_SOUND_GRIDS = ((40, 0.3), (400, 0.4), (4000, 0.3))
_MIN_ELEMENTS_PER_CELL = 3
# A sum of grids keeps near its middle, so it is spread by this factor, and then clipped.
_CONTRAST = 2.0
# The share of an image's values that all of its channels have in common, as brightness is in a photograph.
_SHARED_WEIGHT = 0.625


class NumberStream:
    """A stream of numbers from 0 up to 1, which some whole numbers decide."""

    def __init__(self, *keys: int) -> None:
        self._state = np.zeros(1, np.uint64)
        for key in keys:
            self._state = _mix(self._state + _STEP + np.array([key], np.uint64))

    def draw_uniform(self, shape: tuple[int, ...]) -> Array:
        """Return the next numbers, which are spread evenly."""
        states = self._state + _STEP * np.arange(1, math.prod(shape) + 2, dtype=np.uint64)
        self._state = states[-1:].copy()
        top_bits = _mix(states[:-1]) >> np.uint64(64 - _FLOAT64_BITS)
        return (top_bits.astype(np.float64) / 2.0**_FLOAT64_BITS).reshape(shape)

    def draw_bell(self, shape: tuple[int, ...]) -> Array:
        """Return numbers that gather around 0.5."""
        total = np.zeros(shape)
        for _ in range(_BELL_TERMS):
            total = total + self.draw_uniform(shape)
        return total / _BELL_TERMS

    def draw_image(self, shape: tuple[int, ...], image_axes: tuple[int, ...], channel_axis: int) -> Array:
        """Return numbers that change smoothly along some axes, with large shapes and finer detail in them."""
        grey_shape = list(shape)
        grey_shape[channel_axis] = 1
        brightness = self._draw_smooth(tuple(grey_shape), image_axes, _IMAGE_GRIDS)
        colour = self._draw_smooth(shape, image_axes, _IMAGE_GRIDS)
        return _spread(_SHARED_WEIGHT * brightness + (1 - _SHARED_WEIGHT) * colour)

    def draw_sound(self, shape: tuple[int, ...]) -> Array:
        """Return numbers that change smoothly along the last axis."""
        return self._draw_smooth(shape, (len(shape) - 1,), _SOUND_GRIDS)

    def _draw_smooth(
        self, shape: tuple[int, ...], axes: tuple[int, ...], grids: tuple[tuple[int, float], ...]
    ) -> Array:
        total = np.zeros(shape)
        for cell_count, weight in grids:
            grid_shape = list(shape)
            for axis in axes:
                grid_shape[axis] = min(cell_count, math.ceil(shape[axis] / _MIN_ELEMENTS_PER_CELL)) + 1
            values = self.draw_uniform(tuple(grid_shape))
            for axis in axes:
                values = _stretch(values, axis, shape[axis])
            total = total + weight * values
        return total


def _mix(states: Array) -> Array:
    states = (states ^ (states >> np.uint64(30))) * _FIRST_FACTOR
    states = (states ^ (states >> np.uint64(27))) * _SECOND_FACTOR
    return np.asarray(states ^ (states >> np.uint64(31)))


def _stretch(values: Array, axis: int, size: int) -> Array:
    """Interpolate linearly along one axis, so that it gets this size."""
    cell_count = values.shape[axis] - 1
    cells, remainders = np.divmod(np.arange(size) * cell_count, size)
    later_axes = (1,) * (values.ndim - 1 - axis)
    fractions = (remainders / size).reshape(-1, *later_axes)
    return np.asarray(values.take(cells, axis) * (1 - fractions) + values.take(cells + 1, axis) * fractions)


def _spread(values: Array) -> Array:
    return np.asarray(np.clip((values - 0.5) * _CONTRAST + 0.5, 0, 1))
