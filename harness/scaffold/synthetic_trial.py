"""The trial of a model on two synthetic samples, which shows whether some shapes and ranges suit it."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import chain
from typing import NamedTuple

import numpy as np

from harness.analysis.compare.output_tally import MIN_TELLING_PEAK
from harness.core.errors import HarnessError, wrap_errors
from harness.core.names import ORIGINAL
from harness.core.text import format_shape
from harness.data import Dataset, Synthetic
from harness.data.dataset import stream_samples
from harness.data.sample import Array
from harness.data.synthetic.plan import InputPlan, Range, Shape, plan_inputs
from harness.engine.runner import ModelRunner
from harness.language.feeding import make_model_feeds
from harness.models.file import ModelFile
from harness.runtimes.protocol import Session
from harness.scaffold.lifelike.choice import make_lifelike
from harness.suite import Suite, get_declaration


class TrialResult(NamedTuple):
    """What a model gave for two synthetic samples.

    Attributes:
        is_telling: Whether its outputs would show a change: they differ between the two, and are not all next to 0.
        value_count: The number of values in all outputs of one run.
        seconds: The time of one run.
    """

    is_telling: bool
    value_count: int
    seconds: float


@dataclass(frozen=True)
class SyntheticTrial:
    """Runs a model on two synthetic samples, which are those of `harness compare` if `is_comparison`."""

    session: Session
    model: ModelFile
    is_comparison: bool

    def can_run(self, shapes: Mapping[str, Shape], ranges: Mapping[str, Range]) -> bool:
        """Return whether the model takes one sample with these options. What it gives for that does not matter."""
        try:
            self._compute_outputs(Synthetic(self.model.path.absolute(), samples=1, shapes=shapes, ranges=ranges))
        except HarnessError:
            return False
        return True

    def run(self, shapes: Mapping[str, Shape], ranges: Mapping[str, Range]) -> TrialResult:
        """Try these options of `data.Synthetic`. It is a `HarnessError` if the model fails or gives NaN."""
        model = self.model
        synthetic = Synthetic(model.path.absolute(), samples=2, shapes=shapes, ranges=ranges)
        dataset: Dataset = synthetic
        if self.is_comparison:
            dataset, _ = make_lifelike(synthetic, model, model.path.parent)
        runs, seconds = self._compute_outputs(dataset)
        if any(output.dtype.kind == "f" and np.isnan(output).any() for output in chain.from_iterable(runs)):
            inputs = ", ".join(map(_describe_plan, plan_inputs(model, shapes, ranges)))
            raise HarnessError(f"{model.path.name} gives NaN for {inputs}.", "Give real data.")
        return TrialResult(_are_telling(runs), sum(output.size for output in runs[0]), seconds)

    def _compute_outputs(self, dataset: Dataset) -> tuple[list[list[Array]], float]:
        """Return the tensors that the model gives for each feed, and the seconds of its quickest call."""
        model = self.model
        runs = []
        durations = []
        for feed in make_model_feeds(stream_samples(dataset, model.path.parent), model, model.path.name, batch_size=1):
            start = time.monotonic()
            with wrap_errors(f"{model.path.name} failed", "Give real data."):
                outputs = self.session(feed.arrays)
            durations.append(time.monotonic() - start)
            runs.append([np.array(output) for output in outputs if isinstance(output, np.ndarray)])
        return runs, min(durations)


def start_trial(model: ModelFile, name: str, runner: ModelRunner, is_comparison: bool) -> SyntheticTrial:
    """Load a model for trials on its default runtime. The runner knows it by `name`."""
    plain_suite = replace(get_declaration(Suite("synthetic", model.path.absolute())), token=f"trial of {name}")
    session = runner.load(plain_suite, ORIGINAL, plain_suite.choose_runtime(model.format, None))
    return SyntheticTrial(session, model, is_comparison)


def _are_telling(runs: list[list[Array]]) -> bool:
    floats = [output for outputs in runs for output in outputs if output.dtype.kind == "f"]
    if floats and all(np.abs(output).max(initial=0) < MIN_TELLING_PEAK for output in floats):
        return False
    if len(runs) < 2:  # A fixed batch held both samples.
        return True
    return not all(map(np.array_equal, *runs))


def _describe_plan(plan: InputPlan) -> str:
    low, high = plan.value_range
    return f"{plan.port.name!r} {format_shape(plan.shape)} from {low:g} to {high:g}"
