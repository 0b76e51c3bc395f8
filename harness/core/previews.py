"""The preview of a sample, which shows a person what two models made of it. The results file stores these records."""

from dataclasses import dataclass, field
from typing import NamedTuple


class PreviewBox(NamedTuple):
    """A box that a detector found. Its sides are shares of the picture's width and height."""

    left: float
    top: float
    right: float
    bottom: float
    caption: str


@dataclass(frozen=True)
class Prediction:
    """What one model made of a sample.

    Attributes:
        model: The name of the model's recipe.
        text: The prediction in words.
        boxes: The boxes to draw over the sample's picture.
        picture: A picture to show in its place, such as one with a mask, as a JPEG file in base64.
    """

    model: str
    text: str
    boxes: list[PreviewBox] = field(default_factory=list)
    picture: str = ""


@dataclass(frozen=True)
class SamplePreview:
    """One sample, and the predictions for it.

    Attributes:
        name: What messages call the sample, such as the name of its file.
        predictions: That of the original first, and then that of the recipe's model, if there is one.
        label: Its label in words, if it has one that is short.
        text: Its text, if it is one.
        picture: Its picture, if it is one, as a JPEG file in base64.
    """

    name: str
    predictions: list[Prediction]
    label: str = ""
    text: str = ""
    picture: str = ""
