"""The guess at whether an output holds the scores of classes or features, from its name, its shape and its values."""

import numpy as np

from harness.checks.fidelity.divergence import find_probability_rows, may_be_class_scores
from harness.checks.pairing import OutputPair
from harness.data.sample import Array
from harness.metrics.classification import as_class_scores
from harness.models.file import ModelFile

_SCORE_WORDS = ("logit", "prob", "softmax", "score")
# An output with one of these words in its name has features, whose largest is no class.
_FEATURE_WORDS = ("embed", "hidden", "pool", "feat", "state")
# TensorFlow starts the name of every output of a saved model with this, which has nothing to do with a state.
_TENSORFLOW_SCOPE = "statefulpartitionedcall"
# The widths of networks are multiples of this, and the counts of classes seldom are.
_FEATURE_WIDTH_STEP = 64
_TOKEN_SCORES_RANK = 3
_MAP_RANK = 4
# The features of a token are more than this, and the classes of a tagger are mostly fewer.
_MAX_TAGS = 31


def holds_features(pair: OutputPair) -> bool:
    """Return whether an output is embeddings or other features, to go by its name, or else by its width."""
    if is_named_as_features(pair.name):
        return True
    rows = pair.original
    if rows.ndim != 2 or not may_be_row_of_features(pair.name, rows.shape[1]) or pair.labels is not None:
        return False
    return not _lie_between_0_and_1(rows) and not are_probabilities(np.exp(rows.clip(max=0)))


def is_named_as_features(name: str) -> bool:
    """Return whether an output's name says that it is embeddings or other features.

    A name may be the path of its node, as "features/head/Softmax" is. Its last part then counts most.
    """
    own_name = name.lower().replace(_TENSORFLOW_SCOPE, "")
    _, _, last_part = own_name.rpartition("/")
    if last_part != own_name and _is_named_as_scores(last_part):
        return False
    return any(word in own_name for word in _FEATURE_WORDS)


def may_be_row_of_features(name: str, width: int) -> bool:
    """Return whether an output is as wide as the layers of networks are, and is not named as scores."""
    return width % _FEATURE_WIDTH_STEP == 0 and not _is_named_as_scores(name)


def _is_named_as_scores(name: str) -> bool:
    return any(word in name.lower() for word in _SCORE_WORDS)


def find_outputs_with_frames_last(model: ModelFile) -> set[str]:
    """Return the names of the outputs that are laid out as samples by channels by frames.

    Those have a few channels and a free last axis. An axis of classes is seldom free.
    """
    names = set()
    for port in model.reader.read_interface(model.path).outputs:
        shape = port.shape or ()
        if len(shape) != _TOKEN_SCORES_RANK:
            continue
        _, channels, frames = shape
        if frames is None and channels is not None and channels <= _MAX_TAGS:
            names.add(port.name)
    return names


def find_outputs_with_time_first(model: ModelFile) -> set[str]:
    """Return the names of the outputs whose declared shapes allow for frames by samples by values."""
    names = set()
    for port in model.reader.read_interface(model.path).outputs:
        if port.shape is not None and len(port.shape) == _TOKEN_SCORES_RANK and port.shape[1] in (None, 1):
            names.add(port.name)
    return names


def has_inner_batch_axis(pair: OutputPair) -> bool:
    """Return whether each sample of an output has three axes, of which the middle one may be a batch of one."""
    return pair.original.ndim == _MAP_RANK and pair.original.shape[2] == 1


def move_classes_last(pair: OutputPair, has_frames_last: bool) -> OutputPair:
    """Turn a map with a channel for each class into a row of scores for each pixel or frame. Others stay as they are.

    Only probabilities, or a name such as "logits", tell such a map from an image.
    """
    if pair.original.ndim < _TOKEN_SCORES_RANK or as_class_scores(pair.original) is not None:
        return pair
    for axis in (-1, 1):
        rows = to_rows(pair.original, axis)
        if rows.shape[-1] > 1 and are_probabilities(rows.reshape(-1, rows.shape[-1])):
            return pair._replace(original=rows, changed=to_rows(pair.changed, axis))
    is_map_of_logits = (has_frames_last or pair.original.ndim == _MAP_RANK) and "logit" in pair.name.lower()
    if is_map_of_logits and 1 < pair.original.shape[1] < pair.original.shape[-1]:
        return pair._replace(original=to_rows(pair.original, 1), changed=to_rows(pair.changed, 1))
    return pair


def to_rows(output: Array, class_axis: int) -> Array:
    """Return an output as samples by places by classes."""
    return np.moveaxis(output, class_axis, -1).reshape(len(output), -1, output.shape[class_axis])


def find_class_scores(pair: OutputPair, has_other_outputs: bool, takes_tokens: bool) -> Array | None:
    """Return the first model's output as a matrix of rows by classes, or None if it is no scores of classes."""
    output = pair.original
    is_named_as_scores = _is_named_as_scores(pair.name)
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
    if are_probabilities(rows):
        return rows
    # Scores from 0 to 1 that do not add up to 1 are a detector's, and each is a decision of its own.
    are_tags = takes_tokens and rows.shape[1] <= _MAX_TAGS
    return rows if (is_named_as_scores or are_tags) and not _lie_between_0_and_1(rows) else None


def _look_like_class_scores(scores: Array, has_other_outputs: bool) -> bool:
    """Return whether rows are probabilities, their logarithms or logits.

    Ratings lie further from 0. Coordinates may not, but they seldom come as the only output.
    """
    if _lie_between_0_and_1(scores):
        return are_probabilities(scores)
    return not has_other_outputs and bool(scores.mean() < scores.std())


def _lie_between_0_and_1(scores: Array) -> bool:
    return bool(scores.min() >= 0 and scores.max() <= 1)


def are_probabilities(rows: Array) -> bool:
    """Return whether each row of a matrix holds probabilities that add up to 1."""
    return bool(find_probability_rows(rows).all())
