"""The bytes that a model takes: on disk, in weights and in activations."""

import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from harness.checks.protocol import Subject
from harness.core import arguments
from harness.core.errors import DeclarationError, HarnessError, blamed_on
from harness.core.observation import Observation
from harness.core.tensors import FROM_NUMPY, NUMPY_NAMES, Port
from harness.core.text import nearest, shape_text, shown
from harness.core.tolerance import Tolerance
from harness.models import activations, layers
from harness.models.file import ModelFile, open_model
from harness.models.graph import TensorType
from harness.runtimes import OpenVINO
from harness.runtimes.onnx_runtime import load_as_written

Shapes = dict[str, tuple[int, ...]]

# Longer node names or a new producer string are not growth.
_FILE_SLACK = 4096


@dataclass(frozen=True, kw_only=True)
class Memory:
    """Holds file bytes, weight bytes and peak activation bytes, each of which may grow by the fraction `max_growth`.

    Activations are for a batch of 1 where the batch is free. Other free dimensions come from `input_shapes`,
    or else from the suite's first sample.
    """

    max_growth: float = 0.02
    input_shapes: Mapping[str, Sequence[int]] = field(default_factory=dict)

    name: ClassVar[str] = "memory"

    def __post_init__(self) -> None:
        arguments.amount("max_growth", self.max_growth)
        shapes = self.input_shapes
        if not isinstance(shapes, Mapping) or not all(isinstance(shape, list | tuple) for shape in shapes.values()):
            raise DeclarationError(f"input_shapes is {shapes!r}.", 'Give a dict, as in {"input_ids": (1, 128)}.')
        for name, shape in shapes.items():
            for size in shape:
                arguments.count(f"A dimension of {name!r}", size)

    def measure(self, subject: Subject) -> Observation:
        model = open_model(subject.path)
        graph = model.reader.graph(model.path)
        buffers = activations.buffers(graph)
        shapes = self._shapes(model, subject)
        types = model.reader.infer(model.path, shapes)
        if unknown := [buffer.tensor for buffer in buffers if buffer.tensor not in types]:
            types |= _types_from_a_run(model, unknown, _feed(model, shapes, subject))
        peak = activations.peak(buffers, types)
        # A shape that the model fixes is the model's own to answer for. One that the suite chose is not.
        free = [port.name for port in model.signature.inputs if _batch_of_one(port) != shapes[port.name]]
        chosen = " and ".join(shape_text(shapes[name]) for name in free)
        growth = Tolerance(relative=self.max_growth, better="lower")
        return Observation(
            metrics={
                "file_bytes": sum(path.stat().st_size for path in model.files),
                "weight_bytes": model.reader.weight_bytes(model.path),
                "peak_activation_bytes": sum(peak.values()),
            },
            tolerances={
                "file_bytes": Tolerance(absolute=_FILE_SLACK, relative=self.max_growth, better="lower"),
                "weight_bytes": growth,
                "peak_activation_bytes": growth,
            },
            breakdown={"weight_bytes": layers.bytes_by_node(graph), "peak_activation_bytes": peak},
            conditions={"peak_activation_bytes": f"inputs of {chosen}"} if chosen else {},
        )

    def _shapes(self, model: ModelFile, subject: Subject) -> Shapes:
        ports = {port.name: port for port in model.signature.inputs}
        for name, shape in self.input_shapes.items():
            if name not in ports:
                raise HarnessError(
                    f"input_shapes names {name!r}, which is no input of the model.", nearest(name, ports)
                )
            if not ports[name].admits(shape):
                wanted = shape_text(ports[name].shape or ())
                raise HarnessError(
                    f"input_shapes gives {name!r} {shape_text(shape)}, and it takes {wanted}.",
                    "Correct `input_shapes`.",
                )
        shapes = {name: tuple(self.input_shapes.get(name, ())) or _batch_of_one(port) for name, port in ports.items()}
        known = {name: shape for name, shape in shapes.items() if shape is not None}
        free = [name for name in ports if name not in known]
        example = next(subject.inputs(), None) if free else {}
        if example is None:
            raise HarnessError(
                f"The input {free[0]!r} of {shown(model.path)} has free dimensions, and the suite has no data.",
                f"Give the suite data, or use checks.Memory(input_shapes={{{free[0]!r}: (...)}}).",
            )
        return {name: known[name] if name in known else example[name].shape for name in ports}


def _batch_of_one(port: Port) -> tuple[int, ...] | None:
    if port.shape is None or None in port.shape[1:]:
        return None
    return tuple(1 if size is None else size for size in port.shape)


def _feed(model: ModelFile, shapes: Shapes, subject: Subject) -> dict[str, NDArray[Any]]:
    """The suite's first sample, repeated or cut to the shapes in force. Zeros where the suite has no data."""
    if example := next(subject.inputs(), None):
        return {name: np.resize(example[name], shape) for name, shape in shapes.items()}
    return {port.name: np.zeros(shapes[port.name], NUMPY_NAMES[port.dtype]) for port in model.signature.inputs}


def _types_from_a_run(model: ModelFile, tensors: list[str], feed: dict[str, NDArray[Any]]) -> dict[str, TensorType]:
    problem = f"{model.path.name} had to run to show the shape of {tensors[0]!r}, and could not"
    with tempfile.TemporaryDirectory(prefix="harness-") as folder, blamed_on(problem, "Mend the model or its inputs."):
        copy = model.copy_to(Path(folder))
        probe = copy.with_stem(f"{copy.stem}-probe")
        model.reader.expose(copy, tensors, probe)
        values = (load_as_written(probe) if model.format == "onnx" else OpenVINO().load(probe))(feed)
    return dict(zip(tensors, map(_type_of, values), strict=True))


def _type_of(value: Any) -> TensorType:
    if isinstance(value, np.ndarray):
        return TensorType(FROM_NUMPY.get(value.dtype.name, "string"), value.shape)
    # A sequence of tensors takes what its members take.
    return TensorType("u8", (sum(getattr(member, "nbytes", 0) for member in value or ()),))
