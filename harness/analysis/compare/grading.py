"""The grade of each output in `harness compare`, with the plain words that say what its figures mean.

A signal-to-noise ratio alone can mislead both ways. So class scores, embeddings and the scores of a detector that finds
nothing are each graded by a figure that suits them. docs/compare.md lists the limits.
"""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

from harness.analysis.compare.class_scores import MAX_USUAL_LOGIT_SPREAD, ScoreChange
from harness.analysis.compare.ctc import TextChange
from harness.analysis.compare.findings import Comparison
from harness.analysis.compare.neighbours import NeighbourChange
from harness.analysis.compare.objects import ObjectChange
from harness.analysis.compare.outputs import FLOAT_NOISE_DB, LOST_SLICE_DB, MAX_SNR_DB, OutputChange
from harness.analysis.compare.waveforms import WaveformChange
from harness.checks.poor_models import MAX_SOUND_KL, MIN_SOUND_SNR_DB, MIN_USABLE_SNR_DB, describe_divergence


class Grade(IntEnum):
    """How much harm was done, with the least first."""

    SAME = 0
    CLOSE = 1
    NOISY = 2
    DAMAGED = 3
    BROKEN = 4


class Judgement(NamedTuple):
    """The grade of an output, which is None if its figures do not tell, and the words for it."""

    grade: Grade | None
    words: str


_WORDS = {
    Grade.SAME: "the same, apart from float noise",
    Grade.CLOSE: "close, as after good quantization",
    Grade.NOISY: "a little noisy, as is usual after quantizing",
    Grade.DAMAGED: "far off: check its accuracy",
    Grade.BROKEN: "broken: little of it is left",
}
# The lowest ratio for SAME, CLOSE, NOISY and DAMAGED.
_MIN_RATIOS_DB = (FLOAT_NOISE_DB, 30, MIN_SOUND_SNR_DB, MIN_USABLE_SNR_DB)
# The highest figure for CLOSE, NOISY and DAMAGED.
_MAX_LEAD_NOISES = (0.25, 1.2, float("inf"))
_MAX_CLASS_KLS = (0.01, 0.15, 2)
_MAX_DECODING_KLS = (0.02, MAX_SOUND_KL, 3)
_MAX_CHANGED_SHARES = (0.02, 0.1, 0.5)
_MAX_CHANGED_LETTERS = (0.005, 0.03, 0.5)
_MAX_MASK_DIFFERENCES = (0.03, 0.1, 0.5)
_MAX_SPECTROGRAM_DISTANCES_DB = (2, 4, 8)
_MAX_DECORRELATIONS = (0.005, 0.05, 0.5)
_MAX_CHANGED_OBJECTS = (0.01, 0.05, 0.5)

# Scores below both of these may be no logits at all, so a small noise in nats does not excuse their ratio. A model of
# many classes that was trained with label smoothing has a small spread, but its top class stands out.
_MIN_LOGIT_SPREAD = 1
_MIN_TOP_LOGIT = 3
# A model that ignores its input has logits of 0 dB or less, even if the lead of two nearly tied classes stays.
_MIN_SOUND_LOGIT_DB = 6
_MAX_FLOAT_LEAD_NOISE = 0.05
_MAX_FLOAT_KL = 1e-4
_MANY_FLIPS = 0.4
FEW_FLIPS = 0.05
_MAX_SOUND_DRIFT = 0.05
# One other token changes a whole text.
_MAX_TOKENS_PER_TEXT = 64
_MIN_SPREAD_DB = 10
_MAX_RARE_SHARE = 0.03
_MIN_SOUND_COSINE = 0.95
# Below this, the second model's vectors no longer fit an index of the first's, however well they fit each other.
_MIN_COMPATIBLE_COSINE = 0.9
_MAX_SOUND_EXPECTED_LOSS = 0.05
_MAX_LENGTH_RATIO = 1.25


def judge_output(output: OutputChange, comparison: Comparison) -> Judgement:
    """Grade an output, and say what its figures mean."""
    judgement = _judge_by_kind(output, comparison)
    if judgement.grade is Grade.SAME and comparison.is_quantized and output.snr_db < MAX_SNR_DB:
        # What quantization adds is no float noise. It is more for samples that the model is less sure of.
        return Judgement(Grade.CLOSE, _WORDS[Grade.CLOSE])
    return judgement


def _judge_by_kind(output: OutputChange, comparison: Comparison) -> Judgement:
    if output.waveform is not None and output.snr_db < FLOAT_NOISE_DB:
        return _judge_waveform(output.waveform)
    if comparison.is_random and output.snr_db < MIN_SOUND_SNR_DB:
        return Judgement(None, "cannot be told, since the model draws random numbers")
    if comparison.objects is not None and output.is_decoded:
        return _judge_objects(output, comparison.objects)
    if output.scores is not None and "kl" in comparison.decoding:
        return _judge_language_model(output, comparison)
    has_other_logits = output.saturated_snr_db is not None and output.saturated_snr_db < MAX_SNR_DB
    if output.snr_db >= MAX_SNR_DB and output.scores is None and output.worst_slice is None and not has_other_logits:
        return Judgement(Grade.SAME, "the same")
    if output.is_discrete:
        return _judge_discrete_output(output, comparison)
    if output.saturated_snr_db is not None:
        grade = _grade_ratio(output.saturated_snr_db)
        return Judgement(grade, f"{_WORDS[grade]} (its logits have {output.saturated_snr_db:.0f} dB)")
    if output.is_sure and not comparison.data.is_lifelike:
        return Judgement(None, "cannot be told, since the model is quite sure of each of these samples")
    if output.texts is not None and output.snr_db < FLOAT_NOISE_DB:
        return _judge_texts(output.texts)
    if output.scores is not None:
        return _judge_class_scores(output, output.scores, comparison.data.is_lifelike)
    if output.is_blank and output.snr_db < FLOAT_NOISE_DB:
        return Judgement(None, "cannot be told, since these samples leave it next to 0")
    if output.cosine is not None and output.neighbours is not None:
        return _judge_neighbours(output, output.cosine, output.neighbours)
    if output.cosine is not None:
        return _judge_embeddings(output, output.cosine)
    if output.overlap is not None and comparison.data.is_lifelike and output.snr_db < FLOAT_NOISE_DB:
        return _judge_mask(output, output.overlap)
    return _judge_numbers(output, comparison)


def judge_worst_slice(output: OutputChange) -> Judgement | None:
    """Grade the slice of an output that is far worse than the whole, if it has one."""
    if output.worst_slice_snr_db is None:
        return None
    state = "lost" if output.worst_slice_snr_db < LOST_SLICE_DB else "far off"
    return Judgement(Grade.DAMAGED, f"{state} beside larger values")


def _grade_ratio(snr_db: float) -> Grade:
    return Grade(sum(snr_db < lowest_db for lowest_db in _MIN_RATIOS_DB))


def _grade_figure(figure: float, limits: Sequence[float]) -> Grade:
    return Grade(Grade.CLOSE + sum(figure > limit for limit in limits))


def _judge_waveform(waveform: WaveformChange) -> Judgement:
    grade = _grade_figure(waveform.distance_db, _MAX_SPECTROGRAM_DISTANCES_DB)
    if grade < Grade.DAMAGED and not 1 / _MAX_LENGTH_RATIO <= waveform.length_ratio <= _MAX_LENGTH_RATIO:
        return Judgement(Grade.DAMAGED, f"far off, since it lasts {waveform.length_ratio:g} times as long")
    _, usual_db, _ = _MAX_SPECTROGRAM_DISTANCES_DB
    figure = f"its spectrogram is {waveform.distance_db:.1f} dB off, where up to {usual_db} is usual after quantizing"
    return Judgement(grade, f"{grade.name.lower()}: {figure}")


def _judge_language_model(output: OutputChange, comparison: Comparison) -> Judgement:
    """Grade logits by what they do to the next token. They can move far and still mean the same."""
    _, divergence = describe_divergence(comparison.decoding)
    grade = _grade_figure(divergence, _MAX_DECODING_KLS)
    if divergence <= _MAX_FLOAT_KL and output.snr_db >= FLOAT_NOISE_DB:
        grade = Grade.SAME
    return Judgement(grade, f"{_WORDS[grade]} (by its kl)" if grade >= Grade.NOISY else _WORDS[grade])


def _judge_discrete_output(output: OutputChange, comparison: Comparison) -> Judgement:
    changed_share = output.top_class_changed or 0
    if _may_be_tipped_by_noise(changed_share, comparison):
        return Judgement(None, "differs, but a near tie is enough for that: go by the other outputs")
    return Judgement(_grade_figure(changed_share, _MAX_CHANGED_SHARES), "differs for that share of its values")


def _may_be_tipped_by_noise(changed_share: float, comparison: Comparison) -> bool:
    """Return whether the noise of the other outputs accounts for so many changed classes or texts."""
    others = [other for other in comparison.outputs if not other.is_discrete]
    if not others:
        return False
    if all(other.snr_db >= FLOAT_NOISE_DB for other in others):
        return changed_share <= FEW_FLIPS
    flip_shares = [other.top_class_changed for other in others if other.top_class_changed is not None]
    if not flip_shares:
        return not comparison.data.is_lifelike
    return changed_share <= _MANY_FLIPS or changed_share <= _MAX_TOKENS_PER_TEXT * max(flip_shares)


def _judge_class_scores(output: OutputChange, scores: ScoreChange, is_lifelike: bool) -> Judgement:
    if output.snr_db >= FLOAT_NOISE_DB and _scale_lead_noise(scores) <= _MAX_FLOAT_LEAD_NOISE:
        return Judgement(Grade.SAME, "the same" if output.snr_db >= MAX_SNR_DB else _WORDS[Grade.SAME])

    grade = _grade_noise_of_scores(output, scores, is_lifelike)
    if is_lifelike and grade < Grade.DAMAGED:
        judgement = _judge_changed_answers(output.top_class_changed or 0, scores)
        if judgement is not None:
            return judgement
    return Judgement(grade, _explain_grade_of_scores(grade, output, scores, is_lifelike))


def _grade_noise_of_scores(output: OutputChange, scores: ScoreChange, is_lifelike: bool) -> Grade:
    if is_lifelike:
        grade = _grade_figure(scores.kl, _MAX_CLASS_KLS)
    else:
        grade = _grade_figure(_scale_lead_noise(scores), _MAX_LEAD_NOISES)
    grade = max(grade, _find_best_plausible_grade(output, scores))
    if not is_lifelike and output.snr_db < MIN_SOUND_SNR_DB:
        # A model that makes no sense of its input has small leads, and little noise in them.
        grade = max(grade, Grade.NOISY)
    if (output.top_class_changed or 0) < _MANY_FLIPS and not scores.has_one_top_class:
        grade = min(grade, Grade.DAMAGED)  # Most of its answers are left.
    return grade


def _judge_changed_answers(flip_share: float, scores: ScoreChange) -> Judgement | None:
    """Grade scores with little noise by the real samples whose class changes, or return None if those are few."""
    if flip_share >= _MANY_FLIPS:
        return Judgement(Grade.DAMAGED, "far off, since its top class often changes")
    if scores.drift > _MAX_SOUND_DRIFT:
        words = f"biased: {scores.drift:.1%} of its answers move the same way, as noise would not"
        return Judgement(Grade.DAMAGED, words)
    if scores.expected_loss > _MAX_SOUND_EXPECTED_LOSS:
        return Judgement(Grade.DAMAGED, "far off, since it changes answers that were no near ties")
    if flip_share > FEW_FLIPS:
        return Judgement(Grade.NOISY, "noisy: its top class changes at times, though its probabilities move little")
    return None


def _explain_grade_of_scores(grade: Grade, output: OutputChange, scores: ScoreChange, is_lifelike: bool) -> str:
    """Return the words for a grade, with the reason if the other figures on the screen suggest another."""
    grade_by_ratio = _grade_ratio(output.snr_db)
    if grade >= Grade.DAMAGED and grade_by_ratio >= Grade.DAMAGED:
        return _WORDS[grade]
    if grade >= Grade.DAMAGED:
        return f"far off despite that ratio: {_describe_hidden_noise(scores, is_lifelike)}"
    if (output.top_class_changed or 0) > FEW_FLIPS:
        return f"{_name_mild_grade(grade)}: these inputs leave its classes nearly tied, so they swap easily"
    if grade is Grade.NOISY and grade_by_ratio < grade:
        return f"a little noisy despite that ratio: {_describe_hidden_noise(scores, is_lifelike)}"
    if output.snr_db < MIN_SOUND_SNR_DB:
        return f"{_name_mild_grade(grade)}: its probabilities move less than that ratio suggests"
    return _WORDS[grade]


def _scale_lead_noise(scores: ScoreChange) -> float:
    """Return the noise in the lead, as it would be if the logits were of no more than the usual size."""
    return scores.lead_noise / max(scores.logit_spread / MAX_USUAL_LOGIT_SPREAD, 1)


def _get_logit_snr_db(scores: ScoreChange) -> float:
    return MAX_SNR_DB if scores.logit_snr_db is None else scores.logit_snr_db


def _name_mild_grade(grade: Grade) -> str:
    return "a little noisy" if grade is Grade.NOISY else "close"


def _describe_hidden_noise(scores: ScoreChange, is_lifelike: bool) -> str:
    """Give the figure by which class scores are worse than their ratio suggests."""
    logit_snr_db = _get_logit_snr_db(scores)
    if logit_snr_db < _MIN_SOUND_LOGIT_DB:
        return f"its logits have {logit_snr_db:.0f} dB"
    if is_lifelike:
        return f"its probabilities have a KL divergence of {scores.kl:.2g}"
    return f"the gap between its two best logits moves by {scores.lead_noise:.2g}"


def _find_best_plausible_grade(output: OutputChange, scores: ScoreChange) -> Grade:
    """Return the best grade that the ratios of class scores leave possible."""
    logit_snr_db = _get_logit_snr_db(scores)
    if logit_snr_db < _MIN_SOUND_LOGIT_DB:
        return max(_grade_ratio(output.snr_db), Grade.DAMAGED)
    grade_by_ratio = _grade_ratio(logit_snr_db if scores.are_probabilities else output.snr_db)
    is_flat = scores.logit_spread < _MIN_LOGIT_SPREAD and scores.top_logit < _MIN_TOP_LOGIT
    if is_flat and not scores.are_probabilities:
        return grade_by_ratio
    return Grade(max(grade_by_ratio - 1, Grade.SAME))


def _judge_embeddings(output: OutputChange, cosine: float) -> Judgement:
    grade = _grade_ratio(output.snr_db)
    if grade <= Grade.CLOSE:
        return Judgement(grade, _WORDS[grade])
    if cosine >= _MIN_SOUND_COSINE and grade is not Grade.BROKEN:
        return Judgement(Grade.NOISY, f"noisy, with a cosine of {cosine:.3f}, which embeddings mostly bear")
    return Judgement(grade, f"{_WORDS[grade]} (a cosine of {cosine:.3f})")


def _judge_neighbours(output: OutputChange, cosine: float, neighbours: NeighbourChange) -> Judgement:
    """Grade embeddings by the cosines between their samples, but at most one step better than their ratio."""
    grade = _grade_figure(1 - neighbours.correlation, _MAX_DECORRELATIONS)
    grade = Grade(max(grade, _grade_ratio(output.snr_db) - 1))
    if cosine < _MIN_COMPATIBLE_COSINE:
        grade = max(grade, Grade.DAMAGED)
    return Judgement(grade, f"{_WORDS[grade]} (a cosine of {cosine:.3f})")


def _judge_objects(output: OutputChange, objects: ObjectChange) -> Judgement:
    """Grade a detector's output by the objects that are lost or added. Only a good ratio shows that no box moved."""
    grade = _grade_figure(objects.changed_share, _MAX_CHANGED_OBJECTS)
    grade = max(grade, min(_grade_ratio(output.snr_db), Grade.NOISY))
    return Judgement(grade, f"{_WORDS[grade]} (by the objects that it finds)")


def _judge_texts(texts: TextChange) -> Judgement:
    grade = _grade_figure(texts.changed_letters, _MAX_CHANGED_LETTERS)
    figures = f"{texts.changed_letters:.1%} of the letters differ, in {texts.changed_texts:.1%} of the samples"
    return Judgement(grade, f"{grade.name.lower()}: read as CTC, {figures}")


def _judge_mask(output: OutputChange, overlap: float) -> Judgement:
    """Grade a sigmoid of many values by the overlap of its masks, but at most one step away from its ratio."""
    grade_by_ratio = _grade_ratio(output.snr_db)
    grade_by_overlap = _grade_figure(1 - overlap, _MAX_MASK_DIFFERENCES)
    grade = Grade(min(max(grade_by_overlap, grade_by_ratio - 1), grade_by_ratio + 1))
    return Judgement(grade, f"{_WORDS[grade]} (both say yes at {overlap:.1%} of the places where either does)")


def _judge_numbers(output: OutputChange, comparison: Comparison) -> Judgement:
    grade = _grade_ratio(output.snr_db)
    if output.confident_snr_db is not None and output.confident_snr_db >= MIN_SOUND_SNR_DB:
        words = f"off only where the model is not confident: elsewhere it has {output.confident_snr_db:.0f} dB"
        return Judgement(Grade.NOISY, words)
    if grade >= Grade.DAMAGED and comparison.finds_nothing:
        return Judgement(Grade.DAMAGED, "far off, though on inputs in which the model finds nothing")
    if grade >= Grade.DAMAGED and output.jump_share is not None and output.jump_share <= _MAX_RARE_SHARE:
        words = f"far off, mostly in {output.jump_share:.1%} of its values: see if those matter"
        return Judgement(Grade.DAMAGED, words)
    is_swamped = output.spread_db is not None and output.spread_db < _MIN_SPREAD_DB
    if is_swamped and grade in (Grade.CLOSE, Grade.NOISY):
        return Judgement(None, "unclear: the noise is small, but so is what the samples differ by")
    return Judgement(grade, _WORDS[grade])
