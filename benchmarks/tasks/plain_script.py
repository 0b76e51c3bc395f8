"""What an engineer would write with no harness: mAP or mIoU, with Pillow, ONNX Runtime, NumPy and pycocotools.

    python -m benchmarks.tasks.plain_script detection|segmentation FOLDER

It prints the figure as its last line.
"""

import os
import sys
from pathlib import Path

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

import numpy as np
import onnxruntime
from PIL import Image


def measure_map(folder: Path) -> float:
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

    from model_suites.fastestdet import SIDE, decode

    coco = COCO(folder / "instances.json")
    category_ids = sorted(coco.cats)
    session = onnxruntime.InferenceSession(folder / "detection.onnx")
    results = []
    for image_id, entry in coco.imgs.items():
        image = Image.open(folder / "images" / entry["file_name"]).convert("RGB")
        pixels = np.asarray(image.resize((SIDE, SIDE), Image.Resampling.BILINEAR))
        feed = pixels[..., ::-1].transpose(2, 0, 1)[None].astype(np.float32, order="C") / 255
        (output,) = session.run(None, {"input.1": feed})
        found = decode(output, None)
        boxes = found["boxes"].clip(0, SIDE) * np.tile(image.size, 2) / SIDE
        boxes[:, 2:] -= boxes[:, :2]
        for box, score, index in zip(boxes.tolist(), found["scores"].tolist(), found["classes"], strict=True):
            results.append({"image_id": image_id, "category_id": category_ids[index], "bbox": box, "score": score})
    evaluation = COCOeval(coco, coco.loadRes(results), "bbox")
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summarize()
    return evaluation.stats[0]


def measure_miou(folder: Path) -> float:
    session = onnxruntime.InferenceSession(folder / "segmentation.onnx")
    confusion = np.zeros(4, np.int64)
    for path in sorted((folder / "images").iterdir()):
        image = Image.open(path).convert("RGB").resize((256, 256), Image.Resampling.BILINEAR)
        (output,) = session.run(None, {"input_1:0": np.asarray(image, np.float32)[None] / 255})
        mask = np.asarray(
            Image.open(folder / "masks" / f"{path.stem}.png").resize((256, 256), Image.Resampling.NEAREST)
        )
        is_counted = mask != 255
        confusion += np.bincount(2 * mask[is_counted] + (output[0, ..., 0] > 0.5)[is_counted], minlength=4)
    matrix = confusion.reshape(2, 2)
    right = np.diag(matrix)
    return (right / (matrix.sum(axis=0) + matrix.sum(axis=1) - right)).mean()


if __name__ == "__main__":
    task, folder_name = sys.argv[1:]
    measure = {"detection": measure_map, "segmentation": measure_miou}[task]
    print(measure(Path(folder_name)))
