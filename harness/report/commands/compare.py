"""The output of `harness compare`, which fits one screen and starts with the answer."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from harness.analysis.compare.comparison import BytesChange, Comparison
from harness.analysis.compare.outputs import LOST_SLICE_DB, MAX_SNR_DB, OutputChange
from harness.checks.poor_models import MAX_SOUND_KL, describe_divergence
from harness.core.quantities import format_bytes
from harness.core.text import escape_unprintable, pluralize
from harness.report.commands.verdict_words import describe_in_words
from harness.report.figures import ABSENT, format_db
from harness.report.table import align_columns

_MAX_OUTPUTS = 6
_MAX_LAYERS = 5
_MAX_PHRASES = 4


def format_answer(comparison: Comparison, verbose: bool) -> str:
    """Write the first part of the report, which is how far the outputs moved. It is known long before the rest."""
    return _join([[_describe_data(comparison)], _format_outputs(comparison, verbose), _format_decoding(comparison)])


def format_details(comparison: Comparison, gate_command: str, verbose: bool) -> str:
    """Write the layers, the other changes, any notes, and the command that makes a gate of the comparison."""
    notes = [line for note in comparison.notes for line in note.splitlines()]
    gate = [f"To make this a gate: {gate_command}"]
    return _join([_format_layers(comparison, verbose), _format_changes(comparison, verbose), notes, gate])


def _join(paragraphs: Sequence[Sequence[str]]) -> str:
    return "\n\n".join("\n".join(map(escape_unprintable, lines)) for lines in paragraphs if lines)


def comparison_to_dict(comparison: Comparison, gate_command: str) -> dict[str, Any]:
    """Return the output of `--json`."""
    peak = comparison.peak_activation_bytes
    return {
        "data": comparison.data,
        "synthetic": comparison.is_synthetic,
        "samples": comparison.samples,
        "outputs": [
            {**asdict(output), "words": describe_in_words(output, comparison)} for output in comparison.outputs
        ],
        "problem": str(comparison.problem) if comparison.problem else None,
        "decoding": dict(comparison.decoding),
        "layers": [asdict(layer) for layer in comparison.layers],
        "interface": comparison.interface,
        "weights": comparison.weights,
        "file_bytes": list(comparison.file_bytes),
        "peak_activation_bytes": list(peak) if peak else None,
        "notes": comparison.notes,
        "gate": gate_command,
    }


def _describe_data(comparison: Comparison) -> str:
    if comparison.is_synthetic:
        noun = "synthetic sentence" if comparison.has_made_up_texts else "synthetic sample"
        return f"On {pluralize(comparison.samples, noun)}, since no --data is given:"
    return f"On {pluralize(comparison.samples, 'sample')} of {comparison.data}:"


def _format_outputs(comparison: Comparison, verbose: bool) -> list[str]:
    if comparison.problem is not None:
        return ["The outputs of the two models cannot be compared.", *comparison.problem.problem.splitlines()]
    outputs = comparison.outputs
    if not verbose and len(outputs) > _MAX_OUTPUTS:
        outputs = sorted(outputs, key=lambda output: output.snr_db)[:_MAX_OUTPUTS]
    has_classes = any(output.top_class_changed is not None for output in outputs)
    rows = [["output", "SNR, dB", "top class changed", "that is"]]
    for output in outputs:
        rows.append(
            [output.output, _format_ratio(output), _format_flips(output), describe_in_words(output, comparison)]
        )
        if output.worst_slice is not None and output.worst_slice_snr_db is not None:
            state = "lost" if output.worst_slice_snr_db < LOST_SLICE_DB else "far off"
            rows.append([output.worst_slice, format_db(output.worst_slice_snr_db), "", f"{state} beside larger values"])
    if has_classes:
        lines = align_columns(rows, right=(1, 2))
    else:
        lines = align_columns([[name, ratio, words] for name, ratio, _, words in rows], right=(1,))
    if len(outputs) < len(comparison.outputs):
        lines.append(f"... and {len(comparison.outputs) - len(outputs):,} closer ones, which -v shows")
    return lines


def _format_ratio(output: OutputChange) -> str:
    # The share that changed, in the next column, is all that there is to say of classes or texts.
    if output.is_discrete:
        return ABSENT
    if output.snr_db >= MAX_SNR_DB:
        return f"{MAX_SNR_DB:g}+"
    return format_db(output.snr_db)


def _format_flips(output: OutputChange) -> str:
    if output.top_class_changed is None:
        return ABSENT
    return f"{output.top_class_changed:.1%}"


def _format_decoding(comparison: Comparison) -> list[str]:
    figures = comparison.decoding
    if "kl" not in figures:
        return []
    lines = [
        f"Decoding token by token, it picks the same token {figures['same_top']:.1%} of the time. "
        f"Its kl is {figures['kl']:.2g} nats."
    ]
    if "cache_kl" in figures:
        lines.append(f"Its full pass and its cached decoding differ by a cache_kl of {figures['cache_kl']:.2g} nats.")
    name, divergence = describe_divergence(figures)
    if divergence > MAX_SOUND_KL:
        lines.append(f"That is far off, so check its perplexity. A sound model has a {name} under {MAX_SOUND_KL:g}.")
    else:
        lines.append(f"That is within the {MAX_SOUND_KL:g} of a sound model.")
    return lines


def _format_layers(comparison: Comparison, verbose: bool) -> list[str]:
    layers = [layer for layer in comparison.layers if layer.share]
    if not layers:
        return []
    shown_layers = layers if verbose else layers[:_MAX_LAYERS]
    rows = [["layer", "op type", "share of the noise"]]
    rows += [[layer.layer, layer.op_type, f"{layer.share:.1%}"] for layer in shown_layers]
    lines = align_columns(rows, right=(2,))
    hidden_layers = layers[len(shown_layers) :]
    if hidden_layers:
        hidden_share = sum(layer.share for layer in hidden_layers)
        lines.append(f"... and {len(hidden_layers):,} more with {hidden_share:.1%}, which -v shows")
    return lines


def _format_changes(comparison: Comparison, verbose: bool) -> list[str]:
    rows = _format_phrases("interface", comparison.interface, "the same", verbose)
    rows += _format_phrases("weights", comparison.weights, "the same types and statistics", verbose)
    rows.append(["size", _format_bytes_change(comparison.file_bytes)])
    if comparison.peak_activation_bytes is not None:
        rows.append(["peak memory", f"{_format_bytes_change(comparison.peak_activation_bytes)} of activations"])
    return align_columns(rows)


def _format_phrases(label: str, phrases: Sequence[str] | None, if_none: str, verbose: bool) -> list[list[str]]:
    """Return a row for each phrase, with the label in the first."""
    if phrases is None:
        return []
    shown_phrases = list(phrases if verbose else phrases[:_MAX_PHRASES])
    if len(shown_phrases) < len(phrases):
        shown_phrases.append(f"... and {len(phrases) - len(shown_phrases):,} more, which -v shows")
    first_phrase, *other_phrases = shown_phrases or [if_none]
    return [[label, first_phrase], *(["", phrase] for phrase in other_phrases)]


def _format_bytes_change(change: BytesChange) -> str:
    text = f"{format_bytes(change.first)} → {format_bytes(change.second)}"
    if not change.first or change.first == change.second:
        return text
    return f"{text} ({change.second / change.first - 1:+.0%})"
