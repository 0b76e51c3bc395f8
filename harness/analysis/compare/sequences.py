"""The steps of a sequence that count, which are neither padding nor after its end token.

Padding never changes, and so waters down the share of the answers that do. A decoder whose loop is inside its graph has
the opposite fault: its steps after the end token mean nothing, and the least noise changes them.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from harness.analysis.compare.class_counts import ClassCounts
from harness.analysis.compare.class_scores import ScoreTally
from harness.analysis.compare.neighbours import compute_cosines, marks_global_tokens
from harness.analysis.compare.outputs import OutputChange, describe_discrete_output, to_capped_snr_db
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
_DECIMALS = 4


class Steps(NamedTuple):
    """The steps of one sample in both models."""

    original: Array
    changed: Array


@dataclass
class _NoiseTally:
    """The energy of the first model's steps so far, and that of the second's difference from them."""

    signal: float = 0
    noise: float = 0

    def add(self, original: Array, changed: Array) -> None:
        self.signal += sum_of_squares(original)
        self.noise += sum_of_squares(changed - original)

    @property
    def snr_db(self) -> float:
        return to_capped_snr_db(self.noise / (self.signal or 1))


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


def cut_at_end(pairs: Iterable[OutputPair], end_class: int) -> Iterator[Steps]:
    """Yield the steps of each sample up to the first model's end token, and with that token."""
    for original, changed in iter_samples(pairs):
        ends = np.flatnonzero(original.argmax(axis=1) == end_class)
        length = ends[0] + 1 if ends.size else len(original)
        yield Steps(original[:length], changed[:length])


def mark_tokens_with_ones(inputs: Iterable[Mapping[str, Array]]) -> Iterator[Mapping[str, Array]]:
    """Yield each sample with any mask inverted that has its ones at the padding, as those of PyTorch's layers do."""
    for sample in inputs:
        inverted_masks = {name: values == 0 for name, values in sample.items() if _marks_padding(name, values)}
        yield {**sample, **inverted_masks}


def _marks_padding(name: str, values: Array) -> bool:
    return "pad" in name.lower() and "mask" in name.lower() and _has_ones_then_zeros(values == 0)


def find_padding_mask(inputs: Iterable[Mapping[str, Array]]) -> str | None:
    """Return the name of the input that has zeros at each sample's padding, or None if no sample is padded."""
    masks: set[str] | None = None
    padded_names = set()
    for sample in inputs:
        names = {name for name, values in sample.items() if _is_mask(name, values)}
        masks = names if masks is None else masks & names
        if not masks:
            return None
        padded_names |= {name for name in masks if not sample[name].all()}
    return min(padded_names & (masks or set()), default=None)


def cut_off_padding(pairs: Iterable[OutputPair], masks: Iterable[Array]) -> Iterator[Steps]:
    """Yield the steps of each sample at which its mask has a one. An output of another length stays whole."""
    for steps, mask in zip(iter_samples(pairs), masks, strict=True):
        if mask.shape == steps.original.shape[:1]:
            is_token = mask != 0
            steps = Steps(steps.original[is_token], steps.changed[is_token])
        yield steps


def measure_steps(output: OutputChange, samples: Iterable[Steps]) -> OutputChange:
    """Return the record of an output of classes, of their scores or of embeddings, for these steps alone."""
    if output.cosine is not None:
        return _measure_embeddings(output, samples)
    if output.is_discrete:
        classes = ClassCounts()
        for original, changed in samples:
            classes.add(original, changed)
        output = describe_discrete_output(output.output, classes.flip_share)
        return replace(output, changed_rare_tags=classes.measure_changed_rare_tags())
    scores = ScoreTally()
    noise = _NoiseTally()
    for original, changed in samples:
        scores.add(original, changed)
        noise.add(original, changed)
    flip_share = scores.classes.flip_share
    changed_rare_tags = scores.classes.measure_changed_rare_tags()
    return OutputChange(
        output.output, noise.snr_db, flip_share, scores=scores.summarize(), changed_rare_tags=changed_rare_tags
    )


def _measure_embeddings(output: OutputChange, samples: Iterable[Steps]) -> OutputChange:
    cosines = []
    noise = _NoiseTally()
    for original, changed in samples:
        cosines.append(compute_cosines(original, changed))
        noise.add(original, changed)
    cosine = round(float(np.concatenate(cosines).mean()), _DECIMALS)
    return replace(output, snr_db=noise.snr_db, cosine=cosine)


def iter_samples(pairs: Iterable[OutputPair]) -> Iterator[Steps]:
    """Yield all steps of each sample in some batches."""
    for pair in pairs:
        yield from map(Steps, pair.original, pair.changed)


def _is_mask(name: str, values: Array) -> bool:
    """Return whether an input marks a sample's tokens. Only its name tells padding on the left from a second text."""
    if marks_global_tokens(name):
        return False
    if _has_ones_then_zeros(values):
        return True
    return "attention_mask" in name.lower() and _has_ones_then_zeros(np.flip(values))


def _has_ones_then_zeros(values: Array) -> bool:
    if values.ndim != 1 or len(values) < _MIN_USUAL_LENGTH or values.dtype.kind not in "biuf":
        return False
    length = np.count_nonzero(values)
    return bool(length and np.all(values[:length] == 1))


def _ends_sequences(is_token: Array) -> bool:
    """Return whether a token, given as a mask of samples by steps, follows a text of some length in nearly all."""
    has_token = is_token.any(axis=1)
    if has_token.mean() < _MIN_ENDED_SHARE:
        return False
    lengths = is_token[has_token].argmax(axis=1)
    return bool(np.ptp(lengths) > 0 and np.mean(lengths < _MIN_USUAL_LENGTH) <= _MAX_SHORT_SHARE)
