"""A suite as the rest of the package sees it: its validated arguments, and the cases that follow from them.

A case is one check of one recipe's model on one runtime, and pytest runs each as a test. A model's format is "onnx" or
"ir", which is OpenVINO's. Cases are listed while pytest collects, so no model may be opened or built here.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.baselines.store import make_case_key
from harness.checks import Check
from harness.core.batch import Pipeline, Postprocess
from harness.core.errors import DeclarationError, HarnessError
from harness.core.model_sources import ValidModelSource
from harness.core.names import ORIGINAL, format_case_name
from harness.data.dataset import Dataset
from harness.models.file import guess_format
from harness.pipelines.exports import find_export_parts, is_export_folder
from harness.recipes import Prebuilt, Recipe
from harness.recipes.per_part import get_recipe_of_part
from harness.recipes.prebuilt import is_prebuilt
from harness.recipes.protocol import FORMAT_NAMES
from harness.runtimes import OnnxRuntime, OpenVINO, Runtime

# The runtimes that a suite may give by name alone.
RUNTIMES_BY_NAME: dict[str, Runtime] = {"onnxruntime": OnnxRuntime(), "openvino": OpenVINO()}
_DEFAULT_RUNTIME_BY_FORMAT = {"onnx": RUNTIMES_BY_NAME["onnxruntime"], "ir": RUNTIMES_BY_NAME["openvino"]}


@dataclass(frozen=True, eq=False)
class SuiteDeclaration:
    """The validated arguments of a `Suite`, and the place where it was declared.

    The fields from `name` to `marks`, and `pipeline`, are the arguments that `Suite` documents.

    Attributes:
        recipes: The recipes by name. The original is not among them.
        checks: The checks, with the defaults filled in and with all plain `Accuracy` checks merged into one.
        runtimes: The runtimes as objects, or None if the suite names none.
        recipe_marks: The pytest marks of those recipes that were given as `pytest.param`, by the recipe's name.
        root: The folder of the suite's file, where relative paths start.
        module: The name of the module that declares the suite.
        file: The file of that module.
        line: The line of the declaration in that file.
        calibration_quarter: The number, from 0, of the one quarter of the calibration data that recipes get. It is set
            only in the copies with which the engine estimates how much figures vary between draws of those data.
        token: Text that tells the suite from others of its name in one run. Only `model_gate` makes such suites.
    """

    name: str
    model: ValidModelSource
    calibration: Dataset | None
    evaluation: Dataset | None
    recipes: Mapping[str, Recipe | Prebuilt]
    checks: Sequence[Check]
    runtimes: Sequence[Runtime] | None
    postprocess: Postprocess | None
    batch_size: int | None
    recipe_timeout: float
    inference_timeout: float
    marks: tuple[Any, ...]
    recipe_marks: Mapping[str, tuple[Any, ...]]
    root: Path
    module: str
    file: Path
    line: int
    calibration_quarter: int | None = None
    token: str = ""
    pipeline: Pipeline | None = None

    @property
    def work_name(self) -> str:
        """What identifies the suite within a run, for work that has no key of its content."""
        return f"{self.name} {self.token}"

    @property
    def is_pipeline(self) -> bool:
        """Whether the model has several parts, as far as the declaration and the names of files tell."""
        is_export = isinstance(self.model, Path) and is_export_folder(self.root / self.model)
        return self.pipeline is not None or isinstance(self.model, dict) or is_export

    def iter_cases(self) -> Iterator["Case"]:
        """Yield a case for each recipe, check and runtime, starting with those of the original."""
        for recipe_name in (ORIGINAL, *self.recipes):
            for check in self.checks:
                if recipe_name != ORIGINAL and getattr(check, "vouches_for_original", False):
                    continue
                if self.runtimes is None or not getattr(check, "per_runtime", True):
                    yield Case(self, recipe_name, check, runtime=None)
                    continue
                for runtime in self._select_runtimes(self.runtimes, recipe_name):
                    yield Case(self, recipe_name, check, runtime)

    def choose_runtime(self, model_format: str, preferred: Runtime | None) -> Runtime:
        """Return the runtime for a model of this format.

        It is `preferred` if that can run the format. Otherwise it is the first of the suite's runtimes that can, and
        failing that the default for the format.
        """
        if preferred is not None and model_format in preferred.formats:
            return preferred
        for runtime in self.runtimes or ():
            if model_format in runtime.formats:
                return runtime
        return _DEFAULT_RUNTIME_BY_FORMAT[model_format]

    def _select_runtimes(self, runtimes: Sequence[Runtime], recipe_name: str) -> Sequence[Runtime]:
        """Return the runtimes that can run a recipe's model, or all of them if its format is not known yet."""
        model_format = self._guess_model_format(recipe_name)
        if model_format is None:
            return runtimes
        able_runtimes = [runtime for runtime in runtimes if model_format in runtime.formats]
        if not able_runtimes:
            raise DeclarationError(
                f"{recipe_name!r} is {FORMAT_NAMES[model_format]}, which none of the suite's runtimes can run.",
                f"Add {_DEFAULT_RUNTIME_BY_FORMAT[model_format].name!r} to `runtimes`.",
            )
        return able_runtimes

    def _guess_model_format(self, recipe_name: str) -> str | None:
        """Return the format of a recipe's model as far as the declaration tells it, or else None.

        A pipeline counts as an IR if any part is one, since every part must run on the case's runtime.
        """
        recipe = self.recipes.get(recipe_name)
        model = self.model
        if is_prebuilt(recipe):
            model = recipe.model
            recipe = None
        parts = self._guess_parts(model)
        if parts is None:
            return self._guess_file_format(recipe, model)
        formats = {self._guess_file_format(get_recipe_of_part(recipe, part), path) for part, path in parts.items()}
        if "ir" in formats:
            return "ir"
        if None in formats:
            return None
        return "onnx"

    def _guess_parts(self, model: ValidModelSource) -> dict[str, Path] | None:
        if isinstance(model, dict):
            return model
        with suppress(HarnessError):  # The test that needs the model reports what is wrong with it.
            if isinstance(model, Path):
                return find_export_parts(self.root / model)
        return None

    def _guess_file_format(self, recipe: object, original: ValidModelSource) -> str | None:
        produced_format: str | None = getattr(recipe, "produces", None)
        if produced_format:
            return produced_format
        # A recipe that does not say what it produces keeps the format of the original.
        model = recipe.model if is_prebuilt(recipe) else original
        if not isinstance(model, Path):
            return None  # It is a function, which is not called until a test needs the model.
        return guess_format(self.root / model)


@dataclass(frozen=True)
class Case:
    """One check of one recipe's model on one runtime, which pytest runs as a test.

    Attributes:
        suite: The suite that the case belongs to.
        recipe_name: The name of the recipe, or "original" for the suite's own model.
        check: The check that measures the model.
        runtime: The runtime, or None if the suite names no runtimes or the check needs none.
    """

    suite: SuiteDeclaration
    recipe_name: str
    check: Check
    runtime: Runtime | None

    @property
    def name(self) -> str:
        """The last part of the test's id."""
        return format_case_name(self.recipe_name, self.check.name, self._runtime_name)

    @property
    def baseline_key(self) -> str:
        """The key of its baseline in the store."""
        return make_case_key(self.suite.name, self.recipe_name, self.check.name, self._runtime_name)

    @property
    def parts(self) -> dict[str, str | None]:
        """The names of its "suite", "recipe", "check" and "runtime". These keys are fields of a result."""
        return {
            "suite": self.suite.name,
            "recipe": self.recipe_name,
            "check": self.check.name,
            "runtime": self._runtime_name,
        }

    @property
    def _runtime_name(self) -> str | None:
        return self.runtime.name if self.runtime else None
