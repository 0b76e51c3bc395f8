"""A wrapper around a Hugging Face `tokenizer.json`, which turns text into the input arrays of a model.

The file may ask for padding and truncation of its own. Its padding is turned off, so that samples are padded only when
`data.Text` is asked to, and its length of truncation is only a default. If it has none, the default is the
`model_max_length` of the `tokenizer_config.json` beside it, which is where transformers keeps that length.
"""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from harness.core.errors import HarnessError, wrap_errors
from harness.core.extras import import_extra
from harness.core.files import read_json
from harness.core.text import display_path
from harness.data.sample import Array, Tensors

_USUAL_PAD_TOKENS = ("[PAD]", "<pad>", "<|pad|>")
_DEFAULT_TRUNCATION = {"direction": "Right", "strategy": "LongestFirst", "stride": 0}
# For a model with no limit, transformers writes a `model_max_length` of 1e30, and others the largest integer.
_MIN_PLACEHOLDER_LENGTH = 10**9


class Tokenizer:
    """A tokenizer that is loaded from a `tokenizer.json`.

    Args:
        path: The file, or the folder that holds it.
        max_length: The number of tokens at which a text is cut, or None for the tokenizer's own setting.
        truncate: False if no text is to be cut, whatever `max_length` and the files say.
        needed_by: The feature that the error names if the library is not installed.

    Attributes:
        max_length: The length that is in force, or None if texts are not cut.
    """

    def __init__(self, path: Path, max_length: int | None, truncate: bool, needed_by: str = "data.Text") -> None:
        library = import_extra("tokenizers", needed_by)
        if path.is_dir():
            path = path / "tokenizer.json"
        if path.is_file() and path.suffix.lower() != ".json":
            raise HarnessError(
                f"The tokenizer {display_path(path)} is not a tokenizer.json.", "Save one with `save_pretrained`."
            )
        settings = read_json(path, "tokenizer")
        problem = f"The tokenizer {display_path(path)} cannot be loaded"
        with wrap_errors(problem, "Give a tokenizer.json of Hugging Face's."):
            padding = settings.get("padding") or {}
            truncation = {**_DEFAULT_TRUNCATION, **(settings.get("truncation") or {})}
            if truncate and max_length is None and truncation.get("max_length") is None:
                truncation.update(_read_configured_truncation(path))
            self.max_length: int | None = None
            if truncate:
                self.max_length = max_length or truncation.get("max_length")
            if self.max_length == 0:
                raise ValueError("the `truncation` config has a `max_length` of 0")

            # The settings are edited as JSON, which is the same before and after version 1.0 of the library. Its
            # methods are not.
            settings["padding"] = None
            settings["truncation"] = None
            if self.max_length:
                settings["truncation"] = {**truncation, "max_length": self.max_length}
            self._encoder: Any = library.Tokenizer.from_str(json.dumps(settings))
            if hasattr(self._encoder, "compile"):
                self._encoder = self._encoder.compile()
        self._pad_id = padding.get("pad_id", self._guess_pad_id())
        self._pads_left = padding.get("direction") == "Left"

    def _guess_pad_id(self) -> int:
        """Return the id of the first usual padding token that the vocabulary has, or else 0."""
        for token in _USUAL_PAD_TOKENS:
            token_id: int | None = self._encoder.token_to_id(token)
            if token_id is not None:
                return token_id
        return 0

    def encode(self, texts: Sequence[str], special_tokens: bool = True) -> Tensors:
        """Tokenize one text, or two texts as a pair, into one sequence with no padding."""
        text_or_pair: str | tuple[str, ...] = tuple(texts)
        if len(texts) == 1:
            text_or_pair = texts[0]
        (tokens,) = self._encoder.encode_batch([text_or_pair], add_special_tokens=special_tokens)
        return make_token_inputs(np.array(tokens.ids, np.int64), np.array(tokens.type_ids, np.int64))

    def decode(self, tokens: Sequence[int], special_tokens: bool = True) -> str:
        """Turn tokens back into text. A token that is not in the vocabulary is left out."""
        return str(self._encoder.decode(list(tokens), skip_special_tokens=not special_tokens))

    def pad(self, inputs: Tensors, length: int) -> Tensors:
        """Fill a sequence up to `length`, on the side that the file names. A longer one keeps its length.

        `input_ids` is filled with the padding token, and the other arrays with 0.
        """
        missing_tokens = max(length - len(inputs["input_ids"]), 0)
        widths = (missing_tokens, 0) if self._pads_left else (0, missing_tokens)
        padded_inputs = {}
        for name, values in inputs.items():
            filler = self._pad_id if name == "input_ids" else 0
            padded_inputs[name] = np.pad(values, widths, constant_values=filler)
        return padded_inputs


def _read_configured_truncation(tokenizer_path: Path) -> dict[str, Any]:
    """Return the truncation that the `tokenizer_config.json` beside a tokenizer asks for, which may be empty.

    The result has the keys of `truncation` in a `tokenizer.json`.
    """
    path = tokenizer_path.with_name("tokenizer_config.json")
    usual_path = tokenizer_path.with_name("tokenizer.json")
    belongs_to_another = usual_path.exists() and not usual_path.samefile(tokenizer_path)
    # A broken link is read, so that it is reported.
    if belongs_to_another or not os.path.lexists(path):
        return {}
    config = read_json(path, "tokenizer configuration")
    remedy = "Correct the file, or give data.Text a max_length."
    if not isinstance(config, dict):
        raise HarnessError(f"The tokenizer configuration {display_path(path)} is not a JSON object.", remedy)

    # Early versions of transformers wrote `max_len`.
    length = config.get("model_max_length", config.get("max_len"))
    if length is None:
        return {}
    if type(length) not in (int, float):
        raise HarnessError(f"In {display_path(path)}, model_max_length is {length!r}, which is not a number.", remedy)
    if not 1 <= length < _MIN_PLACEHOLDER_LENGTH:
        return {}
    side = config.get("truncation_side") or "right"
    if side not in ("left", "right"):
        raise HarnessError(f'In {display_path(path)}, truncation_side is {side!r}, not "left" or "right".', remedy)
    return {"max_length": int(length), "direction": side.capitalize()}


def make_token_inputs(token_ids: Array, type_ids: Array) -> Tensors:
    """Return the four usual inputs of a text model for one sequence. A model takes those of them that it has."""
    return {
        "input_ids": token_ids,
        "attention_mask": np.ones_like(token_ids),
        "token_type_ids": type_ids,
        "position_ids": np.arange(len(token_ids), dtype=np.int64),
    }
