"""The caveat that goes with every figure of a statically quantized model on synthetic inputs."""

from dataclasses import replace

from harness.core.observation import Observation
from harness.engine.built_models import BuiltModel, BuiltPipeline
from harness.models.activation_rounding import has_calibrated_ranges
from harness.models.file import ModelFile

SYNTHETIC_CAVEAT = (
    "Synthetic inputs show that a model has changed. They say little about the quality of a statically quantized one, "
    "since they may lie outside its calibrated range."
)


def is_statically_quantized(model: ModelFile) -> bool:
    """Return whether a model rounds its activations to ranges that it stores."""
    return has_calibrated_ranges(model.reader.read_graph(model.path))


def add_synthetic_caveat(observation: Observation, model: BuiltModel | BuiltPipeline) -> Observation:
    """Add the caveat to what a pass and a failure show of an observation, if its model is statically quantized."""
    parts = model.parts.values() if isinstance(model, BuiltPipeline) else [model]
    if not any(is_statically_quantized(part.file) for part in parts):
        return observation
    explanations = dict(observation.explanations)
    for metric in observation.metrics:
        explanations[metric] = [*explanations.get(metric, ()), SYNTHETIC_CAVEAT]
    return replace(observation, explanations=explanations, notes=[*observation.notes, SYNTHETIC_CAVEAT])
