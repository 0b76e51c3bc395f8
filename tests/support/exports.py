"""A small encoder and decoder in the folder that optimum writes, for speech and for text, and data for them.

The decoder reads one of the encoder's states for each token, and finds its place by the length of its cache. It ends
the text at once unless its prompt is right. So a text is right only if the loop around it is.
"""

import json

import numpy as np
import onnx
import soundfile
from onnx import TensorProto

from harness.pipelines.log_mel import LogMel
from tests.support import text
from tests.support.models import graph, node, save

WORDS = ["good", "bad", "film", "very"]
END, START = text.ids("[SEP] [CLS]")
# Whisper's further tokens come after the tokenizer's words.
GERMAN, ENGLISH, TRANSCRIBE, NO_TIMESTAMPS = range(len(text.WORDS), len(text.WORDS) + 4)
VOCABULARY = NO_TIMESTAMPS + 1
TONES = dict(zip(WORDS, [300, 900, 2000, 4500], strict=True))
WORD_SECONDS = 0.2
BANDS, FRAMES, SLOTS = 16, 100, 5
SENTENCES = ["good film", "very bad film", "very very good film", "bad", "film good", "very good"]
# What the model of text makes of each word.
OPPOSITES = {"good": "bad", "bad": "good", "film": "film", "very": "very"}
PAST_KEYS, PAST_STATES = "past_key_values.0.decoder.key", "past_key_values.0.encoder.key"
KEYS, STATES = "present.0.decoder.key", "present.0.encoder.key"


def speak(sentence, rate=16000):
    times = np.arange(round(WORD_SECONDS * rate)) / rate
    return np.concatenate([0.5 * np.sin(2 * np.pi * TONES[word] * times) for word in sentence.split()])


def write_clips(folder, rate=22050):
    """In the layout of LJ Speech."""
    (folder / "wavs").mkdir(parents=True)
    for number, sentence in enumerate(SENTENCES):
        soundfile.write(folder / f"wavs/clip{number}.wav", speak(sentence, rate), rate)
    lines = [f"clip{number}|{words.capitalize()}.|{words}\n" for number, words in enumerate(SENTENCES)]
    (folder / "metadata.csv").write_text("".join(lines))
    return folder


def write_pairs(path):
    lines = [f"{words}\t{' '.join(OPPOSITES[word] for word in words.split())}\n" for words in SENTENCES]
    path.write_text("source\ttarget\n" + "".join(lines))
    return path


def whisper(folder, form="two files"):
    """Each fifth of a second is a word, by its pitch. Silence ends the text."""
    folder.mkdir(parents=True, exist_ok=True)
    features = LogMel(length=16000, bands=BANDS)
    hear = np.zeros((BANDS, VOCABULARY), np.float32)
    for word in WORDS:
        hear[features(speak(word))[:, 10].argmax(), text.ids(word)] = 1
    nodes = [
        node("Reshape", "input_features slots", "by_slot"),
        node("ReduceMean", "by_slot last", "means", keepdims=0),
        node("Transpose", "means", "sounds", perm=[0, 2, 1]),
        node("MatMul", "sounds hear", "heard", "hear"),
        node("Add", "heard silence", "last_hidden_state"),
    ]
    silence = np.zeros(VOCABULARY, np.float32)
    silence[[END, ENGLISH]] = 0.9, 0.1
    weights = {"hear": hear, "silence": silence, "slots": [1, BANDS, SLOTS, FRAMES // SLOTS], "last": [3]}
    outputs = {"last_hidden_state": [1, SLOTS, VOCABULARY]}
    save(folder / "encoder_model.onnx", nodes, {"input_features": [1, BANDS, FRAMES]}, outputs, weights)
    settings = {
        "is_multilingual": True,
        "lang_to_id": {"<|de|>": GERMAN, "<|en|>": ENGLISH},
        "task_to_id": {"transcribe": TRANSCRIBE},
        "no_timestamps_token_id": NO_TIMESTAMPS,
        "forced_decoder_ids": [[1, None], [2, TRANSCRIBE]],
        "max_length": 12,
    }
    (folder / "preprocessor_config.json").write_text(json.dumps({"chunk_length": 1, "feature_size": BANDS}))
    return _finish(folder, "whisper", settings, [START, ENGLISH, TRANSCRIBE, NO_TIMESTAMPS], first_state=0, form=form)


def t5(folder, form="two files"):
    """It writes the opposite of each word."""
    folder.mkdir(parents=True, exist_ok=True)
    table = np.eye(VOCABULARY, dtype=np.float32)
    for word, opposite in OPPOSITES.items():
        table[text.ids(word)] = np.eye(VOCABULARY)[text.ids(opposite)]
    nodes = [
        node("Gather", "table input_ids", "words"),
        node("Cast", "attention_mask", "mask", to=TensorProto.FLOAT),
        node("Unsqueeze", "mask last", "masks"),
        node("Mul", "words masks", "last_hidden_state"),
    ]
    inputs = dict.fromkeys(["input_ids", "attention_mask"], (TensorProto.INT64, [1, "tokens"]))
    outputs = {"last_hidden_state": [1, "tokens", VOCABULARY]}
    save(folder / "encoder_model.onnx", nodes, inputs, outputs, {"table": table, "last": [2]})
    return _finish(folder, "t5", {}, [START], first_state=1, form=form)


def reader(folder, form="two files"):
    """It takes a picture of five columns. A red one is "good", a green one "bad", and a black one ends the text."""
    folder.mkdir(parents=True, exist_ok=True)
    see = np.zeros((3, VOCABULARY), np.float32)
    see[[0, 1], text.ids("good bad")] = 1
    darkness = np.zeros(VOCABULARY, np.float32)
    darkness[END] = 0.5
    nodes = [
        node("ReduceMean", "pixel_values height", "columns", keepdims=0),
        node("Transpose", "columns", "colours", perm=[0, 2, 1]),
        node("MatMul", "colours see", "seen", "see"),
        node("Add", "seen darkness", "last_hidden_state"),
    ]
    weights = {"see": see, "darkness": darkness, "height": [2]}
    outputs = {"last_hidden_state": [1, SLOTS, VOCABULARY]}
    save(folder / "encoder_model.onnx", nodes, {"pixel_values": [1, 3, 4, SLOTS]}, outputs, weights)
    config = {"do_normalize": False, "size": {"height": 4, "width": SLOTS}}
    (folder / "preprocessor_config.json").write_text(json.dumps(config))
    return _finish(folder, "vision-encoder-decoder", {}, [START], first_state=0, form=form)


def _finish(folder, model_type, settings, prompt, first_state, form):
    (folder / "config.json").write_text(json.dumps({"model_type": model_type}))
    settings = {"decoder_start_token_id": START, "eos_token_id": END, **settings}
    (folder / "generation_config.json").write_text(json.dumps(settings))
    text.tokenizer(folder / "tokenizer.json")
    _write_decoders(folder, prompt, first_state, form)
    return folder


def _decode(has_past, has_states, tag=""):
    """The nodes of a decoder. `tag` keeps the tensors of two branches apart."""
    steps = [
        ("Cast", "input_ids", "ids#", {"to": TensorProto.FLOAT}),
        ("Reshape", "ids# key_shape", "new_keys#", {}),
        ("Concat", f"{PAST_KEYS} new_keys#" if has_past else "new_keys#", f"{KEYS}#", {"axis": 2}),
        ("Identity", PAST_STATES, "states#", {})
        if has_states
        else ("Unsqueeze", "encoder_hidden_states one", "states#", {}),
        ("Shape", f"{KEYS}#", "length#", {"start": 2, "end": 3}),
        ("Shape", "states#", "count#", {"start": 2, "end": 3}),
        ("Sub", "length# offset", "wanted#", {}),
        ("Sub", "count# one", "last#", {}),
        ("Max", "wanted# zero", "positive#", {}),
        ("Min", "positive# last#", "place#", {}),
        ("Gather", "states# place#", "picked#", {"axis": 2}),
        ("Squeeze", "picked# one", "state#", {}),
        ("MatMul", "state# head", "scores#", {"name": f"head{tag}"}),
        ("Slice", f"{KEYS}# zero prompt_length two", "prompt#", {}),
        ("ReduceSum", "prompt#", "sum#", {"keepdims": 0}),
        ("Sub", "sum# prompt_sum", "difference#", {}),
        ("Abs", "difference#", "fault#", {}),
        ("Mul", "fault# end_at_once", "penalty#", {}),
        ("Add", "scores# penalty#", "logits#", {}),
    ]
    if not has_states:
        steps.append(("Identity", "states#", f"{STATES}#", {}))
    elif tag:
        # A merged decoder gives a dummy here.
        steps.append(("Slice", "states# zero zero two", f"{STATES}#", {}))
    return [node(op, reads.replace("#", tag), writes.replace("#", tag), **more) for op, reads, writes, more in steps]


def _write_decoders(folder, prompt, first_state, form):
    weights = {"key_shape": [1, 1, -1, 1], "zero": [0], "one": [1], "two": [2], "prompt_length": [len(prompt)]}
    weights |= {"offset": [len(prompt) - first_state], "prompt_sum": np.float32(sum(prompt))}
    weights["head"] = 5 * np.eye(VOCABULARY, dtype=np.float32)
    weights["end_at_once"] = 100 * np.eye(VOCABULARY, dtype=np.float32)[END]
    tokens = {"input_ids": (TensorProto.INT64, [1, "tokens"])}
    hidden = {"encoder_hidden_states": [1, "states", VOCABULARY]}
    past = {PAST_KEYS: [1, 1, "past", 1], PAST_STATES: [1, 1, "past_states", VOCABULARY]}
    outputs = {"logits": [1, 1, VOCABULARY], KEYS: [1, 1, "all", 1]}
    all_outputs = {**outputs, STATES: [1, 1, "kept_states", VOCABULARY]}

    if form in ("two files", "no cache"):
        save(folder / "decoder_model.onnx", _decode(False, False), tokens | hidden, all_outputs, weights)
    if form == "two files":
        save(folder / "decoder_with_past_model.onnx", _decode(True, True), tokens | past, outputs, weights)
    if form == "merged":
        branches = {}
        for name, is_later in (("then_branch", True), ("else_branch", False)):
            tagged_outputs = {output + name: shape for output, shape in all_outputs.items()}
            branches[name] = graph(_decode(is_later, is_later, name), {}, tagged_outputs)
        inputs = tokens | hidden | past | {"use_cache_branch": (TensorProto.BOOL, [1])}
        nodes = [node("If", "use_cache_branch", " ".join(all_outputs), **branches)]
        save(folder / "decoder_model_merged.onnx", nodes, inputs, all_outputs, weights)
    if form == "stateful":
        inputs = tokens | hidden | {PAST_KEYS: past[PAST_KEYS]}
        _convert_to_stateful(save(folder / "decoder.onnx", _decode(True, False), inputs, outputs, weights))


def _convert_to_stateful(decoder):
    import openvino as ov
    from openvino._offline_transformations import apply_make_stateful_transformation

    encoder = decoder.with_name("encoder_model.onnx")
    for source, name in ((encoder, "encoder"), (decoder, "decoder")):
        model = ov.Core().read_model(onnx.load(source).SerializeToString())
        if source == decoder:
            apply_make_stateful_transformation(model, {PAST_KEYS: KEYS})
        ov.save_model(model, source.with_name(f"openvino_{name}_model.xml"), compress_to_fp16=False)
        source.unlink()
