"""The dataset that reads a folder of images, and their objects from a JSON file in the format of COCO."""

import math
from collections import defaultdict
from os import PathLike
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple, Unpack

import numpy as np

from harness.core import arguments
from harness.core.errors import HarnessError
from harness.core.files import digest_files, read_json, require_file, require_folder
from harness.core.text import display_path
from harness.data.readers.detection import AnnotatedImage, Annotations, DetectionDataset
from harness.data.readers.images import ImageOptions

_FORMAT_REMEDY = "Correct the file, or export the annotations again in the format of COCO."
# A share of an image may pass 1 a little.
_MAX_SHARE = 1.1


class Coco(DetectionDataset):
    """A dataset for detection: a folder of images, and a COCO JSON file with the boxes in them.

    The samples are the images that the file lists, with or without objects, in the order of their ids. The classes are
    its categories sorted by id, so their indices have no gaps even if the ids do.

    Args:
        images: The folder of the images. A relative path starts at the suite's file.
        annotations: The JSON file.
        **options: The options of `data.ImageFolder` that preprocess an image, such as `resize` and `letterbox`.

    Example:
        >>> from harness import data
        >>> images = data.Coco("val2017", "annotations/instances_val2017.json", resize=640, letterbox=True)
    """

    def __init__(
        self, images: str | PathLike[str], annotations: str | PathLike[str], **options: Unpack[ImageOptions]
    ) -> None:
        super().__init__(options)
        self._images = arguments.validate_path("images", images)
        self._annotations = arguments.validate_path("annotations", annotations)
        # A large file takes seconds to parse, and a run reads it several times. The key says what was parsed.
        self._parsed: dict[tuple[Path, str, str], Annotations] = {}

    def _describe(self, root: Path) -> str:
        return display_path(root / self._annotations)

    def _read_annotations(self, root: Path) -> Annotations:
        folder = root / self._images
        path = root / self._annotations
        require_folder(folder, "folder of images")
        require_file(path, "annotation file")
        key = (folder, display_path(path), digest_files(path))
        if key not in self._parsed:
            self._parsed = {key: _CocoFile(path).read_annotations(folder)}
        return self._parsed[key]


def is_coco_document(document: object) -> bool:
    """Return whether parsed JSON has the three lists of a COCO file."""
    if not isinstance(document, dict):
        return False
    return all(isinstance(document.get(key), list) for key in ("images", "annotations", "categories"))


class _CocoObject(NamedTuple):
    corners: tuple[float, float, float, float]
    class_index: int
    is_crowd: bool


class _CocoFile:
    """A parsed COCO file, with errors that name it."""

    def __init__(self, path: Path) -> None:
        self._name = display_path(path)
        self._document = read_json(path, "annotation file")
        if not is_coco_document(self._document):
            raise HarnessError(
                f'{self._name} is not a COCO file, which has the lists "images", "annotations" and "categories".',
                _FORMAT_REMEDY,
            )

    def read_annotations(self, folder: Path) -> Annotations:
        """Return the images, which lie in this folder, with their objects."""
        categories = self._index_by_id("categories")
        images = self._index_by_id("images")
        objects_by_image = self._read_objects(images, list(categories))
        annotated_images = []
        for image_id, entry in images.items():
            annotated_images.append(self._make_image(entry, objects_by_image[image_id], folder))
        self._require_pixels(annotated_images)
        names = [str(category.get("name") or category_id).strip() for category_id, category in categories.items()]
        category_ids = [category_id for category_id in categories if isinstance(category_id, int)]
        if len(category_ids) < len(categories):
            raise HarnessError(f"In {self._name}, the id of a category is not a whole number.", _FORMAT_REMEDY)
        return Annotations(annotated_images, names, category_ids)

    def _index_by_id(self, key: str) -> dict[int | str, dict[str, Any]]:
        """Return the entries of one of the file's lists by their ids, sorted by those."""
        entries = {}
        for entry in self._document[key]:
            entry_id = self._read_id(entry, "id", key)
            if entry_id in entries:
                raise HarnessError(f'In {self._name}, two of the "{key}" have the id {entry_id!r}.', _FORMAT_REMEDY)
            entries[entry_id] = entry
        sorted_ids = sorted(entries, key=lambda entry_id: (isinstance(entry_id, str), entry_id))
        return {entry_id: entries[entry_id] for entry_id in sorted_ids}

    def _read_id(self, entry: object, field: str, key: str) -> int | str:
        """Return an id as a number. Some tools write numbers as text or as floats, and some use names."""
        value = entry.get(field) if isinstance(entry, dict) else None
        if isinstance(value, str):
            return int(value) if value.isdecimal() else value
        if isinstance(value, int) or (isinstance(value, float) and value.is_integer()):
            return int(value)
        raise HarnessError(f'In {self._name}, one of the "{key}" has no "{field}".', _FORMAT_REMEDY)

    def _read_objects(
        self, images: dict[int | str, dict[str, Any]], category_ids: list[int | str]
    ) -> defaultdict[int | str, list[_CocoObject]]:
        class_indices = {category_id: index for index, category_id in enumerate(category_ids)}
        objects_by_image = defaultdict(list)
        for entry in self._document["annotations"]:
            image_id = self._read_id(entry, "image_id", "annotations")
            category_id = self._read_id(entry, "category_id", "annotations")
            if image_id not in images:
                raise HarnessError(
                    f'In {self._name}, an annotation is of the image {image_id!r}, which is not among the "images".',
                    "List that image, or remove its annotations.",
                )
            subject = f"In {self._name}, an annotation of {images[image_id].get('file_name')}"
            if category_id not in class_indices:
                raise HarnessError(
                    f'{subject} has the category {category_id!r}, which is not among the "categories".',
                    "List that category, or correct the annotation.",
                )
            corners = _read_corners(entry.get("bbox"), subject)
            is_crowd = entry.get("iscrowd") in (1, "1")
            objects_by_image[image_id].append(_CocoObject(corners, class_indices[category_id], is_crowd))
        return objects_by_image

    def _make_image(self, entry: dict[str, Any], objects: list[_CocoObject], folder: Path) -> AnnotatedImage:
        file_name = entry.get("file_name")
        if not isinstance(file_name, str) or not file_name:
            raise HarnessError(f'In {self._name}, the image {entry["id"]!r} has no "file_name".', _FORMAT_REMEDY)
        name = file_name.replace("\\", "/")
        path = folder / name
        # Some tools write the path that the image had on the machine where it was annotated.
        if "/" in name and not path.exists() and (folder / PurePosixPath(name).name).exists():
            path = folder / PurePosixPath(name).name
        return AnnotatedImage(
            name=name,
            path=path,
            source=self._name,
            boxes=np.array([one.corners for one in objects], np.float64).reshape(-1, 4),
            classes=np.array([one.class_index for one in objects], np.int64),
            crowd=np.array([one.is_crowd for one in objects], bool),
            size=_read_size(entry),
        )

    def _require_pixels(self, images: list[AnnotatedImage]) -> None:
        """Refuse boxes that all lie within the first pixel, which no detection could match."""
        reach = max((image.boxes.max(initial=0) for image in images), default=0)
        if 0 < reach <= _MAX_SHARE:
            raise HarnessError(
                f"The boxes in {self._name} look like shares of their images: none reaches past {reach:g}.",
                "COCO gives boxes in pixels. Multiply them by the width and the height of each image.",
            )


def _read_corners(box: object, subject: str) -> tuple[float, float, float, float]:
    """Convert a box from COCO's left, top, width and height to its corners. `subject` starts an error's sentence."""
    try:
        left, top, width, height = (float(number) for number in box)  # type: ignore[attr-defined]
    except (TypeError, ValueError, OverflowError):
        left = top = width = height = math.nan
    if not math.isfinite(left + top + width + height) or width < 0 or height < 0:
        raise HarnessError(
            f'{subject} has the "bbox" {box!r}.', "Give its left, top, width and height, as four numbers in pixels."
        )
    return left, top, left + width, top + height


def _read_size(entry: dict[str, Any]) -> tuple[int, int] | None:
    """Return the width and height of an image. Some tools leave them out, or write 0."""
    width = entry.get("width")
    height = entry.get("height")
    if isinstance(width, int | float) and isinstance(height, int | float) and 0 < width * height < math.inf:
        return round(width), round(height)
    return None
