"""Blame for models that the runtime's optimizer harms, which cutting them up would hide."""

import json
import platform
import subprocess
import sys
from dataclasses import asdict

import numpy as np
import onnxruntime as ort
import pytest

from harness import recipes
from harness.analysis.blame.attribution import blame_layers
from harness.analysis.blame.whole_model import RuntimeFault
from harness.models.file import open_model
from harness.report.commands.blame import format_blame
from tests.support import models
from tests.support.emulator import make_emulator_prefix
from tests.support.models import node
from tests.support.ordinary_graphs import draw_feeds
from tests.support.recipes import build, decibels, normal

FEEDS = draw_feeds(4, 16, count=8)
BLAME_ON_ONES = """
import dataclasses, json, pathlib, sys
import numpy as np
from harness.analysis.blame.attribution import blame_layers
from harness.models.file import open_model

original, changed, folder = map(pathlib.Path, sys.argv[1:])
report = blame_layers(open_model(original), open_model(changed), [{"x": np.ones((1, 16), "f")}], folder)
print(json.dumps(dataclasses.asdict(report)))
"""


def save_tied_layers(path, op):
    """Two layers with one square weight, which the first uses transposed. Its columns differ much in size."""
    first = [node("Gemm", "x w b", "h", name="first", transB=1)]
    if op == "Gemm":
        second = [node("Gemm", "t w b", "y", name="second")]
    else:
        second = [node("MatMul", "t w", "y", name="second")]
    weights = {"w": normal(0, 16, 16) * np.geomspace(0.02, 0.4, 16, dtype="f"), "b": normal(1, 16) / 100}
    return models.save(path, [*first, node("Tanh", "h", "t"), *second], {"x": ["n", 16]}, {"y": ["n", 16]}, weights)


def quantize_along_one_axis(path, op):
    """The same in QDQ form with a scale for each column, which is the wrong axis for the first layer's fused kernel."""

    def rounded(name, result):
        parameters = f"{name}_scale zero"
        return [
            node("QuantizeLinear", f"{name} {parameters}", f"{name}_q"),
            node("DequantizeLinear", f"{name}_q {parameters}", result),
        ]

    weight = normal(0, 16, 16) * np.geomspace(0.02, 0.4, 16, dtype="f")
    scales = np.abs(weight).max(axis=0) / 63
    nodes = [node("DequantizeLinear", "codes scales zeros", "w", axis=1), *rounded("x", "x_r")]
    nodes += [node("Gemm", "x_r w", "h", name="first", transB=1), *rounded("h", "h_r"), node("Add", "h_r b", "s")]
    nodes += [node("Tanh", "s", "t"), node(op, "t w b" if op == "Gemm" else "t w", "y", name="second")]
    weights = {"codes": np.rint(weight / scales).astype("i1"), "scales": scales, "zeros": np.zeros(16, "i1")}
    weights |= {"x_scale": np.float32(0.03), "h_scale": np.float32(0.03), "zero": np.uint8(128)}
    return models.save(path, nodes, {"x": ["n", 16]}, {"y": ["n", 16]}, {**weights, "b": normal(1, 16) / 100})


def measure_in_session(original, changed, **arguments):
    sessions = ort.InferenceSession(original), ort.InferenceSession(changed, **arguments)
    return decibels(*[np.concatenate([session.run(None, feed)[0] for feed in FEEDS]) for session in sessions])


@pytest.mark.parametrize("op", ["Gemm", "MatMul"])
def test_the_runtime_is_named_with_the_optimization_that_cures_it(tmp_path, op):
    original = save_tied_layers(tmp_path / "original.onnx", op)
    changed = quantize_along_one_axis(tmp_path / "changed.onnx", op)
    report = blame_layers(open_model(original), open_model(changed), FEEDS, tmp_path)
    (fault,) = report.runtime_faults
    assert (fault.model, fault.optimization) == ("changed", "QDQSelectorActionTransformer")
    assert report.snr_db == fault.snr_db == pytest.approx(measure_in_session(original, changed), abs=0.01)
    cured_db = measure_in_session(original, changed, disabled_optimizers=[fault.optimization])
    assert fault.parts_snr_db == pytest.approx(cured_db, abs=0.01)
    assert fault.snr_db < 10 < 25 < fault.parts_snr_db
    assert 'disabled_optimizers=["QDQSelectorActionTransformer"]' in format_blame(report, verbose=False)
    assert json.loads(json.dumps(asdict(report)))["runtime_faults"][0]["optimization"] == fault.optimization


def test_an_original_that_the_runtime_harms(tmp_path):
    original = quantize_along_one_axis(tmp_path / "original.onnx", "Gemm")
    changed = save_tied_layers(tmp_path / "changed.onnx", "Gemm")
    report = blame_layers(open_model(original), open_model(changed), FEEDS, tmp_path)
    assert [(fault.model, fault.parts_snr_db) for fault in report.runtime_faults] == [("original", None)]


@pytest.mark.parametrize("recipe", [recipes.Static(per_channel=True), recipes.Dynamic(), recipes.Fp16()], ids=repr)
def test_the_models_of_our_own_recipes_have_no_such_fault(tmp_path, recipe):
    original = save_tied_layers(tmp_path / "original.onnx", "Gemm")
    changed = build(recipe, tmp_path, FEEDS, original)
    (tmp_path / "blame").mkdir()
    assert blame_layers(open_model(original), open_model(changed), FEEDS, tmp_path / "blame").runtime_faults == []


@pytest.mark.slow
@pytest.mark.skipif(platform.machine() != "x86_64", reason="The emulated processor is x86.")
@pytest.mark.parametrize(
    "nodes",
    [
        [node("MatMul", "x w", "y", name="fc")],
        [node("MatMul", "x w", "a"), node("Abs", "x", "size"), node("MatMul", "size w", "b"), node("Add", "a b", "y")],
    ],
    ids=["one layer", "a shared weight"],
)
def test_kernels_that_saturate_get_a_note_and_are_no_fault_of_the_optimizer(tmp_path, nodes):
    original = models.save(tmp_path / "m.onnx", nodes, {"x": ["n", 16]}, {"y": ["n", 8]}, {"w": np.ones((16, 8), "f")})
    changed = build(recipes.Dynamic(), tmp_path, FEEDS, original)
    (tmp_path / "blame").mkdir()
    script = [sys.executable, "-c", BLAME_ON_ONES, original, changed, tmp_path / "blame"]
    run = subprocess.run([*make_emulator_prefix("AVX2 only"), *script], capture_output=True, check=True)
    report = json.loads(run.stdout)

    # Each pair of products is 2 * 255 * 127, and is cut to 32767. So about half of the output is lost, which is 6 dB.
    assert report["runtime_faults"] == []
    assert "the usual int8 kernels saturate, and the changed model gives 6.1 dB with them" in " ".join(report["notes"])


def test_the_runtime_is_not_called_the_cause_where_the_parts_are_ruined_too():
    assert RuntimeFault("changed", -8.5, 0.6).describe() == [
        "The runtime makes it worse still: the whole changed model gives -8.5 dB, and its parts give 0.6 dB."
    ]
