"""What the built-in metrics share with the checks beyond the public protocol `Metric`.

A built-in metric may derive from `SummarizingMetric`, and may also have these members:

- `is_share = True` says that the figure lies between 0 and 1, so that a `max_drop` of 1 or more is a mistake.
- `agreement_tolerance` takes the place of `tolerance` in `checks.Agreement`.
- `can_predict = False` says that no prediction can stand in for a label.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from harness.core.batch import Outputs
from harness.core.errors import HarnessError
from harness.core.observation import Itemized
from harness.data.sample import Array

# A function from the index of a sample in its batch to that sample's inputs, which are read only if they are used.
InputsByIndex = Callable[[int], Mapping[str, Array]]
# The decimals with which the figure of a class is stored.
ITEM_DECIMALS = 4


class Summary(NamedTuple):
    """A metric's figure for a whole dataset, with the figures that explain it and any warning about it."""

    figure: float
    reported: Mapping[str, float] = {}
    itemized: Itemized | None = None
    notes: Sequence[str] = ()


class SummarizingMetric:
    """The base class of the built-in metrics that give more than one figure. Their scores may be any objects."""

    def summarize(self, scores: Array) -> Summary:
        """Compute the figure, and those that explain it, from the records that `score` returned for all samples."""
        raise NotImplementedError

    def reduce(self, scores: Array) -> float:
        """Compute the figure from the records that `score` returned for all samples."""
        return self.summarize(scores).figure


class SampleError(HarnessError):
    """A metric's error about the sample at `index` in a batch. The check knows the sample's name, and adds it."""

    index: int


@contextmanager
def blame_sample(index: int) -> Iterator[None]:
    """Put any `HarnessError` in this block down to the sample at this index in its batch."""
    try:
        yield
    except HarnessError as error:
        sample_error = SampleError(*error.args)
        sample_error.index = index
        raise sample_error from error


def take_sample_outputs(outputs: Outputs, index: int) -> Outputs:
    """Return copies of the outputs of one sample, with no batch axis. A user's function may change them."""
    return Outputs({name: batch[index, ...].copy() for name, batch in outputs.items()})


def get_no_inputs(index: int) -> Mapping[str, Array]:
    """Return no inputs. This stands for `InputsByIndex` where a metric is called with outputs and labels alone."""
    return {}


def name_classes(indices: Sequence[int], class_names: Sequence[str]) -> dict[int, str]:
    """Return what messages call each of these classes. A name that several classes have gains the index."""
    names = {}
    for index in indices:
        if index >= len(class_names):
            names[index] = f"class {index}"
        elif class_names.count(class_names[index]) > 1:
            names[index] = f"{class_names[index]} ({index})"
        else:
            names[index] = class_names[index]
    return names
