"""The check that holds the original model against the outputs that its maker got.

A baseline says only that a model has not changed. These outputs say that it was right to begin with.
"""

import math
from dataclasses import KW_ONLY, dataclass
from os import PathLike
from pathlib import Path
from typing import ClassVar

import numpy as np

from harness.checks.pairing import to_numbers
from harness.checks.protocol import Subject
from harness.core import arguments
from harness.core.errors import HarnessError
from harness.core.observation import Observation
from harness.core.tensors import NUMPY_NAMES, Signature
from harness.core.text import display_path, format_shape
from harness.core.tolerance import Tolerance
from harness.data.batching import make_feeds
from harness.data.readers.test_data_sets import list_test_data_sets, read_tensor, read_test_data_set
from harness.data.sample import Array
from harness.models.file import open_model
from harness.runtimes.protocol import Session

_COMPARED_OUTPUTS = "compared_outputs"


@dataclass(frozen=True)
class ReferenceOutputs:
    """The check that the original gives the `output_*.pb` files of its `test_data_set_*` folders.

    It runs only on `original`, and needs no evaluation data. While it fails, a refresh records no baseline of its
    suite, with or without a reason.

    Args:
        path: The folder that holds those folders, which is usually the model's. A relative path starts at the suite's
            file.
        min_snr_db: The signal-to-noise ratio that each output must reach against each of the maker's.

    Example:
        >>> from harness import Suite, checks
        >>> suite = Suite("mnist", "mnist-8/model.onnx", checks=[checks.ReferenceOutputs("mnist-8"), checks.Weights()])
    """

    path: str | PathLike[str]
    _: KW_ONLY
    min_snr_db: float = 50.0

    name: ClassVar[str] = "reference"
    reads_outputs: ClassVar[str] = "nothing"
    vouches_for_original: ClassVar[bool] = True

    def __post_init__(self) -> None:
        arguments.validate_path("path", self.path)
        arguments.validate_number("min_snr_db", self.min_snr_db)

    def measure(self, subject: Subject) -> Observation:
        """Run the model on each folder's inputs, and refuse it unless it gives that folder's outputs."""
        parent = subject.root / self.path
        signature = open_model(subject.path).signature
        session = subject.load()
        ratios = []
        for folder in list_test_data_sets(parent):
            ratios += self._compare_folder(folder, session, signature, display_path(subject.path))
        if not ratios:
            raise HarnessError(
                f"The test_data_set_* folders in {display_path(parent)} have no output_*.pb of a tensor.",
                "Restore those files, or leave checks.ReferenceOutputs out.",
            )
        # The ratio moves with float noise, so the baseline holds only that no file has been lost.
        return Observation({_COMPARED_OUTPUTS: len(ratios)}, {_COMPARED_OUTPUTS: Tolerance(better="higher")})

    def _compare_folder(self, folder: Path, session: Session, signature: Signature, title: str) -> list[float]:
        """Return the ratio of each output for which one folder has a file."""
        (feed,) = make_feeds([read_test_data_set(folder)], signature.inputs, title, batch_size=1)
        outputs = session(feed.arrays)
        ratios = []
        for position, (name, dtype) in enumerate(zip(signature.outputs, signature.output_dtypes, strict=True)):
            file = folder / f"output_{position}.pb"
            if dtype not in NUMPY_NAMES or not file.exists():
                continue
            expected = read_tensor(file, "output")
            output = np.asarray(outputs[position])
            if output.dtype.hasobject:
                output = output.astype(str)
            if output.squeeze().shape != expected.squeeze().shape:
                finding = f"is {format_shape(output.shape)}, and not {format_shape(expected.shape)}"
                raise _make_disagreement_error(title, name, file, finding)
            snr_db = _compute_snr_db(expected.reshape(-1), output.reshape(-1))
            if snr_db < self.min_snr_db:
                finding = f"reaches {snr_db:.1f} dB, and needs {self.min_snr_db:g}"
                raise _make_disagreement_error(title, name, file, finding)
            ratios.append(snr_db)
        return ratios


def _compute_snr_db(expected: Array, output: Array) -> float:
    """Return the signal-to-noise ratio of an output. Infinities and NaNs must be in the same places in both."""
    expected_values = to_numbers(expected)
    values = to_numbers(output)
    is_finite = np.isfinite(expected_values) & np.isfinite(values)
    if not np.array_equal(expected_values[~is_finite], values[~is_finite], equal_nan=True):
        return -math.inf
    signal = float(np.square(expected_values[is_finite]).sum())
    noise = float(np.square(values[is_finite] - expected_values[is_finite]).sum())
    if noise == 0:
        return math.inf
    if signal == 0:
        return -math.inf
    return 10 * math.log10(signal / noise)


def _make_disagreement_error(title: str, output_name: str, file: Path, finding: str) -> HarnessError:
    return HarnessError(
        f"The model {title} disagrees with its maker's outputs: against {display_path(file)}, "
        f"its output {output_name!r} {finding}.",
        "Get the model again, or find what changed it. If it differs on purpose, lower `min_snr_db`, or take "
        "checks.ReferenceOutputs out of the suite.",
        bad_input=False,
    )
