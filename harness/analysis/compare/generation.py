"""The outputs of two exports of an encoder and a decoder, compared token by token.

The first model writes a text for each sample, and the second reads that text. Its own text is the same exactly if it
would have chosen each of those tokens.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from harness.analysis.compare.class_scores import ScoreTally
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
from harness.pipelines.following import CHOICES, LOG_PROBABILITIES, ScoredGeneration
from harness.pipelines.generation import GreedyGeneration
from harness.suite import SuiteDeclaration


def write_texts(suite: SuiteDeclaration, first: BuiltPipeline, runner: ModelRunner) -> list[Tensors]:
    """Return the first model's tokens for each sample, with their scores."""
    return list(_run(suite, ORIGINAL, first, runner))


def compare_texts(
    suite: SuiteDeclaration, first: BuiltPipeline, second: BuiltPipeline, texts: list[Tensors], runner: ModelRunner
) -> list[OutputChange]:
    """Have the second model follow the first's texts, and return the records of the texts and of the scores."""
    assert suite.evaluation is not None
    feeds = []
    for sample, text in zip(stream_samples(suite.evaluation, suite.root), texts, strict=True):
        inputs = first.driver.name_inputs(first.driver.make_feed(sample.inputs))
        feeds.append({**inputs, CHOICES: text[CHOICES]})
    following_suite = replace(suite, evaluation=Samples(feeds), token=f"{suite.token} following")
    readings = list(_run(following_suite, "the second model", second, runner))

    expected_scores = np.concatenate([text[LOG_PROBABILITIES] for text in texts])
    scores = np.concatenate([reading[LOG_PROBABILITIES] for reading in readings])
    if scores.shape[1] != expected_scores.shape[1]:
        raise HarnessError("The two decoders have vocabularies of different sizes.", "Give two versions of one model.")
    tally = ScoreTally()
    tally.add(to_finite_floats(expected_scores, expected_scores), to_finite_floats(scores, expected_scores))
    snr_db = to_capped_snr_db(measure_noise([expected_scores], [scores]))

    have_changed = [
        _spell(first, text) != _spell(second, reading) for text, reading in zip(texts, readings, strict=True)
    ]
    return [
        describe_discrete_output("text", float(np.mean(have_changed))),
        OutputChange(LOG_PROBABILITIES, snr_db, tally.classes.flip_share, scores=tally.summarize()),
    ]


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
