"""What a model made of one sample, in the form that suits the task: a class, a text, boxes or a mask."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image

from harness.analysis.previews.pictures import draw_mask, encode_picture, find_picture
from harness.checks.fidelity.divergence import may_be_class_scores, to_probabilities
from harness.core.batch import Batch
from harness.core.previews import Prediction, PreviewBox
from harness.core.quantities import format_number
from harness.core.text import format_shape, pluralize
from harness.data.sample import Array, is_text
from harness.metrics import MeanAveragePrecision, MeanIoU, Metric
from harness.metrics.classification import as_class_scores

_MAX_TEXT_LENGTH = 600
_MAX_BOXES = 12
# A detector also gives many boxes that it hardly believes in. Those under this share of its best score are not drawn.
_MIN_SHARE_OF_BEST_SCORE = 0.5
_SHOWN_NUMBERS = 4
_SHOWN_CLASSES = 3
_SHOWN_MASK_CLASSES = 6


class SampleView(NamedTuple):
    """All that is known of one sample apart from the outputs.

    Attributes:
        inputs: Its inputs, as the model got them.
        picture: The one of them that is an image, if there is one.
        metrics: The task metrics of the suite, which know how to decode the outputs.
        class_names: The dataset's names of the classes, if it has any.
    """

    inputs: Mapping[str, Array]
    picture: Image.Image | None
    metrics: Sequence[Metric]
    class_names: Mapping[int, str]


def describe_prediction(model: str, sample: Batch, view: SampleView) -> Prediction:
    """Describe the outputs of a batch of one sample. `model` is the name of the recipe that gave them."""
    for metric in view.metrics:
        if isinstance(metric, MeanAveragePrecision):
            (found,) = metric.predict(sample.outputs, sample.labels, lambda _: view.inputs)
            return _describe_boxes(model, found, view.picture)
        if isinstance(metric, MeanIoU):
            (classes,) = metric.predict(sample.outputs, sample.labels, lambda _: view.inputs)
            return _describe_mask(model, classes, view.picture, dict(enumerate(metric.classes)))

    name, output = next(iter(sample.outputs.items()))
    if is_text(output):
        return Prediction(model, shorten_text(" ".join(output.astype(str).reshape(-1))))
    picture = find_picture(output)
    if picture is not None:
        return Prediction(model, name, picture=encode_picture(picture))
    scores = as_class_scores(output) if output.dtype.kind == "f" else None
    if scores is not None and may_be_class_scores(name, scores, sample.labels):
        return Prediction(model, _describe_classes(scores, view.class_names))
    return Prediction(model, _describe_numbers(name, output[0]))


def describe_label(sample: Batch, class_names: Mapping[int, str]) -> str:
    """Return a sample's label in words if it is a class, a number or a text, and otherwise nothing."""
    if sample.labels is None or sample.labels.dtype.hasobject or sample.labels.size != 1:
        return ""
    label = sample.labels.reshape(-1)[0]
    if sample.labels.dtype.kind in "iu":
        return _name_class(int(label), class_names)
    return shorten_text(str(label))


def shorten_text(text: str) -> str:
    """Cut a text that is too long for a page."""
    if len(text) <= _MAX_TEXT_LENGTH:
        return text
    return text[:_MAX_TEXT_LENGTH] + "…"


def _describe_classes(scores: Array, class_names: Mapping[int, str]) -> str:
    (probabilities,) = to_probabilities(scores.astype(np.float64))
    best_classes = np.argsort(-probabilities, kind="stable")[:_SHOWN_CLASSES].tolist()
    return ", ".join(f"{_name_class(index, class_names)} ({probabilities[index]:.0%})" for index in best_classes)


def _describe_numbers(name: str, values: Array) -> str:
    numbers = [format_number(float(value)) for value in np.real(values).reshape(-1)[:_SHOWN_NUMBERS]]
    if values.size > _SHOWN_NUMBERS:
        return f"{name} {format_shape(values.shape)}: {', '.join(numbers)}, …"
    return f"{name}: {', '.join(numbers)}"


def _describe_boxes(model: str, found: Mapping[str, Array], picture: Image.Image | None) -> Prediction:
    scores = found["predicted_scores"]
    is_shown = scores >= _MIN_SHARE_OF_BEST_SCORE * scores.max(initial=0)
    best_first = [index for index in np.argsort(-scores, kind="stable").tolist() if is_shown[index]]
    class_names = dict(enumerate(map(str, found.get("class_names", ()))))
    boxes = []
    captions = []
    for index in best_first[:_MAX_BOXES]:
        captions.append(f"{_name_class(int(found['classes'][index]), class_names)} {scores[index]:.0%}")
        if picture is not None:
            shares = (found["boxes"][index] / np.tile(picture.size, 2)).clip(0, 1)
            left, top, right, bottom = shares.round(4).tolist()
            boxes.append(PreviewBox(left, top, right, bottom, captions[-1]))
    hidden_count = len(scores) - len(captions)
    if hidden_count:
        captions.append(f"and {pluralize(hidden_count, 'weaker one')}")
    return Prediction(model, ", ".join(captions) or "nothing found", boxes)


def _describe_mask(
    model: str, classes: Array, picture: Image.Image | None, class_names: Mapping[int, str]
) -> Prediction:
    indices, pixel_counts = np.unique(classes.astype(np.int64), return_counts=True)
    phrases = []
    for position in np.argsort(-pixel_counts, kind="stable")[:_SHOWN_MASK_CLASSES]:
        phrases.append(
            f"{_name_class(int(indices[position]), class_names)} {pixel_counts[position] / classes.size:.1%}"
        )
    return Prediction(model, ", ".join(phrases), picture=encode_picture(draw_mask(classes, picture)))


def _name_class(index: int, class_names: Mapping[int, str]) -> str:
    return class_names.get(index, f"class {index}")
