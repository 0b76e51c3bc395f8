"""The `Prebuilt` recipe, which stands for a model that was built outside the harness."""

from typing import TypeGuard

from harness.core import arguments
from harness.core.model_sources import ModelSource, validate_model_source


class Prebuilt:
    """A model that was built elsewhere, such as the file that you ship, and is gated as it is.

    Args:
        model: An .onnx file, an OpenVINO .xml file, a folder that holds one, or a function that returns such a path.
            A relative path starts at the suite's file. For a pipeline it is a dict of its parts, as in `Suite`.
        batch_dependent: Whether a sample's result depends on the other samples in its batch, as it does under dynamic
            quantization. `checks.Invariants` then allows that.

    Example:
        >>> from harness import Suite, recipes
        >>> suite = Suite("digits", "model.onnx", recipes={"shipped": recipes.Prebuilt("shipped.onnx")})
    """

    is_prebuilt = True

    def __init__(self, model: ModelSource, *, batch_dependent: bool = False) -> None:
        self.batch_dependent = arguments.validate_bool("batch_dependent", batch_dependent)
        self.model = validate_model_source("The path of Prebuilt", model)


def is_prebuilt(recipe: object) -> TypeGuard[Prebuilt]:
    """Return whether a recipe says that its model exists already. It then has a `model` in place of a `build`."""
    return getattr(recipe, "is_prebuilt", False) is True
