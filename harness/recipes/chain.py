"""The `Chain` recipe, which runs several recipes one after the other."""

import os
from collections.abc import Sequence
from pathlib import Path

from harness.core import arguments
from harness.core.errors import DeclarationError, HarnessError
from harness.recipes.per_part import get_part_recipes
from harness.recipes.prebuilt import is_prebuilt
from harness.recipes.protocol import FORMAT_NAMES, Calibration, Recipe, collect_libraries


class Chain:
    """A recipe that runs other recipes in order. Each gets the model that the one before it built.

    Args:
        *steps: The recipes. All of them get the same calibration data.

    Example:
        >>> from harness import recipes
        >>> recipes.Chain(recipes.Prune(pattern="2:4"), recipes.Fp16())
        Chain(Prune(pattern='2:4'), Fp16())
    """

    def __init__(self, *steps: Recipe) -> None:
        if not steps:
            raise DeclarationError("The chain is empty.", "Write recipes.Chain(recipes.Prune(...), recipes.Static()).")
        for number, step in enumerate(steps, 1):
            if is_prebuilt(step):
                raise DeclarationError(
                    f"A Prebuilt ignores the model before it, so it cannot be step {number} of a chain.",
                    "To run recipes on that file, make it the model of another suite.",
                )
            if get_part_recipes(step) is not None:
                raise DeclarationError(
                    f"A PerPart cannot be step {number} of a chain.",
                    "Put the chain inside it, as in recipes.PerPart(encoder=recipes.Chain(...)).",
                )
            arguments.require_instance(f"Step {number} of the chain", step, "build")
        self._steps = steps

        # The optional attributes of `Recipe` are set only where the steps decide them.
        self._declare_formats(steps)
        # The chain calibrates if any step says so, and does not if all say that they do not. Otherwise it is unknown.
        needs_calibration = {getattr(step, "calibrates", None) for step in steps}
        if True in needs_calibration:
            self.calibrates = True
        elif needs_calibration == {False}:
            self.calibrates = False
        self.batch_dependent = any(getattr(step, "batch_dependent", False) for step in steps)
        self.libraries = collect_libraries(steps)

    def _declare_formats(self, steps: Sequence[Recipe]) -> None:
        """Set `accepts` and `produces` if the steps tell them, and refuse a step that would get the wrong format."""
        current_format = None
        for number, step in enumerate(steps, 1):
            accepted_format = getattr(step, "accepts", None)
            if accepted_format and current_format is None:
                self.accepts = accepted_format
            elif accepted_format and current_format and current_format != accepted_format:
                raise DeclarationError(
                    f"Step {number} of the chain takes {FORMAT_NAMES[accepted_format]}, "
                    f"and would get {FORMAT_NAMES[current_format]}.",
                    "Change the order of the steps.",
                )
            current_format = getattr(step, "produces", None) or accepted_format or current_format
        if current_format:
            self.produces = current_format

    def __repr__(self) -> str:
        steps = ", ".join(repr(step) for step in self._steps)
        return f"Chain({steps})"

    @property
    def key(self) -> str | None:
        """The text that identifies this chain, or None if one of its steps has no key."""
        step_keys = [getattr(step, "key", None) for step in self._steps]
        if not all(step_keys):
            return None
        joined_keys = ", ".join(str(key) for key in step_keys)
        return f"Chain({joined_keys})"

    def build(self, model: Path, calibration: Calibration) -> Path:
        """Run each step on the result of the one before it, and return the path of the last result.

        `model` is a private copy in a scratch folder, as for every recipe.
        """
        from harness.models.file import open_model

        current = model
        for number, step in enumerate(self._steps, 1):
            built_path = step.build(current, calibration)
            if not isinstance(built_path, str | os.PathLike):
                raise HarnessError(
                    f"Step {number} of the chain returned a {type(built_path).__name__}.", "Return a path."
                )
            built = open_model(Path(built_path).absolute())
            is_in_scratch_folder = built.path.resolve().is_relative_to(current.parent.resolve())
            if is_in_scratch_folder or number == len(self._steps):
                current = built.path
            else:
                # The next step may change its input, so it must not get a file of the user's.
                current = built.copy_to(current.parent / f"step-{number}")
        return current


def list_nested_recipes(recipe: object) -> list[object]:
    """Return the recipe itself and, if it is a chain, every chain and recipe inside it at any depth."""
    nested = [recipe]
    if isinstance(recipe, Chain):
        for step in recipe._steps:
            nested += list_nested_recipes(step)
    return nested


def flatten_steps(recipe: object) -> list[object]:
    """Return the recipes that a chain runs, with inner chains opened too. For any other recipe, return `[recipe]`.

    A user's subclass of `Chain` counts as one step, since its `build` may do anything.
    """
    if type(recipe) is not Chain:
        return [recipe]
    steps = []
    for step in recipe._steps:
        steps += flatten_steps(step)
    return steps
