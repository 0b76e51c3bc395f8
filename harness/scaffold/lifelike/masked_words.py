"""The masked words for a model that fills in a gap, as BERT does.

Given a whole sentence, such a model only repeats each word, however noisy it is.
"""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from harness.core.batch import Outputs
from harness.data.readers.tokenizer import Tokenizer
from harness.data.sample import Array, Tensors
from harness.language.companions import read_companion_config
from harness.models.file import ModelFile
from harness.scaffold.image_settings import CONFIG
from harness.suite import SuiteDeclaration

MASK_WORDS = ("[MASK]", "<mask>")


def fills_gaps(model: ModelFile) -> bool:
    """Return whether a model's one output is its guess at the words of a text."""
    config = read_companion_config(model.path, CONFIG)
    return "ForMaskedLM" in str(config.get("architectures")) and list(model.signature.outputs) == ["logits"]


def find_mask_token(model: ModelFile, tokenizer_path: Path) -> int | None:
    """Return the token of a gap, or None unless the model fills in gaps."""
    if not fills_gaps(model):
        return None
    tokenizer = Tokenizer(tokenizer_path, max_length=None, truncate=False)
    for word in MASK_WORDS:
        tokens = tokenizer.encode([word], special_tokens=False)["input_ids"]
        if len(tokens) == 1:
            return int(tokens[0])
    return None


def mask_one_word(suite: SuiteDeclaration, mask_token: int) -> SuiteDeclaration:
    """Return a suite whose output is the scores for each text's first gap. A text with none gets one in its middle."""
    assert suite.evaluation is not None
    masked_sentences = suite.evaluation.map(partial(_put_mask, mask_token))
    return replace(suite, evaluation=masked_sentences, postprocess=partial(_keep_scores_of_gap, mask_token))


def _put_mask(mask_token: int, inputs: Tensors) -> Tensors:
    if mask_token not in inputs["input_ids"]:
        word_count = np.count_nonzero(inputs["attention_mask"])
        inputs["input_ids"][word_count // 2] = mask_token
    return inputs


def _keep_scores_of_gap(mask_token: int, outputs: Outputs, inputs: Tensors) -> dict[str, Array]:
    gap = np.argmax(inputs["input_ids"] == mask_token)
    return {"logits": outputs["logits"][gap]}
