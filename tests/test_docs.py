"""The manual's examples run, and its links lead somewhere."""

import json
import re
import shlex
import subprocess
import sys

import numpy as np
import pytest
from onnx import TensorProto
from PIL import Image

from tests.support import scenes, text
from tests.support.guide_files import (
    write_denoiser,
    write_detector,
    write_language_model,
    write_pipeline,
    write_segmenter,
    write_speech,
    write_translator,
)
from tests.support.models import DIGITS_DATA, ROOT, edit_weight, node, pruned, save

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# Each example plays a whole workflow, so only those of the README are among the quick tests.
EXAMPLES = [
    pytest.param(code, id=f"{page.stem}-{number}", marks=[] if page.stem == "README" else [pytest.mark.slow])
    for page in PAGES
    for number, code in enumerate(re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL))
]


def write_images(folder):
    """The folder of digits that the example of ImageFolder reads."""
    with np.load(DIGITS_DATA) as digits:
        samples = zip(digits["images"][:20], digits["labels"][:20], strict=True)
    for number, (image, label) in enumerate(samples):
        path = folder / "images" / str(label) / f"{number}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(np.rint(image[0] / 16 * 255).astype(np.uint8)).save(path)


def write_own_formats(folder):
    """The JSON Lines file and the folder of arrays that the examples of new datasets read."""
    with np.load(DIGITS_DATA) as digits:
        samples = list(zip(digits["images"][:20], digits["labels"][:20], strict=True))
    records = [{"pixels": image.ravel().tolist(), "digit": int(label)} for image, label in samples]
    (folder / "digits.jsonl").write_text("".join(f"{json.dumps(record)}\n" for record in records))
    (folder / "arrays").mkdir()
    for number, (image, _) in enumerate(samples):
        np.save(folder / "arrays" / f"{number}.npy", image)


def write_reviews(folder):
    """The table, tokenizer and classifier that the example of Text reads."""
    (folder / "reviews.csv").write_text("review,sentiment\ngood film,positive\nvery bad film,negative\n")
    text.tokenizer(folder / "tokenizer.json")
    votes = np.array([[word == "bad", word == "good"] for word in text.WORDS], np.float32)
    nodes = [node("Gather", "votes input_ids", "words"), node("ReduceSum", "words axes", "scores", keepdims=0)]
    inputs = {"input_ids": (TensorProto.INT64, ["n", "tokens"])}
    save(folder / "sentiment.onnx", nodes, inputs, {"scores": ["n", 2]}, {"votes": votes, "axes": [1]})


# The model that an example in a guide names, and the function that writes it with its data.
TASK_FILES = {
    "yolo.onnx": write_detector,
    "segmenter.onnx": write_segmenter,
    "denoiser.onnx": write_denoiser,
    "whisper-onnx": write_speech,
    "t5-onnx": write_translator,
    "embed.onnx": write_pipeline,
}


@pytest.mark.parametrize("code", EXAMPLES)
def test_an_example_records_its_baselines(project, code):
    for model_name, write_files in TASK_FILES.items():
        if model_name in code:
            write_files(project.path)
    if 'data.ImageFolder("images"' in code:
        write_images(project.path)
    if "JsonDigits" in code or "NpyFolder" in code:
        write_own_formats(project.path)
    if "checks.Decoding" in code:
        write_language_model(project.path)
    elif "data.Text" in code:
        write_reviews(project.path)
    (project.path / "test_example.py").write_text(code, encoding="utf-8")
    if "harness.Gate" in code:
        subprocess.run([sys.executable, "test_example.py"], check=True)
        assert len(project.files()) == 8
    elif "model_gate" in code:
        assert 0 < len(project.record().passed) < len(project.files())
    else:
        assert len(project.record().passed) == len(project.files()) > 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links(page):
    for file, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text(encoding="utf-8")):
        target = (page.parent / file if file else page).read_text(encoding="utf-8")
        titles = re.findall(r"^#+ (.*)", target, re.MULTILINE)
        # GitHub drops the punctuation of a heading from its anchor.
        headings = [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]
        assert anchor in ("", *headings), f"{file}#{anchor}"


def test_the_files_that_the_architecture_names_exist():
    page = (ROOT / "docs/architecture.md").read_text(encoding="utf-8")
    paths = re.findall(r"`(\w+/[\w/]*(?:\.py)?)`", page.replace("`digits/int8/accuracy`", "").replace("`harness/`", ""))
    assert len(paths) > 30
    assert [path for path in paths if not (ROOT / "harness" / path).exists()] == []


def test_the_three_commands_lead_to_a_green_gate(project, command):
    (lines,) = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/start.md").read_text(encoding="utf-8"), re.DOTALL)
    assert [command(*shlex.split(line, comments=True)[1:])[0] for line in lines.splitlines()] == [0, 0, 0]


def test_the_failure_in_the_readme_is_a_real_one(project):
    readme = PAGES[0].read_text(encoding="utf-8")
    suite, failure = (re.search(f"```{kind}\n(.*?)\n```", readme, re.DOTALL)[1] for kind in ("python", "text"))
    (project.path / "test_digits.py").write_text(suite, encoding="utf-8")
    project.record("-k", "weights and shipped")
    edit_weight(project.shipped, "conv2.weight", pruned(0.25))
    assert project.gate("-k", "weights and shipped").only_failure() == failure


def read_first_block(page, kind):
    return re.search(f"```{kind}\n(.*?)\n```", (ROOT / "docs" / page).read_text(encoding="utf-8"), re.DOTALL)[1]


def test_the_failure_in_the_guide_to_detection_is_a_real_one(project):
    write_detector(project.path)
    project.write(read_first_block("detection.md", "python"))
    project.record("-k", "accuracy and shipped")
    edit_weight(project.path / "yolo-shipped.onnx", "colours", scenes.lose_blue)
    failure = project.gate("-k", "accuracy and shipped").only_failure()
    assert failure.startswith(read_first_block("detection.md", "text")), failure


def test_the_failure_in_the_guide_to_speech_is_a_real_one(project):
    write_speech(project.path)
    project.write(read_first_block("speech.md", "python"))
    project.record("-k", "accuracy and original")
    tokenizer = project.path / "whisper-onnx/tokenizer.json"
    tokenizer.write_text(tokenizer.read_text().replace('"bad"', '"bat"'))
    failure = project.gate("-k", "accuracy and original").only_failure()
    assert failure.startswith(read_first_block("speech.md", "text")), failure


@pytest.mark.parametrize("page", ["detection.md", "segmentation.md", "speech.md", "pipelines.md"])
def test_no_suite_in_the_guide_to_a_task_is_longer_than_twenty_lines(page):
    examples = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text(encoding="utf-8"), re.DOTALL)
    assert max(len(code.splitlines()) for code in examples) <= 20
