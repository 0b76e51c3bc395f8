"""DistilBERT sentiment on SST-2."""

from functools import partial

from harness import Suite, checks, data, metrics, recipes
from model_suites.language_models import TRANSFORMER, distilbert_onnx, distilbert_tokenizer
from model_suites.public_data import DATA, needs_data

sentences = partial(data.Text, tokenizer=distilbert_tokenizer, text="text_a", label="label")

distilbert = Suite(
    "distilbert",
    model=distilbert_onnx,
    calibration=sentences(DATA / "sst2/calib.tsv").split(128)[0],
    evaluation=sentences(DATA / "sst2/dev.tsv"),
    recipes={"int8": recipes.Static(**TRANSFORMER)},
    checks=[
        checks.Accuracy([metrics.Top1(), metrics.F1(positive=1)], retain=0.986),
        checks.Fidelity(),
        checks.Weights(),
        checks.Memory(),
    ],
    marks=needs_data,
)
