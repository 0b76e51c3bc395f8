"""DistilBERT for SST-2 and distilgpt2 as ONNX files, assembled from their weights with the operators of an export."""

import math
from pathlib import Path

import numpy as np

from model_suites.assembly import Network
from model_suites.hub import downloaded

# The options of `recipes.Static` that the manual recommends for transformers.
TRANSFORMER = {
    "op_types_to_quantize": ["MatMul", "Gemm"],
    "op_types_to_exclude_output_quantization": ["MatMul", "Gemm"],
    "matmul_const_b_only": True,
    "per_channel": True,
    "smooth_quant": True,
    "smooth_quant_alpha": 0.8,
}

_TOKENS = (np.int64, ["batch", "sequence"])
_HEADS, _HEAD_WIDTH = 12, 64
_MASKED = np.finfo(np.float32).min


def distilbert_tokenizer() -> Path:
    """The fine-tuned model has the vocabulary of its base, and no tokenizer.json of its own."""
    sha256 = "ce64fce797c24f68df90b40a3f74f579b336a493db14bd583fd520ea0d8c9a98"
    return downloaded("distilbert/distilbert-base-uncased", "tokenizer.json", sha256)


def distilgpt2_tokenizer() -> Path:
    sha256 = "8414cab924d8b9b33013f0d221c5862f365ee9be39c5c2bfae8a5a9e970478a6"
    return downloaded("distilbert/distilgpt2", "tokenizer.json", sha256)


def distilbert_onnx() -> Path:
    sha256 = "7c3919835e442510166d267fe7cbe847e0c51cd26d9ba07b89a57b952b49b8aa"
    net = Network("distilbert/distilbert-base-uncased-finetuned-sst-2-english", sha256)
    net.weights = {name.removeprefix("distilbert.").removeprefix("transformer."): w for name, w in net.weights.items()}

    def linear(name: str, x: str) -> str:
        return _linear(net, name, x, net.weights[f"{name}.weight"].T, net.weights[f"{name}.bias"])

    x = _embeddings(net, "embeddings.word_embeddings", "embeddings.position_embeddings")
    x = _norm(net, "embeddings.LayerNorm", x, 1e-12)
    keys = net.node("Unsqueeze", "mask.keys", net.node("Cast", "mask.real", "attention_mask", to=9), net.whole(1, 2))
    mask = net.node("Where", "mask", keys, net.constant("zero", 0), net.constant("masked", _MASKED))
    for layer in (f"layer.{index}" for index in range(6)):
        heads = [linear(f"{layer}.attention.{part}_lin", x) for part in "qkv"]
        y = linear(f"{layer}.attention.out_lin", _attention(net, f"{layer}.attention", heads, mask))
        x = _norm(net, f"{layer}.sa_layer_norm", net.node("Add", f"{layer}.attention.add", y, x), 1e-12)
        y = linear(f"{layer}.ffn.lin1", x)
        half = net.node("Div", f"{layer}.gelu.div", y, net.constant("root_two", math.sqrt(2)))
        y = linear(f"{layer}.ffn.lin2", _gated(net, f"{layer}.gelu", y, net.node("Erf", f"{layer}.gelu.erf", half)))
        x = _norm(net, f"{layer}.output_layer_norm", net.node("Add", f"{layer}.ffn.add", y, x), 1e-12)
    x = net.node("Gather", "first_token", x, net.constant("first", 0, np.int64), axis=1)
    for name in ("pre_classifier", "classifier"):
        x = net.node("Gemm", name, x, net.constant(f"{name}.weight"), net.constant(f"{name}.bias"), transB=1)
        x = net.node("Relu", "relu", x) if name == "pre_classifier" else x
    return net.save("distilbert", {"input_ids": _TOKENS, "attention_mask": _TOKENS}, ["batch", 2])


def distilgpt2_onnx() -> Path:
    net = Network("distilbert/distilgpt2", "e1ff18884359fe8beb795a5f414feb85a6ce3d929ad019c0d958c039d2b94a1b")
    net.weights = {name.removeprefix("transformer."): weight for name, weight in net.weights.items()}

    def linear(name: str, x: str) -> str:
        return _linear(net, name, x, net.weights[f"{name}.weight"], net.weights[f"{name}.bias"])

    x = _embeddings(net, "wte", "wpe")
    square = net.node("Concat", "mask.shape", "length.out", "length.out", axis=0)
    everywhere = net.node("Expand", "mask.full", net.constant("masked", _MASKED), square)
    mask = net.node("Trilu", "mask", everywhere, net.constant("one_above", 1, np.int64))
    for layer in (f"h.{index}" for index in range(6)):
        y = _norm(net, f"{layer}.ln_1", x, 1e-5)
        parts = (np.split(net.weights[f"{layer}.attn.c_attn.{part}"], 3, -1) for part in ("weight", "bias"))
        heads = [_linear(net, f"{layer}.attn.{part}", y, *own) for part, *own in zip("qkv", *parts, strict=True)]
        y = linear(f"{layer}.attn.c_proj", _attention(net, f"{layer}.attn", heads, mask))
        x = net.node("Add", f"{layer}.attn.add", x, y)
        y = linear(f"{layer}.mlp.c_fc", _norm(net, f"{layer}.ln_2", x, 1e-5))
        y = linear(f"{layer}.mlp.c_proj", _gelu_by_tanh(net, f"{layer}.gelu", y))
        x = net.node("Add", f"{layer}.mlp.add", x, y)
    net.node("MatMul", "lm_head", _norm(net, "ln_f", x, 1e-5), net.constant("head", net.weights["wte.weight"].T))
    return net.save("distilgpt2", {"input_ids": _TOKENS}, ["batch", "sequence", 50257])


def _embeddings(net: Network, words: str, places: str) -> str:
    length = net.node("Shape", "length", "input_ids", start=1)
    count = net.node("Squeeze", "count", length)
    steps = net.node("Range", "positions", net.constant("first", 0, np.int64), count, net.constant("step", 1, np.int64))
    looked_up = [
        net.node("Gather", name, net.constant(f"{name}.weight"), at)
        for name, at in ((words, "input_ids"), (places, steps))
    ]
    return net.node("Add", "embeddings.add", *looked_up)


def _linear(net: Network, name: str, x: str, weight: np.ndarray, bias: np.ndarray) -> str:
    product = net.node("MatMul", name, x, net.constant(f"{name}.weight", weight))
    return net.node("Add", f"{name}.add_bias", product, net.constant(f"{name}.bias", bias))


def _norm(net: Network, name: str, x: str, epsilon: float) -> str:
    scale, bias = net.constant(f"{name}.weight"), net.constant(f"{name}.bias")
    return net.node("LayerNormalization", name, x, scale, bias, epsilon=epsilon)


def _attention(net: Network, name: str, projections: list[str], mask: str) -> str:
    def heads(part: str, x: str) -> str:
        split = net.node("Reshape", f"{name}.{part}.split", x, net.whole(0, 0, _HEADS, _HEAD_WIDTH))
        return net.node("Transpose", f"{name}.{part}.heads", split, perm=[0, 2, 3, 1] if part == "k" else [0, 2, 1, 3])

    queries, keys, values = map(heads, "qkv", projections)
    scores = net.node("MatMul", f"{name}.scores", queries, keys)
    scores = net.node("Mul", f"{name}.scaled", scores, net.constant("per_width", _HEAD_WIDTH**-0.5))
    shares = net.node("Softmax", f"{name}.softmax", net.node("Add", f"{name}.masked", scores, mask))
    mixed = net.node(
        "Transpose", f"{name}.tokens", net.node("MatMul", f"{name}.mix", shares, values), perm=[0, 2, 1, 3]
    )
    return net.node("Reshape", f"{name}.merge", mixed, net.whole(0, 0, _HEADS * _HEAD_WIDTH))


def _gelu_by_tanh(net: Network, name: str, x: str) -> str:
    cube = net.node("Pow", f"{name}.cube", x, net.constant("three", 3))
    inner = net.node("Add", f"{name}.sum", x, net.node("Mul", f"{name}.term", cube, net.constant("cubic", 0.044715)))
    inner = net.node("Mul", f"{name}.inner", inner, net.constant("slope", math.sqrt(2 / math.pi)))
    return _gated(net, name, x, net.node("Tanh", f"{name}.tanh", inner))


def _gated(net: Network, name: str, x: str, gate: str) -> str:
    """x (1 + gate) / 2"""
    product = net.node("Mul", f"{name}.mul", x, net.node("Add", f"{name}.add", gate, net.constant("one", 1)))
    return net.node("Mul", name, product, net.constant("half", 0.5))
