"""What a recipe is."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Protocol

from numpy.typing import NDArray

FORMAT_NAMES = {"onnx": "an ONNX model", "ir": "an OpenVINO IR"}

# The model's inputs for each calibration sample, batch axis included. It can be iterated again and again.
Calibration = Iterable[Mapping[str, NDArray[Any]]]


class Recipe(Protocol):
    """`build` runs in a child process. `model` is a private copy in a scratch folder, so it may write there.

    Optional attributes: `produces` ("onnx" or "ir") where the format changes, `calibrates` (True to demand
    calibration data, False to be spared reading them), `batch_dependent` (True if a sample's result depends
    on its neighbours), and `key`, text that names its version and settings.
    """

    def build(self, model: Path, calibration: Calibration) -> Path: ...
