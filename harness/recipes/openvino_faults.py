"""Two faults of OpenVINO that can spoil a quantized IR, and the look that a recipe takes at each."""

import logging
import math
from collections.abc import Mapping, Sequence
from itertools import islice
from pathlib import Path

import numpy as np

from harness.core.errors import HarnessError
from harness.recipes.protocol import Calibration
from harness.runtimes import OpenVINO

_logger = logging.getLogger(__name__)

_FEEDS = 4
# Other rounding, and even kernels that saturate, mostly stay above this.
_MIN_DEFAULT_SESSION_DB = 15
# A model whose ranges came from stray memory keeps next to nothing of its outputs.
_MIN_CALIBRATED_DB = 6


def note_faulty_default_session(model: Path, calibration: Calibration) -> None:
    """Log a note if the default session is far from the portable one on the first calibration feeds.

    The gate runs with the int8 kernels off, so that its figures hold on every processor. Those kernels compute some
    graphs wrongly, which only the application would then see. That depends on the processor, so it is only a note.
    """
    feeds = list(islice(calibration, _FEEDS))
    expected_outputs = _run(OpenVINO(), model, feeds)
    try:
        outputs = _run(OpenVINO(portable=False), model, feeds)
    except RuntimeError:
        _logger.info("OpenVINO's default session cannot run this model on this processor, though the gate's can.")
        return
    snr_db = _measure_snr_db(expected_outputs, outputs)
    if snr_db < _MIN_DEFAULT_SESSION_DB:
        _logger.info(
            f"On this processor, OpenVINO's default session gives only {snr_db:.0f} dB against the gate's own. "
            "To gate what an application gets, add runtimes.OpenVINO(portable=False, name='native')."
        )


def refuse_ranges_spoiled_by_an_if(source: Path, result: Path, calibration: Calibration) -> None:
    """Refuse the quantized copy of a model with an If, if next to nothing of its output is left.

    On the first call at each size, OpenVINO can give stray memory for a tensor that follows an If. NNCF then takes its
    ranges from those values.
    """
    feeds = list(islice(calibration, _FEEDS))
    feeds_twice = [feed for feed in feeds for _ in range(2)]
    expected_outputs = _run(OpenVINO(), source, feeds_twice)[1::2]
    outputs = _run(OpenVINO(), result, feeds_twice)[1::2]
    snr_db = _measure_snr_db(expected_outputs, outputs)
    if snr_db < _MIN_CALIBRATED_DB:
        raise HarnessError(
            f"NNCF gave a model with only {snr_db:.0f} dB. The usual cause is an If, after which OpenVINO can give "
            "wrong values while the model is calibrated.",
            "Export the model with fixed sizes or with no If, or quantize its ONNX file with recipes.Static.",
        )


def _run(runtime: OpenVINO, model: Path, feeds: Sequence[Mapping[str, np.ndarray]]) -> list[np.ndarray]:
    """Return the model's first output for each feed."""
    session = runtime.load(model)
    return [np.array(session(feed)[0]) for feed in feeds]


def _measure_snr_db(expected_outputs: Sequence[np.ndarray], outputs: Sequence[np.ndarray]) -> float:
    """Return the ratio over all feeds. It is infinite if there is no noise, or nothing to compare."""
    signal = noise = 0.0
    for expected, output in zip(expected_outputs, outputs, strict=True):
        # Classes, and boxes whose number varies, differ between two sound sessions too.
        if expected.dtype.kind == "f" and expected.shape == output.shape:
            signal += float(np.square(expected, dtype=np.float64).sum())
            noise += float(np.square(output - expected, dtype=np.float64).sum())
    if not signal or not noise or not math.isfinite(signal):
        return math.inf
    return 10 * math.log10(signal / noise) if math.isfinite(noise) else -math.inf
