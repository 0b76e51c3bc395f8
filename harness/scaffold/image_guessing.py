"""The guess of `harness init` at the preprocessing of images, from the shape of the model's input and its task."""

from pathlib import Path
from typing import Any

from harness.core.errors import HarnessError
from harness.core.tensors import Port
from harness.core.text import display_path, format_shape
from harness.data.readers.images import IMAGENET_MEAN, IMAGENET_STD, guess_image_options
from harness.scaffold.output_guessing import guess_decoder
from harness.scaffold.source import SuiteSource

# The size at which a detector or a segmenter with a free height and width is run.
_FREE_SIDE = 640
_IMAGENET_SCALING = {"mean": IMAGENET_MEAN, "std": IMAGENET_STD}


def guess_classifier_options(suite_source: SuiteSource, path: Path) -> dict[str, Any]:
    """Return the options for a model that looks at the middle of a photograph, and note the guess at its scaling."""
    options = _guess_by_shape(suite_source, path, free_side=None)
    is_grey = "channels" in options  # Colour is the default, so only grey images need that option.
    if not is_grey:
        options |= _IMAGENET_SCALING
    note_scaling(suite_source, options)
    return options


def guess_whole_image_options(suite_source: SuiteSource, path: Path) -> dict[str, Any]:
    """Return the options that stretch an image to the model's input, so that nothing of it is cut off."""
    options = _guess_by_shape(suite_source, path, _FREE_SIDE)
    if "crop" in options:
        side = options.pop("crop")
        options["resize"] = (side, side)
    return options


def guess_detector_options(suite_source: SuiteSource, path: Path) -> dict[str, Any]:
    """Return the options that are usual for the family of a detector, and note the guess at its scaling."""
    options = guess_whole_image_options(suite_source, path)
    decoder = guess_decoder(suite_source.model)
    if decoder is not None and decoder.uses_letterbox:
        options["letterbox"] = True
    if decoder is not None and decoder.class_name == "Detr":
        options |= _IMAGENET_SCALING
    note_scaling(suite_source, options)
    return options


def note_scaling(suite_source: SuiteSource, options: dict[str, Any]) -> None:
    """Tell the user which scaling of the pixels was guessed."""
    scaling = "ImageNet's" if "mean" in options else "from 0 to 1"
    suite_source.notes.append(f"The images' scaling is a guess: {scaling}. Make it that of the model's training.")


def _guess_by_shape(suite_source: SuiteSource, path: Path, free_side: int | None) -> dict[str, Any]:
    ports = suite_source.model.signature.inputs
    options = None
    if len(ports) == 1:
        options = guess_image_options(_fill_free_sizes(ports[0].shape, free_side))
    if options is None:
        inputs = ", ".join(_describe_input(port) for port in ports) or "no input"
        raise HarnessError(
            f"{display_path(path)} is read as a folder of images, but the model takes {inputs}. "
            "Images need a single input with four dimensions and 1 or 3 channels.",
            "Give an .npz file.",
        )
    return options


def _fill_free_sizes(shape: tuple[int | None, ...] | None, side: int | None) -> tuple[int | None, ...] | None:
    """Give a shape this height and width where it has none. optimum leaves even the channels free."""
    if shape is None or shape[1:] == (None, None, None):
        shape = (None, 3, None, None)
    return tuple(size or side for size in shape)


def _describe_input(port: Port) -> str:
    if port.shape is None:
        return repr(port.name)
    return f"{port.name!r} {format_shape(port.shape)}"
