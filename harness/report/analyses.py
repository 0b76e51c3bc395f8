"""The results of `blame`, `tune` and `fp8`, as text and as JSON."""

from dataclasses import asdict
from decimal import Decimal
from typing import Any

from harness.analysis.blame import Blame
from harness.analysis.fp8_sweep import Step, Sweep
from harness.analysis.noise import decibels
from harness.analysis.trials import Trial
from harness.analysis.tuning import Tuning
from harness.core.sizes import number_text, size_text
from harness.core.text import counted, printable
from harness.recipes.chain import steps_of
from harness.report.spreadsheet import csv_text
from harness.report.table import table

_MOST_LAYERS = 10


def blame_text(found: Blame, verbose: bool) -> str:
    samples = counted(found.samples, "sample")
    if found.snr_db is None:
        return f"The two models give the same outputs on {samples}."
    shown = found.layers if verbose else found.layers[:_MOST_LAYERS]
    rows = [(entry.layer, entry.op_type, f"{entry.share:.1%}", _db(entry.snr_db)) for entry in shown]
    lines = table([("layer", "op type", "share", "alone, dB"), *rows], right=(2, 3))
    if rest := found.layers[len(shown) :]:
        lines.append(f"... and {len(rest):,} more with {sum(entry.share for entry in rest):.1%}, which -v shows")
    return "\n".join([f"The outputs' signal-to-noise ratio is {found.snr_db:.1f} dB, on {samples}.", "", *lines])


def tuning_text(tuning: Tuning) -> str:
    def row(change: str, trial: Trial, calibration_db: float | None) -> list[str]:
        scores = [number_text(score) for score in trial.accuracy.metrics.values()]
        return [change, size_text(trial.file_bytes), _db(calibration_db), _db(trial.snr_db), *scores]

    header = ["change", "file", "calibration, dB", "evaluation, dB", *tuning.original.accuracy.metrics]
    rows = [row("+ " * bool(n) + rung.change, rung.trial, rung.calibration_db) for n, rung in enumerate(tuning.rungs)]
    lines = table([header, row("original", tuning.original, None), *rows], right=range(1, len(header)))
    target, last = tuning.target, tuning.best
    terms = [f"retain={target.retain:g}"] if target.retain else []
    wanted = " and ".join([*terms, *([] if target.snr_db is None else [f"{target.snr_db:g} dB"])])
    if not last.met:
        more = (
            f"Ease {' or '.join(tuning.limits)}" if tuning.limits else "No other layer gains in float. Try wider types"
        )
        closing = f"Nothing that was tried meets {wanted}. {more}.\nThis comes closest:"
    else:
        closing = f"This meets {wanted}:" if len(tuning.rungs) > 1 else f"The recipe meets {wanted} as it is:"
    return "\n".join([*lines, "", closing, source_of(last.trial.recipe)])


def tuning_json(tuning: Tuning) -> dict[str, Any]:
    def figures(trial: Trial) -> dict[str, Any]:
        return {"file_bytes": trial.file_bytes, "snr_db": trial.snr_db, "metrics": dict(trial.accuracy.metrics)}

    steps = [
        {
            "change": r.change,
            "recipe": source_of(r.trial.recipe),
            "calibration_db": r.calibration_db,
            **figures(r.trial),
        }
        for r in tuning.rungs
    ]
    outcome = {"met": tuning.best.met, "recipe": source_of(tuning.best.trial.recipe), "target": asdict(tuning.target)}
    return {**outcome, "original": figures(tuning.original), "steps": steps}


def source_of(recipe: object) -> str:
    """As a suite would have it."""
    steps = [f"recipes.{step!r}" if _is_ours(step) else f"{type(step).__name__}(...)" for step in steps_of(recipe)]
    return printable(steps[0] if len(steps) == 1 else f"recipes.Chain({', '.join(steps)})")


def sweep_csv(sweep: Sweep) -> str:
    rows = [(_scale(step), ",".join(step.skip), _percent(step), step.trial.snr_db) for step in sweep.steps]
    return csv_text(("scale", "skip layer", "acc", "snr_db"), rows)


def sweep_text(sweep: Sweep) -> str:
    def skips(step: Step) -> str:
        first = sweep.steps[0].skip
        return f"+ {step.skip[-1]}" if len(step.skip) > len(first) else ", ".join(step.skip)

    rows = [
        (
            str(_scale(step)),
            skips(step),
            str(_percent(step)),
            _db(step.trial.snr_db),
            "<- chosen" * (step is sweep.chosen),
        )
        for step in sweep.steps
    ]
    worst = [(layer, _db(decibels(noise))) for layer, noise in sweep.ranking[:_MOST_LAYERS]]
    return "\n".join(
        [
            *table([("scale", "in fp16", sweep.chosen.trial.metric or "", "ratio, dB", ""), *rows], right=(0, 2, 3)),
            "",
            *table([(f"the worst layers at scale {sweep.chosen.scale}", "alone, dB"), *worst], right=(1,)),
            "",
            *sweep.notes,
            "To paste into a suite:",
            _fp8_source(sweep),
        ]
    )


def sweep_json(sweep: Sweep) -> dict[str, Any]:
    return {
        "format": sweep.format,
        "metric": sweep.chosen.trial.metric,
        "rows": [
            {"scale": _scale(step), "skip": list(step.skip), "score": step.trial.score, "snr_db": step.trial.snr_db}
            for step in sweep.steps
        ],
        "layers": [{"layer": layer, "noise_to_signal": noise} for layer, noise in sweep.ranking],
        "recipe": _fp8_source(sweep),
        "notes": sweep.notes,
    }


def _is_ours(step: object) -> bool:
    return type(step).__module__.startswith("harness.")


def _fp8_source(sweep: Sweep) -> str:
    return printable(
        f"recipes.Fp8(format={sweep.format!r}, scale={sweep.chosen.scale}, skip={list(sweep.chosen.skip)})"
    )


def _scale(step: Step) -> int | str:
    return "fp16" if step.scale is None else step.scale


def _percent(step: Step) -> Decimal | str:
    """Scores are fractions. A figure of which less is better, such as perplexity, keeps its own unit."""
    metric, score = step.trial.metric, step.trial.score
    if metric is None or score is None:
        return ""
    return Decimal(f"{score * (100 if step.trial.accuracy.tolerances[metric].better == 'higher' else 1):.3f}")


def _db(ratio: float | None) -> str:
    return "-" if ratio is None else f"{ratio:.1f}"
