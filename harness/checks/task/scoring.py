"""The calling of task metrics: on each batch, and then on the scores of all samples."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from harness.checks.protocol import Subject
from harness.checks.task.samples import InputReader, name_sample
from harness.core.batch import Batch
from harness.core.errors import HarnessError, wrap_errors
from harness.core.observation import Itemized, round_significant
from harness.core.text import format_shape, pluralize
from harness.data.sample import Array
from harness.metrics import F1, Metric, TopK
from harness.metrics.classification import flatten_tokens
from harness.metrics.decoding import DecodingMetric
from harness.metrics.summary import SampleError, SummarizingMetric, Summary

_SHARE_DECIMALS = 6
_SIGNIFICANT_DIGITS = 9


class Scorer:
    """The scores of one metric for one model, to which batches are added in order. Close it when all are added."""

    def __init__(self, metric: Metric, subject: Subject) -> None:
        self.metric = metric
        self._subject = subject
        self._inputs = InputReader(subject)
        self._batch_scores: list[Array] = []

    def add(self, batch: Batch, labels: Array) -> None:
        """Score a batch against these labels."""
        with self._name_data(batch), wrap_errors(f"The metric {self.metric.name} failed", "Fix its `score`."):
            # This makes a copy, since a view would keep the whole batch in memory.
            scores = np.array(self._call(self.metric.score, batch, labels))
            self._batch_scores.append(self._validate_scores(scores, batch, labels))

    def predict(self, batch: Batch) -> Array:
        """Return the model's predictions for a batch as labels. For a metric that cannot say, they are the output."""
        predict = getattr(self.metric, "predict", None)
        if predict is None:
            return batch.outputs[0]
        with self._name_data(batch), wrap_errors(f"The metric {self.metric.name} failed", "Fix its `predict`."):
            labels = np.asarray(self._call(predict, batch, batch.labels))
        if labels.shape[:1] != (batch.size,):
            raise HarnessError(
                f"The metric {self.metric.name} predicted {format_shape(labels.shape)} "
                f"for a batch of {pluralize(batch.size, 'sample')}.",
                "Return a label for each sample from `predict`.",
            )
        return labels

    def close(self) -> None:
        """Close the dataset's files, if the metric has read its inputs."""
        self._inputs.close()

    def summarize(self) -> Summary:
        """Reduce the scores of all samples to one rounded figure, with whatever else the metric has to say."""
        scores = np.concatenate(self._batch_scores)
        # A user's subclass may have a `reduce` of its own, which then decides the figure.
        has_own_reduce = getattr(type(self.metric), "reduce", None) is not SummarizingMetric.reduce
        if has_own_reduce or not isinstance(self.metric, SummarizingMetric):
            return Summary(_compute_figure(self.metric, scores))
        with self._name_data(batch=None):
            summary = self.metric.summarize(scores)
        figure = round_significant(float(summary.figure), _SIGNIFICANT_DIGITS)
        return summary._replace(figure=figure, itemized=self._name_samples(summary.itemized))

    def pack_right_samples(self) -> bytes | None:
        """Return a bitmap with a 1 for each sample that the model got right, or None if no sample is right or wrong."""
        scores = np.concatenate(self._batch_scores)
        if scores.dtype != bool or scores.ndim != 1:
            return None
        if self.metric.better == "higher":
            return np.packbits(scores).tobytes()
        # Where lower is better, as for an error rate, a true score means that the sample is wrong.
        return np.packbits(~scores).tobytes()

    def _call(self, method: Callable[..., Any], batch: Batch, labels: Array | None) -> Any:
        if not isinstance(self.metric, DecodingMetric):
            return method(batch.outputs, labels)
        return method(batch.outputs, labels, lambda index: self._inputs.get_lazily(batch.start + index))

    @contextmanager
    def _name_data(self, batch: Batch | None) -> Iterator[None]:
        """Start an error with the name of the sample that it is about, or else with that of the dataset."""
        try:
            yield
        except HarnessError as error:
            place = self._subject.data_name
            if isinstance(error, SampleError) and batch is not None:
                place = name_sample(self._subject, batch.start + error.index)
            raise HarnessError(f"On {place}: {error.problem}", error.remedy) from error

    def _validate_scores(self, scores: Array, batch: Batch, labels: Array) -> Array:
        """Return a score for each sample of a batch. For a metric with `reduce`, a score may be a row."""
        if scores_tokens(self.metric, batch, labels) or isinstance(self.metric, SummarizingMetric):
            return scores
        has_row_for_each_sample = scores.shape[:1] == (batch.size,)
        if has_row_for_each_sample and scores.dtype.kind in "biuf":
            if hasattr(self.metric, "reduce"):
                return scores
            if scores.size == batch.size:
                return scores.reshape(-1)
        raise HarnessError(
            f"The metric {self.metric.name} gave {scores.dtype.name} {format_shape(scores.shape)} "
            f"for a batch of {pluralize(batch.size, 'sample')}.",
            "Return one number or boolean for each sample from `score`.",
        )

    def _name_samples(self, itemized: Itemized | None) -> Itemized | None:
        """Have a failure call each sample by its own name, where the metric knows only its position."""
        if itemized is None or itemized.describe is None:
            return itemized
        describe_unnamed = itemized.describe

        def describe(position: str) -> Sequence[str]:
            _, *lines = describe_unnamed(position)
            return [name_sample(self._subject, int(position)), *lines]

        return replace(itemized, describe=describe)


def scores_tokens(metric: Metric, batch: Batch, labels: Array) -> bool:
    """Return whether a metric gives a score for each token of a batch, and not for each sample."""
    return isinstance(metric, TopK | F1) and flatten_tokens(metric, batch.outputs, labels) is not None


def _compute_figure(metric: Metric, scores: Array) -> float:
    """Reduce the scores of all samples to one rounded figure, with the metric's `reduce` or else as their mean."""
    if len(scores) == 0:
        raise HarnessError(f"No token counts for {metric.name}, since every label is negative.", "Check the labels.")
    reduce = getattr(metric, "reduce", None)
    if reduce:
        with wrap_errors(f"The metric {metric.name} failed", "Fix its `reduce`."):
            return round_significant(float(reduce(scores)), _SIGNIFICANT_DIGITS)
    mean = float(scores.mean(dtype=np.float64))
    if scores.dtype == bool:
        # Shares are rounded to a fixed decimal place, so that two which lie exactly 0.01 apart still do afterwards.
        return round(mean, _SHARE_DECIMALS)
    return round_significant(mean, _SIGNIFICANT_DIGITS)
