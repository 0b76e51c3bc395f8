"""The latency check, which times a recipe's model against the original.

A time in seconds depends on the machine and on what else it is doing. The ratio between two models that take turns in
the same run is far steadier, so that is the figure which the baseline stores.
"""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import ClassVar, NamedTuple

from harness.checks import by_recipe
from harness.checks.inputs import MeasurementInputs, validate_input_shapes
from harness.checks.isolation import IsolatedCall, call_isolated
from harness.checks.latency import timing, tokens
from harness.checks.protocol import Subject
from harness.core import arguments
from harness.core.errors import DeclarationError, wrap_errors
from harness.core.names import ORIGINAL
from harness.core.observation import Observation, round_significant
from harness.core.text import pluralize
from harness.core.tolerance import Tolerance
from harness.data.sample import Tensors
from harness.runtimes.protocol import Runtime, Session, configure_for_measuring, get_fixed_threads

# With no data, a decoder is timed as on a sample of so many tokens.
_DEFAULT_TOKENS = 128
# Timing stops once each end of the confidence interval is within this share of the tolerance from the median.
_PRECISION_SHARE = 0.25
_SIGNIFICANT_DIGITS = 3


# A picklable function that gets a loaded model, and returns the work to time.
_WorkMaker = Callable[[Session], timing.Work]


class _WorkKind(NamedTuple):
    """A kind of work that is timed, with the names of its judged ratio and of its reported time."""

    metric: str
    time: str


_ONE_CALL = _WorkKind("latency_ratio", "milliseconds")
_FIRST_TOKEN = _WorkKind("first_token_ratio", "first_token_milliseconds")
_LATER_TOKEN = _WorkKind("later_token_ratio", "later_token_milliseconds")


class _LoadedModel(NamedTuple):
    """A model that is ready to be timed. `condition` says what its time depends on besides the model."""

    runtime: Runtime
    session: Session
    works: dict[_WorkKind, _WorkMaker]
    condition: str


@dataclass(frozen=True, kw_only=True)
class Latency:
    """The check of a recipe's speed, as the ratio of its model's time to the original's. It is not a default check.

    The figure `latency_ratio` comes with a 99% confidence interval, and fails only when all of that interval is past
    the tolerance. The runtime has its real settings, as with `portable=False`, and one thread unless it declares more.

    A language model with a cache has two such figures instead. `first_token_ratio` is for the call that reads a prompt,
    which is the first half of `input_ids`, and `later_token_ratio` is for each call after it.

    Args:
        max_slowdown: The fraction by which the ratio may grow above its baseline.
        max_ratio: The highest that the ratio may be, for every recipe or as a dict by the name of a recipe. 1 means
            "no slower than the original". No refresh can lift it.
        input_shapes: The shape of an input by its name, with the batch axis. Without one, a free batch is 1, and other
            free dimensions come from the suite's first sample.
        seconds: How long to keep timing while the interval is still wide. There are always at least 12 rounds.

    Example:
        >>> from harness import Suite, checks, recipes
        >>> latency = checks.Latency(max_ratio=1.5, input_shapes={"image": (32, 1, 8, 8)})
        >>> shipped = recipes.Prebuilt("shipped.onnx")
        >>> suite = Suite("digits", "model.onnx", recipes={"shipped": shipped}, checks=[latency])
    """

    max_slowdown: float = 0.2
    max_ratio: float | Mapping[str, float] | None = None
    input_shapes: Mapping[str, Sequence[int]] = field(default_factory=dict)
    seconds: float = 5

    name: ClassVar[str] = "latency"
    per_part: ClassVar[bool] = True
    reads_outputs: ClassVar[str] = "nothing"
    compares_with_original: ClassVar[bool] = True
    _by_recipe_options: ClassVar[tuple[str, ...]] = ("max_ratio",)

    def __post_init__(self) -> None:
        _require_positive("max_slowdown", self.max_slowdown)
        by_recipe.validate_values("max_ratio", self.max_ratio, _require_positive)
        if isinstance(self.max_ratio, Mapping) and ORIGINAL in self.max_ratio:
            raise DeclarationError(f"max_ratio names {ORIGINAL!r}, whose ratio is always 1.", "Name only recipes.")
        validate_input_shapes(self.input_shapes)
        arguments.validate_number("seconds", self.seconds)

    def measure(self, subject: Subject) -> Observation:
        """Time the model against the original. For the original itself, only prove that it runs."""
        tolerance = Tolerance(relative=self.max_slowdown, better="lower")
        inputs = MeasurementInputs.from_subject(subject, self.input_shapes, "Latency")
        if subject.original is None:
            model = _load_for_timing(subject, inputs, by_token=inputs.decoder is not None)
            # Timing the original against itself could show nothing but noise.
            names = [kind.metric for kind in model.works]
            return Observation(dict.fromkeys(names, 1.0), dict.fromkeys(names, tolerance))

        original_inputs = MeasurementInputs.from_subject(subject.original, self.input_shapes, "Latency")
        by_token = inputs.decoder is not None and original_inputs.decoder is not None
        model = _load_for_timing(subject, inputs, by_token)
        original = _load_for_timing(subject.original, original_inputs, by_token)
        metrics = {}
        intervals = {}
        reported = {}
        for kind in model.works:
            ratio = self._time_against_original(subject, kind, model, original)
            metrics[kind.metric] = _round(ratio.median)
            intervals[kind.metric] = (_round(ratio.low), _round(ratio.high))
            reported[kind.time] = _round(1000 * ratio.seconds)
            reported[f"original_{kind.time}"] = _round(1000 * ratio.reference_seconds)

        limit = by_recipe.get_for_recipe(self.max_ratio, subject.name)
        conditions = {}
        if model.condition:
            conditions = dict.fromkeys(metrics, model.condition)
        tolerances = dict.fromkeys(metrics, replace(tolerance, limit=limit))
        return Observation(metrics, tolerances, intervals=intervals, conditions=conditions, reported=reported)

    def _time_against_original(
        self, subject: Subject, kind: _WorkKind, model: _LoadedModel, original: _LoadedModel
    ) -> timing.TimeRatio:
        """Time the two models in turns, in the process that has loaded them."""
        # Processor time would add up all threads, and would miss the time on another device.
        may_use_processor_time = _uses_one_cpu_thread(model.runtime) and _uses_one_cpu_thread(original.runtime)
        time_sessions = partial(
            _time_sessions,
            make_model_work=model.works[kind],
            make_original_work=original.works[kind],
            may_use_processor_time=may_use_processor_time,
            precision=_PRECISION_SHARE * self.max_slowdown,
            seconds=self.seconds,
        )
        sessions = {"model": model.session, "original": original.session}
        return call_isolated(subject, IsolatedCall(time_sessions, "timing", sessions))


def _load_for_timing(subject: Subject, inputs: MeasurementInputs, by_token: bool) -> _LoadedModel:
    """Load a model, and prove that it runs. `by_token` says whether it is timed as a decoder."""
    # The portable settings turn off the kernels that make a quantized model fast. And with a thread for each core, the
    # ratio would depend on the number of cores and on what else they are doing.
    runtime = configure_for_measuring(subject.runtime, real_kernels=True)
    session = subject.load(runtime)
    works: dict[_WorkKind, _WorkMaker] = {}
    if by_token and inputs.decoder is not None:
        length = max(inputs.count_tokens() or _DEFAULT_TOKENS, 2)
        token_inputs = inputs.make_token_inputs(inputs.decoder, length)
        works[_LATER_TOKEN] = partial(tokens.make_later_token_work, inputs.decoder, token_inputs)
        works[_FIRST_TOKEN] = partial(tokens.make_first_token_work, inputs.decoder, token_inputs)
        shapes = f"a batch of {inputs.token_rows} and a prompt of {pluralize(length // 2, 'token')}"
    else:
        works[_ONE_CALL] = partial(_make_call_work, inputs.make_feed())
        shapes = inputs.condition
    with wrap_errors(f"Running {subject.name} on {runtime.name} failed", "Check the data and `input_shapes`."):
        for make_work in works.values():
            make_work(session)()
    return _LoadedModel(runtime, session, works, _describe_condition(shapes, runtime))


def _make_call_work(feed: Tensors, session: Session) -> timing.Work:
    return partial(session, feed)


def _time_sessions(
    *,
    model: Session,
    original: Session,
    make_model_work: _WorkMaker,
    make_original_work: _WorkMaker,
    may_use_processor_time: bool,
    precision: float,
    seconds: float,
) -> timing.TimeRatio:
    clock: timing.Clock = time.perf_counter
    if may_use_processor_time:
        clock = timing.choose_processor_clock()
    return timing.measure_ratio(make_model_work(model), make_original_work(original), clock, precision, seconds)


def _require_positive(name: str, value: object) -> None:
    if arguments.validate_number(name, value) == 0:
        raise DeclarationError(f"{name} is 0, which no timing can meet.", "Give a number above 0.")


def _uses_one_cpu_thread(runtime: Runtime) -> bool:
    """Return whether a runtime is known to do all of its work on one thread of the CPU."""
    return get_fixed_threads(runtime) == 1 and getattr(runtime, "runs_on_cpu", False)


def _describe_condition(shapes: str, runtime: Runtime) -> str:
    """Describe what the ratio depends on besides the models, as in "a batch of 1 and 2 threads". It may be empty."""
    parts = []
    if shapes:
        parts.append(shapes)
    threads = get_fixed_threads(runtime)
    if threads:
        parts.append(pluralize(threads, "thread"))
    return " and ".join(parts)


def _round(value: float) -> float:
    return round_significant(value, _SIGNIFICANT_DIGITS)
