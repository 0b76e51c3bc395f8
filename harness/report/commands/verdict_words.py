"""The plain words with which `harness compare` says what the figures of an output mean.

A ratio alone can mislead both ways, so each known way has words of its own that come before the usual scale.
"""

from harness.analysis.compare.comparison import Comparison
from harness.analysis.compare.outputs import FLOAT_NOISE_DB, MAX_SNR_DB, OutputChange
from harness.checks.poor_models import MIN_SOUND_SNR_DB

_FAR_OFF_DB = 10
# The lowest ratio in dB for which each description holds.
_PLAIN_WORDS = (
    (MAX_SNR_DB, "the same"),
    (FLOAT_NOISE_DB, "the same, apart from float noise"),
    (30, "close, as after good quantization"),
    (MIN_SOUND_SNR_DB, "a little noisy, as is usual after quantizing"),
    (_FAR_OFF_DB, "far off: check its accuracy"),
    (5, "very far off, and may be broken: check its accuracy"),
)
_WORST_WORDS = "broken: little of it is left"
_MANY_FLIPS = 0.25
_MIN_SPREAD_DB = 10
_FEW_FLIPS = 0.05
_MIN_CLOSE_COSINE = 0.98
_MIN_BEARABLE_COSINE = 0.9


def describe_in_words(output: OutputChange, comparison: Comparison) -> str:
    """Say what the figures of an output mean."""
    if comparison.random_node is not None and output.snr_db < MIN_SOUND_SNR_DB:
        return "cannot be told, since the model draws random numbers"
    if output.is_discrete and output.top_class_changed:
        if (
            comparison.is_synthetic
            and not comparison.has_made_up_texts
            and not all(other.is_discrete for other in comparison.outputs)
        ):
            return "differs, but made-up inputs tip it easily: go by the scores"
        return "differs for that share of the samples"
    if output.snr_db < MIN_SOUND_SNR_DB:
        exception = _doubt_poor_ratio(output, comparison)
    else:
        exception = _doubt_good_ratio(output)
    if exception is not None:
        return exception
    for lowest_db, words in _PLAIN_WORDS:
        if output.snr_db >= lowest_db:
            return words
    return _WORST_WORDS


def _doubt_poor_ratio(output: OutputChange, comparison: Comparison) -> str | None:
    """Return the words for an output that may be better than its ratio says, or None if nothing suggests so."""
    if output.is_blank:
        return "cannot be told, since these samples leave it next to 0"
    if comparison.is_synthetic and any(other.is_blank for other in comparison.outputs):
        return "far off, but the model finds nothing in made-up inputs: give --data"
    if output.cosine is not None and output.cosine >= _MIN_CLOSE_COSINE:
        return f"close for embeddings, with a cosine of {output.cosine:.3f}"
    if output.cosine is not None and output.cosine >= _MIN_BEARABLE_COSINE:
        return f"noisy, with a cosine of {output.cosine:.2f}, which embeddings often bear: check the task's metric"
    # Other synthetic inputs often all get the same class, however noisy the model is.
    has_telling_classes = comparison.has_made_up_texts or not comparison.is_synthetic
    has_few_flips = output.top_class_changed is not None and output.top_class_changed <= _FEW_FLIPS
    if has_telling_classes and has_few_flips and output.snr_db >= _FAR_OFF_DB:
        return "noisy, but its top class seldom changes, so it loses little accuracy on these samples"
    return None


def _doubt_good_ratio(output: OutputChange) -> str | None:
    """Return the words for an output that may be worse than its ratio says, or None if nothing suggests so."""
    if (output.top_class_changed or 0) >= _MANY_FLIPS:
        return "far off despite that ratio, since its top class often changes"
    if output.spread_db is not None and output.spread_db < _MIN_SPREAD_DB and output.snr_db < FLOAT_NOISE_DB:
        return "unclear: the noise is small, but so is what the samples differ by"
    return None
