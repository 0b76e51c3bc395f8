"""The opening and decoding of image files, with errors that name the file. Pillow is imported only when one is opened.

Opening reads only the header, and must be done in the caller's thread. Decoding is the slow part, and `decode_ahead`
does it in other threads, while the model is busy with the images before.
"""

import io
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import xxhash

from harness.core import limits
from harness.core.errors import HarnessError
from harness.core.files import require_file
from harness.core.text import display_path
from harness.core.threads import run_ahead
from harness.data.readers.images import PreparedImage, Preprocessing
from harness.data.sample import Array, Sample

if TYPE_CHECKING:
    from PIL.Image import Image

_DECODING_THREADS = 2
_MAX_IMAGES_AHEAD = 8
_MAX_16_BIT_VALUE = 65535
_MAX_8_BIT_VALUE = 255
_EXIF_ORIENTATION = 0x0112


class OpenImage(NamedTuple):
    """An image file whose header has been read.

    Attributes:
        origin: What messages call the file.
        content: The bytes of the file, as an array for `digest_sample`.
        stored: The image as it is stored, which may lie on its side. Pillow decodes it on first use.
    """

    origin: str
    content: Array
    stored: "Image"

    def read_orientation(self) -> int:
        """Return the EXIF orientation, from 1 for an image that is stored upright to 8."""
        with _explain_damage(self.origin):
            return int(self.stored.getexif().get(_EXIF_ORIENTATION, 1))

    def decode_upright(self) -> "Image":
        """Decode the image in its own mode, and turn it upright as its EXIF data say."""
        from PIL import ImageOps

        with _explain_damage(self.origin):
            self.stored.load()
            ImageOps.exif_transpose(self.stored, in_place=True)
        return self.stored

    def prepare(self, preprocessing: Preprocessing) -> PreparedImage:
        """Decode the image, and preprocess it."""
        with _explain_damage(self.origin):
            image = _convert_to_8_bits(self.decode_upright(), is_grey=preprocessing.channels == "L")
            return preprocessing.apply(image)


def open_image(path: Path, what: str = "image") -> OpenImage:
    """Read a file and its header. `what` is the noun by which the error for a missing file calls it."""
    require_file(path, what)
    return open_image_bytes(path.read_bytes(), display_path(path))


def open_image_bytes(content: bytes, origin: str) -> OpenImage:
    """Read the header of an image from the bytes of its file. `origin` is what messages call it."""
    from PIL import Image

    with _explain_damage(origin):
        # Our own limit on the size takes the place of Pillow's warning and error.
        try:
            with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
                stored = Image.open(io.BytesIO(content))
            pixel_count = stored.width * stored.height
        except Image.DecompressionBombError:
            pixel_count = limits.IMAGE.most + 1
    limits.IMAGE.require(pixel_count, f"The image {origin} cannot be used. It")
    return OpenImage(origin, np.frombuffer(content, np.uint8), stored)


def digest_image(path: Path, what: str = "image") -> bytes:
    """Return a digest of the content of an image file, which must exist."""
    require_file(path, what)
    return xxhash.xxh3_128_digest(path.read_bytes())


def decode_ahead(tasks: Iterable[Callable[[], Sample]]) -> Iterator[Sample]:
    """Return the sample of each task in order. A few tasks at a time run in other threads, ahead of the caller."""
    return run_ahead(tasks, _DECODING_THREADS, _MAX_IMAGES_AHEAD, "harness-images")


@contextmanager
def _explain_damage(origin: str) -> Iterator[None]:
    try:
        yield
    except HarnessError:
        raise
    except Exception as error:  # Pillow's decoders raise many kinds.
        raise HarnessError(
            f"The image {origin} is damaged, or is not an image.", "Replace it, or remove it."
        ) from error


def _convert_to_8_bits(image: "Image", is_grey: bool) -> "Image":
    """Convert an image of any mode to 8-bit grey or RGB."""
    from PIL import Image

    has_wide_integers = image.mode.startswith("I")
    if has_wide_integers:
        # Pillow would clip 16-bit values to 255, and not scale them.
        wide_values = np.asarray(image).clip(0, _MAX_16_BIT_VALUE)
        scaled_values = np.rint(wide_values / (_MAX_16_BIT_VALUE // _MAX_8_BIT_VALUE))
        image = Image.fromarray(scaled_values.astype(np.uint8))
    if image.mode == "P":
        # Pillow warns if a palette with transparency is converted straight to RGB.
        image = image.convert("RGBA")
    mode = "L" if is_grey else "RGB"
    if image.mode == mode:
        return image
    return image.convert(mode)
