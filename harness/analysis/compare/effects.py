"""What the noise in an output does to the model's task, in words that need no knowledge of decibels."""

from harness.analysis.compare.ctc import TextChange
from harness.analysis.compare.findings import Comparison
from harness.analysis.compare.masks import WeakClass
from harness.analysis.compare.neighbours import NEIGHBOUR_COUNT
from harness.analysis.compare.outputs import OutputChange
from harness.analysis.compare.tags import TAG_COUNT
from harness.checks.poor_models import MIN_SOUND_SNR_DB

_MIN_ROWS_FOR_SHARE = 200
_MIN_SHOWN_SHARE = 0.001
_MAX_SHARE_WITH_DECIMAL = 0.1
_MAX_SHOWN_PART = 0.99
# Below this, the error is over twice the values.
_MAX_DB_FOR_FACTOR = -6
# Values that lie far from 0, as coordinates do, make any error look small. This much hides half of it.
_MIN_NOTABLE_OFFSET_DB = 6


def describe_effect(output: OutputChange, comparison: Comparison) -> str | None:
    """Return what is to be said after "It", or None if the task is not known or the samples are unlike real ones."""
    objects = comparison.objects
    if not comparison.data.is_lifelike:
        return None
    if objects is not None and output.is_decoded:
        lost = f"loses {objects.lost:,} of the original's {objects.found:,} objects"
        shifted = f", shifts the boxes of {objects.shifted:,}" if objects.shifted else ""
        return f"{lost}{shifted}, and adds {objects.added:,}"
    if output.texts is not None:
        return _describe_changed_texts(output.texts)
    if output.changed_spans is not None:
        share = f"{output.changed_spans:.1%}" if output.changed_spans else "none"
        return f"marks another span as the answer for {share} of the questions"
    if comparison.writes_texts and output.scores is not None and output.top_class_changed:
        return _describe_written_texts(output.top_class_changed, comparison)
    if "same_top" in comparison.decoding and output.top_class_changed is not None:
        return _describe_next_tokens(output.top_class_changed, 1 - comparison.decoding["same_top"])
    if output.neighbours is not None:
        kept_share = _format_kept_share(output.neighbours.kept)
        return f"keeps {kept_share} of each sample's {NEIGHBOUR_COUNT} nearest neighbours"
    if output.mean_iou is not None and output.top_class_changed is not None:
        masks = f"its masks have a mean IoU of {output.mean_iou:.2f} with the original's"
        return f"changes the class of {output.top_class_changed:.1%} of the pixels, and {masks}"
    if output.changed_rare_tags and output.top_class_changed is not None:
        rare_tags = f"{output.changed_rare_tags:.1%} of those outside its commonest class"
        return f"changes {_describe_changed_answers(output, output.top_class_changed)}, and {rare_tags}"
    if output.top_class_changed is not None:
        changes = f"changes {_describe_changed_answers(output, output.top_class_changed)}"
        if output.is_yes_or_no:
            changes = f"{changes}, which are yes or no at 0.5"
        has_collapsed = output.scores is not None and output.scores.has_collapsed
        return f"gives every sample the same class, which {changes}" if has_collapsed else changes
    if output.overlap is not None:
        return _describe_overlap(output.overlap, output.weak_class)
    if output.kept_tags is not None:
        return f"keeps {_format_kept_share(output.kept_tags)} of each sample's {TAG_COUNT} best labels"
    if output.psnr_db is not None:
        return _describe_pictures(output)
    if output.changed_whole_numbers is not None:
        return f"gives values near whole numbers, of which {output.changed_whole_numbers:.1%} round to other ones"
    if output.crossed_share is not None:
        share = f"{output.crossed_share:.1%}" if output.crossed_share else "none"
        return f"moves {share} of the samples to the other side of 0.5"
    if output.swapped_pairs is not None:
        return f"ranks two samples the other way round in {output.swapped_pairs:.1%} of the cases"
    return _describe_relative_error(output)


def _describe_written_texts(flip_share: float, comparison: Comparison) -> str:
    """Say how many tokens and texts of an encoder and a decoder change. Its first output is the text."""
    text_count = round((comparison.outputs[0].top_class_changed or 0) * comparison.samples)
    return f"picks another token {flip_share:.1%} of the time, which changes {text_count} of {comparison.samples} texts"


def _describe_next_tokens(full_pass_share: float, decoding_share: float) -> str:
    """Give the larger of the shares of tokens that a language model changes, since a fault may show in only one."""
    if decoding_share >= full_pass_share:
        return f"picks another next token {decoding_share:.1%} of the time"
    return f"picks another next token {full_pass_share:.1%} of the time in a full pass"


def _describe_pictures(output: OutputChange) -> str:
    pictures = f"gives pictures with a PSNR of {output.psnr_db:.1f} dB against the original's"
    if output.edit_snr_db is not None and output.is_edit_lost_in_noise:
        return f"{pictures}, and that noise is {_format_share(output.edit_snr_db)} of what the original changes in them"
    return f"{pictures}, and {output.worst_psnr_db:.1f} dB at worst"


def _describe_overlap(overlap: float, weak_class: WeakClass | None) -> str:
    agreement = f"agrees with the original at {overlap:.1%} of the places where either is over 0.5"
    if weak_class is None:
        return f"{agreement}, near ties aside"
    return f"{agreement}, but at only {weak_class.overlap:.1%} of those in class {weak_class.index}"


def _describe_changed_texts(texts: TextChange) -> str:
    if not texts.changed_texts:
        return "reads every text as the original does"
    return f"reads {texts.changed_letters:.1%} of the letters differently, in {texts.changed_texts:.1%} of the texts"


def _describe_relative_error(output: OutputChange) -> str | None:
    """Give the ratio of plain numbers as a share, which is all that can be said of a task that is not known."""
    is_plain = output.cosine is None and output.saturated_snr_db is None and output.worst_slice is None
    if not is_plain or output.typical_error is None:
        return None
    if output.confident_snr_db is not None and output.confident_snr_db >= MIN_SOUND_SNR_DB:
        return f"moves its confident values by {_format_share(output.confident_snr_db)} of their size"
    if output.peak_snr_db is not None and output.has_sound_peaks:
        return f"keeps its peaks, which move by {_format_share(output.peak_snr_db)} of their size"
    if output.snr_db < _MAX_DB_FOR_FACTOR:
        return f"gives values whose error is {10 ** (-output.snr_db / 20):,.0f} times their size"
    effect = f"moves its values by {_format_share(output.snr_db)} of their size"
    if output.spread_db is None or output.spread_db > output.snr_db - _MIN_NOTABLE_OFFSET_DB:
        return effect
    return f"{effect}, which is {_format_share(output.spread_db)} of what they vary by between the samples"


def _format_kept_share(share: float) -> str:
    """Write a share in whole percent. One that is short of all is never rounded up to that."""
    if _MAX_SHOWN_PART < share < 1:
        return f"over {_MAX_SHOWN_PART:.0%}"
    return f"{share:.0%}"


def _format_share(snr_db: float) -> str:
    share = 10 ** (-snr_db / 20)
    return f"{share:.1%}" if share < _MAX_SHARE_WITH_DECIMAL else f"{share:.0%}"


def _describe_changed_answers(output: OutputChange, share: float) -> str:
    """Give a share of the answers, or their count if they are so few that a share would look too exact."""
    if not share:
        return "none of the original's answers"
    if output.scores is not None and output.scores.rows < _MIN_ROWS_FOR_SHARE:
        return f"{round(share * output.scores.rows)} of the original's {output.scores.rows} answers"
    if share < _MIN_SHOWN_SHARE:
        return f"under {_MIN_SHOWN_SHARE:.1%} of the original's answers"
    return f"{share:.1%} of the original's answers"
