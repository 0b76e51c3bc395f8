"""The measuring of two models' outputs, with a closer look at each one whose own ratio says little."""

from contextlib import closing
from dataclasses import replace
from typing import NamedTuple

from harness.analysis.compare import confident_values, feature_maps, idle_steps, waveforms
from harness.analysis.compare.class_maps import find_class_axes
from harness.analysis.compare.findings import ComparedData
from harness.analysis.compare.inner_logits import measure_candidate_snr_db, measure_logit_snr_db
from harness.analysis.compare.model_pair import FIRST, SECOND, ModelPair
from harness.analysis.compare.neighbours import compare_neighbours
from harness.analysis.compare.objects import MAX_SOUND_SHARE, ObjectChange, compare_objects, find_decoded_outputs
from harness.analysis.compare.output_kinds import find_outputs_with_frames_last
from harness.analysis.compare.output_tally import OutputHints, describe_outputs
from harness.analysis.compare.outputs import FLOAT_NOISE_DB, MAX_SNR_DB, OutputChange
from harness.analysis.compare.pictures import keeps_grey_images, measure_edit_snr_db
from harness.analysis.compare.ranked_rows import describe_ranked_rows
from harness.analysis.trials import thin_out_tokens
from harness.checks import Fidelity
from harness.checks.pairing import match_output_names
from harness.checks.poor_models import MIN_SOUND_SNR_DB
from harness.core.batch import Outputs, Postprocess
from harness.core.errors import HarnessError
from harness.core.tensors import Port
from harness.data.placement import find_image_size
from harness.models.file import ModelFile
from harness.models.input_uses import InputUses
from harness.models.probability_outputs import find_rounding_steps, find_sigmoid_outputs, find_single_class_outputs
from harness.models.varying_shapes import has_detection_output, selects_results
from harness.runtimes import OnnxRuntime

# The first run has the seed 0. ONNX Runtime draws the same numbers for that as for 1.
_OTHER_SEED = 100_000
# Samples by steps.
_TOKENS_RANK = 2
_IMAGE_RANK = 4
# A line of text is at least this many times as wide as it is high.
_MIN_LINE_ASPECT = 2


class Measurement(NamedTuple):
    """The fields of a `Comparison` that follow from the outputs of the two models."""

    outputs: list[OutputChange]
    objects: ObjectChange | None


def run_first_model(models: ModelPair) -> int:
    """Run the first model, and return the number of its samples."""
    batches = _thin_out_logits(models).make_subject(FIRST).batches()
    return sum(batch.size for batch in batches)


def measure_outputs(models: ModelPair, data: ComparedData, decode: Postprocess | None) -> Measurement:
    """Return how far each output moved, and for a detector whose outputs `decode` reads, how many objects did.

    Raises:
        HarnessError: A model does not run, or the outputs of the two cannot be compared.
    """
    outputs = _describe_outputs(models, data)
    if data.stream is not None:
        outputs = _measure_again_as_stream(outputs, models.start_stream(data.stream), data)
    if decode is None:
        return Measurement(outputs, objects=None)
    objects = _count_objects(models, decode) if data.is_lifelike else None
    if objects is not None:
        return Measurement(_mark_decoded_outputs(outputs, objects, models, decode), objects)
    first_file = models.get_file(FIRST)
    if has_detection_output(first_file.reader.read_graph(first_file.path)):
        # Its rows are then faint boxes, which any noise reorders.
        outputs = _add_candidates(outputs, models)
    return Measurement(outputs, objects=None)


def _describe_outputs(models: ModelPair, data: ComparedData) -> list[OutputChange]:
    models = _thin_out_logits(models)
    first_file = models.get_file(FIRST)
    fidelity = models.measure_fidelity(Fidelity(cap=MAX_SNR_DB))
    steps = _match_rounding_steps(first_file, models.get_file(SECOND))
    token_inputs = _find_token_inputs(first_file)
    takes_tokens = 0 in token_inputs
    may_spell = not token_inputs and not data.is_plain_noise and not _may_be_detector(models)
    frames_last = find_outputs_with_frames_last(first_file)
    first_outputs = next(models.make_subject(FIRST).batches()).outputs
    class_axes = find_class_axes(first_outputs)
    sigmoids = find_sigmoid_outputs(first_file) | find_single_class_outputs(first_file)
    is_grey = keeps_grey_images(first_file)
    hints = OutputHints(sigmoids, steps, takes_tokens, may_spell, frames_last, class_axes, is_grey, data.is_lifelike)
    outputs = describe_outputs(fidelity, models.iter_outputs(), hints)

    if models.get_model(FIRST).random_node or waveforms.may_be_synthesizer(first_file):
        outputs = [_add_spectrogram(output, models) for output in outputs]
    outputs = [_add_inner_logits(output, models, data.is_lifelike) for output in outputs]
    if selects_results(first_file):
        outputs = [describe_ranked_rows(output, models.iter_outputs(output.output)) for output in outputs]
    finds_nothing = all(output.is_constant and output.snr_db >= MAX_SNR_DB for output in outputs)
    if finds_nothing and selects_results(first_file):
        return _add_candidates(outputs, models)
    if data.is_lifelike:
        outputs = [_add_neighbours(output, models) for output in outputs]
        outputs = [idle_steps.drop_padding_of_embeddings(output, models, first_outputs) for output in outputs]
        outputs = [_add_edit_of_picture(output, models) for output in outputs]
        outputs = [idle_steps.drop_idle_steps(output, models, hints) for output in outputs]
        outputs = idle_steps.add_spans(outputs, models)
    outputs = [_mark_feature_map(output, models, first_outputs) for output in outputs]
    return [_add_confident_values(output, models, first_outputs, hints) for output in outputs]


def _add_candidates(outputs: list[OutputChange], models: ModelPair) -> list[OutputChange]:
    """Give the outputs of a detector the ratio of the boxes and scores from which it selects."""
    snr_db = measure_candidate_snr_db(models)
    return [replace(output, candidate_snr_db=snr_db) for output in outputs]


def _measure_again_as_stream(outputs: list[OutputChange], models: ModelPair, data: ComparedData) -> list[OutputChange]:
    """Return the figures that the outputs have in a stream. Each state keeps those of single steps."""
    streamed_outputs = {output.output: output for output in _describe_outputs(models, data)}
    return [streamed_outputs.get(output.output) or replace(output, is_state=True) for output in outputs]


def _count_objects(models: ModelPair, decode: Postprocess) -> ObjectChange | None:
    first = models.make_subject(FIRST)
    second = models.make_subject(SECOND)
    with closing(first.iter_sample_inputs()) as inputs:
        try:
            return compare_objects(first.batches(), second.batches(), inputs, decode)
        except HarnessError:
            return None  # The decoder was only a guess.


def _mark_decoded_outputs(
    outputs: list[OutputChange], objects: ObjectChange, models: ModelPair, decode: Postprocess
) -> list[OutputChange]:
    """Mark the outputs that are graded by a detector's objects.

    Such an output keeps its worst slice only if that slice is lost and many objects change.
    """
    first = models.make_subject(FIRST)
    with closing(first.iter_sample_inputs()) as inputs:
        decoded_names = find_decoded_outputs(next(first.batches()), next(inputs), decode)
    marked_outputs = []
    for output in outputs:
        has_moved = objects.changed_share > 0 or output.snr_db < FLOAT_NOISE_DB
        if has_moved and (output.output in decoded_names or output.is_discrete):
            output = replace(output, is_decoded=True)
            if objects.changed_share <= MAX_SOUND_SHARE or not output.has_lost_slice:
                output = replace(output, worst_slice=None, worst_slice_snr_db=None)
        marked_outputs.append(output)
    return marked_outputs


def _thin_out_logits(models: ModelPair) -> ModelPair:
    if models.is_language_model():
        return models.change_suite(postprocess=thin_out_tokens)
    return models


def _find_token_inputs(model: ModelFile) -> list[int]:
    """Return the positions of the inputs that have tokens. A later one that is a single number may be a language."""
    uses = InputUses(model.reader.read_graph(model.path))
    positions = []
    for position, port in enumerate(model.signature.inputs):
        is_looked_up = uses.count_table_rows(position) is not None
        if is_looked_up and (position == 0 or _has_steps(port)):
            positions.append(position)
    return positions


def _has_steps(port: Port) -> bool:
    return port.shape is not None and len(port.shape) == _TOKENS_RANK and port.shape[1] != 1


def _may_be_detector(models: ModelPair) -> bool:
    """Return whether the first model gets a photograph that is no line of text, and has several outputs for it.

    A detector's anchors would pass for frames of text, since most of them have the first class, the background.
    """
    if len(models.get_file(FIRST).signature.outputs) == 1:
        return False
    feed = next(models.make_subject(FIRST).inputs())
    sizes = [find_image_size(array[:1]) for array in feed.values() if array.ndim == _IMAGE_RANK]
    return any(width < _MIN_LINE_ASPECT * height for height, width in filter(None, sizes))


def _match_rounding_steps(first: ModelFile, second: ModelFile) -> dict[str, float]:
    """Return the step to which the second model rounds each output, by the output's name in the first."""
    steps = find_rounding_steps(second)
    if not steps:
        return {}
    second_names = match_output_names(list(first.signature.outputs), list(second.signature.outputs))
    return {name: steps[second_name] for name, second_name in second_names.items() if second_name in steps}


def _add_spectrogram(output: OutputChange, models: ModelPair) -> OutputChange:
    """Give an output that is a sound the figures of its spectrogram, for which a random first model runs again."""
    name = output.output
    first = models.make_subject(FIRST)
    first_outputs = next(first.batches()).outputs
    if not waveforms.is_waveform(first_outputs[name]):
        return output

    first_again = first
    if models.get_model(FIRST).random_node:
        models_again = models.change_suite(token=f"{models.suite.token} again")
        first_again = models_again.make_subject(FIRST, OnnxRuntime(seed=_OTHER_SEED))
    second = models.make_subject(SECOND)
    second_names = match_output_names(list(first_outputs), list(next(second.batches()).outputs))
    # The two models may have drawn the same numbers, so both are held against the run that drew others.
    change = waveforms.compare_waveforms(
        waveforms.iter_waveforms(first_again.batches(), name),
        waveforms.iter_waveforms(first.batches(), name),
        waveforms.iter_waveforms(second.batches(), second_names[name]),
    )
    return OutputChange(name, output.snr_db, waveform=change)


def _add_inner_logits(output: OutputChange, models: ModelPair, is_lifelike: bool) -> OutputChange:
    """Give an output that stays at its limits the ratio of the logits behind it."""
    # On samples that are like real ones, a sure class that stays is an answer in itself.
    if output.is_blank or (output.is_sure and not is_lifelike):
        return replace(output, saturated_snr_db=measure_logit_snr_db(models, output.output))
    return output


def _add_neighbours(output: OutputChange, models: ModelPair) -> OutputChange:
    """Give embeddings that have moved the figures of their nearest neighbours."""
    if output.cosine is None or output.snr_db >= FLOAT_NOISE_DB:
        return output
    with closing(models.make_subject(FIRST).iter_sample_inputs()) as inputs:
        return replace(output, neighbours=compare_neighbours(models.iter_outputs(output.output), inputs))


def _add_edit_of_picture(output: OutputChange, models: ModelPair) -> OutputChange:
    """Give a picture that is an edited copy of an input the ratio of that edit to the noise."""
    if output.psnr_db is None or output.snr_db >= FLOAT_NOISE_DB:
        return output
    with closing(models.make_subject(FIRST).iter_sample_inputs()) as inputs:
        return replace(output, edit_snr_db=measure_edit_snr_db(models.iter_outputs(output.output), inputs))


def _mark_feature_map(output: OutputChange, models: ModelPair, first_outputs: Outputs) -> OutputChange:
    """Mark a poor output, if it is a map of features from which the model computes its other outputs."""
    if output.snr_db >= MIN_SOUND_SNR_DB or not feature_maps.has_many_channels(first_outputs[output.output].shape):
        return output
    inner_outputs = feature_maps.find_inner_outputs(models.get_file(FIRST))
    return replace(output, is_feature_map=output.output in inner_outputs)


def _add_confident_values(
    output: OutputChange, models: ModelPair, first_outputs: Outputs, hints: OutputHints
) -> OutputChange:
    """Give a poor output the ratio that it has where the model is confident, if anything tells where that is."""
    if output.snr_db >= MIN_SOUND_SNR_DB or output.is_discrete:
        return output
    values = models.iter_outputs(output.output)
    confidence_names = confident_values.find_confidence_outputs(first_outputs, hints.sigmoids, output.output)
    if confidence_names:
        confidences = [models.iter_outputs(name) for name in confidence_names]
        snr_db = confident_values.measure_confident_snr_db(confidences, values)
    elif selects_results(models.get_file(FIRST)):
        snr_db = confident_values.measure_best_boxes_snr_db(values)
        if snr_db is None:
            snr_db = confident_values.measure_found_rows_snr_db(models.iter_outputs(output.output))
    else:
        return output
    return replace(output, confident_snr_db=snr_db)
