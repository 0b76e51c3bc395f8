"""The files that an exporter writes beside a language model, such as its `config.json` and its tokenizer.

They are the model's *companions*. This module reads the few facts that the signature leaves open, and copies the
companions to a model that was built from this one.
"""

import json
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from harness.core.errors import HarnessError
from harness.core.files import read_json
from harness.core.text import display_path

_CONFIG = "config.json"
_GENAI_CONFIG = "genai_config.json"
_COMPANION_NAMES = (
    _CONFIG,
    _GENAI_CONFIG,
    "added_tokens.json",
    "chat_template.jinja",
    "chat_template.json",
    "generation_config.json",
    "merges.txt",
    "openvino_detokenizer.bin",
    "openvino_detokenizer.xml",
    "openvino_tokenizer.bin",
    "openvino_tokenizer.xml",
    "special_tokens_map.json",
    "tokenizer.json",
    "tokenizer.model",
    "tokenizer_config.json",
    "vocab.json",
    "vocab.txt",
)

# The keys under which configurations give each number. Those of genai_config.json are among them.
_KEYS_OF_HEADS = ("num_attention_heads", "n_head", "n_heads", "num_heads")
_KEYS_OF_CACHE_HEADS = ("num_key_value_heads", "num_kv_heads")
_KEYS_OF_HEAD_SIZE = ("head_size", "head_dim")
_KEYS_OF_WIDTH = ("hidden_size", "n_embd", "d_model")
_KEYS_OF_MAX_POSITIONS = ("max_position_embeddings", "n_positions", "max_seq_len", "context_length")
# How transformers ends the name of a class that predicts the next token.
_CAUSAL_CLASS_ENDINGS = ("ForCausalLM", "LMHeadModel")


class DecoderConfig(NamedTuple):
    """What the companions say about a model. A number that they do not give is None.

    Attributes:
        cache_heads: The number of heads that have keys and values of their own.
        head_size: The length of one head's key.
        max_positions: The most tokens that the model was made for.
        is_causal: Whether the model is said to predict the next token.
    """

    cache_heads: int | None
    head_size: int | None
    max_positions: int | None
    is_causal: bool


def read_decoder_config(model_path: Path) -> DecoderConfig:
    """Read the `config.json` and the `genai_config.json` of a model. Neither has to exist."""
    folder = find_companion_folder(model_path)
    config = read_config(folder / _CONFIG)
    genai_model = _get_section(read_config(folder / _GENAI_CONFIG), "model")
    settings = {**_get_section(config, "text_config"), **config, **genai_model, **_get_section(genai_model, "decoder")}

    heads = _find_count(settings, _KEYS_OF_HEADS)
    width = _find_count(settings, _KEYS_OF_WIDTH)
    head_size = _find_count(settings, _KEYS_OF_HEAD_SIZE)
    if head_size is None and heads and width:
        head_size = width // heads
    class_names = config.get("architectures")
    if not isinstance(class_names, list):
        class_names = []
    return DecoderConfig(
        cache_heads=_find_count(settings, _KEYS_OF_CACHE_HEADS) or heads,
        head_size=head_size,
        max_positions=_find_count(settings, _KEYS_OF_MAX_POSITIONS),
        is_causal=any(str(name).endswith(_CAUSAL_CLASS_ENDINGS) for name in class_names),
    )


def list_companions(model_path: Path) -> list[Path]:
    """Return the companions that a model has."""
    folder = find_companion_folder(model_path)
    return [folder / name for name in _COMPANION_NAMES if (folder / name).is_file()]


def copy_companions(source_model: Path, target_model: Path) -> None:
    """Give a model the companions of the one that it was built from. A file that it has already is left as it is."""
    for companion in list_companions(source_model):
        target = target_model.with_name(companion.name)
        if target.exists():
            continue
        if companion.name != _GENAI_CONFIG:
            shutil.copyfile(companion, target)
        elif target_model.suffix.lower() == ".onnx":
            _write_genai_config(companion, target, target_model.name)


def _write_genai_config(source: Path, target: Path, model_name: str) -> None:
    """Copy a `genai_config.json`, which names the file of its model."""
    config = read_config(source)
    _get_section(_get_section(config, "model"), "decoder")["filename"] = model_name
    target.write_text(json.dumps(config, indent=4))


def find_companion_folder(model_path: Path) -> Path:
    """Return the model's own folder, or the one above it for a model in the "onnx" folder of a hub's repository."""
    folder = model_path.absolute().parent
    has_own_config = (folder / _CONFIG).exists() or (folder / _GENAI_CONFIG).exists()
    if folder.name == "onnx" and not has_own_config:
        return folder.parent
    return folder


def read_config(path: Path) -> dict[str, Any]:
    """Read a JSON file of settings. One that does not exist has none."""
    if not path.exists():
        return {}
    content = read_json(path, "configuration")
    if not isinstance(content, dict):
        raise HarnessError(f"The configuration {display_path(path)} is not a JSON object.", "Export the model again.")
    return content


def _get_section(settings: Mapping[str, Any], key: str) -> dict[str, Any]:
    section = settings.get(key)
    if isinstance(section, dict):
        return section
    return {}


def _find_count(settings: Mapping[str, Any], keys: tuple[str, ...]) -> int | None:
    """Return the first positive whole number under any of these keys."""
    for key in keys:
        value = settings.get(key)
        if type(value) is int and value > 0:
            return value
    return None


def read_companion_config(model_path: Path, file_name: str) -> dict[str, Any]:
    """Return the settings in one of the JSON files that belong to a model, as `read_config` does."""
    return read_config(find_companion_folder(model_path) / file_name)
