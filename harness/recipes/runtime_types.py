"""The element types after a fused operator, which ONNX Runtime knows and ONNX's own inference does not."""

from collections.abc import Collection
from pathlib import Path

from onnx import TensorProto, helper

from harness.models.onnx import reader
from harness.models.onnx.editor import OnnxEditor, keep_only_named
from harness.runtimes.onnx_runtime import make_quiet_options


def declare_missing_types(editor: OnnxEditor, model: Path, tensor_names: Collection[str]) -> None:
    """Note the element type of each of these tensors of the main graph that has none. `model` is the editor's file."""
    import onnxruntime as ort

    known_types = editor.get_activation_types()
    computed_names = {name for node in editor.graph.node for name in node.output if name}
    names = sorted(name for name in computed_names.intersection(tensor_names) if not known_types.get(name))
    if not names:
        return
    probe_path = model.with_name(f"{model.stem}.types.onnx")
    reader.expose_tensors(model, names, probe_path)
    options = make_quiet_options()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    outputs = ort.InferenceSession(probe_path, options, providers=["CPUExecutionProvider"]).get_outputs()
    probe_path.unlink()

    keep_only_named(editor.graph.value_info, known_types.keys() - names)
    for output in outputs:
        # A type is written as in "tensor(float)", and a sequence or a map in another way.
        type_name = output.type.removeprefix("tensor(").removesuffix(")").upper()
        if type_name in TensorProto.DataType.keys():  # noqa: SIM118
            element_type = TensorProto.DataType.Value(type_name)
            editor.graph.value_info.append(helper.make_tensor_value_info(output.name, element_type, shape=None))
