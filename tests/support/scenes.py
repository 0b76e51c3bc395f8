"""Pictures of coloured rectangles with their annotations, and a detector and a segmenter that really find them."""

import json
from pathlib import Path

import numpy as np
from onnx import TensorProto
from PIL import Image

from tests.support.models import node, save

CLASSES = ["red", "green", "blue"]
# The ids have gaps, and the file lists them in another order.
CATEGORY_IDS = [2, 5, 90]
SIDE = 64
ANCHORS = 128
# For each picture, its width and height, and the class and the corners of each rectangle.
SCENES = [
    ((128, 64), [(0, (8, 8, 56, 40)), (1, (72, 16, 120, 56))]),
    ((64, 128), [(2, (16, 24, 48, 104))]),
    ((128, 128), [(0, (64, 64, 128, 128)), (1, (8, 8, 40, 48)), (2, (72, 8, 112, 40))]),
    ((96, 96), []),
    ((256, 128), [(1, (32, 32, 160, 96))]),
    ((64, 64), [(0, (10, 20, 50, 60))]),
]


def draw_mask(size, objects):
    """0 is the background, and the colours follow from 1."""
    mask = np.zeros(size[::-1], np.uint8)
    for index, (left, top, right, bottom) in objects:
        mask[top:bottom, left:right] = index + 1
    return mask


def draw(size, objects):
    palette = np.array([[0, 0, 0], [255, 0, 0], [0, 255, 0], [0, 0, 255]], np.uint8)
    return Image.fromarray(palette[draw_mask(size, objects)])


def write_images(folder, scenes=SCENES):
    folder.mkdir(parents=True, exist_ok=True)
    for number, scene in enumerate(scenes):
        draw(*scene).save(folder / f"{number}.png")


def coco_document(scenes=SCENES):
    images, annotations = [], []
    for number, ((width, height), objects) in enumerate(scenes):
        images.append({"id": 10 * number, "file_name": f"{number}.png", "width": width, "height": height})
        for index, (left, top, right, bottom) in objects:
            box = [left, top, right - left, bottom - top]
            entry = {"image_id": 10 * number, "category_id": CATEGORY_IDS[index], "bbox": box, "iscrowd": 0}
            annotations.append({"id": len(annotations) + 1, "area": box[2] * box[3], **entry})
    categories = [{"id": number, "name": name} for number, name in zip(CATEGORY_IDS, CLASSES, strict=True)]
    return {"images": images, "annotations": annotations, "categories": categories[::-1]}


def write_coco(folder, change=lambda document: None):
    """It gives the arguments of data.Coco."""
    write_images(folder / "images")
    document = coco_document()
    change(document)
    (folder / "instances.json").write_text(json.dumps(document))
    return folder / "images", folder / "instances.json"


def write_yolo(folder, subset="val"):
    write_images(folder / "images" / subset)
    (folder / "labels" / subset).mkdir(parents=True, exist_ok=True)
    for number, ((width, height), objects) in enumerate(SCENES):
        lines = []
        for index, (left, top, right, bottom) in objects:
            centre = f"{(left + right) / 2 / width} {(top + bottom) / 2 / height}"
            lines.append(f"{index} {centre} {(right - left) / width} {(bottom - top) / height}\n")
        (folder / "labels" / subset / f"{number}.txt").write_text("".join(lines))
    (folder / "data.yaml").write_text(f"train: images/{subset}\nval: images/{subset}\nnames: [red, green, blue]\n")
    return folder / "data.yaml"


def write_masks(folder):
    """It gives the arguments of data.Masks."""
    write_images(folder / "images")
    (folder / "masks").mkdir(exist_ok=True)
    for number, scene in enumerate(SCENES):
        Image.fromarray(draw_mask(*scene)).save(folder / "masks" / f"{number}.png")
    return folder / "images", folder / "masks"


def colour_weights():
    """A colour's score is its own channel less the others."""
    return (2 * np.eye(3) - 1).astype(np.float32).reshape(3, 3, 1, 1)


def segmenter(path):
    weights = {
        "colours": np.concatenate([np.zeros((1, 3, 1, 1), np.float32), colour_weights()]),
        "bias": np.float32([0.5, 0, 0, 0]),
    }
    nodes = [node("Conv", "image colours bias", "scores", "classify")]
    return save(path, nodes, {"image": ["n", 3, SIDE, SIDE]}, {"scores": ["n", 4, SIDE, SIDE]}, weights)


def _find_boxes():
    """From `image` to `corners` of [1, 4, 3] and `scores` of [1, 3], with a box for each colour."""
    nodes = [
        node("Conv", "image colours", "maps", "find_colours"),
        node("ReduceMax", "maps image_axes", "scores", keepdims=0),
    ]
    for axis, other in (("x", "rows"), ("y", "columns")):
        nodes += [
            node("ReduceMax", f"maps {other}", f"{axis}_profile", keepdims=0),
            node("Greater", f"{axis}_profile half", f"{axis}_has"),
            node("Where", f"{axis}_has ends zero", f"{axis}_ends"),
            node("ReduceMax", f"{axis}_ends rows", f"{axis}2"),
            node("Where", f"{axis}_has starts {axis}2", f"{axis}_starts"),
            node("ReduceMin", f"{axis}_starts rows", f"{axis}1"),
        ]
    nodes += [node("Concat", "x1 y1 x2 y2", "boxes", axis=2), node("Transpose", "boxes", "corners", perm=[0, 2, 1])]
    starts = np.arange(SIDE, dtype=np.float32)
    weights = {"colours": colour_weights(), "starts": starts, "ends": starts + 1}
    weights |= {"half": np.float32(0.5), "zero": np.float32(0), "image_axes": [2, 3], "rows": [2], "columns": [3]}
    return nodes, weights


def yolo_detector(path):
    """It has YOLOv8's output, in which the first three anchors are the three colours."""
    nodes, weights = _find_boxes()
    nodes += [
        node("MatMul", "to_centres corners", "centres"),
        node("Mul", "scores diagonal", "class_scores"),
        node("Concat", "centres class_scores", "anchors", axis=1),
        node("Pad", "anchors pads", "output0"),
    ]
    to_centres = np.float32([[0.5, 0, 0.5, 0], [0, 0.5, 0, 0.5], [-1, 0, 1, 0], [0, -1, 0, 1]])
    weights |= {"to_centres": to_centres, "diagonal": np.eye(3, dtype=np.float32)[None]}
    weights["pads"] = [0, 0, 0, 0, 0, ANCHORS - 3]
    return save(path, nodes, {"image": [1, 3, SIDE, SIDE]}, {"output0": [1, 7, ANCHORS]}, weights)


def nms_detector(path):
    """It has NMS in its graph, and gives as many boxes, scores and labels as it finds."""
    nodes, weights = _find_boxes()
    nodes += [
        node("Mul", "scores diagonal", "class_scores"),
        node("NonMaxSuppression", "boxes class_scores most half half", "kept", "nms"),
        node("Gather", "kept one", "labels", axis=1),
        node("Gather", "kept two", "kept_boxes", axis=1),
        node("Squeeze", "boxes first", "all_boxes"),
        node("Squeeze", "scores first", "all_scores"),
        node("Gather", "all_boxes kept_boxes", "final_boxes"),
        node("Gather", "all_scores kept_boxes", "final_scores"),
    ]
    weights |= {"diagonal": np.eye(3, dtype=np.float32)[None], "most": [9], "one": 1, "two": 2, "first": [0]}
    outputs = {"final_boxes": ["found", 4], "final_scores": ["found"], "labels": (TensorProto.INT64, ["found"])}
    return save(Path(path), nodes, {"image": [1, 3, SIDE, SIDE]}, outputs, weights)


def swap_red_and_green(weight):
    return weight[[1, 0, 2]]


def lose_blue(weight):
    weight[-1] = 0
    return weight
