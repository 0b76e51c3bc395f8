"""The small models and data that the guides name. The baselines in tests/compatibility/kinds depend on them too."""

import shutil

import numpy as np

from tests.support import decoders, exports, scenes
from tests.support.models import linear, node, save
from tests.support.recipes import normal


def write_language_model(folder):
    """The exports and the text that the guide to language models reads."""
    decoders.copy_export("past", folder / "smollm-onnx")
    decoders.copy_export("stateful", folder / "smollm-openvino")
    (folder / "wiki.txt").write_text((decoders.EXPORTS / "text.txt").read_text() * 25)


def write_detector(folder):
    scenes.write_coco(folder)
    scenes.write_yolo(folder)
    shutil.copyfile(scenes.yolo_detector(folder / "yolo.onnx"), folder / "yolo-shipped.onnx")


def write_segmenter(folder):
    scenes.write_masks(folder)
    scenes.segmenter(folder / "segmenter.onnx")


def write_denoiser(folder):
    clean = np.float32(normal(0, 4, 1, 8, 8) > 0)
    np.savez(folder / "pairs.npz", clean=clean, noisy=clean + normal(1, 4, 1, 8, 8) / 10)
    shape = ["n", 1, 8, 8]
    model = save(folder / "denoiser.onnx", [node("Relu", "noisy", "clean")], {"noisy": shape}, {"clean": shape}, {})
    shutil.copyfile(model, folder / "denoiser-shipped.onnx")


def write_speech(folder):
    exports.whisper(folder / "whisper-onnx")
    exports.write_clips(folder / "LJSpeech")


def write_translator(folder):
    exports.t5(folder / "t5-onnx")
    exports.write_pairs(folder / "pairs.tsv")


def write_pipeline(folder):
    linear(folder / "embed.onnx", normal(0, 6, 16))
    linear(folder / "step.onnx", normal(1, 16, 16) / 8)
    np.savez(folder / "samples.npz", x=normal(2, 12, 6))
