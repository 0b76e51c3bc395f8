"""The sizes that a shipped model fixes where its original leaves them free, as an IR of a dynamic ONNX file may."""

from harness.core.tensors import Port
from harness.scaffold.source import SuiteSource

_Shape = tuple[int | None, ...]
ShippedShapes = dict[str, _Shape]


def read_shipped_shapes(suite_source: SuiteSource) -> ShippedShapes:
    """Return a shape that fits both models for each input of the original that the shipped model narrows.

    The batch stays as the original has it.
    """
    shipped = suite_source.open_shipped_file()
    if shipped is None:
        return {}
    shipped_ports = shipped.signature.inputs
    shipped_ports_by_name = {port.name: port for port in shipped_ports}
    shapes = {}
    for port, port_in_its_place in zip(suite_source.model.signature.inputs, shipped_ports, strict=False):
        # A conversion may have renamed the inputs, which then go by their order.
        shape = _narrow_shape(port, shipped_ports_by_name.get(port.name, port_in_its_place))
        if shape is not None and shape != port.shape:
            shapes[port.name] = shape
    return shapes


def _narrow_shape(port: Port, shipped_port: Port) -> _Shape | None:
    """Fill the free sizes after the batch with the shipped model's. The result is None if the ranks do not match."""
    if not port.shape or not shipped_port.shape or len(port.shape) != len(shipped_port.shape):
        return None
    sizes = [own or shipped for own, shipped in zip(port.shape[1:], shipped_port.shape[1:], strict=True)]
    return (port.shape[0], *sizes)
