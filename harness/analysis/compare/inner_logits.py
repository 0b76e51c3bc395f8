"""The comparison of probabilities that stay at their limits, as those of a detector do which finds nothing.

They show nothing of the noise, so both models are cut before their sigmoid or softmax, and the logits are compared.
"""

import tempfile
from pathlib import Path

from harness.analysis.blame.fixed_shapes import cut_at
from harness.analysis.compare.model_pair import FIRST, SECOND, ModelPair
from harness.analysis.compare.outputs import MAX_SNR_DB
from harness.analysis.trials import find_worst_snr_db
from harness.checks import Fidelity
from harness.checks.pairing import match_output_names
from harness.core.errors import HarnessError
from harness.data.dataset import take_at_most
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

    assert models.suite.evaluation is not None  # The output has been measured on them.
    with tempfile.TemporaryDirectory(prefix="harness-") as folder:
        try:
            cut_first = cut_at(first, [first_logits], Path(folder, "first"))
            cut_second = cut_at(second, [second_logits], Path(folder, "second"))
            cut_models = models.change_suite(
                model=cut_first.path,
                recipes={SECOND: Prebuilt(cut_second.path)},
                evaluation=take_at_most(models.suite.evaluation, _SAMPLES),
                token=f"{models.suite.token} before {output}",
            )
            fidelity = cut_models.observe(SECOND, Fidelity(cap=MAX_SNR_DB))
        except HarnessError:
            return None  # Each format may lay the logits out in its own way.
    return find_worst_snr_db(fidelity)
