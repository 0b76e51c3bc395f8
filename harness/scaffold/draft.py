"""The draft of a first suite: its data and the checks that suit them, before anything has been tried on those data.

`harness compare` takes its data from such a draft too, so both commands read `--data` alike.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar

from harness.analysis.compare.sampling import WRITTEN_TEXTS
from harness.core.errors import HarnessError
from harness.core.text import display_path
from harness.data.readers.test_data_sets import holds_test_data_sets
from harness.engine.inference import is_batch_failure
from harness.engine.runner import ModelRunner
from harness.language.layout import find_cached_decoder, is_causal_language_model
from harness.models.activation_rounding import ActivationRounding, find_activation_rounding
from harness.models.file import ModelFile, open_model
from harness.pipelines.exports import ENCODER, find_export_parts, is_export_folder
from harness.scaffold import synthetic_guessing
from harness.scaffold.annotated_data import find_annotated_data
from harness.scaffold.class_order import fit_class_order
from harness.scaffold.data_guessing import TextOptions, configure_with_data, find_tokenizer, is_text_file
from harness.scaffold.decoder_tokens import supply_decoder_tokens
from harness.scaffold.generation import configure_generation
from harness.scaffold.image_flags import ImageFlags, require_fitting_input
from harness.scaffold.input_flags import read_given_shapes, read_given_values
from harness.scaffold.language_model import configure_language_model, format_memory_check
from harness.scaffold.output_guessing import (
    RATING_METRIC,
    gives_embeddings,
    gives_one_rating,
    guess_agreement_metric,
    is_map,
    read_outputs,
    takes_images,
)
from harness.scaffold.parquet_guessing import find_shard_pattern
from harness.scaffold.side_inputs import supply_side_inputs
from harness.scaffold.source import NoteKind, ShippedModel, SuiteSource
from harness.scaffold.synthetic_shapes import Shapes
from harness.scaffold.tasks import configure_annotated_data

_MIN_MASK_SIDE = 64
# Each sample of an encoder and a decoder is a whole text to write, and each of a language model has large logits.
_SYNTHETIC_GENERATIONS = 2
_MAX_SYNTHETIC_PROMPTS = 8

_Result = TypeVar("_Result")


@dataclass(frozen=True)
class SuiteRequest:
    """What the user gave to `harness init` or to `harness compare`.

    Attributes:
        model: The file or folder of the model to gate.
        shipped: That of a second model, to hold against the first.
        data: The file or folder of the data. If it is None, `test_data_set_*` folders beside the model are used if
            there are any, and otherwise synthetic inputs.
        columns: The tokenizer and the columns to use if the data are text.
        images: What the flags say about the preparation of images.
        input_shapes: The shape of each synthetic input for which the user gave one.
        input_values: The number with which the user fills an input that the data do not give.
        synthetic_samples: The number of synthetic samples, or None for as many as suit the model.
        is_comparison: Whether the suite is only run once, so that its inputs need not be the same on every machine.
        may_shorten_windows: Whether a slow language model gets shorter windows of its text.
        is_unbatched: Whether the models get one sample at a time, since one has failed on a batch.
    """

    model: Path
    shipped: Path | None
    data: Path | None
    columns: TextOptions
    images: ImageFlags = field(default_factory=ImageFlags)
    input_shapes: Shapes = field(default_factory=dict)
    input_values: dict[str, float] = field(default_factory=dict)
    synthetic_samples: int | None = None
    is_comparison: bool = False
    may_shorten_windows: bool = True
    is_unbatched: bool = False


class NoSyntheticInputsError(HarnessError):
    """The error for a model that has no data, and runs on none of the synthetic inputs that were tried."""


def retry_unbatched(attempt: Callable[[SuiteRequest], _Result], request: SuiteRequest) -> _Result:
    """Return what `attempt` makes of a request. If a model fails on a batch, try again with one sample at a time."""
    try:
        return attempt(request)
    except HarnessError as error:
        if not is_batch_failure(error):
            raise
    return attempt(replace(request, is_unbatched=True))


def start_suite(request: SuiteRequest, target: Path) -> SuiteSource:
    """Return the source of a suite that has only its models, and the checks that need no data."""
    model = open_main_model(request.model)
    require_fitting_input(model, request.images)
    checks = {"weights": "checks.Weights()", "memory": "checks.Memory()"}
    suite_source = SuiteSource(target, model, checks=checks, image_flags=request.images)
    suite_source.given_shapes = read_given_shapes(model, request.input_shapes)
    suite_source.given_values = read_given_values(model, request.input_values)
    if request.is_unbatched:
        suite_source.batch_size = 1
        suite_source.add_note(NoteKind.FINDING, "A batch of several samples failed, so they run one at a time.")
    if request.shipped is not None:
        shipped = open_main_model(request.shipped)
        rounding = find_activation_rounding(shipped.reader.read_graph(shipped.path))
        path = request.shipped if is_export_folder(request.shipped) else shipped.path
        suite_source.shipped = ShippedModel(path, is_batch_dependent=rounding is ActivationRounding.DYNAMIC)
    return suite_source


def add_data(suite_source: SuiteSource, request: SuiteRequest, runner: ModelRunner) -> None:
    """Give a suite its data, and put the checks that need those in front of the others.

    Raises:
        NoSyntheticInputsError: The suite is then left with no data.
    """
    model = suite_source.model
    columns = request.columns
    data = find_data(request, model)
    if data is not None and request.input_shapes:
        raise HarnessError(
            f"--input-shapes is for synthetic inputs, but the model runs on {display_path(data)}.", "Leave it out."
        )
    if is_export_folder(request.model):
        configure_generation(suite_source, request.model, data, columns)
    elif data is not None and is_text_file(data) and columns.is_running_text and is_causal_language_model(model):
        column = columns.text[0] if columns.text else None
        tokenizer = find_tokenizer(model.path, data, columns)
        configure_language_model(suite_source, data, tokenizer, column, runner if request.may_shorten_windows else None)
    elif data is not None:
        _configure_output_checks(suite_source, data, columns)
        fit_class_order(suite_source, runner)
    if data is None:
        _configure_synthetic_checks(suite_source, runner, request)
    else:
        _refuse_unused_image_flags(suite_source, data)
        _refuse_unused_values(suite_source)
    if model.random_node:
        _configure_random_model(suite_source, model.random_node)


def find_data(request: SuiteRequest, model: ModelFile) -> Path | None:
    """Return the data that the user gave, or else the folder of any `test_data_set_*` folders beside the model."""
    if request.data is not None:
        return find_shard_pattern(request.data)
    if holds_test_data_sets(model.path.parent):
        return model.path.parent
    return None


def open_main_model(path: Path) -> ModelFile:
    """Open the model at a path. Of the export of an encoder and a decoder, that is the encoder."""
    parts = find_export_parts(path)
    if parts is None:
        return open_model(path)
    return open_model(parts[ENCODER])


def _refuse_unused_image_flags(suite_source: SuiteSource, data: Path) -> None:
    flags = suite_source.image_flags.list_given()
    if flags and not suite_source.has_image_data:
        raise HarnessError(
            f"{flags[0]} is for files of images, but the data {display_path(data)} go to the model as they are.",
            "Leave it out, or give a folder of images.",
        )


def _refuse_unused_values(suite_source: SuiteSource) -> None:
    if suite_source.given_values and suite_source.is_slow:
        raise HarnessError("--input-values is not for a model that writes text, once it has data.", "Leave it out.")


def _configure_synthetic_checks(suite_source: SuiteSource, runner: ModelRunner, request: SuiteRequest) -> None:
    model = suite_source.model
    sample_count = request.synthetic_samples
    has_cache = find_cached_decoder(model) is not None
    if suite_source.export_folder:
        sample_count = sample_count or (WRITTEN_TEXTS if request.is_comparison else _SYNTHETIC_GENERATIONS)
    elif has_cache or is_causal_language_model(model):
        sample_count = min(sample_count or _MAX_SYNTHETIC_PROMPTS, _MAX_SYNTHETIC_PROMPTS)
        suite_source.checks["memory"] = format_memory_check(model.path)
    try:
        synthetic_guessing.configure_synthetic_data(suite_source, runner, sample_count, request.is_comparison)
    except HarnessError as error:
        raise _explain_lack_of_inputs(model, request, error) from error
    if has_cache:
        suite_source.add_first_check("decoding", "checks.Decoding()")
    suite_source.add_first_check("fidelity", "checks.Fidelity()")


def _explain_lack_of_inputs(model: ModelFile, request: SuiteRequest, error: HarnessError) -> HarnessError:
    """Return the error for a model that fails on synthetic inputs. No suite is written if the user chose those."""
    remedy = "Give --data: an .npz file with an array for each input will do."
    if request.input_shapes or request.input_values:
        return HarnessError(f"The model does not run on such inputs. {error.problem}", remedy)
    if any(port.shape is None or None in port.shape for port in model.signature.inputs):
        remedy = f"{remedy} If only the sizes were guessed wrongly, give those with --input-shapes."
    problem = f"There are no data, and the model does not run on synthetic inputs. {error.problem}"
    return NoSyntheticInputsError(problem, remedy)


def _configure_random_model(suite_source: SuiteSource, node_name: str) -> None:
    finding = f"The node {node_name!r} draws random numbers"
    is_shipped_as_ir = suite_source.shipped is not None and open_main_model(suite_source.shipped.path).format == "ir"
    if suite_source.model.format == "ir" or is_shipped_as_ir:
        suite_source.add_note(NoteKind.WARNING, f"{finding}, so the gate may fail by chance.")
        return
    suite_source.runtime = "runtimes.OnnxRuntime(seed=0)"
    suite_source.add_note(
        NoteKind.FINDING, f"{finding}. A seed makes them repeatable, but two models may still draw different ones."
    )


def _configure_output_checks(suite_source: SuiteSource, data: Path, columns: TextOptions) -> None:
    model = suite_source.model
    suite_source.add_first_check("fidelity", "checks.Fidelity()")
    annotated = find_annotated_data(data, prefers_masks=_gives_masks(model))
    if annotated is not None:
        configure_annotated_data(suite_source, annotated)
    elif configure_with_data(suite_source, data, columns):
        metric_source = RATING_METRIC if gives_one_rating(model) else ""
        suite_source.add_first_check("accuracy", f"checks.Accuracy({metric_source})")
    else:
        metric = guess_agreement_metric(model)
        if metric is not None:
            suite_source.add_first_check("agreement", f"checks.Agreement({metric.source})")
            suite_source.guessed_decoder = metric.decoder
        elif takes_images(model) and not gives_embeddings(model):
            suite_source.add_note(
                NoteKind.GAP,
                "It gates no task metric, since no built-in one fits the outputs. "
                "To add one, list checks.Agreement with a metric that reads them, such as metrics.Top1(output=NAME) "
                "for classes or metrics.MeanAveragePrecision(decode=YOUR_FUNCTION) for objects.",
            )
    supply_side_inputs(suite_source)
    supply_decoder_tokens(suite_source)


def _gives_masks(model: ModelFile) -> bool:
    """Return whether a model's first output is a map of some detail. A detector's grid of cells is a coarse one."""
    output = read_outputs(model)[0]
    sides = sorted(size or _MIN_MASK_SIDE for size in (output.shape or ())[1:])
    return is_map(output) and sides[-2] >= _MIN_MASK_SIDE
