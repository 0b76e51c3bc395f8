"""The choice of the data on which `harness compare`, and `harness init` for its verdict, compare two models."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from harness import decoders
from harness.analysis.compare.comparison import ModelComparer, compare_files
from harness.analysis.compare.findings import ComparedData, Comparison
from harness.analysis.compare.grades import Grade
from harness.analysis.compare.objects import NEAR_SCORE
from harness.analysis.compare.sampling import SampleLimit
from harness.analysis.compare.verdict import reach_verdict
from harness.core.batch import Postprocess
from harness.core.errors import HarnessError
from harness.core.text import quote_names
from harness.data import Dataset, Synthetic, TestDataSets
from harness.data.dataset import describe_dataset
from harness.engine.inference import is_batch_failure
from harness.engine.runner import ModelRunner
from harness.models.file import ModelFile
from harness.models.varying_shapes import selects_results
from harness.scaffold.data_guessing import find_tokenizer
from harness.scaffold.draft import SuiteRequest, add_data, find_data, open_main_model, retry_unbatched, start_suite
from harness.scaffold.lifelike import speech
from harness.scaffold.lifelike.choice import make_lifelike
from harness.scaffold.lifelike.masked_words import find_mask_token, mask_one_word
from harness.scaffold.lifelike.pairs import PAIRS, choose_pair_columns
from harness.scaffold.lifelike.sentences import SENTENCES, can_read_sentences, require_english_vocabulary
from harness.scaffold.output_guessing import guess_decoder, takes_images
from harness.scaffold.source import NoteKind, SuiteSource
from harness.scaffold.stream_steps import add_stream
from harness.scaffold.truths.choice import find_accuracy_meter
from harness.suite import SuiteDeclaration

_UNWRITTEN_SUITE = Path("test_comparison.py")


def start_comparison(request: SuiteRequest, limit: SampleLimit, runner: ModelRunner) -> ModelComparer:
    """Measure the outputs of a request's two models, on its data or on the best that can be made up for them."""
    is_size_free = limit.may_take_fewer and limit.max_count is None
    request = replace(request, synthetic_samples=limit.max_count, is_comparison=True, may_shorten_windows=is_size_free)
    return retry_unbatched(partial(_compare_on_best_data, limit=limit, runner=runner), request)


def compare_without_running(request: SuiteRequest, runner: ModelRunner) -> Comparison:
    """Compare the files of a request's two models, for which there are no inputs."""
    assert request.shipped is not None
    draft = start_suite(request, _UNWRITTEN_SUITE)
    return compare_files(draft.execute(), request.shipped.absolute(), runner)


def _compare_on_best_data(request: SuiteRequest, limit: SampleLimit, runner: ModelRunner) -> ModelComparer:
    model = open_main_model(request.model)
    has_data = find_data(request, model) is not None or bool(request.columns.text)
    has_chosen_inputs = has_data or request.input_shapes or request.input_values
    if has_chosen_inputs or not can_read_sentences(model, request.columns.tokenizer):
        return _compare(request, limit, runner)
    try:
        return _compare_on_sentences(request, model, limit, runner)
    except HarnessError as error:
        if is_batch_failure(error):
            raise
        # The tokenizer may not be installed, or may not fit the model. Random tokens need none.
        comparer = _compare(request, limit, runner)
        note = f"It ran on random tokens, which make a model look worse, since sentences could not be used. {error}"
        comparer.comparison.notes.append(note)
        return comparer


def _compare_on_sentences(
    request: SuiteRequest, model: ModelFile, limit: SampleLimit, runner: ModelRunner
) -> ModelComparer:
    assert request.shipped is not None
    require_english_vocabulary(find_tokenizer(model.path, SENTENCES, request.columns))
    suite, name = _draft_suite_of_sentences(request, model, runner)
    data = ComparedData(name, is_synthetic=True, is_lifelike=True)
    return ModelComparer(suite, request.shipped.absolute(), data, limit, runner)


def _draft_suite_of_sentences(
    request: SuiteRequest, model: ModelFile, runner: ModelRunner
) -> tuple[SuiteDeclaration, str]:
    """Return a suite of the built-in texts that suit a model, and what messages call those."""
    pair_columns = choose_pair_columns(model)
    if pair_columns is not None:
        columns = replace(request.columns, text=pair_columns)
        _, suite = _draft_suite(replace(request, data=PAIRS, columns=columns), runner)
        return suite, "synthetic English pairs of texts"

    # They are too short for shorter windows to save any time.
    _, suite = _draft_suite(replace(request, data=SENTENCES, may_shorten_windows=False), runner)
    mask_token = find_mask_token(model, find_tokenizer(model.path, SENTENCES, request.columns))
    if mask_token is None:
        return suite, "synthetic English text"
    return mask_one_word(suite, mask_token), "synthetic English text with a masked word"


def _compare(request: SuiteRequest, limit: SampleLimit, runner: ModelRunner) -> ModelComparer:
    assert request.shipped is not None
    draft, suite = _draft_suite(request, runner)
    assert suite.evaluation is not None  # The draft has got some.
    if isinstance(suite.evaluation, Synthetic):
        dataset, data = _improve_synthetic_data(suite.evaluation, draft.model, suite)
        suite = replace(suite, evaluation=dataset)
    else:
        name = describe_dataset(suite.evaluation, suite.root)
        if isinstance(suite.evaluation, TestDataSets):
            name = f"the test_data_set_* folders in {name}"
        mask_token = find_mask_token_for_texts(request, draft)
        if mask_token is not None:
            suite = mask_one_word(suite, mask_token)
            name = f"{name}, each with a masked word"
        data = ComparedData(name, is_synthetic=False, is_lifelike=True, meter=find_accuracy_meter(draft, request))

    data = add_stream(data, draft, suite)
    if data.is_synthetic and data.stream is not None:
        suite = replace(suite, evaluation=data.stream)  # The layers are then ranked on speech too.
    comparer = ModelComparer(suite, request.shipped.absolute(), data, limit, runner, make_decoder(draft.model))
    comparer.comparison.notes += _list_guesses(draft, comparer.comparison)
    return comparer


def _list_guesses(draft: SuiteSource, comparison: Comparison) -> list[str]:
    """Return the notes on what was guessed of the data, and on what that means for the verdict."""
    draft_notes = [note for note in draft.notes if note.kind in (NoteKind.GUESS, NoteKind.WARNING)]
    if comparison.stream_steps:
        draft_notes = [note for note in draft_notes if note.holds_for_streams]
    notes = [note.text for note in draft_notes]
    if draft.shows_accuracy_hint and takes_images(draft.model):
        notes.append(
            "The annotations are unused, since no built-in decoder fits. `harness init` shows where yours goes."
        )
    if _lacks_objects(draft, comparison):
        notes.append("The first model finds too few objects here to compare those. Give more images, or --samples.")
    doubt = doubt_guessed_scaling(draft, comparison)
    if doubt is not None:
        notes.append(doubt)
    elif draft.has_guessed_scaling and not reach_verdict(comparison).is_sound:
        notes.append(
            "A wrong guess can make a sound model look worse. If your own code prepares the images in another way, "
            "compare again with those flags, or give --data an .npz file of its inputs."
        )
    elif draft.has_image_data and comparison.is_calibrated and reach_verdict(comparison).grade is Grade.DAMAGED:
        notes.append(
            "Pillow resizes any images of another size, and smooths them more than OpenCV does. That can cost a "
            "calibrated model a few dB. If your code resizes them otherwise, give --data an .npz file of its inputs."
        )
    return notes


def doubt_guessed_scaling(draft: SuiteSource, comparison: Comparison) -> str | None:
    """Return the warning for an original that finds nothing in images whose scaling is a guess, or else None."""
    quiet_names = [output.output for output in comparison.outputs if output.is_quiet]
    if not draft.has_guessed_scaling or not quiet_names:
        return None
    return (
        f"No score in {quote_names(quiet_names)} reaches 0.5 for these images. "
        "If some should, the guessed scaling is probably wrong, and no figure here holds for real use. "
        "Try --scale 1/255 for pixels from 0 to 1, --scale 1 for 0 to 255, or --mean 0.5 --std 0.5 for -1 to 1."
    )


def _lacks_objects(draft: SuiteSource, comparison: Comparison) -> bool:
    """Return whether a detector's only output has moved on real images, and its objects could not be counted."""
    decoder = guess_decoder(draft.model) if takes_images(draft.model) else None
    if decoder is None or len(comparison.outputs) != 1 or comparison.data.is_synthetic:
        return False
    return comparison.objects is None and comparison.problem is None and not reach_verdict(comparison).is_sound


def make_decoder(model: ModelFile) -> Postprocess | None:
    """Return the built-in decoder that seems to fit a detector, or None for any other model."""
    if not takes_images(model):
        return None
    guess = guess_decoder(model)
    if guess is None:
        # Its outputs may have no declared shapes. If they turn out to be no boxes, the decoder is dropped.
        return decoders.FinalBoxes(min_score=NEAR_SCORE) if selects_results(model) else None
    decode: Postprocess = getattr(decoders, guess.class_name)(min_score=NEAR_SCORE, **guess.options)
    return decode


def find_mask_token_for_texts(request: SuiteRequest, draft: SuiteSource) -> int | None:
    """Return the token of a gap, if the user's data are texts and the model fills in gaps."""
    if request.data is None or not draft.has_text_data:
        return None
    return find_mask_token(draft.model, find_tokenizer(draft.model.path, request.data, request.columns))


def _draft_suite(request: SuiteRequest, runner: ModelRunner) -> tuple[SuiteSource, SuiteDeclaration]:
    """Return a suite that only carries the model, the data and their metric, and is never written."""
    draft = start_suite(request, _UNWRITTEN_SUITE)
    add_data(draft, request, runner)
    checks = {name: source for name, source in draft.checks.items() if name in ("accuracy", "weights")}
    draft = replace(draft, recipe_choices=[], checks=checks)
    return draft, draft.execute()


def _improve_synthetic_data(
    synthetic: Synthetic, model: ModelFile, suite: SuiteDeclaration
) -> tuple[Dataset, ComparedData]:
    """Return lifelike samples in the place of smooth noise, with their description."""
    clips = speech.make_whisper_samples(model) if suite.is_pipeline else None
    if clips is not None:
        return clips, ComparedData("synthetic speech", is_synthetic=True, is_lifelike=True)
    return make_lifelike(synthetic, model, suite.root)
