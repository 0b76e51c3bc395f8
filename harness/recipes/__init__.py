"""What is done to a model before it is checked."""

from harness.recipes.dynamic import Dynamic
from harness.recipes.prebuilt import Prebuilt
from harness.recipes.protocol import Recipe
from harness.recipes.static import Static

__all__ = ["Dynamic", "Prebuilt", "Recipe", "Static"]
