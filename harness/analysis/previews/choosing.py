"""The choice of the samples that changed most for one model, and the making of their previews.

A baseline keeps no outputs, so a recipe's model is shown beside the original. The samples that have turned wrong since
the baseline come first. Then come those whose class or mask differs most from the original's, and then those whose
outputs do.
"""

import heapq
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from typing import NamedTuple

import numpy as np

from harness.analysis.previews.pictures import encode_picture, find_picture
from harness.analysis.previews.predictions import SampleView, describe_label, describe_prediction, shorten_text
from harness.checks import Decoding
from harness.checks.decoding.places import preview_worst_places
from harness.checks.pairing import pair_batch_outputs, pair_batches, take_samples
from harness.checks.task.base import TaskCheck, list_metrics
from harness.checks.task.samples import InputReader
from harness.checks.task.scoring import Scorer
from harness.core.batch import Batch
from harness.core.names import ORIGINAL
from harness.core.observation import Observation
from harness.core.previews import SamplePreview
from harness.data.dataset import load_token_speller, name_classes
from harness.engine.runner import ModelRunner
from harness.engine.subject import CaseSubject, SubjectUse
from harness.language.layout import MASK, TOKENS
from harness.metrics import MeanIoU, Metric, TopK
from harness.suite import Case

MAX_PREVIEWS = 6


class _ChangedSample(NamedTuple):
    """One sample with the outputs of both models, as batches of one. The first three fields rank it."""

    has_turned_wrong: bool
    flipped_share: float
    noise: float
    original: Batch
    changed: Batch


def make_previews(
    case: Case, observed: Observation, stored: Observation | None, runner: ModelRunner
) -> list[SamplePreview]:
    """Return the previews for a case that has read the model's outputs, with the most changed first."""
    subject = CaseSubject(runner, case.suite, case.recipe_name, case.runtime, SubjectUse())
    if case.check.name == Decoding.name:
        original_text = subject.original.decode() if subject.original else None
        return preview_worst_places(subject.decode(), original_text, case.recipe_name, MAX_PREVIEWS)

    samples = _iter_changed_samples(subject, _list_metrics(case), _find_turned_wrong(observed, stored))
    chosen = heapq.nlargest(MAX_PREVIEWS, samples, key=lambda sample: sample[:3])
    previews = {}
    # The inputs can only be read in their order.
    with closing(InputReader(subject)) as inputs:
        for sample in sorted(chosen, key=lambda sample: sample.changed.start):
            previews[sample.changed.start] = _make_preview(case, subject, sample, inputs)
    return [previews[sample.changed.start] for sample in chosen]


def _find_turned_wrong(observed: Observation, stored: Observation | None) -> set[int]:
    """Return the positions of the samples that were right in the baseline, and are wrong now."""
    if stored is None or stored.data != observed.data:
        return set()
    positions = set()
    for name in observed.correct.keys() & stored.correct.keys():
        before, now = (np.frombuffer(figures.correct[name], np.uint8) for figures in (stored, observed))
        positions.update(np.flatnonzero(np.unpackbits(before & ~now)).tolist())
    return positions


def _list_metrics(case: Case) -> list[Metric]:
    return [metric for check in case.suite.checks if isinstance(check, TaskCheck) for metric in list_metrics(check)]


def _iter_changed_samples(
    subject: CaseSubject, metrics: Sequence[Metric], turned_wrong: set[int]
) -> Iterator[_ChangedSample]:
    original_subject = subject.original or subject
    class_metrics = [metric for metric in metrics if isinstance(metric, MeanIoU | TopK)]
    with ExitStack() as stack:
        predictors = [
            stack.enter_context(closing(Scorer(metric, model)))
            for metric in class_metrics[:1]
            for model in (original_subject, subject)
        ]
        for original_batch, changed_batch in pair_batches(original_subject.batches(), subject.batches()):
            noises = _measure_noises(original_batch, changed_batch, subject.data_name)
            flipped_shares = _measure_flips(predictors, original_batch, changed_batch)
            for position, (noise, flipped_share) in enumerate(
                zip(noises, flipped_shares, strict=True), changed_batch.start
            ):
                if noise or position in turned_wrong:
                    original = take_samples(original_batch, position, position + 1)
                    changed = take_samples(changed_batch, position, position + 1)
                    yield _ChangedSample(position in turned_wrong, flipped_share, noise, original, changed)


def _measure_flips(predictors: Sequence[Scorer], original: Batch, changed: Batch) -> list[float]:
    """Return the share of each sample's classes that differ. There is a predictor for each model, or none."""
    if not predictors:
        return [0.0] * changed.size
    class_pairs = zip(predictors[0].predict(original), predictors[1].predict(changed), strict=True)
    return [float(np.mean(expected != classes)) for expected, classes in class_pairs]


def _measure_noises(original: Batch, changed: Batch, data_name: str) -> list[float]:
    """Return noise over signal for each sample of a batch, summed over the outputs."""
    noises = np.zeros(changed.size)
    for pair in pair_batch_outputs([(original, changed)], data_name, may_vary=lambda name: True):
        expected = pair.original.reshape(changed.size, -1)
        differences = pair.changed.reshape(changed.size, -1) - expected
        if pair.dtype_kind in "US":
            noises += differences.any(axis=1)
        else:
            signals = np.square(expected).sum(axis=1)
            noises += np.square(differences).sum(axis=1) / np.where(signals > 0, signals, 1)
    return [float(noise) for noise in noises]


def _make_preview(case: Case, subject: CaseSubject, sample: _ChangedSample, inputs: InputReader) -> SamplePreview:
    suite = case.suite
    assert suite.evaluation is not None  # The case has read outputs.
    position = sample.changed.start
    arrays = inputs.read(position)
    metrics = _list_metrics(case)
    view = SampleView(arrays, find_picture(arrays.values()), metrics, name_classes(suite.evaluation, suite.root))

    predictions = [describe_prediction(case.recipe_name, sample.changed, view)]
    if case.recipe_name != ORIGINAL:
        predictions.insert(0, describe_prediction(ORIGINAL, sample.original, view))
    name = subject.name_sample(position)
    return SamplePreview(
        name=f"{name}, which turned wrong" if sample.has_turned_wrong else name,
        predictions=predictions,
        label=describe_label(sample.changed, view.class_names),
        text=_spell_input(case, view),
        picture=encode_picture(view.picture) if view.picture else "",
    )


def _spell_input(case: Case, view: SampleView) -> str:
    """Return the text of a sample whose inputs are tokens, if its dataset can spell them."""
    assert case.suite.evaluation is not None
    spell = load_token_speller(case.suite.evaluation, case.suite.root)
    if spell is None or TOKENS not in view.inputs:
        return ""
    tokens = np.atleast_2d(view.inputs[TOKENS])
    is_real = np.atleast_2d(view.inputs[MASK]).astype(bool) if MASK in view.inputs else np.ones(tokens.shape, bool)
    return shorten_text(" | ".join(spell(row[kept].tolist()) for row, kept in zip(tokens, is_real, strict=True)))
