"""Small models built in code, and ways to damage them."""

from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

ROOT = Path(__file__).parents[2]
DIGITS = ROOT / "model_suites/digits/model.onnx"
DIGITS_DATA = ROOT / "model_suites/digits/test.npz"


def node(op, inputs, outputs, name=None, **attributes):
    return helper.make_node(op, inputs.split(), outputs.split(), name, **attributes)


def values(shapes):
    """From {name: shape} or {name: (element type, shape)}."""
    typed = {name: spec if isinstance(spec, tuple) else (TensorProto.FLOAT, spec) for name, spec in shapes.items()}
    return [helper.make_tensor_value_info(name, *spec) for name, spec in typed.items()]


def graph(nodes, inputs, outputs, weights=None):
    stored = [numpy_helper.from_array(np.asarray(array), name) for name, array in (weights or {}).items()]
    return helper.make_graph(nodes, "graph", values(inputs), values(outputs), stored)


def save(path, nodes, inputs, outputs, weights=None, opset=21):
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid("com.microsoft", 1)]
    onnx.save(helper.make_model(graph(nodes, inputs, outputs, weights), opset_imports=opsets, ir_version=10), path)
    return Path(path)


def linear(path, weight, batch="n"):
    weight = np.asarray(weight, np.float32)
    inputs, outputs = {"x": [batch, weight.shape[0]]}, {"y": [batch, weight.shape[1]]}
    return save(path, [node("MatMul", "x w", "y", "dense")], inputs, outputs, {"w": weight})


def edit_weight(path, name, change):
    model = onnx.load(path)
    tensor = next(tensor for tensor in model.graph.initializer if tensor.name == name)
    before = numpy_helper.to_array(tensor)
    tensor.CopyFrom(numpy_helper.from_array(np.asarray(change(before.copy()), before.dtype), name))
    onnx.save(model, path)


def pruned(share):
    return lambda weight: np.where(np.abs(weight) <= np.quantile(np.abs(weight), share), 0, weight)


def hold_an_activation(path):
    """In the digits model: the same outputs and weights, but conv2's output lives longer."""
    model = onnx.load(path)
    model.graph.node[4].input[0] = "held"
    model.graph.node.insert(4, node("Max", "r2 c2", "held", "needless_max"))
    onnx.save(model, path)


def rename_nodes(path):
    """Each node takes a new name, and some take the old name of another."""
    model = onnx.load(path)
    names = [entry.name for entry in model.graph.node]
    for entry, name in zip(model.graph.node, [*names[2:], "new_a", "new_b"], strict=True):
        entry.name = name
    onnx.save(model, path)


def to_ir(source, target, half=False):
    import openvino as ov

    ov.save_model(ov.Core().read_model(source), target, compress_to_fp16=half)
    return Path(target)


def run(path, feed):
    """With ONNX Runtime alone, as an oracle."""
    import onnxruntime as ort

    options = ort.SessionOptions()
    options.add_session_config_entry("session.x64quantprecision", "1")
    return ort.InferenceSession(path, options).run(None, feed)


def digits():
    with np.load(DIGITS_DATA) as arrays:
        return arrays["images"].astype(np.float32), arrays["labels"]
