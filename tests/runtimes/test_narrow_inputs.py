"""Inputs of an IR whose types NumPy lacks, or has under the same width."""

import ml_dtypes
import numpy as np
import openvino as ov
import pytest
from openvino import opset13

from harness.runtimes import OpenVINO


@pytest.mark.parametrize("shape", [(), (3,), (2, 3)])
@pytest.mark.parametrize(("ir_type", "dtype"), [(ov.Type.bf16, ml_dtypes.bfloat16), (ov.Type.f16, np.float16)], ids=str)
def test_the_model_gets_the_values(tmp_path, ir_type, dtype, shape):
    parameter = opset13.parameter(list(shape), ir_type, name="x")
    ov.save_model(ov.Model([opset13.convert(parameter, ov.Type.f32)], [parameter]), tmp_path / "m.xml")
    values = np.resize(np.float32([1.5, -300, 0.25]), shape)
    (output,) = OpenVINO().load(tmp_path / "m.xml")({"x": values.astype(dtype)})
    np.testing.assert_array_equal(output, values)
