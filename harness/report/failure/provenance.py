"""The part of a failure message that says what else changed since the baseline was recorded.

Provenance is a mapping of facts about where figures came from, such as the digest of the model, the versions of
libraries and the machine's architecture. It never decides that a test fails, but it often explains why.
"""

from collections.abc import Mapping

from harness.core.observation import MODEL, PROCESSOR, RANDOM_NODE
from harness.core.verdict import Status
from harness.engine.provenance import ARCHITECTURE
from harness.report.table import align_columns


def format_provenance_changes(
    observed: Mapping[str, str], stored: Mapping[str, str], status: Status, variant: str | None
) -> list[str]:
    """Return lines that list the facts that differ from the baseline's, or that say that none does.

    Args:
        observed: The provenance of this run.
        stored: The provenance of the baseline.
        status: The status of the test.
        variant: The name of the set of baselines that the run asked for, if any.
    """
    all_facts = dict.fromkeys([*observed, *stored])
    changed_facts = [name for name in all_facts if observed.get(name) != stored.get(name)]
    if not changed_facts:
        # A hand-written test records no model, and the data of a stale test may well differ.
        if MODEL in observed and status is not Status.STALE:
            return ["The model, its data and the libraries' versions are those of the baseline."]
        return []

    rows = []
    for name in changed_facts:
        stored_fact = stored.get(name, "none")
        observed_fact = observed.get(name, "none")
        rows.append((name, f"{stored_fact} → {observed_fact}"))
    table = [f"  {line}" for line in align_columns(rows)]
    return ["Changed since the baseline:", *table, *_format_hardware_advice(observed, stored, variant)]


def _format_hardware_advice(observed: Mapping[str, str], stored: Mapping[str, str], variant: str | None) -> list[str]:
    """If the baseline is from other hardware, say so, and suggest a variant unless the run already uses one."""

    def has_changed(fact: str) -> bool:
        return fact in stored and observed.get(fact) != stored[fact]

    if has_changed(ARCHITECTURE):
        architecture = observed[ARCHITECTURE]
        lines = [f"The baseline is from {stored[ARCHITECTURE]}, and this machine is {architecture}."]
        if not variant:
            lines.append(f"To keep figures for both, refresh and run with --harness-variant {architecture}.")
        return lines
    if has_changed(PROCESSOR) and not variant:
        return ["These figures depend on the processor. To keep some for each, use --harness-variant NAME."]
    return []


def format_random_node_warning(provenance: Mapping[str, str]) -> list[str]:
    """Return lines that warn that the test may have failed by chance, if the model draws random numbers."""
    if RANDOM_NODE not in provenance:
        return []
    return [
        f"The node {provenance[RANDOM_NODE]!r} draws random numbers, so values and shapes may differ in every run.",
        "If the suite has runtimes.OnnxRuntime(seed=0), or a noise scale of 0, they repeat, and this is a real change.",
    ]
