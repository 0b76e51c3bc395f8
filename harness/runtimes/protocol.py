"""What a runtime is."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

from numpy.typing import NDArray

# From the inputs by name to the outputs, in the model's order.
Session = Callable[[Mapping[str, NDArray[Any]]], Sequence[NDArray[Any]]]


class Runtime(Protocol):
    """`name` goes into test ids and file names. `formats` holds "onnx", "ir" or both."""

    @property
    def name(self) -> str: ...

    @property
    def formats(self) -> tuple[str, ...]: ...

    def load(self, path: Path) -> Session: ...
