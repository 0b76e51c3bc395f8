"""The dataset that reads .npy files, which hold either a row for each sample or one sample each."""

from collections.abc import Container, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from os import PathLike
from pathlib import Path
from tokenize import TokenError
from typing import NamedTuple

import numpy as np

from harness.core import arguments, limits
from harness.core.errors import DeclarationError, HarnessError
from harness.core.files import digest_files, require_file
from harness.core.text import display_path, sort_by_numbers
from harness.data.dataset import Dataset
from harness.data.readers.array_rows import RowReader, require_equal_row_counts
from harness.data.readers.image_classes import find_class_indices, normalize_name
from harness.data.readers.image_listing import list_folder
from harness.data.sample import Array, Inputs, Sample, digest_sample
from harness.data.splitting import Catalog

NPY_SUFFIX = ".npy"
# The key of the only input, if the user gave it no name.
_UNNAMED = ""

_PathArgument = str | PathLike[str]


class _SampleFile(NamedTuple):
    """A file that is one sample, and its class index if it has one."""

    path: Path
    label: Array | None


class Npy(Dataset):
    """A dataset of .npy files. Pickled arrays are never loaded.

    In a file that you name, the first axis counts the samples. In a folder, each file is one sample, with or without a
    batch axis. Its subfolders are classes, as those of `data.ImageFolder` are.

    Args:
        path: A file, a dict with a file for each input of the model, or a folder. A relative path starts at the suite's
            file.
        labels: A file with a row for each sample, if there are labels. It does not go with a folder.

    Example:
        >>> from harness import data
        >>> digits = data.Npy("images.npy", labels="labels.npy")
        >>> texts = data.Npy({"input_ids": "ids.npy", "attention_mask": "mask.npy"})
    """

    def __init__(self, path: _PathArgument | Mapping[str, _PathArgument], labels: _PathArgument | None = None) -> None:
        super().__init__()
        paths = path if isinstance(path, Mapping) else {_UNNAMED: path}
        if not paths:
            raise DeclarationError("path is an empty dict.", "Give a file for each input of the model.")
        self._paths = {name: arguments.validate_path("path", entry) for name, entry in paths.items()}
        self._labels = None if labels is None else arguments.validate_path("labels", labels)
        self._may_have_labels = labels is not None or self._first_path.suffix.lower() != NPY_SUFFIX

    @property
    def _first_path(self) -> Path:
        return next(iter(self._paths.values()))

    def _describe(self, root: Path) -> str:
        return display_path(root / self._first_path)

    def _is_folder(self, root: Path) -> bool:
        return _UNNAMED in self._paths and (root / self._first_path).is_dir()

    def _digest_source(self, root: Path) -> str | None:
        if self._is_folder(root):
            return None
        files = [root / path for path in (*self._paths.values(), self._labels) if path is not None]
        for file in files:
            require_file(file, "dataset")
        return repr(("npy", list(self._paths), [digest_files(file) for file in files]))

    def _read_catalog(self, root: Path) -> Catalog:
        if self._is_folder(root):
            for path, label in self._list_sample_files(root):
                yield normalize_name(path.relative_to(root / self._first_path).as_posix()), label
            return
        with self._open_files(root) as (inputs, labels):
            for position in range(next(iter(inputs.values())).row_count):
                yield str(position), labels.read_row() if labels else None

    def _read_samples(self, root: Path, positions: Container[int] | None) -> Iterator[Sample]:
        if not self._is_folder(root):
            yield from self._read_rows(root, positions)
            return
        for position, (path, label) in enumerate(self._list_sample_files(root)):
            if positions is None or position in positions:
                array = _load_whole(path)
                yield Sample(array, label, digest_sample(array, label), display_path(path))

    def _read_rows(self, root: Path, positions: Container[int] | None) -> Iterator[Sample]:
        dataset_name = self._describe(root)
        with self._open_files(root) as (readers, labels):
            for position in range(next(iter(readers.values())).row_count):
                # Every row is read, even one that is not wanted, because the arrays are streams.
                rows = {name: reader.read_row() for name, reader in readers.items()}
                label = labels.read_row() if labels else None
                if positions is None or position in positions:
                    inputs: Inputs = rows.get(_UNNAMED, rows)
                    yield Sample(inputs, label, digest_sample(inputs, label), f"sample {position} of {dataset_name}")

    @contextmanager
    def _open_files(self, root: Path) -> Iterator[tuple[dict[str, RowReader], RowReader | None]]:
        """Open the file of each input, and that of the labels if there is one."""
        with ExitStack() as files:
            inputs = {name: files.enter_context(open_rows(root / path)) for name, path in self._paths.items()}
            readers = list(inputs.values())
            labels = None
            if self._labels is not None:
                labels = files.enter_context(open_rows(root / self._labels))
                readers.append(labels)
            require_equal_row_counts(readers, f"the dataset {self._describe(root)}")
            yield inputs, labels

    def _list_sample_files(self, root: Path) -> list[_SampleFile]:
        folder = root / self._first_path
        if self._labels is not None:
            raise HarnessError(
                f"{display_path(folder)} is a folder, whose files cannot be matched with the rows of `labels`.",
                "Give it a subfolder for each class, or give one file with a row for each sample.",
            )
        loose_files = list_npy_files(folder)
        class_folders = list_folder(folder).folders
        indices = find_class_indices([normalize_name(entry.name) for entry in class_folders], None, str(folder))
        labelled_files = []
        for class_folder, index in zip(class_folders, indices, strict=True):
            labelled_files += [_SampleFile(path, np.array(index)) for path in list_npy_files(class_folder)]
        if labelled_files and loose_files:
            raise HarnessError(
                f"The file {display_path(loose_files[0])} lies beside the class folders, so it has no class.",
                "Move it into one of them, or remove it.",
            )
        return labelled_files or [_SampleFile(path, None) for path in loose_files]


def list_npy_files(folder: Path) -> list[Path]:
    """Return the .npy files directly in a folder, as `list_array_files` does."""
    return list_array_files(folder, NPY_SUFFIX)


def list_array_files(folder: Path, suffix: str) -> list[Path]:
    """Return a folder's own files with a suffix, without hidden ones, in the order of the numbers in their names."""
    names = [path.name for path in folder.iterdir() if path.suffix.lower() == suffix]
    return [folder / name for name in sort_by_numbers(sorted(names)) if not name.startswith(".")]


@contextmanager
def open_rows(path: Path) -> Iterator[RowReader]:
    """Open an .npy file as a stream of its rows."""
    require_file(path, "dataset")
    with path.open("rb") as file:
        with _explain_damage(path):
            reader = RowReader(file, path.stat().st_size, path.name, f"The array {display_path(path)}")
        yield reader


def _load_whole(path: Path) -> Array:
    require_file(path, "sample")
    limits.ARRAY_READ.require(path.stat().st_size, f"The array {display_path(path)}")
    with _explain_damage(path):
        # A map refuses pickles, and a header that claims more than the file has.
        return np.array(np.lib.format.open_memmap(path, mode="r"), order="C")


@contextmanager
def _explain_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except (ValueError, EOFError, TokenError) as error:
        raise HarnessError(
            f"The file {display_path(path)} is damaged, or is not an .npy file of numbers ({error}).",
            "Download it again, or save it with numpy.save.",
        ) from error
