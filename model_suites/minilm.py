"""The published ONNX export of all-MiniLM-L6-v2."""

from functools import partial

from model_suites.hub import downloaded

_file = partial(partial, downloaded, "Xenova/all-MiniLM-L6-v2")

minilm_onnx = _file("onnx/model.onnx", "759c3cd2b7fe7e93933ad23c4c9181b7396442a2ed746ec7c1d46192c469c46e")
minilm_quantized = _file(
    "onnx/model_quantized.onnx", "afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1"
)
minilm_tokenizer = _file("tokenizer.json", "da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0")
