import numpy as np
import pytest

from harness import HarnessError, runtimes
from tests.support import models
from tests.support.models import node


@pytest.mark.parametrize("runtime", [runtimes.OnnxRuntime(), runtimes.OpenVINO()], ids=lambda runtime: runtime.name)
def test_portable_int8_kernels_do_not_saturate(tmp_path, runtime):
    # Without VNNI, the fast kernels add pairs of products in 16 bits, which 2 x 255 x 127 overflows.
    nodes = [
        node("QuantizeLinear", "x one u0", "xq"),
        node("DequantizeLinear", "xq one u0", "xf"),
        node("DequantizeLinear", "w one i0", "wf"),
        node("MatMul", "xf wf", "product"),
        node("QuantizeLinear", "product step u0", "yq"),
        node("DequantizeLinear", "yq step u0", "y"),
    ]
    exact = 64 * 255 * 127
    weights = {
        "w": np.full((64, 16), 127, np.int8),
        "one": np.float32(1),
        "step": np.float32(exact / 200),
        "u0": np.uint8(0),
        "i0": np.int8(0),
    }
    path = models.save(tmp_path / "m.onnx", nodes, {"x": [4, 64]}, {"y": [4, 16]}, weights)
    np.testing.assert_allclose(runtime.load(path)({"x": np.full((4, 64), 255, np.float32)})[0], exact, rtol=1e-6)


def test_openvino_computes_in_f32_and_keeps_the_order_of_outputs(tmp_path):
    weight = np.random.default_rng(0).normal(size=(64, 8)).astype(np.float32)
    nodes = [node("MatMul", "x w", "z"), node("Neg", "z", "a")]
    path = models.save(tmp_path / "m.onnx", nodes, {"x": ["n", 64]}, {"z": ["n", 8], "a": ["n", 8]}, {"w": weight})
    session, x = runtimes.OpenVINO().load(models.to_ir(path, tmp_path / "m.xml")), weight.T.copy()
    first = session({"x": x})
    session({"x": x * 0})
    np.testing.assert_allclose(first, [x @ weight, -x @ weight], atol=1e-4)


def test_a_provider_that_is_not_there_is_no_fallback_to_the_cpu():
    with pytest.raises(HarnessError, match="cannot use the provider 'QNNExecutionProvider'"):
        runtimes.OnnxRuntime(providers=["QNNExecutionProvider"]).load(models.DIGITS)
