"""The measuring of two models' outputs, with a closer look at each one whose own ratio says little."""

from dataclasses import replace

from harness.analysis.compare import confident_values, waveforms
from harness.analysis.compare.findings import ComparedData
from harness.analysis.compare.inner_logits import measure_logit_snr_db
from harness.analysis.compare.model_pair import FIRST, SECOND, ModelPair
from harness.analysis.compare.outputs import MAX_SNR_DB, OutputChange, OutputHints, describe_outputs
from harness.analysis.trials import thin_out_tokens
from harness.checks import Fidelity
from harness.checks.pairing import match_output_names
from harness.checks.poor_models import MIN_SOUND_SNR_DB
from harness.models.file import ModelFile
from harness.models.input_uses import InputUses
from harness.models.probability_outputs import find_rounding_steps, find_sigmoid_outputs
from harness.runtimes import OnnxRuntime

# The first run has the seed 0. ONNX Runtime draws the same numbers for that as for 1.
_OTHER_SEED = 100_000


def run_first_model(models: ModelPair) -> int:
    """Run the first model, and return the number of its samples."""
    batches = _thin_out_logits(models).make_subject(FIRST).batches()
    return sum(batch.size for batch in batches)


def measure_outputs(models: ModelPair, data: ComparedData) -> list[OutputChange]:
    """Return how far each output moved.

    Raises:
        HarnessError: A model does not run, or the outputs of the two cannot be compared.
    """
    models = _thin_out_logits(models)
    first_file = models.get_file(FIRST)
    fidelity = models.observe(SECOND, Fidelity(cap=MAX_SNR_DB))
    steps = _match_rounding_steps(first_file, models.get_file(SECOND))
    takes_tokens = _takes_tokens(first_file)
    may_spell = not takes_tokens and not data.is_plain_noise
    hints = OutputHints(find_sigmoid_outputs(first_file), steps, takes_tokens, may_spell)
    outputs = describe_outputs(fidelity, models.iter_outputs(), hints)

    if models.get_model(FIRST).random_node or waveforms.may_be_synthesizer(first_file):
        outputs = [_add_spectrogram(output, models) for output in outputs]
    outputs = [_add_inner_logits(output, models, data.is_lifelike) for output in outputs]
    confidence = confident_values.find_confidence_output(outputs)
    return [_add_confident_values(output, confidence, models) for output in outputs]


def _thin_out_logits(models: ModelPair) -> ModelPair:
    if models.is_language_model():
        return models.change_suite(postprocess=thin_out_tokens)
    return models


def _takes_tokens(model: ModelFile) -> bool:
    if not model.signature.inputs:
        return False
    return InputUses(model.reader.read_graph(model.path)).count_table_rows(0) is not None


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


def _add_confident_values(output: OutputChange, confidence: str | None, models: ModelPair) -> OutputChange:
    """Give a poor output the ratio that it has where the model is confident, if anything tells where that is."""
    if output.output == confidence or output.snr_db >= MIN_SOUND_SNR_DB or output.is_discrete:
        return output
    values = models.iter_outputs(output.output)
    if confidence is not None:
        snr_db = confident_values.measure_confident_snr_db(models.iter_outputs(confidence), values)
    elif confident_values.sorts_by_score(models.get_file(FIRST)):
        snr_db = confident_values.measure_best_boxes_snr_db(values)
    else:
        return output
    return replace(output, confident_snr_db=snr_db)
