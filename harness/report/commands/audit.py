"""The output of `harness audit`: a table of faults for each model, the advice for each miss, and the total."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from harness.analysis.audit.auditing import FaultResult, ModelAudit
from harness.analysis.audit.sensitivity import CHURN, Sensitivity
from harness.core.quantities import format_number
from harness.core.text import escape_unprintable, pluralize
from harness.report.table import align_columns

_DROP_DIGITS = 2


def format_model_audit(audit: ModelAudit) -> str:
    """Write all that was found for one model."""
    heading = f"{audit.suite} / {audit.recipe}: {_format_share(audit.faults)}"
    paragraphs = [_format_table(audit.faults), _format_misses(audit.faults), _format_remarks(audit)]
    blocks = [escape_unprintable(heading)]
    for lines in paragraphs:
        if lines:
            blocks.append("\n".join(f"  {escape_unprintable(line)}" for line in lines))
    return "\n\n".join(blocks)


def format_total(audits: Sequence[ModelAudit], seed: int) -> str:
    """Write the closing line."""
    faults = [fault for audit in audits for fault in audit.faults]
    return f"In all, with the seed {seed}: {_format_share(faults)}."


def measure_caught_share(audits: Sequence[ModelAudit]) -> float:
    """Return the share of all faults that were caught. There must be at least one."""
    caught_flags = [fault.caught for audit in audits for fault in audit.faults]
    return sum(caught_flags) / len(caught_flags)


def audits_to_dict(audits: Sequence[ModelAudit], seed: int) -> dict[str, Any]:
    """Return the output of `--json`."""
    faults = []
    models = []
    for audit in audits:
        fields = asdict(audit)
        faults += [{"suite": audit.suite, "recipe": audit.recipe, **fault} for fault in fields.pop("faults")]
        models.append(fields)
    return {"seed": seed, "caught_share": measure_caught_share(audits), "faults": faults, "models": models}


def _format_share(faults: Sequence[FaultResult]) -> str:
    if not faults:
        return "no fault can be planted"
    caught_count = sum(fault.caught for fault in faults)
    return f"{caught_count:,} of {pluralize(len(faults), 'fault')} caught ({caught_count / len(faults):.0%})"


def _name_fault(fault: FaultResult) -> str:
    return f"{fault.kind}, {fault.detail}" if fault.detail else fault.kind


def _format_table(faults: Sequence[FaultResult]) -> list[str]:
    if not faults:
        return []
    rows = [["fault", "layer", "caught by"]]
    rows += [[_name_fault(fault), fault.layer, ", ".join(fault.caught_by) or "MISSED"] for fault in faults]
    return align_columns(rows)


def _format_misses(faults: Sequence[FaultResult]) -> list[str]:
    lines = []
    for fault in faults:
        if not fault.caught:
            lines.append(f"Missed: {_name_fault(fault)}, in {fault.layer}")
            lines += [f"  {sentence}" for sentence in fault.advice]
    return lines


def _format_remarks(audit: ModelAudit) -> list[str]:
    lines = []
    if audit.faults:
        counts = Counter(check for fault in audit.faults for check in fault.caught_by)
        lines.append(f"Caught by each check: {', '.join(f'{check} {counts[check]:,}' for check in audit.checks)}.")
    lines += [_describe_sensitivity(sensitivity) for sensitivity in audit.sensitivities]
    if audit.absent_kinds:
        lines.append(f"This model has no place for: {', '.join(audit.absent_kinds)}.")
    return lines + audit.notes


def _describe_sensitivity(sensitivity: Sensitivity) -> str:
    start = f"With {pluralize(sensitivity.samples, 'sample')}, {sensitivity.metric} fails"
    if sensitivity.smallest_drop is None or sensitivity.drop_with_churn is None:
        tolerance = format_number(sensitivity.tolerance, _DROP_DIGITS)
        return f"{start} only if it gets worse by more than its tolerance of {tolerance}, since it has no paired test."
    smallest = format_number(sensitivity.smallest_drop, _DROP_DIGITS)
    if sensitivity.drop_with_churn == sensitivity.smallest_drop:
        return f"{start} from a drop of {smallest}."
    with_churn = format_number(sensitivity.drop_with_churn, _DROP_DIGITS)
    return f"{start} from a drop of {smallest} at best, and from {with_churn} if {CHURN:.0%} of them turn right too."
