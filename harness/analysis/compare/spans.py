"""The answers of a model that marks a span in a passage, by a score for each token as its start and one as its end.

Such an answer changes if either end does, so the share of each output alone says too little.
"""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from harness.analysis.compare.sequences import Steps
from harness.data.sample import Array

SPAN_OUTPUTS = ("start_logits", "end_logits")
# The usual limit in the evaluation of SQuAD.
_MAX_SPAN_TOKENS = 30
_DECIMALS = 4


def measure_changed_spans(starts: Iterable[Steps], ends: Iterable[Steps]) -> float | None:
    """Return the share of the samples whose best span differs, or None unless each token has just these two scores."""
    have_changed = []
    for start, end in zip(starts, ends, strict=True):
        if start.original.ndim != 1 or start.original.shape != end.original.shape:
            return None
        first_span = _find_best_span(start.original, end.original)
        second_span = _find_best_span(start.changed, end.changed)
        have_changed.append(first_span != second_span)
    return round(float(np.mean(have_changed)), _DECIMALS)


def marks_spans(output_names: Sequence[str]) -> bool:
    """Return whether a model has the two outputs that exporters give a model of answers."""
    return set(SPAN_OUTPUTS) <= set(output_names)


def _find_best_span(start_scores: Array, end_scores: Array) -> tuple[int, int]:
    """Return the first and the last token of the span with the highest sum, among those that are not too long."""
    padded_end_scores = np.pad(end_scores, (0, _MAX_SPAN_TOKENS - 1), constant_values=-np.inf)
    # Each start gets a row, with the scores of the ends that it can have.
    scores = start_scores[:, None] + sliding_window_view(padded_end_scores, _MAX_SPAN_TOKENS)
    start, offset = np.unravel_index(scores.argmax(), scores.shape)
    return int(start), int(start + offset)
