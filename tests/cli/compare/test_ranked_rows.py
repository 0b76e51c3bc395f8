"""Outputs with one value for each of a detector's ranked results."""

import numpy as np

from harness.analysis.compare.outputs import OutputChange
from harness.analysis.compare.ranked_rows import describe_ranked_rows
from harness.checks.pairing import OutputPair

POOR_RANK = OutputChange("y", 25, worst_slice="y[:, 3]", worst_slice_snr_db=2)


def describe(first):
    second = first.copy()
    second[:, 3] += 700
    return describe_ranked_rows(POOR_RANK, [OutputPair("y", "f", first, second)])


def test_indices_that_are_floats_are_the_same_or_not():
    output = describe(np.arange(100.0).reshape(2, 50))
    assert (output.is_discrete, output.top_class_changed) == (True, 0.02)


def test_one_rank_is_no_lost_slice():
    assert describe(np.full((2, 50), 0.5)) == OutputChange("y", 25)


def test_the_values_of_a_box_are_no_ranks():
    assert describe(np.ones((2, 6))) == describe(np.ones((2, 50, 6))) == POOR_RANK
