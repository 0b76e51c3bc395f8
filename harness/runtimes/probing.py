"""Runs of an ONNX model whose purpose is to learn the element types and shapes of its tensors, and not their values.

The memory check uses them for the tensors whose sizes cannot be inferred from the graph. The model runs on the CPU with
no optimization, so that each tensor in the file really exists.
"""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harness.core.tensors import FROM_NUMPY
from harness.models.graph import TensorType
from harness.runtimes.onnx_runtime import make_quiet_options

# The types that ONNX Runtime hands over to NumPy wrongly or not at all: bfloat16, and the small floats and integers.
_NON_NUMPY_TYPE = re.compile(r"tensor\((bfloat16|float[468]e.*|u?int[24])\)")


def probe_output_types(path: Path, feed: Mapping[str, NDArray[Any]]) -> dict[str, TensorType]:
    """Run a model on one feed, and return the element type and shape of each output by name."""
    import onnxruntime as ort

    from harness.models.onnx.tensors import get_dtype

    session = _open_session(path, profile=False)
    numpy_names = []
    other_names = []
    for output in session.get_outputs():
        if _NON_NUMPY_TYPE.match(output.type):
            other_names.append(output.name)
        else:
            numpy_names.append(output.name)

    types = {}
    if numpy_names:
        for name, value in zip(numpy_names, session.run(numpy_names, dict(feed)), strict=True):
            types[name] = get_tensor_type(value)
    if other_names:
        # A second run leaves these outputs as ONNX Runtime's own values, which can tell their type and shape.
        ort_feed = {name: ort.OrtValue.ortvalue_from_numpy(array) for name, array in feed.items()}
        for name, value in zip(other_names, session.run_with_ort_values(other_names, ort_feed), strict=True):
            types[name] = TensorType(get_dtype(value.element_type()), tuple(value.shape()))
    return types


def record_profile(path: Path, feed: Mapping[str, NDArray[Any]]) -> Path:
    """Run a model on one feed with the profiler on, and return the path of its JSON file, which is beside the model.

    Nothing but the profiler shows the tensors inside the body of an If, Loop or Scan node.
    """
    session = _open_session(path, profile=True)
    session.run(None, dict(feed))
    return Path(session.end_profiling())


def get_tensor_type(value: Any) -> TensorType:
    """Return the element type and shape of an output that a session gave.

    An output that is not an array, such as a sequence of tensors, counts as a row of as many bytes as its members take.
    """
    if isinstance(value, np.ndarray):
        return TensorType(FROM_NUMPY.get(value.dtype.name, "string"), value.shape)
    members = value or ()  # An optional output may be None.
    total_bytes = sum(getattr(member, "nbytes", 0) for member in members)
    return TensorType("u8", (total_bytes,))


def _open_session(path: Path, profile: bool) -> Any:
    import onnxruntime as ort

    options = make_quiet_options()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.enable_profiling = profile
    options.profile_file_prefix = str(path.with_suffix(""))
    return ort.InferenceSession(path, options, providers=["CPUExecutionProvider"])
