"""`harness refresh --review`, which shows each change in the terminal and asks whether to record it.

Each baseline is written as soon as it is accepted, so nothing is lost if the user stops half-way.
"""

import sys
from collections.abc import Sequence
from pathlib import Path

from harness.baselines.refresh import RefreshPolicy
from harness.core.errors import HarnessError
from harness.core.text import escape_unprintable
from harness.core.verdict import Status
from harness.gate.replay import refresh_result
from harness.gate.writing import write_baseline
from harness.report.result import Result

_QUESTIONS = {
    Status.REGRESSED: "This is WORSE than the baseline. Accept it?",
    Status.STALE: "Accept it?",
    Status.CHANGED: "Accept it?",
}
_ANSWERS = {"y": "yes", "yes": "yes", "": "no", "n": "no", "no": "no", "q": "quit", "quit": "quit"}
_ANY_CHANGE = RefreshPolicy("any reason", allow_worse=True)


def require_terminal() -> None:
    """Refuse to review if nobody can answer."""
    if not sys.stdin.isatty():
        raise HarnessError(
            "--review asks about each change, and there is no terminal to answer in.",
            'Run it in a terminal, or give --accept "why" and the tests to accept.',
        )


def review_results(results: Sequence[Result], root: Path) -> list[Result]:
    """Ask about each result that a refresh could record, write those that are accepted, and return all results."""
    reviewed_results = list(results)
    open_indices = []
    for index, result in enumerate(results):
        trial = refresh_result(result, root, _ANY_CHANGE)
        if trial.text is None:
            reviewed_results[index] = trial
        else:
            open_indices.append(index)

    last_reason = ""
    for number, index in enumerate(open_indices, start=1):
        result = results[index]
        _show_change(result, f"{number:,} of {len(open_indices):,}")
        try:
            policy = _ask_for_policy(Status(result.status), last_reason)
        except (EOFError, KeyboardInterrupt):
            _say("")
            break
        if policy is not None:
            last_reason = policy.reason or last_reason
            reviewed_results[index] = refresh_result(result, root, policy)
            write_baseline(root, reviewed_results[index])
    return reviewed_results


def _show_change(result: Result, position: str) -> None:
    _say(f"\n[{position}] {result.title}\n")
    if not result.failed:
        _say(f"{result.status}: {result.changes or 'a tighter tolerance, or a fact that is newly held'}\n")
        return
    # The last paragraph of a failure has the commands, for which this review stands in.
    findings, _, _ = result.message.rpartition("\n\n")
    _say(f"{findings or result.message}\n")
    if result.reason:
        _say(f"The baseline was accepted with the reason: {result.reason}")


def _ask_for_policy(status: Status, last_reason: str) -> RefreshPolicy | None:
    """Return what the user allows for one change, or None if it is to be left. To quit, raise `EOFError`."""
    question = _QUESTIONS.get(status, "Record it?")
    answer = None
    while answer is None:
        answer = _ANSWERS.get(_ask(f"{question} [y]es, [N]o, [q]uit: ").lower())
    if answer == "quit":
        raise EOFError
    if answer == "no":
        return None
    if status not in _QUESTIONS:
        return RefreshPolicy()
    return RefreshPolicy(_ask_for_reason(last_reason), allow_worse=status is Status.REGRESSED)


def _ask_for_reason(last_reason: str) -> str:
    question = f"Why? [{last_reason}] " if last_reason else "Why? "
    reason = ""
    while not reason:
        reason = _ask(question) or last_reason
    return reason


def _ask(question: str) -> str:
    print(escape_unprintable(question), end="", file=sys.stderr, flush=True)
    return input().strip()


def _say(text: str) -> None:
    """Print on standard error, which leaves standard output to the result of the command."""
    print("\n".join(escape_unprintable(line) for line in text.split("\n")), file=sys.stderr)
