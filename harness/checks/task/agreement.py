"""The agreement check, which scores a model with task metrics against the predictions of the original."""

import math
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import replace

import numpy as np

from harness.checks.pairing import pair_batches
from harness.checks.protocol import Subject
from harness.checks.task.base import CheckedMetric, TaskCheck
from harness.checks.task.scoring import Scorer
from harness.core.errors import DeclarationError, HarnessError
from harness.core.observation import Observation
from harness.data.sample import Array
from harness.metrics import Metric

# Float noise stays below this share of the size of the predictions. It is 60 dB, as the cap of `Fidelity` is.
_NOISE_SHARE = 1e-3
_PREDICT_REMEDY = "Give the metric a method `predict(outputs, labels)` that turns the outputs of a batch into labels."


class Agreement(TaskCheck):
    """The check of task metrics for data with no labels. The predictions of the original model take their place.

    A model that predicts what the original does gets the perfect score, and so does the original itself. The check says
    how much a recipe costs in the task's own terms. `Fidelity` is the one that sees the original change.

    Args:
        metric: A metric from `harness.metrics` other than `Perplexity`, one of your own, or a list of them. The default
            is the usual one for the dataset.
        max_drop: How much worse than its baseline a metric may get, in the metric's own unit.
        retain: A floor, as the share of the perfect score that each recipe must keep. No refresh can lift it.
        alpha: The significance level of the paired test, as for `Accuracy`.

    Example:
        >>> from harness import Suite, checks, data, metrics, recipes
        >>> suite = Suite(
        ...     "digits",
        ...     "model.onnx",
        ...     evaluation=data.Npz("test.npz", inputs="images"),
        ...     recipes={"dynamic": recipes.Dynamic()},
        ...     checks=[checks.Agreement(metrics.Top1(), retain=0.98)],
        ... )
    """

    name = "agreement"

    def measure(self, subject: Subject) -> Observation:
        """Score the model against the original's predictions, and the original too where a metric has a floor."""
        scorers, label_sizes = _score_against_original(subject, self._list_metrics())
        original_scorers: list[Scorer] = []
        metrics_with_floor = self._list_metrics_with_floor()
        if metrics_with_floor and subject.original is not None:
            original_scorers, _ = _score_against_original(subject.original, metrics_with_floor)
        original = {scorer.metric.name: scorer.summarize() for scorer in original_scorers}
        observation = self._make_observation(scorers, original)

        tolerances = dict(observation.tolerances)
        for metric in self._list_metrics():
            if subject.original is None:
                _require_perfect_score(metric, observation.metrics[metric.name])
            # A share of an error that is only float noise would differ from one processor to the next.
            if tolerances[metric.name].relative and metric.better == "lower":
                noise = _NOISE_SHARE * _round_to_power_of_ten(label_sizes[metric.name])
                tolerances[metric.name] = replace(tolerances[metric.name], absolute=float(f"{noise:.0e}"))
        return replace(observation, tolerances=tolerances)

    def _get_default_drop(self, metric: Metric) -> object:
        return getattr(metric, "agreement_tolerance", metric.tolerance)

    def _add_metric(self, checked: CheckedMetric) -> None:
        name = checked.metric.name
        if not getattr(checked.metric, "can_predict", True):
            raise DeclarationError(
                f"No prediction can stand in for the labels of {name}, which are the text's own tokens.",
                "Use checks.Decoding, which holds a language model against the original.",
            )
        if checked.tolerance.retain and checked.metric.better == "lower":
            raise DeclarationError(
                f"The perfect score of {name} is 0, so no share of it can be a floor.", "Leave out `retain`."
            )
        super()._add_metric(checked)


def _score_against_original(subject: Subject, metrics: Sequence[Metric]) -> tuple[list[Scorer], dict[str, float]]:
    """Score all samples by each metric. Also return how large the predictions for each are, by its name."""
    original = subject.original or subject
    label_sizes = dict.fromkeys((metric.name for metric in metrics), 0.0)
    with ExitStack() as stack:
        scorers = [stack.enter_context(closing(Scorer(metric, subject))) for metric in metrics]
        predictors = [stack.enter_context(closing(Scorer(metric, original))) for metric in metrics]
        batches = subject.batches()
        for original_batch, batch in pair_batches(original.batches(), batches):
            for scorer, predictor in zip(scorers, predictors, strict=True):
                name = scorer.metric.name
                labels = predictor.predict(original_batch)
                label_sizes[name] = max(label_sizes[name], _measure_size(labels))
                try:
                    scorer.add(batch, labels)
                except HarnessError as error:
                    if hasattr(scorer.metric, "predict"):
                        raise
                    raise HarnessError(error.problem, _PREDICT_REMEDY) from error
    return scorers, label_sizes


def _require_perfect_score(metric: Metric, figure: float) -> None:
    """Refuse a metric with no `predict` if the original's first output, as the label, is not a perfect score."""
    perfect_score = 1 if metric.better == "higher" else 0
    if not hasattr(metric, "predict") and not math.isclose(figure, perfect_score, abs_tol=1e-6):
        raise HarnessError(
            f"With its own output as the labels, the original scores {figure:g} by {metric.name}, "
            f"and not {perfect_score}.",
            _PREDICT_REMEDY,
        )


def _measure_size(labels: Array) -> float:
    """Return the mean magnitude of labels that are floats, and 0 for any others."""
    if labels.dtype.kind != "f" or labels.size == 0:
        return 0
    return float(np.abs(labels[np.isfinite(labels)]).mean(dtype=np.float64))


def _round_to_power_of_ten(size: float) -> float:
    """Round a size so coarsely that the tolerance which follows from it is the same on every machine."""
    if size == 0:
        return 0
    return float(10.0 ** round(math.log10(size)))
