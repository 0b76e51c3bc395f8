"""The notes under the verdict of `harness compare`, on what limits its worth and how to get a surer one."""

from harness.analysis.compare.findings import Comparison
from harness.analysis.compare.grades import Grade
from harness.analysis.compare.in_use import describe_kernel_loss
from harness.analysis.compare.verdict import ModelVerdict, reach_verdict
from harness.engine.synthetic_caveat import SYNTHETIC_CAVEAT


def list_limits(comparison: Comparison, is_cut_short: bool) -> list[str]:
    """Return a note for each limit of the outputs' figures. `is_cut_short` says that more samples could have run."""
    verdict = reach_verdict(comparison.in_use)
    kernel_note = describe_kernel_loss(comparison)
    notes = [note for note in (comparison.conversion_fault, kernel_note) if note is not None]
    for output in comparison.outputs:
        if output.end_class is not None:
            notes.append(
                f"The class {output.end_class} is taken for the end token of {output.output!r}. Each step up to it is "
                "one answer, and no figure above counts the later ones."
            )
    if any(output.candidate_snr_db is not None for output in comparison.outputs):
        notes.append("These samples have too few objects to compare, so NMS and what follows it are not judged.")
    if verdict.output is not None and verdict.output.is_edit_lost_in_noise:
        notes.append("If the original's change carries its result, as a watermark does, no PSNR shows what that loses.")
    if _needs_true_pictures(comparison, verdict):
        notes.append(
            "An original that is far from the truth itself loses less by such noise. To measure the loss, give --data "
            "a folder of images, and put the true pictures into a folder `targets` beside it, under the same names."
        )
    if comparison.is_random:
        notes.append(f"The node {comparison.random_node!r} draws random numbers, which count as noise too.")
    if is_cut_short and comparison.is_slow:
        notes.append("These models are slow, so they ran on fewer samples. --samples sets the number.")
    elif is_cut_short and comparison.accuracy is not None and not verdict.is_sound:
        notes.append("More samples give a surer accuracy. --samples sets the number.")
    elif comparison.has_unused_samples:
        notes.append("For surer figures, run more of the samples with --samples.")
    scores = verdict.output.scores if verdict.output else None
    if scores is not None and scores.has_one_top_class and not verdict.is_sound:
        notes.append("The first model gives all samples one class, so the share that changed says little.")
    if comparison.data.is_synthetic and comparison.problem is None:
        notes += _list_limits_of_synthetic_inputs(comparison, verdict)
    return notes


def _needs_true_pictures(comparison: Comparison, verdict: ModelVerdict) -> bool:
    if verdict.grade is not Grade.DAMAGED or verdict.output is None or verdict.output.psnr_db is None:
        return False
    has_no_truth = not comparison.data.is_synthetic and comparison.data.meter is None
    return comparison.is_rounded and comparison.takes_pictures and has_no_truth


def _list_limits_of_synthetic_inputs(comparison: Comparison, verdict: ModelVerdict) -> list[str]:
    notes = [SYNTHETIC_CAVEAT] if comparison.is_calibrated else []
    if not comparison.is_rounded or verdict.output is None or verdict.grade is Grade.SAME:
        return notes
    if verdict.is_sound:
        notes.append("Real inputs can move the verdict by a step. To confirm it, give --data.")
    elif comparison.finds_nothing:
        notes.append(
            "The model finds nothing in these inputs, which can make its other outputs look far worse than they are. "
            "To settle it, give --data in which it finds something."
        )
    else:
        notes.append("Real inputs may show less harm, or more. To settle it, give --data.")
    return notes
