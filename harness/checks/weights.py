"""The statistics of each layer's weight."""

from dataclasses import dataclass
from typing import ClassVar

from harness.checks.protocol import Subject
from harness.core import arguments
from harness.core.errors import HarnessError
from harness.core.observation import Observation, Row, rounded
from harness.core.text import shown
from harness.core.tolerance import Tolerance
from harness.models import layers
from harness.models.file import open_model
from harness.models.weight import statistics

_SHARES = ("sparsity", "special_val_ratio", "top1_val_ratio")
# In a tensor of under a hundred weights, two that round the other way already move a share by 0.02.
_SPARE_WEIGHTS = 2


@dataclass(frozen=True, kw_only=True)
class Weights:
    """Holds each layer's stored type, shape, shares and magnitude. It needs no data.

    A share, such as sparsity, may move by `max_shift` either way, and the magnitude by the fraction `max_rescale`.
    """

    max_shift: float = 0.02
    max_rescale: float = 0.05

    name: ClassVar[str] = "weights"
    per_runtime: ClassVar[bool] = False

    def __post_init__(self) -> None:
        arguments.amount("max_shift", self.max_shift, below=1)
        arguments.amount("max_rescale", self.max_rescale, below=1)

    def measure(self, subject: Subject) -> Observation:
        model = open_model(subject.path)
        graph = model.reader.graph(model.path)
        for tensor, layer in layers.tensors_with_nan(graph):
            raise HarnessError(
                f"The layer {layer!r} has a NaN in its tensor {tensor!r}.",
                f"Find the step that put it into {shown(model.path)}: training, export or calibration.",
                bad_input=False,
            )
        rows = [_row(layer) for layer in layers.layers(graph)]
        numel = sum(row["numel"] for row in rows)
        share = Tolerance(absolute=self.max_shift, elements=_SPARE_WEIGHTS if self.max_shift else 0)
        return Observation(
            metrics={},
            tolerances={
                **dict.fromkeys(("dtype", "shape", "infinite"), Tolerance()),
                **dict.fromkeys(_SHARES, share),
                "magnitude": Tolerance(relative=self.max_rescale),
            },
            layers=rows,
            reported={"sparsity": round(sum(row["sparsity"] * row["numel"] for row in rows) / max(numel, 1), 4)},
        )


def _row(layer: layers.Layer) -> Row:
    weight = layer.weight()
    figures = statistics(weight)
    shares = {share: getattr(figures, share) for share in _SHARES}
    return {
        "name": layer.name,
        "dtype": weight.dtype,
        "shape": list(weight.codes.shape),
        "numel": weight.codes.size,
        "magnitude": rounded(figures.magnitude, 4),
        **{share: None if value is None else round(value, 4) for share, value in shares.items()},
        **({"infinite": figures.infinite} if figures.infinite else {}),
    }
