"""The data that a command is given as a path."""

from pathlib import Path

from harness.data import Dataset, Npz, TestDataSets

DATA_HELP = "an .npz file keyed by the model's input names, or a folder of test_data_set_* folders"


def dataset_at(path: Path) -> Dataset:
    is_npz = path.is_file() or path.suffix.lower() == ".npz"
    return Npz(path.absolute()) if is_npz else TestDataSets(path.absolute())
