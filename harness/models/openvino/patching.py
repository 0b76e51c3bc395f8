"""The applying of patches to an OpenVINO IR. `harness.models.patching` describes them."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import openvino as ov
import openvino.opset13 as opset

from harness.models import patching
from harness.models.file import ModelFile
from harness.models.openvino import reader


def write_patched_ir(model: ModelFile, patches: Sequence[patching.Patch], target: Path) -> None:
    """Write a patched copy of an IR. The patches must be for its main graph."""
    network = reader.read_model(model.path)
    ports = reader.map_ports(network)
    for patch in patches:
        _apply(patch, ports)
    ov.save_model(network, target, compress_to_fp16=False)


def _apply(patch: patching.Patch, ports: Mapping[str, Any]) -> None:
    match patch:
        case patching.SetBytes(tensor, data):
            _set_bytes(ports[tensor], data)
        case patching.SetInput(node, index, values):
            node_input = ports[node.outputs[0]].get_node().input(index)
            node_input.replace_source_output(opset.constant(values, node_input.get_element_type()).output(0))
        case patching.Bypass(node):
            _redirect(ports[node.outputs[0]].get_target_inputs(), ports[node.inputs[0]])
        case patching.ScaleTensor(tensor, factor):
            port = ports[tensor]
            readers = port.get_target_inputs()
            _redirect(readers, opset.multiply(port, opset.constant(factor, port.get_element_type())).output(0))
        case patching.SwapTensors(first, second):
            first_readers = ports[first].get_target_inputs()
            _redirect(ports[second].get_target_inputs(), ports[first])
            _redirect(first_readers, ports[second])
        case _:
            raise ValueError(f"An IR cannot take the patch {type(patch).__name__}.")


def _set_bytes(port: Any, data: bytes) -> None:
    old_constant = port.get_node()
    storage = ov.Tensor(old_constant.get_element_type(), old_constant.get_output_shape(0))
    storage.data.reshape(-1).view(np.uint8)[:] = np.frombuffer(data, np.uint8)
    new_constant = ov.op.Constant(storage)
    new_constant.set_friendly_name(old_constant.get_friendly_name())
    _redirect(port.get_target_inputs(), new_constant.output(0))


def _redirect(readers: Any, source: Any) -> None:
    for node_input in readers:
        node_input.replace_source_output(source)
