"""The accuracy check, which scores a model's outputs against the labels with task metrics."""

from collections.abc import Sequence
from contextlib import ExitStack, closing

import numpy as np

from harness.checks.protocol import Subject
from harness.checks.task.base import TaskCheck
from harness.checks.task.scoring import Scorer, scores_tokens
from harness.core.batch import Batch
from harness.core.errors import HarnessError
from harness.core.observation import Observation
from harness.data.sample import Array
from harness.metrics import Metric, Perplexity


class Accuracy(TaskCheck):
    """The check of task metrics, such as top-1. It needs evaluation data with labels.

    Several `Accuracy` checks in one suite become one test, in which each metric keeps its own tolerance.

    Args:
        metric: A metric from `harness.metrics`, one of your own, or a list of them. The default is the usual one for
            the dataset, such as `metrics.Top1()` for classes and `metrics.Wer()` for `data.Audio`.
        max_drop: How much worse than its baseline a metric may get, in the metric's own unit. For a share such as
            top-1, 0.01 is one point. The default is the metric's own `tolerance`.
        retain: A floor, as the share of the original model's figure that each recipe must keep: 0.98 is 98%. No
            refresh can lift it.
        alpha: The significance level of the paired test, for metrics whose samples are either right or wrong. A drop
            within `max_drop` fails too if McNemar's test on the samples that flipped gives a p-value below this. None
            turns the test off.

    Example:
        >>> from harness import Suite, checks, data, metrics
        >>> accuracy = checks.Accuracy([metrics.Top1(), metrics.TopK(3)], max_drop=0.005, retain=0.98)
        >>> suite = Suite("digits", "model.onnx", evaluation=data.Npz("test.npz", labels="labels"), checks=[accuracy])
    """

    name = "accuracy"

    @property
    def reads_outputs(self) -> str:
        """What the metrics need of the outputs: "token probabilities" for perplexity alone, and otherwise "all"."""
        if all(type(metric) is Perplexity for metric in self._list_metrics()):
            return "token probabilities"
        return "all"

    def measure(self, subject: Subject) -> Observation:
        """Score the model on the evaluation data, and the original too where a metric has a floor."""
        scorers = _score_samples(subject, self._list_metrics())
        original_scorers = []
        metrics_with_floor = self._list_metrics_with_floor()
        if metrics_with_floor and subject.original is not None:
            original_scorers = _score_samples(subject.original, metrics_with_floor)
        return self._make_observation(scorers, {scorer.metric.name: scorer.summarize() for scorer in original_scorers})


def _score_samples(subject: Subject, metrics: Sequence[Metric]) -> list[Scorer]:
    """Score all samples of the evaluation data by each metric."""
    with ExitStack() as stack:
        scorers = [stack.enter_context(closing(Scorer(metric, subject))) for metric in metrics]
        for batch in subject.batches():
            if batch.labels is None:
                raise HarnessError(
                    f"Accuracy needs labels, and {subject.data_name} has samples with none.",
                    "Give every sample a label, or leave checks.Accuracy out: "
                    "checks.Fidelity and checks.Agreement need no labels.",
                )
            for scorer in scorers:
                if batch.start == 0:
                    _require_class_labels(subject, scorer.metric, batch, batch.labels)
                scorer.add(batch, batch.labels)
    return scorers


def _require_class_labels(subject: Subject, metric: Metric, batch: Batch, labels: Array) -> None:
    """Refuse a metric of classes on a language model's own tokens. It would ask whether the model repeats them."""
    if not scores_tokens(metric, batch, labels):
        return
    tokens = next(subject.inputs(), {}).get("input_ids")
    is_counted = labels[0] >= 0
    if tokens is None or tokens[0].shape != labels[0].shape or not is_counted.any():
        return
    if np.array_equal(tokens[0][is_counted], labels[0][is_counted]):
        raise HarnessError(
            f"On {subject.data_name}: {metric.name} needs classes as labels, and these are the samples' own tokens.",
            "For a language model, use checks.Accuracy(metrics.Perplexity()).",
        )
