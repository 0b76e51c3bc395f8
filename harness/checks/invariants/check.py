"""The invariants check, which tries a model on drawn inputs and looks for one that breaks a property.

A broken property is an error, which no refresh can record. The baseline stores only which properties were tested, and
on how many examples.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar

from harness.checks.invariants.counterexamples import find_simplest_failure, save_feed
from harness.checks.invariants.properties import BATCH_INDEPENDENT, FINITE, PROPERTIES, PropertyTester
from harness.checks.parts import drop_other_parts
from harness.checks.protocol import Subject
from harness.core import arguments
from harness.core.errors import DeclarationError, HarnessError
from harness.core.observation import Observation
from harness.core.tolerance import Tolerance
from harness.models.file import open_model
from harness.strategies.space import InputSpace, find_batched_inputs

# A sample needs at least one neighbour in its batch to show that it does not depend on it.
_BATCH_WITH_NEIGHBOUR = 2


@dataclass(frozen=True, kw_only=True)
class Invariants:
    """The check of properties that must hold on any valid input. It is not a default check.

    Hypothesis draws inputs that have the model's types, the shapes of the suite's data, and values within the range of
    those data. A failure saves the simplest input that it found under `.harness/inputs`. The properties are:

    - "finite": A recipe's outputs are finite wherever the original's are.
    - "repeatable": The same input gives the same outputs again.
    - "batch_independent": A sample's result does not depend on the other samples in its batch. This is not tested for
      a recipe that declares `batch_dependent`.

    Args:
        examples: The number of inputs to try. Lowering it later fails against the baseline.
        seed: The seed of the draws. With the same seed, every run tries the same inputs.
        skip: The names of properties to leave out. Skipping one later fails against the baseline.
        shapes: The shape of an input by its name, with the batch axis. It replaces the shapes of the data.
        ranges: The `(lowest, highest)` value of an input by its name. It replaces the range of the data.

    Example:
        >>> from harness import Suite, checks
        >>> invariants = checks.Invariants(examples=50, skip=["repeatable"], ranges={"image": (0, 1)})
        >>> suite = Suite("digits", "model.onnx", checks=[invariants])
    """

    examples: int = 25
    seed: int = 0
    skip: Sequence[str] = ()
    shapes: Mapping[str, Sequence[int]] = field(default_factory=dict)
    ranges: Mapping[str, tuple[float, float]] = field(default_factory=dict)

    name: ClassVar[str] = "invariants"
    per_part: ClassVar[bool] = True
    reads_outputs: ClassVar[str] = "nothing"

    def __post_init__(self) -> None:
        arguments.validate_count("examples", self.examples)
        if type(self.seed) is not int:
            raise DeclarationError(f"seed is {self.seed!r}.", "Give a whole number.")
        if not isinstance(self.skip, list | tuple | set) or set(self.skip).issuperset(PROPERTIES):
            raise DeclarationError(
                f"skip is {self.skip!r}.", 'List some of the properties but not all, as in ["repeatable"].'
            )
        for name in self.skip:
            arguments.validate_choice("A property to skip", name, PROPERTIES)
        _require_tuples_by_name("shapes", self.shapes)
        _require_tuples_by_name("ranges", self.ranges)

    def measure(self, subject: Subject) -> Observation:
        """Try the model on drawn inputs, and return what was tested. Raise a `HarnessError` if a property breaks."""
        # This imports Hypothesis, which is slow and which most suites never need.
        from harness.strategies.drawing import draw_feeds

        signature = open_model(subject.path).signature
        shapes = drop_other_parts(self.shapes, subject, signature.inputs)
        ranges = drop_other_parts(self.ranges, subject, signature.inputs)
        space = InputSpace(signature.inputs, subject.inputs(), shapes, ranges)
        properties = self._choose_properties(subject, space)
        tester = PropertyTester(subject, signature.outputs, properties)
        batch_size = _BATCH_WITH_NEIGHBOUR if BATCH_INDEPENDENT in properties else 1
        feed_pairs = draw_feeds(space, batch_size, count=2)

        violation = find_simplest_failure(feed_pairs, tester.find_violation, self.examples, self.seed)
        if violation is not None:
            paths = [save_feed(feed, subject.root, subject.name) for feed in violation.feeds]
            files = " and ".join(paths)
            raise HarnessError(
                f"{violation.problem}\nThe simplest input found for it is in {files}.",
                violation.remedy,
                bad_input=False,
            )
        tester.require_enough_runs()

        # With these figures, a property that is no longer tested, or is tested less, fails against the baseline.
        metrics = {"examples": self.examples, **dict.fromkeys(properties, 1)}
        return Observation(metrics, dict.fromkeys(metrics, Tolerance(better="higher")))

    def _choose_properties(self, subject: Subject, space: InputSpace) -> list[str]:
        """Return the properties that apply to this model and that the user did not skip."""
        skipped = set(self.skip)
        if subject.original is None:
            skipped.add(FINITE)  # The original has nothing to be compared with.
        if not _can_take_batch(space) or getattr(subject.recipe, "batch_dependent", False):
            skipped.add(BATCH_INDEPENDENT)
        return [name for name in PROPERTIES if name not in skipped]


def _can_take_batch(space: InputSpace) -> bool:
    """Return whether the model can be given more than one sample at a time."""
    layout = space.with_batch_size(space.layouts[0], _BATCH_WITH_NEIGHBOUR)
    batch_sizes = [layout[name][0] for name in find_batched_inputs(layout)]
    return any(size > 1 for size in batch_sizes)


def _require_tuples_by_name(name: str, option: object) -> None:
    if not isinstance(option, Mapping) or not all(isinstance(entry, list | tuple) for entry in option.values()):
        raise DeclarationError(f"{name} is {option!r}.", "Give a dict from names of inputs to tuples.")
