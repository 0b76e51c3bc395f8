"""The trial of a quantized model with the kernels that an application gets on this processor.

All other figures are for the portable kernels, so that the verdict is the same on every machine. Without VNNI, the
usual int8 kernels saturate, and can ruin a model that is sound.
"""

from collections import defaultdict
from collections.abc import Sequence

from harness.analysis.compare.model_pair import FIRST, SECOND, ModelPair
from harness.analysis.compare.outputs import OutputChange, to_capped_snr_db
from harness.analysis.noise import sum_of_squares
from harness.checks.pairing import pair_outputs
from harness.checks.poor_models import MIN_SOUND_SNR_DB
from harness.runtimes import OnnxRuntime, OpenVINO, Runtime

_MIN_LOSS_DB = 3
_RUNTIME_NAME = "usual-kernels"


def warn_of_usual_kernels(models: ModelPair, outputs: Sequence[OutputChange]) -> str | None:
    """Return a warning if some output is poor with the usual kernels, and clearly worse than `outputs` say."""
    is_onnx = models.get_file(SECOND).format == "onnx"
    runtime_class = OnnxRuntime if is_onnx else OpenVINO
    usual_ratios = _measure_ratios(models, runtime_class(portable=False, name=_RUNTIME_NAME))
    losses = []
    for output in outputs:
        usual_db = usual_ratios.get(output.output)
        if usual_db is not None and usual_db < min(MIN_SOUND_SNR_DB, output.snr_db - _MIN_LOSS_DB):
            losses.append((usual_db, output.output, output.snr_db))
    if not losses:
        return None

    usual_db, name, portable_db = min(losses)
    option = "reduce_range=True" if is_onnx else "NNCF's OverflowFix.ENABLE"
    return (
        f"With the runtime's usual kernels on this processor, {name!r} has {usual_db:.1f} dB. It has {portable_db:.1f} "
        "dB with the portable ones that the gate uses. Measure its accuracy on the processors that you ship to. "
        f"Without VNNI the usual kernels saturate, unless it is quantized with {option}."
    )


def _measure_ratios(models: ModelPair, runtime: Runtime) -> dict[str, float]:
    """Return the ratio of each output of floats, with the second model on this runtime."""
    signals: dict[str, float] = defaultdict(float)
    noises: dict[str, float] = defaultdict(float)
    for pair in pair_outputs(models.make_subject(FIRST), models.make_subject(SECOND, runtime)):
        if pair.dtype_kind == "f":
            signals[pair.name] += sum_of_squares(pair.original)
            noises[pair.name] += sum_of_squares(pair.changed - pair.original)
    return {name: to_capped_snr_db(noises[name] / signal) for name, signal in signals.items() if signal}
