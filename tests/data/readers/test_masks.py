import numpy as np
import pytest
from PIL import Image

from harness import HarnessError, checks, data
from tests.support import scenes
from tests.support.subjects import measure

FIRST_MASK = scenes.draw_mask(*scenes.SCENES[0])


def with_palette(mask):
    image = Image.fromarray(mask)
    image.putpalette(np.random.default_rng(0).integers(0, 256, 768).tolist())
    return image


@pytest.mark.parametrize(
    "convert",
    [
        with_palette,
        Image.fromarray,
        lambda mask: Image.fromarray(mask.astype(np.uint16)),
        lambda mask: Image.fromarray(mask).convert("RGBA"),
        lambda mask: Image.fromarray(mask).convert("LA"),
    ],
    ids=["palette", "grey", "16 bits", "grey as colours", "grey with alpha"],
)
def test_forms_of_a_mask(tmp_path, convert):
    images, masks = scenes.write_masks(tmp_path)
    (masks / "0.png").unlink()
    convert(FIRST_MASK).save(masks / "0.PNG")
    _, mask = next(iter(data.Masks(images, masks, resize=(8, 8))))
    assert np.array_equal(mask, FIRST_MASK)


@pytest.mark.parametrize(
    "options", [{"resize": (64, 64)}, {"resize": 64, "crop": 64}, {"resize": 64, "letterbox": True}]
)
def test_the_mask_follows_the_preprocessing(tmp_path, options):
    dataset = data.Masks(*scenes.write_masks(tmp_path), interpolation="nearest", **options)
    assert measure(checks.Accuracy(), scenes.segmenter(tmp_path / "m.onnx"), evaluation=dataset).metrics == {"miou": 1}


def test_the_margins_of_a_letterbox_do_not_count(tmp_path):
    _, mask = next(iter(data.Masks(*scenes.write_masks(tmp_path), resize=64, letterbox=True)))
    assert np.array_equal(mask, np.pad(FIRST_MASK, [(32, 32), (0, 0)], constant_values=255))


def test_relabel_swaps_at_once(tmp_path):
    _, mask = next(iter(data.Masks(*scenes.write_masks(tmp_path), relabel={1: 2, 2: 1})))
    assert np.array_equal(mask, np.array([0, 2, 1])[FIRST_MASK])


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda path: path.unlink(), "images/0.png has no mask"),
        (lambda path: (path.parents[1] / "images/0.png").unlink(), "masks/0.png has no image"),
        (lambda path: Image.new("L", (64, 64)).save(path), "masks/0.png is 64x64 pixels, and its image .* is 128x64"),
        (lambda path: scenes.draw(*scenes.SCENES[0]).save(path), "masks/0.png has colours"),
        (lambda path: Image.fromarray(FIRST_MASK).save(path, "JPEG"), "masks/0.png is a JPEG"),
        (lambda path: path.write_text("no image"), "masks/0.png is damaged"),
    ],
)
def test_bad_masks_name_the_file(tmp_path, damage, words):
    images, masks = scenes.write_masks(tmp_path)
    damage(masks / "0.png")
    with pytest.raises(HarnessError, match=words):
        list(data.Masks(images, masks))


def test_an_unknown_class_names_its_mask(tmp_path):
    images, masks = scenes.write_masks(tmp_path)
    Image.new("L", (64, 128), 7).save(masks / "1.png")
    dataset = data.Masks(images, masks, resize=(64, 64))
    with pytest.raises(HarnessError, match=r"masks/1.png\): The mask has the class 7, and the model's .* 0 to 3"):
        measure(checks.Accuracy(), scenes.segmenter(tmp_path / "m.onnx"), evaluation=dataset)
