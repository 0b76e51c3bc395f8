"""The perplexity of distilgpt2 on a part of WikiText-2. It takes minutes, so it runs only on request."""

import os

import pytest

from harness import Suite, checks, data, metrics, postprocess, recipes
from model_suites.language_models import TRANSFORMER, distilgpt2_onnx, distilgpt2_tokenizer
from model_suites.public_data import DATA, needs_data

windows = data.Text(DATA / "wikitext2/test.txt", distilgpt2_tokenizer, window=512)
calibration, rest = windows.split(8)

distilgpt2 = Suite(
    "distilgpt2",
    model=distilgpt2_onnx,
    calibration=calibration,
    evaluation=rest.split(24)[0],
    postprocess=postprocess.token_log_probabilities,
    recipes={"int8": recipes.Static(**TRANSFORMER), "dynamic": recipes.Dynamic()},
    checks=[checks.Accuracy(metrics.Perplexity())],
    # The logits of one window take 100 MB.
    batch_size=1,
    marks=[needs_data, pytest.mark.skipif("HARNESS_LONG" not in os.environ, reason="HARNESS_LONG is not set")],
)
