"""What a failure message says about each part of a model's interface that changed."""

from collections.abc import Sequence
from typing import NamedTuple

from harness.core.names import drop_part
from harness.core.observation import BROKEN_OUTPUTS, DOMAIN_ROW_PREFIX, INTERFACE, METADATA_ROW_PREFIX
from harness.core.verdict import Shift


class InterfacePart(NamedTuple):
    """A part of the interface: what the headline calls it, and the lines that say why a change to it matters."""

    title: str
    legend: tuple[str, ...]


_PORTS = InterfacePart(
    "inputs or outputs",
    ("Code that calls the model may rely on the order, names, types and shapes of its inputs and outputs.",),
)
_VERSIONS = InterfacePart(
    "opsets or IR version",
    ("The runtime that you deploy may not load a higher opset or IR version, or a new domain of operators.",),
)
_METADATA = InterfacePart(
    "metadata",
    (
        "Code that calls the model may read its metadata, such as the names of its classes.",
        "If a key changes with every export, list it in checks.Weights(ignore_metadata=[...]), and accept that once.",
    ),
)
_BATCHES = InterfacePart(
    "sizes of batch that work",
    (
        "The model leaves its batch free. broken_outputs counts the outputs that go wrong on a batch of this size.",
        "Look for a Squeeze with no axes, a size that the export fixed, or an operator that works along the batch.",
    ),
)


def list_changed_parts(shifts: Sequence[Shift]) -> list[InterfacePart]:
    """Return the parts of the interface in which one of these shifts fails."""
    changed = {_find_part(shift) for shift in shifts if shift.table == INTERFACE and shift.status.fails}
    return [part for part in (_PORTS, _VERSIONS, _METADATA, _BATCHES) if part in changed]


def _find_part(shift: Shift) -> InterfacePart:
    if shift.figure == BROKEN_OUTPUTS:
        return _BATCHES
    row_name = drop_part(shift.row)
    if row_name.startswith(METADATA_ROW_PREFIX):
        return _METADATA
    if row_name.startswith(DOMAIN_ROW_PREFIX) or row_name.endswith((" IR", " opset")):
        return _VERSIONS
    return _PORTS
