"""The comparison of probabilities that stay at their limits, as those of a detector do which finds nothing.

They show nothing of the noise, so both models are cut before their sigmoid or softmax, and the logits are compared.
A detector that gives only its best boxes is cut before it selects those.
"""

import tempfile
from contextlib import suppress
from pathlib import Path

from harness.analysis.blame.fixed_shapes import cut_at, cut_before_selection
from harness.analysis.compare.model_pair import FIRST, SECOND, ModelPair
from harness.analysis.compare.outputs import MAX_SNR_DB
from harness.analysis.trials import find_worst_snr_db
from harness.checks import Fidelity
from harness.checks.pairing import match_output_names
from harness.core.errors import HarnessError
from harness.data.dataset import take_at_most
from harness.models.file import ModelFile
from harness.models.probability_outputs import find_logit_tensors
from harness.recipes import Prebuilt

_SAMPLES = 8


def measure_logit_snr_db(models: ModelPair, output: str) -> float | None:
    """Return the ratio of the logits behind an output, or None unless both models have ones that can be compared."""
    first = models.get_file(FIRST)
    second = models.get_file(SECOND)
    second_output = match_output_names(list(first.signature.outputs), list(second.signature.outputs)).get(output)
    first_logits = find_logit_tensors(first).get(output)
    second_logits = find_logit_tensors(second).get(second_output or "")
    if first_logits is None or second_logits is None:
        return None

    with tempfile.TemporaryDirectory(prefix="harness-") as folder, suppress(HarnessError):
        cut_first = cut_at(first, [first_logits], Path(folder, "first"))
        cut_second = cut_at(second, [second_logits], Path(folder, "second"))
        return _measure_cut_models(models, cut_first, cut_second, place=output)
    return None  # Each format may lay the logits out in its own way.


def measure_candidate_snr_db(models: ModelPair) -> float | None:
    """Return the worst ratio of the boxes and scores from which two detectors select, or None if it cannot be found."""
    with tempfile.TemporaryDirectory(prefix="harness-") as folder, suppress(HarnessError):
        cut_models = cut_before_selection(models.get_file(FIRST), models.get_file(SECOND), Path(folder))
        if cut_models is not None:
            return _measure_cut_models(models, *cut_models, place="the selection")
    return None


def _measure_cut_models(models: ModelPair, first: ModelFile, second: ModelFile, place: str) -> float | None:
    """Return the worst ratio of the copies of two models that are cut before some place."""
    assert models.suite.evaluation is not None  # The whole models have been measured on them.
    cut_models = models.change_suite(
        model=first.path,
        recipes={SECOND: Prebuilt(second.path)},
        evaluation=take_at_most(models.suite.evaluation, _SAMPLES),
        token=f"{models.suite.token} before {place}",
    )
    return find_worst_snr_db(cut_models.observe(SECOND, Fidelity(cap=MAX_SNR_DB)))
