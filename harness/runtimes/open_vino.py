"""OpenVINO."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from numpy.typing import NDArray

from harness.core import arguments, cores
from harness.runtimes.protocol import Session

_PORTABLE = {
    # It picks bf16 where the processor has it.
    "INFERENCE_PRECISION_HINT": "f32",
    # It quantizes the activations of compressed models on its own.
    "DYNAMIC_QUANTIZATION_GROUP_SIZE": 0,
    # Its int8 kernels differ by instruction set.
    "LP_TRANSFORMS_MODE": False,
}


@dataclass(frozen=True, kw_only=True)
class OpenVINO:
    """Runs ONNX models and IR. `portable` gives the same numbers on every x86 processor."""

    portable: bool = True
    device: str = "CPU"
    threads: int | None = None
    name: str = "openvino"

    formats: ClassVar[tuple[str, ...]] = ("onnx", "ir")
    libraries: ClassVar[tuple[str, ...]] = ("openvino",)

    def __post_init__(self) -> None:
        if self.threads is not None:
            arguments.count("threads", self.threads)

    def load(self, path: Path) -> Session:
        import openvino as ov

        settings: dict[str, Any] = {}
        if self.portable:
            settings |= _PORTABLE if self.device == "CPU" else {"INFERENCE_PRECISION_HINT": "f32"}
        if threads := self.threads or (self.device == "CPU" and cores.share()):
            settings["INFERENCE_NUM_THREADS"] = threads
        core = ov.Core()
        model = _read(core, path)
        if "LP_TRANSFORMS_MODE" in settings:
            _widen_fake_quantized(model)
            settings |= {"SNIPPETS_MODE": "DISABLE"} if _has_float_dense_layers(model) else {}
        compiled = core.compile_model(model, self.device, settings)
        request = compiled.create_infer_request()
        places = {
            name: place
            for place, port in enumerate(compiled.inputs)
            for name in port.get_names() or [port.get_node().get_friendly_name()]
        }

        def run(feed: Mapping[str, NDArray[Any]]) -> list[NDArray[Any]]:
            # A stateful model would carry one batch over into the next.
            request.reset_state()
            request.infer({places[name]: value for name, value in feed.items() if name in places}, share_outputs=True)
            return [_values(tensor) for tensor in request.output_tensors]

        return run


def _read(core: Any, path: Path) -> Any:
    try:
        return core.read_model(path)
    except RuntimeError:
        if path.suffix.lower() != ".onnx":
            raise
        from harness.models.rewriting import with_wide_fnuz

        # OpenVINO has neither of Graphcore's FP8 types. A weight that is only cast loses nothing as float32.
        if (content := with_wide_fnuz(path)) is None:
            raise
        return core.read_model(content)


def _has_float_dense_layers(model: Any) -> bool:
    """In f32 with AVX-512, fusing them crashes the process for some batches and numbers of threads.

    A quantized model keeps the fusing, since without it some of its tensors come out differently.
    """
    kinds = [node.get_type_name() for node in model.get_ops()]
    return kinds.count("MatMul") > 1 and "FakeQuantize" not in kinds


def _widen_fake_quantized(model: Any) -> None:
    """Make a graph whose FakeQuantize nodes are f16 into one of f32, which is what it is computed in.

    Without its int8 kernels, OpenVINO can fuse a per-channel Multiply into such a node wrongly, and ruin the outputs.
    """
    import openvino as ov
    import openvino.opset13 as ops

    def is_half(port: Any) -> bool:
        return bool(port.get_element_type() == ov.Type.f16)

    nodes = model.get_ordered_ops()
    if not any(node.get_type_name() == "FakeQuantize" and is_half(node.output(0)) for node in nodes):
        return
    sources = [node for node in nodes if node.get_type_name() == "Convert" or not any(map(is_half, node.inputs()))]
    for port in [port for source in sources for port in source.outputs() if is_half(port)]:
        node, targets = port.get_node(), port.get_target_inputs()
        if node.get_type_name() == "Constant":
            wide = ops.constant(node.data.astype("float32"))
        else:
            wide = ops.convert(node.input_value(0) if node.get_type_name() == "Convert" else port, "f32")
        for target in targets:
            target.replace_source_output(wide.output(0))
    model.validate_nodes_and_infer_types()


def _values(tensor: Any) -> NDArray[Any]:
    import ml_dtypes

    values: NDArray[Any] = tensor.data.copy()
    # OpenVINO hands over the bits of a bf16 tensor as if they were f16.
    return values.view(ml_dtypes.bfloat16) if tensor.element_type.get_type_name() == "bf16" else values
