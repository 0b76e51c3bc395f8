"""The output of `harness compare`, which fits one screen and starts with the answer."""

import math
from collections.abc import Sequence

from harness.analysis.compare.accuracy import PERPLEXITY, AccuracyChange
from harness.analysis.compare.advice import suggest_next_step
from harness.analysis.compare.findings import BytesChange, Comparison
from harness.analysis.compare.grades import Grade
from harness.analysis.compare.grading import judge_output, judge_worst_slice
from harness.analysis.compare.in_use import describe_model_in_use, is_far_worse_on_this_processor
from harness.analysis.compare.objects import MIN_SCORE, ObjectChange
from harness.analysis.compare.outputs import MAX_SNR_DB, OutputChange
from harness.analysis.compare.verdict import reach_verdict
from harness.checks.pairing import OutputShapeError
from harness.checks.poor_models import MAX_SOUND_KL, describe_divergence
from harness.core.errors import HarnessError
from harness.core.quantities import format_bytes, format_number
from harness.core.text import escape_unprintable, pluralize
from harness.report.figures import ABSENT, format_db
from harness.report.table import align_columns

_MAX_OUTPUTS = 6
_MAX_LAYERS = 5
_MAX_PHRASES = 4
_MAX_NAME_LENGTH = 40
_MAX_LAYER_NAME_LENGTH = 90
_ERROR_DIGITS = 2
_MIN_NOTABLE_CACHE_KL = 0.1


def format_answer(comparison: Comparison, verbose: bool) -> str:
    """Write the first part of the report, which ends with the verdict. It is known long before the rest."""
    in_use = comparison.in_use
    outputs = _format_outputs(in_use, verbose)
    figures = [*_format_decoding(in_use), *_format_objects(in_use.objects), *_format_accuracy(in_use.accuracy)]
    verdict = [_format_verdict(comparison, verbose), *_split_lines(comparison.notes)]
    return _join([[_describe_data(comparison)], outputs, figures, verdict])


def format_details(comparison: Comparison, gate_command: str, verbose: bool) -> str:
    """Write the layers, the other changes, any notes, and the command that makes a gate of the comparison."""
    notes = _split_lines(comparison.detail_notes)
    layers = _format_layers(comparison, verbose)
    next_step = suggest_next_step(comparison)
    if next_step is not None:
        layers.append(next_step)
    return _join([layers, _format_changes(comparison, verbose), notes, _format_gate(comparison, gate_command)])


def format_file_changes(comparison: Comparison, verbose: bool) -> str:
    """Write what the files alone show, for models that could not be run."""
    return _join([["The outputs are not compared. The files differ as follows:"], _format_changes(comparison, verbose)])


def _format_gate(comparison: Comparison, gate_command: str) -> list[str]:
    if comparison.problem is not None:
        return []  # No gate takes a model whose outputs cannot be compared.
    line = f"To make this a gate: {gate_command}"
    grade = reach_verdict(comparison).grade
    reason = "since a gate holds a model only to what was recorded of it."
    if grade is Grade.BROKEN:
        return [f"Mend it first, {reason}", line]
    if grade is Grade.DAMAGED and not comparison.data.is_synthetic:
        return [f"Mend it first unless you accept that loss, {reason}", line]
    if is_far_worse_on_this_processor(comparison):
        return ["Mend it first if you ship to such processors, since a gate does not run their usual kernels.", line]
    return [line]


def _format_verdict(comparison: Comparison, verbose: bool) -> str:
    verdict = reach_verdict(comparison.in_use)
    line = f"Verdict: the second model is {describe_model_in_use(comparison)}"
    if verdict.output is None or len(comparison.outputs) == 1:
        return line
    name = _shorten(verdict.output.output, verbose)
    if not verdict.is_sound and _is_only_first_output_poor(comparison.in_use):
        return f"{line} That is for {name!r} alone: its other outputs are no worse than noisy."
    if not verdict.is_sound:
        return f"{line} Its worst output is {name!r}."
    if verdict.grade is not Grade.NOISY or not comparison.data.is_lifelike:
        return line
    if _stands_for_whole_task(verdict.output, comparison):
        return line
    return f"{line} That is for {name!r}, and the table has its other outputs."


def _is_only_first_output_poor(comparison: Comparison) -> bool:
    """Return whether the first output decides the verdict, and whoever does not read that one has a sound model."""
    first, *others = comparison.outputs
    if reach_verdict(comparison).output != first or first.is_decoded:
        return False
    if any(output.worst_slice is not None for output in others):
        return False
    grades = [judge_output(output, comparison).grade for output in others]
    return all(grade is not None and grade <= Grade.NOISY for grade in grades)


def _stands_for_whole_task(output: OutputChange, comparison: Comparison) -> bool:
    """Return whether what the verdict says of one output holds for the results of the model."""
    if output.is_decoded or output.changed_spans is not None or comparison.writes_texts:
        return True
    return comparison.accuracy is not None and output.output == comparison.outputs[0].output


def _split_lines(notes: Sequence[str]) -> list[str]:
    return [line for note in notes for line in note.splitlines()]


def _join(paragraphs: Sequence[Sequence[str]]) -> str:
    return "\n\n".join("\n".join(map(escape_unprintable, lines)) for lines in paragraphs if lines)


def _describe_data(comparison: Comparison) -> str:
    data = comparison.data
    unit = "window" if comparison.decoding and not data.is_synthetic else "sample"
    if comparison.stream_steps:
        source = data.name or "synthetic inputs"
        samples = f"a stream of {pluralize(comparison.stream_steps, 'step')} of {source}, with each state fed back"
    elif data.is_plain_noise:
        samples = pluralize(comparison.samples, "synthetic sample")
    elif comparison.has_unused_samples:
        samples = f"{comparison.samples:,} of the {comparison.available_samples:,} {unit}s of {data.name}"
    else:
        samples = f"{pluralize(comparison.samples, unit)} of {data.name}"
    reason = ", since no --data is given" if data.is_synthetic else ""
    kernels = ", with this processor's own int8 kernels" if comparison.kernel_loss else ""
    return f"On {samples}{reason}{kernels}:"


def _format_outputs(comparison: Comparison, verbose: bool) -> list[str]:
    if comparison.problem is not None:
        return [
            "The outputs of the two models cannot be compared.",
            *_describe_problem(comparison.problem).splitlines(),
        ]
    outputs = comparison.outputs
    if not verbose and len(outputs) > _MAX_OUTPUTS:
        outputs = _choose_outputs_to_show(comparison)
    rows = [["output", "SNR, dB", "typical error", "top class changed", "that is"]]
    for output in outputs:
        figures = [_format_ratio(output), _format_error(output), _format_flips(output)]
        rows.append([_shorten(output.output, verbose), *figures, _describe_grade(output, comparison)])
        slice_judgement = judge_worst_slice(output)
        if output.worst_slice is not None and slice_judgement is not None:
            figures = [format_db(output.worst_slice_snr_db), ABSENT, ABSENT]
            rows.append([_shorten(output.worst_slice, verbose), *figures, slice_judgement.words])

    filled_columns = [column for column in zip(*rows, strict=True) if set(column[1:]) != {ABSENT}]
    lines = align_columns(list(zip(*filled_columns, strict=True)), right=range(1, len(filled_columns) - 1))
    if len(outputs) < len(comparison.outputs):
        lines.append(f"... and {len(comparison.outputs) - len(outputs):,} closer ones, which -v shows")
    return lines


def _describe_problem(problem: HarnessError) -> str:
    """Return an error's text, without a remedy that is for the author of a suite."""
    if isinstance(problem, OutputShapeError):
        return problem.problem
    return str(problem)


def _describe_grade(output: OutputChange, comparison: Comparison) -> str:
    """Return the words for an output. None is called worse than the verdict allows."""
    judgement = judge_output(output, comparison)
    verdict = reach_verdict(comparison)
    if comparison.ignores_inputs and verdict.grade is None and not verdict.is_in_doubt:
        return "cannot be told, since it is the same for every sample"
    if judgement.grade is Grade.BROKEN and verdict.is_in_doubt:
        return "far off on these inputs"
    if judgement.grade is Grade.DAMAGED and verdict.is_sound and comparison.accuracy is not None:
        return f"off in places, though the {comparison.accuracy.metric} holds"
    return judgement.words


def _choose_outputs_to_show(comparison: Comparison) -> list[OutputChange]:
    """Return the outputs that fit on the screen.

    The first output leads, since it is mostly the one that is used. Then come the one that decides the verdict, those
    with a poor slice, and those with the lowest ratio.
    """
    first, *others = comparison.outputs
    deciding_output = reach_verdict(comparison).output
    others.sort(key=lambda output: (output is not deciding_output, output.worst_slice is None, output.snr_db))
    return [first, *others[: _MAX_OUTPUTS - 1]]


def _shorten(name: str, verbose: bool, max_length: int = _MAX_NAME_LENGTH) -> str:
    """Leave out the first scopes of a long name, or else its middle, where some exporters put a list of classes."""
    if verbose or len(name) <= max_length:
        return name
    _, _, last_scopes = name[-max_length:].partition("/")
    if "/" in last_scopes:
        return f"…/{last_scopes}"
    kept_length = max_length // 2
    return f"{name[:kept_length]}…{name[-kept_length:]}"


def _format_error(output: OutputChange) -> str:
    # The size of a class's score or of a feature means nothing to a reader.
    has_unit = output.scores is None and output.texts is None and output.cosine is None
    if output.typical_error is None or not has_unit:
        return ABSENT
    return format_number(output.typical_error, _ERROR_DIGITS)


def _format_ratio(output: OutputChange) -> str:
    # The share that changed is all that there is to say of classes or texts, and the spectrogram of a sound.
    if output.is_discrete or output.waveform is not None:
        return ABSENT
    if output.snr_db >= MAX_SNR_DB:
        return f"{MAX_SNR_DB:g}+"
    return format_db(output.snr_db)


def _format_flips(output: OutputChange) -> str:
    # The scores of a detector's objects are no classes.
    if output.top_class_changed is None or (output.is_decoded and not output.is_discrete):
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
    name, divergence = describe_divergence(figures)
    if divergence > MAX_SOUND_KL:
        lines.append(f"That is far off. A sound model has a {name} under {MAX_SOUND_KL:g}.")
    elif comparison.data.is_lifelike and comparison.accuracy is None:
        lines.append(f"That suggests a perplexity which is about {math.expm1(divergence):.1%} higher.")
    if "cache_kl" in figures:
        lines.append(f"Its full pass and its cached decoding differ by a cache_kl of {figures['cache_kl']:.2g} nats.")
    if figures.get("cache_kl", 0) > max(figures["kl"], _MIN_NOTABLE_CACHE_KL):
        lines.append("So it is noisier where it reads many tokens at once, as it does a prompt.")
    return lines


def _format_objects(objects: ObjectChange | None) -> list[str]:
    if objects is None:
        return []
    return [f"Its objects are read with decoders.{objects.decoder}, and count from a score of {MIN_SCORE:g}."]


def _format_accuracy(accuracy: AccuracyChange | None) -> list[str]:
    if accuracy is None:
        return []
    change = f"goes from {format_number(accuracy.first)} to {format_number(accuracy.second)}"
    line = f"{_introduce_accuracy(accuracy)} {accuracy.metric} {change}"
    if accuracy.is_implausible:
        return [f"{line}. That is too low to go by: the labels or the preparation of the data may not fit the model."]
    if accuracy.lost is None or accuracy.gained is None:
        return [f"{line}."]
    line = f"{line}, with {pluralize(accuracy.lost, 'sample')} lost and {accuracy.gained} gained."
    if accuracy.lost <= accuracy.gained:
        return [line]
    if accuracy.may_be_chance:
        return [f"{line} So few may be chance, and the verdict does not rest on them."]
    return [f"{line} That is more than chance."]


def _introduce_accuracy(accuracy: AccuracyChange) -> str:
    if accuracy.truth is not None:
        return f"Against {accuracy.truth}, its"
    return "In a full pass, its" if accuracy.metric == PERPLEXITY else "Its"


def _format_layers(comparison: Comparison, verbose: bool) -> list[str]:
    layers = [layer for layer in comparison.layers if layer.share]
    if not layers:
        return []
    shown_layers = layers if verbose else layers[:_MAX_LAYERS]
    rows = [["layer", "op type", f"share of the noise in {pluralize(comparison.ranked_samples, 'sample')}"]]
    for layer in shown_layers:
        rows.append([_shorten(layer.layer, verbose, _MAX_LAYER_NAME_LENGTH), layer.op_type, f"{layer.share:.1%}"])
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
        peak = f"{_format_bytes_change(comparison.peak_activation_bytes)} of activations"
        if comparison.peak_condition:
            peak += f", for {comparison.peak_condition}"
        rows.append(["peak memory", peak])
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
    if not change.first or round(change.second / change.first, 2) == 1:
        return text
    return f"{text} ({change.second / change.first - 1:+.0%})"
