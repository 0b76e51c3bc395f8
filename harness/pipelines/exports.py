"""The folder in which optimum exports a model with an encoder and a decoder, such as Whisper or T5."""

import os
from collections.abc import Collection, Mapping
from pathlib import Path

from harness.core.errors import HarnessError
from harness.core.text import display_path

ENCODER = "encoder"
DECODER = "decoder"
# The decoder for every token after the first, where that is a file of its own.
DECODER_WITH_PAST = "decoder_with_past"

MERGED_DECODER_FILE = "decoder_model_merged.onnx"
_ONNX_FILES = {
    ENCODER: "encoder_model.onnx",
    DECODER: "decoder_model.onnx",
    DECODER_WITH_PAST: "decoder_with_past_model.onnx",
}
_IR_FILES = {part: f"openvino_{Path(name).stem}.xml" for part, name in _ONNX_FILES.items()}


def is_export_folder(folder: Path) -> bool:
    """Return whether a path is a folder with the encoder of such an export, and some decoder. No file is opened."""
    return _locate_export(folder) is not None


def find_encoder(folder: Path) -> Path | None:
    """Return the file of the encoder of the export in a folder, or None if the folder is no such export."""
    paths = _locate_export(folder)
    if paths is None:
        return None
    return paths[ENCODER]


def find_export_parts(folder: Path) -> dict[str, Path] | None:
    """Return the file of each part of the export in a folder, or None if the folder is no such export.

    optimum writes the ONNX decoder both as two files and as one that merges them under an If. `harness blame`
    takes an If for one layer, so the two files are preferred.
    """
    paths = _locate_export(folder)
    if paths is None:
        return None
    merged_decoder = paths[ENCODER].with_name(MERGED_DECODER_FILE)
    has_both_decoders = _exists(paths[DECODER]) and _exists(paths[DECODER_WITH_PAST])
    if not has_both_decoders and paths[ENCODER].suffix == ".onnx" and _exists(merged_decoder):
        return {ENCODER: paths[ENCODER], DECODER: merged_decoder}
    if not _exists(paths[DECODER]):
        raise HarnessError(
            f"The export {display_path(folder)} has an encoder, and no {paths[DECODER].name}.",
            "Export it again, or give the suite a dict with the path of each part.",
        )
    return {part: path for part, path in paths.items() if _exists(path)}


def find_unused_decoder(parts: Mapping[str, Path]) -> Path | None:
    """Return the merged decoder beside the parts of an export, if it has one that is none of them."""
    merged_decoder = parts[ENCODER].with_name(MERGED_DECODER_FILE)
    if merged_decoder in parts.values() or not _exists(merged_decoder):
        return None
    return merged_decoder


def are_export_parts(names: Collection[str]) -> bool:
    """Return whether these are the names of the parts that the built-in pipeline calls."""
    return {ENCODER, DECODER} <= set(names) <= set(_ONNX_FILES)


def _locate_export(folder: Path) -> dict[str, Path] | None:
    """Return the path that each part would have. A hub's repository has its ONNX files in a folder "onnx"."""
    for model_folder, files in ((folder, _ONNX_FILES), (folder, _IR_FILES), (folder / "onnx", _ONNX_FILES)):
        paths = {part: model_folder / name for part, name in files.items()}
        # An encoder that is alone in its folder is an ordinary model.
        if _exists(paths[ENCODER]) and any(model_folder.glob(f"*decoder*{paths[ENCODER].suffix}")):
            return paths
    return None


def _exists(path: Path) -> bool:
    """Return whether a file is there. A broken link counts, so that opening it reports it."""
    return os.path.lexists(path)
