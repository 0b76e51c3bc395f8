"""Data that do not fit a model are blamed only where they do not fit the original either."""

import numpy as np
import pytest
from onnx import TensorProto

from harness import HarnessError, checks
from tests.support import models
from tests.support.subjects import measure

SAMPLES = [{"x": np.array([0.5, 2.0])}, {"x": np.array([3.0, -9.0])}]


def identity(path, **inputs):
    first = next(iter(inputs))
    return models.save(path, [models.node("Identity", first, "y")], inputs, {"y": inputs[first]})


@pytest.mark.parametrize("check", [checks.Fidelity(), checks.Latency()], ids=["fidelity", "latency"])
@pytest.mark.parametrize(
    ("inputs", "problem"),
    [
        ({"pixels": ["n", 2]}, "needs the input 'pixels'"),
        ({"x": ["n", 2], "mask": ["n", 2]}, "needs the input 'mask'"),
        ({"x": ["n", 3]}, "has the shape"),
        ({"x": (TensorProto.INT32, ["n", 2])}, "is i32"),
    ],
)
def test_a_model_whose_inputs_changed_is_at_fault(tmp_path, check, inputs, problem):
    original, changed = identity(tmp_path / "a.onnx", x=["n", 2]), identity(tmp_path / "b.onnx", **inputs)
    with pytest.raises(HarnessError, match=problem) as raised:
        measure(check, original, changed, evaluation=SAMPLES)
    assert "b.onnx" in raised.value.problem
    assert "a.onnx. Build or export this model with the same inputs." in raised.value.remedy


def test_data_that_fit_neither_model_are_at_fault(tmp_path):
    original, changed = identity(tmp_path / "a.onnx", x=["n", 3]), identity(tmp_path / "b.onnx", x=[1, 3])
    with pytest.raises(HarnessError, match="Make each sample"):
        measure(checks.Fidelity(), original, changed, evaluation=SAMPLES)
