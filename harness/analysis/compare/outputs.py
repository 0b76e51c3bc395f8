"""How far each output of a second model lies from that of the first."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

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
_MAX_SHORT_OUTPUT = 16
_MIN_SAMPLES_FOR_SPREAD = 4


@dataclass(frozen=True)
class OutputChange:
    """How far one output moved. The fields are the keys of an output in the command's JSON.

    Attributes:
        output: Its name in the first model.
        snr_db: Its signal-to-noise ratio, up to 100. For classes or text, each value that differs is one unit of noise.
        top_class_changed: The share of samples or tokens whose top class or text changed, or None if it has none.
        is_discrete: Whether it is a class or a text for each sample, which is either the same or not.
        worst_slice: The name of a slice that is far worse than the whole, if there is one.
        worst_slice_snr_db: That slice's ratio.
        is_sure: Whether the first model gives one class nearly all of its probability, on every sample.
        spread_db: For a few numbers that are no class scores, the ratio of their spread over the samples to the noise.
            Scores that all lie near 3 have a good `snr_db` even if the noise swamps what they tell.
    """

    output: str
    snr_db: float
    top_class_changed: float | None = None
    is_discrete: bool = False
    worst_slice: str | None = None
    worst_slice_snr_db: float | None = None
    is_sure: bool = False
    spread_db: float | None = None


def describe_outputs(fidelity: Observation, changed: Subject) -> list[OutputChange]:
    """Turn what `Fidelity` measured of the second model into a record for each output."""
    assert changed.original is not None  # The second model is a recipe of the first one's suite.
    value_counts: Counter[str] = Counter()
    choice_counts: Counter[str] = Counter()
    flip_counts: Counter[str] = Counter()
    unsure_outputs = set()
    short_outputs: dict[str, list[OutputPair]] = {}
    for pair in pair_outputs(changed.original, changed):
        value_counts[pair.name] += pair.original.size
        if not _are_sure_probabilities(pair):
            unsure_outputs.add(pair.name)
        if pair.dtype_kind == "f" and pair.original[0].size <= _MAX_SHORT_OUTPUT:
            short_outputs.setdefault(pair.name, []).append(pair)
        flips = _find_flips(pair)
        if flips is not None:
            choice_counts[pair.name] += flips.size
            flip_counts[pair.name] += int(flips.sum())

    changes = []
    for name, value_count in value_counts.items():
        mismatches = fidelity.metrics.get(f"mismatches[{name}]")
        snr_db = fidelity.metrics.get(f"snr_db[{name}]")
        flip_share = None
        if mismatches is not None:
            flip_share = mismatches / max(value_count, 1)
        elif choice_counts[name]:
            flip_share = flip_counts[name] / choice_counts[name]
        is_discrete = snr_db is None
        if snr_db is None:
            snr_db = round(-10 * math.log10(flip_share), 2) + 0.0 if flip_share else MAX_SNR_DB
        poor_slice = _find_poor_slice(fidelity, name, snr_db, has_classes=flip_share is not None)
        is_sure = name not in unsure_outputs
        spread_db = _measure_spread_db(short_outputs.get(name, [])) if flip_share is None else None
        changes.append(OutputChange(name, snr_db, flip_share, is_discrete, *poor_slice, is_sure, spread_db))
    return changes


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


def _look_like_class_scores(scores: np.ndarray) -> bool:
    """Return whether rows are probabilities, their logarithms or logits. Ratings and coordinates lie further from 0."""
    is_probability = scores.min() >= 0 and scores.max() <= 1
    if is_probability:
        return bool(np.allclose(scores.sum(axis=1), 1, atol=1e-2))
    return bool(scores.mean() < scores.std())


def _are_sure_probabilities(pair: OutputPair) -> bool:
    scores = pair.original
    if pair.dtype_kind != "f" or scores.ndim < 2 or not scores.size:
        return False
    are_probabilities = scores.min() >= 0 and np.allclose(scores.sum(axis=-1), 1, atol=1e-3)
    return bool(are_probabilities and scores.max(axis=-1).min() > _SURE_PROBABILITY)


def _find_flips(pair: OutputPair) -> np.ndarray | None:
    """Return whether the top class changed for each sample or token, or None if the output is no scores of classes."""
    name = pair.name.lower()
    if pair.dtype_kind != "f" or not pair.original.size or any(word in name for word in _FEATURE_WORDS):
        return None
    is_named_as_scores = any(word in name for word in _SCORE_WORDS)
    scores = as_class_scores(pair.original)
    # One long row on a later axis is a sound.
    if scores is not None and pair.original.shape[1] == scores.shape[1]:
        is_plausible = pair.labels is not None or _look_like_class_scores(scores)
        if not is_named_as_scores and not (is_plausible and may_be_class_scores(name, scores, pair.labels)):
            return None
        return np.asarray(scores.argmax(axis=1) != pair.changed.reshape(scores.shape).argmax(axis=1))
    has_token_scores = pair.original.ndim == _TOKEN_SCORES_RANK and is_named_as_scores
    if has_token_scores and pair.original.shape[-1] > 1:
        return np.asarray(pair.original.argmax(axis=-1) != pair.changed.argmax(axis=-1))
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
