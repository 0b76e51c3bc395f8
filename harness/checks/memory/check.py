"""The memory check, which counts the bytes that a model takes: on disk, in weights and in activations.

An *activation* is a tensor that a node computes from the model's inputs. The *peak* is the most bytes of activations
that are alive at one step of the graph, and a `Footprint` lists the activations that make it up. The peak is worked out
from the graph, so it is the same on every machine. A *trace*, which ONNX Runtime records of a real run, gives a second
peak.
"""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from os import PathLike
from typing import ClassVar

from harness.checks import by_recipe
from harness.checks.inputs import FreeDimensionsError, MeasurementInputs, validate_input_shapes
from harness.checks.memory import resident, sizing
from harness.checks.memory.context import Context, choose_context, measure_context_footprint, read_context
from harness.checks.parts import get_parts, is_part
from harness.checks.protocol import Subject
from harness.core import arguments
from harness.core.errors import DeclarationError, HarnessError
from harness.core.names import add_part
from harness.core.observation import RANDOM_NODE, MemoryStep, Observation
from harness.core.quantities import parse_byte_count
from harness.core.text import format_shape, pluralize
from harness.core.tolerance import Tolerance
from harness.memory.activations import Activation, Footprint
from harness.memory.traces.reader import read_trace
from harness.models.file import ModelFile, open_model
from harness.models.graph import Graph
from harness.weights import layers

# A number of bytes or a text such as "64 MiB", for every model or by the name of a recipe.
Budget = int | str | Mapping[str, int | str] | None

# The names of the metrics.
_FILE_BYTES = "file_bytes"
_WEIGHT_BYTES = "weight_bytes"
_PEAK_BYTES = "peak_activation_bytes"
_TRACED_PEAK_BYTES = "traced_peak_bytes"
_RESIDENT_BYTES = "resident_bytes"
_CACHE_BYTES = "cache_bytes_per_token"

# The option of `Memory` that sets the budget of each metric.
_BUDGET_OPTIONS = {
    _FILE_BYTES: "max_file",
    _WEIGHT_BYTES: "max_weights",
    _PEAK_BYTES: "max_peak",
    _TRACED_PEAK_BYTES: "max_peak",
}

# A file may always grow by this much, since longer node names or a new producer string are not real growth.
_FILE_SLACK_BYTES = 4096
# The allocator and the libraries' versions move a process's memory by this much, whatever the model.
_RESIDENT_SLACK_BYTES = 8 * 1024 * 1024
_RESIDENT_SLACK_FRACTION = 0.15


@dataclass(frozen=True, kw_only=True)
class Memory:
    """The check of a model's size: the bytes of its file, of its weights, and of its activations at their peak.

    Each of the three may also have a budget, which no refresh can lift. A budget is a number of bytes or a text such as
    "64 MiB". It applies to every model of the suite, or it is a dict by the name of a recipe or "original".

    Args:
        max_growth: The fraction by which each figure may grow above its baseline. The file may always grow by 4 KiB,
            and the stack traces and other annotations of its nodes do not count as growth.
        input_shapes: The shape of an input by its name, with the batch axis. Without one, a free batch is 1, and other
            free dimensions come from the suite's first sample.
        max_peak: The budget for `peak_activation_bytes`, and for `traced_peak_bytes`.
        max_weights: The budget for `weight_bytes`.
        max_file: The budget for the whole file, with its annotations and any external data or .bin file.
        traces: The path of a memory profile or a profiler trace from ONNX Runtime, by the name of a recipe or
            "original". Each adds the figure `traced_peak_bytes` for its model.
        resident: Whether to add the figure `resident_bytes`, which is the memory that a fresh process takes to load and
            run the model. It may grow by 8 MiB, 15% or `max_growth`, whichever is most.
        context: For a language model, the number of tokens that it holds. The peak is then that of reading the last
            one, with the cache of all, and the figure `cache_bytes_per_token` is added. For a model that has a cache,
            the default is the length of the suite's first sample.

    Example:
        >>> from harness import Suite, checks, recipes
        >>> memory = checks.Memory(max_peak="64 KiB", max_weights={"dynamic": "12 KiB"})
        >>> suite = Suite("digits", "model.onnx", recipes={"dynamic": recipes.Dynamic()}, checks=[memory])
    """

    max_growth: float = 0.02
    input_shapes: Mapping[str, Sequence[int]] = field(default_factory=dict)
    max_peak: Budget = None
    max_weights: Budget = None
    max_file: Budget = None
    traces: Mapping[str, str | PathLike[str]] = field(default_factory=dict)
    resident: bool = False
    context: int | None = None

    name: ClassVar[str] = "memory"
    per_part: ClassVar[bool] = True
    reads_outputs: ClassVar[str] = "nothing"
    # These options may be dicts by the name of a recipe, and a suite checks that it has recipes of those names.
    _by_recipe_options: ClassVar[tuple[str, ...]] = ("max_peak", "max_weights", "max_file", "traces")

    def __post_init__(self) -> None:
        arguments.validate_number("max_growth", self.max_growth)
        validate_input_shapes(self.input_shapes)
        for option in _BUDGET_OPTIONS.values():
            by_recipe.validate_values(option, getattr(self, option), parse_byte_count)
        if not isinstance(self.traces, Mapping):
            raise DeclarationError(f"traces is {self.traces!r}.", 'Give a dict, as in {"original": "trace.json"}.')
        by_recipe.validate_values("traces", self.traces, arguments.validate_path)
        arguments.validate_bool("resident", self.resident)
        if self.context is not None:
            arguments.validate_count("context", self.context)

    @property
    def cache_key(self) -> str | None:
        """The settings as text, or None if the figures also depend on a trace's file or on the machine."""
        if self.traces or self.resident:
            return None
        return repr(self)

    def measure(self, subject: Subject) -> Observation:
        """Count the model's bytes, and break them down by node so that a failure can say what grew."""
        if is_part(subject) and (self.traces or self.context is not None):
            raise HarnessError(
                "`traces` and `context` of checks.Memory are for a model that is one file.",
                "Leave them out, or give that part a suite of its own.",
            )
        inputs = MeasurementInputs.from_subject(subject, self.input_shapes, "Memory")
        model = inputs.model
        graph = model.reader.read_graph(model.path)
        context = self._choose_context(subject, inputs)
        footprints = self._measure_footprints(subject, graph, inputs, context)

        metrics = {_FILE_BYTES: model.file_bytes, _WEIGHT_BYTES: model.reader.count_weight_bytes(model.path)}
        # These two are not judged, and only explain a failure: `breakdown` by node, and `groups` by kind of tensor.
        breakdown = {_WEIGHT_BYTES: layers.count_bytes_by_node(graph)}
        groups = {}
        for metric, footprint in footprints.items():
            metrics[metric] = footprint.peak_bytes
            breakdown[metric] = _sum_peak_bytes(footprint, key=_get_node_name)
            groups[metric] = _sum_peak_bytes(footprint, key=_format_group_name)
        tolerances = {metric: self._make_tolerance(metric, subject.name) for metric in metrics}
        if context is not None:
            metrics[_CACHE_BYTES] = context.cache_bytes_per_token
            tolerances[_CACHE_BYTES] = Tolerance(relative=self.max_growth, better="lower")

        # `file_bytes` leaves out annotations, such as an exporter's stack traces. But a budget is for the file as it
        # ships. So if the whole file is over its budget, the figure stays the full size, and the test fails.
        annotation_bytes = model.reader.count_annotation_bytes(model.path)
        if not tolerances[_FILE_BYTES].breaks_limit(model.file_bytes):
            metrics[_FILE_BYTES] -= annotation_bytes
        elif annotation_bytes:
            breakdown[_FILE_BYTES] = _split_file_bytes(model, annotation_bytes)

        # A peak is compared only with one that was measured under the same condition, which is the inputs' shapes.
        conditions = {}
        steps: Sequence[MemoryStep] = ()
        if _PEAK_BYTES in footprints:
            steps = footprints[_PEAK_BYTES].steps
            if condition := _describe_condition(inputs, context):
                conditions[_PEAK_BYTES] = condition

        intervals = {}
        if self.resident:
            resident_bytes = resident.measure_resident_bytes(subject, model, _make_model_use(inputs, context))
            metrics[_RESIDENT_BYTES] = resident_bytes.median
            intervals[_RESIDENT_BYTES] = (resident_bytes.lowest, resident_bytes.highest)
            tolerances[_RESIDENT_BYTES] = self._make_resident_tolerance()
            if condition := _describe_condition(inputs, context):
                conditions[_RESIDENT_BYTES] = condition

        return Observation(
            metrics,
            tolerances,
            conditions=conditions,
            intervals=intervals,
            breakdown=breakdown,
            groups=groups,
            provenance={RANDOM_NODE: model.random_node} if model.random_node else {},
            steps=steps,
        )

    def add_totals(self, observation: Observation, subject: Subject) -> Observation:
        """Add the figures of a whole pipeline to those of its parts. The budgets are for the whole.

        Its files and weights are the sums of the parts'. Its peak is the highest of theirs, since they run in turn.
        """
        parts = get_parts(subject)
        totals = {}
        tolerances = {name: replace(tolerance, limit=None) for name, tolerance in observation.tolerances.items()}
        breakdown = dict(observation.breakdown)
        conditions = dict(observation.conditions)
        for metric, combine in ((_FILE_BYTES, sum), (_WEIGHT_BYTES, sum), (_PEAK_BYTES, max)):
            bytes_by_part = {f"(the part {part})": int(observation.metrics[add_part(part, metric)]) for part in parts}
            totals[metric] = combine(bytes_by_part.values())
            tolerances[metric] = self._make_tolerance(metric, subject.name)
            breakdown[metric] = bytes_by_part
        if observation.conditions:
            conditions[_PEAK_BYTES] = ", then ".join(dict.fromkeys(observation.conditions.values()))
        # As for one file, a budget is for the files as they ship, with their annotations.
        if tolerances[_FILE_BYTES].limit is not None:
            shipped_bytes = sum(open_model(part.path).file_bytes for part in parts.values())
            if tolerances[_FILE_BYTES].breaks_limit(shipped_bytes):
                totals[_FILE_BYTES] = shipped_bytes
        metrics = {**totals, **observation.metrics}
        return replace(observation, metrics=metrics, tolerances=tolerances, breakdown=breakdown, conditions=conditions)

    def _choose_context(self, subject: Subject, inputs: MeasurementInputs) -> Context | None:
        try:
            return choose_context(inputs, self.context, example="checks.Memory(context=4096)")
        except FreeDimensionsError:
            if subject.name in self.traces:  # The trace alone will do.
                return None
            raise

    def _measure_footprints(
        self, subject: Subject, graph: Graph, inputs: MeasurementInputs, context: Context | None
    ) -> dict[str, Footprint]:
        """Return the footprint of the graph, and that of the model's trace if it has one, by the name of the metric."""
        trace_option = self.traces.get(subject.name)
        if trace_option is None:
            return {_PEAK_BYTES: _measure_graph(graph, inputs, context)}

        trace_path = subject.root / arguments.validate_path("traces", trace_option)
        trace = read_trace(trace_path, inputs.model, inputs.known_shapes)
        if trace.damage:
            raise HarnessError(
                "\n".join(trace.damage), "The peak may be in what is lost. Record the trace again, or fix it."
            )
        try:
            graph_footprint = _measure_graph(graph, inputs, context)
        except (FreeDimensionsError, sizing.UnrunnableError):
            # The model may be for other hardware, so the trace alone will do. This hides nothing: a baseline that has
            # the graph's peak still fails without it.
            return {_TRACED_PEAK_BYTES: trace.footprint}
        return {_PEAK_BYTES: graph_footprint, _TRACED_PEAK_BYTES: trace.footprint}

    def _make_tolerance(self, metric: str, recipe_name: str) -> Tolerance:
        """Make the tolerance of any metric but the resident bytes, with this recipe's budget as its limit."""
        option = _BUDGET_OPTIONS[metric]
        budget = by_recipe.get_for_recipe(getattr(self, option), recipe_name)
        limit = None if budget is None else parse_byte_count(option, budget)
        tolerance = Tolerance(relative=self.max_growth, better="lower", limit=limit)
        if metric == _FILE_BYTES:
            return replace(tolerance, absolute=_FILE_SLACK_BYTES)
        return tolerance

    def _make_resident_tolerance(self) -> Tolerance:
        growth = max(_RESIDENT_SLACK_FRACTION, self.max_growth)
        return Tolerance(absolute=_RESIDENT_SLACK_BYTES, relative=growth, better="lower")


def _measure_graph(graph: Graph, inputs: MeasurementInputs, context: Context | None) -> Footprint:
    if context is None:
        return sizing.measure_footprint(graph, inputs)
    return measure_context_footprint(inputs, context)


def _describe_condition(inputs: MeasurementInputs, context: Context | None) -> str:
    if context is None:
        return inputs.condition
    return f"a batch of {inputs.token_rows} and a context of {pluralize(context.tokens, 'token')}"


def _make_model_use(inputs: MeasurementInputs, context: Context | None) -> resident.ModelUse:
    if context is None:
        return partial(resident.run_on_feed, inputs.make_feed())
    return partial(read_context, context.layout, inputs.make_token_inputs(context.layout, context.tokens))


def _split_file_bytes(model: ModelFile, annotation_bytes: int) -> dict[str, int]:
    """Return the bytes of a model's annotations, which can be removed at no cost, and those of all the rest."""
    return {
        "(stack traces and other annotations)": annotation_bytes,
        "(the graph and its weights)": model.file_bytes - annotation_bytes,
    }


def _sum_peak_bytes(footprint: Footprint, key: Callable[[Activation], str]) -> dict[str, int]:
    """Add up the bytes of the activations that are alive at the peak, under the name that `key` gives to each."""
    totals = Counter[str]()
    for activation in footprint.peak:
        totals[key(activation)] += activation.bytes
    return dict(totals)


def _get_node_name(activation: Activation) -> str:
    """Return the name of the node that wrote an activation, or its own name if a trace does not show the node."""
    return activation.node or activation.name


def _format_group_name(activation: Activation) -> str:
    """Write the name that similar activations share, such as "Conv f32 [1, 32, 8, 8]"."""
    words = [activation.op_type or "unknown"]
    if activation.dtype:
        words.append(activation.dtype)
    if activation.shape is not None:
        words.append(format_shape(activation.shape))
    return " ".join(words)
