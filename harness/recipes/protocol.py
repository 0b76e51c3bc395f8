"""The protocol that every recipe implements."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Protocol

from numpy.typing import NDArray

# The two model formats, and how messages call a model in each.
FORMAT_NAMES = {"onnx": "an ONNX model", "ir": "an OpenVINO IR"}

# The calibration data as a recipe gets them: one feed for each sample. They can be iterated any number of times.
Calibration = Iterable[Mapping[str, NDArray[Any]]]


class Recipe(Protocol):
    """A step that builds another model from a suite's original. Any object with a `build` method is one.

    A recipe may also have these attributes:

    - `accepts` and `produces` are "onnx" or "ir". Set `produces` if the recipe changes the format.
    - `calibrates` is True if the recipe needs calibration data, and False if they need not even be read.
    - `batch_dependent` is True if a sample's result depends on the other samples in its batch.
    - `key` is text that names the recipe's version and settings. Only a recipe that has one is cached.
    - `libraries` names the distributions whose versions affect the result.
    - `is_prebuilt` is True if the model exists already. It then has `model`, as `Prebuilt` does, and no `build`.

    Example:
        >>> from harness import Suite
        >>> class ConvertToIr:
        ...     produces = "ir"
        ...     calibrates = False
        ...
        ...     def build(self, model, calibration):
        ...         import openvino
        ...
        ...         openvino.save_model(openvino.convert_model(model), model.with_suffix(".xml"))
        ...         return model.with_suffix(".xml")
        >>> suite = Suite("digits", "model.onnx", recipes={"ir": ConvertToIr()})
    """

    def build(self, model: Path, calibration: Calibration) -> Path:
        """Build the new model, and return the path of its file. This runs in a child process.

        Args:
            model: A private copy of the original in a scratch folder. The recipe may change it, and write beside it.
            calibration: A dict of the model's inputs for each calibration sample, with the batch axis included.
        """
        ...


def collect_libraries(recipes: Iterable[object]) -> tuple[str, ...]:
    """Return the `libraries` of a recipe that is made of these."""
    libraries: set[str] = set()
    for recipe in recipes:
        libraries.update(getattr(recipe, "libraries", ()))
    return tuple(sorted(libraries))
