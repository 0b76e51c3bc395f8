"""Small JPEG pictures of a model's inputs, and of the masks that it predicts."""

import base64
import colorsys
import io
from collections.abc import Iterable

import numpy as np
from PIL import Image

from harness.data.sample import Array

_MAX_SIDE = 256
_MIN_SIDE = 8
_CHANNEL_COUNTS = (1, 3)
_JPEG_QUALITY = 80
_MASK_OPACITY = 0.55
# Steps of this share of the colour wheel keep neighbouring classes far apart.
_HUE_STEP = 0.618


def find_picture(arrays: Iterable[Array]) -> Image.Image | None:
    """Return the first array that is an image, in its own size, or None if there is none.

    Its preprocessing is not known here, so its values are stretched to fill the range of a pixel.
    """
    for array in arrays:
        pixels = _put_channels_last(np.asarray(array))
        if pixels is not None:
            values = np.nan_to_num(pixels.astype(np.float32), posinf=0, neginf=0)
            stretched = (values - values.min()) * 255 / (np.ptp(values) or 1)
            return Image.fromarray(np.broadcast_to(stretched, (*values.shape[:2], 3)).astype(np.uint8))
    return None


def _put_channels_last(array: Array) -> Array | None:
    while array.ndim > 3 and array.shape[0] == 1:
        array = array[0]
    if array.ndim != 3 or not (array.dtype.kind == "f" or array.dtype == np.uint8):
        return None
    if array.shape[0] in _CHANNEL_COUNTS:
        array = array.transpose(1, 2, 0)
    is_image = array.shape[2] in _CHANNEL_COUNTS and min(array.shape[:2]) >= _MIN_SIDE
    return array if is_image else None


def draw_mask(classes: Array, picture: Image.Image | None) -> Image.Image:
    """Return a picture with each class but 0 in a colour of its own. With no picture, the colours lie on black."""
    indices, positions = np.unique(classes, return_inverse=True)
    colours = np.zeros((len(indices), 4), np.uint8)
    for row, index in enumerate(indices.tolist()):
        if index:
            colours[row] = np.multiply([*colorsys.hsv_to_rgb(index * _HUE_STEP % 1, 1, 1), _MASK_OPACITY], 255)
    overlay = Image.fromarray(colours[positions.reshape(classes.shape)])
    background = picture or Image.new("RGB", overlay.size)
    overlay = overlay.resize(background.size, Image.Resampling.NEAREST)
    return Image.alpha_composite(background.convert("RGBA"), overlay).convert("RGB")


def encode_picture(picture: Image.Image) -> str:
    """Return a picture as a JPEG file in base64, scaled so that its longer side has a fixed size."""
    factor = _MAX_SIDE / max(picture.size)
    size = (max(round(picture.width * factor), 1), max(round(picture.height * factor), 1))
    resampling = Image.Resampling.NEAREST if factor > 1 else Image.Resampling.LANCZOS
    file = io.BytesIO()
    picture.resize(size, resampling).save(file, "JPEG", quality=_JPEG_QUALITY)
    return base64.b64encode(file.getvalue()).decode()
