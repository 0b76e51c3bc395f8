"""How small a drop in a task metric a suite can detect with its number of samples.

A drop fails in one of two ways: it is beyond the metric's tolerance, or the paired test finds that too many samples
turned wrong for it to be chance. The second is the more sensitive if few samples turn right at the same time.
"""

import math
from dataclasses import dataclass
from itertools import count

from harness.baselines import mcnemar
from harness.core.observation import Observation

# Flips that would need more than this many times the samples are too close to chance for an estimate.
_MAX_SAMPLE_FACTOR = 20
# The share of all samples that is taken to turn right, as a new quantization or calibration usually makes some do.
CHURN = 0.01


@dataclass(frozen=True)
class Sensitivity:
    """The smallest drops that fail for one metric. The fields are the keys in the command's JSON.

    Attributes:
        metric: The name of the metric.
        samples: The number of evaluation samples.
        tolerance: The drop beyond which it always fails.
        smallest_drop: The smallest drop that fails, if no sample turns right. It is None unless samples are either
            right or wrong.
        drop_with_churn: The same if `CHURN` of the samples turn right.
    """

    metric: str
    samples: int
    tolerance: float
    smallest_drop: float | None = None
    drop_with_churn: float | None = None


def measure_sensitivity(figures: Observation) -> list[Sensitivity]:
    """Return the sensitivity of each metric in the figures of `Accuracy` or `Agreement`."""
    if figures.data is None:
        return []
    samples = figures.data.samples
    sensitivities = []
    for name, value in figures.metrics.items():
        tolerance = figures.tolerances[name]
        allowed = tolerance.allowance(value)
        drops = []
        if name in figures.correct:
            for gained in (0, round(CHURN * samples)):
                drops.append(_count_net_losses(gained, samples, allowed, tolerance.alpha) / samples)
        sensitivities.append(Sensitivity(name, samples, allowed, *drops))
    return sensitivities


def _count_net_losses(gained: int, samples: int, allowed: float, alpha: float | None) -> int:
    """Return by how many samples the losses must outnumber the gains for the test to fail."""
    # The small term keeps a drop of exactly the tolerance within it, as the comparison does.
    beyond_tolerance = math.floor(allowed * samples + 1e-9) + 1
    for net_losses in count(1):
        is_significant = alpha is not None and mcnemar.compute_p_value(gained + net_losses, gained) < alpha
        if is_significant or net_losses == beyond_tolerance:
            break
    return net_losses


def count_samples_to_detect(flips: mcnemar.FlipCounts, samples: int, alpha: float) -> int | None:
    """Return with how many samples flips at these rates would fail the paired test, or None if that is very many."""
    for factor in range(2, _MAX_SAMPLE_FACTOR + 1):
        if mcnemar.compute_p_value(factor * flips.lost, factor * flips.gained) < alpha:
            return factor * samples
    return None
