import hashlib
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness import HarnessError, data


def numbered(labels):
    return data.Samples([(np.array([index]), label) for index, label in enumerate(labels)])


def indices(dataset):
    return [int(inputs[0]) for inputs, _ in dataset]


@given(st.lists(st.integers(0, 5), min_size=2, max_size=60), st.data())
def test_the_parts_are_disjoint_whole_in_order_and_spread(labels, draw):
    n = draw.draw(st.integers(1, len(labels) - 1))
    sample, rest = map(indices, numbered(labels).split(n))
    assert len(sample) == n
    assert sorted(sample + rest) == list(range(len(labels)))
    assert (sample, rest) == (sorted(sample), sorted(rest))
    taken = Counter(labels[index] for index in sample)
    assert all(taken[labels[index]] >= max(taken.values()) - 1 for index in rest)


def test_the_choice_is_fixed_by_a_hash():
    # Baselines depend on it: another choice would make every one of them stale.
    lots = sorted(range(50), key=lambda index: hashlib.blake2b(str(index).encode(), digest_size=8).digest())
    assert indices(numbered([0] * 50).split(5)[0]) == sorted(lots[:5])


@given(st.lists(st.integers(0, 3), min_size=2, max_size=30), st.data())
def test_the_classes_take_turns_in_the_order_of_the_hash(labels, draw):
    n = draw.draw(st.integers(1, len(labels) - 1))
    left = sorted(range(len(labels)), key=lambda index: hashlib.blake2b(str(index).encode(), digest_size=8).digest())
    order = []
    while left:
        order += [index for at, index in enumerate(left) if labels[index] not in {labels[i] for i in left[:at]}]
        left = [index for index in left if index not in order]
    assert indices(numbered(labels).split(n)[0]) == sorted(order[:n])


def test_a_part_can_be_split_again():
    _, rest = numbered(range(20)).split(5)
    first, second = map(indices, rest.split(6))
    assert (len(first), sorted(first + second)) == (6, indices(rest))


def test_splitting_reads_nothing():
    sample, _ = data.Npz("nowhere.npz").split(3)
    with pytest.raises(HarnessError, match="does not exist"):
        list(sample)


@pytest.mark.parametrize(("n", "part", "message"), [(5, 0, "cannot take that many"), (4, 1, "leaves none")])
def test_too_few_samples(n, part, message):
    with pytest.raises(HarnessError, match=message):
        list(numbered(range(4)).split(n)[part])
