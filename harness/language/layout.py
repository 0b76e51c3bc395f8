"""The layout of a decoder, which says what each of its inputs and outputs is for.

A decoder keeps a key and a value for each layer and token, so that it need not read earlier tokens again. That *cache*
is in one of two places. Either each *past* input is fed what a *present* output gave in the call before, or the model
is a stateful IR, whose runtime keeps the cache as its *state*. A decoder may also have been exported with no cache.
"""

import re
from dataclasses import dataclass

from harness.core.errors import HarnessError
from harness.core.tensors import Port, Signature, count_stored_bytes
from harness.core.text import format_shape, quote_names
from harness.data.batching import find_fixed_batch
from harness.language.companions import DecoderConfig, read_decoder_config
from harness.models.file import ModelFile

TOKENS = "input_ids"
MASK = "attention_mask"
POSITIONS = "position_ids"
# A merged export has one graph for the first call and one for the others. This input chooses the second.
USE_CACHE_BRANCH = "use_cache_branch"
# A stateful IR reorders the rows of its state by this input, for beam search.
BEAM_INDEX = "beam_idx"
_DERIVED_INPUTS = (MASK, POSITIONS, USE_CACHE_BRANCH, BEAM_INDEX)

_PAST = re.compile("past_key_values|past")
_PRESENT = re.compile("present_key_values|present")
# A cache tensor is [batch, heads, tokens, head size]. Some exports stack a key and its value on a first axis of 2.
_USUAL_RANK = 4


@dataclass(frozen=True)
class CacheTensor:
    """One tensor of a decoder's cache, such as the keys of one layer.

    Attributes:
        name: The name of the past input, or of the variable of the state.
        output: The name of the present output, or None for a variable.
        dtype: The type of its elements, as the model declares it.
        token_shape: Its shape for one token of one sample.
        batch_axis: The axis that counts the samples.
        token_axis: The axis that counts the tokens.
    """

    name: str
    output: str | None
    dtype: str
    token_shape: tuple[int, ...]
    batch_axis: int
    token_axis: int

    def get_shape(self, rows: int, tokens: int) -> tuple[int, ...]:
        """Return its shape when it holds so many tokens for each of so many samples."""
        shape = list(self.token_shape)
        shape[self.batch_axis] = rows
        shape[self.token_axis] = tokens
        return tuple(shape)

    @property
    def bytes_per_token(self) -> int:
        """The size of one token's part."""
        return count_stored_bytes(self.dtype, self.token_shape)


@dataclass(frozen=True)
class DecoderLayout:
    """How a decoder is called.

    Attributes:
        signature: All of the model's inputs and outputs.
        past: The tensors of the cache that are inputs.
        state: The tensors of the cache that the runtime keeps.
        max_positions: The most tokens that the model was made for, if its configuration tells.
        unfed_past: The names of the past inputs that cannot be supplied, each with the reason.
    """

    signature: Signature
    past: tuple[CacheTensor, ...]
    state: tuple[CacheTensor, ...]
    max_positions: int | None
    unfed_past: tuple[tuple[str, str], ...] = ()

    @property
    def cache(self) -> tuple[CacheTensor, ...]:
        """All tensors of the cache."""
        return self.past + self.state

    @property
    def supplied_inputs(self) -> set[str]:
        """The names of the inputs that follow from the tokens, so that the data need not have them."""
        names = {port.name for port in self.signature.inputs if port.name in _DERIVED_INPUTS}
        return names | {tensor.name for tensor in self.past}

    @property
    def required_inputs(self) -> tuple[Port, ...]:
        """The inputs that only the data can give: the tokens, and any input whose purpose is not known."""
        supplied_inputs = self.supplied_inputs
        return tuple(port for port in self.signature.inputs if port.name not in supplied_inputs)

    @property
    def result_positions(self) -> list[int]:
        """The positions of the outputs that are results, as opposed to the cache."""
        present_names = {tensor.output for tensor in self.past}
        positions = []
        for position, name in enumerate(self.signature.outputs):
            if name not in present_names and not _PRESENT.match(name):
                positions.append(position)
        return positions

    @property
    def logits_position(self) -> int:
        """The position of the output that scores the next token."""
        if "logits" in self.signature.outputs:
            return self.signature.outputs.index("logits")
        return self.result_positions[0]

    def require_whole_cache(self, title: str) -> None:
        """Refuse a model that has a past input which cannot be supplied. `title` is what messages call the model."""
        if not self.unfed_past:
            return
        name, reason = self.unfed_past[0]
        raise HarnessError(
            f"The cache input {name!r} of {title} cannot be supplied, because {reason}.",
            "Put the exporter's config.json or genai_config.json beside the model, or export it again with a cache "
            "that grows. To gate only a full pass, give each sample an empty cache with "
            f"`.map(lambda inputs: {{**inputs, {name!r}: ...}})`, and use neither Decoding nor a context.",
        )


def find_cached_decoder(model: ModelFile) -> DecoderLayout | None:
    """Return the layout of a model if it is a decoder that has a cache, and otherwise None."""
    signature = model.signature
    input_names = [port.name for port in signature.inputs]
    has_past_inputs = bool(list_past_inputs(signature))
    has_results = not all(_PRESENT.match(name) for name in signature.outputs)
    if TOKENS not in input_names or not has_results or not (has_past_inputs or signature.state):
        return None
    return _make_layout(model)


def list_supplied_inputs(model: ModelFile) -> set[str]:
    """Return the names of those inputs of any model that the data may leave out."""
    layout = find_cached_decoder(model)
    if layout is None:
        return set()
    return layout.supplied_inputs


def require_decoder(model: ModelFile, title: str, purpose: str) -> DecoderLayout:
    """Return the layout of a decoder, with a cache or without.

    Args:
        model: The model.
        title: What messages call it.
        purpose: What needs the decoder, as the start of a sentence, such as "checks.Decoding".
    """
    input_names = [port.name for port in model.signature.inputs]
    if TOKENS not in input_names:
        raise HarnessError(
            f"{purpose} is for a language model with the input {TOKENS!r}, and {title} takes "
            f"{quote_names(input_names) or 'none'}.",
            "Leave it out, or export the model with the usual names.",
        )
    layout = _make_layout(model)
    layout.require_whole_cache(title)
    fixed_batch = find_fixed_batch(layout.required_inputs) or 1
    if fixed_batch > 1:
        raise HarnessError(
            f"{purpose} needs a model that takes one sample at a time, and {title} fixes its batch at {fixed_batch}.",
            "Leave it out, or export the model with a free batch.",
        )
    return layout


def is_causal_language_model(model: ModelFile) -> bool:
    """Return whether a model predicts the next token, by its signature or else by its configuration."""
    signature = model.signature
    if "logits" not in signature.outputs or not any(port.name == TOKENS for port in signature.inputs):
        return False
    return find_cached_decoder(model) is not None or read_decoder_config(model.path).is_causal


def _make_layout(model: ModelFile) -> DecoderLayout:
    signature = model.signature
    config = read_decoder_config(model.path)
    past_ports = list_past_inputs(signature)
    present_names = _find_present_outputs(past_ports, signature)
    past = []
    unfed_past = []
    for port in past_ports:
        tensor = _describe_cache_tensor(port, present_names.get(port.name), config)
        if port.name not in present_names:
            unfed_past.append((port.name, "no output gives its next value"))
        elif tensor is None:
            unfed_past.append((port.name, _explain_unknown_shape(port)))
        else:
            past.append(tensor)
    # A variable that does not grow with the tokens is no part of the cache, and the runtime takes care of it.
    state = [_describe_cache_tensor(port, None, config) for port in signature.state]
    return DecoderLayout(signature, tuple(past), tuple(filter(None, state)), config.max_positions, tuple(unfed_past))


def list_past_inputs(signature: Signature) -> list[Port]:
    """Return the past inputs: those that are named so, or else those that look like keys and values."""
    named_ports = [port for port in signature.inputs if _PAST.match(port.name)]
    if named_ports or "logits" not in signature.outputs:
        return named_ports
    ports = [port for port in signature.inputs if port.shape and len(port.shape) == _USUAL_RANK]
    come_in_pairs = len(ports) % 2 == 0 and len({(port.dtype, port.shape) for port in ports}) == 1
    if come_in_pairs and len(signature.outputs) == len(ports) + 1 and None in (ports[0].shape or ())[1:]:
        return ports
    return []


def _find_present_outputs(past_ports: list[Port], signature: Signature) -> dict[str, str]:
    """Return the output for each past input that has one: that whose name has the same ending, or else by order."""
    present_names = [name for name in signature.outputs if _PRESENT.match(name)]
    present_by_ending = {_PRESENT.sub("", name, count=1): name for name in present_names}
    pairs = {}
    for port in past_ports:
        ending = _PAST.sub("", port.name, count=1)
        if ending in present_by_ending:
            pairs[port.name] = present_by_ending[ending]
    if pairs:
        return pairs
    if not present_names and "logits" in signature.outputs:
        present_names = [name for name in signature.outputs if name != "logits"]
    if len(present_names) != len(past_ports):
        return {}
    return {port.name: name for port, name in zip(past_ports, present_names, strict=True)}


def _explain_unknown_shape(port: Port) -> str:
    if port.shape is not None and None not in port.shape[1:]:
        return f"its shape {format_shape(port.shape)} does not grow with the tokens"
    return "neither its shape nor a configuration beside the model gives the number and size of its heads"


def _describe_cache_tensor(port: Port, output: str | None, config: DecoderConfig) -> CacheTensor | None:
    """Work out the axes of a cache tensor. Return None if it does not grow with the tokens, or a size is not known."""
    if port.shape is None:
        return None
    sizes = list(port.shape)
    batch_axis = max(len(sizes) - _USUAL_RANK, 0)
    free_axes = [axis for axis, size in enumerate(sizes) if size is None and axis != batch_axis]
    if len(free_axes) == 1:
        token_axis = free_axes[0]
    elif len(sizes) >= _USUAL_RANK and sizes[-2] is None:
        token_axis = len(sizes) - 2
        sizes[-3] = sizes[-3] or config.cache_heads
        sizes[-1] = sizes[-1] or config.head_size
    else:
        return None
    sizes[batch_axis] = 1
    sizes[token_axis] = 1
    known_sizes = tuple(size for size in sizes if size is not None)
    if len(known_sizes) < len(sizes):
        return None
    return CacheTensor(port.name, output, port.dtype, known_sizes, batch_axis, token_axis)
