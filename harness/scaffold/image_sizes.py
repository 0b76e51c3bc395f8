"""The choice of the size of the images, for a model that leaves their height and width free.

Such a model seldom runs on every size, and does not say on which. Where it does, the images are best left as they are:
a fault may show only at the sizes that it really gets, and an image that is enlarged costs time.
"""

import math
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from harness.core.errors import HarnessError, wrap_errors
from harness.core.tensors import Port, load_numpy_type
from harness.data.readers.image_files import open_image
from harness.data.readers.image_listing import find_images
from harness.data.sample import Array
from harness.data.synthetic.plan import has_channels_last
from harness.models.file import ModelFile
from harness.runtimes import OnnxRuntime, OpenVINO
from harness.scaffold.input_roles import find_main_input
from harness.scaffold.label_tables import list_named_images
from harness.scaffold.output_guessing import is_map, read_outputs

# A height and a width.
ImageSize = tuple[int, int]

LINE_SIZES = ((48, 320), (32, 320), (64, 320))
USUAL_SIZES = ((224, 224), (256, 256), (320, 320), (384, 384), (512, 512), (640, 640), *LINE_SIZES, (28, 28))

_MIN_LINE_ASPECT = 3
_FITTING_LINE_SHARE = 0.9
_MAX_LINE_WIDTH = 1280
_USUAL_STRIDE = 32
_MAX_ROUNDED_SIDE = 960
_MAX_INSPECTED_IMAGES = 1000
_MAX_PIXELS = 4_000_000
# The outputs of every sample are stored, and a map grows with its image.
_MAX_PIXELS_FOR_MAPS = 500_000


def has_free_sides(model: ModelFile) -> bool:
    """Return whether a model's main input is a batch of images whose height and width are both free."""
    return get_declared_sides(model) == (None, None)


def get_declared_sides(model: ModelFile) -> tuple[int | None, ...]:
    """Return the height and the width of a model's main input, or nothing if that is no batch of images."""
    port = find_main_input(model)
    shape = None if port is None else port.shape
    if shape is None or len(shape) != 4:
        return ()
    return shape[1:3] if has_channels_last(shape) else shape[2:]


def read_image_sizes(data: Path) -> set[ImageSize]:
    """Return the heights and widths of the first images in a folder, or in a table that names their files."""
    paths = find_images(data) if data.is_dir() else list_named_images(data)
    images = (open_image(path).stored for path in paths[:_MAX_INSPECTED_IMAGES])
    return {(image.height, image.width) for image in images}


def is_line_of_text(height: int, width: int) -> bool:
    """Return whether an image is a strip, such as a line of text."""
    return width >= _MIN_LINE_ASPECT * height


def holds_lines_of_text(data: Path) -> bool:
    """Return whether most of the sizes of the data's images are those of strips."""
    sizes = read_image_sizes(data)
    return sum(is_line_of_text(*size) for size in sizes) > len(sizes) / 2


def fit_line_width(data: Path, height: int) -> ImageSize:
    """Return the size at which the data's lines of text have this height, and few of them must be shrunk."""
    aspects = [own_width / own_height for own_height, own_width in read_image_sizes(data)]
    width = min(height * np.quantile(aspects, _FITTING_LINE_SHARE), _MAX_LINE_WIDTH)
    return height, math.ceil(width / _USUAL_STRIDE) * _USUAL_STRIDE


def list_sizes_like_own(data: Path) -> list[ImageSize]:
    """Return the size that suits most strides and is nearest to that of the data's images."""
    sizes = read_image_sizes(data)
    if not sizes:
        return []
    sides = np.median(list(sizes), axis=0)
    sides *= min(_MAX_ROUNDED_SIDE / sides.max(), 1)
    height, width = (max(round(side / _USUAL_STRIDE), 1) * _USUAL_STRIDE for side in sides)
    return [(height, width)]


def choose_working_size(model: ModelFile, likely_sizes: Sequence[ImageSize]) -> ImageSize:
    """Return the first of these sizes, or else of the usual ones, on which a model runs. Failing that, the first."""
    if _takes_any_size(model):
        runs_on = _start_size_trial(model)
        for size in (*likely_sizes, *USUAL_SIZES):
            if runs_on(size):
                return size
    return likely_sizes[0]


def take_own_sizes(models: list[ModelFile], data: Path) -> bool:
    """Return whether all of these models run on the data's images without a resize, and those are not huge."""
    if not all(map(_takes_any_size, models)):
        return False
    sizes = read_image_sizes(data)
    gives_maps = any(map(is_map, read_outputs(models[0])))
    max_pixels = _MAX_PIXELS_FOR_MAPS if gives_maps else _MAX_PIXELS
    if not sizes or any(height * width > max_pixels for height, width in sizes):
        return False

    height = min(height for height, _ in sizes)
    width = min(width for _, width in sizes)
    trial_sizes = [(height, width)]
    if len(sizes) > 1:
        # Many networks need multiples of their stride. One that runs on two neighbouring sizes needs none.
        trial_sizes.append((height + 1, width + 1))
        trial_sizes.append(max(sizes))
    for model in models:
        runs_on = _start_size_trial(model)
        if not all(map(runs_on, trial_sizes)):
            return False
    return True


def _takes_any_size(model: ModelFile) -> bool:
    return has_free_sides(model) and len(model.signature.inputs) == 1


def _start_size_trial(model: ModelFile) -> Callable[[ImageSize], bool]:
    """Load a model, and return a function that says whether it runs on a black image of some height and width."""
    (port,) = model.signature.inputs
    runtime = OnnxRuntime() if model.format == "onnx" else OpenVINO()
    try:
        with wrap_errors("The model cannot be loaded", "Export it again."):
            session = runtime.load(model.path)
    except HarnessError:
        return lambda size: False  # The first real run meets this error again, and reports it.

    def runs_on(size: ImageSize) -> bool:
        try:
            with wrap_errors("The model failed", "Resize the images."):
                session({port.name: _make_black_batch(port, size)})
        except HarnessError:
            return False
        return True

    return runs_on


def _make_black_batch(port: Port, size: ImageSize) -> Array:
    assert port.shape is not None
    if has_channels_last(port.shape):
        sample_shape = (*size, port.shape[3] or 3)
    else:
        sample_shape = (port.shape[1] or 3, *size)
    return np.zeros((port.shape[0] or 1, *sample_shape), load_numpy_type(port.dtype))
