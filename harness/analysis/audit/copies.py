"""A copy of one of a suite's models with a fault in it, which the suite's checks measure in place of the real one."""

import secrets
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from harness.analysis.audit.catalogue import WHOLE
from harness.core.errors import HarnessError, wrap_errors
from harness.core.observation import Observation
from harness.engine.built_models import BuiltModel, BuiltPipeline
from harness.engine.observing import observe
from harness.engine.runner import ModelRunner
from harness.language.companions import copy_companions
from harness.models.file import ModelFile, open_model
from harness.models.patching import Patch, write_patched_copy
from harness.suite import Case, SuiteDeclaration


def list_files(model: BuiltModel | BuiltPipeline) -> dict[str, ModelFile]:
    """Return the file of each part of a model. One that is no pipeline has the part `WHOLE`."""
    if isinstance(model, BuiltPipeline):
        return {name: part.file for name, part in model.parts.items()}
    return {WHOLE: model.file}


class PatchedModel(ModelRunner):
    """A runner for which one recipe's model is a patched copy. All that it makes goes into a folder of its own.

    So the outputs of the copy take no room in the cache, while those of the original still come from the real runner.
    """

    def __init__(self, runner: ModelRunner, case: Case, part: str, patches: Sequence[Patch], folder: Path) -> None:
        super().__init__(folder / "scratch", executors=runner.executors, parent=runner.scratch)
        self._real_runner = runner
        self._real_suite = case.suite
        self._recipe_name = case.recipe_name
        self._part = part
        self._model = _patch(runner.get_or_build(case.suite, case.recipe_name), part, patches, folder / "model")
        # Work that has no key of its content is known by its suite's token, and must not pass for the real model's.
        self._token = secrets.token_hex(8)

    def get_or_build(self, suite: SuiteDeclaration, recipe_name: str) -> BuiltModel | BuiltPipeline:
        """Return the copy in place of the model that it was made from, and any other model as it is."""
        if recipe_name == self._recipe_name:
            return self._model
        return self._real_runner.get_or_build(self._real_suite, recipe_name)

    def observe(self, case: Case) -> Observation:
        """Run a case's check on the copy."""
        return observe(replace(case, suite=replace(case.suite, token=f"{case.suite.token} {self._token}")), self)

    def find_load_problem(self, case: Case) -> str | None:
        """Return why the case's runtime refuses the copy, or None if it loads it."""
        runtime = case.suite.choose_runtime(self._model.format, case.runtime)
        try:
            self.load(case.suite, self._recipe_name, runtime, part=self._part or None)
        except HarnessError as error:
            return error.problem
        return None


@contextmanager
def open_patched_model(runner: ModelRunner, case: Case, part: str, patches: Sequence[Patch]) -> Iterator[PatchedModel]:
    """Yield a patched copy of a case's model, and remove it when the block ends."""
    with tempfile.TemporaryDirectory(prefix="harness-") as folder:
        yield PatchedModel(runner, case, part, patches, Path(folder))


def _patch(
    model: BuiltModel | BuiltPipeline, part: str, patches: Sequence[Patch], folder: Path
) -> BuiltModel | BuiltPipeline:
    if isinstance(model, BuiltModel):
        return _patch_file(model, patches, folder)
    return replace(model, parts={**model.parts, part: _patch_file(model.parts[part], patches, folder)})


def _patch_file(model: BuiltModel, patches: Sequence[Patch], folder: Path) -> BuiltModel:
    with wrap_errors(f"A copy of {model.title} could not be written", "Check the free disk space."):
        path = write_patched_copy(model.file, patches, folder)
    copy_companions(model.file.path, path)
    return replace(model, file=open_model(path))
