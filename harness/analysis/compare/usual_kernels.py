"""The trial of a quantized model with the kernels that an application gets on this processor.

All other figures are for the portable kernels, so that the verdict is the same on every machine. Without VNNI, the
usual int8 kernels saturate, and can ruin a model that is sound.
"""

from dataclasses import replace

from harness.analysis.compare.accuracy import compare_accuracy
from harness.analysis.compare.effects import describe_effect
from harness.analysis.compare.findings import Comparison, KernelLoss
from harness.analysis.compare.grades import Grade
from harness.analysis.compare.measuring import measure_outputs
from harness.analysis.compare.model_pair import SECOND, ModelPair
from harness.analysis.compare.outputs import FLOAT_NOISE_DB, OutputChange
from harness.analysis.compare.verdict import reach_verdict
from harness.checks import Accuracy
from harness.core.batch import Postprocess
from harness.core.quantities import format_number
from harness.runtimes import OnnxRuntime, OpenVINO

_MIN_LOSS_DB = 3
_RUNTIME_NAME = "this processor's own int8 kernels"


def find_kernel_loss(
    models: ModelPair, portable: Comparison, decode: Postprocess | None, accuracy_check: Accuracy | None
) -> KernelLoss | None:
    """Compare the models again with the usual kernels, and say what is lost, unless that is next to nothing."""
    is_onnx = models.get_file(SECOND).format == "onnx"
    runtime_class = OnnxRuntime if is_onnx else OpenVINO
    usual_models = replace(models, second_runtime=runtime_class(portable=False, name=_RUNTIME_NAME))
    outputs, objects = measure_outputs(usual_models, portable.data, decode)
    portable_ratios = {output.output: output.snr_db for output in portable.outputs}
    worse_outputs = [output for output in outputs if _is_worse(output, portable_ratios[output.output])]
    if not worse_outputs:
        return None

    usual = replace(portable, outputs=outputs, objects=objects)
    if accuracy_check is not None and portable.accuracy is not None:
        usual.accuracy = compare_accuracy(usual_models, accuracy_check)
    verdict = reach_verdict(usual)
    if verdict.grade is Grade.CLOSE:
        return None
    worst = min(worse_outputs, key=lambda output: output.snr_db)
    if not verdict.is_sound and verdict.output is not None and not verdict.output.is_discrete:
        worst = verdict.output
    option = "reduce_range=True" if is_onnx else "NNCF's OverflowFix.ENABLE"
    remedy = f"Those kernels saturate on any processor without VNNI. To ship to one, quantize with {option}."
    if verdict.is_sound:
        remedy = f"Quantizing with {option} may make it closer."
    sentences = [*_describe_loss(worst, portable_ratios[worst.output], usual), remedy]
    return KernelLoss(verdict.grade, " ".join(sentences), verdict.words)


def _describe_loss(output: OutputChange, portable_db: float, usual: Comparison) -> list[str]:
    sentences = [
        f"With the runtime's usual int8 kernels on this processor, {output.output!r} has {output.snr_db:.1f} dB, "
        f"against {portable_db:.1f} with the portable ones that the gate uses."
    ]
    effect = describe_effect(output, usual)
    if effect is not None:
        sentences.append(f"The model then {effect}.")
    if usual.accuracy is not None:
        sentences.append(f"Its {usual.accuracy.metric} is then {format_number(usual.accuracy.second)}.")
    return sentences


def _is_worse(output: OutputChange, portable_db: float) -> bool:
    return not output.is_discrete and output.snr_db < min(portable_db - _MIN_LOSS_DB, FLOAT_NOISE_DB)
