"""The metrics of models that predict numbers: Spearman's rank correlation and the mean absolute error."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from harness.core.batch import Outputs
from harness.core.errors import HarnessError
from harness.core.text import format_shape
from harness.core.tolerance import Better
from harness.metrics.outputs import SingleOutputMetric


@dataclass(frozen=True)
class Spearman(SingleOutputMetric):
    """Spearman's rank correlation between a model's predictions and the labels.

    For each sample, the output is either one number or a pair of embeddings, as in a test of sentence similarity. The
    prediction of a pair is the cosine of its two embeddings. By default the figure may drop by 0.005.

    Args:
        output: The name of the output to read. It is needed only if several outputs could be the prediction.

    Example:
        >>> from harness import checks, metrics
        >>> check = checks.Accuracy(metrics.Spearman(), max_drop=0.01)
    """

    better: ClassVar[Better] = "higher"
    tolerance: ClassVar[float] = 0.005
    is_share: ClassVar[bool] = True

    @property
    def name(self) -> str:
        """The name of the figure: "spearman", followed by the output if one was named."""
        return self._format_name("spearman")

    def score(self, outputs: Outputs, labels: NDArray[Any]) -> NDArray[np.float64]:
        """Return a row for each sample of a batch, with its prediction and its label."""
        output_name = self._choose_output(outputs, _is_number_or_embedding_pair, "the prediction")
        self._require_numbers(output_name, outputs[output_name], labels)
        predictions = outputs[output_name].astype(np.float64)
        if _is_embedding_pair(predictions):
            predictions = _compute_cosines(predictions)
        if predictions.size != len(predictions) or labels.size != len(labels):
            raise HarnessError(
                f"{self.name} needs one label for a sample, and one number or two embeddings. "
                f"The output {output_name!r} is {format_shape(predictions.shape[1:])}, "
                f"and the label {format_shape(labels.shape[1:])}.",
                'For sentence embeddings, use data.Text(pair="stacked") and postprocess.mean_pooling.',
            )
        return np.stack([predictions.reshape(-1), labels.reshape(-1).astype(np.float64)], axis=1)

    def predict(self, outputs: Outputs, labels: NDArray[Any] | None) -> NDArray[Any]:
        """Return the number that the model predicts for each sample of a batch."""
        return self.score(outputs, np.zeros(len(outputs[0])))[:, 0]

    def reduce(self, scores: NDArray[np.float64]) -> float:
        """Compute the correlation from the rows that `score` returned for all samples."""
        if not np.isfinite(scores).all():
            return np.nan
        predictions, labels = scores.T
        prediction_ranks = _compute_ranks(predictions)
        label_ranks = _compute_ranks(labels)
        if np.ptp(label_ranks) == 0:
            raise HarnessError(f"The labels are all the same, so {self.name} has no value.", "Check the label column.")
        if np.ptp(prediction_ranks) == 0:
            # The correlation is undefined, but a model that predicts one value for every sample should fail as worse.
            return 0.0
        return float(np.corrcoef(prediction_ranks, label_ranks)[0, 1])


@dataclass(frozen=True)
class MeanAbsoluteError(SingleOutputMetric):
    """The mean absolute difference between a model's output and the labels.

    The mean is taken over each sample's values, and then over the samples. A label must have the shape of the output,
    apart from axes of length 1. By default the figure may grow by 1% of its baseline, and in `checks.Agreement` by 6%.

    Args:
        output: The name of the output to read. It is needed only if several outputs have the shape of the labels.

    Example:
        >>> from harness import checks, metrics
        >>> check = checks.Accuracy(metrics.MeanAbsoluteError(output="depth"))
    """

    better: ClassVar[Better] = "lower"
    tolerance: ClassVar[float] = 0.01
    relative: ClassVar[bool] = True
    # This is half a dB, which is what `checks.Fidelity` allows.
    agreement_tolerance: ClassVar[float] = 0.06

    @property
    def name(self) -> str:
        """The name of the figure: "mae", followed by the output if one was named."""
        return self._format_name("mae")

    def score(self, outputs: Outputs, labels: NDArray[Any]) -> NDArray[np.float64]:
        """Return the mean absolute error of each sample of a batch."""
        predictions, targets = self._pair_with_labels(outputs, labels)
        return np.asarray(np.abs(predictions - targets).mean(axis=1))

    def predict(self, outputs: Outputs, labels: NDArray[Any] | None) -> NDArray[Any]:
        """Return the output for each sample of a batch."""
        return outputs[self._choose_output(outputs, lambda output: output.dtype.kind == "f", "the prediction")]


def _is_number_or_embedding_pair(output: NDArray[Any]) -> bool:
    return output[0].size == 1 or _is_embedding_pair(output)


def _is_embedding_pair(output: NDArray[Any]) -> bool:
    """Return whether an output has the shape [samples, 2, features]."""
    return output.ndim == 3 and output.shape[1] == 2 and output.shape[2] > 1


def _compute_cosines(pairs: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the cosine of each pair of embeddings. It is 0 where one of the two is all zeros."""
    dot_products = (pairs[:, 0] * pairs[:, 1]).sum(axis=1)
    norm_products = np.linalg.norm(pairs, axis=2).prod(axis=1)
    return np.asarray(dot_products / np.where(norm_products == 0, 1, norm_products))


def _compute_ranks(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the rank of each value, counting from 1. Equal values share the mean of their ranks."""
    _, group_of_value, group_sizes = np.unique(values, return_inverse=True, return_counts=True)
    highest_ranks = np.cumsum(group_sizes)
    mean_ranks = highest_ranks - (group_sizes - 1) / 2
    return np.asarray(mean_ranks[group_of_value])
