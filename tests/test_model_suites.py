"""The suites that the repository ships, and their baselines."""

import json
import os
import platform
import shutil
import subprocess
import sys

import pytest

from model_suites.public_data import DATA, needs_data
from tests.support import decoders
from tests.support.emulator import find_oldest_usable_processor, make_emulator_prefix
from tests.support.models import ROOT


def check(*arguments, prefix=(), **environment):
    inherited = {name: value for name, value in os.environ.items() if name != "HARNESS_DATA"}
    command = [*prefix, sys.executable, "-m", "harness", "check", "-p", "no:cacheprovider", *arguments]
    return subprocess.run(command, cwd=ROOT, env=inherited | environment, capture_output=True, text=True, check=False)


def check_under_emulator(suite_file, processor):
    environment = {}
    if processor == "AVX2 only":
        # qemu 7.2 runs NumPy's AVX2 `argsort` wrongly, and may crash in it. The runtimes still use AVX2.
        environment["NPY_DISABLE_CPU_FEATURES"] = "X86_V3"
    if "HARNESS_DATA" in os.environ:
        environment["HARNESS_DATA"] = os.environ["HARNESS_DATA"]
    # On a host with AVX2 only, the emulated processor could otherwise take the host's outputs from the cache.
    return check(suite_file, "--harness-no-cache", prefix=make_emulator_prefix(processor), **environment)


@pytest.mark.parametrize("runtime", ["onnxruntime", "openvino"])
@pytest.mark.parametrize(("suite", "top1", "samples"), [("mnist", 0.9891, 10000), ("resnet18", 0.799, 1000)])
def test_the_float_baselines_are_the_reference_figures(suite, top1, samples, runtime):
    # The references were measured with plain scripts, not with this package.
    baseline = json.loads((ROOT / f"baselines/{suite}/original/accuracy.{runtime}.json").read_text())
    assert (baseline["metrics"]["top1"], baseline["data"]["samples"]) == (top1, samples)


def test_the_baselines_of_the_detector_and_the_segmenter_are_the_reference_figures():
    detector = json.loads((ROOT / "baselines/fastestdet/original/accuracy.json").read_text())
    segmenter = json.loads((ROOT / "baselines/selfie-segmenter/original/accuracy.json").read_text())
    figures = [detector["metrics"]["map"], detector["reported"]["ap50"], segmenter["metrics"]["miou"]]
    assert [round(figure, 3) for figure in figures] == [0.163, 0.277, 0.566]


@pytest.mark.parametrize(
    ("recipe", "perplexity", "decoding"),
    [
        ("original", 21.049, {"cache_kl": 0}),
        ("fused", 21.049, {"kl": 0, "same_top": 1, "cache_kl": 0}),
        ("ir", 21.049, {"kl": 3e-8, "same_top": 1, "cache_kl": 3e-8}),
        ("int4", 21.582, {"kl": 0.016, "same_top": 0.887}),
    ],
)
def test_the_baselines_of_the_tiny_llama_are_the_reference_figures(recipe, perplexity, decoding):
    def read_metrics(check_name):
        return json.loads((ROOT / f"baselines/tiny-llama/{recipe}/{check_name}.json").read_text())["metrics"]

    assert round(read_metrics("accuracy")["perplexity"], 3) == perplexity
    stored = read_metrics("decoding")
    # The references have these many digits.
    digits = {"kl": 2 if recipe == "int4" else 1, "same_top": 3, "cache_kl": 1}
    assert {name: float(f"{stored[name]:.{digits[name]}g}") for name in decoding} == decoding


def test_the_digits_suite_is_small():
    assert sum(path.stat().st_size for path in (ROOT / "model_suites/digits").glob("*.*")) < 200_000


@pytest.mark.slow
def test_only_an_unset_data_folder_skips(tmp_path):
    arguments = ("model_suites/test_mnist.py", "-k", "weights and original")
    unset, wrong = check(*arguments), check(*arguments, HARNESS_DATA=str(tmp_path))
    assert ("HARNESS_DATA is not set" in unset.stdout, "skipped" in unset.stdout.splitlines()[-1]) == (True, True)
    assert (unset.returncode, "No test of the gate ran" in unset.stdout) == (2, True)
    assert (wrong.returncode, "onnx-mnist8 does not exist" in wrong.stdout) == (2, True)


@pytest.mark.slow
@pytest.mark.skipif(platform.machine() != "x86_64", reason="The portable settings are for x86 processors.")
@pytest.mark.parametrize("processor", ["AVX2 only", find_oldest_usable_processor()])
def test_the_baselines_hold_on_other_processors(processor):
    assert shutil.which("qemu-x86_64"), "Install qemu-user."
    result = check_under_emulator("model_suites/test_digits.py", processor)
    assert (result.returncode, "21 passed" in result.stdout) == (0, True), result.stdout + result.stderr


@needs_data
@pytest.mark.slow
@pytest.mark.skipif(platform.machine() != "x86_64", reason="The portable settings are for x86 processors.")
def test_the_tiny_llama_passes_with_avx2_only():
    result = check_under_emulator("model_suites/test_tiny_llama.py", "AVX2 only")
    assert (result.returncode, "16 passed" in result.stdout) == (0, True), result.stdout + result.stderr


@needs_data
@pytest.mark.slow
@pytest.mark.parametrize(
    ("recipe", "export", "plant"),
    [
        ("ir", "ir", lambda folder: decoders.declare_cache_precision(folder, "u4")),
        ("ir", "ir", decoders.coarsen_ir),
        ("original", "onnx", lambda folder: decoders.edit(folder, decoders.round_cache_to_four_bits)),
        ("original", "onnx", lambda folder: decoders.edit(folder, decoders.shift_later_positions)),
        ("original", "onnx", lambda folder: decoders.edit(folder, decoders.ignore_past)),
        ("int4", "onnx", lambda folder: decoders.edit(folder, decoders.shift_later_positions)),
        ("fused", "onnx-fused", lambda folder: decoders.edit(folder, decoders.coarsen)),
    ],
    ids=["u4 state", "coarse IR", "4-bit past", "positions", "ignored past", "positions in int4", "coarse layer"],
)
def test_a_fault_in_the_tiny_llama_fails_its_decoding_test(tmp_path, recipe, export, plant):
    shutil.copytree(DATA / "tiny-llama", tmp_path / "tiny-llama", copy_function=shutil.copyfile)
    (tmp_path / "wikitext2").symlink_to(DATA / "wikitext2")
    plant(tmp_path / "tiny-llama" / export)
    test_id = f"model_suites/test_tiny_llama.py::tiny-llama::decoding[{recipe}]"
    result = check(test_id, "--harness-no-cache", HARNESS_DATA=str(tmp_path))
    assert (result.returncode, "decoding regressed" in result.stdout) == (1, True), result.stdout + result.stderr
