"""The dataset that reads images with a text file of boxes for each, as YOLO's tools lay them out."""

import re
from os import PathLike
from pathlib import Path
from typing import Unpack

import numpy as np

from harness.core import arguments
from harness.core.errors import DeclarationError, HarnessError
from harness.core.text import display_path, pluralize
from harness.data.readers.detection import AnnotatedImage, Annotations, DetectionDataset
from harness.data.readers.images import ImageOptions
from harness.data.readers.text_labels import parse_number
from harness.data.readers.text_lines import read_lines
from harness.data.readers.yolo_layout import YoloLayout, find_label_file, read_layout

_BOX_NUMBERS = 4
_MIN_POLYGON_NUMBERS = 6
# A share of an image may pass 1 a little. A larger number is a count of pixels.
_MAX_SHARE = 2
_LINE_REMEDY = "Give a class and then the centre x, the centre y, the width and the height, as shares of the image."


class Yolo(DetectionDataset):
    """A dataset for detection in the format of YOLO: `images/NAME.jpg` has its boxes in `labels/NAME.txt`.

    Each line of such a file is a class from 0, and the centre, width and height of a box as shares of the upright
    image. A line that has a polygon counts as the box around it. An image whose file is empty or missing has no object.

    Args:
        path: A data.yaml, or a folder with the folders `images` and `labels`. A relative path starts at the suite's
            file. A data.yaml needs the extra `detection`.
        subset: The part to read, such as "train". The default is "val" if the dataset has several parts.
        **options: The options of `data.ImageFolder` that preprocess an image, such as `resize` and `letterbox`.

    Example:
        >>> from harness import data
        >>> evaluation = data.Yolo("data.yaml", resize=640, letterbox=True)
        >>> calibration = data.Yolo("data.yaml", subset="train", resize=640, letterbox=True).split(128)[0]
    """

    _has_relative_boxes = True

    def __init__(
        self, path: str | PathLike[str], *, subset: str | None = None, **options: Unpack[ImageOptions]
    ) -> None:
        super().__init__(options)
        self._path = arguments.validate_path("path", path)
        if not isinstance(subset, str | None):
            raise DeclarationError(f"subset is {subset!r}.", 'Give the name of a part, such as "train".')
        self._subset = subset

    def _describe(self, root: Path) -> str:
        return display_path(root / self._path)

    def _read_annotations(self, root: Path) -> Annotations:
        layout = read_layout(root / self._path, self._subset)
        images = [_read_image_labels(path, layout) for path in layout.images]
        return Annotations(images, layout.class_names, list(range(len(layout.class_names))))


def _read_image_labels(image: Path, layout: YoloLayout) -> AnnotatedImage:
    label_file = find_label_file(image)
    source = display_path(label_file)
    classes = []
    boxes = []
    for number, line in enumerate(_read_label_lines(label_file), 1):
        if line.strip():
            subject = f"Line {number} of {source}"
            class_number, *coordinates = _parse_numbers(line, subject)
            classes.append(_validate_class(class_number, len(layout.class_names), subject))
            boxes.append(_to_corners(coordinates, layout.has_keypoints, subject))
    return AnnotatedImage(
        name=image.name,
        path=image,
        source=source,
        boxes=np.array(boxes, np.float64).reshape(-1, 4),
        classes=np.array(classes, np.int64),
        crowd=np.zeros(len(classes), bool),
    )


def _read_label_lines(path: Path) -> list[str]:
    is_absent = not path.is_symlink() and not path.exists()
    if is_absent or (path.is_file() and path.stat().st_size == 0):
        return []
    return list(read_lines(path))


def _parse_numbers(line: str, subject: str) -> list[float]:
    """Split a line into numbers. Commas are decimal commas if something else separates the numbers."""
    words = re.split(r",?[\s;]+", line.strip().rstrip(",;"))
    if len(words) == 1:
        words = words[0].split(",")
    numbers = []
    for word in words:
        number = parse_number(word)
        if number is None:
            raise HarnessError(f"{subject} has {word!r}, which is not a number.", _LINE_REMEDY)
        numbers.append(number)
    return numbers


def _validate_class(number: float, class_count: int, subject: str) -> int:
    """Return a class as an int. `class_count` is 0 if the dataset does not list its classes."""
    if number.is_integer() and 0 <= number < (class_count or np.iinfo(np.int32).max):
        return int(number)
    known_classes = "whole numbers from 0"
    if class_count:
        known_classes = f"0 to {class_count - 1}"
    raise HarnessError(
        f"{subject} has the class {number:g}, and the dataset's classes are {known_classes}.",
        "Correct the line, or add the class to the dataset's names.",
    )


def _to_corners(coordinates: list[float], has_keypoints: bool, subject: str) -> list[float]:
    """Convert the numbers after a line's class, which are a box or a polygon, to x1, y1, x2, y2."""
    if has_keypoints:
        coordinates = coordinates[:_BOX_NUMBERS]
    if max(coordinates, default=0) > _MAX_SHARE:
        raise HarnessError(f"{subject} has {max(coordinates):g}, which lies outside the image.", _LINE_REMEDY)
    if len(coordinates) == _BOX_NUMBERS:
        x, y, width, height = coordinates
        if width < 0 or height < 0:
            raise HarnessError(f"{subject} has a box with a negative size.", _LINE_REMEDY)
        return [x - width / 2, y - height / 2, x + width / 2, y + height / 2]
    if len(coordinates) >= _MIN_POLYGON_NUMBERS and len(coordinates) % 2 == 0:
        xs = coordinates[0::2]
        ys = coordinates[1::2]
        return [min(xs), min(ys), max(xs), max(ys)]
    raise HarnessError(f"{subject} has {pluralize(len(coordinates), 'number')} after its class.", _LINE_REMEDY)
