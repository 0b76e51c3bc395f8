"""Recipes, which build another model from a suite's original: by quantizing, converting or pruning it.

Give them to a suite by name, as in `recipes={"int8": recipes.Static(per_channel=True)}`. Each built-in recipe gives
a model that loads and runs, or refuses with a message that says why.
"""

from harness.recipes.chain import Chain
from harness.recipes.fp8 import Fp8
from harness.recipes.fp16 import Fp16
from harness.recipes.grids import grid
from harness.recipes.nncf import Nncf, NncfWeights
from harness.recipes.ort.dynamic import Dynamic
from harness.recipes.ort.static import Static
from harness.recipes.ort.weight_only import WeightOnly
from harness.recipes.per_part import PerPart
from harness.recipes.prebuilt import Prebuilt
from harness.recipes.protocol import Recipe
from harness.recipes.prune import Prune

__all__ = [
    "Chain",
    "Dynamic",
    "Fp8",
    "Fp16",
    "Nncf",
    "NncfWeights",
    "PerPart",
    "Prebuilt",
    "Prune",
    "Recipe",
    "Static",
    "WeightOnly",
    "grid",
]
