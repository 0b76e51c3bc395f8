import json
import os
import shutil

import numpy as np
import onnx
import pytest
import soundfile
from onnx import TensorProto
from PIL import Image
from tokenizers import Tokenizer
from tokenizers.models import WordLevel
from tokenizers.pre_tokenizers import WhitespaceSplit

from harness import data, recipes
from harness.models.file import open_model
from harness.pipelines.log_mel import LogMel
from harness.scaffold.lifelike.pairs import choose_pair_columns
from harness.scaffold.lifelike.sentences import SENTENCES
from tests.support import exports, models, text
from tests.support.models import node
from tests.support.recipes import build, normal


def test_a_model_of_text_gets_sentences_or_is_told_why_not(project, compare):
    for name, error in (("a.onnx", 0), ("b.onnx", 0.01)):
        inputs = {"input_ids": (onnx.TensorProto.INT64, ["n", "tokens"])}
        table = {"table": normal(0, len(text.WORDS), 4) + np.float32(error)}
        models.save(project.path / name, [node("Gather", "table input_ids", "y", "look")], inputs, {"y": None}, table)
    assert compare("a.onnx", "b.onnx")["data"] == "the synthetic inputs"
    text.tokenizer(project.path / "tokenizer.json")
    report = compare("a.onnx", "b.onnx")
    assert (report["data"], "English words" in report["notes"][-1]) == ("the synthetic inputs", True)
    text.english_tokenizer(project.path / "tokenizer.json")
    report = compare("a.onnx", "b.onnx")
    assert (report["data"], report["synthetic"], "sentences.txt" in str(report)) == (
        "synthetic English text",
        True,
        False,
    )
    (project.path / "tokenizer.json").write_text("{}")
    report = compare("a.onnx", "b.onnx")
    assert (report["data"], "tokenizer.json" in report["notes"][-1]) == ("the synthetic inputs", True)


def test_a_model_of_sound_gets_speech(project, compare):
    for name, gain in (("a.onnx", 1), ("b.onnx", 2)):
        weights = {"gain": np.float32([gain])}
        models.save(project.path / name, [node("Mul", "x gain", "y")], {"x": ["n", 16000]}, {"y": None}, weights)
    report = compare("a.onnx", "b.onnx", "--samples", "1")
    first_second = soundfile.read(SENTENCES.with_name("speech-1.wav"), frames=16000)[0]
    assert report["data"] == "synthetic speech"
    assert report["outputs"][0]["typical_error"] == pytest.approx(np.sqrt(np.mean(first_second**2)), rel=0.01)


@pytest.mark.slow
def test_whisper_gets_whole_clips(project, compare):
    exports.whisper(project.path / "a")
    report = compare("a", "a")
    assert (report["data"], report["samples"], report["verdict"]) == ("synthetic speech", 4, "same")


@pytest.mark.parametrize("suffix", [".onnx", ".xml"])
def test_synthetic_images_get_the_range_for_which_the_second_model_was_calibrated(project, command, suffix):
    nodes = [node("QuantizeLinear", "x scale zero", "codes"), node("DequantizeLinear", "codes scale zero", "y")]
    image = {"x": ["n", 3, 8, 8]}
    models.save(project.path / "a.onnx", [node("Identity", "x", "y")], image, {"y": None})
    models.save(project.path / "b.onnx", nodes, image, {"y": None}, {"scale": np.float32(2), "zero": np.uint8(55)})
    if suffix == ".xml":
        models.to_ir(project.path / "b.onnx", "b.xml")
    assert 'ranges={"x": (-110.0, 400.0)}' in command("init", "a.onnx", f"b{suffix}")[1]


def test_a_sound_static_model_is_not_called_damaged_without_data(project, compare, tmp_path):
    assert compare("model.onnx", build(recipes.Static(), tmp_path))["verdict"] in ("close", "noisy")


@pytest.mark.parametrize(
    ("shape", "name"),
    [
        (["n", 3, 64, 64], "synthetic pictures"),
        (["n", 64, 64, 3], "synthetic pictures"),
        (["n", 3, 32, 128], "synthetic pictures of text"),
        (["n", 1, 64, 64], "the synthetic inputs"),
    ],
)
def test_a_model_of_colour_images_gets_pictures_in_its_range(project, compare, shape, name):
    (project.path / "preprocessor_config.json").write_text('{"image_mean": [0.5], "image_std": [0.5]}')
    limits = {"low": np.float32(-1), "high": np.float32(1)}
    models.save(project.path / "a.onnx", [node("Identity", "x", "y")], {"x": shape}, {"y": None})
    models.save(project.path / "b.onnx", [node("Clip", "x low high", "y")], {"x": shape}, {"y": None}, limits)
    models.save(project.path / "c.onnx", [node("Relu", "x", "y")], {"x": shape}, {"y": None})
    reports = [compare("a.onnx", other, "--samples", "2") for other in ("b.onnx", "c.onnx")]
    assert [report["outputs"][0]["snr_db"] == 100 for report in reports] == [True, False]
    assert reports[0]["data"] == name


def save_gap_fillers(folder, first_guess, second_guess):
    """Save two models that repeat every word, and each guess one token for the mask."""
    tokenizer = Tokenizer.from_file(str(text.english_tokenizer(folder / "tokenizer.json")))
    tokenizer.add_special_tokens(["[MASK]"])
    tokenizer.save(str(folder / "tokenizer.json"))
    (folder / "config.json").write_text('{"architectures": ["BertForMaskedLM"]}')
    for name, guess in (("a.onnx", first_guess), ("b.onnx", second_guess)):
        table = 9 * np.eye(len(text.WORDS), dtype=np.float32)[[*range(len(text.WORDS)), guess]]
        inputs = {"input_ids": (onnx.TensorProto.INT64, ["n", "tokens"])}
        nodes = [node("Gather", "table input_ids", "logits", "look")]
        models.save(folder / name, nodes, inputs, {"logits": None}, {"table": table})


@pytest.mark.parametrize("flags", [[], ["--data", "texts.txt"]])
def test_a_model_that_fills_gaps_is_judged_at_a_masked_word(project, compare, flags):
    (project.path / "texts.txt").write_text("a very good film\n[MASK] very good film\n")
    save_gap_fillers(project.path, 0, 1)
    report = compare("a.onnx", "b.onnx", *flags)
    assert (report["outputs"][0]["top_class_changed"], report["layers"][0]["layer"]) == (1, "look")


def test_a_model_that_fills_gaps_is_held_against_a_column_of_answers(project, compare):
    rows = ["[MASK] film,Good", "very [MASK],good", "a [MASK],bad", "a film,good", "a very [MASK],"]
    (project.path / "gaps.csv").write_text("\n".join(["text,answer", *rows]))
    save_gap_fillers(project.path, *text.ids("good bad"))
    accuracy = compare("a.onnx", "b.onnx", "--data", "gaps.csv")["accuracy"]
    assert (accuracy["first"], accuracy["second"]) == pytest.approx((2 / 3, 1 / 3), abs=1e-4)
    assert (accuracy["lost"], accuracy["gained"], accuracy["truth"]) == (2, 1, "the column 'answer' of gaps.csv")


def test_label_names_the_column_of_the_words_for_the_gaps(project, compare, command):
    (project.path / "gaps.csv").write_text("text,truth\n[MASK] film,good\nvery [MASK],good\na [MASK],bad")
    save_gap_fillers(project.path, *text.ids("good bad"))
    arguments = ["a.onnx", "b.onnx", "--data", "gaps.csv", "--label", "truth"]
    accuracy = compare(*arguments)["accuracy"]
    assert (accuracy["lost"], accuracy["gained"], accuracy["truth"]) == (2, 1, "the column 'truth' of gaps.csv")
    assert command("init", *arguments)[0] == 0

    (project.path / "gaps.csv").write_text("text,truth\na film,good")
    status, _, errors = command("compare", *arguments)
    assert (status, "Write each gap as [MASK] or <mask>" in errors) == (2, True)


def test_tokens_that_a_model_takes_as_floats_are_whole_and_inside_its_table(project):
    nodes = [node("Cast", "x", "ids", to=onnx.TensorProto.INT32), node("Gather", "table ids", "y")]
    path = models.save(project.path / "a.onnx", nodes, {"x": ["n", "length"]}, {"y": None}, {"table": normal(0, 5, 4)})
    tokens = np.stack(list(data.Synthetic(path)))
    assert (tokens.shape, tokens.dtype, set(tokens.ravel())) == ((8, 32), np.float32, {0, 1, 2, 3, 4})


def test_a_pair_of_bounds_leaves_room_between_them(project, command):
    nodes = [node("Sub", "fmax fmin", "room"), node("Sqrt", "room", "gain"), node("Mul", "x gain", "y")]
    models.save(project.path / "a.onnx", nodes, {"x": [1, 4], "fmin": [], "fmax": []}, {"y": None})
    assert 'ranges={"fmin": (1, 1), "fmax": (10000, 10000)}' in command("init", "a.onnx")[1]


def test_a_model_of_whispers_features_gets_those_of_speech(project, compare):
    for name, gain in (("a.onnx", 1), ("b.onnx", 2)):
        nodes = [node("Mul", "input_features gain", "y")]
        inputs = {"input_features": ["n", 80, 100]}
        models.save(project.path / name, nodes, inputs, {"y": None}, {"gain": np.float32([gain])})
    features = LogMel(length=16000)(soundfile.read(SENTENCES.with_name("speech-1.wav"), frames=16000)[0])
    (output,) = compare("a.onnx", "b.onnx", "--samples", "1")["outputs"]
    assert output["typical_error"] == pytest.approx(np.sqrt(np.mean(features**2)), rel=0.01)


def test_init_warns_of_a_ruined_model_that_runs_on_sentences_but_not_on_random_tokens(project, command):
    # Any token but those of the tokenizer gives NaN.
    for name, sign in (("a.onnx", 1), ("b.onnx", -1)):
        table = np.full((1000, 1), -1, np.float32)
        table[: len(text.WORDS)] = 4
        nodes = [node("Gather", "table input_ids", "h"), node("Sqrt", "h", "root"), node("Mul", "root sign", "y")]
        inputs = {"input_ids": (onnx.TensorProto.INT64, ["n", "tokens"])}
        models.save(project.path / name, nodes, inputs, {"y": None}, {"table": table, "sign": np.float32([sign])})
    assert "has not been run, so it may be broken" in command("init", "a.onnx", "b.onnx", "-o", "test_first.py")[1]
    text.english_tokenizer(project.path / "tokenizer.json")
    assert "The shipped model is broken" in command("init", "a.onnx", "b.onnx")[1]


@pytest.mark.parametrize(
    ("config", "first_text"),
    [
        ({"id2label": {"0": "neutral", "1": "ENTAILMENT"}}, "passage"),
        ({"architectures": ["BertForQuestionAnswering"]}, "question"),
        ({"architectures": ["BertForSequenceClassification"], "id2label": {"0": "LABEL_0"}}, "question"),
        ({"architectures": ["BertForSequenceClassification"], "id2label": {"0": "bad", "1": "good"}}, None),
    ],
)
def test_a_model_that_reads_two_texts_gets_pairs(project, compare, config, first_text):
    text.english_tokenizer(project.path / "tokenizer.json")
    (project.path / "config.json").write_text(json.dumps(config))
    # The models differ only for the tokens of a second text.
    for name, second_row in (("a.onnx", 1), ("b.onnx", -1)):
        inputs = dict.fromkeys(["input_ids", "token_type_ids"], (onnx.TensorProto.INT64, ["n", "tokens"]))
        nodes = [node("Gather", "table token_type_ids", "y", "look")]
        models.save(project.path / name, nodes, inputs, {"y": None}, {"table": np.float32([[1], [second_row]])})
    report = compare("a.onnx", "b.onnx")
    assert (report["samples"], report["verdict"]) == (32, "broken" if first_text else "same")
    columns = choose_pair_columns(open_model(project.path / "a.onnx"))
    assert (columns or [None])[0] == first_text


@pytest.mark.parametrize("suffix", [".onnx", ".xml"])
def test_random_tokens_end_with_the_one_that_the_model_searches_for(project, suffix):
    nodes = [
        node("Gather", "table input_ids", "states"),
        node("Equal", "input_ids end_mark", "is_end"),
        node("NonZero", "is_end", "columns"),
        node("Transpose", "columns", "places"),
        node("GatherND", "states places", "y"),
    ]
    inputs = {"input_ids": (onnx.TensorProto.INT64, ["n", "tokens"])}
    weights = {"table": normal(0, 5000, 2), "end_mark": np.int64(2)}
    models.save(project.path / "a.onnx", nodes, inputs, {"y": None}, weights)
    if suffix == ".xml":
        models.to_ir(project.path / "a.onnx", "a.xml")
    assert {sample["input_ids"][-1] for sample in data.Synthetic(project.path / f"a{suffix}")} == {2}


def test_the_range_of_pictures_is_not_widened_for_a_model_that_responds_to_their_edges(project, compare, command):
    edge = np.zeros((1, 3, 1, 2), np.float32)
    edge[..., 0], edge[..., 1] = 30, -30
    nodes = [node("Conv", "x w b", "h", "edges"), node("Sigmoid", "h", "y")]
    models.save(
        project.path / "a.onnx", nodes, {"x": [1, 3, 224, 224]}, {"y": None}, {"w": edge, "b": np.float32([-20])}
    )
    assert "from 0 to 1." not in command("init", "a.onnx")[1]
    assert "The range of 'x' is a guess: from 0 to 1." in compare("a.onnx", "a.onnx", "--samples", "2")["notes"]


def test_a_model_with_one_score_gets_enough_samples_to_show_a_fault_that_few_of_them_meet(project, command):
    def save(bias):
        nodes = [node("Gemm", "x w b", "h", "fc"), node("Relu", "h", "r"), node("MatMul", "r v", "y", "head")]
        weights = {"w": np.float32([[1, 1, -1]]), "b": np.float32(bias), "v": np.ones((3, 1), np.float32)}
        models.save(project.model, nodes, {"x": ["n", 1]}, {"y": None}, weights)

    save([3, -1.3, -1.4])
    first_samples = np.stack(list(data.Synthetic(project.model)))
    assert np.abs(first_samples).max() < 1.3
    command("init", "model.onnx")
    command("refresh", "test_model.py")
    save([3, -1.4, -1.3])
    assert command("check", "test_model.py")[0] == 1


@pytest.mark.parametrize("is_absolute", [False, True])
def test_models_in_another_folder_than_the_working_one(project, compare, command, is_absolute):
    folder = project.path / "exports" / "digits"
    folder.mkdir(parents=True)
    paths = [shutil.copy(model, folder) for model in (project.model, project.shipped)]
    if not is_absolute:
        paths = [os.path.relpath(path) for path in paths]
    assert compare(*paths)["verdict"] == "same"
    assert "The shipped model is not broken" in command("init", *paths, "-o", "test_new.py")[1]


def save_model_of_four_views(path):
    """A model that averages four views of each sample, and so runs on no smaller batch."""
    nodes = [
        node("Gemm", "x w b", "h", "fc"),
        node("Reshape", "h views", "grouped"),
        node("ReduceMean", "grouped", "y", axes=[0], keepdims=0),
    ]
    weights = {"w": normal(0, 8, 3), "b": normal(1, 3), "views": np.int64([4, -1, 3])}
    return models.save(path, nodes, {"x": ["n", 8]}, {"y": None}, weights, opset=17)


def test_a_model_that_takes_no_batch_of_1_gets_a_larger_one(project, compare, command):
    save_model_of_four_views(project.model)
    report = compare("model.onnx", "model.onnx")
    # The peak has the layer's output of 4 by 3 floats, and its reshaped copy.
    assert (report["verdict"], report["peak_activation_bytes"]) == ("same", [96, 96])

    assert command("init", "model.onnx")[0] == 0
    source = (project.path / "test_model.py").read_text()
    assert ('shapes={"x": (4, 8)})' in source, 'Memory(input_shapes={"x": (4, 8)})' in source) == (True, True)


def test_data_on_which_the_first_model_fails_get_a_message(project, command):
    save_model_of_four_views(project.model)
    np.save("x.npy", normal(2, 5, 8))
    status, _, errors = command("compare", "model.onnx", "model.onnx", "--data", "x.npy")
    assert (status, "model.onnx failed at sample 0 of x.npy" in errors) == (2, True)


def test_an_input_of_widths_gets_that_of_the_image(project, command):
    nodes = [node("Cast", "widths", "scale", to=onnx.TensorProto.FLOAT), node("Mul", "x scale", "y")]
    inputs = {"x": [1, 1, 8, 40], "widths": (onnx.TensorProto.INT64, [1])}
    models.save(project.model, nodes, inputs, {"y": None})
    assert 'ranges={"widths": (40, 40)}' in command("init", "model.onnx")[1]


@pytest.mark.parametrize("flags", [[], ["--data", "x.npy"]])
def test_a_model_that_declares_a_free_batch_but_takes_none_gets_one_sample_at_a_time(project, compare, command, flags):
    nodes = [node("Reshape", "x one_row", "row"), node("MatMul", "row w", "y", "fc")]
    for name, gain in (("model.onnx", 1), ("b.onnx", 1.1)):
        weights = {"one_row": np.int64([1, 8]), "w": normal(0, 8, 20) * gain}
        models.save(project.path / name, nodes, {"x": ["n", 8]}, {"y": None}, weights)
    np.save("x.npy", normal(1, 12, 8))
    assert compare("model.onnx", "b.onnx", *flags)["outputs"][0]["snr_db"] == pytest.approx(20, abs=0.01)
    if not flags:
        assert command("init", "model.onnx")[0] == 0
        assert "batch_size=1," in (project.path / "test_model.py").read_text()
        assert command("refresh")[0] == 0


def test_a_model_that_takes_only_small_batches_gets_a_suite_that_runs(project, command):
    nodes = [
        node("Shape", "x", "batch", end=1),
        node("Slice", "table start batch", "rows"),
        node("Add", "x rows", "y"),
    ]
    weights = {"table": normal(0, 4, 8), "start": np.int64([0])}
    models.save(project.model, nodes, {"x": ["n", 8]}, {"y": ["n", 8]}, weights)
    assert command("init", "model.onnx")[0] == 0
    assert command("refresh")[0] == 0


@pytest.mark.parametrize(
    ("low", "high", "words"), [(-1, 1, "from -1 to 1"), (0, 1, "from 0 to 1"), (0, 255, "from 0 to 255")]
)
def test_images_get_the_scaling_for_which_the_second_model_was_calibrated(project, compare, low, high, words):
    image = {"x": ["n", 3, 16, 16]}
    models.save(project.path / "a.onnx", [node("Neg", "x", "y")], image, {"y": None})
    nodes = [
        node("QuantizeLinear", "x step zero", "code"),
        node("DequantizeLinear", "code step zero", "rounded"),
        node("Neg", "rounded", "y"),
    ]
    step = (high - low) / 255
    weights = {"step": np.float32(step), "zero": np.uint8(round(-low / step))}
    models.save(project.path / "b.onnx", nodes, image, {"y": None}, weights)
    (project.path / "images").mkdir()
    Image.fromarray(np.random.default_rng(0).integers(0, 256, (16, 16, 3), np.uint8)).save("images/0.png")
    report = compare("a.onnx", "b.onnx", "--data", "images")
    assert (report["outputs"][0]["snr_db"] > 35, f"from the calibration: {words}, in RGB." in str(report["notes"])) == (
        True,
        True,
    )


def test_embeddings_of_synthetic_sentences_are_not_damaged_while_their_cosine_is_high(project, compare):
    words = ["[UNK]", *sorted(set(SENTENCES.read_text().split()))]
    tokenizer = Tokenizer(WordLevel({word: index for index, word in enumerate(words)}, "[UNK]"))
    tokenizer.pre_tokenizer = WhitespaceSplit()
    tokenizer.save(str(project.path / "tokenizer.json"))
    nodes = [
        node("Cast", "stored", "table", to=onnx.TensorProto.FLOAT),
        node("Gather", "table input_ids", "vectors"),
        node("ReduceMean", "vectors", "embedding", axes=[1], keepdims=0),
    ]
    for name, error in (("a.onnx", 0), ("b.onnx", 0.3)):
        weights = {"stored": np.float16(0.5 + normal(0, len(words), 64) + error * normal(1, len(words), 64))}
        inputs = {"input_ids": (onnx.TensorProto.INT64, ["n", "tokens"])}
        models.save(project.path / name, nodes, inputs, {"embedding": ["n", 64]}, weights, opset=17)
    report = compare("a.onnx", "b.onnx")
    (output,) = report["outputs"]
    assert output["neighbours"]["correlation"] < 0.95 < output["cosine"]
    assert (report["verdict"], compare("a.onnx", "b.onnx", "--data", SENTENCES)["verdict"]) == ("noisy", "damaged")


def test_an_input_of_16_bits_gets_a_second_of_speech_at_its_own_scale(project, compare):
    nodes = [
        node("Cast", "audio", "floats", to=TensorProto.FLOAT),
        node("Abs", "floats", "sizes"),
        node("GlobalMaxPool", "sizes", "peak"),
        node("Mul", "peak gain", "y"),
    ]
    for path, gain in ((project.model, 1), (project.shipped, 2)):
        inputs = {"audio": (TensorProto.INT16, [1, 1, "t"])}
        models.save(path, nodes, inputs, {"y": [1, 1, 1]}, {"gain": np.float32(gain)})
    report = compare("model.onnx", "shipped.onnx", "--samples", "2")
    assert report["data"] == "synthetic speech"
    assert 2**10 < report["outputs"][0]["typical_error"] < 2**15  # That is the peak of the speech.
    assert any("'audio' is [1, 1, 16000]" in note for note in report["notes"])


@pytest.mark.parametrize("name", ["compare", "init"])
def test_labels_that_are_unknown_words_get_a_remedy_in_terms_of_flags(project, command, name):
    (project.path / "texts.csv").write_text("text,answer\na very good film,good\n")
    text.english_tokenizer(project.path / "tokenizer.json")
    inputs = {"input_ids": (onnx.TensorProto.INT64, ["n", "tokens"])}
    table = {"table": normal(0, len(text.WORDS), 3)}
    models.save(project.path / "a.onnx", [node("Gather", "table input_ids", "logits")], inputs, {"logits": None}, table)
    status, _, error = command(name, "a.onnx", "a.onnx", "--data", "texts.csv", "--label", "answer")
    assert status == 2
    assert "has the label 'good'" in error
    assert "Or leave --label out" in " ".join(error.split())


def test_the_error_for_synthetic_inputs_names_the_sizes_that_were_tried(project, command):
    nodes = [models.node("Reshape", "x shape", "y")]
    models.save(project.path / "a.onnx", nodes, {"x": ["n", "steps", 3]}, {"y": [1, 1001, 3]}, {"shape": [1, 1001, 3]})
    status, out, errors = command("compare", "a.onnx", "a.onnx")
    assert status == 2
    assert "That is where 'x' is [1, 128, 3]. It also fails with" in out + errors


def test_features_that_are_made_from_speech_are_no_guess(project, compare):
    inputs = {"input_features": ["n", 80, 50]}
    models.save(project.model, [node("Relu", "input_features", "y")], inputs, {"y": None}, {})
    report = compare("model.onnx", "model.onnx", "--samples", "1")
    assert (report["data"], "guess" in " ".join(report["notes"])) == ("synthetic speech", False)
