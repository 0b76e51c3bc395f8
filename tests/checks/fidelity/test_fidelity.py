import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from onnx import TensorProto
from scipy.special import softmax
from scipy.stats import entropy

from harness import HarnessError, Suite, checks, recipes
from harness.analysis.trials import TrialRunner
from harness.baselines.compare import compare
from harness.checks.fidelity.sketch import sketch_by_axis
from harness.engine.runner import ModelRunner
from harness.report.figures import format_shift
from harness.suite import get_declaration
from tests.support import models
from tests.support.models import node
from tests.support.subjects import measure

RANDOM = np.random.default_rng(1)
SAMPLES = RANDOM.normal(size=(300, 6)).astype(np.float32)


def fidelity(original, changed=None, samples=SAMPLES, **arguments):
    return measure(checks.Fidelity(), original, changed, evaluation=list(samples), **arguments)


def scaling(path, factors, batch="n"):
    return models.linear(path, np.diag(factors), batch)


@pytest.mark.parametrize(("factor", "ratio"), [(1.1, 20), (1.01, 40), (0, 0), (1.00001, 60), (1, 60)])
def test_the_ratio_of_a_known_error(tmp_path, factor, ratio):
    observed = fidelity(scaling(tmp_path / "a.onnx", [1] * 6), scaling(tmp_path / "b.onnx", [factor] * 6, batch=7))
    assert observed.metrics == {"snr_db[y]": ratio}
    assert [(row["name"], row["snr_db"]) for row in observed.slices] == [(f"y[:, {i}]", ratio) for i in range(6)]


def test_flips_and_divergence_are_scipys(tmp_path):
    factors = np.array([1, 2, 1, 0.5, 1, 1])
    reported = fidelity(scaling(tmp_path / "a.onnx", [1] * 6), scaling(tmp_path / "b.onnx", factors)).reported
    assert reported["flips[y]"] == pytest.approx(np.mean(SAMPLES.argmax(1) != (SAMPLES * factors).argmax(1)), abs=1e-6)
    expected = entropy(softmax(SAMPLES, 1), softmax(SAMPLES * factors, 1), axis=1).mean()
    assert reported["kl[y]"] == pytest.approx(expected, rel=0.005)


def test_scores_that_are_lost_beside_boxes(tmp_path):
    detector = np.array([640, 640, 640, 640, 0.01, 1])
    original, good = scaling(tmp_path / "a.onnx", detector), scaling(tmp_path / "b.onnx", detector * 1.01)
    lost = scaling(tmp_path / "c.onnx", detector * [1.01, 1.01, 1.01, 1.01, 0, 1.01])
    verdict = compare(fidelity(original, lost), fidelity(original, good))
    assert [(shift.row, shift.status) for shift in verdict.shifts] == [("", "passed"), ("y[:, 4]", "regressed")]

    verdict = compare(fidelity(scaling(tmp_path / "d.onnx", detector * [1, 1, 1, 1, 0, 1])), fidelity(original))
    assert [(shift.row, shift.status) for shift in verdict.shifts] == [("", "passed"), ("y[:, 4]", "changed")]


@pytest.mark.parametrize(("noise", "status"), [(1e-6, "passed"), (1e-4, "passed"), (1e-2, "changed")])
def test_the_original_is_held_against_its_sketch(tmp_path, noise, status):
    weight = RANDOM.normal(size=(6, 200))
    moved = models.linear(tmp_path / "b.onnx", weight + noise * RANDOM.normal(size=weight.shape))
    assert compare(fidelity(moved), fidelity(models.linear(tmp_path / "a.onnx", weight))).status == status


def test_the_sketch_sees_two_classes_swapped_and_ignores_batches_and_runtimes(tmp_path):
    plain = scaling(tmp_path / "a.onnx", [1] * 6)
    stored = fidelity(plain)
    assert compare(fidelity(plain, batch_size=7, runtimes=["openvino"]), stored).status == "passed"
    assert (
        compare(fidelity(models.linear(tmp_path / "b.onnx", np.eye(6)[[1, 0, 2, 3, 4, 5]])), stored).status == "changed"
    )


@given(st.lists(st.integers(1, 6), min_size=1, max_size=4), st.integers(0, 10**6))
def test_one_changed_value_moves_the_sketch_by_about_its_size(shape, seed):
    values = np.zeros(shape)
    values.flat[seed % values.size] = 1
    sums = [by_index.sum(0) for by_index in sketch_by_axis(values, seed)]
    np.testing.assert_allclose(sums, [sums[0]] * len(shape))
    assert 0.6 < np.sqrt(np.mean(np.square(sums[0]))) < 1.5


def test_the_sketchs_weights_are_splitmix64():
    # The first outputs of the published generator for the seed 0. Stored baselines depend on them.
    published = [0xE220A8397B1DCDAF, 0x6E789E6AA1B965F4, 0x06C45D188009454F]
    expected = [(1 if number & 1 else -1) * (0.5 + (number >> 11) / 2**53) ** 0.5 for number in published]
    assert sketch_by_axis(np.ones(1), 0)[0][0, :3].tolist() == pytest.approx(expected)


def test_outputs_pair_by_name_and_else_in_order(tmp_path):
    def two(path, first, second, order):
        nodes = [node("Relu", "x", first), node("Neg", "x", second)]
        return models.save(tmp_path / path, nodes, {"x": ["n", 6]}, {name: ["n", 6] for name in order})

    original = two("a.onnx", "p", "q", "pq")
    for changed in (two("b.onnx", "p", "q", "qp"), two("c.onnx", "r", "s", "rs")):
        assert fidelity(original, changed).metrics == {"snr_db[p]": 60, "snr_db[q]": 60}
    with pytest.raises(HarnessError, match="has the output 'q'"):
        fidelity(original, two("d.onnx", "p", "q", "p"))


def test_outputs_of_another_shape_are_not_broadcast(tmp_path):
    with pytest.raises(HarnessError, match=r"'y' is \[1\], and the original model's is \[6\]"):
        fidelity(scaling(tmp_path / "a.onnx", [1] * 6), models.linear(tmp_path / "b.onnx", np.ones((6, 1))))


def test_infinities_must_agree(tmp_path):
    def masked(path, fill):
        weights = {"m": np.array([0, 0, 0, 0, 0, fill], np.float32)}
        return models.save(tmp_path / path, [node("Add", "x m", "y")], {"x": ["n", 6]}, {"y": ["n", 6]}, weights)

    assert fidelity(masked("a.onnx", -np.inf), masked("b.onnx", -np.inf)).metrics == {"snr_db[y]": 60}
    with pytest.raises(HarnessError, match="infinite where"):
        fidelity(masked("c.onnx", 0), masked("d.onnx", np.inf))


def test_ragged_outputs_are_sliced_along_their_fixed_axes(tmp_path):
    path = models.save(tmp_path / "a.onnx", [node("Neg", "x", "y")], {"x": ["n", "t", 2]}, {"y": ["n", "t", 2]})
    samples = [np.ones((length, 2)) for length in (3, 3, 5)]
    assert [(row["name"], row["numel"]) for row in fidelity(path, path, samples).slices] == [
        ("y[:, :, 0]", 11),
        ("y[:, :, 1]", 11),
    ]
    assert fidelity(path, None, samples).slices[0]["shape"] == [-1, 2]


def test_an_output_with_no_batch_axis(tmp_path):
    nodes = [node("Relu", "x", "r"), node("NonZero", "r", "found"), node("Transpose", "found", "y")]
    path = models.save(tmp_path / "a.onnx", nodes, {"x": ["n", 6]}, {"y": (TensorProto.INT64, ["k", 2])})
    found = np.nonzero(SAMPLES > 0)[1]
    assert fidelity(path).metrics["rms[y]"] == pytest.approx(np.sqrt(np.mean(np.square(found)) / 2), rel=1e-5)
    assert fidelity(path, path).metrics == {"snr_db[y]": 60}


@pytest.mark.parametrize("mask", [-1e4, -1e9, np.finfo(np.float32).min])
def test_a_mask_whose_place_varies_does_not_drown_the_other_values(tmp_path, mask):
    def masking(path, factor):
        nodes = [node("Mul", "x f", "scaled"), node("Less", "x low", "hide"), node("Where", "hide m scaled", "y")]
        weights = {"f": np.float32(factor), "low": np.float32(-1.5), "m": np.float32(mask)}
        return models.save(tmp_path / path, nodes, {"x": ["n", 6]}, {"y": ["n", 6]}, weights)

    original, changed = masking("a.onnx", 1), masking("b.onnx", 1.1)
    assert fidelity(original, changed).metrics == {"snr_db[y]": 20}
    assert compare(fidelity(changed), fidelity(original)).status == "changed"


def test_one_huge_slice_does_not_hide_the_others(tmp_path):
    original, lost = (scaling(tmp_path / f"{rest}.onnx", [1e9, *[rest] * 5]) for rest in (1, 0))
    assert [row["snr_db"] for row in fidelity(original, lost, np.abs(SAMPLES)).slices] == [60, 0, 0, 0, 0, 0]


def test_a_first_axis_that_equals_the_batch_size_by_chance(tmp_path):
    path = models.save(tmp_path / "a.onnx", [node("Transpose", "x", "y")], {"x": ["n", 6]}, {"y": [6, "n"]})
    assert compare(fidelity(path, batch_size=6), fidelity(path, batch_size=5)).status == "passed"


def classifier(path, bias=0.0, words=None):
    """Its class is 1 where the second value, plus `bias`, is above the first."""
    nodes = [node("Add", "x bias", "scores"), node("ArgMax", "scores", "index", axis=1, keepdims=0)]
    nodes.append(node("Gather", "classes index", "label"))
    weights = {"bias": np.float32([0, bias]), "classes": np.array(words, object) if words else np.int64([0, 1])}
    outputs = {"label": (TensorProto.STRING if words else TensorProto.INT64, ["n"])}
    return models.save(path, nodes, {"x": ["n", 2]}, outputs, weights)


# A bias of n flips n of these samples.
MARGINS = np.float32([[margin + 0.5, 0] for margin in range(-200, 200)])


@pytest.mark.parametrize("words", [None, ["no", "sí"]])
@pytest.mark.parametrize(
    ("before", "after", "status"), [(0, 3, "passed"), (0, 4, "regressed"), (50, 56, "passed"), (50, 57, "regressed")]
)
def test_classes_are_held_by_the_number_that_differ(tmp_path, words, before, after, status):
    original = classifier(tmp_path / "a.onnx", 0, words)
    was, now = (fidelity(original, classifier(tmp_path / "b.onnx", n, words), MARGINS) for n in (before, after))
    assert (now.metrics, compare(now, was).status) == ({"mismatches[label]": after}, status)


@pytest.mark.parametrize(
    ("bias", "words", "status"),
    [(0, ["no", "yes"], "passed"), (1, ["no", "yes"], "changed"), (0, ["yes", "no"], "changed")],
)
def test_the_originals_text_is_held(tmp_path, bias, words, status):
    was = fidelity(classifier(tmp_path / "a.onnx", 0, ["no", "yes"]), None, MARGINS)
    assert compare(fidelity(classifier(tmp_path / "b.onnx", bias, words), None, MARGINS), was).status == status


def test_text_is_not_compared_with_numbers(tmp_path):
    with pytest.raises(HarnessError, match="text in one model and numbers in the other"):
        fidelity(classifier(tmp_path / "a.onnx"), classifier(tmp_path / "b.onnx", 0, ["0", "1"]), MARGINS)


def test_top_1_of_a_class_that_is_text(tmp_path):
    samples = list(zip(MARGINS[[0, 1, 2, -1]], ["yes", "yes", "no", "no"], strict=True))
    model = classifier(tmp_path / "a.onnx", 0, ["no", "yes"])
    assert measure(checks.Accuracy(), model, evaluation=samples).metrics == {"top1": 0.75}


def test_a_search_among_models_that_give_only_classes(tmp_path):
    suite = Suite("classes", classifier(tmp_path / "a.onnx"), evaluation=list(MARGINS), checks=[checks.Fidelity()])
    trials = TrialRunner(ModelRunner(tmp_path / "bench"), get_declaration(suite))
    ratios = [trials.evaluate(recipes.Prebuilt(classifier(tmp_path / f"{n}.onnx", n))).snr_db for n in (0, 4, 40)]
    assert ratios == [100, 20, 10]


def test_an_integer_that_is_an_amount_keeps_its_ratio(tmp_path):
    def counter(name, factor):
        nodes = [node("Mul", "x factor", "scaled"), node("Cast", "scaled", "count", to=TensorProto.INT64)]
        outputs = {"count": (TensorProto.INT64, ["n", 1])}
        return models.save(tmp_path / name, nodes, {"x": ["n", 1]}, outputs, {"factor": np.float32(factor)})

    samples = np.arange(1, 301, dtype="f")[:, None]
    assert fidelity(counter("a.onnx", 100), counter("b.onnx", 101), samples).metrics == {"snr_db[count]": 40}


def test_the_class_of_an_ir(tmp_path):
    original, changed = (models.to_ir(classifier(tmp_path / f"{n}.onnx", n), tmp_path / f"{n}.xml") for n in (0, 5))
    assert fidelity(original, changed, MARGINS).metrics == {"mismatches[label]": 5}


def test_an_output_that_was_all_zeros_gets_no_absurd_difference(tmp_path):
    baseline = fidelity(scaling(tmp_path / "a.onnx", [0] * 6))
    verdict = compare(fidelity(scaling(tmp_path / "b.onnx", [1] * 6)), baseline)
    cells = [format_shift(shift) for shift in verdict.shifts]
    assert {row.observed for row in cells if row.metric == "difference"} == {"over 10,000%"}
