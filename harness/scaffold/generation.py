"""The parts of a first suite that are particular to the export of an encoder and a decoder, such as Whisper or T5."""

from pathlib import Path
from typing import Any

from harness.data.readers.transcripts import find_table
from harness.pipelines.exports import ENCODER, find_export_parts, find_unused_decoder
from harness.recipes.validation import is_quantized
from harness.scaffold.annotated_data import find_annotated_data
from harness.scaffold.data_guessing import TextOptions, configure_with_data, find_tokenizer
from harness.scaffold.output_guessing import takes_images
from harness.scaffold.source import NoteKind, RecipeSource, SuiteSource

# These quantize the weights of the matrix products, and need no calibration data.
_RECIPES = {
    "onnx": RecipeSource("int8", ['int8 = recipes.Dynamic(op_types_to_quantize=["MatMul"], per_channel=True)']),
    "ir": RecipeSource("int8", ["int8 = recipes.NncfWeights()"]),
}


def configure_generation(suite_source: SuiteSource, folder: Path, data: Path | None, columns: TextOptions) -> None:
    """Give the suite of an export its data, if there are any, its checks and its recipe. Its `model` is the encoder."""
    suite_source.export_folder = folder
    encoder = suite_source.model
    if data is not None:
        _configure_data(suite_source, data, columns)

    unused_decoder = find_unused_decoder(find_export_parts(folder) or {ENCODER: encoder.path})
    if unused_decoder is not None:
        suite_source.add_note(
            NoteKind.GAP,
            f"It gates the two decoders, and not {unused_decoder.name}. If you ship that one, give the model as "
            '{"encoder": PATH, "decoder": PATH}.',
        )


def _configure_data(suite_source: SuiteSource, data: Path, columns: TextOptions) -> None:
    encoder = suite_source.model
    annotated = find_annotated_data(data, prefers_masks=False)
    if annotated is not None and annotated.class_name == "Audio":
        has_labels = data.is_file() or find_table(data) is not None
        suite_source.set_dataset("Audio", [data], options={})
        metric = "metrics.Wer()"
    elif takes_images(encoder):
        configure_with_data(suite_source, data, columns)
        has_labels = False  # Those of images are classes, and no texts.
        metric = "metrics.Cer()"
    else:
        has_labels = columns.label is not None
        suite_source.set_dataset("Text", [data], _choose_text_options(encoder.path, data, columns))
        suite_source.add_note(
            NoteKind.GUESS, "If the model needs words before each text, as T5 does, give data.Text a `prefix`."
        )
        metric = "metrics.Bleu()"

    if not is_quantized(encoder):
        suite_source.recipe_choices = [_RECIPES[encoder.format]]
    suite_source.add_first_check("fidelity", "checks.Fidelity()")
    if has_labels:
        suite_source.add_first_check("accuracy", f"checks.Accuracy({metric})")
    elif suite_source.recipe_names:
        suite_source.add_first_check("agreement", f"checks.Agreement({metric})")


def _choose_text_options(encoder_path: Path, data: Path, columns: TextOptions) -> dict[str, Any]:
    options: dict[str, Any] = {"tokenizer": find_tokenizer(encoder_path, data, columns)}
    if columns.text:
        options["text"] = columns.text[0]
    if columns.label is not None:
        options["target"] = columns.label
    return options
