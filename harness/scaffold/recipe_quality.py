"""The measuring of the recipe that a first suite is about to get, so that nobody starts from a ruined one unawares.

A recipe whose result is poor gets the cheap steps of `harness tune`, and then gives way to the next of the suite's
choices. If none is sound, the suite has none.
"""

from dataclasses import replace
from typing import NamedTuple

from harness.analysis.blame.attribution import DEFAULT_SAMPLES
from harness.analysis.blame.suites import blame_on_suite_data
from harness.analysis.trials import TrialRunner, find_worst_snr_db
from harness.analysis.tune.tuning import TuningTarget, tune_recipe
from harness.checks import Decoding, Fidelity
from harness.checks.poor_models import MAX_SOUND_KL, MIN_SOUND_SNR_DB, describe_divergence
from harness.core.errors import HarnessError
from harness.core.names import ORIGINAL
from harness.data.dataset import take_at_most
from harness.engine.observing import observe
from harness.engine.runner import ModelRunner
from harness.models.varying_shapes import find_varying_outputs
from harness.recipes import Static
from harness.recipes.options import get_changed_options
from harness.scaffold.measured_suite import declare_measured_suite, declare_small_suite
from harness.scaffold.source import NoteKind, RecipeSource, SuiteSource, format_literal
from harness.suite import Case

_TUNING_SAMPLES = 16
# Each layer that is tried in float takes a few builds, which is cheap only for a small model.
_FLOAT_LAYERS = 3
_MAX_BYTES_FOR_FLOAT_LAYERS = 50 << 20
_FIDELITY = Fidelity(cap=100)
_MAX_LINE_LENGTH = 120


class _Quality(NamedTuple):
    """Whether a model is close enough to its original to start from, and the figure that says so, in words."""

    is_sound: bool
    figure: str
    needed: str = f"over {MIN_SOUND_SNR_DB:g} dB"


def settle_recipe(suite_source: SuiteSource, runner: ModelRunner) -> None:
    """Leave the suite with a sound recipe or with none, and tell the user what was measured."""
    first_failure = ""
    tuning_finding = ""
    # Whoever gives a shipped model has come to gate that one, and should not wait minutes for another.
    may_tune = suite_source.shipped is None
    while suite_source.recipe_choices:
        name = suite_source.recipe_choices[0].name
        try:
            quality = _measure(suite_source, name, runner)
        except HarnessError as error:
            first_failure = first_failure or f"Left out the {name} recipe. {error.problem} {error.remedy}"
            suite_source.recipe_choices.pop(0)
            continue
        if quality.is_sound:
            finding = f"The {name} recipe gives {quality.figure} against the original, on a few samples."
            suite_source.add_note(NoteKind.FINDING, f"{tuning_finding} {finding}".strip())
            return
        first_failure = first_failure or _explain_poor_recipe(name, quality, is_tuned=may_tune)
        tuned_recipe = _tune(suite_source, runner) if may_tune else None
        may_tune = False
        tuning_finding = ""
        suite_source.recipe_choices.pop(0)
        if tuned_recipe is not None:
            suite_source.recipe_choices.insert(0, tuned_recipe)
            tuning_finding = f"The usual {name} recipe gave {quality.figure}, so it was tuned."
    if first_failure:
        suite_source.add_note(NoteKind.GAP, first_failure)


def _explain_poor_recipe(name: str, quality: _Quality, is_tuned: bool) -> str:
    finding = (
        f"Left out the {name} recipe: it gives {quality.figure}, where a recipe to start from has {quality.needed}"
    )
    if not is_tuned:
        return f"{finding}. To have it tuned, run `harness init` without the shipped model."
    return (
        f"{finding}, and nothing cheap mends that. "
        "Check the preprocessing, give more data, or add a recipe and run `harness tune`."
    )


def _measure(suite_source: SuiteSource, recipe_name: str, runner: ModelRunner) -> _Quality:
    """Measure one of the suite's models on the first of its evaluation data."""
    suite = declare_measured_suite(suite_source)
    if "decoding" in suite_source.checks:
        observation = observe(Case(suite, recipe_name, Decoding(), None), runner)
        name, divergence = describe_divergence(observation.metrics)
        figure = f"a {name} of {divergence:.2g}"
        return _Quality(divergence <= MAX_SOUND_KL, figure, f"under {MAX_SOUND_KL:g}")

    observation = observe(Case(suite, recipe_name, _FIDELITY, None), runner)
    snr_db = find_worst_snr_db(observation)
    where = ""
    if snr_db < MIN_SOUND_SNR_DB and not suite.is_pipeline and find_varying_outputs(suite_source.model):
        # One box more or less costs such outputs many dB. Blame compares the models before they select.
        models = [runner.get_or_build_model(suite, name).file for name in (ORIGINAL, recipe_name)]
        report = blame_on_suite_data(models[0], models[1], suite, DEFAULT_SAMPLES, runner.progress)
        snr_db = _FIDELITY.cap if report.snr_db is None else report.snr_db
        where = " (before it selects its results)"
    return _Quality(snr_db >= MIN_SOUND_SNR_DB, f"{snr_db:.1f} dB{where}")


def _tune(suite_source: SuiteSource, runner: ModelRunner) -> RecipeSource | None:
    """Return the cheapest change of the suite's recipe that is sound on a few samples, or None if there is none."""
    name = suite_source.recipe_choices[0].name
    suite = declare_small_suite(suite_source, _TUNING_SAMPLES)
    recipe = suite.recipes[name]
    if not isinstance(recipe, Static) or suite.calibration is None:
        return None
    suite = replace(suite, calibration=take_at_most(suite.calibration, _TUNING_SAMPLES), token="tuning")
    is_worth_layers = suite_source.model.file_bytes <= _MAX_BYTES_FOR_FLOAT_LAYERS
    float_layers = _FLOAT_LAYERS if is_worth_layers else 0
    # The margin is for the other samples on which the result is measured again.
    target = TuningTarget(snr_db=MIN_SOUND_SNR_DB + 2)
    try:
        report = tune_recipe(TrialRunner(runner, suite), recipe, target, (), float_layers, runner.progress)
    except HarnessError:
        return None
    best = report.best.trial
    if not isinstance(best.recipe, Static) or best.recipe is recipe or (best.snr_db or 0) < MIN_SOUND_SNR_DB:
        return None
    return RecipeSource(name, _format_static_recipe(name, best.recipe))


def _format_static_recipe(name: str, recipe: Static) -> list[str]:
    """Write the lines that assign a recipe to a variable, with a line for each option if they are too long for one."""
    options = [f"{option}={format_literal(value)}" for option, value in get_changed_options(recipe).items()]
    one_line = f"{name} = recipes.Static({', '.join(options)})"
    if len(one_line) <= _MAX_LINE_LENGTH:
        return [one_line]
    return [f"{name} = recipes.Static(", *(f"    {option}," for option in options), ")"]
