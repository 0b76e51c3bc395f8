import shutil

import numpy as np
import pytest

from harness import HarnessError, checks, data, decoders, metrics
from tests.support import models, scenes
from tests.support.models import DIGITS, DIGITS_DATA, edit_weight, node, pruned
from tests.support.subjects import measure

UNLABELLED = data.Npz(DIGITS_DATA, inputs="images")


def copy_with(path, weight, change):
    copy = shutil.copyfile(path, path.with_stem("changed"))
    edit_weight(copy, weight, change)
    return copy


def test_classes_and_numbers_against_the_originals_own(tmp_path):
    changed = copy_with(shutil.copyfile(DIGITS, tmp_path / "m.onnx"), "conv2.weight", pruned(0.8))
    feed = {"image": models.digits()[0]}
    before, after = models.run(DIGITS, feed)[0], models.run(changed, feed)[0]
    check = checks.Agreement([metrics.Top1(), metrics.TopK(3), metrics.F1(), metrics.MeanAbsoluteError()])
    assert measure(check, DIGITS, evaluation=UNLABELLED).metrics == {"top1": 1, "top3": 1, "f1_macro": 1, "mae": 0}
    observed = measure(check, DIGITS, changed, evaluation=UNLABELLED)
    assert 1 > observed.metrics["top1"] == pytest.approx((before.argmax(1) == after.argmax(1)).mean(), abs=1e-6)
    assert observed.metrics["mae"] == pytest.approx(np.abs(before - after).mean(), rel=1e-5)
    assert observed.tolerances["mae"].absolute > 0
    assert observed.provenance["original model"]


def test_spearman_psnr_and_tokens(tmp_path):
    samples = list(np.random.default_rng(0).random((9, 3, 4), np.float32))
    weights = {"w": np.float32(1), "axes": [1, 2]}
    for nodes, shape, metric, perfect in [
        ([node("Mul", "x w", "y")], ["n", 3, 4], metrics.Psnr(), 60),
        ([node("Mul", "x w", "y")], ["n", 3, 4], metrics.Top1(), 1),
        ([node("ReduceSum", "x axes", "y", keepdims=0)], ["n"], metrics.Spearman(), 1),
    ]:
        model = models.save(tmp_path / "m.onnx", nodes, {"x": ["n", 3, 4]}, {"y": shape}, weights)
        assert list(measure(checks.Agreement(metric), model, model, evaluation=samples).metrics.values()) == [perfect]


@pytest.mark.parametrize("has_annotations", [False, True])
def test_detections(tmp_path, has_annotations):
    model = scenes.yolo_detector(tmp_path / "m.onnx")
    images, annotations = scenes.write_coco(tmp_path)
    dataset = data.ImageFolder(images, resize=64, letterbox=True)
    if has_annotations:
        dataset = data.Coco(images, annotations, resize=64, letterbox=True)
    check = checks.Agreement(metrics.MeanAveragePrecision(decoders.YoloV8()))
    assert measure(check, model, model, evaluation=dataset).metrics == {"map": 1}
    observed = measure(check, model, copy_with(model, "colours", scenes.lose_blue), evaluation=dataset)
    names = scenes.CLASSES if has_annotations else ["class 0", "class 1", "class 2"]
    assert observed.itemized["map"].figures == dict(zip(names, [1, 1, 0], strict=True))


def test_an_unchanged_detector_is_perfect_with_empty_and_countless_boxes(tmp_path):
    def decode(outputs, inputs):
        corners = np.random.default_rng(0).integers(0, 50, (300, 2))
        sizes = np.arange(300)[:, None] % 7
        return {"boxes": np.hstack([corners, corners + sizes]), "scores": np.arange(300) % 5, "classes": np.zeros(300)}

    model = models.linear(tmp_path / "m.onnx", np.eye(2))
    check = checks.Agreement(metrics.MeanAveragePrecision(decode))
    assert measure(check, model, model, evaluation=[np.zeros(2)] * 2).metrics == {"map": 1}


def test_masks(tmp_path):
    model = scenes.segmenter(tmp_path / "m.onnx")
    dataset = data.ImageFolder(scenes.write_masks(tmp_path)[0], resize=(64, 64))
    assert measure(checks.Agreement(metrics.MeanIoU()), model, model, evaluation=dataset).metrics == {"miou": 1}
    changed = copy_with(model, "colours", scenes.lose_blue)
    by_class = measure(checks.Agreement(metrics.MeanIoU()), model, changed, evaluation=dataset).itemized["miou"].figures
    assert (by_class["class 1"], by_class["class 3"]) == (1, 0)


def test_texts():
    def spell(outputs, inputs):
        return " ".join(map(str, outputs[0].argsort()))

    check = checks.Agreement([metrics.Wer(), metrics.Cer(), metrics.Bleu()])
    observed = measure(check, DIGITS, DIGITS, evaluation=UNLABELLED.split(9)[0], postprocess=spell)
    assert observed.metrics == {"wer": 0, "cer": 0, "bleu": 100}


class Distance:
    name, better, tolerance = "distance", "lower", 0.1

    def score(self, outputs, labels):
        return np.abs(outputs[0] - labels).max(axis=1)


class Hit:
    name, better, tolerance = "hit", "higher", 0.1

    def score(self, outputs, labels):
        return outputs[0].argmax(1) == labels


class PredictingHit(Hit):
    def predict(self, outputs, labels):
        return outputs[0].argmax(1)


def test_metrics_of_the_users():
    check = checks.Agreement([Distance(), PredictingHit()])
    assert measure(check, DIGITS, evaluation=UNLABELLED).metrics == {"distance": 0, "hit": 1}
    with pytest.raises(HarnessError, match="Give the metric a method `predict"):
        measure(checks.Agreement(Hit()), DIGITS, evaluation=UNLABELLED)


def test_refusals():
    with pytest.raises(HarnessError, match=r"checks\.Decoding"):
        checks.Agreement(metrics.Perplexity())
    with pytest.raises(HarnessError, match="perfect score of wer is 0"):
        checks.Agreement(metrics.Wer(), retain=0.9)


def test_a_recipe_that_disagrees_fails_with_the_next_command(project):
    shipped = '{"shipped": recipes.Prebuilt("shipped.onnx")}'
    project.suite(evaluation='data.Npz("test.npz", inputs="images")', recipes=shipped, checks="[checks.Agreement()]")
    assert project.record().passed == {"agreement[original]", "agreement[shipped]"}
    edit_weight(project.shipped, "conv2.weight", pruned(0.8))
    run = project.gate()
    assert "agreement regressed" in run.only_failure()
    assert "harness blame" in run.only_failure()


@pytest.mark.parametrize(("invented_score", "expected"), [(0.99, 0.5), (0.3, 1)])
def test_an_invented_class_counts_if_the_model_is_sure_of_it(tmp_path, invented_score, expected):
    def decode(outputs, inputs):
        classes = np.flatnonzero(outputs[0] > 0.25)
        return {"boxes": [[0, 0, 9, 9]] * len(classes), "scores": outputs[0][classes], "classes": classes}

    paths = [models.linear(tmp_path / f"{score}.onnx", np.diag([0.8, score])) for score in (0, invented_score)]
    observed = measure(checks.Agreement(metrics.MeanAveragePrecision(decode)), *paths, evaluation=[np.ones(2)])
    assert observed.metrics == {"map": expected}


def test_the_reduce_of_a_subclass_decides_and_a_users_own_members_are_left_alone():
    class CountedWer(metrics.Wer):
        def reduce(self, scores):
            return len(scores)

    class Described(Hit):
        needs_inputs = True

        def summarize(self):
            return "Hits"

    texts = data.Samples([(image, "a") for image in models.digits()[0][:3]])
    observed = measure(checks.Accuracy(CountedWer()), DIGITS, evaluation=texts, postprocess=lambda outputs, inputs: "a")
    assert observed.metrics == {"wer": 3}
    observed = measure(
        checks.Accuracy([Described(), metrics.Top1()]), DIGITS, evaluation=data.Npz(DIGITS_DATA, labels="labels")
    )
    assert observed.metrics["hit"] == observed.metrics["top1"]
