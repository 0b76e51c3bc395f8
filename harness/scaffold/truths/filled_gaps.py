"""How often a model that fills in gaps finds the right word, which a column beside the texts gives."""

from functools import partial
from pathlib import Path

import numpy as np

from harness.analysis.compare.accuracy import AccuracyChange, AccuracyMeter
from harness.analysis.compare.model_pair import ModelPair
from harness.baselines import mcnemar
from harness.core.errors import HarnessError
from harness.core.text import display_path
from harness.data.readers.columns import Column
from harness.data.readers.table import is_plain_text, read_rows
from harness.data.readers.tokenizer import Tokenizer
from harness.data.sample import Array
from harness.models.file import ModelFile
from harness.scaffold.data_guessing import TextOptions, find_tokenizer
from harness.scaffold.label_tables import find_first_column
from harness.scaffold.lifelike.masked_words import MASK_WORDS, find_mask_token
from harness.scaffold.text_columns import TEXT_NAMES, find_text_columns

_ANSWER_NAMES = ("answer", "word", "masked_word", "target", "label")
_DECIMALS = 4


def find_gap_meter(model: ModelFile, path: Path, columns: TextOptions) -> AccuracyMeter | None:
    """Return the meter for a table of texts with gaps and their answers, if the data are one."""
    tokenizer_path = find_tokenizer(model.path, path, columns)
    if is_plain_text(path) or find_mask_token(model, tokenizer_path) is None:
        return None
    answer_column = columns.label if columns.label is not None else find_first_column(path, _ANSWER_NAMES)
    text_columns = columns.text or find_text_columns(model, path) or TEXT_NAMES[:1]
    if answer_column is None or len(text_columns) != 1:
        return None
    tokenizer = Tokenizer(tokenizer_path, max_length=None, truncate=False)
    answers = _read_answers(path, text_columns[0], answer_column, tokenizer)
    if not answers and columns.label is not None:
        raise HarnessError(
            f"No row of {display_path(path)} has both a gap to fill in and a word in {answer_column!r}.",
            f"Write each gap as {' or '.join(MASK_WORDS)}, or leave out --label.",
        )
    if not answers:
        return None
    truth = f"the column {answer_column!r} of {display_path(path)}"
    return partial(_measure_top1, answers=answers, tokenizer=tokenizer, truth=truth)


def _read_answers(path: Path, text_column: Column, answer_column: Column, tokenizer: Tokenizer) -> dict[str, list[str]]:
    """Return the answers that are given for each text with a gap. Other texts get a gap that no answer is for."""
    answers: dict[str, list[str]] = {}
    for _, (text, answer) in read_rows(path, [text_column, answer_column], header=False):
        word = "" if answer is None else str(answer).strip()
        if word and any(mask in str(text) for mask in MASK_WORDS):
            answers.setdefault(str(text).strip(), []).append(_respell(word, tokenizer))
    return answers


def _respell(word: str, tokenizer: Tokenizer) -> str:
    """Return a word as the model would write it, which for an uncased one is in small letters."""
    tokens = tokenizer.encode([word], special_tokens=False)["input_ids"]
    return tokenizer.decode(tokens.tolist()).strip()


def _measure_top1(models: ModelPair, answers: dict[str, list[str]], tokenizer: Tokenizer, truth: str) -> AccuracyChange:
    first_hits = []
    second_hits = []
    for text, first_scores, second_scores in models.iter_named_samples():
        if text in answers:
            first_hits.append(_spell_best_word(first_scores, tokenizer) in answers[text])
            second_hits.append(_spell_best_word(second_scores, tokenizer) in answers[text])
    if not first_hits:
        raise HarnessError(f"None of these samples has both a gap and a word in {truth}.", "Give more --samples.")
    first_share = round(float(np.mean(first_hits)), _DECIMALS)
    second_share = round(float(np.mean(second_hits)), _DECIMALS)
    flips = mcnemar.count_flips(bytes(first_hits), bytes(second_hits))
    return AccuracyChange("top1", first_share, second_share, flips.lost, flips.gained, truth)


def _spell_best_word(scores: Array, tokenizer: Tokenizer) -> str:
    return tokenizer.decode([int(scores.argmax())]).strip()
