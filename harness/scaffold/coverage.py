"""The closing words of `harness init`: what the new suite gates, what was guessed, and what is not gated yet."""

from typing import NamedTuple

from harness.core.names import ORIGINAL
from harness.scaffold.source import NoteKind, SuiteSource

_WHAT_CHECKS_GATE = {
    "reference": "the original's outputs against those of its maker",
    "accuracy": "the task's metric",
    "agreement": "the task's metric, with the original's predictions as labels",
    "fidelity": "the outputs",
    "decoding": "decoding token by token through the cache",
    "weights": "each layer's weight and the interface",
    "memory": "the size and the peak memory",
}


class Coverage(NamedTuple):
    """Sentences about a new suite, by what they tell. The fields are keys of the command's JSON."""

    gated: list[str]
    guessed: list[str]
    not_gated: list[str]
    warnings: list[str]


def describe_coverage(suite_source: SuiteSource) -> Coverage:
    """Say what a suite gates and what it does not."""

    def list_notes(kind: NoteKind) -> list[str]:
        return [note.text for note in suite_source.notes if note.kind is kind]

    models = ", ".join([ORIGINAL, *suite_source.recipe_names])
    subjects = "; ".join(_WHAT_CHECKS_GATE[name] for name in suite_source.checks)
    gated = [f"For {models}: {subjects}."]
    if suite_source.has_synthetic_data:
        gated.append("There are no data, so it runs on synthetic inputs. Most wrong biases and operators show there.")
    gaps = list_notes(NoteKind.GAP)
    return Coverage(
        gated=gated + list_notes(NoteKind.FINDING),
        guessed=list_notes(NoteKind.GUESS),
        not_gated=gaps + _list_usual_gaps(suite_source, gaps),
        warnings=list_notes(NoteKind.WARNING),
    )


def _list_usual_gaps(suite_source: SuiteSource, noted_gaps: list[str]) -> list[str]:
    gaps = []
    has_noted_metric = any("metric" in gap or "accuracy" in gap.lower() for gap in noted_gaps)
    if suite_source.has_synthetic_data:
        gaps.append("Quality on real inputs, of which synthetic ones say little. Give --data, with labels if you can.")
    elif suite_source.dataset and "accuracy" not in suite_source.checks and not has_noted_metric:
        gaps.append("Accuracy, since no labels were found that fit the outputs.")
    if suite_source.shipped is None:
        gaps.append("The file that you ship, if it is another. Give it after the model: harness init MODEL SHIPPED.")
    gaps.append("Speed. Add checks.Latency() where the gate has an idle machine.")
    return gaps
