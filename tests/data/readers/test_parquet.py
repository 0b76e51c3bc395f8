import numpy as np
import pytest

from harness import HarnessError, data
from harness.data.dataset import stream_samples
from tests.support import parquet, text

PIXELS = np.random.default_rng(0).integers(0, 256, (5, 6, 7, 3), np.uint8)


def test_texts_in_shards_are_those_of_a_csv_file(tmp_path):
    text.tokenizer(tmp_path / "tokenizer.json")
    (tmp_path / "t.csv").write_text("text,label\ngood film,1\nbad film,0\nvery good,1\n")
    parquet.write(tmp_path / "test-00010-of-00011.parquet", Text=["very good"], label=[1])
    parquet.write(tmp_path / "test-00002-of-00011.parquet", label=[1, None, 0], Text=["good film", None, "bad film"])

    def read(path):
        samples = stream_samples(data.Text(path, "tokenizer.json", label="label"), tmp_path)
        return [(sample.stored_digest, sample.inputs["input_ids"].tolist()) for sample in samples]

    assert read("test-*.parquet") == read("t.csv")


@pytest.mark.parametrize("is_struct", [True, False])
def test_images_with_labels(tmp_path, is_struct):
    cells = [parquet.image_cell(image) for image in PIXELS]
    path = parquet.write(
        tmp_path / "t.parquet", image=cells if is_struct else [cell["bytes"] for cell in cells], y=range(5)
    )
    images, labels = zip(*data.ImageTable(path, label="y", scale=1, layout="NHWC"), strict=True)
    np.testing.assert_array_equal(images, PIXELS)
    assert list(labels) == [0, 1, 2, 3, 4]
    assert len(list(data.ImageTable(path).split(2)[1])) == 3


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"image": [{"bytes": None, "path": "a.png"}], "label": [0]}, "no bytes of an image in row 1"),
        ({"image": [b"no image"], "label": [0]}, "The image row 1 of .* is damaged"),
        ({"image": [parquet.image_cell(PIXELS[0])], "label": [-1]}, "A test split often has -1"),
        ({"img": [parquet.image_cell(PIXELS[0])], "label": [0]}, "Did you mean 'img'"),
    ],
)
def test_a_table_that_cannot_be_used(tmp_path, columns, message):
    with pytest.raises(HarnessError, match=message):
        list(data.ImageTable(parquet.write(tmp_path / "t.parquet", **columns), label="label"))


def test_a_file_that_is_cut_short_or_missing(tmp_path):
    path = parquet.write(tmp_path / "t.parquet", image=[parquet.image_cell(PIXELS[0])])
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(HarnessError, match=r"t\.parquet is damaged, or is not a Parquet file"):
        list(data.ImageTable(path))
    with pytest.raises(HarnessError, match="No file matches"):
        list(data.ImageTable(tmp_path / "train-*.parquet"))
