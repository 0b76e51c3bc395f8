"""Hypothesis strategies for a model's inputs."""

from harness.strategies.of_model import inputs

__all__ = ["inputs"]
