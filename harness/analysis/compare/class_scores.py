"""How far the scores of classes moved, in figures that mean more than their signal-to-noise ratio.

That ratio misleads. Probabilities near 1 hide noise, and the flat scores that a model gives for a meaningless input
exaggerate it. What decides whether a class changes is the noise in the *lead*, which is the gap between the logits of
the two best classes. That noise is much the same on any input.
"""

import math
from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from harness.analysis.noise import sum_of_squares, to_snr_db
from harness.checks.fidelity.divergence import (
    MIN_PROBABILITY,
    find_probability_rows,
    may_be_class_scores,
    to_log_probabilities,
)
from harness.checks.pairing import OutputPair
from harness.data.sample import Array
from harness.metrics.classification import as_class_scores

# Some models have logits in the thousands, and leads to match. So have boxes that are mistaken for logits.
MAX_USUAL_LOGIT_SPREAD = 5

_SCORE_WORDS = ("logit", "prob", "softmax", "score")
# An output with one of these words in its name has features, whose largest is no class.
_FEATURE_WORDS = ("embed", "hidden", "pool", "feat", "state")
# The widths of networks are multiples of this, and the counts of classes seldom are.
_FEATURE_WIDTH_STEP = 64
_TOKEN_SCORES_RANK = 3
_MAP_RANK = 4
# The features of a token are more than this, and the classes of a tagger are mostly fewer.
_MAX_TAGS = 31
# If each flip went either way by chance, their balance would have a deviation of the root of their number.
_MIN_DRIFT_DEVIATIONS = 3.3
_DECIMALS = 4


@dataclass(frozen=True)
class ScoreChange:
    """How far the class scores of one output moved. The fields are keys in the command's JSON.

    Attributes:
        rows: The number of samples, tokens or pixels that have scores.
        kl: The mean KL divergence of the second model's probabilities from the first's, in nats.
        lead_noise: The root mean square of the change in the lead, in nats.
        logit_snr_db: The ratio of the logits, with each row's mean taken off. It is None if they did not move.
        logit_spread: The standard deviation of those logits in the first model.
        top_logit: The mean of the highest of them in each row.
        are_probabilities: Whether the output holds probabilities, and not logits.
        expected_loss: The accuracy that the changed classes cost, if the first model's probabilities are right.
        drift: The net share of the rows that move to one class or from it, or 0 unless that is more than chance.
        has_one_top_class: Whether the first model gives every row the same top class, so that few can change.
    """

    rows: int
    kl: float
    lead_noise: float
    logit_snr_db: float | None
    logit_spread: float
    top_logit: float
    are_probabilities: bool
    expected_loss: float
    drift: float
    has_one_top_class: bool


@dataclass
class ScoreTally:
    """The sums over the rows of class scores that have been seen so far. A row is one sample or one token."""

    row_count: int = 0
    value_count: int = 0
    kl: float = 0
    lost_probability: float = 0
    lead_noise: float = 0
    logit_signal: float = 0
    logit_noise: float = 0
    top_logits: float = 0
    are_probabilities: bool = True
    gains: Counter[int] = field(default_factory=Counter)
    losses: Counter[int] = field(default_factory=Counter)
    top_classes: set[int] = field(default_factory=set)
    is_sure: bool = True

    @property
    def flip_count(self) -> int:
        """The number of rows whose top class changed."""
        return self.losses.total()

    def add(self, original: Array, changed: Array, step: float = 0) -> None:
        """Take in two matrices of rows by classes. `step` is that to which the second model rounds its scores."""
        self.row_count += len(original)
        self.value_count += original.size
        top_classes = original.argmax(axis=1)
        self.top_classes.update(np.unique(top_classes).tolist())
        changed_classes = changed.argmax(axis=1)
        self._add_flips(top_classes, changed_classes)
        self.are_probabilities = self.are_probabilities and _are_probabilities(original)
        self.is_sure = (
            self.is_sure and self.are_probabilities and _are_sure(original, step) and _are_sure(changed, step)
        )

        if self.are_probabilities:
            changed = undo_rounding(original, changed, step)
        log_p, log_q = to_log_probabilities(original, changed)
        self.kl += max(float((np.exp(log_p) * (log_p - log_q)).sum()), 0)
        chosen_log_p = np.take_along_axis(log_p, changed_classes[:, None], axis=1)
        self.lost_probability += float(np.exp(log_p.max(axis=1)).sum() - np.exp(chosen_log_p).sum())

        errors = log_q - log_p
        best_two = np.argpartition(log_p, -2, axis=1)[:, -2:]
        self.lead_noise += sum_of_squares(np.diff(np.take_along_axis(errors, best_two, axis=1)))
        centred_logits = log_p - log_p.mean(axis=1, keepdims=True)
        self.logit_signal += sum_of_squares(centred_logits)
        self.top_logits += float(centred_logits.max(axis=1).sum())
        self.logit_noise += sum_of_squares(errors - errors.mean(axis=1, keepdims=True))

    def _add_flips(self, original_classes: Array, changed_classes: Array) -> None:
        is_flipped = original_classes != changed_classes
        self.losses.update(original_classes[is_flipped].tolist())
        self.gains.update(changed_classes[is_flipped].tolist())

    def _measure_drift(self) -> float:
        """Return the largest net change of a class's share. Noise moves about as many rows to a class as from it."""
        counts = [sorted((self.gains[index], self.losses[index])) for index in self.gains | self.losses]
        fewer, more = max(counts, key=lambda pair: pair[1] - pair[0], default=(0, 0))
        if more - fewer <= _MIN_DRIFT_DEVIATIONS * math.sqrt(more + fewer):
            return 0
        return round((more - fewer) / self.row_count, _DECIMALS)

    def summarize(self) -> ScoreChange | None:
        """Return the figures of all rows, or None if there were none."""
        if not self.row_count:
            return None
        return ScoreChange(
            rows=self.row_count,
            kl=round(self.kl / self.row_count, _DECIMALS),
            lead_noise=round(math.sqrt(self.lead_noise / self.row_count), _DECIMALS),
            logit_snr_db=to_snr_db(self.logit_noise / (self.logit_signal or 1)),
            logit_spread=round(math.sqrt(self.logit_signal / self.value_count), _DECIMALS),
            top_logit=round(self.top_logits / self.row_count, _DECIMALS),
            are_probabilities=self.are_probabilities,
            expected_loss=round(self.lost_probability / self.row_count, _DECIMALS),
            drift=self._measure_drift(),
            has_one_top_class=len(self.top_classes) == 1,
        )


def undo_rounding(original: Array, changed: Array, step: float) -> Array:
    """Move the second model's probabilities towards the first's, as far as rounding to `step` can have moved them.

    A probability that was rounded to 0 would otherwise count as infinitely less likely.
    """
    return np.asarray(original.clip(changed - step / 2, changed + step / 2))


def holds_features(pair: OutputPair) -> bool:
    """Return whether an output is embeddings or other features, to go by its name, or else by its width."""
    if any(word in pair.name.lower() for word in _FEATURE_WORDS):
        return True
    rows = pair.original
    if rows.ndim != 2 or rows.shape[1] % _FEATURE_WIDTH_STEP or _is_named_as_scores(pair) or pair.labels is not None:
        return False
    return not _lie_between_0_and_1(rows) and not _are_probabilities(np.exp(rows.clip(max=0)))


def _is_named_as_scores(pair: OutputPair) -> bool:
    return any(word in pair.name.lower() for word in _SCORE_WORDS)


def move_classes_last(pair: OutputPair) -> OutputPair:
    """Turn a map with a channel for each class into a row of scores for each pixel or frame. Others stay as they are.

    Only probabilities, or a name such as "logits", tell such a map from an image.
    """
    if pair.original.ndim < _TOKEN_SCORES_RANK or as_class_scores(pair.original) is not None:
        return pair
    for axis in (-1, 1):
        rows = _to_rows(pair.original, axis)
        if rows.shape[-1] > 1 and _are_probabilities(rows.reshape(-1, rows.shape[-1])):
            return pair._replace(original=rows, changed=_to_rows(pair.changed, axis))
    is_map_of_logits = pair.original.ndim == _MAP_RANK and "logit" in pair.name.lower()
    if is_map_of_logits and 1 < pair.original.shape[1] < pair.original.shape[-1]:
        return pair._replace(original=_to_rows(pair.original, 1), changed=_to_rows(pair.changed, 1))
    return pair


def _to_rows(output: Array, class_axis: int) -> Array:
    """Return an output as samples by places by classes."""
    return np.moveaxis(output, class_axis, -1).reshape(len(output), -1, output.shape[class_axis])


def find_class_scores(pair: OutputPair, has_other_outputs: bool, takes_tokens: bool) -> Array | None:
    """Return the first model's output as a matrix of rows by classes, or None if it is no scores of classes."""
    output = pair.original
    is_named_as_scores = _is_named_as_scores(pair)
    if output.ndim == _TOKEN_SCORES_RANK and output.shape[-1] == 1:
        return None  # This has one score for each token, or for each anchor of a detector.
    scores = as_class_scores(output)
    # One long row on a later axis is a sound.
    if scores is not None and output.shape[1] == scores.shape[1]:
        is_plausible = pair.labels is not None or _look_like_class_scores(scores, has_other_outputs)
        if is_named_as_scores or (is_plausible and may_be_class_scores(pair.name.lower(), scores, pair.labels)):
            return scores
        return None
    if output.ndim != _TOKEN_SCORES_RANK:
        return None
    rows = output.reshape(-1, output.shape[-1])
    if _are_probabilities(rows):
        return rows
    # Scores from 0 to 1 that do not add up to 1 are a detector's, and each is a decision of its own.
    are_tags = takes_tokens and rows.shape[1] <= _MAX_TAGS
    return rows if (is_named_as_scores or are_tags) and not _lie_between_0_and_1(rows) else None


def _look_like_class_scores(scores: Array, has_other_outputs: bool) -> bool:
    """Return whether rows are probabilities, their logarithms or logits.

    Ratings lie further from 0. Coordinates may not, but they seldom come as the only output.
    """
    if _lie_between_0_and_1(scores):
        return _are_probabilities(scores)
    return not has_other_outputs and bool(scores.mean() < scores.std())


def _lie_between_0_and_1(scores: Array) -> bool:
    return bool(scores.min() >= 0 and scores.max() <= 1)


def _are_probabilities(rows: Array) -> bool:
    return bool(find_probability_rows(rows).all())


def _are_sure(probabilities: Array, step: float) -> bool:
    """Return whether in every row all classes but one are too unlikely to read."""
    is_readable = probabilities >= max(step, MIN_PROBABILITY)
    return bool(np.all(is_readable.sum(axis=1) == 1))
