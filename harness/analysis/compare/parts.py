"""How far each part of a second pipeline lies from that of the first, when both get the very same inputs.

A pipeline that writes text goes its own way after one other word, so its outputs say little about which part is noisy.
"""

from dataclasses import replace
from itertools import islice

from harness.analysis.blame.attribution import BlameReport
from harness.analysis.blame.pipelines import WHOLE_PART, blame_part, rank_part_layers
from harness.analysis.noise import measure_noise, to_snr_db
from harness.core.errors import HarnessError
from harness.core.names import ORIGINAL, add_part
from harness.data.dataset import take_at_most
from harness.engine.built_models import BuiltPipeline
from harness.engine.runner import ModelRunner
from harness.suite import SuiteDeclaration


def rank_parts(suite: SuiteDeclaration, recipe_name: str, runner: ModelRunner, opens_worst_part: bool) -> BlameReport:
    """Rank the parts of a recipe's pipeline by the noise in their first outputs, on their first feeds.

    With `opens_worst_part`, the layers of the noisiest part take its place in the ranking.
    """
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

    noises = {name: noise for name, noise in noises.items() if noise}
    if not noises:
        return BlameReport([], None, 1, [])
    ratios = ", ".join(f"{name} {to_snr_db(noise):.1f} dB" for name, noise in noises.items())
    notes = [f"Given the same inputs, the parts' own outputs have: {ratios}."]

    worst_name = max(noises, key=noises.__getitem__)
    layers = []
    for name, noise in noises.items():
        part_layers = [WHOLE_PART]
        if opens_worst_part and name == worst_name:
            feeds = islice(part_feeds.iter_feeds(name), 1)
            report = blame_part(first.parts[name], second.parts[name], feeds, runner.progress)
            part_layers = report.layers
            notes += [f"In the part {name!r}: {note}" for note in report.list_all_notes()]
        layers += [(noise * layer.share, replace(layer, layer=add_part(name, layer.layer))) for layer in part_layers]
    notes.append("In so large a model, some parts are ranked as wholes. -v ranks all of their layers.")
    return BlameReport(rank_part_layers(layers), None, 1, notes)
