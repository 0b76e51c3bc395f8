"""Perplexity, the metric of language models."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from harness.core.batch import Outputs
from harness.core.errors import HarnessError
from harness.core.text import format_shape
from harness.core.tolerance import Better
from harness.data.sample import is_text
from harness.metrics.outputs import SingleOutputMetric
from harness.postprocess import compute_next_token_log_probabilities

# The mean loss is capped just below where exp() overflows. A ruined model should fail as worse, and not as infinite.
_MAX_MEAN_LOSS = 700


@dataclass(frozen=True)
class Perplexity(SingleOutputMetric):
    """The perplexity of a language model, over every token after the first of each sample.

    It is e to the power of the mean loss, where a token's loss is minus the natural logarithm of the probability that
    the model gave it. A sample's label is its own row of tokens, and negative tokens in it do not count. The output is
    either the logits, or what `postprocess.token_log_probabilities` computes from them. By default the figure may grow
    by 1% of its baseline.

    Args:
        output: The name of the output to read. It is needed only if several outputs could be the logits.

    Example:
        >>> from harness import checks, metrics
        >>> check = checks.Accuracy(metrics.Perplexity(), retain=0.95)
    """

    better: ClassVar[Better] = "lower"
    tolerance: ClassVar[float] = 0.01
    relative: ClassVar[bool] = True
    can_predict: ClassVar[bool] = False

    @property
    def name(self) -> str:
        """The name of the figure: "perplexity", followed by the output if one was named."""
        return self._format_name("perplexity")

    def score(self, outputs: Outputs, labels: NDArray[Any]) -> NDArray[np.float64]:
        """Return a row for each sample of a batch, with its total loss and its number of tokens that count."""
        output_name = self._choose_output(outputs, lambda output: _predicts_tokens(output, labels), "the logits")
        output = outputs[output_name]
        self._require_numbers(output_name, output, labels)
        if not _predicts_tokens(output, labels):
            raise HarnessError(
                f"{self.name} needs tokens as labels, and logits for each. For a sample, the output {output_name!r} is "
                f"{format_shape(output.shape[1:])} and the label {labels.dtype.name} {format_shape(labels.shape[1:])}.",
                "Use data.Text with `window`, and the model's own tokenizer.",
            )
        if output.ndim == 2:
            log_probabilities = output
        else:
            # Token 0 stands in for the negative tokens, whose results are dropped below.
            log_probabilities = compute_next_token_log_probabilities(output, np.maximum(labels, 0))
        is_counted = labels[:, 1:] >= 0
        losses = -np.where(is_counted, log_probabilities, 0).sum(axis=1, dtype=np.float64)
        token_counts = is_counted.sum(axis=1)
        return np.stack([losses, token_counts], axis=1)

    def reduce(self, scores: NDArray[np.float64]) -> float:
        """Compute the perplexity from the rows that `score` returned for all samples."""
        total_loss, token_count = scores.sum(axis=0)
        if token_count == 0:
            raise HarnessError("No sample has a second token to predict.", "Give longer samples.")
        mean_loss = np.minimum(total_loss / token_count, _MAX_MEAN_LOSS)
        return float(np.exp(mean_loss))


def _predicts_tokens(output: NDArray[Any], labels: NDArray[Any]) -> bool:
    """Return whether the labels are rows of tokens, and the output is their logits or their log-probabilities."""
    if labels.ndim != 2 or labels.dtype.kind not in "iu" or is_text(output):
        return False
    # Logits are [samples, tokens, vocabulary].
    if output.shape[:-1] == labels.shape:
        return bool(labels.max() < output.shape[-1])
    # Log-probabilities are [samples, tokens - 1], and are never positive.
    if output.shape == labels[:, 1:].shape:
        return bool(output.max(initial=0) <= 0)
    return False
