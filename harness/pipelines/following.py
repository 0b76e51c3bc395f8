"""A run of an encoder and a decoder that keeps the scores of every token, and can follow the tokens of another model.

After one other token, two models write texts that have little to do with each other. If the second reads the first's
tokens, their scores can be compared at every step.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from harness.data.sample import Array, Tensors
from harness.pipelines.driver import Part
from harness.pipelines.generation import GreedyGeneration, to_log_probabilities

# The input with the tokens to follow, and the output with the model's own choice at each step.
CHOICES = "choices"
LOG_PROBABILITIES = "log_probabilities"
_MAX_STEPS = 64


@dataclass(frozen=True)
class ScoredGeneration:
    """A pipeline's function that writes freely, unless its inputs have `CHOICES` to follow."""

    generation: GreedyGeneration

    def __call__(self, parts: Mapping[str, Part], inputs: Mapping[str, Array]) -> Tensors:
        settings = self.generation.settings
        encoder_inputs = dict(inputs)
        given_choices = encoder_inputs.pop(CHOICES, None)
        decoder, logits = self.generation.start(parts, encoder_inputs)
        max_steps = min(_MAX_STEPS, settings.max_length - len(settings.prompt))
        if given_choices is not None:
            max_steps = len(given_choices)
        choices: list[int] = []
        scores = []
        while True:
            step = len(choices)
            choices.append(self.generation.choose_token(logits, is_first=step == 0))
            scores.append(to_log_probabilities(logits))
            token = choices[step] if given_choices is None else int(given_choices[step])
            if token in settings.end_tokens or len(choices) >= max_steps:
                return {CHOICES: np.array(choices, np.int64), LOG_PROBABILITIES: np.stack(scores)}
            logits = decoder.read(token)
