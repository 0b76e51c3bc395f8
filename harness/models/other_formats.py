"""What to tell a user who gives a model in a format that the harness does not read."""

from pathlib import Path
from typing import NamedTuple

from harness.core.errors import HarnessError
from harness.core.text import display_path


class _OtherFormat(NamedTuple):
    """What the files of a format are, and how to get an ONNX model or an IR from one."""

    description: str
    remedy: str


_OPTIMUM = "`optimum-cli export onnx --model FOLDER OUT`, or `optimum-cli export openvino` for an IR"
_PYTORCH = _OtherFormat(
    "a PyTorch checkpoint",
    'Load it in PyTorch, and call torch.onnx.export(model, example_inputs, "model.onnx"), or openvino.convert_model '
    "for "
    "an IR. For a YOLO model, run `yolo export model=FILE format=onnx`.",
)
_KERAS = _OtherFormat("a Keras model", 'Load it in Keras, and call model.export("model.onnx", format="onnx").')
_FORMATS_BY_SUFFIX = {
    **dict.fromkeys((".pt", ".pth", ".pt2", ".ckpt"), _PYTORCH),
    **dict.fromkeys((".h5", ".keras"), _KERAS),
    ".safetensors": _OtherFormat(
        "a safetensors file, which has weights but no graph",
        f"If its folder has a config.json from Hugging Face, run {_OPTIMUM}. Otherwise load the weights into their "
        "network, and call torch.onnx.export.",
    ),
    ".gguf": _OtherFormat(
        "a GGUF file, which has the weights of a language model for llama.cpp but no graph",
        f"Take the Hugging Face model that it was made from, and run {_OPTIMUM}.",
    ),
    ".tflite": _OtherFormat(
        "a TensorFlow Lite (LiteRT) model",
        "Run `python -m tf2onnx.convert --tflite FILE --output model.onnx` for an ONNX model, or `ovc FILE` for an IR.",
    ),
    ".pb": _OtherFormat(
        "a TensorFlow graph or SavedModel, or another protobuf file",
        "Run `python -m tf2onnx.convert --saved-model FOLDER --output model.onnx`, with --graphdef for a frozen graph, "
        "or `ovc PATH` for an IR. If it is an ONNX model, rename it to end in .onnx.",
    ),
    ".ort": _OtherFormat(
        "a model in ONNX Runtime's own ORT format, which cannot be converted back",
        "Give the .onnx file that it was made from, which convert_onnx_models_to_ort leaves beside it.",
    ),
}


def refuse_other_format(path: Path) -> None:
    """Raise an error that says what a file is and how to convert it, if its suffix is that of a known other format."""
    other_format = _FORMATS_BY_SUFFIX.get(path.suffix.lower())
    if other_format is not None:
        raise HarnessError(
            f"{display_path(path)} is {other_format.description}. The harness reads .onnx files and OpenVINO .xml "
            f"files.",
            other_format.remedy,
        )
