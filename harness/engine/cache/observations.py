"""The caching of what a check measured, for a check whose figures depend on content alone, such as `Weights`.

Such a check has a `cache_key`. Its observation is kept under that, a digest of the check's code, and the model's
digest. Only figures are kept: they are judged against the baseline afresh in every run.
"""

import json
from dataclasses import asdict, fields
from typing import Any

from harness.core.observation import MemoryStep, Observation, WeightHistogram
from harness.core.tolerance import Tolerance


def encode_observation(observation: Observation) -> dict[str, Any] | None:
    """Return an observation as a JSON value, or None if it is noisy or has something that JSON cannot hold."""
    if observation.intervals or observation.correct or observation.data or observation.itemized:
        return None
    document = {field.name: getattr(observation, field.name) for field in fields(observation)}
    document["tolerances"] = {name: asdict(tolerance) for name, tolerance in observation.tolerances.items()}
    try:
        json.dumps(document)
    except (TypeError, ValueError):
        return None
    return document


def decode_observation(document: dict[str, Any]) -> Observation:
    """Return the observation for a value from `encode_observation`."""
    values = dict(document)
    values["tolerances"] = {name: Tolerance(**terms) for name, terms in document["tolerances"].items()}
    values["histograms"] = [WeightHistogram(*histogram) for histogram in document["histograms"]]
    values["steps"] = [MemoryStep(*step) for step in document["steps"]]
    return Observation(**values)
