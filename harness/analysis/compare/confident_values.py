"""The ratio of an output at the places where the model is confident.

A detector gives a box for each anchor, and a pitch tracker a pitch for each frame. Where the confidence beside it is
low, nobody reads that value, and the least noise can make it jump. Other detectors give their best boxes in the order
of their scores. There the least noise reorders the rows, and changes which of the faint ones are among them.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from harness.analysis.compare.outputs import OutputChange, to_capped_snr_db
from harness.analysis.noise import sum_of_squares
from harness.checks.pairing import OutputPair
from harness.data.sample import Array

_CONFIDENCE_WORDS = ("conf", "score", "prob")
_MIN_CONFIDENCE = 0.5
_MIN_CONFIDENT_PLACES = 20
_BEST_ROWS = 10
# Samples by rows by values.
_ROWS_RANK = 3
# Such a row has four corners, a score and a class.
_BOX_ROW_WIDTH = 6
_SCORE_COLUMN = 4
_MIN_BOX_SCORE = 0.25


class _Tally(NamedTuple):
    """The sums over the confident places of one batch."""

    place_count: int
    signal: float
    noise: float


def find_confidence_output(outputs: Sequence[OutputChange]) -> str | None:
    """Return the name of the output that is named as a confidence, if just one of several is."""
    names = [output.output for output in outputs if any(word in output.output.lower() for word in _CONFIDENCE_WORDS)]
    if len(names) != 1 or len(outputs) == 1:
        return None
    return names[0]


def measure_confident_snr_db(confidences: Iterable[OutputPair], values: Iterable[OutputPair]) -> float | None:
    """Return the ratio of an output where the first model is confident.

    Both arguments have the same batches. The result is None if the confidences do not belong to these values, or if too
    few are high.
    """
    tallies = []
    for confidence, pair in zip(confidences, values, strict=True):
        is_confident = _find_confident_places(confidence.original, pair.original.shape)
        if is_confident is None:
            return None
        original, changed = pair.original[is_confident], pair.changed[is_confident]
        tallies.append(_Tally(len(original), sum_of_squares(original), sum_of_squares(changed - original)))

    signal = sum(tally.signal for tally in tallies)
    if not signal or sum(tally.place_count for tally in tallies) < _MIN_CONFIDENT_PLACES:
        return None
    return to_capped_snr_db(sum(tally.noise for tally in tallies) / signal)


def measure_best_boxes_snr_db(pairs: Iterable[OutputPair]) -> float | None:
    """Hold each model's best boxes against the nearest of the other's, or return None if these are no boxes.

    The ratio is that of the worst column, since the corners would swamp the scores.
    """
    signals = np.zeros(_BOX_ROW_WIDTH)
    noises = np.zeros(_BOX_ROW_WIDTH)
    for pair in pairs:
        if pair.original.shape[2:] != (_BOX_ROW_WIDTH,) or pair.original.shape[1] <= _BEST_ROWS:
            return None
        for rows, other_rows in _iter_both_directions(pair):
            best_rows = _take_best_rows(rows)
            signals += np.square(best_rows).sum(axis=0)
            noises += np.square(_find_nearest_rows(best_rows, other_rows) - best_rows).sum(axis=0)
    # The only class of a detector is 0, so that column has no signal.
    return min(to_capped_snr_db(noise / (signal or 1)) for noise, signal in zip(noises, signals, strict=True))


def measure_found_rows_snr_db(pairs: Iterable[OutputPair]) -> float | None:
    """Hold the rows in which either model has found something against the nearest of the other's.

    Each row ends with its score, as that of a person does after its keypoints. The result is None for any other
    output, and if too few rows have a high score.
    """
    found_rows = []
    errors = []
    for pair in pairs:
        if not _has_scored_rows(pair.original):
            return None
        for rows, other_rows in _iter_both_directions(pair):
            found_rows.append(rows[rows[:, -1] >= _MIN_BOX_SCORE])
            errors.append(_find_nearest_rows(found_rows[-1], other_rows) - found_rows[-1])
    found, error = np.concatenate(found_rows), np.concatenate(errors)
    if len(found) < _MIN_CONFIDENT_PLACES:
        return None
    whole_db = to_capped_snr_db(sum_of_squares(error) / sum_of_squares(found))
    # Coordinates in pixels would swamp the scores.
    scores_db = to_capped_snr_db(sum_of_squares(error[:, -1]) / sum_of_squares(found[:, -1]))
    return min(whole_db, scores_db)


def _has_scored_rows(output: Array) -> bool:
    if output.ndim != _ROWS_RANK or output.shape[2] <= _BOX_ROW_WIDTH:
        return False
    scores = output[..., -1]
    return bool(np.all((scores >= 0) & (scores <= 1)))


def _iter_both_directions(pair: OutputPair) -> Iterator[tuple[Array, Array]]:
    """Yield each sample's rows of both models twice. The first order shows what is lost, and the second what is new."""
    for original_rows, changed_rows in zip(pair.original, pair.changed, strict=True):
        yield original_rows, changed_rows
        yield changed_rows, original_rows


def _take_best_rows(rows: Array) -> Array:
    """Return the boxes that count as found, or the first few if there are fewer of those."""
    found_count = np.count_nonzero(rows[:, _SCORE_COLUMN] >= _MIN_BOX_SCORE)
    return rows[: max(found_count, _BEST_ROWS)]


def _find_nearest_rows(rows: Array, candidates: Array) -> Array:
    nearest = [np.square(candidates - row).sum(axis=1).argmin() for row in rows]
    return np.asarray(candidates[nearest])


def _find_confident_places(confidence: Array, value_shape: tuple[int, ...]) -> Array | None:
    """Return a mask for the leading axes of the values, or None unless each place there has one probability."""
    if confidence.ndim > 1 and confidence.shape[-1] == 1:
        confidence = confidence[..., 0]
    if confidence.shape != value_shape[: confidence.ndim] or np.any((confidence < 0) | (confidence > 1)):
        return None
    return np.asarray(confidence >= _MIN_CONFIDENCE)
