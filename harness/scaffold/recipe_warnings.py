"""The warnings of `harness init` for a recipe that measures well, but may still be ruined where it is used."""

from harness.analysis.compare.comparison import ModelComparer
from harness.analysis.compare.findings import ComparedData, Comparison
from harness.analysis.compare.grading import judge_output, judge_worst_slice
from harness.analysis.compare.in_use import describe_kernel_loss, describe_model_in_use, is_poor_on_this_processor
from harness.analysis.compare.sampling import SampleLimit
from harness.analysis.compare.verdict import reach_verdict
from harness.engine.runner import ModelRunner
from harness.models.states import find_next_states
from harness.models.varying_shapes import find_varying_outputs
from harness.recipes import Static
from harness.scaffold.comparing import find_mask_token_for_texts, make_decoder
from harness.scaffold.draft import SuiteRequest
from harness.scaffold.lifelike.masked_words import mask_one_word
from harness.scaffold.measured_suite import MEASURED_SAMPLES, declare_measured_suite
from harness.scaffold.source import NoteKind, SuiteSource
from harness.suite import SuiteDeclaration

_MAX_USUAL_SIZE_SHARE = 0.8
# With fewer bytes of weights, their scales and biases can take most of the room.
_MIN_BYTES_FOR_SAVING = 16 << 10
_MAX_CHANGED_SHARE = 0.1


def warn_of_recipe(suite_source: SuiteSource, request: SuiteRequest, runner: ModelRunner) -> None:
    """Add a note for each doubt about the suite's recipe, if it has one."""
    if not suite_source.recipe_choices:
        return
    name = suite_source.recipe_choices[0].name
    suite = declare_measured_suite(suite_source)
    if not suite.is_pipeline:
        _note_small_saving(suite_source, suite, name, runner)
    if not suite_source.is_slow:
        comparison = _compare_with_original(suite_source, suite, request, runner)
        _warn_of_hidden_harm(suite_source, name, comparison)
        _warn_of_saturation(suite_source, name, comparison)
    _warn_of_unproven_calibration(suite_source, suite, name)


def _note_small_saving(suite_source: SuiteSource, suite: SuiteDeclaration, name: str, runner: ModelRunner) -> None:
    """Say so if the recipe leaves most of the model as it is, as static quantization does with recurrent layers."""
    original = suite_source.model
    quantized = runner.get_or_build_model(suite, name).file
    # In a small file, the nodes that quantize can take more room than the weights.
    original_weight_bytes = original.reader.count_weight_bytes(original.path)
    quantized_weight_bytes = quantized.reader.count_weight_bytes(quantized.path)
    is_hardly_smaller = quantized_weight_bytes > _MAX_USUAL_SIZE_SHARE * original_weight_bytes
    if is_hardly_smaller and original_weight_bytes > _MIN_BYTES_FOR_SAVING:
        share = quantized.file_bytes / original.file_bytes
        suite_source.add_note(
            NoteKind.FINDING,
            f"Its file is still {share:.0%} of the original's size. Most of its weights stay in float.",
        )


def _compare_with_original(
    suite_source: SuiteSource, suite: SuiteDeclaration, request: SuiteRequest, runner: ModelRunner
) -> Comparison:
    """Compare the recipe's model as `harness compare` would, which masks a word for a model that fills in gaps."""
    name = suite_source.recipe_choices[0].name
    data = ComparedData(f"the data of {name}", is_synthetic=False, is_lifelike=True)
    built_model = runner.get_or_build_model(suite, name).file
    mask_token = find_mask_token_for_texts(request, suite_source)
    if mask_token is not None:
        suite = mask_one_word(suite, mask_token)
    decode = make_decoder(suite_source.model)
    return ModelComparer(suite, built_model.path, data, SampleLimit(MEASURED_SAMPLES), runner, decode).comparison


def _warn_of_hidden_harm(suite_source: SuiteSource, name: str, comparison: Comparison) -> None:
    """Warn if `harness compare` finds harm that a sound ratio hides, as that of scores which are lost beside boxes."""
    if comparison.objects is None and find_varying_outputs(suite_source.model):
        return  # One box more or less would count as harm.
    verdict = reach_verdict(comparison)
    output = verdict.output
    if output is None:
        return
    changed_share = output.top_class_changed or 0
    if not verdict.is_sound:
        judgement = judge_worst_slice(output) or judge_output(output, comparison)
        finding = f"Its {output.worst_slice or output.output!r} is {judgement.words}."
    elif changed_share > _MAX_CHANGED_SHARE and output.texts is None:
        finding = f"It changes {changed_share:.0%} of the original's answers."
    else:
        return
    suite_source.add_note(
        NoteKind.WARNING,
        f"The {name} recipe may be ruined although its ratio is sound. {finding} Measure its accuracy before you ship "
        "it, or look for a better one with `harness tune`.",
    )


def _warn_of_saturation(suite_source: SuiteSource, name: str, comparison: Comparison) -> None:
    if not is_poor_on_this_processor(comparison):
        return
    suite_source.add_note(
        NoteKind.WARNING,
        f"The model of the {name} recipe is {describe_model_in_use(comparison)} {describe_kernel_loss(comparison)}",
    )


def _warn_of_unproven_calibration(suite_source: SuiteSource, suite: SuiteDeclaration, name: str) -> None:
    """Warn if the recipe is calibrated on inputs that may be unlike those of an application."""
    if suite_source.has_guessed_scaling and "accuracy" not in suite_source.checks:
        suite_source.add_note(
            NoteKind.WARNING,
            f"The {name} recipe is calibrated with the guessed scaling. If the model takes another, such as pixels "
            "from 0 to 255, the recipe is ruined however well it measures here. Set `scale`, `mean` and `std` in the "
            "suite before you refresh, or write it again with those flags.",
        )
    state = next(iter(find_next_states(suite_source.model)), None)
    if state is not None and isinstance(suite.recipes[name], Static):
        suite_source.add_note(
            NoteKind.WARNING,
            f"The model gives the next value of its input {state!r}, and the {name} recipe is calibrated only on those "
            "in your data. Unless these come from all steps of real runs, the recipe may be ruined after the first "
            "step, however well it measures here. recipes.Dynamic() needs no calibration.",
        )
