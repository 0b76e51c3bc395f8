"""The note of `harness init` that gives the verdict of `harness compare` on the shipped model."""

from harness.analysis.compare.accuracy import AccuracyChange
from harness.analysis.compare.findings import Comparison
from harness.analysis.compare.in_use import describe_kernel_loss, describe_model_in_use
from harness.analysis.compare.outputs import OutputChange
from harness.analysis.compare.sampling import SampleLimit
from harness.analysis.compare.verdict import reach_verdict
from harness.checks.poor_models import describe_divergence
from harness.engine.runner import ModelRunner
from harness.engine.synthetic_caveat import SYNTHETIC_CAVEAT
from harness.scaffold.comparing import doubt_guessed_scaling, start_comparison
from harness.scaffold.draft import NoSyntheticInputsError, SuiteRequest
from harness.scaffold.source import NoteKind, SuiteSource


def note_shipped_verdict(suite_source: SuiteSource, request: SuiteRequest, runner: ModelRunner) -> None:
    """Compare the shipped model with the original, and add the verdict. It is a warning unless that is sound."""
    try:
        comparison = start_comparison(request, SampleLimit(), runner).comparison
    except NoSyntheticInputsError:
        suite_source.add_note(NoteKind.WARNING, "The shipped model has not been run, so it may be broken. Give --data.")
        return
    verdict = reach_verdict(comparison.in_use)
    sentences = [f"The shipped model is {describe_model_in_use(comparison)}"]
    figure = describe_kernel_loss(comparison) or _describe_figure(comparison, verdict.output)
    if figure is not None:
        sentences.append(figure)
    if verdict.grade is not None and not verdict.is_sound:
        sentences.append("`harness compare` says more.")
    if comparison.data.is_synthetic and comparison.data.name is not None:
        sentences.append(
            f"That is on {comparison.data.name}. The suite runs on other synthetic inputs, which are the same on every "
            "machine, so its figures will differ."
        )
    if SYNTHETIC_CAVEAT in comparison.notes:
        sentences.append(SYNTHETIC_CAVEAT)
    is_sound = verdict.is_sound and reach_verdict(comparison).is_sound
    suite_source.add_note(NoteKind.FINDING if is_sound else NoteKind.WARNING, " ".join(sentences))
    doubt = doubt_guessed_scaling(suite_source, comparison)
    if doubt is not None:
        suite_source.add_note(NoteKind.WARNING, doubt)
    _note_ungated_truth(suite_source, comparison.accuracy)


def _note_ungated_truth(suite_source: SuiteSource, accuracy: AccuracyChange | None) -> None:
    """Give the figure that the comparison got from right answers beside the data, which the suite does not read."""
    if accuracy is None or accuracy.truth is None:
        return
    suite_source.add_note(
        NoteKind.GAP,
        f"The metric {accuracy.metric} against {accuracy.truth}, which goes from {accuracy.first:.4g} to "
        f"{accuracy.second:.4g}. Only `harness compare` measures it.",
    )


def _describe_figure(comparison: Comparison, output: OutputChange | None) -> str | None:
    """Give the one figure that says most about the output that decides the verdict."""
    if "kl" in comparison.decoding:
        name, divergence = describe_divergence(comparison.decoding)
        return f"Its {name} is {divergence:.2g} nats."
    if output is None:
        return None
    if output.waveform is not None:
        return f"Its spectrogram is {output.waveform.distance_db:.1f} dB off."
    if output.worst_slice is not None:
        return f"Its slice {output.worst_slice} has {output.worst_slice_snr_db:.1f} dB."
    return f"Its output {output.output!r} has {output.snr_db:.1f} dB."
