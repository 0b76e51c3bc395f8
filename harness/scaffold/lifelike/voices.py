"""The inputs for a voice of Piper, which synthesizes speech. With its noise off, any difference is the model's own."""

import numpy as np

from harness.data.sample import Tensors
from harness.models.file import ModelFile

_INPUT_NAMES = {"input", "input_lengths", "scales"}
# These scale the noise of the sound, the length of each phoneme, and the noise of that length.
_SCALES_WITHOUT_NOISE = (0, 1, 0)


def is_piper_voice(model: ModelFile) -> bool:
    """Return whether a model has the inputs that Piper's exporter gives a voice."""
    shapes = {port.name: port.shape for port in model.signature.inputs}
    return _INPUT_NAMES.issubset(shapes) and shapes["scales"] == (len(_SCALES_WITHOUT_NOISE),)


def turn_noise_off(inputs: Tensors) -> Tensors:
    """Return a sample's inputs with scales that leave no noise."""
    return {**inputs, "scales": np.array(_SCALES_WITHOUT_NOISE, inputs["scales"].dtype)}
