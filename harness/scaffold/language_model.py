"""The parts of a first suite that are particular to a language model: its windows, its checks and its recipes."""

from pathlib import Path

from harness.core.errors import HarnessError
from harness.core.text import display_path
from harness.data import Text
from harness.data.dataset import count_samples
from harness.engine.runner import ModelRunner
from harness.language.companions import read_decoder_config
from harness.models.file import ModelFile
from harness.models.graph import Graph, Node
from harness.recipes.validation import count_quantized_constants
from harness.scaffold.decoding_time import shorten_window
from harness.scaffold.source import NoteKind, RecipeSource, SuiteSource, format_literal

_PREFERRED_WINDOW = 512
_MIN_WINDOW = 8
_PREFERRED_CONTEXT = 4096
# A window takes seconds to decode, and this many show a fault clearly.
_EVALUATION_WINDOWS = 8
# `harness tune` and `harness blame` run on these.
_CALIBRATION_WINDOWS = 4

# The recipes to try, with the best first. Only weights are quantized, as is usual for such models.
_ONNX_RECIPE = RecipeSource("int4", ["int4 = recipes.WeightOnly(block_size=32)"])
_WIDE_ONNX_RECIPE = RecipeSource("int8", ["int8 = recipes.WeightOnly(bits=8, block_size=32)"])
_IR_RECIPES = [
    RecipeSource("int4", ["int4 = recipes.NncfWeights(bits=4, group_size=32)"]),
    RecipeSource("int8", ["int8 = recipes.NncfWeights()"]),
    RecipeSource("fp16", ["fp16 = recipes.Fp16()"]),
]


def format_memory_check(model_path: Path) -> str:
    """Write the memory check of a language model, with a context that stays within its positions."""
    max_positions = read_decoder_config(model_path).max_positions or _PREFERRED_CONTEXT
    return f"checks.Memory(context={min(_PREFERRED_CONTEXT, max_positions)})"


def configure_language_model(
    suite_source: SuiteSource, text: Path, tokenizer: Path, column: str | int | None, runner: ModelRunner | None
) -> None:
    """Give the suite of a language model its windows of a text, its checks, and its recipes to try.

    Args:
        suite_source: The suite so far.
        text: The file of the text.
        tokenizer: The model's `tokenizer.json`.
        column: The column of the text, if the file is a table and the user named one.
        runner: The runner on which the models are timed, or None if slow models must not get shorter windows.
    """
    model = suite_source.model
    window, token_count = _choose_window(suite_source, text, tokenizer, column)
    if runner is not None:
        window = shorten_window(window, suite_source, runner)
    window_count = token_count // window
    arguments = [suite_source.format_path(text), suite_source.format_path(tokenizer)]
    if column is not None:
        arguments.append(f"text={format_literal(column)}")
    suite_source.dataset = f"data.Text({', '.join(arguments)}, window={window})"

    suite_source.calibration_samples = min(window_count // 3, _CALIBRATION_WINDOWS)
    if window_count > _EVALUATION_WINDOWS + _CALIBRATION_WINDOWS:
        kept_count = _EVALUATION_WINDOWS + _CALIBRATION_WINDOWS
        suite_source.dataset += f".split({kept_count})[0]"
        suite_source.add_note(
            NoteKind.FINDING,
            f"It takes {kept_count} of the text's {window_count:,} windows, so that a run is quick. More make the "
            "figures steadier.",
        )
    suite_source.checks = {
        "accuracy": "checks.Accuracy(metrics.Perplexity())",
        "decoding": "checks.Decoding()",
        "weights": "checks.Weights()",
        "memory": format_memory_check(model.path),
    }
    suite_source.recipe_choices = _list_recipes(model)


def _list_recipes(model: ModelFile) -> list[RecipeSource]:
    graph = model.reader.read_graph(model.path)
    if count_quantized_constants(graph) > 0:
        return []
    if model.format == "ir":
        return list(_IR_RECIPES)
    products = [node for node in graph.steps if node.op in ("MatMul", "Gemm")]
    if not products:  # A merged export has them inside an If.
        return [_ONNX_RECIPE, _WIDE_ONNX_RECIPE]
    # The layer that scores the words suffers most from 4 bits. It often shares the embedding, and then costs no bytes.
    options = f"block_size=32, nodes_to_exclude=[{format_literal(_find_output_layer(graph, products).name)}]"
    return [RecipeSource("int4", [f"int4 = recipes.WeightOnly({options})"]), _ONNX_RECIPE, _WIDE_ONNX_RECIPE]


def _find_output_layer(graph: Graph, products: list[Node]) -> Node:
    """Return the matrix product that no other one follows."""
    earlier_tensors: set[str] = set()
    for node in reversed(graph.steps):
        if node in products or earlier_tensors.intersection(node.outputs):
            earlier_tensors.update(node.reads)
    return next(node for node in products if earlier_tensors.isdisjoint(node.outputs))


def _choose_window(suite_source: SuiteSource, text: Path, tokenizer: Path, column: str | int | None) -> tuple[int, int]:
    """Return a window that both the model's positions and the text are long enough for, and the text's length."""
    model = suite_source.model
    window = min(_PREFERRED_WINDOW, read_decoder_config(model.path).max_positions or _PREFERRED_WINDOW)
    tokens = next(port for port in model.signature.inputs if port.name == "input_ids")
    if tokens.shape and tokens.shape[-1]:
        window = tokens.shape[-1]

    def count_windows(length: int) -> int:
        return count_samples(Text(text.absolute(), tokenizer.absolute(), text=column, window=length), Path.cwd())

    # This gives the length of the text closely enough, and any error about its file.
    token_count = _MIN_WINDOW * count_windows(_MIN_WINDOW)
    while window > token_count:
        window //= 2
    if window < 2:
        raise HarnessError(f"The model {display_path(model.path)} has room for only one token.", "Export it again.")
    return window, token_count
