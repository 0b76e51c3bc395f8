"""A tokenizer of a few words."""

import json

WORDS = ["[UNK]", "[CLS]", "[SEP]", "[PAD]", "good", "bad", "film", "very", ",", '"', "café"]


def ids(text):
    return [WORDS.index(word) for word in text.split()]


def tokenizer(path, **settings):
    def special(name, type_id=0):
        return {"SpecialToken": {"id": name, "type_id": type_id}}

    single = [special("[CLS]"), {"Sequence": {"id": "A", "type_id": 0}}, special("[SEP]")]
    document = {
        "version": "1.0",
        "added_tokens": [],
        "pre_tokenizer": {"type": "Whitespace"},
        "post_processor": {
            "type": "TemplateProcessing",
            "single": single,
            "pair": [*single, {"Sequence": {"id": "B", "type_id": 1}}, special("[SEP]", 1)],
            "special_tokens": {name: {"id": name, "ids": ids(name), "tokens": [name]} for name in ("[CLS]", "[SEP]")},
        },
        "model": {
            "type": "WordLevel",
            "vocab": {word: index for index, word in enumerate(WORDS)},
            "unk_token": "[UNK]",
        },
        **settings,
    }
    path.write_text(json.dumps(document))
    return path


def english_tokenizer(path):
    """It takes any English word for one of the few above, by its first letter."""
    steps = [{"type": "Lowercase"}]
    for letters, word in (("a-f", "bad"), ("g-n", "good"), ("o-s", "film"), ("t-z", "very")):
        steps.append({"type": "Replace", "pattern": {"Regex": rf"\b[{letters}]\w*"}, "content": word})
    return tokenizer(path, normalizer={"type": "Sequence", "normalizers": steps})
