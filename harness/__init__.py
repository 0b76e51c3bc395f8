"""A regression gate for ONNX and OpenVINO models, which runs in pytest.

A model can get worse without a single error, for example after a new export or an upgrade of its runtime. The harness
turns that into a failing test that says what moved. Declare a suite in a test file:

    >>> from harness import Suite, data, recipes
    >>> calibration, evaluation = data.Npz("test.npz", labels="labels").split(100)
    >>> digits = Suite(
    ...     "digits",
    ...     "model.onnx",
    ...     calibration=calibration,
    ...     evaluation=evaluation,
    ...     recipes={"int8": recipes.Static(per_channel=True)},
    ... )

This gives tests of the accuracy, the outputs, the weights and the memory of both the model and its int8 version. Each
test compares its figures with a baseline, which is a small JSON file that you commit:

    harness refresh    Record the baselines in the folder baselines/.
    pytest             Fail if a figure has moved beyond its tolerance. `harness check` runs only these tests.
    harness init       Write a first suite for a model file.

Call `help()` on any of these names for more:

    Suite              One model with its data, recipes and checks.
    Gate               The gate for a script or a notebook, with no pytest around it.
    data               Datasets: arrays, images with classes, boxes or masks, sound, text, or samples of your own.
    recipes            Steps that build another model from yours, such as quantization and pruning.
    checks             What to measure, such as accuracy, fidelity to the original, weights, memory and latency.
    metrics            The scores for `checks.Accuracy`, such as top-1, mAP and word error rate.
    decoders           Functions that turn a detector's outputs into boxes.
    runtimes           ONNX Runtime and OpenVINO, with their settings.
    postprocess        Functions that turn a model's raw outputs into what the checks get.
    strategies         Hypothesis strategies that draw inputs for a model.
    results_table      The figures of a run, as a table.
    weight_table       The statistics of a model's weights, as a table.
    HarnessError       An error that fails a test with a message and no traceback.

The marker PYTEST_DONT_REWRITE here keeps pytest from warning that the `harness` command has already imported this
package.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from harness.core import telemetry
from harness.core.errors import HarnessError

# pytest imports this package in every run of the environment. So the public names are imported here only for type
# checkers and editors, and `__getattr__` loads each on first use.
if TYPE_CHECKING:
    from harness import checks, data, decoders, metrics, postprocess, recipes, runtimes, strategies
    from harness.analysis.weights import weight_table
    from harness.gate.api import Gate
    from harness.report.formats.exports import results_table
    from harness.suite import Suite

__all__ = [
    "Gate",
    "HarnessError",
    "Suite",
    "checks",
    "data",
    "decoders",
    "metrics",
    "postprocess",
    "recipes",
    "results_table",
    "runtimes",
    "strategies",
    "weight_table",
]

# The public names that are not modules, each with the module that defines it.
_DEFINING_MODULES = {
    "Gate": "harness.gate.api",
    "Suite": "harness.suite",
    "results_table": "harness.report.formats.exports",
    "weight_table": "harness.analysis.weights",
}

# The model libraries read these settings as they load, so this must come before any of them is imported.
telemetry.turn_off()


def __getattr__(name: str) -> object:
    """Import a public name on its first use."""
    if name in _DEFINING_MODULES:
        return getattr(import_module(_DEFINING_MODULES[name]), name)
    if name in __all__:
        return import_module(f"harness.{name}")
    raise AttributeError(f"module 'harness' has no attribute {name!r}")
