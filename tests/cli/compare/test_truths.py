"""The right answers that lie beside the data: true pictures, the texts of lines, and rated pairs of sentences."""

import itertools
import json
import math

import numpy as np
import pytest
from onnx import TensorProto
from PIL import Image
from scipy.stats import spearmanr

from tests.support import exports, models, text
from tests.support.models import node
from tests.support.recipes import normal

LINES = ["abc", "bad", "dcd", "aab"]


def save_brightener(path, offset):
    """Save a model of pictures that adds a number of grey levels. Its weight has 16 bits, and so counts as rounded."""
    nodes = [node("Cast", "stored", "w", to=TensorProto.FLOAT), node("Conv", "x w b", "y", "paint")]
    weights = {"stored": np.eye(3, dtype=np.float16)[:, :, None, None], "b": np.full(3, offset / 255, "f")}
    models.save(path, nodes, {"x": [1, 3, 16, 16]}, {"y": [1, 3, 16, 16]}, weights)


def save_pictures(folder):
    folder.mkdir()
    for number in range(8):
        pixels = np.random.default_rng(number).integers(20, 220, (16, 16, 3), dtype=np.uint8)
        Image.fromarray(pixels).save(folder / f"{number}.png")


def test_a_model_that_takes_no_files_of_pictures_is_not_told_to_get_true_ones(project, compare):
    for path, offset in ((project.model, 0), (project.shipped, 0.05)):
        nodes = [
            node("Cast", "stored", "offset", to=TensorProto.FLOAT),
            node("Gather", "x colours", "picture", axis=1),
            node("Add", "picture offset", "y"),
        ]
        weights = {"stored": np.float16(offset), "colours": [0, 1, 2]}
        models.save(path, nodes, {"x": ["n", 5, 16, 16]}, {"y": ["n", 3, 16, 16]}, weights)
    np.save("x.npy", np.random.default_rng(0).random((4, 5, 16, 16), "f"))
    report = compare("model.onnx", "shipped.onnx", "--data", "x.npy")
    assert (report["outputs"][0]["psnr_db"], report["verdict"]) == (pytest.approx(26, abs=0.1), "damaged")
    assert not any("`targets`" in note for note in report["notes"])


@pytest.mark.parametrize(("offset", "verdict"), [(-8, "noisy"), (16, "damaged")])
def test_true_pictures_decide_whether_a_moved_picture_is_harm(project, compare, offset, verdict):
    save_brightener(project.model, 8)
    save_brightener(project.shipped, offset)
    save_pictures(project.path / "inputs")
    without_truth = compare("model.onnx", "shipped.onnx", "--data", "inputs")
    assert without_truth["verdict"] == "damaged"
    assert any("a folder `targets`" in note for note in without_truth["notes"])

    save_pictures(project.path / "Ground truth")
    report = compare("model.onnx", "shipped.onnx", "--data", "inputs")
    expected = [20 * math.log10(255 / abs(levels)) for levels in (8, offset)]
    assert [report["accuracy"]["first"], report["accuracy"]["second"]] == pytest.approx(expected, abs=0.01)
    assert (report["accuracy"]["truth"], report["verdict"]) == ("the pictures in Ground truth", verdict)


def test_a_grey_picture_has_a_psnr_against_the_original_and_against_the_truth(project, compare):
    shapes = {"x": [1, 1, 16, 16]}, {"y": [1, 1, 16, 16]}
    for path, levels in ((project.model, 8), (project.shipped, 16)):
        models.save(path, [node("Add", "x offset", "y")], *shapes, {"offset": np.float32(levels / 255)})
    save_pictures(project.path / "noisy")
    save_pictures(project.path / "clean")
    report = compare("model.onnx", "shipped.onnx", "--data", "noisy")
    expected = [20 * math.log10(255 / levels) for levels in (8, 16)]
    assert [report["accuracy"]["first"], report["accuracy"]["second"]] == pytest.approx(expected, abs=0.01)
    assert report["outputs"][0]["psnr_db"] == pytest.approx(expected[0], abs=0.1)


def test_init_says_that_it_does_not_gate_the_true_pictures(project, command):
    save_brightener(project.model, 8)
    save_brightener(project.shipped, 16)
    save_pictures(project.path / "inputs")
    save_pictures(project.path / "targets")
    words = " ".join(command("init", "model.onnx", "shipped.onnx", "--data", "inputs")[1].split())
    assert "psnr against the pictures in targets, which goes from 30.07 to 24.05" in words
    assert "no labels were found" not in words


def save_reader(path, order, shape=("n", 32, 5)):
    """Save a recognizer that reads each column of an image as the class of its bright row. Row 0 is the blank."""
    nodes = [
        node("Squeeze", "x colours", "grey"),
        node("Transpose", "grey", "columns", perm=[0, 2, 1]),
        node("MatMul", "columns w", "frames", "read"),
    ]
    weights = {"colours": [1], "w": np.eye(8, dtype="f")[:, order]}
    models.save(path, nodes, {"x": ["n", 1, 8, 32]}, {"frames": shape and list(shape)}, weights)


def save_lines(folder):
    (folder / "lines").mkdir()
    for line in LINES:
        pixels = np.zeros((8, 32), np.uint8)
        pixels[0] = 100
        for position, letter in enumerate(line):
            pixels[1 + "abcd".index(letter), 2 * position] = 255
        Image.fromarray(pixels).save(folder / "lines" / f"{line}.png")
    (folder / "labels.csv").write_text("file,label\n" + "".join(f"{line}.png,{line}\n" for line in LINES))


@pytest.mark.parametrize(
    ("alphabet", "data", "shape"),
    [
        (b"a\r\nb\r\nc\r\nd\r\n\r\n", "lines", ("n", 32, 5)),
        (b"a \nb \n  \nc \nd \n", "lines", ("n", 32, 5)),
        (b"abcd", "labels.csv", ("n", 32, 5)),
        (b"<blank>\na\nb\nc\nd\n", "labels.csv", None),
    ],
)
def test_a_recognizer_is_held_against_the_texts_of_its_lines(project, compare, alphabet, data, shape):
    save_reader(project.model, [0, 1, 2, 3, 4], shape)
    save_reader(project.shipped, [0, 1, 2, 3, 5], shape)  # It sees no "d", and 3 of the 12 letters are one.
    save_lines(project.path)
    (project.path / "keys.txt").write_bytes(alphabet)
    report = compare("model.onnx", "shipped.onnx", "--data", data)
    truth = "the texts in labels.csv"
    assert report["accuracy"] == {"metric": "cer", "first": 0, "second": 0.25, "lost": 2, "gained": 0, "truth": truth}
    assert not any("not used" in note for note in report["notes"])


def test_the_texts_of_stretched_lines_are_no_classes_either(project, compare):
    save_reader(project.model, [0, 1, 2, 3, 4], shape=None)
    save_lines(project.path)
    (project.path / "keys.txt").write_text("abcd")
    report = compare("model.onnx", "model.onnx", "--data", "labels.csv", "--label", "label", "--fit", "stretch")
    assert (report["accuracy"]["metric"], report["accuracy"]["first"]) == ("cer", 0)


def test_an_accent_may_follow_its_letter_and_a_line_may_have_no_text(project, compare):
    save_reader(project.model, [0, 1, 2, 3, 4])
    save_lines(project.path)
    (project.path / "keys.txt").write_text("ébcd", encoding="utf-8")
    (project.path / "labels.csv").write_text("file,text\nabc.png,e\u0301bc\nbad.png,\n", encoding="utf-8")
    assert compare("model.onnx", "model.onnx", "--data", "labels.csv")["accuracy"]["first"] == 0


@pytest.mark.parametrize(("alphabet", "words"), [("ab", "letters of its 5 classes"), ("wxyz", "reads 100% of the")])
def test_a_recognizer_gets_no_error_rate_from_an_alphabet_that_is_not_its_own(project, compare, alphabet, words):
    save_reader(project.model, [0, 1, 2, 3, 4])
    save_lines(project.path)
    (project.path / "keys.txt").write_text(alphabet)
    report = compare("model.onnx", "model.onnx", "--data", "lines")
    assert report["accuracy"] is None
    assert any(words in note for note in report["notes"])


def test_a_guessed_column_that_holds_no_classes_is_left_out_and_a_named_one_is_refused(project, compare, command):
    nodes = [node("Flatten", "x", "flat"), node("MatMul", "flat w", "logits", "fc")]
    models.save(project.model, nodes, {"x": [1, 3, 16, 16]}, {"logits": [1, 4]}, {"w": normal(0, 768, 4)})
    save_pictures(project.path / "photos")
    (project.path / "labels.csv").write_text("file,label\n0.png,1\n1.png,\n2.png,3\n")
    report = compare("model.onnx", "model.onnx", "--data", "labels.csv")
    (note,) = [note for note in report["notes"] if "accuracy" in note]
    assert ("The column 'label' is not used" in note, "line 3 of labels.csv" in note) == (True, True)
    assert (report["samples"], report["accuracy"]) == (3, None)

    status, _, error = command("compare", "model.onnx", "model.onnx", "--data", "labels.csv", "--label", "label")
    assert (status, "line 3 of labels.csv" in error) == (2, True)


@pytest.mark.parametrize("pooled_name", ["pooler_output", "sentence_embedding"])
def test_a_model_of_embeddings_is_held_against_rated_pairs(project, compare, pooled_name):
    table = normal(0, len(text.WORDS), 6)
    tables = {project.model: table, project.shipped: table + normal(1, *table.shape) / 3}
    inputs = {name: (TensorProto.INT64, ["n", "t"]) for name in ("input_ids", "attention_mask")}
    for path, vectors in tables.items():
        lookup = node("Gather", "vectors input_ids", "last_hidden_state", "lookup")
        nodes = [lookup, node("Abs", "last_hidden_state", "sizes")]
        nodes.append(node("Cast", "attention_mask", "mask", to=TensorProto.FLOAT))
        nodes.append(node("Einsum", "mask sizes", pooled_name, equation="nt,ntd->nd"))
        outputs = {"last_hidden_state": ["n", "t", 6], pooled_name: ["n", 6]}
        models.save(path, nodes, inputs, outputs, {"vectors": vectors}, opset=17)
    text.tokenizer(project.path / "tokenizer.json")
    pairs = list(itertools.combinations(["good film", "bad film", "very good", "very very bad", "café"], 2))
    rows = "".join(f"{first},{second},{rating / 2}\n" for rating, (first, second) in enumerate(pairs))
    (project.path / "pairs.csv").write_text(f"sentence1,sentence2,score\n{rows}", encoding="utf-8")

    def pool(vectors):
        return np.abs(vectors).sum(axis=0) if pooled_name == "sentence_embedding" else vectors.mean(axis=0)

    def correlate(vectors):
        cosines = []
        for pair in pairs:
            first, second = (pool(vectors[text.ids(f"[CLS] {sentence} [SEP]")]) for sentence in pair)
            cosines.append(first @ second / np.linalg.norm(first) / np.linalg.norm(second))
        return spearmanr(cosines, range(len(pairs))).statistic

    accuracy = compare("model.onnx", "shipped.onnx", "--data", "pairs.csv")["accuracy"]
    expected = [correlate(vectors) for vectors in tables.values()]
    assert [accuracy["first"], accuracy["second"]] == pytest.approx(expected, abs=1e-3)
    assert accuracy["truth"] == "the column 'score' of pairs.csv"


@pytest.mark.parametrize("data", ["lines", "truth.csv"])
def test_an_export_that_reads_pictures_is_held_against_the_true_texts(project, compare, data):
    (project.path / "lines").mkdir()
    for number, colours in enumerate([[0, 0], [1, 0], [0]]):
        pixels = np.zeros((4, exports.SLOTS, 3), np.uint8)
        pixels[:, range(len(colours)), colours] = 255
        Image.fromarray(pixels).save(project.path / f"lines/{number}.png")
    (project.path / "truth.csv").write_text("file,text\n0.png,good\xa0good\n1.png,bad good\n2.png,goods\n", "utf-8")
    exports.reader(project.path / "a")
    exports.reader(project.path / "b")
    models.edit_weight(project.path / "b/encoder_model.onnx", "see", lambda weight: weight[[0, 0, 2]])
    accuracy = compare("a", "b", "--data", data)["accuracy"]
    # Of 22 letters, both lack an "s". It takes three more edits to turn "bad" into "good".
    assert (accuracy["first"], accuracy["second"]) == pytest.approx((1 / 22, 4 / 22), abs=1e-4)
    assert (accuracy["metric"], accuracy["lost"], accuracy["gained"]) == ("cer", 1, 0)


@pytest.mark.parametrize(("levels", "verdict"), [(2, "damaged"), (20, "close")])
def test_noise_is_held_against_what_a_model_changes_in_its_picture(project, compare, levels, verdict):
    save_brightener(project.model, levels)
    save_brightener(project.shipped, levels + 1)
    save_pictures(project.path / "inputs")
    report = compare("model.onnx", "shipped.onnx", "--data", "inputs")
    assert report["outputs"][0]["edit_snr_db"] == pytest.approx(20 * math.log10(levels), abs=0.01)
    assert report["verdict"] == verdict
    assert ("that noise is 50% of what the original changes" in report["words"]) == (verdict == "damaged")


@pytest.mark.parametrize("flags", [[], ["--mean", "0.5", "--std", "0.5"]])
def test_the_gate_records_the_psnr_that_the_comparison_gives(project, compare, command, flags):
    save_brightener(project.model, 20)
    save_brightener(project.shipped, 21)
    save_pictures(project.path / "inputs")
    arguments = ["model.onnx", "shipped.onnx", "--data", "inputs", *flags]
    expected = 20 * math.log10(255 * (2 if flags else 1))
    assert compare(*arguments)["outputs"][0]["psnr_db"] == pytest.approx(expected, abs=0.1)
    assert (command("init", *arguments)[0], command("refresh")[0]) == (0, 0)
    (baseline,) = project.path.glob("baselines/*/shipped/agreement*.json")
    assert json.loads(baseline.read_text())["metrics"]["psnr"] == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("masks", [["attention_mask"], ["attention_mask", "decoder_attention_mask"]])
def test_a_decoder_in_the_same_file_reads_each_text_one_step_behind(project, compare, command, masks):
    table = normal(0, len(text.WORDS), 6)
    inputs = dict.fromkeys(["input_ids", "decoder_input_ids", *masks], (TensorProto.INT64, ["n", "t"]))
    nodes = [node("Gather", "vectors decoder_input_ids", "last_hidden_state", "lookup")]
    models.save(project.model, nodes, inputs, {"last_hidden_state": ["n", "t", 6]}, {"vectors": table})
    text.tokenizer(project.path / "tokenizer.json")
    (project.path / "config.json").write_text(json.dumps({"decoder_start_token_id": text.WORDS.index(",")}))
    pairs = list(itertools.combinations(["good film", "bad film", "very good", "very very bad", "film"], 2))
    rows = "".join(f"{first},{second},{rating / 2}\n" for rating, (first, second) in enumerate(pairs))
    (project.path / "pairs.csv").write_text(f"sentence1,sentence2,score\n{rows}")

    cosines = []
    for pair in pairs:
        first, second = (table[text.ids(f", [CLS] {sentence}")].mean(axis=0) for sentence in pair)
        cosines.append(first @ second / np.linalg.norm(first) / np.linalg.norm(second))
    accuracy = compare("model.onnx", "model.onnx", "--data", "pairs.csv")["accuracy"]
    assert accuracy["first"] == pytest.approx(spearmanr(cosines, range(len(pairs))).statistic, abs=1e-3)
    assert (command("init", "model.onnx", "--data", "pairs.csv")[0], command("refresh")[0]) == (0, 0)


def test_a_model_that_returns_its_picture_up_to_float_noise_has_no_change_to_drown(project, compare):
    save_brightener(project.model, 1e-4)
    save_brightener(project.shipped, 1)
    save_pictures(project.path / "inputs")
    report = compare("model.onnx", "shipped.onnx", "--data", "inputs")
    assert (report["outputs"][0]["edit_snr_db"], report["verdict"]) == (None, "close")


def test_a_change_is_seen_in_a_picture_that_has_another_range_than_its_input(project, compare):
    for path, levels in ((project.model, 2), (project.shipped, 3)):
        save_brightener(path, 255 * (levels + 127.5))
        models.edit_weight(path, "stored", lambda weight: weight * np.float16(127.5))
    save_pictures(project.path / "inputs")
    report = compare("model.onnx", "shipped.onnx", "--data", "inputs", "--mean", "0.5", "--std", "0.5")
    assert report["outputs"][0]["edit_snr_db"] == pytest.approx(20 * math.log10(2), abs=0.01)
    assert report["verdict"] == "damaged"


@pytest.mark.parametrize(
    ("threshold", "flags", "is_doubted"), [(5, [], True), (5, ["--scale", "1/255"], False), (0, [], False)]
)
def test_a_model_that_finds_nothing_casts_doubt_on_the_guessed_scaling(project, command, threshold, flags, is_doubted):
    nodes = [node("Conv", "x w b", "logits"), node("Sigmoid", "logits", "found")]
    weights = {"w": np.full((1, 3, 1, 1), 1 / 3, "f"), "b": np.float32([-threshold])}
    models.save(project.model, nodes, {"x": [1, 3, 16, 16]}, {"found": [1, 1, 16, 16]}, weights)
    save_pictures(project.path / "inputs")
    for name in ("compare", "init"):
        screen = " ".join(command(name, "model.onnx", "model.onnx", "--data", "inputs", *flags)[1].split())
        assert ("No score in 'found' reaches 0.5" in screen) == is_doubted
