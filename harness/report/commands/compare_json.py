"""The output of `harness compare --json`."""

from dataclasses import asdict
from typing import Any

from harness.analysis.compare.findings import Comparison
from harness.analysis.compare.grades import Grade
from harness.analysis.compare.grading import judge_output
from harness.analysis.compare.outputs import OutputChange
from harness.analysis.compare.verdict import reach_verdict


def comparison_to_dict(comparison: Comparison, gate_command: str) -> dict[str, Any]:
    """Return the output of `--json`."""
    peak = comparison.peak_activation_bytes
    verdict = reach_verdict(comparison)
    return {
        "verdict": _name_grade(verdict.grade),
        "words": verdict.words,
        "data": comparison.data.name or "the synthetic inputs",
        "synthetic": comparison.data.is_synthetic,
        "samples": comparison.samples,
        "stream_steps": comparison.stream_steps,
        "outputs": [_output_to_dict(output, comparison) for output in comparison.outputs],
        "problem": str(comparison.problem) if comparison.problem else None,
        "decoding": dict(comparison.decoding),
        "objects": asdict(comparison.objects) if comparison.objects else None,
        "accuracy": asdict(comparison.accuracy) if comparison.accuracy else None,
        "layers": [asdict(layer) for layer in comparison.layers],
        "interface": comparison.interface,
        "weights": comparison.weights,
        "file_bytes": list(comparison.file_bytes),
        "peak_activation_bytes": list(peak) if peak else None,
        "notes": [*comparison.notes, *comparison.detail_notes],
        "gate": gate_command,
    }


def _output_to_dict(output: OutputChange, comparison: Comparison) -> dict[str, Any]:
    judgement = judge_output(output, comparison)
    return {**asdict(output), "grade": _name_grade(judgement.grade), "words": judgement.words}


def _name_grade(grade: Grade | None) -> str | None:
    return None if grade is None else grade.name.lower()
