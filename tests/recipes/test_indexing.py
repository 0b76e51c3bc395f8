"""With the index, the quantizer writes the bytes that it writes without."""

from contextlib import nullcontext

import pytest
from onnxruntime.quantization import base_quantizer, onnx_model, qdq_quantizer, quant_utils

from harness import recipes
from harness.recipes.static import indexing
from tests.support import residual
from tests.support.recipes import build

FP8 = "qfloat8e4m3fn"
CONVERTED = {"r": [{"quant_type": "quint8", "convert": {"quant_type": "quint16", "recv_nodes": ["a1"]}}]}


def residual_bytes(folder, **options):
    model = residual.save(folder / "residual.onnx")
    return build(recipes.Static(**options), folder, residual.FEEDS, model).read_bytes()


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"per_channel": True, "nodes_to_exclude": ["a2"]},
        {"dedicated_qdq_pair": True},
        {"add_qdq_pair_to_weight": True},
        {"disable_quantize_bias": True, "qdq_keep_removable_activations": True},
        {"activation_type": FP8, "weight_type": FP8},
        {"tensor_quant_overrides": CONVERTED},
    ],
    ids=str,
)
def test_the_same_bytes_with_no_search_of_the_graph(tmp_path, monkeypatch, options):
    with monkeypatch.context() as patch:
        patch.delattr(onnx_model.ONNXModel, "replace_input_of_all_nodes")
        got = residual_bytes(tmp_path, **options)
    assert (base_quantizer.ONNXModel, qdq_quantizer.find_by_name) == (onnx_model.ONNXModel, quant_utils.find_by_name)
    monkeypatch.setattr(indexing, "indexed", nullcontext)
    assert got == residual_bytes(tmp_path, **options)


@pytest.mark.parametrize("tensor", ["r", "b2.out"])
def test_a_release_that_edits_nodes_behind_the_index_does_without_it(tmp_path, monkeypatch, tensor):
    wanted, usual, kinds = residual_bytes(tmp_path), qdq_quantizer.QDQQuantizer.quantize_model, []

    def quantize_model(self):
        kinds.append(type(self.model) is onnx_model.ONNXModel)
        onnx_model.ONNXModel.replace_input_of_all_nodes(self.model, tensor, "renamed")
        self.model.replace_input_of_all_nodes("renamed", tensor)
        return usual(self)

    monkeypatch.setattr(qdq_quantizer.QDQQuantizer, "quantize_model", quantize_model)
    assert residual_bytes(tmp_path) == wanted
    assert kinds == [False, True]
