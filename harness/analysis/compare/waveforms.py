"""How far the sound of a speech synthesizer moved, or that of another model which draws random numbers.

Two versions of such a model say the same with other timing and phase, so their waveforms have nothing in common. Their
spectrograms have, once time is warped to fit. What two runs of the first model differ by is then taken off.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from harness.core.batch import Batch
from harness.core.tensors import is_integer
from harness.data.sample import Array
from harness.data.synthetic.plan import MIN_SOUND_LENGTH
from harness.models.file import ModelFile
from harness.pipelines.log_mel import LogMel

_BANDS = 40
# `LogMel` gives a quarter of the decimal logarithm of the power.
_DB_PER_FEATURE = 40
_AUDIBLE_RANGE_DB = 60
_DECIMALS = 2


@dataclass(frozen=True)
class WaveformChange:
    """How far one output of sound moved. The fields are keys in the command's JSON.

    Attributes:
        distance_db: The mean distance of the two models' spectrograms, beyond `own_distance_db`.
        own_distance_db: The mean distance of two runs of the first model.
        length_ratio: The median length of the second model's sounds, as a multiple of the first's.
    """

    distance_db: float
    own_distance_db: float
    length_ratio: float


def is_waveform(output: Array) -> bool:
    """Return whether a batch of an output has one long row of floats for each sample."""
    if output.dtype.kind != "f" or output.ndim <= 1:
        return False
    length: int = max(output.shape)
    is_one_row = math.prod(output.shape[1:]) == length
    return is_one_row and length >= MIN_SOUND_LENGTH


def may_be_synthesizer(model: ModelFile) -> bool:
    """Return whether a model takes tokens first, and gives first one row whose length it leaves free."""
    interface = model.reader.read_interface(model.path)
    sample_shape = (interface.outputs[0].shape or ())[1:]
    is_free_row = None in sample_shape and set(sample_shape) <= {None, 1}
    return is_free_row and is_integer(interface.inputs[0].dtype)


def iter_waveforms(batches: Iterable[Batch], output_name: str) -> Iterator[Array]:
    """Yield each sample's waveform in one output."""
    for batch in batches:
        yield from (waveform.ravel() for waveform in batch.outputs[output_name])


def compare_waveforms(reference: Iterable[Array], first: Iterable[Array], second: Iterable[Array]) -> WaveformChange:
    """Hold the waveforms of both models against those of a run of the first with other random numbers."""
    distances = []
    own_distances = []
    length_ratios = []
    for waveform, own_waveform, other_waveform in zip(reference, first, second, strict=True):
        spectrogram = _compute_spectrogram(waveform)
        distances.append(measure_warped_distance(spectrogram, _compute_spectrogram(other_waveform)))
        own_distances.append(measure_warped_distance(spectrogram, _compute_spectrogram(own_waveform)))
        length_ratios.append(len(other_waveform) / max(len(waveform), 1))
    own_distance = float(np.mean(own_distances))
    # The two causes are independent, so their squares add up.
    distance = math.sqrt(max(np.mean(distances) ** 2 - own_distance**2, 0))
    length_ratio = float(np.median(length_ratios))
    return WaveformChange(round(distance, _DECIMALS), round(own_distance, _DECIMALS), round(length_ratio, _DECIMALS))


def _compute_spectrogram(waveform: Array) -> Array:
    """Return the level of each frame and band in dB. What is far below the loudest counts as silence."""
    log_mel = LogMel(length=max(len(waveform), LogMel.window), bands=_BANDS)
    levels = _DB_PER_FEATURE * log_mel(waveform).T.astype(np.float64)
    return np.asarray(np.maximum(levels, levels.max() - _AUDIBLE_RANGE_DB))


def measure_warped_distance(first: Array, second: Array) -> float:
    """Return the distance of two spectrograms for each frame of the longer, by dynamic time warping."""
    # For each frame of the second, the cost of the best path that pairs it with the latest frame of the first.
    path_costs = np.cumsum(_measure_frame_distances(first[0], second))
    for frame in first[1:]:
        distances = _measure_frame_distances(frame, second)
        diagonal_costs = np.concatenate([[np.inf], path_costs[:-1]])
        entry_costs = np.minimum(path_costs, diagonal_costs) + distances
        # A path enters this row at one frame, and may then run along it.
        running_costs = np.cumsum(distances)
        path_costs = np.minimum.accumulate(entry_costs - running_costs) + running_costs
    return float(path_costs[-1] / max(len(first), len(second)))


def _measure_frame_distances(frame: Array, frames: Array) -> Array:
    return np.asarray(np.sqrt(np.square(frames - frame).mean(axis=1)))
