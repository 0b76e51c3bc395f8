"""The pass over the outputs of two models, which finds the kind of each output and the figures that suit it."""

import math
from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from harness.analysis.compare.class_counts import ClassCounts
from harness.analysis.compare.class_scores import (
    MAX_USUAL_LOGIT_SPREAD,
    ScoreTally,
    undo_rounding,
)
from harness.analysis.compare.ctc import TextTally
from harness.analysis.compare.lost_scores import rounds_scores_away
from harness.analysis.compare.masks import MaskTally
from harness.analysis.compare.neighbours import compute_cosines
from harness.analysis.compare.output_kinds import (
    find_class_scores,
    holds_features,
    move_classes_last,
    to_rows,
)
from harness.analysis.compare.outputs import LOST_SLICE_DB, OutputChange, describe_discrete_output, to_capped_snr_db
from harness.analysis.compare.pictures import PictureTally
from harness.analysis.compare.ratings import (
    are_coordinates,
    measure_crossed_share,
    measure_spread_db,
    measure_swapped_pairs,
)
from harness.analysis.compare.tags import TagTally
from harness.analysis.compare.whole_numbers import WholeNumberTally
from harness.analysis.compare.zero_columns import ZeroColumnTally
from harness.analysis.noise import sum_of_squares
from harness.checks.fidelity.peaks import name_peak_ratio
from harness.checks.pairing import OutputPair
from harness.checks.poor_models import MIN_SOUND_SNR_DB
from harness.core.observation import Observation, round_significant
from harness.data.sample import Array

# On made-up inputs, an output that stays below this is mostly the error of the runtime or of 16 bits.
MIN_TELLING_PEAK = 1e-3

# A slice that is not lost is still named if it is this far below the whole, and is poor itself.
_HIDDEN_SLICE_GAP_DB = 20
# A slice after this many axes is a column of pixels.
_MAP_AXES = 3
_MAX_LAST_CHANNELS = 4
_MIN_MAP_SIDE = 16
_EMBEDDING_RANKS = (2, 3)
_DECIMALS = 4
_ERROR_DIGITS = 3
# An output that stays below this is a score for something that the model did not find.
_MAX_BLANK_PEAK = 1e-5
# A sigmoid that stays below this says no to every sample.
_MAX_QUIET_PEAK = 0.5
# An output that stays within this has no large values that could swamp the others.
_MAX_PROBABILITY = 1
_MAX_SHORT_OUTPUT = 16


class OutputHints(NamedTuple):
    """What is known beforehand about the outputs, which go by their names in the first model.

    Attributes:
        sigmoids: The outputs that a sigmoid computes, or that are one class of a softmax.
        steps: The step to which the second model rounds each output that it quantizes.
        takes_tokens: Whether the model reads words or letters, so that a few values for each are their class scores.
        may_spell: Whether an output can be the frames of a text that the model reads or hears in its samples.
        frames_last: The outputs that have a fixed number of channels, and then any number of frames.
        class_axes: The axis of the classes, for each map whose values show that it has a segmenter's logits.
        is_grey: Whether the model turns a grey image into another.
        is_lifelike: Whether the model can make sense of the samples, so that its values show what an output is.
    """

    sigmoids: Container[str]
    steps: Mapping[str, float]
    takes_tokens: bool
    may_spell: bool
    frames_last: Container[str]
    class_axes: Mapping[str, int]
    is_grey: bool
    is_lifelike: bool


@dataclass
class _Tally:
    """What has been seen of one output in the batches so far. The second model rounds it to any `step`."""

    is_discrete: bool
    is_sigmoid: bool
    step: float
    hints: OutputHints
    sample_count: int = 0
    first_sample: Array | None = None
    varies: bool = False
    has_lost_scores: bool = False
    value_count: int = 0
    jump_count: int = 0
    noise: float = 0
    peak: float = 0
    logit_signal: float = 0
    logit_noise: float = 0
    classes: ClassCounts = field(default_factory=ClassCounts)
    scores: ScoreTally = field(default_factory=ScoreTally)
    masks: MaskTally = field(default_factory=MaskTally)
    tags: TagTally = field(default_factory=TagTally)
    pictures: PictureTally = field(default_factory=PictureTally)
    texts: TextTally = field(default_factory=TextTally)
    zero_columns: ZeroColumnTally = field(default_factory=ZeroColumnTally)
    whole_numbers: WholeNumberTally = field(default_factory=WholeNumberTally)
    cosines: list[Array] = field(default_factory=list)
    short_pairs: list[OutputPair] = field(default_factory=list)

    def add(self, pair: OutputPair, has_other_outputs: bool) -> None:
        """Take in one batch."""
        self._add_samples(pair.original)
        if self.is_discrete:
            self.classes.add(pair.original, pair.changed)
            return
        self.value_count += pair.original.size
        self.noise += sum_of_squares(pair.changed - pair.original)
        if pair.dtype_kind != "f" or not pair.original.size:
            self.peak = math.inf
            return
        self.peak = max(self.peak, np.abs(pair.original).max(), np.abs(pair.changed).max())
        self.has_lost_scores = self.has_lost_scores or rounds_scores_away(pair.original, self.step)
        is_short = pair.original[0].size <= _MAX_SHORT_OUTPUT
        if is_short:
            self.short_pairs.append(pair)
        if self.is_sigmoid:
            self._add_logits(pair)
            if is_short:
                self.scores.add(_to_yes_and_no(pair.original), _to_yes_and_no(pair.changed), self.step)
            else:
                self.masks.add(pair)
                self.tags.add(pair)
            return
        if pair.name in self.hints.class_axes:
            self._add_class_map(pair, self.hints.class_axes[pair.name])
            return
        self.pictures.add(pair, self.hints.is_grey)
        self.zero_columns.add(pair.original)
        errors = np.abs(pair.changed - pair.original)
        self.jump_count += int(np.count_nonzero(errors > math.sqrt(sum_of_squares(errors) / errors.size)))
        if holds_features(pair):
            if pair.original.ndim in _EMBEDDING_RANKS:
                self.cosines.append(compute_cosines(pair.original, pair.changed))
            return
        if self.hints.may_spell:
            self.texts.add(pair)
        pair = move_classes_last(pair, has_frames_last=pair.name in self.hints.frames_last)
        scores = find_class_scores(pair, has_other_outputs, self.hints.takes_tokens)
        if scores is None:
            self.whole_numbers.add(pair)
        else:
            self.scores.add(scores, pair.changed.reshape(scores.shape), self.step)

    def _add_class_map(self, pair: OutputPair, class_axis: int) -> None:
        original, changed = to_rows(pair.original, class_axis), to_rows(pair.changed, class_axis)
        self.scores.add(np.concatenate(original), np.concatenate(changed), self.step)

    @property
    def is_map(self) -> bool:
        """Whether a sample has channels, a height and a width."""
        return self.first_sample is not None and self.first_sample.ndim >= _MAP_AXES

    @property
    def has_channels_last(self) -> bool:
        """Whether a sample is a map that ends with a few channels, so that its first slices are rows of pixels."""
        if self.first_sample is None or not self.is_map:
            return False
        *sides, channels = self.first_sample.shape
        return bool(channels <= _MAX_LAST_CHANNELS and min(sides) >= _MIN_MAP_SIDE)

    def _add_samples(self, original: Array) -> None:
        self.sample_count += len(original)
        if self.first_sample is None:
            self.first_sample = original[0].copy()
        self.varies = self.varies or not all(np.array_equal(sample, self.first_sample) for sample in original)

    def _add_logits(self, pair: OutputPair) -> None:
        # Next to 0, a sigmoid's value is mostly the runtime's own error.
        is_readable = np.maximum(pair.original, pair.changed) >= _MAX_BLANK_PEAK
        original, changed = pair.original[is_readable], pair.changed[is_readable]
        original_logits = _undo_sigmoid(original)
        changed_logits = _undo_sigmoid(undo_rounding(original, changed, self.step))
        self.logit_signal += sum_of_squares(original_logits)
        self.logit_noise += sum_of_squares(changed_logits - original_logits)


def describe_outputs(fidelity: Observation, pairs: Iterable[OutputPair], hints: OutputHints) -> list[OutputChange]:
    """Return a record for each output, given what `Fidelity` measured of the second model and the outputs of both."""
    has_other_outputs = len(fidelity.metrics) > 1
    tallies: dict[str, _Tally] = {}
    for pair in pairs:
        if pair.name not in tallies:
            # A map of classes has a ratio too, but the distance of two classes means nothing.
            is_discrete = f"mismatches[{pair.name}]" in fidelity.metrics
            tallies[pair.name] = _Tally(is_discrete, pair.name in hints.sigmoids, hints.steps.get(pair.name, 0), hints)
        tallies[pair.name].add(pair, has_other_outputs)
    outputs = []
    for name, tally in tallies.items():
        is_constant = tally.sample_count > 1 and not tally.varies
        outputs.append(replace(_describe_output(name, tally, fidelity), is_constant=is_constant))
    return outputs


def _describe_output(name: str, tally: _Tally, fidelity: Observation) -> OutputChange:
    if tally.is_discrete:
        return _describe_classes(name, tally)

    value_count = max(tally.value_count, 1)
    snr_db = fidelity.metrics[f"snr_db[{name}]"]
    typical_error = round_significant(math.sqrt(tally.noise / value_count), _ERROR_DIGITS)
    is_blank = tally.peak < _MAX_BLANK_PEAK or (tally.is_sigmoid and tally.peak < tally.step)
    is_faint = tally.peak < MIN_TELLING_PEAK and not tally.is_sigmoid and not tally.hints.is_lifelike
    is_blank = is_blank or (is_faint and snr_db < MIN_SOUND_SNR_DB)
    is_quiet = tally.is_sigmoid and tally.peak < _MAX_QUIET_PEAK
    output = OutputChange(name, snr_db, typical_error=typical_error, is_blank=bool(is_blank), is_quiet=bool(is_quiet))
    if tally.has_lost_scores:
        output = replace(output, coarse_step=round_significant(tally.step, _ERROR_DIGITS))
    if output.is_blank:
        return output
    is_nearly_quiet = not tally.tags.best_count and tally.masks.keeps_rare_marks(value_count)
    if tally.logit_signal and (tally.peak < _MAX_QUIET_PEAK or is_nearly_quiet):
        saturated_snr_db = to_capped_snr_db(tally.logit_noise / tally.logit_signal)
        return replace(output, saturated_snr_db=saturated_snr_db, kept_tags=tally.tags.summarize())
    if tally.cosines:
        return replace(output, cosine=round(float(np.concatenate(tally.cosines).mean()), _DECIMALS))

    output = replace(output, texts=tally.texts.summarize())
    scores = tally.scores.summarize()
    if tally.is_sigmoid and tally.hints.is_lifelike and are_coordinates(tally.short_pairs):
        scores = None
    # The score of an unlikely class is noisy in any model.
    has_usual_scores = scores is not None and scores.logit_spread <= MAX_USUAL_LOGIT_SPREAD
    has_large_values = tally.peak > _MAX_PROBABILITY and not tally.is_sigmoid
    if has_large_values and not has_usual_scores and output.texts is None and not tally.has_channels_last:
        worst_slice, worst_slice_snr_db = _find_poor_slice(fidelity, name, snr_db, tally)
        output = replace(output, worst_slice=worst_slice, worst_slice_snr_db=worst_slice_snr_db)
    if scores is not None:
        flip_share = tally.scores.classes.flip_share
        has_places = scores.rows > tally.sample_count and not tally.is_sigmoid
        has_pixels = has_places and tally.is_map
        has_tags = has_places and not tally.is_map and output.texts is None
        return replace(
            output,
            top_class_changed=flip_share,
            scores=scores,
            is_yes_or_no=tally.is_sigmoid,
            is_sure=tally.scores.is_sure and not flip_share,
            mean_iou=tally.scores.classes.measure_mean_iou() if has_pixels else None,
            changed_rare_tags=tally.scores.classes.measure_changed_rare_tags() if has_tags else None,
        )
    jump_share = round(tally.jump_count / value_count, _DECIMALS) if tally.jump_count else None
    return replace(
        output,
        spread_db=measure_spread_db(tally.short_pairs),
        swapped_pairs=measure_swapped_pairs(tally.short_pairs),
        crossed_share=measure_crossed_share(tally.short_pairs),
        jump_share=jump_share,
        peak_snr_db=fidelity.reported.get(name_peak_ratio(name)),
        changed_whole_numbers=tally.whole_numbers.measure_changed_share(),
        overlap=tally.masks.summarize(),
        weak_class=tally.masks.find_weak_class(),
        kept_tags=tally.tags.summarize(),
        psnr_db=tally.pictures.measure_psnr_db(typical_error),
        worst_psnr_db=tally.pictures.measure_psnr_db(tally.pictures.worst_error),
    )


def _describe_classes(name: str, tally: _Tally) -> OutputChange:
    """Return the record of an output that is a text, or a class for each sample, token or pixel."""
    classes = tally.classes
    output = describe_discrete_output(name, classes.flip_share)
    sample_shape = () if tally.first_sample is None else tally.first_sample.shape
    long_sides = [size for size in sample_shape if size >= _MIN_MAP_SIDE]
    if len(long_sides) > 1:
        return replace(output, mean_iou=classes.measure_mean_iou())
    if sample_shape and tally.hints.takes_tokens:
        return replace(output, changed_rare_tags=classes.measure_changed_rare_tags())
    return output


def _to_yes_and_no(probabilities: Array) -> Array:
    """Turn each value of a sigmoid into a row of two classes."""
    yes = probabilities.ravel().clip(_MAX_BLANK_PEAK, 1 - _MAX_BLANK_PEAK)
    return np.stack([yes, 1 - yes], axis=1)


def _undo_sigmoid(probabilities: Array) -> Array:
    bounded = probabilities.clip(_MAX_BLANK_PEAK, 1 - _MAX_BLANK_PEAK)
    return np.asarray(np.log(bounded / (1 - bounded)))


def _find_poor_slice(
    fidelity: Observation, output_name: str, snr_db: float, tally: _Tally
) -> tuple[str | None, float | None]:
    """Return the name and the ratio of an output's worst slice, if the ratio of the whole hides that it is poor."""
    rows = [row for row in fidelity.slices if row["name"].startswith(f"{output_name}[:")]
    # A slice that is rounded to zero has 0 dB. One far below that has next to no signal, as an empty part of a map has.
    rows = [row for row in rows if row["snr_db"] > -LOST_SLICE_DB and row["name"].count(":") < _MAP_AXES]
    zero_slices = tally.zero_columns.name_slices(output_name)
    rows = [row for row in rows if row["name"] not in zero_slices]
    if tally.is_map:
        # The empty margin of a map is a row of pixels with next to no signal.
        rows = [row for row in rows if not row["name"].startswith(f"{output_name}[:, :,")]
    highest_db = max(LOST_SLICE_DB, min(MIN_SOUND_SNR_DB, snr_db - _HIDDEN_SLICE_GAP_DB))
    rows = [row for row in rows if row["snr_db"] < highest_db]
    worst = min(rows, key=lambda row: row["snr_db"], default=None)
    if worst is None or snr_db < MIN_SOUND_SNR_DB:
        return None, None
    return worst["name"], worst["snr_db"]
