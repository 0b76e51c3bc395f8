"""The outputs of two exports of an encoder and a decoder, compared token by token.

The first model writes a text for each sample, and the second reads that text. Where it would have chosen another token,
it then writes a text of its own, since other tokens can still spell the same words.
"""

from collections.abc import Iterator
from dataclasses import asdict, replace
from typing import NamedTuple

import numpy as np

from harness.analysis.compare.class_scores import ScoreTally
from harness.analysis.compare.model_pair import SECOND
from harness.analysis.compare.outputs import OutputChange, describe_discrete_output, to_capped_snr_db
from harness.analysis.noise import measure_noise, to_finite_floats
from harness.core.errors import HarnessError
from harness.core.names import ORIGINAL
from harness.data import Samples
from harness.data.dataset import stream_samples
from harness.data.sample import Tensors
from harness.engine.built_models import BuiltPipeline
from harness.engine.inference import take_row
from harness.engine.output_file import read_stored_batches
from harness.engine.runner import ModelRunner
from harness.pipelines.driver import SampleInputs
from harness.pipelines.following import CHOICES, LOG_PROBABILITIES, ScoredGeneration
from harness.pipelines.generation import GreedyGeneration
from harness.suite import SuiteDeclaration

# An example starts a few letters before the first that differs.
_LEADING_LETTERS = 30
_SHOWN_LETTERS = 70
# What a note calls each field of `GenerationSettings`.
_SETTING_WORDS = {
    "prompt": "the prompt",
    "language_tokens": "the languages",
    "end_tokens": "the end of a text",
    "suppressed_tokens": "the suppressed tokens",
    "suppressed_first_tokens": "the suppressed tokens",
    "max_length": "the longest text",
}


class ComparedTexts(NamedTuple):
    """The records of the texts and of their scores, and notes on the first text and on any settings that differ."""

    outputs: list[OutputChange]
    notes: list[str]


def write_texts(suite: SuiteDeclaration, first: BuiltPipeline, runner: ModelRunner) -> list[Tensors]:
    """Return the first model's tokens for each sample, with their scores."""
    return list(_run(suite, ORIGINAL, first, runner))


def compare_texts(
    suite: SuiteDeclaration, first: BuiltPipeline, second: BuiltPipeline, texts: list[Tensors], runner: ModelRunner
) -> ComparedTexts:
    """Have the second model follow the first's texts, and return how far its own choices and scores differ."""
    assert suite.evaluation is not None
    feeds = []
    for sample in stream_samples(suite.evaluation, suite.root):
        feeds.append(first.driver.name_inputs(first.driver.make_feed(sample.inputs)))
    guided_feeds = [{**feed, CHOICES: text[CHOICES]} for feed, text in zip(feeds, texts, strict=True)]
    following_suite = replace(suite, evaluation=Samples(guided_feeds), token=f"{suite.token} following")
    readings = list(_run(following_suite, SECOND, second, runner))

    expected_scores = np.concatenate([text[LOG_PROBABILITIES] for text in texts])
    scores = np.concatenate([reading[LOG_PROBABILITIES] for reading in readings])
    if scores.shape[1] != expected_scores.shape[1]:
        raise HarnessError("The two decoders have vocabularies of different sizes.", "Give two versions of one model.")
    tally = ScoreTally()
    tally.add(to_finite_floats(expected_scores, expected_scores), to_finite_floats(scores, expected_scores))
    snr_db = to_capped_snr_db(measure_noise([expected_scores], [scores]))

    # Other settings can end a text elsewhere, even if each token is the same.
    has_other_settings = second.function != first.function
    differing_feeds = {}
    for index, (text, reading) in enumerate(zip(texts, readings, strict=True)):
        if has_other_settings or not np.array_equal(text[CHOICES], reading[CHOICES]):
            differing_feeds[index] = feeds[index]
    own_texts = _write_own_texts(suite, second, differing_feeds, runner)
    first_texts = [_spell(first, text) for text in texts]
    second_texts = [_spell(second, own_texts.get(index, reading)) for index, reading in enumerate(readings)]
    changed_pairs = [pair for pair in zip(first_texts, second_texts, strict=True) if pair[0] != pair[1]]

    outputs = [
        describe_discrete_output("text", len(changed_pairs) / len(texts)),
        OutputChange(LOG_PROBABILITIES, snr_db, tally.classes.flip_share, scores=tally.summarize()),
    ]
    notes = []
    if changed_pairs:
        notes.append(_show_difference(*changed_pairs[0]))
    if has_other_settings:
        notes.append(_describe_other_settings(first, second))
    return ComparedTexts(outputs, notes)


def _describe_other_settings(first: BuiltPipeline, second: BuiltPipeline) -> str:
    """Say in what the files beside two exports make them write differently, and which file to copy."""
    assert isinstance(first.function, GreedyGeneration)
    assert isinstance(second.function, GreedyGeneration)
    first_settings = asdict(first.function.settings)
    second_settings = asdict(second.function.settings)
    differences = [_SETTING_WORDS[name] for name in first_settings if first_settings[name] != second_settings[name]]
    file_names = ["generation_config.json"] if differences else []
    if first.function.log_mel != second.function.log_mel:
        differences.append("the features of a sound")
        file_names.append("preprocessor_config.json")
    return (
        f"The two folders also differ in their settings for {', '.join(dict.fromkeys(differences))}. "
        f"Unless you mean that, copy the first one's {' and '.join(file_names)} to the second."
    )


def _write_own_texts(
    suite: SuiteDeclaration, second: BuiltPipeline, feeds: dict[int, SampleInputs], runner: ModelRunner
) -> dict[int, Tensors]:
    """Return what the second model writes with no text to follow, by the index of each feed's sample."""
    if not feeds:
        return {}
    free_suite = replace(suite, evaluation=Samples(list(feeds.values())), token=f"{suite.token} free")
    return dict(zip(feeds, _run(free_suite, SECOND, second, runner), strict=True))


def _show_difference(first_text: str, second_text: str) -> str:
    """Return a sentence with the part of two texts in which they begin to differ."""
    common_length = 0
    for first_letter, second_letter in zip(first_text, second_text, strict=False):
        if first_letter != second_letter:
            break
        common_length += 1
    start = max(common_length - _LEADING_LETTERS, 0)
    first_part = _cut_out(first_text, start)
    second_part = _cut_out(second_text, start)
    return f"For example, the first model writes {first_part!r} where the second writes {second_part!r}."


def _cut_out(text: str, start: int) -> str:
    end = start + _SHOWN_LETTERS
    before = "…" if start else ""
    after = "…" if end < len(text) else ""
    return before + text[start:end] + after


def _run(suite: SuiteDeclaration, name: str, pipeline: BuiltPipeline, runner: ModelRunner) -> Iterator[Tensors]:
    assert isinstance(pipeline.function, GreedyGeneration)  # A comparison has no function of the user's.
    scored_pipeline = replace(pipeline, function=ScoredGeneration(pipeline.function), text_writer=None)
    runtime = suite.choose_runtime(pipeline.format, None)
    result = runner.run_pipeline(suite, f"{name}, token by token,", scored_pipeline, runtime)
    for batch in read_stored_batches(result.path):
        for row in range(batch.size):
            yield take_row(dict(batch.outputs), row, batch.size)


def _spell(pipeline: BuiltPipeline, result: Tensors) -> str:
    assert pipeline.text_writer is not None
    return pipeline.text_writer.spell(result[CHOICES])
