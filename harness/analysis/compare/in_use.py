"""The verdict as people read it, which is for this processor's own int8 kernels wherever those make a model worse."""

from harness.analysis.compare.findings import Comparison
from harness.analysis.compare.grades import Grade
from harness.analysis.compare.verdict import reach_verdict


def describe_model_in_use(comparison: Comparison) -> str:
    """Return what is to be said after "The second model is"."""
    verdict = reach_verdict(comparison)
    kernel_loss = comparison.kernel_loss
    if kernel_loss is None:
        return verdict.words
    if is_far_worse_on_this_processor(comparison):
        elsewhere = f"On processors with VNNI, and in the gate's figures, it is {verdict.summary}."
        exception = ", unless you ship only to those" if verdict.is_sound else ""
        advice = f"Quantize it again with the option below{exception}."
        return f"{kernel_loss.state} on this processor. {elsewhere} {advice}"
    if verdict.is_sound:
        elsewhere = "On one with VNNI, and in the gate's figures, it is closer."
        return f"{kernel_loss.verdict_words} That is on this processor. {elsewhere}"
    return verdict.words


def is_far_worse_on_this_processor(comparison: Comparison) -> bool:
    """Return whether the usual int8 kernels harm a sound model, or break a damaged one."""
    kernel_loss = comparison.kernel_loss
    if kernel_loss is None or not kernel_loss.is_harmful:
        return False
    verdict = reach_verdict(comparison)
    return verdict.is_sound or (verdict.grade is Grade.DAMAGED and kernel_loss.grade is Grade.BROKEN)
