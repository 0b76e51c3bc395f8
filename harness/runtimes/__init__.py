"""What runs a model. Each runtime imports its library only when it loads one."""

from harness.runtimes.onnx_runtime import OnnxRuntime
from harness.runtimes.open_vino import OpenVINO
from harness.runtimes.protocol import Runtime

__all__ = ["OnnxRuntime", "OpenVINO", "Runtime"]
