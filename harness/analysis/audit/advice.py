"""What would catch a fault that a suite missed: another check, a tighter tolerance, or more samples.

None of it is a guess. A check is named only after it has been run on the faulty copy and has failed it, and a tolerance
only if its figure did move.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from harness.analysis.audit.copies import PatchedModel
from harness.analysis.audit.sensitivity import count_samples_to_detect
from harness.baselines import mcnemar
from harness.baselines.compare import compare
from harness.checks import Check, Decoding, Fidelity, Latency, Memory, Weights
from harness.core.errors import HarnessError
from harness.core.observation import INPUT_BIAS, INPUT_GAIN, PROFILES, Observation
from harness.core.quantities import format_figure
from harness.core.text import pluralize
from harness.core.tolerance import Tolerance
from harness.core.verdict import Shift, Status
from harness.data import Synthetic
from harness.engine.built_models import BuiltModel
from harness.engine.observing import observe
from harness.engine.runner import ModelRunner
from harness.engine.shrinking import needs_only_token_probabilities
from harness.language.layout import find_cached_decoder
from harness.suite import Case

# The checks that measure what a model costs, and not what it computes.
COST_CHECKS = (Memory.name, Latency.name)

# If chance gives as many losses this often, they are no ground for advice.
_MAX_P_VALUE = 0.2
# A figure that moves by less than this share of its tolerance cannot be told from the noise of another processor.
_MIN_USEFUL_MOVE = 0.01
_SHOWN_DIGITS = 2
# The argument that sets the tolerances of each built-in check, and the figures that have another one.
_ARGUMENT_BY_CHECK = {
    **dict.fromkeys(("accuracy", "agreement", "fidelity"), "max_drop"),
    **dict.fromkeys(("decoding", "memory"), "max_growth"),
    "weights": "max_shift",
}
_ARGUMENT_BY_FIGURE = dict.fromkeys(
    ("magnitude", "bias", "bias_mean", INPUT_BIAS, INPUT_GAIN, *PROFILES, "zero_point"), "max_rescale"
)


class _Candidate(NamedTuple):
    """A check that the model does not have, as a case, and the sentence that recommends it."""

    case: Case
    advice: str


class _Move(NamedTuple):
    """A figure that a fault moved the wrong way, by a share of what its tolerance allows."""

    share: float
    check: Check
    shift: Shift
    allowed: float


class Adviser:
    """The adviser for the faults of one model.

    Args:
        cases: The model's cases.
        sound_figures: What each case measures with no fault, by the case's name.
        runner: The runner of the real model.
    """

    def __init__(self, cases: Sequence[Case], sound_figures: Mapping[str, Observation], runner: ModelRunner) -> None:
        self._cases = cases
        self._sound_figures = sound_figures
        self._runner = runner
        self._candidates = list(_iter_candidates(cases, runner))
        self._figures_of_candidates: dict[str, Observation | None] = {}

    def advise(self, copy: PatchedModel, faulty_figures: Mapping[str, Observation], changes_cost: bool) -> list[str]:
        """Return at least one sentence on a missed fault, given what the cases that could see it measured with it."""
        sentences = []
        candidates = [found for found in self._candidates if changes_cost or found.case.check.name not in COST_CHECKS]
        catching_candidate = next((found for found in candidates if self._would_catch(found.case, copy)), None)
        if catching_candidate is not None:
            sentences.append(catching_candidate.advice)

        moves: list[_Move] = []
        sample_advice = []
        for case in self._cases:
            if case.name not in faulty_figures:
                continue
            sound, faulty = self._sound_figures[case.name], faulty_figures[case.name]
            moves += _iter_moves(case.check, sound, faulty)
            sample_advice += _advise_on_samples(sound, faulty)
        largest_move = max(moves, key=lambda move: move.share, default=None)
        if largest_move is not None and largest_move.share >= _MIN_USEFUL_MOVE:
            sentences.append(_advise_on_tolerance(largest_move))
        sentences += sample_advice[:1]
        return sentences or ["No figure got clearly worse here. More varied samples may show it, or it is harmless."]

    def _would_catch(self, case: Case, copy: PatchedModel) -> bool:
        name = case.check.name
        if name not in self._figures_of_candidates:
            try:
                self._figures_of_candidates[name] = observe(case, self._runner)
            except HarnessError:  # The check does not suit this model.
                self._figures_of_candidates[name] = None
        sound = self._figures_of_candidates[name]
        if sound is None:
            return False
        try:
            return compare(copy.observe(case), sound).status.fails
        except HarnessError:
            return True


def _iter_candidates(cases: Sequence[Case], runner: ModelRunner) -> Iterator[_Candidate]:
    """Yield the usual checks that a model lacks, with the cheapest first."""
    case = next((case for case in cases if case.runtime), cases[0])
    suite = case.suite
    model = runner.get_or_build(suite, case.recipe_name)
    is_decoder = isinstance(model, BuiltModel) and find_cached_decoder(model.file) is not None
    checks: list[Check] = (
        [Weights(), Decoding(), Fidelity(), Memory()] if is_decoder else [Weights(), Fidelity(), Memory()]
    )
    present_names = {case.check.name for case in cases}
    for check in checks:
        if check.name in present_names:
            continue
        advice = f"Add checks.{type(check).__name__}(), which fails it."
        trial_suite = suite
        if getattr(check, "needs_evaluation", False) and suite.evaluation is None and isinstance(model, BuiltModel):
            trial_suite = replace(suite, evaluation=Synthetic(model.file.path), token=f"{suite.token} synthetic")
            advice = f"Add checks.{type(check).__name__}(), which fails it even on evaluation=data.Synthetic(MODEL)."
        if needs_only_token_probabilities(suite):
            trial_suite = replace(trial_suite, checks=[*suite.checks, check])
        yield _Candidate(replace(case, suite=trial_suite, check=check), advice)


def _iter_moves(check: Check, sound: Observation, faulty: Observation) -> Iterator[_Move]:
    """Yield each figure that is at all worse with the fault. Noisy ones do not count."""
    exact = {
        name: Tolerance(better=tolerance.better, cap=tolerance.cap) for name, tolerance in sound.tolerances.items()
    }
    verdict = compare(replace(faulty, tolerances=exact), replace(sound, tolerances=exact))
    sizes = {row["name"]: row.get("numel", 1) for row in (*sound.layers, *sound.slices)}
    for shift in verdict.shifts:
        if shift.status not in (Status.REGRESSED, Status.CHANGED) or shift.allowed is None or shift.interval:
            continue
        if shift.figure in sound.correct and not _shows_real_losses(shift.figure, sound, faulty):
            continue
        allowed = sound.tolerances[shift.figure].allowance(shift.baseline, sizes.get(shift.row, 1))
        if allowed:
            yield _Move(abs(shift.observed - shift.baseline) / allowed, check, shift, allowed)


def _count_flips(metric: str, sound: Observation, faulty: Observation) -> mcnemar.FlipCounts:
    bitmap = sound.correct[metric]
    return mcnemar.count_flips(bitmap, faulty.correct.get(metric, bitmap))


def _shows_real_losses(metric: str, sound: Observation, faulty: Observation) -> bool:
    """Return whether more samples turned wrong than any harmless change would be likely to turn."""
    flips = _count_flips(metric, sound, faulty)
    return mcnemar.compute_p_value(flips.lost, flips.gained) <= _MAX_P_VALUE


def _advise_on_tolerance(move: _Move) -> str:
    shift = move.shift
    check_name = type(move.check).__name__
    if shift.figure.endswith("sketch"):
        return f"Raise `cap` of checks.{check_name}: {shift.row} moved {move.share:.0%} as far as it may."
    argument = _ARGUMENT_BY_FIGURE.get(shift.figure) or _ARGUMENT_BY_CHECK.get(move.check.name)
    setting = f"`{argument}` of checks.{check_name}" if argument else f"the tolerance of {check_name}"
    figure = f"{shift.figure} of {shift.row}" if shift.row else shift.figure
    distance = format_figure(shift.figure, abs(shift.observed - shift.baseline), _SHOWN_DIGITS)
    allowed = format_figure(shift.figure, move.allowed, _SHOWN_DIGITS)
    return f"Tighten {setting}: {figure} moved by {distance}, and {allowed} is allowed."


def _advise_on_samples(sound: Observation, faulty: Observation) -> list[str]:
    """Say how many samples the paired test would need, for each metric on which more turned wrong than right."""
    sentences = []
    for name in sound.correct:
        alpha = sound.tolerances[name].alpha
        if not alpha or sound.data is None or not _shows_real_losses(name, sound, faulty):
            continue
        flips = _count_flips(name, sound, faulty)
        needed = count_samples_to_detect(flips, sound.data.samples, alpha)
        if needed is not None:
            sentences.append(
                f"Use about {needed:,} samples: for {name}, {pluralize(flips.lost, 'sample')} turned wrong and "
                f"{flips.gained:,} right, which may still be chance."
            )
    return sentences
