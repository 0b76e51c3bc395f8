"""The dataset that reads images, each with a mask that gives the class of every pixel."""

from collections.abc import Callable, Container, Iterator, Mapping
from functools import partial
from os import PathLike
from pathlib import Path
from typing import NamedTuple, Unpack

import numpy as np
import xxhash

from harness.core import arguments
from harness.core.errors import DeclarationError, HarnessError
from harness.core.files import require_folder
from harness.core.text import display_path
from harness.data.dataset import Dataset
from harness.data.readers.image_classes import normalize_name
from harness.data.readers.image_files import OpenImage, decode_ahead, digest_image, open_image
from harness.data.readers.image_listing import find_images
from harness.data.readers.images import ImageOptions, PreparedImage, Preprocessing
from harness.data.sample import Array, Sample, digest_sample
from harness.data.splitting import Catalog
from harness.data.task import Task

# The value of a pixel that does not count.
IGNORED_CLASS = 255
_LOSSY_FORMATS = ("JPEG", "MPO")


class _MaskedImage(NamedTuple):
    """An image and its mask. `name` is their common path below their folders, without the suffix."""

    name: str
    image: Path
    mask: Path


class Masks(Dataset):
    """A dataset for segmentation: a folder of images, and a folder of masks with the same names.

    A mask is a palette or grey PNG file of its image's size, in which the value of a pixel is its class. Pixels of
    255 do not count. A sample's label is the part of its mask that the model sees, at the mask's own resolution.

    Args:
        images: The folder of the images. A relative path starts at the suite's file.
        masks: The folder of the masks. The mask of `a/cat.jpg` is `a/cat.png`.
        relabel: New values for some of the masks' values. For masks in black and white, give `{255: 1}`.
        **options: The options of `data.ImageFolder` that preprocess an image, such as `resize` and `layout`.

    Example:
        >>> from harness import data
        >>> portraits = data.Masks("images", "masks", resize=(256, 256), layout="NHWC")
    """

    _libraries = ("pillow",)
    _is_slow_to_decode = True
    _task = Task.SEGMENTATION

    def __init__(
        self,
        images: str | PathLike[str],
        masks: str | PathLike[str],
        *,
        relabel: Mapping[int, int] | None = None,
        **options: Unpack[ImageOptions],
    ) -> None:
        super().__init__()
        self._images = arguments.validate_path("images", images)
        self._masks = arguments.validate_path("masks", masks)
        self._relabel = _validate_relabel(relabel)
        self._preprocessing = Preprocessing.from_options(options)

    def _describe(self, root: Path) -> str:
        return display_path(root / self._masks)

    def _read_catalog(self, root: Path) -> Catalog:
        return [(pair.name, None) for pair in self._list_pairs(root)]

    def _digest_source(self, root: Path) -> str:
        digest = xxhash.xxh3_128(repr(("masks", self._preprocessing.key, self._relabel)).encode())
        for pair in self._list_pairs(root):
            digest.update(repr((pair.name, digest_image(pair.image), digest_image(pair.mask, "mask"))).encode())
        return digest.hexdigest()

    def _read_samples(self, root: Path, positions: Container[int] | None) -> Iterator[Sample]:
        return decode_ahead(self._iter_tasks(root, positions))

    def _iter_tasks(self, root: Path, positions: Container[int] | None) -> Iterator[Callable[[], Sample]]:
        for position, pair in enumerate(self._list_pairs(root)):
            if positions is None or position in positions:
                yield partial(self._make_sample, open_image(pair.image), open_image(pair.mask, "mask"))

    def _make_sample(self, image: OpenImage, mask_file: OpenImage) -> Sample:
        prepared = image.prepare(self._preprocessing)
        mask = _relabel(_decode_mask(mask_file), self._relabel)
        width, height = prepared.size
        if mask.shape != (height, width):
            raise HarnessError(
                f"The mask {mask_file.origin} is {mask.shape[1]}x{mask.shape[0]} pixels, "
                f"and its image {image.origin} is {width}x{height}.",
                "Give each image a mask of its own size.",
            )
        origin = f"{image.origin} (mask {mask_file.origin})"
        return Sample(prepared.pixels, _cut_to_input(mask, prepared), digest_sample(image.content, mask), origin)

    def _list_pairs(self, root: Path) -> list[_MaskedImage]:
        image_folder = root / self._images
        mask_folder = root / self._masks
        images = index_images(image_folder, "folder of images", without=mask_folder)
        masks = index_images(mask_folder, "folder of masks", without=image_folder)
        for name, path in images.items():
            if name not in masks:
                raise HarnessError(
                    f"The image {display_path(path)} has no mask of the same name in {display_path(mask_folder)}.",
                    "Put its mask there, or remove the image.",
                )
        for name, path in masks.items():
            if name not in images:
                raise HarnessError(
                    f"The mask {display_path(path)} has no image of the same name in {display_path(image_folder)}.",
                    "Put its image there, or remove the mask.",
                )
        return [_MaskedImage(name, path, masks[name]) for name, path in images.items()]


def index_images(folder: Path, what: str, without: Path | None = None) -> dict[str, Path]:
    """Return the images in a folder by their paths below it, in lower case and without the suffix.

    Args:
        folder: The folder.
        what: The noun by which an error calls it.
        without: A folder whose images are left out if it lies inside this one.
    """
    require_folder(folder, what)
    paths = find_images(folder)
    if without is not None and folder in without.parents:
        paths = [path for path in paths if without not in path.parents]
    paths_by_name: dict[str, Path] = {}
    for path in paths:
        name = normalize_name(path.relative_to(folder).with_suffix("").as_posix()).casefold()
        if name in paths_by_name:
            raise HarnessError(
                f"{display_path(paths_by_name[name])} and {display_path(path)} have the same name.",
                "Remove one of them. Images and masks each need a folder of their own.",
            )
        paths_by_name[name] = path
    return paths_by_name


def _validate_relabel(relabel: Mapping[int, int] | None) -> dict[int, int]:
    if relabel is None:
        return {}
    if isinstance(relabel, Mapping):
        values = [*relabel.keys(), *relabel.values()]
        if all(type(value) is int and 0 <= value <= np.iinfo(np.uint16).max for value in values):
            return dict(sorted(relabel.items()))
    raise DeclarationError(f"relabel is {relabel!r}.", "Give a class for each value to replace, as in {255: 1}.")


def _decode_mask(file: OpenImage) -> Array:
    """Return the class of each pixel. In a palette image that is the index, whatever its colour."""
    if file.stored.format in _LOSSY_FORMATS:
        raise HarnessError(f"The mask {file.origin} is a JPEG, which blurs its classes.", "Save the masks as PNG.")
    image = file.decode_upright()
    values = np.asarray(image)
    if values.ndim == 3:
        # An editor may add an alpha channel, or save grey as three equal colours.
        colours = values[..., : len(image.mode.removesuffix("A"))]
        if (colours != colours[..., :1]).any():
            raise HarnessError(
                f"The mask {file.origin} has colours, and no palette that gives their classes.",
                "Save it as a palette or grey PNG, in which the value of a pixel is its class.",
            )
        values = values[..., 0]
    if values.max() > np.iinfo(np.uint8).max:
        return values.astype(np.uint16)
    return values.astype(np.uint8)


def _relabel(mask: Array, new_values: dict[int, int]) -> Array:
    if not new_values:
        return mask
    relabelled = mask.astype(np.promote_types(mask.dtype, np.min_scalar_type(max(new_values.values()))))
    for old_value, new_value in new_values.items():
        relabelled[mask == old_value] = new_value
    return relabelled


def _cut_to_input(mask: Array, prepared: PreparedImage) -> Array:
    """Cut off what a crop hides from the model, and add ignored margins where its input has padding."""
    corners = prepared.placement.to_image(np.array([0, 0, *prepared.input_size]))
    left, top, right, bottom = np.rint(corners).astype(int).tolist()
    height, width = mask.shape
    visible = mask[max(top, 0) : bottom, max(left, 0) : right]
    margins = np.maximum([(-top, bottom - height), (-left, right - width)], 0)
    return np.pad(visible, margins, constant_values=IGNORED_CLASS)
