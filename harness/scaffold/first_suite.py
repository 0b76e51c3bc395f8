"""The first suite for a model, which `harness init` writes.

The suite starts with every check that suits the data, and with a recipe if one suits the model. It is then tried on a
few samples. Each part that fails is left out with a note, and the rest is tried again, so that the user's first run
works. Last, its recipe is measured, and stays only if its model is sound.
"""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from harness.checks import ReferenceOutputs
from harness.core.errors import HarnessError
from harness.core.names import ORIGINAL
from harness.data.dataset import Dataset, take_at_most
from harness.data.readers.test_data_sets import holds_reference_outputs
from harness.engine.observing import observe
from harness.engine.runner import ModelRunner
from harness.recipes.validation import rounds_coarsely
from harness.scaffold import synthetic_guessing
from harness.scaffold.agreement import (
    drop_lone_agreement,
    drop_top1_of_other_numbers,
    drop_unfit_decoder,
    note_guessed_decoder,
    note_guessed_threshold,
    set_peak_of_pictures,
)
from harness.scaffold.draft import NoSyntheticInputsError, SuiteRequest, add_data, retry_unbatched, start_suite
from harness.scaffold.memory_shapes import (
    drop_memory_shapes,
    drop_note_on_memory_shapes,
    make_up_memory_shapes,
    take_memory_shapes_from_sample,
)
from harness.scaffold.output_guessing import RATING_METRIC
from harness.scaffold.recipe_quality import settle_recipe
from harness.scaffold.recipe_warnings import warn_of_recipe
from harness.scaffold.run_time import measure_sample_seconds, note_long_run
from harness.scaffold.shipped_verdict import note_shipped_verdict
from harness.scaffold.source import SHIPPED, NoteKind, SuiteSource
from harness.scaffold.static_recipe import add_static_recipe
from harness.suite import Case

# The number of samples on which the suite is tried.
_TRIAL_SAMPLES = 4
_TRIAL_WINDOWS = 1
# A correlation has no value if all labels are the same, and few passages are relevant to a query.
_TRIAL_RATINGS = 32
_MAX_QUICK_BUILD_BYTES = 5 << 20
_MAX_QUICK_SAMPLE_SECONDS = 0.1
_FIRST_CHECKS = ("fidelity", "decoding")
# The maker of a quantized or float16 model may have run it with other kernels, which round in other places.
_ROUNDED_REFERENCE_DB = 20


class _CaseFailure(NamedTuple):
    """A case, which is one check of one recipe's model, and the error that it raised when it was tried."""

    case: Case
    error: HarnessError


def build_first_suite(request: SuiteRequest, target: Path, runner: ModelRunner) -> SuiteSource:
    """Work out a suite that runs for a model, and return its source and notes. The caller writes the file.

    Args:
        request: What the user gave.
        target: The file that the suite will be written to. The paths in the suite start there.
        runner: The runner on which the suite is tried.

    Raises:
        HarnessError: If a part fails that the suite cannot do without, as when the data do not fit the model.
    """
    return retry_unbatched(partial(_build_suite, target=target, runner=runner), request)


def _build_suite(request: SuiteRequest, target: Path, runner: ModelRunner) -> SuiteSource:
    suite_source = start_suite(request, target)
    try:
        add_data(suite_source, request, runner)
    except NoSyntheticInputsError as error:
        if suite_source.export_folder:
            raise
        _configure_without_data(suite_source, error)

    if suite_source.dataset and not suite_source.has_synthetic_data and not suite_source.is_slow:
        agreement = suite_source.checks.pop("agreement", None)  # A suite cannot have it before it has a recipe.
        add_static_recipe(suite_source)
        if agreement:
            suite_source.add_first_check("agreement", agreement)
    _drop_costly_recipe_beside_shipped_model(suite_source, runner)
    _add_reference_check(suite_source, request, runner)

    drop_lone_agreement(suite_source)
    trial_samples = _count_trial_samples(suite_source)
    while failure := _find_first_failure(suite_source, trial_samples, runner):
        is_mended = failure.case.check.name == "memory" and take_memory_shapes_from_sample(suite_source, runner)
        if not is_mended:
            _remove_failed_part(suite_source, failure)
        drop_lone_agreement(suite_source)
    drop_note_on_memory_shapes(suite_source)
    _measure_memory_of_whole_sample(suite_source, trial_samples, runner)
    settle_recipe(suite_source, runner)
    drop_lone_agreement(suite_source)
    drop_top1_of_other_numbers(suite_source, runner)
    drop_unfit_decoder(suite_source, runner)
    set_peak_of_pictures(suite_source, runner)
    note_guessed_decoder(suite_source)
    note_guessed_threshold(suite_source)
    warn_of_recipe(suite_source, request, runner)
    if suite_source.shipped:
        note_shipped_verdict(suite_source, request, runner)
    note_long_run(suite_source, runner)
    if suite_source.shows_accuracy_hint:
        suite_source.add_note(
            NoteKind.GAP, "It gates no task metric yet. A comment in the suite shows where your function goes."
        )
    return suite_source


def _count_trial_samples(suite_source: SuiteSource) -> int:
    if suite_source.is_slow:
        return _TRIAL_WINDOWS
    if suite_source.has_synthetic_data:
        # A model may run on a few made-up samples and fail on a batch of them all.
        return synthetic_guessing.SUITE_SAMPLES
    if RATING_METRIC in suite_source.checks.get("accuracy", ""):
        return _TRIAL_RATINGS
    return _TRIAL_SAMPLES


def _measure_memory_of_whole_sample(suite_source: SuiteSource, trial_samples: int, runner: ModelRunner) -> None:
    """Keep the memory check from measuring one frame of a model with no batch axis, if all models take a sample's."""
    if not take_memory_shapes_from_sample(suite_source, runner):
        return
    if _find_first_failure(suite_source, trial_samples, runner) is not None:
        drop_memory_shapes(suite_source)


def _drop_costly_recipe_beside_shipped_model(suite_source: SuiteSource, runner: ModelRunner) -> None:
    """Spare whoever has come to gate a shipped model another one that takes minutes to build, or rests on a guess."""
    if not suite_source.shipped or not suite_source.recipe_choices:
        return
    if suite_source.is_slow or _takes_long_to_quantize(suite_source, runner):
        reason = "that can take minutes"
    elif suite_source.has_guessed_scaling:
        reason = "it would be calibrated with the guessed scaling"
    else:
        return
    suite_source.recipe_choices = []
    suite_source.add_note(
        NoteKind.GAP,
        f"A recipe that quantizes the model, since {reason}. For one, run `harness init` without the shipped model.",
    )


def _takes_long_to_quantize(suite_source: SuiteSource, runner: ModelRunner) -> bool:
    if suite_source.model.file_bytes > _MAX_QUICK_BUILD_BYTES:
        return True
    return measure_sample_seconds(suite_source, runner) > _MAX_QUICK_SAMPLE_SECONDS


def _configure_without_data(suite_source: SuiteSource, error: HarnessError) -> None:
    """Set up a suite that has not even synthetic data. Its memory check gets made-up shapes where it needs them."""
    suite_source.add_note(
        NoteKind.WARNING,
        f"It gates no outputs, and so may miss a wrong bias or operator. {error.problem} {error.remedy}",
    )
    make_up_memory_shapes(suite_source)


def _add_reference_check(suite_source: SuiteSource, request: SuiteRequest, runner: ModelRunner) -> None:
    """Hold the original against its maker's outputs, if there are any, and warn if it disagrees with them."""
    model = suite_source.model
    folders = [folder for folder in (request.data, model.path.parent) if folder and holds_reference_outputs(folder)]
    if not folders or suite_source.export_folder:
        return
    arguments = suite_source.format_path(folders[0])
    if rounds_coarsely(model):
        arguments += f", min_snr_db={_ROUNDED_REFERENCE_DB}"
    source = f"checks.ReferenceOutputs({arguments})"
    trial_source = replace(suite_source, checks={ReferenceOutputs.name: source}, recipe_choices=[], shipped=None)
    (case,) = replace(trial_source.execute(), token="reference").iter_cases()
    try:
        observe(case, runner)
    except HarnessError as error:
        if error.bad_input:
            suite_source.add_note(NoteKind.GAP, f"Left out the maker's outputs. {error.problem} {error.remedy}")
            return
        suite_source.recipe_choices = []
        suite_source.add_note(
            NoteKind.WARNING,
            f"{error.problem} Until that is settled, the gate fails and records nothing. {error.remedy}",
        )
    suite_source.add_first_check(ReferenceOutputs.name, source)


def _list_optional_checks(suite_source: SuiteSource, error: HarnessError) -> set[str]:
    """Return the names of the checks that the suite can do without, if they fail with this error."""
    names = {"accuracy", "agreement", "memory"}
    if suite_source.has_synthetic_data:
        names.add("decoding")
    # Some weights cannot be read, such as those of a tree, but the suite can still gate the outputs. A weight that was
    # read and has a NaN is a fault of the model.
    if suite_source.dataset and error.bad_input:
        names.add("weights")
    return names


def _remove_failed_part(suite_source: SuiteSource, failure: _CaseFailure) -> None:
    """Take the recipe or the check that failed out of the suite. If the check is not optional, raise its error."""
    case, error = failure
    if case.recipe_name not in (ORIGINAL, SHIPPED):
        failed_recipe = suite_source.recipe_choices.pop(0)
        if any(choice.name == failed_recipe.name for choice in suite_source.recipe_choices):
            return
        removed_part = f"the {failed_recipe.name} recipe"
    elif case.check.name in _list_optional_checks(suite_source, error):
        removed_part = suite_source.checks.pop(case.check.name)
    else:
        raise error
    suite_source.add_note(NoteKind.GAP, f"Left out {removed_part}. {error.problem} {error.remedy}")


def _find_first_failure(suite_source: SuiteSource, sample_count: int, runner: ModelRunner) -> _CaseFailure | None:
    """Measure each case of the suite on a few samples, and return the first that raises an error."""
    suite = suite_source.execute()
    small_suite = replace(
        suite,
        calibration=_take_trial_samples(suite.calibration, sample_count),
        evaluation=_take_trial_samples(suite.evaluation, sample_count),
        # The runner knows a model by its suite's token and its recipe's name, which other tries have too.
        token=f"trial of {suite_source.format_source()}",
    )
    # The original comes before the recipe. A check that the suite cannot do without comes first, since data that do
    # not fit the model are no fault of another.
    cases = sorted(
        small_suite.iter_cases(), key=lambda case: (case.recipe_name != ORIGINAL, case.check.name not in _FIRST_CHECKS)
    )
    for case in cases:
        if case.check.name == ReferenceOutputs.name:
            continue  # It has been tried, and stays even if it fails.
        try:
            observe(case, runner)
        except HarnessError as error:
            return _CaseFailure(case, error)
    return None


def _take_trial_samples(dataset: Dataset | None, count: int) -> Dataset | None:
    if dataset is None:
        return None
    return take_at_most(dataset, count)
