"""The parts of a subject that is a pipeline."""

from collections.abc import Mapping, Sequence
from typing import TypeVar

from harness.checks.protocol import Subject
from harness.core.tensors import Port

_T = TypeVar("_T")


def get_parts(subject: Subject) -> Mapping[str, Subject]:
    """Return a subject for each part of a pipeline by name, and none for a model that is one file.

    A subject that a user made for an earlier release has no such attribute.
    """
    return getattr(subject, "parts", {})


def is_part(subject: Subject) -> bool:
    """Return whether a subject is one part of a pipeline."""
    return getattr(subject, "pipeline_inputs", None) is not None


def drop_other_parts(option: Mapping[str, _T], subject: Subject, ports: Sequence[Port]) -> dict[str, _T]:
    """Return an option by the names of inputs, without the entries that are for other parts of the subject's pipeline.

    An entry that is for no part stays, so that the check refuses it.
    """
    pipeline_inputs = getattr(subject, "pipeline_inputs", None) or set()
    other_inputs = pipeline_inputs - {port.name for port in ports}
    return {name: value for name, value in option.items() if name not in other_inputs}
