import numpy as np
import pytest

from harness import HarnessError, data
from harness.data.dataset import stream_samples

IMAGES = np.arange(48, dtype="f").reshape(4, 3, 4)
LABELS = np.array([2, 0, 1, 1])


def list_digests(dataset, root):
    return [sample.stored_digest for sample in stream_samples(dataset, root)]


@pytest.mark.parametrize("order", ["C", "F"])
def test_files_give_the_samples_of_an_npz_file(tmp_path, order):
    np.save(tmp_path / "x.npy", np.asarray(IMAGES, order=order))
    np.save(tmp_path / "y.npy", LABELS)
    np.savez(tmp_path / "both.npz", x=IMAGES, y=LABELS)
    wanted = list_digests(data.Npz("both.npz", labels="y"), tmp_path)
    assert list_digests(data.Npy("x.npy", labels="y.npy"), tmp_path) == wanted
    ((inputs, label),) = list(data.Npy({"a": tmp_path / "x.npy"}, labels=tmp_path / "y.npy"))[3:]
    assert (inputs["a"].tolist(), label) == (IMAGES[3].tolist(), 1)


def test_a_folder_has_a_sample_in_each_file(tmp_path):
    for name, length in (("sample10.NPY", 3), ("sample2.npy", 2), ("._sample2.npy", 9)):
        with (tmp_path / name).open("wb") as file:
            np.save(file, np.ones(length))
    (tmp_path / "notes.txt").write_text("")
    assert [len(sample) for sample in data.Npy(tmp_path)] == [2, 3]


def test_subfolders_are_classes(tmp_path):
    for name in ("dog", "cat"):
        (tmp_path / name).mkdir()
        np.save(tmp_path / name / "a.npy", np.full(2, len(name) + ord(name[0])))
    assert [(sample[0], label) for sample, label in data.Npy(tmp_path)] == [(102, 0), (103, 1)]
    np.save(tmp_path / "loose.npy", np.ones(2))
    with pytest.raises(HarnessError, match="beside the class folders"):
        list(data.Npy(tmp_path))


@pytest.mark.parametrize("in_folder", [False, True])
@pytest.mark.parametrize("damage", ["cut", "text", "pickle", "header"])
def test_a_file_that_cannot_be_read_is_named(tmp_path, damage, in_folder):
    path = tmp_path / "bad.npy"
    np.save(path, np.array([{}, {}], object) if damage == "pickle" else IMAGES)
    contents = {"cut": path.read_bytes()[:-5], "text": b"1,2,3", "header": path.read_bytes().replace(b"}", b"(", 1)}
    path.write_bytes(contents.get(damage, path.read_bytes()))
    with pytest.raises(HarnessError, match=r"bad\.npy"):
        list(data.Npy(tmp_path if in_folder else path))


def test_labels_of_another_length(tmp_path):
    np.save(tmp_path / "x.npy", IMAGES)
    np.save(tmp_path / "y.npy", LABELS[:3])
    with pytest.raises(HarnessError, match=r"'x\.npy' has 4 rows but 'y\.npy' has 3"):
        list(data.Npy(tmp_path / "x.npy", labels=tmp_path / "y.npy"))
