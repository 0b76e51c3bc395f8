"""The folder in which optimum exports a model with an encoder and a decoder, such as Whisper or T5."""

import os
from collections.abc import Collection, Mapping
from pathlib import Path

from harness.core.errors import HarnessError
from harness.core.text import display_path
from harness.models.export_names import DECODER_STEM, DECODER_WITH_PAST_STEM, ENCODER_STEM, MERGED_DECODER_STEM

ENCODER = "encoder"
DECODER = "decoder"
# The decoder for every token after the first, where that is a file of its own.
DECODER_WITH_PAST = "decoder_with_past"

_STEMS = {ENCODER: ENCODER_STEM, DECODER: DECODER_STEM, DECODER_WITH_PAST: DECODER_WITH_PAST_STEM}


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
    merged_decoder = _locate_merged_decoder(paths[ENCODER])
    has_both_decoders = _exists(paths[DECODER]) and _exists(paths[DECODER_WITH_PAST])
    if not has_both_decoders and paths[ENCODER].suffix == ".onnx" and _exists(merged_decoder):
        return {ENCODER: paths[ENCODER], DECODER: merged_decoder}
    if not _exists(paths[DECODER]):
        raise HarnessError(
            f"The export {display_path(folder)} has an encoder, and no {paths[DECODER].name}.",
            "Export it again, or give the suite a dict with the path of each part.",
        )
    if not _exists(paths[DECODER_WITH_PAST]):
        _refuse_renamed_decoder(paths[DECODER_WITH_PAST])
    return {part: path for part, path in paths.items() if _exists(path)}


def _refuse_renamed_decoder(missing_decoder: Path) -> None:
    """Refuse a decoder with a cache whose name ends otherwise than the encoder's, since it would never run."""
    pattern = f"*{DECODER_WITH_PAST_STEM}*{missing_decoder.suffix}"
    other_decoder = min(missing_decoder.parent.glob(pattern), default=None)
    if other_decoder is not None:
        raise HarnessError(
            f"The name of {display_path(other_decoder)} ends otherwise than that of the encoder.",
            f"If it belongs to that encoder, rename it to {missing_decoder.name}. If not, move it away.",
        )


def require_one_encoder(encoder: Path) -> None:
    """Refuse the folder of a shipped export if it also has a quantized copy, which is likelier the one that ships."""
    other_encoder = min(encoder.parent.glob(f"{encoder.stem}_*{encoder.suffix}"), default=None)
    if other_encoder is not None:
        raise HarnessError(
            f"{display_path(encoder.parent)} has both {encoder.name} and {other_encoder.name}, so it is unclear which "
            "is to be held against the original.",
            "Give the files that you ship a folder of their own, or give the suite a dict with the path of each part.",
        )


def find_unused_decoder(parts: Mapping[str, Path]) -> Path | None:
    """Return the merged decoder beside the parts of an export, if it has one that is none of them."""
    merged_decoder = _locate_merged_decoder(parts[ENCODER])
    if merged_decoder in parts.values() or not _exists(merged_decoder):
        return None
    return merged_decoder


def are_export_parts(names: Collection[str]) -> bool:
    """Return whether these are the names of the parts that the built-in pipeline calls."""
    return {ENCODER, DECODER} <= set(names) <= set(_STEMS)


def _locate_export(folder: Path) -> dict[str, Path] | None:
    """Return the path that each part would have. A hub's repository has its ONNX files in a folder "onnx"."""
    layouts = ((folder, "", ".onnx"), (folder, "openvino_", ".xml"), (folder / "onnx", "", ".onnx"))
    for model_folder, prefix, extension in layouts:
        ending = _find_ending(model_folder, prefix + ENCODER_STEM, extension)
        # An encoder that is alone in its folder is an ordinary model.
        if ending is not None and any(model_folder.glob(f"*decoder*{extension}")):
            return {part: model_folder / f"{prefix}{stem}{ending}" for part, stem in _STEMS.items()}
    return None


def _find_ending(folder: Path, encoder_stem: str, extension: str) -> str | None:
    """Return what follows the stem in the name of a folder's encoder, or None if it has none or several such files.

    optimum's quantizer and optimizer add a word, as in encoder_model_quantized.onnx. A name with none is preferred.
    """
    if _exists(folder / f"{encoder_stem}{extension}"):
        return extension
    encoders = list(folder.glob(f"{encoder_stem}_*{extension}"))
    if len(encoders) != 1:
        return None
    return encoders[0].name.removeprefix(encoder_stem)


def _locate_merged_decoder(encoder: Path) -> Path:
    """Return the path that the merged decoder of an encoder would have, whose name ends alike."""
    if not encoder.name.startswith(ENCODER_STEM):
        return encoder.with_name(f"{MERGED_DECODER_STEM}.onnx")
    return encoder.with_name(encoder.name.replace(ENCODER_STEM, MERGED_DECODER_STEM, 1))


def _exists(path: Path) -> bool:
    """Return whether a file is there. A broken link counts, so that opening it reports it."""
    return os.path.lexists(path)
