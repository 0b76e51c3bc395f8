"""The ranges of a model's real inputs, as far as a statically quantized copy of it has stored them."""

from harness.core.observation import round_significant
from harness.data.synthetic.plan import Range
from harness.models.input_uses import InputUses
from harness.scaffold.shipped_shapes import match_inputs
from harness.scaffold.source import SuiteSource

_RANGE_DIGITS = 3


def read_calibrated_ranges(suite_source: SuiteSource) -> dict[str, Range]:
    """Return the range of each input that the shipped model, or else the model itself, quantizes statically."""
    model = suite_source.model
    quantized = suite_source.open_shipped_file() or model
    uses = InputUses(quantized.reader.read_graph(quantized.path))
    ranges = {}
    for port, position in match_inputs(model, quantized):
        ends = uses.find_calibrated_range(position)
        if ends is not None:
            ranges[port.name] = (round_significant(ends[0], _RANGE_DIGITS), round_significant(ends[1], _RANGE_DIGITS))
    return ranges
