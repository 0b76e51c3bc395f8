"""The steps of a written sequence that count, which are those up to its end token.

A decoder whose loop is inside its graph gives a fixed number of steps. Those after the end token mean nothing, so the
least noise changes them.
"""

from collections.abc import Iterable

import numpy as np

from harness.analysis.compare.class_scores import ScoreTally
from harness.analysis.compare.outputs import OutputChange, to_capped_snr_db
from harness.analysis.noise import sum_of_squares
from harness.checks.pairing import OutputPair
from harness.data.sample import Array

_SEQUENCE_RANK = 3
_MIN_SAMPLES = 20
# A tagger has fewer classes than an alphabet has letters.
_MIN_CLASSES = 20
# Vocabularies have their special tokens at one end.
_SPECIAL_CLASSES = (0, 1, 2, 3, -2, -1)
_MIN_ENDED_SHARE = 0.95
# The blank of CTC and the "other" of a tagger come earlier than this in many samples, and an end token in few.
_MIN_USUAL_LENGTH = 2
_MAX_SHORT_SHARE = 0.2


def find_end_class(pairs: Iterable[OutputPair]) -> int | None:
    """Return the class that seems to end each of the first model's sequences, or None if there is none."""
    sequences: list[Array] = []
    class_count = 0
    for pair in pairs:
        if pair.original.ndim != _SEQUENCE_RANK:
            return None
        class_count = pair.original.shape[2]
        sequences.extend(pair.original.argmax(axis=2))
    if len(sequences) < _MIN_SAMPLES or class_count < _MIN_CLASSES or len(set(map(len, sequences))) > 1:
        return None

    top_classes = np.stack(sequences)
    candidates = [index % class_count for index in _SPECIAL_CLASSES]
    end_classes = [index for index in candidates if _ends_sequences(top_classes == index)]
    # Padding may follow the end token, and a common letter may come before it, so the latest one leaves out the least.
    return max(end_classes, key=lambda index: np.argmax(top_classes == index, axis=1).mean(), default=None)


def measure_up_to_end(name: str, pairs: Iterable[OutputPair], end_class: int) -> OutputChange:
    """Return the record of an output with only the steps up to the first model's end token, and with that token."""
    scores = ScoreTally()
    signal = noise = 0.0
    for pair in pairs:
        for original, changed in zip(pair.original, pair.changed, strict=True):
            ends = np.flatnonzero(original.argmax(axis=1) == end_class)
            length = ends[0] + 1 if ends.size else len(original)
            scores.add(original[:length], changed[:length])
            signal += sum_of_squares(original[:length])
            noise += sum_of_squares(changed[:length] - original[:length])
    return OutputChange(
        name,
        to_capped_snr_db(noise / signal),
        top_class_changed=scores.flip_count / scores.row_count,
        scores=scores.summarize(),
        end_class=end_class,
    )


def _ends_sequences(is_token: Array) -> bool:
    """Return whether a token, given as a mask of samples by steps, follows a text of some length in nearly all."""
    has_token = is_token.any(axis=1)
    if has_token.mean() < _MIN_ENDED_SHARE:
        return False
    lengths = is_token[has_token].argmax(axis=1)
    return bool(np.ptp(lengths) > 0 and np.mean(lengths < _MIN_USUAL_LENGTH) <= _MAX_SHORT_SHARE)
