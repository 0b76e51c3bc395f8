import math

import numpy as np
import onnx
import pytest
from onnxruntime.quantization import quantize_dynamic
from scipy.special import rel_entr, softmax

from harness.analysis.compare.accuracy import AccuracyChange
from harness.analysis.compare.findings import ComparedData, Comparison
from harness.analysis.compare.grades import Grade
from harness.analysis.compare.outputs import OutputChange
from harness.analysis.compare.verdict import reach_verdict
from harness.core.errors import CrashError, HarnessError
from tests.support import exports, models
from tests.support.models import node
from tests.support.ordinary_graphs import has_exact_int8_kernels
from tests.support.recipes import normal


@pytest.fixture
def judge(project, compare):
    """Compare two dense layers that differ in their biases. The second is stored in 16 bits, unless it is `exact`."""

    def judge(first_bias, second_bias, *flags, output="logits", last_op="Identity", gain=1e-4, exact=False):
        weight = (normal(0, 8, len(first_bias)) * gain).astype(np.float16)
        for name, bias in (("a.onnx", first_bias), ("b.onnx", second_bias)):
            stored_weight = weight if name == "b.onnx" and not exact else weight.astype(np.float32)
            nodes = [
                node("Cast", "stored", "w", to=onnx.TensorProto.FLOAT),
                node("Gemm", "x w b", "h", "fc"),
                node(last_op, "h", output),
            ]
            weights = {"stored": stored_weight, "b": np.float32(bias)}
            models.save(project.path / name, nodes, {"x": ["n", 8]}, {output: None}, weights)
        return compare("a.onnx", "b.onnx", *flags)

    return judge


@pytest.mark.parametrize("last_op", ["Identity", "Softmax"])
@pytest.mark.parametrize(("error", "verdict"), [(0, "same"), (0.1, "close"), (0.7, "noisy"), (3, "damaged")])
def test_class_scores_go_by_the_noise_in_their_lead_even_if_the_model_is_sure(judge, last_op, error, verdict):
    report = judge([9, 0, -9], [9, error, -9], last_op=last_op)
    assert report["outputs"][0]["scores"]["lead_noise"] == pytest.approx(error, abs=1e-3)
    assert report["verdict"] == verdict


def test_classes_that_are_nearly_tied_on_synthetic_inputs_raise_no_alarm(judge):
    report = judge([5, 4.95, -5, -5], [4.95, 5, -5, -5])
    (output,) = report["outputs"]
    assert (output["top_class_changed"], report["verdict"], "nearly tied" in output["words"]) == (1, "close", True)


def test_the_same_swaps_on_real_samples_do(judge):
    np.save("x.npy", normal(1, 4, 8))
    assert judge([5, 4.95, -5, -5], [4.95, 5, -5, -5], "--data", "x.npy")["verdict"] == "damaged"


def test_real_samples_go_by_the_divergence(judge):
    np.save("x.npy", normal(1, 4, 8))
    report = judge([2, -1, -1], [2, 0, -1], "--data", "x.npy")
    wanted = rel_entr(softmax([2, -1, -1]), softmax([2, 0, -1])).sum()
    assert (report["outputs"][0]["scores"]["kl"], report["verdict"]) == (pytest.approx(wanted, abs=1e-3), "noisy")


def test_a_model_that_gives_all_classes_one_score_is_not_sound_although_their_lead_stays(judge):
    report = judge([-4, -4.1, -9, -9, -9], [-7] * 5)
    assert (report["outputs"][0]["scores"]["lead_noise"], report["verdict"]) == (
        pytest.approx(0.1, abs=0.01),
        "damaged",
    )


def test_small_scores_are_not_excused_by_their_small_noise(judge):
    # An error of 0.02 in (0.1, -0.1) is 17 dB.
    assert judge([0.1, -0.1], [0.12, -0.1])["verdict"] == "damaged"


def test_huge_logits_may_have_a_large_noise(judge):
    assert judge([2000, -2000], [2010, -2000])["verdict"] == "close"


@pytest.mark.parametrize(("error", "verdict"), [(0.2, "close"), (0.6, "noisy"), (2, "damaged")])
def test_a_sigmoid_that_says_no_goes_by_its_logits(judge, error, verdict):
    report = judge([-8], [-8 + error], output="y", last_op="Sigmoid")
    assert report["outputs"][0]["saturated_snr_db"] == pytest.approx(20 * math.log10(8 / error), abs=0.1)
    assert report["verdict"] == verdict


@pytest.mark.parametrize(("second_bias", "verdict"), [(-40.4, "close"), (-50, "damaged")])
def test_a_sigmoid_that_is_next_to_0_goes_by_the_logits_inside_the_models(judge, second_bias, verdict):
    report = judge([-40], [second_bias], output="y", last_op="Sigmoid")
    wanted = 20 * math.log10(40 / (-40 - second_bias))
    assert (report["outputs"][0]["saturated_snr_db"], report["verdict"]) == (pytest.approx(wanted, abs=0.1), verdict)


def test_a_copy_that_finds_something_where_the_original_finds_nothing_is_broken(judge):
    assert judge([-13], [13], output="y", last_op="Sigmoid")["verdict"] == "broken"


def test_another_output_that_is_next_to_0_gets_no_verdict(judge):
    assert judge([-13], [-16], output="y", last_op="Exp")["verdict"] is None


def test_noisy_scores_that_mostly_keep_their_class_are_not_called_broken(judge):
    report = judge([0, 0, 0], [9, 9, 9], gain=3)
    assert (report["outputs"][0]["snr_db"] < 5, report["outputs"][0]["top_class_changed"]) == (True, 0)
    assert report["verdict"] == "damaged"


@pytest.mark.parametrize(("error", "verdict"), [(0.05, "close"), (0.25, "noisy"), (0.9, "noisy"), (1.5, "damaged")])
def test_embeddings_go_by_their_direction(judge, error, verdict):
    report = judge([3, 0], [3, error], output="embedding")
    assert report["outputs"][0]["cosine"] == pytest.approx(3 / math.hypot(3, error), abs=1e-3)
    assert report["verdict"] == verdict


@pytest.mark.parametrize("last_op", ["Identity", "Softmax"])
def test_noise_that_no_rounding_explains_is_not_sound(judge, last_op):
    report = judge([9, 0, -9], [9, 0.2, -9], last_op=last_op, exact=True)
    assert (report["verdict"], "rounding does not explain" in report["words"]) == ("damaged", True)


def test_the_screen_says_what_to_do(judge, command):
    judge([9, 0, -9], [9, 3, -9])
    out = command("compare", "a.onnx", "b.onnx")[1]
    assert ("Verdict: the second model is damaged" in out, "leave 'fc' in float" in out) == (True, True)


def test_a_long_name_is_shortened_except_with_v(judge, command):
    name = "_".join(["class"] * 20)
    judge([9, 0], [9, 0], output=name)
    assert [name in command("compare", "a.onnx", "b.onnx", *flags)[1] for flags in ([], ["-v"])] == [False, True]


def test_init_gives_the_same_verdict_and_figure(judge, command):
    report = judge([9, 0, -9], [9, 0.7, -9])
    out = command("init", "a.onnx", "b.onnx")[1]
    assert f"is {report['words']} Its output 'logits' has {report['outputs'][0]['snr_db']:.1f} dB." in out


@pytest.mark.slow
def test_the_share_of_texts_that_change_is_that_of_free_writing(project, compare):
    exports.t5(project.path / "a")
    exports.t5(project.path / "b")
    encoder = project.path / "b" / "encoder_model.onnx"
    table = max(onnx.load(encoder).graph.initializer, key=lambda tensor: tensor.ByteSize())
    very, film = exports.text.ids("very film")

    def take_very_for_film(weight):
        changed = weight.copy()
        changed[very] = weight[film]
        return changed

    models.edit_weight(encoder, table.name, take_very_for_film)
    (project.path / "texts.txt").write_text("\n".join(exports.SENTENCES))
    texts, scores = compare("a", "b", "--data", "texts.txt", "--samples", "6")["outputs"]
    words = " ".join(exports.SENTENCES).split()
    assert texts["top_class_changed"] == np.mean(["very" in sentence for sentence in exports.SENTENCES])
    # Each text has one more token, which ends it.
    assert scores["top_class_changed"] == words.count("very") / (len(words) + len(exports.SENTENCES))


@pytest.mark.parametrize("error", [0, 0.1])
def test_wrong_classes_are_not_excused_by_scores_that_keep_theirs(project, compare, command, error):
    outputs = {"logits": None, "label": (onnx.TensorProto.INT64, None)}
    for name, choice, bias in (("a.onnx", "ArgMax", [9, 0]), ("b.onnx", "ArgMin", [9, error])):
        nodes = [node("Gemm", "x w b", "logits", "fc"), node(choice, "logits", "label", axis=1, keepdims=0)]
        weights = {"w": normal(0, 8, 2) / 100, "b": np.float32(bias)}
        models.save(project.path / name, nodes, {"x": ["n", 8]}, outputs, weights)
    assert compare("a.onnx", "b.onnx")["verdict"] == "broken"
    assert "Its worst output is 'label'." in command("compare", "a.onnx", "b.onnx")[1]


@pytest.mark.parametrize(("error", "verdict"), [(0.1, "close"), (0.8, "noisy"), (2, "damaged")])
def test_a_sigmoid_that_is_sure_does_not_hide_its_noise(judge, error, verdict):
    report = judge([8], [8 + error], output="y", last_op="Sigmoid")
    assert (report["outputs"][0]["snr_db"] > 55, report["verdict"]) == (True, verdict)


def test_an_error_in_a_few_values_is_said_to_be_that(judge):
    report = judge([100] * 100, [400] + [100] * 99, output="pitch")
    assert (report["verdict"], "in 1.0% of its values" in report["outputs"][0]["words"]) == ("damaged", True)


def test_a_dead_model_is_not_excused_by_samples_that_all_get_one_class(judge):
    np.save("x.npy", normal(1, 4, 8))
    report = judge([4, -2, -2], [0.4, -0.2, -0.2], "--data", "x.npy")
    assert (report["outputs"][0]["top_class_changed"], report["verdict"]) == (0, "broken")
    assert "all samples one class" in report["notes"][0]


@pytest.mark.parametrize(("score_bias", "verdict"), [(-8, "damaged"), (8, "broken")])
def test_one_lost_output_is_harm_in_part_and_is_doubted_if_nothing_is_found(project, compare, score_bias, verdict):
    for name, sign in (("a.onnx", 1), ("b.onnx", -1)):
        nodes = [
            node("Add", "x b", "logit"),
            node("Sigmoid", "logit", "presence"),
            node("Cast", "stored", "w", to=onnx.TensorProto.FLOAT),
            node("MatMul", "x w", "points", "fc"),
        ]
        weights = {"b": np.float32([score_bias]), "stored": np.float16(sign * normal(0, 1, 20))}
        models.save(project.path / name, nodes, {"x": ["n", 1]}, {"presence": None, "points": None}, weights)
    report = compare("a.onnx", "b.onnx")
    assert report["words"].startswith(f"{verdict} in part. It is not broken if you use only 'presence'.")
    assert ("in which it finds something" in str(report["notes"])) == (score_bias < 0)


@pytest.mark.parametrize(("suffix", "verdict"), [(".onnx", "damaged"), (".xml", "close")])
def test_only_other_kernels_excuse_a_float_model_at_50_db(project, compare, suffix, verdict):
    for name, gain in (("a.onnx", 1), ("b.onnx", 1.003)):
        weights = {"gain": np.float32([gain])}
        models.save(project.path / name, [node("Mul", "x gain", "y")], {"x": ["n", 4, 20]}, {"y": None}, weights)
    models.to_ir(project.path / "b.onnx", "b.xml")
    assert compare("a.onnx", f"b{suffix}")["verdict"] == verdict


def test_a_quantized_model_is_never_said_to_have_only_float_noise(project, compare):
    image = {"x": ["n", 4, 20]}
    nodes = [node("DequantizeLinear", "code scale", "gain"), node("Mul", "x gain", "y")]
    models.save(project.path / "a.onnx", [node("Identity", "x", "y")], image, {"y": None})
    weights = {"code": np.int8([100]), "scale": np.float32(0.010001)}
    models.save(project.path / "b.onnx", nodes, image, {"y": None}, weights)
    report = compare("a.onnx", "b.onnx")
    assert (round(report["outputs"][0]["snr_db"]), report["verdict"]) == (80, "close")


def test_scores_that_are_far_off_despite_their_ratio_show_the_figure_for_that(judge):
    (output,) = judge([9, 0, -9], [9, 3, -9], last_op="Softmax")["outputs"]
    assert output["words"] == "far off despite that ratio: the gap between its two best logits moves by 3"


def test_logits_of_many_classes_with_a_small_spread_are_excused_if_their_top_class_stands_out(judge):
    np.save("x.npy", normal(1, 4, 8))
    smoothed = np.float32([9, *normal(2, 999) / 2])
    report = judge(smoothed, smoothed + np.float32([0, *normal(3, 999) / 10]), "--data", "x.npy")
    (output,) = report["outputs"]
    assert (output["snr_db"] < 20, output["scores"]["logit_spread"] < 1, report["verdict"]) == (True, True, "noisy")


def test_a_model_that_ignores_the_synthetic_inputs_is_not_called_sound(judge):
    assert judge([50, 60], [50, 60.1], output="size", gain=0)["verdict"] is None
    assert judge([50, 60], [50, -60], output="size", gain=0)["verdict"] == "broken"


def save_rounding_pair(project, shape, step):
    """Save a model that negates its input, and one that first rounds it to this step."""
    models.save(project.path / "a.onnx", [node("Neg", "x", "y")], {"x": shape}, {"y": None})
    nodes = [
        node("QuantizeLinear", "x step zero", "code"),
        node("DequantizeLinear", "code step zero", "r"),
        node("Neg", "r", "y"),
    ]
    models.save(
        project.path / "b.onnx", nodes, {"x": shape}, {"y": None}, {"step": np.float32(step), "zero": np.int8(0)}
    )


@pytest.mark.parametrize(("step", "verdict_with_data"), [(1, "damaged"), (100, "broken")])
def test_noise_of_a_guessed_scale_does_not_condemn_a_model_that_rounds_it(
    project, command, compare, step, verdict_with_data
):
    save_rounding_pair(project, ["n", 4, 20], step)
    assert "broken" not in command("compare", "a.onnx", "b.onnx")[1]
    report = compare("a.onnx", "b.onnx")
    assert (report["verdict"], report["words"].split(".")[0]) == (None, "in doubt")
    assert "The values of 'x' are a guess: noise from -2 to 2." in report["notes"]
    assert "To settle it, give --data." in " ".join(report["notes"])
    assert compare("a.onnx", "b.onnx", "--snr-db", "20")["exit_status"] == 1
    np.save("x.npy", normal(1, 4, 4, 20))
    assert compare("a.onnx", "b.onnx", "--data", "x.npy")["verdict"] == verdict_with_data


@pytest.mark.slow
@pytest.mark.parametrize(("gain", "verdict"), [(0.8, None), (-1, "broken")])
def test_pictures_condemn_a_calibrated_model_only_if_little_is_left(project, compare, gain, verdict):
    image = {"x": ["n", 3, 32, 32]}
    models.save(project.path / "a.onnx", [node("Identity", "x", "y")], image, {"y": None})
    nodes = [
        node("QuantizeLinear", "x step zero", "code"),
        node("DequantizeLinear", "code step zero", "rounded"),
        node("Mul", "rounded gain", "y"),
    ]
    weights = {"step": np.float32(1 / 255), "zero": np.uint8(0), "gain": np.float32(gain)}
    models.save(project.path / "b.onnx", nodes, image, {"y": None}, weights)
    assert compare("a.onnx", "b.onnx")["verdict"] == verdict


def test_the_first_line_says_if_only_some_of_the_samples_ran(judge, command):
    np.save("x.npy", normal(1, 9, 8))
    judge([9, 0], [9, 0])
    lines = [command("compare", "a.onnx", "b.onnx", "--data", "x.npy", "--samples", count)[1] for count in "49"]
    assert [text.splitlines()[0] for text in lines] == ["On 4 of the 9 samples of x.npy:", "On 9 samples of x.npy:"]
    assert ["with --samples" in text for text in lines] == [True, False]


def test_a_model_that_saturates_on_this_processor_gets_a_warning_under_its_verdict(project, compare, command):
    # All inputs and weights have their highest code.
    models.linear(project.path / "a.onnx", np.ones((64, 20), "f"))
    quantize_dynamic(project.path / "a.onnx", project.path / "b.onnx")
    np.save("x.npy", np.ones((4, 64), "f"))
    report = compare("a.onnx", "b.onnx", "--data", "x.npy")
    warnings = [note for note in report["notes"] if "kernels saturate" in note]
    assert report["verdict"] in ("same", "close")
    assert warnings == ([] if has_exact_int8_kernels() else report["notes"][:1])
    assert len(warnings) == (not has_exact_int8_kernels())
    status, screen, _ = command("compare", "a.onnx", "b.onnx", "--data", "x.npy", "--snr-db", "30")
    phrases = ["the second model is damaged on this processor.", "reduce_range=True", "reaches 30 dB only with VNNI"]
    assert [phrase in screen for phrase in phrases] == [not has_exact_int8_kernels()] * len(phrases)
    assert status == 0


def test_a_broken_model_is_to_be_mended_before_it_is_gated(judge, command):
    screens = []
    for second_bias in ([-9, 9], [9, -9]):
        judge([9, -9], second_bias)
        screens.append(command("compare", "a.onnx", "b.onnx")[1])
    assert ["Mend it first" in screen for screen in screens] == [True, False]


def test_probabilities_with_a_poor_ratio_are_not_close_on_synthetic_inputs(judge):
    # The two best classes keep their lead, and lose much of their probability to the third.
    report = judge([20, 20, 19, -20], [20, 20, 20, -20], last_op="Softmax")
    assert (report["outputs"][0]["snr_db"] < 20, report["verdict"]) == (True, "noisy")


def round_channels(weight, axis):
    scales = np.abs(weight).max(axis=axis, keepdims=True) / 127
    return np.round(weight / scales) * scales


@pytest.mark.parametrize(
    ("change", "verdict"),
    [
        (lambda weight: round_channels(weight, 0), "close"),
        (lambda weight: round_channels(weight, 1), "close"),
        (lambda weight: (weight.view(np.uint32) & 0xFFFF0000).view("f"), "close"),
        (lambda weight: weight + normal(1, 64, 64) / 100, "damaged"),
    ],
)
def test_weights_that_were_rounded_and_stored_as_floats_explain_their_noise(project, compare, change, verdict):
    weight = normal(0, 64, 64)
    models.linear(project.path / "a.onnx", weight)
    models.linear(project.path / "b.onnx", change(weight))
    assert compare("a.onnx", "b.onnx")["verdict"] == verdict


def test_rounded_weights_that_both_models_have_explain_no_noise(project, compare):
    weight = round_channels(normal(0, 64, 64), 0)
    models.linear(project.path / "a.onnx", weight)
    models.linear(project.path / "b.onnx", weight * 1.01)
    assert "rounding does not explain" in compare("a.onnx", "b.onnx")["words"]


@pytest.mark.parametrize(("ratios", "is_in_part"), [((0, 40), False), ((40, 0), True), ((12, 40, 0), True)])
def test_a_model_is_broken_only_in_part_unless_its_first_output_is(ratios, is_in_part):
    outputs = [OutputChange(f"y{index}", snr_db) for index, snr_db in enumerate(ratios)]
    verdict = reach_verdict(Comparison(ComparedData("photos", is_synthetic=False, is_lifelike=True), outputs=outputs))
    assert (verdict.grade, "in part" in verdict.words) == (Grade.BROKEN, is_in_part)


@pytest.mark.parametrize(("is_lifelike", "start"), [(True, "damaged."), (False, "likely to be damaged.")])
def test_made_up_pictures_only_suggest_that_a_quantized_model_is_damaged(is_lifelike, start):
    data = ComparedData("pictures", is_synthetic=not is_lifelike, is_lifelike=is_lifelike)
    verdict = reach_verdict(Comparison(data, is_quantized=True, outputs=[OutputChange("y", 12)]))
    assert (verdict.grade, verdict.words.startswith(start)) == (Grade.DAMAGED, True)


def test_a_flag_in_one_byte_does_not_excuse_a_change_as_quantization(project, compare):
    for name, gain in (("a.onnx", 1), ("b.onnx", 1.02)):
        nodes = [node("Cast", "flag", "one", to=onnx.TensorProto.FLOAT), node("Sum", "x one b", "y")]
        weights = {"flag": np.uint8(1), "b": np.full((4, 40), 9 * gain, "f")}
        models.save(project.path / name, nodes, {"x": ["n", 4, 40]}, {"y": None}, weights)
    assert compare("a.onnx", "b.onnx")["words"].startswith("changed. It is not quantized")


@pytest.mark.parametrize(("error", "asks_for_data"), [(HarnessError, True), (CrashError, False)])
def test_real_data_may_cure_an_overflow_but_no_crash(error, asks_for_data):
    noise = ComparedData(None, is_synthetic=True, is_lifelike=False)
    verdict = reach_verdict(Comparison(noise, problem=error("It failed.", "Look at it.", bad_input=False)))
    assert (verdict.grade, "--data" in verdict.words) == (Grade.BROKEN, asks_for_data)


REAL_DATA = ComparedData("data.npz", is_synthetic=False, is_lifelike=True)


def test_close_pictures_are_given_their_cost_and_no_promise():
    output = OutputChange("y", 35, psnr_db=40, worst_psnr_db=36)
    words = reach_verdict(Comparison(REAL_DATA, outputs=[output])).words
    # Noise at 40 dB adds a tenth to an error at 30 dB, and 10 log10(1.1) is 0.41.
    assert (words.startswith("not broken. "), "costs about 0.4 dB" in words) == (True, True)


@pytest.mark.parametrize(("is_calibrated", "grade"), [(True, Grade.DAMAGED), (False, None)])
def test_on_noise_only_a_stored_range_is_sure_to_have_lost_a_slice(is_calibrated, grade):
    noise = ComparedData(None, is_synthetic=True, is_lifelike=False)
    outputs = [OutputChange("y", 22, worst_slice="y[:, 82]", worst_slice_snr_db=-4)]
    verdict = reach_verdict(Comparison(noise, outputs=outputs, rounds_activations=True, is_calibrated=is_calibrated))
    assert (verdict.grade, verdict.is_sound) == (grade, False)


def test_a_damaged_model_is_told_that_its_accuracy_shows_no_loss():
    outputs = [OutputChange("y", 10, typical_error=0.3)]
    comparison = Comparison(REAL_DATA, samples=128, outputs=outputs, accuracy=AccuracyChange("top1", 0.4, 0.4, 5, 5))
    verdict = reach_verdict(comparison)
    assert (verdict.grade, "no clear loss here, but 128 samples" in verdict.words) == (Grade.DAMAGED, True)
