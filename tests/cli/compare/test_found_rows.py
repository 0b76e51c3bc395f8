"""Rows that end with a score, as a model gives them for the best people in a picture."""

import numpy as np
import pytest

from harness.analysis.compare.confident_values import measure_found_rows_snr_db
from harness.checks.pairing import OutputPair


def make_people():
    """Return 10 samples with two people each, and an empty row."""
    people = np.zeros((10, 3, 8))
    people[:, 0] = [100] * 7 + [0.8]
    people[:, 1] = [200] * 7 + [0.8]
    return people


def measure(first, second):
    return measure_found_rows_snr_db([OutputPair("people", "f", first, second)])


def test_the_order_of_the_people_and_the_empty_rows_do_not_count():
    second = make_people()[:, [1, 0, 2]]
    second[:, 2, :-1] = 999
    assert measure(make_people(), second) == 100


def test_scores_that_are_lost_beside_large_coordinates_count():
    second = make_people()
    second[..., -1] = 0
    assert measure(make_people(), second) == pytest.approx(0, abs=1e-6)


def test_rows_that_do_not_end_with_a_score_are_not_matched():
    assert measure(make_people() * 2, make_people() * 2) is None
