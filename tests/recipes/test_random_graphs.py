"""A short search for graphs on which a recipe is wrong. `benchmarks/graphs.py` has the long one."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness import HarnessError
from tests.support.random_graphs import RECIPES, is_documented_refusal, random_models, try_recipe

# NNCF takes seconds to import, so its recipes are left to the long search.
ONNX_RECIPES = [entry for entry in RECIPES if "Nncf" not in repr(entry)]


@pytest.mark.slow
@settings(max_examples=40)
@given(random_models(), st.sampled_from(ONNX_RECIPES))
def test_a_random_graph_is_built_well_or_meets_a_documented_limit(model, recipe_and_ratio):
    recipe, min_ratio = recipe_and_ratio
    outcome = try_recipe(model, recipe)
    if isinstance(outcome, HarnessError):
        assert is_documented_refusal(outcome), outcome
    else:
        assert outcome > min_ratio
