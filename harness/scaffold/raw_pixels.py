"""The test of whether a model takes pixels from 0 to 255, for one whose files do not say how its images are scaled.

Training leaves the result of the first convolution varying by about 1 over a picture. A model that expects pixels from
0 to 255, or that scales them itself, hardly responds there to a picture from 0 to 1.
"""

import tempfile
from pathlib import Path

import numpy as np

from harness.analysis.blame.fixed_shapes import cut_at
from harness.core.errors import HarnessError, wrap_errors
from harness.data.synthetic.plan import InputPlan, plan_inputs
from harness.models.file import ModelFile
from harness.models.graph import Graph
from harness.runtimes import OnnxRuntime, OpenVINO
from harness.scaffold.lifelike import pictures

_CONVOLUTIONS = ("Conv", "Convolution")
_NORMALIZATIONS = ("BatchNormalization", "BatchNormInference")
# Models that take raw pixels have been seen with up to 0.007, and others with 0.05 or more.
_MAX_FAINT_SPREAD = 0.015


def takes_raw_pixels(model: ModelFile) -> bool:
    """Return whether a model's only input is a picture of floats, which has next to no effect if it is from 0 to 1."""
    ports = model.signature.inputs
    if len(ports) != 1 or ports[0].dtype != "f32" or ports[0].shape is None:
        return False
    graph = model.reader.read_graph(model.path)
    first_result = _find_first_result(graph)
    if first_result is None:
        return False
    try:
        (plan,) = plan_inputs(model, {}, {ports[0].name: (0, 1)})
        return pictures.is_colour_image(plan) and 0 < _measure_spread(model, first_result, plan) < _MAX_FAINT_SPREAD
    except HarnessError:
        return False  # The model may need another size. That leaves the usual guess.


def _find_first_result(graph: Graph) -> str | None:
    """Return the result of the first convolution, or that of its normalization, which makes up for small weights."""
    convolution = next((node for node in graph.steps if node.op in _CONVOLUTIONS), None)
    if convolution is None:
        return None
    result = convolution.outputs[0]
    for reader in graph.consumers[result]:
        if reader.op in _NORMALIZATIONS:
            return reader.outputs[0]
    return result


def _measure_spread(model: ModelFile, tensor: str, plan: InputPlan) -> float:
    """Return how far one picture makes a map vary over its pixels, as a root mean square of its channels."""
    picture = pictures.draw_picture(plan, is_text_line=False, position=0)
    runtime = OnnxRuntime() if model.format == "onnx" else OpenVINO()
    with tempfile.TemporaryDirectory(prefix="harness-") as folder, wrap_errors("The first layer failed", "Give data."):
        session = runtime.load(cut_at(model, [tensor], Path(folder)).path)
        batch = np.broadcast_to(picture, plan.shape).astype(np.float32)
        maps = session({plan.port.name: batch})[0]
        # A model that subtracts a mean itself has edges where the picture is padded, even if that is black.
        black_maps = session({plan.port.name: np.zeros_like(batch)})[0]
    response = np.subtract(maps, black_maps, dtype=np.float64)[0]
    return float(np.sqrt(response.reshape(len(response), -1).var(axis=1).mean()))
