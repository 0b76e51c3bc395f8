"""How far each output of a second model lies from that of the first."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from harness.analysis.noise import sum_of_squares, to_snr_db
from harness.checks.fidelity.divergence import may_be_class_scores
from harness.checks.pairing import OutputPair, pair_outputs
from harness.checks.poor_models import MIN_SOUND_SNR_DB
from harness.checks.protocol import Subject
from harness.core.observation import Observation
from harness.metrics.classification import as_class_scores

# Ratios above this count as this. It is far beyond float32 noise in a deep network.
MAX_SNR_DB = 100.0
# A conversion, or fp16, mostly stays above this.
FLOAT_NOISE_DB = 55.0
# Probabilities whose largest is above this barely move, even when their logits do.
_SURE_PROBABILITY = 0.99
# A slice of a sound output is named if it is below this, as scores are that share a scale with boxes.
LOST_SLICE_DB = 6
# It is also named if it is this far below the whole, and is poor itself.
_HIDDEN_SLICE_GAP_DB = 20
# A slice after this many axes is a column of pixels.
_MAP_AXES = 3
# An output with one of these words in its name has features, whose largest is no class.
_FEATURE_WORDS = ("embed", "hidden", "pool", "feat", "state")
_SCORE_WORDS = ("logit", "prob", "softmax", "score")
_TOKEN_SCORES_RANK = 3
_EMBEDDING_RANKS = (2, 3)
_COSINE_DECIMALS = 4
# An output that stays below this is a score for something that the model did not find.
_MAX_BLANK_PEAK = 1e-5
_MAX_SHORT_OUTPUT = 16
_MIN_SAMPLES_FOR_SPREAD = 4


@dataclass(frozen=True)
class OutputChange:
    """How far one output moved. The fields are the keys of an output in the command's JSON.

    Attributes:
        output: Its name in the first model.
        snr_db: Its signal-to-noise ratio, up to 100. For classes or text, each value that differs is one unit of noise.
        top_class_changed: The share of samples or tokens whose top class or text changed, or None if it has none.
        is_discrete: Whether it is a text, or a class for each sample, pixel or token, which is either the same or not.
        worst_slice: The name of a slice that is far worse than the whole, if there is one.
        worst_slice_snr_db: That slice's ratio.
        is_sure: Whether the first model gives one class nearly all of its probability, on every sample.
        is_blank: Whether both models leave it next to 0 on every sample.
        spread_db: For a few numbers that are no class scores, the ratio of their spread over the samples to the noise.
            Scores that all lie near 3 have a good `snr_db` even if the noise swamps what they tell.
        cosine: For embeddings, the mean cosine between the vectors of the two models.
    """

    output: str
    snr_db: float
    top_class_changed: float | None = None
    is_discrete: bool = False
    worst_slice: str | None = None
    worst_slice_snr_db: float | None = None
    is_sure: bool = False
    is_blank: bool = False
    spread_db: float | None = None
    cosine: float | None = None


@dataclass
class _Tally:
    """What has been seen of one output in the batches so far."""

    value_count: int = 0
    choice_count: int = 0
    flip_count: int = 0
    is_sure: bool = True
    peak: float = 0
    cosines: list[np.ndarray] = field(default_factory=list)
    short_pairs: list[OutputPair] = field(default_factory=list)

    def add(self, pair: OutputPair, has_other_outputs: bool) -> None:
        """Take in one batch."""
        self.value_count += pair.original.size
        self.is_sure = self.is_sure and _are_sure_probabilities(pair)
        if pair.dtype_kind != "f" or not pair.original.size:
            self.peak = math.inf
            return
        self.peak = max(self.peak, np.abs(pair.original).max(), np.abs(pair.changed).max())
        if pair.original[0].size <= _MAX_SHORT_OUTPUT:
            self.short_pairs.append(pair)
        if _has_word(pair.name, _FEATURE_WORDS):
            if pair.original.ndim in _EMBEDDING_RANKS:
                self.cosines.append(_compute_cosines(pair))
            return
        scores = _find_class_scores(pair, has_other_outputs)
        if scores is not None:
            flips = scores.argmax(axis=-1) != pair.changed.reshape(scores.shape).argmax(axis=-1)
            self.choice_count += flips.size
            self.flip_count += int(flips.sum())


def describe_outputs(fidelity: Observation, changed: Subject) -> list[OutputChange]:
    """Turn what `Fidelity` measured of the second model into a record for each output."""
    assert changed.original is not None  # The second model is a recipe of the first one's suite.
    has_other_outputs = len(fidelity.metrics) > 1
    tallies: defaultdict[str, _Tally] = defaultdict(_Tally)
    for pair in pair_outputs(changed.original, changed):
        tallies[pair.name].add(pair, has_other_outputs)
    return [_describe_output(name, tally, fidelity) for name, tally in tallies.items()]


def _describe_output(name: str, tally: _Tally, fidelity: Observation) -> OutputChange:
    mismatches = fidelity.metrics.get(f"mismatches[{name}]")
    flip_share = None
    if mismatches is not None:
        flip_share = mismatches / max(tally.value_count, 1)
    elif tally.choice_count:
        flip_share = tally.flip_count / tally.choice_count

    snr_db = fidelity.metrics.get(f"snr_db[{name}]")
    # `Fidelity` gives a class for each pixel or token a ratio too, but the distance of two classes means nothing.
    is_discrete = snr_db is None or mismatches is not None
    if snr_db is None or is_discrete:
        snr_db = round(-10 * math.log10(flip_share), 2) + 0.0 if flip_share else MAX_SNR_DB
    worst_slice, worst_slice_snr_db = _find_poor_slice(fidelity, name, snr_db, has_classes=flip_share is not None)
    return OutputChange(
        name,
        snr_db,
        flip_share,
        is_discrete,
        worst_slice,
        worst_slice_snr_db,
        is_sure=tally.is_sure,
        is_blank=bool(tally.peak < _MAX_BLANK_PEAK),
        spread_db=_measure_spread_db(tally.short_pairs) if flip_share is None else None,
        cosine=round(float(np.concatenate(tally.cosines).mean()), _COSINE_DECIMALS) if tally.cosines else None,
    )


def _has_word(name: str, words: Sequence[str]) -> bool:
    return any(word in name.lower() for word in words)


def _compute_cosines(pair: OutputPair) -> np.ndarray:
    """Return the cosine between the two models' vectors for each sample or token. It is 1 if both are zero."""
    original, changed = pair.original.astype(np.float64), pair.changed.astype(np.float64)
    products = (original * changed).sum(axis=-1)
    lengths = np.linalg.norm(original, axis=-1) * np.linalg.norm(changed, axis=-1)
    cosines = (original == changed).all(axis=-1).astype(np.float64)
    return np.asarray(np.divide(products, lengths, out=cosines, where=lengths > 0)).ravel()


def _measure_spread_db(pairs: Sequence[OutputPair]) -> float | None:
    """Return the ratio of an output's variance over the samples to its noise, or None if either is 0 or not known."""
    if len({pair.original.shape[1:] for pair in pairs}) != 1:
        return None
    original = np.concatenate([pair.original for pair in pairs])
    changed = np.concatenate([pair.changed for pair in pairs])
    spread = sum_of_squares(original - original.mean(axis=0))
    if len(original) < _MIN_SAMPLES_FOR_SPREAD or not spread:
        return None
    return to_snr_db(sum_of_squares(changed - original) / spread)


def _look_like_class_scores(scores: np.ndarray, has_other_outputs: bool) -> bool:
    """Return whether rows are probabilities, their logarithms or logits.

    Ratings lie further from 0. Coordinates may not, but they seldom come as the only output.
    """
    is_probability = scores.min() >= 0 and scores.max() <= 1
    if is_probability:
        return bool(np.allclose(scores.sum(axis=1), 1, atol=1e-2))
    return not has_other_outputs and bool(scores.mean() < scores.std())


def _are_sure_probabilities(pair: OutputPair) -> bool:
    scores = pair.original
    if pair.dtype_kind != "f" or scores.ndim < 2 or not scores.size:
        return False
    are_probabilities = scores.min() >= 0 and np.allclose(scores.sum(axis=-1), 1, atol=1e-3)
    return bool(are_probabilities and scores.max(axis=-1).min() > _SURE_PROBABILITY)


def _find_class_scores(pair: OutputPair, has_other_outputs: bool) -> np.ndarray | None:
    """Return the first model's output with its classes on the last axis, or None if it is no scores of classes."""
    is_named_as_scores = _has_word(pair.name, _SCORE_WORDS)
    if pair.original.ndim == _TOKEN_SCORES_RANK and pair.original.shape[-1] == 1:
        return None  # This has one score for each token, or for each anchor of a detector.
    scores = as_class_scores(pair.original)
    # One long row on a later axis is a sound.
    if scores is not None and pair.original.shape[1] == scores.shape[1]:
        is_plausible = pair.labels is not None or _look_like_class_scores(scores, has_other_outputs)
        if is_named_as_scores or (is_plausible and may_be_class_scores(pair.name.lower(), scores, pair.labels)):
            return scores
        return None
    if pair.original.ndim == _TOKEN_SCORES_RANK and is_named_as_scores:
        return pair.original
    return None


def _find_poor_slice(
    fidelity: Observation, output_name: str, snr_db: float, has_classes: bool
) -> tuple[str | None, float | None]:
    """Return the name and the ratio of an output's worst slice, if the ratio of the whole hides that it is poor."""
    rows = [row for row in fidelity.slices if row["name"].startswith(f"{output_name}[:")]
    # A slice that is rounded to zero has 0 dB. One far below that has next to no signal, as an empty part of a map has.
    rows = [row for row in rows if row["snr_db"] > -LOST_SLICE_DB and row["name"].count(":") < _MAP_AXES]
    highest_db: float = LOST_SLICE_DB
    # The score of an unlikely class is noisy in any model, and the top class already says whether that matters.
    if not has_classes:
        highest_db = max(LOST_SLICE_DB, min(MIN_SOUND_SNR_DB, snr_db - _HIDDEN_SLICE_GAP_DB))
    rows = [row for row in rows if row["snr_db"] < highest_db]
    worst = min(rows, key=lambda row: row["snr_db"], default=None)
    if worst is None or snr_db < MIN_SOUND_SNR_DB:
        return None, None
    return worst["name"], worst["snr_db"]
