"""The choice of the speech or the pictures that take the place of smooth noise, for a model that takes those."""

from functools import partial
from pathlib import Path

from harness.analysis.compare.findings import ComparedData
from harness.data import Dataset, Synthetic
from harness.data.synthetic.dataset import plan_first_input
from harness.models.file import ModelFile
from harness.scaffold.lifelike import pictures, speech, voices
from harness.scaffold.lifelike.dataset import LifelikeSamples


def make_lifelike(synthetic: Synthetic, model: ModelFile, root: Path) -> tuple[Dataset, ComparedData]:
    """Return the samples that are most like the model's real ones, with their description.

    `root` is the folder at which the path in `synthetic` starts.
    """
    plan = plan_first_input(synthetic, root)
    if voices.is_piper_voice(model):
        data = ComparedData("random phonemes with the voice's noise off", is_synthetic=True, is_lifelike=False)
        return synthetic.map(voices.turn_noise_off), data
    if speech.is_waveform(plan):
        data = ComparedData("synthetic speech", is_synthetic=True, is_lifelike=speech.is_model_of_speech(model))
        return LifelikeSamples(synthetic, partial(speech.cut_speech, plan)), data
    if speech.is_log_mel(plan):
        data = ComparedData("synthetic speech", is_synthetic=True, is_lifelike=True)
        return LifelikeSamples(synthetic, partial(speech.compute_features, plan)), data
    if pictures.is_colour_image(plan):
        is_trocr = pictures.is_trocr(model)
        is_text_line = is_trocr or pictures.is_strip(plan)
        name = "synthetic pictures of text" if is_text_line else "synthetic pictures"
        data = ComparedData(name, is_synthetic=True, is_lifelike=is_trocr)
        return LifelikeSamples(synthetic, partial(pictures.draw_picture, plan, is_text_line)), data
    return synthetic, ComparedData(None, is_synthetic=True, is_lifelike=False)
