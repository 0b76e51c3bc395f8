import numpy as np
import pytest

from harness import HarnessError, data, runtimes
from harness.models.openvino.reader import read_model
from model_suites.public_data import DATA, needs_data
from tests.support import models, residual
from tests.support.decoders import EXPORTS
from tests.support.models import node
from tests.support.recipes import normal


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


def test_a_quantized_ir_of_f16_keeps_its_meaning_and_its_inputs_when_it_is_widened(tmp_path):
    import openvino as ov
    import openvino.opset13 as ops

    random = np.random.default_rng(0)
    kernel, slopes = random.normal(size=(16, 16, 1, 1)).astype("e"), random.uniform(size=(1, 16, 1, 1)).astype("e")
    low, high = np.full((1, 16, 1, 1), -8, "e"), random.uniform(6, 9, (1, 16, 1, 1)).astype("e")
    x = ops.parameter([1, 16, 6, 6], np.float16, name="x")
    bent = ops.prelu(ops.convolution(x, kernel, [1, 1], [0, 0], [0, 0], [1, 1]), slopes)
    model = ov.Model([ops.convert(ops.fake_quantize(bent, low, high, low, high, 256), "f32")], [x])
    ov.save_model(model, tmp_path / "m.xml")

    image = random.normal(size=(1, 16, 6, 6)).astype("e")
    exact = np.einsum("nchw,oc->nohw", image.astype("d"), kernel[:, :, 0, 0].astype("d"))
    exact = np.where(exact < 0, exact * slopes, exact).clip(low, high)
    # Half a step of the quantizer, at its widest.
    np.testing.assert_allclose(
        runtimes.OpenVINO().load(tmp_path / "m.xml")({"x": image})[0], exact, atol=17 / 510 + 1e-3
    )


@needs_data
def test_intels_int8_model_is_as_close_to_float_as_on_the_default_settings():
    import openvino as ov

    paths = [next((DATA / "ov-landmarks-0009" / name).glob("*.xml")) for name in ("FP32", "FP16-INT8")]
    photos = data.ImageFolder(DATA / "imagenet-sample/images", resize=48, crop=48, scale=1).split(20)[0]
    images = [image[None] for image, _ in photos]
    exact, default = (ov.compile_model(path, "CPU", {"INFERENCE_PRECISION_HINT": "f32"}) for path in paths)
    exact, default = (np.array([model(image)[0] for image in images]) for model in (exact, default))
    session = runtimes.OpenVINO().load(paths[1])
    portable = np.array([session({"0": image})[0] for image in images])
    # As OpenVINO fuses the f16 graph, the error is seven times as large.
    assert np.linalg.norm(portable - exact) < 1.5 * np.linalg.norm(default - exact)


@pytest.mark.parametrize(("batch", "threads"), [(1, 1), (4, 2)])
def test_openvino_loads_dense_layers_with_a_fixed_batch(tmp_path, batch, threads):
    import openvino as ov

    network = ov.Core().read_model(residual.save(tmp_path / "m.onnx"))
    network.reshape([batch, 16])
    ov.save_model(network, tmp_path / "m.xml", compress_to_fp16=False)
    (got,) = runtimes.OpenVINO(threads=threads).load(tmp_path / "m.xml")({"x": residual.X[:batch]})
    np.testing.assert_allclose(got, residual.forward()[:batch], atol=1e-5)


@pytest.mark.parametrize("op", ["add", "multiply"])
@pytest.mark.parametrize(("shape", "after_matmul"), [((4, 16), False), ((4, 16), True), ((2, 5, 16), True)])
def test_openvino_quantizes_rightly_after_a_step_for_each_channel(tmp_path, op, shape, after_matmul):
    import openvino as ov
    import openvino.opset13 as ops

    x, weight, terms = normal(0, *shape), normal(1, 16, 16) / 4, 1 + np.abs(normal(2, 1, 16))
    parameter = ops.parameter([-1, *shape[1:]], np.float32, name="x")
    before = ops.matmul(parameter, weight, False, False) if after_matmul else parameter
    rounded = ops.fake_quantize(getattr(ops, op)(before, terms), *np.float32([0, 3, 0, 3]), 256)
    # A product that is an output too takes no later step into its own kernel.
    ov.save_model(
        ov.Model([rounded, before][: 1 + after_matmul], [parameter]), tmp_path / "m.xml", compress_to_fp16=False
    )
    exact = getattr(np, op)(x @ weight if after_matmul else x, terms).clip(0, 3)
    got = runtimes.OpenVINO().load(tmp_path / "m.xml")({"x": x})[0]
    np.testing.assert_allclose(got, np.rint(exact * 85) / 85, atol=1e-5)


@pytest.mark.parametrize("order", [(0, 3, 2, 1), (0, 1, 3, 2), (0, 3, 1, 2)])
def test_openvino_convolves_quantized_activations_rightly_after_a_transpose(tmp_path, order):
    import openvino as ov
    import openvino.opset13 as ops

    x, codes = np.abs(normal(0, 1, 16, 16, 16)), np.int8(30 * normal(1, 4, 16, 1, 1))
    parameter = ops.parameter(x.shape, np.float32, name="x")
    rounded = ops.fake_quantize(parameter, *np.float32([0, 3, 0, 3]), 256)
    weight = ops.multiply(ops.convert(ops.constant(codes), "f32"), np.full((4, 1, 1, 1), 0.01, "f"))
    result = ops.convolution(ops.transpose(rounded, order), weight, [1, 1], [0, 0], [0, 0], [1, 1])
    ov.save_model(ov.Model([result], [parameter]), tmp_path / "m.xml", compress_to_fp16=False)
    exact = np.einsum("nchw,oc->nohw", (np.rint(x.clip(0, 3) * 85) / 85).transpose(order), codes[..., 0, 0] / 100)
    np.testing.assert_allclose(runtimes.OpenVINO().load(tmp_path / "m.xml")({"x": x})[0], exact, atol=1e-4)


def test_openvino_quantizes_a_channel_whose_range_has_no_width(tmp_path):
    import openvino as ov
    import openvino.opset13 as ops

    parameter = ops.parameter([-1, 3], np.float32, name="x")
    ranges = np.float32([[[0, 2, -1]], [[0, 2, 1]], [[0, -5, -1]], [[0, 5, 1]]])
    ov.save_model(ov.Model([ops.fake_quantize(parameter, *ranges, 3)], [parameter]), tmp_path / "m.xml", False)
    x = np.float32([[0, 2, 0.4], [7, 2.5, 0.6], [-7, 1, -9]])
    got = runtimes.OpenVINO().load(tmp_path / "m.xml")({"x": x})[0]
    np.testing.assert_array_equal(got, [[0, -5, 0], [0, 5, 1], [0, -5, -1]])


def test_a_run_that_only_the_portable_kernels_fail_says_so(tmp_path):
    nodes = [
        models.node("QuantizeLinear", "x s z", "q"),
        models.node("DequantizeLinear", "q s z", "d"),
        models.node("DequantizeLinear", "w scales", "v", axis=0),
        models.node("Gemm", "d v", "y", transB=1),
    ]
    weights = {"s": np.float32(1), "z": np.uint8(0), "w": np.ones((3, 4), np.int8), "scales": np.float32([1, 2, 3])}
    path = models.save(tmp_path / "m.onnx", nodes, {"x": ["n", 4]}, {"y": ["n", 3]}, weights, 17)
    feed = {"x": np.ones((1, 4), "f")}
    assert runtimes.OnnxRuntime(portable=False).load(path)(feed)[0].tolist() == [[4, 8, 12]]
    # The setting does nothing on a processor whose usual kernels are exact.
    try:
        outcome = runtimes.OnnxRuntime().load(path)(feed)[0].tolist()
    except HarnessError as error:
        outcome = error.remedy
    assert outcome == [[4, 8, 12]] or "portable=False" in outcome


def test_openvino_takes_the_users_properties_and_refuses_unknown_ones():
    feed = {"image": models.digits()[0][:2]}
    session = runtimes.OpenVINO(properties={"PERFORMANCE_HINT": "THROUGHPUT"}).load(models.DIGITS)
    np.testing.assert_allclose(session(feed)[0], models.run(models.DIGITS, feed)[0], atol=1e-3)
    with pytest.raises(RuntimeError, match="NO_SUCH_PROPERTY"):
        runtimes.OpenVINO(properties={"NO_SUCH_PROPERTY": 1}).load(models.DIGITS)


@pytest.mark.parametrize("device", ["AUTO", "AUTO:CPU", "HETERO:CPU"])
def test_openvino_runs_on_a_virtual_device(device):
    feed = {"image": models.digits()[0][:2]}
    session = runtimes.OpenVINO(device=device, threads=1).load(models.DIGITS)
    np.testing.assert_allclose(session(feed)[0], models.run(models.DIGITS, feed)[0], atol=1e-3)


def test_openvino_gives_a_device_only_the_properties_that_it_has():
    """No machine in CI has an NPU, so this is what its plugin would answer."""

    class Core:
        def get_property(self, device, name):
            assert (device, name) == ("NPU", "SUPPORTED_PROPERTIES")
            return {"INFERENCE_PRECISION_HINT": "RO", "PERFORMANCE_HINT": "RW"}

    stateful_model = read_model(EXPORTS / "stateful/openvino_model.xml")
    assert runtimes.OpenVINO(device="NPU", threads=2)._choose_device_settings(Core(), stateful_model) == {}
