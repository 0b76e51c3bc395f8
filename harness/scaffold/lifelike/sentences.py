"""The synthetic sentences for a model of text."""

from pathlib import Path

import numpy as np

from harness.core.errors import HarnessError
from harness.data.readers.tokenizer import Tokenizer
from harness.language.layout import find_cached_decoder, is_causal_language_model
from harness.models.file import ModelFile

SENTENCES = Path(__file__).with_name("sentences.txt")
_MAX_UNKNOWN_SHARE = 0.5


def can_read_sentences(model: ModelFile, tokenizer: Path | None) -> bool:
    """Return whether a model takes tokens, and either this tokenizer or one beside it can make those."""
    takes_tokens = any(port.name == "input_ids" for port in model.signature.inputs)
    has_tokenizer = tokenizer is not None or model.path.with_name("tokenizer.json").is_file()
    is_lone_decoder = find_cached_decoder(model) is not None and not is_causal_language_model(model)
    return takes_tokens and has_tokenizer and not is_lone_decoder


def require_english_vocabulary(tokenizer_path: Path) -> None:
    """Raise a `HarnessError` if a tokenizer does not know most words of the sentences, as one for proteins does not."""
    tokenizer = Tokenizer(tokenizer_path, max_length=None, truncate=False)
    tokens = tokenizer.encode([SENTENCES.read_text(encoding="utf-8")])["input_ids"]
    # Only the token for unknown words can be so common.
    top_share = np.bincount(tokens, minlength=1).max() / max(len(tokens), 1)
    if top_share > _MAX_UNKNOWN_SHARE:
        raise HarnessError(
            f"The tokenizer does not know {top_share:.0%} of their English words.", "Give --data of its own kind."
        )
