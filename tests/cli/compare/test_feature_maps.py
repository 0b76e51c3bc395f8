"""A map of inner activations, which a model gives beside the result that it computes from them."""

import numpy as np
import openvino
import pytest
from onnx import TensorProto

from harness.analysis.compare.feature_maps import has_many_channels
from tests.support import models
from tests.support.models import node
from tests.support.recipes import normal


@pytest.fixture
def compare_maps(project, compare):
    """Compare two models whose maps differ by this much in each channel, up and down in turn. Their heads agree."""

    def compare_maps(error, channels=64, head_input="inner", has_own_part=False, is_ir=False):
        signs = np.resize([1, -1], channels).reshape(channels, 1, 1)
        for path, gain in ((project.model, 0), (project.shipped, error)):
            nodes = [
                node("Cast", "stored", "levels", to=TensorProto.FLOAT),
                node("Add", "x levels", "inner"),
                node("Relu", "inner", "other"),
                node("Concat", "inner other" if has_own_part else "inner inner", "map", axis=1),
                node("Conv", f"{head_input} kernel", "y", "head"),
            ]
            weights = {
                "stored": np.float16(1 + gain * signs[: channels // 2]),
                "kernel": np.ones((1, channels // 2 if head_input == "inner" else 1, 1, 1), "f"),
            }
            models.save(path, nodes, {"x": ["n", 1, 4, 4]}, {"map": None, "y": None}, weights)
        if is_ir:
            openvino.save_model(openvino.convert_model(project.model), "model.xml", compress_to_fp16=False)
        np.save("x.npy", normal(1, 4, 1, 4, 4) / 1e3)
        return compare("model.xml" if is_ir else "model.onnx", "shipped.onnx", "--data", "x.npy")

    return compare_maps


@pytest.mark.parametrize("is_ir", [False, True])
@pytest.mark.parametrize(("error", "verdict"), [(1 / 8, "noisy"), (1 / 4, "damaged")])
def test_a_map_that_the_model_reads_itself_may_be_5_db_noisier(compare_maps, error, verdict, is_ir):
    report = compare_maps(error, is_ir=is_ir)
    assert report["outputs"][0]["snr_db"] == pytest.approx(-20 * np.log10(error), abs=0.1)
    assert report["verdict"] == verdict


@pytest.mark.parametrize("options", [{"channels": 32}, {"head_input": "x"}, {"has_own_part": True}])
def test_a_map_that_may_be_a_result_goes_by_its_ratio(compare_maps, options):
    report = compare_maps(1 / 8, **options)
    assert (report["outputs"][0]["is_feature_map"], report["verdict"]) == (False, "damaged")


@pytest.mark.parametrize(
    ("shape", "has_many"),
    [
        ((1, 64, 7, 7), True),
        ((1, 64, 80, 96), True),
        ((1, 64, 64, 3), False),
        ((1, 3, 64, 64), False),
        ((1, 64), False),
    ],
)
def test_the_height_of_a_picture_is_not_taken_for_its_channels(shape, has_many):
    assert has_many_channels(shape) is has_many
