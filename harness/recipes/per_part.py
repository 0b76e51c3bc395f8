"""The `PerPart` recipe, which gives each part of a pipeline a recipe of its own."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from harness.core import arguments
from harness.core.errors import DeclarationError, HarnessError
from harness.core.text import did_you_mean
from harness.recipes.prebuilt import Prebuilt, is_prebuilt
from harness.recipes.protocol import Calibration, Recipe, collect_libraries


class PerPart:
    """A recipe for a pipeline, with a recipe for each of some parts. The other parts stay as they are.

    A part is calibrated on the inputs that it received while the original pipeline ran on the calibration data. A plain
    recipe, with no `PerPart` around it, applies to every part.

    Args:
        **recipes: The recipe of each part, by the part's name. It may be a `Prebuilt`.

    Example:
        >>> from harness import recipes
        >>> recipes.PerPart(encoder=recipes.Static(), decoder=recipes.Dynamic())
        PerPart(encoder=Static(), decoder=Dynamic())
    """

    def __init__(self, /, **recipes: Recipe | Prebuilt) -> None:
        if not recipes:
            raise DeclarationError("PerPart names no part.", "Write recipes.PerPart(encoder=recipes.Static()).")
        for part, recipe in recipes.items():
            _require_recipe_of_one_file(part, recipe)
        self.part_recipes = recipes

        # The optional attributes of `Recipe` are set only where the parts' recipes decide them.
        if any(getattr(recipe, "calibrates", False) for recipe in recipes.values()):
            self.calibrates = True
        self.libraries = collect_libraries(recipes.values())

    def __repr__(self) -> str:
        parts = ", ".join(f"{part}={recipe!r}" for part, recipe in self.part_recipes.items())
        return f"PerPart({parts})"

    @property
    def key(self) -> str:
        """The text that describes this recipe in a baseline. Each part is cached by its own recipe."""
        parts = []
        for part, recipe in sorted(self.part_recipes.items()):
            parts.append(f"{part}={getattr(recipe, 'key', None) or type(recipe).__name__}")
        return f"PerPart({', '.join(parts)})"

    def build(self, model: Path, calibration: Calibration) -> Path:
        """Refuse a model that is one file. For a pipeline, the harness calls the recipe of each part instead."""
        raise HarnessError(
            "recipes.PerPart is for a model of several parts, and it was given one file.",
            "Give the suite the recipe itself.",
        )


def get_part_recipes(recipe: object) -> Mapping[str, Any] | None:
    """Return the recipe for each part that a recipe names, or None if it is one for every part alike."""
    return getattr(recipe, "part_recipes", None)


def get_recipe_of_part(recipe: object, part: str) -> Any:
    """Return the recipe that applies to one part of a pipeline, or None if the part stays as it is."""
    part_recipes = get_part_recipes(recipe)
    if part_recipes is None:
        return recipe
    return part_recipes.get(part)


def require_known_parts(recipe_name: str, recipe: object, parts: Collection[str]) -> None:
    """Refuse a recipe for a part that the model does not have, which would otherwise change nothing."""
    for part in get_part_recipes(recipe) or ():
        if part not in parts:
            raise DeclarationError(
                f"The recipe {recipe_name!r} names the part {part!r}, which the model does not have.",
                did_you_mean(part, parts),
            )


def _require_recipe_of_one_file(part: str, recipe: object) -> None:
    has_parts = get_part_recipes(recipe) is not None or (is_prebuilt(recipe) and isinstance(recipe.model, dict))
    if has_parts:
        raise DeclarationError(f"The recipe of the part {part!r} has parts itself.", "Give a recipe for one file.")
    if not is_prebuilt(recipe):
        arguments.require_instance(f"The recipe of the part {part!r}", recipe, "build")
