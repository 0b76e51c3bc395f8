"""The parts of a first suite that are particular to detection, segmentation and speech.

Where the metric needs a function that only the user can write, the suite works without it, and a comment shows where
the function goes.
"""

from harness.core.errors import HarnessError
from harness.core.text import display_path
from harness.language.companions import read_companion_config
from harness.scaffold.annotated_data import AnnotatedData
from harness.scaffold.array_guessing import NPZ_REMEDY, describe_inputs
from harness.scaffold.image_guessing import guess_detector_options, guess_segmenter_options
from harness.scaffold.image_settings import PREPROCESSOR_CONFIG
from harness.scaffold.output_guessing import MASK_METRIC, guess_decoder, has_one_score_per_pixel, is_map, read_outputs
from harness.scaffold.source import NoteKind, SuiteSource

# A batch of sounds with an axis for their one channel.
_SOUND_WITH_CHANNELS_RANK = 3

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
        _configure_sound(suite_source, data)
    elif data.class_name == "Masks":
        _configure_segmentation(suite_source, data)
    else:
        _configure_detection(suite_source, data)


def _configure_sound(suite_source: SuiteSource, data: AnnotatedData) -> None:
    if len(suite_source.model.signature.inputs) > 1:
        raise HarnessError(
            f"{display_path(data.paths[0])} is read as sound, which gives one waveform for each sample, but the model "
            f"takes {describe_inputs(suite_source.model)}.",
            f"{NPZ_REMEDY} If the model has a state, save that of each step of a real run.",
        )
    suite_source.accuracy_hint = _SPEECH_HINT
    rate = read_companion_config(suite_source.model.path, PREPROCESSOR_CONFIG).get("sampling_rate")
    if type(rate) is int:
        suite_source.set_dataset(data.class_name, data.paths, {"rate": rate})
        suite_source.add_note(NoteKind.FINDING, f"The sound's rate is from {PREPROCESSOR_CONFIG}.")
    else:
        suite_source.set_dataset(data.class_name, data.paths, options={})
        suite_source.add_note(
            NoteKind.GUESS, "The sound is resampled to 16,000 values in a second. If need be, give it `rate`."
        )
    shape = suite_source.model.signature.inputs[0].shape or ()
    if len(shape) == _SOUND_WITH_CHANNELS_RANK and 1 in shape[1:]:
        sample_shape = "1, -1" if shape[1] == 1 else "-1, 1"
        suite_source.dataset = f"{suite_source.dataset}.map(lambda sound: sound.reshape({sample_shape}))"


def _configure_detection(suite_source: SuiteSource, data: AnnotatedData) -> None:
    decoder = guess_decoder(suite_source.model)
    suite_source.set_dataset(data.class_name, data.paths, guess_detector_options(suite_source, data.paths[0]))
    suite_source.accuracy_hint = _DETECTION_HINT
    if decoder is not None:
        suite_source.add_first_check(
            "accuracy", f"checks.Accuracy(metrics.MeanAveragePrecision(decode=decoders.{decoder.class_name}()))"
        )
        suite_source.add_note(
            NoteKind.GUESS, f"The decoder is a guess from the model's outputs: decoders.{decoder.class_name}."
        )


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
