"""Recipes keep a language model's cache working, and the files that belong beside it."""

import json
import tempfile
from pathlib import Path

import numpy as np
import pytest

from harness import HarnessError, Suite, checks, recipes
from harness.engine.observing import observe
from harness.engine.runner import ModelRunner
from harness.suite import get_declaration
from tests.support.decoders import EXPORTS, PYTORCH, copy_export, windows

slow = pytest.mark.slow


def build_and_decode(model, recipe):
    """The decoding figures of a recipe's model, and the content of each file beside it."""
    suite = Suite(
        "s", model, calibration=windows(), evaluation=windows(), recipes={"r": recipe}, checks=[checks.Decoding()]
    )
    *_, case = get_declaration(suite).iter_cases()
    with tempfile.TemporaryDirectory() as folder:
        runner = ModelRunner(Path(folder))
        figures = observe(case, runner).metrics
        built = runner.get_or_build_model(case.suite, "r").file.path
        return figures, {path.name: path.read_bytes() for path in built.parent.iterdir()}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("export", "recipe", "max_kl"),
    [
        ("past", recipes.WeightOnly(bits=8, block_size=16), 1e-3),
        ("past", recipes.Dynamic(), 1e-2),
        ("past", recipes.Static(), 5e-2),
        ("past", recipes.Fp16(), 1e-4),
        ("genai", recipes.WeightOnly(bits=8, block_size=16), 1e-3),
        pytest.param("past", recipes.Nncf(), 5e-2, marks=slow),
        pytest.param("past", recipes.NncfWeights(), 1e-2, marks=slow),
        pytest.param("stateful", recipes.Fp16(), 1e-4, marks=slow),
        pytest.param("stateful", recipes.Nncf(model_type="transformer"), 5e-2, marks=slow),
        pytest.param("stateful", recipes.NncfWeights(), 1e-2, marks=slow),
    ],
    ids=str,
)
def test_the_result_decodes_closely_and_has_its_companions(tmp_path, export, recipe, max_kl):
    figures, files = build_and_decode(copy_export(export, tmp_path / "m"), recipe)
    # A cache that is ignored, or positions that are off by one, give over 0.1 here.
    assert 0 < figures["kl"] < max_kl
    assert figures["cache_kl"] < max_kl
    assert files["tokenizer.json"] == (EXPORTS / "tokenizer.json").read_bytes()
    if export == "genai":
        assert json.loads(files["genai_config.json"])["model"]["decoder"]["filename"] in files
    else:
        assert files["config.json"] == (EXPORTS / export / "config.json").read_bytes()


@slow
@pytest.mark.parametrize("export", ["merged", "genai"])
@pytest.mark.parametrize(
    "recipe",
    [recipes.WeightOnly(bits=8, block_size=16), recipes.Dynamic(), recipes.Static(), recipes.Fp16()],
    ids=repr,
)
def test_a_merged_or_fused_export_is_quantized_well_or_refused_with_the_cause(export, recipe):
    refusal = ""
    try:
        figures, _ = build_and_decode(EXPORTS / export, recipe)
    except HarnessError as error:
        refusal = error.problem
    if refusal:
        assert (export, repr(recipe) in refusal) == ("genai", True), refusal
    else:
        assert 0 < figures["kl"] < 5e-2


class SaveCalibration:
    calibrates = True

    def __init__(self, target):
        self.target = target

    def build(self, model, calibration):
        first, second, *others = calibration
        np.savez(self.target / "first.npz", **first)
        np.savez(self.target / "second.npz", **second, others=len(others))
        return model


def test_calibration_feeds_a_real_cache(tmp_path):
    import onnxruntime

    build_and_decode(EXPORTS / "past", SaveCalibration(tmp_path))
    first = dict(np.load(tmp_path / "first.npz"))
    second = dict(np.load(tmp_path / "second.npz"))
    assert second.pop("others") == 10
    assert (first["past_key_values.1.key"].shape, second["past_key_values.1.key"].shape) == (
        (1, 1, 0, 16),
        (1, 1, 16, 16),
    )
    session = onnxruntime.InferenceSession(EXPORTS / "past/model.onnx")
    logits = [session.run(["logits"], feed)[0][0] for feed in (first, second)]
    np.testing.assert_allclose(np.concatenate(logits), PYTORCH["llama"][0], atol=1e-4)
