"""The driver that runs a pipeline's function on one sample, in the process that has loaded its parts."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from harness.core.batch import Outputs, Pipeline
from harness.core.errors import HarnessError, wrap_errors
from harness.core.tensors import Port, Signature, resolve_aliases
from harness.core.text import did_you_mean, format_shape, quote_names
from harness.data.fitting import convert_to_port_type
from harness.data.sample import Array, Inputs, Tensors, as_outputs
from harness.runtimes.protocol import Session

# A function that is shown the name of a part and its feed, before each call of it.
CallWatcher = Callable[[str, Tensors], None]

# The key in a feed of a sample's only array, if that has no name.
_UNNAMED = ""


class Part:
    """One loaded part of a pipeline, as a function from its inputs by name to its outputs by name.

    Args:
        name: Its name in the pipeline.
        session: The loaded model.
        signature: Its inputs and outputs.
        on_call: A function that is shown each call.
    """

    def __init__(self, name: str, session: Session, signature: Signature, on_call: CallWatcher) -> None:
        self.name = name
        self.signature = signature
        self._session = session
        self._on_call = on_call

    def __call__(self, inputs: Mapping[str, Array]) -> Outputs:
        return self._run(self._session, inputs)

    def resume(self, inputs: Mapping[str, Array]) -> Outputs:
        """Call a stateful IR with the state that the call before left."""
        resume = getattr(self._session, "resume", None)
        if resume is None:
            raise HarnessError(f"The runtime cannot keep the state of the part {self.name!r}.", "Run it on OpenVINO.")
        return self._run(resume, inputs)

    def _run(self, call: Session, inputs: Mapping[str, Array]) -> Outputs:
        if isinstance(inputs, Mapping):
            inputs = resolve_aliases(inputs, self.signature.inputs)
        feed = {port.name: self._fit_input(inputs, port) for port in self.signature.inputs}
        self._on_call(self.name, feed)
        with wrap_errors(f"The part {self.name!r} failed", "Check what the pipeline gives it."):
            outputs = call(feed)
        # The outputs are copied, because a runtime may fill the same buffers again at its next call.
        return Outputs({name: np.array(output) for name, output in zip(self.signature.outputs, outputs, strict=True)})

    def _fit_input(self, inputs: Mapping[str, Array], port: Port) -> Array:
        """Return one input in the type that the part takes. It is copied only if need be, since a cache is large."""
        if not isinstance(inputs, Mapping) or port.name not in inputs:
            given = quote_names(inputs) if isinstance(inputs, Mapping) else f"a {type(inputs).__name__}"
            raise HarnessError(
                f"The part {self.name!r} needs the input {port.name!r}, and the pipeline gave it {given}.",
                f"Give it a dict with {quote_names(other.name for other in self.signature.inputs)}. "
                "If the function has not changed, check that the part is the right file.",
            )
        array = np.asarray(inputs[port.name])
        converted = convert_to_port_type(array, port, copy=False)
        if converted is None or not port.admits(array.shape):
            declared_shape = "any shape" if port.shape is None else format_shape(port.shape)
            raise HarnessError(
                f"The input {port.name!r} of the part {self.name!r} takes {port.dtype} {declared_shape}, "
                f"and the pipeline gave it {array.dtype.name} {format_shape(array.shape)}.",
                "Give it that type and shape. A sample has no batch axis, and `x[None]` adds one.",
            )
        return converted


class SampleInputs(Mapping[str, Array]):
    """The inputs of one sample, by name or by position. A sample's only array answers to any name if it has none."""

    def __init__(self, feed: Tensors, default_name: str) -> None:
        self._is_unnamed = _UNNAMED in feed
        self._arrays = {name or default_name: array for name, array in feed.items()}

    def __getitem__(self, key: str | int) -> Array:
        if isinstance(key, int):
            return list(self._arrays.values())[key]
        if self._is_unnamed:
            return self[0]
        if key not in self._arrays:
            raise _UnknownNameError(f"The sample has no input {key!r}.", did_you_mean(key, self._arrays))
        return self._arrays[key]

    def __contains__(self, key: object) -> bool:
        return key in self._arrays

    def __iter__(self) -> Iterator[str]:
        return iter(self._arrays)

    def __len__(self) -> int:
        return len(self._arrays)


class _UnknownNameError(HarnessError, KeyError):
    """The error for an unknown part or input. It is a `KeyError` too, because `get` relies on that."""


class _Parts(dict[str, Part]):
    def __missing__(self, name: str) -> Part:
        raise _UnknownNameError(f"The model has no part {name!r}.", did_you_mean(str(name), self))


@dataclass(frozen=True)
class PipelineDriver:
    """The driver of a pipeline. Its feed is one sample with no batch axis, and its result is arrays by name.

    Attributes:
        function: The pipeline's function.
        signatures: The signature of each part by name, in the user's order.
    """

    function: Pipeline
    signatures: Mapping[str, Signature]

    def __call__(self, sessions: Mapping[str, Session], feed: Tensors) -> Tensors:
        return self.run(sessions, feed, on_call=lambda name, feed: None)

    def run(self, sessions: Mapping[str, Session], feed: Tensors, on_call: CallWatcher) -> Tensors:
        """Call the function on a sample, and show `on_call` each call of a part."""
        parts = _Parts()
        for name, signature in self.signatures.items():
            parts[name] = Part(name, sessions[name], signature, on_call)
        # The function gets copies, because it may work in place.
        inputs = self.name_inputs({name: array.copy() for name, array in feed.items()})
        with wrap_errors("`pipeline` failed", "Fix it. It gets the parts, and one sample with no batch axis."):
            result = self.function(parts, inputs)
        return as_outputs(result, "`pipeline`", "this sample")

    def make_feed(self, inputs: Inputs) -> Tensors:
        """Return a sample's inputs as a feed. Several arrays with no names get those of the first part's inputs."""
        if isinstance(inputs, Mapping):
            return dict(inputs)
        if not isinstance(inputs, tuple):
            return {_UNNAMED: inputs}
        names = self._first_input_names
        if len(names) != len(inputs):
            names = [f"input_{position}" for position in range(len(inputs))]
        return dict(zip(names, inputs, strict=True))

    def name_inputs(self, feed: Tensors) -> SampleInputs:
        """Return a feed as the function gets it, and as `postprocess` and `decode` do."""
        return SampleInputs(feed, default_name=next(iter(self._first_input_names), "input"))

    @property
    def _first_input_names(self) -> list[str]:
        first_signature = next(iter(self.signatures.values()))
        return [port.name for port in first_signature.inputs]
