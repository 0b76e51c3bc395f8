"""The verdicts of `harness compare`, with no data and with data, beside the accuracy that each model really loses.

    python -m benchmarks.verdicts [SUITE ...]

It needs HARNESS_DATA and Hugging Face. It exits with 1 if a model whose score moves much is called sound. It also
counts the false alarms, in which a model whose score stays is not.
"""

import sys
import tempfile
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from benchmarks.targets import load_example_suite, report_targets
from harness import recipes
from harness.analysis.compare.comparison import ModelComparer
from harness.analysis.compare.findings import ComparedData
from harness.analysis.compare.sampling import SampleLimit
from harness.analysis.compare.verdict import ModelVerdict, reach_verdict
from harness.analysis.trials import TrialRunner
from harness.data.dataset import take_at_most
from harness.engine.runner import ModelRunner
from harness.recipes import Recipe
from harness.scaffold import SuiteRequest, TextOptions
from harness.scaffold.comparing import start_comparison
from model_suites.language_models import TRANSFORMER, distilbert_tokenizer
from model_suites.minilm import minilm_tokenizer

EVALUATION_SAMPLES = 400
CALIBRATION_SAMPLES = 32
# These are shares of the original's score. A large gain counts too, since only a changed model has one.
SMALL_LOSS = 0.02
LARGE_LOSS = 0.05

CONVOLUTIONAL_RECIPES = {
    "fp16": recipes.Fp16(),
    "int8 weights": recipes.NncfWeights(),
    "dynamic": recipes.Dynamic(),
    "static": recipes.Static(),
    "static per channel": recipes.Static(per_channel=True),
}
TRANSFORMER_RECIPES = {
    "int4 weights": recipes.WeightOnly(block_size=32),
    "dynamic": recipes.Dynamic(),
    "static": recipes.Static(),
    "static on products": recipes.Static(**TRANSFORMER),
}
RECIPES_BY_SUITE = {
    "mnist": CONVOLUTIONAL_RECIPES,
    "resnet18": CONVOLUTIONAL_RECIPES,
    "fastestdet": CONVOLUTIONAL_RECIPES,
    "selfie_segmenter": CONVOLUTIONAL_RECIPES,
    "minilm": TRANSFORMER_RECIPES,
    "distilbert": TRANSFORMER_RECIPES,
    "tiny_llama": {"int4 weights": recipes.WeightOnly(block_size=32), "dynamic": recipes.Dynamic()},
}
TOKENIZERS = {"minilm": minilm_tokenizer, "distilbert": distilbert_tokenizer}


class Row(NamedTuple):
    """What one recipe's model loses, and the verdicts on it."""

    loss: float
    without_data: ModelVerdict
    with_data: ModelVerdict


def start_trials(suite_name: str, folder: Path) -> TrialRunner:
    suite = load_example_suite(suite_name)
    assert suite.evaluation is not None
    calibration = take_at_most(suite.calibration, CALIBRATION_SAMPLES) if suite.calibration else None
    suite = replace(suite, evaluation=take_at_most(suite.evaluation, EVALUATION_SAMPLES), calibration=calibration)
    return TrialRunner(ModelRunner(folder), suite)


def measure(suite_name: str, recipe: Recipe, trials: TrialRunner) -> Row:
    original_merit = trials.evaluate(None).merit
    loss = (original_merit - trials.evaluate(recipe).merit) / abs(original_merit)

    first, second = trials.build_model(None).path, trials.build_model(recipe).path
    tokenizer = Path(TOKENIZERS[suite_name]()) if suite_name in TOKENIZERS else None
    with tempfile.TemporaryDirectory() as scratch:
        runner = ModelRunner(Path(scratch))
        # The model is copied, so that no test_data_set_* folders lie beside it.
        lone_first = first if suite_name == "tiny_llama" else Path(trials.build_model(None).copy_to(Path(scratch, "a")))
        request = SuiteRequest(lone_first, second, None, TextOptions(tokenizer))
        without_data = start_comparison(request, SampleLimit(), runner)
        real_data = ComparedData("real data", is_synthetic=False, is_lifelike=True)
        # With its `Accuracy` check, the suite would give the verdict the very figure that it is held against.
        with_data = ModelComparer(replace(trials.suite, checks=()), second, real_data, SampleLimit(), runner)
    return Row(loss, reach_verdict(without_data.comparison), reach_verdict(with_data.comparison))


def classify(loss: float, verdict: ModelVerdict) -> str:
    if verdict.grade is None:
        return "no verdict"
    if verdict.is_sound and abs(loss) > LARGE_LOSS:
        return "missed"
    if not verdict.is_sound and abs(loss) < SMALL_LOSS:
        return "false alarm"
    return "right"


def describe(verdict: ModelVerdict) -> str:
    if verdict.grade is None or verdict.output is None:
        return "none"
    return f"{verdict.grade.name.lower()} ({verdict.output.snr_db:.0f} dB)"


def main() -> int:
    counts: dict[str, Counter[str]] = {"with no data": Counter(), "with data": Counter()}
    for suite_name in sys.argv[1:] or RECIPES_BY_SUITE:
        with tempfile.TemporaryDirectory() as folder:
            trials = start_trials(suite_name, Path(folder))
            for recipe_name, recipe in RECIPES_BY_SUITE[suite_name].items():
                row = measure(suite_name, recipe, trials)
                counts["with no data"][classify(row.loss, row.without_data)] += 1
                counts["with data"][classify(row.loss, row.with_data)] += 1
                verdicts = f"{describe(row.without_data):20} {describe(row.with_data)}"
                print(f"{suite_name:18} {recipe_name:20} {row.loss:7.1%}   {verdicts}", flush=True)
    targets = {f"{name}: {dict(count)}": not count["missed"] for name, count in counts.items()}
    return report_targets(targets)


if __name__ == "__main__":
    sys.exit(main())
