"""The first suite for a model, which `harness init` writes.

The suite starts with every check that suits the data, and with a recipe if one suits the model. It is then tried on a
few samples. Each part that fails is left out with a note, and the rest is tried again, so that the user's first run
works.
"""

import tempfile
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from harness.core.errors import HarnessError
from harness.core.names import ORIGINAL
from harness.data.dataset import Dataset, count_samples, take_at_most
from harness.data.readers.test_data_sets import holds_test_data_sets
from harness.engine.jobs.executors import Executors
from harness.engine.observing import observe
from harness.engine.runner import ModelRunner
from harness.language.layout import is_causal_language_model
from harness.models.file import ModelFile, open_model
from harness.models.graph import Graph
from harness.models.operands import CLASSICAL_MODEL_OPS
from harness.pipelines.exports import ENCODER, find_export_parts, is_export_folder
from harness.recipes.validation import count_quantized_constants
from harness.scaffold.annotated_data import find_annotated_data
from harness.scaffold.data_guessing import (
    TextOptions,
    configure_with_data,
    configure_without_data,
    find_tokenizer,
    is_text_file,
)
from harness.scaffold.generation import configure_generation
from harness.scaffold.language_model import configure_language_model
from harness.scaffold.output_guessing import guess_agreement_metric, is_map, read_outputs
from harness.scaffold.source import RecipeSource, SuiteSource
from harness.scaffold.tasks import configure_annotated_data
from harness.suite import Case, SuiteDeclaration, get_declaration

# The number of samples on which the suite is tried.
_TRIAL_SAMPLES = 4
_TRIAL_WINDOWS = 1
_FIRST_CHECKS = ("fidelity", "decoding")
_MAX_CALIBRATION_SAMPLES = 128
_MIN_MASK_SIDE = 64

# The source lines of the int8 recipe. The plain options suit convolutional networks, but cost a transformer much of its
# score.
_PLAIN_RECIPE = RecipeSource("int8", ["int8 = recipes.Static(per_channel=True)"])
_TRANSFORMER_RECIPE = RecipeSource(
    "int8",
    [
        'int8 = recipes.Static(op_types_to_quantize=["MatMul", "Gemm"], matmul_const_b_only=True, per_channel=True,',
        '                      op_types_to_exclude_output_quantization=["MatMul", "Gemm"],',
        "                      smooth_quant=True, smooth_quant_alpha=0.8)",
    ],
)


class _CaseFailure(NamedTuple):
    """A case, which is one check of one recipe's model, and the error that it raised when it was tried."""

    case: Case
    error: HarnessError


def build_first_suite(
    model_path: Path, data: Path | None, columns: TextOptions, target: Path, progress: Callable[[str], None]
) -> SuiteSource:
    """Work out a suite that runs for this model, and return its source and notes. The caller writes the file.

    Args:
        model_path: The file or folder of the model to gate.
        data: The file or folder of the data. If it is None, `test_data_set_*` folders beside the model are used if
            there are any.
        columns: The tokenizer and the columns to use if the data are text.
        target: The file that the suite will be written to. The paths in the suite start there.
        progress: A function that shows the user a line about the work in hand.

    Raises:
        HarnessError: If a part fails that the suite cannot do without, as when the data do not fit the model.
    """
    model = open_main_model(model_path)
    if data is None and holds_test_data_sets(model.path.parent):
        data = model.path.parent

    suite_source = SuiteSource(target, model, checks={"weights": "checks.Weights()", "memory": "checks.Memory()"})
    optional_checks = {"accuracy", "agreement", "memory"}
    trial_samples = _TRIAL_SAMPLES
    if is_export_folder(model_path):
        configure_generation(suite_source, model_path, data, columns)
        trial_samples = _TRIAL_WINDOWS
    elif data is None:
        configure_without_data(suite_source)
    elif is_text_file(data) and columns.is_running_text and is_causal_language_model(model):
        column = columns.text[0] if columns.text else None
        configure_language_model(suite_source, data, find_tokenizer(model.path, data, columns), column)
        trial_samples = _TRIAL_WINDOWS
    else:
        _configure_output_checks(suite_source, data, columns)
        if model.random_node:
            suite_source.notes.append(
                f"The node {model.random_node!r} draws random numbers, so the gate may fail by chance."
            )
        # The weights of a classical model cannot be read, but with data the suite can still gate its outputs.
        if _is_classical(model):
            optional_checks.add("weights")

    while failure := _find_first_failure(suite_source, trial_samples, progress):
        _remove_failed_part(suite_source, failure, optional_checks)
    if not suite_source.recipe_choices:
        suite_source.checks.pop("agreement", None)  # It would hold the original against itself.
    if suite_source.shows_accuracy_hint:
        suite_source.notes.append("It gates no task metric yet. A comment in the suite shows where your function goes.")
    return suite_source


def open_main_model(path: Path) -> ModelFile:
    """Open the model at a path. Of the export of an encoder and a decoder, that is the encoder."""
    parts = find_export_parts(path)
    if parts is None:
        return open_model(path)
    return open_model(parts[ENCODER])


def _configure_output_checks(suite_source: SuiteSource, data: Path, columns: TextOptions) -> None:
    """Give the suite its dataset and its recipe, and put the checks that need data in front of the others."""
    model = suite_source.model
    suite_source.add_first_check("fidelity", "checks.Fidelity()")
    annotated = find_annotated_data(data, prefers_masks=_gives_masks(model))
    if annotated is not None:
        configure_annotated_data(suite_source, annotated)
    elif configure_with_data(suite_source, data, columns):
        suite_source.add_first_check("accuracy", "checks.Accuracy()")
    else:
        metric = guess_agreement_metric(model, takes_images=_takes_images(model))
        if metric is not None:
            suite_source.add_first_check("agreement", f"checks.Agreement({metric})")
        elif _takes_images(model):
            suite_source.notes.append(
                "It gates no task metric, since the data have no labels and the outputs do not show the task. "
                "To add one, list a check such as checks.Agreement(metrics.MeanAveragePrecision(decode=YOUR_FUNCTION))."
            )
    _add_recipe(suite_source)


def _takes_images(model: ModelFile) -> bool:
    return any(port.shape is not None and len(port.shape) == 4 for port in model.signature.inputs)


def _gives_masks(model: ModelFile) -> bool:
    """Return whether a model's first output is a map of some detail. A detector's grid of cells is a coarse one."""
    output = read_outputs(model)[0]
    sides = sorted(size or _MIN_MASK_SIDE for size in (output.shape or ())[1:])
    return is_map(output) and sides[-2] >= _MIN_MASK_SIDE


def _add_recipe(suite_source: SuiteSource) -> None:
    """Add an int8 recipe that is calibrated on a third of the samples, if the model is a float ONNX model."""
    suite = _execute_source(suite_source)
    assert suite.evaluation is not None  # The suite has no recipe yet, so all of its samples are evaluation data.
    sample_count = count_samples(suite.evaluation, suite.root)
    suite_source.calibration_samples = min(sample_count // 3, _MAX_CALIBRATION_SAMPLES)

    model = suite_source.model
    graph = model.reader.read_graph(model.path)
    if model.format != "onnx" or suite_source.calibration_samples == 0:
        return
    if count_quantized_constants(graph) > 0:
        return
    if _looks_like_transformer(graph):
        # The model may not be a transformer after all, so the plain recipe gets a try too.
        suite_source.recipe_choices = [_TRANSFORMER_RECIPE, _PLAIN_RECIPE]
    else:
        suite_source.recipe_choices = [_PLAIN_RECIPE]


def _looks_like_transformer(graph: Graph) -> bool:
    """Return whether the graph has a Softmax inside it, as attention does. One that gives an output does not count."""
    return any(node.op == "Softmax" and node.outputs[0] not in graph.outputs for node in graph.nodes)


def _is_classical(model: ModelFile) -> bool:
    """Return whether the model has a node such as a tree ensemble or an SVM, whose weights are attributes."""
    graph = model.reader.read_graph(model.path)
    return any(node.op in CLASSICAL_MODEL_OPS for node in graph.all_nodes)


def _remove_failed_part(suite_source: SuiteSource, failure: _CaseFailure, optional_checks: set[str]) -> None:
    """Take the recipe or the check that failed out of the suite. If the check is not optional, raise its error."""
    case, error = failure
    if case.recipe_name != ORIGINAL:
        failed_recipe = suite_source.recipe_choices.pop(0)
        if any(choice.name == failed_recipe.name for choice in suite_source.recipe_choices):
            return
        removed_part = f"the {failed_recipe.name} recipe"
    elif case.check.name in optional_checks:
        removed_part = suite_source.checks.pop(case.check.name)
    else:
        raise error
    suite_source.notes.append(f"Left out {removed_part}. {error.problem} {error.remedy}")


def _find_first_failure(
    suite_source: SuiteSource, sample_count: int, progress: Callable[[str], None]
) -> _CaseFailure | None:
    """Measure each case of the suite on a few samples, and return the first that raises an error."""
    suite = _execute_source(suite_source)
    small_suite = replace(
        suite,
        calibration=_take_trial_samples(suite.calibration, sample_count),
        evaluation=_take_trial_samples(suite.evaluation, sample_count),
    )
    # The original comes before the recipe. A check that the suite cannot do without comes first, since data that do
    # not fit the model are no fault of another.
    cases = sorted(
        small_suite.iter_cases(), key=lambda case: (case.recipe_name != ORIGINAL, case.check.name not in _FIRST_CHECKS)
    )
    with tempfile.TemporaryDirectory(prefix="harness-") as folder, closing(Executors()) as executors:
        runner = ModelRunner(Path(folder), progress, executors=executors)
        for case in cases:
            try:
                observe(case, runner)
            except HarnessError as error:
                return _CaseFailure(case, error)
    return None


def _take_trial_samples(dataset: Dataset | None, count: int) -> Dataset | None:
    if dataset is None:
        return None
    return take_at_most(dataset, count)


def _execute_source(suite_source: SuiteSource) -> SuiteDeclaration:
    """Run the suite's source as if it were in its file, and return the suite that it declares.

    That way, what is tried is the very text that will be written. It is safe to run, because all that the user gave is
    in it as literals.
    """
    namespace: dict[str, Any] = {"__name__": "first_suite", "__file__": str(suite_source.target.absolute())}
    code = compile(suite_source.format_source(), str(suite_source.target), "exec")
    exec(code, namespace)
    return get_declaration(namespace["suite"])
