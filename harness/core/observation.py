"""The observation, which is what a check measured, and the baseline, which is an observation that was stored."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from harness.core.text import pluralize
from harness.core.tolerance import Tolerance

# One row of a table in an observation: the `name` of a layer, slice, input or output, and its figures by column.
Row = Mapping[str, Any]

# The fields of `Observation` that are tables of rows.
INTERFACE = "interface"
TABLES = ("layers", "slices", INTERFACE)

# The column of the interface table that holds the name of an input or output. The row's `name` is its position.
PORT_NAME = "tensor"
# The column of the interface table that counts the outputs which break on some batch. The row's `name` says which.
BROKEN_OUTPUTS = "broken_outputs"
# The columns of that table that the first release did not hold.
OUTPUT_SHAPE = "output_shape"
VERSION = "version"  # That of the file's format, of its standard operators, or of another domain of operators.
METADATA_TEXT = "text"  # The value of one key of the model's metadata.
# How the name of a row starts if it is about a domain of operators, or about a key of the metadata.
DOMAIN_ROW_PREFIX = "domain "
METADATA_ROW_PREFIX = "metadata "

# The column of a layer that says how its weight lies when the layer uses it, as in "5f0c19ab/1". Before the slash is a
# digest of the elements, and after it a number that tells apart the transpositions of a weight with equally long axes.
ARRANGEMENT = "arrangement"
# The column of a layer that has a sketch of its bias, once that is scaled to a length of 1.
BIAS_PROFILE = "bias_profile"
# The columns that have the root mean square and such a sketch of the bias that is added to a layer's input.
INPUT_BIAS = "input_bias"
INPUT_BIAS_PROFILE = "input_bias_profile"
# The same for the gain by which a normalization multiplies each channel of that input.
INPUT_GAIN = "input_gain"
INPUT_GAIN_PROFILE = "input_gain_profile"
INPUT_COLUMNS = (INPUT_BIAS, INPUT_BIAS_PROFILE, INPUT_GAIN, INPUT_GAIN_PROFILE)
# The column of each profile, with the plainer columns of the same vector.
PROFILES = {BIAS_PROFILE: ("bias", "bias_mean"), INPUT_BIAS_PROFILE: (INPUT_BIAS,), INPUT_GAIN_PROFILE: (INPUT_GAIN,)}
# The column that only the row of a tensor that is not understood has, among the layers. It is a digest of its elements.
UNDECODED = "undecoded"

# The keys of those facts in `Observation.provenance` that decide what a refresh requires.
MODEL = "model"  # The digest of the model's files.
ORIGINAL_MODEL = "original model"  # The same for the model that it was built from or compared with.
RECIPE = "recipe"  # The recipe with its options.
CALIBRATION_DATA = "calibration data"  # Their fingerprint, as text.
PREPROCESSED_DATA = "preprocessed data"  # The digest of the evaluation data as the model got them.
OWN_VERSION = "pytest-model-harness"  # The version of this package.
PROCESSOR = "processor"  # The processor's name. Only noisy figures record it.
# The key of the fact that names a node which draws random numbers.
RANDOM_NODE = "random node"


@dataclass(frozen=True)
class Fingerprint:
    """The identity of a dataset: a digest of its samples and labels, and the number of samples."""

    digest: str
    samples: int

    def __str__(self) -> str:
        return f"{pluralize(self.samples, 'sample')} ({self.digest[:8]})"


class WeightHistogram(NamedTuple):
    """A histogram of one layer's stored values, in bins of equal width from `low` to about `high`."""

    layer: str
    low: float
    high: float
    counts: list[int]


class MemoryStep(NamedTuple):
    """The total size of the activations that are alive while one node runs."""

    node: str
    bytes: int


@dataclass(frozen=True)
class Itemized:
    """A metric's figure for each class or sample, by which a failure says where the metric lost most.

    Only `figures` is stored in a baseline.

    Attributes:
        figures: The figure of each item by its name, which for a sample is its position. One that is absent is 0.
        kind: What an item is, as the heading of a column: "class" or "sample".
        unit: What a figure is, such as "AP".
        original: The same figures for the original model, if the metric has a floor.
        describe: A function that gives lines about one item. The first line takes the place of its name.
    """

    figures: Mapping[str, float]
    kind: str = "class"
    unit: str = ""
    original: Mapping[str, float] | None = None
    describe: Callable[[str], Sequence[str]] | None = field(default=None, compare=False)


@dataclass(frozen=True)
class Observation:
    """The figures that a check measured for one test, with the tolerances that judge them.

    A check of your own needs only the first two arguments. The arguments from `reported` to `steps` explain a failure
    and never decide one.

    Args:
        metrics: The figures of the whole model, by name.
        tolerances: The tolerance of each metric, by the same name. A column of `layers`, `slices` or `interface` is
            judged too if it has a tolerance here.
        layers: A row for each layer. A row is a dict with a `name` and a value for each column.
        slices: A row for each slice of an output.
        data: The fingerprint of the evaluation data. The harness fills it in if the check read the outputs.
        correct: For each metric whose samples are right or wrong, a bitmap with the first sample in the high bit.
        conditions: For a metric that depends on more than the model, a description of what it depends on, such as
            the input shapes. Figures that were measured under different conditions are not compared.
        original: The original model's metrics in the same run, for `Tolerance.retain`. They are not stored.
        intervals: For a metric that differs from run to run, the lowest and the highest that it may truly be. Such a
            metric moves only when both ends do. The intervals are not stored.
        reported: Figures that are shown but not judged.
        breakdown: For a metric that counts bytes, the bytes of each node.
        groups: For a metric that counts bytes, the bytes of each group of similar activations.
        provenance: Facts about where the figures came from, such as the versions of libraries.
        histograms: Histograms of weights, for the plots of a report. They are not stored.
        steps: The activation memory at each node, for the plots of a report. It is not stored.
        interface: A row for each input and output of the model, each version that it needs, and each key of its
            metadata.
        explanations: For a metric, lines that a failure shows if that metric is among its causes. They are not stored.
            Indent those that quote samples, so that reports leave them out.
        itemized: For a built-in metric, its figure for each class or sample.
        notes: Lines that the summary of the run shows if the test passes. They are not stored.

    Example:
        >>> from harness import checks
        >>> tolerance = checks.Tolerance(absolute=0.5, better="lower")
        >>> observation = checks.Observation({"largest_logit": 21.3}, {"largest_logit": tolerance})
    """

    metrics: Mapping[str, float]
    tolerances: Mapping[str, Tolerance]
    layers: Sequence[Row] = ()
    slices: Sequence[Row] = ()
    data: Fingerprint | None = None
    correct: Mapping[str, bytes] = field(default_factory=dict)
    conditions: Mapping[str, str] = field(default_factory=dict)
    original: Mapping[str, float] = field(default_factory=dict)
    intervals: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    reported: Mapping[str, float] = field(default_factory=dict)
    breakdown: Mapping[str, Mapping[str, int]] = field(default_factory=dict)
    groups: Mapping[str, Mapping[str, int]] = field(default_factory=dict)
    provenance: Mapping[str, str] = field(default_factory=dict)
    histograms: Sequence[WeightHistogram] = ()
    steps: Sequence[MemoryStep] = ()
    interface: Sequence[Row] = field(default=(), kw_only=True)
    explanations: Mapping[str, Sequence[str]] = field(default_factory=dict, kw_only=True)
    itemized: Mapping[str, Itemized] = field(default_factory=dict, kw_only=True)
    notes: Sequence[str] = field(default=(), kw_only=True)


class ChanceDrop(NamedTuple):
    """How much worse a figure has become through other draws of the calibration data, and how much such draws may cost.

    Both are in the figure's own unit.
    """

    drop: float
    spread: float


@dataclass(frozen=True)
class Acceptance:
    """The reason that someone gave for recording figures that failed their test.

    Attributes:
        reason: The text that was given to `--accept`.
        digest: A digest of the figures and the model that the reason covers. After a hand edit, it no longer matches.
        allow_worse: Whether `--allow-worse` was given too.
        first: The digest that was first accepted, once a later refresh has improved the figures and so moved `digest`
            along. It is empty until then.
        inherited: If `allow_worse` was kept from an earlier acceptance, the first digest of that one. Otherwise empty.
        chance_drops: The drops that were put down to recalibration since `--allow-worse` was last needed, by figure.
    """

    reason: str
    digest: str
    allow_worse: bool
    first: str = ""
    inherited: str = ""
    chance_drops: Mapping[str, ChanceDrop] = field(default_factory=dict)


@dataclass(frozen=True)
class Baseline:
    """The content of a baseline file: a stored observation, and the reason for it if it needed one."""

    figures: Observation
    accepted: Acceptance | None = None


def round_significant(value: float, digits: int) -> float:
    """Round a float to this many significant digits. An int, such as a count of bytes, stays exact."""
    if isinstance(value, int):
        return value
    rounded = float(f"{value:.{digits}g}")
    return rounded + 0.0  # Adding zero turns -0.0 into 0.0, so that both are stored alike.
