"""The audit of one model: each fault is planted in a copy, which the model's checks judge against the real baselines.

No baseline is written, and nothing about a copy goes into the cache.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from harness.analysis.audit.advice import COST_CHECKS, Adviser
from harness.analysis.audit.catalogue import Fault, FaultPlanner
from harness.analysis.audit.copies import PatchedModel, list_files, open_patched_model
from harness.analysis.audit.effects import measure_effect
from harness.analysis.audit.sensitivity import Sensitivity, measure_sensitivity
from harness.baselines.store import BaselineStore
from harness.checks import Accuracy, Agreement
from harness.core.errors import HarnessError
from harness.core.observation import Observation
from harness.core.text import quote_names
from harness.engine.judging import Outcome, judge
from harness.engine.observing import observe
from harness.engine.runner import ModelRunner
from harness.suite import Case


class AuditSettings(NamedTuple):
    """The seed that chooses the layers, and in how many places each type of fault is planted."""

    seed: int
    places: int


@dataclass(frozen=True)
class FaultResult:
    """What became of one fault. The fields are the keys of a fault in the command's JSON.

    Attributes:
        kind: The kind of fault.
        detail: Its size in words.
        layer: Where it was planted.
        caught: Whether any test failed.
        caught_by: The names of the checks that failed.
        advice: For a fault that was missed, sentences that say what would catch it.
    """

    kind: str
    detail: str
    layer: str
    caught: bool
    caught_by: list[str]
    advice: list[str]


@dataclass
class ModelAudit:
    """The audit of one model.

    Attributes:
        suite: What reports call its suite.
        recipe: The name of its recipe.
        checks: The names of the checks that were run.
        faults: The faults that were planted.
        absent_kinds: The kinds of fault for which it has no place, such as a wrong bias in a model with no biases.
        sensitivities: How small a drop each of its task metrics can show.
        notes: Sentences about anything that could not be tried.
    """

    suite: str
    recipe: str
    checks: list[str] = field(default_factory=list)
    faults: list[FaultResult] = field(default_factory=list)
    absent_kinds: list[str] = field(default_factory=list)
    sensitivities: list[Sensitivity] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def require_passing(title: str, cases: Sequence[Case], store: BaselineStore, runner: ModelRunner) -> None:
    """Refuse a model that fails with no fault planted, since it would then seem to catch them all."""
    for case in cases:
        outcome = judge(partial(observe, case, runner), case.baseline_key, store, policy=None)
        if outcome.fails:
            cause = outcome.error.problem if outcome.error else f"Its status is {outcome.verdict.status}."
            raise HarnessError(
                f"{title}::{case.name} fails with no fault planted. {cause}",
                "Get `harness check` to pass first, or select other tests. `harness refresh` records missing "
                "baselines.",
            )


def audit_model(
    title: str, cases: Sequence[Case], store: BaselineStore, runner: ModelRunner, settings: AuditSettings
) -> ModelAudit:
    """Plant each type of fault in a model, and judge it by some cases, which must all be that model's and pass."""
    audit = ModelAudit(title, cases[0].recipe_name)
    files = list_files(runner.get_or_build(cases[0].suite, audit.recipe))
    runner.progress(f"auditing {title} / {audit.recipe}: a copy with no fault")
    with open_patched_model(runner, cases[0], next(iter(files)), patches=[]) as copy:
        sound_figures = _keep_passing(_judge_copy(copy, cases, store), audit)
    cases = [case for case in cases if case.name in sound_figures]
    audit.checks = list(dict.fromkeys(case.check.name for case in cases))
    audit.sensitivities = _list_sensitivities(cases, sound_figures)

    adviser = Adviser(cases, sound_figures, runner)
    planner = FaultPlanner(files, settings.seed, settings.places, partial(measure_effect, runner, cases[0]))
    for number, fault_type in enumerate(planner.fault_types, start=1):
        runner.progress(f"auditing {title} / {audit.recipe}: fault {number} of {len(planner.fault_types)}")
        for fault in planner.iter_faults(fault_type):
            try:
                audit.faults.append(_try_fault(fault, fault_type.changes_cost, cases, store, runner, adviser))
            except HarnessError as error:
                audit.notes.append(f"The {fault.kind} in {fault.place!r} does not count. {error.problem}")
    planted_kinds = {fault.kind for fault in audit.faults}
    all_kinds = dict.fromkeys(fault_type.kind for fault_type in planner.fault_types)
    audit.absent_kinds = [kind for kind in all_kinds if kind not in planted_kinds]
    return audit


def _judge_copy(copy: PatchedModel, cases: Sequence[Case], store: BaselineStore) -> dict[str, Outcome]:
    return {case.name: judge(partial(copy.observe, case), case.baseline_key, store, policy=None) for case in cases}


def _keep_passing(outcomes: dict[str, Outcome], audit: ModelAudit) -> dict[str, Observation]:
    """Return the figures of the cases that pass a copy with no fault. Any other would take the copying for a fault."""
    figures = {name: outcome.observed for name, outcome in outcomes.items() if outcome.observed and not outcome.fails}
    failed_names = quote_names(name for name in outcomes if name not in figures)
    if not figures:
        raise HarnessError(
            f"In {audit.suite}, a plain copy of the model fails {failed_names}, so faults cannot be told from copying.",
            "Select other tests.",
        )
    if len(figures) < len(outcomes):
        audit.notes.append(f"A copy with no fault fails {failed_names} too, which is left out.")
    return figures


def _list_sensitivities(cases: Sequence[Case], figures: dict[str, Observation]) -> list[Sensitivity]:
    """Return those of the metrics against labels, or else against the original. Runtimes do not differ in them."""
    for check_name in (Accuracy.name, Agreement.name):
        for case in cases:
            if case.check.name == check_name:
                return measure_sensitivity(figures[case.name])
    return []


def _try_fault(
    fault: Fault, changes_cost: bool, cases: Sequence[Case], store: BaselineStore, runner: ModelRunner, adviser: Adviser
) -> FaultResult:
    """Judge a copy that has a fault. The checks of size and speed take part only with `changes_cost`.

    Raises:
        HarnessError: If the copy cannot be written or loaded. Every check would catch that, which proves nothing.
    """
    able_cases = [case for case in cases if changes_cost or case.check.name not in COST_CHECKS]
    with open_patched_model(runner, cases[0], fault.part, fault.patches) as copy:
        outcomes = _judge_copy(copy, able_cases, store)
        for case in able_cases:
            load_problem = copy.find_load_problem(case) if outcomes[case.name].error else None
            if load_problem:
                raise HarnessError(load_problem, "Try another seed.")
        caught_by = list(dict.fromkeys(case.check.name for case in able_cases if outcomes[case.name].fails))
        advice = []
        if not caught_by:
            figures = {name: outcome.observed for name, outcome in outcomes.items() if outcome.observed}
            advice = adviser.advise(copy, figures, changes_cost)
    return FaultResult(fault.kind, fault.detail, fault.place, bool(caught_by), caught_by, advice)
