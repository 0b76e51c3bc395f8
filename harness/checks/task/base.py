"""The base class of `Accuracy` and `Agreement`, with their options, their tolerances and their default metrics.

The comparison with the baseline, which includes the paired test and the floor, is in `harness.baselines`.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self, cast

from harness.checks.task.scoring import Scorer
from harness.core import arguments
from harness.core.errors import DeclarationError
from harness.core.observation import Observation
from harness.core.tolerance import Tolerance
from harness.data.task import Task
from harness.metrics import Bleu, MeanAveragePrecision, MeanIoU, Metric, Perplexity, Top1, Wer
from harness.metrics.summary import Summary

# A `retain` of this much or more was surely meant as a percentage.
_RETAIN_BOUND = 2
# A model that gets fewer samples right than this is almost surely given the wrong inputs or labels.
_MIN_USEFUL_SHARE = 0.05
_USELESS_ADVICE = (
    "so this test can hardly fail. If the original scores well, this model is ruined. If not, check the preprocessing, "
    "and that the labels are numbered as the model's classes are. Folders for only some of the classes need `classes`."
)
_DEFAULT_METRICS: dict[Task, Callable[[], Any]] = {
    Task.CLASSIFICATION: Top1,
    Task.NEXT_TOKEN: Perplexity,
    Task.DETECTION: MeanAveragePrecision,
    Task.SEGMENTATION: MeanIoU,
    Task.TRANSCRIPTION: Wer,
    Task.TEXT_TO_TEXT: Bleu,
}


@dataclass(frozen=True)
class CheckedMetric:
    """A metric with the tolerance that judges its figure."""

    metric: Metric
    tolerance: Tolerance


class TaskCheck:
    """A check of one or more task metrics, each with its own tolerance. `Accuracy` documents the arguments."""

    needs_evaluation = True

    def __init__(
        self,
        metric: Metric | Sequence[Metric] | None = None,
        *,
        max_drop: float | None = None,
        retain: float | None = None,
        alpha: float | None = 0.01,
    ) -> None:
        metrics = _to_list(metric)
        if not metrics:
            raise DeclarationError(f"{type(self).__name__} has no metric.", "Give one, such as metrics.Top1().")
        if alpha is not None:
            alpha = arguments.validate_number("alpha", alpha, below=1)
        if alpha == 0:
            alpha = None
        if retain is not None and not 0 < arguments.validate_number("retain", retain) < _RETAIN_BOUND:
            raise DeclarationError(f"retain is {retain!r}.", "Give a share of the original's figure: 0.98 is 98%.")

        # These make the same check with another default metric.
        self._default_options = {"max_drop": max_drop, "retain": retain, "alpha": alpha} if metric is None else None
        self._metrics: dict[str, CheckedMetric] = {}
        for candidate in metrics:
            valid_metric = _validate_metric(candidate)
            tolerance = replace(self._make_drop_tolerance(valid_metric, max_drop), alpha=alpha, retain=retain)
            self._add_metric(CheckedMetric(valid_metric, tolerance))

    def _for_task(self, task: Task) -> Self:
        """Return the check with the default metric of a task, unless the user chose the metrics."""
        if self._default_options is None:
            return self
        return type(self)(_DEFAULT_METRICS[task](), **self._default_options)

    def _get_default_drop(self, metric: Metric) -> object:
        return metric.tolerance

    def _make_drop_tolerance(self, metric: Metric, max_drop: float | None) -> Tolerance:
        """Make the tolerance that lets a metric get worse by `max_drop`, or by its own default if that is None."""
        if max_drop is None:
            drop = arguments.validate_number(
                f"The tolerance of the metric {metric.name}", self._get_default_drop(metric)
            )
            if getattr(metric, "relative", False):
                return Tolerance(relative=drop, better=metric.better)
        elif getattr(metric, "is_share", False):
            # A share can never drop by 1, so max_drop=1, meant as one point, would switch the check off.
            drop = arguments.validate_number("max_drop", max_drop, below=1)
        else:
            drop = arguments.validate_number("max_drop", max_drop)
        return Tolerance(absolute=drop, better=metric.better)

    def _add_metric(self, checked: CheckedMetric) -> None:
        name = checked.metric.name
        if name in self._metrics:
            raise DeclarationError(f"The metric {name} is checked twice.", "Keep one of the two.")
        self._metrics[name] = checked

    def _list_metrics(self) -> list[Metric]:
        return [checked.metric for checked in self._metrics.values()]

    def _list_metrics_with_floor(self) -> list[Metric]:
        return [checked.metric for checked in self._metrics.values() if checked.tolerance.retain]

    def _make_observation(self, scorers: Sequence[Scorer], original: Mapping[str, Summary]) -> Observation:
        """Gather the figures of all metrics. `original` has those of the original model, for each metric's floor."""
        figures = {}
        tolerances = {}
        bitmaps = {}
        reported: dict[str, float] = {}
        itemized = {}
        notes: list[str] = []
        for scorer in scorers:
            name = scorer.metric.name
            summary = scorer.summarize()
            figures[name] = summary.figure
            reported |= summary.reported
            notes += summary.notes
            tolerances[name] = self._metrics[name].tolerance
            bitmap = scorer.pack_right_samples()
            if bitmap is None:
                # No sample can flip, so there is no paired test.
                tolerances[name] = replace(tolerances[name], alpha=None)
            else:
                bitmaps[name] = bitmap
                if scorer.metric.better == "higher" and summary.figure < _MIN_USEFUL_SHARE:
                    notes.append(f"Warning: {name} is {summary.figure:g}, {_USELESS_ADVICE}")
            if summary.itemized is not None:
                original_items = original[name].itemized if name in original else None
                itemized[name] = replace(summary.itemized, original=original_items.figures if original_items else None)
        return Observation(
            figures,
            tolerances,
            correct=bitmaps,
            original={name: summary.figure for name, summary in original.items()},
            reported=reported,
            itemized=itemized,
            notes=notes,
        )


def merge_task_checks(checks: Sequence[TaskCheck], task: Task) -> TaskCheck:
    """Combine checks of one class into one that has all of their metrics. A default metric is that of the task."""
    merged = type(checks[0])(Top1())
    merged._metrics.clear()  # A check cannot be made with no metric.
    for check in checks:
        for checked in check._for_task(task)._metrics.values():
            merged._add_metric(checked)
    return merged


def get_highest_retain(check: TaskCheck) -> float:
    """Return the highest `retain` among a check's metrics, or 0 if none has a floor."""
    return max(checked.tolerance.retain or 0 for checked in check._metrics.values())


def list_metrics(check: TaskCheck) -> list[Metric]:
    """Return the metrics of a check."""
    return check._list_metrics()


def _to_list(metric: object) -> list[object]:
    """Turn the `metric` argument of `Accuracy` into a list."""
    if metric is None:
        return [Top1()]
    if isinstance(metric, list | tuple):
        return list(metric)
    return [metric]


def _validate_metric(metric: Any) -> Metric:
    """Return the object, if it follows the `Metric` protocol."""
    arguments.require_instance("The metric", metric, "name", "better", "tolerance", "score")
    if not isinstance(metric.name, str) or not metric.name:
        raise DeclarationError(f"The metric's name is {metric.name!r}.", "Give it the name of its figure, as text.")
    arguments.validate_choice(f"`better` of the metric {metric.name}", metric.better, ("higher", "lower"))
    return cast(Metric, metric)
