"""data.Coco and data.Yolo, on the files as tools write them."""

import json

import numpy as np
import pytest
from PIL import Image

from harness import HarnessError, checks, data, decoders, metrics
from harness.data.dataset import digest_source, stream_samples
from tests.support import scenes
from tests.support.subjects import measure

MAP = metrics.MeanAveragePrecision(decode=decoders.YoloV8())
EXPECTED = [[(index, list(box)) for index, box in objects] for _, objects in scenes.SCENES]


def objects(dataset):
    return [list(zip(label["classes"].tolist(), label["boxes"].round(6).tolist(), strict=True)) for _, label in dataset]


def refusal(dataset):
    with pytest.raises(HarnessError) as caught:
        list(dataset)
    return str(caught.value)


def test_coco_gives_corners_and_indices_sorted_by_id(tmp_path):
    dataset = data.Coco(*scenes.write_coco(tmp_path, lambda document: document["images"].reverse()))
    assert objects(dataset) == EXPECTED
    assert next(iter(dataset))[1]["class_names"].tolist() == scenes.CLASSES


@pytest.mark.parametrize(
    "options",
    [
        {"resize": (64, 64)},
        {"resize": 64, "letterbox": True},
        {"resize": (64, 64), "letterbox": True, "interpolation": "nearest"},
        {"resize": (32, 64), "crop": 64},
    ],
    ids=str,
)
@pytest.mark.parametrize("kind", ["coco", "yolo"])
def test_boxes_go_back_to_the_original_image(tmp_path, kind, options):
    if kind == "coco":
        dataset = data.Coco(*scenes.write_coco(tmp_path), **options)
    else:
        dataset = data.Yolo(scenes.write_yolo(tmp_path), **options)
    observed = measure(checks.Accuracy(MAP), scenes.yolo_detector(tmp_path / "m.onnx"), evaluation=dataset)
    assert observed.metrics == {"map": 1}


def test_a_letterbox_has_grey_margins(tmp_path):
    pixels, _ = next(iter(data.Coco(*scenes.write_coco(tmp_path), resize=64, letterbox=True, scale=1)))
    # The picture is 128 by 64, so it fills the rows 16 to 48.
    assert pixels.shape == (3, 64, 64)
    assert pixels[:, [0, 15, 16, 47, 48, 63], 0].tolist() == [[114, 114, 0, 0, 114, 114]] * 3


@pytest.mark.parametrize(("channels", "paper"), [("RGB", [250, 240, 230]), ("L", [242])])
@pytest.mark.parametrize(("width", "ink_columns"), [(40, 8), (400, 1)])
def test_a_line_has_the_full_height_and_its_own_background_after_it(tmp_path, channels, paper, width, ink_columns):
    line = Image.new("RGB", (width, 10), (250, 240, 230))
    line.paste("black", (0, 0, 4, 10))
    line.save(tmp_path / "line.png")
    options = {"resize": (20, 100), "channels": channels, "scale": 1, "interpolation": "nearest"}
    pixels = next(iter(data.ImageFolder(tmp_path, letterbox="line", **options)))
    assert pixels.shape == (len(paper), 20, 100)
    assert not pixels[:, :, :ink_columns].any()
    assert np.unique(pixels[:, :, ink_columns:].T.reshape(-1, len(paper)), axis=0).tolist() == [paper]


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("is_annotated_as_stored", [False, True])
def test_exif_rotation(tmp_path, orientation, is_annotated_as_stored):
    size, (index, box) = (128, 64), (0, (8, 16, 56, 40))
    # These are the inverses of what the EXIF standard says a viewer does.
    turns = [
        None,
        "FLIP_LEFT_RIGHT",
        "ROTATE_180",
        "FLIP_TOP_BOTTOM",
        "TRANSPOSE",
        "ROTATE_90",
        "TRANSVERSE",
        "ROTATE_270",
    ]
    stored = scenes.draw(size, [(index, box)])
    if orientation > 1:
        stored = stored.transpose(Image.Transpose[turns[orientation - 1]])
    exif = Image.Exif()
    exif[0x0112] = orientation
    stored.save(tmp_path / "0.png", exif=exif)
    annotated = (size, [(index, box)])
    if is_annotated_as_stored and orientation >= 5:
        annotated = (stored.size, [(index, stored.getbbox())])
    (tmp_path / "a.json").write_text(json.dumps(scenes.coco_document([annotated])))
    ((pixels, label),) = data.Coco(tmp_path, tmp_path / "a.json")
    assert label["boxes"].tolist() == [list(box)]
    assert pixels[0, 16:40, 8:56].sum() == pixels.sum() == 24 * 48


def set_first(key, **fields):
    return lambda document: document[key][0].update(fields)


def to_shares(document):
    for annotation in document["annotations"]:
        annotation["bbox"] = [number / 256 for number in annotation["bbox"]]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (set_first("images", file_name="gone.png"), "images/gone.png does not exist"),
        (set_first("images", width=100), "images/0.png is 128x64 pixels, and .*instances.json says that it is 100x64"),
        (set_first("images", id=10), 'instances.json, two of the "images" have the id 10'),
        (set_first("annotations", bbox=[100, 8, 48, 32]), r"to \(148, 40\) lies outside its image .*0.png"),
        (set_first("annotations", bbox=[8, 8, -4, 32]), 'an annotation of 0.png has the "bbox"'),
        (set_first("annotations", bbox=None), 'an annotation of 0.png has the "bbox" None'),
        (set_first("annotations", category_id=7), "instances.json, an annotation of 0.png has the category 7"),
        (set_first("annotations", image_id=7), "instances.json, an annotation is of the image 7"),
        (lambda document: document.pop("categories"), "instances.json is not a COCO file"),
        (to_shares, "instances.json look like shares"),
    ],
)
def test_bad_coco_annotations_name_the_file(tmp_path, change, words):
    with pytest.raises(HarnessError, match=words):
        list(data.Coco(*scenes.write_coco(tmp_path, change)))


def as_other_tools_write(document):
    for image in document["images"]:
        image.update(id=str(image["id"]), file_name=f"C:\\work\\{image['file_name']}", width=0)
    for annotation in document["annotations"]:
        annotation["category_id"] = float(annotation["category_id"])
        del annotation["iscrowd"], annotation["id"], annotation["area"]


def test_coco_as_other_tools_write_it(tmp_path):
    assert objects(data.Coco(*scenes.write_coco(tmp_path, as_other_tools_write))) == EXPECTED


def test_preprocessing_changes_the_source_and_not_the_fingerprint(tmp_path):
    paths = scenes.write_coco(tmp_path)
    plain, boxed = data.Coco(*paths, resize=64), data.Coco(*paths, resize=64, letterbox=True)

    def digests(dataset):
        return digest_source(dataset, tmp_path), [sample.stored_digest for sample in stream_samples(dataset, tmp_path)]

    source, samples = digests(plain)
    assert (digests(boxed)[0] == source, digests(boxed)[1] == samples) == (False, True)
    scenes.write_coco(tmp_path, set_first("annotations", iscrowd=1))
    assert (digests(plain)[0] == source, digests(plain)[1] == samples) == (False, False)


def test_a_split_has_every_image_once(tmp_path):
    first, rest = data.Coco(*scenes.write_coco(tmp_path)).split(2)
    assert (len(objects(first)), sorted(objects(first) + objects(rest))) == (2, sorted(EXPECTED))


def test_a_map_that_resizes_is_refused_and_one_that_does_not_is_not(tmp_path):
    model = scenes.yolo_detector(tmp_path / "m.onnx")
    paths = scenes.write_coco(tmp_path)
    same_size = data.Coco(*paths, resize=(64, 64), scale=1).map(lambda image: image / 255)
    assert measure(checks.Accuracy(MAP), model, evaluation=same_size).metrics == {"map": 1}
    with pytest.raises(HarnessError, match=r"0\.png: `map` changed the size"):
        measure(
            checks.Accuracy(MAP), model, evaluation=data.Coco(*paths, resize=(128, 128)).map(lambda x: x[:, ::2, ::2])
        )


@pytest.mark.parametrize(
    ("options", "words"),
    [({"resise": 64}, "Did you mean 'resize'"), ({"letterbox": True}, "resize=640"), ({"letterbox": 64}, "resize=640")],
)
def test_wrong_options(options, words):
    with pytest.raises(HarnessError, match=words):
        data.Coco("images", "instances.json", **options)


@pytest.mark.parametrize(
    "settings",
    [
        "path: /on/another/machine\nval: images/val\nnames:\n  1: green\n  0: red\n  2: blue",
        "val: ../images/val\nnc: 3",
        "valid: [images/val]",
        "path: .\nval: list.txt",
    ],
)
def test_forms_of_data_yaml(tmp_path, settings):
    scenes.write_yolo(tmp_path).write_text(settings)
    (tmp_path / "list.txt").write_text("".join(f"./images/val/{number}.png\r\n" for number in range(6)))
    assert objects(data.Yolo(tmp_path / "data.yaml")) == objects(data.Yolo(tmp_path)) == EXPECTED


def test_a_yolo_folder_with_no_yaml_and_no_file_for_an_empty_image(tmp_path):
    scenes.write_yolo(tmp_path, subset=".").unlink()
    (tmp_path / "labels/3.txt").unlink()
    (tmp_path / "labels/classes.txt").write_text("red\ngreen\nblue\n")
    assert objects(data.Yolo(tmp_path)) == EXPECTED
    assert next(iter(data.Yolo(tmp_path)))[1]["class_names"].tolist() == scenes.CLASSES


@pytest.mark.parametrize(
    "line",
    [
        "\ufeff2\t0.5\t0.5\t0.5\t0.625\r\n\r\n",
        "2,0.5,0.5,0.5,0.625",
        "2, 0.5, 0.5, 0.5, 0.625",
        "2.0 0,5 0,5 0,5 0,625",
        "2 0.25 0.1875 0.75 0.5 0.5 0.8125",
    ],
)
def test_forms_of_a_yolo_line(tmp_path, line):
    path = scenes.write_yolo(tmp_path)
    (tmp_path / "labels/val/1.txt").write_text(line, encoding="utf-8")
    assert objects(data.Yolo(path)) == EXPECTED


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("3 0.5 0.5 0.1 0.1", "has the class 3, and the dataset's classes are 0 to 2"),
        ("red 0.5 0.5 0.1 0.1", "has 'red', which is not a number"),
        ("0 32 32 10 10", "has 32, which lies outside the image"),
        ("0 0.9 0.5 0.5 0.1", "lies outside its image"),
        ("0 0.5 0.5 0.1 0.1 0.9", "has 5 numbers after its class"),
    ],
)
def test_a_bad_yolo_line_names_its_file(tmp_path, line, words):
    path = scenes.write_yolo(tmp_path)
    (tmp_path / "labels/val/1.txt").write_text(line)
    message = refusal(data.Yolo(path))
    assert "labels/val/1.txt" in message
    assert words in message


def test_missing_yolo_files(tmp_path):
    path = scenes.write_yolo(tmp_path)
    assert "names no images for 'test'" in refusal(data.Yolo(path, subset="test"))
    (tmp_path / "images/val/1.png").unlink()
    assert "labels/val/1.txt has no image" in refusal(data.Yolo(path))
    (tmp_path / "labels").rename(tmp_path / "annotations")
    assert "has a label file" in refusal(data.Yolo(path))


def test_a_damaged_image_is_named(tmp_path):
    images, annotations = scenes.write_coco(tmp_path)
    (images / "2.png").write_bytes((images / "2.png").read_bytes()[:80])
    assert "2.png is damaged" in refusal(data.Coco(images, annotations))
    assert np.isfinite(next(iter(data.Coco(images, annotations)))[0]).all()
