"""The conversion of boxes from the forms that detectors give to corners in the pixels of the model's input."""

from collections.abc import Mapping

import numpy as np

from harness.core.errors import HarnessError
from harness.core.text import format_shape
from harness.data.placement import find_image_size
from harness.data.sample import Array


def convert_centres_to_corners(boxes: Array) -> Array:
    """Convert rows of a centre's x and y, a width and a height, to rows of x1, y1, x2, y2."""
    centres = boxes[:, :2].astype(np.float64)
    half_sizes = boxes[:, 2:].astype(np.float64) / 2
    return np.concatenate([centres - half_sizes, centres + half_sizes], axis=1)


def scale_to_pixels(boxes: Array, inputs: Mapping[str, Array]) -> Array:
    """Multiply corners that are shares of the image by the width and height of the first input that is an image."""
    for array in inputs.values():
        size = find_image_size(array)
        if size is not None:
            height, width = size
            return np.asarray(boxes * np.array([width, height, width, height]))
    raise HarnessError(
        "The boxes are shares of the image, and no input of the model is an image with 1 or 3 channels.",
        "Write a `decode` function that multiplies them by the size of the image.",
    )


def describe_outputs(outputs: Mapping[str, Array]) -> str:
    """List the name and the shape of each output of a sample, for an error."""
    return ", ".join(f"{name!r} {format_shape(output.shape)}" for name, output in outputs.items())
