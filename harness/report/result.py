"""The result, which is what is kept of a test once it has run, and the small records that go with it.

The plugin makes a result in the process that ran the test, and sends it to pytest's controller as JSON. The controller
prints the summary from the results, and stores them in the results file.

These records are a stored format, which docs/reports.md describes. A dataclass is stored by the names of its fields and
a named tuple by their order, so neither may change.
"""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from typing import NamedTuple

from harness.core.names import format_case_name
from harness.core.observation import MemoryStep, WeightHistogram
from harness.core.previews import SamplePreview
from harness.report.typed_json import parse_as

# The status of a test that pytest skipped. It is not a `Status`, because such a test has no verdict.
SKIPPED = "skipped"


class Shard(NamedTuple):
    """One part of a run whose tests are split over several CI jobs. `Shard(2, 4)` is the second of four."""

    number: int
    of: int

    def __str__(self) -> str:
        return f"{self.number}/{self.of}"


class RunPlan(NamedTuple):
    """What a run set out to do, by which a report can tell that results are missing.

    Attributes:
        tests: The number of the gate's tests that this run is to run.
        digest: A digest of the tests of all shards together. The shards of one run have the same digest.
    """

    tests: int
    digest: str


class LayerSparsity(NamedTuple):
    """One layer's point in the plot of sparsity.

    Attributes:
        layer: The name of the layer.
        observed: The share of its weights that are zero.
        baseline: That share in the baseline, or None if the baseline does not have it.
        failed: Whether the layer failed, by this figure or by another.
    """

    layer: str
    observed: float
    baseline: float | None
    failed: bool


@dataclass(frozen=True)
class Measurement:
    """What `harness refresh --from` needs in order to judge a test again, with no model.

    The fields from `figures` on are filled only if some refresh would write the test's baseline.

    Attributes:
        key: The key of the test's baseline in the store.
        variant: The variant that the run used, if any.
        baseline_digest: The digest of the baseline that it was judged against, or None if it had none.
        figures: The observed figures, as the text of a baseline.
        intervals: The lowest and the highest that each noisy figure may truly be.
        original: The original model's figures, for the floors.
        quarters: The figures for each quarter of the calibration data, if a recalibration called for those.
        refreshed_digests: The digests of the figures that a refresh would record, with a reason and without.
        objection: The problem and the remedy of an error that forbids recording them, or nothing.
    """

    key: str
    variant: str | None
    baseline_digest: str | None
    figures: str | None = None
    intervals: dict[str, list[float]] = field(default_factory=dict)
    original: dict[str, float] = field(default_factory=dict)
    quarters: list[str] = field(default_factory=list)
    refreshed_digests: list[str] = field(default_factory=list)
    objection: list[str] = field(default_factory=list)


class MovedFigure(NamedTuple):
    """A figure that is past its tolerance, as text for a table. `place` is its layer or slice, if it has one."""

    place: str
    figure: str
    baseline: str
    observed: str
    change: str


@dataclass
class Result:
    """What the summary and the reports need to know about one test that has run.

    Attributes:
        id: The test's pytest id. A test that uses `model_gate` has a result for each case, all with the same id.
        status: The status of its verdict, such as "regressed", or `SKIPPED`.
        failed: Whether the test failed. In a refresh, a test whose figures are recorded passes whatever its status.
            An xfail mark does not change this, and a strict run fails a test that it left out.
        suite: The name of its suite. This and the next three are None where they do not apply, as in a hand-written
            test.
        recipe: The name of its recipe.
        check: The name of its check.
        runtime: The name of its runtime.
        baseline: The path of its baseline file from pytest's root directory, if it has one.
        metrics: The observed figures of the whole model. One that is not finite is None.
        baseline_metrics: The figures of the whole model in the baseline.
        changes: One line that says what moved.
        message: The message of a failure, or the reason for a skip.
        notes: Lines for the user to read even though the test passed.
        bad_input: Whether the test failed because an input could not be used, such as a missing file.
        written: Whether a refresh wrote its baseline.
        text: The content that a refresh is to write to `baseline`. The results file leaves it out.
        sparsity: The sparsity of each layer, for the plots.
        histograms: Histograms of the weights of some layers, for the plots.
        steps: The activation memory at each node, for the plots.
        xfailed: Whether the test failed, and pytest let that pass because of an xfail mark.
        passed_on_rerun: Whether the test failed at first, and passed when pytest-rerunfailures ran it again.
        node_id: pytest's own id of the test, which starts at the root directory. `id` starts where pytest was started.
        marks: The names of the test's marks.
        measurement: What a later refresh needs, or None if the test could not be measured or may not be recorded.
        moved: The first few figures that are past their tolerances, with the worst first.
        reason: The reason with which its baseline was accepted, if it has one.
        samples: The samples that changed most, if the run was asked for them.
        message_without_samples: `message` with no text of a sample in it. The results file has it in place of
            `message`, unless the run was asked for samples.
    """

    id: str
    status: str
    failed: bool
    suite: str | None = None
    recipe: str | None = None
    check: str | None = None
    runtime: str | None = None
    baseline: str | None = None
    metrics: dict[str, float | None] = field(default_factory=dict)
    baseline_metrics: dict[str, float] = field(default_factory=dict)
    changes: str = ""
    message: str = ""
    notes: list[str] = field(default_factory=list)
    bad_input: bool = False
    written: bool = False
    text: str | None = field(default=None, repr=False)
    sparsity: list[LayerSparsity] = field(default_factory=list, repr=False)
    histograms: list[WeightHistogram] = field(default_factory=list, repr=False)
    steps: list[MemoryStep] = field(default_factory=list, repr=False)
    xfailed: bool = False
    passed_on_rerun: bool = False
    node_id: str = field(default="", repr=False)
    marks: list[str] = field(default_factory=list, repr=False)
    measurement: Measurement | None = field(default=None, repr=False)
    moved: list[MovedFigure] = field(default_factory=list, repr=False)
    reason: str = field(default="", repr=False)
    samples: list[SamplePreview] = field(default_factory=list, repr=False)
    message_without_samples: str = field(default="", repr=False)

    @property
    def is_left_out(self) -> bool:
        """Whether this stands for something that did not run, and that fails the run because it had to."""
        return self.failed and self.status == SKIPPED

    @property
    def can_be_recorded(self) -> bool:
        """Whether some refresh would write its baseline, given a reason if it needs one."""
        return self.measurement is not None and self.measurement.figures is not None

    @property
    def case_within_test(self) -> str:
        """The name of the case, as in "accuracy[recipe]", if it shares its test's id with others, or else ""."""
        if self.recipe is None or self.check is None or "::" not in (self.suite or ""):
            return ""
        # The suite of a call of `model_gate.check` is its test's id, and a suffix for any call but the first.
        _, _, test_name = self.id.partition("::")
        _, _, call_suffix = (self.suite or "").partition(f"::{test_name}")
        return format_case_name(self.recipe, self.check, self.runtime) + call_suffix

    @property
    def title(self) -> str:
        """What reports call the result: the test's id, and the case too if the test has several."""
        return f"{self.id} {self.case_within_test}".rstrip()

    def to_json(self) -> str:
        """Write the result as JSON, in which form it travels from a worker to the controller."""
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text: str) -> "Result":
        """Rebuild a result from the JSON that `to_json` wrote."""
        return parse_as(json.loads(text), cls)


def sort_by_suite(results: Iterable[Result]) -> list[Result]:
    """Return results in the order of their suites' names, with those that have no suite last."""
    return sorted(results, key=lambda result: (not result.suite, result.suite or ""))
