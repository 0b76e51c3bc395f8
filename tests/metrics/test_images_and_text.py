"""mIoU against scikit-learn, the error rates against jiwer, and BLEU against sacrebleu."""

import jiwer
import numpy as np
import pytest
import sacrebleu
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import jaccard_score

from harness import HarnessError, metrics
from harness.core.batch import Outputs


def figure(metric, output, labels):
    return metric.reduce(metric.score(Outputs({"output": np.asarray(output)}), np.asarray(labels)))


@pytest.mark.parametrize("layout", ["classes", "channels first", "channels last"])
def test_miou_is_that_of_all_pixels_together(layout):
    random = np.random.default_rng(0)
    masks = random.choice([0, 1, 3, 255], (5, 12, 16), p=[0.7, 0.1, 0.1, 0.1]).astype(np.uint8)
    scores = random.normal(size=(5, 6, 12, 16)) + np.array([2, 0, 0, 0, -99, -99])[:, None, None]
    predictions = scores.argmax(1)
    output = {"classes": predictions[:, None], "channels first": scores, "channels last": scores.transpose(0, 2, 3, 1)}
    expected = jaccard_score(masks[masks != 255], predictions[masks != 255], average=None)
    metric = metrics.MeanIoU(classes=list("abcdef"))
    summary = metric.summarize(
        metric.score(Outputs({"output": output[layout]}), masks, lambda index: {"x": scores[0, :3]})
    )
    assert summary.figure == pytest.approx(expected.mean())
    assert summary.itemized.figures == pytest.approx(dict(zip("abcd", expected, strict=True)), abs=1e-4)


def test_the_mask_is_resized_to_the_prediction():
    mask = np.kron([[0, 1], [1, 1]], np.ones((3, 5), int))
    metric = metrics.MeanIoU(decode=lambda outputs, inputs: outputs[0] > 0.5)
    assert figure(metric, [[[0.1, 0.2], [0.9, 0.9]]], [mask]) == pytest.approx((1 / 2 + 2 / 3) / 2)


@pytest.mark.parametrize(
    ("decode", "mask", "words"),
    [
        (None, [[0, 1], [1, 1]], "outputs.0. > 0.5"),
        (lambda outputs, inputs: outputs[0], [[0, 1], [1, 1]], r"`decode` returned float64 \[2, 2\]"),
        (lambda outputs, inputs: outputs[0][0] > 0, [[0, 1], [1, 1]], r"`decode` returned bool \[2\]"),
        (lambda outputs, inputs: outputs[0] > 0, [[0, 2], [1, 1]], "has the class 2"),
        (lambda outputs, inputs: outputs[0] > 0, [[0, 255], [0, 255]], "relabel={255: 1}"),
        (lambda outputs, inputs: outputs[0] > 0, 1, "needs a class for each pixel as the label"),
    ],
)
def test_miou_refusals(decode, mask, words):
    with pytest.raises(HarnessError, match=words):
        figure(metrics.MeanIoU(decode), [[[0.1, 0.2], [0.9, 0.9]]], [mask])


def test_one_line_of_pixels_is_refused_and_one_class_everywhere_gets_a_note():
    outputs, masks = Outputs({"y": np.eye(4)[None, ..., None]}), np.eye(4, dtype=int)[None]
    with pytest.raises(HarnessError, match=r"one line of pixels, \[4, 1\]"):
        metrics.MeanIoU(lambda outputs, inputs: outputs[0][0] > 0.5).score(outputs, masks)
    for decode, note_count in [
        (lambda outputs, inputs: outputs[0].argmax(-1), 1),
        (lambda outputs, inputs: outputs[0] > 0.5, 0),
    ]:
        metric = metrics.MeanIoU(decode)
        assert len(metric.summarize(metric.score(outputs, masks)).notes) == note_count


def test_psnr_by_hand():
    labels = np.full((2, 3, 4, 4), 0.5)
    output = labels + np.array([0.1, 0.01])[:, None, None, None]
    assert figure(metrics.Psnr(), output, labels) == pytest.approx((20 + 40) / 2)
    assert figure(metrics.Psnr(), 255 * output, 255 * labels) == pytest.approx(30)
    assert figure(metrics.Psnr(peak=10, cap=50), output, labels) == pytest.approx((40 + 50) / 2)
    assert figure(metrics.Psnr(), labels, labels) == 60
    dark = np.ones((1, 4, 4), np.uint8)
    assert figure(metrics.Psnr(), dark - 1, dark) == pytest.approx(48.1308, abs=1e-4)


SENTENCES = st.lists(st.sampled_from(["a", "cat", "sat", "The", "mat,", "où."]), max_size=9).map(" ".join)
PAIRS = st.lists(st.tuples(SENTENCES, SENTENCES), max_size=6)


@given(PAIRS)
def test_equal_to_the_libraries(pairs):
    expected, written = map(list, zip(("The cat sat on the mat.", "The cat sat on a mat."), *pairs, strict=True))
    assert figure(metrics.Wer(normalize=False), written, expected) == pytest.approx(jiwer.wer(expected, written))
    assert figure(metrics.Cer(normalize=False), written, expected) == pytest.approx(jiwer.cer(expected, written))
    assert figure(metrics.Bleu(), written, expected) == pytest.approx(sacrebleu.corpus_bleu(written, [expected]).score)


def test_normalization():
    expected = ["“Forty-two,” she said:  it's   CAFÉ time…"]
    assert figure(metrics.Wer(), ["forty two she said it s cafe\u0301 time"], expected) == 0
    assert figure(metrics.Cer(), ["forty two she said it s cafe time"], expected) == 1 / 33
    assert figure(metrics.Wer(normalize=str.upper), ["a b, c"], ["A B C"]) == 1 / 3


def test_bleu_of_texts_that_are_all_short_can_still_fall():
    assert figure(metrics.Bleu(), ["good film"], ["good film"]) == pytest.approx(100)
    assert figure(metrics.Bleu(), ["bad film"], ["good film"]) == pytest.approx(50)


def test_text_metrics_refuse_numbers():
    with pytest.raises(HarnessError, match="`postprocess` or a `pipeline` that returns the text"):
        figure(metrics.Wer(), [[1.0, 2.0]], ["one"])
    with pytest.raises(HarnessError, match="needs one text as the label"):
        figure(metrics.Bleu(), ["one"], [1])


@pytest.mark.parametrize("is_last", [False, True])
@pytest.mark.parametrize(
    ("classes", "height", "width"), [(150, 32, 24), (19, 32, 16), (21, 21, 40), (3, 40, 30), (30, 8, 8)]
)
def test_the_axis_of_the_classes_is_the_one_that_the_image_lacks(classes, height, width, is_last):
    mask = np.random.default_rng(0).integers(0, classes, (1, height, width))
    scores = np.moveaxis(np.eye(classes)[mask], -1, -1 if is_last else 1)
    metric = metrics.MeanIoU()
    inputs = {"image": np.zeros((3, 4 * height, 4 * width))}
    assert metric.reduce(metric.score(Outputs({"output": scores}), mask, lambda index: inputs)) == 1
