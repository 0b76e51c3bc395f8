"""The parts of the HTML report that are for a reviewer: the first screen, the samples and the history."""

import base64
import io
import re
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from harness.report import results_file
from tests.support import decoders, exports, models, scenes

SHIPPED = '{"shipped": recipes.Prebuilt("shipped.onnx")}'


def read_first_screen(command, *flags):
    command("report", "--html", "report.html", *flags)
    top, _, _ = Path("report.html").read_text().partition("<body>")[2].partition("<h2>")
    return " ".join(re.sub("<[^>]*>", " ", top).split())


def read_samples(project, *flags):
    project.gate("--harness-samples", *flags)
    (result,) = [result for result in results_file.read([]).results if result.samples and result.recipe == "shipped"]
    assert result.notes == []
    return result.samples


def decode_picture(text):
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(text))), float)


def test_the_first_screen_through_the_life_of_a_branch(project, command):
    project.suite(recipes=SHIPPED, checks="[checks.Accuracy(), checks.Weights()]")
    project.record()
    project.commit()
    project.git("switch", "-qc", "smaller")
    assert read_first_screen(command, "--base", "main").startswith("Good to merge")

    models.edit_weight(project.shipped, "conv2.weight", models.pruned(0.9))
    images, labels = models.digits()
    before, after = (
        np.mean(models.run(path, {"image": images})[0].argmax(1) == labels) for path in (project.model, project.shipped)
    )
    move = f"top1 {before:.4g} → {after:.4g}"
    project.gate()
    screen = read_first_screen(command)
    assert screen.startswith("Do not merge yet: 2 tests failed.")
    assert (f"regressed net / shipped: accuracy {move}" in screen, "conv2 sparsity 0 → 0.9" in screen) == (True, True)
    assert "data:image" not in Path("report.html").read_text()

    project.refresh(accept="<b>half</b> the size", allow_worse=True)
    project.commit()
    project.gate()
    reason = "&lt;b&gt;half&lt;/b&gt; the size"
    assert reason in read_first_screen(command)
    screen = read_first_screen(command, "--base", "main")
    assert (screen.startswith("Merge if you agree"), move in screen, screen.count(reason)) == (True, True, 2)
    assert "It has drifted by" in Path("report.html").read_text()

    project.edit_baseline("net/shipped/accuracy", lambda baseline: baseline.pop("accepted"))
    assert read_first_screen(command, "--base", "main").startswith("Do not merge yet: 1 baseline changed with no valid")


def test_the_samples_that_turned_wrong_have_their_picture_and_both_classes(project, command):
    project.suite(recipes=SHIPPED, checks="[checks.Accuracy(), checks.Fidelity()]")
    project.record()
    models.edit_weight(project.shipped, "conv2.weight", models.pruned(0.9))
    images, labels = models.digits()
    before, after = (models.run(path, {"image": images})[0].argmax(1) for path in (project.model, project.shipped))
    samples = read_samples(project)
    assert len(samples) == 6
    for sample in samples:
        position = int(re.search(r"\d+", sample.name)[0])
        assert labels[position] == before[position] != after[position]
        assert [prediction.text[:7] for prediction in sample.predictions] == [sample.label, f"class {after[position]}"]
        expected = images[position, 0] * 255 / images[position].max()
        assert np.abs(decode_picture(sample.picture)[16::32, 16::32, 0] - expected).max() < 8
    command("report", "--html", "report.html")
    assert Path("report.html").read_text().count("data:image/jpeg") == 6


@pytest.mark.slow
def test_boxes_and_masks(project):
    scenes.write_coco(project.path)
    for path in (project.model, project.shipped):
        scenes.yolo_detector(path)
    models.edit_weight(project.shipped, "colours", scenes.swap_red_and_green)
    project.suite(
        before="from harness import decoders",
        evaluation=f'data.Coco("images", "instances.json", resize=({scenes.SIDE}, {scenes.SIDE}))',
        recipes=SHIPPED,
        checks="[checks.Accuracy(metrics.MeanAveragePrecision(decode=decoders.YoloV8()))]",
    )
    for sample in read_samples(project):
        first, second = ({box.caption.split()[0]: box[:4] for box in said.boxes} for said in sample.predictions)
        assert (first.get("red"), first.get("green")) == (second.get("green"), second.get("red")) != (None, None)

    scenes.write_masks(project.path)
    for path in (project.model, project.shipped):
        scenes.segmenter(path)
    models.edit_weight(project.shipped, "colours", scenes.lose_blue)
    masks = f'data.Masks("images", "masks", resize=({scenes.SIDE}, {scenes.SIDE}))'
    project.suite(evaluation=masks, recipes=SHIPPED, checks="[checks.Accuracy()]")
    first, second = read_samples(project)[0].predictions
    assert ("class 3" in first.text, "class 3" in second.text) == (True, False)
    assert np.abs(decode_picture(first.picture) - decode_picture(second.picture)).max() > 50


@pytest.mark.slow
def test_texts_and_next_words(project):
    exports.write_clips(project.path / "clips")
    for name in ("whisper", "shipped"):
        exports.whisper(project.path / name)
    tokenizer = project.path / "shipped/tokenizer.json"
    tokenizer.write_text(tokenizer.read_text().replace('"good"', '"<i>fine"'))
    shipped = '{"shipped": recipes.Prebuilt("shipped")}'
    project.suite(model='"whisper"', evaluation='data.Audio("clips")', recipes=shipped, checks="[checks.Accuracy()]")
    for sample in read_samples(project):
        words = sample.label.lower().rstrip(".")
        assert [said.text for said in sample.predictions] == [words, words.replace("good", "<i>fine")]

    for name in ("llama", "coarse"):
        decoders.copy_export("past", project.path / name)
    decoders.edit(project.path / "coarse", decoders.coarsen)
    text = f'data.Text("{decoders.EXPORTS}/text.txt", "llama", window=32)'
    project.suite(
        model='"llama"',
        evaluation=text,
        recipes=shipped.replace('("shipped")', '("coarse")'),
        checks="[checks.Decoding()]",
    )
    sample = read_samples(project)[0]
    assert [said.model for said in sample.predictions] == ["original", "shipped"]
    assert sample.text.strip("…").strip()[:10] in (decoders.EXPORTS / "text.txt").read_text()


def test_a_case_that_did_not_run_is_never_good_to_merge(project, command):
    project.suite(checks="[checks.Weights(), checks.Memory()]")
    project.record()
    project.commit()
    for name in ("weights", "memory"):
        project.gate("-k", name, f"--harness-results=parts/{name}.json")
    assert read_first_screen(command, "parts/weights.json", "--base=main").startswith("Not all was checked: 1 case did")
    assert read_first_screen(command, "parts", "--base=main").startswith("Good to merge")

    project.write("@pytest.mark.skip\ndef test_by_hand(model_baseline): pass", "test_skipped.py")
    project.gate()
    assert read_first_screen(command).startswith("Not all was checked: 1 case did not run.")


def test_what_a_refresh_accepted_counts_once_whether_or_not_the_checkout_has_it(project, command):
    project.suite(checks="[checks.Weights()]")
    project.record()
    project.commit()
    models.edit_weight(project.model, "conv2.weight", models.pruned(0.9))
    project.refresh(accept="pruned")
    assert "reasons: 1 baseline got worse" in read_first_screen(command, "--base=main")
    project.git("restore", "baselines")
    assert "reasons: 1 baseline got worse" in read_first_screen(command, "--base=main")


def break_a_transcriber(project):
    exports.write_clips(project.path / "clips")
    exports.whisper(project.path / "whisper")
    project.suite(model='"whisper"', evaluation='data.Audio("clips")', checks="[checks.Accuracy()]")
    project.record()
    tokenizer = project.path / "whisper/tokenizer.json"
    tokenizer.write_text(tokenizer.read_text().replace('"good"', '"private"'))
    return "private"


def break_a_language_model(project):
    for name in ("llama", "shipped"):
        decoders.copy_export("past", project.path / name)
    text = f'data.Text("{decoders.EXPORTS}/text.txt", "llama", window=32).split(2)[0]'
    shipped = '{"shipped": recipes.Prebuilt("shipped")}'
    project.suite(model='"llama"', evaluation=text, recipes=shipped, checks="[checks.Decoding()]")
    project.record()
    decoders.edit(project.path / "shipped", decoders.coarsen)
    return "this model writes"


@pytest.mark.slow
@pytest.mark.parametrize("break_a_model", [break_a_transcriber, break_a_language_model])
def test_the_texts_that_a_failure_quotes_reach_a_report_only_on_request(project, command, break_a_model):
    quote = break_a_model(project)
    for flags in ([], ["--harness-samples"]):
        assert quote in project.gate("--harness-results=out.json", *flags).only_failure()
        command("report", "out.json", "--html=out.html", "--markdown=out.md", "--junit=out.xml")
        assert [quote in path.read_text() for path in project.path.glob("out.*")] == [bool(flags)] * 4
