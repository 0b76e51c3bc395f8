"""The checks with which every built-in recipe keeps its promise to build a correct model or refuse.

The libraries ignore a node name that does not exist, and may write a model that is unchanged or does not load. So a
recipe checks the names in its options before it starts, and its result when it is done.
"""

from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from harness.core.errors import HarnessError, wrap_errors
from harness.core.tensors import BITS, is_integer, load_numpy_type
from harness.core.text import did_you_mean
from harness.language.decoder import Decoder
from harness.language.layout import find_cached_decoder
from harness.models.file import ModelFile, open_model
from harness.recipes.protocol import Calibration
from harness.runtimes import OnnxRuntime, OpenVINO, Runtime
from harness.runtimes.protocol import Session

if TYPE_CHECKING:
    from harness.models.graph import Graph

# Wider integers are shapes, indices and biases, which float models have too.
_MAX_QUANTIZED_BITS = 16


class NoEffectError(HarnessError):
    """The error for a recipe that changed nothing in its model."""


def require_real_names(options: Mapping[str, Any], graph: "Graph", allow_any_onnx_op: bool = True) -> None:
    """Refuse an option that names a node or an op type that does not exist.

    Args:
        options: A recipe's options. Those whose names start with `nodes_` hold node names, and those whose names
            start with `op_` hold op types.
        graph: The model that the recipe is given.
        allow_any_onnx_op: Whether an ONNX operator that this model lacks is allowed. One list of op types may serve
            many models, so that is usually no mistake.
    """
    from onnx.defs import get_all_schemas

    node_names = {node.name for node in graph.all_nodes}
    op_types = {node.op for node in graph.all_nodes}
    if allow_any_onnx_op:
        op_types.update(schema.name for schema in get_all_schemas())
    for option, names in options.items():
        if option.startswith("nodes_"):
            _require_known(option, names, node_names, "a node of the model")
        elif option.startswith("op_"):
            _require_known(option, names, op_types, "an op type")


def _require_known(option: str, names: Iterable[str], known_names: Collection[str], kind: str) -> None:
    for name in names:
        if name not in known_names:
            raise HarnessError(
                f"{option} names {name!r}, which is not {kind}.", did_you_mean(name, sorted(known_names))
            )


def rounds_coarsely(model: ModelFile) -> bool:
    """Return whether a model is quantized or has floats of fewer than 32 bits, which leaves more than float noise."""
    graph = model.reader.read_graph(model.path)
    graphs = [graph, *(body for node in graph.all_nodes for body in node.bodies)]
    dtypes = {constant.type.dtype for each_graph in graphs for constant in each_graph.constants.values()}
    has_narrow_floats = any(dtype.startswith(("f4", "f8", "f16", "bf16", "nf4")) for dtype in dtypes)
    return has_narrow_floats or count_quantized_constants(graph) > 0


def is_quantized(model: ModelFile) -> bool:
    """Return whether a model has narrow integer constants or Quantize nodes."""
    return count_quantized_constants(model.reader.read_graph(model.path)) > 0


def count_quantized_constants(graph: "Graph") -> int:
    """Count the signs of quantization in a model: its narrow integer constants and its Quantize nodes.

    The number itself means little. If a recipe does not raise it, that recipe has quantized nothing.
    """
    constants = list(graph.constants.values())
    count = 0
    for node in graph.all_nodes:
        if "Quantize" in node.op:
            count += 1
        for body in node.bodies:
            constants.extend(body.constants.values())
    for constant in constants:
        dtype = constant.type.dtype
        # A float model may keep a flag in a single byte.
        if is_integer(dtype) and BITS[dtype] <= _MAX_QUANTIZED_BITS and constant.type.shape != ():
            count += 1
    return count


def make_no_effect_error(recipe: object, verb: str = "quantized", layers_taken: str = "") -> NoEffectError:
    """Make the error for a recipe that changed nothing in its model. `layers_taken` says what it could have changed."""
    remedy = "Check the nodes and op types that it names. For a model that is quantized already, use Prebuilt."
    if layers_taken:
        remedy = f"It takes only {layers_taken}. {remedy}"
    return NoEffectError(f"{recipe!r} {verb} nothing.", remedy)


def verify_result(recipe: object, result: Path, calibration: Calibration) -> Path:
    """Load a recipe's result, run it on the first calibration sample if there is one, and return its path.

    A decoder also has to go on from its cache.
    """
    runtime: Runtime = OpenVINO()
    if result.suffix == ".onnx":
        # These are the settings with which the user's own session will load it.
        runtime = OnnxRuntime(portable=False)
    problem = f"{recipe!r} gave a model that {runtime.name} cannot run"
    with wrap_errors(problem, "Choose other types or another format, or exclude the node that it names."):
        session = runtime.load(result)
        first_feed = next(iter(calibration), None)
        if first_feed:
            session(first_feed)
        _try_cache(session, result)
    return result


def _try_cache(session: Session, model: Path) -> None:
    """Decode a token after a short prompt, if the model is a decoder with a cache that needs nothing but tokens."""
    layout = find_cached_decoder(open_model(model))
    if layout is None or len(layout.required_inputs) > 1:
        return
    (port,) = layout.required_inputs
    if not (port.admits((1, 1)) and port.admits((1, 2))):
        return
    decoder = Decoder(session, layout, {port.name: np.zeros((1, 3), load_numpy_type(port.dtype))})
    decoder.read(2)
    decoder.read(1)
