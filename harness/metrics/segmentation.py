"""The metric of models that give a class for each pixel: the mean intersection over union (IoU)."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from harness.core.batch import Outputs
from harness.core.errors import DeclarationError, HarnessError
from harness.core.observation import Itemized
from harness.core.text import format_shape, quote_names
from harness.data.placement import find_image_size
from harness.data.readers.masks import IGNORED_CLASS
from harness.data.sample import Array, to_object_array
from harness.metrics.decoding import DecodingMetric
from harness.metrics.summary import ITEM_DECIMALS, InputsByIndex, Summary, blame_sample, get_no_inputs, name_classes

_MAX_CLASSES = 1 << 16
# An axis that is shorter than both others by more than this factor is plainly that of the classes.
_PLAIN_FACTOR = 4
_DECODE_REMEDY = "Return a class for each pixel, as whole numbers or booleans of [height, width]."


@dataclass(frozen=True)
class _PixelCounts:
    """The parts of one image's confusion matrix that IoU needs.

    Attributes:
        by_class: Three rows with a column for each class: the pixels that are right, labelled and predicted.
        ignored: The number of pixels that do not count.
    """

    by_class: Array
    ignored: int


@dataclass(frozen=True)
class MeanIoU(DecodingMetric):
    """The mean IoU of the classes, from one confusion matrix over all pixels of all images.

    Its figure is `miou`, which by default may drop by 0.005. The mean is over the classes that occur in a mask or a
    prediction. A baseline also has the IoU of each, and a failure names those that lost most. Each mask is resized to
    its prediction by nearest neighbour, and its pixels of 255 do not count.

    Args:
        decode: A function of one sample's `outputs` and `inputs` that returns a class for each pixel. Booleans are the
            classes 0 and 1. The default reads a model's only output, which has classes or a score for each class.
        classes: The names of the classes, for messages. A mask may then have no other class.

    Example:
        >>> from harness import checks, metrics
        >>> metric = metrics.MeanIoU(decode=lambda outputs, inputs: outputs[0] > 0.5, classes=["background", "person"])
        >>> check = checks.Accuracy(metric)
    """

    classes: Sequence[str] = field(default=(), kw_only=True)

    name: ClassVar[str] = "miou"

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.classes, list | tuple) or not all(isinstance(name, str) for name in self.classes):
            raise DeclarationError(f"classes is {self.classes!r}.", "Give a list of names.")

    def score(self, outputs: Outputs, labels: Array, inputs: InputsByIndex = get_no_inputs) -> Array:
        """Return a record for each sample of a batch, with its counts of pixels."""
        counts = []
        for index, label in enumerate(labels):
            with blame_sample(index):
                prediction = self._segment(outputs, index, inputs)
                mask = _resize_mask(_read_mask(label), prediction.shape)
                self._require_known_classes(mask, prediction, outputs)
                counts.append(_count_pixels(mask, prediction))
        return to_object_array(counts)

    def predict(self, outputs: Outputs, labels: Array | None, inputs: InputsByIndex = get_no_inputs) -> Array:
        """Return the class of each pixel of each sample of a batch."""
        predictions = []
        for index in range(len(outputs[0])):
            with blame_sample(index):
                predictions.append(self._segment(outputs, index, inputs))
        return to_object_array(predictions)

    def summarize(self, scores: Array) -> Summary:
        """Compute the figure, and the IoU of each class."""
        totals = np.zeros((3, max(counts.by_class.shape[1] for counts in scores)), np.int64)
        for counts in scores:
            totals[:, : counts.by_class.shape[1]] += counts.by_class
        right, labelled, predicted = totals
        if not labelled[1:].any() and any(counts.ignored for counts in scores):
            raise HarnessError(
                f"The masks have no class but 0, since their pixels of {IGNORED_CLASS} do not count.",
                f"For masks in black and white, give data.Masks relabel={{{IGNORED_CLASS}: 1}}.",
            )
        unions = labelled + predicted - right
        indices = np.flatnonzero(unions)
        ious = right[indices] / unions[indices]
        names = name_classes(indices.tolist(), self.classes)
        by_class = dict(zip(names.values(), ious.round(ITEM_DECIMALS).tolist(), strict=True))
        notes = []
        if np.count_nonzero(predicted) == 1 < np.count_nonzero(labelled):
            notes.append(
                "Every pixel of every image gets the same class, so this test can hardly fail. Check `decode`."
            )
        return Summary(float(ious.mean()), itemized=Itemized(by_class, kind="class", unit="IoU"), notes=notes)

    def _segment(self, outputs: Outputs, index: int, inputs: InputsByIndex) -> Array:
        result = self._decode_sample(outputs, index, inputs(index), default=_choose_classes)
        if isinstance(result, Mapping | tuple) or result is None:
            raise HarnessError(f"`decode` returned a {type(result).__name__}.", _DECODE_REMEDY)
        classes = _drop_extra_axes(np.asarray(result))
        if classes.ndim != 2 or classes.size == 0 or not _are_classes(classes):
            raise HarnessError(f"`decode` returned {classes.dtype.name} {format_shape(classes.shape)}.", _DECODE_REMEDY)
        return classes

    def _require_known_classes(self, mask: Array, prediction: Array, outputs: Outputs) -> None:
        """Refuse a class that the model cannot give, as far as we know how many it has."""
        class_count = len(self.classes)
        if class_count and prediction.max() >= class_count:
            raise HarnessError(
                f"The model gives the class {int(prediction.max())}, and `classes` has {class_count} names.",
                "Give metrics.MeanIoU a name for each class.",
            )
        if prediction.dtype == bool:
            class_count = 2
        elif self.decode is None and _drop_extra_axes(outputs[0][0]).ndim == 3:
            class_count = outputs[0][0].size // prediction.size
        highest_class = int(mask[mask != IGNORED_CLASS].max(initial=0))
        if 0 < class_count <= highest_class:
            raise HarnessError(
                f"The mask has the class {highest_class}, and the model's classes are 0 to {class_count - 1}.",
                "Check that the masks belong to this model, or give data.Masks `relabel`.",
            )


def _choose_classes(outputs: Outputs, inputs: Mapping[str, Array]) -> Array:
    """Return the class of each pixel from a model's only output. This is the default `decode`."""
    if len(outputs) > 1:
        raise HarnessError(
            f"Any of the outputs {quote_names(outputs)} could have the classes of the pixels.",
            "Give metrics.MeanIoU a function, such as decode=lambda outputs, inputs: outputs[0].argmax(0).",
        )
    output = _drop_extra_axes(outputs[0])
    if output.ndim == 3:
        return np.asarray(output.argmax(axis=_find_class_axis(output.shape, inputs)))
    if output.ndim == 2 and _are_classes(output):
        return output
    raise HarnessError(
        f"The output is {outputs[0].dtype.name} {format_shape(outputs[0].shape)}, "
        "which is neither a class for each pixel nor a score for each class.",
        "Give metrics.MeanIoU a function, such as decode=lambda outputs, inputs: outputs[0] > 0.5.",
    )


def _find_class_axis(shape: tuple[int, ...], inputs: Mapping[str, Array]) -> int:
    """Return whether the first or the last of three axes has the classes. The other two are shaped like the input."""
    first, middle, last = shape
    # Reading the inputs takes another pass over the data, so the plain cases come first.
    if middle == last or _PLAIN_FACTOR * first < min(middle, last):
        return 0
    if first == middle > last or _PLAIN_FACTOR * last < min(first, middle):
        return 2
    for array in inputs.values():
        size = find_image_size(array)
        if size is not None:
            height, width = size
            distortion_if_first = abs(math.log(middle / last * width / height))
            distortion_if_last = abs(math.log(first / middle * width / height))
            return 0 if distortion_if_first <= distortion_if_last else 2
    raise HarnessError(
        f"In an output of {format_shape(shape)}, the first axis or the last could have the classes.",
        "Give metrics.MeanIoU a function, such as decode=lambda outputs, inputs: outputs[0].argmax(0).",
    )


def _drop_extra_axes(array: Array) -> Array:
    """Remove axes of length 1 at either end, as long as two axes are left."""
    while array.ndim > 2 and array.shape[0] == 1:
        array = array[0]
    while array.ndim > 2 and array.shape[-1] == 1:
        array = array[..., 0]
    return array


def _are_classes(array: Array) -> bool:
    if array.dtype.kind not in "biuf":
        return False
    is_whole = array.dtype.kind != "f" or np.array_equal(array, np.floor(array))
    return bool(is_whole and array.min() >= 0 and float(array.max()) < _MAX_CLASSES)


def _read_mask(label: object) -> Array:
    if isinstance(label, np.ndarray):
        mask = _drop_extra_axes(label)
        if mask.ndim == 2 and mask.size > 0 and _are_classes(mask):
            return mask
    raise HarnessError(
        "The metric miou needs a class for each pixel as the label.",
        "Use data.Masks. With no masks, use checks.Agreement in place of checks.Accuracy.",
    )


def _resize_mask(mask: Array, shape: tuple[int, ...]) -> Array:
    from PIL import Image

    mask = mask.astype(np.int32)
    if mask.shape == shape:
        return mask
    if min(shape) == 1 < min(mask.shape):
        raise HarnessError(
            f"`decode` returned one line of pixels, {format_shape(shape)}, for a mask of {format_shape(mask.shape)}.",
            f"{_DECODE_REMEDY} Its outputs have no batch axis.",
        )
    height, width = shape
    return np.asarray(Image.fromarray(mask).resize((width, height), Image.Resampling.NEAREST))


def _count_pixels(mask: Array, prediction: Array) -> _PixelCounts:
    is_counted = mask != IGNORED_CLASS
    labelled = mask[is_counted]
    predicted = prediction[is_counted].astype(np.int32)
    class_count = 1 + max(labelled.max(initial=0), predicted.max(initial=0))
    right = labelled[labelled == predicted]
    rows = [np.bincount(classes, minlength=class_count) for classes in (right, labelled, predicted)]
    return _PixelCounts(np.stack(rows), ignored=mask.size - labelled.size)
