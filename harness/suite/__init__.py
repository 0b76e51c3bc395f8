"""`Suite`, with which a user declares a model, its data, its recipes and its checks.

Creating a suite only validates its arguments, and reads no model and no data. The pytest plugin finds the suites among
a test module's globals, and makes a test of each case that `SuiteDeclaration.iter_cases` lists.
"""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from types import FrameType
from typing import Any

from harness.checks import Check
from harness.core import arguments, names
from harness.core.batch import Pipeline, Postprocess
from harness.core.callers import get_frame_folder, iter_caller_frames
from harness.core.model_sources import ModelSource, validate_model_source
from harness.data.dataset import Dataset
from harness.data.user_samples import Source
from harness.recipes import Prebuilt, Recipe
from harness.runtimes import Runtime
from harness.suite import validation
from harness.suite.declaration import Case, SuiteDeclaration
from harness.suite.unclaimed import add_unclaimed_suite

__all__ = ["Case", "Suite", "SuiteDeclaration", "get_declaration"]

# The name of a global that we add to the user's module, to list the suites declared in it. A suite that is made in a
# loop, or whose variable is used again, would otherwise be left out without a word.
_DECLARED_SUITES = "__harness_suites__"
# The packages that call test functions and fixtures.
_TEST_RUNNERS = ("_pytest.", "pluggy.", "unittest.")


class Suite:
    """One model with its data, recipes and checks, from which pytest makes a test for each check of each recipe.

    Declare it at module level in a file that pytest collects. It need not be assigned to a variable. The tests have ids
    such as `test_digits.py::digits::accuracy[int8]`, and each compares its figures with a baseline, which
    `harness refresh` records. Relative paths start at the folder of the suite's file.

    Args:
        name: The name in test ids, and of the folder for its baselines. No two suites may share it.
        model: An .onnx file, an OpenVINO .xml file, a folder that holds one, or a function that returns such a path.
            The function is called once in a run. A model of several files is a dict with the path of each part by
            name, or the folder in which optimum exported an encoder and a decoder.
        calibration: The data from which recipes learn the ranges of activations. It is a dataset from `harness.data`,
            or samples of your own.
        evaluation: The data on which the checks run each model, in the same forms.
        recipes: The recipes by name. Each builds another model from `model`, which is itself always tested too, under
            the name "original". Write `pytest.param(recipe, marks=...)` to mark the tests of one recipe.
        checks: The checks to run on each model. The default is `Weights` and `Memory`, with `Fidelity` if there are
            evaluation data, and `Accuracy` unless those are known to have no labels.
        runtimes: The runtimes, each as "onnxruntime", "openvino" or a runtime object. Each model is tested on all that
            can run it, and the test ids gain their names. By default an ONNX model runs on ONNX Runtime, and an
            OpenVINO IR on OpenVINO.
        postprocess: A function of one sample's `outputs` and `inputs`, with no batch axis. The checks get the array,
            or the dict of arrays, that it returns in place of the outputs.
        batch_size: The number of samples in one call of a model whose batch size is free. The default is 32, or fewer
            for large samples.
        recipe_timeout: The seconds that one recipe may take.
        inference_timeout: The seconds that one call of a model may take before it is taken to hang.
        marks: A pytest mark, or a list of them, for all of the suite's tests.
        pipeline: For a model of several parts, a function of `parts` and one sample's `inputs`, with no batch axis.
            Each of `parts` is a function from inputs by name to outputs by name. The checks see what it returns. An
            export of Whisper or T5 needs none.

    Example:
        >>> from harness import Suite, checks, data, recipes
        >>> calibration, evaluation = data.Npz("test.npz", labels="labels").split(100)
        >>> Suite(
        ...     "digits",
        ...     "model.onnx",
        ...     calibration=calibration,
        ...     evaluation=evaluation,
        ...     recipes={"int8": recipes.Static(per_channel=True)},
        ...     checks=[checks.Accuracy(), checks.Fidelity(), checks.Weights()],
        ... )
        <Suite digits>
    """

    def __init__(
        self,
        name: str,
        model: ModelSource,
        *,
        calibration: Dataset | Source | None = None,
        evaluation: Dataset | Source | None = None,
        recipes: Mapping[str, Recipe | Prebuilt | validation.MarkedRecipe] | None = None,
        checks: Sequence[Check] | None = None,
        runtimes: Sequence[str | Runtime] | None = None,
        postprocess: Postprocess | None = None,
        batch_size: int | None = None,
        recipe_timeout: float = 3600,
        inference_timeout: float = 3600,
        marks: Any = (),
        pipeline: Pipeline | None = None,
    ) -> None:
        frame = _find_declaring_frame()
        postprocess = validation.validate_postprocess(postprocess)
        valid_model = validate_model_source("model", model)
        evaluation = validation.validate_dataset(evaluation, valid_model, get_frame_folder(frame))
        self._declaration = SuiteDeclaration(
            name=names.validate_name("suite", name),
            model=valid_model,
            calibration=validation.validate_dataset(calibration, valid_model, get_frame_folder(frame)),
            evaluation=evaluation,
            recipes=validation.validate_recipes(recipes, has_calibration=calibration is not None),
            recipe_marks=validation.list_recipe_marks(recipes),
            checks=validation.validate_checks(checks, evaluation),
            runtimes=validation.validate_runtimes(runtimes),
            postprocess=postprocess,
            batch_size=validation.validate_batch_size(batch_size),
            recipe_timeout=arguments.validate_number("recipe_timeout", recipe_timeout),
            inference_timeout=arguments.validate_number("inference_timeout", inference_timeout),
            marks=tuple(marks) if isinstance(marks, list | tuple) else (marks,),
            root=get_frame_folder(frame),
            module=str(frame.f_globals.get("__name__")),
            file=Path(frame.f_code.co_filename),
            line=frame.f_lineno,
            pipeline=pipeline,
        )
        validation.require_valid_pipeline(self._declaration)
        validation.require_valid_cases(self._declaration)
        if _is_module_level(frame):
            frame.f_globals.setdefault(_DECLARED_SUITES, []).append(self)
        add_unclaimed_suite(self._declaration)

    def __repr__(self) -> str:
        return f"<Suite {self._declaration.name}>"


def get_declaration(suite: Suite) -> SuiteDeclaration:
    """Return a suite's validated arguments. This is not a method, so that it stays out of the public interface."""
    return suite._declaration


def _find_declaring_frame() -> FrameType:
    """Return the frame of the module to which a new suite belongs.

    That is the innermost caller that runs at module level. So a suite that a helper function makes belongs to the
    module that called the helper. A suite that is made while a test runs belongs to the test function or
    the fixture, and not to the program that runs the tests.
    """
    frames = list(iter_caller_frames())
    for frame, caller in pairwise(frames):
        is_called_by_test_runner = str(caller.f_globals.get("__name__")).startswith(_TEST_RUNNERS)
        if _is_module_level(frame) or is_called_by_test_runner:
            return frame
    if _is_module_level(frames[-1]):
        return frames[-1]
    return frames[0]


def _is_module_level(frame: FrameType) -> bool:
    return frame.f_code.co_name == "<module>"
