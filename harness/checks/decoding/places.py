"""The worst places in the text, which a failure of the decoding check shows.

A *place* is one decoded token of one window. It is shown with the words up to it, and the word that each of two models
would write next.
"""

import json
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from harness.core.names import ORIGINAL
from harness.core.previews import Prediction, SamplePreview
from harness.core.quantities import format_number
from harness.data.sample import Array
from harness.language.scoring import WindowScores

_SHOWN_PLACES = 3
_SHOWN_TOKENS_BEFORE = 12
_KL_DIGITS = 3
# A smaller divergence is float noise.
_MIN_PREVIEWED_KL = 1e-5
# A cache tensor differs if its noise is over this share of its signal, and over this share of the worst tensor's noise.
_MIN_CACHE_ERROR = 1e-8
_MIN_SHARE_OF_WORST_ERROR = 1e-3


class DecodedText(NamedTuple):
    """What one model made of the evaluation data.

    Attributes:
        windows: The scores of each window.
        present_names: The output behind each of a window's `cache_errors`.
        cache_dtypes: The types in which the model keeps its cache.
        spell: A function that turns tokens into text.
        rounds_activations: Whether the model quantizes its activations.
    """

    windows: Sequence[WindowScores]
    present_names: Sequence[str]
    cache_dtypes: Sequence[str]
    spell: Callable[[Sequence[int]], str]
    rounds_activations: bool


class _Place(NamedTuple):
    """The number of a window, the number of one of its decoded tokens, and the divergence there."""

    window: int
    step: int
    divergence: float


class _Choices(NamedTuple):
    """The word that a writer would choose after each decoded token of a window, and the probability of that word."""

    writer: str
    tokens: Array
    probabilities: Array


def explain_kl(text: DecodedText, original_text: DecodedText) -> list[str]:
    """Write the places at which a model's predictions are furthest from the original's."""
    lines = ["Where the model is furthest from the original:"]
    for place in _find_worst_places([window.kl for window in text.windows]):
        original_window = original_text.windows[place.window]
        window = text.windows[place.window]
        original = _Choices("the original", original_window.top, original_window.top_probability)
        changed = _Choices("this model", window.top, window.top_probability)
        lines += _format_place(text, place, original, changed)
    return lines


def explain_cache_kl(text: DecodedText) -> list[str]:
    """Write the places at which cached decoding is furthest from the full pass, and what is known of the cache."""
    if not text.cache_dtypes:
        return []
    lines = ["Where decoding through the cache is furthest from one full pass:"]
    for place in _find_worst_places([window.cache_kl for window in text.windows]):
        window = text.windows[place.window]
        full_pass = _Choices("the full pass", window.full_pass_top, window.full_pass_probability)
        cached = _Choices("cached decoding", window.top, window.top_probability)
        lines += _format_place(text, place, full_pass, cached)
    lines.append(f"The model declares a cache in {' and '.join(text.cache_dtypes)}.")
    first_wrong_output = _find_first_wrong_output(text)
    if first_wrong_output:
        lines.append(
            f"The first part of the cache that differs is {first_wrong_output!r}, so the fault is in that layer or "
            "just before it."
        )
    return lines


def preview_worst_places(
    text: DecodedText, original_text: DecodedText | None, model: str, count: int
) -> list[SamplePreview]:
    """Return the places at which a model is furthest from the original, or the original from its own full pass."""
    previews = []
    divergences = [window.cache_kl if original_text is None else window.kl for window in text.windows]
    for place in _find_worst_places(divergences, count):
        if place.divergence < _MIN_PREVIEWED_KL:
            break
        window = text.windows[place.window]
        reference = _Choices("the full pass", window.full_pass_top, window.full_pass_probability)
        if original_text is not None:
            original_window = original_text.windows[place.window]
            reference = _Choices(ORIGINAL, original_window.top, original_window.top_probability)
        both_choices = (reference, _Choices(model, window.top, window.top_probability))
        predictions = [Prediction(choices.writer, _describe_choice(text, place, choices)) for choices in both_choices]
        name = f"the next word in window {place.window}, with a KL of {format_number(place.divergence, _KL_DIGITS)}"
        previews.append(SamplePreview(name, predictions, text=f"…{_spell_words_before(text, place)}"))
    return previews


def _find_worst_places(divergences_by_window: Sequence[Array], count: int = _SHOWN_PLACES) -> list[_Place]:
    places = []
    for window, divergences in enumerate(divergences_by_window):
        for step in np.argsort(-divergences, kind="stable")[:count].tolist():
            places.append(_Place(window, step, float(divergences[step])))
    places.sort(key=lambda place: -place.divergence)
    return places[:count]


def _format_place(text: DecodedText, place: _Place, first: _Choices, second: _Choices) -> list[str]:
    """Write a place as two lines: the words up to it, and what the two writers would put next."""
    divergence = format_number(place.divergence, _KL_DIGITS)
    next_words = [f"{choices.writer} writes {_describe_choice(text, place, choices)}" for choices in (first, second)]
    return [f"  KL {divergence} after {_quote(_spell_words_before(text, place))}", f"    {', and '.join(next_words)}"]


def _spell_words_before(text: DecodedText, place: _Place) -> str:
    window = text.windows[place.window]
    end = len(window.tokens) - len(window.top) + place.step + 1
    return text.spell(window.tokens[max(end - _SHOWN_TOKENS_BEFORE, 0) : end].tolist())


def _describe_choice(text: DecodedText, place: _Place, choices: _Choices) -> str:
    word = text.spell([int(choices.tokens[place.step])])
    return f"{_quote(word)} ({choices.probabilities[place.step]:.0%})"


def _quote(words: str) -> str:
    """Put text in double quotes, with its line breaks as escapes."""
    return json.dumps(words, ensure_ascii=False)


def _find_first_wrong_output(text: DecodedText) -> str | None:
    """Return the first present output that decoding left different from the full pass, or None if there is none."""
    if not text.present_names:
        return None
    errors = np.mean([window.cache_errors for window in text.windows], axis=0)
    threshold = max(_MIN_CACHE_ERROR, _MIN_SHARE_OF_WORST_ERROR * errors.max())
    for name, error in zip(text.present_names, errors, strict=True):
        if error > threshold:
            return name
    return None
