import tracemalloc

import numpy as np
import pytest

from harness import HarnessError, data
from harness.data.dataset import stream_samples

IMAGES = np.arange(5 * 2 * 3, dtype=np.float32).reshape(5, 2, 3)
LABELS = np.array([3, 1, 4, 1, 5])


def fingerprints(dataset, root):
    return [sample.stored_digest for sample in stream_samples(dataset, root)]


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
@pytest.mark.parametrize("stored", [IMAGES, np.asfortranarray(IMAGES), IMAGES.astype(">f4")], ids=["C", "F", "big"])
def test_rows_come_back_as_they_were_saved(tmp_path, save, stored):
    save(tmp_path / "d.npz", a=stored, b=LABELS)
    samples = list(data.Npz(tmp_path / "d.npz", inputs={"x": "a"}, labels="b"))
    np.testing.assert_array_equal([inputs["x"] for inputs, _ in samples], IMAGES)
    assert [label for _, label in samples] == [3, 1, 4, 1, 5]


def test_without_inputs_every_other_array_is_one(tmp_path):
    np.savez(tmp_path / "d.npz", ids=IMAGES, mask=IMAGES, y=LABELS)
    assert sorted(next(iter(data.Npz(tmp_path / "d.npz", labels="y")))[0]) == ["ids", "mask"]


def test_the_fingerprint_follows_the_content_and_not_the_file(tmp_path):
    np.savez(tmp_path / "a.npz", x=IMAGES, y=LABELS)
    np.savez_compressed(tmp_path / "b.npz", pixels=IMAGES, y=LABELS.astype(np.uint8))
    np.savez(tmp_path / "c.npz", x=IMAGES, y=LABELS[::-1])
    np.savez(tmp_path / "d.npz", x=IMAGES + 1, y=LABELS)
    a, b, c, d = (fingerprints(data.Npz(f"{name}.npz", labels="y"), tmp_path) for name in "abcd")
    assert a == b == fingerprints(data.Npz("a.npz", labels="y").map(lambda x: x / 255), tmp_path)
    assert c != a != d


def test_a_large_file_streams(tmp_path):
    np.savez_compressed(tmp_path / "d.npz", x=np.zeros((400, 100_000), np.uint8), y=np.arange(400) % 7)
    tracemalloc.start()
    count = sum(1 for _ in data.Npz(tmp_path / "d.npz", labels="y").split(10)[1])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 390
    assert peak < 2_000_000


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"x": IMAGES, "y": LABELS[:4]}, "'x' has 5 rows but 'y' has 4"),
        ({"x": IMAGES[:0], "y": LABELS[:0]}, "has no samples"),
        ({"x": IMAGES, "ys": LABELS}, "no array 'y'.\nDid you mean 'ys'"),
        ({"x": np.array([{}] * 5), "y": LABELS}, "pickled objects, which are never loaded"),
        ({"x": IMAGES, "y": np.array(1)}, "a single value"),
    ],
)
def test_bad_arrays_are_named(tmp_path, arrays, message):
    np.savez(tmp_path / "d.npz", **arrays)
    with pytest.raises(HarnessError, match=r"d\.npz") as caught:
        list(data.Npz(tmp_path / "d.npz", inputs="x", labels="y"))
    assert message in str(caught.value)


@pytest.mark.parametrize(
    "damage", [lambda b: b[:-30], lambda b: b[:300] + bytes([b[300] ^ 1]) + b[301:], lambda b: b"a,b\n1,2\n"]
)
def test_a_damaged_file_is_named(tmp_path, damage):
    path = tmp_path / "d.npz"
    np.savez(path, x=np.ones((5, 10000)))
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(HarnessError, match=r"d\.npz is damaged"):
        list(data.Npz(path))


@pytest.mark.parametrize("inputs", [{"x": None}, {"x": "x", "y": None}, {}, ["x"]])
def test_inputs_that_are_not_names_are_refused_where_they_are_declared(inputs):
    with pytest.raises(HarnessError, match="name arrays in the file"):
        data.Npz("nowhere.npz", inputs=inputs)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_each_file_of_a_folder_is_a_sample_of_its_own_shape(tmp_path, save):
    save(tmp_path / "10.npz", ids=np.asfortranarray(IMAGES[0]), rate=8000, y=[4])
    save(tmp_path / "2.npz", ids=IMAGES[1, :1], rate=16000, y=3)
    (tmp_path / "._2.npz").write_bytes(b"what macOS leaves")
    (first, first_label), (second, second_label) = data.Npz(tmp_path, labels="y")
    assert (first["ids"].tolist(), first["rate"].tolist(), first_label.tolist()) == ([[6, 7, 8]], 16000, 3)
    assert (second["ids"].tolist(), second_label.tolist()) == ([[0, 1, 2], [3, 4, 5]], 4)


def test_a_folder_is_split_by_the_labels_in_its_files(tmp_path):
    for number in range(6):
        np.savez(tmp_path / f"{number}.npz", x=IMAGES[0], y=number // 3)
    few, rest = data.Npz(tmp_path, labels="y").split(2)
    assert ([label for _, label in few], [label for _, label in rest]) == ([0, 1], [0, 0, 1, 1])


@pytest.mark.parametrize(
    ("arrays", "message"),
    [({"other": IMAGES}, r"1\.npz has no array 'x'"), ({"x": np.array([{}])}, r"1\.npz holds pickled objects")],
)
def test_a_file_that_spoils_a_folder_is_named(tmp_path, arrays, message):
    np.savez(tmp_path / "0.npz", x=IMAGES)
    np.savez(tmp_path / "1.npz", **arrays)
    with pytest.raises(HarnessError, match=message):
        list(data.Npz(tmp_path, inputs="x"))
