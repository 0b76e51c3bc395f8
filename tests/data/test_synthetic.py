import hashlib

import numpy as np
import pytest
from onnx import TensorProto

from harness import HarnessError, Suite, data, recipes
from harness.data.dataset import stream_samples
from harness.data.synthetic.values import NumberStream
from harness.suite import get_declaration
from tests.support import decoders, models
from tests.support.models import node
from tests.support.recipes import build, normal

I64 = TensorProto.INT64


def passing(path, inputs):
    """A model that only has these inputs."""
    return models.save(path, [node("Shape", next(iter(inputs)), "y")], inputs, {"y": (I64, None)})


def first(model, **options):
    return next(iter(data.Synthetic(model, **options)))


def test_the_numbers_are_those_of_splitmix64():
    published = [0xE220A8397B1DCDAF, 0x6E789E6AA1B965F4, 0x06C45D188009454F]
    assert NumberStream().draw_uniform((3,)).tolist() == [(number >> 11) / 2**53 for number in published]


@pytest.mark.parametrize(
    ("spec", "digest"),
    [
        (["n", 3, 40, 48], "3913d26db17c"),
        ((TensorProto.UINT8, ["n", 40, 48, 3]), "e16487d5887d"),
        (["n", "t"], "8e19b811fd50"),
        ((TensorProto.FLOAT16, ["n", 5, 7]), "e00bba9b56fd"),
    ],
    ids=["image", "bytes", "sound", "features"],
)
def test_the_values_never_change(tmp_path, spec, digest):
    """Stored baselines depend on them. These digests are the same with NumPy 2.0, and on a processor with no AVX."""
    samples = np.stack(list(data.Synthetic(passing(tmp_path / "m.onnx", {"x": spec}), samples=2)))
    assert hashlib.sha256(samples.tobytes()).hexdigest()[:12] == digest


@pytest.mark.parametrize(("shape", "wanted"), [(["n", 3, "h", "w"], (3, 224, 224)), (["n", 64, 64, 3], (64, 64, 3))])
def test_an_image_is_smooth_and_uses_its_range(tmp_path, shape, wanted):
    image = first(passing(tmp_path / "m.onnx", {"x": shape}))
    assert image.shape == wanted
    assert 0 <= image.min() < 0.3 < 0.7 < image.max() <= 1
    # Neighbours in white noise differ by more than the standard deviation.
    assert np.abs(np.diff(image, axis=1)).mean() < image.std() / 3


@pytest.mark.parametrize("form", ["onnx", "ir", "int8"])
def test_tokens_lie_inside_the_vocabulary_and_masks_are_ones(tmp_path, form):
    nodes = [node("Reshape", "input_ids flat", "ids"), node("Gather", "table ids", "e"), node("MatMul", "e w", "y")]
    inputs = dict.fromkeys(["input_ids", "attention_mask", "token_type_ids", "position_ids"], (I64, ["n", "t"]))
    weights = {"table": normal(0, 11, 4), "w": normal(1, 4, 4), "flat": np.array([-1])}
    model = models.save(tmp_path / "m.onnx", nodes, inputs, {"y": None}, weights)
    if form == "ir":
        model = models.to_ir(model, tmp_path / "m.xml", half=True)
    elif form == "int8":
        model = build(recipes.Dynamic(), tmp_path, (), model)
    samples = list(data.Synthetic(model))
    assert set(np.concatenate([sample["input_ids"] for sample in samples]).tolist()) == set(range(11))
    assert samples[0]["attention_mask"].tolist() == [1] * 32
    assert samples[0]["token_type_ids"].tolist() == [0] * 32
    assert samples[0]["position_ids"].tolist() == list(range(32))


def test_free_channels_and_features_are_those_of_the_first_layer(tmp_path):
    nodes = [node("Conv", "a k", "y"), node("Gemm", "b w", "z", transB=1)]
    weights = {"k": normal(0, 2, 5, 1, 1), "w": normal(1, 3, 7)}
    model = models.save(tmp_path / "m.onnx", nodes, {"a": list("nchw"), "b": list("nf")}, dict.fromkeys("yz"), weights)
    assert {name: array.shape for name, array in first(model).items()} == {"a": (5, 224, 224), "b": (7,)}


def test_inputs_with_no_common_batch_axis_are_a_whole_feed(tmp_path):
    model = passing(tmp_path / "m.onnx", {"input": ["n", "t"], "state": [2, "n", 8], "sr": (I64, [])})
    sample = first(model, shapes={"input": (1, 512)})
    assert (sample["input"].shape, sample["state"].shape, sample["sr"].tolist()) == ((1, 512), (2, 1, 8), 16000)


def test_shapes_ranges_and_seeds(tmp_path):
    model = passing(tmp_path / "m.onnx", {"ids": (I64, ["n", "t"]), "mask": (I64, ["n", "t"])})
    sample = first(model, shapes={"ids": (1, 200)}, ranges={"ids": (5, 7)})
    assert (set(sample["ids"].tolist()), sample["mask"].shape) == ({5, 6, 7}, (200,))
    assert first(model)["ids"].tolist() != first(model, seed=1)["ids"].tolist()


@pytest.mark.parametrize("export", ["past", "merged", "stateful"])
def test_the_cache_of_a_language_model_is_left_to_the_gate(tmp_path, export):
    decoders.copy_export(export, tmp_path / "model")
    assert first(tmp_path / "model").keys() <= {"input_ids", "attention_mask", "position_ids"}


def test_it_takes_the_model_of_its_suite_even_after_split_and_map():
    dataset = data.Synthetic(samples=5).map(lambda image: image * 16).split(2)[1]
    suite = get_declaration(Suite("digits", models.DIGITS, evaluation=dataset))
    assert [sample.inputs.shape for sample in stream_samples(suite.evaluation, suite.root)] == [(1, 8, 8)] * 3
    with pytest.raises(HarnessError, match="has no model to fit"):
        list(dataset)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"shapes": {"img": (1, 1, 8, 8)}}, "Did you mean 'image'"),
        ({"shapes": {"image": (1, 8, 8)}}, "with the batch axis"),
        ({"shapes": {"image": (1, None, 8, 8)}}, "Give all of its sizes"),
        ({"ranges": {"image": (1, 0)}}, "lowest and highest"),
        ({"ranges": (0, 1)}, "Give a dict"),
        ({"seed": -1}, "seed is -1"),
    ],
)
def test_options_that_cannot_be_used(options, message):
    with pytest.raises(HarnessError, match=message):
        first(models.DIGITS, **options)


def test_the_caveat_stands_beside_the_figures_of_a_static_model_only(project, tmp_path):
    project.shipped.write_bytes(build(recipes.Static(), tmp_path).read_bytes())
    both = '{"static": recipes.Prebuilt("shipped.onnx"), "dynamic": recipes.Dynamic()}'
    project.suite(evaluation="data.Synthetic()", recipes=both, checks="[checks.Fidelity()]")
    assert project.record().output.count("outside its calibrated range") == 1
    models.edit_weight(project.shipped, "fc.bias_quantized", lambda bias: bias + 20000)
    assert "outside its calibrated range" in project.gate().only_failure()
