"""The log-mel spectrogram that Whisper's encoder takes."""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np

from harness.core.errors import HarnessError
from harness.data.sample import Array

# Slaney's mel scale is linear up to a knee, and logarithmic above it.
_KNEE_HERTZ = 1000
_KNEE_MEL = 15
_MELS_PER_NATURAL_LOG = 27 / math.log(6.4)
_HIGHEST_HERTZ = 8000
_MIN_POWER = 1e-10
# Whisper keeps this many powers of ten below the loudest value.
_DYNAMIC_RANGE = 8


@dataclass(frozen=True)
class LogMel:
    """The function from a waveform to Whisper's features of [bands, frames]. The defaults are those of Whisper.

    Attributes:
        rate: The number of values in a second of the waveform.
        length: The number of values to which the waveform is filled with silence.
        window: The number of values in a frame.
        hop: The number of values from one frame to the next.
        bands: The number of mel bands.
    """

    rate: int = 16000
    length: int = 480000
    window: int = 400
    hop: int = 160
    bands: int = 80

    def __call__(self, waveform: Array) -> Array:
        if len(waveform) > self.length:
            raise HarnessError(
                f"The sound lasts {len(waveform) / self.rate:.1f} seconds at {self.rate} values in a second, "
                f"and the model takes at most {self.length / self.rate:g}.",
                f"Cut it into shorter clips, and check that the dataset has rate={self.rate}.",
            )
        filled = np.pad(waveform.astype(np.float64), (0, self.length - len(waveform)))
        # Each frame is centred on a multiple of the hop. Whisper leaves out the last.
        padded = np.pad(filled, self.window // 2, mode="reflect")
        frames = np.lib.stride_tricks.sliding_window_view(padded, self.window)[:: self.hop][:-1]
        periodic_hann = np.hanning(self.window + 1)[:-1]
        power = np.square(np.abs(np.fft.rfft(frames * periodic_hann)))
        mel_power = _make_filters(self.rate, self.window, self.bands) @ power.T
        logarithms = np.log10(np.maximum(mel_power, _MIN_POWER))
        logarithms = np.maximum(logarithms, logarithms.max() - _DYNAMIC_RANGE)
        return np.asarray((logarithms + 4) / 4, np.float32)


@cache
def _make_filters(rate: int, window: int, bands: int) -> Array:
    """Make a triangular filter of unit area for each band, as a row with a weight for each frequency of a frame."""
    highest_mel = _KNEE_MEL + _MELS_PER_NATURAL_LOG * math.log(_HIGHEST_HERTZ / _KNEE_HERTZ)
    corners = _to_hertz(np.linspace(0, highest_mel, bands + 2))[:, np.newaxis]
    lower, centres, upper = corners[:-2], corners[1:-1], corners[2:]
    frequencies = np.fft.rfftfreq(window, 1 / rate)
    rising = (frequencies - lower) / (centres - lower)
    falling = (upper - frequencies) / (upper - centres)
    triangles = np.maximum(np.minimum(rising, falling), 0)
    return np.asarray(triangles * 2 / (upper - lower))


def _to_hertz(mels: Array) -> Array:
    linear = mels * _KNEE_HERTZ / _KNEE_MEL
    logarithmic = _KNEE_HERTZ * np.exp((mels - _KNEE_MEL) / _MELS_PER_NATURAL_LOG)
    return np.asarray(np.where(mels < _KNEE_MEL, linear, logarithmic))
