"""Which outputs hold classes, whatever their shape, and how classes are made fit for a sketch.

The number of a class is only its name. Classes 200 and 201 are no closer than any other two, although a
signal-to-noise ratio of the numbers would have it so. So would a sketch, which is the few weighted sums that a baseline
stores in place of the outputs.
"""

import math

import numpy as np

from harness.checks.parts import get_parts
from harness.checks.protocol import Subject
from harness.core.tensors import is_integer
from harness.data.sample import Array
from harness.models.class_outputs import find_class_outputs
from harness.models.file import open_model

# The multiples of this number, less their whole parts, are spread as evenly as can be. Stored baselines depend on it.
_GOLDEN_RATIO = (math.sqrt(5) - 1) / 2


def holds_classes(original: Subject, name: str, dtype_kind: str, values: Array) -> bool:
    """Return whether an output of the original holds classes, such as one for each pixel.

    Args:
        original: The original model.
        name: The name of the output, after `postprocess` if the suite has one.
        dtype_kind: NumPy's letter for the output's type.
        values: The output's first batch, as numbers.
    """
    if dtype_kind == "b":
        return True
    # A graph may cast its classes to floats. For any other floats, this test spares us from reading the graph.
    if dtype_kind not in "iuf" or not np.array_equal(values, np.rint(values)):
        return False
    if get_parts(original):
        return dtype_kind in "iu"  # We cannot look into a pipeline's function, and take its integers for classes.
    model = open_model(original.path)
    declared_dtypes = dict(zip(model.signature.outputs, model.signature.output_dtypes, strict=True))
    # We cannot look into `postprocess`, and take the integers that it makes for classes.
    is_made_by_postprocess = dtype_kind in "iu" and not is_integer(declared_dtypes.get(name, ""))
    return is_made_by_postprocess or name in find_class_outputs(model)


def scatter_classes(classes: Array) -> Array:
    """Map classes to numbers from -1 to 1, so that neighbouring classes lie far apart."""
    return np.asarray(np.mod(classes * _GOLDEN_RATIO, 1) * 2 - 1)
