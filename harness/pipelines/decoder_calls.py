"""The calls with which the decoder of an export reads one token after another, in each form that optimum writes.

| form                        | first token                    | later tokens                            |
|-----------------------------|--------------------------------|-----------------------------------------|
| two files                   | `decoder`                      | `decoder_with_past`, with the cache     |
| merged                      | `decoder`, with an empty cache | `decoder`, with the cache               |
| stateful IR                 | `decoder`                      | `decoder`, which has kept its own cache |
| one file that has no cache  | `decoder`                      | `decoder`, with all the tokens again    |
"""

from collections.abc import Mapping

import numpy as np

from harness.core.batch import Outputs
from harness.core.errors import HarnessError
from harness.core.tensors import Port
from harness.data.sample import Array, Tensors
from harness.language.layout import USE_CACHE_BRANCH
from harness.pipelines.driver import Part
from harness.pipelines.exports import DECODER, DECODER_WITH_PAST

_PAST_PREFIX = "past_key_values"
_PRESENT_PREFIX = "present"


class DecoderCalls:
    """The decoding of one sample.

    Args:
        parts: The parts of the export.
        hidden_states: What the encoder made of the sample.
        encoder_mask: The mask of the encoder's input.
    """

    def __init__(self, parts: Mapping[str, Part], hidden_states: Array, encoder_mask: Array) -> None:
        self._first_part = parts[DECODER]
        self._later_part = parts.get(DECODER_WITH_PAST, self._first_part)
        self._encoder_inputs = {"encoder_hidden_states": hidden_states, "encoder_attention_mask": encoder_mask}
        self._tokens: list[int] = []
        self._cache: Tensors = {}
        later_signature = self._later_part.signature
        self._is_stateful = bool(later_signature.state)
        has_past_inputs = any(port.name.startswith(_PAST_PREFIX) for port in later_signature.inputs)
        self._has_cache = self._is_stateful or has_past_inputs

    def read(self, token: int) -> Array:
        """Give the decoder one more token, and return its logits for the next."""
        is_first = not self._tokens
        self._tokens.append(token)
        part = self._first_part if is_first else self._later_part
        feed = self._make_feed(part, is_first)
        if self._is_stateful and not is_first:
            outputs = part.resume(feed)
        else:
            outputs = part(feed)
        self._keep_cache(outputs, is_first)
        logits = outputs.get("logits", outputs[0])
        return np.asarray(logits[0, -1], np.float32)

    def _make_feed(self, part: Part, is_first: bool) -> Tensors:
        length = len(self._tokens)
        start = length - 1 if self._has_cache else 0
        positions = np.arange(start, length)
        mask = np.ones((1, length), np.int64)
        known_inputs = {
            **self._encoder_inputs,
            **self._cache,
            "input_ids": np.array([self._tokens[start:]]),
            "attention_mask": mask,
            "decoder_attention_mask": mask,
            "cache_position": positions,
            "position_ids": positions[np.newaxis],
            "beam_idx": np.zeros(1, np.int32),
            USE_CACHE_BRANCH: np.array([not is_first]),
        }
        feed = {}
        for port in part.signature.inputs:
            if port.name in known_inputs:
                feed[port.name] = known_inputs[port.name]
            elif is_first and port.name.startswith(_PAST_PREFIX):
                feed[port.name] = _make_empty_cache(port)
            else:
                raise HarnessError(
                    f"The part {part.name!r} takes the input {port.name!r}, which the built-in pipeline cannot supply.",
                    "Export the model again with optimum, or give the suite a `pipeline` function.",
                )
        return feed

    def _keep_cache(self, outputs: Outputs, is_first: bool) -> None:
        for name, values in outputs.items():
            # The keys and values of the encoder's states are computed once. A merged decoder later gives dummies.
            is_dummy = ".encoder." in name and not is_first
            if name.startswith(_PRESENT_PREFIX) and not is_dummy:
                self._cache[_PAST_PREFIX + name.removeprefix(_PRESENT_PREFIX)] = values


def _make_empty_cache(port: Port) -> Array:
    """Make the keys or values of no tokens, which are [batch, heads, tokens, head size]."""
    shape = [size or 1 for size in port.shape or (1, 1, 1, 1)]
    shape[-2] = 0
    return np.zeros(shape, np.float32)
