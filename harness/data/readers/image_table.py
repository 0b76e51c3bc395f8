"""The dataset that reads images from a Parquet table, as Hugging Face datasets store them."""

from collections.abc import Callable, Container, Iterator
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Unpack

import numpy as np

from harness.core import arguments
from harness.core.errors import DeclarationError, HarnessError
from harness.core.files import digest_files
from harness.core.text import display_path
from harness.data.dataset import Dataset
from harness.data.readers.columns import Column, is_column
from harness.data.readers.image_files import OpenImage, decode_ahead, open_image_bytes
from harness.data.readers.images import ImageOptions, Preprocessing
from harness.data.readers.parquet import list_shards, read_parquet_rows
from harness.data.sample import Array, Sample, digest_sample
from harness.data.splitting import Catalog


class ImageTable(Dataset):
    """A dataset of the images in a Parquet table, with their classes if it has them. It needs the extra `parquet`.

    Args:
        path: The .parquet file, or its shards with a `*`, as in "data/test-*.parquet". A relative path starts at the
            suite's file.
        image: The column of images, by name or by number from 0. A cell holds the bytes of an image file, either as
            they are or in a field `bytes`.
        label: The column of class indices, if there is one.
        **options: The preprocessing, as `data.ImageFolder` takes it.

    Example:
        >>> from harness import data
        >>> photographs = data.ImageTable("data/validation-*.parquet", label="label", resize=256, crop=224)
    """

    _libraries = ("pillow",)
    _is_slow_to_decode = True

    def __init__(
        self,
        path: str | PathLike[str],
        *,
        image: Column = "image",
        label: Column | None = None,
        **options: Unpack[ImageOptions],
    ) -> None:
        super().__init__()
        self._path = arguments.validate_path("path", path)
        self._columns = [image] if label is None else [image, label]
        if not all(is_column(column) for column in self._columns):
            raise DeclarationError(f"image is {image!r} and label is {label!r}.", "Give names, or numbers from 0.")
        self._may_have_labels = label is not None
        self._preprocessing = Preprocessing.from_options(options)

    def _describe(self, root: Path) -> str:
        return display_path(root / self._path)

    def _digest_source(self, root: Path) -> str:
        shard_digests = [digest_files(shard) for shard in list_shards(root / self._path)]
        return repr(("image table", shard_digests, self._columns, self._preprocessing.key))

    def _read_catalog(self, root: Path) -> Catalog:
        for position, (_, label, _) in enumerate(self._read_rows(root)):
            yield str(position), label

    def _read_samples(self, root: Path, positions: Container[int] | None) -> Iterator[Sample]:
        return decode_ahead(self._iter_tasks(root, positions))

    def _iter_tasks(self, root: Path, positions: Container[int] | None) -> Iterator[Callable[[], Sample]]:
        for position, (content, label, origin) in enumerate(self._read_rows(root)):
            if positions is None or position in positions:
                yield partial(self._make_sample, open_image_bytes(content, origin), label)

    def _make_sample(self, image: OpenImage, label: Array | None) -> Sample:
        pixels = image.prepare(self._preprocessing).pixels
        return Sample(pixels, label, digest_sample(image.content, label), image.origin)

    def _read_rows(self, root: Path) -> Iterator[tuple[bytes, Array | None, str]]:
        """Yield the bytes of each image, its label, and the words by which messages call it."""
        dataset_name = self._describe(root)
        for row_number, cells in read_parquet_rows(root / self._path, self._columns):
            origin = f"row {row_number} of {dataset_name}"
            content = get_image_bytes(cells[0])
            if content is None:
                raise HarnessError(
                    f"The column {self._columns[0]!r} holds no bytes of an image in {origin}.",
                    "Name the column of images. If the table has only their paths, use data.ImageFolder.",
                )
            label = _parse_class_index(cells[1], origin) if self._may_have_labels else None
            yield content, label, origin


def get_image_bytes(cell: object) -> bytes | None:
    """Return the bytes of a file that a cell holds, as they are or in a field `bytes`, or None if it has none."""
    if isinstance(cell, dict):
        cell = cell.get("bytes")
    if isinstance(cell, bytes):
        return cell
    return None


def _parse_class_index(cell: object, origin: str) -> Array:
    if not isinstance(cell, int | float) or not cell >= 0 or not float(cell).is_integer():
        raise HarnessError(
            f"The label in {origin} is {cell!r}, which is not the index of a class.",
            "Name a column of numbers from 0. A test split often has -1 for every label, so leave `label` out there.",
        )
    return np.array(int(cell))
