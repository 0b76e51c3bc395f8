"""The dataset that reads the `test_data_set_N` folders that come with the models of the ONNX Model Zoo.

Each folder has a file `input_K.pb` for the model's input number K, counted from 0. The file is one serialized ONNX
tensor, which has its batch axis already. The `output_K.pb` files beside it have the outputs that the
maker of the model got, which only `checks.ReferenceOutputs` reads.
"""

import re
from collections.abc import Container, Iterator
from os import PathLike
from pathlib import Path

from harness.core import arguments
from harness.core.errors import HarnessError, wrap_errors
from harness.core.files import require_file, require_folder
from harness.core.text import display_path
from harness.data.dataset import Dataset
from harness.data.sample import Array, Inputs, Sample, digest_sample
from harness.data.splitting import Catalog

_FOLDER_PATTERN = "test_data_set_*"
_DIGITS = re.compile(r"\d+")
_PADDED_NUMBER_WIDTH = 20


class TestDataSets(Dataset):
    """A dataset of the `test_data_set_N` folders of the ONNX Model Zoo.

    Each folder is one sample, with no label. Its file `input_K.pb` feeds the model's input number K.

    Args:
        path: The folder that holds those folders, which is usually the model's. A relative path starts at the suite's
            file.

    Example:
        >>> from harness import data
        >>> calibration = data.TestDataSets("mnist-8")
    """

    # The name would make pytest take this for a class of tests.
    __test__ = False
    _may_have_labels = False

    def __init__(self, path: str | PathLike[str]) -> None:
        super().__init__()
        self._path = arguments.validate_path("path", path)

    def _describe(self, root: Path) -> str:
        return display_path(root / self._path)

    def _read_catalog(self, root: Path) -> Catalog:
        return [(folder.name, None) for folder in list_test_data_sets(root / self._path)]

    def _read_samples(self, root: Path, positions: Container[int] | None) -> Iterator[Sample]:
        for position, folder in enumerate(list_test_data_sets(root / self._path)):
            if positions is None or position in positions:
                yield read_test_data_set(folder)


def list_test_data_sets(parent: Path) -> list[Path]:
    """Return the folder of each sample, in the order of their numbers."""
    require_folder(parent, "dataset")
    # A broken link stays in the list, so that it is reported and not skipped.
    folders = [path for path in parent.glob(_FOLDER_PATTERN) if not path.is_file()]
    if not folders:
        raise HarnessError(
            f"The dataset {display_path(parent)} has no samples: it holds no test_data_set_* folder.",
            "Give the folder that holds them, which is usually the model's.",
        )
    return sorted(folders, key=_make_sort_key)


def holds_reference_outputs(folder: Path) -> bool:
    """Return whether a folder has `test_data_set_*` folders with outputs in them."""
    return any(folder.glob(f"{_FOLDER_PATTERN}/output_*.pb"))


def holds_test_data_sets(folder: Path) -> bool:
    """Return whether a folder has anything named `test_data_set_*` in it."""
    return any(folder.glob(_FOLDER_PATTERN))


def _make_sort_key(folder: Path) -> str:
    """Pad the numbers in a folder's name with zeros, so that 2 sorts before 10."""
    return _DIGITS.sub(lambda digits: digits.group().zfill(_PADDED_NUMBER_WIDTH), folder.name)


def read_test_data_set(folder: Path) -> Sample:
    """Read the sample of one folder."""
    inputs = _read_inputs(folder)
    return Sample(inputs, None, digest_sample(inputs, None), display_path(folder))


def _read_inputs(folder: Path) -> Inputs:
    """Read the inputs of one sample. A gap in the numbers of its files, or no file at all, is an error."""
    file_count = len(list(folder.glob("input_*.pb")))
    if file_count <= 1:
        return read_tensor(folder / "input_0.pb", "input")
    return tuple(read_tensor(folder / f"input_{number}.pb", "input") for number in range(file_count))


def read_tensor(path: Path, what: str) -> Array:
    """Read a serialized ONNX tensor. `what` is the noun by which errors call its file."""
    from onnx import TensorProto, numpy_helper

    require_file(path, what)
    problem = f"The {what} {display_path(path)} is cut short, or is not an ONNX tensor"
    with wrap_errors(problem, "Download or save it again."):
        tensor = TensorProto.FromString(path.read_bytes())
        array = numpy_helper.to_array(tensor, str(path.parent))
    if array.dtype.hasobject:
        return array.astype(str)
    # onnx may return a read-only view of the file's bytes.
    return array.copy()
