"""The figures of a bias or a gain before a layer, with the statistics of a batch normalization folded into them.

A converter may turn such a node into a product and a sum. Only the folded values stay the same through that, and they
also show a wrong mean or variance.
"""

import numpy as np

from harness.models.operands import Operand
from harness.weights.biases import take_if_stored
from harness.weights.layers import Layer
from harness.weights.vector_figures import VectorFigures, measure_vector, read_plain_floats, summarize_values

_BATCH_NORMALIZATIONS = ("BatchNormalization", "BatchNormInference")
# Their stored inputs, in both formats.
_GAIN, _BIAS, _MEAN, _VARIANCE = map(Operand, (1, 2, 3, 4))
_DEFAULT_EPSILON = 1e-5


def measure_folded(vector: Layer | None) -> VectorFigures | None:
    """Return the figures of a bias or a gain, or None unless there is one and it is stored as plain floats."""
    if vector is None or vector.node.op not in _BATCH_NORMALIZATIONS:
        return measure_vector(vector)
    gain, bias, mean, variance = (
        read_plain_floats(take_if_stored(vector, vector.node, operand)) for operand in (_GAIN, _BIAS, _MEAN, _VARIANCE)
    )
    if gain is None or bias is None or mean is None or variance is None:
        return None
    epsilon = vector.node.attributes.get("epsilon", _DEFAULT_EPSILON)
    with np.errstate(all="ignore"):  # Values that are not finite are left out of the figures.
        folded_gain = gain / np.sqrt(variance + epsilon)
        folded_bias = bias - mean * folded_gain
    return summarize_values(folded_gain if vector.operand == _GAIN else folded_bias)
