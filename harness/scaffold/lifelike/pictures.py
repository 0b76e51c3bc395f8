"""The synthetic pictures for a model of images: scenes of overlapping shapes, and printed lines of text.

A smooth image has no edges, so little in a model responds to it, and rounding weighs more than it does on a photograph.
"""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont

from harness.data.sample import Array
from harness.data.synthetic.plan import InputPlan, ValueKind, has_channels_last
from harness.data.synthetic.values import NumberStream
from harness.language.companions import read_companion_config
from harness.models.file import ModelFile
from harness.scaffold.image_settings import CONFIG
from harness.scaffold.image_sizes import is_line_of_text
from harness.scaffold.lifelike.sentences import SENTENCES

_IMAGE_RANK = 4
_CHANNELS = 3
_MIN_SIDE = 16
_WORDS_PER_LINE = 3
# A model that takes a line as a square has learned to read squeezed letters.
_WORDS_PER_SQUEEZED_LINE = 6

_SHAPE_COUNT = 300
# Radii are shares of a picture's side. As in photographs, there are four times as many shapes of half the size.
_MIN_RADIUS = 0.012
_MAX_RADIUS = 0.5
_BACKDROP_RADII = (0.5, 0.4, 0.3, 0.25, 0.2, 0.15)
_COLOUR_SPREAD = 0.25
_TEXTURE_WEIGHT = 0.25
_BLUR_RADIUS = 0.6
_FONT_SIZE = 40
_MARGIN = 8
_PAPER, _INK = (245, 245, 240), (20, 20, 25)


def is_colour_image(plan: InputPlan) -> bool:
    """Return whether an input takes a picture in colour. One with a single channel is often a spectrogram."""
    if plan.kind is not ValueKind.IMAGE or len(plan.shape) != _IMAGE_RANK:
        return False
    channels = plan.shape[-1] if has_channels_last(plan.shape) else plan.shape[1]
    return channels == _CHANNELS and min(_get_sides(plan)) >= _MIN_SIDE


def is_strip(plan: InputPlan) -> bool:
    """Return whether an input of images is as wide as a line of text."""
    return is_line_of_text(*_get_sides(plan))


def is_trocr(model: ModelFile) -> bool:
    """Return whether a model is the encoder of TrOCR, which reads a line of text that is stretched to a square."""
    decoder_config = read_companion_config(model.path, CONFIG).get("decoder")
    return isinstance(decoder_config, dict) and decoder_config.get("model_type") == "trocr"


def draw_picture(plan: InputPlan, is_text_line: bool, position: int) -> Array:
    """Return the picture for one sample, in the layout and the range of an input."""
    height, width = _get_sides(plan)
    sentences = SENTENCES.read_text(encoding="utf-8").splitlines()
    word_count = _WORDS_PER_SQUEEZED_LINE if is_text_line and not is_strip(plan) else _WORDS_PER_LINE
    words = sentences[position % len(sentences)].split()[:word_count]
    if is_text_line:
        picture = np.asarray(_print_words(words).resize((width, height), Image.Resampling.BILINEAR)) / 255
    else:
        picture = _draw_scene(position, height, width, words)
    if not has_channels_last(plan.shape):
        picture = picture.transpose(2, 0, 1)
    low, high = plan.value_range
    return np.asarray(low + picture * (high - low))


def _get_sides(plan: InputPlan) -> tuple[int, ...]:
    return plan.shape[1:3] if has_channels_last(plan.shape) else plan.shape[2:]


def _draw_scene(number: int, height: int, width: int, words: Sequence[str]) -> Array:
    """Return a picture of shapes with a sign that shows some words, as [height, width, 3] from 0 to 1."""
    stream = NumberStream(number)
    picture = Image.new("RGB", (width, height), "grey")
    small_radii = np.minimum(_MIN_RADIUS / np.sqrt(1 - stream.draw_uniform((_SHAPE_COUNT,))), _MAX_RADIUS)
    for radius in (*_BACKDROP_RADII, *sorted(small_radii, reverse=True)):
        _draw_shape(picture, radius, stream)

    sign = _print_words(words)
    sign.thumbnail((max(width // 2, 1), height))
    left, top = stream.draw_uniform((2,)) * (width - sign.width, height - sign.height)
    picture.paste(sign, (int(left), int(top)))

    shapes = np.asarray(picture.filter(ImageFilter.GaussianBlur(_BLUR_RADIUS))) / 255
    texture = stream.draw_image(shapes.shape, image_axes=(0, 1), channel_axis=2)
    return np.asarray((1 - _TEXTURE_WEIGHT) * shapes + _TEXTURE_WEIGHT * texture)


def _draw_shape(picture: Image.Image, radius: float, stream: NumberStream) -> None:
    x, y, breadth, tallness, roundness, brightness, *tints = stream.draw_uniform((9,)).tolist()
    half_width, half_height = radius * (0.5 + breadth), radius * (0.5 + tallness)
    left, right = (x - half_width) * picture.width, (x + half_width) * picture.width
    top, bottom = (y - half_height) * picture.height, (y + half_height) * picture.height
    # Pillow clips the colour.
    colour = tuple(int(255 * (brightness + _COLOUR_SPREAD * (tint - 0.5))) for tint in tints)
    canvas = ImageDraw.Draw(picture)
    draw = canvas.ellipse if roundness > 0.5 else canvas.rectangle
    draw((left, top, right, bottom), fill=colour)


def _print_words(words: Sequence[str]) -> Image.Image:
    text = " ".join(words)
    font = ImageFont.load_default(_FONT_SIZE)
    _, _, right, bottom = font.getbbox(text)
    picture = Image.new("RGB", (int(right) + 2 * _MARGIN, int(bottom) + _MARGIN), _PAPER)
    ImageDraw.Draw(picture).text((_MARGIN, 0), text, fill=_INK, font=font)
    return picture
