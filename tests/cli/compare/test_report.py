import json
import shlex
from dataclasses import replace

import numpy as np
import onnx
import pytest
from onnxruntime.quantization import quantize_dynamic

from harness import recipes
from harness.analysis.blame.attribution import LayerBlame
from harness.analysis.compare.advice import suggest_next_step
from harness.analysis.compare.class_scores import ScoreTally
from harness.analysis.compare.effects import describe_effect
from harness.analysis.compare.findings import ComparedData, Comparison, KernelLoss
from harness.analysis.compare.limits import list_limits
from harness.analysis.compare.outputs import OutputChange
from harness.report.commands.compare import format_answer
from harness.report.figures import ABSENT
from tests.support import decoders, exports, models, text
from tests.support.models import node
from tests.support.recipes import build, decibels, normal


def test_the_figures_are_those_of_running_both_models(project, compare):
    images = models.digits()[0][:20]
    np.save("images.npy", images)
    models.edit_weight(project.shipped, "conv2.weight", lambda weight: -3 * models.pruned(0.5)(weight))
    report = compare("model.onnx", "shipped.onnx", "--data", "images.npy", "--snr-db", "20")
    wanted, got = (models.run(path, {"image": images})[0] for path in (project.model, project.shipped))
    (output,) = report["outputs"]
    assert output["snr_db"] == pytest.approx(decibels(wanted, got), abs=0.01)
    assert output["top_class_changed"] == np.mean(wanted.argmax(1) != got.argmax(1)) > 0
    assert (report["exit_status"], report["layers"][0]["layer"], report["synthetic"]) == (1, "conv2", False)
    assert "another share of zeros: 'conv2'" in report["weights"]


def test_ratings_have_no_top_class_and_noise_that_swamps_their_spread_is_not_called_close(project, compare):
    for name, offset in (("a.onnx", 0), ("b.onnx", 0.05)):
        weights = {"w": normal(0, 8, 3) / 100, "b": np.float32([3, 3.1, 3.2]) + offset}
        models.save(project.path / name, [node("Gemm", "x w b", "y", "fc")], {"x": ["n", 8]}, {"y": None}, weights)
    report = compare("a.onnx", "b.onnx")
    (output,) = report["outputs"]
    # An error of 0.05 in 3.1 is 35.8 dB.
    assert (round(output["snr_db"]), output["top_class_changed"], output["words"][:7]) == (36, None, "unclear")
    assert (report["verdict"], "Give --data on which" in report["words"]) == (None, True)
    assert output["typical_error"] == 0.05


def test_the_scores_of_anchors_have_no_top_class(project, compare):
    for name, sign in (("a.onnx", 1), ("b.onnx", -1)):
        nodes = [node("MatMul", "x w", "scores", "fc")]
        models.save(project.path / name, nodes, {"x": [1, 20, 8]}, {"scores": None}, {"w": sign * normal(0, 8, 1)})
    assert compare("a.onnx", "b.onnx")["outputs"][0]["top_class_changed"] is None


def test_a_class_for_each_token_has_no_ratio(project, compare):
    nodes = [
        node("MatMul", "x w", "logits", "fc"),
        node("ArgMax", "logits", "best", axis=2, keepdims=0),
        node("Cast", "best", "ids", to=onnx.TensorProto.UINT8),
    ]
    outputs = {"ids": (onnx.TensorProto.UINT8, None), "logits": None}
    for name, error in (("a.onnx", 0), ("b.onnx", 0.1)):
        weights = {"w": normal(0, 8, 5) + error * normal(1, 8, 5)}
        models.save(project.path / name, nodes, {"x": [1, 20, 8]}, outputs, weights)
    ids, logits = compare("a.onnx", "b.onnx")["outputs"]
    assert (ids["is_discrete"], ids["top_class_changed"]) == (True, logits["top_class_changed"])


def test_slow_models_get_fewer_samples_unless_the_exit_status_depends_on_them(project, compare, monkeypatch):
    monkeypatch.setattr("harness.analysis.compare.sampling._SECONDS_FOR_SAMPLES", 0)
    reports = [compare("model.onnx", "shipped.onnx", *flags) for flags in ([], ["--snr-db", "20"], ["--samples", "9"])]
    assert [(report["samples"], "slow" in str(report["notes"])) for report in reports] == [
        (4, True),
        (32, False),
        (9, False),
    ]


def test_with_no_data_a_wrong_bias_is_found_and_the_last_line_makes_a_gate(project, command):
    models.edit_weight(project.shipped, "conv2.bias", lambda bias: bias + 1)
    status, out, _ = command("compare", "model.onnx", "shipped.onnx")
    lines = out.splitlines()
    assert (status, "synthetic" in lines[0], "calibrated range" in out, len(lines) <= 24) == (0, True, False, True)
    assert "another bias: 'conv2'" in out
    assert ["conv2", "Conv", "100.0%"] in [line.split() for line in lines]
    for gate_command in lines[-1].partition(": ")[2].split(" && "):
        assert command(*shlex.split(gate_command)[1:])[0] == 0
    assert "fidelity[shipped]" in project.gate().passed


def test_a_bias_in_another_order_is_named_among_the_weights(project, compare):
    models.edit_weight(project.shipped, "conv2.bias", lambda bias: bias[::-1].copy())
    assert compare("model.onnx", "shipped.onnx")["weights"] == ["another bias: 'conv2'"]


def test_a_static_model_on_synthetic_inputs_has_the_caveat(project, compare, tmp_path):
    quantized = build(recipes.Static(), tmp_path)
    report = compare("model.onnx", quantized)
    assert sum("calibrated range" in note for note in report["notes"]) == 1
    assert report["weights"] == ["f32 → i8 in 3 of 3 layers"]
    assert report["file_bytes"] == [project.model.stat().st_size, quantized.stat().st_size]
    assert report["peak_activation_bytes"][1] < report["peak_activation_bytes"][0]


def test_an_ir_whose_input_was_renamed(project, compare):
    model = onnx.load(project.shipped)
    model.graph.input[0].name = model.graph.node[0].input[0] = "x"
    onnx.save(model, project.shipped)
    report = compare("model.onnx", models.to_ir(project.shipped, "m.xml"), "--data", "test.npz", "--snr-db", "80")
    assert report["exit_status"] == 0
    assert report["interface"][:2] == ["ONNX → OpenVINO IR", "input 0: 'image' f32 [?, 1, 8, 8] → 'x' f32 [?, 1, 8, 8]"]


def test_scores_that_are_lost_beside_boxes_are_named(project, compare):
    weight = normal(0, 8, 6) * np.float32([300, 300, 300, 300, 1, 1])
    models.linear(project.model, weight)
    models.linear(project.shipped, weight * np.float32([1, 1, 1, 1, 1, 0]))
    (output,) = compare("model.onnx", "shipped.onnx")["outputs"]
    assert (output["snr_db"] > 40, output["worst_slice"], output["worst_slice_snr_db"]) == (True, "y[:, 5]", 0)


def test_a_nan_is_below_any_ratio_and_other_shapes_cannot_be_compared(project, compare, command):
    models.linear(project.model, normal(0, 4, 3))
    models.save(
        project.shipped,
        [node("MatMul", "x w", "h"), node("Sqrt", "h", "y")],
        {"x": ["n", 4]},
        {"y": None},
        {"w": normal(0, 4, 3)},
    )
    report = compare("model.onnx", "shipped.onnx", "--snr-db", "0")
    assert (report["exit_status"], "NaN" in report["problem"]) == (1, True)
    out = command("compare", "model.onnx", "shipped.onnx")[1]
    assert ("Look for a NaN or a zero scale" in out, "To make this a gate" in out) == (True, False)
    report = compare("model.onnx", models.linear(project.shipped, normal(0, 4, 5)))
    out = command("compare", "model.onnx", "shipped.onnx")[1]
    assert ("is no replacement for the first" in out, "postprocess" in out) == (True, False)
    assert (report["exit_status"], report["interface"]) == (2, ["output 0: 'y' f32 [?, 3] → 'y' f32 [?, 5]"])


@pytest.mark.slow
def test_language_models_of_two_formats_and_a_broken_cache(project, compare):
    for name in ("past", "stateful"):
        decoders.copy_export(name, project.path / name)
    text.english_tokenizer(project.path / "past/tokenizer.json")
    report = compare("past", "stateful")
    assert (report["outputs"][0]["snr_db"] > 60, report["decoding"]["same_top"]) == (True, 1)
    assert (report["data"], report["verdict"]) == ("synthetic English text", "same")
    decoders.copy_export("past", project.path / "broken")
    decoders.edit(project.path / "broken", decoders.ignore_past)
    broken_report = compare("past", "broken")
    assert f"another next token {1 - broken_report['decoding']['same_top']:.1%} of the time." in broken_report["words"]
    assert broken_report["decoding"]["cache_kl"] > 1000 * report["decoding"]["cache_kl"]
    assert broken_report["verdict"] in ("damaged", "broken")


@pytest.mark.slow
def test_two_exports_of_an_encoder_and_a_decoder(project, compare):
    exports.t5(project.path / "a")
    exports.t5(project.path / "b")
    report = compare("a", "b")
    assert {output["output"]: output["snr_db"] for output in report["outputs"]} == {
        "text": 100,
        "log_probabilities": 100,
    }
    assert (report["verdict"], report["samples"], compare("a", "b", "--samples", "3")["samples"]) == ("same", 8, 3)


def test_a_note_shows_where_two_texts_part(project, compare):
    exports.t5(project.path / "a")
    exports.t5(project.path / "b")
    models.edit_weight(project.path / "b/encoder_model.onnx", "table", lambda table: np.eye(len(table), dtype="f"))
    (project.path / "lines.txt").write_text("very film\nvery good film\n")
    report = compare("a", "b", "--data", "lines.txt")
    assert "writes 'very bad film [SEP]' where the second writes 'very good film [SEP]'." in report["notes"][0]
    assert "which changes 1 of 2 texts" in report["words"]


@pytest.mark.parametrize(
    ("name", "what", "how"),
    [
        ("best.pt", "PyTorch", "torch.onnx.export"),
        ("model.safetensors", "no graph", "optimum-cli export onnx"),
        ("llama.Q4.GGUF", "llama.cpp", "optimum-cli export onnx"),
        ("model.tflite", "TensorFlow Lite", "tf2onnx"),
        ("saved_model.pb", "TensorFlow", "ovc"),
        ("model.ort", "ORT format", "Give the .onnx file"),
    ],
)
def test_a_model_in_another_format(project, compare, name, what, how):
    (project.path / "hub").mkdir()
    (project.path / "hub" / name).write_bytes(b"weights")
    for path in (f"hub/{name}", "hub"):
        error = compare("model.onnx", path)["error"]
        assert (name in error, what in error, how in error) == (True, True, True)


@pytest.mark.parametrize(("limit", "gain"), [("_LARGE_MODEL_BYTES", 1.0002), ("_MAX_RANKED_BYTES", 2)])
def test_float_noise_in_a_large_model_and_any_in_a_huge_one_is_ranked_on_request(
    project, compare, monkeypatch, limit, gain
):
    monkeypatch.setattr(f"harness.analysis.compare.layers.{limit}", 1000)
    models.edit_weight(project.shipped, "conv2.weight", lambda weight: weight * np.float32(gain))
    report = compare("model.onnx", "shipped.onnx")
    assert (report["layers"], "-v ranks them" in " ".join(report["notes"])) == ([], True)
    assert compare("model.onnx", "shipped.onnx", "-v")["layers"][0]["layer"] == "conv2"


def test_scores_that_are_far_off_beside_boxes_get_a_row(project, command):
    for name, gain in (("a.onnx", 1), ("b.onnx", 1.25)):
        weights = {"gain": np.float32([640, 640, 640, 640, gain, gain])}
        models.save(project.path / name, [node("Mul", "x gain", "y")], {"x": ["n", 5, 6]}, {"y": None}, weights)
    # An error of a quarter is 12.0 dB.
    out = " ".join(command("compare", "a.onnx", "b.onnx")[1].split())
    assert (f"12.0 {ABSENT} far off, which the larger values beside it hide" in out, "model is damaged" in out) == (
        True,
        True,
    )


@pytest.mark.slow
def test_in_a_large_pipeline_only_the_worst_part_has_its_layers_ranked(project, compare, monkeypatch):
    monkeypatch.setattr("harness.analysis.compare.layers._LARGE_MODEL_BYTES", 1000)
    exports.t5(project.path / "a")
    exports.t5(project.path / "b")
    encoder = project.path / "b" / "encoder_model.onnx"
    largest = max(onnx.load(encoder).graph.initializer, key=lambda tensor: tensor.ByteSize())
    models.edit_weight(encoder, largest.name, lambda weight: -weight)
    report = compare("a", "b")
    worst = report["layers"][0]
    assert (worst["layer"].startswith("encoder: "), "all layers" in worst["layer"], worst["share"]) == (True, False, 1)
    assert report["verdict"] in ("damaged", "broken")


def test_a_class_has_no_ratio_and_the_scores_decide_on_synthetic_inputs(project, command):
    nodes = [node("MatMul", "x w", "scores", "fc"), node("ArgMax", "scores", "label", axis=1, keepdims=0)]
    outputs = {"scores": None, "label": (onnx.TensorProto.INT64, None)}
    for name, sign in (("a.onnx", 1), ("b.onnx", -1)):
        weights = {"w": sign * normal(0, 8, 3)}
        models.save(project.path / name, nodes, {"x": ["n", 8]}, outputs, weights)
    rows = {
        line.split()[0]: line.split()[1:] for line in command("compare", "a.onnx", "b.onnx")[1].splitlines() if line
    }
    # The negative of a signal has twice its size as noise, which is -6.0 dB.
    assert (rows["scores"][0], rows["label"][:2]) == ("-6.0", [ABSENT, "100.0%"])
    assert rows["label"][-4:] == ["by", "the", "other", "outputs"]


@pytest.mark.parametrize("second", ["b.onnx", "b.xml"])
@pytest.mark.parametrize(
    ("gain", "words"),
    [
        (-1, "comes from 'root' (Sqrt). Check"),
        (1e6, "comes from 'ratio' (Div), which gets an infinity from 'grow' (Exp)"),
    ],
)
def test_the_node_in_which_a_nan_starts_is_named(project, compare, second, gain, words):
    nodes = [
        node("Abs", "x", "a"),
        node("Mul", "a gain", "m"),
        node("Sqrt", "m", "r", "root"),
        node("Exp", "r", "e", "grow"),
        node("Add", "e x", "s"),
        node("Div", "e s", "d", "ratio"),
        node("Neg", "d", "y"),
    ]
    for name, value in (("a.onnx", 1), ("b.onnx", gain)):
        models.save(project.path / name, nodes, {"x": ["n", 4]}, {"y": None}, {"gain": np.float32([value])})
    models.to_ir(project.path / "b.onnx", "b.xml")
    note = compare("a.onnx", second)["notes"][-1]
    assert words.replace("Div)", "Divide)" if second == "b.xml" else "Div)") in note


@pytest.mark.parametrize(("gain", "is_ranked"), [(1.0002, False), (2, True)])
def test_the_layers_of_a_slow_model_are_ranked_unasked_only_if_it_is_not_sound(
    project, compare, monkeypatch, gain, is_ranked
):
    monkeypatch.setattr("harness.analysis.compare.layers._MAX_QUICK_SECONDS", 0)
    models.edit_weight(project.shipped, "conv2.weight", lambda weight: weight * np.float32(gain))
    assert bool(compare("model.onnx", "shipped.onnx", "--data", "test.npz")["layers"]) == is_ranked


def test_the_layers_of_a_large_language_model_that_is_sound_are_not_ranked_unasked(project, compare, monkeypatch):
    monkeypatch.setattr("harness.analysis.compare.layers._MAX_QUICK_LANGUAGE_MODEL_BYTES", 0)
    decoders.copy_export("past", project.path / "past")
    quantize_dynamic(project.path / "past/model.onnx", "int8.onnx", per_channel=True)
    report = compare("past", "int8.onnx", "--samples", "1")
    assert (report["verdict"] in ("close", "noisy"), report["layers"]) == (True, [])
    assert any("-v ranks them" in note for note in report["notes"])


def test_the_first_output_is_shown_however_many_others_are_worse(project, command):
    names = ["mask", *(f"side{number}" for number in range(8))]
    for file, gain in (("a.onnx", 1), ("b.onnx", 2)):
        nodes = [node("Neg", "x", "mask"), *(node("Mul", "x gain", name) for name in names[1:])]
        models.save(project.path / file, nodes, {"x": ["n", 4, 20]}, dict.fromkeys(names), {"gain": np.float32(gain)})
    assert command("compare", "a.onnx", "b.onnx")[1].splitlines()[3].startswith("mask")


@pytest.mark.parametrize("per_channel", [False, True])
def test_a_scale_for_each_channel_is_suggested_only_to_a_model_that_has_none(project, command, per_channel):
    # Ten layers share the noise, so that none is worth leaving in float.
    nodes = [node("MatMul", f"x w{index}", f"h{index}", f"fc{index}") for index in range(10)]
    nodes.append(node("Sum", " ".join(f"h{index}" for index in range(10)), "y"))
    weights = {f"w{index}": normal(index, 64, 20) for index in range(10)}
    for weight in weights.values():
        weight[0] = 0
    models.save(project.path / "a.onnx", nodes, {"x": ["n", 4, 64]}, {"y": None}, weights)
    quantize_dynamic("a.onnx", "b.onnx", per_channel=per_channel, reduce_range=True)
    # One large value, which meets only zeros, takes up most of the range of each sample.
    np.save("x.npy", normal(1, 4, 4, 64) + np.float32(200) * np.eye(1, 256, dtype="f").reshape(4, 64))
    advice = "quantize only the weights" if per_channel else "give its weights a scale for each channel"
    assert f"To make it closer, {advice}." in command("compare", "a.onnx", "b.onnx", "--data", "x.npy")[1]


def test_a_damaged_model_is_told_of_scales_for_each_channel_before_it_gives_up_a_layer(project, command):
    weight = normal(0, 64, 20)
    weight[0, 0] = 300
    models.linear(project.path / "a.onnx", weight)
    quantize_dynamic("a.onnx", "b.onnx", reduce_range=True)
    np.save("x.npy", normal(1, 4, 64) * (1 - np.eye(1, 64, dtype="f")))
    out = command("compare", "a.onnx", "b.onnx", "--data", "x.npy")[1]
    assert (
        "for each channel (per_channel=True, which needs opset 13). If that is not enough, leave 'dense' in float"
        in out
    )


def test_noise_that_comes_with_a_transpose_is_put_down_to_the_calibrated_range(project, command):
    turn = node("Transpose", "x", "turned", "turn", perm=[0, 2, 1])
    models.save(project.path / "a.onnx", [turn, node("Neg", "turned", "y")], {"x": ["n", 4, 20]}, {"y": None})
    nodes = [
        node("QuantizeLinear", "x step zero", "code"),
        node("DequantizeLinear", "code step zero", "clipped"),
        node("Transpose", "clipped", "turned", "turn", perm=[0, 2, 1]),
        node("Neg", "turned", "y"),
    ]
    weights = {"step": np.float32(0.01), "zero": np.uint8(128)}
    models.save(project.path / "b.onnx", nodes, {"x": ["n", 4, 20]}, {"y": None}, weights)
    np.save("x.npy", normal(1, 4, 4, 20))
    screen = command("compare", "a.onnx", "b.onnx", "--data", "x.npy")[1]
    assert ("'turn' only moves values" in screen, "in float" in screen) == (True, False), screen


def test_an_output_with_a_lost_slice_is_shown_before_noisier_sound_ones(project, command):
    columns = np.float16([[100] * 7 + [1]] * 7)
    rounded_columns = columns * np.float16([[1], [0.5], [1.09], [1.09], [1.09], [1.09], [1]])
    rounded_columns[6, 7] = 0
    for name, gains in (("a.onnx", columns), ("b.onnx", rounded_columns)):
        nodes = []
        for index in range(7):
            nodes.append(node("Cast", f"stored{index}", f"gain{index}", to=onnx.TensorProto.FLOAT))
            nodes.append(node("Mul", f"x gain{index}", f"y{index}"))
        outputs = {f"y{index}": ["n", 20, 8] for index in range(7)}
        weights = {f"stored{index}": row for index, row in enumerate(gains)}
        models.save(project.path / name, nodes, {"x": ["n", 20, 8]}, outputs, weights)
    np.save("x.npy", normal(0, 16, 20, 8))
    out = command("compare", "a.onnx", "b.onnx", "--data", "x.npy")[1]
    assert "... and 1 closer" in out
    assert "lost, which the larger values beside it hide" in out


@pytest.mark.parametrize(
    ("portable_db", "usual_db", "start"),
    [
        (25, 11, "damaged on this processor. It moves its values by 28% of their size. Quantize it again with reduce"),
        (12, 2, "broken on this"),
        (12, 6, "damaged. It moves its values by 50%"),
        (35, 22, "not broken, but noisy. It moves its values by 7.9%"),
    ],
)
def test_the_table_and_the_verdict_are_both_for_the_usual_kernels_if_those_are_worse(portable_db, usual_db, start):
    data = ComparedData("photos", is_synthetic=False, is_lifelike=True)
    usual = Comparison(data, outputs=[OutputChange("y", usual_db, typical_error=1)])
    comparison = Comparison(data, outputs=[OutputChange("y", portable_db)], kernel_loss=KernelLoss(usual, "y"))
    comparison.notes += list_limits(comparison, is_cut_short=False)
    heading, table, verdict = format_answer(comparison, verbose=False).split("\n\n")
    assert heading.endswith("with this processor's own int8 kernels:")
    assert table.splitlines()[1].split()[:2] == ["y", f"{usual_db}.0"]
    assert verdict.startswith(f"Verdict: the second model is {start}")
    assert f"in the gate's figures, 'y' has {portable_db}.0 dB in place of {usual_db}.0" in verdict
    assert verdict.count("reduce_range=True") == 1


@pytest.mark.parametrize("is_ir", [False, True])
def test_the_advice_names_only_the_tools_that_write_the_format(is_ir):
    comparison = Comparison(
        ComparedData("photos", is_synthetic=False, is_lifelike=True),
        outputs=[OutputChange("y", 12)],
        layers=[LayerBlame("dense", "MatMul", share=1, snr_db=12)],
        is_quantized=True,
        is_ir=is_ir,
    )
    advice = suggest_next_step(comparison)
    assert "ignored_scope in NNCF" in advice
    assert ("nodes_to_exclude" in advice, "opset" in advice) == (not is_ir, not is_ir)


@pytest.mark.parametrize(("kept", "words"), [(1, "keeps 100% of"), (0.997, "keeps over 99% of"), (0.8, "keeps 80% of")])
def test_a_share_that_is_short_of_all_is_not_rounded_up_to_it(kept, words):
    comparison = Comparison(ComparedData("photos", is_synthetic=False, is_lifelike=True))
    assert describe_effect(OutputChange("y", 35, kept_tags=kept), comparison).startswith(words)


@pytest.mark.parametrize(
    ("op", "is_calibrated", "is_told"), [("Conv", False, True), ("Conv", True, False), ("MatMul", False, False)]
)
def test_dynamic_convolutions_are_to_stay_in_float_since_they_get_no_scale_for_each_channel(op, is_calibrated, is_told):
    comparison = Comparison(
        ComparedData("photos", is_synthetic=False, is_lifelike=True),
        outputs=[OutputChange("y", 12)],
        layers=[LayerBlame(f"layer{number}", op, share=0.1, snr_db=22) for number in range(10)],
        is_quantized=True,
        rounds_activations=True,
        is_calibrated=is_calibrated,
    )
    assert ('op_types_to_quantize=["MatMul"]' in suggest_next_step(comparison)) == is_told


def test_the_verdict_is_about_the_output_whose_answers_change_most():
    scores = ScoreTally()
    scores.add(np.eye(32) * 9, np.eye(32) * 4)
    summary = replace(scores.summarize(), kl=0.1)
    outputs = [OutputChange("start", 19, 3 / 32, scores=summary), OutputChange("end", 17, 0, scores=summary)]
    comparison = Comparison(ComparedData("questions", is_synthetic=False, is_lifelike=True), outputs=outputs)
    assert "It changes 3 of the original's 32 answers" in format_answer(comparison, verbose=False)


@pytest.mark.parametrize(("available", "expected"), [(300, 300), (384, 384), (385, 256)])
def test_a_few_samples_more_than_the_default_are_run_too(project, compare, available, expected):
    for name, gain in (("a.onnx", 1), ("b.onnx", 2)):
        models.linear(project.path / name, gain * np.eye(4))
    np.save("x.npy", normal(0, available, 4))
    report = compare("a.onnx", "b.onnx", "--data", "x.npy")
    assert (report["samples"], "--samples" in str(report["notes"])) == (expected, available > expected)


@pytest.mark.parametrize(("highest_score", "is_named"), [(1, True), (300, False)])
def test_scores_that_the_last_rounding_wipes_out_come_before_any_layer(project, command, highest_score, is_named):
    nodes = [node("MatMul", "x w", "h", "fc")]
    rounding = [node("QuantizeLinear", "h step zero", "q"), node("DequantizeLinear", "q step zero", "y")]
    ports = {"x": ["n", 30, 6]}, {"y": None}
    weights = {"step": np.float32(3), "zero": np.uint8(0)}
    models.save(project.path / "a.onnx", [*nodes, node("Identity", "h", "y")], *ports, {"w": np.eye(6, dtype="f")})
    models.save(project.path / "b.onnx", [*nodes, *rounding], *ports, {"w": np.eye(6, dtype="f") / 2, **weights})
    np.save("x.npy", np.float32(np.random.default_rng(0).random((4, 30, 6)) * [80, highest_score, 700, 700, 700, 700]))
    screen = command("compare", "a.onnx", "b.onnx", "--data", "x.npy")[1]
    assert ("The output 'y' is rounded in steps of 3, so the scores in it are lost" in screen) == is_named


def test_the_advice_says_how_little_one_layer_in_float_can_gain(project, command):
    nodes = [node("Cast", f"stored{index}", f"w{index}", to=onnx.TensorProto.FLOAT) for index in range(2)]
    nodes += [node("MatMul", f"x w{index}", f"h{index}", f"fc{index}") for index in range(2)]
    nodes.append(node("Concat", "h0 h1", "y", axis=2))
    weight = normal(0, 8, 40)
    # The first layer gets three times the noise power of the second, so a quarter stays without it, which is 6 dB.
    for name, error in (("a.onnx", 0), ("b.onnx", 0.2)):
        weights = {"stored0": np.float16(weight * (1 + error * 3**0.5)), "stored1": np.float16(weight * (1 + error))}
        models.save(project.path / name, nodes, {"x": ["n", 4, 8]}, {"y": None}, weights)
    np.save("x.npy", normal(1, 4, 4, 8))
    screen = " ".join(command("compare", "a.onnx", "b.onnx", "--data", "x.npy")[1].split())
    assert "leave 'fc0' in float32, and compare again. Expect a gain of about 6 dB" in screen


def test_a_noisy_verdict_names_its_output_by_the_last_scopes(project, command):
    names = [f"StatefulPartitionedCall/model/{head}/Reshape" for head in ("points", "hand_flag")]
    for file, gain in (("a.onnx", 1), ("b.onnx", 1.05)):
        nodes = [node("Neg", "x", names[0]), node("Cast", "stored", "gain", to=onnx.TensorProto.FLOAT)]
        nodes.append(node("Mul", "x gain", names[1]))
        weights = {"stored": np.full((4, 20), gain, np.float16)}
        models.save(project.path / file, nodes, {"x": ["n", 4, 20]}, dict.fromkeys(names), weights)
    np.save("x.npy", normal(1, 4, 4, 20))
    screen = command("compare", "a.onnx", "b.onnx", "--data", "x.npy")[1]
    assert "That is for '…/model/hand_flag/Reshape', and the table has its other outputs." in screen


def test_a_model_that_real_data_show_as_damaged_is_not_simply_offered_a_gate(project, command):
    models.edit_weight(project.shipped, "fc.weight", models.pruned(0.9))
    screen = command("compare", "model.onnx", "shipped.onnx", "--data", "test.npz")[1]
    assert ("is damaged" in screen, "Mend it first unless you accept that loss" in screen) == (True, True)


def test_an_accuracy_that_is_poor_in_the_original_too_is_put_down_to_the_labels(project, command):
    weight = normal(0, 8, 5)
    inputs = normal(1, 40, 8)
    models.linear(project.path / "a.onnx", weight)
    np.savez("wrong.npz", x=inputs, labels=(inputs @ weight).argmin(axis=1))
    screen = command("compare", "a.onnx", "a.onnx", "--data", "wrong.npz")[1]
    assert "Its top1 goes from 0 to 0. That is too low to go by: the labels" in screen


def test_a_quantized_export_that_names_no_start_token_takes_that_of_the_original(project, compare, command):
    exports.t5(project.path / "a")
    (exports.t5(project.path / "b") / "generation_config.json").unlink()
    (project.path / "lines.txt").write_text("very good film\n")
    assert compare("a", "b", "--data", "lines.txt")["verdict"] == "same"
    status, _, errors = command("compare", "b", "a", "--data", "lines.txt")
    assert (status, "gives the model's decoder_start_token_id" in errors) == (2, True)


@pytest.mark.parametrize(
    ("old_name", "new_name", "words"),
    [
        ("decoder_with_past_model", "decoder_with_past_model_quantized", "rename it to decoder_with_past_model.onnx"),
        (None, "encoder_model_quantized", "has both encoder_model.onnx and encoder_model_quantized.onnx"),
    ],
)
def test_a_shipped_export_with_names_of_two_kinds_is_refused(project, command, old_name, new_name, words):
    exports.t5(project.path / "a")
    shipped = exports.t5(project.path / "b")
    (shipped / f"{new_name}.onnx").touch()
    if old_name:
        (shipped / f"{old_name}.onnx").unlink()
    status, _, errors = command("compare", "a", "b")
    assert (status, words in errors) == (2, True)


def test_a_shipped_export_with_no_configuration_is_refused(project, command):
    exports.t5(project.path / "a")
    for path in exports.t5(project.path / "b").glob("*config.json"):
        path.unlink()
    status, _, errors = command("compare", "a", "b")
    assert (status, "No configuration in b" in errors) == (2, True)


def test_settings_that_cut_a_text_short_are_seen_although_every_token_is_the_same(project, compare):
    exports.t5(project.path / "a")
    path = exports.t5(project.path / "b") / "generation_config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"max_new_tokens": 2}))
    (project.path / "lines.txt").write_text("very good film\n")
    report = compare("a", "b", "--data", "lines.txt")
    assert (report["outputs"][0]["top_class_changed"], report["verdict"]) == (1, "broken")
    assert "differ in their settings for the longest text. Unless you mean that" in " ".join(report["notes"])


def test_the_peak_memory_names_the_sizes_that_a_model_leaves_free(project, command):
    models.save(project.model, [node("Relu", "x", "y")], {"x": ["n", "t"]}, {"y": ["n", "t"]}, {})
    np.save("x.npy", np.ones((4, 10), "f"))
    screen = command("compare", "model.onnx", "model.onnx", "--data", "x.npy")[1]
    assert "of activations, for inputs of [1, 10]\n" in screen
