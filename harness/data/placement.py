"""The placement of an image in a model's input, by which boxes go from the pixels of the one to those of the other."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from harness.data.sample import Array, Inputs, Label, Sample

# The field of a detection label that holds the four numbers of its `Placement`.
PLACEMENT_FIELD = "placement"


class Placement(NamedTuple):
    """Where an image lies in a model's input. Its point (x, y) is at (x * scale_x + left, y * scale_y + top) there."""

    scale_x: float = 1.0
    scale_y: float = 1.0
    left: float = 0.0
    top: float = 0.0

    def to_image(self, boxes: Array) -> Array:
        """Convert rows of x1, y1, x2, y2 from the pixels of the input to those of the image."""
        corner = np.array([self.left, self.top] * 2)
        scale = np.array([self.scale_x, self.scale_y] * 2)
        return np.asarray((boxes - corner) / scale)


def check_placement(sample: Sample, new_inputs: Inputs) -> Label | None:
    """Return a sample's label for the inputs that a user's function made of its own.

    If the function changed the size of the image, nobody knows whether it stretched, cut or padded it. The placement
    then becomes NaN, which a metric that needs it refuses.
    """
    label = sample.label
    if not isinstance(label, Mapping) or PLACEMENT_FIELD not in label:
        return label
    if _list_image_sizes(sample.inputs) & _list_image_sizes(new_inputs):
        return label
    return {**label, PLACEMENT_FIELD: np.full(len(Placement._fields), np.nan)}


def find_image_size(array: Array) -> tuple[int, int] | None:
    """Return the height and width of an array that holds one image, with its channels first or last, or else None."""
    shape = array.shape
    if len(shape) == 4 and shape[0] == 1:
        shape = shape[1:]
    if len(shape) != 3:
        return None
    if shape[0] in (1, 3):
        return shape[1], shape[2]
    if shape[2] in (1, 3):
        return shape[0], shape[1]
    return None


def _list_image_sizes(inputs: Inputs) -> set[tuple[int, int]]:
    if isinstance(inputs, Mapping):
        arrays = list(inputs.values())
    elif isinstance(inputs, tuple):
        arrays = list(inputs)
    else:
        arrays = [inputs]
    sizes = [find_image_size(array) for array in arrays]
    return {size for size in sizes if size is not None}
