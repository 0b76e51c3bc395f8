"""The synthetic speech for a model of sound.

The clips are the first four sentences, spoken by Piper's voices "ljspeech" and "john". They are mono, with 16,000
values of 16 bits in a second.
"""

import math
import wave
from pathlib import Path

import numpy as np

from harness.core.tensors import Port
from harness.data import Dataset, Samples
from harness.data.sample import Array
from harness.data.synthetic.plan import MIN_SOUND_LENGTH, InputPlan, ValueKind
from harness.language.companions import find_companion_folder, read_companion_config
from harness.models.file import ModelFile
from harness.pipelines.log_mel import LogMel
from harness.pipelines.settings import read_log_mel
from harness.scaffold.image_settings import PREPROCESSOR_CONFIG
from harness.scaffold.sound_guessing import PCM_DTYPE

_RATE = 16_000
_FULL_SCALE = 1 << 15
_FEATURES_RANK = 3
_MEL_BANDS = (80, 128)
# Each sample starts half a second after the one before.
_STRETCH_STEP = _RATE // 2


def read_clips() -> list[Array]:
    """Return each clip as a waveform from -1 to 1."""
    clips = []
    for path in sorted(Path(__file__).parent.glob("speech-*.wav")):
        with wave.open(str(path)) as file:
            codes = np.frombuffer(file.readframes(file.getnframes()), "<i2")
        clips.append((codes / _FULL_SCALE).astype(np.float32))
    return clips


def is_model_of_speech(model: ModelFile) -> bool:
    """Return whether the files beside a model say that it takes sound at the rate of the clips."""
    return read_companion_config(model.path, PREPROCESSOR_CONFIG).get("sampling_rate") == _RATE


def make_whisper_samples(encoder: ModelFile) -> Dataset | None:
    """Return the clips as samples for the pipeline of Whisper, or None if this is the encoder of another model."""
    log_mel = read_log_mel(find_companion_folder(encoder.path))
    if log_mel is None or log_mel.rate != _RATE:
        return None
    return Samples([clip[: log_mel.length] for clip in read_clips()])


def takes_speech(plan: InputPlan) -> bool:
    """Return whether a model's first input gets the clips in a comparison, as they are or as features."""
    return is_waveform(plan) or is_log_mel(plan)


def is_waveform(plan: InputPlan) -> bool:
    """Return whether an input takes one channel of sound."""
    is_long_pcm = plan.port.dtype == PCM_DTYPE and math.prod(plan.shape) >= MIN_SOUND_LENGTH
    return (plan.kind is ValueKind.SOUND or is_long_pcm) and math.prod(plan.shape[1:-1]) == 1


def cut_speech(plan: InputPlan, position: int) -> Array:
    """Return a stretch of the speech that fills an input."""
    return scale_for_input(_take_stretch(position, plan.shape[-1]), plan.port)


def scale_for_input(sound: Array, port: Port) -> Array:
    """Return a stretch of the speech from -1 to 1, or in the range of 16 bits for an input of that type."""
    return sound * _FULL_SCALE if port.dtype == PCM_DTYPE else sound


def is_log_mel(plan: InputPlan) -> bool:
    """Return whether an input takes the features that Whisper's encoder does, by the name and the bands of that."""
    return plan.port.name == "input_features" and len(plan.shape) == _FEATURES_RANK and plan.shape[1] in _MEL_BANDS


def compute_features(plan: InputPlan, position: int) -> Array:
    """Return the features of a stretch of the speech that fills an input."""
    _, bands, frames = plan.shape
    log_mel = LogMel(length=frames * LogMel.hop, bands=bands)
    return log_mel(_take_stretch(position, log_mel.length))


def _take_stretch(position: int, length: int) -> Array:
    """Return the speech for one sample. It goes round if the length asks for more than there is."""
    start = position * _STRETCH_STEP
    return np.concatenate(read_clips()).take(np.arange(start, start + length), mode="wrap")
