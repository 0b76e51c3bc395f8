"""The loading of a built model or pipeline on a runtime, in a child process or on a cluster."""

from pathlib import Path

from harness.core.errors import wrap_errors
from harness.engine.built_models import BuiltModel, BuiltPipeline
from harness.engine.jobs.executors import Executors
from harness.engine.jobs.run_job import ONLY_PART
from harness.engine.scratch import ScratchFolder
from harness.engine.sessions import LoadOrder, RemoteSession
from harness.models.file import ModelFile, open_model
from harness.runtimes.protocol import Driver, Runtime
from harness.suite import SuiteDeclaration


class ModelLoader:
    """The source of the sessions of a run.

    Args:
        scratch: The folder through which the run's workers share their work.
        executors: The executors in whose processes models are loaded.
    """

    def __init__(self, scratch: ScratchFolder, executors: Executors) -> None:
        self._scratch = scratch
        self._executors = executors

    def load(
        self,
        suite: SuiteDeclaration,
        model: BuiltModel | BuiltPipeline,
        runtime: Runtime,
        driver: Driver,
        may_use_cluster: bool,
    ) -> RemoteSession:
        """Load a model, or every part of a pipeline, and return a new session whose calls go through a driver."""
        has_user_driver = False
        if isinstance(model, BuiltPipeline):
            files = {name: self._avoid_links(part.file) for name, part in model.parts.items()}
            has_user_driver = suite.pipeline is not None
        else:
            files = {ONLY_PART: self._avoid_links(model.file)}
        order = LoadOrder(files, model.title, runtime, suite.inference_timeout, driver, has_user_driver)
        session = RemoteSession(order, self._executors, may_use_cluster)
        problem = f"{runtime.name} cannot load {model.title}"
        with wrap_errors(problem, "Export the model for this runtime's version, or run it on another runtime."):
            session.load()
        return session

    def _avoid_links(self, file: ModelFile) -> ModelFile:
        """Return a model, or a copy of it if its weights are links into another folder. It is copied once in a run.

        OpenVINO refuses weights behind a link, which is how the Hugging Face cache stores them.
        """
        if all(path.resolve().parent == path.parent.resolve() for path in file.weight_files):
            return file
        result = self._scratch.make_once(("copy", file.digest), lambda folder: str(file.copy_to(folder)))
        return open_model(Path(result.value))
