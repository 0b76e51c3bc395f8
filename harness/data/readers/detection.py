"""The base class of the datasets of detection, which turns an image and its annotations into a sample.

A sample's label is a dict of arrays:

    boxes          a row of x1, y1, x2, y2 for each object, in the pixels of the upright image
    classes        the index of each object's class
    crowd          whether each object is a crowd, on which a detection counts as neither right nor wrong
    class_names    the name of each class of the dataset. It is empty if the dataset does not list its classes.
    category_ids   the number that the dataset's files have for each class
    image_size     the width and height of the upright image
    placement      where the image lies in the model's input, as the fields of `Placement`

Only the first three count for the fingerprint, so that a change of preprocessing shows as a regression.
"""

from abc import abstractmethod
from collections.abc import Callable, Container, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import xxhash

from harness.core.errors import HarnessError
from harness.data.dataset import Dataset
from harness.data.placement import PLACEMENT_FIELD
from harness.data.readers.image_classes import normalize_name
from harness.data.readers.image_files import OpenImage, decode_ahead, digest_image, open_image
from harness.data.readers.images import ImageOptions, Preprocessing
from harness.data.sample import Array, Sample, Tensors, digest_sample
from harness.data.splitting import Catalog
from harness.data.task import Task

# Annotation tools let a box pass the edge a little: by this many pixels, or by this share of the image's side.
_EDGE_SLACK_PIXELS = 2
_EDGE_SLACK_SHARE = 0.01
# An EXIF orientation from this one on swaps the width and the height.
_FIRST_SIDEWAYS_ORIENTATION = 5


@dataclass(frozen=True, slots=True)
class AnnotatedImage:
    """An image file with the objects in it, as the annotations give them.

    Attributes:
        name: The name by which `split` knows the image, which does not depend on where the dataset lies.
        path: The image file.
        source: What messages call the file that has the annotations.
        boxes: A row of x1, y1, x2, y2 for each object.
        classes: The index of each object's class.
        crowd: Whether each object is a crowd.
        size: The width and height that the annotations say the image has, if they do.
    """

    name: str
    path: Path
    source: str
    boxes: Array
    classes: Array
    crowd: Array
    size: tuple[int, int] | None = None

    @property
    def objects(self) -> Tensors:
        """The fields of the label that count for the fingerprint."""
        return {"boxes": self.boxes, "classes": self.classes, "crowd": self.crowd}


@dataclass(frozen=True)
class Annotations:
    """All images of a dataset in order, and its classes. `category_ids` is the number of each class in its files."""

    images: list[AnnotatedImage]
    class_names: list[str]
    category_ids: list[int]


class DetectionDataset(Dataset):
    """A dataset of images with boxes. A subclass reads the annotations of one format."""

    _libraries = ("pillow",)
    _is_slow_to_decode = True
    _task = Task.DETECTION
    # Whether the format gives boxes as shares of the image's width and height, and not in pixels.
    _has_relative_boxes = False

    def __init__(self, options: ImageOptions) -> None:
        super().__init__()
        self._preprocessing = Preprocessing.from_options(options)

    @abstractmethod
    def _read_annotations(self, root: Path) -> Annotations:
        """Read and validate the annotations, without opening any image."""

    def _read_catalog(self, root: Path) -> Catalog:
        return [(normalize_name(image.name), None) for image in self._read_annotations(root).images]

    def _digest_source(self, root: Path) -> str:
        annotations = self._read_annotations(root)
        settings = (type(self).__name__, self._preprocessing.key, annotations.class_names, annotations.category_ids)
        digest = xxhash.xxh3_128(repr(settings).encode())
        for image in annotations.images:
            digest.update(repr((image.name, image.size)).encode())
            digest.update(digest_image(image.path) + digest_sample((), image.objects))
        return digest.hexdigest()

    def _read_samples(self, root: Path, positions: Container[int] | None) -> Iterator[Sample]:
        return decode_ahead(self._iter_tasks(root, positions))

    def _iter_tasks(self, root: Path, positions: Container[int] | None) -> Iterator[Callable[[], Sample]]:
        annotations = self._read_annotations(root)
        class_fields = {
            "class_names": np.array(annotations.class_names, str),
            "category_ids": np.array(annotations.category_ids, np.int64),
        }
        for position, annotated in enumerate(annotations.images):
            if positions is None or position in positions:
                yield partial(self._make_sample, open_image(annotated.path), annotated, class_fields)

    def _make_sample(self, image: OpenImage, annotated: AnnotatedImage, class_fields: Tensors) -> Sample:
        orientation = image.read_orientation()
        prepared = image.prepare(self._preprocessing)
        if self._has_relative_boxes:
            boxes = annotated.boxes * np.tile(prepared.size, 2)
        else:
            boxes = _turn_upright(annotated, orientation, prepared.size, image.origin)
        _require_inside(boxes, prepared.size, annotated.source, image.origin)
        label = {
            "boxes": boxes,
            "classes": annotated.classes.copy(),
            "crowd": annotated.crowd.copy(),
            **class_fields,
            "image_size": np.array(prepared.size),
            PLACEMENT_FIELD: np.array(prepared.placement, np.float64),
        }
        return Sample(prepared.pixels, label, digest_sample(image.content, annotated.objects), image.origin)


def _turn_upright(annotated: AnnotatedImage, orientation: int, size: tuple[int, int], origin: str) -> Array:
    """Return the boxes in the pixels of the upright image, which has this size.

    Some annotation tools ignore EXIF data. For an image that is stored on its side, the size that they wrote shows it.
    """
    width, height = size
    if annotated.size in (None, size):
        return annotated.boxes.copy()
    if orientation < _FIRST_SIDEWAYS_ORIENTATION or annotated.size != (height, width):
        assert annotated.size is not None
        raise HarnessError(
            f"The image {origin} is {width}x{height} pixels, "
            f"and {annotated.source} says that it is {annotated.size[0]}x{annotated.size[1]}.",
            "Give the images that were annotated, or scale the annotations with them.",
        )
    # Each of these orientations swaps the axes, and then mirrors neither (5), x (6), both (7) or y (8).
    top, left, bottom, right = annotated.boxes.T
    if orientation in (6, 7):
        left, right = width - right, width - left
    if orientation in (7, 8):
        top, bottom = height - bottom, height - top
    return np.stack([left, top, right, bottom], axis=1)


def _require_inside(boxes: Array, size: tuple[int, int], source: str, origin: str) -> None:
    """Refuse a box that lies further outside its image than an annotation tool would let it."""
    limits = np.tile(size, 2)
    slack = np.maximum(_EDGE_SLACK_PIXELS, _EDGE_SLACK_SHARE * limits)
    is_outside = ((boxes < -slack) | (boxes > limits + slack)).any(axis=1)
    if is_outside.any():
        left, top, right, bottom = boxes[is_outside][0]
        raise HarnessError(
            f"In {source}, the box from ({left:g}, {top:g}) to ({right:g}, {bottom:g}) lies outside its image "
            f"{origin}, which is {size[0]}x{size[1]} pixels.",
            "Check that the annotations belong to these images, and that a box has a width and a height, not a corner.",
        )
