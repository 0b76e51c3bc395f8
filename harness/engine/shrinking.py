"""The shrinking of a language model's logits before they are stored, where no check would notice.

The logits of one window can take 100 MB, and perplexity reads only one of them for each token.
"""

import numpy as np

from harness.data.sample import Label, Tensors
from harness.postprocess import compute_next_token_log_probabilities
from harness.suite import SuiteDeclaration


def needs_only_token_probabilities(suite: SuiteDeclaration) -> bool:
    """Return whether a suite's checks read nothing of the outputs but the probability of each labelled token."""
    needs = {_get_output_needs(check) for check in suite.checks}
    return needs - {"nothing"} == {"token probabilities"}


def _get_output_needs(check: object) -> str:
    """Return a check's `reads_outputs`. An inherited one does not count, since a subclass may read anything."""
    if "reads_outputs" not in vars(type(check)):
        return "all"
    return str(getattr(check, "reads_outputs", "all"))


def shrink_logits(outputs: Tensors, label: Label | None) -> Tensors:
    """Replace each of a sample's outputs that has logits for the tokens of its label with their log-probabilities."""
    if not isinstance(label, np.ndarray) or label.ndim != 1 or label.dtype.kind not in "iu" or label.size == 0:
        return outputs
    shrunk_outputs = dict(outputs)
    for name, output in outputs.items():
        if output.dtype.kind == "f" and output.shape[:-1] == label.shape and label.max() < output.shape[-1]:
            # Token 0 stands in for the negative tokens, which perplexity does not count.
            shrunk_outputs[name] = compute_next_token_log_probabilities(output, np.maximum(label, 0))
    return shrunk_outputs
