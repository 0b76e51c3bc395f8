"""Tries recipes that a suite does not declare, on that suite's model and data.

`harness tune` and `harness fp8` search among many recipes. A *trial* builds the model of one of them, and measures it
with the suite's own `Accuracy` check and with `Fidelity`, just as the gate would. No baseline is read or written.

Wherever a recipe is expected, None stands for the original model.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

from harness.checks import Accuracy, Check, Decoding, Fidelity
from harness.core.batch import Outputs
from harness.core.errors import HarnessError
from harness.core.names import ORIGINAL
from harness.core.observation import Observation
from harness.data.dataset import Dataset, stream_samples, take_at_most
from harness.data.sample import Array, Sample
from harness.engine.observing import observe
from harness.engine.runner import ModelRunner
from harness.language.feeding import make_model_feeds
from harness.language.layout import find_cached_decoder
from harness.models.file import ModelFile
from harness.models.graph import Graph
from harness.recipes import Recipe
from harness.runtimes import Runtime
from harness.suite import Case, SuiteDeclaration

# Signal-to-noise ratios above the cap count as the cap. It is high, so that even very close models can be ranked.
_FIDELITY = Fidelity(cap=100)
# Every trial stores its outputs. So of a decoder's logits, about this many bytes are kept for each sample.
_MAX_LOGIT_BYTES = 8 << 20


@dataclass(frozen=True)
class RecipeTrial:
    """The figures of one recipe's model on a suite's evaluation data.

    Attributes:
        recipe: The recipe, or None for the original model.
        accuracy: What the suite's `Accuracy` check measured. It has no metrics if the suite has no such check.
        snr_db: The signal-to-noise ratio of the worst output against the original's. It is None for the original.
        file_bytes: The size of the model's files.
        decoding: The figures of `checks.Decoding`, if the trials measure them. The original has none.
    """

    recipe: Recipe | None
    accuracy: Observation
    snr_db: float | None
    file_bytes: int
    decoding: Mapping[str, float] = field(default_factory=dict)

    @property
    def metric(self) -> str | None:
        """The name of the first task metric, by which trials are ranked. It is None if there is no metric."""
        return next(iter(self.accuracy.metrics), None)

    @property
    def score(self) -> float | None:
        """The value of the first task metric. It is None if there is no metric."""
        if not self.metric:
            return None
        return self.accuracy.metrics[self.metric]

    @property
    def merit(self) -> float:
        """The score, negated if lower is better, so that a higher merit is always better. It is 0 with no metric."""
        score = self.score or 0
        if self.metric and self.accuracy.tolerances[self.metric].better == "lower":
            return -score
        return score


class TrialRunner:
    """Builds and measures the models of any recipes for one suite.

    Args:
        runner: The runner that builds and runs the models. It remembers its results, so a repeated trial is cheap.
        suite: The suite whose model, data and `Accuracy` check are used. Its own recipes are ignored.
        runtime: The runtime to run the models on, or None for the default one.
        measures_decoding: Whether each trial has the figures of `checks.Decoding` too.

    Attributes:
        accuracy: The suite's `Accuracy` check, or None if it has none.
    """

    def __init__(
        self,
        runner: ModelRunner,
        suite: SuiteDeclaration,
        runtime: Runtime | None = None,
        measures_decoding: bool = False,
    ) -> None:
        if suite.is_pipeline:
            raise HarnessError(
                f"The model of the suite {suite.name!r} has several parts, and this command searches one file.",
                "`harness blame` names the part and the layer. To search that part, give it a suite of its own.",
            )
        self.measures_decoding = measures_decoding
        self.runner = runner
        self.suite = suite
        self.accuracy = find_accuracy_check(suite)
        self._runtime = runtime
        self._recipe_names: dict[Recipe | None, str] = {None: ORIGINAL}

    def build_model(self, recipe: Recipe | None) -> ModelFile:
        """Build a recipe's model, unless that is done already, and return its file."""
        suite, recipe_name = self._declare_recipe(recipe)
        return self.runner.get_or_build_model(suite, recipe_name).file

    def evaluate(self, recipe: Recipe | None) -> RecipeTrial:
        """Measure a recipe's model on the evaluation data."""
        if self.suite.evaluation is None:
            raise HarnessError(f"The suite {self.suite.name!r} has no evaluation data.", "Pass `evaluation=`.")
        suite, recipe_name = self._declare_recipe(recipe)
        accuracy = Observation({}, {})
        if self.accuracy:
            accuracy = self._measure_accuracy(suite, recipe_name, self.accuracy)
        snr_db = None
        decoding: Mapping[str, float] = {}
        if recipe is not None:
            snr_db = self._measure_snr_db(suite, recipe_name)
            if self.measures_decoding:
                decoding = self._run_check(suite, recipe_name, Decoding()).metrics
        return RecipeTrial(recipe, accuracy, snr_db, self.build_model(recipe).file_bytes, decoding)

    def measure_calibration_snr_db(self, recipe: Recipe) -> float:
        """Return the signal-to-noise ratio of the worst output of a recipe's model on the calibration data."""
        suite, recipe_name = self._declare_recipe(recipe)
        return self._measure_snr_db(replace(suite, evaluation=suite.calibration), recipe_name)

    def read_original_graph(self) -> Graph:
        """Read the graph of the suite's original model."""
        model = self.build_model(None)
        return model.reader.read_graph(model.path)

    @property
    def _has_large_logits(self) -> bool:
        return self.suite.postprocess is None and find_cached_decoder(self.build_model(None)) is not None

    def _measure_accuracy(self, suite: SuiteDeclaration, recipe_name: str, check: Accuracy) -> Observation:
        if self._has_large_logits:
            # The runner stores only what a suite's checks need.
            suite = replace(suite, checks=(check,))
        return self._run_check(suite, recipe_name, check)

    def _measure_snr_db(self, suite: SuiteDeclaration, recipe_name: str) -> float:
        if self._has_large_logits:
            suite = replace(suite, postprocess=thin_out_tokens)
        return find_worst_snr_db(self._run_check(suite, recipe_name, _FIDELITY))

    def _run_check(self, suite: SuiteDeclaration, recipe_name: str, check: Check) -> Observation:
        return observe(Case(suite, recipe_name, check, self._runtime), self.runner)

    def _declare_recipe(self, recipe: Recipe | None) -> tuple[SuiteDeclaration, str]:
        """Return a copy of the suite that declares only this recipe, and the recipe's name in it.

        The runner knows a model by the name of its recipe, so each recipe gets a name of its own and keeps it.
        """
        if recipe not in self._recipe_names:
            self._recipe_names[recipe] = f"candidate recipe {len(self._recipe_names)}"
        recipe_name = self._recipe_names[recipe]
        recipes = {}
        if recipe:
            recipes[recipe_name] = recipe
        # With no checks of its own, the suite does not have each model tried on other sizes of batch.
        return replace(self.suite, recipes=recipes, checks=()), recipe_name


def thin_out_tokens(outputs: Outputs, inputs: Mapping[str, Array]) -> dict[str, Array]:
    """Keep evenly spaced rows of each of a sample's large outputs."""
    thinned_outputs = dict(outputs)
    for name, output in outputs.items():
        if output.nbytes > _MAX_LOGIT_BYTES:
            thinned_outputs[name] = output[:: math.ceil(output.nbytes / _MAX_LOGIT_BYTES)]
    return thinned_outputs


def find_accuracy_check(suite: SuiteDeclaration) -> Accuracy | None:
    """Return a suite's `Accuracy` check, or None if it has none."""
    for check in suite.checks:
        if isinstance(check, Accuracy):
            return check
    return None


def find_worst_snr_db(fidelity: Observation) -> float:
    """Return the lowest signal-to-noise ratio among the outputs that `Fidelity` measured.

    For a model that gives nothing but classes, `Fidelity` has only counts of mismatches. Each sample then counts as
    one unit of signal, and each mismatch of the worst output as one unit of noise.
    """
    ratios = [value for name, value in fidelity.metrics.items() if name.startswith("snr_db")]
    if ratios:
        return min(ratios)
    mismatches = max(fidelity.metrics.values())
    if mismatches and fidelity.data:
        return round(10 * math.log10(fidelity.data.samples / mismatches), 2)
    return _FIDELITY.cap


def stream_sample_feeds(
    suite: SuiteDeclaration, model: ModelFile, max_samples: int, batch_size: int | None
) -> Iterator[Mapping[str, Array]]:
    """Return a stream of feeds for a model, from a suite's calibration data or else from its evaluation data.

    Args:
        suite: The suite that has the data.
        model: The model whose inputs the samples are fitted to.
        max_samples: The most samples to take. They are spread over the classes.
        batch_size: The number of samples in a feed, or None for the default. A model's fixed batch overrides it.
    """
    feeds = make_model_feeds(stream_trial_samples(suite, max_samples), model, model.path.name, batch_size)
    return (feed.arrays for feed in feeds)


def stream_trial_samples(suite: SuiteDeclaration, max_samples: int) -> Iterator[Sample]:
    """Return the samples of `take_trial_samples`."""
    return stream_samples(take_trial_samples(suite, max_samples), suite.root)


def take_trial_samples(suite: SuiteDeclaration, max_samples: int) -> Dataset:
    """Return at most so many samples of a suite's calibration data, or else of its evaluation data."""
    dataset = suite.calibration or suite.evaluation
    if dataset is None:
        raise HarnessError(f"The suite {suite.name!r} has no data to run on.", "Pass `calibration=` or `evaluation=`.")
    return take_at_most(dataset, max_samples)
