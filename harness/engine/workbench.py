"""The models of a run: each is built once, and run once on each runtime."""

import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from harness.core.errors import HarnessError, blamed_on
from harness.core.names import ORIGINAL
from harness.core.observation import Fingerprint
from harness.core.text import shown
from harness.data.dataset import stream
from harness.data.sample import Sample
from harness.data.spool import Spool
from harness.engine import building
from harness.engine.inference import Inference
from harness.engine.scratch import Scratch
from harness.models.file import ModelFile, open_model
from harness.recipes import Prebuilt, Recipe
from harness.recipes.protocol import FORMAT_NAMES
from harness.runtimes.protocol import Runtime, Session
from harness.suite import Declaration


@dataclass(frozen=True)
class Built:
    """`title` names the model in messages. `calibration` is the fingerprint of the data that its recipe got."""

    file: ModelFile
    title: str
    calibration: str | None = None


@dataclass(frozen=True)
class Run:
    """`fed` is a digest of the samples after preprocessing."""

    outputs: Path
    data: Fingerprint
    fed: str


class Workbench:
    """`progress` is told what is going on, in a few words."""

    def __init__(self, folder: Path, progress: Callable[[str], None] = lambda text: None) -> None:
        self._scratch = Scratch(folder)
        self._progress = progress
        self._built: dict[tuple[str, str], Built] = {}

    def model(self, suite: Declaration, name: str) -> Built:
        if (suite.name, name) not in self._built:
            recipe = Prebuilt(suite.model) if name == ORIGINAL else suite.recipes[name]
            built = (
                self._found(suite, name, recipe) if isinstance(recipe, Prebuilt) else self._made(suite, name, recipe)
            )
            self._built[suite.name, name] = built
        return self._built[suite.name, name]

    def load(self, suite: Declaration, name: str, runtime: Runtime) -> Session:
        built = self.model(suite, name)
        self._progress(f"loading {name} on {runtime.name}")
        path = built.file.path
        # OpenVINO refuses weights behind a link, which is how the Hugging Face cache stores them.
        if any(file.resolve().parent != file.parent.resolve() for file in built.file.weight_files):
            path = Path(self._scratch.once(("copy", suite.name, name), lambda to: str(built.file.copy_to(to)))[1])
        problem = f"{runtime.name} cannot load {built.title}"
        with blamed_on(problem, "Export the model for this runtime's version, or run it on another runtime."):
            return runtime.load(path)

    def run(self, suite: Declaration, name: str, runtime: Runtime) -> Run:
        built, dataset = self.model(suite, name), suite.evaluation
        if dataset is None:
            raise HarnessError("The check reads outputs, and the suite has no evaluation data.", "Pass `evaluation=`.")

        def samples() -> Iterator[Sample]:
            return self._counted(stream(dataset, suite.root), f"running {name} on {runtime.name}")

        def make(folder: Path) -> tuple[int, str, str]:
            inference = Inference(self.load(suite, name, runtime), built.file.signature, built.title, suite.postprocess)
            return inference.run(samples, suite.batch_size, folder / "outputs").summary()

        folder, (count, stored, fed) = self._scratch.once(("run", suite.name, name, runtime.name), make)
        return Run(folder / "outputs", Fingerprint(stored, count), fed)

    def _found(self, suite: Declaration, name: str, recipe: Prebuilt) -> Built:
        source = recipe.model

        def call(_: Path) -> str:
            self._progress(f"getting {name}")
            with blamed_on(f"The function that gives the model {name!r} failed", "Mend it."):
                path = source() if callable(source) else source
            if not isinstance(path, str | os.PathLike):
                raise HarnessError(
                    f"The function that gives the model {name!r} returned a {type(path).__name__}.",
                    "Save the model, and return its path.",
                )
            return str(suite.root / path)

        file = open_model(Path(self._scratch.once(("path", suite.name, name), call)[1]))
        return Built(file, shown(file.path))

    def _made(self, suite: Declaration, name: str, recipe: Recipe) -> Built:
        original = self.model(suite, ORIGINAL)
        accepts = getattr(recipe, "accepts", original.file.format)
        if accepts != original.file.format:
            raise HarnessError(
                f"The recipe {name!r} takes {FORMAT_NAMES[accepts]}, "
                f"and {original.title} is {FORMAT_NAMES[original.file.format]}.",
                "Give the suite the model in that format, or build it elsewhere and use recipes.Prebuilt.",
            )
        calibration, fingerprint = self._calibration(suite) if getattr(recipe, "calibrates", True) else (None, None)

        def make(folder: Path) -> str:
            self._progress(f"building {name}")
            made = building.build(recipe, original.file, calibration or (), folder, suite.recipe_timeout, suite.module)
            return str(made.path)

        file = open_model(Path(self._scratch.once(("build", suite.name, name), make)[1]))
        return Built(file, f"the {name} model built from {original.title}", fingerprint)

    def _calibration(self, suite: Declaration) -> tuple[Spool | None, str | None]:
        original, dataset = self.model(suite, ORIGINAL), suite.calibration
        if dataset is None:
            return None, None

        def make(folder: Path) -> str:
            samples = self._counted(stream(dataset, suite.root), "reading calibration data")
            return str(building.spool_calibration(samples, original.file, Spool(folder / "feeds")))

        folder, fingerprint = self._scratch.once(("calibration", suite.name), make)
        return Spool(folder / "feeds"), fingerprint

    def _counted(self, samples: Iterable[Sample], doing: str) -> Iterator[Sample]:
        for count, sample in enumerate(samples, 1):
            self._progress(f"{doing}: sample {count:,}")
            yield sample
