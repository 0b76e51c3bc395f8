"""The weights check, which compares each layer's stored weight, and the model's interface, with the baseline.

`harness.weights` reads and counts the weights. This module chooses which of its figures go into a baseline, rounds
them, and gives them tolerances. The names of the columns are part of the baseline format.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from harness.checks.fidelity.sketch import sketch_whole
from harness.checks.interface_rows import make_interface_rows
from harness.checks.protocol import Subject
from harness.core import arguments
from harness.core.errors import DeclarationError, HarnessError
from harness.core.observation import (
    ARRANGEMENT,
    BIAS_PROFILE,
    INPUT_BIAS,
    INPUT_BIAS_PROFILE,
    INPUT_GAIN,
    INPUT_GAIN_PROFILE,
    METADATA_TEXT,
    OUTPUT_SHAPE,
    PORT_NAME,
    PROFILES,
    UNDECODED,
    VERSION,
    Observation,
    Row,
    round_significant,
)
from harness.core.tensors import BITS
from harness.core.text import display_path, format_ranges
from harness.core.tolerance import Tolerance
from harness.memory.folding import find_input_code_type
from harness.models.file import open_model
from harness.models.graph import Constant
from harness.weights.batch_normalization import measure_folded
from harness.weights.biases import find_bias
from harness.weights.input_vectors import find_input_biases, find_input_gain
from harness.weights.layers import Layer
from harness.weights.model_statistics import LayerFigures, ModelStatistics, measure_weights
from harness.weights.undecoded import digest_elements
from harness.weights.vector_figures import VectorFigures, measure_vector

# The columns that are a share of a layer's elements: the zeros, the codes that are 0 or plus or minus a power of two,
# and the most common code.
_SHARE_COLUMNS = ("sparsity", "special_val_ratio", "top1_val_ratio")
# The columns of a layer that may not change at all.
_EXACT_COLUMNS = ("dtype", "input_dtype", "shape", "dead_channels", "pattern", "infinite", "zero_scales", UNDECODED)
# The columns that only the interface has. They may not change either.
_INTERFACE_COLUMNS = (PORT_NAME, OUTPUT_SHAPE, VERSION, METADATA_TEXT)

# A share may always move by this many elements. In a tensor of under a hundred weights, two that round the other way
# already move it by 0.02.
_SPARE_ELEMENTS = 2
# The mean zero point may move by this many codes times `max_rescale`, which is half a code by default. It has a column
# of its own because a wrong zero point shifts every weight, and hardly moves the shares.
_ZERO_POINT_CODES_PER_RESCALE = 10

# A bias may always move by this much, and one that is no larger counts as none. OpenVINO gives a Gemm a bias of zeros,
# and a bias that has no effect, as that of attention's keys, may be only float noise.
_BIAS_NOISE = 1e-5
# A shift of a whole bias can turn the sign of its mean and keep its RMS. So the mean is held too, as a share of the
# RMS, and may move by this many times `max_rescale`.
_BIAS_MEAN_PER_RESCALE = 2
# Noise or a wrong order can keep both. So a sketch is held too, whose distance may be this many times `max_rescale`.
_BIAS_PROFILE_PER_RESCALE = 2
# In those shares a smaller RMS counts as this one, since the mean of a bias that is next to nothing is noise.
_MIN_BIAS_RMS = 1e-3

_SHARE_DECIMALS = 4
_ZERO_POINT_DECIMALS = 2
_BIAS_MEAN_DECIMALS = 3
_BIAS_PROFILE_DECIMALS = 3
_MAGNITUDE_DIGITS = 4


@dataclass(frozen=True, kw_only=True)
class Weights:
    """The check of each layer's weight, which names a changed layer even where the outputs hardly show it.

    It needs no data. For each layer it compares the stored type, the shape, shares such as the sparsity, the magnitude,
    its bias, the bias and the gain of a normalization before it, the zero point, the dead channels and the 2:4 pattern.
    It compares the model's interface too: the order, names, types and shapes of the inputs and outputs, the opsets and
    IR version, and the metadata. A large tensor that it cannot decode may not change at all.

    Args:
        max_shift: How far a share, such as a layer's sparsity, may move either way: 0.02 is two points. Unless this is
            0, a share may always move by two elements.
        max_rescale: The fraction by which a layer's magnitude, and that of its bias, may move either way. A bias, and
            its mean, may move by `2 * max_rescale` times its magnitude. The mean zero point of a quantized layer may
            move by `10 * max_rescale` codes, which is half a code by default.
        ignore_metadata: The keys of the model's metadata that may change, as names or as patterns such as "train_*".
            Dates, versions and the notes of common exporters and quantizers are ignored without being listed.
        hold_metadata: The keys that may not change although they would be ignored, as names or patterns.

    Example:
        >>> from harness import Suite, checks
        >>> suite = Suite("digits", "model.onnx", checks=[checks.Weights(max_shift=0.01)])
    """

    max_shift: float = 0.02
    max_rescale: float = 0.05
    ignore_metadata: Sequence[str] = ()
    hold_metadata: Sequence[str] = ()

    name: ClassVar[str] = "weights"
    per_part: ClassVar[bool] = True
    reads_outputs: ClassVar[str] = "nothing"
    per_runtime: ClassVar[bool] = False
    # A model may have no weights, and its baseline then holds it to that.
    may_be_empty: ClassVar[bool] = True

    def __post_init__(self) -> None:
        arguments.validate_number("max_shift", self.max_shift, below=1)
        arguments.validate_number("max_rescale", self.max_rescale, below=1)
        _validate_key_patterns("ignore_metadata", self.ignore_metadata)
        _validate_key_patterns("hold_metadata", self.hold_metadata)

    @property
    def cache_key(self) -> str:
        """The settings, as text. With the model's files, they decide the figures."""
        return repr((self.max_shift, self.max_rescale, sorted(self.ignore_metadata), sorted(self.hold_metadata)))

    def measure(self, subject: Subject) -> Observation:
        """Count every weight in the model's file, and return a row for each layer and each fact of the interface."""
        model = open_model(subject.path)
        statistics = measure_weights(model.reader.read_graph(model.path), with_structure=True)
        _require_no_nan(statistics, model.path)
        input_biases = find_input_biases([figures.layer for figures in statistics.layers])
        layer_rows = [_make_layer_row(figures, input_biases.get(figures.layer.name)) for figures in statistics.layers]
        undecoded_rows = [_make_undecoded_row(tensor.name, tensor.constant) for tensor in statistics.undecoded]
        interface = model.reader.read_interface(model.path)
        return Observation(
            metrics={},
            tolerances=self._make_tolerances(),
            layers=layer_rows + undecoded_rows,
            interface=make_interface_rows(interface, self.ignore_metadata, self.hold_metadata),
            histograms=[figures.histogram for figures in statistics.layers if figures.histogram],
            reported={"sparsity": _compute_total_sparsity(statistics.drop_repeats(layer_rows))},
        )

    def _make_tolerances(self) -> dict[str, Tolerance]:
        """Make the tolerance of each column."""
        spare_elements = _SPARE_ELEMENTS if self.max_shift else 0
        share_tolerance = Tolerance(absolute=self.max_shift, elements=spare_elements)
        zero_point_codes = round(_ZERO_POINT_CODES_PER_RESCALE * self.max_rescale, 9)  # Rounding drops float error.
        return {
            **dict.fromkeys(_EXACT_COLUMNS, Tolerance()),
            **dict.fromkeys(_INTERFACE_COLUMNS, Tolerance()),
            **dict.fromkeys(_SHARE_COLUMNS, share_tolerance),
            "magnitude": Tolerance(relative=self.max_rescale),
            **dict.fromkeys(
                ("bias", INPUT_BIAS, INPUT_GAIN), Tolerance(absolute=_BIAS_NOISE, relative=self.max_rescale)
            ),
            "bias_mean": Tolerance(absolute=_BIAS_MEAN_PER_RESCALE * self.max_rescale),
            **dict.fromkeys(PROFILES, Tolerance(absolute=_BIAS_PROFILE_PER_RESCALE * self.max_rescale)),
            "zero_point": Tolerance(absolute=zero_point_codes),
        }


def _validate_key_patterns(name: str, patterns: object) -> None:
    """Refuse anything but a list of texts. A single text would be taken for a list of its letters."""
    if not isinstance(patterns, list | tuple | set) or not all(isinstance(pattern, str) for pattern in patterns):
        raise DeclarationError(f"{name} is {patterns!r}.", 'Give a list of keys or patterns, as in ["run", "train_*"].')


def _require_no_nan(statistics: ModelStatistics, model_path: Path) -> None:
    """Refuse a model that has a NaN in a weight, in its scales, or in another stored tensor such as a bias."""
    remedy = f"Find the step that put it into {display_path(model_path)}: training, export or calibration."
    for figures in statistics.layers:
        if figures.statistics and figures.statistics.nan:
            layer = figures.layer
            problem = f"The layer {layer.name!r} has a NaN in its tensor {layer.tensor!r} or its scales."
            raise HarnessError(problem, remedy, bad_input=False)
    if statistics.stray_nan:
        tensor_name, layer_name = statistics.stray_nan[0]
        problem = f"The layer {layer_name!r} has a NaN in its tensor {tensor_name!r}."
        raise HarnessError(problem, remedy, bad_input=False)


def _make_layer_row(figures: LayerFigures, input_bias: Layer | None) -> Row:
    """Make the row that a baseline stores for one layer."""
    layer = figures.layer
    statistics = figures.statistics
    structure = figures.structure
    if statistics is None or structure is None:
        if layer.source is not None and figures.dtype in BITS:
            return _make_undecoded_row(layer.name, layer.source)
        raise HarnessError(
            f"The layer {layer.name!r} is stored as {figures.dtype}, whose elements cannot be read.",
            "Upgrade pytest-model-harness and the model's library, or leave checks.Weights out of this suite.",
        )

    row: dict[str, Any] = {
        "name": layer.name,
        "dtype": figures.dtype,
        "shape": list(figures.shape),
        "numel": math.prod(figures.shape),
        "magnitude": round_significant(statistics.magnitude, _MAGNITUDE_DIGITS),
    }
    if figures.arrangement is not None:
        row[ARRANGEMENT] = figures.arrangement
    if figures.mean_zero_point is not None:
        # Adding zero turns -0.0 into 0.0, so that both are stored alike.
        row["zero_point"] = round(figures.mean_zero_point, _ZERO_POINT_DECIMALS) + 0.0
    for column in _SHARE_COLUMNS:
        share = getattr(statistics, column)
        row[column] = None if share is None else round(share, _SHARE_DECIMALS)

    # The other columns are stored only where they have something to say, which keeps most lines of a baseline short.
    input_dtype = find_input_code_type(layer.resolver.graph, layer.node, layer.resolver.static)
    if input_dtype:
        row["input_dtype"] = input_dtype
    row |= _make_bias_columns(measure_vector(find_bias(layer)))
    row |= _make_input_columns(input_bias, INPUT_BIAS, INPUT_BIAS_PROFILE)
    row |= _make_input_columns(find_input_gain(layer), INPUT_GAIN, INPUT_GAIN_PROFILE)
    if structure.dead_channels:
        row["dead_channels"] = format_ranges(structure.dead_channels)
    if structure.two_four_ratio == 1:
        row["pattern"] = "2:4"
    if statistics.infinite:
        row["infinite"] = statistics.infinite
    if statistics.zero_scales:
        row["zero_scales"] = statistics.zero_scales
    return row


def _make_bias_columns(bias: VectorFigures | None) -> Row:
    if bias is None or bias.rms <= _BIAS_NOISE:
        return {}
    relative_mean = bias.mean / max(bias.rms, _MIN_BIAS_RMS)
    return {
        "bias": round_significant(bias.rms, _MAGNITUDE_DIGITS),
        "bias_mean": round(relative_mean, _BIAS_MEAN_DECIMALS) + 0.0,  # Adding 0.0 turns -0.0 into 0.0.
        BIAS_PROFILE: _make_profile(bias),
    }


def _make_input_columns(vector: Layer | None, rms_column: str, profile_column: str) -> Row:
    """Make the columns of a bias or a gain before a layer. One whose elements are all alike has no profile."""
    figures = measure_folded(vector)
    if figures is None:
        return {}
    rms = round_significant(figures.rms, _MAGNITUDE_DIGITS)
    if figures.rms <= _BIAS_NOISE or figures.values.min() == figures.values.max():
        return {rms_column: rms}
    return {rms_column: rms, profile_column: _make_profile(figures)}


def _make_profile(vector: VectorFigures) -> list[float]:
    """Sketch a vector that is scaled to a length of 1, so that two profiles lie about as far apart as such vectors."""
    length = max(vector.rms, _MIN_BIAS_RMS) * math.sqrt(vector.values.size)
    sketch = sketch_whole(vector.values / length, first_sample=0)
    return [round(float(number), _BIAS_PROFILE_DECIMALS) + 0.0 for number in sketch]


def _make_undecoded_row(name: str, constant: Constant) -> Row:
    """Make the row that a baseline stores for a tensor that has no statistics."""
    return {
        "name": name,
        "dtype": constant.type.dtype,
        "shape": list(constant.type.shape),
        "numel": constant.type.numel,
        UNDECODED: digest_elements(constant),
    }


def _compute_total_sparsity(layer_rows: list[Row]) -> float:
    """Return the share of zeros among the elements of all layers that could be counted."""
    counted_rows = [row for row in layer_rows if UNDECODED not in row]
    element_count: int = sum(row["numel"] for row in counted_rows)
    zero_count: float = sum(row["sparsity"] * row["numel"] for row in counted_rows)
    return round(zero_count / max(element_count, 1), _SHARE_DECIMALS)
