"""Models with several inputs and outputs and with ragged lengths, through real pytest runs."""

import numpy as np
import pytest
from onnx import TensorProto

from tests.support import models
from tests.support.models import node
from tests.support.text import WORDS, tokenizer

# The vectors of "good" and "bad" are opposite, that of "film" is at a right angle, and all others are zero.
TABLE = np.zeros((len(WORDS), 2), "f")
TABLE[3:7] = [[50, 50], [1, 0], [-1, 0], [0, 1]]
PAIRS = "good,very very good,5\ngood film,good,4\nfilm,very bad,2\nbad film,good,3\ngood,bad,0\n"


@pytest.fixture
def embedder(project):
    tokenizer(project.path / "tokenizer.json")
    (project.path / "pairs.csv").write_text(PAIRS)
    nodes = [node("Gather", "table input_ids", "vectors", "look_up"), node("Cast", "attention_mask", "real", to=1)]
    inputs = dict.fromkeys(("input_ids", "attention_mask"), (TensorProto.INT64, ["n", "t"]))
    models.save(project.model, nodes, inputs, {"vectors": ["n", "t", 2], "real": ["n", "t"]}, {"table": TABLE})
    return project


def pairs(project, postprocess, metric="metrics.Spearman()"):
    project.suite(
        "from harness import postprocess",
        evaluation='data.Text("pairs.csv", "tokenizer.json", text=(0, 1), label=2, pair="stacked")',
        postprocess=postprocess,
        recipes='{"same": recipes.Prebuilt("model.onnx")}',
        checks=f"[checks.Accuracy({metric}), checks.Fidelity(), checks.Memory()]",
    )


def test_sentence_similarity(embedder):
    pairs(embedder, "postprocess.mean_pooling")
    embedder.record()
    # The cosines are 1, 0.7, 0, -0.7 and -1, so two neighbours swap ranks: 1 - 6 * 2 / (5 * 24).
    assert embedder.baseline("net/same/accuracy")["metrics"] == {"spearman": 0.9}
    models.edit_weight(embedder.model, "table", np.abs)
    assert "spearman" in embedder.gate("-k", "accuracy and same").only_failure()


def test_an_error_is_held_to_a_share_of_its_baseline(embedder):
    pairs(embedder, "lambda outputs, inputs: inputs['attention_mask'].sum() * 100", "metrics.MeanAbsoluteError()")
    embedder.record()
    baseline = embedder.baseline("net/original/accuracy")
    assert baseline["metrics"] == {"mae": (800 + 700 + 700 + 700 + 600 - 14) / 5}
    assert baseline["tolerances"] == {"mae": {"better": "lower", "relative": 0.01}}


@pytest.mark.parametrize(
    ("function", "message"),
    [
        ("lambda outputs, inputs: outputs['vector']", "Did you mean 'vectors'"),
        ("lambda outputs: outputs", "`postprocess` failed on line 1 of pairs.csv"),
        ("lambda outputs, inputs: None", "gave a NoneType"),
        ("lambda outputs, inputs: float('nan')", "after `postprocess`, is NaN for line 1"),
    ],
)
def test_a_broken_hook(embedder, function, message):
    pairs(embedder, function)
    assert message in embedder.refresh("-k", "accuracy and original").only_failure()


def test_ragged_samples_reach_the_hook_one_at_a_time(embedder):
    (embedder.path / "lines.csv").write_text("good,0\nbad,1\nvery good film,0\nbad,0\n")
    embedder.suite(
        evaluation='data.Text("lines.csv", "tokenizer.json", text=0, label=1)',
        postprocess="lambda outputs, inputs: {'class': int(outputs[0][:, 0] @ inputs['attention_mask'] < 0)}",
        checks="[checks.Accuracy([metrics.Top1(), metrics.F1(positive=1)])]",
    )
    embedder.record()
    assert embedder.baseline("net/original/accuracy")["metrics"] == {"top1": 0.75, "f1_class1": pytest.approx(2 / 3)}
