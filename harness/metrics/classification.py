"""The metrics of classifiers: top-k accuracy and F1.

A classifier's output has one of two forms. Usually it is a row of *class scores* for each sample, such as logits.
A model that ends in ArgMax gives the predicted class itself instead, as a number or as text. Outputs with NaN are
refused before they reach a metric.

A tagger has either form for each token of a sample, and a label for each. Every token then counts as a sample would,
apart from those with a negative label, such as the -100 of padding.
"""

from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from harness.core import arguments
from harness.core.batch import Outputs
from harness.core.errors import DeclarationError, HarnessError
from harness.core.text import format_shape
from harness.core.tolerance import Better
from harness.data.sample import is_text
from harness.metrics.outputs import SingleOutputMetric, squeeze_sample_shape

# The bound on labels where the output does not show how many classes there are.
_UNKNOWN_CLASS_COUNT = np.iinfo(np.int64).max


@dataclass(frozen=True)
class TopK(SingleOutputMetric):
    """The share of samples whose label is among the `k` highest class scores.

    Of equal scores, the one with the lower index wins. By default the figure may drop by 0.01, which is one point.
    With a label for each token, it is the share of the tokens whose labels are not negative.

    Args:
        k: How many of the highest scores count as right. It must be less than the number of classes.
        output: The name of the output to read. It is needed only if several outputs could be the class scores.

    Example:
        >>> from harness import checks, metrics
        >>> check = checks.Accuracy(metrics.TopK(5))
        >>> metrics.TopK(5, output="logits").name
        'top5[logits]'
    """

    k: int

    better: ClassVar[Better] = "higher"
    tolerance: ClassVar[float] = 0.01
    is_share: ClassVar[bool] = True

    def __post_init__(self) -> None:
        super().__post_init__()
        arguments.validate_count("k", self.k)

    @property
    def name(self) -> str:
        """The name of the figure, such as "top5"."""
        return self._format_name(f"top{self.k}")

    def score(self, outputs: Outputs, labels: NDArray[Any]) -> NDArray[Any]:
        """Return whether the model is right about each sample of a batch, or 1 or 0 for each token that counts."""
        tokens = flatten_tokens(self, outputs, labels)
        if tokens is None:
            return self._score_classes(outputs, labels)
        if len(tokens.labels) == 0:
            return np.zeros(0)
        # Booleans would get the paired test, and the tokens of one sentence are not independent.
        return self._score_classes(*tokens).astype(np.float64)

    def predict(self, outputs: Outputs, labels: NDArray[Any] | None) -> NDArray[Any]:
        """Return the top class of each sample of a batch, or of each token."""
        return _predict_classes(self, outputs, labels)

    def _score_classes(self, outputs: Outputs, labels: NDArray[Any]) -> NDArray[np.bool_]:
        if self.k == 1 and is_text(labels):
            is_right = self._score_text(outputs, labels)
            if is_right is not None:
                return is_right

        output_name = self._choose_output(outputs, _is_class_scores, "the class scores")
        output = outputs[output_name]
        class_scores = as_class_scores(output)
        if class_scores is not None:
            return self._score_ranks(output_name, class_scores, labels)
        if self.k == 1 and _is_predicted_class(output):
            return np.asarray(output.reshape(-1) == _validate_labels(labels))
        raise _make_no_scores_error(self.name, output_name, output)

    def _score_text(self, outputs: Outputs, labels: NDArray[Any]) -> NDArray[np.bool_] | None:
        """Compare text labels with an output that is the class as text. Return None if there is no such output."""
        if not any(is_text(output) for output in outputs.values()):
            return None
        output = outputs[self._choose_output(outputs, is_text, "the class")]
        has_one_value_each = output.size == labels.size == len(labels)
        if not is_text(output) or not has_one_value_each:
            return None
        return np.asarray(output.reshape(-1).astype(str) == labels.reshape(-1).astype(str))

    def _score_ranks(self, output_name: str, class_scores: NDArray[Any], labels: NDArray[Any]) -> NDArray[np.bool_]:
        """Return, for each sample, whether fewer than `k` classes rank ahead of its label."""
        class_count = class_scores.shape[1]
        if self.k >= class_count:
            raise HarnessError(
                f"{self.name} would always be 100%, since the output {output_name!r} has only {class_count} classes.",
                "Use a smaller k.",
            )
        label_column = _validate_labels(labels, class_count)[:, None]
        label_scores = np.take_along_axis(class_scores, label_column, axis=1)
        beats_label = class_scores > label_scores
        ties_ahead_of_label = (class_scores == label_scores) & (np.arange(class_count) < label_column)
        classes_ahead = (beats_label | ties_ahead_of_label).sum(axis=1)
        return np.asarray(classes_ahead < self.k)


@dataclass(frozen=True)
class Top1(TopK):
    """The share of samples whose label has the highest class score.

    This is the default metric of `checks.Accuracy`. It also reads an output that is the predicted class itself, as a
    number or as text. By default the figure may drop by 0.01, which is one point.

    Args:
        output: The name of the output to read. It is needed only if several outputs could be meant.

    Example:
        >>> from harness import checks, metrics
        >>> check = checks.Accuracy(metrics.Top1(output="logits"), max_drop=0.005)
    """

    k: int = field(default=1, init=False)


@dataclass(frozen=True, kw_only=True)
class F1(SingleOutputMetric):
    """The harmonic mean of precision and recall, for one class or averaged over the classes.

    The output may be the class scores or the predicted class. By default the figure may drop by 0.01. With a label
    for each token, it is taken over the tokens whose labels are not negative.

    Args:
        output: The name of the output to read. It is needed only if several outputs could be meant.
        positive: The index of the one class to score. Without it, the figure is an average over the classes that occur
            as a label or as a prediction.
        average: "macro" counts each class alike, and "weighted" counts each by its number of labels. Leave it out if
            you give `positive`.

    Example:
        >>> from harness import checks, metrics
        >>> check = checks.Accuracy(metrics.F1(average="weighted"))
        >>> metrics.F1(positive=1).name
        'f1_class1'
    """

    positive: int | None = None
    average: Literal["macro", "weighted"] = "macro"

    better: ClassVar[Better] = "higher"
    tolerance: ClassVar[float] = 0.01
    is_share: ClassVar[bool] = True

    def __post_init__(self) -> None:
        super().__post_init__()
        arguments.validate_choice("average", self.average, ("macro", "weighted"))
        if self.positive is None:
            return
        is_class_index = type(self.positive) is int and self.positive >= 0
        if not is_class_index or self.average != "macro":
            raise DeclarationError(f"positive is {self.positive!r}.", "Give the index of one class, and no average.")

    @property
    def name(self) -> str:
        """The name of the figure, such as "f1_macro" or "f1_class1"."""
        if self.positive is None:
            return self._format_name(f"f1_{self.average}")
        return self._format_name(f"f1_class{self.positive}")

    def score(self, outputs: Outputs, labels: NDArray[Any]) -> NDArray[np.int64]:
        """Return a row for each sample of a batch, or for each token that counts, with its prediction and label."""
        outputs, labels = flatten_tokens(self, outputs, labels) or (outputs, labels)
        if len(labels) == 0:
            return np.zeros((0, 2), np.int64)
        output_name = self._choose_output(outputs, _is_class_scores, "the class scores")
        output = outputs[output_name]
        class_scores = as_class_scores(output)
        if class_scores is not None:
            predictions = class_scores.argmax(axis=1)
            label_indices = _validate_labels(labels, class_count=class_scores.shape[1])
        elif _is_predicted_class(output):
            predictions = output.reshape(-1).astype(np.int64)
            label_indices = _validate_labels(labels)
        else:
            raise _make_no_scores_error(self.name, output_name, output)
        return np.stack([predictions, label_indices], axis=1)

    def predict(self, outputs: Outputs, labels: NDArray[Any] | None) -> NDArray[Any]:
        """Return the top class of each sample of a batch, or of each token."""
        return _predict_classes(self, outputs, labels)

    def reduce(self, scores: NDArray[np.int64]) -> float:
        """Compute F1 from the rows that `score` returned for all samples."""
        # Renumber the classes that occur from 0, so that each count below has one entry for each of them.
        classes, renumbered = np.unique(scores, return_inverse=True)
        predictions, labels = renumbered.reshape(scores.shape).T
        prediction_counts = np.bincount(predictions, minlength=len(classes))
        label_counts = np.bincount(labels, minlength=len(classes))
        true_positives = np.bincount(labels[predictions == labels], minlength=len(classes))
        f1_by_class = 2 * true_positives / (prediction_counts + label_counts)

        if self.positive is not None:
            is_positive = classes == self.positive
            if not label_counts[is_positive].any():
                raise HarnessError(
                    f"No sample has the label {self.positive}.", "Give F1 another `positive`, or other data."
                )
            return float(f1_by_class[is_positive][0])
        if self.average == "weighted":
            return float(np.average(f1_by_class, weights=label_counts))
        return float(np.average(f1_by_class))


class _Tokens(NamedTuple):
    """The tokens of a batch that count, each as a sample of its own."""

    outputs: Outputs
    labels: NDArray[Any]


def flatten_tokens(metric: TopK | F1, outputs: Outputs, labels: NDArray[Any]) -> _Tokens | None:
    """Return the tokens whose labels are not negative, or None unless the metric reads a tagger's output."""
    if labels.ndim != 2 or labels.shape[1] < 2 or labels.dtype.kind not in "iuf":
        return None

    def tags_tokens(output: NDArray[Any]) -> bool:
        if output.shape == labels.shape:
            # Narrower integers are quantized class scores, and the labels then one-hot.
            return output.dtype in (np.int32, np.int64)
        return output.shape[:-1] == labels.shape and output.shape[-1] > 1 and output.dtype.kind in "fiu"

    if not any(tags_tokens(output) for output in outputs.values()):
        return None
    name = metric._choose_output(outputs, tags_tokens, "the scores of the tokens")
    if not tags_tokens(outputs[name]):
        return None
    is_counted = ~(labels < 0)  # A NaN stays, and is refused as a label.
    return _Tokens(Outputs({name: outputs[name][is_counted]}), labels[is_counted])


def _predict_classes(metric: TopK | F1, outputs: Outputs, labels: NDArray[Any] | None) -> NDArray[Any]:
    """Return the classes that a model chose. A token that the dataset's own labels leave out is left out here too."""
    name = metric._choose_output(outputs, _is_class_scores, "the class scores")
    output = outputs[name]
    class_scores = as_class_scores(output)
    if class_scores is not None:
        return np.asarray(class_scores.argmax(axis=1))
    if _is_predicted_class(output) or (is_text(output) and output.size == len(output)):
        return output.reshape(-1)
    if output.ndim != 3 or output.dtype.kind not in "fiu":
        raise _make_no_scores_error(metric.name, name, output)
    classes = np.asarray(output.argmax(axis=2))
    if labels is not None and labels.shape == classes.shape and labels.dtype.kind in "if":
        classes[labels < 0] = -1
    return classes


def as_class_scores(output: NDArray[Any]) -> NDArray[Any] | None:
    """Return a batch's output as a matrix of samples by classes, or None if it cannot be class scores."""
    if not _is_class_scores(output):
        return None
    return output.reshape(len(output), -1)


def _is_class_scores(output: NDArray[Any]) -> bool:
    """Return whether an output is one row of numbers for each sample, such as [N, 10] or [N, 10, 1, 1]."""
    sample_shape = squeeze_sample_shape(output)
    return len(sample_shape) == 1 and sample_shape[0] > 1 and output.dtype.kind in "fiu"


def _is_predicted_class(output: NDArray[Any]) -> bool:
    """Return whether an output is one integer or boolean for each sample, as that of ArgMax is."""
    return output.dtype.kind in "iub" and output.size == len(output)


def _make_no_scores_error(metric_name: str, output_name: str, output: NDArray[Any]) -> HarnessError:
    return HarnessError(
        f"{metric_name} needs one row of class scores for each sample, but the output {output_name!r} has "
        f"{output.dtype.name} {format_shape(output.shape[1:])} for a sample.",
        "For a regression, use metrics.MeanAbsoluteError(). Otherwise name another output with `output=`, "
        "make it a class with `postprocess`, or write your own metric.",
    )


def _validate_labels(labels: NDArray[Any], class_count: int = _UNKNOWN_CLASS_COUNT) -> NDArray[np.int64]:
    """Return the labels as a flat array of class indices, if each is one whole number below `class_count`."""
    if labels.size != len(labels) or labels.dtype.kind not in "iubf":
        raise HarnessError(
            f"A label must be one class index, but these are {labels.dtype.name} {format_shape(labels.shape[1:])}.",
            "Store each label as a whole number. For one-hot labels, that is `labels.argmax(1)`. "
            "Labels that are not classes, such as masks, need another metric.",
        )
    values = labels.reshape(-1).astype(np.float64)
    is_valid = (values >= 0) & (values < class_count) & (values == np.floor(values))
    if is_valid.all():
        return values.astype(np.int64)

    first_invalid = values[~is_valid][0]
    valid_range = "from 0"
    if class_count < _UNKNOWN_CLASS_COUNT:
        valid_range += f" to {class_count - 1}"
    raise HarnessError(
        f"The label {first_invalid:g} is not a class of the model, whose classes are whole numbers {valid_range}.",
        "Count the classes from 0, and check that the labels belong to this model. "
        "If one of its outputs is the class itself, name that with `output=`.",
    )
