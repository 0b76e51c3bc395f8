"""FP8, emulated on an ordinary processor."""

from harness.recipes.fp8.recipe import Fp8

__all__ = ["Fp8"]
