"""The ratio of an output at the places where the model is confident.

A detector gives a box for each anchor, and a pitch tracker a pitch for each frame. Where the confidence beside it is
low, nobody reads that value, and the least noise can make it jump. Other detectors give their best boxes in the order
of their scores. There the least noise reorders the rows, and changes which of the faint ones are among them.
"""

import re
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from harness.analysis.compare.outputs import to_capped_snr_db
from harness.analysis.noise import sum_of_squares
from harness.checks.pairing import OutputPair
from harness.data.sample import Array

_CONFIDENCE_WORDS = ("conf", "score", "prob")
# A detector with no anchors has a map of boxes, and maps of logits for an object, its middle or its class.
_HEAD_WORDS = frozenset({"obj", "objectness", "conf", "ctr", "centerness", "cls", "score", "scores"})
_BOX_CHANNELS = 4
_MIN_CONFIDENCE = 0.5
_MIN_CONFIDENT_VALUES = 20
_MIN_FOUND_ROWS = 20
_MIN_ANCHORS = 100
_MIN_EMPTY_SHARE = 0.8
_MAX_EMPTY_LOGIT = -1
_MAP_RANK = 4
_BEST_ROWS = 10
# Samples by rows by values.
_ROWS_RANK = 3
# Such a row has four corners, a score and a class.
_BOX_ROW_WIDTH = 6
_SCORE_COLUMN = 4
_MIN_BOX_SCORE = 0.25


@dataclass
class _Tally:
    """The sums over some chosen values of the batches so far."""

    value_count: int = 0
    signal: float = 0
    noise: float = 0

    def add(self, pair: OutputPair, is_chosen: Array) -> None:
        """Take in the chosen values of one batch."""
        original, changed = pair.original[is_chosen], pair.changed[is_chosen]
        self.value_count += original.size
        self.signal += sum_of_squares(original)
        self.noise += sum_of_squares(changed - original)

    def measure_snr_db(self) -> float | None:
        """Return their ratio, or None if they are too few to tell."""
        if not self.signal or self.value_count < _MIN_CONFIDENT_VALUES:
            return None
        return to_capped_snr_db(self.noise / self.signal)


def find_confidence_outputs(outputs: Mapping[str, Array], sigmoids: Container[str], name: str) -> list[str]:
    """Return the outputs of one batch that say, for each place of the output `name`, if anything is found there."""
    if name in sigmoids or _is_named_as_confidence(name):
        return []
    names = []
    for other_name, confidence in outputs.items():
        if _is_map_of_logits(confidence):
            is_confidence = _is_named_as_head(other_name) and _is_map_of_boxes(outputs[name])
        else:
            has_logits = other_name != name and _read_anchor_logits(confidence) is not None
            is_confidence = other_name in sigmoids or _is_named_as_confidence(other_name) or has_logits
        if is_confidence and _line_up(confidence, outputs[name].shape) is not None:
            names.append(other_name)
    return names


def measure_confident_snr_db(confidences: Sequence[Iterable[OutputPair]], values: Iterable[OutputPair]) -> float | None:
    """Return the ratio of an output where all of the first model's confidences are high.

    All of them have the same batches as the values. If too few are high, as in a detector's head for objects of a size
    that the samples lack, each sample's best place counts. The result is None if the confidences do not belong to
    these values.
    """
    confident_places = _Tally()
    best_places = _Tally()
    for pair, *confidence_pairs in zip(values, *confidences, strict=True):
        confidence = np.ones(pair.original.shape)
        for confidence_pair in confidence_pairs:
            lined_up = _line_up(confidence_pair.original, pair.original.shape)
            if lined_up is None:
                return None
            confidence = np.minimum(confidence, lined_up)
        confident_places.add(pair, confidence >= _MIN_CONFIDENCE)
        highest = confidence.max(axis=tuple(range(1, confidence.ndim)), keepdims=True, initial=0)
        best_places.add(pair, confidence == highest)
    if confident_places.value_count >= _MIN_CONFIDENT_VALUES:
        return confident_places.measure_snr_db()
    return best_places.measure_snr_db()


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
            high_rows = rows[rows[:, -1] >= _MIN_BOX_SCORE]
            found_rows.append(high_rows)
            errors.append(_find_nearest_rows(high_rows, other_rows) - high_rows)
    found, error = np.concatenate(found_rows), np.concatenate(errors)
    if len(found) < _MIN_FOUND_ROWS:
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


def _is_named_as_confidence(name: str) -> bool:
    return any(word in name.lower() for word in _CONFIDENCE_WORDS)


def _is_named_as_head(name: str) -> bool:
    return not _HEAD_WORDS.isdisjoint(re.findall("[a-z]+", name.lower()))


def _is_map_of_logits(output: Array) -> bool:
    """Return whether an output is a map with its channels first, in most of whose cells a detector finds nothing."""
    if output.dtype.kind != "f" or output.ndim != _MAP_RANK or not output.size:
        return False
    return _is_mostly_empty(output.max(axis=1))


def _is_map_of_boxes(output: Array) -> bool:
    return output.ndim == _MAP_RANK and output.shape[1] == _BOX_CHANNELS and not _is_map_of_logits(output)


def _is_mostly_empty(best_logits: Array) -> bool:
    return bool(np.quantile(best_logits, _MIN_EMPTY_SHARE) < _MAX_EMPTY_LOGIT)


def _apply_sigmoid(logits: Array) -> Array:
    return np.asarray((1 + np.tanh(logits / 2)) / 2)  # This form cannot overflow.


def _read_anchor_logits(output: Array) -> Array | None:
    """Return the probabilities that a detector's logits give, or None unless most of many anchors find nothing.

    If the first class is the background, the others count by how far they lie above it.
    """
    if output.dtype.kind != "f" or output.ndim != _ROWS_RANK or output.shape[1] < _MIN_ANCHORS or not output.size:
        return None
    candidates = [output]
    if output.shape[2] > 1:
        candidates.append(output[..., 1:] - output[..., :1])
    for logits in candidates:
        if _is_mostly_empty(logits.max(axis=-1)):
            return _apply_sigmoid(logits)
    return None


def _line_up(confidence: Array, value_shape: tuple[int, ...]) -> Array | None:
    """Return confidences that broadcast to the values, or None unless each of their places has probabilities.

    A place is a frame, an anchor or a cell of a map. If it has a probability for each class, the highest counts.
    """
    probabilities = _read_anchor_logits(confidence)
    if probabilities is not None:
        confidence = probabilities
    elif _is_map_of_logits(confidence):
        confidence = _apply_sigmoid(confidence)
    if confidence.dtype.kind != "f" or not confidence.size or np.any((confidence < 0) | (confidence > 1)):
        return None
    if confidence.shape == value_shape[: confidence.ndim]:
        return np.asarray(confidence.reshape(confidence.shape + (1,) * (len(value_shape) - confidence.ndim)))
    if confidence.ndim != len(value_shape):
        return None
    other_axes = [axis for axis, size in enumerate(confidence.shape) if size != value_shape[axis]]
    is_channel = other_axes == [confidence.ndim - 1] or (other_axes == [1] and confidence.ndim == _MAP_RANK)
    # A row of several probabilities for a whole sample is a task of its own, and has no places.
    has_places = confidence.ndim >= _ROWS_RANK or confidence.shape[-1] == 1
    if not is_channel or not has_places:
        return None
    return np.asarray(confidence.max(axis=other_axes[0], keepdims=True))
