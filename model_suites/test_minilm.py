"""MiniLM sentence embeddings on the STS Benchmark, beside its publisher's own quantized file."""

from functools import partial

from harness import Suite, checks, data, metrics, postprocess, recipes
from model_suites.language_models import TRANSFORMER
from model_suites.minilm import minilm_onnx, minilm_quantized, minilm_tokenizer
from model_suites.public_data import DATA, needs_data

pairs = partial(data.Text, tokenizer=minilm_tokenizer, text=(0, 1), label=2, pair="stacked")

minilm = Suite(
    "minilm",
    model=minilm_onnx,
    calibration=pairs(DATA / "stsb/dev.csv").split(128)[0],
    evaluation=pairs(DATA / "stsb/test.csv"),
    postprocess=postprocess.mean_pooling,
    recipes={
        "int8": recipes.Static(**TRANSFORMER),
        "published": recipes.Prebuilt(minilm_quantized, batch_dependent=True),
    },
    checks=[
        checks.Accuracy(metrics.Spearman(), retain=0.992),
        checks.Fidelity(),
        checks.Weights(),
        checks.Memory(),
        checks.Invariants(examples=10),
    ],
    marks=needs_data,
)
