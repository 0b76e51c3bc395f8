"""The noise in an output that is a picture, as that of an upscaler or a denoiser is.

Most of a picture's signal is its mean brightness, so its own ratio is too kind. Its users go by the PSNR.
"""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import product

import numpy as np

from harness.analysis.noise import sum_of_squares, to_snr_db
from harness.checks.pairing import OutputPair
from harness.core.tensors import Port, takes_floats
from harness.data.sample import Array
from harness.models.file import ModelFile
from harness.models.probability_outputs import find_sigmoid_outputs

COLOUR_CHANNELS = 3
PIXEL_RANGES = ((0, 1), (-1, 1), (0, 255))

_PICTURE_RANK = 4
_MIN_SIDE = 16
# A model's pictures may overshoot their range by this share of its width, and must fill this share of it.
_MAX_OVERSHOOT = 0.4
_MIN_FILLING = 0.25
_OUTLIER_SHARE = 0.005
# A change with less than this share of the power of a picture is lost as that is rounded to 8 bits.
_MIN_EDIT_SHARE = 1e-6
_DECIMALS = 1


def keeps_grey_images(model: ModelFile) -> bool:
    """Return whether a model takes a grey image and gives only another. A sigmoid of one channel is a mask."""
    outputs = model.reader.read_interface(model.path).outputs
    if len(outputs) != 1 or not _is_grey_image(outputs[0]) or not any(map(_is_grey_image, model.signature.inputs)):
        return False
    return not find_sigmoid_outputs(model)


def takes_pictures(model: ModelFile) -> bool:
    """Return whether some input of a model may have one channel or three, as the pictures in files have."""
    shapes = [port.shape or () for port in model.signature.inputs]
    return any(len(shape) == _PICTURE_RANK and _may_have_colours(shape) for shape in shapes)


def _may_have_colours(shape: tuple[int | None, ...]) -> bool:
    _, first_size, _, last_size = shape
    return first_size in (1, 3, None) or last_size in (1, 3)


def _is_grey_image(port: Port) -> bool:
    if port.shape is None or len(port.shape) != _PICTURE_RANK or not takes_floats(port):
        return False
    _, first_size, middle_size, last_size = port.shape
    return 1 in (first_size, last_size) and (middle_size or _MIN_SIDE) >= _MIN_SIDE


def measure_edit_snr_db(pairs: Iterable[OutputPair], inputs: Iterator[Mapping[str, Array]]) -> float | None:
    """Return the ratio of what the first model changes in its input picture to the noise of the second.

    A model that hides a watermark, or takes out faint noise, changes so little that a good PSNR says nothing of it.
    The result is None if no input has the shape of the output, or if the first model changes next to nothing.
    """
    signal = edit = noise = 0.0
    for pair in pairs:
        for original, changed in zip(pair.original, pair.changed, strict=True):
            pictures = [array for array in next(inputs).values() if array.shape == original.shape]
            if not pictures:
                return None
            signal += sum_of_squares(original)
            edit += min(_measure_edit(picture, original) for picture in pictures)
            noise += sum_of_squares(changed - original)
    if edit <= _MIN_EDIT_SHARE * signal:
        return None
    return to_snr_db(noise / edit)


def _measure_edit(picture: Array, edited: Array) -> float:
    """Return the energy of the difference of two pictures, each in the usual range of pixels that makes it least."""
    pixels = np.asarray(picture, np.float32)
    energies = []
    for (low, high), (edited_low, edited_high) in product(PIXEL_RANGES, repeat=2):
        factor = (edited_high - edited_low) / (high - low)
        rescaled = (pixels - low) * factor + edited_low
        energies.append(sum_of_squares(edited - rescaled))
    return min(energies)


@dataclass
class PictureTally:
    """The darkest and the brightest value of the first model's pictures so far, and the error of the noisiest one.

    A few values of each batch are left out of that range, since an upscaler overshoots far at sharp edges.
    """

    lowest: float = math.inf
    highest: float = -math.inf
    worst_error: float = 0

    def add(self, pair: OutputPair, is_grey: bool) -> None:
        """Take in one batch, if it has the shape of pictures. Only `is_grey` tells a grey one from any other map."""
        if pair.original.ndim != _PICTURE_RANK:
            return
        _, first_size, middle_size, last_size = pair.original.shape
        channels, side = sorted((first_size, last_size))
        if channels == (1 if is_grey else COLOUR_CHANNELS) and min(side, middle_size) >= _MIN_SIDE:
            lowest, highest = np.quantile(pair.original, [_OUTLIER_SHARE, 1 - _OUTLIER_SHARE])
            self.lowest = min(self.lowest, lowest)
            self.highest = max(self.highest, highest)
            squared_errors = np.square(pair.changed - pair.original).mean(axis=(1, 2, 3))
            self.worst_error = max(self.worst_error, math.sqrt(squared_errors.max()))

    def measure_psnr_db(self, typical_error: float) -> float | None:
        """Return the PSNR for this root mean square error, or None unless the values have a usual range of pixels."""
        width = self.find_range_width()
        if width is None or not typical_error:
            return None
        return round(20 * math.log10(width / typical_error), _DECIMALS)

    def find_range_width(self) -> int | None:
        """Return the distance from black to white, or None unless the values have a usual range of pixels."""
        for low, high in PIXEL_RANGES:
            width = high - low
            fits = low - _MAX_OVERSHOOT * width <= self.lowest and self.highest <= high + _MAX_OVERSHOOT * width
            if fits and self.highest - self.lowest >= _MIN_FILLING * width:
                return width
        return None
