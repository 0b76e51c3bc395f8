"""The notes on a baseline that records a model far from its original, which the gate then holds there.

Any such model gets a warning as it is first recorded. One that is plainly ruined also gets a line in each later run,
since whoever reads "passed" there may never have seen that warning.
"""

from harness.analysis.compare.output_kinds import is_named_as_features
from harness.checks.fidelity.peaks import name_peak_ratio
from harness.checks.poor_models import (
    MIN_SOUND_SNR_DB,
    describe_poor_classes,
    describe_poor_figure,
    find_poor_output,
    list_outputs,
    may_overstate_harm,
)
from harness.core.observation import ORIGINAL_MODEL, RANDOM_NODE, Observation
from harness.report.failure.context import FailedTest
from harness.report.failure.suggestions import quote_for_shell

_MAX_USABLE_CHANGED_SHARE = 0.4


def warn_of_poor_model(observed: Observation, test: FailedTest) -> list[str]:
    """Return the lines of the warning, or none if no figure shows the model to be poor."""
    poor_figure = describe_poor_figure(observed.metrics) or describe_poor_classes(observed.metrics, observed.reported)
    if poor_figure is None or ORIGINAL_MODEL not in observed.provenance:
        return []
    basis = "on synthetic inputs" if test.has_synthetic_data else "by one figure"
    warning = f"Warning: {basis}, this model is far from its original: {poor_figure}. The gate will hold it there."
    if RANDOM_NODE in observed.provenance:
        return [warning, "It draws random numbers, so its ratio says little. `harness compare` says more."]
    if test.has_synthetic_data:
        return [
            warning,
            "So are some sound quantized models, and the gate still notices any change. Before you ship it, see "
            "what `harness compare` says with --data.",
        ]
    return [warning, *_describe_flips(observed), _advise(observed), *_suggest_commands(test)]


def remind_of_ruined_model(observed: Observation, test: FailedTest) -> list[str]:
    """Return the line for a test that passes with a ruined model, or none if the figures do not show that."""
    if test.has_synthetic_data or RANDOM_NODE in observed.provenance or ORIGINAL_MODEL not in observed.provenance:
        return []
    ruin = _describe_ruin(observed)
    if ruin is None:
        return []
    return [f"It passes only because its baseline is no better: {ruin}."]


def _describe_ruinous_figure(observed: Observation) -> str | None:
    """Describe a figure that is too poor for any kind of output. A heat map whose peaks are sound has none."""
    metrics = dict(observed.metrics)
    for output_name in list_outputs(observed.metrics, "snr_db"):
        if observed.reported.get(name_peak_ratio(output_name), 0) >= MIN_SOUND_SNR_DB:
            del metrics[f"snr_db[{output_name}]"]
    if may_overstate_harm(metrics):
        return None
    return describe_poor_figure(metrics)


def _describe_ruin(observed: Observation) -> str | None:
    ruinous_figure = _describe_ruinous_figure(observed)
    if ruinous_figure is not None:
        return ruinous_figure
    flip_share = _find_flip_share(observed)
    if flip_share is not None and flip_share > _MAX_USABLE_CHANGED_SHARE:
        return f"its top class differs from the original's for {flip_share:.0%} of the samples"
    return describe_poor_classes(observed.metrics, observed.reported, _MAX_USABLE_CHANGED_SHARE)


def _describe_flips(observed: Observation) -> list[str]:
    flip_share = _find_flip_share(observed)
    if flip_share is None:
        return []
    return [
        f"If that is scores of classes, its top class differs from the original's for {flip_share:.1%} of the samples."
    ]


def _find_flip_share(observed: Observation) -> float | None:
    """Return the share of the samples whose top class differs, if the only output is poor and may be class scores."""
    output_name = find_poor_output(observed.metrics)
    if output_name is None or is_named_as_features(output_name):
        return None
    # The scores of a detector, which has its boxes in another output, only look like those of classes.
    if len(observed.metrics) > 1:
        return None
    return observed.reported.get(f"flips[{output_name}]")


def _advise(observed: Observation) -> str:
    if _describe_ruinous_figure(observed) is not None:
        return "Mend it before you commit it."
    return "One figure can overstate the harm, so go by the verdict of `harness init` or `harness compare`."


def _suggest_commands(test: FailedTest) -> list[str]:
    """Return the commands that work on this very test. Only a case of a suite in a file has an id for them."""
    if test.recipe is None or test.is_from_python:
        return []
    test_id = quote_for_shell(test.case_id or test.id)
    commands = [f"To find the layer: harness blame {test_id}"]
    if test.tunable:
        commands.append(f"To find a better recipe: harness tune {test_id}")
    return commands
