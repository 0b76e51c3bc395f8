"""The runtime that runs models with OpenVINO.

By default OpenVINO chooses precisions and kernels to suit the processor, so one model gives different numbers on
different machines. The portable settings turn those choices off.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from harness.core import arguments, cores
from harness.core.errors import DeclarationError
from harness.runtimes.protocol import Session

_PORTABLE_SETTINGS = {
    # Otherwise it computes in bf16 where the processor has that.
    "INFERENCE_PRECISION_HINT": "f32",
}
_PORTABLE_CPU_SETTINGS = {
    # Otherwise it quantizes the activations of compressed models on its own.
    "DYNAMIC_QUANTIZATION_GROUP_SIZE": 0,
    # Otherwise it uses int8 kernels, which differ by instruction set.
    "LP_TRANSFORMS_MODE": False,
}
_CACHE_PROPERTIES = {"KV_CACHE_PRECISION", "KEY_CACHE_PRECISION", "VALUE_CACHE_PRECISION"}
_CACHE_DTYPES = {"f32", "f16", "bf16", "u8", "u4"}
_VIRTUAL_DEVICES = ("AUTO", "BATCH", "HETERO", "MULTI")


@dataclass(frozen=True, kw_only=True)
class OpenVINO:
    """The runtime that runs ONNX models and IR with OpenVINO. A suite uses it for IR by default.

    Args:
        portable: Whether to use the settings that give the same numbers on every x86 processor, so that a baseline
            from a laptop holds in CI. The model is then computed in f32, with no int8 kernels. Pass False to measure
            what this machine really does.
        device: The device to run on, by OpenVINO's name for it, such as "CPU" or "GPU".
        threads: The number of threads for one model. By default it is `HARNESS_THREADS` if that is set and the device
            is the CPU, and otherwise OpenVINO's own choice.
        name: The name in test ids and in the file names of baselines. Each runtime of a suite needs its own.
        properties: Further properties for `compile_model`, such as `{"PERFORMANCE_HINT": "THROUGHPUT"}`. They replace
            any of the same name that the other arguments give. One that the device does not have is an error.

    Example:
        >>> from harness import Suite, runtimes
        >>> native = runtimes.OpenVINO(portable=False, name="native")
        >>> suite = Suite("digits", "model.onnx", runtimes=["openvino", native])
    """

    portable: bool = True
    device: str = "CPU"
    threads: int | None = None
    name: str = "openvino"
    properties: Mapping[str, Any] = field(default_factory=dict, hash=False)

    formats: ClassVar[tuple[str, ...]] = ("onnx", "ir")
    libraries: ClassVar[tuple[str, ...]] = ("openvino",)

    def __post_init__(self) -> None:
        if self.threads is not None:
            arguments.validate_count("threads", self.threads)
        if not isinstance(self.properties, Mapping) or not all(isinstance(name, str) for name in self.properties):
            raise DeclarationError(
                f"properties is {self.properties!r}.", 'Give a dict by name, as in {"PERFORMANCE_HINT": "THROUGHPUT"}.'
            )

    @property
    def runs_on_cpu(self) -> bool:
        """Whether the device is the CPU."""
        return self.device == "CPU"

    def describe_settings(self) -> str:
        """Name the device and the user's properties, and say whether the settings are the portable ones."""
        # A value may be a path, which has no place in a baseline.
        return ", ".join([self.device, "portable" if self.portable else "not portable", *sorted(self.properties)])

    def for_measuring(self, real_kernels: bool) -> Self:
        """Return a copy with one thread unless it declares more, and with `real_kernels` one that is not portable."""
        return replace(self, portable=self.portable and not real_kernels, threads=self.threads or 1)

    def load(self, path: Path) -> Session:
        """Load an .onnx or .xml file, and return a function from its inputs by name to the list of its outputs."""
        import openvino as ov

        from harness.runtimes import fake_quantize, transposed_convolutions

        core = ov.Core()
        model = _read_model(core, path)
        settings = self._choose_device_settings(core, model)
        if self.portable and self.runs_on_cpu:
            settings.update(_PORTABLE_CPU_SETTINGS)
            # With the int8 kernels off, OpenVINO computes some convolutions and FakeQuantize nodes wrongly.
            transposed_convolutions.widen_weights_after_transposes(model, core)
            fake_quantize.expand_fake_quantize(model)
            # In f32 with AVX-512, fusing dense layers crashes the process for some batches and numbers of threads.
            if _count_matmul_nodes(model) > 1:
                settings["SNIPPETS_MODE"] = "DISABLE"
        settings.update(self.properties)
        return _OpenVinoSession(core.compile_model(model, self.device, settings))

    def _choose_device_settings(self, core: Any, model: Any) -> dict[str, Any]:
        """Return those of the settings for any device that this one has."""
        settings: dict[str, Any] = {}
        if not _CACHE_PROPERTIES.intersection(self.properties):
            settings.update(_choose_cache_settings(model))
        if self.portable:
            settings.update(_PORTABLE_SETTINGS)
        threads = self._choose_thread_count()
        if threads is not None:
            settings["INFERENCE_NUM_THREADS"] = threads
        writable_names = _list_writable_properties(core, self.device)
        return {name: value for name, value in settings.items() if name in writable_names}

    def _choose_thread_count(self) -> int | None:
        """Return the number of threads to ask for, or None to leave the choice to OpenVINO."""
        if self.threads is None and self.device == "CPU":
            return cores.get_thread_limit()
        return self.threads


def _list_writable_properties(core: Any, device: str) -> set[str]:
    """Return the names of the properties that a device lets us set.

    A virtual device such as "AUTO:GPU,CPU" passes properties on, so it has those that all of its real devices have.
    """
    kind, _, members = device.partition(":")
    if kind in _VIRTUAL_DEVICES:
        # A member may have a note of its own, as in "BATCH:GPU(16)", or be excluded, as in "AUTO:-CPU".
        names = [name.partition("(")[0] for name in members.split(",") if name and not name.startswith("-")]
        real_devices = names or core.available_devices
        return set.intersection(*(_list_writable_properties(core, name) for name in real_devices))
    access_by_name = core.get_property(device, "SUPPORTED_PROPERTIES")
    return {name for name, access in access_by_name.items() if access != "RO"}


def _read_model(core: Any, path: Path) -> Any:
    """Read a model with OpenVINO, even an ONNX model whose weights have one of Graphcore's FP8 types."""
    try:
        return core.read_model(path)
    except RuntimeError:
        if path.suffix.lower() != ".onnx":
            raise
        from harness.models.rewriting import widen_fnuz_weights

        # OpenVINO has neither of those two types. A weight that is only cast loses nothing by being stored as float32.
        widened_model = widen_fnuz_weights(path)
        if widened_model is None:
            raise
        return core.read_model(widened_model)


def _count_matmul_nodes(model: Any) -> int:
    return sum(node.get_type_name() == "MatMul" for node in model.get_ops())


def _choose_cache_settings(model: Any) -> dict[str, str]:
    """Return the properties that keep a decoder's cache in the precision that the model declares, and not in u8."""
    from harness.models.openvino.state import list_variables

    dtypes = {variable.dtype for variable in list_variables(model)}
    # Only the model's own `rt_info` can declare two precisions, and OpenVINO reads those itself.
    if len(dtypes) != 1 or not dtypes <= _CACHE_DTYPES:
        return {}
    return {"KV_CACHE_PRECISION": dtypes.pop()}


class _OpenVinoSession:
    """A compiled model as a function from inputs to outputs. It ignores any input that the model does not have."""

    def __init__(self, compiled_model: Any) -> None:
        self._request = compiled_model.create_infer_request()
        self._input_positions = _map_input_positions(compiled_model)
        input_types = [port.get_element_type().get_type_name() for port in compiled_model.inputs]
        self._bf16_positions = {position for position, name in enumerate(input_types) if name == "bf16"}

    def __call__(self, feed: Mapping[str, NDArray[Any]]) -> list[NDArray[Any]]:
        # A stateful model would carry one batch over into the next.
        self._request.reset_state()
        return self.resume(feed)

    def resume(self, feed: Mapping[str, NDArray[Any]]) -> list[NDArray[Any]]:
        """Run the model with the state that the call before left."""
        inputs = {}
        for name, array in feed.items():
            if name in self._input_positions:
                position = self._input_positions[name]
                inputs[position] = _to_input(array, takes_bf16=position in self._bf16_positions)
        self._request.infer(inputs, share_outputs=True)
        return [_copy_to_array(tensor) for tensor in self._request.output_tensors]


def _map_input_positions(compiled_model: Any) -> dict[str, int]:
    """Return the position of each input by name. An input may have several names, or only that of its node."""
    positions = {}
    for position, port in enumerate(compiled_model.inputs):
        names = port.get_names() or [port.get_node().get_friendly_name()]
        for name in names:
            positions[name] = position
    return positions


def _to_input(array: NDArray[Any], takes_bf16: bool) -> Any:
    """Return an array as OpenVINO must get it. For a bf16 input it would make f16, and read those bits as bf16."""
    if not takes_bf16:
        return array
    import ml_dtypes
    import openvino as ov

    array = np.asarray(array).astype(ml_dtypes.bfloat16)
    tensor = ov.Tensor(ov.Type.bf16, list(array.shape))
    tensor.data.view(np.uint16)[...] = array.view(np.uint16)
    return tensor


def _copy_to_array(tensor: Any) -> NDArray[Any]:
    """Copy an output tensor, whose memory the next run uses again, into an array of the right type."""
    import ml_dtypes

    array: NDArray[Any] = tensor.data.copy()
    # OpenVINO hands over the bits of a bf16 tensor as if they were f16.
    if tensor.element_type.get_type_name() == "bf16":
        array = array.view(ml_dtypes.bfloat16)
    return array
