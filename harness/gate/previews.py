"""The adding of sample previews to the result of a case, in a run with `--harness-samples`."""

from harness.checks import Accuracy, Agreement, Decoding, Fidelity
from harness.core.errors import HarnessError, wrap_errors
from harness.engine.judging import Outcome
from harness.engine.runner import ModelRunner
from harness.report.result import Result
from harness.suite import Case

# All checks of a model see the same samples, so only the first of these that its suite has gets previews.
_PREVIEWED_CHECKS = (Decoding.name, Accuracy.name, Agreement.name, Fidelity.name)


def add_previews(result: Result, case: Case, outcome: Outcome, runner: ModelRunner) -> None:
    """Give a result the samples that changed most. If they cannot be shown it gets a note, and keeps its verdict."""
    from harness.analysis.previews.choosing import make_previews

    check_names = {check.name for check in case.suite.checks}
    previewed_check = next((name for name in _PREVIEWED_CHECKS if name in check_names), None)
    if case.check.name != previewed_check or outcome.observed is None:
        return
    stored = outcome.stored.figures if outcome.stored else None
    try:
        with wrap_errors("Making the previews failed", "Leave out --harness-samples."):
            result.samples = make_previews(case, outcome.observed, stored, runner)
    except HarnessError as error:
        result.notes.append(f"Its samples cannot be shown. {error.problem}")
