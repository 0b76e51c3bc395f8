"""Small changes to a copy of a model, which are described in the same way for both formats.

A *patch* names tensors and nodes as the model's `Graph` does. Applying it changes nothing else in the file, so that any
difference which a check then sees comes from the patch. `harness audit` plants its faults with these.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.models.codes import Array
from harness.models.file import ModelFile
from harness.models.graph import Node


@dataclass(frozen=True)
class SetBytes:
    """The patch that gives a stored tensor other elements. `data` is all of its bytes, packed as the format does."""

    tensor: str
    data: bytes


@dataclass(frozen=True)
class SetInput:
    """The patch that lets one input of a node read a new stored tensor. Other readers of the old one keep it."""

    node: Node
    index: int
    values: Array


@dataclass(frozen=True)
class Bypass:
    """The patch that takes out a node, and passes its first input on in place of its result."""

    node: Node


@dataclass(frozen=True)
class ScaleTensor:
    """The patch that multiplies an input of the model, or the result of a node, before any node reads it."""

    tensor: str
    factor: float


@dataclass(frozen=True)
class SwapTensors:
    """The patch that gives each of two tensors to the readers of the other."""

    first: str
    second: str


@dataclass(frozen=True)
class UseFloatWeight:
    """The patch that replaces an integer operator of ONNX with the float one, which takes this weight.

    The weight is in the layout of the float operator. It is dequantized as far as the integer operator does that.
    """

    node: Node
    weight: Array


Patch = SetBytes | SetInput | Bypass | ScaleTensor | SwapTensors | UseFloatWeight

# The operators that `UseFloatWeight` can replace.
REPLACEABLE_INTEGER_OPS = ("ConvInteger", "MatMulInteger", "MatMulNBits", "QLinearConv", "QLinearMatMul")


def write_patched_copy(model: ModelFile, patches: Sequence[Patch], folder: Path) -> Path:
    """Write a copy of a model with these patches into a folder, under the same name, and return its path."""
    folder.mkdir(parents=True, exist_ok=True)
    target = folder / model.path.name
    if model.format == "onnx":
        from harness.models.onnx.patching import write_patched_onnx

        write_patched_onnx(model, patches, target)
    else:
        from harness.models.openvino.patching import write_patched_ir

        write_patched_ir(model, patches, target)
    return target
