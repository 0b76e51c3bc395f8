"""The trial of a quantized model with the kernels that an application gets on this processor.

All other figures are for the portable kernels, so that the verdict is the same on every machine. Without VNNI, the
usual int8 kernels saturate, and can ruin a model that is sound.
"""

from dataclasses import replace

from harness.analysis.compare.effects import describe_effect
from harness.analysis.compare.findings import Comparison, KernelLoss
from harness.analysis.compare.grading import Grade
from harness.analysis.compare.measuring import measure_outputs
from harness.analysis.compare.model_pair import SECOND, ModelPair
from harness.analysis.compare.outputs import FLOAT_NOISE_DB, OutputChange
from harness.analysis.compare.verdict import reach_verdict
from harness.checks.poor_models import MIN_SOUND_SNR_DB
from harness.core.batch import Postprocess
from harness.runtimes import OnnxRuntime, OpenVINO

_MIN_LOSS_DB = 3
_RUNTIME_NAME = "usual-kernels"


def find_kernel_loss(models: ModelPair, portable: Comparison, decode: Postprocess | None) -> KernelLoss | None:
    """Compare the models again with the usual kernels, and say what is lost, unless that is next to nothing."""
    is_onnx = models.get_file(SECOND).format == "onnx"
    runtime_class = OnnxRuntime if is_onnx else OpenVINO
    usual_models = replace(models, second_runtime=runtime_class(portable=False, name=_RUNTIME_NAME))
    outputs, objects = measure_outputs(usual_models, portable.data, decode)
    usual = replace(portable, outputs=outputs, objects=objects, accuracy=None)
    portable_ratios = {output.output: output.snr_db for output in portable.outputs}
    worse_outputs = [output for output in outputs if _is_worse(output, portable_ratios[output.output])]
    if not worse_outputs:
        return None

    worst = min(worse_outputs, key=lambda output: output.snr_db)
    verdict = reach_verdict(usual)
    if verdict.grade is Grade.CLOSE:
        return None
    is_harmful = not verdict.is_sound or worst.snr_db < MIN_SOUND_SNR_DB
    state = "worse" if verdict.grade is None else verdict.grade.name.lower()
    sentences = [
        f"With the runtime's usual kernels on this processor it is {state}.",
        f"{worst.output!r} then has {worst.snr_db:.1f} dB, and not the {portable_ratios[worst.output]:.1f} of the "
        "portable ones that the gate uses.",
    ]
    effect = describe_effect(worst, usual)
    if effect is not None:
        sentences.append(f"It {effect}.")
    option = "reduce_range=True" if is_onnx else "NNCF's OverflowFix.ENABLE"
    sentences.append(f"The usual kernels saturate without VNNI. To ship to such processors, quantize with {option}.")
    return KernelLoss(" ".join(sentences), is_harmful)


def _is_worse(output: OutputChange, portable_db: float) -> bool:
    return not output.is_discrete and output.snr_db < min(portable_db - _MIN_LOSS_DB, FLOAT_NOISE_DB)
