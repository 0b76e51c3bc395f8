"""The comparison of two models' class scores, by flips of the top class and by Kullback-Leibler (KL) divergence.

The fidelity check reports these figures to help explain a failure. It does not judge them.
"""

import numpy as np

from harness.data.sample import Array, is_text

# A row with no negative score, whose sum is this close to 1, is taken as probabilities. Any other is taken as logits.
_MAX_SUM_ERROR = 1e-2
# This stands in for a probability of 0, which has no logarithm.
MIN_PROBABILITY = 1e-12


def may_be_class_scores(name: str, scores: Array, labels: Array | None) -> bool:
    """Return whether an output that is a row of numbers for each sample can be the scores of classes.

    Embeddings and the log-probabilities of a text's tokens have that shape too. Labels settle the question.
    """
    if "embedding" in name:
        return False
    if labels is not None:
        return _are_class_labels(labels, class_count=scores.shape[1])
    # A batch with no score above 0 holds log-probabilities. They are of classes only if each row's add up to 1.
    if scores.max() > 0:
        return True
    return bool(np.all(np.abs(np.exp(scores).sum(axis=1) - 1) < _MAX_SUM_ERROR))


def _are_class_labels(labels: Array, class_count: int) -> bool:
    """Return whether each label is the name or the index of one class, or has a share for each class."""
    if labels.dtype.hasobject:
        return False
    values = labels.reshape(len(labels), -1)
    if is_text(labels):
        return values.shape[1] == 1
    if values.shape[1] == 1:
        return bool(np.isin(values, np.arange(class_count)).all())
    return values.shape[1] == class_count and bool(values.min() >= 0 and values.max() <= 1)


def compare_class_scores(original: Array, changed: Array) -> Array:
    """Compare two matrices of samples by classes, which hold either logits or probabilities.

    Returns:
        A row of two numbers for each sample. The first is 1 if the top class differs, and otherwise 0. The second is
        the KL divergence of the changed model's probabilities from the original's, in nats.
    """
    is_flipped = original.argmax(axis=1) != changed.argmax(axis=1)

    log_p, log_q = to_log_probabilities(original, changed)
    divergences = (np.exp(log_p) * (log_p - log_q)).sum(axis=1)
    divergences = np.maximum(divergences, 0)  # Rounding can leave one just below 0.
    return np.stack([is_flipped, divergences], axis=1)


def to_log_probabilities(original: Array, changed: Array) -> tuple[Array, Array]:
    """Return the log-probabilities of two models' class scores. The original's tell whether both are logits."""
    is_probability_row = find_probability_rows(original)
    return _to_log_probabilities(original, is_probability_row), _to_log_probabilities(changed, is_probability_row)


def to_probabilities(scores: Array) -> Array:
    """Return the probabilities of a matrix of samples by classes, which holds either logits or probabilities."""
    return np.asarray(np.exp(_to_log_probabilities(scores, find_probability_rows(scores))))


def find_probability_rows(scores: Array) -> Array:
    """Return whether each row of a matrix of samples by classes holds probabilities."""
    return np.asarray((scores.min(axis=1) >= 0) & (np.abs(scores.sum(axis=1) - 1) < _MAX_SUM_ERROR))


def _to_log_probabilities(scores: Array, is_probability_row: Array) -> Array:
    """Apply log-softmax to each row of scores. The rows that are probabilities are first turned into logits."""
    logarithms = np.log(np.maximum(scores, MIN_PROBABILITY))
    logits = np.where(is_probability_row[:, None], logarithms, scores)
    logits -= logits.max(axis=1, keepdims=True)  # This keeps exp() from overflowing.
    return np.asarray(logits - np.log(np.exp(logits).sum(axis=1, keepdims=True)))
