"""The synthetic pairs of texts for a model that reads two, as rerankers and models of entailment or answers do.

Given one sentence, such a model says the same of all, however noisy it is.
"""

from pathlib import Path

from harness.language.companions import read_companion_config
from harness.models.file import ModelFile
from harness.scaffold.image_settings import CONFIG

# A claim follows from its passage, contradicts it, or does neither. Most questions are about their passage.
PAIRS = Path(__file__).with_name("pairs.tsv")


def choose_pair_columns(model: ModelFile) -> list[str | int] | None:
    """Return the two columns of `PAIRS` that suit a model, or None if its configuration shows no use for pairs."""
    config = read_companion_config(model.path, CONFIG)
    architecture = str(config.get("architectures"))
    labels = config.get("id2label")
    if "entail" in str(labels).lower():
        return ["passage", "claim"]
    is_reranker = "ForSequenceClassification" in architecture and isinstance(labels, dict) and len(labels) == 1
    if is_reranker or "ForQuestionAnswering" in architecture:
        return ["question", "passage"]
    return None
