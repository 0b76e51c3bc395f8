"""The measuring of one case: its check gets a subject, and returns an observation.

A case is one check of one recipe's model on one runtime. On a pipeline, a check may run once for each part. The
observation gains the fingerprint of its data and its provenance.
"""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import cast

from harness.baselines.recalibration import QUARTERS
from harness.core.errors import HarnessError, name_part_in_errors
from harness.core.names import ORIGINAL
from harness.core.observation import (
    CALIBRATION_DATA,
    MODEL,
    ORIGINAL_MODEL,
    PREPROCESSED_DATA,
    PROCESSOR,
    RANDOM_NODE,
    RECIPE,
    Observation,
)
from harness.data.dataset import get_dataset_libraries, is_synthetic
from harness.engine import provenance
from harness.engine.built_models import BuiltPipeline
from harness.engine.joining import join_observations
from harness.engine.measurement import Measurement
from harness.engine.runner import InferenceResult, ModelRunner
from harness.engine.subject import CaseSubject, SubjectUse
from harness.engine.synthetic_caveat import add_synthetic_caveat
from harness.recipes.prebuilt import is_prebuilt
from harness.recipes.protocol import FORMAT_NAMES
from harness.suite import Case, SuiteDeclaration

# How much of the digest of the preprocessed samples a baseline stores.
_STORED_DIGEST_LENGTH = 16


def observe(case: Case, runner: ModelRunner) -> Observation:
    """Run a case's check on its model, and return the observation with its data's fingerprint and its provenance."""
    model = runner.get_or_build(case.suite, case.recipe_name)
    if case.runtime and model.format not in case.runtime.formats:
        raise HarnessError(
            f"{case.runtime.name} cannot run {model.title}, which is {FORMAT_NAMES[model.format]}.",
            "Give its path rather than a function, set `produces` on a recipe of your own, or change `runtimes`.",
        )

    use = SubjectUse()
    if isinstance(model, BuiltPipeline) and getattr(case.check, "per_part", False):
        observation = _observe_parts(case, runner, use, model)
    else:
        observation = Measurement(case, runner, use, part=None).take()

    results_read = use.results_read
    fingerprint = results_read[0].fingerprint if results_read else None
    facts = _collect_provenance(case, runner, results_read, is_noisy=bool(observation.intervals))
    notes = [*model.notes, *observation.notes]
    observation = replace(observation, data=fingerprint, provenance={**observation.provenance, **facts}, notes=notes)
    if results_read and case.suite.evaluation is not None and is_synthetic(case.suite.evaluation):
        return add_synthetic_caveat(observation, model)
    return observation


def require_vouched_original(suite: SuiteDeclaration, runner: ModelRunner) -> None:
    """Raise the error of any check that vouches for a suite's original. A refresh does so before it records."""
    for check in suite.checks:
        if getattr(check, "vouches_for_original", False):
            run_check = partial(_run_for_errors, Case(suite, ORIGINAL, check, runtime=None), runner)
            runner.scratch.make_once(("vouched", suite.work_name, check.name), run_check)


def _run_for_errors(case: Case, runner: ModelRunner, _folder: Path) -> None:
    observe(case, runner)


def observe_quarters(case: Case, runner: ModelRunner) -> list[Observation]:
    """Observe a case four times, each time with its model built from another quarter of the calibration data."""
    recipe = case.suite.recipes[case.recipe_name]
    observations = []
    for quarter in range(QUARTERS):
        # The runner knows a model by its recipe's name. No name that a user may give has a space.
        recipe_name = f"{case.recipe_name} (quarter {quarter + 1} of the calibration data)"
        suite = replace(case.suite, recipes={recipe_name: recipe}, calibration_quarter=quarter)
        observations.append(observe(replace(case, suite=suite, recipe_name=recipe_name), runner))
    return observations


def _observe_parts(case: Case, runner: ModelRunner, use: SubjectUse, pipeline: BuiltPipeline) -> Observation:
    """Run a check on each part of a pipeline, and join the observations."""
    observations = {}
    for part in pipeline.parts:
        with name_part_in_errors(part):
            observations[part] = Measurement(case, runner, SubjectUse(), part).take()
    observation = join_observations(observations)
    add_totals = getattr(case.check, "add_totals", None)
    if add_totals is None:
        return observation
    subject = CaseSubject(runner, case.suite, case.recipe_name, case.runtime, use)
    return cast(Observation, add_totals(observation, subject))


def _collect_provenance(
    case: Case, runner: ModelRunner, results_read: list[InferenceResult], is_noisy: bool
) -> dict[str, str]:
    """Return the facts about where a case's figures came from.

    Only what can affect these figures is included. For example, the runtime's version is left out for a check that
    never ran the model. `is_noisy` says whether any of the figures differs from run to run.
    """
    suite = case.suite
    model = runner.get_or_build(suite, case.recipe_name)
    recipe = suite.recipes.get(case.recipe_name)
    runtime = suite.choose_runtime(model.format, case.runtime)

    facts = {
        MODEL: model.digest,
        RECIPE: provenance.describe_recipe(recipe),
        CALIBRATION_DATA: model.calibration,
    }
    if isinstance(model, BuiltPipeline):
        facts |= model.digests
    libraries = list(getattr(recipe, "libraries", ()))
    if results_read and suite.evaluation is not None:
        facts["runtime"] = provenance.describe_runtime(runtime)
        if results_read[0].mixes_samples:
            facts["batch size"] = "1, because the original mixes the samples of a batch"
        elif suite.batch_size is not None:
            facts["batch size"] = str(suite.batch_size)
        facts[PREPROCESSED_DATA] = results_read[0].preprocessed_digest[:_STORED_DIGEST_LENGTH]
        libraries.extend(getattr(runtime, "libraries", ()))
        libraries.extend(get_dataset_libraries(suite.evaluation))
    if results_read:
        facts[RANDOM_NODE] = model.random_node
    if is_noisy:
        facts[PROCESSOR] = provenance.describe_processor()
        libraries.extend(getattr(runtime, "libraries", ()))
    if _depends_on_original(case, results_read):
        facts[ORIGINAL_MODEL] = runner.get_or_build(suite, ORIGINAL).digest

    known_facts = {name: fact for name, fact in facts.items() if fact}
    return {**known_facts, **provenance.describe_environment(libraries)}


def _depends_on_original(case: Case, results_read: list[InferenceResult]) -> bool:
    """Return whether the case of a recipe built its model from the original, or measured it against the original."""
    recipe = case.suite.recipes.get(case.recipe_name)
    if recipe is None:
        return False
    is_built_from_original = not is_prebuilt(recipe)
    # A check that read a second set of outputs is taken to have read the original's.
    is_compared_with_original = len(results_read) > 1 or getattr(case.check, "compares_with_original", False)
    return is_built_from_original or is_compared_with_original
