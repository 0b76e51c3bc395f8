"""The fidelity figures of a recipe's model, which compare its outputs with the original's in the same run.

The signal is the original's output, and the noise is the difference between the two models. The signal-to-noise ratio
(SNR) is `20 * log10(RMS of the signal / RMS of the noise)` dB, so higher is closer. It is taken over all samples, for
each whole output and for each slice of one, such as `boxes[:, :, 4]`.

The distance between two classes or two texts means nothing. For such an output, the figure is the number of values
that differ. Where an output has many classes for each sample, or may be an amount after all, it gets both figures.
"""

import math
from dataclasses import replace

import numpy as np

from harness.checks.fidelity.classes import holds_classes
from harness.checks.fidelity.divergence import compare_class_scores, may_be_class_scores
from harness.checks.fidelity.peaks import PeakTally, name_peak_ratio
from harness.checks.fidelity.slices import OutputSums, Slice, sum_by_axis
from harness.checks.pairing import OutputPair, pair_outputs
from harness.checks.parts import get_parts
from harness.checks.poor_models import MIN_SOUND_SNR_DB
from harness.checks.protocol import Subject
from harness.core.observation import Observation, Row, round_significant
from harness.core.tolerance import Tolerance
from harness.data.sample import Array
from harness.metrics.classification import as_class_scores
from harness.models.class_outputs import find_picked_outputs
from harness.models.file import open_model

# A slice has fewer values than its output, and there are many slices, so chance moves the worst of them further. A
# slice of n values may therefore fall by `max_drop + _SLICE_EXTRA_DB + _SLICE_SCATTER_DB / sqrt(n)`.
_SLICE_EXTRA_DB = 2.5
_SLICE_SCATTER_DB = 24.0
# A class that is nearly tied with another can flip with the processor. We therefore allow up to three new mismatches,
# but no more than one for every hundred values.
_SPARE_MISMATCHES = 3
_VALUES_PER_SPARE_MISMATCH = 100
# A map of classes has many near ties, so a large one may always gain one mismatch for this many values.
_MAP_VALUES_PER_SPARE_MISMATCH = 100_000


def compare_with_original(subject: Subject, original: Subject, max_drop: float, cap: float) -> Observation:
    """Measure how close each output of a recipe's model is to the original's.

    Args:
        subject: The recipe's model.
        original: The model that it was built from.
        max_drop: How many dB a ratio may fall below its baseline.
        cap: The highest ratio in dB. Higher ones count as this.
    """
    comparisons: dict[str, _OutputComparison] = {}
    class_outputs = set()
    for pair in pair_outputs(original, subject):
        if pair.name not in comparisons:
            comparisons[pair.name] = _OutputComparison(pair.name)
            if holds_classes(original, pair.name, pair.dtype_kind, pair.original):
                class_outputs.add(pair.name)
        comparisons[pair.name].add(pair)

    metrics: dict[str, float] = {}
    tolerances: dict[str, Tolerance] = {}
    slice_rows: list[Row] = []
    reported: dict[str, float] = {}
    for name, comparison in comparisons.items():
        whole = comparison.sums.get_whole()
        if comparison.has_no_ratio(original):
            metric = f"mismatches[{name}]"
            metrics[metric] = comparison.mismatches
            tolerances[metric] = _make_mismatch_tolerance(whole.numel, max_drop)
            continue
        metric = f"snr_db[{name}]"
        metrics[metric] = round(_compute_snr_db(whole, cap), 2)
        tolerances[metric] = Tolerance(absolute=max_drop, better="higher", cap=cap)
        reported |= comparison.summarize_class_scores()
        if metrics[metric] < MIN_SOUND_SNR_DB:
            reported |= comparison.summarize_peaks(cap)
        if name in class_outputs:
            metric = f"mismatches[{name}]"
            metrics[metric] = comparison.mismatches
            tolerances[metric] = _make_map_tolerance(whole.numel, max_drop)
            reported[f"flips[{name}]"] = round(comparison.mismatches / max(whole.numel, 1), 6)
        for part in comparison.sums.list_slices():
            slice_rows.append({"name": part.name, "numel": part.numel, "snr_db": round(_compute_snr_db(part, cap), 1)})

    if slice_rows:
        slice_drop = round(max_drop + _SLICE_EXTRA_DB, 9)  # Rounding drops float error.
        # A tolerance under the name of a column applies to that column in every row.
        tolerances["snr_db"] = Tolerance(absolute=slice_drop, scatter=_SLICE_SCATTER_DB, better="higher", cap=cap)
    return Observation(metrics, tolerances, slices=slice_rows, reported=reported)


class _OutputComparison:
    """The running comparison of one output of the two models, to which batches are added.

    Attributes:
        sums: The sums over the original's values. Beside them, as `extra_sums`, goes the sum of the squared noise.
        mismatches: The number of values that differ between the models.
    """

    def __init__(self, name: str) -> None:
        self.sums = OutputSums(name)
        self.mismatches = 0
        self._name = name
        self._dtype_kind = ""
        self._may_be_class_scores = True
        self._flips_and_divergences: list[Array] = []
        self._peaks = PeakTally()

    def add(self, pair: OutputPair) -> None:
        """Add both models' values for some more samples. A pair holds floats, even for an output of text."""
        self._dtype_kind = pair.dtype_kind
        self.mismatches += int(np.count_nonzero(pair.original != pair.changed))
        noise_sums = sum_by_axis(np.square(pair.changed - pair.original))
        self.sums.add(pair.original, noise_sums)
        self._peaks.add(pair)

        original_scores = as_class_scores(pair.original)
        if original_scores is not None and not may_be_class_scores(self._name, original_scores, pair.labels):
            self._may_be_class_scores = False
        if original_scores is not None and self._may_be_class_scores:
            changed_scores = pair.changed.reshape(original_scores.shape)
            self._flips_and_divergences.append(compare_class_scores(original_scores, changed_scores))

    def has_no_ratio(self, original: Subject) -> bool:
        """Return whether the output is text or one class for each sample, as opposed to an amount.

        An integer is a class only if the original's graph picks it, as ArgMax does. In doubt it is an amount, because
        nearly all values of an amount may differ even at a high ratio, so a count of mismatches would say nothing.
        """
        if self._dtype_kind in "US":
            return True
        has_one_value_per_sample = all(size == 1 for size in self.sums.sample_shape)
        if not has_one_value_per_sample:
            return False
        if self._dtype_kind in "iu" and not get_parts(original):
            return self._name in find_picked_outputs(open_model(original.path))
        return self._dtype_kind == "b"

    def summarize_class_scores(self) -> dict[str, float]:
        """Return the share of samples whose top class flipped, and the mean KL divergence. Neither is judged.

        The result is empty unless the output is a row of class scores that has the same length for every sample.
        """
        if not self._may_be_class_scores or not self._flips_and_divergences or None in self.sums.sample_shape:
            return {}
        flip_share, divergence = np.concatenate(self._flips_and_divergences).mean(axis=0).tolist()
        return {
            f"flips[{self._name}]": round(flip_share, 6),
            f"kl[{self._name}]": round_significant(divergence, 3),
        }

    def summarize_peaks(self, cap: float) -> dict[str, float]:
        """Return the ratio at the peaks of a heat map, which is not judged. The result is empty for other outputs."""
        snr_db = self._peaks.measure_snr_db(cap)
        if snr_db is None:
            return {}
        return {name_peak_ratio(self._name): round(snr_db, 1)}


def _compute_snr_db(part: Slice, cap: float) -> float:
    """Return the signal-to-noise ratio of a slice or a whole output, or `cap` if that is less."""
    (noise_sum_of_squares,) = part.extra_sums
    noise_rms = math.sqrt(noise_sum_of_squares / max(part.numel, 1))
    if noise_rms == 0:
        return float(cap)
    # The RMS of a slice has a small floor, so it is never zero.
    snr_db = 20 * (math.log10(part.rms) - math.log10(noise_rms))
    return float(min(snr_db, cap))


def _make_mismatch_tolerance(value_count: int, max_drop: float) -> Tolerance:
    """Make the tolerance of a count of mismatches, which may grow by the same factor as the power of noise may."""
    growth = round_significant(10 ** (max_drop / 10) - 1, 3)
    spare_mismatches = 0
    if max_drop > 0:
        spare_mismatches = min(_SPARE_MISMATCHES, value_count // _VALUES_PER_SPARE_MISMATCH)
    return Tolerance(absolute=spare_mismatches, relative=growth, better="lower")


def _make_map_tolerance(value_count: int, max_drop: float) -> Tolerance:
    """Make the tolerance of a count of mismatches that stands beside a ratio, such as that of a map of classes."""
    tolerance = _make_mismatch_tolerance(value_count, max_drop)
    if max_drop == 0:
        return tolerance
    return replace(tolerance, absolute=max(tolerance.absolute, value_count // _MAP_VALUES_PER_SPARE_MISMATCH))
