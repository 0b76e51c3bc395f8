"""The line between a sound language model and a poor one."""

import numpy as np
import pytest
from PIL import Image

from harness.checks.poor_models import describe_poor_figure, may_overstate_harm
from tests.support import models


@pytest.mark.parametrize(
    ("kl", "cache_kl", "start"),
    [(0.7, 0.0, "kl is 0.7,"), (0.2, 0.15, "kl plus cache_kl is 0.35,"), (0.0, 1.7, "kl plus cache_kl is 1.7,")],
)
def test_a_language_model_is_poor_by_either_of_its_passes(kl, cache_kl, start):
    assert describe_poor_figure({"kl": kl, "cache_kl": cache_kl}).startswith(start)


def test_a_usual_4_bit_model_is_sound():
    assert describe_poor_figure({"kl": 0.171, "cache_kl": 2.7e-7}) is None


def test_a_model_whose_perplexity_rises_by_half_is_not():
    assert describe_poor_figure({"kl": np.log(1.5)}) is not None


@pytest.mark.parametrize(
    ("metrics", "may_be_sound"),
    [({"snr_db[a]": 15}, True), ({"snr_db[a]": 15, "snr_db[b]": -2}, False), ({"kl": 1}, False)],
)
def test_only_a_middling_ratio_may_overstate_the_harm(metrics, may_be_sound):
    assert may_overstate_harm(metrics) == may_be_sound


@pytest.mark.slow
def test_labels_that_cannot_be_the_models_get_a_warning_from_init_and_from_the_refresh(project, command):
    images, labels = models.digits()
    for digit, name in ((7, "seven"), (8, "eight")):
        (project.path / "images" / name).mkdir(parents=True)
        for number, image in enumerate(images[labels == digit][:2]):
            Image.fromarray(np.uint8(image[0] * 15)).save(project.path / f"images/{name}/{number}.png")
    assert "10 classes, and there are folders for only 2" in command("init", "model.onnx", "--data", "images")[1]
    assert "Accuracy" not in (project.path / "test_model.py").read_text()

    np.savez("test.npz", images=images, labels=(labels + 1) % 10)
    project.suite(checks="[checks.Accuracy()]")
    assert "this test can hardly fail" in project.record("test_gate.py").output
