"""A refresh from the results of another run, which needs no model, data or runtime. This is `refresh --from`.

Results come from elsewhere, so nothing in them is trusted to name a file. All of them are checked before the first
baseline is written.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from harness.baselines import file_format
from harness.baselines.refresh import RefreshPolicy
from harness.baselines.store import BaselineStore, is_valid_key
from harness.core import names
from harness.core.errors import HarnessError
from harness.core.text import display_path, pluralize, quote_names
from harness.core.verdict import Status
from harness.gate.measurements import judge_measurement
from harness.report.result import Measurement, Result
from harness.report.run_records import Results

_RUN_AGAIN = "Run the check again, and give that run's results."
_STOPPED_AT_FAILURE = "Its test stopped at this call of model_gate, so whatever follows the call has yet to be run."


def require_complete(results: Results) -> None:
    """Refuse results that are not those of a whole run."""
    gaps = results.find_gaps()
    if gaps:
        raise HarnessError(
            "\n".join(["The results are incomplete, so nothing was recorded.", *gaps]),
            "Give the folder with the files of all shards, or run the check again.",
        )
    if not results.results:
        raise HarnessError("The results have no test of the gate.", "Give the results of `harness check`.")


def fit_results(results: Sequence[Result], root: Path) -> list[Result]:
    """Return results as they stand to the baselines in a project. One that is recorded there already has passed.

    Raises:
        HarnessError: If a result names a file outside `baselines/`, was judged against another baseline than the one
            that is there, or contradicts another.
    """
    fitted_results = []
    mismatched_paths = []
    for result in _drop_repeats(results):
        measurement = result.measurement
        if measurement is None:
            fitted_results.append(replace(result, written=False))
            continue
        store = _open_store(root, measurement)
        path = store.find(measurement.key)
        stored = store.read(path) if path else None
        digest = file_format.digest_baseline(stored) if stored else None
        if digest == measurement.baseline_digest:
            fitted_results.append(replace(result, written=False))
        elif stored and file_format.digest_figures(stored.figures) in measurement.refreshed_digests:
            fitted_results.append(_mark_as_recorded(result))
        else:
            mismatched_paths.append(display_path(path or store.get_write_path(measurement.key)))
    if mismatched_paths:
        raise HarnessError(
            f"The results were judged against other baselines than the ones here, so nothing was recorded. "
            f"That holds for {pluralize(len(mismatched_paths), 'baseline')}: {quote_names(mismatched_paths)}.",
            "Check out the commit that the check ran on, and run this in the same project. If CI checked a merge with "
            "the main branch, merge that branch here first.",
        )
    return fitted_results


def refresh_result(result: Result, root: Path, policy: RefreshPolicy) -> Result:
    """Return the result that a refresh would have had, with the text of any baseline that is to be written."""
    measurement = result.measurement
    if measurement is None or measurement.figures is None:
        return result
    store = _open_store(root, measurement)
    outcome = judge_measurement(measurement, store, policy)
    if outcome.error is not None:
        return replace(result, status=Status.ERROR, failed=True, message=str(outcome.error), measurement=None)
    if outcome.refreshed_text is None:
        return replace(result, status=outcome.verdict.status, failed=outcome.fails)
    notes = list(result.notes)
    if result.failed and result.case_within_test:
        notes.append(_STOPPED_AT_FAILURE)
    return replace(
        result,
        status=outcome.verdict.status,
        notes=notes,
        failed=False,
        xfailed=False,
        message="",
        baseline=store.get_write_path(measurement.key).relative_to(root).as_posix(),
        text=outcome.refreshed_text,
    )


def _mark_as_recorded(result: Result) -> Result:
    return replace(result, status=Status.PASSED, failed=False, written=False, message="", changes="", measurement=None)


def _drop_repeats(results: Sequence[Result]) -> list[Result]:
    """Keep one result for each baseline, and refuse two that have other figures for it."""
    measurements: dict[tuple[str, str | None], Measurement] = {}
    distinct_results = []
    for result in results:
        measurement = result.measurement
        if measurement is not None:
            first = measurements.setdefault((measurement.key, measurement.variant), measurement)
            if first != measurement:
                raise HarnessError(
                    f"The results have {result.title} twice, with other figures.", "Give the files of one run only."
                )
            if first is not measurement:
                continue
        distinct_results.append(result)
    return distinct_results


def _open_store(root: Path, measurement: Measurement) -> BaselineStore:
    """Return the store for a test's baseline, after making sure that its file lies inside `baselines/`."""
    if not is_valid_key(measurement.key):
        raise HarnessError(f"The results are damaged: {measurement.key!r} cannot name a baseline.", _RUN_AGAIN)
    if measurement.variant is not None:
        names.validate_name("variant", measurement.variant)
    store = BaselineStore(root / "baselines", measurement.variant)
    folder = store.get_write_path(measurement.key).parent
    if measurement.figures is not None and not folder.resolve().is_relative_to(store.folder.resolve()):
        raise HarnessError(
            f"{display_path(folder)} is a link that leads out of baselines/, and results may not write there.",
            "Refresh that suite where its model is, or select the other tests.",
        )
    return store
