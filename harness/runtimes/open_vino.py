"""OpenVINO."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from numpy.typing import NDArray

from harness.core import arguments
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
        if self.threads:
            settings["INFERENCE_NUM_THREADS"] = self.threads
        core = ov.Core()
        compiled = core.compile_model(core.read_model(path), self.device, settings)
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


def _values(tensor: Any) -> NDArray[Any]:
    import ml_dtypes

    values: NDArray[Any] = tensor.data.copy()
    # OpenVINO hands over the bits of a bf16 tensor as if they were f16.
    return values.view(ml_dtypes.bfloat16) if tensor.element_type.get_type_name() == "bf16" else values
