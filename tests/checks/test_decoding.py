"""The decoding check: its figures, the faults that fail it, and what a failure says."""

import numpy as np
import onnxruntime
import pytest
from scipy.special import rel_entr, softmax

from harness import Gate, HarnessError, Suite, checks, data, recipes, runtimes
from tests.support import decoders
from tests.support.decoders import EXPORTS, LLAMA_EXPORTS, PYTORCH, copy_export, edit, windows
from tests.support.models import DIGITS, DIGITS_DATA
from tests.support.subjects import measure

CACHE_FAULTS = [decoders.round_cache_to_four_bits, decoders.shift_later_positions, decoders.ignore_past]


def decode_plainly(folder):
    """The logits of the last 16 tokens of each window, from a loop over ONNX Runtime alone."""
    session = onnxruntime.InferenceSession(folder / "model.onnx")
    past_names = [value.name for value in session.get_inputs() if value.name.startswith("past")]
    all_logits = []
    for tokens in PYTORCH["tokens"]:
        past = [np.zeros((1, 1, 0, 16), np.float32)] * 4
        for start, stop in [(0, 16), *((position, position + 1) for position in range(16, 32))]:
            feed = {
                "input_ids": tokens[None, start:stop],
                "attention_mask": np.ones((1, stop), np.int64),
                "position_ids": np.arange(start, stop)[None],
            }
            logits, *past = session.run(None, feed | dict(zip(past_names, past, strict=True)))
            if start:
                all_logits.append(logits[0, 0])
    return np.array(all_logits, float)


def refresh_then_check(root, suite, damage):
    with Gate(root) as gate:
        assert [result.message for result in gate.refresh(suite) if result.failed] == []
        damage()
        return {result.recipe: result for result in gate.check(suite)}


@pytest.mark.slow
@pytest.mark.parametrize("export", LLAMA_EXPORTS)
def test_every_export_of_one_model_decodes_as_the_original_does(export):
    figures = measure(checks.Decoding(), EXPORTS / "past", EXPORTS / export, evaluation=windows()).metrics
    assert list(figures) == ["kl", "kl_p99", "same_top", "cache_kl"]
    assert figures["same_top"] == 1
    assert max(figures["kl"], figures["cache_kl"]) < (1e-6 if export == "stateful" else 1e-9)


def test_the_original_has_only_its_cache_to_answer_for():
    assert measure(checks.Decoding(), EXPORTS / "no-positions", evaluation=windows()).metrics == {"cache_kl": 0}


@pytest.mark.parametrize("fault", [decoders.round_cache_to_four_bits, decoders.coarsen])
def test_the_figures_are_those_of_a_plain_loop(tmp_path, fault):
    changed = edit(copy_export("past", tmp_path / "m"), fault)
    original_logits = PYTORCH["llama"][:, 16:].reshape(-1, 64).astype(float)
    changed_logits = decode_plainly(changed)
    kl = rel_entr(softmax(original_logits, axis=1), softmax(changed_logits, axis=1)).sum(axis=1)
    same_top = np.mean(original_logits.argmax(axis=1) == changed_logits.argmax(axis=1))
    # The full pass never reads a past, so with a damaged cache it is still the original's.
    cache_kl = 0 if fault is decoders.coarsen else kl.mean()

    figures = measure(checks.Decoding(), EXPORTS / "past", changed, evaluation=windows()).metrics
    expected = {"kl": kl.mean(), "kl_p99": np.percentile(kl, 99), "same_top": same_top, "cache_kl": cache_kl}
    assert figures == pytest.approx(expected, rel=5e-3)


@pytest.mark.parametrize("fault", CACHE_FAULTS)
def test_a_broken_cache_fails_the_original_although_its_perplexity_holds(tmp_path, fault):
    model = copy_export("past", tmp_path / "m")
    suite = Suite("s", model, evaluation=windows(), checks=[checks.Accuracy(), checks.Decoding()])
    with Gate(tmp_path) as gate:
        gate.refresh(suite)
        edit(model, fault)
        accuracy, decoding = gate.check(suite)
    assert (accuracy.status, decoding.status) == ("passed", "regressed")
    assert "Where decoding through the cache is furthest from one full pass:" in decoding.message
    assert decoding.message.count("KL ") == 3


def test_a_layer_that_forgets_its_past_is_named(tmp_path):
    model = copy_export("past", tmp_path / "m")
    suite = Suite("s", model, evaluation=windows(), checks=[checks.Decoding()])
    results = refresh_then_check(tmp_path, suite, lambda: edit(model, decoders.ignore_past))
    assert "The first part of the cache that differs is 'present.1.value'" in results["original"].message


@pytest.mark.slow
def test_a_state_in_four_bits_fails(tmp_path):
    model = copy_export("stateful", tmp_path / "m")
    named = {"ir": recipes.Prebuilt(model)}
    suite = Suite("s", EXPORTS / "past", evaluation=windows(), recipes=named, checks=[checks.Decoding()])
    results = refresh_then_check(tmp_path, suite, lambda: decoders.declare_cache_precision(model, "u4"))
    assert (results["original"].status, results["ir"].status) == ("passed", "regressed")
    assert "The model declares a cache in u4." in results["ir"].message


def test_a_failure_shows_the_worst_place_with_both_models_next_words(tmp_path):
    model = copy_export("past", tmp_path / "m")
    named = {"shipped": recipes.Prebuilt(model)}
    suite = Suite("s", EXPORTS / "past", evaluation=windows(), recipes=named, checks=[checks.Decoding()])
    message = refresh_then_check(tmp_path, suite, lambda: edit(model, decoders.coarsen))["shipped"].message

    original_logits = PYTORCH["llama"][:, 16:].reshape(-1, 64).astype(float)
    changed_logits = decode_plainly(model)
    worst = rel_entr(softmax(original_logits, axis=1), softmax(changed_logits, axis=1)).sum(axis=1).argmax()
    window, step = divmod(worst, 16)
    words = " ".join(f"w{token}" for token in PYTORCH["tokens"][window, : 17 + step][-12:])
    original_word, changed_word = (
        f'"w{logits[worst].argmax()}" ({softmax(logits[worst]).max():.0%})'
        for logits in (original_logits, changed_logits)
    )
    lines = [line.strip() for line in message.splitlines()]
    first_place = lines.index("Where the model is furthest from the original:") + 1
    assert lines[first_place].endswith(f'after "{words}"')
    assert lines[first_place + 1] == f"the original writes {original_word}, and this model writes {changed_word}"
    assert message.count("KL ") == 3


def test_a_limit_stops_a_broken_cache_from_being_recorded(tmp_path):
    model = edit(copy_export("past", tmp_path / "m"), decoders.shift_later_positions)
    with Gate(tmp_path) as gate:
        (result,) = gate.refresh(Suite("s", model, evaluation=windows(), checks=[checks.Decoding(max_cache_kl=1e-4)]))
    assert (result.failed, result.written) == (True, False)
    assert "Where decoding through the cache" in result.message


def test_padding_and_samples_of_one_token_are_left_out(tmp_path):
    changed = edit(copy_export("past", tmp_path / "m"), decoders.coarsen)
    (tmp_path / "lines.txt").write_text("w3\n" + (EXPORTS / "text.txt").read_text())
    padded = data.Text(tmp_path / "lines.txt", EXPORTS, max_length=40, pad=True)
    expected = measure(checks.Decoding(), EXPORTS / "past", changed, evaluation=windows()).metrics
    assert measure(checks.Decoding(), EXPORTS / "past", changed, evaluation=padded).metrics == expected


def test_samples_with_nothing_to_decode_are_an_error():
    with pytest.raises(HarnessError, match="No sample has a second token"):
        measure(checks.Decoding(), EXPORTS / "past", evaluation=data.Samples([np.array([3])]))


def test_a_nan_that_only_the_cache_brings_is_an_error(tmp_path):
    def poison(graph):
        decoders.ignore_past(graph)
        graph.initializer[-1].raw_data = np.float32("nan").tobytes()

    model = edit(copy_export("past", tmp_path / "m"), poison)
    with pytest.raises(HarnessError, match="NaN or infinite when it decodes through its cache"):
        measure(checks.Decoding(), model, evaluation=windows())


def test_a_model_that_reads_no_tokens_is_refused():
    with pytest.raises(HarnessError, match="is for a language model with the input 'input_ids'"):
        measure(checks.Decoding(), DIGITS, evaluation=data.Npz(DIGITS_DATA, labels="labels"))


class WithoutResume:
    name = "plain"
    formats = ("ir",)

    def load(self, path):
        return runtimes.OpenVINO().load(path).__call__


def test_a_runtime_that_cannot_go_on_from_a_state_is_told_how():
    with pytest.raises(HarnessError, match="cannot go on") as error:
        measure(checks.Decoding(), EXPORTS / "stateful", evaluation=windows(), runtimes=[WithoutResume()])
    assert "resume(feed)" in error.value.remedy


def test_the_original_decodes_once_for_all_recipes_and_runs(tmp_path, monkeypatch):
    from harness.engine.runner import ModelRunner

    loaded = []
    load = ModelRunner.load

    def note_and_load(self, suite, recipe_name, *arguments, **keywords):
        loaded.append(recipe_name)
        return load(self, suite, recipe_name, *arguments, **keywords)

    monkeypatch.setattr(ModelRunner, "load", note_and_load)
    shipped = copy_export("past", tmp_path / "m")
    named = {"genai": recipes.Prebuilt(EXPORTS / "genai"), "shipped": recipes.Prebuilt(shipped)}
    suite = Suite("s", EXPORTS / "merged", evaluation=windows(), recipes=named, checks=[checks.Decoding()])
    results = refresh_then_check(tmp_path, suite, lambda: edit(shipped, decoders.coarsen))
    assert loaded == ["original", "genai", "shipped", "shipped"]
    assert [name for name, result in results.items() if result.failed] == ["shipped"]


@pytest.mark.parametrize("options", [{"max_growth": -1}, {"max_kl": "low"}, {"max_kl": {"original": 0.1}}])
def test_wrong_options_are_refused(options):
    with pytest.raises(HarnessError, match=next(iter(options))):
        checks.Decoding(**options)
