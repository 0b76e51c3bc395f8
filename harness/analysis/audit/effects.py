"""How far a patch moves a model's own outputs, which tells a fault from a change that does nothing.

It is measured apart from the suite's checks, so it cannot favour the faults that those catch.
"""

import math
from collections.abc import Sequence
from itertools import islice

from harness.analysis.audit.copies import open_patched_model
from harness.analysis.noise import measure_noise, to_snr_db
from harness.core.errors import HarnessError
from harness.engine.runner import ModelRunner
from harness.engine.subject import CaseSubject, SubjectUse
from harness.models.patching import Patch
from harness.suite import Case

_FEEDS = 4


def measure_effect(runner: ModelRunner, case: Case, part: str, patches: Sequence[Patch]) -> float | None:
    """Return the ratio in dB of the worst output of a patched part, or None if it cannot be run on the suite's data."""
    try:
        subject = CaseSubject(runner, case.suite, case.recipe_name, case.runtime, SubjectUse(), part or None)
        feeds = list(islice(subject.inputs(), _FEEDS))
        if not feeds:
            return None
        expected_results = list(map(subject.load(), feeds))
        with open_patched_model(runner, case, part, patches) as copy:
            session = copy.load(case.suite, case.recipe_name, subject.runtime, part=part or None)
            results = list(map(session, feeds))
        output_pairs = zip(zip(*expected_results, strict=True), zip(*results, strict=True), strict=True)
        noise = max(measure_noise(expected, outputs) for expected, outputs in output_pairs)
    except HarnessError:
        return None
    snr_db = to_snr_db(noise)
    return math.inf if snr_db is None else snr_db
