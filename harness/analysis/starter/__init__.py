"""`harness init`: a first suite for a model."""

from harness.analysis.starter.guessing import TextColumns
from harness.analysis.starter.source import name_for
from harness.analysis.starter.trying import starter

__all__ = ["TextColumns", "name_for", "starter"]
