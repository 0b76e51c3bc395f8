"""One call of a check's `measure`, whose observation comes from the cache if the check allows that."""

from dataclasses import dataclass
from typing import Any

from harness.core.errors import wrap_errors
from harness.core.names import ORIGINAL
from harness.core.observation import Observation
from harness.data.sample import digest_sample
from harness.engine.cache import keys
from harness.engine.cache.observations import decode_observation, encode_observation
from harness.engine.observation_rules import validate_observation
from harness.engine.runner import ModelRunner
from harness.engine.subject import CaseSubject, SubjectUse
from harness.suite import Case


@dataclass(frozen=True)
class Measurement:
    """One run of a case's check, on its model or on one part. `use` is told what the check takes from its subject."""

    case: Case
    runner: ModelRunner
    use: SubjectUse
    part: str | None

    def take(self) -> Observation:
        """Return the observation, from the cache if the check allows that and it is there."""
        key = self._make_key()
        if key is None:
            return self._measure()
        return self._measure_or_restore(key)

    def _make_key(self) -> str | None:
        case = self.case
        subject = self._make_subject(self.use)
        if subject.parts or not (self.runner.has_cache or keys.are_built_in(case.check)):
            return None
        model = self.runner.get_or_build_model(case.suite, case.recipe_name, self.part)
        key = keys.make_measurement_key(case.check, model.file, case.recipe_name)
        if key is None or subject.pipeline_inputs is None:
            return key
        # The options of a check may name the inputs of other parts.
        return keys.make_key([key, sorted(subject.pipeline_inputs)])

    def _make_subject(self, use: SubjectUse) -> CaseSubject:
        return CaseSubject(self.runner, self.case.suite, self.case.recipe_name, self.case.runtime, use, self.part)

    def _measure(self) -> Observation:
        check = self.case.check
        try:
            with wrap_errors(f"The check {check.name} failed", "If it is a built-in check, please report this."):
                observation = check.measure(self._make_subject(self.use))
                return validate_observation(observation, check, has_original=self.case.recipe_name != ORIGINAL)
        finally:
            # A check may take any error of a session for the model's answer to its input, and go on.
            if self.use.crashes:
                raise self.use.crashes[0]

    def _measure_or_restore(self, key: str) -> Observation:
        """Return the observation of a check that has a `cache_key`, from the cache if it is there.

        Only running the check shows whether it reads the first feed. So the entry under `key` says which feed it read,
        if any, and the observation for another feed has an entry of its own.
        """
        measured: list[Observation] = []

        def make_entry(_folder: object) -> dict[str, Any]:
            observation = self._measure()
            measured.append(observation)
            return {
                "observation": None if self.use.went_beyond_files else encode_observation(observation),
                "feed": self._digest_first_feed() if self.use.read_first_feed else None,
            }

        asker = (self.case.suite.work_name, self.case.name, self.part or "")
        entry = self.runner.compute_cached(key, make_entry, asker)
        if not measured and entry["feed"] is not None:
            feed_digest = self._digest_first_feed()
            if feed_digest != entry["feed"]:
                entry = self.runner.compute_cached([key, feed_digest], make_entry, asker)
        if entry["observation"] is not None:
            return decode_observation(entry["observation"])
        if measured:
            return measured[0]
        return self._measure()

    def _digest_first_feed(self) -> str:
        feed = next(self._make_subject(SubjectUse()).inputs(), {})
        return repr([(name, digest_sample(array, None).hex()) for name, array in feed.items()])
