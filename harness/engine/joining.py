"""The joining of what a check measured in each part of a pipeline into the one observation of its test.

Every metric, layer and row of the interface gains the name of its part, as in "encoder: conv1".
"""

from collections.abc import Mapping
from typing import Any

from harness.core.names import add_part
from harness.core.observation import TABLES, Observation

# The fields of an observation that have an entry for each of some metrics or reported figures.
_FIELDS_BY_FIGURE = ("metrics", "conditions", "original", "intervals", "reported", "explanations", "groups")


def join_observations(observations: Mapping[str, Observation]) -> Observation:
    """Return one observation with all that those of the parts have, which are given by the name of each part."""
    fields: dict[str, Any] = {name: {} for name in (*_FIELDS_BY_FIGURE, "tolerances", "breakdown", "provenance")}
    fields |= {name: [] for name in (*TABLES, "histograms", "steps", "notes")}
    for part, observation in observations.items():
        for name in _FIELDS_BY_FIGURE:
            fields[name] |= _name_keys(part, getattr(observation, name))
        for table in TABLES:
            fields[table] += [{**row, "name": add_part(part, row["name"])} for row in getattr(observation, table)]
        for name, tolerance in observation.tolerances.items():
            # The tolerance of a column keeps its name, since it is for the rows of all parts.
            is_metric = name in observation.metrics
            fields["tolerances"][add_part(part, name) if is_metric else name] = tolerance
        for metric, bytes_by_layer in observation.breakdown.items():
            fields["breakdown"][add_part(part, metric)] = _name_keys(part, bytes_by_layer)
        for histogram in observation.histograms:
            fields["histograms"].append(histogram._replace(layer=add_part(part, histogram.layer)))
        for step in observation.steps:
            fields["steps"].append(step._replace(node=add_part(part, step.node)))
        fields["notes"] += [add_part(part, note) for note in observation.notes]
        fields["provenance"] |= observation.provenance
    return Observation(**fields)


def _name_keys(part: str, entries: Mapping[str, Any]) -> dict[str, Any]:
    return {add_part(part, name): value for name, value in entries.items()}
