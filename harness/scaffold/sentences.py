"""The made-up sentences on which `harness compare` runs a model of text that is given no data.

Random token ids are far from any text, and make a sound model look several dB worse than it is.
"""

from pathlib import Path

from harness.language.layout import find_cached_decoder, is_causal_language_model
from harness.scaffold.draft import SuiteRequest, find_data, open_main_model

SENTENCES = Path(__file__).with_name("sentences.txt")


def can_read_sentences(request: SuiteRequest) -> bool:
    """Return whether there are no data, and the model takes tokens and has its tokenizer beside it.

    A language model does not count, since it needs one long text.
    """
    model = open_main_model(request.model)
    if find_data(request, model) is not None or request.columns.text:
        return False
    takes_tokens = any(port.name == "input_ids" for port in model.signature.inputs)
    has_tokenizer = request.columns.tokenizer is not None or model.path.with_name("tokenizer.json").is_file()
    return takes_tokens and has_tokenizer and not find_cached_decoder(model) and not is_causal_language_model(model)
