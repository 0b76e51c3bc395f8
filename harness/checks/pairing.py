"""Each output of a model beside the same output of the original."""

from collections.abc import Iterator

import numpy as np

from harness.checks.protocol import Subject
from harness.core.batch import Batch
from harness.core.errors import HarnessError
from harness.core.text import listed, shape_text
from harness.data.masks import masked, tamed
from harness.data.sample import Array


def paired_outputs(original: Subject, subject: Subject) -> Iterator[tuple[str, Array, Array]]:
    """The original's name of each numeric output, and both models' values for the same samples, finite, as f64."""
    theirs = subject.batches()
    got: Batch | None = None
    for wanted in original.batches():
        at = wanted.start
        while at < wanted.start + wanted.size:
            if got is None or at == got.start + got.size:
                got = next(theirs)
            stop = min(wanted.start + wanted.size, got.start + got.size)
            for name, counterpart in counterparts(list(wanted.outputs), list(got.outputs)).items():
                if wanted.outputs[name].dtype.kind in "biuf":
                    left = wanted.outputs[name][at - wanted.start : stop - wanted.start]
                    right = got.outputs[counterpart][at - got.start : stop - got.start]
                    yield name, *_comparable(name, left, right, f"sample {at} of {subject.data_name}")
            at = stop


def counterparts(wanted: list[str], got: list[str]) -> dict[str, str]:
    """By name. A conversion may rename outputs, and those that it did are paired in order."""
    lost, new = [name for name in wanted if name not in got], [name for name in got if name not in wanted]
    if lost and len(lost) != len(new):
        raise HarnessError(
            f"The original model has the output {lost[0]!r}, and this one has only {listed(got)}.",
            "Export both with the same outputs.",
            bad_input=False,
        )
    return {name: name for name in wanted} | dict(zip(lost, new, strict=False))


def _comparable(name: str, wanted: Array, got: Array, where: str) -> tuple[Array, Array]:
    if wanted.shape != got.shape:
        raise HarnessError(
            f"For {where}, the output {name!r} is {shape_text(got.shape[1:])}, "
            f"and the original model's is {shape_text(wanted.shape[1:])}.",
            "Export both with the same shapes. Where a shape depends on the values, as after non-maximum "
            "suppression, gate the model up to that step, or leave checks.Fidelity out.",
            bad_input=False,
        )
    wanted, got = wanted.astype(np.float64), got.astype(np.float64)
    infinite = np.isinf(wanted) | np.isinf(got)
    if not np.array_equal(wanted[infinite], got[infinite]):
        raise HarnessError(
            f"From {where} on, the output {name!r} is infinite where the original model's is not, or the reverse.",
            "Look for an overflow: keep the layer that causes it in float32.",
            bad_input=False,
        )
    masks = masked(wanted) & masked(got)
    got[masks] = tamed(got[masks]) - tamed(wanted[masks])
    wanted[masks] = 0
    return wanted, got
