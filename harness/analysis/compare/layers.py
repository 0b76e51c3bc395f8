"""The ranking of the layers in `harness compare`, which takes shortcuts for large models so that it ends in time."""

from harness.analysis.blame.attribution import BlameReport
from harness.analysis.blame.pipelines import blame_pipelines
from harness.analysis.blame.suites import blame_on_suite_data
from harness.analysis.compare.findings import Comparison
from harness.analysis.compare.grades import Grade
from harness.analysis.compare.model_pair import FIRST, SECOND, ModelPair
from harness.analysis.compare.outputs import MAX_SNR_DB
from harness.analysis.compare.parts import rank_parts
from harness.analysis.compare.verdict import reach_verdict
from harness.core.errors import HarnessError
from harness.engine.built_models import BuiltModel, BuiltPipeline

# Blame runs the rest of the model once for each layer, and a few samples are enough to rank them.
_BLAME_SAMPLES = 4
# With dynamic quantization, one outlier sets the scale of a whole tensor. So the worst layer depends on the sample.
_DYNAMIC_SAMPLES = 16
# These three are for one sample through both models.
_MAX_SECONDS_FOR_DYNAMIC_SAMPLES = 0.05
_MAX_SECONDS_FOR_BLAME_SAMPLES = 0.3
_MAX_QUICK_SECONDS = 2
_LARGE_MODEL_BYTES = 100 << 20
# A language model is not timed. One that is larger has some hundred layers, and each takes seconds.
_MAX_QUICK_LANGUAGE_MODEL_BYTES = 500 << 20
# Ranking the layers of one larger file takes ten minutes on two cores.
_MAX_RANKED_BYTES = 1200 << 20


def rank_layers(comparison: Comparison, models: ModelPair, is_thorough: bool) -> BlameReport:
    """Rank the layers that cause the difference, as far as that is worth the time or `is_thorough` asks for it."""
    if all((output.candidate_snr_db or output.snr_db) >= MAX_SNR_DB for output in comparison.outputs):
        return BlameReport([], None, 0, [])
    if all(output.is_blank for output in comparison.outputs):
        return BlameReport([], None, 0, ["The layers are not ranked, since these samples leave the outputs next to 0."])
    if comparison.output_with_quantized_classes is not None and not is_thorough:
        return BlameReport([], None, 0, ["The layers are not ranked, since none of them is the cause. -v ranks them."])
    verdict = reach_verdict(comparison)
    grade = verdict.grade
    has_no_known_harm = verdict.is_sound or verdict.is_in_doubt
    if has_no_known_harm and _is_slow_to_rank(comparison) and not is_thorough:
        return BlameReport([], None, 0, ["The layers of so slow a model take minutes to rank. -v ranks them."])
    takes_shortcuts = comparison.file_bytes.first > _LARGE_MODEL_BYTES and not is_thorough
    takes_long = comparison.sample_seconds > _MAX_SECONDS_FOR_BLAME_SAMPLES and not is_thorough
    if (takes_shortcuts or takes_long) and grade is Grade.SAME:
        note = "The layers of so large or slow a model are not ranked for float noise. -v ranks them."
        return BlameReport([], None, 0, [note])

    first = models.get_model(FIRST)
    second = models.get_model(SECOND)
    if isinstance(first, BuiltPipeline) and isinstance(second, BuiltPipeline):
        if takes_shortcuts:
            return rank_parts(models.suite, SECOND, models.runner, opens_worst_part=grade is not Grade.CLOSE)
        return blame_pipelines(first, second, models.suite, 1, models.runner)
    if isinstance(first, BuiltModel) and isinstance(second, BuiltModel):
        if comparison.file_bytes.first > _MAX_RANKED_BYTES and not is_thorough:
            return BlameReport(
                [], None, 0, ["The layers of so large a model take many minutes to rank. -v ranks them."]
            )
        samples = _count_blame_samples(comparison, is_thorough)
        return blame_on_suite_data(first.file, second.file, models.suite, samples, models.runner.progress)
    raise HarnessError("One model has several parts, and the other is one file.", "Compare one part with it.")


def _is_slow_to_rank(comparison: Comparison) -> bool:
    if comparison.decoding:
        return comparison.file_bytes.first > _MAX_QUICK_LANGUAGE_MODEL_BYTES
    return comparison.sample_seconds > _MAX_QUICK_SECONDS


def _count_blame_samples(comparison: Comparison, is_thorough: bool) -> int:
    if comparison.sample_seconds > _MAX_SECONDS_FOR_BLAME_SAMPLES and not is_thorough:
        return 1
    is_dynamic = comparison.rounds_activations and not comparison.is_calibrated
    is_quick = 0 < comparison.sample_seconds < _MAX_SECONDS_FOR_DYNAMIC_SAMPLES
    return _DYNAMIC_SAMPLES if is_dynamic and is_quick else _BLAME_SAMPLES
