"""The statistics of every weight of a model as a table, for `harness weights` and the public `weight_table`.

The table has a row for each layer, which is a node together with the input that is its weight. `harness.weights` does
the counting. This module lays its figures out as plain records, whose keys are the columns of the CSV file, the JSON
and the DataFrame. docs/weights.md says what each column means.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from harness.core import arguments
from harness.models.file import ModelFile, open_model
from harness.weights.model_statistics import LayerFigures, measure_weights
from harness.weights.undecoded import UndecodedTensor

if TYPE_CHECKING:
    from pandas import DataFrame

# The columns that are copied from the attributes of the same names in a layer's `WeightStatistics`.
_STATISTICS_COLUMNS = (
    "sparsity",
    "special_val_ratio",
    "top1_val_ratio",
    "top1_val",
    "low_end_ratio",
    "high_end_ratio",
    "entropy_bits",
    "magnitude",
    "nan",
    "infinite",
    "zero_scales",
)
# The columns that every table has, in their order.
_BASIC_COLUMNS = ("layer", "dtype", "w_ndim", "shape", "numel", *_STATISTICS_COLUMNS, "op_type", "input", "tensor")
# The optional columns that are copied from a layer's `SparsityStructure`.
_STRUCTURE_COLUMNS = ("dead_channels", "two_four_ratio")
# The columns that have a mean in the totals.
_AVERAGED_COLUMNS = (
    "sparsity",
    "special_val_ratio",
    "top1_val_ratio",
    "low_end_ratio",
    "high_end_ratio",
    "entropy_bits",
)
_FLOAT_COLUMNS = (*_AVERAGED_COLUMNS, "top1_val", "magnitude", "two_four_ratio")

# One row of the table, from each column's name to its value. A figure that a layer does not have is None.
Record = dict[str, Any]


@dataclass(frozen=True)
class WeightReport:
    """The statistics of all of a model's weights.

    Attributes:
        model: The model that was read.
        columns: The keys of each record in `layers`, in order.
        layers: A record for each layer.
        stray_nan: The `layer` and the `tensor` of each NaN that no record in `layers` counts, such as one in a bias.
        distinct_layers: Those of `layers` whose stored tensor no earlier layer has.
        undecoded: A record for each large stored tensor that is not understood, and is in no record of `layers`.
    """

    model: ModelFile
    columns: tuple[str, ...]
    layers: list[Record]
    stray_nan: list[Record]
    distinct_layers: list[Record]
    undecoded: list[Record]

    @property
    def undecodable(self) -> list[Record]:
        """The records of the layers that have no figures, because there is no decoder for their stored type."""
        return [record for record in self.layers if record["sparsity"] is None]

    @property
    def totals(self) -> Record:
        """The numbers of layers and of elements, and the mean of each share and of the entropy over all elements.

        A tensor that several layers share counts once.
        """
        element_count = sum(record["numel"] for record in self.distinct_layers)
        totals: Record = {"layers": len(self.layers), "numel": element_count}
        for column in _AVERAGED_COLUMNS:
            totals[column] = self._compute_weighted_mean(column)
        return totals

    def _compute_weighted_mean(self, column: str) -> float | None:
        """Return a column's mean over the layers that have it, weighted by their sizes. It is None if none has it."""
        records = [record for record in self.distinct_layers if record[column] is not None]
        element_count: int = sum(record["numel"] for record in records)
        if element_count == 0:
            return None
        return math.fsum(record[column] * record["numel"] for record in records) / element_count


def build_weight_report(
    path: Path, structure: bool = False, histogram: bool = False, progress: Callable[[str], None] = lambda text: None
) -> WeightReport:
    """Read a model, and count the statistics of each layer's weight.

    Args:
        path: The model's file, or a folder that holds one.
        structure: Whether to add the columns `dead_channels` and `two_four_ratio`.
        histogram: Whether to add the column `histogram`.
        progress: A function that shows a line of progress.
    """
    model = open_model(path)
    model_statistics = measure_weights(model.reader.read_graph(model.path), structure, progress)
    columns: tuple[str, ...] = _BASIC_COLUMNS
    if structure:
        columns += _STRUCTURE_COLUMNS
    if histogram:
        columns += ("histogram",)
    records = [_make_record(figures, columns) for figures in model_statistics.layers]
    stray_nan = [{"layer": layer, "tensor": tensor} for tensor, layer in model_statistics.stray_nan]
    undecoded = [_make_undecoded_record(tensor) for tensor in model_statistics.undecoded]
    return WeightReport(model, columns, records, stray_nan, model_statistics.drop_repeats(records), undecoded)


def weight_table(model: str | PathLike[str], *, structure: bool = False, histogram: bool = False) -> "DataFrame":
    """Return the statistics of a model's weights as a pandas DataFrame, with a row for each layer.

    The columns are those of `harness weights --csv`. They include the `layer`'s name, the stored `dtype` and `shape`,
    the number of elements (`numel`), and the share of them that stand for zero (`sparsity`). The counts are exact.

    Args:
        model: The path of an .onnx file, an OpenVINO .xml file, or a folder that holds one.
        structure: Whether to add `dead_channels`, the number of output channels that are all zeros, and
            `two_four_ratio`, the share of groups of four neighbouring inputs that have at least two zeros. The count
            then takes two to three times as long.
        histogram: Whether to add `histogram`, a dict from each stored code to its count. It is None for a type of
            more than 16 bits.

    Returns:
        The table. Its `attrs["totals"]` has the figures of the whole model. Its `attrs["stray_nan"]` has the `layer`
        and the `tensor` of each NaN in a tensor that is not a weight, such as a bias. Its `attrs["undecoded"]` has
        the large stored tensors that are not understood, and so are not in the table.

    Raises:
        HarnessError: If the model cannot be read.

    Example:
        >>> from harness import weight_table
        >>> table = weight_table("model.onnx")
        >>> table["layer"].tolist()
        ['conv1', 'conv2', 'fc']
        >>> table.attrs["totals"]["numel"]
        9872
    """
    import pandas as pd

    report = build_weight_report(arguments.validate_path("model", model), structure, histogram)
    frame = pd.DataFrame(report.layers, columns=list(report.columns))
    # pandas would give a column that holds only None the type `object`, and not floats with NaN.
    float_columns = [column for column in _FLOAT_COLUMNS if column in report.columns]
    frame = frame.astype(dict.fromkeys(float_columns, float))
    frame.attrs = {"totals": report.totals, "stray_nan": report.stray_nan, "undecoded": report.undecoded}
    return frame


def _make_record(figures: LayerFigures, columns: tuple[str, ...]) -> Record:
    """Lay out one layer's figures as a row with exactly these columns."""
    layer = figures.layer
    statistics = figures.statistics
    record: Record = {
        "layer": layer.node.name,
        "dtype": figures.dtype,
        "w_ndim": len(figures.shape),
        "shape": figures.shape,
        "numel": math.prod(figures.shape),
        "op_type": layer.node.op,
        "input": layer.operand.weight,
        "tensor": layer.tensor,
    }
    if statistics is not None:
        for column in _STATISTICS_COLUMNS:
            record[column] = getattr(statistics, column)
        if "histogram" in columns and statistics.histogram:
            codes, counts = statistics.histogram
            record["histogram"] = dict(zip(codes.tolist(), counts.tolist(), strict=True))
    if figures.structure is not None:
        for column in _STRUCTURE_COLUMNS:
            record[column] = getattr(figures.structure, column)
    return {column: record.get(column) for column in columns}


def _make_undecoded_record(tensor: UndecodedTensor) -> Record:
    """Lay out what is known of a tensor that is not understood. The keys are those that a layer has for the same."""
    node = tensor.node
    tensor_type = tensor.constant.type
    return {
        "layer": node.name if node else None,
        "op_type": node.op if node else None,
        "tensor": tensor.constant.name,
        "dtype": tensor_type.dtype,
        "shape": tensor_type.shape,
        "numel": tensor_type.numel,
    }
