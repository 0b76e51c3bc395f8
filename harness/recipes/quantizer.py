"""What the recipes around ONNX Runtime's quantizer share: it accepts much that it cannot do, so they check."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from harness.core.errors import HarnessError, blamed_on
from harness.core.tensors import BITS
from harness.core.text import nearest
from harness.recipes.options import Option, names, parsed, switch
from harness.recipes.protocol import Calibration
from harness.runtimes import OnnxRuntime

if TYPE_CHECKING:
    from harness.models.graph import Graph, Node

SHARED_OPTIONS = {
    "per_channel": switch(),
    "reduce_range": switch(),
    "nodes_to_quantize": names(empty=False),
    "nodes_to_exclude": names(),
    "op_types_to_quantize": names(empty=False),
    "enable_subgraph": switch("EnableSubgraph"),
}

_QUANT_TYPES = {
    "qint8": "QInt8",
    "quint8": "QUInt8",
    "qint16": "QInt16",
    "quint16": "QUInt16",
    "qint4": "QInt4",
    "quint4": "QUInt4",
}
# Protobuf holds 2 GiB, and quantization may add to a model before it takes away.
_LARGEST_SINGLE_FILE = 1 << 30


class Quantizer:
    """A recipe that declares `_table` and implements `_quantize`."""

    _table: ClassVar[Mapping[str, Option]]
    accepts = "onnx"
    produces = "onnx"
    libraries = ("onnx", "onnxruntime")

    def __init__(self, **options: Any) -> None:
        self._options = parsed(type(self).__name__, self._table, options)

    def __repr__(self) -> str:
        chosen = {name: value for name, value in self._options.items() if value != self._table[name].default}
        return f"{type(self).__name__}({', '.join(f'{name}={value!r}' for name, value in chosen.items())})"

    @property
    def key(self) -> str:
        return repr(self)

    def build(self, model: Path, calibration: Calibration) -> Path:
        from harness.models import onnx_format, onnx_upgrade

        onnx_upgrade.upgrade(model, self._least_opset())
        before = onnx_format.graph(model)
        self._require_real_names(before)
        result = model.with_name(f"{model.stem}.quantized.onnx")
        external = onnx_format.weight_bytes(model) > _LARGEST_SINGLE_FILE
        with blamed_on(f"ONNX Runtime could not quantize the model as {self!r}", "Change the recipe's options."):
            self._quantize(model, result, calibration, self._arguments(external))
        if _quantization(onnx_format.graph(result)) <= _quantization(before):
            raise HarnessError(
                f"{self!r} quantized nothing.",
                "Check the nodes and op types that it names. For a model that is quantized already, use Prebuilt.",
            )
        problem = f"{self!r} gave a model that ONNX Runtime cannot run"
        with blamed_on(problem, "Choose other types or another format, or exclude the node that it names."):
            session = OnnxRuntime().load(result)
            if feed := next(iter(calibration), None):
                session(feed)
        return result

    def _least_opset(self) -> int:
        """Below it, the quantizer writes a model that does not load."""
        return 11

    def _quantize(self, model: Path, result: Path, calibration: Calibration, arguments: dict[str, Any]) -> None:
        raise NotImplementedError

    def _arguments(self, external: bool) -> dict[str, Any]:
        """The keyword arguments that both of the library's functions take."""
        options = self._options
        same = ("per_channel", "reduce_range", "nodes_to_quantize", "nodes_to_exclude", "op_types_to_quantize")
        return {
            **{name: options[name] for name in same},
            "weight_type": quant_type(options["weight_type"]),
            "use_external_data_format": external,
            "extra_options": {option.extra: options[name] for name, option in self._table.items() if option.extra},
        }

    def _require_real_names(self, graph: "Graph") -> None:
        from onnx.defs import get_all_schemas

        nodes = sorted(node.name for node in _nodes(graph))
        # One list of op types may serve many models, so a real operator that this one lacks is no mistake.
        operators = sorted({node.op for node in _nodes(graph)} | {schema.name for schema in get_all_schemas()})
        for option, value in self._options.items():
            known, kind = (nodes, "node of the model") if option.startswith("nodes_") else (operators, "op type")
            for name in value if option.startswith(("nodes_", "op_")) else ():
                if name not in known:
                    raise HarnessError(f"{option} names {name!r}, which is no {kind}.", nearest(name, known))


def quant_type(name: str) -> Any:
    from onnxruntime.quantization import QuantType

    return QuantType[_QUANT_TYPES[name]]


def _nodes(graph: "Graph") -> Iterator["Node"]:
    for node in graph.nodes:
        yield node
        for body in node.bodies:
            yield from _nodes(body)


def _quantization(graph: "Graph") -> int:
    """A count that grows with whatever is quantized: the narrow constants, zero points among them."""
    graphs = [graph, *(body for node in _nodes(graph) for body in node.bodies)]
    dtypes = [constant.type.dtype for inner in graphs for constant in inner.constants.values()]
    narrow = sum(dtype[0] in "iu" and BITS.get(dtype, 64) <= 16 for dtype in dtypes)
    return narrow + sum("Quantize" in node.op for node in _nodes(graph))
