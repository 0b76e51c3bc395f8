"""The object behind the `model_gate` fixture, which gates a model from within an ordinary pytest function.

Each call of `ModelGate.check` declares a suite and runs it at once. The suite's folder is the test's own, so the keys
of its baselines are `_gates/FILE/TEST/RECIPE/CHECK`. The test gets a result for each case, all with the test's id.
"""

import secrets
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pytest

from harness.baselines import store
from harness.core import names
from harness.core.errors import DeclarationError
from harness.core.model_sources import ModelSource
from harness.gate.orphans import Orphan, find_orphans, make_orphan_result
from harness.plugin.item_results import describe_test, fail_for_results, report_results
from harness.plugin.run_state import IS_IN_TEST_BODY, RESULTS, RUN_STATE, format_item_argument, format_name_in_file
from harness.recipes import Prebuilt, Recipe
from harness.report.result import SKIPPED, Result
from harness.suite import Case, Suite, SuiteDeclaration, get_declaration
from harness.suite.unclaimed import claim_suite

# The name under which the argument `recipe` is tested. It stays the same whatever the recipe is, so that a change of
# recipe is held against the baseline of the last one.
RECIPE_NAME = "recipe"


class ModelGate:
    """The value of the `model_gate` fixture, which gives a test all that a `Suite` gets."""

    def __init__(self, item: pytest.Item) -> None:
        self._item = item
        self._run_state = item.config.stash[RUN_STATE]
        self._suites: list[SuiteDeclaration] = []

    def check(
        self,
        model: ModelSource,
        recipe: Recipe | Prebuilt | None = None,
        **options: Any,
    ) -> None:
        """Hold a model, and what a recipe makes of it, against this test's baselines, and fail if any has moved.

        Record the baselines with `harness refresh`. A test may call this several times.

        Args:
            model: The model, in any form that `Suite` takes. A relative path starts at the test's file.
            recipe: A recipe to apply to the model. Its cases have the name "recipe".
            **options: The other arguments of `Suite`, such as `calibration`, `evaluation` and `checks`. `name` names
                this call among several in one test, which are otherwise told apart by their order.

        Example:
            >>> import pytest
            >>> from harness import data, recipes
            >>> @pytest.mark.parametrize("per_channel", [False, True])
            ... def test_int8(model_gate, per_channel):
            ...     calibration, evaluation = data.Npz("test.npz", labels="labels").split(100)
            ...     recipe = recipes.Static(per_channel=per_channel)
            ...     model_gate.check("model.onnx", recipe, calibration=calibration, evaluation=evaluation)
        """
        __tracebackhide__ = True
        try:
            suite = self._declare_suite(model, recipe, options)
        except DeclarationError as error:
            # A new error has none of our frames in its traceback, so pytest shows only the user's call.
            raise DeclarationError(*error.args) from None
        self._suites.append(suite)
        if self._run_state.take_declaration is not None:
            self._run_state.take_declaration(self._item, suite)
        else:
            report_results(self._item, [self._judge_case(case) for case in suite.iter_cases()])

    def _declare_suite(self, model: Any, recipe: Any, options: dict[str, Any]) -> SuiteDeclaration:
        if not self._item.stash.get(IS_IN_TEST_BODY, False):
            raise DeclarationError(
                "model_gate.check was called outside the body of the test.",
                "Call it there, and not in a fixture.",
            )
        folder = self._choose_folder(options.pop("name", None))
        if recipe is not None:
            options["recipes"] = _add_recipe(recipe, options.get("recipes"))
        suite = get_declaration(Suite("model_gate", model, **options))
        claim_suite(suite)
        if suite.marks or suite.recipe_marks:
            raise DeclarationError(
                "model_gate.check was given marks, and the test is already running.",
                "Mark the test, or one of its parameters with pytest.param.",
            )
        # With a token of its own, a test that is rerun does not get the models of its last attempt.
        return replace(suite, name=folder, root=self._item.path.parent, token=secrets.token_hex(8))

    def _choose_folder(self, call_name: object) -> str:
        """Return the folder for the baselines of the next call, inside `baselines`."""
        if call_name is not None:
            call_name = names.validate_name("call of model_gate.check", call_name)
        elif self._suites:
            call_name = str(len(self._suites) + 1)
        folder = store.make_gate_folder(self._run_state.get_baseline_key(self._item), call_name)
        if any(suite.name.casefold() == folder.casefold() for suite in self._suites):
            raise DeclarationError(
                f"Two calls of model_gate.check are named {call_name!r}, so they would share their baselines.",
                "Give one of them another `name`.",
            )
        return folder

    def _judge_case(self, case: Case) -> Result:
        call_suffix = store.get_call_suffix(case.suite.name)
        test = describe_test(self._item, self._item.name + call_suffix, case.check.name, case.baseline_key)
        if call_suffix or not _is_default_case(case):
            test = replace(test, case_id=f"{test.id}::{case.name}{call_suffix}")
        result = self._run_state.get_run().judge_case(case, test)
        result.suite = _format_suite_name(self._item, case.suite.name)
        return result


# The key under which a test's item holds its `ModelGate`, while the fixture is set up.
MODEL_GATE = pytest.StashKey[ModelGate]()


def _is_default_case(case: Case) -> bool:
    """Return whether the test's id is enough for `harness blame` and `harness tune` to find a case's model."""
    has_one_runtime = case.suite.runtimes is None or len(case.suite.runtimes) == 1
    return has_one_runtime and len(case.suite.recipes) == 1 and case.recipe_name in case.suite.recipes


def require_all_checked(item: pytest.Item, cut_short: bool) -> None:
    """Fail a test whose body has ended if it has baselines that it did not check, or has the fixture for nothing.

    Args:
        item: The test. It may have lost the fixture, and still have baselines.
        cut_short: Whether the body called `pytest.skip` or `pytest.xfail`. What it left out then counts as skipped.
    """
    __tracebackhide__ = True
    run_state = item.config.stash[RUN_STATE]
    gate = item.stash.get(MODEL_GATE, None)
    suites = gate._suites if gate else []
    if run_state.take_declaration is not None:
        return
    # The test may have caught the failure of a call, or made the call in a subtest.
    fail_for_results(item, item.stash.get(RESULTS, []))

    owned_keys = {case.baseline_key for suite in suites for case in suite.iter_cases()}
    results = []
    for folder in run_state.list_gate_folders(item):
        orphans = find_orphans(run_state.store, folder, owned_keys)
        results += [_make_orphan_result(item, folder, orphan) for orphan in orphans]
    if cut_short and results and suites:
        message = "The test skipped itself before it had checked all of its baselines."
        report_results(item, [Result(format_item_argument(item), SKIPPED, failed=False, message=message)])
    elif results and not cut_short:
        report_results(item, results)
    elif gate is not None and not suites and not cut_short:
        pytest.fail(f"{item.name} takes model_gate but checked nothing. Call its `check`.", pytrace=False)


def _make_orphan_result(item: pytest.Item, folder: str, orphan: Orphan) -> Result:
    subject = item.name + store.get_call_suffix(folder)
    result = make_orphan_result(orphan, format_item_argument(item), subject, item.config.rootpath)
    result.suite = _format_suite_name(item, folder)
    return result


def _format_suite_name(item: pytest.Item, folder: str) -> str:
    """Name a call for the tables of the reports, as in "test_digits.py::test_int8[True]"."""
    file, _, _ = item.nodeid.partition("::")
    return f"{file}::{format_name_in_file(item)}{store.get_call_suffix(folder)}"


def _add_recipe(recipe: object, named_recipes: object) -> object:
    """Return the option `recipes` with one more. A wrong value is left for `Suite` to refuse."""
    if named_recipes is None:
        return {RECIPE_NAME: recipe}
    if not isinstance(named_recipes, Mapping):
        return named_recipes
    if RECIPE_NAME in named_recipes:
        raise DeclarationError(
            f"`recipes` has one named {RECIPE_NAME!r}, which is the name of the argument `recipe` too.", "Rename it."
        )
    return {RECIPE_NAME: recipe, **named_recipes}
