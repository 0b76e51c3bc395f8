"""The grade of each output in `harness compare`, with the plain words that say what its figures mean.

A signal-to-noise ratio alone can mislead both ways. So class scores, embeddings and the scores of a detector that finds
nothing are each graded by a figure that suits them. docs/compare.md lists the limits.
"""

from harness.analysis.compare.ctc import TextChange
from harness.analysis.compare.findings import Comparison
from harness.analysis.compare.grades import WORDS, Grade, Judgement, grade_figure, grade_ratio
from harness.analysis.compare.neighbours import NeighbourChange
from harness.analysis.compare.objects import MAX_SOUND_SHARE, ObjectChange
from harness.analysis.compare.outputs import FLOAT_NOISE_DB, MAX_SNR_DB, OutputChange
from harness.analysis.compare.score_grading import FEW_FLIPS, MANY_FLIPS, judge_class_scores
from harness.analysis.compare.waveforms import WaveformChange
from harness.checks.poor_models import MAX_SOUND_KL, MIN_SOUND_SNR_DB, describe_divergence

# The highest figure for CLOSE, NOISY and DAMAGED.
_MAX_DECODING_KLS = (0.02, MAX_SOUND_KL, 3)
_MAX_CHANGED_SHARES = (0.02, 0.1, 0.5)
_MAX_CHANGED_LETTERS = (0.005, 0.03, 0.5)
_MAX_MASK_DIFFERENCES = (0.03, 0.1, 0.5)
_MAX_CLASS_MAP_DIFFERENCES = (0.03, 0.15, 0.7)
_MAX_CHANGED_RARE_TAGS = (0.03, 0.15, 0.7)
# Two spans mostly overlap, so a change costs less than that of a class.
_MAX_CHANGED_SPANS = (0.02, 0.2, 0.7)
_MAX_SPECTROGRAM_DISTANCES_DB = (2, 4, 8)
_MAX_DECORRELATIONS = (0.005, 0.05, 0.5)
_MAX_CHANGED_OBJECTS = (0.01, MAX_SOUND_SHARE, 0.5)
# The lowest for those grades. Noise at 35 dB costs an upscaler over 1 dB of its own 30, which is half of its gain.
_MIN_PSNRS_DB = (40, 35, 10)

_MAX_FLOAT_KL = 1e-4
# One other token changes a whole text.
_MAX_TOKENS_PER_TEXT = 64
_MIN_SPREAD_DB = 10
_MIN_FEATURE_MAP_DB = 15
_MAX_RARE_SHARE = 0.03
_MIN_SOUND_COSINE = 0.95
# Below this, the second model's vectors no longer fit an index of the first's, however well they fit each other.
_MIN_COMPATIBLE_COSINE = 0.9
_MAX_LENGTH_RATIO = 1.25


def judge_output(output: OutputChange, comparison: Comparison) -> Judgement:
    """Grade an output, and say what its figures mean."""
    judgement = _weigh_spans(_judge_by_kind(output, comparison), output)
    if judgement.grade is Grade.SAME and comparison.is_quantized and output.snr_db < MAX_SNR_DB:
        # What quantization adds is no float noise. It is more for samples that the model is less sure of.
        return Judgement(Grade.CLOSE, WORDS[Grade.CLOSE])
    return judgement


def _judge_by_kind(output: OutputChange, comparison: Comparison) -> Judgement:
    if output.is_state:
        return Judgement(None, "a state: the other outputs show what its noise does")
    if output.has_quantized_classes:
        return Judgement(Grade.BROKEN, "broken: its class numbers were quantized, and are no longer whole")
    if output.candidate_snr_db is not None:
        return _judge_candidates(output.candidate_snr_db, comparison.is_rounded)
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
        return _weigh_rare_classes(_judge_discrete_output(output, comparison), output, comparison)
    if output.saturated_snr_db is not None:
        grade = grade_ratio(output.saturated_snr_db)
        return Judgement(grade, f"{WORDS[grade]} (its logits have {output.saturated_snr_db:.0f} dB)")
    if output.is_sure and not comparison.data.is_lifelike:
        return Judgement(None, "cannot be told, since the model is quite sure of each of these samples")
    if output.texts is not None and output.snr_db < FLOAT_NOISE_DB:
        return _judge_texts(output.texts)
    if output.scores is not None:
        judgement = judge_class_scores(output, output.scores, comparison.data.is_lifelike)
        return _weigh_rare_classes(judgement, output, comparison)
    if output.is_blank and output.snr_db < FLOAT_NOISE_DB:
        return Judgement(None, "cannot be told, since these samples leave it next to 0")
    if output.cosine is not None and output.neighbours is not None:
        return _judge_neighbours(output, output.cosine, output.neighbours, comparison.data.is_synthetic)
    if output.cosine is not None:
        return _judge_embeddings(output, output.cosine)
    if output.overlap is not None and comparison.data.is_lifelike and output.snr_db < FLOAT_NOISE_DB:
        return _judge_mask(output, output.overlap)
    if output.psnr_db is not None and output.snr_db < FLOAT_NOISE_DB:
        return _judge_picture(output, output.psnr_db)
    return _weigh_whole_numbers(_judge_numbers(output, comparison), output)


def judge_worst_slice(output: OutputChange) -> Judgement | None:
    """Grade the slice of an output that is far worse than the whole, if it has one."""
    if output.worst_slice_snr_db is None:
        return None
    state = "lost" if output.has_lost_slice else "far off"
    return Judgement(Grade.DAMAGED, f"{state}, which the larger values beside it hide")


def _judge_candidates(snr_db: float, is_rounded: bool) -> Judgement:
    """Grade a detector that finds nothing. Scores next to 0 are noisy in any model, so a poor ratio proves nothing."""
    grade = grade_ratio(snr_db)
    figure = f"its boxes and scores have {snr_db:.0f} dB before NMS"
    if grade is Grade.SAME or (is_rounded and grade <= Grade.NOISY):
        return Judgement(grade, f"{WORDS[grade]} ({figure})")
    return Judgement(None, f"unclear: it has too few objects, and {figure}")


def _judge_waveform(waveform: WaveformChange) -> Judgement:
    grade = grade_figure(waveform.distance_db, _MAX_SPECTROGRAM_DISTANCES_DB)
    if grade < Grade.DAMAGED and not 1 / _MAX_LENGTH_RATIO <= waveform.length_ratio <= _MAX_LENGTH_RATIO:
        return Judgement(Grade.DAMAGED, f"far off, since it lasts {waveform.length_ratio:g} times as long")
    _, usual_db, _ = _MAX_SPECTROGRAM_DISTANCES_DB
    figure = f"its spectrogram is {waveform.distance_db:.1f} dB off, where up to {usual_db} is usual after quantizing"
    return Judgement(grade, f"{grade.name.lower()}: {figure}")


def _judge_language_model(output: OutputChange, comparison: Comparison) -> Judgement:
    """Grade logits by what they do to the next token. They can move far and still mean the same."""
    _, divergence = describe_divergence(comparison.decoding)
    grade = grade_figure(divergence, _MAX_DECODING_KLS)
    if divergence <= _MAX_FLOAT_KL and output.snr_db >= FLOAT_NOISE_DB:
        grade = Grade.SAME
    return Judgement(grade, f"{WORDS[grade]} (by its kl)" if grade >= Grade.NOISY else WORDS[grade])


def _judge_discrete_output(output: OutputChange, comparison: Comparison) -> Judgement:
    changed_share = output.top_class_changed or 0
    if _may_be_tipped_by_noise(changed_share, comparison):
        if comparison.writes_texts:
            return Judgement(None, "differs wherever a token does, so the scores of the tokens are graded")
        return Judgement(None, "differs, but a near tie is enough for that: go by the other outputs")
    grade = grade_figure(changed_share, _MAX_CHANGED_SHARES)
    return Judgement(grade, f"{WORDS[grade]} ({changed_share:.1%} of its answers differ)")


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
    return changed_share <= MANY_FLIPS or changed_share <= _MAX_TOKENS_PER_TEXT * max(flip_shares)


def _judge_embeddings(output: OutputChange, cosine: float) -> Judgement:
    grade = grade_ratio(output.snr_db)
    if grade <= Grade.CLOSE:
        return Judgement(grade, WORDS[grade])
    if cosine >= _MIN_SOUND_COSINE and grade is not Grade.BROKEN:
        return Judgement(Grade.NOISY, f"noisy, with a cosine of {cosine:.3f}, which embeddings mostly bear")
    return Judgement(grade, f"{WORDS[grade]} (a cosine of {cosine:.3f})")


def _judge_neighbours(
    output: OutputChange, cosine: float, neighbours: NeighbourChange, is_synthetic: bool
) -> Judgement:
    """Grade embeddings by the cosines between their samples, but at most one step better than their ratio."""
    grade = grade_figure(1 - neighbours.correlation, _MAX_DECORRELATIONS)
    if is_synthetic and cosine >= _MIN_SOUND_COSINE:
        # Our own samples are all unlike each other, so their cosines differ little, and any noise reorders them.
        grade = min(grade, Grade.NOISY)
    grade = Grade(max(grade, grade_ratio(output.snr_db) - 1))
    if cosine < _MIN_COMPATIBLE_COSINE:
        grade = max(grade, Grade.DAMAGED)
    return Judgement(grade, f"{WORDS[grade]} (a cosine of {cosine:.3f})")


def _judge_objects(output: OutputChange, objects: ObjectChange) -> Judgement:
    """Grade a detector's output by the objects that are lost or added. Only a good ratio shows that no box moved."""
    grade = grade_figure(objects.changed_share, _MAX_CHANGED_OBJECTS)
    grade = max(grade, min(grade_ratio(output.snr_db), Grade.NOISY))
    return Judgement(grade, f"{_name_grade(grade)}, by the objects that it finds")


def _name_grade(grade: Grade) -> str:
    return "far off" if grade is Grade.DAMAGED else grade.name.lower()


def _judge_texts(texts: TextChange) -> Judgement:
    grade = grade_figure(texts.changed_letters, _MAX_CHANGED_LETTERS)
    figures = f"{texts.changed_letters:.1%} of the letters differ, in {texts.changed_texts:.1%} of the samples"
    return Judgement(grade, f"{grade.name.lower()}: read as CTC, {figures}")


def _judge_mask(output: OutputChange, overlap: float) -> Judgement:
    """Grade a sigmoid of many values by the overlap of its masks, but at most one step away from its ratio."""
    grade_by_ratio = grade_ratio(output.snr_db)
    grade_by_overlap = grade_figure(1 - overlap, _MAX_MASK_DIFFERENCES)
    grade = Grade(min(max(grade_by_overlap, grade_by_ratio - 1), grade_by_ratio + 1))
    if output.weak_class is None:
        return Judgement(grade, f"{WORDS[grade]} (an overlap of {overlap:.1%})")
    grade = max(grade, Grade.NOISY)
    weak_overlap = f"{output.weak_class.overlap:.1%} in class {output.weak_class.index}"
    return Judgement(grade, f"{WORDS[grade]} (an overlap of {overlap:.1%}, but {weak_overlap})")


def _weigh_rare_classes(judgement: Judgement, output: OutputChange, comparison: Comparison) -> Judgement:
    """Return the judgement of an output of classes or their scores, after a look at the rarer classes."""
    if not comparison.data.is_lifelike:
        return judgement
    if output.mean_iou is not None:
        return _judge_class_map(judgement, output.mean_iou)
    if output.changed_rare_tags is not None:
        return _judge_tags(judgement, output.changed_rare_tags)
    return judgement


def _weigh_spans(judgement: Judgement, output: OutputChange) -> Judgement:
    """Lower the grade of the start or the end of an answer, if many whole spans differ."""
    if output.changed_spans is None:
        return judgement
    grade = grade_figure(output.changed_spans, _MAX_CHANGED_SPANS)
    return _lower_judgement(judgement, grade, f"{output.changed_spans:.1%} of its spans change")


def _judge_class_map(judgement: Judgement, mean_iou: float) -> Judgement:
    """Lower the grade of a segmenter if its masks differ. A large background hides that in any mean."""
    grade = grade_figure(1 - mean_iou, _MAX_CLASS_MAP_DIFFERENCES)
    return _lower_judgement(judgement, grade, f"its masks have a mean IoU of {mean_iou:.2f}")


def _judge_tags(judgement: Judgement, changed_rare_tags: float) -> Judgement:
    """Lower the grade of a tagger if its rare tags differ. The usual tag hides that in any mean."""
    grade = grade_figure(changed_rare_tags, _MAX_CHANGED_RARE_TAGS)
    return _lower_judgement(judgement, grade, f"{changed_rare_tags:.1%} of its rarer tags change")


def _weigh_whole_numbers(judgement: Judgement, output: OutputChange) -> Judgement:
    """Lower the grade of values that are rounded in use, if many of them then differ."""
    if output.changed_whole_numbers is None:
        return judgement
    grade = grade_figure(output.changed_whole_numbers, _MAX_CHANGED_SHARES)
    return _lower_judgement(judgement, grade, f"{output.changed_whole_numbers:.1%} of it rounds to other numbers")


def _lower_judgement(judgement: Judgement, grade: Grade, reason: str) -> Judgement:
    """Return a judgement with this grade and its reason, if that is worse than both close and the one given."""
    if judgement.grade is None or grade <= max(judgement.grade, Grade.CLOSE):
        return judgement
    return Judgement(grade, f"{WORDS[grade]} ({reason})")


def _judge_picture(output: OutputChange, psnr_db: float) -> Judgement:
    """Grade a picture by its PSNR, and by its ratio, since one that is nearly black always has a good PSNR."""
    missed_limits = sum(psnr_db < lowest_db for lowest_db in _MIN_PSNRS_DB)
    grade = max(Grade(Grade.CLOSE + missed_limits), grade_ratio(output.snr_db))
    if output.is_edit_lost_in_noise and grade < Grade.DAMAGED:
        return Judgement(
            Grade.DAMAGED, f"far off despite a PSNR of {psnr_db:.1f} dB, since it changes its input little"
        )
    return Judgement(grade, f"{WORDS[grade]} (a PSNR of {psnr_db:.1f} dB)")


def _judge_numbers(output: OutputChange, comparison: Comparison) -> Judgement:
    grade = grade_ratio(output.snr_db)
    if output.confident_snr_db is not None and output.confident_snr_db >= MIN_SOUND_SNR_DB:
        words = f"off only where the model is not confident: elsewhere it has {output.confident_snr_db:.0f} dB"
        return Judgement(Grade.NOISY, words)
    if output.is_feature_map and output.snr_db >= _MIN_FEATURE_MAP_DB:
        return Judgement(Grade.NOISY, "a little noisy, for features that the model's own layers read")
    if output.has_sound_peaks:
        return Judgement(Grade.NOISY, f"off only between its peaks, which have {output.peak_snr_db:.0f} dB")
    if grade >= Grade.DAMAGED and comparison.finds_nothing:
        return Judgement(Grade.DAMAGED, "far off, though on inputs in which the model finds nothing")
    if grade >= Grade.DAMAGED and output.jump_share is not None and output.jump_share <= _MAX_RARE_SHARE:
        words = f"far off, mostly in {output.jump_share:.1%} of its values: see if those matter"
        return Judgement(Grade.DAMAGED, words)
    is_swamped = output.spread_db is not None and output.spread_db < _MIN_SPREAD_DB
    if is_swamped and grade in (Grade.CLOSE, Grade.NOISY):
        return Judgement(None, "unclear: the noise is small, but so is what the samples differ by")
    is_blurred = output.spread_db is not None and output.spread_db < MIN_SOUND_SNR_DB
    if is_blurred and grade is Grade.CLOSE and comparison.data.is_lifelike:
        return Judgement(Grade.NOISY, "a little noisy despite that ratio, since the samples differ little")
    return Judgement(grade, WORDS[grade])
