"""The longest window of text that a language model and its shipped copy decode in a bearable time.

A model's size does not tell. ONNX Runtime unpacks some quantized weights again for each token, which can take ten times
as long as the float model does.
"""

from harness.analysis.compare.sampling import SLOW_SAMPLES
from harness.core.errors import HarnessError
from harness.engine.runner import ModelRunner
from harness.language.layout import TOKENS, find_cached_decoder
from harness.models.file import ModelFile
from harness.scaffold.source import NoteKind, SuiteSource
from harness.scaffold.synthetic_trial import start_trial

_SECONDS_FOR_DECODING = 120
_MIN_WINDOW = 32
# A smaller model is never that slow, so it is not loaded to find out.
_MIN_TIMED_BYTES = 100 << 20
# A pass over two tokens takes about as long as one step of decoding.
_STEP_SHAPES = {TOKENS: (1, 2)}


def shorten_window(window: int, suite_source: SuiteSource, runner: ModelRunner) -> int:
    """Halve a window until the models decode a few of its size in about two minutes. A note says if it shrank."""
    original = suite_source.model
    if original.file_bytes < _MIN_TIMED_BYTES or find_cached_decoder(original) is None:
        return window
    seconds_by_name = {"the original": _measure_step_seconds(original, "the original", runner)}
    shipped = suite_source.open_shipped_file()
    if shipped is not None:
        seconds_by_name["the shipped model"] = _measure_step_seconds(shipped, "the shipped model", runner)
    step_seconds = sum(seconds_by_name.values())

    short_window = window
    while short_window // 2 >= _MIN_WINDOW and _count_steps(short_window) * step_seconds > _SECONDS_FOR_DECODING:
        short_window //= 2
    if short_window < window:
        times = " and ".join(f"{seconds:.2g} s in {name}" for name, seconds in seconds_by_name.items())
        suite_source.add_note(
            NoteKind.GUESS,
            f"A token takes {times}, so a window has {short_window} tokens in place of {window}. "
            "That makes the figures less steady, and hides a fault that needs a longer text.",
        )
    return short_window


def _count_steps(window: int) -> int:
    """Return the number of tokens that a comparison decodes, which is the second half of each window."""
    return SLOW_SAMPLES * window // 2


def _measure_step_seconds(model: ModelFile, name: str, runner: ModelRunner) -> float:
    try:
        trial = start_trial(model, name, runner, is_comparison=False)
        return trial.run(_STEP_SHAPES, {}).seconds
    except HarnessError:
        return 0  # The suite meets any real fault again, and explains it.
