"""The parts of a first suite that are particular to detection, segmentation and speech.

Where the metric needs a function that only the user can write, the suite works without it, and a comment shows where
the function goes.
"""

from harness.scaffold.annotated_data import AnnotatedData
from harness.scaffold.image_guessing import guess_detector_options, guess_segmenter_options
from harness.scaffold.output_guessing import MASK_METRIC, guess_decoder, has_one_score_per_pixel, is_map, read_outputs
from harness.scaffold.sound_guessing import configure_sound
from harness.scaffold.source import NoteKind, SuiteSource

_DETECTION_HINT = [
    "# To gate mAP, fill in this function, import metrics and decoders, and add to the checks:",
    "#     checks.Accuracy(metrics.MeanAveragePrecision(decode=decode))",
    "# def decode(outputs, inputs):  # One sample, with no batch axis.",
    "#     boxes, scores, classes = ...  # Boxes are x1, y1, x2, y2 in the pixels of the model's input.",
    "#     return decoders.nms(boxes, scores, classes)",
]
_SEGMENTATION_HINT = [
    "# To gate mIoU, fill in this function, import metrics, and add to the checks:",
    "#     checks.Accuracy(metrics.MeanIoU(decode=decode))",
    "# def decode(outputs, inputs):  # One sample, with no batch axis.",
    "#     return ...  # A class for each pixel, such as outputs[0].argmax(0).",
]
_SPEECH_HINT = [
    "# To gate the word error rate, fill in this function, make it the suite's `postprocess`, and add to the checks:",
    "#     checks.Accuracy()",
    "# def transcribe(outputs, inputs):  # One sample, with no batch axis.",
    '#     return {"text": ..., **outputs}',
]


def configure_annotated_data(suite_source: SuiteSource, data: AnnotatedData) -> None:
    """Give the suite its dataset, and `Accuracy` if the model's outputs can be decoded with no help from the user."""
    if data.class_name == "Audio":
        configure_sound(suite_source, data.paths[0])
        if not suite_source.functions:  # A piece that is cut from a sound has no transcript.
            suite_source.accuracy_hint = _SPEECH_HINT
    elif data.class_name == "Masks":
        _configure_segmentation(suite_source, data)
    else:
        _configure_detection(suite_source, data)


def _configure_detection(suite_source: SuiteSource, data: AnnotatedData) -> None:
    decoder = guess_decoder(suite_source.model)
    suite_source.set_dataset(data.class_name, data.paths, guess_detector_options(suite_source, data.paths[0]))
    suite_source.accuracy_hint = _DETECTION_HINT
    if decoder is not None:
        decode = decoder.format_source()
        suite_source.add_first_check("accuracy", f"checks.Accuracy(metrics.MeanAveragePrecision(decode={decode}))")
        suite_source.add_note(NoteKind.GUESS, f"The decoder is a guess from the model's outputs: {decode}.")


def _configure_segmentation(suite_source: SuiteSource, data: AnnotatedData) -> None:
    options = guess_segmenter_options(suite_source, data.paths[0])
    suite_source.set_dataset(data.class_name, data.paths, options)
    suite_source.accuracy_hint = _SEGMENTATION_HINT
    outputs = read_outputs(suite_source.model)
    if len(outputs) != 1 or not is_map(outputs[0]):
        return
    if has_one_score_per_pixel(outputs[0]):
        metric = MASK_METRIC
        suite_source.add_note(
            NoteKind.GUESS, "A pixel is taken for class 1 above 0.5. If the model gives logits, make that 0."
        )
    else:
        metric = "metrics.MeanIoU()"
    suite_source.add_first_check("accuracy", f"checks.Accuracy({metric})")
