"""The dataset that reads the arrays of an .npz file, or a folder of such files, one sample at a time.

An .npz file is a zip archive with a member `NAME.npy` for each array. The members are read as streams.
"""

import zipfile
import zlib
from collections.abc import Container, Iterator, Mapping
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import IO, NamedTuple

from harness.core import arguments
from harness.core.errors import DeclarationError, HarnessError
from harness.core.files import digest_files, require_file
from harness.core.text import did_you_mean, display_path, quote_names
from harness.data.dataset import Dataset
from harness.data.readers.array_rows import RowReader, read_whole_array, require_equal_row_counts
from harness.data.readers.image_classes import normalize_name
from harness.data.readers.npy import list_array_files
from harness.data.sample import Array, Inputs, Sample, digest_sample
from harness.data.splitting import Catalog

NPZ_SUFFIX = ".npz"
_USUAL_LABEL_NAMES = ("labels", "label", "y", "y_test", "targets", "target")


class Npz(Dataset):
    """A dataset of the arrays in an .npz file, whose first axis counts the samples.

    Pickled arrays are never loaded. An array in Fortran order is the one kind that is read whole.

    In a folder of .npz files, each file is one sample, with or without a batch axis. Their shapes may differ.

    Args:
        path: The .npz file, or the folder. A relative path starts at the suite's file.
        inputs: A dict from each input of the model to the name of its array. For a model with one input, the array's
            name is enough. The default is every array but `labels`, each under its own name.
        labels: The name of the array of labels, if there is one.

    Example:
        >>> from harness import data
        >>> digits = data.Npz("test.npz", inputs={"image": "images"}, labels="labels")
    """

    def __init__(
        self, path: str | PathLike[str], inputs: Mapping[str, str] | str | None = None, labels: str | None = None
    ) -> None:
        super().__init__()
        self._path = arguments.validate_path("path", path)
        _require_array_names(inputs, labels)
        self._inputs = inputs
        self._labels = labels
        self._may_have_labels = labels is not None

    def _describe(self, root: Path) -> str:
        return display_path(root / self._path)

    def _is_folder(self, root: Path) -> bool:
        return (root / self._path).is_dir()

    def _digest_source(self, root: Path) -> str | None:
        if self._is_folder(root):
            return None
        require_file(root / self._path, "dataset")
        inputs = dict(self._inputs) if isinstance(self._inputs, Mapping) else self._inputs
        return repr(("npz", digest_files(root / self._path), inputs, self._labels))

    def _read_catalog(self, root: Path) -> Catalog:
        """Yield a name and the label of each sample, for `split`, without reading the inputs."""
        if self._is_folder(root):
            for path in list_array_files(root / self._path, NPZ_SUFFIX):
                with _open_archive(path) as archive:
                    yield normalize_name(path.name), self._read_file_label(archive, path)
            return
        with self._open_arrays(root) as arrays:
            for position in range(arrays.sample_count):
                yield str(position), arrays.read_label()

    def _read_samples(self, root: Path, positions: Container[int] | None) -> Iterator[Sample]:
        if not self._is_folder(root):
            yield from self._read_rows(root, positions)
            return
        for position, path in enumerate(list_array_files(root / self._path, NPZ_SUFFIX)):
            if positions is None or position in positions:
                yield self._read_sample_file(path)

    def _read_sample_file(self, path: Path) -> Sample:
        origin = display_path(path)
        with _open_archive(path) as archive:
            arrays = {}
            for input_name, array_name in self._map_inputs_to_arrays(archive, origin).items():
                arrays[input_name] = read_whole_array(*_open_member(archive, array_name, origin))
            label = self._read_file_label(archive, path)
        inputs = self._make_inputs(arrays)
        return Sample(inputs, label, digest_sample(inputs, label), origin)

    def _read_file_label(self, archive: zipfile.ZipFile, path: Path) -> Array | None:
        """Return the label in a file that is one sample. A single value loses any batch axis."""
        if self._labels is None:
            return None
        label = read_whole_array(*_open_member(archive, self._labels, display_path(path)))
        return label.reshape(()) if label.size == 1 else label

    def _read_rows(self, root: Path, positions: Container[int] | None) -> Iterator[Sample]:
        dataset_name = self._describe(root)
        with self._open_arrays(root) as arrays:
            for position in range(arrays.sample_count):
                # Every row is read, even one that is not wanted, because the arrays are streams.
                rows = {name: reader.read_row() for name, reader in arrays.inputs.items()}
                label = arrays.read_label()
                if positions is None or position in positions:
                    inputs = self._make_inputs(rows)
                    yield Sample(inputs, label, digest_sample(inputs, label), f"sample {position} of {dataset_name}")

    def _make_inputs(self, rows: dict[str, Array]) -> Inputs:
        """Return a sample's inputs. A single array that the user did not map has no name, and so feeds any input."""
        if isinstance(self._inputs, Mapping) or len(rows) > 1:
            return rows
        (only_row,) = rows.values()
        return only_row

    @contextmanager
    def _open_arrays(self, root: Path) -> Iterator["_OpenArrays"]:
        """Open the arrays of the inputs and the labels, and refuse them unless all have the same number of rows."""
        dataset_name = self._describe(root)
        with _open_archive(root / self._path) as archive:
            inputs = {}
            for input_name, array_name in self._map_inputs_to_arrays(archive, dataset_name).items():
                inputs[input_name] = RowReader(*_open_member(archive, array_name, dataset_name))
            readers = list(inputs.values())
            labels = None
            if self._labels is not None:
                labels = RowReader(*_open_member(archive, self._labels, dataset_name))
                readers.append(labels)
            require_equal_row_counts(readers, dataset_name)
            yield _OpenArrays(inputs, labels, readers[0].row_count)

    def _map_inputs_to_arrays(self, archive: zipfile.ZipFile, dataset_name: str) -> Mapping[str, str]:
        if isinstance(self._inputs, Mapping):
            return self._inputs
        array_names = [self._inputs] if self._inputs else _list_arrays(archive)
        input_names = [name for name in array_names if name != self._labels]
        if not input_names:
            raise HarnessError(f"The dataset {dataset_name} holds no array of inputs.", "Save one with numpy.savez.")
        return {name: name for name in input_names}


def guess_arrays(
    path: Path, inputs: list[str], optional_inputs: Container[str] = ()
) -> tuple[dict[str, str], str | None]:
    """Guess which array of an .npz file feeds each input of a model, and which one holds the labels.

    Each input takes the array of its own name. If one input and one array are then left over, they are paired.
    One of `optional_inputs` is left out if no array has its name.

    Returns:
        The arguments `inputs` and `labels` for `Npz`.
    """
    return match_arrays(path, list_array_names(path), inputs, optional_inputs)


def list_array_names(path: Path) -> list[str]:
    """Return the names of the arrays in an .npz file, or in the first such file of a folder."""
    if path.is_dir():
        path = next(iter(list_array_files(path, NPZ_SUFFIX)), path)
    with _open_archive(path) as archive:
        return _list_arrays(archive)


def match_arrays(
    path: Path, array_names: list[str], inputs: list[str], optional_inputs: Container[str]
) -> tuple[dict[str, str], str | None]:
    """Guess as `guess_arrays` does, for the arrays with these names that a file or a folder holds."""
    inputs = [name for name in inputs if name in array_names or name not in optional_inputs]
    other_arrays = [name for name in array_names if name not in inputs]
    labels = find_label_array(other_arrays)
    spare_arrays = [name for name in other_arrays if name != labels]
    unmatched_inputs = [name for name in inputs if name not in array_names]

    array_by_input = {name: name for name in inputs}
    if len(unmatched_inputs) == 1 and len(spare_arrays) == 1:
        array_by_input[unmatched_inputs[0]] = spare_arrays[0]
    elif unmatched_inputs:
        raise HarnessError(
            f"The model takes {quote_names(inputs)}, and {display_path(path)} has {quote_names(array_names)}.",
            'Name each array after its input, and the labels "labels".',
        )
    return array_by_input, labels


def find_label_array(array_names: list[str]) -> str | None:
    """Return the first of these names that is a usual one for labels, if any is."""
    for name in array_names:
        if name.lower() in _USUAL_LABEL_NAMES:
            return name
    return None


def _require_array_names(inputs: object, labels: object) -> None:
    """Refuse arguments of `Npz` that are not names of arrays."""
    are_inputs_valid = isinstance(inputs, str | None)
    if isinstance(inputs, Mapping) and inputs:
        are_inputs_valid = all(isinstance(name, str) for name in inputs.values())
    if not are_inputs_valid or not isinstance(labels, str | None):
        raise DeclarationError(
            f"inputs and labels of Npz name arrays in the file, but inputs is {inputs!r} and labels is {labels!r}.",
            'Write, for example, inputs={"pixel_values": "images"}, labels="labels".',
        )


@contextmanager
def _open_archive(path: Path) -> Iterator[zipfile.ZipFile]:
    """Open an .npz file. Damage that shows while the block reads it becomes a `HarnessError` too."""
    require_file(path, "dataset")
    try:
        with zipfile.ZipFile(path) as archive:
            yield archive
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, OSError, NotImplementedError) as error:
        raise HarnessError(
            f"The dataset {display_path(path)} is damaged, or is not an .npz file ({error}).",
            "Download it again, or save it with numpy.savez.",
        ) from error


def _list_arrays(archive: zipfile.ZipFile) -> list[str]:
    return [member.removesuffix(".npy") for member in archive.namelist() if member.endswith(".npy")]


class _Member(NamedTuple):
    """An open array of an archive, as the arguments of `RowReader` and of `read_whole_array`."""

    file: IO[bytes]
    file_bytes: int
    array_name: str
    subject: str


def _open_member(archive: zipfile.ZipFile, array_name: str, dataset_name: str) -> _Member:
    array_names = _list_arrays(archive)
    if array_name not in array_names:
        raise HarnessError(
            f"The dataset {dataset_name} has no array {array_name!r}.", did_you_mean(array_name, array_names)
        )
    member = f"{array_name}.npy"
    subject = f"The array {array_name!r} of {dataset_name}"
    return _Member(archive.open(member), archive.getinfo(member).file_size, array_name, subject)


class _OpenArrays(NamedTuple):
    """The readers of a dataset's arrays: one for each input name, and one for the labels if there are any."""

    inputs: dict[str, RowReader]
    labels: RowReader | None
    sample_count: int

    def read_label(self) -> Array | None:
        """Return the next label, or None if the dataset has no labels."""
        if self.labels is None:
            return None
        return self.labels.read_row()
