"""The second measuring of an output that is a sequence, without its padding or the steps after its end token.

This module decides which outputs have such steps, and reads them from the two models. `sequences` does the counting.
"""

from collections.abc import Generator
from contextlib import closing
from dataclasses import replace

from harness.analysis.compare import sequences, spans
from harness.analysis.compare.model_pair import FIRST, ModelPair
from harness.analysis.compare.output_tally import OutputHints
from harness.analysis.compare.outputs import FLOAT_NOISE_DB, OutputChange
from harness.core.batch import Outputs

# Samples by steps.
_CLASS_SEQUENCE_RANK = 2
_TOKEN_VECTORS_RANK = 3


def drop_padding_of_embeddings(output: OutputChange, models: ModelPair, first_outputs: Outputs) -> OutputChange:
    """Measure a vector for each token again, without those of the padding, which no application reads."""
    if output.cosine is None or output.snr_db >= FLOAT_NOISE_DB:
        return output
    if first_outputs[output.output].ndim != _TOKEN_VECTORS_RANK:
        return output
    return _drop_padding(output, models)


def add_spans(outputs: list[OutputChange], models: ModelPair) -> list[OutputChange]:
    """Give both outputs of a model of answers the share of its spans that changed."""
    if not spans.marks_spans([output.output for output in outputs]):
        return outputs
    start_name, end_name = spans.SPAN_OUTPUTS
    mask_name = _find_padding_mask(models)
    starts = _iter_unpadded_steps(start_name, mask_name, models)
    ends = _iter_unpadded_steps(end_name, mask_name, models)
    with closing(starts), closing(ends):
        share = spans.measure_changed_spans(starts, ends)
    return [
        replace(output, changed_spans=share) if output.output in spans.SPAN_OUTPUTS else output for output in outputs
    ]


def drop_idle_steps(output: OutputChange, models: ModelPair, hints: OutputHints) -> OutputChange:
    """Measure the classes or the scores of a sequence again, without its padding or the steps after its end token."""
    has_classes = output.is_discrete or (output.scores is not None and output.texts is None)
    if not has_classes or output.snr_db >= FLOAT_NOISE_DB or models.is_language_model():
        return output
    if output.output in hints.frames_last:
        return output  # Its middle axis holds no steps.
    first = models.make_subject(FIRST)
    shape = next(first.batches()).outputs[output.output].shape
    if len(shape) != (_CLASS_SEQUENCE_RANK if output.is_discrete else _CLASS_SEQUENCE_RANK + 1):
        return output
    if any(array.shape[1:2] == shape[1:2] for array in next(first.inputs()).values()):
        return _drop_padding(output, models)  # It has a step for each token of the input, as a tagger has.
    if output.is_discrete:
        return output
    end_class = sequences.find_end_class(models.iter_outputs(output.output))
    if end_class is None:
        return output
    steps = sequences.cut_at_end(models.iter_outputs(output.output), end_class)
    return replace(sequences.measure_steps(output, steps), end_class=end_class)


def _drop_padding(output: OutputChange, models: ModelPair) -> OutputChange:
    mask_name = _find_padding_mask(models)
    if mask_name is None:
        return output
    return sequences.measure_steps(output, _iter_unpadded_steps(output.output, mask_name, models))


def _find_padding_mask(models: ModelPair) -> str | None:
    with closing(models.make_subject(FIRST).iter_sample_inputs()) as inputs:
        return sequences.find_padding_mask(sequences.mark_tokens_with_ones(inputs))


def _iter_unpadded_steps(
    output_name: str, mask_name: str | None, models: ModelPair
) -> Generator[sequences.Steps, None, None]:
    """Yield each sample's steps of an output, without those that the input `mask_name` marks as padding."""
    pairs = models.iter_outputs(output_name)
    if mask_name is None:
        yield from sequences.iter_samples(pairs)
        return
    with closing(models.make_subject(FIRST).iter_sample_inputs()) as inputs:
        masks = (sample[mask_name] for sample in sequences.mark_tokens_with_ones(inputs))
        yield from sequences.cut_off_padding(pairs, masks)
