"""The synthetic sentences for a model of text."""

from pathlib import Path

from harness.language.layout import find_cached_decoder, is_causal_language_model
from harness.models.file import ModelFile

SENTENCES = Path(__file__).with_name("sentences.txt")


def can_read_sentences(model: ModelFile, tokenizer: Path | None) -> bool:
    """Return whether a model takes tokens, and either this tokenizer or one beside it can make those."""
    takes_tokens = any(port.name == "input_ids" for port in model.signature.inputs)
    has_tokenizer = tokenizer is not None or model.path.with_name("tokenizer.json").is_file()
    is_lone_decoder = find_cached_decoder(model) is not None and not is_causal_language_model(model)
    return takes_tokens and has_tokenizer and not is_lone_decoder
