"""Validation of the arguments of `Suite`, so that a wrong declaration fails on the line that makes it.

Each `validate_` function takes one argument as the user gave it, where None means that it was left out. It returns the
value for the `SuiteDeclaration`, or raises a `DeclarationError`.
"""

from collections.abc import Collection, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Protocol

from harness.checks import Accuracy, Agreement, Check, Fidelity, Memory, Weights, by_recipe
from harness.checks.task.base import merge_task_checks
from harness.core import arguments, names
from harness.core.batch import Postprocess
from harness.core.callers import is_defined_by_harness
from harness.core.errors import DeclarationError
from harness.core.model_sources import ValidModelSource
from harness.core.names import ORIGINAL
from harness.core.text import quote_names
from harness.data.dataset import Dataset, bind_model, get_task, is_synthetic, may_have_labels
from harness.data.user_samples import Source, as_dataset
from harness.models.file import FORMATS
from harness.pipelines.exports import are_export_parts, find_encoder
from harness.recipes import Prebuilt, Recipe
from harness.recipes.per_part import get_part_recipes, require_known_parts
from harness.recipes.prebuilt import is_prebuilt
from harness.recipes.protocol import FORMAT_NAMES
from harness.runtimes import Runtime
from harness.suite.declaration import RUNTIMES_BY_NAME, SuiteDeclaration


class MarkedRecipe(Protocol):
    """What `pytest.param(recipe, marks=...)` gives. It is known by its fields, since pytest keeps its class private."""

    @property
    def values(self) -> Sequence[Any]:
        """The arguments, of which the recipe must be the only one."""

    @property
    def marks(self) -> Collection[Any]:
        """The marks."""


def validate_dataset(source: Dataset | Source | None, model: ValidModelSource, root: Path) -> Dataset | None:
    """Return calibration or evaluation data as a dataset for this model, whatever form the user's samples have."""
    if source is None:
        return None
    dataset = as_dataset(source)
    if not is_synthetic(dataset) or not isinstance(model, Path):
        return dataset
    # The inputs of an export with an encoder and a decoder are those of its encoder.
    return bind_model(dataset, find_encoder(root / model) or model)


def validate_postprocess(postprocess: Postprocess | None) -> Postprocess | None:
    """Return `postprocess`, if it can be called."""
    if postprocess is not None and not callable(postprocess):
        raise DeclarationError(f"postprocess is {postprocess!r}.", "Give a function of `outputs` and `inputs`.")
    return postprocess


def validate_batch_size(batch_size: int | None) -> int | None:
    """Return the batch size, if it is a whole number of at least 1."""
    if batch_size is None:
        return None
    return arguments.validate_count("batch_size", batch_size)


def validate_recipes(recipes: Mapping[str, Any] | None, has_calibration: bool) -> dict[str, Recipe | Prebuilt]:
    """Return a copy of the recipes by name, if each has a usable name and the data that it needs."""
    if recipes is None:
        return {}
    if not isinstance(recipes, Mapping):
        raise DeclarationError(
            f"The recipes must have names, but `recipes` is a {type(recipes).__name__}.",
            'Give a dict, as in {"int8": recipes.Static()}.',
        )
    plain_recipes = {name: _remove_marks(name, recipe) for name, recipe in recipes.items()}
    for name, recipe in plain_recipes.items():
        _require_usable_recipe(name, recipe, has_calibration)
    names.require_distinct("recipe", recipes, "Rename one of them.")
    return plain_recipes


def list_recipe_marks(recipes: Mapping[str, Any] | None) -> dict[str, tuple[Any, ...]]:
    """Return the marks of each recipe that has any, by its name. `validate_recipes` must have taken the recipes."""
    marks = {}
    for name, recipe in (recipes or {}).items():
        if _is_pytest_param(recipe) and recipe.marks:
            marks[name] = tuple(recipe.marks)
    return marks


def _is_pytest_param(value: object) -> bool:
    return isinstance(value, tuple) and hasattr(value, "values") and hasattr(value, "marks")


def _remove_marks(name: str, recipe: Any) -> Any:
    """Return the recipe inside a `pytest.param`, and any other recipe as it is."""
    if not _is_pytest_param(recipe):
        return recipe
    if len(recipe.values) != 1:
        raise DeclarationError(
            f"The pytest.param of the recipe {name!r} has {len(recipe.values)} values.",
            "Give it one recipe, as in pytest.param(recipes.Static(), marks=pytest.mark.slow).",
        )
    if recipe.id is not None and recipe.id != name:
        raise DeclarationError(
            f"The pytest.param of the recipe {name!r} has the id {recipe.id!r}.",
            "Remove the id. A recipe's key in the dict is its name in test ids.",
        )
    return recipe.values[0]


def _require_usable_recipe(name: str, recipe: object, has_calibration: bool) -> None:
    names.validate_name("recipe", name)
    if name.casefold() == ORIGINAL:
        raise DeclarationError(
            f"A recipe cannot be named {name!r}, because that is the name of the suite's own model.",
            "Give the recipe another name.",
        )
    if isinstance(recipe, str | PathLike):
        raise DeclarationError(f"The recipe {name!r} is a path.", f"Write recipes.Prebuilt({str(recipe)!r}).")
    if not is_prebuilt(recipe):
        arguments.require_instance(f"The recipe {name!r}", recipe, "build")
        produced_format = getattr(recipe, "produces", "onnx")
        arguments.validate_choice(f"`produces` of the recipe {name!r}", produced_format, FORMAT_NAMES)
    if getattr(recipe, "calibrates", False) and not has_calibration:
        raise DeclarationError(
            f"The recipe {name!r} needs calibration data, and the suite has none.",
            "Pass `calibration=`, for example from `calibration, evaluation = dataset.split(128)`.",
        )


def validate_checks(checks: Sequence[Check] | None, evaluation: Dataset | None) -> list[Check]:
    """Return the checks to run, which are the default ones if the user gave none."""
    if checks is None:
        checks = _choose_default_checks(evaluation)
    if not isinstance(checks, list | tuple) or not checks:
        raise DeclarationError(
            f"`checks` must be a list of at least one check, but it is {checks!r}.",
            "Give a list, as in [checks.Weights()], or leave it out for the default checks.",
        )
    for check in checks:
        arguments.require_instance("A check", check, "name", "measure")
        names.validate_name("check", check.name, dots=False)
        if getattr(check, "needs_evaluation", False) and evaluation is None:
            raise DeclarationError(
                f"{_format_check_class(check)} needs evaluation data, and the suite has none.", "Pass `evaluation=`."
            )
    merged_checks = _combine_task_checks(checks, evaluation)
    names.require_distinct("check", (check.name for check in merged_checks), "Keep one of them.")
    return merged_checks


def _format_check_class(check: Check) -> str:
    """Name a check's class as its user wrote it."""
    if is_defined_by_harness(type(check)):
        return f"checks.{type(check).__name__}"
    return type(check).__name__


def _choose_default_checks(evaluation: Dataset | None) -> list[Check]:
    """Return those of the default checks that the evaluation data allow."""
    if evaluation is None:
        return [Weights(), Memory()]
    if may_have_labels(evaluation):
        return [Accuracy(), Fidelity(), Weights(), Memory()]
    return [Fidelity(), Weights(), Memory()]


def _combine_task_checks(checks: Sequence[Check], evaluation: Dataset | None) -> list[Check]:
    """Merge all `Accuracy` checks into one, which comes first, and likewise all `Agreement` checks.

    Checks with one name must be one test. An instance of a subclass is left as it is.
    """
    combined_checks: list[Any] = []
    for check_class in (Accuracy, Agreement):
        same_checks: list[Any] = [check for check in checks if type(check) is check_class]
        if same_checks and evaluation is not None:
            combined_checks.append(merge_task_checks(same_checks, get_task(evaluation)))
    other_checks = [check for check in checks if type(check) not in (Accuracy, Agreement)]
    return [*combined_checks, *other_checks]


def validate_runtimes(runtimes: Sequence[str | Runtime] | None) -> list[Runtime] | None:
    """Return the runtimes as objects, if each is usable and has a name of its own."""
    if runtimes is None:
        return None
    if not isinstance(runtimes, list | tuple) or not runtimes:
        raise DeclarationError(f"runtimes is {runtimes!r}.", 'Give a list, as in ["onnxruntime", "openvino"].')
    runtime_objects = [_resolve_runtime(runtime) for runtime in runtimes]
    for runtime in runtime_objects:
        arguments.require_instance("A runtime", runtime, "name", "formats", "load")
        names.validate_name("runtime", runtime.name, dots=False)
    runtime_names = [runtime.name for runtime in runtime_objects]
    names.require_distinct("runtime", runtime_names, "Give one of them another `name=`.")
    return runtime_objects


def _resolve_runtime(runtime: str | Runtime) -> Runtime:
    """Return the built-in runtime for a name, and any other object as it is."""
    if not isinstance(runtime, str):
        return runtime
    arguments.validate_choice("A runtime", runtime, RUNTIMES_BY_NAME)
    return RUNTIMES_BY_NAME[runtime]


def require_valid_pipeline(suite: SuiteDeclaration) -> None:
    """Refuse parts that have no function to call them, and a function or a recipe for parts that the model lacks."""
    if suite.pipeline is not None and not callable(suite.pipeline):
        raise DeclarationError(f"pipeline is {suite.pipeline!r}.", "Give a function of `parts` and `inputs`.")
    if isinstance(suite.model, dict):
        require_pipeline_function(suite, suite.model)
        for recipe_name, recipe in suite.recipes.items():
            require_known_parts(recipe_name, recipe, suite.model)
    elif isinstance(suite.model, Path) and suite.model.suffix.lower() in FORMATS:
        require_suite_of_one_file(suite)


def require_pipeline_function(suite: SuiteDeclaration, parts: Collection[str]) -> None:
    """Refuse a model with these parts unless the suite has a function for them, or the built-in one fits them."""
    if suite.pipeline is None and not are_export_parts(parts):
        raise DeclarationError(
            f"The model has the parts {quote_names(parts)}, and the suite has no function that calls them.",
            'Pass `pipeline=`. The parts of Whisper or T5 need none if they are named "encoder" and "decoder".',
        )


def require_suite_of_one_file(suite: SuiteDeclaration) -> None:
    """Refuse what is only for a model of several parts, in a suite whose model is one file."""
    remedy = 'Give the model as a dict of its parts, as in {"embed": "embed.onnx", "step": "step.onnx"}.'
    if suite.pipeline is not None:
        raise DeclarationError("The suite has a `pipeline`, and its model is one file.", remedy)
    for recipe_name, recipe in suite.recipes.items():
        if get_part_recipes(recipe) is not None:
            raise DeclarationError(f"The recipe {recipe_name!r} is for parts, and the model is one file.", remedy)


def require_valid_cases(suite: SuiteDeclaration) -> None:
    """Refuse a suite whose checks, recipes and runtimes are each valid, but do not go together."""
    for check in suite.checks:
        # A check may have a setting for each recipe, and those must name recipes that the suite has.
        by_recipe.require_known_recipes(check, (ORIGINAL, *suite.recipes))
        if getattr(check, "compares_with_original", False) and not suite.recipes:
            raise DeclarationError(
                f"{_format_check_class(check)} measures recipes against the original model, and the suite has none.",
                "Add a recipe, such as recipes.Prebuilt(path), or leave the check out.",
            )
    # A case's name joins those of its recipe and runtime with a hyphen, so different pairs can give the same name.
    # Listing the cases also refuses a model that none of the runtimes can run.
    names.require_distinct("test", (case.name for case in suite.iter_cases()), "Rename one of the recipes.")
