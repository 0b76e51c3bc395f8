"""The line between a sound language model and a poor one."""

import pytest

from harness.checks.poor_models import describe_poor_figure


@pytest.mark.parametrize(
    ("kl", "cache_kl", "start"),
    [(0.7, 0.0, "kl is 0.7,"), (0.4, 0.45, "kl plus cache_kl is 0.85,"), (0.0, 1.7, "kl plus cache_kl is 1.7,")],
)
def test_a_language_model_is_poor_by_either_of_its_passes(kl, cache_kl, start):
    assert describe_poor_figure({"kl": kl, "cache_kl": cache_kl}).startswith(start)


def test_a_usual_4_bit_model_is_sound():
    assert describe_poor_figure({"kl": 0.171, "cache_kl": 2.7e-7}) is None
