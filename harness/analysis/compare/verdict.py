"""The verdict of `harness compare`, which answers for the whole model whether it is broken."""

from collections.abc import Sequence
from typing import NamedTuple

from harness.analysis.compare.accuracy import PSNR
from harness.analysis.compare.costs import USUAL_COST, advise_on_damage, describe_cost
from harness.analysis.compare.effects import describe_effect
from harness.analysis.compare.findings import Comparison
from harness.analysis.compare.grades import Grade
from harness.analysis.compare.grading import judge_output, judge_worst_slice
from harness.analysis.compare.outputs import FLOAT_NOISE_DB, OutputChange
from harness.core.errors import CrashError
from harness.core.text import quote_names

_SENTENCES = {
    Grade.SAME: "not broken. It gives the same results, up to float noise.",
    Grade.CLOSE: "not broken. It stays close to the original, so expect next to no loss of accuracy.",
    Grade.NOISY: f"not broken, but noisy. {USUAL_COST}",
    Grade.DAMAGED: "damaged. It is far from the original, so measure its accuracy before you ship it.",
    Grade.BROKEN: "broken. Little is left of the original's output on these samples.",
}
# Made-up inputs cannot show what the ranges of a calibration cost on real ones.
_SENTENCES_FOR_UNPROVEN = {
    Grade.CLOSE: "not broken. It stays close to the original on these inputs.",
    Grade.NOISY: "not broken, but noisy. Only real inputs can show what that costs.",
}
_UNEXPLAINED = (
    "changed. It is not quantized, so rounding does not explain this. A sound conversion adds only float noise."
)
_IN_DOUBT = (
    "in doubt. It is far off on these inputs. That may be real harm, but many sound models that round their "
    "activations are as far off."
)
_LIKELY_DAMAGED = (
    "likely to be damaged. It is far from the original on these inputs, but so are some sound models. Run it on real "
    "ones before you decide."
)
_LIKELY_BROKEN = (
    "likely to be broken. Little is left of the original's output on these inputs, as happens to few sound models. "
    "Do not ship it before you have compared it on real ones."
)
_FAILS_ON_NOISE = (
    "broken on these inputs, on which the first model works. Made-up values can overflow where real ones do not, so "
    "give --data before you change the model."
)
_CRASHES = (
    "broken on this runtime, which crashes or hangs on it but runs the first model. Convert or quantize it in another "
    "way, or try another version of the runtime."
)
_NO_REPLACEMENT = (
    "no replacement for the first, since it does not give outputs like the first's for the same inputs. Unless you "
    "meant to change that, take it for broken, and convert or quantize it again."
)
_QUANTIZED_CLASSES = (
    "broken. It has quantized the class numbers of the objects that it finds. Quantize it again with NMS and all nodes "
    "after it in float (nodes_to_exclude in ONNX Runtime, ignored_scope in NNCF)."
)
_LOSES_ACCURACY = (
    "damaged. Its {metric} is clearly worse than the original's on these samples, so make it closer before you ship it."
)
_KEEPS_ACCURACY = (
    "not broken, but noisy. Its results differ in places, yet its {metric} stays within 2% of the original's on these "
    "samples. Confirm that on all of your data."
)
_SENTENCES_FOR_WAVEFORM = _SENTENCES | {
    Grade.CLOSE: "not broken. Its sound stays close to the original's.",
    Grade.NOISY: "not broken, but noisy. It may sound rougher than the original, so listen to it once.",
    Grade.DAMAGED: "damaged. Its sound is far from the original's, so listen to it before you ship it.",
}
# The kernels of two runtimes can take a sound conversion of a deep model a little below the line of float noise.
_MIN_CONVERSION_DB = FLOAT_NOISE_DB - 10
_MAX_CONVERSION_DISTANCE_DB = 0.5
# A model that gives only zeros has 0 dB.
_MIN_DOUBTFUL_DB = 1
_MAX_NAMED_OUTPUTS = 3


class ModelVerdict(NamedTuple):
    """The answer for the second model.

    Attributes:
        grade: The worst grade of its outputs, or None if the samples do not tell.
        words: What is to be said after "The second model is".
        output: The output that decides it, if there is one.
    """

    grade: Grade | None
    words: str
    output: OutputChange | None = None

    @property
    def is_sound(self) -> bool:
        """Whether the model is known to be no worse than noisy."""
        return self.grade is not None and self.grade <= Grade.NOISY

    @property
    def summary(self) -> str:
        """The first sentence of its words, with no full stop."""
        return self.words.partition(".")[0]

    @property
    def is_in_doubt(self) -> bool:
        """Whether an output is far off, which inputs that are unlike real ones can account for."""
        return self.grade is None and self.output is not None


def reach_verdict(comparison: Comparison) -> ModelVerdict:
    """Sum up the grades of the outputs."""
    if comparison.problem is not None:
        if comparison.problem.bad_input:
            return ModelVerdict(None, _NO_REPLACEMENT)
        if isinstance(comparison.problem, CrashError):
            return ModelVerdict(Grade.BROKEN, _CRASHES)
        if comparison.is_rounded and comparison.data.is_plain_noise:
            return ModelVerdict(Grade.BROKEN, _FAILS_ON_NOISE)
        return ModelVerdict(Grade.BROKEN, _SENTENCES[Grade.BROKEN])

    if comparison.output_with_quantized_classes is not None:
        return ModelVerdict(Grade.BROKEN, _QUANTIZED_CLASSES, comparison.output_with_quantized_classes)

    verdict = _judge_by_outputs(comparison)
    accuracy = comparison.accuracy
    if accuracy is None or verdict.grade is Grade.BROKEN:
        return verdict
    if accuracy.is_large_loss(comparison.samples):
        return ModelVerdict(Grade.DAMAGED, _LOSES_ACCURACY.format(metric=accuracy.metric), verdict.output)
    if not accuracy.clearly_holds(comparison.samples) or not _is_damaged_only_by_rounding(verdict, comparison):
        return verdict
    if accuracy.metric == PSNR and verdict.output is not None:
        return ModelVerdict(Grade.NOISY, _describe_whole_model(Grade.NOISY, verdict.output, comparison), verdict.output)
    return ModelVerdict(Grade.NOISY, _KEEPS_ACCURACY.format(metric=accuracy.metric), verdict.output)


def _is_damaged_only_by_rounding(verdict: ModelVerdict, comparison: Comparison) -> bool:
    """Return whether rounding has damaged the model, and only in outputs that the task's metric reads."""
    if verdict.grade is not Grade.DAMAGED or not comparison.is_rounded:
        return False
    if len(comparison.outputs) == 1:
        return True
    unread_outputs = [output for output in comparison.outputs if not output.is_decoded]
    if any(output.worst_slice for output in unread_outputs):
        return False
    grades = [judge_output(output, comparison).grade for output in unread_outputs]
    return all(grade is not None and grade <= Grade.NOISY for grade in grades)


def _judge_by_outputs(comparison: Comparison) -> ModelVerdict:
    graded_outputs = []
    has_open_output = False
    for output in comparison.outputs:
        judgement = judge_output(output, comparison)
        if judgement.grade is not Grade.BROKEN and not output.is_state:
            judgement = judge_worst_slice(output) or judgement
        if judgement.grade is not None:
            graded_outputs.append((judgement.grade, output))
        elif not output.is_discrete and not output.is_state:
            has_open_output = True
    if not graded_outputs:
        return ModelVerdict(None, _explain_open_verdict(comparison))

    grade, output = max(graded_outputs, key=lambda entry: (entry[0], entry[1].is_decoded, -entry[1].snr_db))
    # Outputs that have not moved, or that are not random, cannot vouch for the others.
    if has_open_output and (grade is Grade.SAME or (comparison.is_random and grade < Grade.DAMAGED)):
        return ModelVerdict(None, _explain_open_verdict(comparison))
    could_be_exact = not comparison.is_rounded and not comparison.is_random
    if could_be_exact and grade < Grade.DAMAGED and _is_beyond_float_noise(output, grade, comparison):
        return ModelVerdict(Grade.DAMAGED, _UNEXPLAINED, output)
    if comparison.ignores_inputs and grade < Grade.DAMAGED:
        return ModelVerdict(None, _explain_open_verdict(comparison))
    if _may_be_due_to_inputs(grade, output, comparison):
        return ModelVerdict(None, _IN_DOUBT, output)
    sound_names = [other.output for other_grade, other in graded_outputs if other_grade <= Grade.NOISY]
    # The first output is mostly the one that is used.
    is_first_as_bad = graded_outputs[0][0] is grade
    if grade >= Grade.DAMAGED and sound_names and not output.is_decoded and not is_first_as_bad:
        return ModelVerdict(grade, _describe_partial_harm(grade, sound_names), output)
    if output.waveform is not None:
        return ModelVerdict(grade, _SENTENCES_FOR_WAVEFORM[grade], output)
    peers = [other for other_grade, other in graded_outputs if other_grade is grade]
    output = _choose_output_to_describe(output, peers)
    return ModelVerdict(grade, _describe_whole_model(grade, output, comparison), output)


def _choose_output_to_describe(worst: OutputChange, peers: Sequence[OutputChange]) -> OutputChange:
    """Return the worst output, or if that has class scores, the one among such peers whose answers change most."""
    if worst.scores is None or worst.is_decoded:
        return worst
    rivals = [peer for peer in peers if peer.scores is not None]
    return max([worst, *rivals], key=lambda output: output.top_class_changed or 0)


def _describe_whole_model(grade: Grade, output: OutputChange, comparison: Comparison) -> str:
    """Return the sentences for a grade, with what the noise does to the task wherever that is known."""
    is_unproven = comparison.is_calibrated and not comparison.data.is_lifelike
    if is_unproven and grade in _SENTENCES_FOR_UNPROVEN:
        return _SENTENCES_FOR_UNPROVEN[grade]
    may_be_sound = comparison.is_quantized and not comparison.data.is_lifelike and output.worst_slice is None
    if grade is Grade.DAMAGED and may_be_sound:
        return _LIKELY_DAMAGED
    if grade is Grade.BROKEN and may_be_sound and is_unproven and output.coarse_step is None:
        return _LIKELY_BROKEN
    effect = describe_effect(output, comparison)
    if effect is None or grade is Grade.SAME:
        return _SENTENCES[grade]
    if grade is Grade.CLOSE and output.psnr_db is not None:
        # Even faint noise costs a model of pictures some tenths of a dB, which is much in that field.
        return f"not broken. It {effect}. {describe_cost(output, comparison)}"
    if grade is Grade.CLOSE:
        return f"not broken. It {effect}, so expect next to no loss of accuracy."
    if grade is Grade.NOISY:
        return f"not broken, but noisy. It {effect}. {describe_cost(output, comparison)}"
    if grade is Grade.DAMAGED:
        return f"damaged. It {effect}. {advise_on_damage(comparison)}"
    return f"broken. It {effect}."


def _may_be_due_to_inputs(grade: Grade, output: OutputChange, comparison: Comparison) -> bool:
    """Return whether inputs that are unlike real ones can account for an output's poor grade.

    They can lie outside the ranges for which a model was calibrated. Noise of a guessed scale can even drive a model
    into states in which any rounding of its activations is amplified.
    """
    # A text that the first model reads is a fair sample.
    if grade < Grade.DAMAGED or comparison.data.is_lifelike or output.texts:
        return False
    if output.has_lost_slice and comparison.is_calibrated:
        return False  # A stored range that is made for boxes wipes out the scores beside them on any input.
    if not comparison.rounds_activations and not comparison.was_quantized:
        return False
    if comparison.data.is_plain_noise:
        return True
    # A segmenter is unsure of every pixel of a picture that has nothing for it, so any noise changes its mask.
    is_unsure_mask = output.overlap is not None and output.snr_db >= _MIN_DOUBTFUL_DB
    return comparison.is_calibrated and (grade is Grade.DAMAGED or is_unsure_mask)


def _is_beyond_float_noise(output: OutputChange, grade: Grade, comparison: Comparison) -> bool:
    """Return whether an output has moved further than a sound conversion takes it."""
    if grade is Grade.SAME:
        return False
    if output.waveform is not None:
        return output.waveform.distance_db > _MAX_CONVERSION_DISTANCE_DB
    if "kl" in comparison.decoding and grade is Grade.NOISY:
        return True  # A faulty cache leaves the ratio of the full pass as it was.
    min_snr_db = FLOAT_NOISE_DB if comparison.has_one_format else _MIN_CONVERSION_DB
    return _get_telling_snr_db(output) < min_snr_db


def _describe_partial_harm(grade: Grade, sound_names: Sequence[str]) -> str:
    sound_outputs = quote_names(sound_names, limit=_MAX_NAMED_OUTPUTS)
    return (
        f"{grade.name.lower()} in part. It is not broken if you use only {sound_outputs}. If you use another output, "
        "make it closer or measure its accuracy before you ship it."
    )


def _get_telling_snr_db(output: OutputChange) -> float:
    """Return the ratio of an output, or that of its logits if it holds probabilities."""
    if output.inner_snr_db is not None:
        return output.inner_snr_db
    if output.scores is not None and output.scores.are_probabilities and output.scores.logit_snr_db is not None:
        return output.scores.logit_snr_db
    return output.snr_db


def _explain_open_verdict(comparison: Comparison) -> str:
    if comparison.is_random:
        return "not judged, since it draws random numbers. Give --data that set its noise to 0, if an input does that."
    return "not judged, since these samples do not tell. Give --data on which its outputs vary."
