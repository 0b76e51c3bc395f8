"""A look at what OpenVINO's default session makes of a quantized IR.

The gate runs with the int8 kernels off, so that its figures hold on every processor. Those kernels compute some graphs
wrongly, which only the application would then see. What they do depends on the processor, so it is only a note.
"""

import logging
import math
from itertools import islice
from pathlib import Path

import numpy as np

from harness.recipes.protocol import Calibration
from harness.runtimes import OpenVINO

_logger = logging.getLogger(__name__)

_FEEDS = 4
# Other rounding, and even kernels that saturate, mostly stay above this.
_MIN_SNR_DB = 15


def note_faulty_default_session(model: Path, calibration: Calibration) -> None:
    """Log a note if the default session is far from the portable one on the first calibration feeds."""
    feeds = list(islice(calibration, _FEEDS))
    portable_session = OpenVINO().load(model)
    expected_outputs = [np.array(portable_session(feed)[0]) for feed in feeds]
    del portable_session
    try:
        default_session = OpenVINO(portable=False).load(model)
        outputs = [np.array(default_session(feed)[0]) for feed in feeds]
    except RuntimeError:
        _logger.info("OpenVINO's default session cannot run this model on this processor, though the gate's can.")
        return

    signal = noise = 0.0
    for expected, output in zip(expected_outputs, outputs, strict=True):
        # Classes, and boxes whose number varies, differ between two sound sessions too.
        if expected.dtype.kind == "f" and expected.shape == output.shape:
            signal += float(np.square(expected, dtype=np.float64).sum())
            noise += float(np.square(output - expected, dtype=np.float64).sum())
    if signal and not noise <= signal * 10 ** (-_MIN_SNR_DB / 10):
        snr_db = 10 * math.log10(signal / noise) if math.isfinite(noise) else -math.inf
        _logger.info(
            f"On this processor, OpenVINO's default session gives only {snr_db:.0f} dB against the gate's own. "
            "To gate what an application gets, add runtimes.OpenVINO(portable=False, name='native')."
        )
