"""The form in which one sample travels from a dataset to a model, and the digest that identifies it."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import xxhash
from numpy.typing import NDArray

from harness.core.errors import HarnessError

Array = NDArray[Any]
# Arrays by the names of their tensors, such as the inputs of one call of a model.
Tensors = dict[str, Array]
# The inputs of a sample: arrays by name, arrays by position, or one array for a model that has one input.
Inputs = Mapping[str, Array] | tuple[Array, ...] | Array
# The right answer for a sample: an array, which may hold text, or arrays by name, such as the boxes in an image.
Label = Array | Mapping[str, Array]


@dataclass(frozen=True)
class Sample:
    """The inputs of one example, and its label if it has one.

    Attributes:
        inputs: The arrays for the model, after any preprocessing. They usually have no batch axis.
        label: The right answer, or None.
        stored_digest: A digest of the sample and its label before any preprocessing. The dataset's fingerprint is
            made of these digests.
        origin: The words by which messages call the sample, such as "line 3 of reviews.csv".
    """

    inputs: Inputs
    label: Label | None
    stored_digest: bytes
    origin: str


def is_text(array: Array) -> bool:
    """Return whether an array holds NumPy strings, of characters or of bytes."""
    return array.dtype.kind in "US"


def as_array(value: object, what: str) -> Array:
    """Convert a value from a user's code to an array of numbers or text. `what` starts the error's sentence."""
    try:
        array = np.asarray(value)
    except (ValueError, TypeError):
        array = None
    if array is None or array.dtype.hasobject:
        raise HarnessError(
            f"{what} is a {type(value).__name__}, which is not an array of numbers or text.",
            "A sample is `inputs` or `(inputs, label)`: a tuple, not a list. Inputs are an array, or a dict of them.",
        )
    return array


def as_inputs(value: object, origin: str) -> Inputs:
    """Convert a dict, a tuple or a single value from a user's code to arrays. `origin` names the sample in errors."""
    if isinstance(value, Mapping):
        return {name: as_array(part, f"The input {name!r} of {origin}") for name, part in value.items()}
    if isinstance(value, tuple):
        return tuple(as_array(part, f"An input of {origin}") for part in value)
    return as_array(value, f"The input of {origin}")


def as_outputs(result: object, function: str, origin: str) -> Tensors:
    """Convert what a user's function gave for a sample to arrays by name. What is not a dict gets the name "output"."""
    values_by_name = result if isinstance(result, Mapping) else {"output": result}
    arrays = {}
    for name, values in values_by_name.items():
        # A tuple is several results with no names, which NumPy would merge into one array.
        if isinstance(name, str) and name and not isinstance(values, tuple):
            with suppress(ValueError):  # NumPy refuses rows of different lengths.
                arrays[name] = np.asarray(values)
    holds_objects = any(array.dtype.hasobject for array in arrays.values())
    if not arrays or len(arrays) < len(values_by_name) or holds_objects:
        raise HarnessError(
            f"{function} gave a {type(result).__name__} for {origin}, which is not arrays by name.",
            "Return one array, number or text, or a dict of them.",
        )
    return arrays


def copy_label(value: object, origin: str) -> Label:
    """Convert a label from a user's code to arrays. They are copies, since a loader may fill the same buffer again."""
    if isinstance(value, Mapping):
        return {str(name): as_array(part, f"{name!r} in the label of {origin}").copy() for name, part in value.items()}
    return as_array(value, f"The label of {origin}").copy()


def to_object_array(entries: Sequence[object]) -> Array:
    """Return an array with one Python object for each sample. NumPy would merge entries that are sequences."""
    return np.fromiter(entries, dtype=object, count=len(entries))


def digest_sample(inputs: Inputs, label: Label | None) -> bytes:
    """Return a digest of the types, shapes and values of a sample's inputs and label.

    The names of the inputs are left out, because renaming a model's input changes no data. Stored baselines depend on
    this digest, so it must never change.
    """
    if isinstance(inputs, Mapping):
        digests = sorted(map(_digest_array, inputs.values()))
    elif isinstance(inputs, tuple):
        digests = [_digest_array(array) for array in inputs]
    else:
        digests = [_digest_array(inputs)]
    if isinstance(label, Mapping):
        for name in sorted(label):
            digests.append(name.encode() + _digest_label_array(label[name]))
    elif label is not None:
        digests.append(_digest_label_array(label))
    return xxhash.xxh3_128_digest(b"".join(digests))


def _digest_label_array(array: Array) -> bytes:
    if array.dtype.kind in "iu":
        # NumPy makes a Python int 32 bits wide on some systems and 64 on others.
        array = array.astype(np.int64)
    return _digest_array(array)


def _digest_array(array: Array) -> bytes:
    hasher = xxhash.xxh3_128(f"{array.dtype.str}{array.shape}".encode())
    # The same bytes, without a copy where the array's memory can be read as it is.
    is_plain_memory = array.flags.c_contiguous and array.dtype.kind in "fiu"
    hasher.update(array.data if is_plain_memory else array.tobytes())
    return hasher.digest()
