"""What the noise that `harness compare` finds in a model is likely to cost, and so whether it can be shipped."""

import math

from harness.analysis.compare.accuracy import PSNR
from harness.analysis.compare.class_scores import ScoreChange
from harness.analysis.compare.findings import Comparison
from harness.analysis.compare.outputs import OutputChange
from harness.core.quantities import format_number
from harness.core.text import pluralize

USUAL_COST = "Most such models lose under 2% of their accuracy, and some a little more."

_USUAL_PSNR_DB = 30
_MIN_SHOWN_DB = 0.05
_MIN_SHOWN_POINTS = 0.05
_MAX_USUAL_POINTS = 2
_SHIP_IF_SPARE = "Ship it if you can spare that."


def describe_cost(output: OutputChange, comparison: Comparison) -> str:
    """Say how much a noisy model is likely to lose by its noisiest output, and what to do about that."""
    accuracy = comparison.accuracy
    if accuracy is not None and accuracy.metric == PSNR:
        return _describe_lost_psnr(accuracy.first - accuracy.second)
    if accuracy is not None and not accuracy.may_be_chance and not accuracy.is_implausible:
        return f"Ship it if its {accuracy.metric} of {format_number(accuracy.second)} is enough for you."
    if output.psnr_db is not None:
        loss_db = 10 * math.log10(1 + 10 ** ((_USUAL_PSNR_DB - output.psnr_db) / 10))
        cost = f"If the original reaches {_USUAL_PSNR_DB} dB against true pictures, that costs about {loss_db:.1f} dB."
        return f"{cost} {_SHIP_IF_SPARE}"
    if output.has_sound_peaks and output.overlap is None:
        return "Ship it if you read only those. The values between them are far off, so do not sum them."
    if output.weak_class is not None:
        return "If you need that class, make the model closer or measure it on labelled data before you ship it."
    if output.changed_rare_tags:
        return "Some of those are near ties that cost nothing, so measure its F1 on labelled data before you ship it."
    if output.texts is not None:
        points = 100 * output.texts.changed_letters
        return f"Its character error rate can rise by about {points:.1f} points at most. {_SHIP_IF_SPARE}"
    if output.changed_spans:
        points = 100 * output.changed_spans
        return f"Its exact match can fall by {points:.1f} points at most, and mostly falls by less. {_SHIP_IF_SPARE}"
    if output.is_decoded or comparison.decoding:
        return f"{USUAL_COST} {_SHIP_IF_SPARE}"
    if output.scores is not None:
        return _describe_expected_loss(output.scores, comparison)
    if output.is_discrete and output.top_class_changed:
        points = 100 * output.top_class_changed
        return f"The share of those that it gets right can fall by {points:.1f} points at most. {_SHIP_IF_SPARE}"
    if output.changed_whole_numbers:
        return f"If you round them, that many can be wrong. {_SHIP_IF_SPARE}"
    if output.crossed_share == 0:
        return "Ship it if you read it as yes or no at 0.5. For another threshold, measure it there."
    if output.crossed_share is not None:
        points = 100 * output.crossed_share
        return f"Read as yes or no, it can lose {points:.1f} points of accuracy at most. {_SHIP_IF_SPARE}"
    if output.neighbours is not None:
        return "Such changes are mostly swaps of near ties. Ship it unless the exact order of results matters."
    return f"{USUAL_COST} {_SHIP_IF_SPARE}"


def advise_on_damage(comparison: Comparison) -> str:
    """Say what to do about a damaged model, and whether its measured accuracy has shown the damage."""
    doubt = _describe_unclear_loss(comparison)
    if doubt is not None:
        return f"{doubt} Make it closer, or measure it on more before you ship it."
    return "Make it closer, or measure its accuracy on all of your data before you ship it."


def _describe_unclear_loss(comparison: Comparison) -> str | None:
    """Return the sentence for an accuracy that was measured and may not have moved, or None for any other."""
    accuracy = comparison.accuracy
    if accuracy is None or not accuracy.may_be_chance or accuracy.is_implausible:
        return None
    samples = pluralize(comparison.samples, "sample")
    return f"Its {accuracy.metric} shows no clear loss here, but {samples} cannot rule one out."


def _describe_lost_psnr(loss_db: float) -> str:
    cost = f"{loss_db:.1f} dB" if loss_db >= _MIN_SHOWN_DB else "nothing"
    return f"That costs {cost} against the true pictures. Look at a few of its own for grain before you ship it."


def _describe_expected_loss(scores: ScoreChange, comparison: Comparison) -> str:
    points = 100 * scores.expected_loss
    if points < _MIN_SHOWN_POINTS:
        return "By the original's own probabilities, expect that to cost next to no accuracy."
    cost = f"By the original's own probabilities, expect that to cost about {points:.1f} points of accuracy."
    if points < _MAX_USUAL_POINTS:
        return f"{cost} {_SHIP_IF_SPARE}"
    doubt = _describe_unclear_loss(comparison)
    if doubt is not None:
        return f"{cost} {doubt} Measure it on more before you ship it."
    if comparison.data.is_synthetic:
        return f"{cost} That is more than usual, but your own samples may be easier."
    return f"{cost} That is more than usual, so make it closer unless you can spare them."
