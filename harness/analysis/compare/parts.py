"""How far each part of a second pipeline lies from that of the first, when both get the very same inputs.

A pipeline that writes text goes its own way after one other word, so its outputs say little about which part is noisy.
"""

from harness.analysis.blame.attribution import BlameReport, LayerBlame
from harness.analysis.noise import measure_noise, to_snr_db
from harness.checks.poor_models import MIN_SOUND_SNR_DB
from harness.core.errors import HarnessError
from harness.core.names import ORIGINAL, add_part
from harness.core.text import quote_names
from harness.data.dataset import take_at_most
from harness.engine.built_models import BuiltPipeline
from harness.engine.runner import ModelRunner
from harness.suite import SuiteDeclaration

_SHARE_DECIMALS = 6


def rank_parts(suite: SuiteDeclaration, recipe_name: str, runner: ModelRunner) -> BlameReport:
    """Rank the parts of a recipe's pipeline by the noise in their first outputs, on their first feeds."""
    first, second = (runner.get_or_build(suite, name) for name in (ORIGINAL, recipe_name))
    assert isinstance(first, BuiltPipeline)
    assert isinstance(second, BuiltPipeline)
    assert suite.evaluation is not None
    part_feeds = runner.get_part_feeds(suite, first, take_at_most(suite.evaluation, 1), role="first sample")
    noises = {}
    for name, part in first.parts.items():
        if name not in second.parts or second.parts[name].file.signature.inputs != part.file.signature.inputs:
            raise HarnessError(f"The models differ in the inputs of their part {name!r}.", "Compare it on its own.")
        feed = next(part_feeds.iter_feeds(name), None)
        if feed is None or part.digest == second.parts[name].digest:
            continue
        expected = runner.load(suite, ORIGINAL, suite.choose_runtime(first.format, None), part=name)(feed)
        outputs = runner.load(suite, recipe_name, suite.choose_runtime(second.format, None), part=name)(feed)
        noises[name] = measure_noise(expected[:1], outputs[:1])

    total_noise = sum(noises.values()) or 1
    layers = []
    for name in sorted(noises, key=lambda name: -noises[name]):
        share = round(noises[name] / total_noise, _SHARE_DECIMALS)
        layers.append(LayerBlame(add_part(name, "(all layers)"), "", share, to_snr_db(noises[name])))
    ratios = [f"{name} {to_snr_db(noise):.1f} dB" for name, noise in noises.items() if noise]
    notes = [f"Given the same inputs, the parts' own outputs have: {', '.join(ratios)}."] if ratios else []
    poor_names = [name for name, noise in noises.items() if noise and (to_snr_db(noise) or 0) < MIN_SOUND_SNR_DB]
    if poor_names:
        notes.append(
            f"Warning: that is far off for {quote_names(poor_names)}, whatever the outputs above show. "
            "Measure the task's metric on real data, or quantize that part less."
        )
    notes.append("The parts of so large a model are ranked as wholes. -v ranks their layers.")
    return BlameReport(layers, None, 1, notes)
